"""Each rule and each refusal of the Smith's merge, by example. `|` stands for a line feed."""

import pytest

from lychd.smith.merge import Dropped, Hunk, dropped_lines, fault, merge

PY, TOML, PINS, LOG = "app.py", "pyproject.toml", "requirements/base.txt", "CHANGELOG.md"

# name: (path, method, base, ours, theirs, result)
RESOLVED = {
    "added imports": (PY, "imports", "import a|", "import a|import b|", "import a|import c|",
        "import a|import b|import c|"),
    "names of one import": (PY, "imports", "from m import a, b|", "from m import a|",
        "from m import a, b, c  # noqa|", "from m import a, c  # noqa|"),
    "imports split by one side": (PY, "imports", "from m import a, c|",
        "from m import a|from m import c|", "from m import a, c, d|",
        "from m import a, d|from m import c|"),
    "imports in brackets": (PY, "imports", "from m import a|", "from m import (|    a,|    c,|)|",
        "from m import a, b|", "from m import (|    a,|    b,|    c,|)|"),
    "imports sorted, and one removed": (PY, "imports", "import c|import b|import a|",
        "import a|import b|import c|", "import b|import a|", "import a|import b|"),
    "a sorted __all__": (PY, "collections", 'a=b=c=d=e=1|__all__ = ["a", "b", "e"]|',
        'a=b=c=d=e=1|__all__ = ["a", "b", "d", "e"]|',
        'a=b=c=d=e=1|__all__ = ["a", "b", "c", "e"]|',
        'a=b=c=d=e=1|__all__ = ["a", "b", "c", "d", "e"]|'),
    "one element added by both": (PY, "collections", "X = ['b']|", "X = ['a', 'b']|",
        "X = ['b', 'a', 'c']|", "X = ['a', 'b', 'c']|"),
    "a moved element that the other removed": (PY, "collections", "X = ['c', 'a', 'b']|",
        "X = ['a', 'b', 'c']|", "X = ['a', 'b']|", "X = ['a', 'b']|"),
    "keys with comments": (PY, "collections", "D = {|    1: 1  # one|}|",
        "D = {|    1: 1,  # one|    2: 2  # two|}|",
        "D = {|    1: 1,  # one|    # three|    3: 3|}|",
        "D = {|    1: 1,  # one|    2: 2,  # two|    # three|    3: 3|}|"),
    "a tuple left with one element": (PY, "collections", "T = ('a', 'b', 'c')|", "T = ('a', 'b')|",
        "T = ('b', 'c')|", "T = ('b',)|"),
    "added definitions": (PY, "both additions", "x = 1|", "x = 1|||def a():|    return 1|",
        "x = 1|||def b():|    return 1|", "x = 1|||def a():|    return 1|||def b():|    return 1|"),
    "a definition goes before an action": (PY, "both additions", "x = 1|", "x = 1|print(x)|",
        "x = 1|def b(): ...|", "x = 1|def b(): ...|print(x)|"),
    "added settings": (PY, "both additions", "A = 1|", "A = 1|B = 2|", "A = 1|C = 3|",
        "A = 1|B = 2|C = 3|"),
    "adjacent statements": (PY, "statements", "a = 1|b = 2|", "a = 3|b = 2|", "a = 1|b = 4|",
        "a = 3|b = 4|"),
    "a decorator and a signature": (PY, "statements", "def f(a):|    pass|",
        "@staticmethod|def f(a):|    pass|", "def f(a, b):|    pass|",
        "@staticmethod|def f(a, b):|    pass|"),
    "one side contains the other": (PY, "one side contains the other", "x = 1|", "x = 1|print(1)|",
        "x = 1|print(1)|print(2)|", "x = 1|print(1)|print(2)|"),
    "keyword arguments": (PY, "arguments", "print(1)|", "print(1, sep='')|", "print(1, end='')|",
        "print(1, sep='', end='')|"),
    "parameters": (PY, "arguments", "def f(a, b=1): ...|", "def f(a: int, b=1): ...|",
        "def f(a, b=2): ...|", "def f(a: int, b=2): ...|"),
    "tokens": (PY, "tokens in a line", "x = min(1) or 'a'|", "x = max(1) or 'a'|",
        "x = min(1) or 'b'  # why|", "x = max(1) or 'b'  # why|"),
    "a version": (PY, "higher version", "__version__ = '1.9'|", "__version__ = '1.10'|",
        "__version__ = '1.9.1'|", "__version__ = '1.10'|"),
    "a version tuple": (PY, "higher version", "VERSION = (1, 2, 3)|", "VERSION = (1, 2, 4)|",
        "VERSION = (1, 3, 0)|", "VERSION = (1, 3, 0)|"),
    "reformatted": (PY, "one side only reformatted", "x = dict(a='1')|", 'x = dict(|    a="1",|)|',
        "x = dict(a='2')|", "x = dict(a='2')|"),
    "tabs made spaces": (PY, "statements", "if 1:|\tx = 1|\ty = 2|", "if 1:|    x = 1|    y = 2|",
        "if 1:|\tx = 1|\ty = 3|\tz = '''|\t'''|", "if 1:|    x = 1|    y = 3|    z = '''|\t'''|"),
    "a docstring": (PY, "docstrings", '"""One.|Two.|"""|', '"""First.|Two.|"""|',
        '"""One.|Second.|"""|', '"""First.|Second.|"""|'),
    "a renamed function": (PY, "followed the rename of `old` to `new`",
        "def old(): ...|old()||x = 1|", "def new(): ...|new()||x = 1|",
        "def old(): ...|old()||x = f'{old()} old'|", "def new(): ...|new()||x = f'{new()} old'|"),
    "a renamed attribute": (PY, "followed the rename of `n` to `size`",
        "def f(self):|    self.n = 1|    print(self.n)||    pass|",
        "def f(self):|    self.size = 1|    print(self.size)||    pass|",
        "def f(self):|    self.n = 1|    print(self.n)||    return self.n|",
        "def f(self):|    self.size = 1|    print(self.size)||    return self.size|"),
    "a moved function": (PY, "moved code", "def a():|    return 1|def b(): ...|def c(): ...|",
        "def b(): ...|def c(): ...|def a():|    return 1|",
        "def a():|    return 2|def b(): ...|def c(): ...|",
        "def b(): ...|def c(): ...|def a():|    return 2|"),
    "code put in a block": (PY, "moved code", "def f(x):|    x.a()|    x.b()|",
        "def f(x):|    with x:|        x.a()|        x.b()|",
        "def f(x):|    x.a()|    x.c()|    x.b()|",
        "def f(x):|    with x:|        x.a()|        x.c()|        x.b()|"),
    "a removed call follows its block": (PY, "moved code", "def f(x):|    x.a()|    x.b()|",
        "def f(x):|    with x:|        x.a()|        x.b()|", "def f(x):|    x.a()|",
        "def f(x):|    with x:|        x.a()|"),
    "a renamed import": (PY, "followed the rename of `a` to `b`", "from m import a|x = a||y = 1|",
        "from m import b|x = b||y = 1|", "from m import a|x = a||y = a(2)|",
        "from m import b|x = b||y = b(2)|"),
    "TOML keys": (TOML, "TOML by key", "[a]|x = 1  # one||[b]|",
        "[a]|x = 2  # one|y = 'C:\\'||[b]|",
        "[a]|x = 1  # uno|# why|z = 3||[b]|", "[a]|x = 2  # uno|y = 'C:\\'|# why|z = 3||[b]|"),
    "TOML tables": (TOML, "TOML by key", "a = 1|", "a = 1||[t]|x = 1|", "a = 1|b = 2||[t]|y = 1|",
        "a = 1|b = 2||[t]|x = 1|y = 1|"),
    "a TOML key stays out of a new table": (TOML, "TOML by key", "[a]|x = 1|",
        "[a]|x = 1||[b]|y = 1|",
        "[a]|x = 1|z = 1|", "[a]|x = 1|z = 1||[b]|y = 1|"),
    "dependencies": (TOML, "higher version", 'd = ["A_b>=1", "c"]|', 'd = ["a-b>=1.5", "c", "d"]|',
        'd = ["A_b>=2", "c[x]", "e"]|', 'd = ["a-b>=2", "c[x]", "d", "e"]|'),
    "the project's version": (TOML, "higher version", '[project]|version = "1.0"|',
        '[project]|version = "1.1"|', '[project]|version = "1.0+mine"|',
        '[project]|version = "1.1"|'),
    "added requirements": (PINS, "requirements by entry", "a==1|", "a==2|b|", "a==1|c  # mine|",
        "a==2|b|c  # mine|"),
    "hashes follow their pin": (PINS, "higher version", "a==1 \\|  --hash=x:1|  # via b|",
        "a==3 \\|  --hash=x:3|  # via b|", "a==2 \\|  --hash=x:2|  # via c|",
        "a==3 \\|  --hash=x:3|  # via c|"),
    "extras and a pin": (PINS, "requirements by entry", "a>=1|", "a>=2|", "a[x]>=1|", "a[x]>=2|"),
    "changelog entries": (LOG, "changelog by entry", "# Next||- a|", "# Next||- a|- b|  more|- s|",
        "# Next||- a|- s|- c|", "# Next||- a|- b|  more|- s|- c|"),
    "an entry keeps its heading": (LOG, "changelog by entry", "# Next||# 1|",
        "# Next||# 2||- b||# 1|", "# Next||- c||# 1|", "# Next||- c||# 2||- b||# 1|"),
}  # fmt: skip

# name: (path, part of the reason, base, ours, theirs)
DECLINED = {
    "a string": (PY, "same value", 'X = "hello"|', 'X = "hi"|', 'X = "howdy"|'),
    "words of a string": (PY, "same value", 'X = "a b c"|', 'X = "z b c"|', 'X = "a b z"|'),
    "a number": (PY, "number", "dict(timeout=5)|", "dict(timeout=10)|", "dict(timeout=30)|"),
    "factors": (PY, "number", "T = 5 * 60|", "T = 10 * 60|", "T = 5 * 120|"),
    "a size": (PY, "number", "S = (1, 2)|", "S = (3, 2)|", "S = (1, 4)|"),
    "an address": (PY, "same value", "H = '10.0.0.1'|", "H = '10.0.0.2'|", "H = '10.0.0.3'|"),
    "a schema number": (PY, "number", "VERSION = 1|", "VERSION = 2|", "VERSION = 3|"),
    "delete against modify": (PY, "deleted", "x = 1|def f():|    return 1|", "x = 1|",
        "x = 1|def f():|    return 2|"),
    "a deleted element": (PY, "deleted", "X = ['a', 'b']|", "X = ['a']|", "X = ['a', 'c']|"),
    "a deleted keyword": (PY, "deleted", "dict(a=1, b=2)|", "dict(a=1)|", "dict(a=1, c=2)|"),
    "two actions": (PY, "same place", "x = 1|", "x = 1|print(1)|", "x = 1|exit()|"),
    "two positions": (PY, "same place", "print(1)|", "print(1, 'a')|", "print(1, 'b')|"),
    "a wrapped call": (PY, "replaced", "x = min(1)|", "x = abs(min(1))|", "x = min(1, 'a')|"),
    "one name, two bodies": (PY, "`f` twice", "x = 1|", "x = 1|def f():|    a = 1|",
        "def f():|    b = 2|x = 1|"),
    "one name, two signatures": (PY, "versions of `f`", "x = 1|", "x = 1|def f(a): ...|",
        "x = 1|def f(b): ...|"),
    "one key, two values": (PY, "different values", "D = {'a': 1}|", "D = {'k': 1, 'a': 1}|",
        "D = {'a': 1, 'k': 2}|"),
    "one setting, two values": (PY, "`K` twice", "a = 1|b = 1|", "K = 1|a = 1|b = 1|",
        "a = 1|b = 1|K = 2|"),
    "one name, two modules": (PY, "`x` twice", "from a import x|", "from b import x|",
        "from c import x|"),
    "a module that was left": (PY, "replaced", "from a import x|", "from b import x|",
        "from a import x, y|"),
    "a removed import in use": (PY, "`os` undefined", "import os||x = 1||y = 1|", "x = 1||y = 1|",
        "import os||x = 1||y = os.sep|"),
    "another function is no rename": (PY, "`md5` undefined",
        "from hashlib import md5|md5()||x = 1|",
        "from hashlib import sha1|sha1()||x = 1|", "from hashlib import md5|md5()||x = md5()|"),
    "an emptied block": (PY, "compile", "if 1:|    a = 1|    b = 2|", "if 1:|    a = 1|",
        "if 1:|    b = 2|"),
    "code after a return": (PY, "never reached", "def f():|    print(1)|",
        "def f():|    return print(1)|", "def f():|    print(1)|    print(2)|"),
    "the edge of a new block": (PY, "edge", "def f(x):|    x.a()|",
        "def f(x):|    with x:|        x.a()|",
        "def f(x):|    x.a()|    x.b()|"),
    "an orphaned else": (PY, "clause", "if 1:|    a = 1|if id:|    print()|", "if 1:|    a = 1|",
        "if 1:|    a = 1|if id:|    print()|else:|    c = 1|"),
    "what Python cannot read": (PY, "cannot compile", "a = 1|b = 1|?|", "a = 2|b = 1|?|",
        "a = 1|b = 2|?|"),
    "two options with one value": (PY, "same place", "A = ['ls']|", "A = ['ls', '-w', '8']|",
        "A = ['ls', '-T', '8']|"),
    "one value at two places": (TOML, "different places", "a = ['-a', 'on']|",
        "a = ['-b', 'off', '-a', 'on']|", "a = ['-a', 'on', '-c', 'off']|"),
    "two more results": (PY, "same place", "def f(a, b):|    return (a, a)|",
        "def f(a, b):|    return (a, a, b)|", "def f(a, b):|    return (a, a, f)|"),
    "one number, two members": (PY, "same place", "class A:|    X = 1|",
        "class A:|    X = 1|    Y = 2|", "class A:|    X = 1|    Z = 2|"),
    "two fixes of a condition": (PY, "logic", "x = id and min|", "x = not id and min|",
        "x = id or min|"),
    "between swapped steps": (PY, "swapped", "min()|max()|", "max()|min()|", "min()|id()|max()|"),
    "a removed call that moved": (PY, "moved `max()`", "if id:|    min()|x = 1|max()|",
        "if id:|    max()|    min()|x = 2|", "if id:|    min()|x = 1|"),
    "two rewrites with a shared part": (PY, "same place", "x = 1|", "x = 1|min()|id()|",
        "x = 1|id()|max()|"),
    "another import is no rename": (PY, "`a` undefined", "from m import a|x = a(1)||y = 1|",
        "from m import b|x = 1|z = b||y = 1|", "from m import a|x = a(1)||y = a(2)|"),
    "another encoding": (PY, "encoding", "a = 1||b = 1|", "# coding: latin-1|a = '\udce9'||b = 1|",
        "a = 1||b = 'é'|"),
    "a TOML value": (TOML, "number", "port = 1|", "port = 2|", "port = 3|"),
    "a TOML key twice": (TOML, "not valid TOML", "a = 1|b = 1|", "k = 1|a = 1|b = 1|",
        "a = 1|b = 1|k = 2|"),
    "a lowered pin": (PINS, "raise", "a==2|", "a==3|", "a==1|"),
    "a capped pin": (TOML, "raise", 'd = ["a>=1"]|', 'd = ["a>=2"]|', 'd = ["a>=1,<2"]|'),
    "a pin with a reason": (PINS, "3 is broken", "a==1|", "a==3|", "a==2  # 3 is broken|"),
    "two new pins": (PINS, "twice", "a|b|", "c==1|a|b|", "a|b|c==2|"),
    "an edited entry": (LOG, "same lines", "- a|", "- b|", "- c|"),
    "a lock file": ("uv.lock", "lock again", "a = 1|b = 1|", "a = 2|b = 1|", "a = 1|b = 2|"),
    "plain text": ("notes.txt", "same lines", "a|b|", "c|b|", "a|d|"),
    "old Mac line ends": (PY, "carriage return", "a = 1|b|", "a = 2|b|", "a = 1\rc\r"),
    "a broken import": (PY, "same", "from m import ,a|", "from m import ,a, b|",
        "from m import ,a, c|"),
    "a stray indent": (PY, "replaced", "from m import a, c|", "from m import a| from m import c|",
        "from m import a, c, d|"),
    "binary": ("logo.png", "binary", "\0|a||b|", "\0|c||b|", "\0|a||d|"),
}  # fmt: skip


def texts(*examples, newline="\n"):
    return [example.replace("|", newline) for example in examples]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", RESOLVED)
def test_resolved(name, newline):
    path, method, *examples = RESOLVED[name]
    base, ours, theirs, result = texts(*examples, newline=newline)
    merged = merge(base, ours, theirs, path)
    assert (merged.declined, merged.text) == ("", result)
    assert (merged.conflicts, merged.pieces) == (0, [result])
    assert method in merged.methods
    assert not merge(base, theirs, ours, path).conflicts


@pytest.mark.parametrize("name", DECLINED)
def test_declined(name):
    path, reason, *examples = DECLINED[name]
    base, ours, theirs = texts(*examples)
    for merged in (merge(base, ours, theirs, path), merge(base, theirs, ours, path)):
        assert merged.conflicts == merged.text.count("<<<<<<< ours\n") > 0
        assert reason in merged.declined
        assert not merged.dropped


def test_only_what_no_rule_resolves_is_left_as_a_hunk():
    merged = merge(
        *texts("import a||X = 1|", "import a, b||X = 2|", "import a|import c||X = 3|"), PY
    )
    assert merged.pieces == ["import a, b\nimport c\n\n", Hunk("X = 1\n", "X = 2\n", "X = 3\n")]
    assert merged.text.endswith(
        "\n<<<<<<< ours\nX = 2\n||||||| base\nX = 1\n=======\nX = 3\n>>>>>>> theirs\n"
    )


@pytest.mark.parametrize(
    "frame",
    ["\ufeff{}\n", "{}", "# coding: latin-1\n# \udce9\n{}\n", "\f\n{}\n\f\n\n", "x = 0\r\n{}\n",
     "if\t1 :\n\tpass \n{}\t\n"],
)  # fmt: skip
def test_bytes_that_no_side_changed_come_back(frame):
    *sides, result = (frame.format(f"a = {a}\nb = {b}") for a, b in ("11", "21", "12", "22"))
    assert merge(*sides, PY).text == result


def test_converted_line_ends_count_as_reformatting():
    merged = merge("a\nb\n", "a\r\nb\r\n", "a\nc\n", "notes.txt")
    assert (merged.text, merged.methods) == ("a\r\nc\r\n", ["one side only reformatted"])


def test_dropped_lines_say_why():
    base, ours, theirs = texts(
        "version = '1.0'|print(1)|",
        "version = '2.0'|print(1, sep='')|",
        "version = '1.1'|print(2)|",
    )
    assert merge(base, ours, theirs, PY).dropped == [
        Dropped("ours", "print(1, sep='')", "merged with the other side's edit of this line"),
        Dropped("theirs", "version = '1.1'", "the other side has the higher version"),
        Dropped("theirs", "print(2)", "merged with the other side's edit of this line"),
    ]


@pytest.mark.parametrize(
    ("examples", "why"),
    [(["VERSION = (1, 0)|", "VERSION = (2, 0, 'b')|", "VERSION = (1, 1)|"], "higher version"),
     (["a = 1|b = 'x'|", "a = 1|", 'a = 1|b = "x"|'], "an old line in a new layout")],
)  # fmt: skip
def test_the_line_that_gives_way_is_shown(examples, why):
    base, ours, theirs = texts(*examples)
    merged = merge(base, ours, theirs, PY)
    (dropped,) = merged.dropped
    assert (merged.text, dropped.line) == (ours, theirs.splitlines()[-1])
    assert why in dropped.why


def test_a_dropped_line_is_found_though_its_text_is_elsewhere():
    base, ours, theirs = texts("a|b|", "a|check()|b|", "a|b|check()|")
    assert dropped_lines(base, ours, theirs, ours) == [
        Dropped("theirs", "check()", "the result has it only at another place")
    ]


@pytest.mark.parametrize(
    ("path", "result", "reason"),
    [(PY, "x = 1|y = x|", ""), (PY, "x = (|", "compile"), (PY, "return 1|", "compile"),
     (PY, "x = y|", "`y` undefined"), (PY, "dict(a=1, a=2)|", "compile"),
     (PY, "x = {1: 1, 1: 2}|", "twice"), (TOML, "x =|", "TOML"),
     ("a.txt", "<<<<<<< ours|x|", "markers"), ("a.rst", "Heading|=======|", "")],
)  # fmt: skip
def test_the_guard_alone(path, result, reason):
    found = fault(*texts("x = 1|", "x = 2|", "x = 3|", result), path)
    assert reason in found and bool(found) == bool(reason)


def test_a_fault_that_a_side_had_is_not_the_merge_s():
    for old in ("print(unknown)|", "newer ? syntax|"):
        sides = texts(f"a = 1||b = 1|{old}", f"a = 2||b = 1|{old}", f"a = 1||b = 2|{old}")
        assert merge(*sides, PY).text == texts(f"a = 2||b = 2|{old}")[0]


@pytest.mark.parametrize("path", [PY, TOML, PINS, LOG])
@pytest.mark.parametrize(
    "frame",
    ["x = " + "[" * 3000 + "{}" + "]" * 3000 + "\n", "x = " + "1 + " * 20_000 + "{}\n",
     "".join(" " * depth + "if 1:\n" for depth in range(1200)) + " " * 1200 + "x = {}\n",
     "x = '" + "a" * 200_000 + "{}\n", "x = " + " " * 100_000 + "{}\n"],
    ids=["brackets", "a long sum", "blocks", "an open string", "spaces"],
)  # fmt: skip
def test_monstrous_input_is_declined(frame, path):
    assert merge(*map(frame.format, "123"), path).conflicts
