"""A Codex as people really save it reads like a clean one, or gets a message with the cause."""

import pytest

from lychd import codex, codex_edits, secrets
from lychd.codex.values import Secret
from lychd.home import Home
from lychd_base.errors import LychdError

CLEAN = '''\
# Café
[upstream]
url = "https://example.com/café.git"
branch = "main"

[body]
run = "python café.py --title 'l\u2019été\u00a0!'"

[tomb]
memory = "2 GiB"

[tomb.files]
".env" = """
A=1
"""
'''
SAME = {
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows line ends": CLEAN.replace("\n", "\r\n").encode(),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "no last line end": CLEAN.rstrip().encode(),
    "spaces around lines": CLEAN.replace("\n", " \t\n  ", 7).encode(),
    "spaces within quotes": CLEAN.replace('"main"', '" main\u00a0"').encode(),
    "no-break spaces in a command": CLEAN.replace("n café.py ", "n\u00a0café.py\u202f").encode(),
}
NAMED = [
    (CLEAN.encode("utf-16"), "Save it as UTF-8"),
    (CLEAN.encode("ascii", "ignore").decode().encode("utf-16-le"), "It looks like UTF-16"),
    (CLEAN.encode("cp1252"), "is not UTF-8"),
    (CLEAN.replace('"main"', "“main”").encode(), "left double quotation mark in column 10"),
    (CLEAN.replace('"main"', '"main”').encode(), "right double quotation mark in column 15"),
    (CLEAN.replace("branch =", "branch\u00a0=").encode(), "no-break space in column 7"),
    (CLEAN.replace("[body]", "\ufeff[body]").encode(), "zero width no-break space in column 1"),
    (CLEAN.replace('"2 GiB"', "2048").encode(), "`tomb.memory` must be a size with a unit"),
    (f"format = 2\n{CLEAN}[new]".encode(), "is in format 2, which needs a newer LychD"),
]


@pytest.mark.parametrize("saved", SAME)
def test_it_reads_the_same_before_and_after_an_edit(tmp_path, saved):
    home = Home(tmp_path)
    home.codex_file.write_bytes(SAME[saved])
    clean = codex.parse(CLEAN, home.codex_file)
    assert clean.body.run == "python café.py --title 'l\u2019été\u00a0!'"
    assert home.codex() == clean

    with codex_edits.editing(home) as document:
        document["known_failures"] = {"core": ["é"]}

    assert home.codex() == clean.model_copy(update={"known_failures": {"core": ["é"]}})
    after = home.codex_file.read_bytes()
    assert after.startswith("# Café".encode())
    assert after.count(b"\r\n") == (after.count(b"\n") if b"\r\n" in SAME[saved] else 0)


@pytest.mark.parametrize(("saved", "cause"), NAMED, ids=[cause for _, cause in NAMED])
def test_the_cause_is_named_and_an_edit_leaves_the_file_alone(tmp_path, saved, cause):
    home = Home(tmp_path)
    home.codex_file.write_bytes(saved)

    with pytest.raises(LychdError) as caught, codex_edits.editing(home):
        pass

    assert cause in f"{caught.value.message} {caught.value.hint}"
    assert home.codex_file.read_bytes() == saved


def test_a_secret_saved_on_windows_has_no_mark_in_it(tmp_path):
    (tmp_path / "key").write_bytes("clé\r\n".encode("utf-8-sig"))

    assert secrets.read(Home(tmp_path), "KEY", Secret(file="key")) == "clé"
