"""The bubblewrap back end: no network, no privileges, and only the listed paths."""

import json
import os
import select
import subprocess
import time
from functools import cache
from pathlib import Path

from lychd_base import files, tools
from lychd_base.errors import LychdError
from lychd_base.programs import spawn
from lychd_tomb.inside.enter import ENTERED
from lychd_tomb.job import INSIDE, PROGRAMS, Ended, Job, Mount, visible

NOBODY = 65534
OUTPUT_LIMIT = 256 << 20
OUTPUT_KEPT = 32 << 10
TMP_LIMIT = 4 << 30
_IN_MEMORY = ("--perms", "1777", "--size", str(TMP_LIMIT), "--tmpfs")

SYSTEM = [Path(name) for name in ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")]
SETTINGS = [
    Path("/etc", name)
    for name in (
        "alternatives", "fonts", "ld.so.cache", "localtime", "mime.types", "os-release",
        "pki/ca-trust", "pki/tls/certs", "protocols", "services", "ssl/certs", "timezone",
    )
]  # fmt: skip
LOCAL_SETTINGS = [Path("/usr/local/etc"), Path("/usr/local/var"), Path("/usr/src")]


def run(job: Job) -> Ended:
    """Run a job to its end. Whatever it started is gone when this returns."""
    as_root = os.geteuid() == 0
    if as_root:
        for mount in job.mounts:
            if mount.writable:
                _hand_over(mount.source, NOBODY)
    user = NOBODY if as_root else os.geteuid()
    made_up = {
        "/etc/passwd": f"tomb:x:{user}:{user}::/tmp/home:/bin/sh\n",
        "/etc/group": f"tomb:x:{NOBODY if as_root else os.getegid()}:\n",
        "/etc/hosts": "127.0.0.1 localhost tomb\n::1 localhost\n",
        "/run/lychd/job.json": json.dumps({
            "argv": [str(word) for word in job.argv],
            "cwd": str(job.cwd),
            "env": {"HOME": "/tmp/home", "USER": "tomb", "LANG": "C.UTF-8", **job.env},
            "services": list(job.services),
            "copies": {str(_original(m)): str(m.target) for m in job.mounts if m.copied},
            "user": user,
        }),
    }  # fmt: skip
    descriptors = {target: _in_memory(text) for target, text in made_up.items()}
    argv: list[str | Path] = [tools.bwrap(), *_isolation(as_root), *_mounts(job)]
    for target, descriptor in descriptors.items():
        argv += ["--perms", "0644", "--ro-bind-data", str(descriptor), target]
    argv += ["--remount-ro", "/", job.python, "-I", "-S", INSIDE / "enter.py"]
    try:
        process = spawn(argv, env={}, stderr=subprocess.STDOUT, pass_fds=[*descriptors.values()])
    finally:
        for descriptor in descriptors.values():
            os.close(descriptor)
    with process:
        try:
            return _collect(process, job.timeout)
        finally:
            process.kill()


def _isolation(as_root: bool) -> list[str]:
    flags = "--unshare-pid --unshare-net --unshare-ipc --unshare-uts --unshare-cgroup-try"
    flags += " --hostname tomb --die-with-parent --new-session --cap-drop ALL"
    # Root keeps just enough to become nobody, which `enter.py` does first.
    flags += " --cap-add CAP_SETUID --cap-add CAP_SETGID" if as_root else " --unshare-user"
    return flags.split()


@cache
def _system() -> list[Path]:
    return [path for path in (*SYSTEM, *SETTINGS) if path.exists()]


def _mounts(job: Job) -> list[str | Path]:
    system = [*_system(), job.prefix]
    argv: list[str | Path] = ["--proc", "/proc", "--dev", "/dev"]
    for temporary in ("/tmp", "/var/tmp", "/dev/shm"):
        argv += [*_IN_MEMORY, temporary]
    wanted = [*visible(*dict.fromkeys(system)), Mount(PROGRAMS, INSIDE), *job.mounts]
    layers: list[tuple[Path, list[str | Path]]] = [
        (path, ["--tmpfs", path] if path.is_dir() else ["--ro-bind", "/dev/null", path])
        for path in (path.resolve() for path in (*LOCAL_SETTINGS, *job.hidden))
        if path.exists() and any(parent in system for parent in path.parents)
    ]
    for mount in wanted:
        place = _original(mount) if mount.copied else mount.target
        layers.append((place, ["--bind" if mount.writable else "--ro-bind", mount.source, place]))
        if mount.copied:
            layers.append((mount.target, [*_IN_MEMORY, mount.target]))
    for target, layer in sorted(layers, key=lambda layer: len(layer[0].parts)):
        # Left to itself, bubblewrap makes the folders above a mount private to root.
        argv += ["--dir", target.parent, *layer]
    return argv


def _original(mount: Mount) -> Path:
    return Path("/run/lychd/originals", files.digest(str(mount.target)))


def _hand_over(root: Path, user: int) -> None:
    os.chown(root, user, user)
    for name, _ in files.walk(root):
        os.chown(root / name, user, user, follow_symlinks=False)


def _in_memory(text: str) -> int:
    descriptor = os.memfd_create("tomb")
    os.pwrite(descriptor, text.encode(), 0)
    return descriptor


def _collect(process: "subprocess.Popen[bytes]", timeout: float) -> Ended:
    assert process.stdout
    deadline = time.monotonic() + timeout
    head, tail, total, cut = b"", b"", 0, ""
    while True:  # until the pipe closes, which is when the last process inside has gone
        patience = None if cut else max(0, deadline - time.monotonic())
        if select.select([process.stdout], [], [], patience)[0]:
            if not (chunk := os.read(process.stdout.fileno(), 1 << 16)):
                break
            head = head or chunk
            tail, total = (tail + chunk)[-OUTPUT_KEPT:], total + len(chunk)
        if not cut and (total > OUTPUT_LIMIT or time.monotonic() > deadline):
            over = f"{OUTPUT_LIMIT >> 20} MiB of output" if total > OUTPUT_LIMIT else ""
            cut = f"\nThe Tomb cut this off after {over or f'{timeout:g} s'}."
            process.kill()
    code = process.wait()
    output = tail.removeprefix(ENTERED).decode(errors="replace")
    if not head.startswith(ENTERED) and not cut:
        raise LychdError(
            f"The Tomb (sandbox) could not start, so nothing was run: {output.strip()}",
            "bubblewrap needs user namespaces; see 'Requirements' in LychD's README.",
        )
    return Ended(124 if cut else code, output + cut)
