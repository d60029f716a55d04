"""The commands of the entity, at two sizes. docs/timings.md has the method."""

import argparse
import shutil
import tempfile
from pathlib import Path

import long_lived
from costs import Table, of_program, spelled

from lychd.api.testing import ScriptedModel, TrialHome

THREAD = f"--thread={long_lived.MARK}1"
COMMANDS = [
    ["observe", "threads"],
    ["observe", "baseline"],
    ["observe", "export", "FILE"],
    ["tracker", "state", THREAD],
    ["tracker", "run"],
    ["tracker", "labels"],
    ["tracker", "report", "FILE"],
    ["memory", "show"],
    ["memory", "why", THREAD],
    ["memory", "recall", "What about the roof?"],
    ["scaffold", "list"],
    ["scaffold", "compile"],
    ["ward", "list"],
    ["ward", "check"],
    ["ceremony", "list"],
    ["ceremony", "run", "reflection"],
    ["ceremony", "log"],
    ["ablate", "--show"],
]


def command(table, home, *words):
    (file := home.root / "written").unlink(missing_ok=True)
    cost = of_program(home.argv(*(file if word == "FILE" else word for word in words)))[1]
    table.add(f"`{words[0]} {words[1]}`", f"{spelled(cost['wall'])}, {cost['MB']:.0f} MB")


def main():
    sizes = long_lived.sizes(argparse.ArgumentParser(description=__doc__))[1]
    table = Table("Command", [f"{count:,} events" for count in sizes])
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as scratch:
        home = TrialHome(Path(scratch, "home"), long_lived.ENTITY, model=model.settings)
        long_lived.begin(home)
        for count in sizes:
            empty = TrialHome(Path(scratch, "empty"))
            log = long_lived.saved(empty.root / "log.jsonl", long_lived.conversations(count))
            command(table, empty, "observe", "import", log)
            shutil.rmtree(empty.root)
            long_lived.grow(home, count)
            for words in COMMANDS:
                command(table, home, *words)
            command(
                table, home, "observe", "forget", f"--thread=@{count // long_lived.FIRST - 1}-2"
            )
    table.show()


if __name__ == "__main__":
    main()
