"""Healthy means that the new generation answered, and stayed up.

A process that will not stop, and one that answers only once, are in test_field_reports_switch.py.
"""

from sites import DIES_LIVE, at_boot, commit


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
