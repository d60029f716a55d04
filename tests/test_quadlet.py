"""An unprivileged operator's home: rootless podman builds the images, and systemd runs them."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from engines import BASE, USER, rootless  # noqa: F401
from lychd import quadlet
from lychd.body import Body
from lychd.home import Home
from lychd_base.errors import LychdError
from sites import SECRET, Site, commit, eventually

ODD = 'it\'s $HOME; 100%h "sure"\n\\'
WRITE = """
import sys
from pathlib import Path
from lychd import quadlet
from lychd.body import Body
from lychd.home import Home
home, unit, permit, podman = map(Path, sys.argv[1:])
body = Body.of(Home(home))
unit.write_text(quadlet.render(body, "body", permit, podman))
permit.write_text(quadlet.permit(body, "body"))
"""
ON_THE_SOCKET = (
    '    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()',
    '    assert os.environ["LISTEN_PID"] == str(os.getpid())\n'
    '    server = ThreadingHTTPServer(("", 0), Handler, bind_and_activate=False)\n'
    '    server.socket = __import__("socket").socket(fileno=3)\n'
    "    server.serve_forever()",
)


class Operator(Site):
    """Types each command as the engine's user."""

    def __init__(self, engine, name):
        (root := engine.root / name).mkdir()
        super().__init__(root)
        self.engine, self.name, self.home = engine, name, root / "my $HOME's 100%h"
        self.data = self.home / "data"
        self.unit = engine.units / f"{name}.container"

    def argv(self, *args):
        subprocess.run(["chown", "-hR", f"{USER}:{USER}", self.root], check=True)
        return self.engine.inside(*super().argv(*args))

    def release(self, files=None):
        subprocess.run(["chown", "-R", "0:0", self.upstream], check=True)  # or git distrusts it
        return super().release(files)

    def begin(self, **body):
        socket = {"engine": self.engine.socket}
        forge, tomb = {"container": True, "base": BASE}, {"backend": "container"}
        self.start(forge=forge | socket, tomb=tomb | socket, body=body).lychd("down")

    def write_unit(self):
        paths = [self.home, self.unit, self.home / "run/permit", self.engine.env["PODMAN"]]
        self.engine.call(sys.executable, "-c", WRITE, *paths)
        services = self.engine.quadlet()
        self.systemctl("daemon-reload")
        return services

    def systemctl(self, *args):
        return self.engine.call("systemctl", "--user", *args)


@pytest.fixture
def operator(rootless, request):  # noqa: F811
    made = Operator(rootless, f"shop{request.node.location[1]}")
    yield made
    made.close()
    made.unit.unlink(missing_ok=True)


@pytest.mark.slow
def test_the_unit_runs_the_active_generation_on_the_live_data(operator):
    site = operator
    (site.root / "key").write_text(SECRET + ODD)
    site.begin(
        run="true && python shop.py",  # so that the daemon is not its container's first child
        env={"PORT": str(site.port), "ODD": ODD},
        secrets={"KEY": {"file": "../key"}},
    )

    services, unit = site.write_unit(), site.unit.read_text()
    site.systemctl("start", site.name)

    assert SECRET not in unit + services and "--pull never" in services
    assert eventually(site.get)["version"] == "1"
    assert site.post("apple")["items"] == ["apple"]
    assert site.get("os.environ['KEY'], os.environ['ODD'], LIVE") == [SECRET + ODD, ODD, True]
    assert site.get("os.getuid(), __file__") == [USER, "/lychd-generation/src/shop.py"]
    assert not site.get("os.path.exists(os.environ['LYCHD_DATA'] + '/../journal.db')")
    assert not site.get("os.access('.', os.W_OK)")
    (running,) = site.engine.containers()
    assert SECRET not in json.dumps(site.engine.api.inspect_container(running))

    asked = time.monotonic()
    site.systemctl("stop", site.name)
    assert time.monotonic() - asked < 20 and not site.engine.containers()  # no need to kill it

    for command, version in ((lambda: site.release() and site.promote(), "2"),
                             (lambda: site.lychd("rollback"), "1")):  # fmt: skip
        command()
        site.write_unit()
        site.systemctl("start", site.name)
        assert eventually(site.get) == {"version": version, "greeting": "hello", "items": ["apple"]}
        assert site.unit.read_text() == unit
        site.systemctl("stop", site.name)


@pytest.mark.slow
def test_a_socket_that_systemd_holds_reaches_the_body(operator):
    site, address = operator, f"127.0.0.1:{operator.port}"
    commit(site.upstream, "Take the socket", {"shop.py": ON_THE_SOCKET})
    site.begin(listen=address, test="")
    held = site.engine.root / f".config/systemd/user/{site.name}.socket"
    held.write_text(f"[Socket]\nListenStream={address}\n")
    site.write_unit()

    site.systemctl("start", held.name)

    assert site.get("os.path.exists('/run/.containerenv')")
    site.systemctl("stop", held.name, site.name)


@pytest.mark.parametrize(
    ("folder", "said"), [("a,ro=false", "cannot mount"), (".", "show the whole home")]
)
def test_data_that_cannot_be_mounted_safely_is_refused(site, folder, said):
    database = {"url": f"sqlite:///{os.path.normpath(site.root / folder / 'shop.db')}"}
    site.lychd("init", site.upstream, "--codex", site.codex(phylactery=database))

    with pytest.raises(LychdError, match=said):
        quadlet.render(Body.of(Home(site.home)), "body", site.root / "permit", Path("/bin/podman"))
