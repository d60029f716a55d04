"""What an extension can try without a trace: a copy of the state, a prompt, a bare call."""

import sys
from types import ModuleType

import pytest

from lychd.api import LychdError, Verdict, hook
from lychd.api.testing import ScriptedModel, TrialHome

HELLO = [{"role": "user", "content": "Hello."}]


def test_what_is_done_in_a_copy_stays_there(tmp_path):
    home = TrialHome(tmp_path, ["scaffold"])
    context = home.context("scaffold")
    context.act("scaffold.write", "default", block="notes", text="Before.")
    entries = home.host.journal.sql("SELECT * FROM entries").fetchall()
    with context.copy() as copy:
        copy.act("scaffold.write", "default", block="notes", text="After.", append=True)
        context.forget("nobody")  # which sweeps, though not while a copy is in use
        assert [*tmp_path.glob("entity/copies/*/state.db")]
        assert (
            "> Before.\n>\n> After." in copy.prompt("default", HELLO).body["messages"][0]["content"]
        )
    assert context.act("scaffold.read", "default", block="notes") == "Before."
    assert home.host.journal.sql("SELECT * FROM entries").fetchall()[:-1] == entries
    assert not [*tmp_path.glob("entity/copies/*/state.db")]

    (left := tmp_path / "entity/copies/tmp-of-a-killed-process").mkdir()
    context.forget("default")
    assert not left.exists()


def test_a_finished_request_meets_no_hook_and_a_prompt_hides_no_fault(tmp_path, monkeypatch):
    strict, heard = ModuleType("strict"), []
    strict.__file__ = str(tmp_path / "strict.py")
    strict.before_call = hook(lambda call: 1 / 0)
    strict.after_call = hook(lambda call: heard.append(call))
    strict.guard = hook(lambda effect: Verdict("deny"))
    monkeypatch.setitem(sys.modules, "strict", strict)
    with ScriptedModel() as model:
        home = TrialHome(tmp_path, ["strict"], modules={"strict": strict}, model=model.settings)
        context = home.context("strict")
        with pytest.raises(LychdError, match="strict failed on a call: ZeroDivisionError"):
            context.prompt("default", HELLO)
        assert context.complete("default", {"messages": HELLO}).text == "Hello."
    assert model.requests == [{"messages": HELLO, "model": context.model("default")}] and not heard
