"""What only a body on PostgreSQL needs. The promises about data are tested on it as well."""

import subprocess
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from clusters import DATABASES, DRIVER, PASSWORD, site_on
from engines import podman  # noqa: F401
from lychd.home import Home
from sites import ADD_COLOUR, at_boot, change, commit, eventually, git

pytestmark = pytest.mark.slow

KEEPS_A_SESSION = at_boot("global pool; pool = connect()")
SAME_PROCESS = "globals().setdefault('MARK', time.time())"
# Runs in the Tomb, as a test and as part of the trial boot.
LOOKS_AROUND = """
import os, socket, adapter, psycopg, pytest

def test_the_tomb_has_a_server_of_its_own():
    assert "PGPASSWORD" not in os.environ and not os.path.exists("{folder}")
    assert not os.path.exists("{password}")
    with pytest.raises(OSError):
        socket.create_connection(("127.0.0.1", {port}), 5)
    with psycopg.connect(os.environ["DATABASE_URL"], user="lychd_tomb") as superuser:
        assert not superuser.execute("SELECT * FROM pg_user_mappings").fetchall()
        superuser.execute("CREATE TEMPORARY TABLE seen (line text)")
        look = "hostname; ls {folder} {password}; env | grep PGPASS; true"
        superuser.execute(f"COPY seen FROM PROGRAM '{{look}}'")
        assert superuser.execute("SELECT line FROM seen").fetchall() == [("tomb",)]
"""
FOREIGN_SERVER = """
    CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER other FOREIGN DATA WRAPPER nothing;
    GRANT USAGE ON FOREIGN SERVER other TO keeper;
    CREATE USER MAPPING FOR keeper SERVER other OPTIONS (password 'of the other server')
"""
ENV_PY = """import os
from alembic import context
from sqlalchemy import create_engine

with create_engine(os.environ["DATABASE_URL"]).connect() as connection:
    context.configure(connection=connection)
    with context.begin_transaction():
        context.run_migrations()
"""
REVISION = """import sqlalchemy as sa
from alembic import op

revision, down_revision = {!r}, {!r}
mood = sa.Enum("sad", "glad", name="mood")

def upgrade():
    {}

def downgrade():
    {}
"""
ASYNCPG_DAEMON = """import asyncio, os, asyncpg

async def main():
    pool = await asyncpg.create_pool(os.environ["DATABASE_URL"], min_size=2, max_size=2)
    await pool.execute("CREATE TABLE IF NOT EXISTS first (n int)")
    await asyncio.sleep(3600)

asyncio.run(main())
"""


@pytest.fixture
def site(request, tmp_path):
    yield from site_on(getattr(request, "param", "postgresql"), tmp_path)


@pytest.mark.parametrize("backend", ["bubblewrap", "container"])
def test_the_tomb_reaches_only_a_copy_and_the_password_is_written_nowhere(site, backend, request):
    cluster, tomb = site.cluster, {"backend": backend}
    if backend == "container":
        tomb["engine"] = request.getfixturevalue("podman").socket
    site.start(tomb=tomb).post("apple")
    cluster.sql(FOREIGN_SERVER, "shop")
    places = {"folder": cluster.folder, "port": cluster.port, "password": site.root / "password"}
    looks = LOOKS_AROUND.format(**places)
    look = "import test_tomb; test_tomb.test_the_tomb_has_a_server_of_its_own()"
    boot = f"print(dict(os.environ)); assert not LIVE; {look}"
    site.release(
        {"test_tomb.py": looks, "migrations/2.sql": "DELETE FROM items\n-- down\n"}
        | {"shop.py": at_boot(boot), "requirements.txt": f"{DRIVER}\npytest"}
    )

    record = site.candidate()
    assert (record["suites"][0]["passed"], record["rehearsal"]["booted"]) == (2, True)
    assert site.get()["items"] == ["apple"]

    record = site.lychd("approve", code=5)["record"]
    assert "'PGPASSWORD': \"[secret]\"" in record["trace"]
    (site.home / "logs/body.log").write_text("")  # the body's own doing
    kept = ("*.toml", "journal.db*", "logs/*", "snapshots/**/*", "crypt/generations/*/*")
    for path in (path for pattern in kept for path in site.home.glob(pattern) if path.is_file()):
        assert b"p@ss" not in path.read_bytes(), path


def test_a_foreign_client_is_reported_before_the_stop_and_gc_drops_only_what_it_may(site):
    commit(site.upstream, "Keep a session", {"shop.py": KEEPS_A_SESSION})
    site.start().post("apple")
    site.release({"migrations/2.sql": ADD_COLOUR})
    site.candidate()
    mark = site.get(SAME_PROCESS)

    with site.cluster.connect("shop", "keeper") as foreign:
        reason = site.lychd("approve", code=1)["error"]
        assert f"an unnamed client as keeper (server process {foreign.info.backend_pid})" in reason
        assert "lychd-body" not in reason and site.get(SAME_PROCESS) == mark

    site.lychd("approve")  # the candidate went on waiting
    site.post("pear")
    with site.cluster.connect("shop", application_name="backup"):
        assert "'backup' as admin" in site.text("rollback", code=1)
    record = site.lychd("rollback")["record"]
    assert len(site.cluster.databases()) == 4  # with two Save Points and what was displaced
    site.lychd("gc")
    displaced, live = site.cluster.databases()
    assert live == "shop" and displaced in record["notes"][0]

    notes = site.lychd("eject", site.root / "left")["notes"]
    dump = [site.cluster.programs / "pg_restore", "-f-", site.root / "left/.lychd/database.dump"]
    assert b"pear" in subprocess.check_output(dump)
    assert any("stays where it is" in note for note in notes)


@pytest.mark.parametrize("site", ["postgresql-dump"], indirect=True)
def test_what_the_host_or_the_role_lacks_is_reported_while_the_body_serves(site):
    site.cluster.sql("DROP DATABASE shop")
    site.lychd("init", site.upstream, "--codex", site.codex())
    assert 'CREATE DATABASE "shop" OWNER "keeper"' in site.text("up", code=1)
    site.cluster.sql("CREATE DATABASE shop OWNER keeper")
    site.lychd("up")
    mark = site.get(SAME_PROCESS)
    site.release({"migrations/2.sql": ADD_COLOUR})

    site.configure("phylactery", programs=str(site.root))
    assert "lacks pg_dump" in site.text("evolve", code=1)
    site.configure("phylactery", programs=str(site.cluster.programs))
    site.cluster.sql("CREATE TABLE theirs (n int)", "shop")
    assert "cannot read all of public.theirs" in site.text("evolve", code=1)
    site.cluster.sql("GRANT SELECT ON theirs TO keeper", "shop")
    site.candidate()
    assert "does not own" in site.lychd("approve", code=5)["record"]["reason"]

    assert site.get(SAME_PROCESS) == mark


def offer_a_migration_that_hangs_live(site):
    site.start().post("apple")
    only_live = "SELECT pg_sleep(600) FROM items WHERE name = 'slow'"
    site.release({"migrations/2.sql": ADD_COLOUR.replace("\n", f"; {only_live}\n", 1)})
    site.candidate()
    site.post("slow")


@pytest.mark.parametrize("site", DATABASES[1:], indirect=True)
def test_what_another_client_wrote_after_a_crash_is_kept_and_reported(site):
    offer_a_migration_that_hangs_live(site)
    approving = site.launch("approve")
    sleeping = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    (first,) = eventually(lambda: site.cluster.sql(sleeping))
    approving.kill()
    site.close()
    approving.wait()
    site.sql("INSERT INTO items (name) VALUES ('by cron')")

    resuming = site.launch("up")  # the server still runs the dead migration's statement
    ((second,),) = eventually(lambda: set(site.cluster.sql(sleeping)) - {first})
    site.cluster.sql(f"SELECT pg_cancel_backend({second})")

    assert (resuming.wait(), site.columns()) == (0, ["id", "name"])
    assert site.get()["items"] == ["apple", "slow"]
    (folder,) = site.lychd("show")["displaced"]
    assert ("by cron",) in site.saved_sql("SELECT name FROM items", Path(folder))


def test_a_rehearsal_that_never_connects_is_not_a_check(site):
    idle = {"run": "sleep 3600", "health": "true", "test": ""}
    site.start(body=idle, phylactery={"migrate": None, "downgrade": None})
    site.release()

    not_checked = site.candidate()["rehearsal"]["not_checked"]

    assert not_checked == ["the rehearsal never opened the copy of the data"]


def test_an_asyncpg_body_on_a_socket_migrates_as_it_boots(site):
    commit(site.upstream, "Use asyncpg", {"a.py": ASYNCPG_DAEMON, "requirements.txt": "asyncpg"})
    url = f"postgres://keeper@{quote(str(site.cluster.folder), safe='')}:{site.cluster.port}/shop"
    body = {"run": "python a.py", "health": None, "test": ""}
    site.start(body=body, phylactery={"url": url, "migrate": None})
    site.release({"a.py": ("first", "second")})

    (added,) = site.promote()["rehearsal"]["schema_changes"]

    assert added.endswith(": second.n integer") and site.sql("SELECT * FROM second") == []


def test_an_adopted_alembic_daemon_is_migrated_only_with_consent_and_downgraded(site):
    cluster = site.cluster
    make = 'op.execute("CREATE TABLE items (id serial PRIMARY KEY, name text)")'
    files = {
        "alembic.ini": "[alembic]\nscript_location = alembic\n",
        "alembic/env.py": ENV_PY,
        "alembic/versions/a.py": REVISION.format("a", None, make, "pass"),
        "adapter.py": ('URL"]', 'URL"].replace("+psycopg", "")'),
        "requirements.txt": f"{DRIVER}\nalembic",
    }
    commit(site.upstream, "Use Alembic", files)
    git(site.root, "clone", "--quiet", site.upstream, checkout := site.root / "checkout")
    url = f"postgresql+psycopg://keeper@/shop?host={cluster.folder}&port={cluster.port}"
    change(checkout, {".env": f"DATABASE_URL={url.replace('keeper', 'keeper:hunter2')}\n"})
    cluster.sql("CREATE DATABASE shop OWNER keeper")
    site.sql("CREATE TABLE older (n int)")
    left_to_detection = {"url": None, "migrate": None, "downgrade": None, "password": None}
    run = "alembic upgrade head && python shop.py"
    given = site.codex(phylactery=left_to_detection, body={"run": run})
    assert "password was left out" in site.text("init", "--adopt", checkout, "--codex", given)
    assert url in (site.home / "codex.toml").read_text()
    assert "no password supplied" in site.text("up", code=1)
    site.configure("phylactery", password={"env": "SHOP_PASSWORD"})
    site.env["SHOP_PASSWORD"] = PASSWORD

    with cluster.connect("shop", "keeper"):
        assert "old service seems to be running" in site.text("up", "--migrate", code=1)
    assert "would migrate the existing database" in site.text("up", code=1)
    assert site.sql("SELECT to_regclass('items')") == [(None,)]
    site.lychd("up", "--migrate")
    site.post("apple")

    up = 'mood.create(op.get_bind()); op.add_column("items", sa.Column("mood", mood))'
    up += "; op.execute(\"SELECT nextval('items_id_seq')\")"  # no downgrade takes that back
    down = 'op.drop_column("items", "mood"); mood.drop(op.get_bind())'
    site.release({"alembic/versions/b.py": REVISION.format("b", "a", up, down)})
    rehearsal = site.promote()["rehearsal"]
    assert rehearsal["reversible"]
    assert any("type mood enum ('sad', 'glad')" in line for line in rehearsal["schema_changes"])
    site.post("pear")

    assert site.lychd("rollback")["record"]["way_back"] == "downgrade"
    assert site.get()["items"] == ["apple", "pear"]
    assert site.sql("SELECT * FROM alembic_version") == [("a",)]


@pytest.mark.parametrize("site", ["postgresql-dump"], indirect=True)
def test_nothing_is_migrated_whose_dump_could_not_be_restored(site):
    site.start().post("apple")
    site.cluster.add_role("reader")
    site.sql("GRANT SELECT ON items TO reader WITH GRANT OPTION")
    site.cluster.sql("GRANT SELECT ON items TO PUBLIC", "shop", "reader")  # only it can do so again
    site.release({"migrations/2.sql": ADD_COLOUR})
    site.candidate()

    assert "a trial restore failed" in site.lychd("approve", code=5)["record"]["reason"]

    assert (site.get()["items"], site.columns()) == (["apple"], ["id", "name"])


def test_a_migration_that_hides_rows_from_the_role_does_not_leave_the_body_down(site):
    site.start().post("apple")
    hide = "ALTER TABLE items ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"
    site.release({"migrations/2.sql": f"{hide}; CREATE POLICY p ON items USING (true)\n-- down\n"})
    assert "Give the role keeper BYPASSRLS" in site.rejection()["reason"]

    site.cluster.sql("ALTER ROLE keeper BYPASSRLS")
    site.candidate("--retry")
    site.cluster.sql("ALTER ROLE keeper NOBYPASSRLS")

    assert site.lychd("approve", code=5)["record"]["way_back"] == "save-point"
    assert site.get()["items"] == ["apple"]


def test_the_copy_has_the_owners_of_extensions_and_a_text_search_of_the_bodys_own(site):
    site.start()
    site.sql("CREATE EXTENSION pg_trgm; CREATE TEXT SEARCH CONFIGURATION mine (COPY = english)")
    site.sql("ALTER DATABASE shop SET default_text_search_config = 'public.mine'")
    up = "DROP EXTENSION pg_trgm; SELECT to_tsvector('apples')"
    site.release({"migrations/2.sql": f"{up}\n-- down\nCREATE EXTENSION pg_trgm"})

    rehearsal = site.candidate()["rehearsal"]

    assert rehearsal["reversible"]
    assert f"- {site.store}: extension pg_trgm" in rehearsal["schema_changes"]


def test_a_rollback_does_not_serve_the_database_that_was_moved_away_from(site):
    site.start().post("apple")
    site.release()
    site.promote()
    site.lychd("down")
    site.sql("CREATE DATABASE moved TEMPLATE shop")
    site.configure("phylactery", url=site.cluster.url("moved"))
    site.lychd("up")
    site.post("pear")

    settings = Home(site.home).generation(1).codex
    assert f"Put today's `url` in {settings}" in site.text("rollback", code=1)
    change(settings.parent, {settings.name: (site.cluster.url(), site.cluster.url("moved"))})
    site.lychd("rollback", "--keep-data")

    assert (site.get()["version"], site.get()["items"]) == ("1", ["apple", "pear"])


def test_going_back_waits_for_a_server_that_restarts_during_the_migration(site):
    offer_a_migration_that_hangs_live(site)
    approving = site.launch("approve")
    sleeping = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    eventually(lambda: site.cluster.sql(sleeping))

    site.cluster.stop()
    time.sleep(3)
    site.cluster.start()

    assert (approving.wait(), site.columns()) == (5, ["id", "name"])
    assert site.get()["items"] == ["apple", "slow"]
