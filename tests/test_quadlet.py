"""The body in containers, which systemd starts through Quadlet."""

import json
import os
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

from clusters import DRIVER, Cluster, PostgresSite
from container_hosts import FORGE, USER, Operator, container_host
from lychd import images
from lychd.home import Home
from sites import ADD_COLOUR, DIES_LIVE, SECRET, at_boot, change, commit, eventually
from test_held_socket import FAULTS, SERVERS, WEB, load

ODD = 'it\'s $HOME; 100%h "sure"\n\\'
NEEDS_ITS_DATA = (
    "def wsgi(",
    "with shop.connect() as db: assert db.execute('SELECT 1 FROM items').fetchall()\ndef wsgi(",
)
slow = pytest.mark.slow
either_user = pytest.mark.parametrize("host", [USER, 0], ids=["rootless", "root"], indirect=True)


@pytest.fixture
def host(request):
    with container_host(getattr(request, "param", USER)) as made:
        yield made


class PostgresOperator(Operator, PostgresSite):
    pass


def image(site, number):
    return images.name(Home(site.home), number)


@slow
def test_rootless_podman_systemd_and_postgresql_from_install_to_uninstall(host):
    with closing(Cluster()) as cluster:
        cluster.folder.chmod(0o755)
        site = PostgresOperator(host, cluster=cluster)
        says_where = "import shop\nprint('booted from', __file__)\n"
        files = {"web.py": WEB.replace("import shop\n", says_where)}
        commit(site.upstream, "Serve", files | {"requirements.txt": f"{DRIVER}\ngunicorn"})
        site.start(
            forge=FORGE,
            body={"run": SERVERS["gunicorn"], "listen": f"127.0.0.1:{site.port}"},
            phylactery={"url": f"postgresql://keeper@:{cluster.port}/shop?host={cluster.folder}"},
        )

        site.post("apple")
        site.release({"migrations/2.sql": ADD_COLOUR, "web.py": NEEDS_ITS_DATA})
        site.candidate()
        with load(site):
            assert site.lychd("approve")["record"]["notes"] == []  # no boot went unchecked
        assert (site.get()["version"], site.columns()[-1]) == ("2", "colour")

        size = ADD_COLOUR.replace("colour", "size")
        site.release({"migrations/3.sql": size, "web.py": FAULTS["accepts and dies"]})
        site.configure("body", start_timeout=10)
        site.candidate()
        with load(site):
            site.lychd("approve", code=5)
        assert (site.get()["version"], site.columns()[-1]) == ("2", "colour")
        assert host.containers() == [image(site, 2)]

        rows = site.sql("SELECT count(*) FROM items")
        host.reboot()
        assert eventually(site.get)["version"] == "2" and host.containers() == [image(site, 2)]
        site.stop_serving()
        assert site.sql("SELECT count(*) FROM items") == rows
        with load(site):
            site.lychd("rollback")
        assert (site.get()["version"], site.columns()) == ("1", ["id", "name"])

        answers = []
        under_way = threading.Thread(target=lambda: answers.append(site.post("slow")))
        under_way.start()
        eventually(lambda: (site.data / "began").exists())
        site.lychd("down")
        under_way.join()
        assert answers == [{"version": "1"}]
        boots = (site.home / "logs/body.log").read_text().split("booted from ")[1:]
        assert boots and all(boot.startswith("/lychd-generation/") for boot in boots)
        site.lychd("host", "uninstall")
        assert (host.files(), host.containers()) == ([], [])


@slow
@either_user
def test_each_process_runs_from_the_image_and_only_with_a_permit(host):
    site = Operator(host, home="my $HOME's 100%h")
    change(site.root, {"key": SECRET + ODD})
    commit(site.upstream, "Speak", {"shop.py": at_boot("print('open for business')")})
    run = {"web": "true && python shop.py", "wörker": "sleep 600"}
    told = {"env": {"PORT": str(site.port), "ODD": ODD}, "secrets": {"KEY": {"file": "../key"}}}
    site.start(forge=FORGE, body=told | {"run": run}).post("apple")
    web, status = site.unit("run-web.service"), site.lychd("status")

    assert host.containers() == [image(site, 1)] * 2 and site.in_container()
    assert (status["processes"], status["image"]) == (["web", "wörker"], image(site, 1))
    assert site.get("os.environ['KEY'], os.environ['ODD'], LIVE") == [SECRET + ODD, ODD, True]
    user = "magus" if host.uid else status["units"]
    assert site.get("__import__('pwd').getpwuid(os.getuid()).pw_name") == user
    assert sorted(site.get(f"os.listdir({str(site.home)!r})")) == ["asks", "crypt", "data"]
    assert not site.get("os.access('.', os.W_OK)")
    assert site.get("oct(os.stat('/run/lychd/permit.json').st_mode)") == "0o100600"
    inspected = host.call("podman", "inspect", web.removesuffix(".service"))
    assert SECRET not in json.dumps([inspected, host.ctl("cat", web)])
    assert "open for business" in (site.home / "logs/web.log").read_text()
    site.get("Path(os.environ['LYCHD_ASK']).touch()")
    (site.home / "asks/cycle").unlink()

    with suppress(OSError):
        site.get("os._exit(1)")
    assert eventually(site.get)["items"] == ["apple"]
    host.reboot()
    assert eventually(site.get)["items"] == ["apple"] and site.in_container()
    site.stop_serving()

    assert "Run `lychd down` first" in site.text("host", "uninstall", code=1)
    site.lychd("down")
    host.ctl("start", web)
    assert host.containers() == [] and not site.lychd("status")["running"]
    host.call("podman", "rmi", image(site, 1))
    assert "building the image of generation 1" in site.text("up")
    site.lychd("down")

    change(host.quadlets, {"mine.container": "[Container]\nImage=localhost/mine\n"})
    site.lychd("host", "uninstall")
    assert host.files() == ["mine.container"]
    assert status["units"] not in host.ctl("list-units", "--all")
    assert "Run `lychd host install`" in site.text("up", code=1)


@slow
def test_an_update_turns_containers_on_and_off_and_a_rollback_undoes_either(host):
    site = Operator(host).start(tomb={"backend": "container"})
    site.post("apple")

    def is_contained():
        ending = "container" if (found := site.in_container()) else "service"
        assert [name for name in host.files() if "-run-" in name] == [
            site.unit(f"run-body.{ending}")
        ]
        assert len(host.containers()) == found and site.get()["items"] == ["apple"]
        return found

    site.configure("forge", **FORGE)
    assert "does NOT run in a container" in site.text("up")
    site.promote()
    assert is_contained()
    site.configure("forge", container=False)
    site.promote()
    assert not is_contained()
    site.lychd("rollback")
    assert is_contained()
    site.lychd("rollback")
    assert not is_contained()

    site.configure("forge", container=True)
    site.release({"shop.py": DIES_LIVE})
    site.candidate()
    failed = site.lychd("approve", code=5)["record"]
    assert "body exited with status 1" in failed["reason"]
    assert "the real settings are wrong" in failed["trace"]
    assert not is_contained()


@slow
def test_what_keeps_a_container_from_starting_is_named_while_the_service_runs(host):
    site = Operator(host).start(body={"persist": [".env", "uploads/"]})
    mark, units = site.get("globals().setdefault('MARK', time.time())"), host.files()
    site.configure("forge", **FORGE)
    site.candidate()
    generator = Path(f"/proc/{host.pid}/root{host.generator}")
    script = generator.read_text()

    generator.write_text(script.replace("bin/podman", "bin/gone"))
    assert "bin/gone, which does not exist" in site.text("approve", code=1)
    generator.unlink()
    for command in (["approve"], ["host", "install"]):
        assert "Quadlet generator is missing" in site.text(*command, code=1)
    (site.data / "uploads").rmdir()
    (site.data / "uploads").symlink_to(site.upstream)
    assert "which the body's container would not have" in site.text("approve", code=1)

    assert (site.get("MARK"), host.files(), site.step()[0]) == (mark, units, "awaiting-consent")


def test_without_units_nothing_is_built_or_started(site):
    site.lychd("init", site.upstream, "--codex", site.codex())
    site.configure("forge", **FORGE)

    for command in ("up", "evolve"):
        assert "Run `lychd host install`" in site.text(command, code=1)

    assert os.listdir(site.home / "crypt/generations") == ["1"]
    assert not site.lychd("status")["running"]


@slow
@pytest.mark.parametrize(
    ("folder", "said"), [("a,ro=false", "cannot mount"), (".", "show the whole home")]
)
def test_data_that_cannot_be_mounted_safely_is_refused(host, folder, said):
    site = Operator(host)
    database = {"url": f"sqlite:///{os.path.normpath(site.root / folder / 'shop.db')}"}
    site.lychd("init", site.upstream, "--codex", site.codex(phylactery=database, forge=FORGE))

    assert said in site.text("host", "install", code=1)
