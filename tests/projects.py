"""The shop with a uv.lock, and with Alembic."""

import subprocess
import sys
import tomllib

from uv import find_uv_bin

from sites import change, commit

PROJECT = """[project]
name = "shop"
version = "1"
requires-python = ">=3.11"
dependencies = ["apple", "berry", "cherry"]
"""
ENV = """import os
from alembic import context
from sqlalchemy import create_engine

with create_engine(os.environ["DATABASE_URL"]).begin() as connection:
    context.configure(connection=connection)
    context.run_migrations()
"""


def lock(folder, index, *options):
    argv = [find_uv_bin(), "lock", "-q", "-p", sys.executable, "--default-index", index.url]
    subprocess.run([*argv, "--no-config", "--no-cache", *options], cwd=folder, check=True)


def depend(folder, index, name, *options):
    change(folder, {"pyproject.toml": ('"cherry"', f'"cherry", "{name}"')})
    lock(folder, index, *options)
    commit(folder, f"Depend on {name}")


def begin(site, index, files):
    change(site.upstream, files)
    lock(site.upstream, index)
    commit(site.upstream, "Lock")
    return site.start(forge={"indexes": [index.url]}, body={"test": ""})


def pins(folder):
    packages = tomllib.loads((folder / "uv.lock").read_text())["package"]
    return " ".join(p["name"] + p.get("version", "") for p in packages)


def revision(name, parent, upgrade=""):
    """A revision that makes a table of its own name, and then runs `upgrade`."""
    column = "id INTEGER PRIMARY KEY, name TEXT"
    return {f"alembic/versions/{name}.py": (
        f"from alembic import op\nrevision: str = {name!r}\ndown_revision: str = {parent!r}\n"
        f"def upgrade():\n    op.execute('CREATE TABLE {name} ({column})')\n    {upgrade}\n"
        f"def downgrade(): op.execute('DROP TABLE {name}')\n"
    )}  # fmt: skip


def with_alembic(site, **tables):
    files = {"alembic.ini": "[alembic]\nscript_location = alembic\n", "alembic/env.py": ENV}
    files |= revision("items", None) | {"requirements.txt": "alembic"}
    commit(site.upstream, "Use Alembic", files)
    return site.start(phylactery={"migrate": None, "downgrade": None}, **tables)
