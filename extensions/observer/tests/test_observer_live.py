"""What is recorded as the entity runs, and what is left when it is forgotten."""

import copy
import random
import time

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

import lychd_observer as observer
from lychd.api import Call, Event, Reply
from lychd.api.testing import TrialHome
from lychd_observer import Observed


@pytest.fixture
def home(tmp_path):
    home = TrialHome(tmp_path, ["observer"], ["ash", "elm"])
    yield home
    assert not home.host.faults


def call(home, texts, reply, thread="main", prompt="Be kind.", notes=None, ago=0, **options):
    said = [
        one if isinstance(one, dict) else {"role": ("user", "assistant")[n % 2], "content": one}
        for n, one in enumerate(texts)
    ]
    body = {"messages": [{"role": "system", "content": prompt}, *said]}
    made = Call("ash", body, thread, "gateway", options, notes or {}, time=time.time() - ago)
    before = copy.deepcopy(made)
    home.host.each("after_call", call=made, reply=Reply(reply) if isinstance(reply, str) else reply)
    assert made == before


def events(home, entity="ash"):
    return [*observer.events(home.context("observer"), entity)]


def texts(home):
    return [one.text for one in events(home)]


def test_history_that_is_sent_again_is_recorded_once(home):
    call(home, ["yes"], "ok")
    call(home, ["yes", "ok", "yes"], "fine")
    call(home, ["yes", "ok", "yes"], "again")  # regenerated
    call(home, ["yes", "again", "bye"], "bye now")  # the client has dropped the start
    assert texts(home) == ["yes", "ok", "yes", "fine", "again", "bye", "bye now"]
    assert events(home, "elm") == []


def test_a_retry_is_not_a_repeat_but_a_repeat_is(home):
    call(home, ["yes"], Reply(error="down"))
    call(home, ["yes", {"role": "user", "content": "there?"}], "ok")
    call(home, ["yes"], "ok")
    call(home, ["yes"], "ok")
    assert texts(home) == ["yes", "down", "there?", "ok", "yes", "ok", "yes", "ok"]


def test_a_forgotten_thread_does_not_come_back_with_the_clients_history(home):
    call(home, ["secret"], "noted")
    home.context("observer").forget("ash", "main")
    call(home, ["secret", "noted", "hello"], "hi")
    assert texts(home) == ["hello", "hi"]


def test_an_exchange_has_its_circumstances(home):
    memory = {"mode": "local-continuity", "events": ["x"]}
    notes = {"scaffold": {"level": 0}, "memory": memory}
    reply = Reply("No.", model="small", seconds=1.5)
    call(
        home,
        ["Agree!"],
        reply,
        notes=notes,
        perturbation="closure",
        run="7",
        private="Yes",
        speaker="Zoë",
    )
    asked, retrieval, answer = events(home)
    assert (asked.kind, asked.speaker, asked.private) == ("perturbation", "Zoë", True)
    assert (retrieval.kind, answer.kind) == ("retrieval", "message")
    assert answer.time - asked.time == pytest.approx(1.5)
    wanted = {"model": "small", "seconds": 1.5, "scaffold": 0, "memory": memory, "run": "7"}
    assert answer.data == answer.data | wanted | {"perturbation": "closure"}
    call(home, ["And now?"], "Still no.")
    assert observer.private_threads(home.context("observer"), "ash") == {"main"}


def test_tools_bots_and_role_shifts(home):
    used = [{"id": "c", "function": {"name": "clock", "arguments": "{}"}}]
    call(home, ["Time?"], Reply(tool_calls=used), speaker="elm")
    history = ["Time?", {"role": "assistant", "content": None, "tool_calls": used}]
    call(home, [*history, {"role": "tool", "content": "noon"}], "", prompt="Be a pirate.")
    assert [(one.role, one.kind) for one in events(home)] == [
        ("user", "bot"), ("entity", "tool"), ("system", "tool"),
        ("system", "role-shift"), ("system", "tool"), ("entity", "silence"),
    ]  # fmt: skip
    assert {"clock({})", "noon"} < {*texts(home)}


def test_each_silence_is_recorded_once_and_idle_when_all_are_silent(home):
    def quiet():
        home.tick()
        home.tick()
        return [(one.kind, one.thread) for one in events(home) if one.role == "system"]

    call(home, ["a"], "b", "old", ago=9000)
    call(home, ["a"], "b", "new")
    assert quiet() == [("silence", "old")]
    call(home, ["c"], "d", "new", ago=2000)
    assert quiet() == [("silence", "old"), ("silence", "new"), ("idle", "lychd")]


def test_updates_and_rejections_are_recorded_once_for_each_entity(home):
    for cycle, state in [(1, "promoted"), (1, "promoted"), (2, "rejected"), (3, "stale")]:
        data = {"cycle": cycle, "state": state, "summary": "v2", "reason": "A test failed."}
        home.emit(Event("cycle-ended", str(cycle), data=data))
    assert [one.kind for one in events(home, "elm")] == ["update", "rejection"]
    assert texts(home)[1] == "The update in cycle 2 was rejected. v2 A test failed."


def test_events_over_http_and_from_another_extension(home):
    app = Starlette(routes=home.host.call("observer", "routes"))

    async def as_ash(scope, receive, send):
        await app(scope | {"state": {"entity": "ash"}}, receive, send)

    post, one = TestClient(as_ash).post, {"id": "1", "role": "user", "text": "Hello"}
    assert [post("/events", json=one).json()["added"] for _ in range(2)] == [1, 0]
    assert post("/events", json=[one | {"id": "2"}, one | {"text": "?"}]).status_code == 409
    assert post("/events", json=one | {"entity": "elm"}).status_code == 400
    assert post("/events", content=b"\xff").status_code == 400
    assert post("/events", content=b" " * (9 << 20)).status_code == 413
    home.context("wards").act("observer.record", "ash", kind="reflection", text="Hm.")
    assert (texts(home), events(home, "elm")) == (["Hello", "Hm."], [])
    (panel,) = home.host.call("observer", "panels", entity="ash")
    assert [row["kind"] for row in panel.rows] == ["reflection", "message"]


def on_disk(home):
    return b"".join(path.read_bytes() for path in home.host.state.path.parent.iterdir())


def test_what_is_forgotten_is_gone_from_the_file_and_stays_gone_after_a_restore(home):
    context, dice = home.context("observer"), random.Random(1)
    threads = [f"thread{n}x" for n in range(8)]
    chosen = [dice.choice(threads) for _ in range(3000)]
    said = [Observed("ash", name, "user", f"{name} " * dice.randrange(1, 40)) for name in chosen]
    observer.record(context, [*said, Observed("elm", threads[-1], "user", "stays")])
    saved = home.save()
    for name in threads[:-1]:
        assert name.encode() in on_disk(home)
        context.forget("ash", name)
        assert name.encode() not in on_disk(home)
    home.restore(saved)
    assert {one.thread for one in events(home)} == {threads[-1]}
    assert [name for name in threads if name.encode() in on_disk(home)] == threads[-1:]
    context.forget("ash")
    assert (events(home), len(events(home, "elm"))) == ([], 1)


@pytest.mark.parametrize(
    "harm",
    [
        "DELETE FROM observer_events WHERE position = 77",
        "UPDATE observer_events SET text = substr(text, 1, 3)",
        "DELETE FROM observer_threads",
        "DELETE FROM observer_events; DELETE FROM observer_count",
    ],
)
def test_the_inventory_ignores_new_events_and_sees_lost_ones(home, harm):
    context = home.context("observer")
    observer.record(context, [Observed("ash", name, "user", "Hello") for name in "ab"])
    before = home.host.call("observer", "inventory")
    observer.record(context, [Observed("elm", "a", "user", "Hello") for _ in range(100)])
    context.forget("ash", "a")
    assert before["events"] and home.host.call("observer", "inventory") == before
    context.reading().executescript(harm)
    assert home.host.call("observer", "inventory") != before
