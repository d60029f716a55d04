"""What LychD's promises say must happen, with no repository, process or database in it."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Release:
    version: int = 1
    migrations: tuple[str, ...] = ()  # the kinds of all so far; each adds a column
    fault: str = ""  # which the next release mends

    def next(self, kind):
        added = (kind,) if kind in ("migrating", "one-way") else ()
        fault = kind if kind in ("broken", "dying") else ""
        return Release(self.version + 1, self.migrations + added, fault)


@dataclass(frozen=True)
class Build:
    release: Release = field(default_factory=Release)
    patches: frozenset[int] = frozenset()
    on: "Build | None" = None  # what ran when it was made
    saved: tuple[str, ...] = ()  # the items at its Save Point

    @property
    def migrations(self):
        return self.release.migrations[len(self.on.release.migrations) :]

    @property
    def subject(self):
        """What a refusal is about: upstream's release or, where that stays, the local changes."""
        return self.release if self.release != self.on.release else (self.release, self.patches)


class Model:
    """Each method named after a command returns the outcome that LychD must report."""

    def __init__(self):
        self.upstream, self.running, self.waiting = Release(), Build(), None
        self.local, self.set_aside = frozenset(), frozenset()
        self.items, self.displaced = (), set()
        self.depth = 0  # how many generations back a rollback can go
        self.verdicts = {}  # by subject: "unwanted", or the build that was rejected

    def evolve(self, *, retry, local_only):
        build = Build(
            self.running.release if local_only else self.upstream, self.local, self.running
        )
        if build == self.waiting:
            return "awaiting-consent"
        if (build.release, build.patches) == (self.running.release, self.running.patches):
            self.waiting = None
            return "up-to-date"
        if not retry and self.verdicts.get(build.subject) in ("unwanted", build):
            return "skipped"
        if build.release.fault == "broken":
            self.waiting, self.verdicts[build.subject] = None, build
            return "rejected"
        self.waiting, self.verdicts[build.subject] = build, None
        return "awaiting-consent"

    def approve(self):
        if self.waiting.release.fault == "dying":
            self.deny()
            return "rolled-back"
        self.running, self.waiting = replace(self.waiting, saved=self.items), None
        self.depth += 1
        return "promoted"

    def deny(self):
        self.verdicts[self.waiting.subject], self.waiting = "unwanted", None
        return "denied"

    def rollback(self, steps, *, displace):
        if steps > self.depth:
            return "refused"
        build, items, undone = self.running, self.items, []
        for _ in range(steps):
            if "one-way" in build.migrations and items != build.saved:
                if not displace:
                    return "refused"
                items = build.saved
            undone.append(build.subject)
            build = build.on
        self.verdicts |= dict.fromkeys(undone, "unwanted")
        self.displaced |= {*self.items} - {*items}
        self.set_aside |= self.running.patches - build.patches
        self.local -= self.set_aside
        self.running, self.waiting, self.items = build, None, items
        self.depth -= steps
        return "restored"

    def gc(self, keep):
        self.depth = min(self.depth, keep)
