"""A real podman, in namespaces, a cgroup, storage and a socket of its own. It needs root.

Import the fixture `podman`, which is root's engine; `container_hosts` has one under systemd. No
image is ever pulled: `BASE` is made from this host's files.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from shlex import quote

import docker
import psutil
import pytest

from lychd_base import cache, files, tools
from sites import eventually

BASE = "localhost/base:latest"
_PROGRAMS = "sh env cp rm cat mkdir sleep true false git git-upload-pack git-receive-pack"
_LIBRARIES = "pthread.so.0 dl.so.2 rt.so.1 util.so.1 gcc_s.so.1 stdc++.so.6"
_APART = "setpriv --pdeathsig KILL unshare -C -m -p -f --mount-proc --kill-child"
_NOT_NEEDED = {"site-packages", "dist-packages", "test", "idlelib", "tkinter", "lib2to3"}
_SETTINGS = """
[containers]
pids_limit = 0
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
default_sysctls = []
netns = "host"
seccomp_profile = "{prefix}/share/containers/seccomp.json"

[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
conmon_path = ["{prefix}/bin/conmon"]
runtimes = {{ runc = ["{prefix}/bin/runc"] }}
"""


def installation():
    return cache.once("tests/podman", lambda prefix: tools.install("podman >=5.8,<6", prefix))


def base_archive():
    """This Python at /usr/local, as in the usual base images, with a shell and their libraries."""
    python = Path(os.path.realpath(sys.executable))
    library = Path(os.__file__).parent

    def wanted(entry):
        name = Path(entry.name).name
        is_spare = name in _NOT_NEEDED or name.startswith("config-3") or ".opt-" in name
        return None if is_spare else entry

    def fill(folder):
        folder.mkdir()
        programs = {f"usr/bin/{name}": shutil.which(name) for name in _PROGRAMS.split()}
        programs |= {f"bin/{name}": shutil.which(name) for name in ("sh", "cp")}
        programs |= {f"usr/local/bin/{name}": python for name in ("python3", library.name)}
        linked = [*programs.values(), *library.glob("lib-dynload/*.so")]
        needs = subprocess.run(["ldd", *linked], capture_output=True, text=True).stdout
        libraries = {path: path for path in re.findall(r"\s(/\S+) \(0x", needs)}
        libraries |= {f"usr/lib/{Path(path).name}": path for path in libraries if "python" in path}
        libraries = {name: path for name, path in libraries.items() if sys.base_prefix not in name
                     or sys.base_prefix == "/usr"}  # fmt: skip
        # Wheels count on these, though Python itself may not.
        libc = next(Path(path).parent for path in libraries if "/libc.so" in path)
        for name in _LIBRARIES.split():
            libraries[str(libc / f"lib{name}")] = libc / f"lib{name}"
        with tarfile.open(folder / "base.tar", "w", dereference=True) as archive:
            for name, path in (programs | libraries).items():
                archive.add(path, name)
            archive.add(library, f"usr/local/lib/{library.name}", filter=wanted)
            archive.add("/tmp", recursive=False)

    recipe = files.digest(str(python), files.file_digest(Path(__file__)))
    return cache.once(f"tests/base-{recipe}", fill) / "base.tar"


class Podman:
    def __init__(self, root, user):
        self.root, self.user, self.prefix = root, user, installation()
        self.socket = str(root / "run/podman.sock")
        self.env = {
            "PATH": f"{self.prefix}/bin:{tools.jj().parent}:{tools.bwrap().parent}:/usr/bin:/bin",
            "HOME": str(root),
            "TMPDIR": str(root / "tmp"),
            "PODMAN": str(self.prefix / "bin/podman"),  # for Quadlet
            "CONTAINERS_CONF": str(root / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(root / "storage.conf"),
            "CONTAINERS_REGISTRIES_CONF": str(root / "registries.conf"),
            "XDG_RUNTIME_DIR": str(root / "run"),
        }

    def inside(self, *argv):
        """A command line that runs in the engine's namespaces, as its user."""
        join = ["sh", "-c", 'echo $$ >"$0/inner/cgroup.procs"; exec "$@"', self.cgroup]
        enter = ["nsenter", f"--target={self.pid}", "--mount", "--pid", "--cgroup"]
        return [*map(str, [*join, *enter, *self._as_user(), *argv])]

    def call(self, *argv, code=0):
        done = subprocess.run(self.inside(*argv), capture_output=True, text=True, timeout=900)
        said = (done.stdout, done.stderr)
        assert done.returncode == code, "\n".join(text[-4000:] for text in said)
        return done.stdout.strip()

    def containers(self):
        return self.api.containers(all=True)

    def names(self):
        return sorted(tag for image in self.api.images() for tag in image["RepoTags"] or [])

    def _as_user(self):
        become = ["setpriv", f"--reuid={self.user}", f"--regid={self.user}", "--clear-groups"]
        return [*become, "env", *(f"{name}={value}" for name, value in self.env.items())]

    def furnish(self, runroot):
        root = self.root
        for folder in ("run", "tmp"):
            (root / folder).mkdir(0o700, parents=True)
        (root / "containers.conf").write_text(_SETTINGS.format(prefix=self.prefix))
        (root / "registries.conf").write_text("unqualified-search-registries = []\n")
        storage = f'graphroot = "{root}/storage"\nrunroot = "{runroot}"\n'
        (root / "storage.conf").write_text(f'[storage]\ndriver = "overlay"\n{storage}')
        shutil.copytree(self.prefix / "etc/containers", root / ".config/containers",
                        dirs_exist_ok=True, ignore=shutil.ignore_patterns("reg*"))  # fmt: skip
        shutil.copyfile(base_archive(), root / "base.tar")
        subprocess.run(["chown", "-R", f"{self.user}:{self.user}", root], check=True)

    def _script(self):
        lines = [
            "mount -t cgroup2 none /sys/fs/cgroup",
            "mkdir /sys/fs/cgroup/inner",
            "for place in /run /var/lib /var/cache /dev/shm; do mount -t tmpfs none $place; done",
        ]
        service = ["podman", "system", "service", "--time=0", f"unix://{self.socket}"]
        return "\n".join(
            [*lines, f"{' '.join(map(quote, [*self._as_user(), *service]))} &", "wait"]
        )

    def start(self, stack):
        self.furnish(self.root / "run/storage")
        mounts = psutil.disk_partitions(all=True)
        top = next(mount.mountpoint for mount in mounts if mount.fstype == "cgroup2")
        own = re.search(r"^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.M)[1]
        self.cgroup = Path(tempfile.mkdtemp(prefix="lychd-test-", dir=Path(top, own)))
        self.cgroup.chmod(0o755)
        stack.callback(_remove_cgroup, self.cgroup)
        join = ["sh", "-c", 'echo $$ >"$0/cgroup.procs"; exec "$@"', self.cgroup]
        with (self.root / "log").open("w") as log:
            holder = subprocess.Popen(
                [*join, *_APART.split(), "bash", "-ec", self._script()],
                env={"PATH": os.environ["PATH"]}, cwd="/", stdout=log, stderr=log,
            )  # fmt: skip
        stack.callback(holder.wait)
        stack.callback(holder.kill)
        eventually(lambda: os.path.exists(self.socket) or holder.poll() is not None)
        assert holder.poll() is None, (self.root / "log").read_text()
        self.pid = psutil.Process(holder.pid).children()[0].pid
        self.api = stack.enter_context(docker.APIClient(f"unix://{self.socket}", timeout=300))
        self.call("podman", "import", "--change=ENV PATH=/usr/local/bin:/usr/bin:/bin",
                  self.root / "base.tar", BASE)  # fmt: skip


def _remove_cgroup(cgroup):
    eventually(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
    for folder, _, _ in os.walk(cgroup, topdown=False):
        os.rmdir(folder)


@contextmanager
def running():
    assert os.geteuid() == 0, "These tests make namespaces and a cgroup, which needs root."
    with ExitStack() as stack:
        # Short, since it holds sockets.
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pod", dir="/tmp")))
        engine = Podman(root, 0)
        engine.start(stack)
        yield engine


@pytest.fixture(scope="module")
def podman():
    with running() as engine:
        yield engine
