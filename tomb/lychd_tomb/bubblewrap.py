"""The bubblewrap back end: no network, no privileges, and only the listed paths."""

import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from lychd_base import tools
from lychd_base.programs import spawn
from lychd_tomb import output, world
from lychd_tomb.inside import usage
from lychd_tomb.job import INSIDE, Ended, Job
from lychd_tomb.world import SYSTEM as SYSTEM

_HINT = "bubblewrap needs user namespaces; see 'Requirements' in LychD's README."


def run(job: Job) -> Ended:
    """Run a job to its end. Whatever it started is gone when this returns."""
    world.hand_over(job)
    argv: list[str | Path] = [tools.bwrap(), *_isolation(), "--proc", "/proc", "--dev", "/dev"]
    for layer in world.layers(job):
        # Left to itself, bubblewrap makes the folders above a mount private to root.
        argv += ["--dir", layer.target.parent, *_mount(layer), layer.target]
    descriptors = {target: _in_memory(text) for target, text in world.made_up(job).items()}
    for target, descriptor in descriptors.items():
        argv += ["--perms", "0644", "--ro-bind-data", str(descriptor), target]
    argv += ["--remount-ro", "/dev", "--remount-ro", "/"]
    argv += [job.python, "-I", "-S", INSIDE / "enter.py"]
    try:
        process = spawn(argv, env={}, stderr=subprocess.STDOUT, pass_fds=[*descriptors.values()])
    finally:
        for descriptor in descriptors.values():
            os.close(descriptor)
    with process:
        assert process.stdout
        try:
            return output.collect(
                iter(partial(os.read, process.stdout.fileno(), 1 << 16), b""),
                job.timeout,
                kill=process.kill,
                finish=lambda said: Ended(process.wait(), said),
                hint=_HINT,
                watch=partial(_watch, job, process.pid),
            )
        finally:
            process.kill()


def _watch(job: Job, bwrap: int, has_ended: Callable[[float], bool]) -> str | None:
    """From outside, through the first process inside. That is gone as soon as the job is."""
    if not has_ended(usage.INTERVAL):
        with suppress(OSError, psutil.Error):
            for first in psutil.Process(bwrap).children():
                root = f"/proc/{first.pid}/root"
                return usage.watch(root, has_ended=has_ended, **world.limits(job))
    return None


def _isolation() -> list[str]:
    flags = "--unshare-pid --unshare-net --unshare-ipc --unshare-uts --unshare-cgroup-try"
    flags += " --hostname tomb --die-with-parent --new-session --cap-drop ALL"
    # Root keeps just enough to become nobody, which `enter.py` does first.
    as_root = os.geteuid() == 0
    flags += " --cap-add CAP_SETUID --cap-add CAP_SETGID" if as_root else " --unshare-user"
    return flags.split()


def _mount(layer: world.Layer) -> list[str | Path]:
    if isinstance(layer, world.Memory):
        return ["--perms", "1777", "--size", str(world.TMP_LIMIT), "--tmpfs"]
    if isinstance(layer, world.Mask):
        return ["--size", str(world.MASK_LIMIT), "--tmpfs"]
    return ["--bind" if layer.writable else "--ro-bind", layer.source]


def _in_memory(text: str) -> int:
    descriptor = os.memfd_create("tomb")
    os.pwrite(descriptor, text.encode(), 0)
    return descriptor
