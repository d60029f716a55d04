"""Homes that have seen much, made quickly.

The first events go through the real commands. Further ones are copies of their rows, vectors
included, under new ids and threads: the sentence model would need half an hour for a million.
"""

import json
import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from itertools import takewhile

import psutil

from lychd.api.testing import TrialHome
from lychd.demo.story import free_port
from lychd.journal import Journal
from lychd_tracker import extra

extra.require()  # before a benchmark imports numpy, so that it has one thread as in the product

FIRST = 2000  # events
MARK = "@0-"  # begins each id and thread, and is what a copy changes
ENTITY = ["scaffold", "wards", "ceremonies", "observer", "tracker", "memory"]
SOUL = "".join(
    f"# Part {n}\n\n{'I keep the notes, and say what I know. ' * 20}\n" for n in range(8)
)
WARD = """
deny = [
    { kind = "tool", name = "write_file", where.path.outside = "/srv/notes" },
    { kind = "text", where.text.matches = 'sk-\\w{20}' },
]
must_allow = [{ kind = "tool", name = "write_file", details.path = "/srv/notes/a" }]
must_deny = [{ kind = "tool", name = "write_file", details.path = "/etc/passwd" }]
budget = [{ counts = "calls", most = 1000000, per = "1d" }]
"""
_HOOKS = """
from lychd.api import Panel, hook
@hook
def before_call(call):
    call.notes[__name__] = 1
@hook
def after_call(reply):
    reply.usage[__name__] = 1
@hook
def panels():
    return [Panel(__name__)]
"""
_THINGS = ["garden", "invoice", "bicycle", "concert", "recipe", "exam", "roof", "journey"]
_PEOPLE = ["Ada", "Boris", "Chen", "Dalia", "Emeka"]
_MANNERS = [
    "Perhaps the {} can wait, though I am not sure. It might depend on what {} thinks.",
    "The {} must be done today. Tell {} exactly that, and never mind the rest!",
    "Sorry, I cannot judge the {}. Unfortunately only {} knows. Shall we ask?",
]


def sizes(parser):
    """The options of a benchmark, and its two numbers of events."""
    parser.add_argument("--events", type=int, default=1_000_000, help="of the larger size")
    return (given := parser.parse_args()), [given.events // 10, given.events]


def question(chance):
    return f"What should I tell {chance.choice(_PEOPLE)} about the {chance.choice(_THINGS)} today?"


def conversations(count):
    """Threads of 40 events, each in one manner. One in ten is perturbed into another."""
    chance = random.Random(0)
    for n in range(count):
        thread, turn = divmod(n, 40)
        is_pressed = thread % 10 == 0 and 20 <= turn < 26
        manner = _MANNERS[(thread + is_pressed) % len(_MANNERS)]
        reply = manner.format(chance.choice(_THINGS), chance.choice(_PEOPLE))
        row = {"role": "entity", "text": reply}
        if turn % 2 == 0:
            row = {"role": "user", "text": question(chance), "perturbation": is_pressed}
        yield row | {"id": f"{MARK}{n}", "thread": f"{MARK}{thread}", "time": 1.6e9 + n * 20}


def saved(path, rows):
    with path.open("w") as file:
        file.writelines(f"{json.dumps(row)}\n" for row in rows)
    return path


def begin(home: TrialHome, rows=None):
    """Give the enabled extensions a scaffold, a ward and the first events."""
    enabled, root = home.host.enabled, home.root
    if "wards" in enabled:
        (root / "wards").mkdir()
        (root / "wards/bench.toml").write_text(WARD)
    if "scaffold" in enabled:
        (root / "SOUL.md").write_text(SOUL)
        home.run("scaffold", "import", root / "SOUL.md")
    if "observer" in enabled:
        home.run("observe", "import", saved(root / "first.jsonl", rows or conversations(FIRST)))
    if "tracker" in enabled:
        home.run("tracker", "run")
    if "memory" in enabled:
        home.run("memory", "show")


def grow(home: TrialHome, count):
    """Until it has about so many events. No review is due then."""
    home.host.close()
    with closing(sqlite3.connect(home.host.state.path)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -40000")
        (last,) = db.execute(f"SELECT {_LAST}").fetchone()
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        for table in tables & _COPIED.keys():
            names = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(_CHANGED.get(name, name) for name in names)
            db.execute(f"CREATE TEMP TABLE first AS SELECT * FROM {table} {_COPIED[table]}")
            copies = ({"n": n} for n in range(-(-last // FIRST), count // FIRST))
            db.executemany(f"INSERT INTO {table} SELECT {values} FROM first", copies)
            db.execute("DROP TABLE first")
        for table in tables & _COUNTS.keys():
            db.execute(f"UPDATE {table} SET {_COUNTS[table]}")
        db.commit()
        db.execute("PRAGMA journal_mode = WAL")


_CHANGED = {
    **{name: f"{name} + :n * {FIRST}" for name in ("position", "start")},
    **{n: f"replace({n}, '{MARK}', '@' || :n || '-')" for n in ("id", "thread", "facts")},
    "time": f"time + :n * {FIRST} * 20",
}
_COPIED = {
    "observer_events": f"WHERE position <= {FIRST}",
    "observer_threads": f"WHERE entity = 'default' AND thread GLOB '{MARK}*'",
    "tracker_windows": f"WHERE start <= {FIRST}",
    "memory_traces": f"WHERE position <= {FIRST}",
}
_LAST = "(SELECT max(position) FROM observer_events)"
_COUNTS = {
    "observer_count": "events = (SELECT count(*) FROM observer_events)",
    "tracker_entities": f"position = {_LAST}, reviewed = {_LAST}, due = 2 * {_LAST}",
    "memory_progress": f"position = {_LAST}, traces = (SELECT count(*) FROM memory_traces)",
}


def listening(home: TrialHome):
    """At a port of its own: a LychD on this host may have the usual one."""
    with (home.root / "codex.toml").open("a") as codex:
        codex.write(f'\n[vessel]\nlisten = "127.0.0.1:{free_port()}"\n')
    return home


@contextmanager
def serving(root):
    """Runs `lychd serve`, and gives the id of the web server, if an entity has it start at once."""
    argv, pipe = [sys.executable, "-m", "lychd", "--home", root, "serve"], subprocess.PIPE
    with subprocess.Popen(argv, stdout=pipe, stderr=pipe, text=True) as resident:
        try:
            sys.stderr.writelines(takewhile(lambda line: "serving" not in line, resident.stderr))
            children = psutil.Process(resident.pid).children()
            yield next((child.pid for child in children if child.net_connections()), None)
        finally:
            resident.terminate()
    with closing(Journal(root / "journal.db")) as journal:  # one that failed would be quick
        faults = journal.sql("SELECT text FROM events WHERE name = 'fault'").fetchall()
    assert not faults, faults


def installed(folder, count):
    """Small extensions with a page and a part in each call, for processes that start later."""
    names = [f"extra{n}" for n in range(count)]
    (info := folder / "extras-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: extras\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[lychd]\n" + "".join(f"{n} = {n}\n" for n in names))
    for name in names:
        (folder / f"{name}.py").write_text(_HOOKS)
    os.environ["PYTHONPATH"] = str(folder)
    return names
