"""The commands, with the real sentence model."""

import json
import subprocess
import sys

import pytest
from tracker_homes import clusters, ids, returned
from tracker_planted import Planted

from lychd.api.testing import TrialHome

pytestmark = pytest.mark.slow


def give(home, events, entity):
    (file := home.root / "log.jsonl").write_text("\n".join(map(json.dumps, events)))
    home.run("observe", "import", file, "--entity", entity)


def test_from_chat_logs_to_a_label_and_a_page(tmp_path):
    home, planted = TrialHome(tmp_path), Planted(11, wording=1).stories(30)
    (tmp_path / "codex.toml").unlink()
    assert home.json("tracker", "run")["windows"] == []
    give(home, planted.events[:500], "ash")
    before = clusters(home.json("tracker", "run"))
    give(home, planted.events, "ash")
    give(home, planted.events[:8], "elm")
    assert "Choose with --entity" in home.run("tracker", "run", code=1)
    assert "no entity oak" in home.run("tracker", "run", "--entity", "oak", code=1)
    ash = ("--entity", "ash")
    found = home.json("tracker", "run", *ash)
    assert clusters(found).items() >= before.items() and returned(found) == planted.returns
    cluster = ids(found, planted.manners)["refusing"]
    home.run("approve", home.json("tracker", "name", cluster, *ash)["request"])
    assert f"{cluster}  level 1  Replies with more" in home.run("tracker", "labels", *ash)
    assert "needs words" in home.run("tracker", "name", cluster, *ash, code=1)
    assert "Returns: 12 of 18" in home.run("tracker", "run", *ash)
    last = planted.events[-1]["thread"]
    assert home.json("tracker", "state", "--thread", last, *ash)["status"] == "stable"
    home.run("tracker", "report", page := tmp_path / "page.html", *ash)
    assert "Replies with more" in page.read_text()


def test_the_sentence_model_knows_meaning_whatever_else_is_in_the_call(tmp_path):
    from lychd_tracker.embedding import embedder

    model = embedder(TrialHome(tmp_path).context("tracker"))
    texts = ["Is it going to rain?", "What is the weather forecast?", "Pay my bill.", "a " * 9999]
    vectors = model.embed(texts)
    assert vectors[0] @ vectors[1] > 0.5 > 0.3 > vectors[0] @ vectors[2]
    assert (model.embed(texts[:1])[0] == vectors[0]).all()
    assert (vectors**2).sum(1) == pytest.approx(1, abs=1e-5)


def test_without_the_extra_it_loads_and_says_what_to_install(tmp_path):
    start = "import sys; sys.modules['numpy'] = None; from lychd.cli import main; main()"
    argv = [sys.executable, "-c", start, "--home", tmp_path, "tracker"]
    assert subprocess.run([*argv, "state"], capture_output=True).returncode == 0
    done = subprocess.run([*argv, "run"], capture_output=True, text=True)
    assert done.returncode == 1 and 'uv tool install ".[entity]"' in done.stderr
