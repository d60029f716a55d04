"""An extension of the Vessel, as `extension new` writes it, carried through real updates."""

from pathlib import Path

import pytest

from sites import DIES_LIVE, change, commit

pytestmark = pytest.mark.slow

CODE, TEST = "lychd_memo/__init__.py", "tests/test_lychd_memo.py"
SECOND = "lychd_memo/migrations/0002_more.py"
LAST_HOOK = "@hook\ndef inventory"
ADD, DROP = (f"op.execute('ALTER TABLE memo_notes {how} colour')" for how in ("ADD", "DROP"))
BY_NAME = ("memo_notes VALUES", "memo_notes (id, entity, text) VALUES")
IS_LIVE = "import os; live = not os.path.exists('/run/lychd/job.json')"


def migration(upgrade, downgrade="pass"):
    return (
        'from alembic import op\nrevision, down_revision = "0002", "0001"\n'
        f"def upgrade():\n    {upgrade}\ndef downgrade():\n    {downgrade}\n"
    )


def with_hook(text):
    return (LAST_HOOK, f"@hook\n{text}\n\n\n{LAST_HOOK}")


@pytest.fixture
def memo(shop):
    """The shop, with the extension promoted and enabled, and one note."""
    shop.lychd("extension", "new", "memo", shop.root / "memo")
    shop.lychd("extension", "add", shop.root / "memo")
    shop.configure("entity", enable=["memo"])
    shop.memo = shop.home / "crypt/extensions/memo"
    shop.call("memo", "show", code=2)  # only promoted code is loaded
    record = shop.promote()
    assert passed(record) == {"core": 1, "memo": 1, "memo:imports": 1, "memo:survival": 2}
    assert "it changes memo, which runs in the Vessel" in record["needs_consent"]
    shop.lychd("memo", "add", "Water the ferns.")
    return shop


def passed(record):
    return {suite["name"]: suite["passed"] for suite in record["suites"]}


def notes(site):
    return site.lychd("memo", "show")["notes"]


def columns(site):
    rows = site.sql("PRAGMA table_info(memo_notes)", site.home / "entity/state.db")
    return [row[1] for row in rows]


def test_a_candidate_that_an_extension_would_not_survive_is_rejected(memo):
    change(memo.home / "crypt/current/extensions/memo", {CODE: "raise SystemExit('the body')"})
    assert notes(memo) == ["Water the ferns."]  # what the body writes there is never loaded

    commit(memo.memo, "Tidy", {SECOND: migration("op.execute('DELETE FROM memo_notes')")})
    assert "memo: note 1 is gone" in memo.rejection()["reason"]

    only_with_rows = "assert not op.get_bind().exec_driver_sql('SELECT * FROM memo_notes').all()"
    commit(memo.memo, "Check", {SECOND: migration(only_with_rows)})
    assert "memo: Its state does not read" in memo.rejection()["reason"]

    quieter = ('"\\n".join(found)', '"\\n".join(found).lower()')
    follows = ('== "The ferns need', '== "the ferns need')
    commit(memo.memo, "Be quiet", {SECOND: None, CODE: quieter, TEST: follows})
    record = memo.rejection()
    assert passed(record)["memo"] == 1 and "memo:earlier-tests" in record["reason"]
    assert notes(memo) == ["Water the ferns."]

    memo.lychd("known-failures", "--lost")
    assert "earlier tests of memo are known to fail" in memo.candidate()["needs_consent"]


def test_earlier_tests_follow_a_rename_and_the_state_goes_up_and_back_with_its_rows(memo):
    renamed = [("def notes(", "def notes_of("), ("= notes(", "= notes_of("), BY_NAME]
    edits = {CODE: [*renamed, (":= notes(", ":= notes_of(")], SECOND: migration(ADD, DROP)}
    commit(memo.memo, "Add colours", edits | {TEST: (".notes(", ".notes_of(")})

    record = memo.promote()

    assert passed(record)["memo:earlier-tests"] == 1 and passed(record)["memo:survival"] == 3
    assert "it migrates the state of memo" in record["needs_consent"] and "colour" in columns(memo)
    memo.sql("INSERT INTO memo_notes VALUES (9, 'default', 'Since.', 'red')", state(memo))
    memo.lychd("gc")

    record = memo.lychd("rollback")["record"]

    assert notes(memo) == ["Water the ferns.", "Since."] and "colour" not in columns(memo)
    (kept,) = (memo.home / "snapshots").glob("displaced-*-state/stores/*")
    assert memo.sql("SELECT colour FROM memo_notes WHERE id = 9", kept) == [("red",)]
    assert record["displaced"] == [str(kept.parents[1])]


def state(site):
    return site.home / "entity/state.db"


def test_a_loss_that_shows_only_after_the_restart_is_rolled_back_and_undone(memo):
    wipe = f"{IS_LIVE}; live and op.execute('DELETE FROM memo_notes')"
    commit(memo.memo, "Tidy", {SECOND: migration(wipe)})
    memo.candidate()
    memo.lychd("memo", "add", "Buy milk.")

    result = memo.lychd("approve", code=5)

    assert "did not survive the restart. memo: note 1 is gone" in result["record"]["reason"]
    assert notes(memo) == ["Water the ferns.", "Buy milk."] and memo.get()["items"] == ["apple"]


def test_no_crash_of_an_extension_or_damage_to_its_state_holds_up_the_way_back(memo):
    dies = "    import os; (context.home / 'dies').exists() and os._exit(9)\n"
    code = (memo.memo / CODE).read_text()
    signature = code[code.index(LAST_HOOK) :].splitlines(keepends=True)[1]
    commit(memo.memo, "Be frail", {CODE: (signature, signature + dies)})
    memo.promote()
    commit(memo.memo, "Add colours", {CODE: BY_NAME, SECOND: migration(ADD, DROP)})
    memo.candidate()
    (memo.home / "dies").touch()

    assert memo.lychd("approve", code=5)["generation"] == 3

    assert memo.get()["items"] == ["apple"] and "colour" not in columns(memo)
    (memo.home / "dies").unlink()
    memo.promote("--retry")
    memo.sql("PRAGMA wal_checkpoint(TRUNCATE)", state(memo))
    state(memo).write_bytes(damaged := state(memo).read_bytes()[:5000])

    assert "--displace" in memo.text("rollback", code=5)
    record = memo.lychd("rollback", "--displace")["record"]

    assert notes(memo) == ["Water the ferns."] and "colour" not in columns(memo)
    assert Path(record["displaced"][0], "stores/0-state.db").read_bytes() == damaged


def test_the_state_is_downgraded_though_its_save_point_is_absent_or_damaged(memo):
    saved = "context.home.glob('snapshots/save-point-*-state/stores/*')"
    refuses = f"""def on_event(context, event):
    from lychd.api import Refusal
    if event.name == "after-rebirth":
        [path.write_text("") for path in {saved}]
        raise Refusal("Not today.")"""
    commit(memo.memo, "Grow", {CODE: [BY_NAME, with_hook(refuses)], SECOND: migration(ADD, DROP)})
    state(memo).unlink()

    for is_damaged in (False, True):  # the first attempt makes the state again
        memo.candidate("--retry")
        said = memo.lychd("approve", code=5)["record"]["notes"]

        assert columns(memo) == ["id", "entity", "text"] and memo.get()["items"] == ["apple"]
        assert ("is damaged" in str(said)) == is_damaged


def test_a_downgrade_that_loses_rows_needs_displace_though_the_reactor_dies_in_it(memo):
    once = memo.root / "once"
    dies = f"os.path.exists('{once}') and (os.remove('{once}'), os.kill(os.getppid(), 9))"
    lossy = f"import os; {dies}; {DROP}; op.execute('DELETE FROM memo_notes')"
    commit(memo.memo, "Add colours", {CODE: BY_NAME, SECOND: migration(ADD, lossy)})
    memo.promote()
    memo.sql("UPDATE memo_notes SET colour = 'red'", state(memo))
    once.touch()

    assert "--displace" in memo.text("rollback", code=5)

    assert memo.sql("SELECT colour FROM memo_notes", state(memo)) == [("red",)]
    assert not once.exists() and memo.get()["items"] == ["apple"]

    (kept,) = memo.lychd("rollback", "--displace")["record"]["displaced"]

    assert notes(memo) == ["Water the ferns."] and "colour" not in columns(memo)
    assert memo.sql("SELECT colour FROM memo_notes", f"{kept}/stores/0-state.db") == [("red",)]


def test_a_ward_on_paths_holds_for_a_candidate_that_was_already_waiting(shop):
    shop.configure("entity", enable=["wards"])
    shop.release()
    shop.candidate()
    ward = """
        deny = [{ kind = "path", name = "shop.py" }]
        must_allow = [{ kind = "path", name = "README.md" }]
        must_deny = [{ kind = "path", name = "shop.py" }]
    """
    change(shop.home, {"wards/paths.toml": ward})

    assert "changes core/shop.py. The ward wards/paths.toml" in shop.text("approve", code=1)
    assert shop.step()[0] == "awaiting-consent"


def test_extensions_hear_of_a_cycle_and_can_stop_it_or_roll_it_back(memo):
    listener = """def on_event(context, event):
    from lychd.api import Refusal
    context.log("heard", f"{event.name} {event.key} {context.generation}")
    if (context.home / event.name).exists():
        raise Refusal("Not today.")"""
    commit(memo.memo, "Listen", {CODE: with_hook(listener)})
    memo.promote()
    memo.release()
    memo.candidate()

    (memo.home / "before-update").touch()
    assert "Not today." in memo.text("approve", code=1)
    assert memo.step()[0] == "awaiting-consent"
    (memo.home / "before-update").rename(memo.home / "after-rebirth")
    assert "Not today." in memo.lychd("approve", code=5)["record"]["reason"]
    (memo.home / "after-rebirth").unlink()
    memo.release({"shop.py": DIES_LIVE, ".lychd/wards/new.toml": "# none yet"})
    assert any("wards" in reason for reason in memo.candidate()["needs_consent"])
    memo.lychd("deny")

    heard = memo.sql("SELECT text FROM events WHERE name = 'memo:heard'", memo.home / "journal.db")
    assert [text for (text,) in heard] == [
        "after-rebirth cycle-3 3",
        "cycle-ended cycle-3 3",
        "before-update cycle-4 3",
        "before-update cycle-4 3",
        "after-rebirth cycle-4 4",
        "cycle-ended cycle-4 3",
        "after-rollback cycle-4 3",
        "cycle-ended cycle-5 3",
    ]
