"""What belongs to a database and yet is in no copy of it: owner, grants, settings and comment."""

from pydantic import BaseModel

from lychd_snapshots.postgres.server import Session, literal, quoted

# As a literal, such a list would become one name with commas in it.
_LISTS = ("search_path", "temp_tablespaces", "session_preload_libraries", "local_preload_libraries")


class Properties(BaseModel, defer_build=True):
    owner: str
    connection_limit: int
    comment: str | None
    grants: list[tuple[str, str, bool]]  # role (empty for PUBLIC), privilege, may pass it on
    settings: list[tuple[str, str]]  # role (empty for all), NAME=VALUE


def read(session: Session, database: str) -> Properties:
    ((oid, owner, limit, comment),) = session.execute(
        "SELECT oid, pg_get_userbyid(datdba), datconnlimit, shobj_description(oid, 'pg_database')"
        " FROM pg_database WHERE datname = %s",
        [database],
    )
    grants = session.execute(
        "SELECT DISTINCT coalesce(rolname, ''), privilege_type, is_grantable FROM pg_database d"
        " CROSS JOIN aclexplode(coalesce(datacl, acldefault('d', datdba)))"
        " LEFT JOIN pg_roles r ON r.oid = grantee WHERE d.oid = %s",
        [oid],
    )
    settings = session.execute(
        "SELECT coalesce(rolname, ''), unnest(setconfig) FROM pg_db_role_setting"
        " LEFT JOIN pg_roles r ON r.oid = setrole WHERE setdatabase = %s",
        [oid],
    )
    return Properties(
        owner=owner, connection_limit=limit, comment=comment,
        grants=sorted(grants), settings=sorted(settings),
    )  # fmt: skip


def apply(session: Session, database: str, wanted: Properties) -> None:
    """To a new database, within a transaction."""
    it = f"DATABASE {quoted(database)}"
    session.execute(f"ALTER {it} OWNER TO {quoted(wanted.owner)}")
    session.execute(f"ALTER {it} CONNECTION LIMIT {wanted.connection_limit}")
    session.execute(f"COMMENT ON {it} IS {literal(wanted.comment or '')}")
    session.execute(f"REVOKE ALL ON {it} FROM PUBLIC, {quoted(wanted.owner)}")
    for role, privilege, passes_on in wanted.grants:
        option = "WITH GRANT OPTION" if passes_on else ""
        session.execute(f"GRANT {privilege} ON {it} TO {quoted(role or 'public')} {option}")
    for role, setting in wanted.settings:
        name, _, text = setting.partition("=")
        assign(session, f"ALTER {f'ROLE {quoted(role)} IN ' if role else ''}{it}", name, text)


def assign(session: Session, alter: str, name: str, text: str) -> None:
    """One setting, within a transaction."""
    change = f"{alter} SET {quoted(name)}"
    if name in _LISTS:
        session.execute("SELECT set_config(%s, %s, true)", [name, text])
        session.execute(f"{change} FROM CURRENT; SET LOCAL search_path = pg_catalog")
    else:
        session.execute(f"{change} = {literal(text)}")
