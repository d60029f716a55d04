"""Facts about a body's data, and what differs between two sets of them."""

import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from lychd_base.files import digest, file_digest, is_database
from lychd_snapshots import sqlite
from lychd_snapshots.copying import contents
from lychd_snapshots.description import Database, Table
from lychd_snapshots.postgres.describe import POSITION, describe
from lychd_snapshots.postgres.saved import Saved
from lychd_snapshots.postgres.server import Server
from lychd_snapshots.stores import Copy, Store


@dataclass(frozen=True)
class Survey:
    databases: dict[str, Database]
    files: dict[str, str]

    @property
    def fingerprint(self) -> str:
        """Equal fingerprints mean that nothing was written in between."""
        return digest(sorted(self.databases.items()), sorted(self.files.items()))

    @property
    def tables(self) -> dict[str, Table]:
        return {
            f"{place}: {name}": table
            for place, database in self.databases.items()
            for name, table in database.tables.items()
        }

    @property
    def schema(self) -> dict[str, str]:
        """Every part of every schema, by a name that a person can read."""
        parts: dict[str, str] = {}
        for name, table in self.tables.items():
            parts |= {f"{name}.{column}": kind for column, kind in table.columns.items()}
            parts |= {f"{name} {rule}": "" for rule in (*table.constraints, *table.clauses)}
        for place, database in self.databases.items():
            parts |= {f"{place}: {name}": sql for name, sql in database.programs.items()}
            if database.revisions:
                parts[f"{place}: revision"] = ", ".join(database.revisions)
        return parts

    def revisions(self, store: str | None) -> list[str]:
        return self.databases[store].revisions if store in self.databases else []


def survey(stores: Mapping[str, Store | Copy], *, rows: bool = True) -> Survey:
    """Read each store. Without `rows` only the schemas are read, which is quick at any size."""
    found = Survey({}, {})
    for store, root in stores.items():
        if isinstance(root, Saved):
            found.databases[store] = root.description
            continue
        if isinstance(root, Server):
            if root.exists():
                found.databases[store] = describe(root, rows=rows)
            continue
        paths = {store: root.resolve()} if root.is_file() else {}
        if root.is_dir():
            paths = {
                f"{store}/{name}": root / name
                for name, status in contents(root)
                if not stat.S_ISDIR(status.st_mode)
            }
        for name, path in paths.items():
            with suppress(FileNotFoundError):  # a running daemon removed it meanwhile
                if not path.is_symlink() and is_database(path):
                    found.databases[name] = sqlite.describe(path, rows=rows)
                elif rows:
                    found.files[name] = file_digest(path)
    return found


def schema_changes(old: Survey, new: Survey) -> list[str]:
    before, after = old.schema, new.schema
    return [
        *(f"+ {part} {after[part]}".strip() for part in after if part not in before),
        *(f"- {part}" for part in before if part not in after),
        *(
            f"~ {part}: {before[part]} -> {after[part]}"
            for part in before
            if after.get(part, before[part]) != before[part]
        ),
    ]


def rewritten(old: Survey, new: Survey, ignoring: set[str] | None = None) -> set[str]:
    """Tables and files whose contents differ. Only columns that both have are compared."""
    before, after = old.tables, new.tables
    tables = {
        name
        for name in before.keys() & after.keys()
        for column in before[name].values.keys() & after[name].values.keys()
        if before[name].values[column] != after[name].values[column]
        and f"{name}.{column}" not in (ignoring or ())
    }
    paths = old.files.keys() | new.files.keys()
    return tables | {name for name in paths if old.files.get(name) != new.files.get(name)}


def advanced(old: Survey, new: Survey) -> set[str]:
    """Sequences that have only moved on, which no undoing of an insert takes back."""
    before, after = (
        {f"{name}.{POSITION}": int(t.values[POSITION]) for name, t in side.tables.items()
         if POSITION in t.values and not t.columns}
        for side in (old, new)
    )  # fmt: skip
    return {name for name in before.keys() & after.keys() if after[name] > before[name]}


def row_counts(old: Survey, new: Survey) -> dict[str, tuple[int, int]]:
    """Rows before and after, for every table of either."""
    before, after = ({name: t.rows for name, t in side.tables.items()} for side in (old, new))
    return {name: (before.get(name, 0), after.get(name, 0)) for name in before | after}
