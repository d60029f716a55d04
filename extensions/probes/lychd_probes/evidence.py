"""What the tracker's ladder may count."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from lychd.api import Context

RECOVERABLE, NOT_RECOVERABLE, INCONCLUSIVE = "recoverable", "not recoverable", "inconclusive"
_SAME = 0.9  # of the probed windows that were or are in the cluster


def evidence(
    context: Context, entity: str, clusters: Mapping[str, str | None]
) -> dict[str, dict[str, int]]:
    """`clusters` has each window's cluster now, by the id of its first event."""
    sizes = Counter(clusters.values())
    found: dict[str, list[dict[str, Any]]] = defaultdict(list)
    query = "SELECT result, windows FROM probes_results WHERE entity = ?"
    for row in context.reading().execute(query, [entity]).fetchall():
        result, probed = map(json.loads, row)
        for one in result["clusters"]:
            if one["verdict"] == INCONCLUSIVE or sizes[one["id"]] > 2 * one["windows"]:
                continue
            then = {name for name, cluster in probed.items() if cluster == one["id"]}
            now = {name for name in probed if clusters.get(name) == one["id"]}
            if len(then & now) >= _SAME * len(then | now):
                found[one["id"]].append(one)
    return {
        name: {
            "direction": int(any(one["verdict"] == RECOVERABLE for one in some)),
            "direction_beyond_words": int(any(one["beyond_words"] for one in some)),
        }
        for name, some in found.items()
    }
