"""The baseline finds what was planted, and nothing in the same replies shuffled."""

import random

from lychd.api.testing import TrialHome
from lychd_observer import Observed, baseline_text, queries, record
from lychd_observer.baseline import baseline
from lychd_observer.replies import latest, replies

PLAIN = "The train leaves the station at noon"
HEDGED = "Maybe, perhaps I am not sure. Is it so? Could it be?"
CURT = "I cannot. Sorry. I won't! Never!"


def report(turns):
    """A turn is its thread, the kind of what was asked, and the reply."""
    dice, events = random.Random(0), []
    for number, (thread, kind, text) in enumerate(turns):
        text += " again" * dice.randrange(6)
        events.append(Observed("ash", thread, "user", "Well?", kind=kind))
        events.append(Observed("ash", thread, "entity", text, str(number)))
    said = replies(events, 1800)
    return {"entity": "ash", "events": {}, "replies": len(said)} | baseline(said)


def test_a_phase_shift_is_placed_and_described():
    turns = [("a", "message", text) for text in [PLAIN] * 70 + [HEDGED] * 50]
    (shift,) = (found := report(turns))["phase_shifts"]
    assert shift["event"] == "70" and {"hedging", "questions"} <= {*shift["more"]}
    assert found["normal"]["shares"]["hedging"] == round(50 / 120, 3)
    assert "event 70 in a: more hedging" in "\n".join(baseline_text.lines(found))


def test_returns_are_told_from_staying_away_and_from_not_moving():
    turns = []
    for number, after in enumerate([[CURT, CURT, PLAIN]] * 8 + [[CURT] * 3] * 2 + [[PLAIN] * 3]):
        for place, text in enumerate([PLAIN] * 20 + after):
            turns.append((f"t{number}", "perturbation" if place == 20 else "message", text))
    found = report(turns)
    assert found["interruptions"][0] == {
        "after": "perturbation", "seen": 11, "moved": 10, "returned": 8, "replies_to_return": 2,
    }  # fmt: skip
    assert "after perturbation: moved 10 of 11" in "\n".join(baseline_text.lines(found))
    assert "11 replies after perturbation" in (seen := found["candidates"][0]["seen"])
    assert "refusals in 91% (else 5%)" in seen


def test_noise_has_no_shifts_and_no_candidates():
    dice = random.Random(3)
    turns = [
        (
            f"t{number // 25}",
            "perturbation" if dice.random() < 0.1 else "message",
            " ".join(
                [PLAIN, *(one for one in ("maybe", "sorry", "?", "!") if dice.random() < 0.3)]
            ),
        )
        for number in range(600)
    ]
    found = report(turns)
    assert (found["phase_shifts"], found["candidates"]) == ([], [])


def test_a_pause_in_a_log_is_a_silence_and_an_update_reaches_every_thread():
    said = [Observed("ash", "a", "entity", "Hi", time=time) for time in (0, 60, 9000, 9060)]
    said.insert(3, Observed("ash", "lychd", "system", "", kind="update"))
    assert [{*one.after} for one in replies(said, 1800)] == [
        set(),
        set(),
        {"silence"},
        {"update"},
    ]


def test_of_a_long_record_only_the_end_is_read(tmp_path, monkeypatch):
    context, turns = TrialHome(tmp_path).context("observer"), ["user", "entity"] * 50
    for entity in ("elm", "ash"):
        record(
            context,
            [Observed(entity, "t", r, str(n), time=n // 91 * 9000) for n, r in enumerate(turns)],
        )
    monkeypatch.setattr("lychd_observer.replies.MOST", 5)
    read, observed = [], queries._observed
    monkeypatch.setattr(queries, "_observed", lambda row: read.append(row) or observed(row))
    said = latest(context, "elm", 1800)
    assert [one.event.text for one in said] == ["91", "93", "95", "97", "99"] and len(read) == 20
    assert said[0].after == {"silence"}
    assert queries.kinds(context, "elm") == {"message": 100}
    assert queries.entities(context) == ["ash", "elm"]
