from notes import store


def test_a_note_is_tidied():
    assert store.tidy(" milk\n") == "milk"


def test_a_note_has_words():
    assert "milk" in store.words("buy milk")
