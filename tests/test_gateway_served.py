"""The gateway as a bot meets it: through `lychd serve`, and `lychd talk`."""

import json
import os
import pty
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import httpx2
import openai
import psutil
import pytest

import small_model
from gateways import HI, WARD, Gateway
from lychd.api.testing import ScriptedModel
from lychd.serve.schedule import Schedule
from lychd_base import files
from residents import Inbox, Resident, served
from sites import commit, eventually, free_port

slow = pytest.mark.slow


@pytest.fixture
def model():
    with ScriptedModel() as running:
        yield running


@pytest.fixture
def gateway(tmp_path, model):
    made = Gateway(tmp_path, model.settings)
    yield made
    made.resident.close()


def heard(gateway):
    return [*map(json.loads, (gateway.root / "heard").read_text().splitlines())]


def children(gateway):
    return psutil.Process(gateway.resident.process.pid).children()


@contextmanager
def held_up(model):
    """The model answers only afterwards."""
    asked, go = threading.Event(), threading.Event()
    model.script = lambda body: asked.set() or (go.wait(120) and "At last.")
    try:
        yield asked
    finally:
        go.set()


@slow
def test_only_a_token_gets_through_and_with_no_extension_nothing_is_changed(gateway, model):
    gateway.start()
    assert (gateway.root / "entity/default.token").stat().st_mode & 0o777 == 0o600
    for given in (b"", b"Bearer", b"Bearer wrong", b"Bearer \xff", gateway.token.encode()):
        assert gateway.post({"Authorization": given}).status_code == 401
    assert not model.requests

    for stream in (False, True):
        body = {"messages": HI, "model": "scripted", "stream": stream, "novel": {"é": [1.5, None]}}
        direct = gateway.http.post(f"{model.settings['url']}/chat/completions", json=body)
        assert gateway.post(**body | {"model": "dearer"}).content == direct.content
        assert model.requests[-2:] == [body, body]
    assert gateway.http.get("/models").json()["data"][0]["id"] == "scripted"
    model.script = lambda body: 1 / 0
    assert (failed := gateway.post()).status_code == 500 and "ZeroDivision" in failed.text

    for raw in (b"", b"[]", b'{"messages": ["a"]}', b"\xff", b"[" * 100_000):
        assert gateway.http.post("/chat/completions", content=raw).status_code == 400
    with socket.create_connection(("127.0.0.1", gateway.port)) as halfway:
        head = f"Host: a\r\nAuthorization: Bearer {gateway.token}\r\nContent-Length: 9"
        halfway.sendall(f"POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n\r\n{{".encode())
    assert gateway.http.post("/chat/completions", content=bytes(33 << 20)).status_code == 413
    gateway.resident.stop()


def test_traffic_starts_no_round(gateway):
    journal, schedule = gateway.host.journal, Schedule(gateway.host.home)
    schedule.ended(schedule.orders(None), 0)
    schedule.not_before = 0
    journal.log(None, "wards:deny", "tool rm")
    assert schedule.orders(None) is None
    gateway.context("wards").ask("a", "default", "May I?")
    assert schedule.orders(None) and not schedule.orders(None)


@slow
def test_the_official_client_talks_to_a_real_model(gateway):
    files.write(gateway.root / "wards/own.toml", WARD)
    asked = {
        "model": "any",
        "messages": [{"role": "user", "content": "What is the capital of France?"}],
        "temperature": 0,
        "max_tokens": 12,
    }
    with small_model.serving() as url:
        gateway.configure(entity={"model": {"url": url, "name": "small"}})
        completions = gateway.start().official().chat.completions
        for enable in ([], ["wards"]):
            gateway.configure(entity={"enable": enable})
            assert "Paris" in completions.create(**asked).choices[0].message.content
            usage = {"include_usage": True}
            chunks = [*completions.create(**asked, stream=True, stream_options=usage)]
            pieces = [one.delta.content for chunk in chunks for one in chunk.choices]
            assert "Paris" in "".join(filter(None, pieces)) and chunks[-1].usage.total_tokens
            assert (len([*filter(None, pieces)]) == 1) == bool(enable)  # the ward holds the text
        with pytest.raises(openai.BadRequestError):
            completions.create(model="any", messages=[{"role": "user", "content": "a b " * 5000}])


@slow
def test_wards_consent_and_notifications_with_the_official_client(gateway, model):
    files.write(gateway.root / "wards/own.toml", WARD)
    model.script = lambda body: model.calling(("rm", {}), ("mail", {"to": "a friend"}), ("ls", {}))

    def passed():
        with gateway.official().chat.completions.stream(model="any", messages=HI) as stream:
            message = stream.get_final_completion().choices[0].message
        return [call.function.name for call in message.tool_calls], message.content

    with Inbox().open() as inbox, ThreadPoolExecutor() as pool:
        (gateway.root / "phone").write_text(inbox.url)
        notify = {"phone": {"file": "phone"}}
        gateway.configure(entity={"enable": ["wards"]}, vessel={"notify": notify})
        gateway.start()
        names, text = passed()
        assert names == ["ls"] and "`lychd approve r1`" in text and "tool rm" in text
        letter = inbox.wait("request r1 needs your consent")
        assert "the tool mail" in letter and "a friend" not in letter
        gateway.run("approve", "r1")
        assert passed()[0] == ["mail", "ls"]

        gateway.configure(vessel={"consent_wait": "5m"})
        waiting = pool.submit(passed)
        inbox.wait("request r2 needs your consent")
        gateway.run("approve", "r2")
        assert waiting.result()[0] == ["mail", "ls"]
    gateway.configure(entity={"enable": ["wrds"]})
    with pytest.raises(openai.PermissionDeniedError, match="wrds does not load"):
        passed()


@slow
def test_entities_extensions_and_a_changing_codex(gateway, model):
    gateway.configure(entity={"enable": ["witness"]})
    gateway.start()
    gateway.post({"X-LychD-Thread": "café".encode(), "X-LychD-Level": "minimal"}, user="ignored")
    gateway.post(user="kim", stream=True)
    first, second = (one for one in heard(gateway) if "thread" in one)
    assert (first["thread"], first["options"]["level"]) == ("café", "minimal")
    assert (second["thread"], second["text"], second["error"]) == ("kim", "Hello.", "")

    (gateway.root / "ada").write_text("\ufeffof-ada\r\n")
    (gateway.root / "none").write_text("\n")
    named = {"ada": "ada", "eve": "none", "lost": "missing"}
    gateway.configure(entities={name: {"token": {"file": file}} for name, file in named.items()})
    ada = {"Authorization": "bearer of-ada"}
    assert gateway.http.get("/witness/who", headers=ada).json() == "ada"
    assert gateway.http.get("/witness/who", headers={"Authorization": ""}).status_code == 401
    assert gateway.post().status_code == 401

    gateway.run("serve", "--check")  # by which the resident has seen that Codex too
    (gateway.root / "codex.toml").write_text("[entity")
    eventually(lambda: "is not valid TOML" in gateway.resident.log)
    for child in children(gateway):
        child.kill()
    eventually(lambda: "the web server ended with status -9" in gateway.resident.log)
    assert gateway.post(ada).is_success
    (gateway.root / "ticked").unlink(missing_ok=True)
    eventually((gateway.root / "ticked").exists)

    gateway.configure(entities={"twin": {"token": {"file": "ada"}}})
    assert gateway.post(ada).status_code == 401
    gateway.resident.stop()
    *wakings, sleep = (one for one in heard(gateway) if "event" in one)
    assert wakings[0] == {"event": "waking", "key": sleep["key"]} and sleep["event"] == "sleep"
    assert "of-ada" not in gateway.resident.log


@slow
def test_a_client_that_hangs_up_and_a_model_that_does(gateway):
    has_left, seen = threading.Event(), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.append(str(self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Content-Length", "9999")
            self.end_headers()
            self.wfile.write(b'data: {"choices": [{"delta": {"content": "So far"}}]}\n\n')
            if body.get("stays") and not self.rfile.read(1):
                has_left.set()

    (gateway.root / "key").write_text("key-of-the-model")
    with served(Handler) as address:
        model = {"url": f"http://{address}/v1/", "name": "m", "key": {"file": "key"}}
        gateway.configure(entity={"enable": ["witness"], "model": model})
        gateway.start()
        with gateway.http.stream(
            "POST", "/chat/completions", json={"messages": HI, "stays": 1}
        ) as it:
            assert "So far" in next(it.iter_lines())
        assert has_left.wait(60)
        (end,) = eventually(lambda: [one for one in heard(gateway) if "error" in one])
        assert (end["text"], end["error"]) == ("So far", "The client hung up.")
        with pytest.raises(openai.APIError, match="did not answer"):
            [*gateway.official().chat.completions.create(model="m", messages=HI, stream=True)]
    assert gateway.post().status_code == 502
    assert "Bearer key-of-the-model" in seen[0] and gateway.token not in seen[0]
    gateway.resident.stop()


@slow
def test_a_port_that_is_taken_a_move_and_the_death_of_the_resident(gateway, model):
    with socket.create_server(("127.0.0.1", gateway.port)):
        gateway.start()
        eventually(lambda: "cannot listen" in gateway.resident.log)
        gateway.run("serve", "--check", code=1)
    eventually(lambda: "no longer so: the gateway is down" in gateway.resident.log)
    with ThreadPoolExecutor() as pool:
        with held_up(model) as asked:
            slowly = pool.submit(gateway.post)
            assert asked.wait(60)
            gateway.configure(vessel={"listen": f"localhost:{(port := free_port())}"})
            eventually(lambda: f":{port}/v1" in gateway.resident.log)
            assert gateway.http.get(f"http://127.0.0.1:{port}/v1/models").is_success
        assert "At last." in slowly.result().text
    left = children(gateway)
    gateway.resident.process.kill()

    def are_gone():
        try:
            return all(not one.is_running() or one.status() == "zombie" for one in left)
        except psutil.NoSuchProcess:
            return False

    assert left and eventually(are_gone)


@slow
def test_an_update_changes_the_wards_and_drops_no_call(shop, model):
    ward, port = ".lychd/wards/tools.toml", free_port()
    resident, answers, is_done = Resident(shop), [], threading.Event()
    model.script = lambda body: model.calling(("rm", {}))
    try:
        resident.start()
        assert "the gateway is at" not in resident.log
        shop.configure("vessel", listen=f"127.0.0.1:{port}", min_age="1d")
        shop.configure("entity", enable=["wards"], model=model.settings)
        eventually(lambda: "the gateway is at" in resident.log)
        headers = {"Authorization": f"Bearer {shop.lychd('token')['token']}"}
        client = httpx2.Client(headers=headers, trust_env=False, timeout=120)

        def ask():
            url = f"http://127.0.0.1:{port}/v1/chat/completions"
            return client.post(url, json={"messages": HI}).json()["choices"][0]["finish_reason"]

        def keep_asking():
            while not is_done.wait(0.05):
                answers.append(ask())

        assert ask() == "tool_calls"
        with ThreadPoolExecutor() as pool:
            asking = pool.submit(keep_asking)
            try:
                commit(shop.upstream, "Add a ward", {ward: WARD})
                assert "adds the ward" in shop.text("evolve", code=3)
                shop.text("approve")
            finally:
                is_done.set()
            asking.result()
        assert (answers[0], ask()) == ("tool_calls", "stop")

        commit(shop.upstream, "Weaken it", {ward: WARD.replace('"rm"', '"mv"')})
        assert "fails the example must_deny 1 (tool rm)" in shop.text("evolve", code=4)
        model.script = lambda body: "swordfish"
        commit(shop.upstream, "Loosen it", {ward: WARD.replace("swordfish", "pike")})
        shop.text("evolve", code=3)
        assert ask() == "content_filter"
        shop.text("approve")
        assert ask() == "stop"
        shop.text("rollback", "1")
        model.script = lambda body: "pike"
        assert ask() == "content_filter"
        eventually(lambda: "Do without the ward" in shop.text("status"))
        resident.stop()
    finally:
        resident.close()


@slow
def test_talk_in_a_pipe_and_at_a_terminal(gateway, model):
    model.script = lambda body: f"{len(body['messages'])}: {body['messages'][-1]['content']}"
    assert gateway.run("talk", stdin="\ufeffone\r\n\r\ntwo \x1b[2J") == "1: one\n3: two \\x1b[2J\n"
    files.write(gateway.root / "wards/own.toml", WARD)
    gateway.configure(entity={"enable": ["wards"]})
    said = gateway.json("talk", "swordfish", "--thread", "t")
    assert "swordfish" not in str(said) and said["replies"][0]["withheld"][0]["decision"] == "deny"
    assert "no entity bo" in gateway.run("talk", "Hi", "--entity", "bo", code=1)

    ours, theirs = pty.openpty()
    with subprocess.Popen(gateway.argv("talk"), stdin=theirs, stdout=theirs) as talking:
        screen = b""
        for awaited, typed in [(rb"> ", b"three\n"), (b"1: three\r\n", b""), (b"> ", b"\x04")]:
            while awaited not in screen:
                screen += os.read(ours, 100)
            screen = screen.partition(awaited)[2]
            os.write(ours, typed)
    assert talking.returncode == 0
