"""A home under a real systemd."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from sites import ADD_COLOUR, DIES_LIVE, SECRET, at_boot, change, commit, eventually, git
from systemds import HostedSite, booted

pytestmark = pytest.mark.slow
either_scope = pytest.mark.parametrize("systemd", ["user", "system"], indirect=True)
system_only = pytest.mark.parametrize("systemd", ["system"], indirect=True)

AWKWARD = "100%h $HOME 'o\"k' é*"
SLOW_MIGRATION = ADD_COLOUR.replace(
    "\n",
    "; WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6e6)"
    " SELECT max(i) FROM n\n",
    1,
)


@pytest.fixture
def systemd(request, tmp_path):
    with booted(tmp_path / "host", getattr(request, "param", "user")) as made:
        yield made


@pytest.fixture
def site(tmp_path, systemd):
    return HostedSite(tmp_path, systemd)


def cgroup(site):
    return site.get("open('/proc/self/cgroup').read()").partition("0::")[2].strip()


def verify(systemd):
    units = {name.split(".d/")[0] for name in systemd.files() if ".wants/" not in name}
    analyze = ["systemd-analyze", f"--{systemd.scope}", "--recursive-errors=no", "--man=no"]
    assert systemd.run(*analyze, "verify", *units) == ""


@either_scope
def test_a_running_home_moves_under_systemd_is_updated_there_and_moves_out(tmp_path, systemd):
    site = HostedSite(tmp_path, systemd, home=AWKWARD)
    text = f"{AWKWARD}\nExecStart=/bin/false \\"
    commit(site.upstream, "Add a worker", {"worker.py": "import time\ntime.sleep(600)"})
    site.env["SHOP_KEY"] = key = f"{SECRET} {text}"
    settings = {"env": {"PORT": site.port, "TEXT": text}, "secrets": {"KEY": {"env": "SHOP_KEY"}}}
    run = {"web": "true %i\nexec python shop.py", "wörker": "python worker.py"}
    site.start(body=settings | {"run": run}).post("apple")
    (systemd.units / "mine.service").write_text("[Service]\nExecStart=/bin/true\n")

    installed = site.install(serving=True)

    web, reactor = site.unit("run-web.service"), site.unit("reactor.service")
    assert len(installed["units"]) == 5
    assert cgroup(site).endswith(web)
    assert systemd.show(reactor, "ControlGroup").endswith(reactor)
    eventually(lambda: {systemd.show(u, "ActiveState") for u in installed["units"]} == {"active"})
    assert site.get("[os.environ['TEXT'], os.environ['KEY']]") == [text, key]
    assert not any(SECRET in (systemd.units / name).read_text() for name in installed["units"])
    assert SECRET not in systemd.run("sh", "-c", "cat /proc/[0-9]*/cmdline", check=False)
    verify(systemd)

    del site.env["SHOP_KEY"]
    run_before = systemd.show(web, "InvocationID")
    assert site.install() == installed
    assert systemd.show(web, "InvocationID") == run_before

    site.release({"migrations/2.sql": ADD_COLOUR})
    site.configure("body", run={"web": "python shop.py"})
    site.promote()
    assert site.post("pear") == {"version": "2", "greeting": "hello", "items": ["apple", "pear"]}
    assert not any("rker" in name for name in systemd.files())
    site.release({"shop.py": DIES_LIVE})
    site.candidate()
    failed = site.lychd("approve", code=5)["record"]
    assert "web exited with status 1" in failed["reason"]
    assert "the real settings are wrong" in failed["trace"]
    site.lychd("rollback")
    assert site.post("plum")["version"] == "1"

    assert "$SHOP_KEY, which is not set" in site.text("host", "uninstall", code=1)
    site.env["SHOP_KEY"] = key
    site.lychd("host", "uninstall")
    assert systemd.files() == ["mine.service"]
    assert "lychd" not in systemd.ctl("list-units", "--all")
    assert "lychd-100" not in cgroup(site)
    assert site.post("fig")["items"] == ["apple", "pear", "plum", "fig"]
    assert site.lychd("host", "uninstall")["removed"] == []


@either_scope
def test_after_a_reboot_each_of_two_homes_is_as_it_was_left(tmp_path, systemd):
    up, down = (HostedSite(tmp_path / name, systemd).start() for name in ("one", "two"))
    up.install()
    down.install()
    up.post("apple")
    down.lychd("down")

    systemd.reboot()

    assert eventually(up.get)["items"] == ["apple"]
    eventually(lambda: systemd.show(down.unit("reactor.service"), "ActiveState") == "inactive")
    systemd.ctl("start", down.unit("run-body.service"))
    assert not down.lychd("status")["running"]
    down.lychd("up")
    copy = HostedSite(tmp_path / "three", systemd)
    subprocess.run(["cp", "-a", down.home, copy.home], check=True)
    assert copy.lychd("host", "uninstall")["removed"] == []
    up.lychd("host", "uninstall")
    assert cgroup(down).endswith(down.unit("run-body.service"))


@pytest.mark.parametrize(
    ("systemd", "fails"), [("system", False), ("user", True)], indirect=["systemd"]
)
def test_a_switch_that_a_power_cut_interrupts_is_finished_before_any_body_starts(
    site, systemd, fails
):
    columns = "len(connect().thing.execute('PRAGMA table_info(items)').fetchall())"
    note = f"LIVE and Path('boots/log').open('a').write(VERSION + ' %d,' % {columns})"
    commit(site.upstream, "Note each boot", {"shop.py": at_boot(note)})
    site.start(body={"persist": [".env", "boots/"]}).post("apple")
    site.install()
    site.release({"migrations/2.sql": SLOW_MIGRATION, "shop.py": [DIES_LIVE] if fails else []})
    site.candidate()
    approving = site.launch("approve")
    eventually(lambda: "colour" in site.columns())
    systemd.power_off()
    approving.wait()
    assert site.step() == ("switching", "migrate")

    systemd.boot()

    eventually(lambda: site.step()[0] == ("rolled-back" if fails else "promoted"))
    assert (site.get()["version"], site.get()["items"]) == ("1" if fails else "2", ["apple"])
    boots = (site.data / "boots/log").read_text()
    assert boots == "1 2,1 2," + ("1 2," if fails else "2 3,")  # the version, and its columns


def test_a_shutdown_during_probation_does_not_count_against_the_new_generation(site, systemd):
    site.start(body={"probation": 4}).install()
    site.release()
    site.candidate()
    approving = site.launch("approve")
    eventually(lambda: site.step() == ("switching", "probation"))
    systemd.shut_down()
    approving.wait()
    assert site.step() == ("switching", "probation")

    systemd.boot()

    eventually(lambda: site.step()[0] == "promoted")
    assert site.get()["version"] == "2"


def test_user_units_need_no_root():
    nobody = 65534
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # pytest's is root's alone
        os.chown(root, nobody, nobody)
        host = stack.enter_context(booted(root / "host", "user", nobody))
        site = HostedSite(root, host)
        subprocess.run(["chown", "-R", str(nobody), site.upstream], check=True)
        site.start().post("apple")
        assert site.lychd("host", "install")["system"] is False
        site.stop_serving()
        change(site.local, {"migrations/2.sql": ADD_COLOUR})
        site.promote()

        host.reboot()

        assert eventually(lambda: site.post("pear"))["items"] == ["apple", "pear"]
        assert (site.get("os.getuid()"), site.columns()[-1]) == (nobody, "colour")
        assert cgroup(site).endswith(site.unit("run-body.service"))
        assert site.get(f"os.path.exists({str(site.home / 'journal.db')!r})") is False


@pytest.mark.parametrize("home", [f"{AWKWARD}[\\]", "two\nlines"], ids=["awkward", "two lines"])
def test_the_path_unit_wakes_the_reactor_and_the_body_outlives_it(tmp_path, systemd, home):
    (shop := HostedSite(tmp_path, systemd, home)).start().post("apple")
    shop.install()
    body, reactor = shop.unit("run-body.service"), shop.unit("reactor.service")
    first = systemd.show(body, "InvocationID")
    systemd.ctl("restart", reactor)
    shop.lychd("up")
    assert systemd.show(body, "InvocationID") == first

    systemd.ctl("stop", reactor)
    with suppress(OSError):
        shop.get("os._exit(1)")
    assert eventually(shop.get)["items"] == ["apple"]

    post = (
        "import pathlib, sys; from lychd.journal import Journal; from lychd.reactor import client;"
        "client.post(Journal(pathlib.Path(sys.argv[1])), client.Intent(kind='INTENT_STOP'))"
    )
    (shop.home / "run/inbox/forged").write_text('{"kind": "INTENT_START"}')
    subprocess.run([sys.executable, "-c", post, shop.home / "journal.db"], check=True)

    eventually(lambda: systemd.show(body, "ActiveState") == "inactive")
    eventually(lambda: systemd.show(reactor, "ActiveState") == "inactive")
    assert not list((shop.home / "run/inbox").iterdir())
    receipts = shop.sql("SELECT receipt FROM intents", shop.home / "journal.db")
    assert all(json.loads(receipt)["error"] == "" for (receipt,) in receipts)
    shop.lychd("host", "uninstall")
    assert systemd.files() == []


@either_scope
def test_the_body_can_ask_and_cannot_see_the_control_files(shop, systemd):
    user = shop.install()["user"]

    assert sorted(shop.get(f"os.listdir({str(shop.home)!r})")) == ["asks", "crypt", "data"]
    assert shop.get("__import__('glob').glob('/run/**/lychd/*/*.json', recursive=True)") == []
    assert shop.get("[k for k in os.environ if k in ('NOTIFY_SOCKET', 'LYCHD_CACHE')]") == []
    shop.get("Path(os.environ['LYCHD_ASK']).touch()")
    assert (shop.home / "asks/cycle").exists()
    if systemd.scope == "system":
        uid = int(systemd.run("id", "-u", user))
        assert shop.get("os.getuid()") == int(shop.python("import os; print(os.getuid())")) == uid
        assert uid != 0
        stop = f"os.system('systemctl stop {shop.unit('reactor.service')}')"
        assert shop.get(stop) != 0


@system_only
def test_root_does_not_follow_a_link_that_the_body_aims_out_of_its_data(site):
    site.start(body={"persist": [".env", "uploads/"]}).install()
    site.release()
    site.candidate()
    place = site.data / "uploads"
    site.get(f"[os.rmdir({str(place)!r}), os.symlink({str(site.home)!r}, {str(place)!r})]")

    assert "leads out of its data" in site.lychd("approve", code=5)["record"]["reason"]
    assert site.get()["version"] == "1"


@system_only
def test_an_install_under_which_the_body_fails_is_taken_back(site, systemd):
    commit(site.upstream, "Need root", {"shop.py": at_boot("assert not (LIVE and os.getuid())")})
    site.start().post("apple")

    assert "Nothing is installed" in site.text("host", "install", code=1)

    assert (systemd.files(), site.get()["items"]) == ([], ["apple"])


def test_install_refuses_what_is_not_its_own_and_names_the_way_out(shop, systemd):
    assert "booted with systemd" in shop.text("host", "install", "--system", code=1)
    shop.configure("host", name="shop")
    (foreign := systemd.units / "lychd-shop-vessel.service").write_text("# mine")
    assert "does not belong to this home" in shop.text("host", "install", "--user", code=1)
    assert (systemd.files(), foreign.read_text()) == ([foreign.name], "# mine")
    foreign.unlink()
    shop.install()
    shop.configure("host", name="other")
    assert "`lychd host uninstall` first" in shop.text("host", "install", code=1)


@either_scope
def test_the_first_up_repoints_the_operators_unit_or_leaves_the_old_service_running(site, systemd):
    old = site.root / "checkout"
    git(site.root, "clone", site.upstream, old)
    change(old, {".env": f"TOKEN={SECRET}\n"})
    target = "multi-user.target" if systemd.scope == "system" else "default.target"
    (unit := systemd.units / "shop.service").write_text(text := (
        f"[Unit]\nAfter={target}\n"
        f"[Service]\nWorkingDirectory={old}\nEnvironment=PORT={site.port} MOOD=good\n"
        f"Environment=DATABASE_URL=sqlite:///shop.db\nExecStartPre={sys.executable} migrate.py\n"
        f"ExecStart={sys.executable} shop.py\n[Install]\nWantedBy={target}\n"
    ))  # fmt: skip
    systemd.ctl("enable", "--now", "shop.service")
    eventually(lambda: site.post("apple"))
    dies = {"run": "test -s .env && exit 3; exec python shop.py"}
    site.lychd("init", "--adopt", old, "--codex", site.codex(host={"unit": unit.name}, body=dies))
    assert "`lychd host install`" in site.text("up", code=1)
    assert "sets MOOD" in site.text("host", "install", f"--{systemd.scope}", code=1)
    site.configure("body", env={"PORT": site.port, "MOOD": "good"})
    site.install(serving=True)
    assert site.get("os.getcwd()") == str(old)

    assert "shop.service runs the old checkout again" in site.text("up", code=1)

    assert eventually(lambda: site.get("os.getcwd()")) == str(old)
    assert not list(site.data.iterdir()) and not (systemd.units / "shop.service.d").exists()

    site.post("pear")
    site.configure("body", run="python shop.py")
    site.lychd("up")

    assert cgroup(site).endswith("/shop.service")
    verify(systemd)
    systemd.reboot()
    assert eventually(site.get)["items"] == ["apple", "pear"]
    assert "ordering cycle" not in systemd.log.read_text()
    site.stop_serving()
    site.release()
    site.promote()
    assert site.get("os.getcwd()").endswith("generations/2/src")
    assert "disable shop.service" in site.text("host", "uninstall", code=1)
    systemd.ctl("disable", "shop.service")
    site.lychd("host", "uninstall")
    assert (systemd.files(), unit.read_text()) == ([unit.name], text)
