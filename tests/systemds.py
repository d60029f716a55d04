"""A real systemd in namespaces and a cgroup of its own, and a site whose commands run beside it.

It has its own /etc, /run and units, so it sees and changes none of the machine's. It shares the
network and the other files. Needs root, cgroup2, overlayfs, systemd and util-linux.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from lychd.home import Home
from lychd.host.record import Hosting
from sites import Site, eventually

LIB = Path("/lib/systemd")
_TARGETS = {
    "system": "basic sysinit multi-user paths sockets slices timers local-fs network shutdown",
    "user": "default basic paths sockets timers shutdown exit",
}
# As the first process of the namespaces. $1 is the folder that outlasts a reboot.
_BOOT = """
mount --make-rprivate /
mount -t overlay overlay -o lowerdir=/etc,upperdir=$1/etc,workdir=$1/work /etc
mount --bind $1/etc-systemd /etc/systemd
for scope in system user; do mount --bind $1/lib-$scope /lib/systemd/$scope; done
for hidden in /run /var/log /var/lib/systemd /lib/systemd/*-generators /usr/local/lib/systemd; do
    [ ! -d $hidden ] || mount -t tmpfs -o mode=755 tmpfs $hidden
done
[ $3 != 0 ] || mount --bind -o ro /proc/sys /proc/sys
mount --bind -o ro /sys /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /run/dev && mount -t tmpfs -o mode=755 tmpfs /run/dev && mkdir -m 1777 /run/dev/shm
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/fd /dev/std* /run/dev
ln -s $1/log /run/dev/console
mount --move /run/dev /dev
. $1/at-boot
[ $2 = user ] || exec /lib/systemd/systemd --system --unit=multi-user.target --log-target=console
. $1/way-in
mkdir -p /run/systemd/system && mkdir -p -m 700 $XDG_RUNTIME_DIR
chown -R $3 $XDG_RUNTIME_DIR /sys/fs/cgroup
setpriv --reuid=$3 --regid=$3 --clear-groups /lib/systemd/systemd --user --log-target=console &
wait
"""


def _own_cgroup():
    mounts = [part.mountpoint for part in psutil.disk_partitions(True) if part.fstype == "cgroup2"]
    assert mounts, "no cgroup2 is mounted"
    own = Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
    return Path(mounts[0], own)


def _way_in(shown):
    """Commands that let any user reach this Python and LychD, if they are under /root or so."""
    needed = [Path(sys.base_prefix), Path(sys.prefix), Path(__file__).resolve().parents[1], *shown]
    closed = [[p for p in path.parents if not p.stat().st_mode & 1][-1:] for path in needed]
    hidden = [path for path, above in zip(needed, closed, strict=True) if above]
    bind = ["mount", "--bind", "--mkdir"]
    lines = [[*bind, path, f"/run/way-in/{n}"] for n, path in enumerate(hidden)]
    lines += [["mount", "-t", "tmpfs", "tmpfs", top] for top in {a[0] for a in closed if a}]
    lines += [[*bind, f"/run/way-in/{n}", path] for n, path in enumerate(hidden)]
    return "".join(shlex.join(map(str, line)) + "\n" for line in lines)


class Systemd:
    """`scope` is "system" or "user". A `uid` other than root's must be able to reach the folder."""

    def __init__(self, folder, scope, uid=0, shown=()):
        assert os.geteuid() == 0, "starting a systemd needs root"
        assert (LIB / "systemd").exists(), "systemd is not installed"
        self.folder, self.scope, self.log = folder, scope, folder / "log"
        self.env = {
            "XDG_CONFIG_HOME": str(folder / "config"),
            "XDG_RUNTIME_DIR": f"/run/user/{uid}",
        }
        self.env |= {"HOME": str(folder)} if uid else {}
        self.uid, self.shell = uid, {}  # variables that commands have, and systemd does not
        self.units = folder / ("etc-systemd/system" if scope == "system" else "config/systemd/user")
        for made in (self.units, folder / "etc", folder / "work", folder / "etc-systemd"):
            made.mkdir(parents=True, exist_ok=True)
        for kind, targets in _TARGETS.items():
            (lib := folder / f"lib-{kind}").joinpath("service.d").mkdir(parents=True)
            (lib / "service.d/log.conf").write_text(
                f"[Service]\nStandardOutput=append:{self.log}\n"
            )
            for name in targets.split():
                shutil.copy(LIB / kind / f"{name}.target", lib)
        shutil.copy(LIB / "user/systemd-exit.service", folder / "lib-user")
        (folder / "way-in").write_text(_way_in(shown) if uid else "")
        (folder / "at-boot").touch()
        self.log.touch()
        subprocess.run(["chown", "-R", str(uid), folder], check=True)
        os.chown(folder / "etc", 0, 0)
        self.cgroup = self._outer = None

    def boot(self):
        self.cgroup = Path(tempfile.mkdtemp(prefix="lychd-test-", dir=_own_cgroup()))
        self.cgroup.chmod(0o755)
        join = ["sh", "-ec", 'echo $$ > "$0/cgroup.procs"; exec "$@"', self.cgroup]
        apart = "setpriv --pdeathsig=KILL"  # so that it ends even with a test run that is killed
        apart += " unshare --cgroup --mount --pid --uts --ipc --fork --mount-proc --kill-child"
        harmless = "setpriv --bounding-set=-sys_time,-sys_module,-sys_boot"
        env = {"PATH": os.defpath + ":/usr/sbin", "HOME": str(self.folder), "container": "tests"}
        script = ["sh", "-ec", _BOOT, "boot", self.folder, self.scope, str(self.uid)]
        with self.log.open("ab") as log:
            self._outer = subprocess.Popen(
                [*join, *f"{apart} {harmless}".split(), *script],
                env=env | (self.env if self.scope == "user" else {}),
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            )  # fmt: skip
        socket = "/run" if self.scope == "system" else self.env["XDG_RUNTIME_DIR"]

        def listens():
            assert self._outer.poll() is None, self.log.read_text()
            first = psutil.Process(self._outer.pid).children()
            self._first = first and first[0]
            # Its own /dev comes last: before that, this path could be the machine's.
            root = Path(f"/proc/{first[0].pid}/root") if first else None
            is_apart = root and (root / "dev/console").is_symlink()
            return is_apart and Path(f"{root}{socket}/systemd/private").exists()

        eventually(listens)
        self.ctl("is-system-running", "--wait", check=False)
        return self

    def power_off(self):
        """As by a power cut: every process dies at once."""
        if self._outer:
            (self.cgroup / "cgroup.freeze").write_text("1")
            with suppress(psutil.NoSuchProcess):
                for first in psutil.Process(self._outer.pid).children():
                    first.kill()
            self._outer.kill()
            self._outer.wait()
            eventually(lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text())
            for folder, _, _ in os.walk(self.cgroup, topdown=False):
                os.rmdir(folder)
            self._outer = None

    def shut_down(self):
        """In good order, which only a user's systemd can do here."""
        self.ctl("exit")
        self._outer.wait(120)
        self.power_off()

    def reboot(self):
        self.power_off()
        return self.boot()

    def inside(self, *argv):
        """A command line that runs on this systemd's host, and dies with it."""
        spaces = ["--mount", "--pid", "--cgroup", "--uts", "--ipc"]
        spaces += [f"--setuid={self.uid}", f"--setgid={self.uid}"]
        told = [f"{name}={value}" for name, value in (self.env | self.shell).items()]
        return ["nsenter", f"--target={self._first.pid}", *spaces, "env", *told, *map(str, argv)]

    def run(self, *argv, check=True):
        done = subprocess.run(self.inside(*argv), capture_output=True, text=True, timeout=120)
        assert not (check and done.returncode), done.stdout + done.stderr
        return (done.stdout + done.stderr).strip()

    def ctl(self, *args, check=True):
        return self.run("systemctl", f"--{self.scope}", *args, check=check)

    def show(self, unit, name):
        return self.ctl("show", "--value", f"--property={name}", unit)

    def files(self):
        """Every file and link among the units."""
        found = (path for path in self.units.rglob("*") if path.is_symlink() or path.is_file())
        return sorted(str(path.relative_to(self.units)) for path in found)


@contextmanager
def booted(folder, scope, uid=0):
    systemd = Systemd(folder, scope, uid)
    try:
        yield systemd.boot()
    finally:
        systemd.power_off()
        print(systemd.log.read_text())


class HostedSite(Site):
    def __init__(self, root, systemd, home="home", **more):
        root.mkdir(exist_ok=True)
        super().__init__(root, **more)
        self.systemd, self.home = systemd, root / home
        self.local, self.data = self.home / "crypt/core", self.home / "data"

    def argv(self, *args):
        return self.systemd.inside(*super().argv(*args))

    def install(self, *, serving=False):
        """Unless `serving`, the resident Vessel is stopped: it would race the test's own cycles."""
        installed = self.lychd("host", "install", f"--{self.systemd.scope}")
        if not serving:
            self.stop_serving()
        return installed

    def stop_serving(self):
        self.systemd.ctl("stop", self.unit("vessel.service"))

    def unit(self, ending):
        return f"{Hosting.of(Home(self.home)).name}-{ending}"
