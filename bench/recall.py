"""How much of the evidence `lychd memory recall` finds, and how fast. The method of docs/memory.md.

    recall.py score LOCOMO    the first five conversations, through the real commands
    recall.py fit LOCOMO      the weights of lychd_memory/ranking.py, from the first two alone
    recall.py speed LOCOMO    at 100,000 events, which repeat those five conversations

LOCOMO is data/locomo10.json of LoCoMo (Maharana and others, 2024; CC BY-NC 4.0).
"""

import argparse
import functools
import itertools
import json
import re
import resource
import tempfile
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np
from observing import timed

import lychd_observer as observer
from lychd.api import Call
from lychd.api.testing import TrialHome
from lychd_memory import index, search, traces
from lychd_memory.ranking import WEIGHTS, Found, Ranking
from lychd_tracker.embedding import embedder

BUDGET, TUNED_ON = 500, 2


def turns(sample):
    """A session is a thread. Pictures and their captions are left out."""
    talk = sample["conversation"]
    for session in (key for key in talk if re.fullmatch(r"session_\d+", key)):
        for turn in talk[session]:
            yield {
                "id": turn["dia_id"],
                "thread": session,
                "role": "user" if turn["speaker"] == talk["speaker_a"] else "entity",
                "speaker": turn["speaker"],
                "time": talk[f"{session}_date_time"],
                "text": turn["text"],
            }


def questions(sample):
    """Of categories 1 to 4, with the turns that they give as evidence."""
    known = {turn["id"] for turn in turns(sample)}
    for one in sample["qa"]:
        evidence = {*re.findall(r"D\d+:\d+", " ".join(one["evidence"]))} & known
        if one["category"] <= 4 and evidence:
            yield one["question"], evidence, one["category"]


def saved(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def imported(folder, rows):
    home = TrialHome(folder, ["observer", "memory"])
    home.run("observe", "import", saved(folder / "events.jsonl", rows))
    return home


def score(samples, folder):
    counts, brought = defaultdict(list), []
    for number, sample in enumerate(samples):
        home, asked = imported(folder / str(number), turns(sample)), [*questions(sample)]
        file = saved(folder / "queries.jsonl", ({"query": one[0]} for one in asked))
        results = home.json("memory", "recall", "--queries", file, "--budget-words", BUDGET)
        sizes = {t["id"]: len(f"{t['speaker']}: {t['text']}".split()) for t in turns(sample)}
        part = "the first two (tuned on)" if number < TUNED_ON else "the other three"
        for (_, evidence, _), ids in zip(asked, plain(home, asked), strict=True):
            counts["BM25 with dense search"].append((len(evidence & ids), len(evidence)))
        for query, evidence, _ in asked:
            home.host.call("memory", "before_call", call=(call := asking(query)))
            brought.append((notes := call.notes["memory"])["words"])
            counts["in a call"].append((len(evidence & {*notes["events"]}), len(evidence)))
        for (_, evidence, category), result in zip(asked, results["results"], strict=True):
            assert sum(sizes[one] for one in result["events"]) <= BUDGET
            for group in (sample["sample_id"], part, f"category {category}", "whole"):
                counts[group].append((len(evidence & {*result["events"]}), len(evidence)))
    print("group, questions, mean share of a question's evidence, share of all evidence turns")
    for group, pairs in sorted(counts.items()):
        found, wanted = np.array(pairs).T
        shares = found / wanted
        error = 1.96 * shares.std() / len(pairs) ** 0.5
        pooled = found.sum() / wanted.sum()
        print(f"{group:26}{len(pairs):5}  {shares.mean():.3f} ±{error:.3f}  {pooled:.3f}")
    print(f"a call brought {np.mean(brought):.0f} words on average")


def asking(query):
    return Call("default", {"messages": [{"role": "user", "content": query}]}, "asking")


def signals(context, held, query):
    likeness = held.likeness(embedder(context).embed([query])[0])
    return Ranking(held, query, (), None).signals(likeness)


def plain(home, asked):
    """For comparison: the ranks by terms and by meaning, fused, and nothing else."""
    context = home.context("memory")
    with index.opened(context, "default") as held:
        ids = [one.id for one in observer.at(context, "default", held.position.tolist())]
        for query, _, _ in asked:
            both = signals(context, held, query)
            fused = sum(
                1 / (60 + (-both[name]).argsort().argsort()) for name in ("terms", "meaning")
            )
            found = (Found(n, held.words[n], 0, 0, 0, 0) for n in (-fused).argsort())
            yield {ids[n] for n in search.within(found, BUDGET)}


def fit(samples, folder):
    """Newton's method on the likelihood of the evidence among all turns, with a light penalty."""
    cases = []
    for number, sample in enumerate(samples[:TUNED_ON]):
        context = imported(folder / str(number), turns(sample)).context("memory")
        traces.catch_up(context, "default")
        with index.opened(context, "default") as held:
            ids = [one.id for one in observer.at(context, "default", held.position.tolist())]
            for query, evidence, _ in questions(sample):
                each = signals(context, held, query)
                rows = np.stack([each[name] for name in WEIGHTS], 1).astype(float)
                cases.append((rows, np.isin(ids, [*evidence]) / len(evidence) ** 0.5))
    weights, penalty = np.zeros(len(WEIGHTS)), 0.1
    for _ in range(30):
        slope, curve = -penalty * weights, penalty * np.eye(len(weights))
        for rows, truth in cases:
            odds = np.exp(rows @ weights)
            chance = odds / odds.sum()
            slope += rows.T @ (truth - truth.sum() * chance)
            centred = rows - chance @ rows
            curve += truth.sum() * (centred.T * chance) @ centred
        step = np.linalg.solve(curve, slope)
        weights += step / max(1, abs(step).max())
    print(json.dumps(dict(zip(WEIGHTS, weights.round(1).tolist(), strict=True)), indent=4))


def speed(samples, folder, count=100_000):
    said = [turn for sample in samples for turn in turns(sample)]
    rows = (
        turn | {"id": n, "thread": n // 25, "time": 1.6e9 + n * 1000}
        for n, turn in zip(range(count), itertools.cycle(said))
    )
    home = imported(folder, rows)
    context = home.context("memory")
    asked = [one[0] for sample in samples for one in questions(sample)][::4]
    # The turns repeat, so each is embedded once here. Questions are embedded as they are timed.
    model = embedder(context)
    vector = functools.cache(lambda text, embed=model.embed: embed([text])[0])
    with mock.patch.object(model, "embed", lambda texts: np.stack([*map(vector, texts)])):
        traces.catch_up(context, "default")
    timed("first recall", [lambda: search.recall(context, "default", asked[0], BUDGET)])
    timed("recall", [lambda q=q: search.recall(context, "default", q, BUDGET) for q in asked])

    def call(query):
        observer.record(context, [observer.Observed("default", "main", "user", f"{query} Well?")])
        home.host.call("memory", "before_call", call=asking(query))

    timed("a call, with one new event", [lambda q=q: call(q) for q in asked])
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["score", "fit", "speed"])
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--keep", type=Path, help="work in this folder, and use what is there")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        five = json.loads(given.locomo.read_bytes())[:5]
        {"score": score, "fit": fit, "speed": speed}[given.what](five, given.keep or Path(scratch))
