"""The world that a job wakes up in. Each back end builds this same one, in its own way."""

import json
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lychd_base import files
from lychd_tomb.inside.enter import JOB
from lychd_tomb.job import INSIDE, PROGRAMS, Job, Mount, visible

NOBODY = 65534
TMP_LIMIT = 4 << 30
MASK_LIMIT = 1 << 20
PROCESS_LIMIT = 4096
MEMORY_SHARE = 0.75  # of the host's
TEMPORARY = [Path("/tmp"), Path("/var/tmp"), Path("/dev/shm")]

SYSTEM = [Path(name) for name in ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")]
SETTINGS = [
    Path("/etc", name)
    for name in (
        "alternatives", "fonts", "ld.so.cache", "localtime", "mime.types", "os-release",
        "pki/ca-trust", "pki/tls/certs", "protocols", "services", "ssl/certs", "timezone",
    )
]  # fmt: skip
LOCAL_SETTINGS = [Path("/usr/local/etc"), Path("/usr/local/var"), Path("/usr/src")]


@dataclass(frozen=True)
class Memory:
    """A folder in memory, for the job to write to."""

    target: Path


@dataclass(frozen=True)
class Mask:
    """An empty folder over one that the job must not see."""

    target: Path


Layer = Mount | Memory | Mask


def user() -> tuple[int, int]:
    """Who a job is, with its group: never root."""
    return (NOBODY, NOBODY) if os.geteuid() == 0 else (os.geteuid(), os.getegid())


def layers(job: Job, *, host_system: bool = True) -> list[Layer]:
    """All that the job sees, outermost first. A container's image can stand in for the system."""
    system = [*dict.fromkeys([*_system(), job.prefix])] if host_system else []
    found: list[Layer] = [Memory(path) for path in TEMPORARY]
    found += [
        Mask(path) if path.is_dir() else Mount(Path(os.devnull), path)
        for path in (path.resolve() for path in (*LOCAL_SETTINGS, *job.hidden))
        if path.exists() and any(parent in system for parent in path.parents)
    ]
    for mount in (*visible(*system), Mount(PROGRAMS, INSIDE), *job.mounts):
        if mount.copied:
            found += [Mount(mount.source, _original(mount)), Memory(mount.target)]
        else:
            found.append(mount)
    return sorted(found, key=lambda layer: len(layer.target.parts))


def limits(job: Job) -> dict[str, Any]:
    """As `usage.watch` takes them."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    topmost = {layer.target: layer for layer in layers(job)}.values()
    return {
        "memory": job.memory or int(installed * MEMORY_SHARE),
        "processes": PROCESS_LIMIT,
        "folders": [str(layer.target) for layer in topmost if isinstance(layer, Memory)],
    }


def made_up(job: Job) -> dict[str, str]:
    """The text of the files that exist only in the Tomb, by path."""
    uid, gid = user()
    return {
        "/etc/passwd": f"tomb:x:{uid}:{uid}::/tmp/home:/bin/sh\n",
        "/etc/group": f"tomb:x:{gid}:\n",
        "/etc/hosts": "127.0.0.1 localhost tomb\n::1 localhost\n",
        JOB: json.dumps({
            "argv": [str(word) for word in job.argv],
            "cwd": str(job.cwd),
            "env": {"HOME": "/tmp/home", "USER": "tomb", "LANG": "C.UTF-8", **job.env},
            "services": list(job.services),
            "copies": {str(_original(m)): str(m.target) for m in job.mounts if m.copied},
            "user": uid,
            "limits": limits(job),
        }),
    }  # fmt: skip


def hand_over(job: Job) -> None:
    """Give the job what it may write to. Only root's jobs run as someone else."""
    for mount in job.mounts:
        if mount.writable and os.geteuid() == 0:
            os.chown(mount.source, NOBODY, NOBODY)
            for name, _ in files.walk(mount.source):
                os.chown(mount.source / name, NOBODY, NOBODY, follow_symlinks=False)


@cache
def _system() -> list[Path]:
    return [path for path in (*SYSTEM, *SETTINGS) if path.exists()]


def _original(mount: Mount) -> Path:
    return Path("/run/lychd/originals", files.digest(str(mount.target)))
