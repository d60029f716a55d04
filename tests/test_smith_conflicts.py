"""The Smith resolves conflicts in the local commits that have them, with no model."""

import pytest

from sites import DIES_LIVE, HOWDY, change, choose, commit, git, repository

HI = ('"hello"', '"hi"')
RULES = (
    "".join(f"def rule_{n}(item):\n    return item * {n}\n\n\n" for n in range(8)) + "LAST = 1\n"
)


def subjects(shop, count):
    return git(shop.local, "log", "--format=%s", f"-{count}").split("\n")


def methods(record):
    return [(repair["file"], repair["method"]) for repair in record["repairs"]]


def test_each_conflict_is_resolved_in_its_own_commit_and_shown_before_consent(shop):
    shop.configure("consent", preauthorize=["docs", "tests", "patch"], patch_paths=["*"])
    commit(shop.local, "Use csv", {"shop.py": ("import json\n", "import csv\nimport json\n")})
    commit(shop.local, "Explain", {"NOTES": "mine\n"})
    commit(
        shop.local,
        "Name mine",
        {"shop.py": ("from pathlib import Path", "from pathlib import Path, PurePath")},
    )
    shop.release({"shop.py": [
        ("import json\n", "import html\nimport json\n"),
        ("from pathlib import Path", "from pathlib import Path, PosixPath"),
    ]})  # fmt: skip

    review = shop.text("evolve", code=3)

    assert (
        "Use csv (repaired in shop.py)\n  new: Explain\n" in review
        and "the Smith repaired it" in review
    )
    assert "DROPPED from local: from pathlib import Path, PurePath" in review
    assert "DROPPED from upstream: from pathlib import Path, PosixPath" in review
    assert "import html" not in (shop.local / "shop.py").read_text()
    shop.lychd("approve")
    assert shop.get("[m.__name__ for m in (csv, html, PurePath, PosixPath)]") == [
        "csv", "html", "PurePath", "PosixPath",
    ]  # fmt: skip
    assert subjects(shop, 4) == ["Name mine", "Explain", "Use csv", "Release 2"]
    assert "\n+import csv\n import html\n" in git(shop.local, "show", "HEAD~2")
    assert not git(shop.local, "status", "--short")


@pytest.mark.slow
def test_a_repair_is_verified_like_any_candidate_and_can_be_turned_off(shop):
    commit(shop.local, "Use csv", {"shop.py": ("import json\n", "import csv\nimport json\n")})
    shop.release({"shop.py": [("import json\n", "import html\nimport json\n"), ("/ 100", "/ 10")]})
    record = shop.rejection()
    assert record["repairs"] and record["reason"].startswith("Tests of core fail")

    shop.configure("smith", attempts=0)
    record = shop.rejection()
    assert not record["repairs"] and "conflicts with upstream" in record["reason"]


@pytest.mark.slow
def test_local_work_follows_files_and_folders_that_upstream_moved(site):
    odd = 'rules/sale "50%" é.py'
    first = {"rules/__init__.py": "", odd: RULES, "rules/unwanted.py": "UNWANTED = 1\n"}
    commit(site.upstream, "Add rules", first | {"old.py": RULES.replace("rule", "old")})
    shop = site.start()
    commit(shop.local, "Triple", {odd: ("item * 2", "item * 6"), "rules/mine.py": "MINE = 1\n"})
    commit(shop.local, "More", {"rules/mine.py": "MINE = 2\n", "rules/__init__.py": "ALL = 3\n"})
    commit(shop.local, "Drop", {"rules/unwanted.py": None})
    commit(shop.local, "Tune", {"old.py": ("item * 5", "item * 55")})
    git(shop.upstream, "mv", "rules", "pricing")
    git(shop.upstream, "mv", "old.py", "new.py")
    moved = odd.replace("rules", "pricing")
    shop.release({moved: ("LAST = 1", "LAST = 2"), "old.py": "from new import *\n"})

    record = shop.promote()

    assert (moved, "followed the moved file") in methods(record)
    assert not any(repair["dropped"] for repair in record["repairs"])
    assert not (shop.local / "rules").exists() and not (shop.local / "pricing/unwanted.py").exists()
    assert (shop.local / moved).read_text() == RULES.replace("* 2", "* 6").replace("= 1", "= 2")
    code = "import old, pricing.mine; print(pricing.ALL, pricing.mine.MINE, old.old_5(1))"
    assert shop.python(code) == "3 2 55"
    assert (shop.local / "old.py").read_text() == "from new import *\n"
    assert subjects(shop, 5)[1:] == ["Tune", "More", "Triple", "Release 2"]


@pytest.mark.slow
def test_upstreams_edit_follows_a_file_that_local_moved_and_a_deletion_is_left_to_the_magus(site):
    commit(site.upstream, "Add rules", {"rules.py": RULES, "extra.py": "EXTRA = 1\n"})
    shop = site.start()
    git(shop.local, "mv", "rules.py", "mine.py")
    commit(shop.local, "Rename", {"extra.py": "EXTRA = 2\n"})
    shop.release({"rules.py": ("LAST = 1", "LAST = 2"), "extra.py": None})

    record = shop.rejection()

    assert methods(record) == [("mine.py", "followed the moved file")]
    assert record["reason"].endswith("in extra.py.")
    assert "upstream deletes it" in record["attempts"][0]


@pytest.mark.slow
def test_a_local_change_that_was_reverted_takes_nothing_of_upstreams_with_it(site):
    commit(site.upstream, "Block", {"block.py": "BLOCKED = ['a', 'z']\n"})
    shop = site.start()
    commit(shop.local, "Try", {"block.py": "BLOCKED = ['a', 'evil', 'test', 'z']\n"})
    git(shop.local, "revert", "--no-edit", "HEAD")
    shop.release({"block.py": "BLOCKED = ['a', 'evil', 'z']\n"})

    shop.promote()

    assert shop.python("import block; print(*block.BLOCKED)") == "a evil z"
    assert subjects(shop, 3) == ['Revert "Try"', "Try", "Release 2"]


@pytest.mark.slow
def test_upstreams_edit_follows_a_file_that_local_moved_twice(site):
    commit(site.upstream, "Add rules", {"a.py": RULES})
    shop = site.start()
    for old, new in (("a.py", "b.py"), ("b.py", "c.py")):
        git(shop.local, "mv", old, new)
        commit(shop.local, f"Call it {new}")
    shop.release({"a.py": ("LAST = 1", "LAST = 2")})

    shop.promote()

    assert shop.python("import c; print(c.LAST)") == "2"


@pytest.mark.slow
def test_a_local_module_follows_its_package_and_the_names_in_it(site):
    first = {"pkg/__init__.py": "", "pkg/a.py": "A = 1\n", "pkg/rules.py": RULES}
    commit(site.upstream, "Add rules", first | {".gitattributes": "*.py text eol=crlf\n"})
    shop = site.start()
    commit(shop.local, "Mine", {"pkg/mine.py": "from pkg.rules import rule_2\n\nN = rule_2(4)\n"})
    git(shop.upstream, "mv", "pkg", "lib")
    git(shop.upstream, "mv", "lib/rules.py", "lib/laws.py")
    shop.release({"lib/laws.py": ("def rule_2", "def twice")})

    shop.promote()

    assert shop.python("import lib.mine; print(lib.mine.N)") == "8"


@pytest.mark.slow
def test_a_local_edit_does_not_follow_a_copy(site):
    commit(site.upstream, "Add rules", {"rules.py": RULES})
    shop = site.start()
    commit(shop.local, "Mine", {"rules.py": ("LAST = 1", "LAST = 3")})
    shop.release({"rules.py": ("LAST = 1", "LAST = 2"), "copy.py": RULES})

    assert not shop.rejection()["repairs"]


@pytest.mark.slow
def test_the_rules_go_on_after_a_fix_by_hand_which_is_then_remembered(shop):
    commit(shop.local, "Say howdy", {"shop.py": HOWDY})
    commit(shop.local, "Use csv", {"shop.py": ("import json\n", "import csv\nimport json\n")})
    shop.release({"shop.py": [HI, ("import json\n", "import html\nimport json\n"), DIES_LIVE]})
    shop.rejection()
    (marked,) = shop.lychd("resolve")["conflicts"]
    choose(marked, 'GREETING = "hi and howdy"\n')
    record = shop.lychd("resolve", code=3)["record"]
    assert [method == "by hand" for _, method in methods(record)] == [True, False]
    assert shop.lychd("approve", code=5)["outcome"] == "rolled-back"

    shop.release({"shop.py": [DIES_LIVE[::-1], ('"hi"\n', '"hi"\nNEIGHBOUR = 1\n')]})
    record = shop.candidate()

    assert methods(record)[0] == ("shop.py", "remembered")
    assert "in cycle 3" in record["repairs"][0]["evidence"][0]
    assert len(record["repairs"][0]["dropped"]) == 2
    assert '+GREETING = "hi and howdy"' in shop.lychd("show")["diff"]

    shop.lychd("deny")
    shop.release({"shop.py": ('"hi"', '"hey"')})  # which makes it another conflict
    assert "conflicts with upstream" in shop.rejection()["reason"]


@pytest.mark.slow
def test_a_conflict_in_an_extension_is_resolved_in_its_repository(shop):
    origin = repository(shop.root / "tax", {"tax.py": "__all__ = ['a']\na = 1\n"})
    shop.lychd("extension", "add", origin.as_uri())
    local = shop.home / "crypt/extensions/tax"
    change(local, {"tax.py": "__all__ = ['a', 'mine']\nmine = 2\na = 1\n"})
    shop.promote()
    commit(origin, "More", {"tax.py": "__all__ = ['a', 'b']\na = 1\nb = 3\n"})

    shop.promote()

    assert shop.python("from tax import *; print(a, mine, b)") == "1 2 3"
    assert "'b'" in (local / "tax.py").read_text()
