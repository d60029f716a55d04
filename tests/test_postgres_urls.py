"""How the Codex names a PostgreSQL database, and how `init` finds one. No server is needed."""

import sys
from pathlib import Path

import pytest

from lychd import codex
from lychd.setup.detect import detect
from lychd_base.errors import LychdError
from lychd_snapshots.postgres import address
from lychd_snapshots.postgres.server import Server
from sites import change


def phylactery(**table):
    settings = {"upstream": {"url": "u", "branch": "main"}, "phylactery": table}
    return codex.validate(settings, Path("codex.toml")).phylactery


@pytest.mark.parametrize(
    ("url", "name", "in_the_tomb"),
    [
        ("postgres://me@db/shop", "shop@db:5432", "postgres://me@/shop?host=/s"),
        ("postgresql://me@/shop", "shop@/var/run/postgresql:5432", "postgresql://me@/shop?host=/s"),
        ("postgresql://me@%2FRun:7/a%20b", "a b@/Run:7", "postgresql://me@/a%20b?host=/s"),
        ("postgresql://me@[::1]:7/shop", "shop@::1:7", "postgresql://me@/shop?host=/s"),
        (
            "postgresql+psycopg:///shop?host=/run/pg&port=7&user=me&options=-cx%3Dy",
            "shop@/run/pg:7",
            "postgresql+psycopg://me@/shop?host=/s&options=-cx%3Dy",
        ),
        (
            "postgresql+asyncpg://me@db/shop?ssl=require",
            "shop@db:5432",
            "postgresql+asyncpg://me@/shop?host=/s",
        ),
    ],
)
def test_a_url_names_one_database_and_no_path(url, name, in_the_tomb):
    table = phylactery(url=url, also=["state"])

    assert (table.database, table.address.user, table.stores) == (name, "me", ["state"])
    assert table.address.security == ({"sslmode": "require"} if "ssl" in url else {})
    assert address.redirected(url, Path("/s")) == in_the_tomb


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"url": "postgresql://me:hunter2@db/shop"}, "must hold no password"),
        ({"url": "postgresql://me:1/hunter2#@?@db/shop"}, "must hold no password"),
        ({"url": "postgresql://me@corp:hunter2@db/shop"}, "must hold no password"),
        ({"url": "postgresql://db/shop?user=me&password=hunter2"}, "must hold no password"),
        ({"url": "postgresql://db/shop", "password": "hunter2"}, "must be a reference"),
        ({"url": "postgresql://db"}, "must name the database"),
        ({"url": "postgresql://db:hunter2/shop"}, "its port by number"),
        ({"url": "postgresql://a,b/shop"}, "one host"),
        ({"url": "postgresql:///shop?service=x"}, "no `service`"),
        ({"url": "postgresql://db/shop", "programs": "bin"}, "an absolute path"),
        ({"url": "sqlite:///a.db", "password": {"env": "P"}}, "no postgresql:// `url`"),
    ],
)
def test_a_mistake_is_named_and_no_password_is_repeated(table, message):
    with pytest.raises(LychdError) as caught:
        phylactery(**table)

    assert message in caught.value.message and "hunter2" not in caught.value.message


def test_only_a_checkout_that_is_in_use_is_believed_and_its_password_stays_out(tmp_path):
    change(tmp_path, {"alembic.ini": "sqlalchemy.url = postgresql://user:pass@localhost/example"})
    assert "url" not in detect(tmp_path, None, {}).settings["phylactery"]

    change(tmp_path, {".env": "DB=postgresql+asyncpg://me:hun/ter@2@db:7/shop?ssl=require\n"})
    found = detect(tmp_path, tmp_path, {})

    url = "postgresql+asyncpg://me@db:7/shop?ssl=require"
    assert found.settings["phylactery"] == {"url": url, "env": "DB", "also": []}
    assert "password was left out" in found.warnings[0]


def test_without_psycopg_the_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "psycopg", None)

    with pytest.raises(LychdError, match="needs the package psycopg") as caught:
        Server(address.parse(f"postgresql:///shop?host={tmp_path}")).exists()
    assert "[postgres]" in caught.value.hint
