"""Verification: everything that the Tomb can tell about a candidate, all at once."""

from collections.abc import Callable

from lychd.body import Body
from lychd.records import Rehearsal, Suite
from lychd.verify import itself, results
from lychd.verify.comparing import Comparison
from lychd.verify.rehearsal import rehearse
from lychd_base import files
from lychd_snapshots.snapshot import Snapshot
from lychd_tomb.pools import Pool


def verify(
    candidate: Body, running: Body, data: Snapshot, tell: Callable[[str], object]
) -> tuple[list[Suite], Rehearsal]:
    last, is_itself = results.Last.of(candidate), candidate.home.is_itself
    # The manifest has the data's checksum. LychD's own rehearsal also reads the journal.
    on = files.digest(files.file_digest(data.folder / "manifest.json"), running.generation.number)
    known = last.rehearsal if last.rehearsed_on == on and not is_itself else None
    with Pool(1) as aside:  # the rehearsal mostly waits, so it has a worker to itself
        rehearsing = aside.submit(lambda: known or rehearse(candidate, running, data.stores))
        way_back = [aside.submit(itself.way_back, candidate, running)] if is_itself else []
        tests = Comparison(candidate, running, last)
        if spared := len(tests.after) + bool(known):
            tell(f"{spared} check(s) have just passed on the same content, and are not repeated")
        judged = [*tests.run(), *(run.result() for run in way_back)]
        rehearsal = rehearsing.result()
    is_clean = not (rehearsal.failure or rehearsal.not_checked or rehearsal.irreversible_because)
    last.rehearsed_on, last.rehearsal = on, rehearsal if is_clean else None
    last.save(candidate)
    return judged, rehearsal
