"""Write and remove a home's unit files. Each begins with a line that says whose it is."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lychd.home import Home
from lychd.host import systemctl
from lychd.host.record import Hosting
from lychd_base import files, umask
from lychd_base.errors import LychdError

DROP_IN = "zz-lychd.conf"  # they apply in the order of their names, and this one must be last


def literal(path: Path) -> str:
    """For a setting that takes the rest of its line as a path. There, only `%` can be escaped."""
    if not str(path).isprintable():
        raise LychdError(
            f"systemd cannot be told a path with a line break or the like: {str(path)!r}.",
            "Use another path.",
        )
    return str(path).replace("%", "%%")


def quoted(word: str | Path) -> str:
    """For a setting that takes several words."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", literal(Path(word))) + '"'


def python(hosting: Hosting, module: str, *args: str | Path) -> str:
    """A command line. The colon keeps systemd from expanding `$`."""
    return " ".join([quoted(f":{hosting.python}"), "-I", "-m", module, *map(quoted, args)])


def root(home: Home, hosting: Hosting) -> Path:
    """The home, as units name it. A path unit has no way to spell a line break but by a link."""
    if str(home.root).isprintable():
        return home.root
    return hosting.folder / f"{hosting.name}-{files.digest(str(home.root))}.home"


def unit_of(name: str) -> str:
    return re.sub(r"\.container$", ".service", name.removesuffix(f".d/{DROP_IN}"))


def path_of(hosting: Hosting, name: str) -> Path:
    return (hosting.quadlets if name.endswith(".container") else hosting.folder) / name


def _heading(home: Home, kind: str) -> str:
    return f"# LychD {files.digest(str(home.root))} {kind}: it rewrites this file; use a drop-in.\n"


def owned(home: Home, hosting: Hosting, kind: str) -> dict[str, str]:
    """This home's files of one kind, by their names within the folder of units or of Quadlet."""
    heading, found = _heading(home, kind), {}
    for folder, pattern in (
        (hosting.folder, f"{hosting.name}-*"),
        (hosting.folder, f"*.d/{DROP_IN}"),
        (hosting.quadlets, f"{hosting.name}-*.container"),
    ):
        for path in sorted(filter(Path.is_file, folder.glob(pattern))):
            if (text := path.read_text(errors="replace")).startswith(heading):
                found[str(path.relative_to(folder))] = text.removeprefix(heading)
    return found


def require_free(home: Home, hosting: Hosting, kind: str, wanted: Mapping[str, str]) -> None:
    # A service of the same name would win over the one that Quadlet makes.
    names = {*wanted, *(unit_of(name) for name in wanted if name.endswith(".container"))}
    for name in names - owned(home, hosting, kind).keys():
        if (path := path_of(hosting, name)).exists() or path.is_symlink():
            raise LychdError(
                f"{path} exists, and does not belong to this home.",
                "Choose another `name` or `unit` under [host], or move that file away.",
            )


def apply(home: Home, hosting: Hosting, kind: str, wanted: Mapping[str, str]) -> None:
    """Make the files of one kind be just these."""
    require_free(home, hosting, kind, wanted)
    present = owned(home, hosting, kind)
    for name in present.keys() - wanted.keys():
        path_of(hosting, name).unlink()
        if name.endswith(DROP_IN):
            with suppress(OSError):  # it has the operator's drop-ins, too
                (hosting.folder / name).parent.rmdir()
    for name, text in wanted.items():
        if text != present.get(name):
            with umask.usual():  # whoever can write a unit can run anything as its manager
                files.write(path_of(hosting, name), _heading(home, kind) + text)
    # A crash can come between the writing and the reloading, so systemd is asked as well.
    loaded = systemctl.show(hosting, [*map(unit_of, wanted)], "NeedDaemonReload", "LoadState")
    is_stale = (u["NeedDaemonReload"] == "yes" or u["LoadState"] == "not-found" for u in loaded)
    if present != wanted or any(is_stale):
        systemctl.call(hosting, "daemon-reload")
