"""What holds for any merge, on files that two sides edit at random."""

from hypothesis import given, settings
from hypothesis import strategies as st

from lychd.smith.merge import Hunk, merge

repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=100)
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
}  # fmt: skip


@st.composite
def files(draw):
    path = draw(st.sampled_from(["app.py", "app.py", *LINES]))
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
    return *texts, path


@repeatable
@given(st.text(), st.text(), st.sampled_from(list(LINES)))
def test_a_change_that_stands_alone_is_taken_as_it_is(base, changed, path):
    for ours, theirs in ((changed, changed), (base, changed), (changed, base)):
        merged = merge(base, ours, theirs, path)
        assert (merged.text, merged.conflicts, merged.dropped) == (changed, 0, [])


@repeatable
@given(files())
def test_no_line_is_lost_unreported(case):
    base, ours, theirs, _ = case
    merged = merge(*case)
    for side, text in (("ours", ours), ("theirs", theirs)):
        lost = set(text.splitlines()) - set(base.splitlines()) - set(merged.text.splitlines())
        assert lost - {""} <= {one.line for one in merged.dropped if one.side == side}


@repeatable
@given(files())
def test_a_result_compiles_or_has_hunks_and_a_reason(case):
    merged = merge(*case)
    assert merged.conflicts == sum(isinstance(piece, Hunk) for piece in merged.pieces)
    assert bool(merged.conflicts) == bool(merged.declined)
    if not merged.conflicts and case[3] == "app.py":
        compile(merged.text, "merged", "exec")


@repeatable
@given(files())
def test_swapping_the_sides_gives_the_same_verdict(case):
    base, ours, theirs, path = case
    assert bool(merge(*case).conflicts) == bool(merge(base, theirs, ours, path).conflicts)


scraps = st.lists(st.sampled_from([*"()[]{},:=#'\"\\@\n\n\r\t\f a1.", "import ", "from ", "def "]))


@repeatable
@given(st.tuples(*[scraps.map("".join)] * 5), st.sampled_from(list(LINES)))
def test_broken_text_gets_a_verdict(parts, path):
    before, after, *middles = parts
    merged = merge(*(before + middle + after for middle in middles), path)
    assert bool(merged.conflicts) == bool(merged.declined)
