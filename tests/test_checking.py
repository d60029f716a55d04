"""`doctor`, `logs`, `schema`, `evolve --dry-run`, and how the command behaves in a shell."""

import json
import subprocess
import tomllib

import pytest

from lychd.codex.schema import schema
from lychd.gateway.scripted import ScriptedModel
from lychd.logs import Tail
from lychd.setup import template
from sites import HOWDY, change, commit, eventually, free_port, git


def states(site, code=0):
    checks = site.lychd("doctor", code=code)["checks"]
    assert all(one["fix"] for one in checks if one["state"] == "failed")
    return {one["name"]: one["state"] for one in checks}


def test_doctor_works_before_there_is_a_home_and_makes_none(site):
    found = states(site)
    assert (found["sandbox"], found["jj"], found["codex"]) == ("ok", "ok", "not used")
    assert not site.home.exists()


@pytest.mark.slow
def test_doctor_names_each_thing_that_is_wrong(shop):
    with ScriptedModel() as model:
        shop.configure("entity", model=model.settings, enable=["scaffold"])
        assert {states(shop)[name] for name in ("database", "models", "extensions")} == {"ok"}
    shop.lychd("down")
    (shop.data / "shop.db").write_bytes((shop.data / "shop.db").read_bytes()[:200])
    shop.configure("entity", model={"url": f"http://127.0.0.1:{free_port()}", "name": "x"})
    shop.configure("entity", enable=["scafold"])
    shop.configure("tomb", backend="container", engine=str(shop.root / "no.sock"))
    shop.configure("body", secrets={"KEY": {"file": "absent"}})

    failed = {name for name, state in states(shop, 1).items() if state == "failed"}

    assert failed == {"secrets", "sandbox", "container engine", "database", "models", "extensions"}
    shop.configure("body", helth="x")
    assert "did you mean `health`" in shop.text("doctor", code=1)


@pytest.mark.slow
def test_a_dry_run_tells_of_conflicts_and_changes_nothing(shop):
    assert shop.lychd("evolve", "--dry-run")["outcome"] == "up-to-date"
    commit(shop.local, "Explain", {"NOTES": "mine"})
    change(shop.local, {"shop.py": HOWDY})
    shop.release({"shop.py": ('"hello"', '"good day"')})
    head = git(shop.local, "rev-parse", "HEAD")

    said = shop.text("evolve", "--dry-run")

    assert "Release 2" in said and "new: Explain" in said
    assert "conflict: (edits that are not committed yet) (shop.py)" in said
    assert git(shop.local, "rev-parse", "HEAD") == head and len(shop.lychd("log")["cycles"]) == 1
    assert git(shop.local, "status", "--short") == "M shop.py"
    git(shop.local, "checkout", "shop.py")
    assert [one["fate"] for one in shop.promote()["repositories"]["core"]["changes"]] == ["new"]


@pytest.mark.slow
def test_logs_follows_the_body_as_text(shop):
    log, seen = shop.home / "logs/body.log", shop.root / "seen"
    log.write_text("one\ntwo\n")
    assert shop.lychd("logs", "-n", 1)["lines"] == [{"log": "body", "text": "two"}]
    assert "There are: body" in shop.text("logs", "../journal", code=1)
    with seen.open("wb") as out, subprocess.Popen(shop.argv("logs", "-f"), stdout=out) as follower:
        eventually(lambda: "two" in seen.read_text())
        with log.open("a") as file:
            file.write("\x1b[2Jthree\n")
        eventually(lambda: "three" in seen.read_text())
        follower.terminate()
    assert seen.read_text() == "one\ntwo\n\\x1b[2Jthree\n"


def test_a_log_is_followed_through_its_rotation(tmp_path):
    (log := tmp_path / "web.log").write_text("one\ntw")
    tail = Tail(log)
    assert tail.last(5) == [("web", "one")]
    (tmp_path / "web.log.1").write_text("one\ntwo\n")
    log.write_text("3\n")
    assert tail.more() == [("web", "two"), ("web", "3")]
    assert tail.more() == []


def test_the_schema_takes_every_example_of_the_template_and_no_misspelt_key():
    import jsonschema  # a generation of LychD does not have it

    lines = template.render({}).split("\n")[1:]
    text = "\n".join(line.removeprefix("# ") for line in lines if not line.startswith("# expires"))
    examples = tomllib.loads(text) | {"entities": {"north": {"token": {"env": "T"}}}}
    examples["body"]["env"]["PORT"] = 8080
    jsonschema.Draft202012Validator.check_schema(made := json.loads(json.dumps(schema())))

    jsonschema.validate(examples, made)

    for wrong in ({"body": {"helth": "x"}}, {"vessel": {"poll": 60}}, {"body": {"listen": 80}}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, made)


def test_the_shell_can_complete_commands_and_a_closed_pipe_is_no_error(site):
    asked = {"_LYCHD_COMPLETE": "complete_bash", "COMP_WORDS": "lychd sc", "COMP_CWORD": "1"}
    site.env |= asked
    assert site.call().stdout.split() == ["schema", "scaffold"]

    with subprocess.Popen(
        site.argv("schema"), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as cut:
        cut.stdout.close()
        assert cut.stderr.read() == b""
