"""Bound what grows with the years: the journal, the Dream and the shared cache."""

import sqlite3
import stat
from contextlib import closing, suppress
from itertools import islice

from lychd.journal import Journal
from lychd.records import BY_HAND, Cycle
from lychd_base import cache, files
from lychd_crypt.dream import Dream

FAILURES_KEPT = 200  # cycles that came to nothing
EVENTS_KEPT = 10_000  # of those that belong to no cycle; and answered intents
OPERATIONS_KEPT = 2000  # in jj's log of a Dream
CACHE_LIMIT = 10 << 30
_OWN = "name NOT LIKE '%:%'"  # an extension's events, such as a ward's decisions, stay for good


def trim_journal(journal: Journal, since: int = 0) -> None:
    """Cycles that reached the switch, or that the Magus denied or worked on, stay for good."""
    in_hand = (journal.fact("resolving") or {}).get("cycle")
    failures = journal.cycles("rejected", "stale", "interrupted")
    beyond = islice(failures, FAILURES_KEPT, None)
    old = [(c.id,) for c in beyond if c.id >= since and _is_spare(c, in_hand)]
    with closing(sqlite3.connect(journal.path, timeout=60)) as database, database:
        database.executemany("DELETE FROM cycles WHERE id = ?", old)
        if old:  # the newest cycle may have its events before it has a row
            orphans = f"{_OWN} AND cycle <= ? AND cycle NOT IN (SELECT id FROM cycles)"
            database.execute(f"DELETE FROM events WHERE {orphans}", max(old))
        rows = {"events": f"{_OWN} AND cycle IS NULL", "intents": "receipt IS NOT NULL"}
        for table, which in rows.items():
            older = f"SELECT id FROM {table} WHERE {which} ORDER BY id DESC LIMIT -1 OFFSET ?"
            database.execute(f"DELETE FROM {table} WHERE id IN ({older})", [EVENTS_KEPT])


def _is_spare(cycle: Cycle, in_hand: int | None) -> bool:
    is_by_hand = cycle.resolves or any(repair.method == BY_HAND for repair in cycle.repairs)
    return cycle.settled and not (is_by_hand or cycle.consent or cycle.id == in_hand)


def pack(dream: Dream) -> None:
    """Every commit that a cycle named has a ref, and stays."""
    held = files.lock(dream.git_dir / "lychd-fetch", wait=False)
    if not held:
        return
    with held:
        if len([*dream.folder.glob(".jj/repo/op_store/operations/*")]) > 2 * OPERATIONS_KEPT:
            _forget_operations(dream)
        dream.git("-c", "gc.auto=1000", "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")


def _forget_operations(dream: Dream) -> None:
    listing = ("op", "log", "--no-graph", f"--limit={OPERATIONS_KEPT + 2}", "-T", 'id ++ "\\n"')
    if len(found := dream.jj(*listing).split()) > OPERATIONS_KEPT + 1:
        dream.jj("op", "abandon", f"..{found[OPERATIONS_KEPT]}")
    dream.git("config", "core.fsync", "committed,reference")  # for the `git gc` that jj runs
    dream.jj("util", "gc", "--expire=now")


def trim_cache() -> bool:
    """Past the limit, empty what can be fetched or built again. No generation depends on it."""
    folders = [
        path for name in ("uv", "bytecode", "wheels") if (path := cache.root() / name).exists()
    ]
    try:
        found = (status for folder in folders for _, status in files.walk(folder))
        # A file with several links is in an environment too, so deleting it would free nothing.
        spare = sum(one.st_size for one in found if stat.S_ISREG(one.st_mode) and one.st_nlink == 1)
    except FileNotFoundError:  # another home is at work there
        return False
    if spare <= CACHE_LIMIT:
        return False
    from lychd.forge.python import uv

    uv("cache", "clean", "--quiet")  # it waits for any other uv
    for pattern in ("bytecode/*/*", "wheels/*/*.whl"):
        for path in cache.root().glob(pattern):
            with suppress(FileNotFoundError):
                path.unlink()
    return True
