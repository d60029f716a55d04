"""What one ward decides, and when another is as strict."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lychd.api import Effect, LychdError, parse
from lychd_wards import versions
from lychd_wards.tightening import is_as_strict
from lychd_wards.ward import Ward, decision, strictness


def ward(text):
    return parse(text, "it", Ward)


def decide(one, details, name="write", used=0):
    details = {"unreadable": "{"} if details is None else {"arguments": details}
    return decision(one.rulings("it", Effect("tool", "ada", name, details), lambda _: used))


def denying(where):
    return ward(f'[[deny]]\nkind = "tool"\nwhere = {{ {where} }}')


def allowing(where):
    return ward(f'otherwise.tool = "deny"\n[[allow]]\nkind = "tool"\nwhere = {{ {where} }}')


WITHIN = ["/srv/notes", "/srv/notes/a.txt", "//srv/./notes//b/", ["/srv/notes/a", "/srv/notes/b"]]
WITHOUT = [
    *["/srv/notes/../keys", "/srv/notes-old/a", "/etc/passwd", "a.txt", "~/a", "", 7],
    *["/srv/notes/%2E%2e/keys", "/srv/notes/..\\keys", "/srv/notes/$UP", "/srv/notes/a\0"],
    *["/srv/notes/.?/keys", "/SRV/notes/a", "/srv/notes/.. ", "file:///etc/passwd"],
    *[["/srv/notes/a", "/etc/passwd"], {"to": {"file": "/etc/passwd"}}],
]


@pytest.mark.parametrize(
    "one", [denying('path.outside = "/srv/notes"'), allowing('path.inside = "/srv/notes"')]
)
def test_a_path_stays_in_its_folder_however_the_ward_says_so(one):
    assert [path for path in WITHIN if decide(one, {"path": path}) != "allow"] == []
    assert [path for path in WITHOUT if decide(one, {"path": path}) != "deny"] == []
    assert decide(one, {"path": "/srv/notes/a", "Path": "/etc/passwd"}) == "deny"
    assert decide(one, None) == "deny"


@pytest.mark.parametrize(
    ("where", "denied", "allowed"),
    [
        ('p.inside = "/etc"', ["/etc/a", "//etc/a", "/srv/../etc/a", "etc/a"], ["/etcetera"]),
        ('p = { inside = "/etc", relative_to = "/srv" }', ["../etc", "/etc"], ["etc/a"]),
        ('p.contains = "rm -rf"', ["RM  -RF /", "r\u200bm -rf", ["rm", "-rf"]], ["rm a"]),
        ("p.matches = 'sk-\\w{4}'", ["a sk-abcd b", "\uff53k-abcd", {"sk-abcd": 1}], ["sk-a"]),
        ('p.one_of = ["root", 0, true]', ["root", " Root", 0, True], ["rooted", 1]),
        ('p.none_of = "me"', ["you", "ME", ["me", "you"]], ["me", None]),
        ("p.above = 100", [101, "1e9", "many", "nan", 10**400], [100, "3", -1.5]),
        ('"p.to".one_of = "x"', [{"to": "x"}, [{"to": ["y", "x"]}]], ["x", {"cc": "x"}]),
        ('"**.to".one_of = "x"', [{"a": [{"b": {"to": "x"}}]}], [{"a": "x"}]),
        ('"**".contains = "key"', [{"a": [["my key"]]}], [{"a": [["my"]]}]),
    ],
)
def test_a_rule_that_denies_takes_every_spelling(where, denied, allowed):
    decided = [decide(denying(where), {"p": value}) for value in denied + allowed]
    assert decided == ["deny"] * len(denied) + ["allow"] * len(allowed)


def test_a_rule_that_allows_takes_only_what_is_certain():
    one = allowing("p.matches = 'git (status|log)'")
    assert decide(one, {"p": "git log"}) == "allow"
    for details in ({"p": "git log; rm a"}, {"p": "git log\n"}, {"p": []}, {}):
        assert decide(one, details) == "deny"


def test_deny_wins_over_ask_and_ask_over_allow():
    one = ward(
        """
        otherwise.tool = "deny"
        allow = [{ kind = "tool", name = "file_*" }]
        ask = [{ kind = "tool", name = ["file_w*", "mail"] }]
        deny = [{ kind = "tool", name = "file_wipe" }]
        """
    )
    names = ["file_read", "file_write", "mail", "file_wipe", "FILE_WIPE", "FILE_READ", "other"]
    assert [decide(one, {}, name) for name in names] == ["allow", "ask", "ask", *["deny"] * 4]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[[deny]]\nkind = "tools"', "`deny.kind` should be"),
        ('[[deny]]\nkind = "tool"\nwere.a.one_of = "x"', "unknown key `deny.were`"),
        ('[[deny]]\nkind = "text"\nwhere.txt.contains = "x"', "has `txt`, but a text has text"),
        ('[[deny]]\nkind = "text"\nwhere.text.matches = "("', "is no regular expression"),
        ('[[deny]]\nkind = "tool"\nwhere.a = {}', "needs a test"),
        ('[[deny]]\nkind = "tool"\nname = []', "at least 1"),
        ('[[deny]]\nkind = "tool"\nwhere.a.inside = "~/.ssh"', "plain paths"),
        ('[[budget]]\ncounts = "calls"\nmost = 1\nper = 60', "a number with a unit"),
        ('[[deny]\nkind = "tool"', "not valid TOML"),
        ('[[deny]]\nkind =\u00a0"tool"', "has a no-break space in column 7"),
    ],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(LychdError, match=said.replace("(", ".")):
        ward(text)


def test_a_ward_must_carry_examples_and_pass_them():
    rule = (
        'deny = [{ kind = "tool", name = "rm" }]\nmust_allow = [{ kind = "tool", name = "ls" }]\n'
    )
    assert "needs a [[must_allow]], and" in versions.read("it", rule).mistake
    wrong = versions.read("it", rule + 'must_deny = [{ kind = "tool", name = "rmdir" }]')
    assert "must_deny 1 (tool rmdir): it decides allow" in wrong.mistake and not wrong.ward
    assert versions.read("it", rule + 'must_deny = [{ kind = "tool", name = "rm" }]').ward


_rules = st.lists(
    st.fixed_dictionaries(
        {"kind": st.just("tool"), "name": st.sampled_from(["*", "a", ["a", "b"]])},
        optional={"where": st.sampled_from([{"p": {"inside": "/x"}}, {"p": {"outside": "/x"}}])},
    ),
    max_size=2,
)
_budget = {
    "counts": st.just("tools"),
    "most": st.integers(0, 2),
    "per": st.just("1h"),
    "then": st.sampled_from(["ask", "deny"]),
}
_parts = {
    "allow": _rules,
    "ask": _rules,
    "deny": _rules,
    "entities": st.sampled_from([[], ["ada"], ["bo"]]),
    "otherwise": st.fixed_dictionaries({"tool": st.sampled_from(["deny", "ask", "allow"])}),
    "budget": st.lists(st.fixed_dictionaries(_budget), max_size=1),
}


@settings(max_examples=100, deadline=None, database=None, derandomize=True)
@given(st.fixed_dictionaries(_parts), st.fixed_dictionaries(_parts))
def test_what_passes_for_tightening_loosens_no_case(parts, others):
    old = Ward.model_validate(parts)
    cases = [
        (details, name, used)
        for details in ({}, None, {"p": "/x/a"}, {"p": "/y"}, {"p": ".."})
        for name in "abcA"
        for used in (0, 1)
    ]
    for key, other in others.items():
        if is_as_strict(new := Ward.model_validate(parts | {key: other}), old):
            for case in cases:
                assert strictness(decide(new, *case)) >= strictness(decide(old, *case)), key
