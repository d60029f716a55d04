"""The libraries that only the extra `entity` brings."""

from importlib.util import find_spec

from lychd.api import LychdError


def missing() -> list[str]:
    needed = ("numpy", "onnxruntime", "tokenizers", "huggingface_hub", "igraph")
    return [name for name in needed if not find_spec(name)]


def require() -> None:
    if absent := missing():
        raise LychdError(
            f"This needs LychD's extra `entity`: {', '.join(absent)} cannot be imported.",
            'In a clone of LychD, type `pip install ".[entity]"`.',
        )
