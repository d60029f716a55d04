"""Import the libraries that a program begins with, and wait for the word to run it.

The program's sources are only read. Their imports are followed in the order in which Python would
run them, up to the first statement that could change anything. So each library is imported in the
same state as in a plain start. At anything unforeseen this process ends, and a plain one follows.
It imports no module of its own accord, since the program may have one of the same name.
"""

import _ast
import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec

# Importing these touches no data, and takes no port. tests/test_warm.py checks that.
LIBRARIES = """
    aiohappyeyeballs aiohttp aiosignal alembic annotated_doc annotated_types anyio attr attrs
    blinker certifi charset_normalizer click dateutil fastapi flask frozenlist greenlet h11 httpcore
    httpx idna itsdangerous jinja2 mako markdown_it markupsafe mdurl multidict packaging propcache
    psycopg psycopg_binary pydantic pydantic_core pygments rich sniffio sqlalchemy starlette
    typing_extensions typing_inspection uvicorn werkzeug yaml yarl
""".split()  # noqa: SIM905
NEVER = {"__main__", "antigravity", "idlelib", "test", "this", "tkinter", "turtle", "turtledemo"}
STANDARD = os.path.dirname(os.__file__)


class Enough(Exception):
    """From here on, the program itself has to run."""


def find(name: str, path: "Sequence[str] | None" = None) -> "ModuleSpec | None":
    specs = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not GUARD)
    return next(filter(None, specs), None)


def is_library(spec: "ModuleSpec") -> bool:
    origin = spec.origin or ""
    places = (os.path.join(folder, spec.name + end) for folder in sys.path for end in ("", ".py"))
    if any(os.path.islink(place) and not os.path.exists(place) for place in places):
        os._exit(0)  # a link to data that is not there yet, and will then hide the library
    if origin.startswith(sys.prefix + os.sep):
        return spec.name in LIBRARIES
    is_standard = origin.startswith(STANDARD + os.sep) and "-packages/" not in origin
    return (is_standard or origin in ("built-in", "frozen")) and spec.name not in NEVER


class Guard:
    """A library may import a plug-in, or a module of the program's that hides one of its own."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if path is None and (spec := find(name)) and not is_library(spec):
            os._exit(0)


GUARD = Guard()


class Reader:
    def __init__(self, generation: str) -> None:
        self.generation = os.path.realpath(generation) + os.sep
        self.seen: dict[str, ModuleSpec] = {}
        self.bound: set[tuple[str, str]] = set()  # in a package, a name hides a module

    def source(self, path: str, module: str = "", package: "str | None" = None) -> None:
        # A link may lead to the data, which can change yet.
        if not os.path.realpath(path).startswith(self.generation):
            raise Enough
        with open(path, "rb") as file:
            tree = compile(file.read(), path, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
        assert isinstance(tree, _ast.Module)
        for statement in tree.body:
            if isinstance(statement, _ast.Import):
                for alias in statement.names:
                    self.module(alias.name)
            elif isinstance(statement, _ast.ImportFrom):
                name = absolute(statement.module, statement.level, package)
                self.module(name, [alias.name for alias in statement.names])
            elif not is_constant(statement):
                raise Enough
            self.bound.update((module, name) for name in names_bound(statement))

    def module(self, name: str, members: "Sequence[str]" = ()) -> None:
        top = name.partition(".")[0]
        if top not in self.seen:
            if not (spec := find(top)) or "__main__" in (*name.split("."), *members):
                raise Enough
            if top in sys.modules or is_library(spec):
                __import__(name, fromlist=members)
                return
        path = self.own(name).submodule_search_locations
        for member in members if path else ():
            if member == "*":
                raise Enough
            if (name, member) not in self.bound and find(f"{name}.{member}", path):
                self.own(f"{name}.{member}")

    def own(self, name: str) -> "ModuleSpec":
        parent = name.rpartition(".")[0]
        path = self.own(parent).submodule_search_locations if parent else None
        if name not in self.seen:
            if (parent and not path) or not (spec := find(name, path)) or not spec.origin:
                raise Enough
            if not spec.origin.endswith(".py"):
                raise Enough
            self.seen[name] = spec
            self.source(spec.origin, name, spec.parent)
        return self.seen[name]

    def program(self, kind: str, name: str) -> None:
        if kind == "script":
            self.source(name)
        elif not (spec := find(name.partition(".")[0])):
            raise Enough
        elif is_library(spec):
            __import__(spec.name)
        elif self.own(name).submodule_search_locations:
            self.own(f"{name}.__main__")


def absolute(name: "str | None", level: int, package: "str | None") -> str:
    if name and not level:
        return name
    if len(parts := package.split(".") if package else []) < level:
        raise Enough
    return ".".join([*parts[: len(parts) - level + 1], *filter(None, [name])])


def names_bound(statement: "_ast.stmt") -> "list[str]":
    if isinstance(statement, (_ast.Import, _ast.ImportFrom)):
        return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
    return [getattr(target, "id", "") for target in getattr(statement, "targets", ())]


def is_constant(statement: "_ast.stmt") -> bool:
    """A docstring, or the like of `__version__ = "1"`."""
    if not isinstance(statement, (_ast.Expr, _ast.Assign)):
        return False
    is_plain = not {"", "__path__", "__package__"}.intersection(names_bound(statement))
    return is_plain and isinstance(statement.value, _ast.Constant)


def import_ahead(generation: str, kind: str, name: str) -> None:
    before = sys.path[:]
    if not getattr(sys.flags, "safe_path", False):  # Python adds this later
        sys.path.insert(
            0, os.path.dirname(os.path.realpath(name)) if kind == "script" else os.getcwd()
        )
    sys.meta_path.insert(0, GUARD)
    try:  # noqa: SIM105
        Reader(generation).program(kind, name)
    except Enough:
        pass
    is_alembic = name == os.path.join(sys.prefix, "bin", "alembic") and "alembic" in sys.modules
    if is_alembic:
        __import__("sqlalchemy.orm")  # nearly every env.py does
    sys.meta_path.remove(GUARD)
    if sys.path[len(sys.path) - len(before) :] != before or len(os.listdir("/proc/self/task")) > 1:
        os._exit(0)
    sys.path[:] = before
    for folder in [*sys.path_importer_cache]:  # the program's may have other files by then
        if not folder.startswith((sys.prefix, STANDARD)):
            del sys.path_importer_cache[folder]
    gc.collect()
    if is_alembic:
        gc.freeze()  # or it takes longer to exit than to migrate


def main(gate: int, generation: str, kind: str, name: str) -> None:
    sys.path.remove(here := os.path.dirname(__file__))
    if rest := os.environ.pop("PYTHONPATH")[len(here) + 1 :]:
        os.environ["PYTHONPATH"] = rest
    del sys.modules["sitecustomize"]
    if spec := find("sitecustomize"):  # which this one hides; Debian has one
        if not is_library(spec):
            os._exit(0)
        __import__("sitecustomize")
    import_ahead(generation, kind, name)
    os.write(gate, b".")
    if not os.read(gate, 1):  # the Reactor has died, or has no more use for this process
        os._exit(0)
    os.write(gate, b".")
    os.close(gate)


if __name__ == "sitecustomize":
    try:
        if (told := os.environ.pop("LYCHD_WARM")) == "ask":
            os._exit(0)  # yes, this Python reads this file
        main(int(told.partition("\n")[0]), *told.split("\n")[1:])
    except BaseException:  # Python would report it, and run the program at once
        os._exit(1)
    if "sitecustomize" not in sys.modules:
        raise ImportError(name="sitecustomize")  # as if there had been none
