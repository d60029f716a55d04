"""Hand back a plain git checkout, with the current data."""

import shutil
import stat
from pathlib import Path

from lychd import persist, stores
from lychd.body import Body
from lychd.codex import CORE
from lychd.codex.upstream import Upstream
from lychd.cycle import recover
from lychd.reactor import handover, processes
from lychd.vessel import Vessel
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_crypt import submodules, vcs
from lychd_crypt.upstream import shown
from lychd_snapshots.copying import contents, copy
from lychd_snapshots.postgres import dumps

EXTRAS = ".lychd"
DUMP = f"{EXTRAS}/database.dump"


def eject(vessel: Vessel, folder: Path) -> list[str]:
    """The home stays as it is. Returns what the operator should know."""
    home = vessel.home
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise LychdError(f"{folder} exists and is not empty.", "Name a new folder.")
    if folder.is_relative_to(home.root):
        raise LychdError(f"{folder} is inside the home.", "Name a folder elsewhere.")
    with vessel.locked():
        recover(vessel)
        body, remotes, staged = Body.of(home), home.codex().repositories, files.staging(folder)
        try:
            staged.mkdir(0o700)  # it will hold the data and the secrets
            notes = _check_out(vessel, body, CORE, remotes[CORE], staged)
            for name in body.generation.manifest.sources.keys() - {CORE}:
                place = staged / EXTRAS / "extensions" / name
                notes += _check_out(vessel, body, name, remotes.get(name, Upstream()), place)
            _copy_data(vessel, body, staged)
            notes += _dump(body, staged)
            files.publish(staged, folder)
        finally:
            files.remove(staged)
    notes.append(f"The exact versions are in {EXTRAS}/requirements.lock, the settings beside them.")
    notes += [f"{name} stays where it is." for name in body.stores if name.startswith("/")]
    if strays := persist.keep_strays(home, body.generation):
        kept = home.kept(body.generation.number)
        notes.append(f"{len(strays)} file(s) that the body wrote among its sources are in {kept}.")
    if processes.find(home):
        notes.append(
            "The body is still running, and what it writes from now on is not in this copy."
        )
    return notes


def _check_out(vessel: Vessel, body: Body, name: str, remote: Upstream, folder: Path) -> list[str]:
    local, source = vessel.home.local(name, body.codex), body.generation.manifest.sources[name]
    frozen, left_out = local.freeze()
    branch = remote.branch or "local"
    vcs.git("init", "--quiet", f"--initial-branch={branch}", folder)

    def git(*args: str | Path) -> None:
        vcs.git("-C", folder, *args)

    git("fetch", "--quiet", local.folder, "+refs/heads/set-aside/*:refs/heads/set-aside/*")
    git("fetch", "--quiet", "--tags", local.dream.git_dir, frozen)
    git("reset", "--quiet", "--hard", frozen)
    submodules.hand_over(local.dream, frozen, folder, remote.url)
    if remote.url:
        git("remote", "add", "--", "origin", shown(remote.url))
    if remote.branch:
        git("update-ref", f"refs/remotes/origin/{branch}", source.base)
        git("branch", "--quiet", f"--set-upstream-to=origin/{branch}")
    notes = [f"{local.folder / path} is in no commit, and was not copied." for path in left_out]
    if remote.url and shown(remote.url) != remote.url:
        notes.append(f"The remote of {name} is without the credentials that its URL has here.")
    if local.dream.changed(source.tip, frozen):
        notes.append(f"It includes edits to {name} that no generation has run yet.")
    return notes


def _dump(body: Body, folder: Path) -> list[str]:
    notes = []
    for name, server in stores.servers(body).items():
        if server.exists():
            dumps.take(server, folder / DUMP, described=False)
            files.sync(folder / DUMP)
            notes.append(f"The database {name} stays where it is; {DUMP} is a copy for pg_restore.")
    return notes


def _copy_data(vessel: Vessel, body: Body, folder: Path) -> None:
    home, linked = vessel.home, body.codex.linked
    places = persist.ungathered(body, home.stores(linked))
    places |= {name: Path(origin) for name, origin in handover.plan(body, vessel.journal).items()}
    for name, source in places.items():
        if source.exists():
            files.remove(folder / name)
            copy(source, folder / name, durable=True)
    (folder / EXTRAS).mkdir(exist_ok=True)
    for name, status in contents(home.data):  # whatever else the body keeps under LYCHD_DATA
        if stat.S_ISREG(status.st_mode) and not any(map(Path(name).is_relative_to, linked)):
            copy(home.data / name, folder / EXTRAS / "data" / name, durable=True)
    for path in (body.generation.lockfile, body.generation.codex):
        shutil.copy(path, folder / EXTRAS)
    files.write(folder / ".git/info/exclude", "".join(f"/{name}\n" for name in (EXTRAS, *linked)))
