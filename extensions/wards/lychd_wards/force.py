"""The wards in force. A version comes into force by being declared, and leaves only for one
that is as strict, or by consent. Both are kept in the journal, so no restore changes them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from sqlite3 import Connection

from lychd.api import Context, Entry
from lychd_wards import versions
from lychd_wards.tightening import is_as_strict
from lychd_wards.versions import Version


@dataclass(frozen=True)
class Standing:
    declared: list[Version]
    kept: list[Version]
    passing: frozenset[str] = frozenset()  # declared and obeyed, but not to be kept

    @property
    def in_force(self) -> list[Version]:
        """A broken file that never was right has no earlier version to stand in for it."""
        known = {version.name for version in self.kept}
        unkept = (one for one in self.declared if one not in self.kept)
        return self.kept + [one for one in unkept if one.ward or one.name not in known]

    @property
    def broken(self) -> list[Version]:
        return [version for version in self.declared if not version.ward]

    @property
    def held_over(self) -> list[Version]:
        """In force, though no file says so any more."""
        declared = {version.key for version in self.declared}
        return [version for version in self.kept if version.key not in declared]

    def states(self) -> Iterator[tuple[Version, str]]:
        held_over = self.held_over
        for version in {one.key: one for one in self.kept + self.declared}.values():
            state = "in force" if version.ward else "broken"
            yield version, "held over" if version in held_over else state

    def due(self) -> tuple[list[Version], list[Version]]:
        """What comes into force, and what can leave with nobody's consent."""
        kept = {version.key for version in self.kept}
        sound = [one for one in versions.sound(self.declared) if one.key not in self.passing]
        outdone = [
            old
            for old in self.held_over
            if old.ward and any(new.ward and is_as_strict(new.ward, old.ward) for new in sound)
        ]
        return [version for version in sound if version.key not in kept], outdone


def look(context: Context, *, in_a_cycle: bool = False) -> Standing:
    """A long call can outlast its generation. It must not bring back what the next one was
    allowed to drop, so only a cycle, such as a rollback, keeps a shipped version again."""
    query = "SELECT key FROM wards WHERE NOT in_force AND name LIKE '%/.lychd/%'"
    passing = frozenset(() if in_a_cycle else (key for (key,) in context.reading().execute(query)))
    return Standing(versions.read_all(context.declared("wards")), kept(context), passing)


def kept(context: Context) -> list[Version]:
    rows = context.reading().execute("SELECT name, text FROM wards WHERE in_force ORDER BY key")
    return [versions.read(*row) for row in rows]


def settle(context: Context, *, in_a_cycle: bool = False) -> Standing:
    """Take up what is declared now."""
    if not any((standing := look(context, in_a_cycle=in_a_cycle)).due()):
        return standing
    with context.writing():
        new, outdone = (standing := look(context, in_a_cycle=in_a_cycle)).due()
        for version in new:
            context.keep("ward", {"key": version.key, "name": version.name, "text": version.text})
            context.log("in-force", version.key)
        release(context, [version.key for version in outdone], "another is as strict")
        return Standing(standing.declared, kept(context))


def release(context: Context, keys: list[str], why: str) -> None:
    if keys:
        context.keep("release", {"keys": keys})
        context.log("released", f"{', '.join(keys)}: {why}")


def proposed(context: Context) -> dict[int, list[str]]:
    """By cycle, the versions that its candidate would do away with."""
    rows = context.reading().execute("SELECT cycle, keys FROM wards_proposed")
    return {cycle: json.loads(keys) for cycle, keys in rows}


def apply(db: Connection, entry: Entry) -> None:
    data = entry.data
    if entry.kind == "ward":
        db.execute("REPLACE INTO wards VALUES (:key, :name, :text, 1)", dict(data))
    elif entry.kind == "release":
        db.executemany("UPDATE wards SET in_force = 0 WHERE key = ?", zip(data["keys"]))
    elif entry.kind == "proposal":
        db.execute("DELETE FROM wards_proposed")  # only one candidate waits at a time
        if data["keys"]:
            values = (data["cycle"], json.dumps(data["keys"]))
            db.execute("INSERT INTO wards_proposed VALUES (?, ?)", values)
