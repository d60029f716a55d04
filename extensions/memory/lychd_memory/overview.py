"""What an entity's memory holds, in a few lines."""

from typing import Any

import lychd_observer as observer
from lychd.api import Context
from lychd_memory import top, traces
from lychd_memory.settings import TOP_LIMIT


def layers(context: Context, entity: str) -> dict[str, Any]:
    db = context.reading()
    (links,) = db.execute("SELECT count(*) FROM memory_links WHERE entity = ?", [entity]).fetchone()
    summary, handles = top.read(db, entity, TOP_LIMIT, observer.private_threads(context, entity))
    sizes = {"events": traces.progress(db, entity).traces, "links": links}
    return {"entity": entity, **sizes, "summary": summary, "handles": handles}


def lines(found: dict[str, Any]) -> list[str]:
    return [
        f"{found['entity']} remembers {found['events']:,} events, with {found['links']:,} links.",
        f"Summary: {found['summary'] or 'none yet'}",
        f"Handles: {', '.join(found['handles']) or 'none yet'}",
    ]
