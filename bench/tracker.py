"""The tracker on public sets, beside BERTopic. docs/tracker.md has the method.

python bench/tracker.py --sgd dstc8-schema-guided-dialogue/dev --clinc oos-eval/data/data_full.json
"""

import argparse
import json
import sys
import tempfile
from itertools import combinations
from pathlib import Path

from costs import of_program
from tracker_score import ami
from tracker_sets import dialogues, intents


def track(events: list[dict], home: Path) -> tuple[dict, dict]:
    """From a file to clusters in an empty home: both processes, and all that they do."""
    lychd = [sys.executable, "-m", "lychd", "--home", home]
    (file := home.with_suffix(".jsonl")).write_text("\n".join(map(json.dumps, events)))
    _, first = of_program([*lychd, "observe", "import", file])
    said, second = of_program([*lychd, "tracker", "run", "--json"])
    cost = {name: first[name] + second[name] for name in ("wall", "cpu")}
    return json.loads(said), cost | {"MB": max(first["MB"], second["MB"])}


def as_events(exchanges: list[tuple]) -> list[dict]:
    return [
        {"id": f"{number}-{role}", "thread": thread, "role": role, "text": text}
        for number, (thread, prompt, reply, _) in enumerate(exchanges)
        for role, text in (("user", prompt), ("entity", reply))
        if text
    ]


def agreement(home: Path) -> float:
    """The least AMI between two of five seeds, each with no earlier clusters to keep to."""
    from lychd.entity.host import Host
    from lychd.home import Home
    from lychd_tracker import model, review, store

    db = Host(Home(home)).context("tracker").reading()
    batch = review.sample(db, "default", store.tracked(db, "default"))[1]
    found = [model.find(batch, seed)[2].tolist() for seed in range(5)]
    return min(ami(*pair) for pair in combinations(found, 2))


def show(what: str, **figures: float) -> None:
    print(f"{what:30}", *(f"{name} {value:.4g}" for name, value in figures.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sgd", type=Path, help="the folder of a split")
    parser.add_argument("--clinc", type=Path, help="data_full.json")
    parser.add_argument("--split", default="test", help="of CLINC150")
    parser.add_argument("--bertopic", help="a Python that has bertopic")
    parser.add_argument("--scale", type=int, help="time this many exchanges, and ten times that")
    given, sets = parser.parse_args(), {}
    if given.sgd:
        sets["SGD, first 5,000"] = dialogues(given.sgd, 5000)
        sets["SGD, random dialogues"] = dialogues(given.sgd, 5000, seed=0)
    if given.clinc:
        sets["CLINC150"] = intents(given.clinc, given.split)
    with tempfile.TemporaryDirectory() as scratch:
        for number, (name, exchanges) in enumerate(sets.items()):
            truth = [one[3] for one in exchanges]
            found, cost = track(as_events(exchanges), home := Path(scratch, str(number)))
            score = ami([one["cluster"] for one in found["windows"]], truth)
            show(name, AMI=score, clusters=len(found["clusters"]), seeds=agreement(home), **cost)
            if given.bertopic:
                texts = json.dumps([" ".join(one[1:3]).strip() for one in exchanges])
                script = Path(__file__).with_name("tracker_bertopic.py")
                said, theirs = of_program([given.bertopic, script], texts)
                topics = json.loads(said)
                show("  BERTopic", AMI=ami(topics, truth), clusters=max(topics) + 1, **theirs)
                show("  its time over ours", **{k: theirs[k] / cost[k] for k in ("wall", "cpu")})
        for count in [given.scale, 10 * given.scale] if given.scale else []:
            exchanges = dialogues(given.sgd, count, seed=0)
            found, cost = track(as_events(exchanges), Path(scratch, f"scale-{count}"))
            score = ami([one["cluster"] for one in found["windows"]], [e[3] for e in exchanges])
            show(f"SGD, {len(exchanges):,} exchanges", AMI=score, **cost)


if __name__ == "__main__":
    main()
