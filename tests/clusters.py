"""A throw-away PostgreSQL cluster, and the shop on it."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest

from lychd_snapshots.postgres import address, programs
from lychd_snapshots.postgres.server import Server
from lychd_snapshots.snapshot import Snapshot
from sites import Site, commit, eventually, free_port

PASSWORD = "p@ss/w:rd %41 'of' the shop"
NOBODY = 65534
# The role may create databases, so Save Points are clones; or it may not, so they are dumps.
DATABASES = [
    "sqlite",
    pytest.param("postgresql", marks=pytest.mark.slow),
    pytest.param("postgresql-dump", marks=pytest.mark.slow),
]
DRIVER = f"psycopg[binary]=={psycopg.__version__}"
# Gives the shop what it uses of sqlite3, so that the same releases run on both.
ADAPTER = """
import os, re
import psycopg

class Connection:
    def __init__(self):
        self.real = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
        self.close = self.real.close

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass

    def execute(self, query, values=None):
        if query == "PRAGMA user_version":
            self.real.execute("CREATE TABLE IF NOT EXISTS alembic_version (version_num text)")
            query = "SELECT coalesce(max(version_num::int), 0) FROM alembic_version"
        elif number := re.fullmatch(r" *PRAGMA user_version = (\\d+)", query):
            query = f"DELETE FROM alembic_version; INSERT INTO alembic_version VALUES ({number[1]})"
        elif query.startswith("PRAGMA"):
            return None
        query = query.replace("id INTEGER PRIMARY KEY", "id serial PRIMARY KEY")
        return self.real.execute(query.replace("?", "%s"), values)

    def executescript(self, script):
        return [self.execute(statement) for statement in script.split(";")]
"""


class Cluster:
    """`admin` is its superuser. Others need PASSWORD, by TCP and by the socket alike."""

    def __init__(self, *settings):
        self.programs, self.port = programs.find(None, None), free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="lychd-pg-"))  # short, and open to its user
        user = {}
        if os.geteuid() == 0:
            os.chown(self.folder, NOBODY, NOBODY)
            user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        self.data, how = self.folder / "data", {"cwd": self.folder, "env": {}, **user}
        initdb = [self.programs / "initdb", "-U", "admin", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run([*initdb, self.data], check=True, capture_output=True, **how)
        (self.data / "pg_hba.conf").write_text(
            "local all admin trust\nlocal all all scram-sha-256\n"
            "host all all 127.0.0.1/32 scram-sha-256\n"
        )
        argv = [self.programs / "postgres", "-D", self.data, "-k", self.folder, "-h", "127.0.0.1"]
        self._argv, self._how = [*argv, "-p", str(self.port), *(settings or ["-F"])], how
        self.start()

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self._argv, stderr=log, **self._how)
        place = f"host={self.folder} port={self.port} user=admin dbname=postgres".encode()
        eventually(lambda: psycopg.pq.PGconn.ping(place) == psycopg.pq.Ping.OK)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def connect(self, database="postgres", user="admin", **more):
        return psycopg.connect(
            host=str(self.folder), port=self.port, dbname=database, user=user, password=PASSWORD,
            autocommit=True, **more,
        )  # fmt: skip

    def sql(self, query, database="postgres", user="admin"):
        with self.connect(database, user) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else []

    def add_role(self, name, powers=""):
        password = psycopg.sql.quote(PASSWORD)
        self.sql(f'CREATE ROLE "{name}" LOGIN {powers} PASSWORD {password}')

    def databases(self):
        query = "SELECT datname FROM pg_database WHERE oid >= 16384 ORDER BY 1"
        return [name for (name,) in self.sql(query)]

    def url(self, database="shop", scheme="postgresql"):
        return f"{scheme}://keeper@127.0.0.1:{self.port}/{database}"

    def server(self, database="shop"):
        return Server(address.parse(self.url(database)), PASSWORD)

    def close(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()
        shutil.rmtree(self.folder)


class SqliteSite(Site):
    store, driver = "shop.db", ""

    def saved_sql(self, query, snapshot):
        return self.sql(query, Snapshot(snapshot).stores[self.store])


class PostgresSite(Site):
    driver = DRIVER

    def __init__(self, root, cluster, *, may_create=True):
        super().__init__(root)
        self.cluster, self.store = cluster, str(cluster.server().address)
        cluster.add_role("keeper", "CREATEDB" if may_create else "")
        if not may_create:
            cluster.sql("CREATE DATABASE shop OWNER keeper")
        (root / "password").write_text(f"{PASSWORD}\n")
        connect = 'sqlite3.connect(os.environ["DATABASE_URL"].removeprefix("sqlite:///"))'
        edits = [("import sqlite3", "import adapter"), (connect, "adapter.Connection()")]
        files = {"shop.py": edits, "adapter.py": ADAPTER, "requirements.txt": DRIVER}
        commit(self.upstream, "Use PostgreSQL", files)

    def codex(self, **tables):
        server = {"url": self.cluster.url(), "password": {"file": str(self.root / "password")}}
        return super().codex(**tables | {"phylactery": server | tables.get("phylactery", {})})

    def sql(self, query, path=None):
        return super().sql(query, path) if path else self.cluster.sql(query, "shop", "keeper")

    def columns(self):
        query = "SELECT attname FROM pg_attribute WHERE attrelid = 'items'::regclass"
        found = self.sql(f"{query} AND attnum > 0 AND NOT attisdropped ORDER BY attnum")
        return [name for (name,) in found]

    def saved_sql(self, query, snapshot):
        saved = Snapshot(snapshot).stores[self.store]
        if not (database := saved.record.clone):
            self.cluster.sql(f"CREATE DATABASE {(database := 'looked_at')} OWNER keeper")
            self.cluster.server(database).run(self.cluster.programs / "pg_restore", saved.dump)
        return self.cluster.sql(query, database, "keeper")


def site_on(database, folder):
    """The body of a fixture: an upstream with the shop for one of DATABASES, and no home yet."""
    with ExitStack() as cleanup:
        if database == "sqlite":
            site = SqliteSite(folder)
        else:
            cluster = cleanup.enter_context(closing(Cluster()))
            site = PostgresSite(folder, cluster, may_create=database == "postgresql")
        yield cleanup.enter_context(closing(site))
