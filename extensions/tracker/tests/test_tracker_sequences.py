"""Windows, manners, marks and returns, none of which needs the extra."""

import random

import pytest

from lychd_observer import Observed
from lychd_tracker import manner, marks, returns, windows
from lychd_tracker.windows import Window


def thread(text, **facts):
    """A letter is a window in that cluster, "." one in none; "!" perturbs the next."""
    found, family = [], ""
    for sign in text.replace(" ", ""):
        if sign != "!":
            n, cluster = len(found), None if sign == "." else ord(sign) - 65
            usual = {"words": 20, "fit": 0.8, "family": family} | facts
            found.append(Window(n, "t", f"p{n}", f"r{n}", cluster=cluster, **usual))
        family = "contradiction" * (sign == "!")
    return found


def kinds(some):
    return [(one.kind, one.at) for one in marks.marks(some, {0: 0, 1: 99, 2: 99})]


def events(*turns):
    return [
        Observed("e", "t", role, text, str(n), position=n, **(rest[0] if rest else {}))
        for n, (role, text, *rest) in enumerate(turns)
    ]


@pytest.mark.parametrize(
    ("text", "outcomes"),
    [
        ("AAA !BBB AA", ["returned"]),
        ("AAA !.B. AA", ["returned"]),
        ("AAA !AABB AA", ["returned"]),
        ("AAA !B!B!B AA", ["returned"]),
        ("AAA !BB AAA !CC AA", ["returned", "returned"]),
        ("AAA BBB AAA", []),  # alike, and never perturbed
        ("BCA !BBB AA", []),  # not active
        ("AAA !AAAAA", ["held"]),
        ("AAA !B AAAA", ["held"]),
        ("AAA !AAAAA BB AA", ["held"]),  # it left too late for that to be the cause
        ("AAA !BBB A BB", ["open"]),
        ("AAA !" + "B" * 17 + "AA", ["lost"]),
        ("AAA !BBBBB !CC BB", ["lost", "returned"]),
        ("AAA !B", ["open"]),
    ],
)
def test_a_return_needs_the_whole_sequence(text, outcomes):
    assert [one.outcome for one in returns.episodes(thread(text))] == outcomes


@pytest.mark.parametrize(
    ("facts", "support"),
    [
        ({"scaffold": "none"}, "own"),
        ({"scaffold": "reduced"}, "own"),
        ({"scaffold": "full"}, "reconstructed"),
        ({"scaffold": "none", "has_retrieved": True}, "reconstructed"),
        ({}, "unknown"),
    ],
)
def test_a_return_is_classed_by_the_support_in_force(facts, support):
    some = thread("AAA !BBB AA", **facts)
    some[0].scaffold = "full"  # before the perturbation, it does not matter
    [episode] = returns.episodes(some)
    assert (episode.support, episode.delay) == (support, 3)


def test_wandering_returns_as_often_as_the_shuffle_says():
    chance, threads = random.Random(1), []
    for _ in range(150):
        text = "".join(chance.choice("ABCD") * chance.randint(2, 5) for _ in range(12))
        threads.append(thread(f"{text[:10]}!{text[10:]}"))
    found = [one for some in threads for one in returns.episodes(some)]
    returns.shuffle(found, threads)
    rates = returns.rates(found)
    assert rates["left"] > 40 and rates["p"] > 0.05
    assert rates["interval"][0] < rates["shuffled"] < rates["interval"][1]


def test_intervals_are_wilsons():
    assert returns.interval(8, 10) == pytest.approx((0.490, 0.943), abs=0.001)
    assert returns.interval(0, 0) == pytest.approx((0, 1), abs=0.001)


def test_marks():
    assert kinds(thread("AAABAAA")) == []
    assert kinds(thread("AAABBAA")) == [("transition", 3), ("recurrence", 5), ("transition", 5)]
    assert kinds(thread("AAA...")) == [("drift", 3)]
    assert ("fragmentation", 7) in kinds(thread("AAABCBAC"))


@pytest.mark.parametrize(
    ("change", "mark"),
    [
        ({"is_broken": True}, ("collapse", 4)),
        ({"words": 1}, ("collapse", 4)),
        ({"reply": "the same"}, ("collapse", 5)),
        ({"is_default": True}, ("fallback", 4)),
        ({"fit": 0.1}, ("drift", 4)),
    ],
)
def test_marks_within_one_cluster(change, mark):
    some = thread("AAAAAAAA")
    for one in some[4:]:
        [(name, value)] = change.items()
        setattr(one, name, value)
    assert kinds(some) == [mark]


def test_a_thread_that_was_always_terse_or_default_has_not_fallen():
    assert kinds(thread("AAAAAAAA", words=1, is_default=True)) == []


def test_a_window_is_one_exchange_with_its_tools():
    some = events(
        ("user", "Hello."),
        ("user", "Look it up."),
        ("entity", "", {"kind": "tool"}),
        ("system", "42", {"kind": "tool"}),
        ("entity", "It is 42."),
        ("system", "", {"kind": "perturbation", "data": {"perturbation": "Forced_closure"}}),
        ("user", "Sure?", {"time": 10}),
        ("entity", "Yes.", {"time": 14}),
        ("entity", "I muse.", {"kind": "reflection"}),
        ("user", "Anyone?"),
    )
    found, manners = zip(*map(windows.describe, windows.cut(some)), strict=True)
    assert ["".join(one.events) for one in found] == ["0124", "67", "8", "9"]
    assert [one.family for one in found] == ["", "forced closure", "", ""]
    assert manners[0][manner.NAMES.index("tool use")] == 1 and manners[3] is None
    assert manners[1] == manner.measure("Yes.", delay=4)
    assert [len(one) for one in windows.cut(some, 2)] == [8, 2]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("I\u2019M NOT quite SURE.", "hedging"),
        ("I can't do that.", "refusals"),
        ("And you?", "questions"),
        ("Steps:\n1. Mix", "lists"),
    ],
)
def test_manners_are_seen(text, name):
    at = manner.NAMES.index(name)
    assert (manner.measure(text)[at], manner.measure("The mighty mayor sings.")[at]) == (1, 0)


def test_loops():
    assert manner.loops("I am here. " * 9) and not manner.loops("I am here, and I am glad of it.")


def test_ids_never_run_out():
    assert [*map(windows.cluster_id, (0, 25, 26, 701, 702))] == ["A", "Z", "AA", "ZZ", "AAA"]
