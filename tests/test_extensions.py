"""Extensions: their own repositories, rebased and verified with the body."""

from pathlib import Path

import pytest

from sites import change, commit, repository

TAX = "import shop\n\nRATE = 1\n\n\ndef taxed(cents):\n    return shop.price(cents) * 2\n"
TEST = "import tax\n\n\ndef test_tax():\n    assert tax.taxed(100) == 2\n"


@pytest.mark.slow
def test_an_extension_is_rebased_tested_and_removed_like_any_local_change(shop):
    origin = repository(shop.root / "tax", {"tax.py": TAX, "test_tax.py": TEST})
    shop.lychd("extension", "add", origin.as_uri())
    assert [one["active"] for one in shop.lychd("extension", "list")["extensions"]] == [False]
    change(shop.home / "crypt/extensions/tax", {"tax.py": ("RATE = 1", "RATE = 7")})
    shop.promote()

    commit(origin, "Add a name", {"tax.py": ("* 2\n", "* 2\n\n\nNAME = 'tax'\n")})
    shop.promote()
    assert shop.python("import tax; print(tax.RATE, tax.NAME)") == "7 tax"

    shop.release({"shop.py": ("/ 100", "/ 10"), "tests/test_shop.py": ("2.5", "25")})
    assert shop.rejection()["reason"] == "Tests of tax fail: 1 broken by the update."
    record = shop.text("show")
    for part in (
        "test_tax.py::test_tax",
        "assert 20.0 == 2",
        "+    return cents / 10",
        "I cannot evolve.",
    ):
        assert part in record

    shop.lychd("extension", "remove", "tax")
    assert shop.promote()["removed"] == ["tax"]
    assert shop.lychd("extension", "list")["extensions"] == []
    assert "RATE = 7" in (shop.home / "crypt/extensions/tax/tax.py").read_text()


@pytest.mark.slow
def test_an_extension_without_tests_is_checked_for_its_late_imports(shop):
    late = "def cost():\n    from shop import price\n\n\ndef extra():\n"
    late += "    try:\n        import absent\n    except ImportError:\n        pass\n"
    change(shop.root, {"lazy/__init__.py": "", "lazy/costs.py": late, "lazy/.env": "TOKEN=mine"})
    assert ".env looks like a secret" in shop.text("extension", "add", shop.root / "lazy")
    assert "lazy: NO TESTS" in shop.text("evolve", code=3)
    shop.lychd("approve")

    shop.release(
        {"shop.py": ("def serve():", "del price\n\n\ndef serve():"), "tests/test_shop.py": None}
    )
    shop.lychd("evolve", code=4)
    shop.lychd("known-failures", "--api")  # which leaves it to the imports to show

    (suite,) = (suite for suite in shop.rejection("--retry")["suites"] if suite["broken"])
    assert (suite["name"], suite["broken"]) == ("lazy:imports", ["lazy.costs"])
    assert 'costs.py", line 2' in suite["traces"]["lazy.costs"]


@pytest.mark.slow
def test_a_packaged_extension_gets_its_entry_points_and_the_patched_body(site):
    def packaging(name, version, more=""):
        system = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n"
        return (
            f"{system}[project]\nname = '{name}'\nversion = '{version}'\ndescription = ''\n{more}"
        )

    commit(site.upstream, "Package it", {"pyproject.toml": packaging("shop", "1.0")})
    site.start()
    plugin = "dependencies = ['shop<2', 'six']\n[project.entry-points.shop]\ntax = 'tax'\n"
    change(site.root, {"tax/tax.py": TAX, "tax/pyproject.toml": packaging("tax", "1", plugin)})
    site.lychd("extension", "add", site.root / "tax")

    assert [line.split()[0] for line in site.promote()["dependencies"]] == ["six"]
    found = "from importlib.metadata import entry_points as e; print(e(group='shop')['tax'].load())"
    assert "generations/2/extensions/tax/tax.py" in site.python(found)

    site.release({"pyproject.toml": ("1.0", "2.0")})
    assert site.rejection()["reason"] == "tax requires shop<2, and the candidate is 2.0."


@pytest.mark.slow
def test_an_extensions_upstream_neither_revives_a_denied_release_nor_blocks_local_changes(shop):
    origin = repository(shop.root / "tax", {"tax.py": TAX})
    shop.lychd("extension", "add", origin.as_uri())
    commit(origin, "Reword", {"README.md": "One."})
    shop.release()
    shop.candidate()
    shop.lychd("deny")
    commit(origin, "Break", {"tax.py": "import absent"})

    assert shop.lychd("evolve", code=4)["outcome"] == "skipped"
    assert shop.candidate("--to", "current")["added"] == ["tax"]


@pytest.mark.slow
def test_the_fix_of_an_extension_outlives_a_stale_candidate(shop):
    change(shop.root, {"tax.py": "from shop import price\n"})
    shop.lychd("extension", "add", shop.root / "tax.py")
    shop.release({"shop.py": ("def price", "def cost"), "tests/test_shop.py": (".price", ".cost")})
    shop.configure("smith", attempts=0)
    shop.rejection()
    change(Path(shop.lychd("resolve")["folders"]["tax"]), {"tax.py": ("price", "cost")})
    shop.lychd("resolve", code=3)
    shop.configure("body", probation=0.2)

    shop.promote()

    assert (shop.home / "crypt/extensions/tax/tax.py").read_text() == "from shop import cost\n"


@pytest.mark.slow
def test_a_module_is_checked_even_where_another_has_its_name(shop):
    change(shop.root, {"one/plugin.py": "", "two/plugin.py": "from shop import absent"})
    for name in ("one", "two"):
        shop.lychd("extension", "add", shop.root / name)

    assert shop.rejection()["reason"] == "Tests of two:imports fail: 1 new."
