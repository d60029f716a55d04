"""A Hypothesis state machine that does the same things to a real home and to the model."""

import re
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from lychd import cycle, gc
from lychd.home import Home
from lychd.rollback import rollback
from lychd.vessel import Vessel
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_snapshots.snapshot import Snapshot
from promised import Model
from sites import DIES_LIVE, Site, change, commit, git

releases = st.sampled_from(["plain", "migrating", "one-way", "broken", "dying"])
edits = st.sampled_from(["committed", "uncommitted", "untracked"])
FAULTS = {"broken": ("/ 100", "/ 99"), "dying": DIES_LIVE}
# Upstream edits the first line of this file, and each local edit a line of its own.
SLOTS = "release 1;\n" + "".join(f".\n.\n.\nslot {number};\n" for number in range(300))
CHECK = "python -c 'import shop; assert shop.price(250) == 2.5'"
ALL_PATCHES = "''.join(path.read_text() for path in Path().glob('*.txt'))"


def patches_in(text):
    return {int(number) for number in re.findall(r"patch (\d+);", text)}


class Machine(RuleBasedStateMachine):
    def __init__(self, folder, reached: Counter):
        super().__init__()
        self.model, self.reached = Model(), reached
        self.site = Site(Path(tempfile.mkdtemp(dir=folder)))
        self.lineage = [1]  # the numbers of the generations that led to the running one
        self.edits, self.writes, self.commits, self.copies = 0, 0, [], set()
        commit(self.site.upstream, "Add slots", {"slots.txt": SLOTS})
        reached["homes"] += 1
        try:
            self.site.start(body={"test": CHECK})
        except BaseException:
            self.site.close()
            raise

    def teardown(self):
        self.site.close()
        files.remove(self.site.root)

    def command(self, function, *args, **options):
        vessel = Vessel(Home(self.site.home))
        with closing(vessel.journal):
            return function(vessel, *args, **options)

    def expect(self, wanted, function, *args, **options):
        """Returns the cycle, once the command has had the outcome that the model gives."""
        try:
            outcome = self.command(function, *args, **options)
        except LychdError as error:
            assert wanted == "refused", error
            assert re.search("would displace|cannot go back|no generation before", error.message)
            outcome = cycle.Outcome("refused")
        assert outcome.name == wanted, outcome
        self.reached[wanted] += 1
        self.copies.update(outcome.cycle.displaced if outcome.cycle else ())
        return outcome.cycle

    @rule(kind=releases)
    def release(self, kind):
        old, new = self.model.upstream, self.model.upstream.next(kind)
        mended = [FAULTS[old.fault][::-1]] if old.fault else []
        changes = {
            "shop.py": mended + ([FAULTS[new.fault]] if new.fault else []),
            "slots.txt": (f"release {old.version};", f"release {new.version};"),
        }
        if new.migrations != old.migrations:
            column = f"added_{len(new.migrations):03}"
            down = f"ALTER TABLE items DROP {column}" if kind == "migrating" else "SELECT no_way()"
            changes[f"migrations/{column}.sql"] = f"ALTER TABLE items ADD {column}\n-- down\n{down}"
        self.site.release(changes)
        self.model.upstream = new
        self.reached[f"release: {kind}"] += 1

    @rule(kind=edits)
    def edit(self, kind):
        number = self.edits = self.edits + 1
        patch = f"patch {number};"
        if kind == "untracked":
            change(self.site.local, {f"mine-{number}.txt": patch + "\n"})
        else:
            change(self.site.local, {"slots.txt": (f"slot {number};", patch)})
        if kind == "committed":
            git(self.site.local, "commit", "--quiet", "--message", patch, "slots.txt")
            self.commits.append(number)
        self.model.local |= {number}
        self.reached[f"edit: {kind}"] += 1

    @rule()
    def write(self):
        self.writes += 1
        self.site.post(f"item {self.writes}")
        self.model.items += (f"item {self.writes}",)
        self.reached["writes"] += 1

    @rule(retry=st.booleans(), local_only=st.booleans())
    def evolve(self, retry=False, local_only=False):
        wanted = self.model.evolve(retry=retry, local_only=local_only)
        self.expect(wanted, cycle.evolve, "current" if local_only else None, retry=retry)

    @precondition(lambda self: self.model.waiting)
    @rule()
    def approve(self):
        record = self.expect(self.model.approve(), cycle.approve)
        if record.state == "promoted":
            self.lineage.append(record.generation)

    @precondition(lambda self: self.model.waiting)
    @rule()
    def deny(self):
        self.expect(self.model.deny(), cycle.deny)

    @precondition(lambda self: len(self.lineage) > 1)
    @rule(steps=st.integers(1, 2), displace=st.booleans())
    def rollback(self, steps=1, displace=False):
        steps = min(steps, len(self.lineage) - 1)
        wanted = self.model.rollback(steps, displace=displace)
        record = self.expect(
            wanted, rollback, self.lineage[-1 - steps], "displace" if displace else "careful"
        )
        if record:
            del self.lineage[-steps:]
            self.reached[f"way back: {record.way_back}"] += 1

    @precondition(lambda self: len(Home(self.site.home).generations()) > 1)
    @rule(keep=st.integers(1, 2))
    def gc(self, keep):
        self.model.gc(keep)
        removed = self.command(gc.collect, keep).removed
        left = {generation.number for generation in Home(self.site.home).generations()}
        assert len(left) == 1 + self.model.depth + bool(self.model.waiting)
        self.reached["gc that removed something" if removed else "gc"] += 1

    @rule(kind=releases, before=st.none() | edits, meanwhile=st.none() | edits, write=st.booleans())
    def update(self, kind, before=None, meanwhile=None, write=False):
        """The usual sequence, which single steps at random would seldom get through."""
        self.run(("release", kind), before and ("edit", before), ("evolve",))
        if self.model.waiting:
            self.run(meanwhile and ("edit", meanwhile), ("write",), ("approve",))
        self.run(write and ("write",))

    @rule(kind=releases, write=st.booleans(), back=st.tuples(st.integers(1, 2), st.booleans()))
    def regret(self, kind, write, back):
        self.update(kind, write=write)
        if len(self.lineage) > 1:
            self.run(("gc", 2), ("rollback", *back))

    @rule(kind=st.none() | releases, edit=edits, retry=st.booleans())
    def hesitate(self, kind, edit, retry):
        self.run(("release", kind) if kind else ("edit", edit), ("evolve",))
        if self.model.waiting:
            self.run(("deny",), ("evolve", retry))

    def run(self, *steps):
        for name, *args in filter(None, steps):
            getattr(self, name)(*args)
            self.agrees()

    @invariant()
    def agrees(self):
        self.reached["checks"] += 1
        self._serves_what_it_should()
        self._has_every_write()
        self._has_every_local_change()

    def _serves_what_it_should(self):
        build, site = self.model.running, self.site
        assert site.get("VERSION") == str(build.release.version)
        assert site.get("os.environ['LYCHD_GENERATION']") == str(self.lineage[-1])
        assert patches_in(site.get(ALL_PATCHES)) == build.patches
        added = [f"added_{n:03}" for n, _ in enumerate(build.release.migrations, 1)]
        assert site.columns() == ["id", "name", *added]
        assert site.sql("PRAGMA user_version") == [(1 + len(added),)]

    def _has_every_write(self):
        assert self.site.get()["items"] == [*self.model.items]
        copies = (Snapshot(Path(folder)).stores["shop.db"] for folder in self.copies)
        kept = {
            name for copy in copies for (name,) in self.site.sql("SELECT name FROM items", copy)
        }
        assert kept >= self.model.displaced

    def _has_every_local_change(self):
        model, local = self.model, self.site.local
        assert patches_in("".join(path.read_text() for path in local.glob("*.txt"))) == model.local
        assert f'VERSION = "{model.running.release.version}"' in (local / "shop.py").read_text()
        subjects = git(local, "log", "--reverse", "--format=%s")
        staying = [str(number) for number in self.commits if number in model.local]
        assert re.findall(r"patch (\d+);", subjects) == staying
        if model.set_aside:
            aside = git(local, "log", "--patch", "--format=", "--branches=set-aside/*")
            assert patches_in(aside) >= model.set_aside
