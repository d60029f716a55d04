"""Describing, saving and restoring a PostgreSQL database."""

import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import pytest

from clusters import PASSWORD, Cluster
from lychd_base.errors import LychdError
from lychd_snapshots.description import Unreadable
from lychd_snapshots.postgres import clones, dumps, likeness, programs, properties
from lychd_snapshots.snapshot import Snapshot
from lychd_snapshots.survey import rewritten, schema_changes, survey

pytestmark = pytest.mark.slow

NAME = 'Shop "é" 100%; --\''
RICH = """
    CREATE SCHEMA "Back office"; CREATE EXTENSION citext;
    CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE pair AS (a int, b text);
    CREATE TYPE span AS RANGE (subtype = float8);
    CREATE DOMAIN price AS numeric CHECK (VALUE BETWEEN 0 AND 9 AND VALUE <> 5);
    CREATE TABLE items (
        id serial PRIMARY KEY, name citext UNIQUE, mood mood, "50% ""off"" ?" json, cost price,
        size varchar(5) CHECK (size IN ('S', 'M')), twice int GENERATED ALWAYS AS (id * 2) STORED);
    CREATE TABLE "Back office".log (
        n int GENERATED ALWAYS AS IDENTITY, item int REFERENCES items, line text);
    CREATE TABLE days (day date PRIMARY KEY) PARTITION BY RANGE (day);
    CREATE TABLE days_2020 PARTITION OF days FOR VALUES FROM ('2020-01-01') TO ('2021-01-01');
    CREATE TABLE alembic_version (version_num text); CREATE SEQUENCE tickets;
    CREATE INDEX ON items (mood) WHERE size IN ('S', 'M');
    CREATE STATISTICS related ON mood, size FROM items;
    CREATE VIEW glad AS SELECT id FROM items WHERE mood = 'glad';
    CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM items;
    CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER touched BEFORE UPDATE ON items FOR EACH ROW EXECUTE FUNCTION touch();
    ALTER TABLE items ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON items USING (id < 9);
    GRANT SELECT ON items TO reader;
    ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO reader;
    INSERT INTO items (name, mood) VALUES ('apple', 'glad'), ('pear', NULL);
    INSERT INTO "Back office".log (item, line) VALUES (1, 'a'), (2, 'b');
    INSERT INTO days VALUES ('2020-02-02'); INSERT INTO alembic_version VALUES ('abc');
    SELECT lo_from_bytea(777, 'large')
"""
MIGRATION = """
    ALTER TABLE items ADD colour text; DELETE FROM "Back office".log; SELECT nextval('tickets');
    CREATE SCHEMA extra; CREATE TABLE extra.parts (item int REFERENCES items);
    CREATE EXTENSION hstore; CREATE TYPE shade AS ENUM ('dark'); SELECT lo_from_bytea(778, 'x');
    DROP VIEW glad; UPDATE alembic_version SET version_num = 'def'
"""
both_ways = pytest.mark.parametrize("clone", [True, False], ids=["clone", "dump"])


@pytest.fixture(scope="module")
def cluster():
    with closing(Cluster()) as made:
        made.add_role("keeper")
        made.add_role("reader")
        yield made


class Shop:
    """A database with one of everything, whose administrator has added an extension."""

    def __init__(self, cluster, folder):
        self.cluster, self.snapshot = cluster, Snapshot(folder / "save-point-1")
        self.server = cluster.server().beside(NAME)
        self.stores = {str(self.server.address): self.server}
        self.it = "DATABASE " + '"' + NAME.replace('"', '""') + '"'
        cluster.sql("ALTER ROLE keeper CREATEDB")
        cluster.sql(f"CREATE {self.it} OWNER keeper TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'")
        cluster.sql("CREATE EXTENSION pg_buffercache", NAME)
        self.sql(RICH)

    def sql(self, query):
        return self.cluster.sql(query, NAME, "keeper")

    def survey(self):
        return survey(self.stores)

    def properties(self):
        query = "SELECT encoding, datcollate FROM pg_database WHERE datname = %s"
        with self.server.beside("postgres").session() as session:
            return properties.read(session, NAME), session.execute(query, [NAME]).fetchall()


@pytest.fixture
def shop(cluster, tmp_path):
    yield Shop(cluster, tmp_path)
    for name in cluster.databases():
        cluster.sql('DROP DATABASE "{}" (FORCE)'.format(name.replace('"', '""')))


def test_each_kind_of_change_is_seen_and_named(shop):
    schema = {
        "ALTER TYPE mood ADD VALUE 'mad'": "type mood: enum ('sad', 'glad') -> ",
        "ALTER TYPE pair ADD ATTRIBUTE c int": "type pair",
        "ALTER DOMAIN price SET DEFAULT 1": "type price",
        "ALTER SEQUENCE tickets INCREMENT 2": "sequence tickets",
        "CREATE OR REPLACE VIEW glad AS SELECT id FROM items": "view glad",
        "CREATE EXTENSION hstore": "extension hstore",
        "CREATE SCHEMA extra": "schema extra",
        'ALTER TABLE "Back office".log ALTER line TYPE varchar(9)': '"Back office".log.line: text',
        "ALTER TABLE items ADD CHECK (id > 0)": "items CHECK (id > 0)",
        "CREATE UNIQUE INDEX ON items (size)": "items unique btree (size)",
        "ALTER TABLE items DISABLE TRIGGER touched": "trigger items.touched",
        "ALTER FUNCTION touch SECURITY DEFINER": "function touch()",
        "ALTER POLICY few ON items USING (true)": "policy items.few",
        "UPDATE alembic_version SET version_num = 'def'": "revision: abc -> def",
    }
    contents = {
        "UPDATE items SET mood = CASE id WHEN 2 THEN 'glad'::mood END": "items",
        "UPDATE \"Back office\".log SET line = translate(line, 'ab', 'ba')": '"Back office".log',
        "SELECT nextval('tickets')": "tickets",
        "INSERT INTO days VALUES ('2020-03-03')": "days",
        "CREATE TABLE days_rest PARTITION OF days DEFAULT": "days",
        "SELECT lo_put(777, 0, 'L')": "(large objects)",
        "REVOKE SELECT ON items FROM reader": "(grants)",
    }
    for statement, expected in (schema | contents).items():
        before = shop.survey()
        shop.sql(statement)
        after = shop.survey()
        changes, tables = schema_changes(before, after), rewritten(before, after)
        if statement in schema:
            assert len(changes) == 1 and expected in changes[0] and not tables, statement
        else:
            assert (changes, tables) == ([], {f"{shop.server.address}: {expected}"})

    shop.sql("UPDATE items SET name = name; CLUSTER items USING items_name_key; ANALYZE")
    shop.cluster.sql(f"ALTER {shop.it} SET DateStyle = German")
    assert shop.survey().fingerprint == after.fingerprint


@both_ways
def test_a_restore_brings_back_everything_and_keeps_what_surrounds_it(shop, clone):
    for statement in (
        "REVOKE ALL ON {} FROM PUBLIC; GRANT CONNECT ON {} TO reader WITH GRANT OPTION",
        "ALTER {} SET search_path = 'Back office', public; ALTER {} CONNECTION LIMIT 20",
        "ALTER ROLE keeper IN {} SET work_mem = '9MB'; COMMENT ON {} IS 'It''s \\ ours'",
    ):
        shop.cluster.sql(statement.replace("{}", shop.it))
    before, around = shop.survey(), shop.properties()
    assert not clones.obstacle(shop.server)
    dumps.require_restorable(shop.server)
    shop.snapshot.take(shop.stores, clone=clone)
    if not clone:
        shop.cluster.sql("ALTER ROLE keeper NOCREATEDB")
    shop.sql(MIGRATION)

    for _ in range(2):
        shop.snapshot.restore(shop.stores)
        assert schema_changes(before, shop.survey()) == []
        assert (shop.survey(), shop.properties()) == (before, around)

    assert survey(shop.snapshot.stores).fingerprint == before.fingerprint
    shop.snapshot.drop(shop.stores)
    assert shop.cluster.databases() == [NAME]


def test_a_role_that_owns_only_its_tables_restores_a_dump_in_place(shop):
    shop.cluster.sql(f"ALTER {shop.it} OWNER TO admin; GRANT CREATE ON {shop.it} TO keeper")
    shop.cluster.sql("GRANT ALL ON SCHEMA public TO keeper; CREATE SCHEMA theirs", NAME)
    before = shop.survey()
    shop.snapshot.take(shop.stores)
    shop.sql(MIGRATION)

    shop.snapshot.restore(shop.stores)

    assert shop.survey() == before


def test_a_likeness_does_without_a_locale_that_this_host_lacks(shop):
    shop.cluster.sql(f"ALTER {shop.it} SET search_path = 'Back office', public")
    shop.cluster.sql(f"ALTER {shop.it} SET app.key = 'hunter2'")
    like = likeness.read(shop.server).model_copy(update={"collate": "xx_XX.ISO-8859-1"})

    with shop.cluster.connect() as session:
        likeness.imitate(session, like, "twin", "copy")

    query = "SELECT current_setting('search_path'), current_setting('server_encoding')"
    assert shop.cluster.sql(query, "copy") == [('"Back office", public', "LATIN1")]
    assert "hunter2" not in like.model_dump_json()


def test_a_clone_is_closed_to_other_roles_and_no_file_has_the_password(shop):
    shop.snapshot.take(shop.stores, clone=True)
    (clone,) = shop.snapshot.clones.values()

    query = f"SELECT has_database_privilege('reader', '{clone}', 'CONNECT')"
    assert shop.cluster.sql(query) == [(False,)]
    assert not any(PASSWORD in path.read_text() for path in shop.snapshot.folder.rglob("*.json"))


@pytest.mark.parametrize("damage", ["changed", "dropped", "cut"])
def test_a_damaged_save_point_replaces_nothing(shop, damage):
    shop.snapshot.take(shop.stores, clone=damage != "cut")
    (saved,) = shop.snapshot.stores.values()
    shop.sql(MIGRATION)
    mine = shop.survey()
    if damage == "changed":
        shop.cluster.sql("UPDATE items SET name = 'plum' WHERE id = 1", saved.record.clone)
    elif damage == "dropped":
        shop.cluster.sql(f"DROP DATABASE {saved.record.clone}")
    else:
        saved.dump.write_bytes(saved.dump.read_bytes()[:-99])

    with pytest.raises(LychdError, match=r"damaged|missing from the server"):
        shop.snapshot.restore(shop.stores)
    assert shop.survey() == mine


def test_a_dump_that_cannot_be_restored_changes_nothing(shop):
    shop.cluster.sql("CREATE ROLE leaver")
    shop.sql("GRANT SELECT ON items TO leaver")
    shop.snapshot.take(shop.stores)
    shop.sql(f"{MIGRATION}; REVOKE ALL ON items FROM leaver")
    shop.cluster.sql("DROP ROLE leaver")
    mine = shop.survey()

    with pytest.raises(LychdError, match='role "leaver" does not exist'):  # at the very end
        shop.snapshot.restore(shop.stores)
    assert shop.survey() == mine

    shop.cluster.sql("CREATE ROLE leaver; CREATE VIEW theirs AS SELECT 1", NAME)
    with pytest.raises(LychdError, match=r"does not own .*VIEW public theirs admin"):
        shop.snapshot.restore(shop.stores)
    assert shop.cluster.sql("SELECT * FROM theirs", NAME) == [(1,)]


def test_a_database_with_a_damaged_file_is_set_aside_and_replaced(shop, tmp_path):
    before = shop.survey()
    shop.snapshot.take(shop.stores, clone=True)
    shop.sql("CREATE TABLE wrecked AS SELECT 1 AS n")
    ((file,),) = shop.sql("SELECT pg_relation_filepath('wrecked')")
    with (shop.cluster.data / file).open("ab") as table:
        table.write(b"x" * 8192)
    with pytest.raises(Unreadable):
        shop.survey()

    (aside := Snapshot(tmp_path / "displaced-1")).take(shop.stores, clone=True, salvage=True)
    shop.snapshot.restore(shop.stores)

    assert shop.survey() == before
    assert shop.cluster.sql("SELECT n FROM wrecked LIMIT 1", *aside.clones.values()) == [(1,)]


# Dies just after it has sent its Nth statement that changes anything, without awaiting the answer.
CRASH = """
import os, sys, psycopg
from pathlib import Path
from lychd_snapshots.postgres import address, server
from lychd_snapshots.snapshot import Snapshot

url, name, folder, action, left = *sys.argv[1:5], int(sys.argv[5])
execute = psycopg.Connection.execute

def dying(self, query, *rest):
    global left
    if query.startswith(("CREATE", "DROP", "ALTER", "REVOKE", "COMMENT")):
        if not (left := left - 1):
            self.pgconn.send_query(query.encode())
            self.pgconn.flush()
            os._exit(9)
    return execute(self, query, *rest)

psycopg.Connection.execute = dying
live = server.Server(address.parse(url), os.environ["PASSWORD"]).beside(name)
stores, snapshot = {str(live.address): live}, Snapshot(Path(folder))
snapshot.take(stores, clone=True) if action == "take" else snapshot.restore(stores)
"""


@pytest.mark.parametrize("action", ["take", "restore"])
def test_a_crash_at_any_statement_leaves_old_or_new_and_nothing_behind(shop, action):
    old = shop.survey()
    for crash_at in range(1, 99):
        if action == "restore":
            shop.snapshot.exists() or shop.snapshot.take(shop.stores, clone=True)
            shop.sql(MIGRATION)
        new = shop.survey()
        argv = [shop.cluster.url(), NAME, shop.snapshot.folder, action, str(crash_at)]
        code = subprocess.call([sys.executable, "-c", CRASH, *argv], env={"PASSWORD": PASSWORD})
        if code == 0:
            break
        assert code == 9 and shop.survey() in (old, new)
        if action == "take":
            shop.snapshot.take(shop.stores, clone=True)
        else:
            shop.snapshot.restore(shop.stores)
        assert shop.survey() == old
        assert {*shop.cluster.databases()} == {NAME, *shop.snapshot.clones.values()}
        if action == "take":
            shop.snapshot.drop(shop.stores)
    assert 3 < crash_at < 98


def test_an_online_dump_and_its_description_are_of_one_instant(shop, monkeypatch):
    run = type(shop.server).run

    def after_a_write(*arguments):
        shop.sql("INSERT INTO days VALUES ('2020-05-05')")
        run(*arguments)

    monkeypatch.setattr(type(shop.server), "run", after_a_write)
    shop.snapshot.take(shop.stores)
    monkeypatch.undo()
    shop.snapshot.restore(shop.stores)

    assert shop.survey() == survey(shop.snapshot.stores)
    assert shop.sql("SELECT count(*) FROM days") == [(1,)]


@pytest.mark.parametrize(
    ("statement", "why"),
    [
        ("ALTER ROLE keeper NOCREATEDB", "may not create databases"),
        ("ALTER {} OWNER TO reader", "does not own"),
        ("ALTER ROLE reader IN {} SET work_mem = '9MB'", "permission denied"),
        ("ALTER {} SET log_statement = 'all'", "log_statement"),
    ],
)
def test_what_a_rename_would_lose_rules_it_out(shop, statement, why):
    shop.cluster.sql(statement.replace("{}", shop.it))

    assert why in clones.obstacle(shop.server)
    assert shop.cluster.databases() == [NAME]


def test_a_superuser_keeps_another_owner_and_the_settings_of_other_roles(shop):
    shop.cluster.sql(f"ALTER ROLE reader IN {shop.it} SET app.key = 'a, \"b\"'")
    admin = replace(shop.server.address, user="admin", host=str(shop.cluster.folder))
    stores = {str(admin): replace(shop.server, address=admin)}
    around = shop.properties()

    shop.snapshot.take(stores, clone=True)
    shop.snapshot.restore(stores)

    assert shop.properties() == around and around[0].owner == "keeper"


def test_a_missing_privilege_is_named(shop):
    shop.cluster.sql("CREATE TABLE theirs (n int)", NAME)
    with pytest.raises(LychdError, match=r"cannot read all of public\.theirs"):
        shop.snapshot.take(shop.stores)

    shop.cluster.sql("GRANT SELECT ON theirs TO keeper", NAME)
    with pytest.raises(LychdError, match=r"does not own .*TABLE public theirs admin"):
        dumps.require_restorable(shop.server)

    shop.sql("ALTER TABLE items FORCE ROW LEVEL SECURITY")
    with pytest.raises(LychdError, match=r"cannot read all of public\.items"):
        shop.snapshot.take(shop.stores)


def test_a_server_that_refuses_is_not_taken_for_an_absent_or_damaged_database(shop):
    assert not shop.server.beside("absent").exists()

    with pytest.raises(LychdError, match="password authentication failed") as caught:
        survey({"db": replace(shop.server, password="hunter2")})
    assert not isinstance(caught.value, Unreadable) and "hunter2" not in caught.value.message


def test_missing_programs_or_those_of_another_version_are_named(shop, tmp_path):
    with pytest.raises(LychdError, match="lacks pg_dump, pg_restore"):
        replace(shop.server, programs=tmp_path).program_folder()

    newer = shop.server.version() + 1
    with pytest.raises(LychdError, match=rf"PostgreSQL {newer} .* has version {newer - 1}"):
        programs.find(newer, shop.cluster.programs)


def test_a_role_that_was_given_its_schema_restores_a_dump_into_it(shop):
    shop.cluster.sql(f"ALTER {shop.it} OWNER TO admin")
    shop.cluster.sql("GRANT ALL ON SCHEMA public TO keeper", NAME)
    before = shop.survey()
    shop.snapshot.take(shop.stores)
    shop.sql('CREATE TABLE "Back office".more (n int); DELETE FROM "Back office".log')

    shop.snapshot.restore(shop.stores)

    assert shop.survey() == before


def test_a_trial_restore_changes_nothing(shop):
    before = shop.survey()

    dumps.try_restoring(shop.server)

    assert shop.survey() == before


def test_a_role_whose_idle_sessions_are_ended_still_restores_a_clone(shop, monkeypatch):
    before = shop.survey()
    shop.snapshot.take(shop.stores, clone=True)
    shop.sql(MIGRATION)
    shop.cluster.sql("ALTER ROLE keeper IN DATABASE postgres SET idle_session_timeout = '1s'")
    describe = clones.describe
    monkeypatch.setattr(clones, "describe", lambda *a, **k: time.sleep(1.5) or describe(*a, **k))

    try:
        shop.snapshot.restore(shop.stores)
    finally:
        shop.cluster.sql("ALTER ROLE keeper IN DATABASE postgres RESET ALL")

    assert shop.survey() == before
