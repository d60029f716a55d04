"""The extension host, with extensions that are written here."""

import importlib
import shutil
import sqlite3
import sys
import textwrap
import threading
import uuid

import pytest

from lychd.api import Effect, Event, LychdError, Refusal
from lychd.api.testing import TrialHome
from lychd.entity.host import Host

HEAD = "from lychd.api import *\nheard = []\n"
DIARY = """
    @hook
    def apply(db, entry):
        db.execute("INSERT INTO diary VALUES (?, ?)", (entry.data["thread"], entry.data["text"]))

    @hook
    def forget(db, entity, thread):
        db.execute("DELETE FROM diary WHERE thread = coalesce(?, thread)", [thread])

    @hook
    def answered(request):
        heard.append(request.state)
"""
LISTENS = "@hook\ndef on_event(event): heard.append(event.name)"
ASKS = "@hook\ndef guard(effect): return Verdict('ask', 'It costs money.')"
TOOL = Effect("tool", "default", "pay", {"amount": 5}, "main")


def migration(number, upgrade):
    before = repr(str(number - 1)) if number > 1 else None
    return (
        f"from alembic import op\nrevision, down_revision = '{number}', {before}\n"
        f"def upgrade():\n    {upgrade}\n"
    )


@pytest.fixture
def hosting(tmp_path, monkeypatch):
    """Makes a home that enables these extensions, each given as the text of its module."""
    monkeypatch.syspath_prepend(tmp_path)

    def make(**sources):
        modules = {}
        for name, source in sources.items():
            package = tmp_path / f"{name}_{uuid.uuid4().hex}"
            (package / "migrations").mkdir(parents=True)
            (package / "__init__.py").write_text(HEAD + textwrap.dedent(source))
            if name == "diary":
                table = "op.execute('CREATE TABLE diary (thread, text NOT NULL)')"
                (package / "migrations/1.py").write_text(migration(1, table))
            modules[name] = type(sys)(package.name)
        importlib.invalidate_caches()
        home = TrialHome(tmp_path / "home", [*sources], modules=modules)
        home.heard = lambda name: sys.modules[modules[name].__name__].heard
        home.package = lambda name: tmp_path / modules[name].__name__
        return home

    return make


def anew(home):
    """As another process would find it."""
    host = Host(home.host.home)
    host.found = home.host.found
    return host


def diary(context):
    return [row["text"] for row in context.reading().execute("SELECT text FROM diary")]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import no_such_thing", "No module named 'no_such_thing'"),
        ("raise SystemExit(3)", "SystemExit"),
        ("@hook\ndef on_evnet(event): pass", "on_evnet"),
        ("@hook\ndef on_event(event): 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_failing_extension_is_named_once_and_the_others_go_on(hosting, source, said):
    home = hosting(bad=source, good=LISTENS)

    home.emit(Event("waking"))
    home.emit(Event("sleep"))

    assert home.heard("good") == ["waking", "sleep"]
    (fault,) = (event["text"] for event in home.host.journal.events())
    assert "extension bad" in fault and said in fault


def test_only_a_refusal_stops_an_event(hosting):
    home = hosting(strict="@hook\ndef on_event(): raise Refusal('Not now.')")
    with pytest.raises(Refusal, match="Not now"):
        home.emit(Event("before-update"))


def test_a_refusal_that_can_stop_nothing_keeps_no_other_extension_from_its_turn(hosting):
    refuses = "@hook\ndef {}(): raise Refusal('A ward denied my call.')\n".format
    home = hosting(
        strict="".join(map(refuses, ("on_event", "tick", "answered"))),
        good=f"{LISTENS}\n@hook\ndef tick(): heard.append('tick')",
    )

    home.answer(home.context("strict").ask("key", "default", "May I?").id, approved=True)
    home.tick()
    home.emit(Event("after-rollback"))

    assert home.heard("good") == ["tick", "after-rollback"]
    assert "A ward denied my call" in home.host.faults["strict"]


def test_an_extension_that_is_not_enabled_hears_and_guards_nothing(hosting):
    home = hosting(one=LISTENS, other=ASKS)
    (home.root / "codex.toml").unlink()
    host = anew(home)
    host.load("one")

    host.emit(Event("waking"))

    assert host.permit(TOOL).decision == "allow" and home.heard("one") == []


@pytest.mark.parametrize(
    "source",
    [
        "@hook\ndef guard(effect): 1 / 0",
        "@hook\ndef guard(effect): return True",
        "@hook\ndef guard(effect): return Verdict('fine')",
        "import no_such_thing",
    ],
)
def test_a_failing_ward_denies(hosting, source):
    verdict = hosting(ward=source, other=ASKS).host.permit(TOOL)
    assert verdict.decision == "deny" and "extension ward" in verdict.reason


def test_an_extension_that_guarded_nothing_does_not_deny_once_it_breaks(hosting):
    assert hosting(one=LISTENS).host.permit(TOOL).decision == "allow"
    assert hosting(one="import no_such_thing").host.permit(TOOL).decision == "allow"


def test_consent_holds_once_and_for_the_very_effect(hosting):
    home = hosting(ward=ASKS)
    asked = home.host.permit(TOOL)
    assert (asked.decision, home.host.permit(TOOL).request) == ("ask", "r1")
    assert "It costs money." in home.run("status") and '"amount": 5' in home.run("show", "r1")

    assert home.json("approve", "r1")["outcome"] == "approved"

    assert home.host.permit(Effect("tool", "default", "pay", {"amount": 6})).request == "r2"
    assert home.host.permit(TOOL).decision == "allow"
    assert home.host.permit(TOOL).request == "r3"
    assert "it is approved" in home.run("deny", "r1", code=1)


def test_a_held_effect_goes_on_as_soon_as_the_magus_answers(hosting):
    home = hosting(ward=ASKS)
    home.host.permit(TOOL)
    threading.Timer(0.2, anew(home).answer, ["r1"], {"approved": False, "reason": "No."}).start()

    verdict = home.host.permit(TOOL, wait=60)

    assert (verdict.decision, verdict.reason) == ("deny", "The Magus denied r1. No.")


def test_an_answer_reaches_its_extension_though_the_command_died(hosting):
    from lychd.entity import requests

    home = hosting(diary=DIARY)
    request = home.context("diary").ask("key", "default", "May I?")
    requests.answer(home.host.journal, request.id, approved=True, reason="")

    home.tick()
    home.tick()

    assert home.heard("diary") == ["approved"]


def test_no_restore_loses_what_was_kept_or_brings_back_what_was_forgotten(hosting):
    home = hosting(diary=DIARY)
    context = home.context("diary")
    with context.writing() as db:
        db.execute("INSERT INTO diary VALUES ('private', 'a confession'), ('other', 'rain')")
    saved = home.save()
    context.keep("line", {"thread": "other", "text": "sun"})
    context.forget("default", "private")
    assert not any(b"confession" in path.read_bytes() for path in home.root.glob("entity/*"))

    home.restore(saved)
    assert diary(context) == ["rain", "sun"]

    home.host.close()
    shutil.copy(saved, home.host.state.path)  # as an operator would, by hand
    assert diary(anew(home).context("diary")) == ["rain", "sun"]


def test_nothing_is_passed_over_after_the_journal_was_put_back_by_hand(hosting):
    home = hosting(diary=DIARY)
    for text in ("rain", "a confession"):
        home.context("diary").keep("line", {"thread": text, "text": text})
    home.host.journal.sql("DELETE FROM entries")  # as in a copy from before them

    home.context("diary").keep("line", {"thread": "other", "text": "sun"})
    home.context("diary").forget("default", "a confession")

    assert diary(home.context("diary")) == ["rain", "sun"]


def test_a_damaged_state_is_named_and_once_moved_away_is_made_again_from_the_journal(hosting):
    home = hosting(diary=DIARY)
    home.context("diary").keep("line", {"thread": "main", "text": "sun"})
    home.host.close()
    (path := home.host.state.path).write_text("no database" * 100)

    with pytest.raises(LychdError, match=r"state\.db is damaged"):
        diary(home.context("diary"))
    path.rename(home.root / "damaged.db")

    assert diary(home.context("diary")) == ["sun"]


def test_forgetting_empties_and_withdraws_the_requests_that_quote_the_thread(hosting):
    home = hosting(ward=ASKS)
    home.host.permit(Effect("text", "default", details={"text": "a confession"}, thread="private"))
    home.host.permit(TOOL)

    home.context("ward").forget("default", "private")

    assert [request.id for request in home.context("ward").waiting()] == ["r2"]
    assert not any(b"confession" in path.read_bytes() for path in home.root.glob("journal.db*"))


def test_what_apply_refuses_is_not_kept(hosting):
    context = hosting(diary=DIARY).context("diary")
    with pytest.raises(sqlite3.IntegrityError):
        context.keep("line", {"thread": "main", "text": None})
    context.keep("line", {"thread": "main", "text": "sun"})
    assert diary(context) == ["sun"]


def test_many_writers_apply_each_entry_once(hosting):
    home = hosting(diary=DIARY)

    def write(number):
        context = anew(home).context("diary")
        for line in range(5):
            context.keep("line", {"thread": "main", "text": f"{number}.{line}"})

    threads = [threading.Thread(target=write, args=[number]) for number in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]

    assert sorted(diary(home.context("diary"))) == [f"{n}.{k}" for n in range(4) for k in range(5)]


def test_a_migration_that_fails_half_way_leaves_the_state_as_it_was(hosting):
    home = hosting(diary=DIARY)
    home.context("diary").keep("line", {"thread": "main", "text": "sun"})
    script = home.package("diary") / "migrations/2.py"
    script.write_text(migration(2, "op.drop_table('diary'); 1 / 0"))

    with pytest.raises(ZeroDivisionError):
        anew(home).context("diary").reading()

    assert diary(home.context("diary")) == ["sun"]


def test_commands_need_to_be_told_which_of_several_entities(tmp_path):
    context = TrialHome(tmp_path, entities=["north", "south"]).context("scaffold")
    with pytest.raises(LychdError, match="There are north, south"):
        context.entity()
    assert context.entity("south") == "south"


def test_the_list_names_an_enabled_extension_that_is_not_there(tmp_path):
    said = TrialHome(tmp_path, ["wards", "wrads"]).run("extension", "list")
    assert "wards: enabled in the Vessel\n" in said and "ceremonies, " in said
    assert "FAILING. The extension wrads does not load: it is not installed" in said
