"""How much of the evidence `lychd memory recall` finds, and how fast. The method of docs/memory.md.

    recall.py score LOCOMO    the first five conversations, through the real commands
    recall.py fit LOCOMO      the weights of lychd_memory/ranking.py, from the first two alone
    recall.py speed LOCOMO    at 100,000 events, made of those five conversations' sentences

LOCOMO is data/locomo10.json of LoCoMo (Maharana and others, 2024; CC BY-NC 4.0).
"""

import argparse
import itertools
import json
import random
import re
import resource
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

import lychd_observer as observer
from lychd.api import Call
from lychd.api.testing import TrialHome
from lychd_memory import index, search, traces
from lychd_memory.ranking import WEIGHTS, Ranking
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
    counts = defaultdict(list)
    for number, sample in enumerate(samples):
        home, asked = imported(folder / str(number), turns(sample)), [*questions(sample)]
        file = saved(folder / "queries.jsonl", ({"query": one[0]} for one in asked))
        results = home.json("memory", "recall", "--queries", file, "--budget-words", BUDGET)
        sizes = {t["id"]: len(f"{t['speaker']}: {t['text']}".split()) for t in turns(sample)}
        part = "the first two (tuned on)" if number < TUNED_ON else "the other three"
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


def fit(samples, folder):
    """Newton's method on the likelihood of the evidence among all turns, with a light penalty."""
    cases = []
    for number, sample in enumerate(samples[:TUNED_ON]):
        context = imported(folder / str(number), turns(sample)).context("memory")
        traces.catch_up(context, "default")
        with index.opened(context, "default") as held:
            ids = [one.id for one in observer.at(context, "default", held.position.tolist())]
            for query, evidence, _ in questions(sample):
                likeness = held.likeness(embedder(context).embed([query])[0])
                signals = Ranking(held, query, likeness, (), None).signals()
                rows = np.stack([signals[name] for name in WEIGHTS], 1).astype(float)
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
    said, dice = [turn for sample in samples for turn in turns(sample)], random.Random(0)
    sentences = [one for turn in said for one in re.split(r"(?<=[.!?]) ", turn["text"])]
    rows = (
        turn | {"id": n, "thread": n // 25, "time": 1.6e9 + n * 1000}
        | {"text": " ".join(dice.sample(sentences, 3))}
        for n, turn in zip(range(count), itertools.cycle(said))
    )  # fmt: skip
    home = imported(folder, rows)
    context = home.context("memory")
    asked = dice.sample([one[0] for sample in samples for one in questions(sample)], 200)
    timed("taking in", [lambda: traces.catch_up(context, "default")])
    timed("first recall", [lambda: search.recall(context, "default", asked[0], BUDGET)])
    timed("recall", [lambda q=q: search.recall(context, "default", q, BUDGET) for q in asked])

    def call(query):
        observer.record(context, [observer.Observed("default", "main", "user", f"{query} Well?")])
        body = {"messages": [{"role": "user", "content": query}]}
        home.host.call("memory", "before_call", call=Call("default", body))

    timed("a call, with one new event", [lambda q=q: call(q) for q in asked])
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")


def timed(what, jobs):
    spans = []
    for job in jobs:
        began = time.perf_counter(), time.process_time()
        job()
        spans.append((time.perf_counter() - began[0], time.process_time() - began[1]))
    (median, processor), (slow, _) = np.percentile(spans, [50, 95], axis=0) * 1000
    print(f"{what}: median {median:.1f} ms ({processor:.1f} of processor time), 95% {slow:.1f}")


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
