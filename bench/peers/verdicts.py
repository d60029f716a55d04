"""How long it takes to learn whether an update is sound, and what disk a generation needs."""

from collections import defaultdict
from statistics import median

from peers.ledger import Upstream, call, commit
from peers.operators import LychD, Script, seconds
from peers.rows import Row

REJECTED = 4
RATE = "\n\ndef rate():\n    return 1\n"
TARGETS = {
    "a verdict": 0.65,
    "a verdict, with a migration": 0.65,
    "the first verdict in a new home": 0.65,
    "a verdict on a broken import": 0.1,
    "the same `evolve` again": 0.05,
    "`evolve --retry` after `deny`": 0.05,
}


def measure(root, runs):
    upstream = Upstream(root)
    (upstream.core / "ledger/rates.py").write_text(f'"""Rates of exchange."""\n{RATE}')
    commit(upstream.core, "Add rates")
    user = upstream.extensions[-1]
    (user / "converting.py").write_text("from ledger.rates import rate\n\nRATE = rate()\n")
    commit(user, "Convert")
    ours, theirs = defaultdict(list), defaultdict(list)
    with Script(root, upstream) as script, LychD(root, upstream) as lychd:
        script.verdict()  # so that its bytecode is cached too

        def update(what, migration=False):
            upstream.release(migration=migration)
            theirs[what].append(seconds(script.verdict))
            script.switch()
            ours[what].append(seconds(lychd.verdict))

        update("the first verdict in a new home")
        yield _disk(lychd)
        lychd.switch()
        for _ in range(runs):
            update("a verdict, with a migration", migration=True)
            lychd.switch()
            update("a verdict")
            ours["the same `evolve` again"].append(seconds(lychd.verdict))
            lychd.call("deny")
            ours["`evolve --retry` after `deny`"].append(seconds(lychd.verdict, "--retry"))
            lychd.switch()
        upstream.edit("ledger/rates.py", r"(?s)\ndef rate.*", "")
        for _ in range(runs):
            upstream.release()
            ours["a verdict on a broken import"].append(seconds(lychd.verdict, code=REJECTED))
        assert "rate" in lychd.call("show")["reason"]
    for what, target in TARGETS.items():
        full_run = median(theirs[what] or theirs["a verdict"])
        yield Row(what, median(ours[what]), "the script", full_run, target)


def _disk(lychd):
    """`du` counts a file with several names once, where it first meets it."""
    folders = (lychd.home / f"crypt/generations/{number}" for number in (1, 2))
    first, second = (
        int(line.split()[0]) / 1e6 for line in call("du", "-sB1", *folders).stdout.splitlines()
    )
    return Row("disk for one more generation", second, "the first", first, 0.1, "MB")
