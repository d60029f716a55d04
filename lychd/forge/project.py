"""What a folder of sources says about its packaging, read as data and never run."""

import configparser
import re
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from lychd.forge import poetry
from lychd_base.errors import Unfit

FILE_LIMIT = 64 << 20


def read(path: Path) -> str:
    if path.stat().st_size > FILE_LIMIT:
        raise Unfit(f"{path.name} is over the limit of {FILE_LIMIT >> 20} MiB.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Unfit(f"{path.name} is not UTF-8 text.", "Save it as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read(path)) if path.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise Unfit(f"{path.name} is not valid TOML: {error}.") from None


@dataclass(frozen=True)
class Project:
    root: Path

    @cached_property
    def _pyproject(self) -> dict[str, Any]:
        return read_toml(self.root / "pyproject.toml")

    def get(self, key: str, default: Any = None) -> Any:
        """A value of pyproject.toml, by its dotted name."""
        value: Any = self._pyproject
        for step in key.split("."):
            value = value.get(step) if isinstance(value, dict) else None
        return default if value is None else value

    @cached_property
    def setup_cfg(self) -> configparser.ConfigParser:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        if (path := self.root / "setup.cfg").is_file():
            try:
                parser.read_string(read(path))
            except configparser.Error as error:
                raise Unfit(f"setup.cfg cannot be read: {error}") from None
        return parser

    @cached_property
    def _setup_py(self) -> str:
        # In some daemons setup.py is a wizard for the operator, and no packaging at all.
        path = self.root / "setup.py"
        text = path.read_text(errors="replace") if path.is_file() else ""
        return text if re.search(r"(from|import)\s+(setuptools|distutils|skbuild)", text) else ""

    @property
    def is_package(self) -> bool:
        """Whether it is installed, rather than run from its folder."""
        if False in (self.get("tool.uv.package"), self.get("tool.poetry.package-mode")):
            return False
        named = self.get("project") or self.get("tool.poetry") or "metadata" in self.setup_cfg
        has_scripts = self.get("project.scripts") or self.get("project.entry-points")
        return bool(
            self._setup_py
            or self.get("tool.uv.package")
            or (named and self.get("build-system"))
            or (has_scripts and not (self.root / "uv.lock").exists())
        )

    @property
    def build_requires(self) -> list[str]:
        return list(self.get("build-system.requires", ["setuptools"]))

    @property
    def backend(self) -> str:
        return str(self.get("build-system.build-backend", "setuptools.build_meta:__legacy__"))

    @property
    def requires_python(self) -> list[str]:
        in_setup = re.search(r"python_requires\s*=\s*[\"']([<>=!~][^\"'{]*)[\"']", self._setup_py)
        stated = (
            self.get("project.requires-python"),
            self.setup_cfg.get("options", "python_requires", fallback=None),
            in_setup and in_setup[1],
        )
        return [specifier for specifier in stated if specifier]

    @property
    def scripts(self) -> list[str]:
        in_cfg = self.setup_cfg.get("options.entry_points", "console_scripts", fallback="")
        # A list in a dictionary, or a section in one long string.
        after = self._setup_py.partition("console_scripts")[2].removeprefix("]")
        in_setup = after.partition("]")[0]
        entries = re.findall(r"([\w.-]+)\s*=\s*[\w.]+:", in_cfg + in_setup)
        return [*self.get("project.scripts", {}), *self.get("tool.poetry.scripts", {}), *entries]

    @property
    def groups(self) -> dict[str, list[Any]]:
        groups = {canonicalize_name(n): g for n, g in self.get("dependency-groups", {}).items()}
        if older := self.get("tool.uv.dev-dependencies"):
            groups[canonicalize_name("dev")] = [*groups.get(canonicalize_name("dev"), []), *older]
        tables = {
            n: g.get("dependencies", {}) for n, g in self.get("tool.poetry.group", {}).items()
        }
        for name, table in ({"dev": self.get("tool.poetry.dev-dependencies")} | tables).items():
            if table:
                groups[canonicalize_name(name)] = [*poetry.requirements(table)]
        return {str(name): group for name, group in groups.items()}

    @property
    def members(self) -> list[Path]:
        """Of a uv workspace."""
        found, excluded = (
            {folder for pattern in self.get(key, []) for folder in self.root.glob(pattern)}
            for key in ("tool.uv.workspace.members", "tool.uv.workspace.exclude")
        )
        return sorted(path for path in found - excluded if (path / "pyproject.toml").is_file())

    @property
    def python_hint(self) -> str | None:
        """The minor version in `.python-version`, which may also name a program to run."""
        path = self.root / ".python-version"
        found = path.is_file() and re.match(r"3\.\d+\b", read(path).strip())
        return found[0] if found else None

    @cached_property
    def sources(self) -> dict[str, Path | str]:
        """Requirements that uv's tables take from a folder, or from a URL, instead of an index."""
        found: dict[str, Path | str] = {
            canonicalize_name(Project(folder).get("project.name", "")): folder
            for folder in self.members
        }
        for name, entry in self.get("tool.poetry.dependencies", {}).items():
            if isinstance(entry, dict) and "path" in entry:
                found[canonicalize_name(name)] = self.root / entry["path"]
        for name, source in self.get("tool.uv.sources", {}).items():
            source = source[0] if isinstance(source, list) else source
            if "path" in source:
                found[canonicalize_name(name)] = self.root / source["path"]
            elif url := source.get("git") or source.get("url"):
                found[canonicalize_name(name)] = url
        return found

    @property
    def import_root(self) -> Path:
        """The folder that has to be on Python's path."""
        if (self.root / "__init__.py").exists() and not self.is_package:
            return self.root.parent
        src = self.root / "src"
        return src if src.is_dir() and not (src / "__init__.py").exists() else self.root
