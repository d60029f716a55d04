"""No acknowledged write is destroyed."""

import re
from pathlib import Path

import pytest

from clusters import DATABASES, site_on
from sites import ADD_COLOUR, DIES_LIVE, ONE_WAY, at_boot

RUN_WITH_MIGRATION = "python migrate.py && python shop.py"
# Takes one write, as only the live body can, and then dies.
WRITES_THEN_DIES = at_boot(
    "LIVE and connect().thing.executescript(\"INSERT INTO items (name) VALUES ('late')\")"
    " and os._exit(1)"
)


@pytest.fixture(params=DATABASES)
def site(request, tmp_path):
    yield from site_on(request.param, tmp_path)


def displaced_items(site, record):
    (folder,) = record["displaced"]
    return [name for (name,) in site.saved_sql("SELECT name FROM items ORDER BY id", Path(folder))]


def test_without_a_migration_only_the_code_goes_back(shop):
    shop.release()
    with shop.writer() as acknowledged:
        shop.promote()
        record = shop.lychd("rollback")["record"]

    assert record["way_back"] == "code"
    assert acknowledged and set(acknowledged) <= set(shop.get()["items"])


def test_the_save_point_holds_what_was_written_while_consent_was_awaited(shop):
    shop.release({"migrations/2.sql": ONE_WAY, "shop.py": DIES_LIVE})
    shop.candidate()
    shop.post("pear")

    result = shop.lychd("approve", code=5)

    assert (result["record"]["way_back"], result["record"]["displaced"]) == ("save-point", [])
    assert shop.get() == {"version": "1", "greeting": "hello", "items": ["apple", "pear"]}
    assert shop.columns() == ["id", "name"]


def test_a_downgrade_keeps_the_writes_since_two_migrations(shop):
    with shop.writer() as acknowledged:
        shop.release({"migrations/2.sql": ADD_COLOUR})
        assert shop.promote()["rehearsal"]["reversible"]
        shop.release({"migrations/3.sql": ADD_COLOUR.replace("colour", "size")})
        shop.promote()
        shop.post("pear")
        record = shop.lychd("rollback", 1)["record"]

    assert (record["way_back"], shop.columns()) == ("downgrade", ["id", "name"])
    assert {"apple", "pear", *acknowledged} <= set(shop.get()["items"])
    assert "pear" in displaced_items(shop, record)


def test_a_rollback_by_hand_stops_rather_than_displace_writes(shop):
    shop.release({"migrations/2.sql": ONE_WAY})
    assert "no_way_back" in shop.promote()["rehearsal"]["irreversible_because"]
    shop.post("pear")

    assert "items has 2 rows, and had 1" in shop.text("rollback", code=1)
    assert shop.get()["version"] == "2"

    record = shop.lychd("rollback", "--displace")["record"]
    shop.lychd("gc")
    assert shop.get()["items"] == ["apple"]
    assert displaced_items(shop, record) == ["apple", "pear"]


@pytest.mark.parametrize(
    ("migration", "way", "items"),
    [(ADD_COLOUR, "downgrade", ["apple", "late"]), (ONE_WAY, "displace", ["apple"])],
    ids=["reversible", "one-way"],
)
def test_what_a_failed_generation_wrote_is_kept(shop, migration, way, items):
    shop.release({"migrations/2.sql": migration, "shop.py": WRITES_THEN_DIES})
    shop.candidate()

    result = shop.lychd("approve", code=5)

    assert (result["record"]["way_back"], shop.get()["items"]) == (way, items)
    assert displaced_items(shop, result["record"]) == ["apple", "late"]
    assert result["record"]["displaced"][0] in result["notice"]


def test_a_migration_that_fails_half_way_is_undone(shop):
    unique = (
        "ALTER TABLE items ADD colour TEXT; CREATE UNIQUE INDEX once ON items (name)\n-- down\n"
    )
    shop.release({"migrations/2.sql": unique})
    shop.candidate()
    shop.post("apple")  # which the rehearsal could not foresee

    result = shop.lychd("approve", code=5)

    assert re.search("UNIQUE constraint failed|UniqueViolation", result["record"]["trace"])
    assert (shop.columns(), shop.get()["items"]) == (["id", "name"], ["apple", "apple"])


@pytest.mark.slow
def test_a_migration_at_boot_is_observed_even_if_it_changes_only_rows(site):
    site.start(phylactery={"migrate": None, "downgrade": None}, body={"run": RUN_WITH_MIGRATION})
    site.post("apple")
    upper = "UPDATE items SET name = upper(name)"
    site.release({"shop.py": at_boot(f"connect().thing.executescript('{upper}')")})

    record = site.promote()

    assert record["rehearsal"]["rewritten"] == [f"{site.store}: items"]
    assert "it migrates the data" in record["needs_consent"]
    assert "would displace" in site.text("rollback", code=1)


def test_rehearsal_shows_lost_rows_and_distrusts_a_downgrade_that_misses_them(shop):
    shop.release({"migrations/2.sql": "DELETE FROM items\n-- down\n"})

    text = shop.text("evolve", code=3)

    assert f"{shop.store}: items: 1 -> 0 rows (1 LOST)" in text
    assert "does not bring back the rows" in text
    assert shop.get()["items"] == ["apple"]


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)  # a body cannot reach a server's files
def test_a_database_that_the_new_generation_wrecks_is_replaced_and_kept(shop):
    wreck = "LIVE and (open('shop.db', 'r+b').write(b'SQLite format 3\\0' + b'x' * 999), 1 / 0)"
    shop.release({"shop.py": at_boot(wreck)})
    shop.candidate()

    record = shop.lychd("approve", code=5)["record"]

    assert (record["way_back"], shop.get()["items"]) == ("displace", ["apple"])
    assert b"xxx" in next(Path(record["displaced"][0]).rglob("*shop.db")).read_bytes()


@pytest.mark.slow
def test_a_state_file_that_is_migrated_by_renaming_is_rehearsed_and_restored(site):
    def saving(text):
        return f"[Path('new').write_text({text}), os.replace('new', 'state.json')]"

    site.start(phylactery={"also": ["state.json"]})
    site.get(saving("'old format'"))
    convert = saving("open('state.json').read().replace('old', 'new')")
    site.release({"shop.py": [DIES_LIVE, at_boot(convert)]})

    assert site.candidate()["rehearsal"]["rewritten"] == ["state.json"]
    site.lychd("approve", code=5)
    assert site.get("open('state.json').read()") == "old format"


def test_a_migration_or_a_boot_that_fails_on_the_copy_is_rejected_before_any_downtime(shop):
    shop.get("globals().update(MARK='same process')")
    shop.release({"migrations/2.sql": "CREATE TABLE items (id INTEGER)\n-- down\n"})
    assert re.search('items"? already exists', shop.rejection()["reason"])

    shop.release({"migrations/2.sql": None, "shop.py": at_boot("import absent")})
    assert "No module named 'absent'" in shop.rejection()["reason"]

    assert shop.get("MARK") == "same process"
