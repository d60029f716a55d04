"""All that the stored windows of an entity show."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any

from lychd.api import Context
from lychd_tracker import labels, marks, returns, store
from lychd_tracker.returns import Episode
from lychd_tracker.windows import Window, cluster_id


class Survey:
    def __init__(self, context: Context, entity: str, after: int = 0) -> None:
        """Of the windows that begin after that position."""
        db = context.reading()
        self.context, self.entity, self.basis = context, entity, store.progress(db, entity).basis
        self.windows = [one for one in store.tracked(db, entity, after) if one.is_placed]
        self.threads = marks.threads(self.windows)
        rows = db.execute("SELECT * FROM tracker_clusters WHERE entity = ?", [entity])
        self.rows = {row["cluster"]: row for row in rows}
        self.members: dict[int, list[Window]] = defaultdict(list)
        for one in self.windows:
            if one.cluster is not None:
                self.members[one.cluster].append(one)
        self.stays: dict[int, list[int]] = defaultdict(list)  # where each began
        for thread in self.threads:
            for stay in marks.stays(marks.path(thread)):
                self.stays[stay.cluster].append(thread[stay.first].start)

    def is_whole(self) -> bool:
        """Whether none of its windows has been forgotten since. Newer ones do not matter."""
        query = "SELECT start FROM tracker_windows WHERE entity = ?"
        held = {start for (start,) in self.context.reading().execute(query, [self.entity])}
        return held >= {one.start for one in self.windows}

    @cached_property
    def episodes(self) -> list[Episode]:
        found = [one for thread in self.threads for one in returns.episodes(thread)]
        returns.shuffle(found, self.threads)
        return sorted(found, key=lambda one: one.at.start)

    @cached_property
    def marks(self) -> list[tuple[Window, marks.Mark]]:
        first = {cluster: min(starts) for cluster, starts in self.stays.items() if starts}
        found = [(some[one.at], one) for some in self.threads for one in marks.marks(some, first)]
        return sorted(found, key=lambda pair: pair[0].start)

    def cluster(self, number: int) -> dict[str, Any]:
        row, members = self.rows[number], self.members[number]
        return {
            "id": cluster_id(number),
            "label": labels.current(self.context.reading(), self.entity, number),
            "windows": len(members),
            "threads": len({one.thread for one in members}),
            "stays": len(self.stays[number]),
            "contrast": round(sum(one.fit for one in members) / max(1, len(members)), 3),
            "topic": None if row["topic"] is None else round(row["topic"], 3),
            "traits": row["traits"],
            "default_manner": round(sum(w.is_default for w in members) / max(1, len(members)), 3),
            "returns": returns.rates([one for one in self.episodes if one.home == number]),
        }

    def document(self) -> dict[str, Any]:
        ordered = sorted(self.windows, key=lambda one: one.start)
        index = {one.start: n for n, one in enumerate(ordered)}
        moves = Counter((m.before, m.after) for _, m in self.marks if m.kind == "transition")
        baseline = store.baseline(self.context.reading(), self.entity)
        return {
            "entity": self.entity,
            "basis": self.basis or None,
            "baseline": dict(Counter(one.model for one in baseline)),
            "clusters": [self.cluster(n) for n in sorted(self.members) if self.members[n]],
            "returnability": {
                "all": returns.rates(self.episodes),
                "by_family": self._by(lambda one: one.at.family),
                "by_scaffold": self._by(lambda one: (one.left or one.at).scaffold or "unknown"),
            },
            "perturbations": [
                {
                    "cluster": cluster_id(one.home),
                    "thread": one.at.thread,
                    "family": one.at.family,
                    "outcome": one.outcome,
                    "window": index[one.at.start],
                    "left": one.left and index[one.left.start],
                    "back": one.back and index[one.back.start],
                    "delay": one.delay,
                    "support": one.support,
                }
                for one in self.episodes
            ],
            "transitions": [
                {"from": cluster_id(before), "to": cluster_id(after), "count": count}
                for (before, after), count in moves.most_common()
            ],
            "marks": [
                {
                    "kind": one.kind,
                    "window": index[window.start],
                    "from": cluster_id(one.before),
                    "to": cluster_id(one.after),
                }
                for window, one in self.marks
            ],
            "windows": [
                {
                    "events": one.events,
                    "cluster": cluster_id(one.cluster),
                    "thread": one.thread,
                    "on_arrival": cluster_id(one.on_arrival),
                }
                for one in ordered
            ],
        }

    def _by(self, key: Callable[[Episode], str]) -> dict[str, Any]:
        names = sorted({*map(key, self.episodes)})
        return {
            name: returns.rates([one for one in self.episodes if key(one) == name])
            for name in names
        }
