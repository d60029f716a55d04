"""A home is private to its owner, and what leaves it takes no credentials along."""

import os
import stat
import sys

import pytest

from lychd_base import cache, files
from sites import ADD_COLOUR, SECRET, change, git
from systemds import HostedSite, booted

pytestmark = pytest.mark.slow

IDLE_SERVICE = "[Service]\nExecStart=/bin/sleep 600"


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def umask(request):
    before = os.umask(request.param)
    yield
    os.umask(before)


@pytest.mark.parametrize("umask", [0o000, 0o077], indirect=True)
def test_whatever_the_umask_and_the_folders_mode(site, umask, monkeypatch):
    site.home.mkdir()
    site.home.chmod(0o777)
    url, stand_in = f"https://me:{SECRET}@example.com/shop.git", f"url.{site.upstream}.insteadOf"
    site.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": stand_in, "GIT_CONFIG_VALUE_0": url}
    site.lychd("init", url, "--codex", site.codex())
    assert mode(site.home) == 0o700
    site.lychd("up")
    site.release({"migrations/2.sql": ADD_COLOUR})
    assert not site.promote()["rehearsal"]["not_checked"]

    notes = site.lychd("eject", out := site.root / "out")["notes"]

    assert mode(site.home) == mode(out) == 0o700
    assert git(out, "remote", "get-url", "origin") == "https://example.com/shop.git"
    assert any("without the credentials" in note for note in notes)
    assert not [p for p in out.rglob("*") if p.is_file() and SECRET.encode() in p.read_bytes()]
    monkeypatch.setenv("LYCHD_CACHE", str(site.root / "cache"))
    tool = cache.once("tools/jj", lambda folder: files.write(folder / "jj", ""))
    assert [mode(path) for path in (tool / "jj", tool, cache.root())] == [0o644, 0o755, 0o755]


@pytest.mark.parametrize("umask", [0o022], indirect=True)
def test_under_user_units_the_body_cannot_reach_systemd(tmp_path, umask):
    with booted(tmp_path / "host", "user") as systemd:
        bus = {"bus.socket": "[Socket]\nListenStream=%t/bus", "bus.service": IDLE_SERVICE}
        change(systemd.units, bus)
        systemd.ctl("start", "bus.socket")
        site = HostedSite(tmp_path, systemd).start()
        os.umask(0)

        installed = site.install()

        assert {mode(systemd.units / name) for name in installed["units"]} == {0o644}
        for name in ("systemd/private", "bus"):  # the two ways in which `systemd-run` asks
            path = f"{systemd.env['XDG_RUNTIME_DIR']}/{name}"
            connect = f"__import__('socket').socket(1).connect_ex({path!r})"
            assert site.get(connect) != 0
            assert systemd.run(sys.executable, "-c", f"print({connect})") == "0"
