"""Notice a write by a client that came and went between the last look and a restore."""

from lychd_base.errors import LychdError
from lychd_snapshots.description import Unreadable
from lychd_snapshots.postgres.describe import SCHEMAS
from lychd_snapshots.postgres.server import Server, Session, literal, value

SIGN = "another client wrote to it meanwhile"
_TABLES = f"""SELECT oid::regclass::text FROM pg_class
    WHERE relnamespace IN (SELECT oid FROM ({SCHEMAS}) s) AND relkind = 'r'
    AND has_schema_privilege(relnamespace, 'USAGE') AND NOT row_security_active(oid)
    AND has_table_privilege(oid, 'SELECT') AND has_table_privilege(oid, 'UPDATE')"""


class Overtaken(LychdError):
    """Nothing was replaced, since there is a write that no copy has."""


def mark(server: Server) -> str:
    """Changes with any row of any table. Empty if the database is absent or cannot be read."""
    if not server.exists():
        return ""
    try:
        with server.session() as session:
            return str(value(session, _marking(_tables(session))))
    except Unreadable:
        return ""


def guard(session: Session, expected: str) -> list[str]:
    """Statements that keep writers out until the transaction ends, and fail if one was there."""
    tables = _tables(session)
    check = f"IF ({_marking(tables)}) <> {literal(expected)} THEN RAISE {literal(SIGN)}; END IF"
    locks = [f"LOCK ONLY {table} IN EXCLUSIVE MODE" for table in tables]
    return [*locks, f"DO {literal(f'BEGIN {check}; END')}"]


def _tables(session: Session) -> list[str]:
    return [name for (name,) in session.execute(_TABLES)]


def _marking(tables: list[str]) -> str:
    """By where each row is and which transaction wrote it, so no setting has a say."""
    version = "hashtextextended(concat_ws(' ', tableoid, xmin, ctid), 0)"
    sums = "".join(f", ((SELECT sum({version}) FROM ONLY {table}))" for table in tables)
    return f"SELECT sum(n)::text FROM (VALUES (0::numeric){sums}) sums (n)"
