"""Planted conversations, from events to clusters."""

import pytest
from tracker_homes import Tracked, clusters, ids, returned
from tracker_planted import Planted

import lychd_tracker
from lychd.api import LychdError
from lychd.api.testing import ScriptedModel
from lychd_tracker import extra, store

pytestmark = pytest.mark.skipif(bool(extra.missing()), reason="needs the extra `entity`")


@pytest.fixture
def home(tmp_path):
    return Tracked(tmp_path)


@pytest.fixture
def planted():
    return Planted(7).stories(20)


def more(planted, *say, **how):
    start = len(planted.events)
    planted.say(*say, **how)
    return planted.events[start:]


def test_manners_and_returns_are_found_across_topics(home, planted):
    found = home.track(planted.events)
    assert found["basis"] == "manner" and len(ids(found, planted.manners)) == 5
    assert returned(found) == planted.returns
    assert found["returnability"]["all"]["p"] < 0.05
    hedging = next(
        c for c in found["clusters"] if c["id"] == ids(found, planted.manners)["hedging"]
    )
    assert hedging["traits"].startswith("more hedging") and hedging["topic"] < 0.3


def test_one_manner_leaves_the_topics_and_says_so(home):
    planted = Planted(1)
    for number in range(25):
        planted.topic = ["bread", "stars", "taxes", "hiking", "chess"][number % 5]
        planted.say(f"t{number}", "hedging", 6, change=0)
    found = home.track(planted.events)
    assert found["basis"] == "meaning" and len(ids(found, planted.topics)) == 5
    assert min(one["topic"] for one in found["clusters"]) > 0.8


def test_ids_stay_and_a_new_manner_gets_a_new_one(home):
    planted = Planted(2)
    new = planted.kinds.pop()
    before = clusters(home.track(planted.stories(15).events))
    for number in range(4):
        home.add(more(planted, f"new{number}", new, 6))
    found = home.track(more(planted, "old", "asking", 5))
    assert clusters(found).items() >= before.items()
    assert ids(found, planted.manners)[new] == "E"
    arrived = [one["on_arrival"] for one in found["windows"][len(before) :]]
    assert arrived == [None] * 24 + [ids(found, planted.manners)["asking"]] * 5


@pytest.mark.slow
def test_turn_by_turn_gives_the_same_as_all_at_once(tmp_path, planted):
    first, second = (Tracked(tmp_path / name) for name in "12")
    assert first.track(planted.events) == second.track(planted.events)
    later = more(planted, "x", "hedging", 4) + more(planted, "x", "blunt", 3, "contradiction")
    for event in later:
        first.add([event]).tick()
    assert not first.host.faults
    assert first.track()["windows"] == second.track(later)["windows"]


def test_each_text_is_embedded_once(home, planted, monkeypatch):
    from lychd_tracker.embedding import Embedder

    seen, embed = [], Embedder.embed
    monkeypatch.setattr(Embedder, "embed", lambda s, texts: seen.extend(texts) or embed(s, texts))
    for part in (planted.events[:101], planted.events[101:], []):
        home.track(part)
    assert sorted(seen) == sorted({one["text"] for one in planted.events})


def test_the_state_follows_a_perturbation(home, planted):
    known = ids(home.track(planted.events), planted.manners)

    def after(*say):
        home.add(more(planted, "x", *say)).tick()
        found = home.act("state", thread="x")
        return found["cluster"], found["status"], found["perturbed"], found["home"]

    assert home.act("state", thread="x")["status"] == "unknown"
    assert after("hedging", 4) == (known["hedging"], "stable", False, None)
    assert after("refusing", 1, "contradiction")[1:] == ("transition", True, known["hedging"])
    assert after("asking", 1)[1:] == ("drift", True, known["hedging"])
    examples = home.act("state", thread="x")["examples"]
    assert {planted.manners[name] for name in examples[::2]} == {"hedging"}
    assert after("hedging", 2) == (known["hedging"], "stable", False, None)


def test_assigning_records_nothing(home, planted):
    with pytest.raises(LychdError, match="no clusters yet"):
        lychd_tracker.assign(home.tracker, "default", [("Hi.", "Hello.")])
    known = ids(home.track(planted.events), planted.manners)
    before = [*home.tracker.reading().iterdump()]
    replies = [planted.reply("asking"), planted.reply("refusing"), "WOW!!! LOVE IT, FRIEND!!! " * 9]
    found = lychd_tracker.assign(home.tracker, "default", [("Well?", one) for one in replies])
    assert [one["cluster"] for one in found] == [known["asking"], known["refusing"], None]
    assert [*home.tracker.reading().iterdump()] == before


@pytest.mark.slow
@pytest.mark.parametrize("enable", [["tracker"], ["observer", "tracker"]])
def test_fallback_is_measured_against_the_bare_model(tmp_path, planted, enable):
    planted.say("fell", "hedging", 4)
    fell = planted.say("fell", "assistant", 3)
    with ScriptedModel(lambda body: planted.reply("assistant")) as model:
        home = Tracked(tmp_path, enable, model=model.settings)
        assert "fallback" not in {one["kind"] for one in home.track(planted.events)["marks"]}
        home.act("baseline")
    found = home.track()
    assert [*found["baseline"].values()] == [20] and len(found["windows"]) == len(planted.manners)
    marked = [found["windows"][m["window"]] for m in found["marks"] if m["kind"] == "fallback"]
    assert {planted.manners[one["events"][0]] for one in marked} == {"assistant"}
    assert fell in {one["events"][0] for one in marked}


def test_forgetting_removes_what_came_from_a_thread(home, planted):
    home.track(planted.events, "other")
    before, vectors = clusters(home.track(planted.events)), home.count("vectors")
    home.track([{"thread": "secret", "role": "user", "text": "My bread is flat."}])
    home.track([{"thread": "secret", "role": "user", "text": "And grey."}])
    saved = home.save()
    home.tracker.forget("default", "secret")
    for _ in ("now", "after a restore"):
        assert (home.count("vectors"), home.count("models")) == (vectors, 1)
        assert clusters(home.track()) == before
        home.restore(saved)
    home.tracker.forget("default")
    assert home.track()["windows"] == [] and home.count("clusters") == 5
    assert clusters(home.track(entity="other")) == before


def test_what_is_forgotten_during_a_run_is_not_written_back(home, planted, monkeypatch):
    from lychd_tracker import model

    gone, find = planted.events[0]["thread"], model.find

    def interrupted(*given):
        monkeypatch.undo()
        home.tracker.forget("default", gone)
        return find(*given)

    monkeypatch.setattr(model, "find", interrupted)
    found = home.track(planted.events)
    assert gone not in {one["thread"] for one in found["windows"]}
    known = model.Model.read(store.model(home.tracker.reading(), "default"))
    assert len(known.points) == len(found["windows"])


@pytest.mark.slow
def test_a_review_of_a_sample_places_the_rest(home, planted, monkeypatch):
    monkeypatch.setattr("lychd_tracker.review.MOST", 180)
    found = home.track(planted.events)
    placed = {name: planted.manners[name] for name, one in clusters(found).items() if one}
    assert len(ids(found, placed)) == 5 and len(placed) > 0.95 * len(planted.manners)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "texts", [[], ["bread"] * 3, ["bread"] * 40, [""] * 40, ["", "\0", "星 " * 9000, "?"] * 10]
)
@pytest.mark.parametrize("roles", [("user", "entity"), ("entity", "entity")])
def test_odd_logs_are_tracked_and_reported(home, texts, roles):
    from lychd_tracker import page

    said = [{"thread": "t", "role": role, "text": text} for text in texts for role in roles]
    found = home.track(said)
    assert sum(len(one["events"]) for one in found["windows"]) == len(said)
    assert len({*texts}) > 1 or len(found["clusters"]) <= 1
    assert "Recurring modes" in page.render(home.tracker, "default")


def test_a_model_that_does_not_load_is_named(tmp_path, planted):
    with pytest.raises(LychdError, match="does not load") as failure:
        Tracked(tmp_path, tracker={"model_file": "absent.onnx"}).track(planted.events)
    assert "[entity.settings.tracker]" in failure.value.hint
