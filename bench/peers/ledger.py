"""The daemon that is updated: Flask, SQLAlchemy and Alembic on SQLite, with extensions."""

import re
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from uv import find_uv_bin

FILES = Path(__file__).parent / "files"
GIT = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@localhost"]
UV = find_uv_bin()
REVISION = """import sqlalchemy as sa
from alembic import op

revision = "r{new}"
down_revision = "r{old}"


def upgrade():
    op.add_column("entries", sa.Column("note_{new}", sa.String))


def downgrade():
    op.drop_column("entries", "note_{new}")
"""


def call(*argv, code=0, **options):
    done = subprocess.run([*map(str, argv)], capture_output=True, text=True, **options)
    assert code is None or done.returncode == code, (argv, done.stdout + done.stderr)
    return done


def commit(folder, message):
    call(*GIT, "add", "--all", cwd=folder)
    call(*GIT, "commit", "-m", message, cwd=folder)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def fill(database, megabytes):
    """Add rows of a kilobyte each."""
    with closing(sqlite3.connect(database)) as connection, connection:
        rows = ((f"{number:01000}", number) for number in range(megabytes * 1000))
        connection.executemany("INSERT INTO entries (text, cents) VALUES (?, ?)", rows)


def _repository(folder, template, name, cases):
    for source in (FILES / template).rglob("*"):
        if source.is_file() and "__pycache__" not in source.parts:
            path = str(source.relative_to(FILES / template))
            target = folder / path.replace("NAME", name).replace("gitignore", ".gitignore")
            target.parent.mkdir(parents=True, exist_ok=True)
            text = source.read_text().replace("NAME", name)
            target.write_text(text.replace('int("CASES")', str(cases)))
    call(*GIT, "init", "--initial-branch=main", cwd=folder)


class Upstream:
    """The daemon's repository and its extensions'. Their suites have `cases` tests on average."""

    def __init__(self, root, extensions=8, cases=60):
        self.core, self.number, self.revision = root / "upstream", 0, 0
        _repository(self.core, "core", "ledger", cases)
        call(UV, "lock", cwd=self.core)
        commit(self.core, "Begin")
        self.extensions = [root / f"report{number}" for number in range(extensions)]
        for number, folder in enumerate(self.extensions):
            _repository(folder, "extension", folder.name, cases * (2 * number + 1) // extensions)
            commit(folder, "Begin")

    def edit(self, path, pattern, text):
        file = self.core / path
        file.write_text(re.sub(pattern, text, file.read_text()))

    def release(self, *, migration=False):
        """Commit what was edited, with a new number for `/health` to answer."""
        self.number += 1
        self.edit("ledger/app.py", r"RELEASE = \d+", f"RELEASE = {self.number}")
        if migration:
            self.revision += 1
            script = self.core / f"migrations/versions/r{self.revision}.py"
            script.write_text(REVISION.format(new=self.revision, old=self.revision - 1))
        commit(self.core, f"Release {self.number}")

    def patched_clone(self, folder):
        """As an operator has it: one commit of their own, and one edit that is not committed."""
        call(*GIT, "clone", self.core, folder)
        (folder / "ledger/local.py").write_text("CURRENCY = 'EUR'\n")
        commit(folder, "Count in euros")
        (folder / "ledger/__init__.py").write_text('"""Our ledger."""\n')
