"""Healthy means that the new generation answered, and stayed up."""

import pytest

from sites import DIES_LIVE, at_boot, commit

# Leaves a detached child that holds the port, and neither minds SIGTERM.
STUBBORN = at_boot(
    "import signal; signal.signal(15, signal.SIG_IGN); os.fork() and time.sleep(600); os.setsid()"
)


def test_an_old_process_that_will_not_stop_never_answers_for_the_new_one(site):
    commit(site.upstream, "Be stubborn", {"shop.py": STUBBORN})
    site.start(body={"stop_timeout": 0.3})
    site.release({"shop.py": [STUBBORN[::-1], at_boot("LIVE and time.sleep(600)")]})
    site.configure("body", start_timeout=3)
    site.candidate()

    result = site.lychd("approve", code=5)

    assert "not healthy within 3 s" in result["record"]["reason"]
    assert site.get()["version"] == "1"


@pytest.mark.slow
def test_a_slow_boot_passes_and_one_that_answers_once_does_not(site):
    site.start(body={"probation": 1.5})
    site.release({"shop.py": at_boot("time.sleep(2 * LIVE)")})
    site.promote()
    answer = "self.wfile.write(json.dumps(answer).encode())"
    site.release({"shop.py": (answer, f"{answer}; LIVE and (time.sleep(0.3), os._exit(1))")})
    site.candidate()

    result = site.lychd("approve", code=5)

    assert result["record"]["reason"].startswith("Generation 3 failed its probation")
    assert site.get()["version"] == "2"


def test_one_dead_process_fails_a_generation_whose_other_process_answers(site):
    commit(site.upstream, "Add a worker", {"worker.py": "import shop, time\ntime.sleep(600)"})
    processes = {"web": "python shop.py", "worker": "python worker.py"}
    site.start(body={"run": processes, "probation": 2})
    assert site.lychd("status")["processes"] == ["web", "worker"]
    site.release({"worker.py": ("600", "0.5 if shop.LIVE else 600")})
    site.candidate()

    assert "worker exited with status 0" in site.lychd("approve", code=5)["record"]["reason"]


def test_health_can_be_a_command_and_secrets_stay_out_of_the_record(site):
    ask = f"python -c 'import socket; socket.create_connection((\"127.0.0.1\", {site.port}))'"
    site.start(body={"health": ask})
    site.release({"shop.py": [DIES_LIVE, at_boot("print(open('.env').read())")]})
    site.candidate()

    assert "TOKEN=[secret]" in site.lychd("approve", code=5)["record"]["trace"]
