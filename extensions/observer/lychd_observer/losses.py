"""What an update must not lose."""

import json
from sqlite3 import Connection

from lychd_observer.store import checksum


def inventory(db: Connection) -> dict[str, str]:
    """How far the table is from what was recorded and not forgotten: no new event changes that."""
    counted = "SELECT events - (SELECT count(*) FROM observer_events) FROM observer_count"
    if not (missing := db.execute(counted).fetchone()):
        return {"events": ""}
    # The same positions each time, more thinly the later they are: 200 of a million.
    sample = json.dumps([int(1.06**n) for n in range(400)])
    rows = db.execute(
        "SELECT text, checksum, private FROM observer_events LEFT JOIN observer_threads "
        "USING (entity, thread) WHERE position IN (SELECT value FROM json_each(?))",
        [sample],
    )
    altered = sum(checksum(text) != kept or private is None for text, kept, private in rows)
    return {"events": f"{missing[0]} missing, {altered} altered among those sampled"}
