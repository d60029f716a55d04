"""The verdicts, on activations with known truth."""

from dataclasses import replace

import pytest

from lychd_tracker import extra

if extra.missing():
    pytest.skip("needs the extra `entity`", allow_module_level=True)
extra.require()  # numpy with one thread, unless it is loaded already

import numpy as np  # noqa: E402

from lychd_probes import linear, measures, sample  # noqa: E402
from lychd_probes.study import Study  # noqa: E402


def planted(strength, threads=60, seed=0, worded=False):
    """Every other thread is in cluster A. Each has a look of its own, which tells nothing."""
    chance = np.random.default_rng(seed)
    windows = [
        sample.Window((f"{t}.{n}",), f"t{t}", "AB"[t % 2], "Hi.", f"{'ab'[t % 2 * worded]} w{n}")
        for t in range(threads)
        for n in range(3)
    ]
    found = chance.normal(size=(4, threads, 12)).repeat(3, 1)
    found += chance.normal(size=found.shape) / 3
    found[2, :, 7] += [strength * (one.cluster == "A") for one in windows]
    found[:, :, 0] *= 1000
    return windows, sample.in_test(windows), found


def test_a_planted_direction_is_found_in_its_layer():
    windows, is_test, found = planted(6)
    study = Study(windows, is_test, found, ["A"])
    one, saved = study.judge("A"), study.direction("A")
    assert (one["verdict"], one["layer"], one["beyond_words"]) == ("recoverable", 2, True)
    assert one["words"] == 0.5 and one["shuffled"][0] < 0.5 < one["shuffled"][1]
    assert saved["direction"][7] > 0.8
    is_above = found[saved["layer"]] @ saved["direction"] > saved["threshold"]
    assert (is_above == [one.cluster == "A" for one in windows]).mean() > 0.97


@pytest.mark.parametrize("where", ["words", "embeddings"])
def test_what_the_words_give_away_is_not_beyond_them(where):
    windows, is_test, found = planted(6, worded=where == "words")
    if where == "embeddings":
        found[0] = found[2]
    one = Study(windows, is_test, found, ["A"]).judge("A")
    assert (one["verdict"], one["beyond_words"]) == ("recoverable", False)


def test_a_thread_that_can_be_learnt_by_heart_is_no_direction():
    found = [Study(*planted(0, seed=seed), ["A"]).judge("A") for seed in range(5)]
    assert {one["verdict"] for one in found} == {"not recoverable", "inconclusive"}


def test_the_test_threads_choose_nothing():
    windows, is_test, found = planted(1.5)
    before = Study(windows, is_test, found, ["A"])
    found = found.copy()
    found[3, is_test, :] += 50 * np.array([one.cluster == "A" for one in windows])[is_test, None]
    found[2, is_test] = 0
    after = Study(windows, is_test, found, ["A"])
    assert (after.judge("A")["layer"], after.judge("A")["auc"]) == (2, 0.5)
    assert (after.direction("A")["direction"] == before.direction("A")["direction"]).all()


def test_no_thread_is_on_both_sides_and_few_threads_decide_nothing():
    windows, is_test, _ = planted(6)
    assert len({(one.thread, test) for one, test in zip(windows, is_test, strict=True)}) == 60
    assert (sum(is_test), sample.lack(windows, is_test, "A")) == (60, "")
    few = [replace(one, thread=f"t{int(one.thread[1:]) % 20}") for one in windows]
    assert "from 4 threads" in sample.lack(few, sample.in_test(few), "A")


def test_the_shortcuts_give_what_the_long_way_does():
    chance = np.random.default_rng(0)
    scores, members = chance.integers(0, 5, 40), chance.random(40) < 0.3
    pairs = [(a > b) + (a == b) / 2 for a in scores[members] for b in scores[~members]]
    assert measures.auc(scores, members) == pytest.approx(np.mean(pairs))
    assert measures.resampled(scores, members, np.zeros(40)) == pytest.approx(np.mean(pairs))
    rows, folds, error = chance.normal(size=(40, 6)), np.arange(40) % 4, 0
    for out in (folds == fold for fold in range(4)):
        kept = rows[~out]
        weights = np.linalg.solve(kept.T @ kept + np.eye(6), kept.T @ members[~out])
        error += ((rows[out] @ weights - members[out]) ** 2).sum() / 40
    inverse = np.linalg.inv(rows @ rows.T + np.eye(40))
    assert linear._left_out(inverse, members[:, None], folds) == pytest.approx(error)
