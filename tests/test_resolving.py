"""The Great Reject, and finishing a candidate by hand."""

from pathlib import Path

import pytest

from sites import HOWDY, change, choose, commit, git


@pytest.mark.slow
def test_conflicts_are_resolved_in_the_changes_that_have_them(shop):
    commit(shop.local, "Say howdy", {"shop.py": HOWDY})
    commit(shop.local, "Reword", {"README.md": "My shop.\n"})
    shop.release({"shop.py": ('"hello"', '"hi"'), "README.md": "The shop.\n"})

    notice = shop.lychd("evolve", code=4)["notice"]

    assert notice.startswith("I cannot evolve. The local change 'Say howdy' in core conflicts")
    assert "lychd resolve" in notice and "+<<<<<<<" in shop.text("show")
    assert "<<<<<<<" not in (shop.local / "shop.py").read_text()

    (first,) = shop.lychd("resolve")["conflicts"]
    assert "being fixed by hand" in shop.text("evolve", code=1)
    assert shop.lychd("resolve")["conflicts"] == [first]  # nothing was edited yet
    choose(first, 'GREETING = "howdy"\n')
    (second,) = shop.lychd("resolve")["conflicts"]
    choose(second, "My shop.\nThe shop.\n")
    record = shop.lychd("resolve", code=3)["record"]

    assert record["repositories"]["core"]["dropped"] == ['upstream: shop.py: GREETING = "hi"']
    shop.configure("body", probation=0.2)  # the fix outlives a candidate that goes stale
    assert "it was fixed by hand" in shop.promote()["needs_consent"]
    assert shop.get("[VERSION, GREETING]") == ["2", "howdy"]
    assert git(shop.local, "log", "--format=%s", "-3").split("\n") == [
        "Reword",
        "Say howdy",
        "Release 2",
    ]


@pytest.mark.slow
def test_a_fix_is_verified_like_any_candidate(shop):
    shop.release({"shop.py": ("/ 100", "/ 10")})
    shop.rejection()

    folder = Path(shop.lychd("resolve")["folders"]["core"])
    change(folder, {"shop.py": ("/ 10", "/ 100"), "settings.yaml": "<<<<<<< mine\n"})
    assert "markers are left in settings.yaml" in shop.lychd("resolve", code=4)["notice"]

    shop.lychd("resolve")
    change(folder, {"settings.yaml": None})
    shop.lychd("resolve", code=3)
    shop.lychd("approve")
    assert shop.get("[VERSION, price(100)]") == ["2", 1]


@pytest.mark.slow
def test_a_fix_can_be_given_up(shop):
    shop.release({"requirements.txt": "six>2,<1"})
    assert "requirements cannot be met" in shop.rejection()["reason"]
    shop.lychd("resolve")

    shop.lychd("deny")

    assert shop.lychd("evolve", code=4)["outcome"] == "skipped"
