"""Copy a database into a file while it is in use, and restore that in place."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from lychd_base.errors import LychdError
from lychd_base.programs import run
from lychd_snapshots.description import Database
from lychd_snapshots.postgres import describe, writes
from lychd_snapshots.postgres.describe import SCHEMAS, own
from lychd_snapshots.postgres.server import LOCK_PATIENCE, NO_HURRY, Server, Session, value

_OPTIONS = (
    "--format=custom", "--compress=0", "--no-subscriptions",
    f"--lock-wait-timeout={LOCK_PATIENCE}s",
)  # fmt: skip
_BEGINNING = f"""SET client_encoding = utf8; SET statement_timeout = 0; SET search_path = '';
    SET lock_timeout = '{LOCK_PATIENCE}s'; SET synchronous_commit = on;
    SET client_min_messages = error; BEGIN READ WRITE"""
# What an administrator sets up around a daemon's tables, and a restore leaves where it is. Data
# without an entry for its table is an extension's, such as PostGIS's spatial_ref_sys.
_SURROUNDINGS = (
    "SCHEMA ", "ACL ", "DEFAULT ACL ", "COMMENT ", "EXTENSION ", "TABLE DATA ", "SEQUENCE SET ",
)  # fmt: skip
# Without this, the role could drop a schema or an extension of its own, and not make it again.
_MAY_CREATE = "has_database_privilege(current_database(), 'CREATE')"
_FOREIGN_EXTENSIONS = f"""SELECT extname, extnamespace FROM pg_extension
    WHERE oid < 16384 OR NOT pg_has_role(extowner, 'USAGE') OR NOT {_MAY_CREATE}"""
_STAYING_SCHEMAS = f"""SELECT nspname FROM pg_namespace WHERE nspname = 'public'
    OR NOT {_MAY_CREATE}
    OR NOT pg_has_role(nspowner, 'USAGE')
    OR oid IN (SELECT extnamespace FROM ({_FOREIGN_EXTENSIONS}) e)"""
# pg_restore --clean drops only what the dump has, and not what a migration has added since.
_CLEARING = f"""
    SELECT format('DROP EXTENSION IF EXISTS %I CASCADE', extname) FROM pg_extension
    WHERE extname NOT IN (SELECT extname FROM ({_FOREIGN_EXTENSIONS}) e)
    UNION ALL SELECT format('DROP %s IF EXISTS %s CASCADE', replace(type, ' object', ''), identity)
    FROM pg_depend o, pg_identify_object(o.classid, o.objid, 0)
    WHERE o.refclassid = 'pg_namespace'::regclass AND o.deptype = 'n' AND type <> 'extension'
    AND o.refobjid IN (SELECT oid FROM ({SCHEMAS}) s) AND {own("o.classid", "o.objid")}
    UNION ALL SELECT format('DROP SCHEMA IF EXISTS %I CASCADE', nspname) FROM ({SCHEMAS}) s
    WHERE nspname NOT IN ({_STAYING_SCHEMAS})
    UNION ALL SELECT 'SELECT count(lo_unlink(oid)) FROM pg_largeobject_metadata'"""
# Or each restored table would get these grants, whatever it had. The dump sets them again.
_DEFAULT_GRANTS = """
    SELECT DISTINCT concat('ALTER DEFAULT PRIVILEGES FOR ROLE ', defaclrole::regrole,
        ' IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace, ' REVOKE ALL ON ',
        CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'T' THEN 'TYPES'
        WHEN 'f' THEN 'FUNCTIONS' WHEN 'n' THEN 'SCHEMAS' ELSE 'LARGE OBJECTS' END,
        ' FROM ', coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
    FROM pg_default_acl, aclexplode(defaclacl) WHERE pg_has_role(defaclrole, 'USAGE')
    AND grantee <> defaclrole AND (grantee <> 0 OR defaclobjtype NOT IN ('f', 'T'))"""
_UNREADABLE = f"""SELECT c.oid::regclass::text FROM pg_class c
    WHERE relnamespace IN (SELECT oid FROM ({SCHEMAS}) s) AND relkind IN ('r', 'p', 'S')
    AND NOT EXISTS (
        SELECT FROM pg_depend WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e'))
    AND (row_security_active(c.oid) OR NOT has_table_privilege(c.oid, 'SELECT')
         OR NOT has_schema_privilege(relnamespace, 'USAGE')) ORDER BY 1"""


def require_readable(server: Server) -> None:
    with server.session() as session:
        closed = [name for (name,) in session.execute(_UNREADABLE)]
    if closed:
        raise LychdError(
            f"The role {server.address.user} cannot read all of {', '.join(closed[:5])} in "
            f"{server.address}, so the data cannot be saved.",
            "Grant it SELECT there, and BYPASSRLS if row security hides rows from it.",
        )


def take(server: Server, file: Path, *, described: bool) -> Database | None:
    """The description, if asked for, is of the same instant as the dump."""
    pg_dump = server.program_folder() / "pg_dump"
    with server.session() as session:
        describe.begin(session)
        instant = value(session, "SELECT pg_export_snapshot()")
        server.run(pg_dump, *_OPTIONS, f"--snapshot={instant}", f"--file={file}")
        return describe.within(session, rows=True) if described else None


def _take_schema(server: Server, folder: Path) -> Path:
    file = folder / "schema"
    server.run(server.program_folder() / "pg_dump", *_OPTIONS, "--schema-only", f"--file={file}")
    return file


def entries(programs: Path, file: Path) -> dict[str, str]:
    """The dump's table of contents: for each id, `KIND SCHEMA NAME OWNER`."""
    listing = run([programs / "pg_restore", "--list", file], env={}).out
    return dict(re.findall(r"^(\d+); \d+ \d+ (.*)$", listing, re.MULTILINE))


def choose(ids: Iterable[str], file: Path) -> str:
    """The option with which pg_restore keeps to these entries."""
    file.write_text("".join(f"{one};\n" for one in ids))
    return f"--use-list={file}"


def _of_others(session: Session, listed: dict[str, str]) -> dict[str, str]:
    query = "SELECT ' ' || rolname, pg_has_role(oid, 'USAGE') FROM pg_roles"
    roles: dict[str, bool] = dict(session.execute(query))

    def is_ours(entry: str) -> bool:
        return roles.get(max(filter(entry.endswith, roles), key=len, default=""), True)

    return {one: entry for one, entry in listed.items() if not is_ours(entry)}


def require_restorable(server: Server) -> None:
    """The role must be able to drop, and make again, all that a dump would hold."""
    programs = server.program_folder()
    with tempfile.TemporaryDirectory() as folder, server.session() as session:
        file = _take_schema(server, Path(folder))
        others = _of_others(session, entries(programs, file)).values()
    if foreign := [entry for entry in others if not entry.startswith(_SURROUNDINGS)]:
        raise LychdError(
            f"The role {server.address.user} could not restore a dump of {server.address}, "
            f"since it does not own these (kind, schema, name, owner): {'; '.join(foreign[:5])}.",
            "Make it their owner, or let it own the database and give it CREATEDB.",
        )


def restore(server: Server, file: Path, scratch: Path, mark: str) -> None:
    """In one transaction. The database stays, and with it its owner, grants and settings."""
    require_restorable(server)  # a schema's owner could drop what others have put there since
    try:
        _load(server, file, scratch, commit=True, mark=mark)
    except LychdError as error:
        if writes.SIGN in error.message:
            raise writes.Overtaken(f"{server.address} was not restored: {writes.SIGN}.") from None
        raise


def try_restoring(server: Server) -> None:
    """A restore without the rows, and rolled back. It locks every table meanwhile."""
    with tempfile.TemporaryDirectory() as folder:
        file = _take_schema(server, Path(folder))
        try:
            _load(server, file, Path(folder), commit=False)
        except LychdError as error:
            raise LychdError(
                f"There would be no way back, since a trial restore failed. {error.message}",
                f"Let the role {server.address.user} own the database and give it CREATEDB; or, "
                "if the server is out of shared memory, raise `max_locks_per_transaction`.",
            ) from None


def _load(server: Server, file: Path, scratch: Path, *, commit: bool, mark: str = "") -> None:
    programs = server.program_folder()
    listed = entries(programs, file)
    with server.session() as session:
        others = _of_others(session, listed)
        staying = (
            "COMMENT - EXTENSION ",
            *(f"EXTENSION - {name} " for name, _ in session.execute(_FOREIGN_EXTENSIONS)),
            *(f"SCHEMA - {name} " for (name,) in session.execute(_STAYING_SCHEMAS)),
        )
        clearing = [
            row[0] for query in (_DEFAULT_GRANTS, _CLEARING) for row in session.execute(query)
        ]
        guard = writes.guard(session, mark) if mark else []
    # Any other entry of another role's stays in, and fails the whole rather than go missing.
    skipped = {one for one, entry in others.items() if entry.startswith(_SURROUNDINGS)}
    wanted = (one for one in listed if one not in skipped and not listed[one].startswith(staying))
    clear, script = scratch / "clear.sql", scratch / "restore.sql"
    lines = (_BEGINNING, *guard, *clearing)
    clear.write_text("".join(f"{line};\n" for line in lines), encoding="utf-8")
    # The script then has one COMMIT, at its end. Otherwise it has one after the large objects.
    options = ["--single-transaction", "--clean", "--if-exists", choose(wanted, scratch / "list")]
    run([programs / "pg_restore", *options, f"--file={script}", file], env={}, timeout=NO_HURRY)
    if not commit:
        script.write_bytes(script.read_bytes().rpartition(b"\nCOMMIT;")[0] + b"\nROLLBACK;\n")
    options = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"]
    server.run(programs / "psql", *options, f"--file={clear}", f"--file={script}")
