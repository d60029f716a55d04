"""Labels, and the report."""

from html.parser import HTMLParser

import pytest
from tracker_homes import Tracked, ids
from tracker_planted import FAMILIES, Planted

from lychd.api import LychdError, Refusal
from lychd.api.testing import ScriptedModel
from lychd_tracker import extra

pytestmark = pytest.mark.skipif(bool(extra.missing()), reason="needs the extra `entity`")


def returning(planted, count, model, scaffold="none"):
    """The hedging manner comes back; the others wander. Gives the new events."""
    start = len(planted.events)
    for n in range(count):
        data = {"scaffold": scaffold, "model": model, "run": f"run {n % 3}"}
        planted.story("return", "hedging", FAMILIES[n % 4], **data)
        planted.story("lost", planted.kinds[1 + n % 4], **data)
    return planted.events[start:]


def label(home, cluster):
    return next(one["label"] for one in home.act("labels") if one["id"] == cluster)


def name(home, cluster, words="keeps questions open"):
    home.answer(home.act("name", cluster=cluster, words=words)["request"], approved=True)
    assert not home.host.faults


@pytest.mark.slow
def test_a_label_climbs_one_level_at_a_time_and_falls_with_its_evidence(tmp_path):
    home, planted = Tracked(tmp_path), Planted(3)
    cluster = ids(home.track(returning(planted, 14, "tiny-135M")), planted.manners)["hedging"]
    for level in (1, 2, 3):
        name(home, cluster, f"words {level}")
        assert label(home, cluster)["level"] == level
    assert label(home, cluster)["text"] == "Possibly: words 3 (model-labelled)"
    home.track(returning(planted, 2, "large:8b", scaffold="full"))  # reconstructed
    with pytest.raises(Refusal, match=r"evidence:\n- model sizes .* is 1, and must be at least 2$"):
        name(home, cluster)
    second = returning(planted, 1, "large:8b")
    home.track(second)
    name(home, cluster)
    with pytest.raises(Refusal, match="top of the ladder"):
        name(home, cluster)

    home.tracker.forget("default", second[0]["thread"])
    home.tick()
    assert home.act("state", thread=planted.events[0]["thread"])["label"].startswith("Possibly")
    assert "model sizes" in label(home, cluster)["why"]
    home.add(Planted(4).stories(35).shuffled().events).tick()
    assert label(home, cluster)["level"] <= 1


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_noise_earns_no_label_above_level_one(tmp_path, seed):
    home = Tracked(tmp_path)
    home.track(Planted(seed).stories(30).shuffled().events)
    found = home.act("labels")
    assert max(one["supported"] for one in found) == 1
    name(home, cluster := next(one["id"] for one in found if one["supported"]))
    with pytest.raises(Refusal, match="gain for the next window"):
        name(home, cluster)


@pytest.mark.slow
def test_naming_needs_consent_and_outlasts_a_restore(tmp_path):
    planted = Planted(3)
    with ScriptedModel(lambda body: '"Careful guessing."\nI chose it because') as model:
        home = Tracked(tmp_path, model=model.settings)
        found = home.track(returning(planted, 8, "tiny-135M"))
        cluster, saved = ids(found, planted.manners)["hedging"], home.save()
        request = home.act("name", cluster=cluster.lower())["request"]
    assert label(home, cluster)["level"] == 0
    before = home.host.call("tracker", "inventory")
    home.answer(request, approved=True)
    home.answer(home.act("name", cluster=cluster, words="wrong")["request"], approved=False)
    home.restore(saved)
    assert label(home, cluster)["text"] == "Careful guessing (model-labelled)"
    after = home.host.call("tracker", "inventory")
    assert len(before) == 5 and [after[key] for key in after.keys() - before] == [
        "1 Careful guessing"
    ]
    with pytest.raises(LychdError, match="no cluster ZZ"):
        name(home, "ZZ")

    request = home.act("name", cluster=cluster, words="too late")["request"]
    for thread in sorted({one["thread"] for one in planted.events})[2:]:
        home.tracker.forget("default", thread)
    home.answer(request, approved=True)
    assert max(one["label"]["level"] for one in home.act("labels")) < 2


@pytest.mark.parametrize(
    ("model", "size"),
    [("llama3.1:8b-q4", "8b"), ("SmolLM2-135M-Instruct", "135m"), ("q-1.5B", "1.5b"), ("x", None)],
)
def test_a_models_size_is_read_from_its_name(model, size):
    from lychd_tracker.ladder import size_of

    assert size_of(model, {}) == size and size_of(model, {model: "70B"}) == "70b"


def test_the_report_keeps_text_as_text_and_private_threads_out(tmp_path):
    from lychd_tracker import page

    home, planted, odd = Tracked(tmp_path), Planted(5), '"><blink x="{{ 7 * 7 }}">'
    planted.stories(10).story("return", family=odd)
    hidden = Planted(6).stories(5).events
    for one in planted.events:
        one |= {"text": one["text"] + odd, "thread": odd + one["thread"]}
    for one in hidden:
        one |= {"text": one["text"] + " zebra", "thread": "zebra" + one["thread"], "private": True}
    update = {"thread": "lychd", "role": "system", "text": "", "kind": "update"}
    home.add([*planted.events, update | {"data": {"cycle": 12}}, *hidden])
    page.write(home.tracker, "default", file := tmp_path / "report.html")
    page.write(home.tracker, "default", file)

    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(text := file.read_text())
    assert not {"blink", "script", "link", "img"} & {tag for tag, _ in tags}
    assert all(given["href"].startswith("#") for _, given in tags if "href" in given)
    assert "&lt;blink" in text and "zebra" not in text and "update 12" in text
    assert sum(tag == "circle" for tag, _ in tags) > 150
    [panel] = home.host.call("tracker", "panels", entity="default")
    assert sum(row["windows"] for row in panel.rows) > 150 and text.endswith(panel.document())
    with pytest.raises(LychdError, match="not an earlier report"):
        page.write(home.tracker, "default", tmp_path / "codex.toml")
