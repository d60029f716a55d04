"""Results in a home: the ladder, forgetting, and the commands that need no PyTorch."""

import subprocess
import sys

import pytest
from probes_homes import Planting, tracked

import lychd_observer as observer
import lychd_tracker
from lychd.api import LychdError
from lychd.api.testing import TrialHome
from lychd_probes import store
from lychd_tracker import extra

needs_entity = pytest.mark.skipif(bool(extra.missing()), reason="needs the extra `entity`")


def probe(home, model, name="planted"):
    found = lychd_tracker.run(context := home.context("probes"), "default")
    from lychd_probes import probing

    return probing.run(context, found, name, lambda name: model, 400)


def test_without_the_extra_it_loads_and_says_what_to_install(tmp_path):
    code = (
        "import sys; sys.modules.update(numpy=None, torch=None, transformers=None); "
        "from lychd.cli import main; main()"
    )
    argv = [sys.executable, "-c", code, "--home", tmp_path, "probes", "run", "a/model"]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 1 and 'uv tool install ".[probes]"' in done.stderr


@needs_entity
@pytest.mark.slow
def test_a_result_counts_on_the_ladder_until_a_thread_of_it_is_forgotten(tmp_path):
    from lychd_tracker import ladder

    home, planted, ids = tracked(tmp_path)
    context, secret = home.context("probes"), planted.events[0]["thread"]
    observer.record(context, [observer.Observed("default", secret, "system", "", private=True)])
    result = probe(home, model := Planting(planted, "hedging"))
    assert result["threads"] == 44 and len({reply for _, reply in model.read}) == len(model.read)

    labels = {one["id"]: one for one in home.act("labels")}
    found, lost = labels[ids["hedging"]], labels[ids["asking"]]
    assert found["probed"] == ["probes: a linearly recoverable direction"]
    assert any("probes" in text for text in ladder.missing(lost["evidence"], 4))
    assert not any("probes" in text for text in ladder.missing(lost["evidence"], 3))
    blurred = found["evidence"] | {"contrast": 0}
    assert (
        ladder.supported(blurred) == 0 < ladder.supported(blurred | {"direction_beyond_words": 1})
    )

    now = {name: ids[manner] for name, manner in planted.manners.items()}
    grown = now | {f"new {n}": ids["hedging"] for n in range(len(now))}
    merged = {name: ids["hedging"] if one == ids["asking"] else one for name, one in now.items()}
    for clusters in (now, grown, merged):
        counted = context.act("probes.evidence", "default", clusters=clusters)
        assert (ids["hedging"] in counted) == (clusters is now)

    context.forget("default", secret)
    context.forget("other")
    assert [*home.host.call("probes", "inventory")] == ["probes of default in planted"]
    saved = home.save()
    context.forget("default", planted.events[-1]["thread"])
    home.restore(saved)
    assert not store.results(context, "default")
    assert not any(one["probed"] for one in home.act("labels"))

    gone = planted.events[len(planted.events) // 2]["thread"]
    with pytest.raises(LychdError, match="forgotten"):
        probe(home, Planting(planted, "hedging", lambda: context.forget("default", gone)))
    assert not store.results(context, "default")


@needs_entity
@pytest.mark.slow
def test_the_saved_result_is_shown_plotted_and_exported(tmp_path):
    import numpy as np

    home, planted, ids = tracked(tmp_path / "home")
    assert "lychd probes run" in home.run("probes", "show", code=1)
    result = probe(home, Planting(planted, "hedging"), "<b>model")
    assert home.json("probes", "show") == result
    (file := tmp_path / "out").write_text("mine")
    assert "--force" in home.run("probes", "report", file, code=1) and file.read_text() == "mine"
    home.run("probes", "report", file, "--force")
    (panel,) = home.host.call("probes", "panels", entity="default")
    assert panel.document() == (page := file.read_text()) and len(panel.rows) == 5
    assert page.count("<polyline") == 5 and "<b>model" not in page and "&lt;b&gt;model" in page
    home.run("probes", "export", tmp_path / "directions.npz")
    with np.load(tmp_path / "directions.npz") as saved:
        assert saved[f"{ids['hedging']}.layer"] == 2
        assert saved[f"{ids['hedging']}.direction"][5] > 0.9


@needs_entity
@pytest.mark.slow
def test_too_little_is_inconclusive_and_loads_no_model(tmp_path):
    with pytest.raises(LychdError, match="no clusters yet"):
        probe(TrialHome(tmp_path / "empty"), None)
    home, _, _ = tracked(tmp_path / "home", 12)
    found = probe(home, None)["clusters"]
    assert {(one["verdict"], one["reason"][:7]) for one in found} == {("inconclusive", "too few")}
    assert not store.results(home.context("probes"), "default")
