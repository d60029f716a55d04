"""Repositories are handled side by side, with the results of handling them in turn."""

import threading

import pytest

from lychd_base import threads


def test_items_overlap_and_results_keep_their_order():
    together = threading.Barrier(threads.MOST, timeout=60)
    items = range(2 * threads.MOST)
    found = threads.side_by_side(lambda item: (together.wait(), -item)[1], items)
    assert [*found.items()] == [(item, -item) for item in items]


def test_the_failure_of_the_first_item_is_raised_even_if_it_comes_last():
    failed = threading.Event()

    def fail(item):
        if item == "first":
            assert failed.wait(60)
        failed.set()
        raise ValueError(item)

    with pytest.raises(ValueError, match="first"):
        threads.side_by_side(fail, ["first", "second"])


def test_an_interruption_does_not_wait_for_what_has_stalled():
    stalled, ended = threading.Event(), []

    def act(item):
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        ended.append(stalled.wait(60))

    caller = threading.current_thread()
    with pytest.raises(KeyboardInterrupt):
        threads.side_by_side(act, range(100))
    assert not ended
    stalled.set()
