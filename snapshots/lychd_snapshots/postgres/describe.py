"""The schema of a PostgreSQL database, and digests of its contents, which the server computes."""

import re
from collections import defaultdict

from lychd_base.files import digest
from lychd_snapshots.description import Database, Table
from lychd_snapshots.postgres.server import Server, Session, quoted, value

POSITION = "(position)"  # the one value of a sequence


def own(catalog: str, oid: str) -> str:
    """The condition that an object is neither the system's nor part of an extension or another."""
    return f"""{oid} >= 16384 AND NOT EXISTS (
        SELECT FROM pg_depend d WHERE (d.classid, d.objid) = ({catalog}::regclass, {oid})
        AND d.objsubid = 0 AND d.deptype IN ('e', 'i'))"""


SCHEMAS = (
    "SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^pg_'"
    " AND nspname <> 'information_schema'"
)
# Partitions count as their table's contents, since many daemons add them as they run.
_WITH = f"""WITH schemas AS ({SCHEMAS}), relations AS (
    SELECT c.*, c.oid::regclass::text AS name FROM pg_class c
    WHERE relnamespace IN (SELECT oid FROM schemas) AND NOT relispartition AND NOT EXISTS (
        SELECT FROM pg_depend WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e')))"""
_COLUMNS = f"""{_WITH}
    SELECT r.oid, attname, concat_ws(' ', format_type(atttypid, atttypmod),
        'COLLATE ' || nullif(attcollation, typcollation)::regcollation,
        CASE WHEN attnotnull THEN 'NOT NULL' END,
        CASE attidentity WHEN 'a' THEN 'ALWAYS IDENTITY' WHEN 'd' THEN 'IDENTITY' END,
        CASE attgenerated WHEN '' THEN 'DEFAULT ' ELSE 'GENERATED ' END
            || pg_get_expr(adbin, adrelid, true)),
        EXISTS (SELECT FROM pg_constraint
                WHERE conrelid = r.oid AND contype = 'p' AND attnum = ANY (conkey))
    FROM relations r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped
    JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (r.oid, attnum)
    WHERE relkind IN ('r', 'p', 'f') ORDER BY attname"""
# Without their names, which a rebuilt table does not share with its original.
_CONSTRAINTS = f"""{_WITH}
    SELECT conrelid, pg_get_constraintdef(oid, true) FROM pg_constraint
    WHERE conrelid IN (SELECT oid FROM relations) AND contype NOT IN ('n', 't') AND conparentid = 0
    UNION ALL SELECT indrelid, CASE WHEN indisunique THEN 'unique' ELSE 'index' END
        || substring(pg_get_indexdef(indexrelid, 0, true) FROM ' USING( .*)')
        || CASE WHEN indisvalid THEN '' ELSE ' INVALID' END
    FROM pg_index WHERE indrelid IN (SELECT oid FROM relations) AND NOT EXISTS (
        SELECT FROM pg_constraint WHERE (conrelid, conindid) = (indrelid, indexrelid)
        AND contype <> 'f')
    UNION ALL SELECT oid, 'row security' FROM relations WHERE relrowsecurity
    UNION ALL SELECT oid, 'partition by ' || pg_get_partkeydef(oid) FROM relations
    WHERE relkind = 'p'"""
_PROGRAMS = f"""{_WITH}
    SELECT 'schema', quote_ident(nspname), '' FROM schemas WHERE nspname <> 'public'
    UNION ALL SELECT 'extension', extname::text, extversion FROM pg_extension WHERE oid >= 16384
    UNION ALL SELECT CASE relkind WHEN 'v' THEN 'view' ELSE 'materialized view' END, name,
        pg_get_viewdef(oid, true) FROM relations WHERE relkind IN ('v', 'm')
    UNION ALL SELECT 'sequence', name, concat_ws(' ', seqtypid::regtype, 'from', seqmin, 'to',
        seqmax, 'by', seqincrement, CASE WHEN seqcycle THEN 'cycle' END)
    FROM relations JOIN pg_sequence ON seqrelid = oid
    UNION ALL SELECT 'type', t.oid::regtype::text, concat_ws(' ',
        (SELECT 'enum (' || string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) || ')'
         FROM pg_enum WHERE enumtypid = t.oid),
        (SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
         FROM pg_attribute WHERE attrelid = typrelid AND NOT attisdropped),
        (SELECT 'range of ' || rngsubtype::regtype FROM pg_range WHERE rngtypid = t.oid),
        format_type(nullif(typbasetype, 0), typtypmod), CASE WHEN typnotnull THEN 'NOT NULL' END,
        'DEFAULT ' || pg_get_expr(typdefaultbin, 0, true),
        (SELECT string_agg(pg_get_constraintdef(oid, true), ' ' ORDER BY conname)
         FROM pg_constraint WHERE contypid = t.oid))
    FROM pg_type t WHERE typnamespace IN (SELECT oid FROM schemas) AND {own("'pg_type'", "t.oid")}
    UNION ALL SELECT 'function', p.oid::regprocedure::text,
        CASE prokind WHEN 'a' THEN 'aggregate' ELSE pg_get_functiondef(p.oid) END
    FROM pg_proc p WHERE pronamespace IN (SELECT oid FROM schemas) AND {own("'pg_proc'", "p.oid")}
    UNION ALL SELECT 'trigger', name || '.' || tgname,
        pg_get_triggerdef(t.oid, true) || CASE tgenabled WHEN 'D' THEN ' DISABLED' ELSE '' END
    FROM pg_trigger t JOIN relations r ON r.oid = tgrelid WHERE NOT tgisinternal
    UNION ALL SELECT 'rule', name || '.' || rulename, pg_get_ruledef(w.oid, true)
    FROM pg_rewrite w JOIN relations r ON r.oid = ev_class WHERE rulename <> '_RETURN'
    UNION ALL SELECT 'policy', name || '.' || polname, concat_ws(' ', polcmd, polpermissive,
        polroles::regrole[], pg_get_expr(polqual, r.oid, true),
        'CHECK ' || pg_get_expr(polwithcheck, r.oid, true))
    FROM pg_policy JOIN relations r ON r.oid = polrelid"""
_GRANTS = f"""{_WITH}
    SELECT name, relowner::regrole || ARRAY(SELECT unnest(coalesce(relacl, acldefault(
        CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner)))::text ORDER BY 1)::text
    FROM relations WHERE relkind IN ('r', 'p', 'f', 'v', 'm', 'S')"""
_LARGE_OBJECTS = """SELECT count(*), sum(hashtextextended(sha256(lo_get(oid))::text, oid::bigint))
    FROM pg_largeobject_metadata"""
_PARTITIONS = """SELECT array_agg(pg_get_expr(relpartbound, oid) ORDER BY relname)
    FROM pg_partition_tree(%s::oid::regclass) JOIN pg_class ON oid = relid"""


def describe(server: Server, *, rows: bool) -> Database:
    with server.session() as session:
        begin(session)
        return within(session, rows=rows)


def begin(session: Session) -> None:
    """From here on, the session sees one instant."""
    session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")


def within(session: Session, *, rows: bool) -> Database:
    columns: dict[int, dict[str, str]] = defaultdict(dict)
    keys: dict[int, list[str]] = defaultdict(list)
    constraints = defaultdict(list)
    for oid, column, definition, is_key in session.execute(_COLUMNS):
        columns[oid][column] = _plain(definition)
        keys[oid] += [column] if is_key else []
    for oid, definition in session.execute(_CONSTRAINTS):
        constraints[oid].append(_plain(definition))
    programs = {
        f"{kind} {_short(name)}": digest(text) if kind == "function" else _plain(text)
        for kind, name, text in sorted(session.execute(_PROGRAMS))
    }
    query = f"{_WITH} SELECT name, oid, relkind, relname FROM relations"
    tables, revisions = {}, {}
    for name, oid, kind, bare in sorted(session.execute(query)):
        count, values = 0, dict[str, str]()
        if kind == "r" and bare == "alembic_version" and "version_num" in columns[oid]:
            found = session.execute(f"SELECT version_num::text FROM {name}")
            revisions[_short(name)] = sorted(revision for (revision,) in found)
            continue
        if rows and kind in "rp":
            source = f"ONLY {name}" if kind == "r" else name
            count, values = _contents(session, source, [*columns[oid]], keys[oid])
        if rows and kind == "p":
            values["(partitions)"] = digest(value(session, _PARTITIONS, oid))
        if rows and kind == "S":
            values[POSITION] = str(
                value(session, f"SELECT last_value::numeric + is_called::int FROM {name}")
            )
        if kind in "rpfS" or constraints[oid]:
            tables[_short(name)] = Table(columns[oid], sorted(constraints[oid]), count, values)
    if len(revisions) > 1:  # one for each schema
        programs |= {name: ", ".join(found) for name, found in revisions.items()}
    if rows:  # no part of the schema, and yet a change to either is a write
        ((count, total),) = session.execute(_LARGE_OBJECTS)
        tables["(large objects)"] = Table({}, [], count, {"data": str(total)})
        tables["(grants)"] = Table({}, [], 0, dict(sorted(session.execute(_GRANTS))))
    return Database(
        sorted({one for found in revisions.values() for one in found}), tables, programs
    )


def _contents(
    session: Session, source: str, columns: list[str], key: list[str]
) -> tuple[int, dict[str, str]]:
    """Sums of hashes, which need no order. Each value is hashed with the key of its row."""
    parts = {column: [*key, column] for column in columns}
    if not key:
        parts[f"({', '.join(columns)})"] = columns
    hashes = (
        f"hashtextextended(ROW({', '.join(map(quoted, p))})::text, 0)" for p in parts.values()
    )
    selection = ", ".join(["count(*)", *(f"sum({one})" for one in hashes)])
    ((count, *sums),) = session.execute(f"SELECT {selection} FROM {source}")
    return count, dict(zip(parts, map(str, sums), strict=True))


def _short(name: str) -> str:
    return name.removeprefix("public.")


def _plain(definition: str) -> str:
    """A dump and restore moves the cast in `varchar IN (...)`, and changes nothing by it."""
    return re.sub(r"(\]|character varying)::text(\[\])?", r"\1", " ".join(definition.split()))
