"""Give every source file below the given folders its bytecode, compiling each text only once.

Compiling runs none of the code, so this one program runs outside the Tomb, where it may use the
shared store. The bytecode is checked by hash: a change that keeps size and time is still seen.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import importlib.util
import os
import stat
import sys
import warnings
from typing import Iterator

MANY = 50


def compile_into(source: str, stored: str) -> None:
    import py_compile

    warnings.simplefilter("ignore")
    mode = py_compile.PycInvalidationMode.CHECKED_HASH
    # Templates and test data end in .py too; an import will report any that matter.
    with contextlib.suppress(py_compile.PyCompileError, OSError):
        py_compile.compile(source, stored, "<lychd>", doraise=True, invalidation_mode=mode)


def name_in_store(source: str, status: os.stat_result, is_shared: bool) -> str:
    """An installed file is a link into uv's cache, so it is known without being read."""
    if is_shared and status.st_nlink > 1:
        return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"
    with open(source, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()


def sources(roots: list[str]) -> Iterator[tuple[str, os.stat_result]]:
    for root in roots:
        for folder, folders, names in os.walk(root):
            if "__pycache__" in folders:
                folders.remove("__pycache__")
            if not os.path.islink(f"{folder}/__pycache__"):
                for source in (f"{folder}/{name}" for name in names if name.endswith(".py")):
                    if stat.S_ISREG((status := os.lstat(source)).st_mode):
                        yield source, status


def compile_all(work: list[tuple[str, str]]) -> None:
    if len(work) > MANY:
        import multiprocessing

        with multiprocessing.get_context("fork").Pool() as pool:
            pool.starmap(compile_into, work, 20)
    else:
        for source, path in work:
            compile_into(source, path)


def copy(path: str, target: str) -> None:
    with open(path, "rb") as stored, open(target, "xb") as file:
        file.write(stored.read())


def main() -> None:
    store, is_shared = f"{sys.argv[1]}/{importlib.util.MAGIC_NUMBER.hex()}", sys.argv[2] == "link"
    stored = {
        source: f"{store}/{name_in_store(source, status, is_shared)}"
        for source, status in sources(sys.argv[3:])
    }
    missing = {path: source for source, path in stored.items() if not os.path.exists(path)}
    if len(missing) > MANY:  # the environment that is made beside this one lacks the same
        fcntl.flock(os.open(sys.argv[1], os.O_RDONLY), fcntl.LOCK_EX)
    compile_all([(source, path) for path, source in missing.items() if not os.path.exists(path)])
    targets = {importlib.util.cache_from_source(source): path for source, path in stored.items()}
    for folder in {os.path.dirname(target) for target in targets}:
        with contextlib.suppress(OSError):
            os.mkdir(folder)
    share = os.link if is_shared else copy
    for target, path in targets.items():
        with contextlib.suppress(OSError):  # bytecode only saves time
            if os.path.lexists(target):
                os.unlink(target)
            share(path, target)


if __name__ == "__main__":
    main()
