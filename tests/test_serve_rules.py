"""The resident Vessel's rules that need no cycle: window, ages, and the text that it sends."""

import time
from datetime import datetime
from pathlib import Path

import pytest

from lychd import codex
from lychd.codex.upstream import Upstream
from lychd.codex.values import Secret
from lychd.codex.vessel import Vessel as Settings
from lychd.home import Home
from lychd.journal import Journal
from lychd.serve import ages, delivery, messages
from lychd.vessel import Vessel
from lychd_base.errors import LychdError
from lychd_crypt import upstream
from residents import TOKEN, Inbox
from sites import commit, git, repository

NIGHT = {"window": "22:00-04:00", "days": ["sat"], "timezone": "UTC"}
BERLIN = {"window": "02:00-04:00", "timezone": "Europe/Berlin"}


@pytest.mark.parametrize(
    ("settings", "moment", "is_open"),
    [
        ({}, "2026-03-07T23:59", True),
        (NIGHT, "2026-03-07T21:59", False),  # a Saturday
        (NIGHT, "2026-03-07T22:00", True),
        (NIGHT, "2026-03-08T03:59", True),
        (NIGHT, "2026-03-08T04:00", False),
        (NIGHT, "2026-03-07T03:00", False),  # Friday's night
        (NIGHT, "2026-03-08T23:00", False),
        (NIGHT | {"days": ["sun"]}, "2026-03-09T01:00", True),
        ({"days": ["mon"], "timezone": "Asia/Tokyo"}, "2026-03-08T15:00", True),
        (BERLIN, "2026-01-10T00:30", False),
        (BERLIN, "2026-07-10T00:30", True),
        (BERLIN, "2026-03-29T00:59", False),  # 01:59, and a minute later it is 03:00
        (BERLIN, "2026-03-29T01:00", True),
        (BERLIN, "2026-03-29T02:00", False),
        (BERLIN, "2026-10-25T00:00", True),  # the hour from 02:00 comes twice
        (BERLIN, "2026-10-25T02:59", True),
        (BERLIN, "2026-10-25T03:00", False),
    ],
)
def test_the_window_follows_the_clock_on_the_wall(settings, moment, is_open):
    assert Settings(**settings).is_open(datetime.fromisoformat(f"{moment}Z")) == is_open


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("min_age = 3", "with a unit"),
        ('poll = "0s"', "vessel.poll"),
        ('window = "2am-4am"', "two times of day"),
        ('window = "02:00-02:00"', "another time"),
        ('days = ["someday"]', "'mon'"),
        ("days = []", "vessel.days"),
        ('timezone = "Mars/Olympus"', "time zone"),
        (f'notify.phone = "json://localhost/{TOKEN}"', "must be a reference"),
    ],
)
def test_a_wrong_setting_is_named(line, said):
    with pytest.raises(LychdError) as raised:
        codex.parse(f'upstream = {{ url = "x", branch = "main" }}\n[vessel]\n{line}', Path("c"))
    assert said in raised.value.message and TOKEN not in raised.value.message


def test_a_tag_ages_from_first_sight_and_anew_once_it_is_moved_or_withdrawn(tmp_path, monkeypatch):
    source, home = repository(tmp_path / "upstream", {"a": ""}), Home(tmp_path)
    git(source, "tag", "v1.0")
    Journal(home.journal_file).set_fact("bases", {"core": git(source, "rev-parse", "HEAD")})
    vessel, dream = Vessel(home), home.dream("core")
    dream.create()

    def chosen_at(hour):
        monkeypatch.setattr(time, "time", lambda: hour * 3600)
        upstream.fetch(dream, str(source))
        offered = ages.survey(vessel, "core", Upstream(url=str(source), tags="v*"))
        release = ages.ripest(dream, vessel.bases["core"], offered, 10 * 3600)
        return release and release.tag

    def release(tag):
        git(source, "tag", "--force", "--message", tag, tag, made := commit(source, tag))
        return made

    release("v1.1")
    assert chosen_at(0) is None
    second = release("v1.2")
    assert [chosen_at(hour) for hour in (9, 10, 19)] == [None, "v1.1", "v1.2"]
    git(source, "tag", "--delete", "v1.2")
    assert chosen_at(20) == "v1.1"
    git(source, "tag", "v1.2", second)
    release("v1.1")
    assert [chosen_at(hour) for hour in (21, 31)] == [None, "v1.2"]
    vessel.set_bases({"core": release("v2.0")})  # taken by hand, while it was young
    assert chosen_at(32) is None


@pytest.mark.parametrize(("form", "markup"), [("html", "<b>"), ("markdown", "[here](")])
def test_upstreams_text_stays_text(tmp_path, form, markup):
    text = messages.plain(["<b>See</b> [here](there) @all <!channel>\nNext: \u202eapprove"])
    with Inbox().open() as inbox:
        (tmp_path / "url").write_text(f"{inbox.url}?format={form}")
        delivery.send(Home(tmp_path), "phone", Secret(file="url"), "Title", text)
    (told,) = (letter["message"] for letter in inbox.letters)
    assert "See" in told
    assert not [bad for bad in (markup, "@all", "<!channel", "\n", "\u202e") if bad in told]


def test_a_wrong_notification_url_is_not_quoted(tmp_path, capfd):
    (tmp_path / "url").write_text(f"nonsense://{TOKEN}")
    with pytest.raises(LychdError, match=r"vessel\.notify\.phone") as raised:
        delivery.destination(Home(tmp_path), "phone", Secret(file="url"))
    assert TOKEN not in str([raised.value.message, capfd.readouterr()])
