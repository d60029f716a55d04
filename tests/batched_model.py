"""The weights of small_model.py, run by numpy for many requests at once.

conda-forge's llama.cpp uses no AVX, and takes ten times as long over a battery of short answers.
The sampling is as llama.cpp does it there.
"""

import queue
import threading
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

import numpy as np

import small_model
from lychd.api.testing import ScriptedModel

LAYERS, GROUPS, HEADS, WIDTH, END = 30, 3, 3, 64, 2  # HEADS are those of one group
USUAL = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"


class Model:
    def __init__(self):
        from huggingface_hub import snapshot_download
        from tokenizers import Tokenizer

        wanted = ["*.json", "model.safetensors"]
        source = Path(snapshot_download(small_model.NAME, allow_patterns=wanted))
        self.weights = dict(small_model.tensors(source / "model.safetensors"))
        self.words = Tokenizer.from_file(str(source / "tokenizer.json"))
        self.table = self.weights["model.embed_tokens.weight"]
        self.start = [], np.zeros((LAYERS, 2, GROUPS, 0, WIDTH), "f")  # what all prompts shared

    def tokens(self, messages):
        first = [] if messages[0]["role"] == "system" else [{"role": "system", "content": USUAL}]
        turns = (f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in first + messages)
        return [*self.words.encode("".join(turns) + "<|im_start|>assistant\n").ids]

    def forward(self, rows, shared, own, lengths):
        """Appends each row's tokens to its part of `own`. Gives the state at each last one."""
        sizes = np.array([len(row) for row in rows])
        whose = np.repeat(np.arange(len(rows)), sizes)
        step = np.concatenate([np.arange(size) for size in sizes])
        place, before = lengths[whose] + step, shared.shape[3]
        angles = (before + place)[:, None, None] * 1e5 ** (-np.arange(0, WIDTH, 2) / WIDTH)
        cos, sin = np.cos(angles, dtype="f"), np.sin(angles, dtype="f")
        seen = place.max() + 1
        is_later = np.arange(seen) > (lengths[:, None] + np.arange(sizes.max()))[..., None]
        mask = np.repeat(is_later, HEADS, axis=1)[:, None] * np.float32(-1e9)

        def turned(values):
            a, b = np.split(values.reshape(len(place), -1, WIDTH), 2, axis=2)
            return np.concatenate([a * cos - b * sin, b * cos + a * sin], axis=2)

        x = self.table[np.concatenate(rows)]
        for layer in range(LAYERS):

            def times(values, name, layer=layer):
                return (self.weights[f"model.layers.{layer}.{name}_proj.weight"] @ values.T).T

            h = self.norm(x, f"layers.{layer}.input_layernorm")
            keys, values = own[layer]
            keys[whose, :, place] = turned(times(h, "self_attn.k"))
            values[whose, :, place] = times(h, "self_attn.v").reshape(-1, GROUPS, WIDTH)
            asks = np.zeros((len(rows), GROUPS, sizes.max(), HEADS, WIDTH), "f")
            asks[whose, :, step] = turned(times(h, "self_attn.q")).reshape(-1, GROUPS, HEADS, WIDTH)
            flat = asks.reshape(len(rows), GROUPS, -1, WIDTH) / 8
            scores = [flat @ shared[layer, 0].mT, flat @ keys[:, :, :seen].mT + mask]
            share = softmax(np.concatenate(scores, axis=3))
            mixed = share[..., :before] @ shared[layer, 1]
            mixed += share[..., before:] @ values[:, :, :seen]
            x += times(mixed.reshape(asks.shape)[whose, :, step].reshape(x.shape), "self_attn.o")
            h = self.norm(x, f"layers.{layer}.post_attention_layernorm")
            gate = times(h, "mlp.gate")
            x += times(gate / (1 + np.exp(-gate.clip(-60))) * times(h, "mlp.up"), "mlp.down")
        lengths += sizes
        return self.norm(x[sizes.cumsum() - 1], "norm")

    def norm(self, x, name):
        scale = self.weights[f"model.{name}.weight"]
        return x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * scale

    def shared(self, prompts):
        start = alike([prompt[:-1] for prompt in prompts])
        known = len(alike([start, self.start[0]]))
        held = self.start[1][:, :, :, :known]
        if new := start[known:]:
            own = np.zeros((LAYERS, 2, 1, GROUPS, len(new), WIDTH), "f")
            self.forward([new], held, own, np.zeros(1, int))
            held = np.concatenate([held, own[:, :, 0]], axis=3)
        self.start = start, held
        return held

    def answers(self, bodies):
        prompts = [self.tokens(body["messages"]) for body in bodies]
        shared, most = self.shared(prompts), max(body["max_tokens"] for body in bodies)
        rows = [prompt[shared.shape[3] :] for prompt in prompts]
        own = np.zeros((LAYERS, 2, len(rows), GROUPS, max(map(len, rows)) + most, WIDTH), "f")
        lengths, said = np.zeros(len(rows), int), [[] for _ in rows]
        chances = [np.random.default_rng(body["seed"]) for body in bodies]
        for _ in range(most):
            scores = (self.table @ self.forward(rows, shared, own, lengths).T).T.copy()
            for one, prompt, score, chance in zip(said, prompts, scores, chances, strict=True):
                one.append(sample(score, (prompt + one)[-64:], chance))
            rows = [one[-1:] for one in said]
        texts = (self.words.decode(one[: [*one, END].index(END)]) for one in said)
        return [text.partition("\n\n")[0] for text in texts]


def alike(rows):
    """The tokens with which they all begin."""
    return [one[0] for one in takewhile(lambda one: len({*one}) == 1, zip(*rows, strict=False))]


def softmax(scores):
    raised = np.exp((scores - scores.max(-1, keepdims=True)).clip(-60))
    return raised / raised.sum(-1, keepdims=True)


def sample(scores, recent, chance):
    """Repeat penalty 1.3, top-k 40, top-p 0.95, min-p 0.05, temperature 0.8."""
    scores[recent] = np.where(scores[recent] > 0, scores[recent] / 1.3, scores[recent] * 1.3)
    best = np.argpartition(-scores, 40)[:40]
    share = softmax(scores[best := best[np.argsort(-scores[best])]])
    best = best[(share.cumsum() - share < 0.95) & (share >= 0.05 * share[0])]
    return int(chance.choice(best, p=softmax(scores[best].astype(float) / 0.8)))


@contextmanager
def serving():
    """Yields the Codex's `model`. Each request needs a `seed` and `max_tokens`."""
    model, waiting = Model(), queue.Queue()

    def work():
        while batch := [one for one in [waiting.get()] if one]:
            with suppress(queue.Empty):
                while True:
                    batch.append(waiting.get(timeout=0.1))
            try:
                texts = model.answers([body for body, _ in batch])
                for (_, answer), text in zip(batch, texts, strict=True):
                    answer.set_result(text)
            except Exception as error:
                for _, answer in batch:
                    answer.set_exception(error)

    def ask(body):
        waiting.put((body, answer := Future()))
        return answer.result()

    threading.Thread(target=work, daemon=True).start()
    with ScriptedModel(ask) as server:
        yield server.settings | {"name": small_model.NAME}
    waiting.put(None)
