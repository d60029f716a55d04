"""Work out what a generation needs, from the body's and the extensions' own declarations."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lychd.codex.body import Body
from lychd.forge import locks, poetry
from lychd.forge.project import Project
from lychd.forge.python import Python
from lychd_base.errors import Unfit

RUNTIME_FILES = ("requirements.txt", "requirements/production.txt", "requirements/prod.txt",
                 "requirements/base.txt")  # fmt: skip
TEST_NAMES = ("test", "tests", "testing")
TEST_FILES = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt",
              "{}_requirements.txt", "requirements/{}.txt", "{}/requirements.txt")  # fmt: skip


@dataclass(frozen=True)
class Declared:
    """A project within the generation, and what it says of itself."""

    project: Project
    name: str
    version: str
    requires: list[Requirement]  # those of an extra carry its marker, as in a wheel's metadata
    extras: set[str]
    requires_python: str = ""
    wheel: Path | None = None

    @classmethod
    def statically(cls, project: Project) -> "Declared":
        in_poetry = poetry.requirements(project.get("tool.poetry.dependencies", {}))
        lines = list(project.get("project.dependencies", in_poetry))
        extras = project.get("project.optional-dependencies", {})
        for extra, texts in extras.items():
            for text, _, marker in (text.partition(";") for text in texts):
                lines.append(f"{text} ; extra == '{extra}'" + (marker and f" and ({marker})"))
        return cls(
            project,
            canonicalize_name(project.get("project.name", "")),
            project.get("project.version", ""),
            [locks.requirement(line, "pyproject.toml") for line in lines],
            set(map(canonicalize_name, extras)),
        )


@dataclass
class Needs:
    """Only requirements for an index: the projects within the generation are kept apart."""

    runtime: set[str] = field(default_factory=set)
    tests: set[str] = field(default_factory=set)
    constraints: set[str] = field(default_factory=set)
    overrides: set[str] = field(default_factory=set)
    preferred: set[str] = field(default_factory=set)
    hashes: dict[str, list[str]] = field(default_factory=dict)
    projects: dict[Path, Declared] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Collector:
    def __init__(self, root: Path, python: Python, declare: Callable[[Project], Declared]) -> None:
        self.root, self.python, self.declare = root, python, declare
        self.needs = Needs()
        self._done: set[tuple[Path, str, bool]] = set()

    def collect(self, core: Path, extensions: Sequence[Path], settings: Body) -> Needs:
        needs = self.needs
        body, *others = [self._project(folder) for folder in (core, *extensions)]
        self._refuse_unknown(
            "extra", [*settings.extras, *(settings.test_extras or [])], body.extras
        )
        named_groups = [*settings.groups, *(settings.test_groups or [])]
        self._refuse_unknown("group", named_groups, set(body.project.groups))
        needs.overrides = self._plain(body.project.get("tool.uv.override-dependencies", []))
        needs.constraints = self._plain(body.project.get("tool.uv.constraint-dependencies", []))

        self._add_project(body, settings.extras, needs.runtime)
        self._add_groups(body, settings.groups, needs.runtime)
        self._add_files(body, settings.requirements, needs.runtime)
        for member in body.project.members if not body.name else ():  # a root that only gathers
            self._add_project(self._project(member), [], needs.runtime)
        if settings.test:
            self._add_tests(body, settings.test_extras, settings.test_groups)
        self._apply_lock(body)
        for extension in others:
            self._add_project(extension, [], needs.runtime)
            self._add_files(extension, None, needs.runtime)
            self._add_tests(extension, None, None)
        self._add(body, map(Requirement, settings.requires), needs.runtime)
        self._add(body, map(Requirement, [*settings.test_requires, "pytest"]), needs.tests)
        return needs

    def _project(self, folder: Path) -> Declared:
        folder = locks.within(self.root, folder, "A requirement")
        if not folder.is_dir():
            raise Unfit(f"A requirement names the file {folder.name}; only folders are supported.")
        if folder not in self.needs.projects:
            self.needs.projects[folder] = self.declare(Project(folder))
        return self.needs.projects[folder]

    def _refuse_unknown(self, kind: str, names: Iterable[str], known: set[str]) -> None:
        for name in names:
            if canonicalize_name(name) not in known:
                raise Unfit(
                    f"The Codex names the {kind} {name!r}, which the body does not have.",
                    f"It has: {', '.join(sorted(known)) or 'none'}.",
                )

    def _plain(self, texts: Iterable[str]) -> set[str]:
        parsed = (locks.requirement(text, "pyproject.toml") for text in texts)
        return {for_index(found) for found in parsed if self.python.wants(found.marker)}

    def _add_project(self, declared: Declared, extras: Iterable[str], into: set[str]) -> None:
        for extra in ("", *map(canonicalize_name, extras)):
            if (key := (declared.project.root, extra, into is self.needs.tests)) not in self._done:
                self._done.add(key)
                self._add(declared, declared.requires, into, extra)

    def _add(
        self, owner: Declared, wanted: Iterable[Requirement], into: set[str], extra: str = ""
    ) -> None:
        for requirement in wanted:
            if not self.python.wants(requirement.marker, extra):
                continue
            inner = self._inner(requirement)
            if isinstance(inner, str):
                if into is not self.needs.tests:
                    raise _from_url(requirement.name)
                self.needs.notes.append(
                    f"The tests go without {requirement.name}, which is at a URL."
                )
            elif not inner:
                into.add(for_index(requirement))
            elif inner.version and not requirement.specifier.contains(inner.version, True):
                raise Unfit(
                    f"{owner.name or owner.project.root.name} requires {requirement.name}"
                    f"{requirement.specifier}, and the candidate is {inner.version}."
                )
            else:
                self._add_project(inner, requirement.extras, into)

    def _inner(self, requirement: Requirement) -> Declared | str | None:
        """What meets a requirement in place of an index: a project in the generation, or a URL."""
        name, projects = canonicalize_name(requirement.name), [*self.needs.projects.values()]
        if known := next((project for project in projects if project.name == name), None):
            return known
        sources = (declared.project.sources.get(name) for declared in projects)
        source = next(filter(None, sources), requirement.url)
        if isinstance(source, str) and source.startswith("file:"):
            source = Path(unquote(source.removeprefix("file:").removeprefix("//")))
        return self._project(source) if isinstance(source, Path) else source

    def _add_groups(self, declared: Declared, names: Iterable[str], into: set[str]) -> None:
        pending, seen = list(names), set()
        while pending:
            if (name := canonicalize_name(pending.pop())) not in seen:
                seen.add(name)
                for entry in declared.project.groups[name]:
                    if isinstance(entry, dict):
                        pending.append(entry["include-group"])
                    else:
                        self._add(declared, [locks.requirement(entry, "pyproject.toml")], into)

    def _add_files(self, declared: Declared, names: list[str] | None, into: set[str]) -> None:
        root = declared.project.root
        if names is None:  # requirements.txt counts where nothing else says what is needed
            silent = not any(self.python.wants(r.marker) for r in declared.requires)
            names = [name for name in RUNTIME_FILES if silent and (root / name).exists()][:1]
        listed = locks.Listed()
        for name in names:
            locks.requirements_file(root, locks.within(root, root / name, "The Codex"), listed)
        for folder, extras in listed.folders:
            self._add_project(self._project(folder), extras, into)
        self._add(declared, listed.requirements, into)
        self.needs.constraints |= self._plain(map(str, listed.constraints))
        self.needs.hashes |= listed.hashes
        self.needs.notes += [f"{it} is ignored; see [forge] indexes." for it in listed.ignored]

    def _add_tests(
        self, declared: Declared, extras: list[str] | None, groups: list[str] | None
    ) -> None:
        """Unless told, take whatever is named for tests, or else whatever is named `dev`."""
        project = declared.project
        files: list[str] = []
        if extras is None and groups is None:
            for names in (TEST_NAMES, ("dev",)):
                extras = [name for name in names if name in declared.extras]
                groups = [name for name in names if name in project.groups]
                paths = (pattern.format(name) for name in names for pattern in TEST_FILES)
                files = [path for path in paths if (project.root / path).is_file()]
                if extras or groups or files:
                    break
        self._add_project(declared, extras or [], self.needs.tests)
        self._add_groups(declared, groups or [], self.needs.tests)
        self._add_files(declared, files, self.needs.tests)

    def _apply_lock(self, body: Declared) -> None:
        paths = (body.project.root / name for name in locks.LOCK_FILES)
        if not (path := next(filter(Path.exists, paths), None)):
            return
        needs, lock = self.needs, locks.lock_file(path, self.python)
        locked = {
            found.name: [bound.version for bound in found.specifier] for found in lock.constraints
        }
        overridden = {Requirement(text).name for text in needs.overrides}
        unmet = [
            str(wanted)
            for wanted in map(Requirement, sorted(needs.runtime | needs.tests))
            if wanted.name not in overridden
            and not any(wanted.specifier.contains(v, True) for v in locked.get(wanted.name, []))
        ]
        needs.hashes |= lock.hashes
        if unmet:
            needs.preferred = set(lock.hashes)
            needs.notes.append(
                f"{path.name} does not cover {', '.join(unmet)}; its other pins were kept."
            )
        else:
            needs.constraints |= set(map(str, lock.constraints))


def for_index(requirement: Requirement) -> str:
    """A requirement in a form that can name nothing but a package on an index."""
    name = canonicalize_name(requirement.name)
    if requirement.url:
        raise _from_url(name)
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return f"{name}{extras}{requirement.specifier}"


def _from_url(name: str) -> Unfit:
    return Unfit(
        f"{name} is required from a URL, and LychD downloads only from the Codex's indexes.",
        "Make its repository an extension, which then meets the requirement: `lychd extension add "
        f"URL` or, before there is a home, a table [extensions.{name}] with a `url` for --codex.",
    )
