"""Unapproved code runs only in the Tomb."""

import os
import socket

import pytest

from engines import podman  # noqa: F401
from indexes import Index
from lychd_base import tools
from sites import SECRET, at_boot, change, commit

# Leaves a mark where it runs unconfined, and raises if it can reach anything that it should not.
PROBE = """
import os, socket
try:
    open({escape!r}, "w").close()
except OSError:
    pass
assert os.getuid() != 0, "root"
assert {secret!r} not in str(os.environ), "a variable"
for path in {hidden!r}:
    assert not os.path.exists(path), path
assert not os.path.exists(".git") and not os.path.exists(".jj"), "a repository"
assert not os.path.exists(".env") or open(".env").read() in ("", "TOKEN=dummy"), ".env"
assert socket.socket().connect_ex(("127.0.0.1", {port})), "the network"
assert not os.access(os.path.dirname(os.__file__), os.W_OK), "Python"
assert not os.access(__import__("sys").prefix, os.W_OK), "the environment"
"""
NEEDS_SETTINGS = "def serve():\n    assert LIVE\n    __import__('migrate').migrate()\n"
DOCS = {"preauthorize": ["docs"]}
SETUP = "import setuptools\nsetuptools.setup(name='{}', version='1', py_modules={})\n"


@pytest.fixture(params=["bubblewrap", pytest.param("container", marks=pytest.mark.slow)])
def tomb(request, site):
    """The Codex's table for each back end."""
    if request.param == "bubblewrap":
        yield {}
        return
    engine = request.getfixturevalue("podman")
    # This bubblewrap runs the live body, and refuses any job, so that none can fall back to it.
    refusing = f'#!/bin/sh\ncase "$*" in *--unshare-net*) exit 1; esac\nexec {tools.bwrap()} "$@"'
    put_first_on_path(site, "bwrap", refusing)
    yield {"backend": "container", "engine": engine.socket}
    assert not engine.containers()


@pytest.fixture
def shop(site, tomb):
    site.start(tomb=tomb).post("apple")
    return site


def put_first_on_path(site, name, script):
    change(site.root, {f"bin/{name}": script})
    (site.root / "bin" / name).chmod(0o755)
    site.env["PATH"] = f"{site.root / 'bin'}:{os.environ['PATH']}"


@pytest.fixture
def probe(site):
    with socket.create_server(("127.0.0.1", 0)) as server:
        (site.root / "key").write_text(SECRET)
        site.env["SHOP_PASSWORD"] = SECRET
        hidden = [site.root / "key", site.home / "codex.toml", site.home / "journal.db", site.local]
        yield PROBE.format(
            secret=SECRET,
            hidden=[*map(str, hidden)],
            port=server.getsockname()[1],
            escape=str(site.root / "escaped"),
        )
    assert not (site.root / "escaped").exists()


def test_tests_builds_migrations_and_boots_are_all_confined(site, tomb, probe):
    secrets = {"KEY": {"file": str(site.root / "key")}, "PASSWORD": {"env": "SHOP_PASSWORD"}}
    site.start(
        body={"secrets": secrets, "build": "test ! -e probe.py || python probe.py"},
        tomb=tomb | {"files": {".env": "TOKEN=dummy"}},
    )
    assert site.get("[os.environ['KEY'], os.environ['PASSWORD']]") == [SECRET, SECRET]
    site.release(
        {
            "probe.py": probe,
            "setup.py": probe + SETUP.format("shop", ["shop", "probe"]),
            "shop.py": ("import json\n", "import json\nimport probe\n"),
            "tests/test_probe.py": "def test_it():\n    assert 'dummy' in open('.env').read()",
        }
    )

    record = site.candidate()

    assert record["suites"][0]["passed"] == 2
    assert record["rehearsal"]["booted"] and not record["rehearsal"]["not_checked"]


def test_a_dependency_is_built_and_imported_only_in_the_tomb(site, tomb, probe):
    with Index(site.root / "index") as index:
        index.wheel("pytest", "1", {"pytest.py": ""})
        key, escaped = str(site.root / "key"), str(site.root / "escaped")
        hook = f"import os; os.access({key!r}, 0) and open({escaped!r}, 'w')"
        index.wheel("hooked", "1", {"hooked.pth": hook})
        index.wheel("sourced", "1", {"sourced.py": "VERSION = 1"})
        index.source("sourced", "2", {"sourced.py": "VERSION = 2"}, on_build=probe)
        commit(site.upstream, "Depend", {"requirements.txt": "sourced\nhooked\n"})

        codex = site.codex(forge={"indexes": [index.url]}, tomb=tomb)
        site.lychd("init", site.upstream, "--codex", codex)

    assert not (site.root / "escaped").exists()
    lock = (site.home / "crypt/current/requirements.lock").read_text()
    assert lock == "hooked==1\nsourced==2\n"  # not the older release that has a wheel


def test_a_link_that_leads_out_of_the_sources_is_refused(site):
    shop = site.start()
    (shop.upstream / "requirements.txt").symlink_to(shop.data / ".env")
    shop.release()

    record = shop.rejection()

    assert "leads out of the sources" in record["reason"]
    assert SECRET not in str(record)


def test_the_hooks_and_settings_of_local_are_ignored(site):
    shop = site.start()
    script, ran = shop.root / "hook", shop.root / "ran"
    script.write_text(f"#!/bin/sh\ntouch {ran}\n")
    script.chmod(0o755)
    for hook in ("reference-transaction", "post-checkout", "post-rewrite", "pre-commit"):
        (shop.local / ".git/hooks").mkdir(exist_ok=True)
        (shop.local / ".git/hooks" / hook).symlink_to(script)
    with (shop.local / ".git/config").open("a") as config:
        config.write(f'[core]\nfsmonitor = {script}\n[filter "x"]\nclean = {script}\n')
        config.write(f"[uploadpack]\npackObjectsHook = {script}\n")
    signing = f'[signing]\nbehavior = "force"\nbackend = "gpg"\nbackends.gpg.program = "{script}"\n'
    aliases = '[template-aliases]\ncommit_id = "0"\n'
    change(shop.local, {".jj/repo/config.toml": signing + aliases, ".gitattributes": "* filter=x"})
    shop.release()

    shop.promote()

    assert not ran.exists()


def test_no_sandbox_no_run(shop, tomb):
    if tomb:
        shop.env["PATH"] = os.environ["PATH"]  # a bubblewrap that works is no way out
        shop.configure("tomb", engine=str(shop.root / "no.sock"))
    else:
        put_first_on_path(shop, "bwrap", "#!/bin/sh\necho bubblewrap 9.9\n[ $1 = --version ]\n")
    shop.release({"conftest.py": f"open({str(shop.root / 'ran')!r}, 'w')"})

    assert "The Tomb (sandbox) could not start" in shop.text("evolve", code=1)
    assert not (shop.root / "ran").exists()


def test_what_the_rehearsal_could_not_see_is_reported_as_not_checked(site, tomb):
    commit(site.upstream, "Need the settings", {"shop.py": ("def serve():\n", NEEDS_SETTINGS)})
    site.start(
        phylactery={"migrate": None}, body={"run": "python shop.py"}, consent=DOCS, tomb=tomb
    )
    commit(site.upstream, "Reword", {"README.md": "New."})

    assert site.candidate()["needs_consent"] == [
        "not checked: the trial boot fails in the Tomb for the running generation too",
        "not checked: the rehearsal never opened the copy of the data",
    ]


@pytest.mark.slow
def test_a_test_that_never_ends_is_cut_off(shop):
    shop.configure("tomb", timeout=8)
    shop.release({"tests/test_forever.py": "def test_it():\n    __import__('time').sleep(600)"})

    (trace,) = shop.rejection()["suites"][0]["traces"].values()

    assert "The Tomb cut this off after 8 s" in trace


def test_a_secret_within_a_state_folder_is_not_copied_with_it(site, tomb):
    site.start(body={"persist": [".env", "state/key"]}, phylactery={"also": ["state"]}, tomb=tomb)
    change(site.data, {"state/key": SECRET, "state/plain": "data"})
    read = "assert [open(f'state/{name}').read() for name in ('key', 'plain')] == ['', 'data']"
    site.release({"shop.py": at_boot(read)})

    assert site.candidate()["rehearsal"]["booted"]
