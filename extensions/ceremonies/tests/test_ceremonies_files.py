"""What a file may say, and when its schedule comes due."""

from datetime import datetime

import pytest

import lychd_ceremonies
from lychd.api import Candidate, LychdError
from lychd.api.testing import TrialHome
from lychd_ceremonies import catalog, runs, schedules
from lychd_ceremonies.declaration import read

STEPS = '\nsteps = [{ call = "scaffold.read", arguments = { block = "notes" } }]'


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('on = "before_update"' + STEPS, "must be one of waking"),
        ('schedule = "daily"' + STEPS, "cron schedule"),
        ('timezone = "Europe"' + STEPS, "time zone"),
        ("timeout = 5" + STEPS, "with a unit"),
        ('on = "waking"\nfailure = "block"' + STEPS, "can block"),
        ('on = "after-rebirth"\nfailure = "block"\nsteps = [{ confirm = "?" }]', "cannot wait"),
        ("when = { knid = 1 }" + STEPS, "`knid`"),
        ('steps = [{ ask = "{{ b }}" }, { name = "b", ask = "?" }]', "step 1 uses `b`"),
        ('steps = [{ ask = "?", write = "b" }]', "exactly one"),
        ('steps = [{ ask = "?", append = true }]', "cannot have `append`"),
        ('steps = [{ write = "b" }]', "must have `text`"),
        ('steps = [{ name = "cycle", ask = "?" }]', "is taken"),
        ("", "`steps` is missing"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(text, said):
    with pytest.raises(LychdError) as caught:
        read(text, "mine.toml")
    assert said in caught.value.message and "mine.toml" in caught.value.message


class Clock:
    def __init__(self, root, text):
        self.file = root / "ceremonies" / "timed.toml"
        self.file.parent.mkdir()
        self.file.write_text(text)
        self.home = TrialHome(root, ["ceremonies"])
        self.context = self.home.context("ceremonies")

    def at(self, *moments):
        """The record after a tick at each of these times, in UTC."""
        for moment in moments:
            now = datetime.fromisoformat(f"2030-{moment}Z").timestamp()
            schedules.tick(self.context, catalog.load(self.context), now)
        found = runs.select(self.context.reading(), "1 ORDER BY number")
        return [f"{run.key[5:16]} {run.state}" for run in found]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("once", ["01-03T18:00 missed", "01-04T18:00 done"]),
        ("skip", ["01-04T18:00 missed"]),
        ("all", ["01-02T18:00 done", "01-03T18:00 done", "01-04T18:00 done"]),
    ],
)
def test_missed_runs(tmp_path, rule, expected):
    clock = Clock(tmp_path, f'schedule="0 3 * * *"\ntimezone="Asia/Tokyo"\nmissed="{rule}"{STEPS}')
    assert clock.at("01-01T12:00", "01-01T17:59:59") == []
    saved = clock.home.save()
    assert clock.at("01-01T18:00", "01-01T18:00:05") == ["01-01T18:00 done"]
    assert clock.at("01-05T09:00")[1:] == expected
    clock.home.restore(saved)
    assert clock.at("01-02T19:00", "01-05T09:01")[1:] == expected  # a clock that went back, too


def test_once_on_each_night_that_the_clocks_change(tmp_path):
    clock = Clock(tmp_path, f'schedule = "30 2 * * *"\ntimezone = "Europe/Berlin"{STEPS}')
    hours = ("00:00", "00:31", "01:01", "01:31", "02:31")
    assert clock.at(*(f"03-31T{hour}" for hour in hours)) == ["03-31T01:00 done"]
    before = len(clock.at("10-26T12:00"))
    assert clock.at(*(f"10-27T{hour}" for hour in hours))[before:] == ["10-27T00:30 done"]


def test_runs_do_not_pile_up_and_a_new_schedule_has_missed_nothing(tmp_path):
    text = 'schedule = "0 * * * *"\ntimezone = "UTC"\nsteps = [{ confirm = "?" }]'
    clock = Clock(tmp_path, text)
    assert clock.at("01-01T00:30", "01-01T01:00", "01-01T02:00") == ["01-01T01:00 waiting"]
    clock.home.answer(clock.context.waiting()[0].id, approved=True)
    clock.file.write_text(text.replace("0 *", "5 *"))
    assert clock.at("01-01T09:30", "01-01T09:31") == ["01-01T01:00 done"]


def test_an_update_that_breaks_or_adds_a_ceremony(tmp_path):
    context = TrialHome(tmp_path, ["ceremonies"]).context("ceremonies")

    def weights(**files):
        shipped = {f"core/.lychd/ceremonies/{name}.toml": text for name, text in files.items()}
        candidate = Candidate(1, {}, {}, lambda kind: shipped, lambda question: None)
        return [one.weight for one in lychd_ceremonies.check_candidate(context, candidate)]

    assert weights() == []
    assert weights(new="steps = ") == ["reject"]
    assert weights(new=STEPS, handoff='on = "before-update"' + STEPS) == ["consent", "consent"]
