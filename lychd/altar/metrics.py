"""Metrics in Prometheus's text format. No label holds a word of upstream's or the entity's."""

import shutil
from collections.abc import Iterator, Mapping
from datetime import datetime

from lychd.entity import requests
from lychd.home import Home
from lychd.journal import Journal
from lychd.reactor import processes


def lines(home: Home, journal: Journal) -> Iterator[str]:
    cycle = journal.unsettled()
    waiting = cycle if cycle and cycle.state == "awaiting-consent" else None
    promoted = next(journal.cycles("promoted"), None)
    gauges = {
        "generation": ("The active generation.", home.active().number if home.has_body else 0),
        "body_running": ("Whether the body has a process.", bool(processes.find(home))),
        "body_wanted": ("Whether it should have.", bool(journal.fact("up"))),
        "switch_stuck": ("Whether an undo has failed.", bool(cycle and cycle.state == "stuck")),
        "candidate_waiting": ("Whether a candidate waits for consent.", bool(waiting)),
        "candidate_began_timestamp_seconds": (
            "When the waiting candidate's cycle began; 0 if none waits.",
            datetime.fromisoformat(waiting.began).timestamp() if waiting else 0,
        ),
        "requests_waiting": ("Requests that wait for consent.", len(requests.waiting(journal))),
        "last_downtime_seconds": ("Of the last promotion.", (promoted and promoted.downtime) or 0),
        "disk_free_bytes": ("On the home's file system.", shutil.disk_usage(home.root).free),
    }
    for name, (meaning, value) in gauges.items():
        yield from _gauge(name, meaning, {"": value})
    counts = journal.sql("SELECT state, count(*) FROM cycles GROUP BY state")
    yield from _gauge("cycles", "By state.", {f'{{state="{state}"}}': n for state, n in counts})


def _gauge(name: str, meaning: str, values: Mapping[str, float]) -> Iterator[str]:
    yield f"# HELP lychd_{name} {meaning}\n# TYPE lychd_{name} gauge\n"
    yield from (f"lychd_{name}{labels} {value + 0}\n" for labels, value in values.items())
