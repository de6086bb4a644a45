"""Validate a file's schema and row values.

A schema can execute code: triggers, views, generated columns, virtual tables and expression indexes
all run when a table is used. Nothing is therefore read from a file unless it has exactly the tables
and indexes that its migrations create.

Rows need validation too, since SQLite accepts any value in any column. A row constraint that the
app's own writes can violate would lock users out of their files, so cover each new constraint in
tests/store/test_edge_case_projects.py.
"""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tsa_desktop.domain.errors import CORRUPTION_REMEDY, CorruptFileError, FileFormatError, TsaError
from tsa_desktop.domain.rounds import RoundState
from tsa_desktop.domain.tasks import MAX_NUMERIC_VALUE, MAX_QUORUM, validate_labels
from tsa_desktop.domain.votes import ConsensusState, EntryKind, SelectionMethod
from tsa_desktop.store.connection import Store, is_content_error
from tsa_desktop.store.migrations import MIGRATIONS
from tsa_desktop.store.tasks import list_tasks

APPLICATION_ID = int.from_bytes(b"TSAD", "big")
_MIGRATIONS_TABLE = "_sqlite_migrations"
_DEFINITIONS_SQL = "SELECT lower(type), name, tbl_name, sql FROM sqlite_master"
# Libraries define these tables and may change their SQL: the migration history, the search index's
# shadow tables, and the statistics that SQLite keeps once any program runs ANALYZE.
_LIBRARY_TABLE_PATTERN = re.compile(
    rf"{_MIGRATIONS_TABLE}|tweet_search_(data|idx|config)|sqlite_(sequence|stat\d)"
)
# Matches column names with their types and keys, and cannot match an expression.
_COLUMN_LIST_REGEX = r"[\w\s\"'\[\],]*"
_PLAIN_DEFINITION_PATTERN = re.compile(
    rf"CREATE (TABLE|UNIQUE INDEX) {_COLUMN_LIST_REGEX}\({_COLUMN_LIST_REGEX}"
    rf"(PRIMARY KEY ?\({_COLUMN_LIST_REGEX}\)\s*)?\)"
    "( WITHOUT ROWID)?"
)

# Reading every row of a million tweets takes seconds, which is too slow for opening a file.
_QUICK_CHECK_ROW_LIMIT = 1000
_NO_ROW_LIMIT = -1
# Filters and charts allocate arrays as long as the largest tweet pk.
MAX_TWEET_PK = 100_000_000
_STORAGE_CLASSES = {"INTEGER": "integer", "REAL": "real", "TEXT": "text", "BLOB": "blob"}


@dataclass(frozen=True)
class ColumnDefinition:
    """A column of a table. `parent_table` is set if the column is a foreign key."""

    name: str
    type: str
    is_required: bool
    parent_table: str | None


@dataclass(frozen=True)
class Schema:
    """The `sqlite_master` rows and the table columns that a series of migrations creates."""

    definitions: frozenset[tuple[str, str, str, str | None]]
    tables: Mapping[str, tuple[ColumnDefinition, ...]]


def validate_schema(store: Store) -> tuple[Schema, bool]:
    """Return the schema of `store`, and whether migrations are pending.

    Raise FileFormatError for a foreign or newer file, and CorruptFileError if the schema differs
    from the one that its migrations create.
    """
    file_name = store.path.name
    definitions = set(store.fetch_rows(_DEFINITIONS_SQL))
    migration_table_sqls = [sql for _, name, _, sql in definitions if name == _MIGRATIONS_TABLE]
    if store.fetch_value("PRAGMA application_id") != APPLICATION_ID or not migration_table_sqls:
        raise FileFormatError(f"{file_name} is not a TSA Desktop project or packet.")
    if any(kind in ("trigger", "view") for kind, *_ in definitions):
        raise CorruptFileError(
            f"{file_name} has triggers or views that another program added, so it is not safe to "
            "open. Remove them with that program, or use another copy."
        )
    columns_sql = "SELECT name FROM pragma_table_info(?)"
    if not _is_plain_definition(migration_table_sqls[0]) or "name" not in store.fetch_column(
        columns_sql, (_MIGRATIONS_TABLE,)
    ):
        raise _make_modified_schema_error(store, _MIGRATIONS_TABLE)
    applied_migrations = set(store.fetch_column(f"SELECT name FROM {_MIGRATIONS_TABLE}"))
    if applied_migrations > set(MIGRATIONS):
        raise FileFormatError(
            f"{file_name} was saved by a newer TSA Desktop. Update the app to open it. "
            "The file was not changed."
        )
    expected_migrations = set(list(MIGRATIONS)[: len(applied_migrations)])
    if not applied_migrations or applied_migrations != expected_migrations:
        raise _make_modified_schema_error(store, _MIGRATIONS_TABLE)
    expected_schema = _build_expected_schema(tuple(MIGRATIONS.values())[: len(applied_migrations)])
    present_names = {name for _, name, _, _ in definitions}
    for _, name, table, sql in sorted(definitions ^ expected_schema.definitions, key=repr):
        is_library_variant = _LIBRARY_TABLE_PATTERN.fullmatch(str(table)) and (
            sql is None or _is_plain_definition(sql)
        )
        if not is_library_variant or name not in present_names:
            raise _make_modified_schema_error(store, name)
    return expected_schema, len(applied_migrations) < len(MIGRATIONS)


def _is_plain_definition(sql: object) -> bool:
    return (
        isinstance(sql, str) and len(sql) < 1000 and bool(_PLAIN_DEFINITION_PATTERN.fullmatch(sql))
    )


def _make_modified_schema_error(store: Store, object_name: object) -> CorruptFileError:
    return CorruptFileError(
        f'{store.path.name} is damaged, or another program added, changed or removed "'
        f'{object_name!s:.60}" in it. The file was not changed. {CORRUPTION_REMEDY}'
    )


@cache
def _build_expected_schema(migrations: tuple[str, ...]) -> Schema:
    with closing(sqlite3.connect(":memory:")) as db:
        for sql in migrations:
            db.executescript(sql)
        definitions = frozenset(db.execute(_DEFINITIONS_SQL))
        tables: dict[str, tuple[ColumnDefinition, ...]] = {}
        for table, *column in db.execute(
            """SELECT t.name, c.name, c.type, c."notnull", k."table"
            FROM pragma_table_list t JOIN pragma_table_info(t.name) c
            LEFT JOIN pragma_foreign_key_list(t.name) k ON k."from" = c.name
            WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' ORDER BY t.name, c.cid"""
        ):
            tables[table] = (*tables.get(table, ()), ColumnDefinition(*column))
    return Schema(definitions, tables)


def _build_enum_condition(column: str, values: Iterable[str]) -> str:
    return f"{column} IN ({', '.join(f"'{value}'" for value in values)})"


def _build_reference_condition(column: str, parent_table: str) -> str:
    return f"""(r.{column} IS NULL
        OR EXISTS (SELECT 1 FROM {parent_table} WHERE rowid = r.{column}))"""


HAS_VALID_FIELDS_SQL = """iif(json_valid(fields), json_type(fields) = 'object'
    AND NOT EXISTS (SELECT 1 FROM json_each(fields) WHERE type != 'text'), fields IS NULL)"""
HAS_VALID_DATE_SQL = """(created_at IS NULL
    OR created_at GLOB '????-??-??*' AND julianday(created_at) IS NOT NULL)"""
_VOTE_REFERENCE_CONSTRAINTS = [
    _build_reference_condition("task", "tasks"),
    _build_reference_condition("tweet", "tweets"),
    _build_reference_condition("label", "labels"),
]
_HAS_VALID_QUORUM_SQL = f"quorum BETWEEN 1 AND {MAX_QUORUM}"
# Constraints that the schema does not declare, by table.
_ROW_CONSTRAINTS = {
    "tweets": [HAS_VALID_FIELDS_SQL, HAS_VALID_DATE_SQL],
    "tasks": ["name != ''", _HAS_VALID_QUORUM_SQL],
    "batches": ["json_valid(details)"],
    "copies": [
        _build_reference_condition("tweet", "tweets"),
        _build_reference_condition("first", "tweets"),
    ],
    "scores": ["value BETWEEN -1.001 AND 1.001"],
    "entries": [
        _build_enum_condition("kind", EntryKind),
        f"(kind IN ('{EntryKind.VOTE}', '{EntryKind.RULING}')) = (label IS NOT NULL)",
    ],
    "votes": [*_VOTE_REFERENCE_CONSTRAINTS, _build_reference_condition("annotator", "annotators")],
    "consensus": [
        *_VOTE_REFERENCE_CONSTRAINTS,
        _build_enum_condition("state", ConsensusState),
        _HAS_VALID_QUORUM_SQL,
        "votes >= 0",
    ],
    "picks": [_build_enum_condition("chosen", SelectionMethod)],
    "rounds": [_build_enum_condition("state", RoundState), _HAS_VALID_QUORUM_SQL],
    "predictions": ["(confidence IS NULL OR confidence BETWEEN 0 AND 1.001)"],
}


@contextmanager
def translate_corruption_errors(path: Path) -> Iterator[None]:
    """Report database errors in the block as corruption of `path`.

    Use this only for statements that cannot fail on a valid file, as in opening and checking.
    """
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise _make_corruption_error(path, f"SQLite reports {str(error)[:80]!r}") from error


def validate_first_rows(store: Store, schema: Schema) -> None:
    """Raise CorruptFileError if any of the first 1,000 rows of a table is invalid.

    For most tables, that covers every row.
    """
    _validate_rows(store, schema, _QUICK_CHECK_ROW_LIMIT)


def has_invalid_rows(store: Store) -> bool:
    """Return whether any row of `store` has an invalid value."""
    return _find_invalid_table(store, validate_schema(store)[0], _NO_ROW_LIMIT) is not None


def find_corruption(path: Path) -> TsaError | None:
    """Check the structure and all rows of `path` in place, and return the error for any corruption.

    Return None if the file is valid or inaccessible.
    """
    try:
        with (
            translate_corruption_errors(path),
            closing(Store(path, timeout_seconds=1)) as store,
            store.begin_read(),
        ):
            schema, _ = validate_schema(store)
            if store.fetch_value("PRAGMA integrity_check(1)") != "ok":
                raise _make_corruption_error(store.path, "it fails SQLite's integrity check")
            _validate_rows(store, schema, _NO_ROW_LIMIT)
    except TsaError as error:
        return error if is_content_error(error) else None
    return None


def _make_corruption_error(path: Path, cause: str) -> CorruptFileError:
    return CorruptFileError(
        f"{path.name} is damaged, or was changed by another program: {cause}. {CORRUPTION_REMEDY}"
    )


def _validate_rows(store: Store, schema: Schema, row_limit: int) -> None:
    if table := _find_invalid_table(store, schema, row_limit):
        raise _make_corruption_error(store.path, f'its table "{table}" has invalid values')


def _find_invalid_table(store: Store, schema: Schema, row_limit: int) -> str | None:
    for table, columns in schema.tables.items():
        condition = " AND ".join(
            [*map(_build_column_condition, columns), *_ROW_CONSTRAINTS.get(table, ())]
        )
        # Evaluate row by row: a subquery would copy the rows, and so read all their blobs.
        validity_sql = (
            f"SELECT ({condition}) AS is_valid FROM {table} r NOT INDEXED LIMIT {row_limit}"
        )
        if store.fetch_value(f"SELECT 1 FROM ({validity_sql}) WHERE is_valid IS NOT 1 LIMIT 1"):
            return table
    min_pk, max_pk = (
        store.fetch_value(f"SELECT {aggregate}(pk) FROM tweets") for aggregate in ("min", "max")
    )
    if min_pk is not None and not 0 < min_pk <= max_pk <= MAX_TWEET_PK:
        return "tweets"
    return "tasks" if "tasks" in schema.tables and not _has_valid_tasks(store) else None


def _build_column_condition(column: ColumnDefinition) -> str:
    column_sql = f'r."{column.name}"'
    # An earlier release accepted a quorum of 2.5. The range constraint already requires a number.
    is_typed = column.type in _STORAGE_CLASSES and column.name != "quorum"
    conditions = [f"typeof({column_sql}) = '{_STORAGE_CLASSES[column.type]}'" if is_typed else "1"]
    if column.type == "REAL":
        conditions.append(f"abs({column_sql}) < {MAX_NUMERIC_VALUE}")
    if column.parent_table:
        conditions.append(_build_reference_condition(column.name, column.parent_table))
    condition = " AND ".join(conditions)
    return f"({condition})" if column.is_required else f"({condition} OR {column_sql} IS NULL)"


def _has_valid_tasks(store: Store) -> bool:
    tasks = list_tasks(store)
    try:
        for task in tasks:
            validate_labels(task)
    except TsaError:
        return False
    return 0 < len(tasks) == store.fetch_value("SELECT count(*) FROM tasks")
