"""Whatever upstream writes stays text: in the terminal, in revsets, in commands and in units."""

import re
import tomllib

import pytest

from lychd.body import Body
from lychd.cli.common import say
from lychd.home import Home
from lychd.host import process_unit, units
from lychd.host.record import Hosting
from sites import change, commit, git

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b1A\r\u202e\u2028"
RAW = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\u2028]")
FORGED = "\nPromoted. Generation 9 is running.\n"


@pytest.mark.parametrize("control", "\x1b\x9b\r\x08\u202e\u2066\u200f\u2028")
def test_a_control_character_is_spelled_out(capsys, control):
    say(f"é{control}é")

    assert capsys.readouterr().out == f"é{ascii(control)[1:-1]}é\n"


@pytest.mark.slow
def test_hostile_words_in_every_place_go_through_a_conflict_a_failure_and_a_promotion(site):
    mark = site.root / "ran"
    site.env["MARK"] = str(mark)
    shell = "$(touch${IFS}$MARK);`touch${IFS}$MARK`"
    words = f"--x\"')|all()|{shell}%n{ESCAPES}"
    name, tag, said = f"{words}\\{FORGED}.txt", f"-x'\"|all(){shell}%n\u202e\x9b9", []
    commit(site.upstream, "Add notes", {name: "one\n"})
    git(site.upstream, "tag", "v1.0")
    # Neither is a release: cut at its space, the first would look like the newest.
    git(site.upstream, "tag", "v9.0\u00a0x")
    git(site.upstream, "update-ref", f"refs/heads/{tag}", "HEAD")
    site.start(upstream={"url": str(site.upstream), "tags": "v*"})

    def release(files, version):
        change(site.upstream, files)
        git(site.upstream, "add", "--all")
        git(site.upstream, "commit", f"--author=A {words} <a@localhost>", f"--message={words}")
        git(site.upstream, "tag", version)

    def lychd(*args, code=0):
        said.append(site.text(*args, code=code))
        return said[-1]

    commit(site.local, "Mine, of the café", {name: "mine\n"})
    release({name: "theirs\n"}, "v1.1")
    assert "\\x1b[2J" in lychd("evolve", code=4)
    lychd("show")
    (conflict,) = site.lychd("show")["repositories"]["core"]["changes"]
    assert conflict["conflicts"] == [name]

    cases = f"import pytest\nTEXT = {words + FORGED!r}\n"
    cases += "@pytest.mark.parametrize('text', [TEXT], ids=[TEXT])"
    failing = {"tests/test_it.py": f"{cases}\ndef test_it(text):\n    print(text)\n    assert 0\n"}
    project = f"[project]\nname = 'shop'\nversion = '1{shell}%n'\n[tool.pytest.ini_options]\n"
    project += "disable_test_id_escaping_and_forfeit_all_rights_to_community_support = true\n"
    release({name: "one\n", "pyproject.toml": project, **failing}, f"v{shell}\u202e1.2")
    lychd("evolve", code=4)
    lychd("show")
    lychd("known-failures", "--new")
    known = tomllib.loads((site.home / "codex.toml").read_text())["known_failures"]
    assert known == {"core": [f"tests/test_it.py::test_it[{words}{FORGED}]"]}
    lychd("evolve", code=3)
    lychd("show", "--diff")
    lychd("approve")
    assert f"v{shell}\\u202e1.2" in lychd("status")
    site.env |= {"LC_ALL": "C", "PYTHONUTF8": "0"}
    assert "caf\\xe9" in lychd("show")
    lychd("log")

    assert (site.local / name).read_text() == "mine\n"
    assert not mark.exists()
    assert not RAW.search("".join(said))
    assert FORGED not in "".join(said)
    home = Home(site.home)
    places = dict.fromkeys(("folder", "runtime", "python"), site.root)
    hosting, body = Hosting(home=site.home, name="shop", system=False, **places), Body.of(home)
    _, plain = process_unit.render(hosting, body, "body")
    quadlet = process_unit.in_container(hosting, body, "body", "shop.service")
    assert "MARK" not in "".join([plain, quadlet, *units.control(home, hosting).values()])
