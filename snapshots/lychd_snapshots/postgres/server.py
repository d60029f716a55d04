"""One database on a PostgreSQL server, and the ways to speak to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from lychd_base.errors import LychdError
from lychd_base.programs import inherited, run
from lychd_snapshots.description import Unreadable
from lychd_snapshots.postgres import programs
from lychd_snapshots.postgres.address import Address

if TYPE_CHECKING:
    import psycopg

Session: TypeAlias = "psycopg.Connection[tuple[Any, ...]]"

APPLICATION = "lychd"  # how LychD's own sessions show in pg_stat_activity
MAINTENANCE = "postgres"  # a database cannot be copied or renamed from within itself
OLDEST = 13
LOCK_PATIENCE = 30
NO_HURRY = 7 * 86400  # a copy takes as long as the data is large
_DAMAGE = ("XX001", "XX002", "58P01")  # data corrupted, index corrupted, file missing
_FORBIDDEN = "42501"
# Whatever the role and the database have set: nothing of theirs runs, and values print alike.
_SETTINGS = f"""
    SET search_path = pg_catalog; SET row_security = off; SET default_transaction_read_only = off;
    SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; SET jit = off;
    SET lock_timeout = '{LOCK_PATIENCE}s'; SET synchronous_commit = on; SET TimeZone = UTC;
    SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 3;
    SET bytea_output = hex; SET lc_monetary = 'C'; SET standard_conforming_strings = on;
    SELECT set_config(name, '0', false) FROM pg_settings  -- which older versions lack
    WHERE name IN ('idle_session_timeout', 'transaction_timeout')
"""


class Unreachable(LychdError):
    pass


def require_driver() -> None:
    try:
        import psycopg  # noqa: F401
    except ImportError:
        raise LychdError(
            "PostgreSQL needs the package psycopg, which LychD was installed without.",
            "Install LychD again with its extra `postgres`: `uv tool install '.[postgres]'`.",
        ) from None


def quoted(name: str) -> str:
    """A name as SQL. For statements without parameters only, since `%` is left as it is."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def value(session: Session, query: str, *parameters: object) -> Any:
    """The first value that a query gives, or None."""
    row = session.execute(query, parameters or None).fetchone()
    return row[0] if row else None


def has_database(session: Session, name: str) -> bool:
    return bool(value(session, "SELECT 1 FROM pg_database WHERE datname = %s", name))


@dataclass(frozen=True)
class Server:
    address: Address
    password: str = field(default="", repr=False)
    programs: Path | None = None  # the folder of pg_dump and the rest, if the operator names it

    def beside(self, database: str) -> "Server":
        """Another database on the same server."""
        return replace(self, address=replace(self.address, database=database))

    @property
    def conninfo(self) -> str:
        """All but the password."""
        require_driver()
        from psycopg.conninfo import make_conninfo

        at = self.address
        return make_conninfo(
            host=at.host, port=at.port, user=at.user, dbname=at.database, connect_timeout=10,
            application_name=APPLICATION, hostaddr="", options="", **at.security,
        )  # fmt: skip

    @contextmanager
    def session(self) -> Iterator[Session]:
        require_driver()
        import psycopg

        try:
            connection = psycopg.connect(
                self.conninfo, password=self.password or None, autocommit=True,
                client_encoding="utf8", prepare_threshold=None,
            )  # fmt: skip
        except psycopg.Error as error:
            raise Unreachable(
                f"Could not connect to the database {self.address}: {str(error).splitlines()[0]}.",
                "See that the server runs, and check `url` and `password` under [phylactery].",
            ) from None
        try:
            with connection:
                connection.execute(_SETTINGS)
                yield connection
        except psycopg.Error as error:  # its detail can quote rows, so that is left out
            said = error.diag.message_primary or str(error).splitlines()[0]
            kind = Unreadable if error.sqlstate in (*_DAMAGE, _FORBIDDEN) else LychdError
            lacking = "BYPASSRLS" if "row-level security" in said else "that privilege"
            hint = f"Give the role {self.address.user} {lacking}, and retry."
            raise kind(
                f"PostgreSQL failed, in {self.address}: {said}.",
                hint if error.sqlstate == _FORBIDDEN else "",
            ) from None

    def exists(self) -> bool:
        try:
            with self.session():
                return True
        except Unreachable as refusal:  # libpq gives the reason only as translated text
            try:
                with self.beside(MAINTENANCE).session() as session:
                    if not has_database(session, self.address.database):
                        return False
            except Unreachable:
                pass
            raise refusal from None

    def create(self) -> None:
        name, user = self.address.database, self.address.user
        with self.beside(MAINTENANCE).session() as session:
            if not may_create(session):
                raise LychdError(
                    f"The database {self.address} does not exist, and {user} may not create it.",
                    f"As a superuser, run `CREATE DATABASE {quoted(name)} OWNER {quoted(user)}`.",
                )
            session.execute(f"CREATE DATABASE {quoted(name)}")

    def size(self) -> int:
        if not self.exists():
            return 0
        with self.session() as session:
            return int(value(session, "SELECT pg_database_size(current_database())"))

    def version(self) -> int:
        with self.session() as session:
            major = session.info.server_version // 10000
        if major < OLDEST:
            raise LychdError(f"{self.address} is on PostgreSQL {major}; LychD needs {OLDEST}.")
        return major

    def program_folder(self) -> Path:
        return programs.find(self.version(), self.programs)

    def run(self, program: Path, *arguments: str | Path) -> None:
        """Run one of PostgreSQL's programs on this database."""
        variables = inherited("HOME", "PGPASS", "PGSSL", "KRB5")
        variables |= {"PGPASSWORD": self.password} if self.password else {}
        argv = [program, "--no-password", f"--dbname={self.conninfo}", *arguments]
        result = run(argv, env=variables, check=False, timeout=NO_HURRY)
        if result.code:  # the lines after the first can quote rows
            lines = [line for line in result.err.splitlines() if "error" in line.lower()]
            said = (lines or result.err.splitlines() or [f"status {result.code}"])[0]
            raise LychdError(f"{program.name} failed on {self.address}: {said}.")


def may_create(session: Session) -> bool:
    query = "SELECT rolsuper OR rolcreatedb FROM pg_roles WHERE rolname = current_user"
    return bool(value(session, query))
