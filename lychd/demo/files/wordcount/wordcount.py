from notes import store


def count(text):
    return len(store.words(text))
