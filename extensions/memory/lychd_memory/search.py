"""Find an entity's episodes."""

from collections.abc import Collection, Iterable

import numpy as np

import lychd_observer as observer
from lychd.api import Context
from lychd_memory import index, postgres, shortlist, traces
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
    model = traces.progress(db := context.of(NAME).reading(), entity).model
    if not query.strip() or model != embedding.model_name(context):
        return []
    vector = embedding.embedder(context).embed([query])[0]
    url = context.of(NAME).settings(Settings).postgres
    proposed = postgres.nearest(url, entity, vector.tolist()) if url else []
    with index.opened(context, entity, with_vectors=not url) as held:
        if not held:
            return []
        ranking = Ranking(held, query, hidden, now)
        if len(held) <= shortlist.ALL:
            places = np.arange(len(held))
        elif url:
            places = shortlist.places(
                held, ranking, shortlist.by_positions(held, proposed), at_least
            )
        else:
            places = shortlist.places(held, ranking, shortlist.by_signs(db, held, vector), at_least)
        return ranking.best(places, shortlist.likeness(db, held, places, vector), at_least)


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
