"""One run: choose windows, capture, judge, and save."""

import io
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from lychd.api import Context, LychdError
from lychd_probes import sample, store
from lychd_probes.capture import Model
from lychd_probes.evidence import INCONCLUSIVE
from lychd_probes.study import Study


def run(
    context: Context,
    tracked: dict[str, Any],
    name: str,
    load: Callable[[str], Model] = Model,
    most: int = 1000,
    tell: Callable[[str], None] = lambda text: None,
) -> store.Result:
    """`tracked` is what `lychd_tracker.run` gave."""
    entity = tracked["entity"]
    if not tracked["clusters"]:
        raise LychdError(f"{entity} has no clusters yet.", "`lychd observe import FILE` adds logs.")
    windows = sample.choose(context, entity, tracked["windows"], most)
    is_test = sample.in_test(windows)
    clusters = {
        one["id"]: {
            "id": one["id"],
            "traits": one["traits"],
            "windows": one["windows"],
            "verdict": INCONCLUSIVE,
            "reason": sample.lack(windows, is_test, one["id"]),
            "beyond_words": False,
        }
        for one in tracked["clusters"]
    }
    threads = {one.thread: test for one, test in zip(windows, is_test, strict=True)}
    result: store.Result = {
        "entity": entity,
        "model": name,
        "revision": None,
        "device": None,
        "time": datetime.now(UTC).isoformat(timespec="microseconds"),
        "windows": len(windows),
        "threads": len(threads),
        "test_threads": sum(threads.values()),
        "clusters": [*clusters.values()],
    }
    if not (testable := [cluster for cluster, one in clusters.items() if not one["reason"]]):
        return result  # no model is loaded for nothing, and no earlier result is replaced

    tell(f"loading {name}")
    model = load(name)
    result |= {"revision": model.revision, "device": str(model.device)}
    activations = model.capture([(one.prompt, one.reply) for one in windows], tell)
    tell(f"training probes on {len(activations)} layers")
    study = Study(windows, is_test, activations, testable)
    arrays: dict[str, Any] = {"model": np.array(name)}
    for cluster in testable:
        clusters[cluster] |= study.judge(cluster)
        found = study.direction(cluster) | {"verdict": np.array(clusters[cluster]["verdict"])}
        arrays |= {f"{cluster}.{part}": array for part, array in found.items()}
    np.savez(saved := io.BytesIO(), allow_pickle=False, **arrays)

    with context.writing() as db:
        if any(sample.read(context, entity, w.events) != (w.prompt, w.reply) for w in windows):
            raise LychdError(
                "A thread was forgotten or made private meanwhile, so nothing was saved.",
                "Run it again.",
            )
        probed = {one.events[0]: one.cluster for one in windows}
        store.put(db, result, {*threads}, probed, saved.getvalue())
    return result
