"""Import each module of an extension, and also what it would import only later.

Each extension has a process of its own. Those that begin with the same imports are forked after
these, so each finds loaded only what it would have loaded first itself.
"""

from __future__ import annotations

import ast
import importlib.util
import json
import os
import sys
import threading
import traceback
from functools import partial
from types import ModuleType
from typing import Callable, Iterator


def late_imports(node: ast.AST, late: bool = False) -> Iterator[ast.stmt]:
    """Imports within functions, less those whose code is ready to do without them."""
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        if late:
            yield node
    elif not _is_guard(node):
        late = late or isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
        for child in ast.iter_child_nodes(node):
            yield from late_imports(child, late)


def _is_guard(node: ast.AST) -> bool:
    if isinstance(node, ast.Try):
        asks, words = [h.type for h in node.handlers if h.type], ("ImportError", "ModuleNotFound")
    elif isinstance(node, ast.With):
        asks, words = [item.context_expr for item in node.items], ("ImportError", "ModuleNotFound")
    elif isinstance(node, ast.If):
        host = ("TYPE_CHECKING", "version_info", "platform", "'os'", "find_spec")
        return any(word in ast.dump(node.test) for word in host)
    else:
        return False
    return any(word in ast.dump(ask) for ask in asks for word in words)


def load(name: str, path: str) -> ModuleType:
    found = importlib.util.find_spec(name)
    if found and found.origin == path:
        return importlib.import_module(name)
    # The name leads elsewhere, as when every plugin is a `plugin.py` that the body loads by path.
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def failure_of(name: str, path: str) -> str:
    try:
        module = load(name, path)
        with open(path, "rb") as file:
            tree = ast.parse(file.read(), path)
        for statement in late_imports(tree):
            code = compile(ast.Module([statement], []), path, "exec")
            exec(code, {"__package__": module.__package__, "__name__": name})
    except BaseException:
        return traceback.format_exc(limit=-3)
    return ""


class Extension:
    def __init__(self, report: str, modules: dict[str, str]) -> None:
        self.report, self.modules = report, modules
        self.first_imports = [*self._first_imports()]

    def _first_imports(self) -> Iterator[str]:
        """Of others' modules, the standard library aside, before any code of its own runs."""
        name, path = next(iter(self.modules.items()))
        own = {module.partition(".")[0] for module in self.modules}
        try:
            with open(path, "rb") as file:
                statements = [] if "." in name else ast.parse(file.read()).body
        except Exception:
            return  # the check will say what is wrong with it
        for node in statements:
            if isinstance(node, ast.Import):
                modules = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                modules = [node.module]
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                continue
            else:
                return
            for module in modules:
                if (top := module.partition(".")[0]) in own:
                    return
                if top not in getattr(sys, "stdlib_module_names", ()):
                    yield module

    def check(self) -> None:
        with open(self.report, "a") as file:
            for name, path in self.modules.items():
                trace = failure_of(name, path)
                outcome = "failed" if trace else "passed"
                print(json.dumps({"test": name, "outcome": outcome, "trace": trace}), file=file)
                file.flush()


def in_a_fork(action: Callable[[], object]) -> int:
    """The exit status, as a shell would give it."""
    if child := os.fork():
        status = os.waitpid(child, 0)[1]
        return os.WEXITSTATUS(status) or (status and 128 + os.WTERMSIG(status))
    try:
        action()
        os._exit(0)
    finally:
        os._exit(1)


def check(extensions: list[Extension], shared: int = 0) -> None:
    """This process has made the first `shared` imports of them all."""
    groups: dict[str, list[Extension]] = {}
    for one in extensions:
        groups.setdefault("".join(one.first_imports[shared : shared + 1]), []).append(one)
    for module, group in groups.items():
        if not (module and group[1:]) or in_a_fork(partial(_share, module, group, shared)):
            for one in group:
                in_a_fork(one.check)


def _share(module: str, group: list[Extension], shared: int) -> None:
    importlib.import_module(module)
    if threading.active_count() > 1:
        raise RuntimeError("a fork would lose the other threads")
    check(group, shared + 1)


def main() -> None:
    extensions = [Extension(*json.loads(task)) for task in sys.argv[1:]]
    sys.argv[1:] = []
    if extensions[1:]:
        check(extensions)
    else:
        sys.exit(in_a_fork(extensions[0].check))
