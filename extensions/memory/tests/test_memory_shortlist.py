"""A large memory reads few of its traces, and still finds an old one."""

import pytest
from memory_homes import MemoryHome, WordCounts

pytest.importorskip("numpy")
pytest.importorskip("onnxruntime")


class Synonyms(WordCounts):
    def embed(self, texts):
        vectors = super().embed([text.replace("doctor", "physician") for text in texts])
        return vectors - 0.002  # so that the words which a text lacks have the other sign


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr("lychd_tracker.embedding.embedder", lambda context: Synonyms())
    for name, value in {"ALL": 50, "EACH": 2}.items():
        monkeypatch.setattr(f"lychd_memory.shortlist.{name}", value)
    return MemoryHome(tmp_path)


def bury(home, **more):
    for n in range(30):
        home.say(f"later{n}-", *["Baked bread."] * 10, speaker="Bob", day=300, **more)


def test_what_is_old_is_found_in_each_way_and_little_is_read(home, monkeypatch):
    from lychd_memory import shortlist

    home.say("meaning", "My physician.")
    home.say("term", "417 opens both green garden gates.")  # these vectors skip short words
    home.say("answer", "Which breed?", "Beagle.")
    home.say("speaker", "Baked bread.", speaker="Cy")
    home.say("date", "Baked bread.", speaker="Bob", day=100)
    bury(home)
    read, unpacked = [], shortlist.unpacked
    monkeypatch.setattr(
        shortlist, "unpacked", lambda some: read.append(len(some)) or unpacked(some)
    )
    assert home.recall("The doctor?", 3) == ["meaning0"]
    assert home.recall("417?", 7) == ["term0"]
    assert "answer1" in home.recall("What breed?", 5)
    assert home.recall("Has Cy baked?", 3) == ["speaker0"]
    assert home.recall("What was baked on 9 June 2024?", 3) == ["date0"]
    assert 0 < max(read) < 50


def test_a_very_common_term_still_counts_for_an_old_trace(home, monkeypatch):
    from lychd_memory import search

    home.say("old", "Rye bread.")
    bury(home)
    home.recall("bread")
    best = search.ranked(home.memory, "ash", "Rye bread?", ())[0]
    monkeypatch.setattr("lychd_memory.terms.COMMON", 3)
    assert search.ranked(home.memory, "ash", "Rye bread?", ())[0] == best
    assert best.position == 1 and best.shared == pytest.approx(1)


def test_private_threads_do_not_crowd_out_the_open_ones(home):
    home.say("open", "Baked bread.")
    bury(home, private=True)
    assert home.recall("Baked bread?", 9) == ["open0"]


def test_an_index_that_grew_by_steps_ranks_like_one_that_was_read_at_once(home):
    from lychd_memory import index, search

    for n in range(12):
        for thread in ("a", "b"):
            text = ("Which bread?", "Baked rye bread, rye.", "Herons fish.")[n % 3]
            home.say(thread, text, day=n // 5, prefix=f"{n}-")
            home.recall("bread")
    grown = search.ranked(home.memory, "ash", "Rye bread?", ())
    index._held.clear()
    assert search.ranked(home.memory, "ash", "Rye bread?", ()) == grown
    assert len(grown) == 24 and len({one.episode for one in grown}) == 6
