"""Call a project's build back end (PEP 517 and 660) in the current folder.

It reports what else the back end needs and, if it has just that, the name of the wheel built.
"""

import functools
import importlib
import json
import os
import sys


def main() -> None:
    task = json.loads(sys.argv[1])
    sys.argv[1:] = []
    sys.path[:0] = [os.path.abspath(path) for path in task["path"]]
    module, _, inner = task["backend"].partition(":")
    backend = functools.reduce(
        getattr, filter(None, inner.split(".")), importlib.import_module(module)
    )
    kind = "editable" if task["editable"] and hasattr(backend, "build_editable") else "wheel"
    ask = getattr(backend, f"get_requires_for_build_{kind}", None)
    needs = (list(ask()) if ask else []) if task["ask"] else task["has"]
    is_ready = sorted(needs) == sorted(task["has"])
    wheel = getattr(backend, f"build_{kind}")(task["out"]) if is_ready else ""
    with open(os.path.join(task["out"], "report"), "w") as file:
        print(json.dumps({"needs": needs, "wheel": wheel}), file=file)
