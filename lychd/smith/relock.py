"""Lock a conflicted `uv.lock` again, keeping the pins of both sides.

uv never sees the candidate's tree, where it would run `setup.py` and follow URLs. It gets a copy of
what the projects declare, and a lock file that has names and versions only.
"""

import re
import tomllib
from os import fsencode
from pathlib import Path, PurePosixPath
from typing import Any

import tomlkit

from lychd.body import Body
from lychd.candidate import Update
from lychd.forge.build import packages_for, readable_in_the_tomb
from lychd.forge.packages import Packages
from lychd.forge.project import Project
from lychd.forge.wheels import read_wheel
from lychd.smith.conflict import Conflict, Declined
from lychd.smith.declarations import STAND_IN, copy_declarations
from lychd_base.errors import Unfit
from lychd_crypt import trees

Table = dict[str, Any]
_SETTINGS = (
    "resolution",
    "prerelease",
    "fork-strategy",
    "exclude-newer",
    "exclude-newer-package",
    "dependency-metadata",
)


def relock(update: Update, conflict: Conflict) -> tuple[str, list[str], list[str]]:
    """The new lock file, the evidence, and the pins that either side had set and lost."""
    try:
        base, upstream, local = (tomllib.loads(text) for text in conflict.texts)
        was, theirs, mine = map(_pins, (base, upstream, local))
        unmoved = {name for name in mine if _versions(theirs, name) == _versions(was, name)}
        wanted = mine | theirs | {name: mine[name] for name in unmoved}
        with update.vessel.home.scratch() as scratch, readable_in_the_tomb():
            text = _lock(update, conflict, scratch, upstream, wanted)
        now = _pins(tomllib.loads(text))
        _require_same_files(wanted, now)
    except Unfit as error:
        raise Declined(f"it could not be locked again: {error.message}") from None
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise Declined(f"it, or a pyproject.toml, is malformed: {error!r}") from None
    moved = [
        name for name in sorted({*now, *theirs}) if _versions(now, name) != _versions(theirs, name)
    ]
    evidence = [f"{len(theirs.keys() - moved)} of upstream's {len(theirs)} pins are unchanged"]
    evidence += [f"{name} {_versions(theirs, name)} -> {_versions(now, name)}" for name in moved]
    dropped = [
        f"{side}: {name} {_versions(pins, name)}  (now {_versions(now, name)})"
        for side, pins in (("upstream", theirs), ("local", mine))
        for name in pins
        if _versions(pins, name) not in (_versions(was, name), _versions(now, name))
    ]
    return text, evidence, dropped


def _lock(
    update: Update,
    conflict: Conflict,
    scratch: Path,
    upstream: Table,
    wanted: dict[str, list[Table]],
) -> str:
    dream, commit, raw = conflict.dream, conflict.change.commit, scratch / "raw"
    for path in trees.paths(dream, commit):
        is_project = PurePosixPath(path).name == "pyproject.toml" and ".." not in path.split("/")
        if is_project and (text := trees.read(dream, commit, path)) is not None:
            (raw / path).parent.mkdir(parents=True, exist_ok=True)
            (raw / path).write_bytes(fsencode(text))
    root = Project((raw / conflict.path).parent)
    folder = copy_declarations(root, raw, scratch / "copy")
    settings = {key: root.get(f"tool.uv.{key}") for key in _SETTINGS if root.get(f"tool.uv.{key}")}

    keys = ("name", "version", "resolution-markers")
    nowhere = {"source": {"registry": "https://index.invalid/"}}  # a pin holds for any index
    pins = [
        {k: one[k] for k in keys if k in one} | nowhere for all_ in wanted.values() for one in all_
    ]
    head = {
        k: upstream[k]
        for k in ("version", "requires-python", "resolution-markers")
        if k in upstream
    }
    (folder / "uv.lock").write_text(tomlkit.dumps(head | {"package": pins}))

    home = update.vessel.home
    body = Body(home, home.active(), update.codex)
    packages = packages_for(body, [root.root], home.active().manifest.python)
    text = _run(packages, folder, settings, scratch / "uv.toml")
    return re.sub(f'^version = "{re.escape(STAND_IN)}"\n', "", text, flags=re.MULTILINE)


def _run(packages: Packages, folder: Path, settings: Table, file: Path) -> str:
    """Tell uv what each source release requires, as the Tomb found by building it."""
    told = {}
    file.write_text(tomlkit.dumps(settings))
    while wheel := packages.lock(folder, file):
        if wheel in told:
            raise Unfit(f"uv asks again for a build of {wheel.name}.")
        declared = read_wheel(Project(folder), wheel)
        if any(requirement.url for requirement in declared.requires):
            raise Unfit(f"{declared.name} requires a package at a URL.")
        told[wheel] = declared.name
        settings.setdefault("dependency-metadata", []).append({
            "name": declared.name, "version": declared.version,
            "requires-dist": [*map(str, declared.requires)],
            "provides-extra": sorted(declared.extras),
        })  # fmt: skip
        file.write_text(tomlkit.dumps(settings))
    text = (folder / "uv.lock").read_text()
    for name in told.values():  # the project itself does not say this, so its lock must not
        text = re.sub(
            rf'\[\[manifest\.dependency-metadata\]\]\nname = "{name}"\n(.+\n)*\n', "", text
        )
    return re.sub(r"^\[manifest\]\n\n(?!\[+manifest)", "", text, flags=re.MULTILINE)


def _pins(lock: Table) -> dict[str, list[Table]]:
    found: dict[str, list[Table]] = {}
    for package in lock.get("package", []):
        if "registry" in package["source"]:
            found.setdefault(package["name"], []).append(package)
    return found


def _versions(pins: dict[str, list[Table]], name: str) -> str:
    return " and ".join(sorted(one["version"] for one in pins.get(name, []))) or "(absent)"


def _require_same_files(wanted: dict[str, list[Table]], now: dict[str, list[Table]]) -> None:
    """Locking again must not launder a release whose files differ from those that were locked."""

    def hashes(pins: dict[str, list[Table]]) -> dict[str, set[str]]:
        return {
            f"{name} {one['version']}": {
                archive["hash"] for archive in [one.get("sdist", {}), *one.get("wheels", [])]
                if "hash" in archive
            }
            for name, packages in pins.items() for one in packages
        }  # fmt: skip

    before = hashes(wanted)
    for pin, found in hashes(now).items():
        if before.get(pin) and not before[pin] & found:
            raise Unfit(f"the index has other files for {pin} than were locked.")
