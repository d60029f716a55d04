"""Steps, blocking, consent, and each occurrence once."""

import subprocess
import sys
import threading
import time
from types import ModuleType

import pytest

import lychd_ceremonies
from lychd.api import Event, Refusal, Verdict, hook
from lychd.api.testing import ScriptedModel, TrialHome
from lychd_ceremonies import engine, runs

ME = "default"
CYCLE = {"cycle": 7, "kind": "update", "summary": "Two commits."}
BEFORE, AFTER = (Event(name, "7", data=CYCLE) for name in ("before-update", "after-rebirth"))
DIARY = """
on = "waking"
steps = [
    { name = "first", ask = "First?" },
    { write = "diary", text = "{{ first }}", append = true },
    { name = "second", ask = "Second?" },
    { write = "diary", text = "{{ first }} {{ second }}", append = true },
]
"""
GATE = """
on = "before-update"
failure = "block"
steps = [{ name = "view", ask = "Ready?" }, { confirm = "Go on?", detail = "{{ view }}" }]
"""


@pytest.fixture
def model():
    with ScriptedModel() as model:
        model.script = lambda body: f"Answer {len(model.requests)}."
        yield model


@pytest.fixture
def make(tmp_path, model, monkeypatch):
    def make(settings=None, entities=(), hooks=(), **files):
        (tmp_path / "ceremonies").mkdir(exist_ok=True)
        for name, text in files.items():
            (tmp_path / "ceremonies" / f"{name}.toml").write_text(text)
        other = ModuleType("beside_ceremonies")
        vars(other).update({one.__name__: hook(one) for one in hooks}, __file__=__file__)
        monkeypatch.setitem(sys.modules, other.__name__, other)
        return TrialHome(
            tmp_path,
            ["scaffold", "ceremonies", *(["other"] if hooks else [])],
            entities,
            {"other": other},
            model=model.settings,
            settings={"ceremonies": {"bundled": []} if settings is None else settings},
        )

    return make


def record(home):
    context = home.context("ceremonies")
    return [runs.document(context, one) for one in runs.select(context.reading(), "1")]


def states(home):
    return [one["state"] for one in record(home)]


def block(home, name, entity=ME):
    return home.context("ceremonies").act("scaffold.read", entity, block=name)


def request(home, extension="ceremonies"):
    (one,) = home.context(extension).waiting()
    return one


def test_by_default_each_entity_writes_a_handoff_and_reads_it_afterwards(make, model):
    home = make({}, ["wren", "robin"])
    for event in (BEFORE, BEFORE, AFTER, AFTER):
        home.emit(event)
    assert states(home) == ["done"] * 4 and not home.host.faults
    assert block(home, "handoff", "robin").endswith("before cycle 7:\n\nAnswer 2.")
    asked = [one["messages"][-1]["content"] for one in model.requests]
    assert len(asked) == 4 and "Two commits." in asked[0]
    assert "Answer 1." in asked[2] and "Answer 2." in asked[3] and "Answer 1." not in asked[3]


def test_a_failure_warns_or_blocks_as_the_codex_says(make, model):
    model.script = lambda body: ""
    (home := make({})).emit(BEFORE)
    assert "The ceremony handoff of default failed" in home.host.faults["ceremonies"]
    home, event = make({"blocking": ["handoff"]}), Event("before-update", "8", data=CYCLE)
    with pytest.raises(Refusal, match=r"Step note \(ask\): The entity gave no answer"):
        home.emit(event)
    model.script = lambda body: "Back again."
    home.emit(event)
    assert block(home, "handoff").endswith("Back again.")


def test_an_update_waits_for_the_magus_and_the_handoff_for_the_update(make, model):
    home = make({}, gate=GATE)
    for approved in (False, True):
        for _ in range(2):
            with pytest.raises(Refusal, match="waits for request"):
                home.emit(BEFORE)
        assert request(home).detail == "Answer 1." and len(model.requests) == 1
        home.answer(request(home).id, approved=approved)
        assert states(home) == ["done" if approved else "failed"]
    home.emit(BEFORE)
    assert block(home, "handoff").endswith("Answer 2.")


def test_a_request_ends_with_its_cycle_or_its_time(make, monkeypatch):
    home = make(gate=GATE)
    for key in "123":
        with pytest.raises(Refusal):
            home.emit(Event("before-update", key, data={"cycle": key}))
        if key == "1":
            home.emit(Event("cycle-ended", key, data={"cycle": key}))
            assert states(home) == ["failed"]
    home.tick()
    assert states(home) == ["failed", "failed", "waiting"]
    later = time.time() + 8 * 86400
    monkeypatch.setattr(engine.time, "time", lambda: later)
    home.tick()
    assert "nobody answered" in record(home)[2]["reason"]
    assert not home.context("ceremonies").waiting()


def test_a_failed_check_after_rebirth_stays_failed(make, model):
    home = make(check='on="after-rebirth"\nfailure="block"\nsteps=[{ask="Who?", expect="wren"}]')
    for _ in range(2):
        with pytest.raises(Refusal, match="does not have 'wren'"):
            home.emit(AFTER)
        model.script = lambda body: "I am Wren."
    home.emit(Event("after-rebirth", "8"))
    assert len(model.requests) == 2


def test_whatever_goes_wrong_in_a_blocking_ceremony_blocks(make, monkeypatch):
    release = threading.Event()

    def actions():
        return {
            "crash": lambda entity: 1 / 0,
            "hang": lambda entity: release.wait(),
            "leave": lambda entity: sys.exit(),
        }

    for step, why in (
        ('call = "other.crash"', "ZeroDivisionError"),
        ('call = "other.leave"', "SystemExit"),
        ('call = "other.hang", timeout = "0.05s"', "timed out"),
        ('call = "other.absent"', "no action"),
        ('call = "ceremonies.run", arguments = { ceremony = "gate" }', "within itself"),
    ):
        home = make(
            hooks=[actions], gate=f'on="before-update"\nfailure="block"\nsteps=[{{{step}}}]'
        )
        with pytest.raises(Refusal, match=why):
            home.emit(BEFORE)
    release.set()
    monkeypatch.setattr(runs, "find", lambda *_: 1 / 0)
    with pytest.raises(Refusal, match="could not run"):
        home.emit(BEFORE)


def test_a_broken_file_is_named_and_silences_no_other(make):
    home = make(diary=DIARY, broken='on = "wakeing"\nsteps = [{ ask = "?" }]')
    home.emit(Event("waking", "1"))
    home.emit(BEFORE)
    assert states(home) == ["done"] and "ceremonies/broken.toml" in home.host.faults["ceremonies"]
    (home.root / "ceremonies" / "wide.toml").write_bytes(DIARY.encode("utf-16"))
    home.emit(Event("waking", "2"))
    assert states(home) == ["done"] * 2 and "wide.toml" in home.host.faults["ceremonies"]
    with pytest.raises(Refusal, match=r"gate\.toml"):
        make(gate=GATE + "]").emit(BEFORE)


def test_conditions_and_values(make, model):
    home = make(
        note="""
        on = "cycle-ended"
        when = { state = ["rejected", "rolled-back"] }
        steps = [
            { name = "worth", ask = "{{ reason }}" },
            { write = "a", text = "{{ worth }}", unless = { worth = "no" } },
            { write = "b", text = "{{ reason }}", when = { worth = "no" } },
        ]"""
    )
    model.script = lambda body: "**No.**"
    for state in ("promoted", "rejected"):
        home.emit(Event("cycle-ended", state, data={"state": state, "reason": "{{ key }}"}))
    assert states(home) == ["skipped", "done"]
    assert (block(home, "a"), block(home, "b")) == ("", "{{ key }}")


def test_the_wards_judge_each_step(make, model):
    seen = []

    def guard(effect):
        if effect.kind == "ceremony":
            seen.append((effect.name, effect.details))
            return Verdict({"2": "ask", "second": "deny"}.get(effect.details["step"], "allow"))
        return None

    home = make(hooks=[guard], diary=DIARY)
    home.emit(Event("waking", "1"))
    home.tick()
    assert states(home) == ["waiting"] and not block(home, "diary")
    home.answer(request(home, "other").id, approved=True)
    home.tick()
    assert block(home, "diary") == "Answer 1." and len(model.requests) == 1
    assert "A ward denied it" in record(home)[0]["reason"]
    assert [name for name, _ in seen] == ["diary.ask", "diary.write", "diary.write", "diary.ask"]
    assert seen[1][1] == {"ceremony": "diary", "step": "2", "block": "diary", "action": ""}


def test_reflection_and_amendment(make, model):
    kinds = []

    def after_call(call):
        kinds.append(call.options["kind"])

    home = make(hooks=[after_call])
    context = home.context("tracker")
    context.act("ceremonies.run", ME, ceremony="reflection")
    assert block(home, "reflections") == "Answer 1."
    waiting = context.act("ceremonies.run", ME, ceremony="amendment")
    assert waiting["request"] == request(home, "scaffold").id and not block(home, "commitments")
    home.answer(waiting["request"], approved=True)
    home.tick()
    assert block(home, "commitments") == "Answer 2."
    model.script = lambda body: "NO CHANGE."
    context.act("ceremonies.run", ME, ceremony="amendment")
    assert states(home) == ["done"] * 3 and kinds == ["reflection", *["ceremony"] * 3]


def test_an_extension_brings_its_own_ceremony(make):
    home = make()
    text = 'values = { label = "" }\nsteps = [{ name = "ok", confirm = "Call it {{ label }}?" }]'
    asked = {"ceremony": "naming", "key": "A", "values": {"label": "calm"}, "declaration": text}
    home.context("tracker").act("ceremonies.run", ME, **asked)
    assert request(home).question.endswith("Call it calm?")
    home.answer(request(home).id, approved=True)
    done = home.context("tracker").act("ceremonies.run", ME, **asked)
    assert (done["state"], done["steps"][0]["result"]) == ("done", "approved")


def test_a_restore_repeats_no_step_and_loses_no_answer(make, model):
    steps = '{name="a", ask="?"}, {confirm="?"}, {write="diary", text="{{a}}", append=true}'
    home = make(diary=f'on = "waking"\nsteps = [{steps}]')
    assert not record(home) and not block(home, "diary")
    saved = home.save()
    home.emit(Event("waking", "1"))
    home.restore(saved)
    home.answer(request(home).id, approved=True)
    home.restore(saved)
    home.emit(Event("waking", "1"))
    assert (states(home), block(home, "diary"), len(model.requests)) == (["done"], "Answer 1.", 1)


def test_forgetting_leaves_the_record_without_its_words(make, model, tmp_path):
    home = make(entities=["wren", "robin"], chat='on = "sleep"\nsteps = [{ ask = "?" }]')
    home.emit(Event("sleep", "1"))
    saved = home.save()
    home.context("ceremonies").forget("wren", "private")
    home.restore(saved)
    home.emit(Event("sleep", "1"))
    assert [one["steps"][0]["result"] for one in record(home)] == [None, "Answer 2."]
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and b"Answer 1." in p.read_bytes()]


def test_an_answer_that_arrives_after_a_forget_is_dropped(make, model):
    home = make(diary=DIARY)
    model.script = lambda body: home.context("ceremonies").forget(ME) or "Secret."
    home.emit(Event("waking", "1"))
    assert [(one["state"], one["steps"]) for one in record(home)] == [("failed", [])]
    assert not block(home, "diary")


def test_a_kill_between_a_write_and_its_record_writes_nothing_twice(make, monkeypatch):
    home, save = make(diary=DIARY), runs.save

    def die(context, before, run, words=None):
        if len(run.steps) == 2:
            raise KeyboardInterrupt
        return save(context, before, run, words)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runs, "save", die)
        home.emit(Event("waking", "1"))
    home.tick()
    assert block(home, "diary") == "Answer 1.\n\nAnswer 1. Answer 2."


def test_the_panels_show_one_entity(make):
    home = make(entities=["wren", "robin"], diary=f'entities = "wren"{DIARY}')
    home.emit(Event("waking", "1"))
    context = home.context("ceremonies")
    declared, recent = lychd_ceremonies.panels(context, "wren")
    assert (declared.rows[0]["when"], recent.rows[0]["state"]) == ("on waking", "done")
    assert [one.rows for one in lychd_ceremonies.panels(context, "robin")] == [[], []]


def test_the_inventory_names_each_trigger(make):
    home = make({"bundled": ["reflection"], "timezone": "Asia/Tokyo"}, gate=GATE)
    assert [*lychd_ceremonies.inventory(home.context("ceremonies"))] == [
        "gate on before-update",
        "gate blocks",
        "reflection at 0 3 * * * (Asia/Tokyo)",
    ]


@pytest.mark.slow
def test_once_across_a_real_kill_and_several_processes(make, model):
    home, reached, killed = make(diary=DIARY), threading.Event(), threading.Event()

    def script(body):
        if (count := len(model.requests)) == 2:
            reached.set()
            killed.wait()
        return f"Answer {count}."

    model.script = script
    argv = home.argv("ceremony", "run", "diary", "--key", "k")
    with subprocess.Popen(argv) as first:
        try:
            while not reached.wait(0.05):
                assert first.poll() is None
            others = [subprocess.Popen(argv) for _ in range(2)]
            home.tick()  # leaves a run alone while its process lives
            assert len(model.requests) == 2
        finally:
            first.kill()
            first.wait()
            killed.set()
    assert [other.wait() for other in others] == [0, 0]
    assert block(home, "diary") == "Answer 1.\n\nAnswer 1. Answer 3."
    assert (states(home), len(model.requests)) == (["done"], 3)


@pytest.mark.slow
def test_the_commands(make, model):
    home = make(gate=GATE)
    listed = {one["name"]: one for one in home.json("ceremony", "list")["ceremonies"]}
    assert listed["gate"]["blocking"] and not listed["amendment"]["active"]
    plan = home.run("ceremony", "run", "amendment", "--dry-run", "--set", "block=voice")
    assert 'your block "voice"' in plan and "depends on proposal" in plan
    assert not model.requests and not record(home)
    waiting = home.json("ceremony", "run", "gate", code=3)
    home.run("approve", waiting["request"])
    assert "Answer 1." in home.run("ceremony", "show", waiting["id"])
    assert [one["state"] for one in home.json("ceremony", "log")["runs"]] == ["done"]
    assert "no `typo`" in home.run("ceremony", "run", "gate", "--set", "typo=1", code=1)
    assert "broken.toml" in make(broken="steps = 1").run("ceremony", "list", code=1)
