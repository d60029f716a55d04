"""What LychD compares of a database, whatever its kind.

Journals hold digests of these records' `repr`, so their names and fields must stay as they are.
"""

from dataclasses import dataclass, field

from lychd_base.errors import LychdError


class Unreadable(LychdError):
    """The data is damaged or forbidden. A server that cannot be reached is another matter."""


@dataclass(frozen=True)
class Table:
    columns: dict[str, str]  # name: definition
    constraints: list[str]
    rows: int = 0
    values: dict[str, str] = field(default_factory=dict)  # column: digest of all its values
    # Of SQLite: checks and the like. Not in the `repr`, so that stored digests still hold.
    clauses: list[str] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Database:
    revisions: list[str]  # Alembic's, or else SQLite's user_version
    tables: dict[str, Table]
    programs: dict[str, str]  # the rest of the schema: views, triggers, types and the like
