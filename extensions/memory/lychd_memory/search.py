"""Find an entity's episodes."""

import json
from collections.abc import Collection, Iterable

import numpy as np

import lychd_observer as observer
from lychd.api import Context
from lychd_memory import index, postgres, traces
from lychd_memory.index import Array
from lychd_memory.ranking import Found, Ranking
from lychd_memory.settings import NAME, Settings
from lychd_observer import Observed
from lychd_tracker import embedding


def ranked(
    context: Context,
    entity: str,
    query: str,
    hidden: Collection[str],
    *,
    now: float | None = None,
    at_least: int = 0,
) -> list[Found]:
    model = traces.progress(context.of(NAME).reading(), entity).model
    if not query.strip() or model != embedding.model_name(context):
        return []
    vector = embedding.embedder(context).embed([query])[0]
    url = context.of(NAME).settings(Settings).postgres
    nearest = postgres.nearest(url, entity, vector.tolist()) if url else []
    with index.opened(context, entity, with_vectors=not url) as held:
        if not held:
            return []
        ranking = Ranking(held, query, hidden, now)
        if not url:
            return ranking.best(held.likeness(vector), at_least)
        by_terms = ranking.best(np.zeros(len(held), np.float32), at_least)
        # The newest may not be in PostgreSQL yet.
        likely = [*nearest, *(one.position for one in by_terms), *held.position[-200:]]
        return ranking.best(_likeness_around(context, held, likely, vector), at_least)


def _likeness_around(
    context: Context, held: index.Index, positions: list[int], vector: Array
) -> Array:
    """Of those traces and their neighbours. The rest count as unlike."""
    places = np.flatnonzero(np.isin(held.position, positions))
    before = held.before[places]
    around = np.concatenate([places, before, held.before[before[before >= 0]], held.after[places]])
    rows = (
        context.of(NAME)
        .reading()
        .execute(
            "SELECT position, vector FROM memory_traces "
            "WHERE position IN (SELECT value FROM json_each(?))",
            [json.dumps(held.position[around[around >= 0]].tolist())],
        )
        .fetchall()
    )
    likeness = np.zeros(len(held), np.float32)
    if rows:
        found, packed = zip(*rows, strict=True)
        vectors = index.unpacked(packed).astype(np.float32)
        sizes = np.linalg.norm(vectors, axis=1)
        likeness[np.searchsorted(held.position, found)] = vectors @ vector / sizes
    return likeness


def within(found: Iterable[Found], budget: int) -> list[int]:
    chosen = []
    for one in found:
        if one.words <= budget:
            budget -= one.words
            chosen.append(one.position)
    return chosen


def recall(context: Context, entity: str, query: str, budget: int) -> list[Observed]:
    """Whole events of threads that are not private, the best first, within so many words."""
    found = ranked(
        context, entity, query, observer.private_threads(context, entity), at_least=budget
    )
    return observer.at(context, entity, within(found, budget))
