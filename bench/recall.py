"""How much of the evidence `lychd memory recall` finds, and how fast. See docs/memory.md.

    recall.py score LOCOMO    the first five conversations, through the real commands
    recall.py fit LOCOMO      the weights of lychd_memory/ranking.py, from the first two alone
    recall.py crowd LOCOMO    their questions among all ten, with and without the shortlist
    recall.py speed LOCOMO    at two sizes, of events that repeat the first two

LOCOMO is data/locomo10.json of LoCoMo (Maharana and others, 2024; CC BY-NC 4.0).
"""

import argparse
import itertools
import json
import os
import re
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from unittest import mock

import long_lived
import numpy as np
from costs import Table, median, peak
from long_lived import MARK, saved

import lychd_observer as observer
from lychd.api import Call
from lychd.api.testing import TrialHome
from lychd_memory import index, search, shortlist, terms, traces
from lychd_memory.ranking import WEIGHTS, Found, Ranking
from lychd_tracker.embedding import embedder

BUDGET, TUNED_ON, SCORED = 500, 2, 5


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


def imported(folder, rows):
    home = TrialHome(folder, ["observer", "memory"])
    home.run("observe", "import", saved(folder / "events.jsonl", rows))
    return home


def score(samples, folder):
    counts, brought = defaultdict(list), []
    for number, sample in enumerate(samples[:SCORED]):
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
    places, vector = np.arange(len(held)), embedder(context).embed([query])[0]
    likeness = shortlist.likeness(context.reading(), held, places, vector)
    return Ranking(held, query, (), None).signals(places, likeness)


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


def crowd(samples, folder):
    """A shorter list stands in for a larger memory, of which the real one holds a smaller share."""
    rows = (
        turn | {name: f"{n}/{turn[name]}" for name in ("id", "thread")}
        for n, sample in enumerate(samples)
        for turn in turns(sample)
    )
    context = imported(folder / "crowd", rows).context("memory")
    traces.catch_up(context, "default")
    asked = [
        (query, {f"{n}/{one}" for one in evidence})
        for n, sample in enumerate(samples[:SCORED])
        for query, evidence, _ in questions(sample)
    ]
    ways = {"all ranked": {"ALL": 10**9}, "shortlist": {"ALL": 0}, "a tenth of it": {"ALL": 0}}
    ways["a tenth of it"] |= {"EACH": shortlist.EACH // 10, "WORDS": shortlist.WORDS * 10}
    for name, settings in ways.items():
        common = terms.COMMON // (200 if "EACH" in settings else 1)  # its share at a million
        with mock.patch.multiple(shortlist, **settings), mock.patch.object(terms, "COMMON", common):
            found = ({e.id for e in search.recall(context, "default", q, BUDGET)} for q, _ in asked)
            shares = [
                len(ids & ours) / len(ours) for ids, (_, ours) in zip(found, asked, strict=True)
            ]
        print(f"{name:26}{len(shares):5}  {np.mean(shares):.3f}")


def speed(samples, folder, sizes):
    said = itertools.cycle(turn for sample in samples[:TUNED_ON] for turn in turns(sample))
    rows = (
        turn | {"id": f"{MARK}{n}", "thread": f"{MARK}{n // 25}", "time": 1.6e9 + n * 20}
        for n, turn in zip(range(long_lived.FIRST), said, strict=False)
    )
    long_lived.begin(home := TrialHome(folder, ["observer", "memory"]), rows)
    context, table = home.context("memory"), Table("Memory", [f"{n:,} events" for n in sizes])
    asked = [one[0] for sample in samples[:TUNED_ON] for one in questions(sample)][::4]

    def recall(query):
        assert search.recall(context, "default", query, BUDGET)

    def call(query):
        observer.record(context, [observer.Observed("default", "main", "user", f"{query} Well?")])
        home.host.call("memory", "before_call", call=asking(query))

    embedder(context)
    for count in sizes:
        long_lived.grow(home, count)
        index._held.clear()
        table.add("the first recall of a process", median(recall, asked[:1]))
        table.add("a recall", median(recall, asked))
        table.add("its work in a call, with one new event", median(call, asked))
        table.add("peak memory", peak(os.getpid()))
    table.show()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["score", "fit", "crowd", "speed"])
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--keep", type=Path, help="work in this folder, and use what is there")
    given, sizes = long_lived.sizes(parser)
    jobs = {"score": score, "fit": fit, "crowd": crowd, "speed": partial(speed, sizes=sizes)}
    with tempfile.TemporaryDirectory() as scratch:
        jobs[given.what](json.loads(given.locomo.read_bytes()), given.keep or Path(scratch))
