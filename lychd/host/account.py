"""The user of its own that the body has under system units."""

import os
import pwd
import stat
from collections.abc import Iterable
from pathlib import Path

from lychd.body import Body
from lychd.home import Home
from lychd.host.record import Hosting
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_base.programs import run


def of(home: Home) -> pwd.struct_passwd | None:
    if not ((hosting := Hosting.of(home)) and hosting.user):
        return None
    try:
        return pwd.getpwnam(hosting.user)
    except KeyError:
        raise LychdError(
            f"The body's user, {hosting.user}, does not exist.", "Run `lychd host install` again."
        ) from None


def create(name: str) -> pwd.struct_passwd:
    """One that exists is left as it is."""
    try:
        pwd.getpwnam(name)
    except KeyError:
        run(["systemd-sysusers", "--inline", f'u {name} - "Run by LychD"'], env={})
    if (user := pwd.getpwnam(name)).pw_uid == 0:
        raise LychdError(f"The body cannot run as {name}.", "Name another `user` under [host].")
    return user


def becoming(user: pwd.struct_passwd) -> list[str]:
    """Goes before a command."""
    ids = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--init-groups"]
    return ["/usr/bin/setpriv", *ids, "--inh-caps=-all", "--bounding-set=-all", "--"]


def closed_above(user: pwd.struct_passwd, paths: Iterable[Path]) -> list[Path]:
    """The outermost folders that bar the user's way to these paths, such as /root."""
    groups = os.getgrouplist(user.pw_name, user.pw_gid)

    def is_closed(folder: Path) -> bool:
        status = folder.stat()
        shift = 6 if status.st_uid == user.pw_uid else 3 if status.st_gid in groups else 0
        return not status.st_mode >> shift & 1

    outermost = (next(filter(is_closed, reversed(path.parents)), None) for path in paths)
    return sorted({folder for folder in outermost if folder})


def hand_over(body: Body, logs: Iterable[Path] = ()) -> None:
    """Give the user what the body writes to. Root has just restored, copied or built it."""
    if not (user := of(body.home)):
        return
    home, generation = body.home, body.generation
    home.ask.parent.mkdir(exist_ok=True)
    for log in logs:  # or it could not open /dev/stdout
        log.touch()
        os.chown(log, user.pw_uid, user.pw_gid)
    for root in (home.data.resolve(), home.ask.parent, generation.src, generation.extensions):
        for name, status in [("", root.stat()), *files.walk(root)]:
            is_shared = stat.S_ISREG(status.st_mode) and status.st_nlink > 1  # with the cache
            # A link keeps its owner, which tells who made it.
            if status.st_uid != user.pw_uid and not (is_shared or stat.S_ISLNK(status.st_mode)):
                os.chown(root / name, user.pw_uid, user.pw_gid, follow_symlinks=False)


def require_access(body: Body, user: pwd.struct_passwd) -> None:
    """Data outside the home is the operator's, and is not handed over."""
    for path in map(Path.resolve, body.stores.values()):
        if path.is_relative_to(body.home.data.resolve()) or not path.exists():
            continue
        for place in [path, path.parent] if files.is_database(path) else [path]:
            if run([*becoming(user), "test", "-w", place], env={}, check=False).code:
                raise LychdError(
                    f"The body's user, {user.pw_name}, cannot write to {place}.",
                    "Give it access with chown, or name its owner as `user` under [host].",
                )


def refuse_links_out(*bodies: Body) -> None:
    """Root saves and restores what the data's links lead to, so the body must not aim them."""
    if not (user := of(home := bodies[0].home)):
        return
    names = {name for body in bodies for name in (*body.codex.linked, *body.stores)}
    paths = [home.data / name for name in names]
    paths += [(body.generation.src / name).parent for body in bodies for name in names]
    for path in paths:
        for link in filter(Path.is_symlink, (path, *path.parents)):
            is_out = not path.resolve().is_relative_to(home.data.resolve())
            if is_out and link.lstat().st_uid == user.pw_uid:
                raise LychdError(
                    f"The body made {link} a link that leads out of its data.",
                    "Remove it or, if it is as you want it, take it over: `chown -h root LINK`.",
                )
