"""Read a project's own pins, lock files and requirements files, as data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from lychd.forge.project import read, read_toml
from lychd.forge.python import Python
from lychd_base.errors import Unfit

LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock")
_HASH = r"sha(?:256|384|512):[0-9a-f]+"


@dataclass
class Listed:
    """What such a file asks for."""

    requirements: list[Requirement] = field(default_factory=list)
    constraints: list[Requirement] = field(default_factory=list)
    folders: list[tuple[Path, set[str]]] = field(default_factory=list)  # with their extras
    hashes: dict[str, list[str]] = field(default_factory=dict)  # by name==version
    ignored: list[str] = field(default_factory=list)


def pin(name: str, version: str) -> str:
    return f"{canonicalize_name(name, validate=True)}=={Version(version)}"


def requirement(text: str, where: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement:
        raise Unfit(f"{where}: {text!r} is not a requirement that LychD can install.") from None


def within(root: Path, path: Path, where: str) -> Path:
    if not path.resolve().is_relative_to(root) or not path.exists():
        raise Unfit(f"{where} names {path.name}, which is not among the sources.")
    return path.resolve()


def lock_file(path: Path, python: Python) -> Listed:
    """The locked versions for this Python, as constraints."""
    listed = Listed()
    versions: dict[str, list[Version]] = {}
    for package in read_toml(path).get("package", []):
        source, forks = package.get("source", {}), package.get("resolution-markers")
        from_index = not source or "registry" in source or source.get("type") == "legacy"
        if not from_index or (forks and not any(python.wants(Marker(fork)) for fork in forks)):
            continue
        name: str = canonicalize_name(package["name"])
        versions.setdefault(name, []).append(Version(package["version"]))
        archives = [package.get("sdist", {}), *package.get("wheels", []), *package.get("files", [])]
        hashes = [a["hash"] for a in archives if re.fullmatch(_HASH, a.get("hash", ""))]
        listed.hashes[pin(name, package["version"])] = hashes
    for name, (first, *others) in versions.items():
        # There are several where extras or Pythons differ; the requirements then decide.
        span = f">={min(first, *others)},<={max(first, *others)}" if others else f"=={first}"
        listed.constraints.append(requirement(name + span, path.name))
    return listed


def requirements_file(root: Path, path: Path, listed: Listed, seen: tuple[Path, ...] = ()) -> None:
    for where, line in _lines(path):
        flag = re.match(r"(--[\w-]+|-\w)[\s=]*", line)
        option, value = (flag[1], line[flag.end() :]) if flag else (None, line)
        if option in ("-r", "--requirement", "-c", "--constraint"):
            if (other := within(root, path.parent / value, where)) in (path, *seen):
                continue
            inner = listed if option in ("-r", "--requirement") else Listed()
            requirements_file(root, other, inner, (path, *seen))
            if inner is not listed:
                listed.constraints += [*inner.requirements, *inner.constraints]
        elif option not in (None, "-e", "--editable"):
            listed.ignored.append(f"{where}: {option}")
        elif re.match(r"[\w+]+://|git\+", value):  # a bare URL, which may name its package
            named = re.search(r"egg=([\w.-]+)", value) or re.search(
                r"([\w-]+)(\.git)?(@[^/]*)?/?$", value
            )
            listed.requirements.append(requirement(f"{named and named[1]} @ {value}", where))
        elif option or value.startswith((".", "/")):
            folder, _, extras = value.removeprefix("file:").removesuffix("]").partition("[")
            wanted = set(re.findall(r"[\w.-]+", extras))
            listed.folders.append((within(root, root / folder, where), wanted))
        else:
            listed.requirements.append(wanted_one := requirement(value.split(" --")[0], where))
            for exact in wanted_one.specifier:
                if hashes := re.findall(rf"--hash[= ]({_HASH})", value):
                    listed.hashes[pin(wanted_one.name, exact.version)] = hashes


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    joined = ""
    for number, line in enumerate([*read(path).splitlines(), ""], 1):
        joined += " " + re.sub(r"(^|\s)#.*", "", line).strip()
        if joined.endswith("\\"):
            joined = joined[:-1]
            continue
        if joined.strip():
            yield f"{path.name}, line {number}", " ".join(joined.split())
        joined = ""
