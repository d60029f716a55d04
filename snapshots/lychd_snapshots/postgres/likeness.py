"""What an empty server needs before a dump behaves there as it did at home. No secret is in it."""

from pydantic import BaseModel

from lychd_snapshots.postgres import properties
from lychd_snapshots.postgres.server import Server, Session, literal, quoted

# Other settings stay behind, since daemons keep keys in them.
_SETTINGS = ["search_path", "TimeZone", "DateStyle", "IntervalStyle", "default_text_search_config"]
_POWERS = """SELECT rolname, concat_ws(' ', CASE WHEN rolsuper THEN 'SUPERUSER' END,
    CASE WHEN rolcreatedb THEN 'CREATEDB' END, CASE WHEN rolcreaterole THEN 'CREATEROLE' END,
    CASE WHEN rolbypassrls THEN 'BYPASSRLS' END) FROM pg_roles"""
_MEMBERSHIPS = """SELECT rolname FROM pg_roles
    WHERE pg_has_role(oid, 'MEMBER') AND rolname NOT IN (session_user, 'pg_database_owner')"""

_EXTENSIONS = "SELECT extname, pg_get_userbyid(extowner) FROM pg_extension"


class Likeness(BaseModel, defer_build=True):
    version: int | None = None
    owner: str
    roles: dict[str, str] = {}  # with their powers; some objects need a superuser for an owner
    member_of: list[str] = []
    may_create_schemas: bool = True
    encoding: str = "UTF8"
    collate: str = "C.UTF-8"
    ctype: str = "C.UTF-8"
    icu: str | None = None
    settings: dict[str, str] = {}
    extensions: dict[str, str] = {}  # with their owners, which no dump has


def read(server: Server) -> Likeness:
    version = server.version()
    with server.session() as session:
        ((owner, encoding, may_create, row),) = session.execute(
            "SELECT pg_get_userbyid(datdba), pg_encoding_to_char(encoding),"
            " has_database_privilege(oid, 'CREATE'), to_json(d)"
            " FROM pg_database d WHERE datname = current_database()"
        )
        query = "SELECT name, reset_val FROM pg_settings WHERE name = ANY (%s)"
        is_icu = row.get("datlocprovider") == "i"
        return Likeness(
            version=version,
            owner=owner,
            roles=dict(session.execute(_POWERS)),
            member_of=[name for (name,) in session.execute(_MEMBERSHIPS)],
            may_create_schemas=may_create,
            encoding=encoding,
            collate=row["datcollate"],
            ctype=row["datctype"],
            icu=row.get("datlocale", row.get("daticulocale")) if is_icu else None,
            settings=dict(session.execute(query, [_SETTINGS])),
            extensions=dict(session.execute(_EXTENSIONS)),
        )


def imitate(session: Session, like: Likeness, user: str, database: str) -> None:
    """Make the roles and the empty database, as a superuser of a throw-away server."""
    import psycopg

    session.execute(f"CREATE ROLE {quoted(user)} LOGIN {like.roles.get(user, 'SUPERUSER')}")
    present = {name for (name,) in session.execute("SELECT rolname FROM pg_roles")}
    for role in like.roles.keys() - present:
        session.execute(f"CREATE ROLE {quoted(role)} {like.roles[role]}")
    for role in like.member_of:
        session.execute(f"GRANT {quoted(role)} TO {quoted(user)}")
    it = f"DATABASE {quoted(database)}"
    session.execute(f"DROP DATABASE IF EXISTS {quoted(database)}")
    create = f"CREATE {it} TEMPLATE template0 OWNER {quoted(like.owner)}"
    create += f" ENCODING {literal(like.encoding)}"
    create += f" LOCALE_PROVIDER icu ICU_LOCALE {literal(like.icu)}" if like.icu else ""
    try:
        session.execute(
            f"{create} LC_COLLATE {literal(like.collate)} LC_CTYPE {literal(like.ctype)}"
        )
    except psycopg.errors.WrongObjectType:  # the live server is on a host with other locales
        session.execute(f"{create} LOCALE {literal('C.UTF-8' if like.encoding == 'UTF8' else 'C')}")
    if like.may_create_schemas:
        session.execute(f"GRANT CREATE ON {it} TO {quoted(user)}")
    for name, text in like.settings.items():
        with session.transaction():
            properties.assign(session, f"ALTER {it}", name, text)


def hand_over_extensions(session: Session, like: Likeness) -> None:
    """Once the dump is loaded. ALTER EXTENSION cannot change the owner."""
    for name, owner in like.extensions.items():
        change = "UPDATE pg_extension SET extowner = %s::regrole WHERE extname = %s"
        session.execute(change, [quoted(owner), name])
