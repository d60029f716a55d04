"""What keeps a long record quick changes no result."""

import pytest
from tracker_homes import Tracked
from tracker_planted import Planted

from lychd_tracker import extra, store

pytestmark = pytest.mark.skipif(bool(extra.missing()), reason="needs the extra `entity`")


def test_events_that_are_taken_in_a_few_at_a_time_give_the_same_result(tmp_path, monkeypatch):
    events = Planted(7).stories(8).events
    whole = Tracked(tmp_path / "whole").track(events)
    monkeypatch.setattr("lychd_tracker.intake._EVENTS", 7)
    monkeypatch.setattr("lychd_tracker.tracking._AT_ONCE", 5)
    assert Tracked(tmp_path / "steps").track(events) == whole and whole["clusters"]


def test_the_number_of_cores_changes_no_vector_and_no_neighbour(tmp_path, monkeypatch):
    import numpy as np

    from lychd_tracker import embedding, grouping

    model = embedding.embedder(Tracked(tmp_path).tracker)
    texts = [one["text"] for one in Planted(7).stories(20).events]
    found = []
    for cores in (1, 4):
        monkeypatch.setattr("os.sched_getaffinity", lambda pid, cores=cores: range(cores))
        found.append((vectors := model.embed(texts), grouping.nearest(vectors, vectors, 3)))
    assert len(texts) > 256 and all(map(np.array_equal, *found))
    assert np.array_equal(vectors[5], model.embed(texts[5:6])[0])


def test_the_altar_reads_only_the_latest_windows_and_says_so(tmp_path, monkeypatch):
    home = Tracked(tmp_path)
    found = home.track(Planted(7).stories(12).events)
    (panel,) = home.host.call("tracker", "panels", entity="default")
    assert sum(row["windows"] for row in panel.rows) == sum(c["windows"] for c in found["clusters"])

    monkeypatch.setattr("lychd_tracker.SHOWN", 60)
    made, window = [], store.Window
    monkeypatch.setattr(store, "Window", lambda *a, **k: made.append(a) or window(*a, **k))
    (panel,) = home.host.call("tracker", "panels", entity="default")
    assert "latest 60 events" in panel.text and 0 < sum(row["windows"] for row in panel.rows) <= 30
    assert "the latest windows alone" in panel.document()
    assert 0 < len(made) <= 30 < len(found["windows"]) / 4
