"""The tracker on planted conversations, through its commands and the real sentence model."""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from costs import of_program
from tracker import show, track
from tracker_score import ami

sys.path.append(str(Path(__file__).parents[1] / "extensions/tracker/tests"))
from tracker_planted import Planted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wording", type=int, choices=[0, 1], default=1)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103, 104, 105])
    parser.add_argument("--threads", type=int, default=50)
    given, total = parser.parse_args(), Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in given.seeds:
            planted = Planted(seed, given.wording).stories(given.threads)
            found = track(planted.events, Path(scratch, f"true-{seed}"))[0]
            clusters = [one["cluster"] for one in found["windows"]]
            returns = {
                found["windows"][one["window"]]["events"][0]
                for one in found["perturbations"]
                if one["outcome"] == "returned"
            }
            total.update(found=len(returns), true=len(planted.returns))
            total.update(right=len(returns & planted.returns))
            scores = {
                "manner": ami(clusters, [*planted.manners.values()]),
                "topic": ami(clusters, [*planted.topics.values()]),
                "top level": _top(Path(scratch, f"true-{seed}")),
            }
            track(planted.shuffled().events, home := Path(scratch, f"noise-{seed}"))
            show(f"seed {seed}, by {found['basis']}", **scores, **{"on noise": _top(home)})
    precision, recall = (total["right"] / max(1, total[name]) for name in ("found", "true"))
    show("returns", **total, precision=precision, recall=recall)


def _top(home: Path) -> int:
    """The highest level that any cluster's evidence would allow."""
    said = of_program(
        [sys.executable, "-m", "lychd", "--home", home, "tracker", "labels", "--json"]
    )[0]
    return max((one["supported"] for one in json.loads(said)["clusters"]), default=0)


if __name__ == "__main__":
    main()
