"""Report on the files below a folder: their digests, or the compiled modules that do not load."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from urllib.parse import quote


def digests(path: str) -> str | None:
    if os.path.islink(path):
        return f"link:{os.readlink(path)}"
    if not os.path.isfile(path):
        return None
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def unloadable(path: str) -> str | None:
    """Such as for want of a library. A boot would not show it for a module imported later."""
    if not path.endswith(tuple(EXTENSION_SUFFIXES)):
        return None
    import ctypes

    reader, writer = os.pipe()
    if not (child := os.fork()):  # loading runs its code, which may crash or clash with another's
        try:
            ctypes.CDLL(path)
        except OSError as error:
            os.write(writer, os.fsencode(str(error))[:500])
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, errors="replace") as said:
        return "it crashes" if os.waitpid(child, 0)[1] else said.read()


def main() -> None:
    question, root, out = json.loads(sys.argv[1])
    ask = {"digests": digests, "unloadable": unloadable}[question]
    with open(os.path.join(out, "report"), "w") as report:
        for folder, folders, names in os.walk(root, onerror=lambda error: sys.exit(str(error))):
            for path in (os.path.join(folder, name) for name in (*folders, *names)):
                if answer := ask(path):
                    line = (os.path.relpath(path, root), answer)  # which need not be valid UTF-8
                    print(json.dumps([quote(os.fsencode(text)) for text in line]), file=report)
