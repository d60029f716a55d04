"""Supervision."""

import encodings.idna  # noqa: F401  another user may not be able to read it
import os
import re
import select
import socket
import time
from contextlib import suppress

import pytest

from lychd.reactor.supervisor import LOG_LIMIT
from lychd_tomb.inside import health, held, launch
from sites import change, eventually


def test_a_body_that_dies_is_restarted_later_each_time_and_its_log_is_rotated(shop):
    for _ in range(3):
        eventually(shop.get)
        with suppress(OSError):
            shop.get("os._exit(1)")
    eventually(shop.get)

    crashes = shop.sql("SELECT text FROM events WHERE name = 'crash'", shop.home / "journal.db")
    assert [re.findall(r"in (\S+) s", text) for (text,) in crashes] == [["0.25"], ["0.5"], ["1"]]

    shop.get(f"print('x' * {LOG_LIMIT})")
    eventually(lambda: (shop.home / "logs/body.log").stat().st_size < 1000)
    assert (shop.home / "logs/body.log.1").stat().st_size > LOG_LIMIT


def test_down_leaves_no_process_and_up_takes_the_codex_if_it_works(shop):
    shop.lychd("down")
    eventually(lambda: not shop.reactors())
    assert not shop.lychd("status")["running"]

    shop.configure("body", env={"PORT": shop.port, "WHERE": "$LYCHD_DATA/x"})
    shop.lychd("up")
    assert shop.get("os.environ['WHERE']") == f"{shop.data}/x"
    assert shop.lychd("evolve")["outcome"] == "up-to-date"

    shop.lychd("down")
    shop.configure("body", stop_timeout=7)
    shop.lychd("up")
    assert "stop_timeout = 7" in (shop.home / "crypt/current/codex.toml").read_text()

    shop.lychd("down")
    shop.configure("body", run="python typo.py")
    assert "running with the settings that worked before" in shop.text("up", code=1)
    assert shop.get()["items"] == ["apple"]


@pytest.mark.slow
def test_a_reactor_from_before_an_upgrade_of_lychd_makes_no_switch(shop):
    before = {process.pid for process in shop.reactors()}
    shop.release()
    shop.promote()
    assert {process.pid for process in shop.reactors()} == before
    (shop.home / "run/reactor.code").unlink()  # the first release wrote none
    shop.release()

    shop.promote()

    assert not before & {process.pid for process in shop.reactors()}
    assert shop.get()["version"] == "3"


@pytest.mark.slow
def test_the_keeper_falls_back_on_its_own_code_when_a_newer_reactor_keeps_dying(shop):
    keeper, _ = shop.reactors()
    tries, newer = shop.root / "tries", shop.root / "newer"
    change(newer, {"env/bin/python": f"#!/bin/sh\necho >> {tries}; exit 1"})
    (newer / "env/bin/python").chmod(0o755)
    shop.get("globals().update(MARK='first process')")

    (shop.home / "crypt/known-good").symlink_to(newer)

    eventually(lambda: not shop.get("'MARK' in globals()"))  # a Reactor has started it again
    assert tries.read_text().count("\n") in (2, 3)  # the first to die may have lived long
    assert shop.reactors()[0] == keeper


def test_run_gives_a_command_the_generation_and_passes_on_its_status(shop):
    assert shop.python("import shop; print(shop.LIVE)") == "True"
    shop.call("run", "--", "sh", "-c", "exit 7", code=7)


@pytest.fixture(params=["this user", "an unprivileged one"])
def any_user(request):
    own = os.geteuid()
    os.seteuid(own if request.param == "this user" else own or 65534)
    yield
    os.seteuid(own)


def test_a_paused_socket_puts_a_new_client_off_and_keeps_an_old_one(any_user):
    with launch.listen("127.0.0.1:0") as listener, socket.socket() as late:
        address = listener.getsockname()
        with socket.create_connection(address) as early, listener.accept()[0] as served:
            with held.paused(listener):
                late.setblocking(False)
                late.connect_ex(address)
                early.sendall(b"still")
                assert served.recv(5) == b"still"
                assert not select.select([listener], [], [], 0.2)[0]
            assert select.select([listener], [], [], 10)[0]


def test_a_health_check_through_a_held_socket_does_not_wait_for_the_dead():
    with launch.listen("127.0.0.1:0") as listener:
        began = time.monotonic()
        fault = health.ask(f"http://127.0.0.1:{listener.getsockname()[1]}/", lambda: "it exited")

    assert "does not answer" in fault
    assert time.monotonic() - began < health.PATIENCE / 2
