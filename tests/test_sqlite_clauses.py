"""A migration that changes only what no pragma of SQLite reports is still a migration."""

import sqlite3
import tempfile
from contextlib import closing

import pytest

from lychd_snapshots.survey import schema_changes, survey


def changes(tmp_path, *scripts):
    def surveyed(script):
        path = tmp_path / tempfile.mkdtemp(dir=tmp_path) / "db"
        with closing(sqlite3.connect(path)) as database:
            database.executescript(script)
        return survey({"db": path})

    return schema_changes(*map(surveyed, scripts))


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("(n)", "(n CHECK (n > 0))", "check (n > 0)"),
        ("(n CHECK (n IN ('a)')))", "(n, CHECK (n IN ('A)')))", "check (n in ( 'A)' ))"),
        ("(m, n DECIMAL(1, 2))", "(m, n DECIMAL(1, 2) COLLATE NOCASE)", "n collate nocase"),
        ("(n, m AS (n + 1))", "(n, m GENERATED ALWAYS AS (n + 2))", "m as (n + 2)"),
        ("(n INT PRIMARY KEY)", "(n INT PRIMARY KEY) WITHOUT ROWID", "without rowid"),
        (
            "(n REFERENCES p)",
            "(n REFERENCES p ON UPDATE CASCADE)",
            "n references p on update cascade",
        ),
        (
            "(n); CREATE INDEX i ON t (n)",
            "(n); CREATE INDEX i ON t (n) WHERE n",
            "index (n) where n",
        ),
        ("(n); CREATE INDEX i ON t (-n)", "(n); CREATE INDEX i ON t (~n)", "index (~ n)"),
    ],
)
def test_a_changed_clause_is_seen(tmp_path, old, new, shown):
    assert f"+ db: t {shown}" in changes(tmp_path, f"CREATE TABLE t {old}", f"CREATE TABLE t {new}")


def test_a_rebuild_may_change_names_quotes_comments_and_layout(tmp_path):
    old = """CREATE TABLE t (n CHECK(N>=0), -- don't check (this
        "check" DEFAULT 'check (1)' /* ( */); CREATE INDEX i ON t (n ASC)"""
    new = """CREATE TABLE "new (" ([n] COLLATE BINARY, `check` DEFAULT 'check (1)',
        CONSTRAINT positive CHECK (("n" >= 0)));
        ALTER TABLE "new (" RENAME TO t; CREATE INDEX j ON t ("n")"""

    assert changes(tmp_path, old, new) == []
