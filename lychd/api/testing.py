"""For an extension's own tests: a home, and a model on loopback that says what it is told to."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import tomlkit

from lychd.entity.context import Context
from lychd.entity.host import Host
from lychd.entity.loading import Found
from lychd.entity.records import Event
from lychd.gateway.scripted import ScriptedModel
from lychd.home import Home
from lychd_base import files
from lychd_snapshots.sqlite import backup

__all__ = ["ScriptedModel", "TrialHome"]


class TrialHome:
    """A home with no body. `entity` are further keys of the Codex's [entity].

    `modules` are extensions that need not be installed; commands do not see those.
    """

    def __init__(
        self,
        root: Path,
        enable: Sequence[str] = (),
        entities: Sequence[str] = (),
        modules: Mapping[str, ModuleType] | None = None,
        **entity: Any,
    ) -> None:
        self.root = root
        codex = {
            "entity": {"enable": list(enable), **entity},
            "entities": {name: {} for name in entities},
        }
        files.write(root / "codex.toml", tomlkit.dumps(codex))
        self.host = Host(Home(root))
        self.host.found |= {name: Found(one.__name__) for name, one in (modules or {}).items()}

    def context(self, extension: str) -> Context:
        return self.host.context(extension)

    def emit(self, event: Event) -> None:
        self.host.emit(event)

    def tick(self) -> None:
        self.host.tick()

    def answer(self, request: str, *, approved: bool) -> None:
        self.host.answer(request, approved=approved)

    def save(self) -> Path:
        """A copy of the state, as a Save Point has it."""
        backup(self.host.state.path, saved := files.staging(self.root / "saved.db"))
        return saved

    def restore(self, saved: Path) -> None:
        self.host.state.restore(saved)

    def argv(self, *args: object) -> list[str]:
        return [sys.executable, "-m", "lychd", "--home", str(self.root), *map(str, args)]

    def run(self, *args: object, code: int = 0, stdin: str = "") -> str:
        """What the real command says, on stdout and then stderr."""
        done = self._run(args, code, stdin)
        return done.stdout + done.stderr

    def json(self, *args: object, code: int = 0, stdin: str = "") -> Any:
        return json.loads(self._run((*args, "--json"), code, stdin).stdout)

    def _run(
        self, args: Sequence[object], code: int, stdin: str
    ) -> "subprocess.CompletedProcess[str]":
        done = subprocess.run(self.argv(*args), input=stdin, capture_output=True, text=True)
        assert done.returncode == code and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done
