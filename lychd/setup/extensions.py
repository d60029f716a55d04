"""Add and remove extensions. Either is a local change, active after the next promotion."""

import re
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from lychd.codex import CORE
from lychd.codex.upstream import Upstream
from lychd.codex.values import NAME
from lychd.codex_edits import editing
from lychd.cycle import recover, refuse_while_resolving, withdraw_waiting
from lychd.setup import repository
from lychd.vessel import Vessel
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_crypt.checkout import Checkout
from lychd_crypt.upstream import shown

_ARCHIVES = (".whl", ".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_IF_PUBLISHED = (
    "To use a published plugin as it is, add its name to `requires` under [body] in the Codex. "
    "To patch it, or have it tested and repaired, give its git URL or its folder."
)


def add(
    vessel: Vessel,
    source: str,
    name: str | None,
    follow: dict[str, str],
    signers: Sequence[str] = (),
) -> tuple[str, list[str]]:
    """Returns its name, and what the operator should know."""
    home, path = vessel.home, Path(source).expanduser().resolve()
    name = name or re.sub(
        r"\.(git|py)$", "", path.name if path.exists() else re.split("[/:]", source.rstrip("/"))[-1]
    )
    if not (path.exists() or ":" in source):
        raise LychdError(f"There is no file or folder {source}.", _IF_PUBLISHED)
    if source.endswith(_ARCHIVES) and not path.is_dir():
        raise LychdError(
            f"{shown(source)} is an archive: unpack it, and add the folder.", _IF_PUBLISHED
        )
    if not re.fullmatch(NAME, name) or name == CORE:
        raise LychdError(f"An extension cannot be called {name!r}.", "Choose a name with --name.")
    vessel.await_resident()
    with vessel.locked(), home.scratch() as scratch:
        recover(vessel)
        refuse_while_resolving(vessel)
        if name in home.codex().extensions:
            raise LychdError(
                f"There is an extension {name} already.", f"Edit it in {home.local(name).folder}."
            )
        if path.is_file():
            path = Path(shutil.copy(path, scratch)).parent
        is_bare = (path / "HEAD").is_file() and (path / "objects").is_dir()
        checkout = Checkout(path) if path.is_dir() and not is_bare else None
        remote: dict[str, Any] = _followed(source, checkout)
        remote = repository.completed(
            {"url": remote["url"], **follow} if follow and remote else remote
        )
        if signers and not remote:
            raise LychdError(
                f"{source} has no upstream, and so no signatures to check.", "Leave out --signers."
            )
        if signers:
            remote = {**remote, "signers": list(signers)}
        withdraw_waiting(vessel, f"The extension {name} was added.")
        notes = _make_room(vessel, name)
        try:
            imported = repository.bring_in(home, name, Upstream(**remote), checkout)
            imported.local.freeze("Uncommitted edits" if remote else f"Add {name}")
            vessel.set_bases({name: imported.base})
            with editing(home) as document:
                document.setdefault("extensions", tomlkit.table(is_super_table=True))[name] = remote
        except BaseException:
            files.remove(home.local(name).folder)
            if name not in vessel.bases:
                files.remove(home.dream(name).folder)
            raise
    private = [(p, kind) for p, kind in imported.kinds.items() if kind in ("data", "secret")]
    notes += [
        f"{path} looks like {'a secret' if kind == 'secret' else kind} and was left out."
        for path, kind in private
    ]
    notes.append(f"It follows {shown(remote['url'])}." if remote else "It has no upstream.")
    return name, notes


def _followed(source: str, checkout: Checkout | None) -> dict[str, str]:
    """A checkout's own remote; a repository that has none is itself the upstream."""
    if not checkout:
        return {"url": source}
    if remote := checkout.follows():
        return remote
    has_branch = checkout.is_repository() and checkout.has_commits() and checkout.branch()
    return {"url": str(checkout.folder), "branch": checkout.branch()} if has_branch else {}


def _make_room(vessel: Vessel, name: str) -> list[str]:
    folder = vessel.home.local(name).folder
    if not folder.exists():
        return []
    aside = folder.rename(vessel.home.snapshots / f"extension-{name}-{time.time_ns()}")
    return [f"The earlier extension of this name is kept in {aside}."]


def remove(vessel: Vessel, name: str) -> None:
    """Its repository stays in the Crypt: it may hold work, and a rollback may want it."""
    vessel.await_resident()
    with vessel.locked():
        if name not in (names := vessel.home.codex().extensions):
            raise LychdError(
                f"There is no extension {name}.", f"There are: {', '.join(names) or 'none'}."
            )
        with editing(vessel.home) as document:
            del document.setdefault("extensions", {})[name]
