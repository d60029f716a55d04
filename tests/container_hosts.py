"""A host as an operator has it: a real systemd, with podman's socket and Quadlet installed."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import docker

from engines import BASE, Podman
from lychd_base import cache
from sites import SECRET
from systemds import HostedSite, Systemd

FORGE = {"container": True, "base": BASE}
USER = 4242  # exists only in the namespaces


class ContainerHost(Systemd):
    """Only the shell and podman's own service are told where podman's settings are."""

    def __init__(self, root, scope, uid):
        self.root, podman = root, Podman(root / "pod", uid)
        podman.furnish(runroot=f"/run/user/{uid}/containers" if uid else "/run/containers/storage")
        super().__init__(root / "host", scope, uid, shown=[cache.root()])
        self.shell = {k: v for k, v in podman.env.items() if k.startswith(("PATH", "CONT", "HOME"))}
        runtime = self.env["XDG_RUNTIME_DIR"] if uid else "/run"
        self.socket, self.base = f"{runtime}/podman/podman.sock", podman.root / "base.tar"
        self.quadlets = self.folder / ("config/containers" if uid else "etc/containers") / "systemd"
        self.generator = f"/lib/systemd/{scope}-generators/podman"
        (self.folder / "quadlet").write_text(
            f"#!/bin/sh\nexport PODMAN={podman.env['PODMAN']}\n"
            f'exec {podman.prefix}/libexec/podman/quadlet {"-user" * bool(uid)} -no-kmsg-log "$@"\n'
        )
        lines = [
            f"install {self.folder}/quadlet {self.generator}",
            "for place in /var/lib /var/cache /var/tmp; do mount -t tmpfs none $place; done",
        ]
        if uid:
            lines += [
                f"grep -q ^magus: /etc/passwd || echo magus:x:{uid}:{uid}::{root}:/bin/sh "
                ">>/etc/passwd",
                f"grep -q ^magus: /etc/group || echo magus:x:{uid}: >>/etc/group",
                "echo magus:200000:65536 | tee /etc/subuid >/etc/subgid",
            ]
        (self.folder / "at-boot").write_text("\n".join(lines))
        lib, told = self.folder / f"lib-{scope}", (f"{k}={v}" for k, v in self.shell.items())
        (lib / "podman.socket").write_text(f"[Socket]\nListenStream={self.socket}\n")
        (lib / "podman.service").write_text(
            f"[Service]\nDelegate=yes\nKillMode=process\nEnvironment={shlex.join(told)}\n"
            f"ExecStart={podman.env['PODMAN']} system service --time=0\n"
        )
        (lib / "sockets.target.wants").mkdir()
        (lib / "sockets.target.wants/podman.socket").symlink_to("../podman.socket")

    def call(self, *argv):
        done = subprocess.run(self.inside(*argv), capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    @property
    def pid(self):
        return self._first.pid

    @property
    def api(self):
        return docker.APIClient(f"unix:///proc/{self.pid}/root{self.socket}", timeout=300)

    def names(self):
        return sorted(tag for image in self.api.images() for tag in image["RepoTags"] or [])

    def containers(self):
        """The image of each, running or not."""
        return self.call("podman", "ps", "--all", "--format={{.Image}}").split()

    def files(self):
        return [*super().files(), *sorted(path.name for path in self.quadlets.glob("*"))]


@contextmanager
def container_host(uid=0):
    """System units and root's podman; or, for a user, that user's units and rootless podman."""
    assert not uid or shutil.which("newuidmap"), "Rootless podman needs the package uidmap."
    with tempfile.TemporaryDirectory(prefix="pod", dir="/tmp") as folder:  # open to that user
        Path(folder).chmod(0o755)
        host = ContainerHost(Path(folder), "user" if uid else "system", uid)
        try:
            host.boot()
            path = "--change=ENV PATH=/usr/local/bin:/usr/bin:/bin"
            host.call("podman", "import", path, host.base, BASE)
            yield host
        finally:
            host.power_off()
            print(host.log.read_text()[-6000:], file=sys.stderr)


class Operator(HostedSite):
    """Owns the site's files, and installs the units before the first start."""

    def __init__(self, host, home="home", **more):
        super().__init__(host.root / "site", host, home, **more)

    def argv(self, *args):
        if uid := self.systemd.uid:
            subprocess.run(["chown", "-hR", f"{uid}:{uid}", self.root], check=True)
        return super().argv(*args)

    def release(self, files=None):
        subprocess.run(["chown", "-R", "0:0", self.upstream], check=True)  # or git distrusts it
        return super().release(files)

    def prepare(self, **tables):
        self.lychd("init", self.upstream, "--codex", self.codex(**tables))
        self.install()
        return self

    def start(self, **tables):
        self.prepare(**tables)
        (self.data / ".env").write_text(f"TOKEN={SECRET}\n")
        self.lychd("up")
        return self

    def in_container(self):
        return self.get("__file__.startswith('/lychd-generation/')")
