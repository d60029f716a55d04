"""A model's residual stream over each reply, through PyTorch hooks."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lychd.api import LychdError
from lychd_probes import files
from lychd_probes.linear import Array

_MOST_TOKENS = 512  # of a prompt, and of a reply
_BATCH = 1024  # tokens


class Model:
    def __init__(self, name: str, device: str | None = None) -> None:
        os.environ["USE_HUB_KERNELS"] = "NO"  # some architectures would download code
        try:
            with tempfile.TemporaryDirectory() as folder:
                files.stage(source := files.locate(name), Path(folder))
                self._load(folder, device)
        except Exception as error:  # the libraries share no narrower class
            raise LychdError(
                f"The model {name} does not load: {_reason(error)}.",
                "Name a folder or a Hugging Face model with safetensors weights and no code of "
                f"its own, such as {files.EXAMPLE}. If the GPU is too small, add --device cpu.",
            ) from None
        self.revision = None if source == Path(name) else source.name

    def _load(self, folder: str, device: str | None) -> None:
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        self.device = torch.device(device or accelerator or "cpu")
        safely = {"local_files_only": True, "trust_remote_code": False}
        self.tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder, **safely)
        model, report = transformers.AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            dtype=torch.float32 if self.device.type == "cpu" else "auto",
            output_loading_info=True,
            **safely,
        )
        if model.config.is_encoder_decoder:
            raise LychdError("it is an encoder with a decoder, and a decoder alone is needed")
        if absent := sorted(report["missing_keys"]):  # they would be filled in at random
            raise LychdError(f"its weights lack {absent[0]}")
        self.model = model.get_decoder().to(self.device).eval()
        config = model.config.get_text_config()
        self._room = min(_MOST_TOKENS, getattr(config, "max_position_embeddings", 2**20) // 2)
        stacks = (one for one in self.model.modules() if isinstance(one, torch.nn.ModuleList))
        self._blocks: Any = next(
            (one for one in stacks if len(one) == config.num_hidden_layers), []
        )
        if not self._blocks:
            raise LychdError("its layers cannot be found")

    def tokens(self, prompt: str, reply: str) -> tuple[list[int], list[int]]:
        """What comes before the reply, and the reply."""
        encode = partial(self.tokenizer.encode, add_special_tokens=False)
        if self.tokenizer.chat_template:
            asked = [{"role": "user", "content": prompt}]
            how = {"add_generation_prompt": True, "tokenize": False}
            before = encode(self.tokenizer.apply_chat_template(asked, **how))
        else:
            before = encode(f"User: {prompt}\nAssistant:\n", add_special_tokens=True)
        return before[-self._room :], encode(reply, split_special_tokens=True)[: self._room]

    def capture(self, exchanges: Sequence[tuple[str, str]], tell: Callable[[str], None]) -> Array:
        """Layer by exchange by width. Layer 0 enters the first block; layer N leaves the Nth."""
        found: dict[int, Array] = {}
        try:
            tokens = [self.tokens(*one) for one in exchanges]
            for batch in _batches([len(before) + len(reply) for before, reply in tokens]):
                tenths = 10 * len(found) // len(tokens)
                found |= zip(batch, self._run([tokens[n] for n in batch]), strict=True)
                if 10 * len(found) // len(tokens) > tenths:
                    tell(f"read {len(found):,} of {len(tokens):,} windows")
        except Exception as error:  # PyTorch's, or the chat template's
            hint = "If the GPU is too small, add --device cpu. Otherwise name another model."
            raise LychdError(f"The model does not run: {_reason(error)}.", hint) from None
        activations = np.stack([found[n] for n in range(len(tokens))], 1)
        if not np.isfinite(activations).all():
            raise LychdError("The model's activations overflow.", "--device cpu uses 32 bits.")
        return activations

    def _run(self, tokens: Sequence[tuple[list[int], list[int]]]) -> Any:
        import torch

        shape = (len(tokens), max(len(before) + len(reply) for before, reply in tokens))
        ids, seen = torch.zeros((2, *shape), dtype=torch.long)
        share = torch.zeros(shape)
        for n, (before, reply) in enumerate(tokens):
            end = len(before) + len(reply)
            ids[n, :end], seen[n, :end] = torch.tensor(before + reply), 1
            share[n, len(before) : end] = 1 / max(1, len(reply))
        ids, seen, share = (one.to(self.device) for one in (ids, seen, share))
        means = []

        def keep(stream: Any) -> None:
            stream = stream[0] if isinstance(stream, tuple) else stream
            means.append(torch.einsum("bt,btw->bw", share, stream.float()))

        with ExitStack() as hooks, torch.inference_mode():
            first = self._blocks[0]
            hooks.enter_context(first.register_forward_pre_hook(lambda _, given: keep(given)))
            for block in self._blocks:
                hooks.enter_context(block.register_forward_hook(lambda _, __, made: keep(made)))
            self.model(input_ids=ids, attention_mask=seen, use_cache=False)
            return torch.stack(means, 1).cpu().numpy()


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Of like lengths, and the longest first: if memory runs out, it does so at once."""
    order = sorted(range(len(lengths)), key=lambda n: -lengths[n])
    while order:
        count = max(1, _BATCH // lengths[order[0]])
        yield order[:count]
        order = order[count:]


def _reason(error: Exception) -> str:
    text = error.message if isinstance(error, LychdError) else str(error)
    return text.strip().partition("\n")[0].rstrip(".") or type(error).__name__
