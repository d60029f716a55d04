"""A home whose sentence model is a small one in a folder: a random vector for each word."""

import json
import random
import re
from array import array

from tracker_planted import Planted

import lychd_observer as observer
import lychd_tracker
from lychd.api.testing import TrialHome

WIDTH = 32


def _number(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _number(value >> 7)


def _message(*fields):
    """Protocol Buffers, from (number, value) pairs."""
    out = b""
    for number, value in fields:
        if isinstance(value, int):
            out += _number(number << 3) + _number(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            out += _number(number << 3 | 2) + _number(len(value)) + value
    return out


def write_model(folder):
    said = " ".join(one["text"] for one in Planted().stories(30).events).lower()
    words = {word: n for n, word in enumerate(["[UNK]", *sorted({*re.findall(r"\w+", said)})])}
    folder.mkdir(parents=True)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": words, "unk_token": "[UNK]"},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    chance = random.Random(0)
    values = array("f", (chance.gauss(0, 1) for _ in range(len(words) * WIDTH))).tobytes()
    table = _message((1, len(words)), (1, WIDTH), (2, 1), (8, "table"), (9, values))
    node = _message((1, "table"), (1, "input_ids"), (2, "tokens"), (4, "Gather"))
    given, made = (
        _message((1, name), (2, _message((1, _message((1, kind))))))
        for name, kind in (("input_ids", 7), ("tokens", 1))
    )
    graph = _message((1, node), (2, "words"), (5, table), (11, given), (12, made))
    (folder / "words.onnx").write_bytes(_message((1, 8), (7, graph), (8, _message((2, 13)))))


class Tracked(TrialHome):
    def __init__(self, root, enable=("observer", "tracker"), tracker=(), **entity):
        write_model(root / "words")
        settings = {"model": "words", "model_file": "words.onnx", **dict(tracker)}
        super().__init__(root, enable, settings={"tracker": settings}, **entity)
        self.tracker = self.context("tracker")

    def add(self, events, entity="default"):
        observer.record(self.tracker, [observer.Observed(entity, **one) for one in events])
        return self

    def track(self, events=(), entity="default"):
        return lychd_tracker.run(self.add(events, entity).tracker, entity)

    def act(self, action, **arguments):
        return self.tracker.act(f"tracker.{action}", "default", **arguments)

    def count(self, table):
        return self.tracker.reading().execute(f"SELECT count(*) FROM tracker_{table}").fetchone()[0]


def clusters(found):
    return {one["events"][0]: one["cluster"] for one in found["windows"]}


def ids(found, truth):
    """The cluster of each planted kind. Fails unless they are one to one."""
    pairs = {(truth[name], cluster) for name, cluster in clusters(found).items() if name in truth}
    assert len(pairs) == len(dict(pairs)) == len({cluster for _, cluster in pairs} - {None}), pairs
    return dict(pairs)


def returned(found):
    back = (one for one in found["perturbations"] if one["outcome"] == "returned")
    return {found["windows"][one["window"]]["events"][0] for one in back}
