"""Services outside the home, which are checked before and after each switch."""

import re
import socket

import pytest

from sites import at_boot, free_port


@pytest.mark.slow
def test_a_service_that_is_down_keeps_an_update_from_beginning_but_not_a_rollback(site):
    port = free_port()
    with socket.create_server(("127.0.0.1", port)):
        site.start(services={"cache": {"address": f"127.0.0.1:{port}", "timeout": 0.2}}).release()
        site.promote()
    site.get("os.environ.update(SAME='process')")
    site.release()
    site.candidate()

    refused = site.lychd("approve", code=1)

    assert re.match(f"The service cache is down.* 127.0.0.1:{port} does not", refused["error"])
    assert site.lychd("status")["cycle"]["state"] == "awaiting-consent"
    assert site.get("[VERSION, os.environ['SAME']]") == ["2", "process"]
    assert "The service cache is down" in site.text("rollback")
    assert site.get()["version"] == "1"


@pytest.mark.slow
def test_a_generation_after_which_a_service_is_down_is_rolled_back(site):
    check = {"health": "test ! -e $LYCHD_DATA/broken", "timeout": 1}
    site.start(services={"queue": check})
    site.release({"shop.py": at_boot("LIVE and Path(os.environ['LYCHD_DATA'], 'broken').touch()")})
    site.candidate()

    assert "The service queue is down" in site.lychd("approve", code=5)["record"]["reason"]
    assert site.get()["version"] == "1"


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"services": {"cache": {}}}, "`services.cache` needs `address`"),
        ({"services": {"cache": {"address": "localhost:70000"}}}, "from 1 to 65535"),
        ({"host": {"unit": "../shop.service"}}, "such as notes.service"),
        ({"host": {"after": ["a.service\nExecStart=/bin/sh"]}}, "such as redis.service"),
        ({"host": {"name": "%h"}}, "`host.name` must be"),
    ],
)
def test_a_wrong_setting_is_named(site, tables, message):
    assert message in site.text("init", site.upstream, "--codex", site.codex(**tables), code=1)
