"""A home with entities, and its running gateway."""

import os
from types import SimpleNamespace

import httpx2
import openai
import tomlkit

from lychd.api.testing import TrialHome
from lychd_base import files
from residents import Resident
from sites import free_port

HI = [{"role": "user", "content": "Hi."}]
WARD = """
    deny = [{ kind = "tool", name = "rm" }, { kind = "text", where.text.contains = "swordfish" }]
    ask = [{ kind = "tool", name = "mail" }]
    must_allow = [{ kind = "tool", name = "ls" }]
    must_deny = [{ kind = "tool", name = "rm" }]
"""
# Writes down what it hears of, and offers a route.
WITNESS = """
import json

from starlette.responses import JSONResponse
from starlette.routing import Route

from lychd.api import hook


def note(context, **heard):
    with (context.home / "heard").open("a") as file:
        file.write(json.dumps(heard) + "\\n")


@hook
def routes():
    return [Route("/who", lambda request: JSONResponse(request.state.entity))]


@hook
def on_event(context, event):
    note(context, event=event.name, key=event.key)


@hook
def tick(context):
    (context.home / "ticked").touch()


@hook
def after_call(context, call, reply):
    heard = {"entity": call.entity, "thread": call.thread, "options": call.options}
    note(context, **heard, text=reply.text, error=reply.error)
"""


class Gateway(TrialHome):
    def __init__(self, root, model):
        super().__init__(root)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.codex = {"vessel": {"listen": f"127.0.0.1:{self.port}"}, "entity": {"model": model}}
        self.configure()
        installed = root / "installed"
        files.write(installed / "witness.py", WITNESS)
        files.write(installed / "witness-1.dist-info/METADATA", "Name: witness\nVersion: 1\n")
        files.write(
            installed / "witness-1.dist-info/entry_points.txt", "[lychd]\nwitness=witness\n"
        )
        env = os.environ | {"PYTHONPATH": str(installed)}
        self.resident = Resident(SimpleNamespace(root=root, argv=self.argv, env=env))
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=120)

    def configure(self, **tables):
        for name, table in tables.items():
            self.codex[name] = self.codex.get(name, {}) | table
        files.write(self.root / "codex.toml", tomlkit.dumps(self.codex))

    def start(self):
        self.token = self.run("token").strip()
        self.http.headers["Authorization"] = f"Bearer {self.token}"
        self.resident.start()
        return self

    def post(self, headers=None, **body):
        body = {"messages": HI, **body}
        return self.http.post("/chat/completions", json=body, headers=headers)

    def official(self):
        direct = openai.DefaultHttpxClient(trust_env=False)
        return openai.OpenAI(
            base_url=self.url, api_key=self.token, max_retries=0, http_client=direct
        )
