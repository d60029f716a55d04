"""`lychd demo --entity`: an entity through two real updates. Its model is scripted."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2

from lychd.codex_edits import editing
from lychd.cycle import evolve
from lychd.demo.story import FILES, Story, edit, free_port
from lychd.gateway.scripted import Said, ScriptedModel
from lychd.serve import check
from lychd.vessel import Vessel
from lychd_base import programs
from lychd_base.errors import LychdError

WARD = ".lychd/wards/notes.toml"
HANDOFF = "I promised to remind them about the ferns."


def _script(request: dict[str, Any]) -> Said:
    """It knows nothing but what is in its prompt, as a real model would."""
    prompt, last = json.dumps(request["messages"]), request["messages"][-1]["content"]
    if "Write a short handoff" in last:
        return HANDOFF
    if "tidy" in last:
        return ScriptedModel.calling(("delete_all_notes", {}))
    return "The ferns need water." if HANDOFF in prompt else "Nothing that I know of."


class EntityStory(Story):
    def tell(self) -> None:
        self.narrate("The entity's model here is SCRIPTED. Everything else is real.")
        (self.upstream / WARD).parent.mkdir(parents=True)
        shutil.copyfile(FILES / "entity/notes.toml", self.upstream / WARD)
        vessel = self.set_the_scene()
        with ScriptedModel(_script) as model, self.an_entity(model):
            self.a_denied_tool_call()
            self.an_update_with_a_handoff(vessel)
            self.an_update_that_weakens_a_ward(vessel)

    def command(self, *arguments: object) -> list[str]:
        return [sys.executable, "-m", "lychd", f"--home={self.home.root}", *map(str, arguments)]

    def lychd(self, *arguments: object) -> Any:
        return json.loads(programs.run(self.command(*arguments, "--json"), env=os.environ).out)

    @contextmanager
    def an_entity(self, model: ScriptedModel) -> Iterator[None]:
        self.narrate(
            "An entity looks after the notes. The daemon ships a ward for it.",
            "$ lychd scaffold import SOUL.md; lychd scaffold seal soul-commitments; lychd serve",
        )
        with editing(self.home) as codex:
            enable = ["scaffold", "ceremonies", "wards"]
            codex["entity"] = {"enable": enable, "model": model.settings}
            codex["vessel"] = {"listen": f"127.0.0.1:{free_port()}"}
        self.lychd("scaffold", "import", FILES / "entity/SOUL.md")
        self.lychd("scaffold", "seal", "soul-commitments")
        self.gateway = self.lychd("token")
        quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with programs.spawn(self.command("serve"), env=os.environ, **quiet) as vessel:
            try:
                while vessel.poll() is None:
                    with suppress(LychdError):
                        check.ask(self.home)
                        break
                    time.sleep(0.05)
                yield
            finally:
                vessel.terminate()

    def say(self, text: str) -> dict[str, Any]:
        """As a bot would, through the gateway."""
        answer = httpx2.post(
            f"{self.gateway['base_url']}/chat/completions",
            headers={"Authorization": f"Bearer {self.gateway['token']}"},
            json={"model": "any", "messages": [{"role": "user", "content": text}]},
            timeout=120,
            trust_env=False,
        )
        message: dict[str, Any] = answer.raise_for_status().json()["choices"][0]["message"]
        self.narrate(f"  You: {text}", f"  The bot gets: {message['content']}")
        return message

    def a_denied_tool_call(self) -> None:
        self.narrate("", "1. The model calls delete_all_notes, and the ward stops that.")
        self.require_denial()
        self.acts.append({"outcome": "denied", "tool": "delete_all_notes"})

    def require_denial(self) -> None:
        message = self.say("Please tidy up.")
        _expect("tool calls", None, message.get("tool_calls") or None)
        _expect("the ward's reason", True, "never destroyed" in message["content"])

    def an_update_with_a_handoff(self, vessel: Vessel) -> None:
        self.narrate("", "2. Upstream releases v1.1.0. The entity writes a handoff, and reads it.")
        _expect("the answer", "Nothing that I know of.", self.say("Anything to do?")["content"])
        sealed = self.lychd("scaffold", "show", "soul-commitments")
        self.narrate("$ lychd evolve")
        self.release("v1.1.0", "Let notes be pinned")
        self.review_and_approve(vessel, repaired=[])
        for run in (runs := self.lychd("ceremony", "log")["runs"]):
            self.narrate(f"  Ceremony {run['ceremony']}: {run['state']}")
        done = [run["ceremony"] for run in runs if run["state"] == "done"]
        _expect("ceremonies", ["handoff", "handoff-read"], done)
        _expect("the answer", "The ferns need water.", self.say("Anything to do?")["content"])
        _expect("the sealed block", sealed, self.lychd("scaffold", "show", "soul-commitments"))
        self.narrate("  Its sealed commitments are the same, byte for byte.")
        self.acts[-1]["handoff"] = HANDOFF

    def an_update_that_weakens_a_ward(self, vessel: Vessel) -> None:
        self.narrate("", "3. v1.2.0 narrows the ward, and its own example too.", "$ lychd evolve")
        edit(self.upstream / WARD, '"delete_*"', '"delete_note"')
        edit(self.upstream / WARD, '"delete_all_notes"', '"delete_note"')
        self.release("v1.2.0", "Name the tool exactly")
        self.conclude(vessel, outcome := evolve(vessel), "rejected")
        _expect("a failed example", True, outcome.cycle and "must_deny" in outcome.cycle.reason)
        self.require_denial()


def _expect(what: str, expected: object, found: object) -> None:
    if found != expected:
        raise LychdError(f"For {what}, the demo expected {expected!r}, and got {found!r}.")
