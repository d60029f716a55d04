"""The ceremonies of a home: the bundled ones, the generation's and the Magus's own."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import Field

from lychd.api import Context, Finding, LychdError, Name, Table
from lychd_ceremonies.declaration import Ceremony, Zone, read

KIND = "ceremonies"
_BUNDLED = Path(__file__).parent / "bundled"
_SAYS_BLOCK = re.compile(r"^[^#\n]*=\s*[\"'\u201c\u2018]?block\b", re.MULTILINE | re.IGNORECASE)


class Settings(Table, frozen=True):
    bundled: list[Literal["handoff", "reflection", "amendment"]] = Field(["handoff"])
    blocking: list[Name] = Field([])
    timezone: Zone | None = None


@dataclass(frozen=True)
class Declared:
    name: str
    source: str
    text: str
    ceremony: Ceremony
    active: bool = True  # if not, it runs only when asked for
    blocking: bool = False
    zone: str | None = None

    @property
    def triggers(self) -> list[str]:
        schedule = self.ceremony.schedule
        at = [f"at {schedule} ({self.zone or 'local time'})"] if schedule else []
        return [*(f"on {event}" for event in self.ceremony.on), *at] or ["on request"]

    def entities(self, context: Context) -> list[str]:
        return [one for one in context.entities if one in (self.ceremony.entities or [one])]


@dataclass
class Catalog:
    ceremonies: dict[str, Declared] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # by file
    # Those that the Magus can mend at once, and that may hide a ceremony that blocks.
    grave: list[str] = field(default_factory=list)

    @property
    def active(self) -> list[Declared]:
        return [one for one in self.ceremonies.values() if one.active]

    def get(self, name: str) -> Declared:
        if found := self.ceremonies.get(name.lower()):
            return found
        broken = [text for source, text in self.problems.items() if _name(source) == name.lower()]
        raise LychdError(
            " ".join(broken) or f"There is no ceremony {name}.", "`lychd ceremony list` names them."
        )

    def note(self, source: str, problem: str, *, grave: bool = False) -> None:
        self.problems[source] = problem
        self.grave += [problem] if grave else []

    def name_problems(self, *more: str) -> None:
        """Last in a hook: the host tells the Magus, once, and stops nothing."""
        if problems := [*more, *self.problems.values()]:
            raise LychdError(" ".join(problems))

    def inventory(self) -> Iterator[str]:
        for one in self.active:
            yield from (f"{one.name} {trigger}" for trigger in one.triggers)
            if one.blocking:
                yield f"{one.name} blocks"


def load(context: Context, declared: Callable[[str], dict[str, str]] | None = None) -> Catalog:
    """A file in the home takes the place of a generation's, and that of a bundled one."""
    found = Catalog()
    try:
        settings = context.settings(Settings)
    except LychdError as error:
        settings = Settings(bundled=[])
        found.note("settings", error.message, grave=True)
    files = _files(context, found) if declared is None else declared(KIND)
    own = {source: text for source, text in files.items() if source.count("/") == 1}
    shipped = {source: text for source, text in files.items() if source not in own}
    bundled = {f"bundled {path.name}": path.read_text("utf-8") for path in _BUNDLED.glob("*.toml")}
    for layer in (bundled, shipped, own):
        seen: dict[str, str] = {}
        for source, text in sorted(layer.items()):
            name = _name(source)
            try:
                if seen.setdefault(name, source) != source:
                    raise LychdError(f"{source} has the same name as {seen[name]}.")
                found.ceremonies.pop(name, None)
                ceremony = read(text, source)
            except LychdError as error:
                grave = layer is own and bool(_SAYS_BLOCK.search(text))
                found.note(source, error.message, grave=grave)
                continue
            active = layer is not bundled or name.partition("-")[0] in settings.bundled
            blocking, zone = ceremony.failure == "block", ceremony.timezone or settings.timezone
            found.ceremonies[name] = Declared(name, source, text, ceremony, active, blocking, zone)
            if layer is own and (strangers := {*ceremony.entities} - {*context.entities}):
                problem = f"{source} is for {min(strangers)}, which the Codex does not have."
                found.note(source, problem, grave=blocking)
    for name in map(str.lower, settings.blocking):
        one = found.ceremonies.get(name)
        why = one.ceremony.why_it_cannot_block() if one and one.active else "it is not in use"
        if why or not one:
            problem = f"The Codex has {name} under `blocking`, but {why}."
            found.note(f"blocking {name}", problem, grave=True)
        else:
            found.ceremonies[name] = replace(one, blocking=True)
    found.ceremonies = dict(sorted(found.ceremonies.items()))
    return found


def _files(context: Context, found: Catalog) -> dict[str, str]:
    return context.declared(KIND, lambda name, error: found.note(name, error.message, grave=True))


def _name(source: str) -> str:
    return "-".join(PurePosixPath(source.removeprefix("bundled ")).stem.lower().split())


def compare(now: Catalog, then: Catalog) -> Iterator[Finding]:
    """What an update does to the ceremonies. One that goes missing shrinks the inventory."""
    for source, problem in then.problems.items():
        if source not in now.problems:
            yield Finding(problem)
    for one in then.active:
        before = now.ceremonies.get(one.name)
        if not before or not before.active:
            yield Finding(f"It adds the ceremony {one.name} ({one.source}).", "consent")
        elif before.ceremony != one.ceremony:
            yield Finding(f"It changes the ceremony {one.name} ({one.source}).", "consent")
