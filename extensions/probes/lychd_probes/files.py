"""A model's files, less all that could make transformers run code or unpickle."""

import json
from pathlib import Path
from typing import Any

from lychd.api import LychdError

EXAMPLE = "HuggingFaceTB/SmolLM2-135M-Instruct"
_INDEX = "model.safetensors.index.json"
_PLAIN = ["model*.safetensors", "tokenizer.json", "chat_template.jinja"]
_SETTINGS = ["config.json", "tokenizer_config.json", _INDEX]
# These name code, kernels on the hub, or other files to load.
_UNSAFE = ("auto_map", "_implementation", "_implementation_internal", "_weights", "_file", "_files")


def locate(model: str) -> Path:
    if Path(model).is_dir():
        return Path(model)
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(model, allow_patterns=[*_PLAIN, *_SETTINGS]))


def stage(source: Path, folder: Path) -> None:
    """transformers is shown this folder alone, so it can find nothing else."""
    for pattern in _PLAIN:
        for file in source.glob(pattern):
            (folder / file.name).symlink_to(file.resolve())
    weights = [file.name for file in folder.glob("*.safetensors")]
    if not weights:
        raise LychdError("it has no model.safetensors, and pickled weights are never read")
    for name in ("config.json", "tokenizer.json"):
        if not (source / name).is_file():
            raise LychdError(f"it has no {name}")
    for name in _SETTINGS:
        if (source / name).is_file():
            found = json.loads((source / name).read_bytes())
            if name == _INDEX and not {*found["weight_map"].values()} <= {*weights}:
                raise LychdError(f"{name} names a file that is absent, or is not safetensors")
            (folder / name).write_text(json.dumps(found if name == _INDEX else _harmless(found)))


def _harmless(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if value.get("quantization_config"):
        raise LychdError("it is quantized, and needs code from elsewhere to run")
    return {
        key: _harmless(one)
        for key, one in value.items()
        if isinstance(one, bool) or not key.endswith(_UNSAFE)
    }
