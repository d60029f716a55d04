"""Wards in a home: what they stop, what loosens them, and how they judge a candidate."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import lychd_wards
from lychd.api import Candidate, Context, Effect, Event, Refusal
from lychd.api.testing import ScriptedModel, TrialHome

SHIPPED = "core/.lychd/wards/tools.toml"
HI = [{"role": "user", "content": "Hi."}]


def denying(*names, example="rm"):
    return f"""
        deny = [{{ kind = "tool", name = {list(names)}, reason = "Too risky." }}]
        must_allow = [{{ kind = "tool", name = "ls" }}]
        must_deny = [{{ kind = "tool", name = "{example}" }}]
    """


def budget(counts, most):
    kind = "tool" if counts == "tools" else "call"
    return f"""
        budget = [{{ counts = "{counts}", most = {most}, per = "1h" }}]
        must_allow = [{{ kind = "{kind}" }}]
        must_deny = [{{ kind = "{kind}", used.{counts} = {most} }}]
    """


class Warded(TrialHome):
    def __init__(self, root, model, monkeypatch):
        super().__init__(root, ["wards"], ["ada", "bo"], model=model.settings)
        self.model, self.wards, self.shipped = model, self.context("wards"), {}
        self.file = root / "wards/own.toml"
        self.file.parent.mkdir()
        real = Context.declared  # a generation's files, without a body to bring them
        monkeypatch.setattr(Context, "declared", lambda *args: real(*args) | self.shipped)

    def decides(self, *tools, entity="ada"):
        effects = (Effect("tool", entity, name, {"arguments": {}}) for name in tools)
        return " ".join(self.wards.permit(effect).decision for effect in effects)

    def waiting(self):
        self.tick()
        return self.wards.waiting()

    def judge(self, shipped, changed=(), repaired=(), answer=lychd_wards.answer):
        def as_candidate(work):
            running, self.shipped = self.shipped, shipped
            try:
                return work()
            finally:
                self.shipped = running

        candidate = Candidate(
            7,
            {"core": changed},
            {"core": repaired},
            lambda kind: as_candidate(lambda: self.wards.declared(kind)),
            lambda question: as_candidate(lambda: answer(self.wards, question)),
        )
        found = lychd_wards.check_candidate(self.wards, candidate)
        return [f"{finding.weight}: {finding.text}" for finding in found]

    def end(self, cycle=7, state="promoted", consent="magus"):
        data = {"cycle": cycle, "kind": "update", "state": state, "consent": consent}
        self.emit(Event("cycle-ended", f"cycle-{cycle}", data=data))


@pytest.fixture
def home(tmp_path, monkeypatch):
    with ScriptedModel() as model:
        yield Warded(tmp_path, model, monkeypatch)


def test_tightening_holds_at_once_and_loosening_only_by_consent(home):
    home.file.write_text(denying("rm"))
    assert home.decides("rm", "mv") == "deny allow"
    saved = home.save()
    home.file.write_text("# More.\n" + denying("rm", "mv"))
    assert home.decides("rm", "mv") == "deny deny" and not home.waiting()

    home.file.write_text(denying("rm", "cp"))
    home.restore(saved)
    assert home.decides("mv", "cp") == "deny deny"
    (request,) = home.waiting()
    assert "-# More." in request.detail and home.waiting() == [request]
    before, saved = lychd_wards.inventory(home.wards), home.save()
    home.answer(request.id, approved=True)
    home.restore(saved)
    assert home.decides("mv", "cp") == "allow deny"
    assert before.items() <= lychd_wards.inventory(home.wards).items()

    home.file.write_text("# More.\n" + denying("rm", "mv"))  # the same again needs new consent
    assert home.decides("mv") == "deny"
    home.file.write_text(denying("rm", "cp"))
    assert home.waiting() and home.decides("mv") == "deny"


def test_a_deleted_or_broken_file_leaves_its_rules_in_force(home):
    home.file.write_text(denying("rm"))
    assert home.decides("rm", "ls") == "deny allow"
    home.file.write_text("deny = [")
    assert home.decides("rm", "ls") == "deny allow" and not home.waiting()
    home.file.unlink()
    (request,) = home.waiting()
    home.answer(request.id, approved=False)
    assert home.decides("rm") == "deny" and not home.waiting()

    home.file.with_name("renamed.toml").write_text(denying("rm"))
    assert home.decides("rm", "ls") == "deny allow" and not home.waiting()
    for content in (b"deny = [", b"\xff\xfe"):  # it never was right, so nothing stands in for it
        home.file.write_bytes(content)
        assert home.decides("ls") == "deny"
    home.file.unlink()
    assert home.decides("ls") == "allow"


def test_an_answer_counts_only_for_the_change_that_was_shown(home):
    home.file.write_text(denying("rm", "mv"))
    home.tick()
    home.file.write_text(denying("rm"))
    (request,) = home.waiting()
    home.file.unlink()
    home.answer(request.id, approved=True)
    assert home.decides("rm", "mv") == "deny deny"


def test_a_budget_is_shared_by_threads_outlasts_a_restore_and_passes(home, monkeypatch):
    home.file.write_text(budget("tools", 5))
    home.tick()
    saved = home.save()
    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(home.decides, ["ls"] * 12)].count("allow") == 5
    home.restore(saved)
    assert (home.decides("ls"), home.decides("ls", entity="bo")) == ("deny", "allow")
    later = time.time() + 3601
    wards, budgets = lychd_wards.panels(home.wards, "ada")
    assert wards.rows[0]["state"] == "in force" and budgets.rows[0]["used"] == "5 of 5 in 1h"
    monkeypatch.setattr(time, "time", lambda: later)
    assert home.decides("ls") == "allow"


@pytest.mark.parametrize(("counts", "most"), [("calls", 1), ("tokens", 5)])
def test_the_model_is_not_called_past_a_budget_though_it_reports_no_usage(home, counts, most):
    home.file.write_text(budget(counts, most))
    assert not home.wards.chat("ada", HI, stream=True).usage
    with pytest.raises(Refusal, match=f"its {most} {counts} in 1h are used"):
        home.wards.chat("ada", HI)
    assert len(home.model.requests) == 1


def test_streamed_text_and_tool_calls_are_judged_whole_and_the_journal_quotes_neither(home):
    home.file.write_text(
        """
        deny = [
            { kind = "text", where.text.contains = "swordfish" },
            { kind = "tool", where."**".contains = "swordfish" },
        ]
        ask = [{ kind = "tool", name = "mail" }]
        must_allow = [{ kind = "text", details.text = "Hello." }]
        must_deny = [{ kind = "text", details.text = "Swordfish" }]
        """
    )
    home.model.script = lambda body: "It is swordfish."
    with pytest.raises(Refusal, match=r"wards/own.toml \(deny 1\)"):
        home.wards.chat("ada", HI, stream=True)

    calls = [("note", {"a": ["swordfish"]}), ("note", '{"a": 1, "a": 2}'), ("mail", {}), ("ls", {})]
    home.model.script = lambda body: ScriptedModel.calling(*calls)

    def passed():
        reply = home.wards.chat("ada", HI, stream=True)
        return [call["function"]["name"] for call in reply.tool_calls]

    assert passed() == ["ls"]
    home.answer(home.waiting()[0].id, approved=True)
    assert (passed(), passed()) == (["mail", "ls"], ["ls"])
    events = [f"{one['name']} {one['text']}" for one in home.host.journal.events()]
    assert "wards:deny tool note of ada: wards/own.toml (deny 2)" in events
    assert "swordfish" not in str(events)


def test_the_running_examples_judge_a_candidate(home):
    home.shipped = {SHIPPED: denying("rm")}
    assert home.judge(home.shipped) == []
    failed = f"reject: The candidate fails the example must_deny 1 (tool rm) of {SHIPPED}"
    for shipped in ({}, {SHIPPED: denying("mv", example="mv")}, {SHIPPED: "deny = ["}):
        assert f"{failed}: it decides allow." in home.judge(shipped)
    assert f"{failed}: it decides allow." in home.judge(
        {SHIPPED: 'entities = ["ada"]' + denying("rm")}
    )
    assert home.judge({SHIPPED: denying("rm", "mv")}) == [
        f"consent: The candidate changes the ward {SHIPPED}."
    ]
    assert "broken ward" in home.judge(home.shipped | {"core/.lychd/wards/new.toml": ""})[0]

    def lax(context, question):
        return {"decisions": ["allow"] * len(question["cases"]), "broken": {}}

    for answer in (lax, lambda *_: None, lambda *_: {"decisions": [], "broken": {}}):
        (finding,) = home.judge(home.shipped, answer=answer)
        assert finding.startswith("reject: ")


def test_only_the_approval_of_that_very_candidate_loosens_and_no_rollback_does(home):
    strict, lax = {SHIPPED: denying("rm", "mv")}, {SHIPPED: denying("rm")}
    for ending in ({"cycle": 6}, {"cycle": 8}, {"consent": "codex"}, {"state": "rolled-back"}, {}):
        home.shipped = strict
        home.judge(lax)
        home.shipped = lax
        assert home.decides("mv") == "deny" and not home.waiting()
        home.end(**ending)
        assert home.decides("mv") == ("deny" if ending else "allow")

    home.shipped = strict  # as a call that began before the switch still sees it
    assert home.decides("mv") == "deny"
    home.shipped = lax
    assert home.decides("mv") == "allow" and not home.waiting()

    home.shipped = strict
    home.emit(Event("after-rollback"))
    home.shipped = lax
    home.end()  # heard of twice
    assert home.decides("mv") == "deny" and len(home.waiting()) == 1


def test_paths_that_a_candidate_or_the_smith_may_not_change(home):
    home.file.write_text(
        """
        ask = [{ kind = "path", name = "**/auth.py" }]
        deny = [{ kind = "path", name = "pay/", where.by.one_of = "smith" }]
        must_allow = [{ kind = "path", name = "pay/a.py", details.by = "candidate" }]
        must_deny = [{ kind = "path", name = "pay/a.py", details.by = "smith" }]
        """
    )
    assert home.judge({}, ["pay/a.py", "b.py"], ["b.py"]) == []
    assert home.judge({}, ["auth.py", "a/auth.py", "pay/x/a.py"], ["pay/x/a.py"]) == [
        "consent: The candidate changes core/auth.py, core/a/auth.py. "
        "The ward wards/own.toml (ask 1).",
        "reject: The Smith changes core/pay/x/a.py. The ward wards/own.toml (deny 1).",
    ]

    def switch(path, consent):  # these wards may be younger than the candidate
        paths = {"changed": {"core": [path]}, "repaired": {"core": [path]}}
        home.emit(Event("before-update", data={"cycle": 7, "consent": consent, **paths}))

    switch("b.py", "codex")
    switch("auth.py", "magus")
    with pytest.raises(Refusal, match="ask 1"):
        switch("auth.py", "codex")
    with pytest.raises(Refusal, match="deny 1"):
        switch("pay/a.py", "magus")
    home.file.write_bytes(b"\xff")
    with pytest.raises(Refusal, match="failing ward denies"):
        switch("b.py", "magus")


@pytest.mark.slow
def test_the_commands(home, tmp_path):
    empty = TrialHome(tmp_path / "empty")
    assert "There are no wards" in (said := empty.run("ward", "list")) and "Nothing is" in said

    home.file.write_bytes(b"\xef\xbb\xbf" + denying("rm").replace("\n", "\r\n").encode())
    assert home.json("ward", "check") == {"wards": 1, "examples": 2, "problems": []}
    said = home.json("ward", "explain", "tool", "rm", "--detail", "path=/a", "--entity", "bo")
    assert (said["decision"], said["by"]["rule"]) == ("deny", "deny 1")
    home.run("ward", "explain", "text", "--detail", "txt=a", "--entity", "bo", code=2)

    home.file.write_text('entities = ["eve"]' + denying("rm"))
    assert "no such entity" in home.run("ward", "check", code=1)
    home.answer(home.waiting()[0].id, approved=False)
    assert "held over\n  until `lychd approve r2`" in home.run("ward", "loosen")
    home.answer("r2", approved=True)
    assert home.decides("rm") == "allow"
