"""What passes between a model and its caller, however the model's server cuts it up."""

import json
import sys
from pathlib import Path
from types import ModuleType

import httpx2
import pytest

from lychd.api import Call, LychdError, Refusal, Verdict, hook
from lychd.api.testing import ScriptedModel, TrialHome
from lychd.gateway import messages, passage, streams
from lychd.gateway.passage import Passage
from lychd_wards import versions

HI = [{"role": "user", "content": "Hi."}]
KEY = "sk-key/of-the-model"
DONE = b"data: [DONE]\n\n"


class Watcher(ModuleType):
    """An extension that denies whatever has "bad" in it."""

    def __init__(self):
        super().__init__("watcher")
        self.__file__, self.effects, self.replies, self.holds = __file__, [], [], lambda: False

        @hook
        def guard(effect):
            self.effects.append(effect)
            return Verdict("deny", "No.") if "bad" in f"{effect.name} {effect.details}" else None

        @hook
        def holds_text():
            return self.holds()

        @hook
        def after_call(reply):
            self.replies.append(reply)

        self.guard, self.holds_text, self.after_call = guard, holds_text, after_call


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as running:
        yield running


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    (made := tmp_path_factory.mktemp("home")).joinpath("key").write_text(f"{KEY}\r\n")
    return made


@pytest.fixture
def watcher(monkeypatch):
    monkeypatch.setitem(sys.modules, "watcher", made := Watcher())
    return made


@pytest.fixture
def home(root, model, watcher):
    def make(*enable):
        settings = model.settings | {"key": {"file": "key"}}
        return TrialHome(root, enable, modules={"watcher": watcher}, model=settings)

    return make


def carried(home, raw, status=200, size=7):
    """What the caller is sent for these bytes of the server's."""
    one = Passage(home.host, Call("default", {"messages": HI}))
    one.begin(1)
    kind = "text/event-stream" if b"data:" in raw else "application/json"
    one.receive(httpx2.Response(status, headers={"content-type": kind}))
    return b"".join(one.feed(raw[n : n + size]) for n in range(0, len(raw), size)) + one.finish()


def event(delta, index=0, **choice):
    chunk = {"id": "a", "choices": [{"index": index, "delta": delta, **choice}]}
    return f"data: {json.dumps(chunk)}\n\n".encode()


def call(arguments, name=None, **keys):
    return event({"tool_calls": [{"function": {"name": name, "arguments": arguments}, **keys}]})


def choices(sent):
    """The messages that a client would put together, by index, with their endings."""
    found = {}
    for line in sent.removesuffix(DONE).split(b"\n\n")[:-1]:
        for choice in json.loads(line[5:])["choices"]:
            ending = {"ending": choice["finish_reason"]}
            messages.add(found.setdefault(choice["index"], {}), choice["delta"] | ending)
    return found


END = event({}, finish_reason="tool_calls")


@pytest.mark.parametrize(
    "raw",
    [
        b'{"choices":[ {"message":{"content":"bad \xc3\xa9"}} ], "new": 1.10}',
        b"<html>",
        b": hello\r\n\r\nevent: x\r\ndata:{}\r\n\r\ndata: ?\n\n"
        + call("{", "bad")
        + DONE
        + b"more",
        event({"content": "cut"}) + b"data: {",
    ],
)
def test_with_no_extension_every_byte_passes(home, raw):
    assert carried(home(), raw) == raw == carried(home(), raw, 429)


@pytest.mark.parametrize("enable", [[], ["watcher"]])
def test_no_error_shows_the_key(home, watcher, enable):
    error = json.dumps({"error": {"message": f"Wrong key: {KEY}"}}).encode()
    streamed = b"data: " + error + b"\n\n"
    for raw, status in [
        (error, 401),
        (error, 200),
        (error.replace(b"/", b"\\/"), 400),
        (streamed, 200),
        (b"error: " + error + b"\n\n" + streamed, 200),
    ]:
        sent = carried(home(*enable), raw, status)
        assert b"Wrong key: [key]" in sent and b"of-the-model" not in sent
    assert all("Wrong key: [key]" in reply.error for reply in watcher.replies)


@pytest.mark.parametrize(
    "raw",
    [
        call("", "a", index=0, id="1") + call("", "b", index=1, id="2")
        + call('{"x": "b', index=0) + call("{}", index=1) + call('ad"}', index=0) + END,
        call('{"x": "b', "a", id="1") + call('ad"}') + call("{}", "b", id="2") + END,
        call("{}", "bad", index=0, id="1") + call("{", "b", index=0, id="2") + call("}", "b") + END,
        call("{}", "ba", index=0) + call("{}", "b", index=1, id="2") + END + call("", "d", index=0),
        call({"x": "bad"}, "a", index=0) + call("{}", "b", index=5, id="2") + END,
        call("{}", "a ", index=0) + call("{}", "b", index=1, id="2") + END,
    ],
    ids=["interleaved", "no index", "one index", "after the end", "no text", "odd name"],
)  # fmt: skip
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_tool_call_is_judged_whole_and_the_others_pass(home, raw, newline):
    sent = carried(home("watcher"), (raw + DONE).replace(b"\n", newline))
    (message,) = choices(sent.replace(b"\r\n", b"\n")).values()
    assert message["tool_calls"] == [
        {"index": 0, "id": "2", "function": {"name": "b", "arguments": "{}"}}
    ]
    assert "LychD withheld" in message["content"] and message["ending"] == "tool_calls"


@pytest.mark.parametrize(
    "raw",
    [
        call("{}", "a", index=0),
        call("{}", "a", index=0) + b"data: nonsense\n\n" + END + DONE,
        b'{"choices": [{"text": "bad"}]}',
        b'{"choices": [{"message": {"tool_calls": "bad"}}]}',
        b"<html>",
    ],
)
def test_what_cannot_be_judged_does_not_pass(home, raw):
    with pytest.raises(LychdError, match=r"broke off|cannot judge"):
        carried(home("watcher"), raw)


@pytest.mark.parametrize("text", ["{", '{"a": 1, "a": 2}', '{"a": NaN}', "[]", '{"a": "\\ud800"}'])
def test_arguments_of_no_certain_meaning_are_marked(text):
    assert messages.tool({"function": {"name": "a", "arguments": text}})[1] == {"unreadable": text}


def test_text_flows_unless_a_guard_holds_it_or_fails(home, watcher):
    pieces = [event({"content": one}, logprobs={"content": [one]}) for one in ("ba", "d!")]
    raw = b"".join(pieces) + event({}, finish_reason="stop") + DONE
    assert choices(carried(home("watcher"), raw)) == {0: {"content": "bad!", "ending": "stop"}}
    for watcher.holds in (lambda: True, lambda: 1 / 0):
        sent = carried(home("watcher"), raw)
        assert b'"ba' not in sent and choices(sent)[0]["ending"] == "content_filter"
    sent = carried(home("watcher"), raw.replace(b"ba", b"goo"))
    assert choices(sent) == {0: {"content": "good!", "ending": "stop"}} and b'"goo", "d!"' in sent


def test_withheld_text_is_not_repeated_in_a_field_beside_the_choices(home, watcher):
    watcher.holds, usage = lambda: True, {"total_tokens": 3}
    beside = {"id": "a", "usage": usage, "__verbose": {"content": "bad"}}
    whole = json.dumps(beside | {"choices": [{"message": {"content": "bad"}}]}).encode()
    piece = {"choices": [{"delta": {"content": "bad"}, "finish_reason": "stop"}]}
    streamed = b"".join(map(streams.event_of, (beside | piece, beside))) + DONE
    for raw in (whole, streamed):
        sent = carried(home("watcher"), raw)
        assert b"bad" not in sent and json.dumps(usage).encode() in sent
    assert b"__verbose" in carried(home("watcher"), whole.replace(b"bad", b"good"))


@pytest.mark.parametrize("stream", [False, True])
def test_each_choice_each_text_and_the_older_form_of_a_call(home, model, watcher, stream):
    said = [
        {"content": "Fine.", "reasoning_content": "Rather bad."},
        {"function_call": {"name": "a", "arguments": '{"x": "so bad"}'}},
        model.calling(("bad", {})),
    ]
    model.script, watcher.holds = lambda body: said.pop(0), lambda: True
    reply = home("watcher").context("x").chat("default", HI, n=3, stream=stream)
    assert reply.text == "Fine." and watcher.replies == [reply]
    assert [effect.name for effect, _ in reply.withheld] == ["reasoning_content", "a", "bad"]
    assert reply.withheld[1][0].details == {"arguments": {"x": "so bad"}}


def test_a_call_with_no_answer_raises_and_is_heard_of(home, model, watcher, monkeypatch):
    watched = home("watcher")
    with pytest.raises(Refusal, match=r"did not call the model\. No\."):
        watched.context("bad").chat("default", HI)
    model.script = lambda body: 1 / 0
    with pytest.raises(LychdError, match=r"\(500\): ZeroDivisionError"):
        watched.context("x").chat("default", HI)
    model.script = lambda body: "Long." * 100
    monkeypatch.setattr(passage, "LONGEST_ANSWER", 100)
    with pytest.raises(LychdError, match="over the limit"):
        watched.context("x").chat("default", HI)
    assert len(watcher.replies) == 3 and all(reply.error for reply in watcher.replies)


def test_the_ward_in_the_manual_passes_its_examples():
    manual = (Path(__file__).parents[1] / "docs/wards.md").read_text()
    assert versions.read("it", manual.split("```")[1].removeprefix("toml")).mistake == ""
