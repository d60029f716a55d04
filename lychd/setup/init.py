"""Make a home and its first generation, from a URL or from a checkout that is in use."""

import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomlkit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lychd import codex as codex_file
from lychd import known_good
from lychd.body import Body
from lychd.codex import CORE
from lychd.codex.phylactery import Phylactery
from lychd.codex.upstream import without_credentials
from lychd.forge.build import Familiar, build
from lychd.forge.project import Project
from lychd.home import Home
from lychd.journal import Journal
from lychd.setup import detect, environment, itself, repository, template
from lychd.setup.claiming import whole_or_nothing
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_base.threads import side_by_side
from lychd_crypt import sorting
from lychd_crypt.checkout import Checkout
from lychd_crypt.generation import Source
from lychd_crypt.upstream import Unreachable, shown

_FOR_DEVELOPMENT = re.compile(r"(^|-)(dev|develop\w*|test\w*|lint\w*|typ(e|es|ing)|docs?)($|-)")


@dataclass(frozen=True)
class Request:
    upstream: dict[str, Any]  # from the command line
    checkout: Path | None = None
    codex: Path | None = None
    env: Path | None = None
    itself: bool = False


@dataclass(frozen=True)
class Made:
    paths: dict[str, sorting.Kind]
    settings: detect.Settings
    python: str
    undetected: list[str]
    notes: list[str]


def init(home: Home, request: Request, progress: Callable[[str], None]) -> Made:
    given_file = request.codex or home.codex_file
    text = _codex_text(home, request.codex)
    given = codex_file.tables(text, given_file)
    if request.itself and not (
        request.checkout or "url" in request.upstream or "upstream" in given
    ):
        request = _from_where_it_was_installed(request)
    checkout = (
        _checkout(home, request.checkout, "url" in request.upstream or "upstream" in given)
        if request.checkout
        else None
    )
    old = environment.Environment()
    if checkout and not request.itself:
        old = environment.read(checkout.folder, request.env)
    given["upstream"] = _upstream(given, request, checkout, given_file)
    if isinstance(listed := given.get("extensions"), dict):
        given["extensions"] = {name: repository.completed(table) for name, table in listed.items()}
    asked = codex_file.validate(given, given_file)
    if homeless := [name for name, extension in asked.extensions.items() if not extension.url]:
        raise LychdError(f"The extension {homeless[0]} needs a `url`.", "Or add it after `init`.")

    with whole_or_nothing(home):
        progress("fetching upstream" + (", and reading the checkout" if checkout else ""))
        private = home.private(asked, request.checkout or home.local(CORE).folder)
        imported = repository.bring_in(home, CORE, asked.upstream, checkout, private)
        sources = imported.local.folder
        found = detect.detect(sources, request.checkout, imported.kinds)
        if request.itself:
            itself.require_lychd(sources)
            found = replace(found, settings=itself.settings(), warnings=[], databases=[])
        settings = _combined(found.settings, given)
        if checkout and not request.itself:  # a checkout of LychD is no service to take over
            files.write(home.crypt / "adopted-from", str(checkout.folder))
        bases = {CORE: imported.base} | side_by_side(
            lambda name: repository.bring_in(home, name, asked.extensions[name], None).base,
            asked.extensions,
        )

        def write_codex() -> str:
            return template.merge(text, settings) if text else template.render(settings)

        def forge() -> Body:
            codex = codex_file.parse(write_codex(), given_file)
            commits = side_by_side(lambda name: _source(home, codex, name, bases[name]), bases)
            body = Body(home, home.generation(1), codex)
            build(body, commits, without_credentials(write_codex()), Familiar(old.python, old.pins))
            return body

        progress("building generation 1")
        body = forge()
        if further := _only_in(old, body):
            progress(f"adding what only the old environment has: {', '.join(further)}")
            settings["body"]["requires"] = [*settings["body"].get("requires", []), *further]
            body = forge()
        manifest = body.generation.manifest
        gaps = detect.gaps(settings, sources, has_packages=bool(manifest.pins))
        undetected = [] if request.itself else gaps
        notes = [
            *imported.notes,
            *found.warnings,
            *manifest.notes,
            *_warnings(body, None if request.itself else checkout, old),
        ]

        home.activate(1)
        if request.itself:
            known_good.mark(home.root, 1)
        files.write(home.codex_file, write_codex())
        home.data.mkdir(exist_ok=True)
        with closing(Journal(home.journal_file)) as journal, journal.together():
            journal.set_fact("adopted databases", found.databases)
            journal.set_fact("bases", bases)  # this is what makes it a home with a body
    return Made(imported.kinds, settings, manifest.python_version, undetected, notes)


def _codex_text(home: Home, given: Path | None) -> str:
    """A Codex that is named replaces the home's own, but for tables that are not about the body."""
    own = codex_file.read_text(home.codex_file) if home.codex_file.exists() else ""
    if not given:
        return own
    text = codex_file.read_text(given)
    named = {"upstream", "body", "phylactery", "extensions", *codex_file.tables(text, given)}
    others = codex_file.tables(own, home.codex_file).items()
    kept = {name: table for name, table in others if name not in named and isinstance(table, dict)}
    return f"{text}\n{tomlkit.dumps(kept)}" if kept else text


def _from_where_it_was_installed(request: Request) -> Request:
    """A clone is adopted, with its changes; any other repository is the upstream."""
    origin = itself.origin()
    if (folder := Path(origin["url"])).is_dir() and Checkout(folder).url():
        return replace(request, checkout=folder)
    if "tags" in request.upstream:
        origin.pop("branch", None)
    return replace(request, upstream=origin | request.upstream)


def _source(home: Home, codex: codex_file.Codex, name: str, base: str) -> Source:
    tip, _ = home.local(name, codex).freeze("Uncommitted edits")
    home.dream(name).keep("candidates", tip)
    return Source(base=base, tip=tip, label=home.dream(name).describe(base))


def _checkout(home: Home, folder: Path, has_url: bool) -> Checkout:
    checkout = Checkout(folder)
    if top := checkout.top():
        inner = shlex.quote(str(folder.relative_to(top)))
        raise LychdError(
            f"{folder} is not the top of a git checkout: {top} is.",
            f"Adopt that, and begin the Codex's commands with `cd {inner} &&`.",
        )
    if not (checkout.is_repository() or (has_url and folder.is_dir())):
        raise LychdError(
            f"{folder} is not the top of a git checkout.",
            "Name the folder that holds `.git`. For an unpacked release, give upstream's URL too.",
        )
    if home.root.is_relative_to(folder):
        raise LychdError("The home cannot be inside the checkout.", "Choose another with --home.")
    return checkout


def _upstream(
    given: dict[str, Any], request: Request, checkout: Checkout | None, path: Path
) -> dict[str, str]:
    """The command line wins over the Codex, and the Codex over the checkout."""
    to_complete = {"upstream": {"url": "-", "branch": "-"}, "extensions": {}}
    codex_file.validate(given | to_complete, path)  # the rest, before any use of the network
    remote: dict[str, str] = {"url": checkout.url()} if checkout else {}
    for layer in (given.get("upstream", {}), request.upstream):
        if not isinstance(layer, dict):
            raise LychdError(f"In {path}, `upstream` must be a table.")
        if layer.keys() & {"branch", "tags"}:
            remote = {key: value for key, value in remote.items() if key not in ("branch", "tags")}
        remote |= layer
    if not remote.get("url"):
        raise LychdError(
            f"{checkout.folder} has no remote to follow." if checkout else "No upstream was named.",
            "Give its URL: `lychd init URL`, with or without --adopt.",
        )
    if checkout and not remote.keys() & {"branch", "tags"} and isinstance(remote["url"], str):
        try:
            remote |= checkout.follows(repository.located(remote["url"]))
        except Unreachable as error:
            error.hint += " If it has moved: `lychd init NEW_URL --adopt CHECKOUT`."
            raise
    return repository.completed(remote)


def _combined(found: detect.Settings, given: dict[str, Any]) -> detect.Settings:
    if {"url", "also"} & given.get("phylactery", {}).keys():
        found = found | {"phylactery": {}}  # the operator has said where the data is
    settings = {table: values | given.get(table, {}) for table, values in found.items()}
    # What the daemon has beside its code stays with it, whether or not the operator listed it.
    stores = Phylactery(**settings["phylactery"]).stores
    beside = [name for name in found["body"]["persist"] if name not in stores]
    settings["body"]["persist"] = [*given.get("body", {}).get("persist", []), *beside]
    return given | settings


def _only_in(old: environment.Environment, body: Body) -> list[str]:
    manifest = body.generation.manifest
    groups = {
        name: {canonicalize_name(Requirement(one).name) for one in group if isinstance(one, str)}
        for name, group in Project(body.generation.src).groups.items()
    }
    # Any other group may be one that the daemon runs with, even if the tests take it in too.
    others = (group for name, group in groups.items() if not _FOR_DEVELOPMENT.search(name))
    tools = set().union(*groups.values()).difference(*others)
    return old.only_here({*manifest.pins, *manifest.projects}, tools & manifest.test_pins.keys())


def _warnings(body: Body, checkout: Checkout | None, old: environment.Environment) -> Iterator[str]:
    if not checkout:
        return
    manifest = body.generation.manifest
    if not old.folder:
        yield "No environment was found in the checkout, so versions were chosen anew (see --env)."
    for name, version in manifest.pins.items():
        if old.pins.get(name, version) != version:
            yield f"{name} was {old.pins[name]}; the sources' own requirements give {version}."
    for name in sorted(old.by_hand.keys() - {*manifest.projects}):
        yield f"{name} was installed from a folder or URL. Add it with `lychd extension add`."
    remote, (url, branch) = body.codex.upstream, checkout.tracked()
    if (url, branch) != (remote.url, remote.branch):
        what = f"branch {remote.branch}" if remote.branch else f"tags {remote.tags}"
        was = f" `git pull` there takes {branch} of {shown(url)}." if url else ""
        yield f"LychD follows the {what} of {shown(remote.url or '')}.{was}"
