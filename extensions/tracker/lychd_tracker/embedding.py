"""The sentence model: texts in, unit vectors out."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lychd.api import Context, LychdError
from lychd_tracker import cores
from lychd_tracker.settings import Settings

Vectors = NDArray[np.float32]
MOST_TOKENS = 256  # the model was trained on no more
_HINT = "Set `model` under [entity.settings.tracker] to a folder with tokenizer.json and {}."


class Embedder:
    """Threads may share it."""

    def __init__(self, tokenizer: Path, model: Path) -> None:
        from onnxruntime import (  # type: ignore[attr-defined]
            InferenceSession,
            SessionOptions,
            disable_telemetry_events,
        )
        from tokenizers import Tokenizer

        disable_telemetry_events()
        options = SessionOptions()
        options.intra_op_num_threads = 1  # the cores take a text each
        self._session: Any = InferenceSession(model, options, ["CPUExecutionProvider"])
        self._inputs = [one.name for one in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MOST_TOKENS)

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One row for each text."""
        return np.stack(cores.each(self._one, texts or [""]))[: len(texts)]

    def _one(self, text: str) -> Vectors:
        # Never in a batch: an int8 model scales by the whole batch, so that a text's vector would
        # depend on the texts around it. Batches would save only an eighth of the time.
        start = text[: 40 * MOST_TOKENS].encode(errors="replace").decode()
        ids = np.array([self._tokenizer.encode(start).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        tokens = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        total: Vectors = tokens.sum(0)
        return total / np.float32(np.sqrt(total @ total))


def model_name(context: Context) -> str:
    """Vectors can be compared only if this is the same."""
    settings = context.of("tracker").settings(Settings)
    return f"{settings.model}/{settings.model_file}"


def embedder(context: Context) -> Embedder:
    """The Codex's model, loaded once. One from the hub is downloaded the first time."""
    settings = context.of("tracker").settings(Settings)
    folder = context.home / Path(settings.model).expanduser()
    return _load(folder if folder.is_dir() else settings.model, settings.model_file)


@cache
def _load(source: Path | str, file: str) -> Embedder:
    try:
        return Embedder(_fetch(source, "tokenizer.json"), _fetch(source, file))
    except Exception as error:  # the three libraries share no narrower class
        reason = str(error).strip().partition("\n")[0]
        raise LychdError(
            f"The sentence model {source} does not load: {reason}", _HINT.format(file)
        ) from None


def _fetch(source: Path | str, file: str) -> Path:
    if isinstance(source, Path):
        return source / file
    import huggingface_hub as hub

    # What is here already is never asked for again: a newer file would give other vectors.
    found = hub.try_to_load_from_cache(source, file)
    return Path(found if isinstance(found, str) else hub.hf_hub_download(source, file))
