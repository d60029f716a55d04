"""Give every source file below the given folders its bytecode, compiling each text only once.

Compiling runs none of the code, so this one program runs outside the Tomb, where it may use the
shared store. The bytecode is checked by hash: a change that keeps size and time is still seen.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import multiprocessing
import os
import py_compile
import shutil
import sys
import warnings


def compile_into(source: str, stored: str) -> None:
    warnings.simplefilter("ignore")
    mode = py_compile.PycInvalidationMode.CHECKED_HASH
    # Templates and test data end in .py too; an import will report any that matter.
    with contextlib.suppress(py_compile.PyCompileError, OSError):
        py_compile.compile(source, stored, "<lychd>", doraise=True, invalidation_mode=mode)


def main() -> None:
    store = os.path.join(sys.argv[1], importlib.util.MAGIC_NUMBER.hex())
    share = os.link if sys.argv[2] == "link" else shutil.copyfile
    stored = {}
    for root in sys.argv[3:]:
        for folder, folders, names in os.walk(root):
            if "__pycache__" in folders:
                folders.remove("__pycache__")
            if os.path.islink(os.path.join(folder, "__pycache__")):
                continue
            for source in (os.path.join(folder, name) for name in names if name.endswith(".py")):
                if not os.path.islink(source):
                    with open(source, "rb") as file:
                        stored[source] = f"{store}/{hashlib.sha256(file.read()).hexdigest()}"
    missing = {path: source for source, path in stored.items() if not os.path.exists(path)}
    work = [(source, path) for path, source in missing.items()]
    if len(work) > 50:
        with multiprocessing.get_context("fork").Pool() as pool:
            pool.starmap(compile_into, work, 20)
    else:
        for source, path in work:
            compile_into(source, path)
    for source, path in stored.items():
        target = importlib.util.cache_from_source(source)
        with contextlib.suppress(OSError):  # bytecode only saves time
            os.makedirs(os.path.dirname(target), exist_ok=True)
            if os.path.lexists(target):
                os.unlink(target)
            share(path, target)


if __name__ == "__main__":
    main()
