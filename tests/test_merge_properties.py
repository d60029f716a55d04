"""What holds for any merge, on files that two sides edit at random."""

from collections import Counter
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lychd.smith.merge import Hunk, merge
from lychd.smith.merge.kinds import Kind, kind_of

repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=60)
LINES = {
    "app.py": [
        "import {a}\n", "from m import {a}, {b}\n", "{a} = {n}\n", "# {a} {b}\n", "\n",
        "ALL = ['{a}', '{b}']\n", "def {a}(x={n}):\n    return x\n", "print({n}, {a}={n})\n",
        "if id:\n    {a} = '{b}'\n", "__version__ = '1.{n}'\n",
        "D = {{\n    '{a}': {n},  # {b}\n}}\n",
    ],
    "pyproject.toml": ["{a} = {n}\n", "[{a}]\n", "# {a}\n", "\n", "d{b} = ['{a}>={n}', '{b}']\n"],
    "requirements.txt": ["{a}=={n}\n", "{a}>={n}  # {b}\n", "# {a}\n", "\n", "-r {a}.txt\n"],
    "NEWS.md": ["# {n}\n", "- {a}\n", "- {a}\n  {b}\n", "\n"],
    "uv.lock": ["[[package]]\nname = '{a}'\nversion = '{n}'\n", "# {a} {b}\n", "\n"],
    "app.yaml": ["{a}: {n}\n", "{a}:\n  - {b}\n", "# {a}\n", "\n"],
}  # fmt: skip
each_kind = pytest.mark.parametrize("path", LINES)
# As editors save a file.
SAVED = [
    str, str, str, lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text,
    lambda text: text.removesuffix("\n"),
]  # fmt: skip


@st.composite
def files(draw, path):
    word = st.sampled_from("abcdef")
    fields = st.fixed_dictionaries({"a": word, "b": word, "n": st.integers(1, 4)})
    entry = st.tuples(st.sampled_from(LINES[path]), fields)
    base = draw(st.lists(entry, min_size=1, max_size=5))

    def edited():
        own = list(base)
        for _ in range(draw(st.integers(1, 3))):
            at, action = draw(st.integers(0, len(own))), draw(st.sampled_from("++~~-"))
            if action == "+" or at == len(own):
                own.insert(at, draw(entry))
            elif action == "~":
                field = draw(st.sampled_from("abn"))
                own[at] = own[at][0], own[at][1] | {field: draw(fields)[field]}
            else:
                del own[at]
        return own

    texts = ["".join(line.format(**at) for line, at in own) for own in (base, edited(), edited())]
    return *(draw(st.sampled_from(SAVED))(text) for text in texts), path


def lines(text):
    return Counter(filter(None, text.removeprefix("\ufeff").splitlines()))


def test_every_kind_of_file_is_tried():
    assert {kind_of(path) for path in LINES} == {*get_args(Kind)}


@each_kind
@repeatable
@given(st.data())
def test_a_change_that_stands_alone_is_taken_as_it_is(path, data):
    base, changed, *_ = data.draw(files(path) | st.tuples(st.text(), st.text()))
    for ours, theirs in ((changed, changed), (base, changed), (changed, base)):
        merged = merge(base, ours, theirs, path)
        assert (merged.text, merged.conflicts, merged.dropped) == (changed, 0, [])


@each_kind
@repeatable
@given(st.data())
def test_no_line_is_lost_unreported(path, data):
    base, ours, theirs, _ = case = data.draw(files(path))
    merged = merge(*case)
    result = lines(merged.text.replace("\ufeff", ""))  # each side of a hunk has its own
    for side, own, other in (("ours", ours, theirs), ("theirs", theirs, ours)):
        reported = Counter(one.line for one in merged.dropped if one.side == side)
        # Counted, so that a line's twin cannot hide its loss. The other side may delete a twin.
        written, deleted = lines(own) - lines(base), lines(base) - lines(other)
        assert not written & (lines(own) - deleted - result) - reported
        assert reported <= lines(own)


@each_kind
@repeatable
@given(st.data())
def test_a_result_is_sound_or_has_hunks_and_a_reason_whichever_side_comes_first(path, data):
    base, ours, theirs, _ = case = data.draw(files(path))
    merged = merge(*case)
    assert merged.conflicts == sum(isinstance(piece, Hunk) for piece in merged.pieces)
    assert bool(merged.conflicts) == bool(merged.declined) == ("<<<<<<<" in merged.text)
    if path != "pyproject.toml":  # where a new table before a new key would take that key in
        assert bool(merged.conflicts) == bool(merge(base, theirs, ours, path).conflicts)
    if not merged.conflicts and path == "app.py":
        compile(merged.text.encode(), "merged", "exec")


@each_kind
@repeatable
@given(st.data())
def test_a_line_that_neither_side_touched_is_kept(path, data):
    *texts, _ = case = data.draw(files(path))
    base, ours, theirs = map(lines, texts)
    untouched = {line for line in base if base[line] == ours[line] == theirs[line] == 1}
    assert untouched <= lines(merge(*case).text.replace("\ufeff", "")).keys()


scraps = st.lists(st.sampled_from([*"()[]{},:=#'\"\\@\n\n\r\t\f a1.", "import ", "from ", "def "]))


@settings(repeatable, max_examples=100)
@given(st.tuples(*[scraps.map("".join)] * 5), st.sampled_from(list(LINES)))
def test_broken_text_gets_a_verdict(parts, path):
    before, after, *middles = parts
    merged = merge(*(before + middle + after for middle in middles), path)
    assert bool(merged.conflicts) == bool(merged.declined)
