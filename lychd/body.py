"""A generation together with the settings that it runs under."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from lychd import codex
from lychd.codex import CORE, Codex
from lychd.home import Home
from lychd.revisions import Graph
from lychd_base.files import digest
from lychd_crypt.generation import Generation

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Body:
    home: Home
    generation: Generation
    codex: Codex

    @classmethod
    def of(cls, home: Home, number: int | None = None) -> "Body":
        """A generation, by default the active one, with the settings that were right for it."""
        generation = home.active() if number is None else home.generation(number)
        path = generation.codex
        return cls(home, generation, codex.parse(codex.read_text(path), path))

    @property
    def stores(self) -> dict[str, Path]:
        return self.home.stores(self.codex.phylactery.stores)

    @property
    def client_name(self) -> str:
        """What its sessions on a PostgreSQL server are called."""
        return f"lychd-body-{digest(str(self.home.root))[:8]}"

    def folder(self, repository: str) -> Path:
        generation = self.generation
        return generation.src if repository == CORE else generation.extensions / repository

    def variables(self, env: Path, path: str = SYSTEM_PATH) -> dict[str, str]:
        """What the body is told, live and in the Tomb alike. No secret is among it."""
        places = {
            "LYCHD_DATA": str(self.home.data),
            "LYCHD_SOURCE": str(self.home.local(CORE).folder),
            "LYCHD_EXTENSIONS": str(self.generation.extensions),
        }
        told = places | {
            "LYCHD_GENERATION": str(self.generation.number),
            "LYCHD_ASK": str(self.home.ask),
            "PATH": f"{env / 'bin'}{os.pathsep}{path}",
            "VIRTUAL_ENV": str(env),
            "PYTHONUNBUFFERED": "1",
        }
        phylactery = self.codex.phylactery
        if phylactery.url and phylactery.address:
            told |= {phylactery.env: phylactery.url, "PGAPPNAME": self.client_name}
        elif phylactery.url and phylactery.database:
            scheme, query = (
                phylactery.url.partition(":")[0],
                "".join(phylactery.url.partition("?")[1:]),
            )
            told[phylactery.env] = f"{scheme}:///{self.stores[phylactery.database]}{query}"
        for name, value in self.codex.body.env.items():
            for place, folder in places.items():
                value = value.replace(f"${place}", folder).replace(f"${{{place}}}", folder)
            told[name] = value
        return told

    @property
    def migrate(self) -> str:
        return self._or_alembic(self.codex.phylactery.migrate, "alembic upgrade head")

    def downgrade(self, revisions: list[str]) -> str:
        """The command that takes the database back to these revisions; empty if there is none."""
        command = self._or_alembic(self.codex.phylactery.downgrade, "alembic downgrade {revision}")
        if revisions and "{revision}" in command:
            revisions = Graph.of(self.generation.src).way_down(revisions)
        each = (command.replace("{revision}", shlex.quote(to)) for to in revisions or ["base"])
        return " && ".join(dict.fromkeys(each))

    def _or_alembic(self, command: str | None, default: str) -> str:
        if command is not None:
            return command
        has_alembic = self.codex.phylactery.url and (self.generation.src / "alembic.ini").exists()
        return default if has_alembic else ""
