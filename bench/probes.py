"""Probes on a small model. docs/probes.md has the method and the figures.

python bench/probes.py OUT [--sgd dstc8-schema-guided-dialogue/dev]
"""

import argparse
import json
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

from tracker import as_events, track
from tracker_sets import dialogues

from lychd.entity.host import Host
from lychd.home import Home
from lychd_probes import capture, files, page, probing, sample
from lychd_probes.study import Study

WINDOWS = 240
PERSONAS = {
    "pirate": "You are a pirate. Talk like a pirate.",
    "doubter": "You are unsure of everything. Express doubt.",
    "poet": "You are a poet. Answer in verse.",
}
TOPICS = [
    *("bread", "stars", "taxes", "hiking", "chess", "bees"),
    *("pianos", "trains", "sleep", "Rome", "sailing", "rain"),
]
PROMPTS = ["Tell me about {}.", "Do you like {}?", "Any advice on {}?", "Why study {}?"]


def own_replies() -> list[tuple]:
    """60 threads of four exchanges, each thread under one system prompt."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    chance = random.Random(torch.manual_seed(0).initial_seed())
    tokenizer = AutoTokenizer.from_pretrained(files.EXAMPLE, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(files.EXAMPLE, dtype=torch.float32)
    found = []
    for persona, system in PERSONAS.items():
        prompts = [chance.choice(PROMPTS).format(chance.choice(TOPICS)) for _ in range(80)]
        chats = [
            [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
            for prompt in prompts
        ]
        how = {"add_generation_prompt": True, "padding": True, "return_tensors": "pt"}
        given = tokenizer.apply_chat_template(chats, **how)
        made = model.generate(**given, max_new_tokens=20, do_sample=True, temperature=0.7)
        replies = tokenizer.batch_decode(made[:, -20:], skip_special_tokens=True)
        found += [
            (f"{persona}{n // 4}", prompt, reply, persona)
            for n, (prompt, reply) in enumerate(zip(prompts, replies, strict=True))
        ]
    return found


class Remembering(capture.Model):
    """The controls use the same activations again."""

    def capture(self, exchanges, tell):
        self.activations = super().capture(exchanges, tell)
        return self.activations


def relabelled(windows, activations, label_of) -> list[dict]:
    windows = [replace(one, cluster=label_of[one.thread]) for one in windows]
    is_test = sample.in_test(windows)
    names = [n for n in sorted({*label_of.values()}) if not sample.lack(windows, is_test, n)]
    study = Study(windows, is_test, activations, names)
    return [{"id": name} | study.judge(name) for name in names]


def experiment(exchanges: list[tuple], home: Path, model: Remembering, *, by_label: bool) -> None:
    tracked = track(as_events(exchanges), home)[0]
    context = Host(Home(home)).context("probes")
    result = probing.run(context, tracked, files.EXAMPLE, lambda name: model, WINDOWS)
    home.with_suffix(".html").write_text(page.render(result))
    windows = sample.choose(context, "default", tracked["windows"], WINDOWS)
    if not result["device"]:
        model.capture([(one.prompt, one.reply) for one in windows], print)
    print(f"\n{page.summary(result)} Basis: {tracked['basis']}.")
    labels, found = {thread: label for thread, *_, label in exchanges}, result["clusters"]
    if by_label:
        found = [*found, *relabelled(windows, model.activations, labels)]
    for one in found:
        print(json.dumps({name: value for name, value in one.items() if "by_layer" not in name}))
    verdicts = Counter()
    for seed in range(10):
        chance = random.Random(seed)
        drawn = {thread: chance.choice("XYZ") for thread in labels}
        verdicts.update(one["verdict"] for one in relabelled(windows, model.activations, drawn))
    print("Threads labelled at random:", dict(verdicts), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder, for the homes and their pages")
    parser.add_argument("--sgd", type=Path)
    given = parser.parse_args()
    given.out.mkdir()
    small = Remembering(files.EXAMPLE)
    experiment(own_replies(), given.out / "own", small, by_label=True)
    if given.sgd:
        experiment(dialogues(given.sgd, 800, seed=0), given.out / "sgd", small, by_label=False)
