"""The routes and the commands."""

import asyncio

import httpx2
import pytest
from starlette.routing import Router

import lychd_scaffold
from lychd.api.testing import TrialHome
from lychd_scaffold import editing


def test_the_entity_reads_and_edits_over_http(tmp_path):
    context = TrialHome(tmp_path, ["scaffold"]).context("scaffold")
    editing.put(context, "wren", "identity", "I am Wren.", "", protection="sealed")
    editing.put(context, "wren", "rules", "I ask.", "")
    editing.put(context, "robin", "private", "Not Wren's.", "")
    router = Router(lychd_scaffold.routes(context))

    async def as_wren(scope, receive, send):
        await router(scope | {"state": {"entity": "wren"}}, receive, send)

    async def calls():
        transport = httpx2.ASGITransport(as_wren)
        async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            for name, body, status in (
                ("notes", {"text": "Milk."}, 200),
                ("notes", {"text": "Eggs.", "append": True, "revision": 1}, 200),
                ("notes", {"text": "Late.", "revision": 1}, 409),
                ("rules", {"text": "I do not ask."}, 202),
                ("identity", {"text": "I am another."}, 403),
                ("notes", {"text": "x", "author": "magus"}, 400),
                ("notes", ["x"], 400),
                ("a b", {"text": "x"}, 400),
                ("notes", {"text": "x" * (1 << 20)}, 413),
            ):
                assert (await client.put(f"/blocks/{name}", json=body)).status_code == status
            assert (await client.get("/blocks/private")).status_code == 404
            assert (await client.get("/blocks/notes")).json()["revision"] == 2
            return (await client.get("/blocks")).json()["blocks"]

    texts = [block["text"] for block in asyncio.run(calls())]
    assert texts == ["I am Wren.", "I ask.", "Milk.\n\nEggs."]


@pytest.mark.slow
def test_the_commands(tmp_path):
    home = TrialHome(tmp_path, entities=["wren", "robin"])
    (file := tmp_path / "SOUL.md").write_text("# Wren\n\n## Boundaries\n\nI ask first.\n")
    assert "--entity" in home.run("scaffold", "import", file, code=1)

    def scaffold(*args, **more):
        return home.json("scaffold", *args, "--entity", "wren", **more)

    assert scaffold("import", file)["added"] == ["soul", "soul-boundaries"]
    scaffold("seal", "soul")
    assert "unseal" in scaffold("set", "soul", "--text", "Other.", code=1)["hint"]
    scaffold("set", "soul-boundaries", "--file", "/dev/stdin", "--reason", "Why.", stdin="I act.")
    last = scaffold("log", "soul-boundaries")["revisions"][-1]
    assert (last["author"], last["reason"]) == ("magus", "Why.") and "+I act." in last["diff"]
    assert scaffold("revert", "soul-boundaries")["block"]["text"].endswith("I ask first.")
    context = home.context("scaffold")
    assert scaffold("compile") == context.act("scaffold.compile", "wren")
    assert "never cut" in scaffold("compile", "--budget", 2, code=1)["error"]
    request = context.act("scaffold.write", "wren", block="soul-boundaries", text="New.")["request"]
    home.run("approve", request)
    assert scaffold("show", "soul-boundaries")["block"]["text"] == "New."
    assert home.json("scaffold", "list", "--entity", "robin") == {"blocks": []}


def test_a_thread_is_forgotten_however_its_name_is_spelt(tmp_path):
    context = TrialHome(tmp_path, ["scaffold"]).context("scaffold")
    router = Router(lychd_scaffold.routes(context))

    async def as_wren(scope, receive, send):
        await router(scope | {"state": {"entity": "wren"}}, receive, send)

    for thread in ("Zo\u00eb", "Zoe\u0308"):
        client = httpx2.AsyncClient(transport=httpx2.ASGITransport(as_wren))
        edit = {"json": {"text": "A secret."}, "headers": {"X-LychD-Thread": thread.encode()}}
        assert asyncio.run(client.put("http://127.0.0.1/blocks/notes", **edit)).status_code == 200

        context.forget("wren", thread)

        assert context.act("scaffold.read", "wren", block="notes") == ""
