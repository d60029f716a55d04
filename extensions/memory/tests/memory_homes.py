"""A home whose model is scripted, and whose vectors need no download."""

from typing import ClassVar

import lychd_observer as observer
from lychd.api import Call
from lychd.api.testing import TrialHome
from lychd_observer import Observed

DAY, START = 86400, 1709287200  # 1 March 2024


class WordCounts:
    """In place of the sentence model, which the slow tests use."""

    places: ClassVar = {}

    def embed(self, texts):
        import numpy as np

        vectors = np.full((len(texts), 384), 0.001, np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in text.lower().split():
                vector[self.places.setdefault(word.strip(".,?!"), len(self.places))] += (
                    len(word) > 3
                )
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class MemoryHome(TrialHome):
    def __init__(self, root, **entity):
        super().__init__(root, ["observer", "memory"], ["ash", "elm"], **entity)
        self.memory = self.context("memory")

    def say(self, thread, *texts, entity="ash", speaker="Ann", day=0, prefix="", **more):
        """Turns, the user's first. Their ids are THREAD0, THREAD1 and so on."""
        said = [
            Observed(
                entity, thread, ("user", "entity")[n % 2], text, f"{prefix}{thread}{n}", **more
            )
            for n, text in enumerate(texts)
        ]
        for one in said:
            one.speaker, one.time = speaker * (one.role == "user"), START + day * DAY
        observer.record(self.memory, said)

    def recall(self, query, budget=200, entity="ash"):
        from lychd_memory import search

        self.memory.act("memory.catch-up", entity)
        return [one.id for one in search.recall(self.memory, entity, query, budget)]

    def ask(self, *texts, thread="now", entity="ash", origin="gateway", **options):
        """What memory adds to the prompt, and what it notes."""
        said = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]
        call = Call(entity, {"messages": [*said]}, thread, origin, options)
        self.host.call("memory", "before_call", call=call)
        added = call.body["messages"][: -len(said)]
        assert call.body["messages"] == added + said
        return "".join(one["content"] for one in added), call.notes["memory"]

    def on_disk(self):
        return b"".join(path.read_bytes() for path in self.host.state.path.parent.iterdir())
