"""Results that need not be got again."""

import json
import time
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from lychd.body import Body
from lychd.records import WHOLE, Rehearsal
from lychd.verify.runs import Outcomes, Run, command
from lychd_base import files

HOURS_VALID = 24  # tests also start failing as time passes


def _conditions(body: Body) -> str:
    """All but the code that can change a test's outcome."""
    codex = body.codex
    commands = [command(body, name) for name in body.generation.manifest.sources]
    return files.digest(codex.tomb.model_dump(), codex.body.test_services, codex.body.env, commands)


def recall(body: Body) -> dict[str, Outcomes]:
    """How a generation's suites ended, for a candidate's to be compared with."""
    path = body.generation.test_results
    return dict(json.loads(path.read_bytes()).get(_conditions(body), {})) if path.exists() else {}


def remember(body: Body, results: dict[str, Outcomes]) -> None:
    complete = {name: found for name, found in results.items() if found.get(WHOLE) != "failed"}
    files.write(body.generation.test_results, json.dumps({_conditions(body): complete}))


class Last(BaseModel, defer_build=True):
    """The latest verification. It outlasts its candidate, and holds for any with that content."""

    content: str = ""
    began: float = 0
    runs: dict[str, Run] = {}
    seconds: dict[str, float] = {}  # that each suite took, whatever the content
    rehearsed_on: str = ""
    rehearsal: Rehearsal | None = None

    @classmethod
    def of(cls, candidate: Body) -> "Last":
        """With only what holds for this candidate."""
        try:
            last = cls.model_validate_json(_file(candidate).read_bytes())
        except (FileNotFoundError, ValidationError):
            last = cls()
        content, now = _content(candidate), time.time()
        if last.content == content and 0 <= now - last.began < HOURS_VALID * 3600:
            return last
        return cls(content=content, began=now, seconds=last.seconds)

    def passed(self, known: Mapping[str, list[str]]) -> dict[str, Run]:
        """A failure may have been bad luck, so it is tried again unless it is expected."""
        return {n: run for n, run in self.runs.items() if run.failed <= {*known.get(n, [])}}

    def save(self, candidate: Body) -> None:
        files.write(_file(candidate), self.model_dump_json())


def _content(body: Body) -> str:
    generation, codex = body.generation, body.codex
    return files.digest(
        files.file_digest(generation.folder / "seal.json"),
        files.file_digest(generation.lockfile),
        generation.manifest.model_dump(exclude={"sources", "notes"}),
        codex.model_dump(include={"body", "phylactery", "forge"}),
        _conditions(body),
    )


def _file(body: Body) -> Path:
    return body.home.crypt / "verified.json"
