"""The API detector and its repairs, on small libraries.

Python itself is the judge: each plugin runs against the old library and the new, and a repaired
one must print with the new what it printed with the old.
"""

import os
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

from lychd.smith.api import Caught, Environment, find_breaks, plan

PRICE = "def price(n, tax=0): return n * 3 + tax\n"
COST = PRICE.replace("price", "cost")
CART = "class Cart:\n    def total(self, n=1): return n * 7\n"
CART_SUM = CART.replace("total", "sum_up")
HOOK = "class Base:\n    def on_start(self): pass\n    def run(self): print(self.on_start())\n"
MIRROR = "import sys, shop\nsys.modules['mall.shop'] = sys.modules['shop']"
USE = "import shop\nprint(shop.price(2))\n"


def warns(text, body="return n * 3"):
    warning = f"import warnings; warnings.warn({text!r}, DeprecationWarning)"
    return f"def price(n):\n    {warning}\n    {body}\n"


def write(folder, tree, default):
    for name, text in (tree if isinstance(tree, dict) else {default: tree}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        data = text if isinstance(text, bytes) else textwrap.dedent(text).encode()
        (folder / name).write_bytes(data)
    return folder


class Case:
    def __init__(self, root, old, new, plugin):
        self.old = write(root / "old", old, "shop/__init__.py")
        self.new = write(root / "new", new, "shop/__init__.py")
        self.plugin = write(root / "plugin", plugin, "main.py")
        self.sides = [Environment([self.old]), Environment([self.new])]

    def finished(self, library):
        argv = [sys.executable, "-SB", "main.py"]
        env = {"PYTHONPATH": str(library)}
        return subprocess.run(argv, cwd=self.plugin, env=env, capture_output=True, text=True)

    def run(self, library):
        done = self.finished(library)
        return None if done.returncode else done.stdout

    def breaks(self):
        return [(one.line, one.name) for one in find_breaks(self.plugin, *self.sides)]

    def plan(self, *caught):
        return plan(self.plugin, *self.sides, caught)


def table(**rows):
    return pytest.mark.parametrize("row", rows.values(), ids=rows)


@table(
    name=(PRICE, "", "from shop import price", 1, "shop.price"),
    late=(PRICE, "", "def f():\n    from shop import price\nf()", 2, "shop.price"),
    star=(PRICE, "", "from shop import *\nprice(1)", 2, "shop.price"),
    left_out_of_all=(PRICE, PRICE + "__all__ = []", "from shop import *\nprice", 2, "shop.price"),
    module=({"shop/tax.py": ""}, "", "import shop.tax", 1, "shop.tax"),
    chain=(CART, "class Cart: pass", "import shop as s\ns.Cart.total", 2, "shop.Cart.total"),
    constructed=(CART, CART_SUM, "import shop\nc = shop.Cart()\nc.total()", 3, "shop.Cart.total"),
    annotated=(
        CART,
        CART_SUM,
        "from shop import Cart\ndef f(c: 'Cart | None'): c.total()\nf(Cart())",
        2,
        "shop.Cart.total",
    ),
    inherited=(
        CART,
        CART_SUM,
        "import shop\nclass A(shop.Cart):\n    def f(self): self.total()\nA().f()",
        3,
        "shop.Cart.total",
    ),
    field=(
        "class A:\n    def __init__(self): self.x = 1",
        "class A: pass",
        "import shop\nshop.A().x",
        2,
        "shop.A.x",
    ),
    keyword=(
        PRICE,
        "def price(n): 0",
        "import shop\nshop.price(1,\n tax=2)",
        3,
        "shop.price(tax=)",
    ),
    too_many=(PRICE, "def price(n): 0", "import shop\nshop.price(1, 2)", 2, "shop.price()"),
    required=(PRICE, "def price(n, tax): 0", USE, 2, "shop.price()"),
    dataclass=(
        "import dataclasses\n@dataclasses.dataclass\nclass A:\n    x: int",
        "import dataclasses\n@dataclasses.dataclass\nclass A:\n    y: str",
        "import shop\nshop.A(x=1)",
        2,
        "shop.A(x=)",
    ),
    patched=(
        PRICE,
        "",
        "from unittest import mock\nmock.patch('shop.price').start()",
        2,
        "shop.price",
    ),
    by_string=(
        {"shop/a.py": ""},
        "",
        "import importlib\nimportlib.import_module('shop.a')",
        2,
        "shop.a",
    ),
    optional=(
        PRICE,
        "",
        "try: import shop\nexcept ImportError: shop = None\nshop.price",
        3,
        "shop.price",
    ),
    with_a_fallback=(
        PRICE,
        "",
        "try: import shop\nexcept ImportError: import store as shop\n"
        "def f(n):\n    if n: n = shop.price(n)\nf(1)",
        4,
        "shop.price",
    ),
    mirrored=(
        {"shop.py": PRICE, "mall.py": MIRROR},
        {"shop.py": "", "mall.py": MIRROR},
        "from mall.shop import price",
        1,
        "mall.shop.price",
    ),
    was_decorated=(
        "@(lambda c: c)\nclass A:\n    def __init__(self, x=0): pass",
        "class A:\n    def __init__(self): pass",
        "import shop\nshop.A(x=1)",
        2,
        "shop.A(x=)",
    ),
    wrapped=(PRICE, "", "import shop\nold = shop.price\nshop.price = abs", 2, "shop.price"),
    in_a_loop=(PRICE, "", "import shop\nfor m in (shop,): m.price", 2, "shop.price"),
    every_branch=(
        PRICE,
        "",
        "try: from shop import cost\nexcept ImportError: from shop import price",
        2,
        "shop.price",
    ),
    both_sides=(
        PRICE,
        "",
        "import shop\nif hasattr(shop, 'x'): shop.x\nelse: shop.price",
        3,
        "shop.price",
    ),
    another_error=(PRICE, "", "import shop\ntry: shop.price\nexcept KeyError: 0", 2, "shop.price"),
    raised_again=(
        PRICE,
        "",
        "try: from shop import price\nexcept ImportError: raise OSError",
        1,
        "shop.price",
    ),
    emptied_table=(
        PRICE,
        "OLD = {}\ndef __getattr__(name):\n    if name not in OLD: raise AttributeError(name)\n"
        "    return OLD[name]",
        USE,
        2,
        "shop.price",
    ),
    plain_getattr=(
        PRICE,
        "def __getattr__(name):\n    if name == 'a': return 1\n    raise AttributeError(name)",
        USE,
        2,
        "shop.price",
    ),
)
def test_a_break_is_named_with_its_line(tmp_path, row):
    case = Case(tmp_path, *row[:3])
    assert case.run(case.old) is not None and case.run(case.new) is None
    assert case.breaks() == [row[3:]]


@table(
    tried=(COST, "try: from shop import price\nexcept ImportError: from shop import cost"),
    fallback=(COST, "try: from shop import cost\nexcept ImportError: from shop import price"),
    tried_attribute=(COST, "import shop\ntry: shop.price\nexcept AttributeError: pass"),
    tried_else=(COST, "import shop\ntry: shop.price\nexcept Exception: 0\nelse: shop.price(1)"),
    suppressed=(COST, "import shop, contextlib as c\nwith c.suppress(AttributeError): shop.price"),
    asked=(COST, "import shop\nf = shop.cost if hasattr(shop, 'cost') else shop.price"),
    short_circuit=(COST, "import shop\ngetattr(shop, 'cost', None) or shop.price"),
    default=(COST, "import shop\ngetattr(shop, 'price', None)"),
    version=("VERSION = 2", "import shop\nif shop.VERSION < 2: shop.price"),
    flag=(
        COST,
        {
            "main.py": "import shop\nfrom c import OLD\nif OLD: shop.price",
            "c.py": "import shop\nOLD = not hasattr(shop, 'cost')",
        },
    ),
    way_out=(COST, "import shop\ndef f():\n    if shop.VERSION > 1: return\n    shop.price\nf()"),
    set_apart=(COST, "import shop\ndef old(): shop.price\nif shop.VERSION < 2: old()"),
    module_set_apart=(
        COST,
        {
            "main.py": "try: import old\nexcept ImportError: pass",
            "old.py": "from shop import price",
        },
    ),
    for_typing=("", "TYPE_CHECKING = False\nif TYPE_CHECKING: from shop import price"),
    annotation=("", "from __future__ import annotations\nimport shop\ndef f(x: shop.price): 0"),
    supplied=(COST, "import shop\nshop.price = len\nshop.price('')"),
    supplied_first=(
        COST,
        "import shop as s\ns.price = s.price if s.VERSION < 2 else 0\nfrom shop import price",
    ),
    registered=(
        {"shop.py": ""},
        "import sys, shop\nsys.modules['shop.tax'] = shop\nimport shop.tax",
    ),
    stand_in=("", "try: from shop import price\nexcept Exception as error: price = None"),
    platform=("", "import shop, sys\nif sys.platform == 'win32': shop.price"),
    looked_up=("", "import shop\nif 'price' in vars(shop): shop.price"),
    telling_constant=("LEVEL = 2", "import shop\nif shop.LEVEL == 1: shop.price"),
    matched=("", "import shop\nmatch shop.VERSION:\n    case 1: shop.price"),
    local_flag=(
        COST,
        "import shop\ndef f():\n    try: from shop import cost; old = False\n"
        "    except ImportError: old = True\n    if old: shop.price\nf()",
    ),
    tried_first=(
        COST,
        "import shop\ndef f():\n    try: return shop.cost\n"
        "    except AttributeError: pass\n    return shop.price\nf()",
    ),
    skipped=(
        "",
        "import shop\nfrom sys import exit as skip\nif shop.VERSION > 1: skip()\nshop.price",
    ),
    all_skipped=("", "import shop\npytestmark = str(shop.VERSION > 1)\ndef test(): shop.price"),
    shadowed=("", "import shop\ndef f(shop): shop.price"),
    never_worked=("", "import shop\ndef f(): shop.nothing"),
    module_getattr=("def __getattr__(name): return abs", USE),
    through_globals=("globals()['pri' + 'ce'] = abs", USE),
    through_star=({"shop/__init__.py": "from .a import *", "shop/a.py": PRICE}, USE),
    submodule_beside_a_star=(
        {
            "shop/__init__.py": "from .a import *\nfrom .tax import price",
            "shop/a/__init__.py": "from .tax import *",
            "shop/a/tax.py": "",
            "shop/tax.py": PRICE,
        },
        "import shop\nshop.tax.price",
    ),
    any_keyword=("def price(n, **more): 0", "import shop\nshop.price(1, tax=2)"),
    decorated=("@(lambda f: lambda n: f(n, 1))\ndef price(n, db): 0", USE),
    class_getattr=("class Cart:\n    def __getattr__(s, n): 0", "import shop\nshop.Cart().total"),
    metaclass=(
        "class M(type):\n    def __init__(c, *a): setattr(c, 'to' + 'tal', 1)\n"
        "class Cart(metaclass=M): pass",
        "import shop\nshop.Cart().total",
    ),
    unknown_base=(
        "class Cart(type('B', (), {'total': 1})): pass",
        "import shop\nshop.Cart().total",
    ),
    own_method=("class Cart: pass", "import shop\nclass A(shop.Cart):\n    def total(self): 0"),
    both_hooks=(
        CART_SUM,
        "import shop\nclass A(shop.Cart):\n    def total(s): 0\n    def sum_up(s): 0",
    ),
)
def test_what_still_works_is_no_break(tmp_path, row):
    new = row[0] if isinstance(row[0], dict) else f"VERSION = 2\n{row[0]}"
    old = {"shop/__init__.py": f"from . import tax\nVERSION = LEVEL = 1\n{PRICE}{CART}"}
    case = Case(tmp_path, old | {"shop/tax.py": PRICE}, new, row[1])
    assert case.run(case.old) is not None and case.run(case.new) is not None
    assert case.breaks() == []


OTHER = "def cost(n): return n + n + n\n"
RENAMED_TAX = """
def price(n, vat=0, tax=None):
    if tax is not None:
        import warnings; warnings.warn("tax was renamed to vat", DeprecationWarning)
        vat = tax
    return n + vat
"""
VOUCHED = """
def cost(n, tax=0): return n + tax
def price(n, taxed=False):
    "An alias of cost."
    more = {"tax": 1} if taxed else {}
    return cost(n, **more)
"""
FIELDS = """
class Field:
    def __init__(self, tax=0): self.n = tax * 2
class Price(Field):
    def __init__(self, n, **more): super().__init__(**more)
"""
WITH_TAX = "import shop\nprint(shop.price(2, tax=1))\n"


@table(
    alias=(COST + "price = cost", COST, USE, "renamed function", "alias of cost"),
    reverse_alias=(PRICE + "cost = price", OTHER, USE, "renamed function", "cost was an alias"),
    re_export=(
        {"shop/__init__.py": "from .a import price", "shop/a.py": PRICE},
        {"shop/__init__.py": "", "shop/a.py": PRICE},
        USE,
        "moved function",
        "re-export",
    ),
    warning=(warns("Use cost() instead."), OTHER, USE, "renamed function", "Use cost()"),
    docstring=(
        'def price(n):\n    """.. deprecated:: 1\n\n    Use :func:`~shop.cost`."""\n'
        "    return n * 3",
        OTHER,
        USE,
        "renamed function",
        "deprecated",
    ),
    decorator=(
        "def deprecated(text): return lambda f: f\n@deprecated('in favour of cost')\n" + PRICE,
        OTHER,
        USE,
        "renamed function",
        "in favour of",
    ),
    module_getattr=(
        COST
        + "def __getattr__(name):\n    if name == 'price': return cost\n    raise AttributeError",
        COST,
        USE,
        "renamed function",
        "alias of cost",
    ),
    wrapper=(COST + "def price(n): return cost(n)", COST, USE, "renamed function", "handed on"),
    same_body=(PRICE, COST, USE, "renamed function", "same body"),
    renamed_and_moved=(PRICE, {"shop/a/b.py": COST}, USE, "renamed function", "shop.a.b.cost"),
    moved_class=(
        CART,
        {"shop/carts.py": CART},
        "from shop import Cart\nprint(Cart().total())",
        "moved class",
        "same body",
    ),
    constant=(
        "TAX = 7",
        "TAX_RATE = 7",
        "from shop import TAX\nprint(TAX)",
        "renamed name",
        "value",
    ),
    module=(
        {"shop/a.py": PRICE},
        {"shop/b.py": PRICE},
        "import shop.a\nprint(shop.a.price(1))",
        "renamed module",
        "same definitions",
    ),
    module_by_name=(
        {"shop/a.py": PRICE},
        {"shop/b.py": PRICE},
        "from shop import a\nprint(a.price(1))",
        "renamed module",
        "same definitions",
    ),
    module_notice=(
        {
            "shop/a.py": "import warnings\nwarnings.warn('moved to shop.b')\n" + PRICE,
            "shop/b.py": "price = 0",
        },
        {"shop/b.py": "def price(k): return k * 3"},
        "from shop.a import price\nprint(price(1))",
        "moved function",
        "moved to shop.b",
    ),
    star=(PRICE, COST, "from shop import *\nprint(price(1))", "renamed function", "same body"),
    method=(CART, CART_SUM, "import shop\nprint(shop.Cart().total())", "renamed method", "body"),
    override=(
        HOOK,
        HOOK.replace("on_start", "started"),
        "import shop\nclass A(shop.Base):\n    def on_start(self):\n"
        "        return super().on_start(), 1\n"
        "A().run()\nprint(A().on_start())",
        "renamed method",
        "same places",
    ),
    raising=(
        "class A:\n    def error(self, n): return KeyError(n)\n"
        "    def fail(self, n): raise self.error(n)",
        "class A:\n    def error(self, n): return KeyError(n)",
        "import shop\ntry: shop.A().fail(1)\nexcept KeyError: print('raised')",
        "renamed method",
        "handed on",
    ),
    patched=(
        PRICE + "def bill(): return price(1)",
        COST + "def bill(): return cost(1)",
        "import shop\nfrom unittest.mock import patch\n"
        "with patch('shop.price', abs): print(shop.bill())",
        "renamed function",
        "same body",
    ),
    keyword_notice=(
        RENAMED_TAX,
        "def price(n, vat=0): return n + vat",
        WITH_TAX,
        "renamed keyword",
        "vat",
    ),
    keyword_passed_on=(
        FIELDS,
        FIELDS.replace("tax", "vat"),
        "import shop\nprint(shop.Price(2, tax=1).n)",
        "renamed keyword",
        "exactly as",
    ),
    keyword_alike=(PRICE, PRICE.replace("tax", "vat"), WITH_TAX, "renamed keyword", "exactly as"),
    keyword_ignored=(
        "def price(n, tax=0): return n",
        "def price(n): return n",
        WITH_TAX,
        "removed keyword",
        "no use",
    ),
    function_and_keyword=(PRICE, COST.replace("tax", "vat"), WITH_TAX, "renamed function", "body"),
    class_then_method=(
        CART + "    def a(s): return 1 + 1\n    def b(s): return 2 + 2",
        CART_SUM.replace("Cart", "Bag") + "    def a(s): return 1 + 1\n    def b(s): return 2 + 2",
        "from shop import Cart\nprint(Cart().total())",
        "renamed method",
        "same body",
    ),
    name_taken=(
        PRICE,
        {"shop/a.py": COST},
        "import shop\ncost = 5\nprint(shop.price(cost), cost)",
        "renamed function",
        "same body",
    ),
    re_exported=(
        PRICE,
        COST,
        {"main.py": "from lib import price\nprint(price(1))", "lib.py": "from shop import price"},
        "renamed function",
        "same body",
    ),
    in_an_elif=(
        PRICE,
        COST,
        "import shop\nif 0: 0\nelif 1: print(shop.price(2))",
        "renamed function",
        "body",
    ),
    table_entry=(
        {
            "shop/__init__.py": "from . import a\nOLD = {'price': ('a.cost', a.cost)}\n"
            "def __getattr__(name): return OLD[name][1]",
            "shop/a.py": COST,
        },
        {"shop/a.py": OTHER},
        USE,
        "renamed function",
        "alias of a.cost",
    ),
    lazy_table=(
        {
            "shop/__init__.py": "import importlib\nLAZY = {'.a': ['price', 'cost']}\n"
            "def __getattr__(name): return getattr(importlib.import_module(*LAZY, 'shop'), name)",
            "shop/a.py": PRICE,
        },
        {"shop/__init__.py": COST, "shop/a.py": PRICE},
        USE,
        "moved name",
        "lazy re-export",
    ),
    other_package=(
        warns("Import 'mall.price' instead."),
        {"shop.py": "", "mall.py": "def price(k): return 3 * k"},
        USE,
        "moved function",
        "mall.price",
    ),
    nickname=(
        warns("`s.price` is a deprecated alias for `s.cost`."),
        OTHER,
        USE,
        "renamed function",
        "s.cost",
    ),
    built_in=(
        warns("Use the builtin `abs` instead.", "return n"),
        "",
        USE,
        "renamed function",
        "`abs`",
    ),
    moved_and_rewritten=(
        "class Cart(dict):\n    def a(self): 0",
        {"shop/a.py": "class Cart(dict):\n    def b(self): 0"},
        "from shop import Cart\nprint(Cart(n=1))",
        "moved class",
        "base classes",
    ),
    module_folded=(
        {"shop/__init__.py": "", "shop/a.py": PRICE},
        "def price(k): return k + k + k",
        "from shop import a\nprint(a.price(1))",
        "renamed module",
        "now in shop",
    ),
    subclass_that_warns=(
        "class Bag(list): 0\nclass Cart(Bag):\n    def __init__(self, *args, **more):\n"
        "        import warnings; warnings.warn('Cart is deprecated')\n"
        "        super().__init__(*args, **more)",
        "class Bag(list): 0",
        "from shop import Cart\nprint(Cart('ab'))",
        "renamed class",
        "handed on to Bag",
    ),
    now_in_a_class=(
        "class Rate: LOW = 7\ndef __getattr__(name):\n"
        "    if name != 'TAX': raise AttributeError(name)\n    return Rate.LOW",
        "class Rate: LOW = 7",
        "import shop\nfrom shop import TAX\nRate = 1\nprint(TAX, shop.TAX, Rate)",
        "renamed name",
        "alias of Rate.LOW",
    ),
    called_an_alias=(
        VOUCHED,
        "def cost(n, tax=0): return n + tax",
        USE,
        "renamed function",
        "alias",
    ),
    formatted=(PRICE, COST, "import shop\nprint(f'é{shop.price(2)}')", "renamed function", "body"),
)
def test_a_repair_does_what_the_code_did(tmp_path, row):
    case = Case(tmp_path, *row[:3])
    printed = case.run(case.old)
    assert printed and case.run(case.new) != printed
    made = case.plan()
    write(case.plugin, made.files, "")
    assert (case.run(case.new), made.left) == (printed, [])
    assert any(edit.method == row[3] and row[4] in edit.evidence for edit in made.edits)


@table(
    no_evidence=(PRICE, OTHER, USE),
    two_alike=(PRICE, COST + COST.replace("cost", "fee"), USE),
    there_before=(PRICE + COST, COST, USE),
    trivial_body=("def price(n): pass", "def flush(n): pass", USE),
    unrelated_constant=("RETRIES = 3", "TIMEOUT = 3", "from shop import RETRIES"),
    absent_target=(warns("Use fee instead."), OTHER, USE),
    two_targets=(warns("Use cost or fee instead."), OTHER + "def fee(n): 0", USE),
    warned_off=(warns("Deprecated. Do not use cost either."), OTHER, USE),
    a_recipe=(warns("Use cost(n, net=True) instead."), "def cost(n, net=False): 0", USE),
    does_not_fit=(warns("Use cost instead."), "def cost(n, currency): 0", USE),
    now_awaited=(warns("Use cost instead."), "async def cost(n): 0", USE),
    other_unit=(OTHER + warns("Use cost.", "return cost(n * 100)"), OTHER, USE),
    other_result=(OTHER + warns("Use cost.", "return cost(n) / 100"), OTHER, USE),
    other_order=(
        "def cost(a, b): 0\ndef price(x, y): return cost(y, x)",
        "def cost(a, b): 0",
        "import shop\nshop.price(1, 2)",
    ),
    another_way_out=(
        OTHER + warns("Use cost.", "if n < 0: return 0\n    return cost(n)"),
        OTHER,
        USE,
    ),
    argument_changed=(OTHER + warns("Use cost.", "n.sort()\n    return cost(n)"), OTHER, USE),
    decorated_shim=(OTHER + "@twice\ndef price(n): return cost(n)", OTHER, USE),
    other_default=(
        "def cost(n, vat=None): 0\ndef price(n, tax=5): return cost(n, tax)",
        "def cost(n, vat=None): 0",
        USE,
    ),
    crossed_keywords=(
        "def cost(*, a, b): 0\ndef price(*, a, b): return cost(a=b, b=a)",
        "def cost(*, a, b): 0",
        "import shop\nshop.price(a=1, b=2)",
    ),
    other_value=(
        "S = 1\ndef __getattr__(name):\n    if name == 'MS':\n"
        "        warn('MS is deprecated, use S')\n        return 1000",
        "S = 1",
        "from shop import MS",
    ),
    namesake=("def price(n): return net(n)", {"shop/a.py": "def price(n): return gross(n)"}, USE),
    other_constant=(
        "R = 3\ndef price(n): return n * R",
        {"shop/a.py": "R = 4\ndef fee(n): return n * R"},
        USE,
    ),
    other_attribute=("def price(n): return n.price()", "def fee(n): return n.fee()", USE),
    wider_exception=(
        "class Error(Exception): 0\nclass Busy(Error): 'Deprecated, use Error.'",
        "class Error(Exception): 0",
        "import shop, pytest\nwith pytest.raises(shop.Busy): 0",
    ),
    replaced_by_the_plugin=(PRICE, COST, "import shop\nold = shop.price\nshop.price = abs"),
    keyword_opposite=(
        "def price(n, tax=0):\n    if tax: return 0\n    return n",
        "def price(n, net=0):\n    if net: return n\n    return 0",
        WITH_TAX,
    ),
    keyword_only_stored=(
        "class price:\n    def __init__(self, n, tax=0): self.tax = tax\n"
        "    def f(self): return 1 + self.tax",
        "class price:\n    def __init__(self, n, off=0): self.off = off\n"
        "    def f(self): return 1 - self.off",
        WITH_TAX,
    ),
    keyword_scaled=(
        RENAMED_TAX.replace("vat = tax", "return n + tax / 100"),
        "def price(n, vat=0): 0",
        WITH_TAX,
    ),
    alias_with_options=(VOUCHED, "def cost(n, tax=0): 0", "import shop\nshop.price(2, True)"),
    value_became_a_function=(
        "def __getattr__(name):\n    if name == 'TAX':\n        warn('Deprecated, use cost')\n"
        "        return 7",
        OTHER,
        "import shop\nprint(shop.TAX)",
    ),
    keyword_for_subclasses=(
        "class A:\n    def f(self, tax=0): return 1",
        "class A:\n    def f(self): return 1",
        "import shop\ndef g(a: shop.A): a.f(tax=3)",
    ),
    keyword_mattered=(PRICE, "def price(n): return n * 3", WITH_TAX),
    keyword_converted=(
        RENAMED_TAX.replace("= tax", "= tax / 100"),
        "def price(n, vat=0): 0",
        WITH_TAX,
    ),
    keyword_used_otherwise=(PRICE, "def price(n, off=0): return n * 3 - off", WITH_TAX),
    keyword_given_too=(
        RENAMED_TAX,
        "def price(n, vat=0): 0",
        "import shop\nshop.price(1, vat=1, tax=2)",
    ),
    argument_acts=(
        "def price(n, tax=0): return n",
        "def price(n): 0",
        "import shop\nshop.price(1, tax=print())",
    ),
    removal_in_a_test=(
        "def price(n, tax=0): return n",
        "def price(n): 0",
        {"tests/test_a.py": WITH_TAX},
    ),
    own_method_in_the_way=(
        CART,
        CART_SUM,
        "import shop\nclass A(shop.Cart):\n    def sum_up(self): return self.total()",
    ),
)
def test_without_sure_evidence_it_is_left(tmp_path, row):
    made = Case(tmp_path, *row).plan()
    assert (made.files, made.edits, len(made.left)) == ({}, [], 1)


def test_a_warning_that_was_caught_is_evidence(tmp_path):
    case = Case(tmp_path, PRICE, OTHER, USE)
    assert not case.plan(Caught("other.py", 1, "other.price is deprecated, use cost")).files
    made = case.plan(Caught("main.py", 2, "price is deprecated, use cost"))
    assert made.files == {"main.py": USE.replace("price", "cost").encode()}
    wordy = "The import 'shop.price' is deprecated. Use 'from shop import cost' instead."
    assert case.plan(Caught("main.py", 2, wordy)).files == made.files


@table(
    method=(CART, CART_SUM, "import shop\ndef f(c):\n    print(c.total())\nf(shop.Cart())"),
    keyword=(
        CART,
        CART.replace("n=1): return n", "k=1): return k"),
        "import shop\ndef f(c):\n    print(c.total(n=2))\nf(shop.Cart())",
    ),
    keyword_refused_out_of_sight=(
        RENAMED_TAX,
        "def price(n, **more): return (lambda vat=0: n + vat)(**dict(more))",
        WITH_TAX,
    ),
    hushed_import=(
        PRICE,
        COST,
        "try: from shop import price\nexcept ImportError: pass\nprint(price(1))",
    ),
    refused_import=(
        PRICE,
        {
            "shop.py": "def __getattr__(name):\n    if name.islower() and name[0] != '_':\n"
            "        raise ImportError(f'`{name}` has moved to the `shop-prices` package.')\n"
            "    raise AttributeError(name)",
            "shop_prices.py": "def price(k): return abs(k) * 3",
        },
        "from shop import price\nprint(price(1))",
    ),
)
def test_a_failed_run_shows_what_source_cannot(tmp_path, row):
    case = Case(tmp_path, *row)
    printed = case.run(case.old)
    assert case.breaks() == []
    assert case.sides[1].learn(error := case.finished(case.new).stderr)
    write(case.plugin, case.plan().files, "")
    assert printed and case.run(case.new) == printed
    assert not case.sides[1].learn(error)


def test_a_name_that_stood_for_a_call_becomes_that_call(tmp_path):
    old = "import os\ndef __getattr__(name):\n    if name == 'HOME': return os.getenv('HOME')"
    case = Case(tmp_path, old, "", "import shop\nshop.HOME.strip()\n")
    case.sides[1] = Environment([case.new, Path(sysconfig.get_path("stdlib"))])
    after = b"import shop\nfrom os import getenv\ngetenv('HOME').strip()\n"
    assert case.plan().files == {"main.py": after}


def test_the_standard_library_can_be_the_successor(tmp_path):
    case = Case(tmp_path, warns("Use 'textwrap.dedent' instead."), "", "from shop import price\n")
    case.sides[1] = Environment([case.new, Path(sysconfig.get_path("stdlib"))])
    assert case.plan().files == {"main.py": b"from textwrap import dedent as price\n"}


def test_comments_layout_encoding_and_line_ends_stay(tmp_path):
    text = "# coding: latin-1\nfrom shop import (  # é\n\tCart,\n\tprice,  # why\n)\n"
    text += "x = 'é', Cart( ) .total( )"
    before = text.replace("\n", "\r\n").encode("latin-1")
    made = Case(tmp_path, PRICE + CART, COST + CART_SUM, before).plan()
    after = before.replace(b"price", b"cost as price").replace(b"total", b"sum_up")
    assert made.files == {"main.py": after}
    assert (made.edits[0].before, made.edits[0].after) == (
        "\tprice,  # why",
        "\tcost as price,  # why",
    )


@pytest.mark.parametrize(
    "imports",
    ["(\n    Cart,  # one\n    price,  # two\n)", "(\n    price,  # one\n    Cart  # two\n)"],
)
def test_a_name_that_leaves_a_list_takes_no_comment_away(tmp_path, imports):
    new = {"shop/__init__.py": CART, "shop/a.py": PRICE}
    after = Case(tmp_path, PRICE + CART, new, f"from shop import {imports}\n").plan().files
    assert all(part in after["main.py"] for part in (b"# one", b"# two", b"shop.a import price"))


def test_the_context_shows_the_change(tmp_path):
    case = Case(tmp_path, warns("Going away."), "def prices(): 0", USE)
    (found,) = find_breaks(case.plugin, *case.sides)
    assert found.problem == "shop.price is gone"
    assert all(part in found.context for part in ("def price(n)", "Going away.", "prices"))


def test_only_local_lines_of_the_core_are_mended(tmp_path):
    upstream = f"import os\nfrom . import util\n{PRICE}{CART}"
    local = (
        "    def twice(self): return self.total(2)\n"
        "def mine():\n    from .util import price as p\n"
        "    return price(1), util.price(2), p(3), os.sep\n"
    )
    theirs = "def stale(): return price(0)\n"
    renamed = upstream.replace("price", "cost").replace("total", "sum_up").replace("import os", "")
    old = {"shop/main.py": upstream + local, "shop/util.py": PRICE, "shop/__init__.py": ""}
    case = Case(
        tmp_path, old, old | {"shop/main.py": renamed + local + theirs, "shop/util.py": COST}, ""
    )
    case.sides = [Environment([side, Path(os.__file__).parent]) for side in (case.old, case.new)]
    made = plan(case.new, *case.sides, only={"shop/main.py": range(6, 10)})
    mended = local.replace("price", "cost").replace("total", "sum_up")
    mended = mended.replace("    return cost", "    import os\n    return cost")
    assert (made.files, made.left) == ({"shop/main.py": (renamed + mended + theirs).encode()}, [])


def test_the_folder_stands_before_its_older_copy(tmp_path):
    plugin = {
        "ext/__init__.py": "from .a import mine\nfrom shop import price",
        "ext/a.py": "mine = 1",
    }
    case = Case(tmp_path, {"shop.py": PRICE, "ext/__init__.py": ""}, {"shop.py": ""} | plugin, "")
    assert [(one.file, one.line) for one in find_breaks(case.new / "ext", *case.sides)] == [
        ("__init__.py", 2)
    ]


@table(
    unparsable=b"def (",
    not_text=b"\xff\0\xfe",
    deep=b"import shop\nshop" + b".a" * 2000,
    long=b"import shop\nx = " + b"1 + " * 100_000 + b"1",
    circular=b"from main import price\nfrom shop import *\nclass A(A): a = b = A().a\nA().c",
    acting=b"raise SystemExit(open(__file__ + '.ran', 'w'))\ndef __getattr__(name): 0",
)
def test_hostile_source_is_neither_run_nor_fatal(tmp_path, row):
    case = Case(tmp_path, PRICE, COST, {"main.py": USE, "odd.py": row})
    assert list(case.plan().files) == ["main.py"]
    write(case.new, row, "shop/__init__.py")
    assert not case.plan().files and not list(tmp_path.rglob("*.ran"))


def test_links_out_of_the_roots_and_pipes_are_not_read(tmp_path):
    case = Case(tmp_path, PRICE, {"x.py": ""}, USE)
    outside = write(tmp_path / "outside", {"shop.py": COST, "use.py": "from shop import price"}, "")
    (case.plugin / "use.py").symlink_to(outside / "use.py")
    os.mkfifo(case.plugin / "pipe.py")
    assert case.breaks() == [(1, "shop")]
    (case.new / "shop.py").symlink_to(outside / "shop.py")
    assert case.breaks() == []


@table(
    path_file=("sources.pth", "# a comment\nimport os\n{}\n"),
    setuptools=("__editable___shop_finder.py", "MAPPING: dict = {{'shop': '{}/shop'}}"),
    editables=("_editable_impl_shop.py", "F.map_module('shop', '{}/shop/__init__.py')"),
)
def test_an_environment_includes_editable_installs(tmp_path, row):
    case = Case(tmp_path, PRICE, COST, USE)
    for number, side in enumerate((case.old, case.new)):
        site = {f"lib/python3.11/site-packages/{row[0]}": row[1].format(side)}
        case.sides[number] = Environment.of(write(tmp_path / f"venv{number}", site, ""))
    assert case.breaks() == [(2, "shop.price")]
