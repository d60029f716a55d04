"""Guess a body's settings from its files, and say what could not be guessed."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lychd.forge.project import Project
from lychd.setup import find_database
from lychd.setup.find_database import text_of
from lychd_base import files
from lychd_crypt import sorting
from lychd_snapshots.sqlite import SIDE_FILES

Settings = dict[str, dict[str, Any]]
_ENTRY_FILES = ("main.py", "app.py", "server.py", "bot.py", "run.py", "daemon.py")
_STARTS = re.compile(r"__main__|^[\w.]*(run|main|start|serve|poll)\w*\(", re.M)


@dataclass(frozen=True)
class Detected:
    settings: Settings
    databases: list[str]  # in the checkout
    warnings: list[str]


def detect(sources: Path, checkout: Path | None, kinds: dict[str, sorting.Kind]) -> Detected:
    private = [name for name, kind in kinds.items() if kind in ("data", "secret")]
    databases = _databases(checkout, private) if checkout else []
    side_files = {name + suffix for name in databases for suffix in SIDE_FILES}
    if not checkout:
        private = [path.name for path in sorted(sources.iterdir()) if sorting.awaits_data(path)]
    body: dict[str, Any] = {"persist": [name for name in private if name not in side_files]}
    if run := _run(project := Project(sources)):
        body["run"] = run
    settings = ("pytest.ini", "conftest.py")
    uses_pytest = project.get("tool.pytest") or any((sources / name).exists() for name in settings)
    if "django" in text_of(sources / "manage.py") and not uses_pytest:
        body["test"] = "python manage.py test"
    phylactery, warnings = find_database.phylactery(sources, checkout, databases)
    return Detected({"body": body, "phylactery": phylactery}, databases, warnings)


def _databases(checkout: Path, private: list[str]) -> list[str]:
    folders = [name for name in private if (checkout / name).is_dir()]
    inner = [f"{name}/{path}" for name in folders for path, _ in files.walk(checkout / name)]
    return [name for name in (*private, *inner) if files.is_database(checkout / name)]


def _run(project: Project) -> str | dict[str, str] | None:
    root = project.root
    lines = re.findall(r"^([\w-]+):\s*(.+?)\s*$", text_of(root / "Procfile"), re.M)
    if processes := {name: command for name, command in lines if name != "release"}:
        return processes
    scripts = project.scripts if project.is_package else []
    named = [script for script in scripts if script == str(project.get("project.name")).lower()]
    mains = [path.parent.name for path in project.import_root.glob("*/__main__.py")]
    mains = [name for name in mains if name not in ("test", "tests")]
    entries = [name for name in _ENTRY_FILES if _STARTS.search(text_of(root / name))]
    forms = {"{}": named or scripts, "python -m {}": mains, "python {}": entries}
    for form, choices in forms.items():
        if len(choices) == 1 and re.fullmatch(r"[\w.-]+", choices[0]):
            return form.format(choices[0])
    return None


def gaps(settings: Settings, sources: Path, *, has_packages: bool) -> list[str]:
    """What the operator still has to look at."""
    body, phylactery = settings["body"], settings["phylactery"]
    names = [name for name, _ in files.walk(sources, (".git", ".jj").__contains__)]
    found = []
    if not body.get("run"):
        found.append("[body] run: how to start the daemon. `lychd up` needs it.")
    if not body.get("health"):
        found.append("[body] health: a URL or command. Without it, healthy only means running.")
    if not has_packages:
        found.append("[body] requirements, requires: no dependency was found.")
    if "test" not in body and not any(
        re.search(r"(^|/)test_[^/]*\.py$|_test\.py$", n) for n in names
    ):
        found.append("[body] test: no tests were found.")
    if "package.json" in names and "build" not in body:
        found.append("[body] build: there is a package.json, but no build step is set.")
    if not (phylactery.get("url") or phylactery.get("also")):
        found.append("[phylactery] url, also: a database or state folders. No data will be saved.")
    elif phylactery.get("url") and "migrate" not in phylactery and "alembic.ini" not in names:
        nested = next((f" There is {n}." for n in names if n.endswith("/alembic.ini")), "")
        found.append(f"[phylactery] migrate, downgrade: needed unless it migrates at boot.{nested}")
    if ".env" in body["persist"] and ".env" not in settings.get("tomb", {}).get("files", {}):
        found.append("[tomb.files]: a secret-free .env, if the tests or the boot need one.")
    return found
