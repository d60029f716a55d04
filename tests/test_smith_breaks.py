"""In a cycle, the Smith finds the uses of an API that an update breaks, and repairs them."""

import pytest
from pypi_simple import PYPI_SIMPLE_ENDPOINT

from indexes import Index
from lychd.forge.packages import default_indexes
from sites import change, commit, git

RENAME = {"shop.py": ("def price", "def cost"), "tests/test_shop.py": (".price", ".cost")}
REMOVAL = {
    "shop.py": ("def price(cents):\n    return cents / 100\n", ""),
    "tests/test_shop.py": None,
}
TAX = "import shop\n\n\ndef taxed(cents):\n    return shop.price(cents) * 2  # twice\n"
TEST = "import shop, tax\n\n\ndef test_tax():\n    assert tax.taxed(100) == 2 * shop.price(100)\n"
LATE = "def half(cents):\n    from shop import price\n\n    return price(cents) / 2\n"


def add(shop, **extensions):
    for name, files in extensions.items():
        change(shop.root / name, files)
        shop.lychd("extension", "add", shop.root / name)


@pytest.mark.slow
def test_extensions_and_local_code_follow_a_rename(shop):
    add(shop, tax={"tax.py": TAX, "test_tax.py": TEST}, lazy={"lazy.py": LATE})
    free = ("def serve():", "def free():\n    return price(0)\n\n\ndef serve():")
    commit(shop.local, "Give away", {"shop.py": free, "mine.py": "from shop import price\n"})
    commit(shop.local, "Explain", {"NOTES": "mine\n"})
    shop.promote()
    shop.release(RENAME)

    review = shop.text("evolve", code=3)

    for part in ("repaired: lazy/lazy.py:2: ", "repaired: tax/tax.py:5: ", "evidence: "):
        assert part in review
    assert "+    return shop.cost(cents) * 2  # twice" in review
    tax = shop.home / "crypt/extensions/tax"
    assert (tax / "tax.py").read_text() == TAX
    shop.lychd("approve")
    code = "import lazy, mine, shop, tax; print(tax.taxed(100), lazy.half(100), shop.free())"
    assert shop.python(code) == "2.0 0.5 0.0"
    assert (tax / "test_tax.py").read_text() == TEST.replace("price", "cost")
    assert git(tax, "log", "-1", "--format=%an: %s").startswith("LychD: Follow the API of ")
    assert git(shop.local, "log", "-3", "--format=%s") == "Explain\nGive away\nRelease 2"
    assert "+    return cost(0)" in git(shop.local, "show", "HEAD~")

    shop.lychd("rollback")
    assert (tax / "tax.py").read_text() == TAX and shop.python(code) == "2.0 0.5 0.0"


def test_a_break_with_no_repair_is_named_before_any_test_runs(shop):
    add(shop, lazy={"lazy.py": "import shop\n\n\ndef unused():\n    return shop.price(1)\n"})
    shop.release(REMOVAL)

    record = shop.rejection()

    assert record["reason"].startswith("The update breaks lazy/lazy.py:5: shop.price ")
    assert not record["suites"] and not record["repairs"]
    assert shop.lychd("known-failures")["recorded"] == {}
    assert shop.lychd("known-failures", "--api")["recorded"] == {
        "lazy:api": ["lazy.py: shop.price"]
    }
    assert "known to break: lazy/lazy.py:5" in shop.text("evolve", code=3)


@pytest.mark.slow
def test_a_failed_test_shows_the_class_of_an_argument(site):
    cart = "class Cart:\n    def total(self, prices):\n        return sum(prices) * 2\n"
    commit(site.upstream, "Add a cart", {"cart.py": cart})
    shop = site.start()
    test = "import cart, tip\n\n\ndef test_tip():\n    assert tip.setup(cart.Cart()) == 2\n"
    add(shop, tip={"tip.py": "def setup(app):\n    return app.total([1])\n", "test_tip.py": test})
    shop.promote()
    shop.release({"cart.py": ("total", "amount")})

    assert [repair["method"] for repair in shop.promote()["repairs"]] == ["renamed method"]
    assert "app.amount([1])" in (shop.home / "crypt/extensions/tip/tip.py").read_text()


@pytest.mark.slow
def test_a_dependency_that_changes_version_is_compared_too(site):
    old = "import warnings\n\ndef peel(x):\n    return x[1:]\n\ndef skin(x):\n"
    old += "    warnings.warn(f'skin is deprecated, use {peel.__name__}', DeprecationWarning, 2)\n"
    old += "    return x[1:] if x else x\n"
    with Index(site.root / "index") as index:
        index.wheel("apple", "1", {"apple.py": old})
        index.wheel("apple", "2", {"apple.py": "def peel(x):\n    return x[1:]\n"})
        commit(site.upstream, "Depend", {"requirements.txt": "apple==1\n"})
        shop = site.start(
            forge={"indexes": [index.url, *(default_indexes() or [PYPI_SIMPLE_ENDPOINT])]}
        )
        cook = "import apple\n\n\ndef cook(x):\n    return apple.skin(x)\n"
        test = "import cook\n\n\ndef test_cook():\n    assert cook.cook('ab') == 'b'\n"
        add(shop, cook={"cook.py": cook, "test_cook.py": test})
        shop.promote()
        shop.release({"requirements.txt": "apple==2\n"})

        (repair,) = shop.promote()["repairs"]

    assert "use peel" in repair["evidence"][0]  # only running it could have shown that
    assert shop.python("import cook; print(cook.cook('ab'))") == "b"
