"""Guess a body's settings from its files, and say what could not be guessed."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lychd.forge.project import Project
from lychd_base import files
from lychd_crypt.sorting import Kind, is_database

Settings = dict[str, dict[str, Any]]
_ENTRY_FILES = ("main.py", "app.py", "server.py", "bot.py", "run.py", "daemon.py")
_SQLITE_URL = re.compile(
    r"^\s*(?:export\s+)?([\w.]+)\s*=\s*[\"']?(sqlite(?:\+\w+)?):///([^\s\"']+)", re.M
)


@dataclass
class Detected:
    settings: Settings = field(default_factory=lambda: {"body": {}, "phylactery": {}})
    databases: list[str] = field(default_factory=list)  # in the checkout


def detect(sources: Path, checkout: Path | None, kinds: dict[str, Kind]) -> Detected:
    found = Detected()
    body, phylactery = found.settings["body"], found.settings["phylactery"]
    if run := _run(Project(sources)):
        body["run"] = run
    private = [name for name, kind in kinds.items() if kind in ("data", "secret")]
    for name in private if checkout else ():
        assert checkout
        inner = [name]
        if (checkout / name).is_dir():
            inner = [f"{name}/{path}" for path, _ in files.walk(checkout / name)]
        found.databases += [path for path in inner if is_database(checkout / path)]
    side_files = {
        name + suffix for name in found.databases for suffix in ("-wal", "-shm", "-journal")
    }
    body["persist"] = [name for name in private if name not in side_files]

    phylactery |= _stated_database(sources, checkout)
    # What the daemon has open was written last; a backup beside it was not.
    by_age = sorted(found.databases, key=lambda name: -_last_write(checkout or sources, name))
    if by_age and not any(str(phylactery.get("url")).endswith(name) for name in by_age):
        stated = str(phylactery.get("url", "")).partition(":///")[2]
        if not (stated.startswith("/") and Path(stated).exists()):
            phylactery["url"] = f"sqlite:///{by_age[0]}"
    phylactery["also"] = [name for name in by_age if not str(phylactery.get("url")).endswith(name)]
    if (
        "url" in phylactery
        and (sources / "manage.py").exists()
        and not (sources / "alembic.ini").exists()
    ):
        phylactery["migrate"] = "python manage.py migrate --noinput"
    return found


def _last_write(root: Path, name: str) -> float:
    return max(
        path.stat().st_mtime for path in (root / name, root / f"{name}-wal") if path.exists()
    )


def _run(project: Project) -> str | dict[str, str] | None:
    root = project.root
    if (root / "Procfile").is_file():
        lines = re.findall(r"^([\w-]+):\s*(.+?)\s*$", _text(root / "Procfile"), re.M)
        if processes := {name: command for name, command in lines if name != "release"}:
            return processes
    scripts = project.scripts if project.is_package else []
    named = [script for script in scripts if script == str(project.get("project.name")).lower()]
    mains = [path.parent.name for path in project.import_root.glob("*/__main__.py")]
    mains = [name for name in mains if name not in ("test", "tests")]
    entries = [name for name in _ENTRY_FILES if (root / name).is_file()]
    for form, choices in (
        ("{}", named or scripts),
        ("python -m {}", mains),
        ("python {}", entries),
    ):
        if len(choices) == 1 and re.fullmatch(r"[\w.-]+", choices[0]):
            return form.format(choices[0])
    return None


def _stated_database(sources: Path, checkout: Path | None) -> dict[str, str]:
    for path in filter(None, (checkout and checkout / ".env", sources / "alembic.ini")):
        if match := _SQLITE_URL.search(_text(path)):
            key, scheme, place = match.groups()
            place = place.removeprefix("%(here)s/").removeprefix("./")
            if ".." not in place and not re.search(r"[%$~:]", place):
                return {"url": f"{scheme}:///{place}"} | ({} if "." in key else {"env": key})
    return {}


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def gaps(settings: Settings, sources: Path) -> list[str]:
    """What the operator still has to look at."""
    body, phylactery = settings.get("body", {}), settings.get("phylactery", {})
    has_tests = any(
        re.search(r"(^|/)(test_[^/]*|[^/]*_test)\.py$", name)
        for name, _ in files.walk(sources, (".git", ".jj").__contains__)
    )
    missing = {
        "[body] run: how to start the daemon. `lychd up` needs it.": not body.get("run"),
        "[body] health: a URL or command. Without it, healthy only means still running.":
            not body.get("health"),
        "[phylactery] url, also: a database or state folders. Without them no data is saved.":
            not (phylactery.get("url") or phylactery.get("also")),
        "[phylactery] migrate, downgrade: no Alembic. Not needed if it migrates at boot.":
            phylactery.get("url") and "migrate" not in phylactery
            and not (sources / "alembic.ini").exists(),
        "[body] test: no tests were found.": not has_tests and "test" not in body,
        "[body] build: there is a package.json, but no build step is set.":
            (sources / "package.json").exists() and "build" not in body,
    }  # fmt: skip
    return [gap for gap, is_missing in missing.items() if is_missing]
