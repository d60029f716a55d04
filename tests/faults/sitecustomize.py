"""Put on PYTHONPATH, this makes LychD wait or fail at the points that a test names.

A point is a file in a folder of $FAULTS. One in `armed` moves to `held` when it is reached, and the
process waits until it is gone. One in `failing` raises every time.
"""

import os
import re
import sys
import time
from importlib.machinery import PathFinder
from pathlib import Path

FAULTS = Path(os.environ["FAULTS"])
doing = []  # the step of the switch that is under way


def reach(point):
    if (armed := FAULTS / "armed" / point).exists():
        armed.write_text(str(os.getpid()))
        held = armed.rename(FAULTS / "held" / point)
        while held.exists():
            time.sleep(0.005)
    if (FAULTS / "failing" / point).exists():
        raise sys.modules["lychd_base.errors"].LychdError(f"The test failed it at {point}.")


def around(name, action):
    def wrapped(*args, **options):
        reach(f"{name}.before")
        doing.append(name)
        try:
            result = action(*args, **options)
        finally:
            doing.pop()
        reach(f"{name}.after")
        return result

    return action and wrapped


def after_each(owner, name, label):
    """A point of its own the first time that a step does this to a file, or to the journal."""
    action = getattr(owner, name)

    def wrapped(*args):
        action(*args)
        if doing and (FAULTS / "within").exists():
            point = re.sub(r"\d+", "N", f"{'-'.join(doing)}.{name}.{label(*args)}")
            if not (seen := FAULTS / "within" / point).exists():
                seen.touch()
                (FAULTS / "armed" / point).touch()
                reach(point)

    setattr(owner, name, wrapped)


def wrap_steps(module, table):
    module.STEPS[:] = [
        type(step)(
            step.name,
            around(f"{table}.{step.name}.do", step.do),
            around(f"{table}.{step.name}.undo", step.undo),
        )
        for step in module.STEPS
    ]


def wrap_switch(module):
    wrap_steps(module, "switch")
    module._finish = around("finish", module._finish)
    snapshot = sys.modules["lychd_snapshots.snapshot"].Snapshot
    snapshot.restore = around("restore", snapshot.restore)
    if (FAULTS / "within").exists():
        module.MOST_DEATHS = 1000
        files = sys.modules["lychd_base.files"]
        for name in ("sync", "remove"):
            after_each(files, name, lambda path: "-".join(path.parts[-2:]))
        after_each(sys.modules["lychd.journal"].Journal, "save", lambda *_: "journal")


def wrap_switching(module):
    module.see_through = around("consented", module.see_through)
    module._settle = around("settle", module._settle)


WRAPPERS = {
    "lychd.cycle": lambda module: wrap_steps(module, "cycle"),
    "lychd.reactor.switch": wrap_switch,
    "lychd.switching": wrap_switching,
}


class Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name not in WRAPPERS:
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (load(module), WRAPPERS[name](module))
        return spec


sys.meta_path.insert(0, Finder)
