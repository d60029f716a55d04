"""Import each module of an extension, and also what it would import only later."""

from __future__ import annotations

import ast
import importlib.util
import json
import sys
import traceback
from types import ModuleType
from typing import Iterator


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


def main() -> None:
    report, modules = sys.argv[1], json.loads(sys.argv[2])
    sys.argv[1:] = []
    with open(report, "a") as file:
        for name, path in modules.items():
            trace = failure_of(name, path)
            outcome = "failed" if trace else "passed"
            print(json.dumps({"test": name, "outcome": outcome, "trace": trace}), file=file)
            file.flush()
    sys.exit(0)
