"""Kill LychD at seeded random instants, as it updates, fails, rolls back and recovers.

uv run python tests/random_kills.py --count 500 --seed 1 --database sqlite
"""

import argparse
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from crashes import FORWARD, rig_on
from sites import commit

OF_A_CYCLE = ["command", "command and children", "everything"]
OF_A_SWITCH = [*OF_A_CYCLE, "everything", "reactor", "reactor", "keeper and reactor"]


class Killer:
    def __init__(self, rig, seed):
        self.rig, self.random = rig, random.Random(seed)
        self.kills, self.seconds = Counter(), {}  # by step; how long each command takes

    def run(self, command, chance):
        """The status, or None if something was killed."""
        rig, name = self.rig, command[0]
        before = self.kills.total()
        rig.launch(*command)
        rig.await_lock()
        began = time.monotonic()
        while name in self.seconds and rig.command.poll() is None and self.random.random() < chance:
            self.strike(name)
        status = rig.command.wait(900)
        if self.kills.total() > before:
            has_ended = status in (0, 3, 5, -signal.SIGKILL)
            return None if has_ended or "keeps failing" in rig.log.read_text() else status
        if name != "up":
            self.seconds[name] = time.monotonic() - began
        return status

    def strike(self, name):
        rig, share = self.rig, self.random.random()
        victim = self.random.choice(OF_A_CYCLE if name == "evolve" else OF_A_SWITCH)
        with suppress(subprocess.TimeoutExpired):
            rig.command.wait(share * self.seconds[name])
        if rig.command.poll() is None and rig.kill(victim):
            at = rig.latest
            place = f"{at.kind} {at.state} {'undo-' * at.undoing}{at.step}"
            self.kills[place := "between cycles" if at.settled else place] += 1
            print(f"{self.kills.total()}: {victim}, in {name}, at {place}", flush=True)

    def round(self, side):
        rig = self.rig
        is_waiting = rig.latest.state == "awaiting-consent"
        command = (
            ["approve"] if is_waiting else ["rollback"] if side == "new" else ["evolve", "--retry"]
        )
        if not (rig.site.local / "mine.py").exists():
            commit(rig.site.local, "My change", {"mine.py": ""})
        rig.arm(failing=FORWARD[-1:] * (self.random.random() < 0.3))
        status = self.run(command, 0.4 if command[0] == "evolve" else 0.9)
        self.seconds["up"] = self.seconds.get("approve", 1) / 2
        while status is None:
            status = self.run(["up"], 0 if rig.latest.settled else 0.9)
        assert status in (0, 3, 5), rig.log.read_text()
        return rig.check()


def kill_at_random(database, folder, count, seed):
    with rig_on(database, folder) as rig, rig.start().writing():
        killer, side, rounds = Killer(rig, seed), "old", 0
        while killer.kills.total() < count:
            side, rounds = killer.round(side), rounds + 1
            if rounds % 30 == 0:
                rig.site.lychd("gc")
        print(f"{killer.kills.total()} kills, {rounds} checks, {len(rig.acknowledged)} writes")
    return killer.kills


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--database", choices=["sqlite", "postgresql", "postgresql-dump"], default="sqlite"
    )
    call = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="lychd-kills-"))
    print(f"the home stays in {folder}")
    for place, kills in sorted(
        kill_at_random(call.database, folder, call.count, call.seed).items()
    ):
        print(f"{kills:4} {place}")
