"""Append each deprecation warning to LYCHD_WARNINGS, as a JSON line, whatever the filters are."""

from __future__ import annotations

import json
import os
import sys
import traceback
import warnings
from typing import Any

FRAMES_KEPT = 30
KINDS = ("Deprecat", "Future", "Removed")


def listen(path: str) -> None:
    # Opened now, since tests may replace `open` or the whole file system.
    report = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    original, seen = warnings.warn, set()

    def warn(message: Any, category: Any = None, stacklevel: int = 1, *args: Any, **kw: Any) -> Any:
        kind = type(message) if isinstance(message, Warning) else category
        text = str(message).encode(errors="replace").decode()
        lineage = str(getattr(kind, "__mro__", ""))
        if "deprecat" in text.lower() or any(word in lineage for word in KINDS):
            frames = traceback.walk_stack(sys._getframe(1))
            stack = [(os.path.abspath(frame.f_code.co_filename), n or 0) for frame, n in frames]
            line = json.dumps({"message": text, "stack": stack[:FRAMES_KEPT]})
            if line not in seen:
                seen.add(line)
                os.write(report, f"{line}\n".encode())
        return original(message, category, max(stacklevel, 1) + 1, *args, **kw)

    warnings.warn = warn


if "LYCHD_WARNINGS" in os.environ:
    listen(os.environ["LYCHD_WARNINGS"])
