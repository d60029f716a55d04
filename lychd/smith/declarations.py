"""Copy what projects declare about their dependencies, and nothing that uv would run or fetch."""

import glob
import re
from pathlib import Path
from typing import Any

import tomlkit

from lychd.forge import locks
from lychd.forge.project import Project
from lychd_base import files
from lychd_base.errors import Unfit

STAND_IN = "0+computed"  # for a version that only a build could tell
_PROJECT = ("name", "version", "requires-python", "dependencies", "optional-dependencies")
_UV = (
    "dev-dependencies", "constraint-dependencies", "override-dependencies", "exclude-dependencies",
    "build-constraint-dependencies", "environments", "required-environments", "conflicts",
    "dependency-groups", "package",
)  # fmt: skip
_SOURCE = {"workspace", "path", "editable", "package", "marker", "extra", "group"}


def copy_declarations(root: Project, tree: Path, copy: Path) -> Path:
    """Copy `root`, and the projects within `tree` that it uses. Returns where `root` went."""
    pending, seen = [root.root, *root.members], set()
    while pending:
        folder = locks.within(tree, pending.pop(), "pyproject.toml")
        if folder in seen:
            continue
        seen.add(folder)
        document = _declared(project := Project(folder))
        for name, source in project.get("tool.uv.sources", {}).items():
            for one in source if isinstance(source, list) else [source]:
                if one.keys() - _SOURCE or not isinstance(one.get("workspace", True), bool):
                    raise Unfit(f"{name} comes from a source other than the Codex's indexes.")
                if Path(one.get("path", "")).is_absolute():
                    raise Unfit(f"{name} comes from a folder outside the sources.")
                pending += [folder / one["path"]] if "path" in one else []
            document["tool"]["uv"].setdefault("sources", {})[name] = source
        if folder == root.root:
            members = (locks.within(folder, member, "The workspace") for member in root.members)
            names = [glob.escape(str(member.relative_to(folder))) for member in members]
            document["tool"]["uv"]["workspace"] = {"members": names}
        files.write(copy / folder.relative_to(tree) / "pyproject.toml", tomlkit.dumps(document))
    return copy / root.root.relative_to(tree)


def _declared(project: Project) -> dict[str, Any]:
    def pick(table: str, keys: tuple[str, ...]) -> dict[str, Any]:
        return {key: value for key, value in project.get(table, {}).items() if key in keys}

    if not (project.get("project") or project.get("tool.uv") or project.groups):
        raise Unfit(f"{project.root.name} declares its dependencies in no pyproject.toml.")
    if computed := {*project.get("project.dynamic", [])} & {*_PROJECT} - {"version"}:
        raise Unfit(f"only a build could tell the project's {min(computed)}.")
    uv = {"package": True} if project.get("build-system") else {}
    document: dict[str, Any] = {"tool": {"uv": uv | pick("tool.uv", _UV)}}
    if project.get("project"):
        document["project"] = {"version": STAND_IN} | pick("project", _PROJECT)
    if groups := project.get("dependency-groups"):
        document["dependency-groups"] = groups
    if url := re.search(r"[^'\"]*[@/][^'\"]*", repr(document)):
        raise Unfit(f"{url[0]} is required from a URL.")
    return document
