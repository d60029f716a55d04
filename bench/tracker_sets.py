"""The public sets of the tracker's benchmark, as exchanges: (thread, prompt, reply, label).

Schema-Guided Dialogue: Rastogi et al. 2020, CC BY-SA 4.0. CLINC150: Larson et al. 2019, CC BY 3.0.
"""

import json
import random
from pathlib import Path


def dialogues(folder: Path, count: int, seed: int | None = None) -> list[tuple[str, ...]]:
    """The first exchanges of a split or, with a seed, of its shuffled dialogues."""
    files = sorted(folder.glob("dialogues_*.json"))
    found = [one for file in files for one in json.loads(file.read_bytes())]
    if seed is not None:
        random.Random(seed).shuffle(found)
    return [
        (one["dialogue_id"], user["utterance"], system["utterance"], _domain(system))
        for one in found
        for user, system in zip(one["turns"][::2], one["turns"][1::2], strict=True)
    ][:count]


def _domain(turn: dict) -> str:
    return turn["frames"][0]["service"].partition("_")[0]


def intents(file: Path, split: str) -> list[tuple[str, ...]]:
    """One utterance a thread, shuffled, since the file has them in the order of their labels."""
    found = json.loads(file.read_bytes())[split]
    random.Random(0).shuffle(found)
    return [(f"t{number}", text, "", label) for number, (text, label) in enumerate(found)]
