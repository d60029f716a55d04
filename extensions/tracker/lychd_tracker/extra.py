"""The libraries that only the extra `entity` brings."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec

from lychd.api import LychdError

_THREADS = "OPENBLAS_NUM_THREADS"


def missing() -> list[str]:
    needed = ("numpy", "onnxruntime", "tokenizers", "huggingface_hub", "igraph")
    return [name for name in needed if not find_spec(name)]


def require() -> None:
    if absent := missing():
        raise LychdError(
            f"This needs LychD's extra `entity`: {', '.join(absent)} cannot be imported.",
            'In a clone of LychD, type `uv tool install ".[entity]"`.',
        )
    # OpenBLAS's threads spin while they wait for each other: beside a busy daemon, that took seven
    # times the CPU. It reads this as it loads; the programs that we start should not inherit it.
    if "numpy" not in sys.modules and _THREADS not in os.environ:
        os.environ[_THREADS] = "1"
        try:
            import_module("numpy")
        finally:
            os.environ.pop(_THREADS, None)
