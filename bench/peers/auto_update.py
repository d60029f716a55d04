"""Downtime without a migration, and after a crash, beside `podman auto-update`. Needs root."""

import json
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, redirect_stderr
from functools import partial
from pathlib import Path

from peers.client import await_release, downtime, medians, write
from peers.ledger import Upstream, call, free_port
from peers.operators import LYCHD, LychD, Script
from peers.rows import Row

sys.path.append(str(Path(__file__).parents[2] / "tests"))

from container_hosts import container_host
from engines import BASE

IMAGE = "localhost/ledger:latest"
# It passes every rehearsal, since the entry that it dies of is made only after the verdict.
DIES = """from ledger.app import RELEASE
with app.engine.connect() as database:
    if database.exec_driver_sql(f"SELECT 1 FROM entries WHERE cents = {-1 - RELEASE}").first():
        sys.exit(1)
"""
# podman goes back only if the unit fails to start, so the daemon has to say when it is ready.
NOTIFYING = """import os, runpy, socket, socketserver
serve = socketserver.BaseServer.serve_forever
def serve_forever(*args, **options):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
    serve(*args, **options)
socketserver.BaseServer.serve_forever = serve_forever
runpy.run_module("ledger", run_name="__main__")
"""
CONTAINERFILE = f"""FROM {BASE}
COPY packages /packages
RUN ["python3", "-m", "compileall", "-q", "/packages"]
COPY app /app
RUN ["python3", "-m", "compileall", "-q", "/app"]
ENV PYTHONPATH=/packages
CMD ["python3", "/app/notifying.py"]
"""
UNIT = """[Container]
Image={image}
AutoUpdate=local
Notify=true
Network=host
Environment=PORT={port} DATABASE_URL=sqlite:////data/ledger.db
Volume={data}:/data
LogDriver=passthrough
[Service]
Environment={variables}
[Quadlet]
DefaultDependencies=false
"""


class AutoUpdate:
    """The image is built beforehand, with the packages of the script's environment."""

    def __init__(self, host, upstream, script):
        self.host, self.upstream, self.port = host, upstream, free_port()
        self.folder, data = host.root / "image", host.root / "data"
        packages = sysconfig.get_path("purelib", vars={"base": script.folder / ".venv"})
        shutil.copytree(packages, self.folder / "packages")
        (self.folder / "Containerfile").write_text(CONTAINERFILE)
        data.mkdir()
        shutil.copy(script.database, data)
        self.verdict()
        variables = " ".join(f"{name}={value}" for name, value in host.shell.items())
        quadlets = Path(f"/proc/{host.pid}/root/etc/containers/systemd")
        quadlets.mkdir(parents=True, exist_ok=True)
        (quadlets / "ledger.container").write_text(
            UNIT.format(image=IMAGE, port=self.port, data=data, variables=variables)
        )
        host.ctl("daemon-reload")
        host.ctl("start", "ledger.service")
        await_release(self.port, upstream.number)

    def verdict(self):
        shutil.copytree(
            self.upstream.core / "ledger", self.folder / "app/ledger", dirs_exist_ok=True
        )
        (self.folder / "app/notifying.py").write_text(NOTIFYING)
        self.host.call("podman", "build", "--pull=never", "--tag", IMAGE, self.folder)

    def call(self, _command, code):
        call(*self.host.inside("podman", "auto-update"), code=None if code else 0)


class Hosted(LychD):
    """Under the host's systemd, in a container or not."""

    def __init__(self, host, upstream, name, *, container):
        self.host, self.container = host, container
        super().__init__(host.root, upstream, name)

    def call(self, *args, code=0):
        if args[0] == "init":
            with args[-1].open("a") as codex:
                codex.write(f'[host]\nname = "{self.home.name}"\n')
                codex.write(f'[forge]\ncontainer = true\nbase = "{BASE}"\n' * self.container)
        if args[0] == "up":
            self.call("host", "install", "--system")
            self.host.ctl("stop", "*-vessel.service")  # it would race these cycles
        argv = self.host.inside(LYCHD, "--home", self.home, *args, "--json")
        return json.loads(call(*argv, code=code).stdout)


def measure(root: Path, runs: int) -> Iterator[Row]:
    upstream = Upstream(root, extensions=0, cases=1)
    upstream.edit("ledger/__main__.py", r"(?m)^(?=make_server)", DIES)
    upstream.release()
    with ExitStack() as stack:
        log = stack.enter_context((root / "log").open("w"))
        stack.enter_context(redirect_stderr(log))  # the host's, with a line for each request
        host = stack.enter_context(container_host())
        with Script(root, upstream) as script:
            peer = AutoUpdate(host, upstream, script)
        ours = {
            "as a process": LychD(root, upstream),
            "as a process under systemd": Hosted(host, upstream, "units", container=False),
            "as a container": Hosted(host, upstream, "boxed", container=True),
        }
        stack.enter_context(ours["as a process"])  # the others end with their host

        def update(operator, running, *, dies):
            operator.verdict()
            write(operator.port, -1 - upstream.number if dies else 1)
            switch = partial(operator.call, "approve", code=5 if dies else 0)
            return downtime(operator.port, switch, running if dies else upstream.number)

        def run(*, dies):
            upstream.release()
            return [update(operator, running, dies=dies) for operator in (*ours.values(), peer)]

        for what, dies in (("downtime without a migration", False), ("crash to restored", True)):
            running = upstream.number
            *times, theirs = medians(runs, partial(run, dies=dies))
            for how, time in zip(ours, times, strict=True):
                yield Row(f"{what}, {how}", time, "`podman auto-update`", theirs, 0.5)
