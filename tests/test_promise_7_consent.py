"""Consent is for one candidate, once."""

import os
import pty
import subprocess
from datetime import date, timedelta

import pytest

from lychd.home import Home
from lychd.journal import Journal
from lychd.reactor import client
from lychd_base.errors import LychdError
from sites import ADD_COLOUR, HOWDY, change, commit, git

ALL = ["docs", "tests", "patch"]


def test_a_changed_codex_makes_a_candidate_stale_and_a_comment_does_not(shop):
    shop.release()
    first = shop.candidate()["id"]
    with (shop.home / "codex.toml").open("a") as codex:
        codex.write("# A comment.\n")
    assert shop.candidate()["id"] == first
    shop.configure("body", probation=0.2)

    assert shop.lychd("approve", code=4)["outcome"] == "stale"
    assert shop.get()["version"] == "1"


def test_newer_inputs_replace_a_candidate_and_consent_counts_once(shop):
    shop.release()
    older = shop.candidate()["id"]
    shop.release()
    newer = shop.candidate()["id"]

    assert shop.lychd("approve", older, code=4)["outcome"] == "stale"
    assert shop.lychd("approve", newer)["outcome"] == "promoted"
    assert "not waiting for consent" in shop.text("approve", newer, code=1)
    assert shop.get()["version"] == "3"


@pytest.mark.slow
def test_a_denied_release_stays_denied(shop):
    shop.release()
    shop.candidate()

    assert shop.lychd("deny", "--reason", "Not this week.")["outcome"] == "denied"

    assert "Not this week." in shop.text("evolve", code=4)
    change(shop.local, {"shop.py": HOWDY})
    shop.promote("--to", "current")
    assert shop.get("[VERSION, GREETING]") == ["1", "howdy"]


@pytest.mark.slow
def test_a_preauthorization_has_classes_an_expiry_and_a_count(site):
    site.start(consent={"preauthorize": ["docs"], "uses": 1})
    commit(site.upstream, "Reword", {"README.md": "One.", "docs/more.md": "Two."})
    assert site.lychd("evolve")["outcome"] == "promoted"

    commit(site.upstream, "Reword again", {"README.md": "Three."})
    assert site.candidate()["needs_consent"] == ["the preauthorization is used up (uses = 1)"]

    site.configure("consent", uses=5, expires=(yesterday := date.today() - timedelta(1)))
    assert site.candidate()["needs_consent"] == [f"the preauthorization expired on {yesterday}"]

    commit(site.upstream, "Test more", {"tests/test_more.py": "def test_more():\n    assert 1"})
    assert site.candidate()["needs_consent"] == ["the Codex does not preauthorize tests"]


@pytest.mark.slow
def test_a_patch_release_is_preauthorized_only_within_its_paths_and_class(site):
    git(site.upstream, "tag", "v1.0.0")
    site.start(upstream={"tags": "v*"}, consent={"preauthorize": ALL, "patch_paths": ["shop.py"]})
    git(site.upstream, "tag", "v1.0.1", site.release())
    git(site.upstream, "tag", "v2.0.0rc1", site.release())
    assert site.lychd("evolve")["record"]["classes"] == ["patch"]
    assert site.get()["version"] == "2"

    site.lychd("rollback")
    git(site.upstream, "tag", "v1.0.2", commit(site.upstream, "Reword", {"README.md": "New."}))
    assert site.candidate()["needs_consent"] == [
        "it includes what was denied or rolled back in cycle 2"
    ]
    site.lychd("approve")

    risky = {"migrations/2.sql": ADD_COLOUR, "requirements.txt": "six"}
    git(site.upstream, "tag", "v1.0.10", site.release(risky))
    change(site.local, {"mine.py": "1"})
    assert site.candidate()["needs_consent"] == [
        "it migrates the data",
        "it changes runtime dependencies",
        "it has local changes to the code of core",
        "a patch release of core changes migrations/2.sql, outside `patch_paths`",
    ]


def test_the_body_sees_no_control_file_and_so_cannot_approve(shop):
    shop.release()
    shop.candidate()

    assert sorted(shop.get(f"os.listdir({str(shop.home)!r})")) == ["asks", "crypt", "data"]
    assert shop.get(f"os.listdir({str(shop.home / 'crypt/generations')!r})") == ["1"]
    assert shop.get(f"__import__('subprocess').call({shop.argv('approve')!r})") == 1
    assert shop.lychd("status")["cycle"]["state"] == "awaiting-consent"


def test_the_reactor_refuses_a_switch_without_consent_and_any_other_intent(shop):
    shop.release()
    waiting = shop.candidate()["id"]
    journal = Journal(shop.home / "journal.db")
    refusals = {
        f'{{"kind": "INTENT_RESTART_VESSEL", "cycle": {waiting}}}': "has no consent",
        '{"kind": "INTENT_STOP", "command": "true"}': "not in its schema",
    }
    for intent, refusal in refusals.items():
        with pytest.raises(LychdError, match=refusal):
            client.wait(Home(shop.home), journal, journal.post(intent), print)
    assert shop.get()["version"] == "1"


def test_at_a_terminal_the_magus_is_asked_and_upstreams_text_stays_text(shop):
    shop.release()
    commit(shop.upstream, "Nothing \x1b[2J to see")
    ours, theirs = pty.openpty()
    asking = subprocess.Popen(shop.argv("evolve"), stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    os.write(ours, b"diff\napprove\n")
    screen = b""
    while b"Promoted" not in screen:
        screen += os.read(ours, 1 << 16)

    assert asking.wait() == 0
    os.close(ours)
    assert b'+VERSION = "2"' in screen
    assert b"\x1b" not in screen and rb"Nothing \x1b[2J to see" in screen
