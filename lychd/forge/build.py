"""Build one generation, from commits to a seal."""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from packaging.specifiers import SpecifierSet

from lychd import persist, sandbox
from lychd.body import Body
from lychd.codex import CORE
from lychd.forge import python
from lychd.forge.needs import Collector, Declared, Needs
from lychd.forge.packages import Packages, default_indexes
from lychd.forge.project import Project
from lychd.forge.receipts import Receipts
from lychd.forge.wheels import Wheels, take_back
from lychd.stage import private_paths
from lychd_base import files, umask
from lychd_base.errors import Unfit
from lychd_base.threads import side_by_side
from lychd_crypt.generation import Generation, Manifest, Source
from lychd_tomb import returns
from lychd_tomb.inside.launch import shell
from lychd_tomb.job import INSIDE, Job, Mount, visible

# The Tomb may run as another user. The home's own folder keeps everyone else out.
readable_in_the_tomb = umask.usual


@dataclass(frozen=True)
class Familiar:
    """What is in use now. A build keeps to it wherever the requirements allow."""

    python: Path | None = None
    pins: Mapping[str, str] = field(default_factory=dict)
    manifest: Manifest | None = None
    receipts: Receipts = field(default_factory=Receipts)

    @classmethod
    def of(cls, generation: Generation) -> "Familiar":
        manifest = generation.manifest
        pins = manifest.test_pins | manifest.pins
        return cls(manifest.python, pins, manifest, Receipts.of(generation))


class _OtherPython(Exception):
    """A built wheel has said which Python it needs, and it is not this one."""


def build(
    body: Body,
    sources: dict[str, Source],
    codex_text: str,
    familiar: Familiar,
    *,
    durable: bool = True,
) -> None:
    accepted: list[str] = []
    with readable_in_the_tomb():
        while True:
            try:
                with body.home.scratch() as scratch:
                    manifest = _build(body, sources, familiar, accepted, scratch)
                break
            except _OtherPython as error:
                accepted.append(str(error))
            except (ValueError, TypeError, KeyError, AttributeError, zipfile.BadZipFile) as error:
                raise Unfit(f"The packaging files are malformed: {error!r}") from error
    files.write(body.generation.codex, codex_text)
    body.generation.seal(manifest, durable=durable)


def packages_for(
    body: Body, folders: Sequence[Path], familiar: Path | None, accepted: Sequence[str] = ()
) -> Packages:
    """On a Python that the projects in all these folders accept."""
    settings, hint = body.codex, Project(folders[0]).python_hint
    stated = [specifier for folder in folders for specifier in Project(folder).requires_python]
    chosen = python.choose([*accepted, *stated], settings.forge.python, familiar, hint)
    indexes = settings.forge.indexes or default_indexes()
    in_tomb = partial(sandbox.run, settings)
    return Packages(body.home, chosen, indexes, in_tomb, settings.tomb.timeout, private_paths(body))


def _build(
    body: Body, sources: dict[str, Source], familiar: Familiar, accepted: list[str], scratch: Path
) -> Manifest:
    generation, settings = body.generation, body.codex
    _export(body, sources)
    folders = [body.folder(name) for name in sources]
    packages = packages_for(body, folders, familiar.python, accepted)
    chosen = packages.python

    wheels = Wheels(body, sources, packages, scratch, familiar.receipts)

    def declare(project: Project) -> Declared:
        declared = wheels.declare(project)
        if not SpecifierSet(declared.requires_python).contains(chosen.version, True):
            raise _OtherPython(declared.requires_python)
        return declared

    # Each of these is a tree of its own, so their builds cannot get in each other's way.
    tops = side_by_side(declare, map(Project, folders))
    needs = Collector(generation.folder, chosen, lambda p: tops.get(p) or declare(p)).collect(
        folders[0], folders[1:], settings.body
    )
    packages.hashes = needs.hashes
    wanted, pins, test_pins = _lock(packages, needs, familiar)
    lines = [packages.lock_line(name, version) for name, version in pins.items()]
    generation.lockfile.write_text("".join(f"{line}\n" for line in lines))

    wheels.kept.save(generation)

    def install(env: Path) -> None:
        projects, is_for_tests = needs.projects.values(), env == generation.test_env
        own = [declared.wheel for declared in projects if declared.wheel]
        packages.install(env, pins | test_pins if is_for_tests else pins, own)
        roots = [declared.project.import_root for declared in projects if not declared.wheel]
        roots += [INSIDE / "plugin"] if is_for_tests else []
        paths = "".join(f"{root}\n" for root in dict.fromkeys(roots))
        files.write(chosen.site_packages(env) / "lychd_sources.pth", paths)
        packages.compile([env], shared=True)

    side_by_side(install, [generation.env, generation.test_env])
    if settings.body.build:
        _run_build_step(body, chosen, packages)
    packages.compile([generation.src, generation.extensions], shared=False)
    persist.link(body)
    # Again, since a link that goes through another leads elsewhere once that one has changed.
    data = body.home.stores(settings.linked).values()
    trees = [generation.src, generation.extensions]
    for tree in trees:
        returns.require_links_within(tree, [*trees, generation.env, chosen.executable, *data])
    return Manifest(
        sources=sources,
        version=needs.projects[generation.src].version,
        projects=[declared.name for declared in needs.projects.values() if declared.name],
        python=chosen.executable,
        python_prefix=chosen.prefix,
        python_version=chosen.version,
        pins=pins,
        test_pins=test_pins,
        wanted=wanted,
        notes=needs.notes,
    )


def _export(body: Body, sources: dict[str, Source]) -> None:
    files.remove(body.generation.folder)
    body.generation.extensions.mkdir(parents=True)
    side_by_side(lambda n: body.home.dream(n).export(sources[n].tip, body.folder(n)), sources)
    for name in body.codex.linked:
        path = body.generation.src / name
        if path.is_symlink() and path.parent.resolve().is_relative_to(body.generation.src):
            path.unlink()
    for name in sources:
        if found := returns.repositories(body.folder(name)):
            raise Unfit(
                f"The sources of {name} hold {found[0]}, a name that only git or jj may use."
            )
        take_back(body, name)


def _lock(
    packages: Packages, needs: Needs, familiar: Familiar
) -> tuple[str, dict[str, str], dict[str, str]]:
    """A digest of what is wanted, the pins to run with, and the further pins to test with."""
    inner = {declared.name for declared in needs.projects.values() if declared.name}
    lists = (needs.runtime, needs.tests, needs.constraints, needs.overrides, needs.preferred, inner)
    wanted = files.digest([sorted(lines) for lines in lists], packages.python.version)
    if (before := familiar.manifest) and before.wanted == wanted:
        return wanted, before.pins, before.test_pins
    named = {pin.partition("==")[0] for pin in needs.preferred}
    kept = {f"{name}=={version}" for name, version in familiar.pins.items() if name not in named}
    rules = {"overrides": needs.overrides, "excludes": inner}
    preferred, constraints = needs.preferred | kept, needs.constraints
    both = packages.resolve(
        needs.runtime | needs.tests, preferred, constraints=constraints, **rules
    )
    agreed = {f"{name}=={version}" for name, version in both.items()}
    pins = packages.resolve(needs.runtime, agreed, constraints=agreed, **rules)
    return wanted, pins, {name: version for name, version in both.items() if name not in pins}


def _run_build_step(body: Body, chosen: python.Python, packages: Packages) -> None:
    generation, command = body.generation, body.codex.body.build
    mounts = [
        *visible(generation.env, generation.extensions),
        Mount(generation.src, generation.src, True),
    ]
    variables = body.variables(generation.env) | body.codex.tomb.env
    ended = packages.in_tomb(Job(
        chosen.executable, chosen.prefix, shell(command), generation.src, packages.timeout,
        mounts, variables, hidden=packages.hidden,
    ))  # fmt: skip
    if ended.code:
        fault = f"The build step `{command}` exited with status {ended.code}."
        raise Unfit(f"{fault} {returns.was_cut_off(ended.output)}".strip(), trace=ended.output)
    take_back(body, CORE)
