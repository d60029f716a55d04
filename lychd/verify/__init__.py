"""Verification: everything that the Tomb can tell about a candidate, all at once."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from lychd.body import Body
from lychd.records import Rehearsal, Suite
from lychd.verify import itself, suites
from lychd.verify.rehearsal import rehearse
from lychd_snapshots.stores import Copy


def verify(
    candidate: Body, running: Body, data: Mapping[str, Copy]
) -> tuple[list[Suite], Rehearsal]:
    remembered = suites.recall(running)
    old_names = suites.names(running)
    # The rehearsal mostly waits, so it has a worker to itself.
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)) + 1)
    try:
        rehearsal = pool.submit(rehearse, candidate, running, data)
        is_itself = candidate.home.is_itself
        way_back = [pool.submit(itself.way_back, candidate, running)] if is_itself else []
        new = {name: pool.submit(suites.run, candidate, name) for name in suites.names(candidate)}
        old = {
            name: pool.submit(suites.run, running, name)
            for name in new
            if name in old_names and name not in remembered
        }
        known = candidate.codex.known_failures
        for name, run in new.items():
            # Blame is decided afresh, since tests also start failing as time passes.
            if (
                name in old_names
                and name not in old
                and run.result().failed - {*known.get(name, [])}
            ):
                old[name] = pool.submit(suites.run, running, name)
        after = {name: run.result() for name, run in new.items()}
        before = remembered | {name: run.result().outcomes for name, run in old.items()}
        suites.remember(running, before)
        suites.remember(candidate, {name: run.outcomes for name, run in after.items()})
        judged = [suites.judge(n, after[n], before.get(n, {}), known.get(n, [])) for n in after]
        return [*judged, *(run.result() for run in way_back)], rehearsal.result()
    finally:
        pool.shutdown(cancel_futures=True)
