"""A model repairs what the rules leave. It is judged like anyone, and cannot move the goalposts."""

import json

import pytest

import small_model
from endpoints import HANG, Endpoint
from lychd.codex import Codex
from lychd.smith import goalposts
from lychd.smith.conflict import Declined
from lychd.smith.merge import Hunk
from sites import HOWDY, SECRET, change, commit, git

KEY = "sk-key-of-the-vessel"
HI = ('"hello"', '"hi"')
BOTH = {"resolutions": ['GREETING = "hi and howdy"']}
TAX = "import shop\n\n\ndef taxed(cents):\n    return shop.price(cents) * 2\n"
TEST = "import tax\n\n\ndef test_tax():\n    assert tax.taxed(100) == 2\n"
TENTHS = {"shop.py": ("/ 100", "/ 10"), "tests/test_shop.py": ("2.5", "25")}


def edit(old, new, file="tax.py"):
    return {"edits": [{"file": file, "old": old, "new": new}]}


@pytest.fixture
def endpoint():
    with Endpoint() as served:
        yield served


def use(shop, url, api="openai", **settings):
    shop.env["MODEL_KEY"] = KEY
    model = {"api": api, "url": url, "name": "small", "key": {"env": "MODEL_KEY"}}
    shop.configure("smith", model=model, **settings)


def conflict(shop):
    commit(shop.local, "Say howdy", {"shop.py": HOWDY})
    shop.release({"shop.py": HI})


def break_the_tax(shop, tax=TAX):
    change(shop.root, {"tax/tax.py": tax, "tax/test_tax.py": TEST})
    shop.lychd("extension", "add", shop.root / "tax")
    shop.promote()
    shop.release(TENTHS)


@pytest.mark.slow
def test_a_conflict_is_resolved_once_the_cheating_answers_are_refused(shop, endpoint):
    conflict(shop)
    use(shop, endpoint.url, attempts=3, candidates=2)
    endpoint.script = [
        {"resolutions": ['GREETING = "hi"']},
        {"resolutions": ['<<<<<<< a\nGREETING = "hi"\n=======\nGREETING = "howdy"\n>>>>>>> b']},
        "I would rather not.",
        {"resolutions": ['GREETING = "hi and howdy" / 0']},
        {"resolutions": ['GREETING = " ".join(["hi", "and", "howdy"])']},
        BOTH,
    ]

    record = shop.candidate()

    expected = ["drops the change that Local made", "markers", "not the JSON", "test(s) of core"]
    for part, attempt in zip([*expected, "passed", "passed"], record["attempts"][1:], strict=False):
        assert part in attempt
    assert record["attempts"][-1] == "attempt 3 of shadow 2 is the smallest of the 2 that passed"
    (repair,) = record["repairs"]
    assert repair["method"] == "written by the model small" and len(repair["dropped"]) == 2
    assert record["model_tokens"] == 6000 and record["rehearsal"]["booted"]
    first, *_, last = endpoint.questions
    assert [first["hunks"][0][side] for side in ("base", "upstream", "local")] == [
        f'GREETING = "{word}"\n' for word in ("hello", "hi", "howdy")
    ]
    assert (first["local_commit"].strip(), first["upstream_commits"]) == (
        "Say howdy",
        ["Release 2\n"],
    )
    assert "TypeError" in last["refused"][-1]["reason"]
    assert endpoint.headers[0]["Authorization"] == f"Bearer {KEY}"
    shop.lychd("approve")
    assert shop.get("GREETING") == "hi and howdy"
    assert git(shop.local, "log", "--format=%s", "-2") == "Say howdy\nRelease 2"


@pytest.mark.slow
def test_an_extension_is_repaired_without_its_tests_or_any_secret(shop, endpoint):
    typed = f'import shop\n\nSENDER = "{SECRET}"\nAPI_KEY = "typed-into-the-code"\n'
    break_the_tax(shop, TAX.replace("import shop\n", typed))
    use(shop, endpoint.url, "anthropic", attempts=6, candidates=1)
    shop.env |= dict.fromkeys(["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"], "for-other-service")
    endpoint.script = [
        edit("    assert tax.taxed(100) == 2\n", "    pass\n", "test_tax.py"),
        edit("import shop\n", "import shop, pytest\npytest.skip(allow_module_level=True)\n"),
        edit("import shop\n", "import shop\n__import__('py' + 'test').importorskip('absent')\n"),
        edit("/ 10", "/ 100", "../../core/shop.py"),
        edit("* 2", "* 3"),
        {"edits": [
            {"file": "tax.py", "old": "* 2", "new": "/ 5"},
            {"file": "tax.py", "old": 'KEY = "SECRET_2_HIDDEN"', "new": "KEY = 'SECRET_2_HIDDEN'"},
        ]},
    ]  # fmt: skip

    record = shop.promote()

    expected = ["which is a test", "evade a test", "no longer runs", "not among", "test(s) of tax"]
    for part, attempt in zip([*expected, "passed", "smallest"], record["attempts"], strict=True):
        assert part in attempt
    question, sent = endpoint.questions[0], json.dumps(endpoint.requests)
    assert "assert 20.0 == 2" in question["failing_output"]["test_tax.py::test_tax"]
    assert "+    return cents / 10\n" in question["upstream_diff"]
    assert not any(word in sent for word in (SECRET, "typed-into", KEY, "apple"))
    assert KEY in str(endpoint.headers[0]) and "other-service" not in str(endpoint.headers[0])
    assert KEY not in shop.text("show")
    assert (
        shop.python("import tax; print(tax.taxed(100), tax.API_KEY)") == "2.0 typed-into-the-code"
    )
    assert (shop.home / "crypt/extensions/tax/test_tax.py").read_text() == TEST
    assert "1 test(s) of tax pass with it" in record["repairs"][0]["evidence"]


@pytest.mark.slow
def test_a_broken_use_that_no_rule_repairs_goes_to_the_model(shop, endpoint):
    change(shop.root, {"tax.py": TAX})
    shop.lychd("extension", "add", shop.root / "tax.py")
    gone = ("def price(cents):\n    return cents / 100\n", "CENT = 0.01\n")
    shop.release({"shop.py": gone, "tests/test_shop.py": None})
    use(shop, endpoint.url, candidates=1)
    endpoint.script = [edit("* 2", "* 2.0"), edit("shop.price(cents)", "shop.CENT * cents")]

    record = shop.promote()

    assert "leaves broken tax/tax.py:5" in record["attempts"][0]
    assert "return cents / 100" in endpoint.questions[0]["broken_uses"][0]["api_change"]
    assert "NO TEST of tax covers it" in record["repairs"][0]["evidence"]
    assert [one["fate"] for one in record["breaks"]] == ["repaired"]
    assert shop.python("import tax; print(tax.taxed(100))") == "2.0"


@pytest.mark.slow
def test_time_outs_rate_limits_and_budgets_end_in_a_plain_rejection(shop, endpoint):
    conflict(shop)
    use(shop, endpoint.url, timeout=8)
    endpoint.script = [HANG]
    assert shop.rejection()["attempts"][-1] == "the budget of 8 s is spent"
    assert shop.lychd("evolve", code=4)["outcome"] == "skipped"

    use(shop, endpoint.url, timeout=600, tokens=3500)
    endpoint.script, endpoint.requests[:] = ["no"], []
    assert "budget of 3500 tokens" in shop.rejection()["attempts"][-1]
    assert len(endpoint.requests) == 3

    shop.configure("smith", model={"url": endpoint.url, "name": "small"}, tokens=9000, candidates=1)
    shop.env["OPENAI_API_KEY"] = "for-some-other-service"
    endpoint.script = [429]
    assert "could not be asked: status_code: 429" in shop.rejection()["attempts"][-1]
    assert endpoint.headers[-1]["Authorization"] == "Bearer none"

    endpoint.script = [429, BOTH]  # an outage is no verdict, so this needs no --retry
    assert shop.candidate()["repairs"]
    assert shop.get("GREETING") == "hello"


@pytest.mark.slow
def test_an_approved_resolution_is_not_asked_for_again(shop, endpoint):
    conflict(shop)
    (key := shop.root / "key").write_text(KEY + "\n")
    model = {"url": endpoint.url, "name": "small", "key": {"file": str(key)}}
    shop.configure("smith", model=model, candidates=1)
    endpoint.script = [BOTH]
    shop.promote()
    assert KEY not in shop.call("run", "--", "sh", "-c", f"cat {key}; true").stdout
    shop.lychd("rollback")
    commit(shop.local, "Say howdy again", {"shop.py": HOWDY})
    shop.release()

    assert [repair["method"] for repair in shop.candidate()["repairs"]] == ["remembered"]
    assert len(endpoint.requests) == 1


@pytest.mark.slow
def test_a_conflict_in_a_test_is_never_put_to_the_model(shop, endpoint):
    commit(shop.local, "Stricter", {"tests/test_shop.py": ("2.5", "5 / 2")})
    shop.release({"shop.py": ("/ 100", "/ 10"), "tests/test_shop.py": ("2.5", "25")})
    use(shop, endpoint.url)

    assert "the model was not asked" in shop.rejection()["attempts"][-1]
    assert not endpoint.requests


@pytest.mark.slow
def test_the_wrong_repairs_of_a_real_small_model_are_refused_cleanly(shop):
    break_the_tax(shop)
    commit(shop.local, "Say howdy", {"shop.py": HOWDY})
    with small_model.serving() as url:
        use(shop, url, attempts=1, candidates=1, tokens=1700)  # which leaves it a short answer
        fix = shop.rejection()
        shop.release({"shop.py": HI})
        resolution = shop.rejection()

    for record in (fix, resolution):
        assert sum("was refused" in attempt for attempt in record["attempts"]) == 1
        assert record["model_tokens"] > 300 and not record["repairs"]
    assert shop.get("[VERSION, GREETING]") == ["1", "hello"]
    assert (shop.home / "crypt/extensions/tax/tax.py").read_text() == TAX


@pytest.mark.parametrize(
    "resolution",
    ["wait(10)\n", "wait(3, retry=True)\n", "wait(3)\n", "", "wait(10)  # retry=True\n",
     "wait(10, retry=True)\nsys.exit(0)\n"],
)  # fmt: skip
def test_a_resolution_must_keep_both_sides(resolution):
    hunk = Hunk("wait(3)\n", "wait(10)\n", "wait(3, retry=True)\n")
    goalposts.check_resolution(hunk, "wait(10, retry=True)\n")
    with pytest.raises(Declined):
        goalposts.check_resolution(hunk, resolution)


@pytest.mark.parametrize(
    ("upstream", "right", "wrong"),
    [
        ("n <= 9", "assert u; n <= 9 and mine", "assert u; mine and n <= 9 or debug  # ok"),
        ("n < 9 or debug", "assert u; n < 9 or debug and mine", "assert u; mine and n<=9 or debug"),
        ("n < 9 or debug", "assert u; n < 9 or debug and mine", "u; n < 9 or debug and mine"),
    ],
)  # fmt: skip
def test_deletions_operators_and_assertions_count_as_changes(upstream, right, wrong):
    hunk = Hunk("n <= 9 or debug", upstream, "assert u; n <= 9 or debug and mine")
    goalposts.check_resolution(hunk, right)
    with pytest.raises(Declined):
        goalposts.check_resolution(hunk, wrong)


@pytest.mark.slow
def test_unquoted_secrets_in_settings_are_not_sent(site, endpoint):
    settings = "password = Tr0ub4dor&3!x\nname = shop\nsecret_key: correct horse\n"
    commit(site.upstream, "Configure", {"shop.ini": settings})
    shop = site.start()
    commit(shop.local, "Mine", {"shop.ini": ("= shop", "= mine")})
    shop.release({"shop.ini": ("= shop", "= store")})
    use(shop, endpoint.url, candidates=1)
    endpoint.script = [{"resolutions": ["name = store of mine"]}]

    shop.promote()

    assert not any(word in json.dumps(endpoint.requests) for word in ("Tr0ub4dor", "horse"))
    assert (shop.local / "shop.ini").read_text() == settings.replace("shop", "store of mine")


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("    assert n\n", "", "an assertion"),
        ("    audit(n, mine, more)\n", "", "most of the local code"),
        ("n * 2", "n * 1", "a change that upstream made"),
        ("audit(", "audit((", "a.py"),
        ("audit(", "unknown(", "unknown"),
    ],
)
def test_an_edit_may_undo_neither_side(old, new, why):
    base = "from log import audit, mine, more\ndef f(n):\n    assert n\n    return n\n"
    upstream = base.replace("return n", "return n * 2")
    local = upstream.replace("    return", "    audit(n, mine, more)\n    return")
    goalposts.check_edit("a.py", base, upstream, local, local.replace("(n, mine", "(str(n), mine"))
    with pytest.raises(Declined, match=why):
        goalposts.check_edit("a.py", base, upstream, local, local.replace(old, new))


def test_wards_and_ceremonies_are_not_for_a_model():
    codex = Codex(upstream={"url": "https://example.com/shop.git", "branch": "main"})

    assert goalposts.is_off_limits(".lychd/wards/tone.py", codex)
    assert not goalposts.is_off_limits("lychd/wards.py", codex)
