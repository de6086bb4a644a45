"""Merge the votes of a later version of a file, and the rows they refer to, into a restored one.

Pks are reused after an import is undone, so rows are matched by content. The temporary table
`COLUMN_map` holds the resulting pk translation for each foreign key column.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tsa_desktop.store import rounds
from tsa_desktop.store.connection import Store, build_sqlite_uri, encode_json_array
from tsa_desktop.store.derived_tables import list_columns
from tsa_desktop.store.recovery.decisions import apply_decisions
from tsa_desktop.store.recovery.rescue import LOST_TEXT_PLACEHOLDER, LOST_TEXT_REASON

_SAME_BATCH_SQL = "kind = o.kind AND created_at = o.created_at"
# Annotators with the same name who both have packets stay separate, as in a merge, because both
# UUIDs are in use.
_BOTH_HAVE_PACKETS_SQL = """pk IN (SELECT annotator FROM main.assignments)
    AND o.pk IN (SELECT annotator FROM later.assignments)"""
# For each parent table: the column that refers to it, and the conditions, tried in order, that
# match its row `o` in `later` to a row in `main`.
_MATCH_CONDITIONS = {
    "batches": (
        "batch",
        [
            f"pk = o.pk AND {_SAME_BATCH_SQL}",
            f"{_SAME_BATCH_SQL} AND name = o.name AND pk > (SELECT max(pk) FROM later.batches)",
        ],
    ),
    "tasks": ("task", ["name = o.name"]),
    "labels": (
        "label",
        ["task = (SELECT local_pk FROM task_map WHERE later_pk = o.task) AND origin = o.origin"],
    ),
    "annotators": (
        "annotator",
        ["uuid = o.uuid", f"name = o.name AND NOT ({_BOTH_HAVE_PACKETS_SQL})"],
    ),
    "rounds": ("round", ["uuid = o.uuid", "name = o.name AND created_at = o.created_at"]),
    "tweets": (
        "tweet",
        [
            "id = o.id AND (copy_key = o.copy_key OR o.text = :lost_text)",
            "id = o.id || '-' || o.pk AND copy_key = o.copy_key",
        ],
    ),
}
_UNIQUE_NAME_SQL = """(WITH RECURSIVE candidates (number, name) AS (
    SELECT 1, o.name
    UNION ALL SELECT number + 1, o.name || ' (' || (number + 1) || ')' FROM candidates
    WHERE name IN (SELECT name FROM main.{table})
        OR number > 1 AND name IN (SELECT name FROM later.{table})
) SELECT name FROM candidates ORDER BY number DESC LIMIT 1)"""
_COLUMN_OVERRIDES = {
    "batches": {
        "pk": """o.pk + iif(o.pk IN (SELECT pk FROM main.batches), (SELECT max(pk) FROM (
            SELECT pk FROM main.batches UNION ALL SELECT pk FROM later.batches)), 0)"""
    },
    "tasks": {"pk": "NULL", "model": "NULL"},
    "labels": {"pk": "NULL", "counts_as": "NULL"},
    "annotators": {"pk": "NULL", "name": _UNIQUE_NAME_SQL.format(table="annotators")},
    "rounds": {"pk": "NULL", "name": _UNIQUE_NAME_SQL.format(table="rounds")},
    "tweets": {
        "pk": "NULL",
        "id": "iif(o.id IN (SELECT id FROM main.tweets), o.id || '-' || o.pk, o.id)",
    },
    "entries": {"seq": "NULL"},
}
_DEPENDENT_TABLES = (
    "guidelines",
    "round_tasks",
    "assignments",
    "trials",
    "picks",
    "machine_labels",
)
_FOREIGN_KEY_COLUMNS = {column for column, _ in _MATCH_CONDITIONS.values()}


@contextmanager
def attach_later_version(store: Store, later_path: Path) -> Iterator[None]:
    """Run the block in a write transaction, with the file at `later_path` attached as `later`."""
    store.execute("ATTACH ? AS later", (build_sqlite_uri(later_path, "ro"),))
    try:
        with store.begin_write():
            yield
    finally:
        store.execute("DETACH later")


def merge_later_version(store: Store, *, authoritative: bool) -> int:
    """Merge the attached version's work and decisions, and return the number of new log entries.

    The decisions of an `authoritative` version replace those in `store`. The caller must rebuild
    the derived tables.
    """
    existing_batch_ids = encode_json_array(store.fetch_column("SELECT pk FROM main.batches"))
    for table, (column, conditions) in _MATCH_CONDITIONS.items():
        lookups = (f"(SELECT pk FROM main.{table} WHERE {condition})" for condition in conditions)
        local_pk_sql = f"coalesce({', '.join(lookups)}, NULL)"
        _copy_rows(store, table, f"{local_pk_sql} IS NULL ORDER BY o.pk")
        store.execute(
            f"CREATE TEMP TABLE {column}_map (later_pk INTEGER PRIMARY KEY, local_pk INT)"
        )
        store.execute(
            f"INSERT INTO {column}_map SELECT o.pk, {local_pk_sql} FROM later.{table} o",
            {"lost_text": LOST_TEXT_PLACEHOLDER},
        )
    _adopt_annotator_uuids(store)
    _renumber_batch_details(store, existing_batch_ids)
    apply_decisions(store, authoritative=authoritative)
    for table in _DEPENDENT_TABLES:
        _copy_rows(store, table, "true")
    for round in rounds.list_rounds(store):
        rounds.update_pick_rounds(store, round)
    _copy_rows(
        store,
        "exclusions",
        f"""o.reason != '{LOST_TEXT_REASON}'
        OR (SELECT text FROM main.tweets WHERE pk = {_build_local_pk_sql("tweet")}) = :lost_text""",
    )
    added_count = _copy_rows(
        store,
        "entries",
        f"""NOT EXISTS (SELECT 1 FROM main.entries WHERE uuid = o.uuid
            AND tweet = {_build_local_pk_sql("tweet")} AND task = {_build_local_pk_sql("task")}
            AND annotator IS {_build_local_pk_sql("annotator")}) ORDER BY o.seq""",
    )
    for column in _FOREIGN_KEY_COLUMNS:
        store.execute(f"DROP TABLE temp.{column}_map")
    return added_count


def _adopt_annotator_uuids(store: Store) -> None:
    """Give annotators who were matched by name the UUID that their packets carry."""
    store.execute(
        """UPDATE OR IGNORE main.annotators AS local SET uuid = o.uuid
        FROM annotator_map m JOIN later.annotators o ON o.pk = m.later_pk
        WHERE m.local_pk = local.pk AND local.pk NOT IN (SELECT annotator FROM main.assignments)"""
    )


def _renumber_batch_details(store: Store, existing_batch_ids: str) -> None:
    """Translate the pks in the records of batches that are not in `existing_batch_ids`."""

    def translate_pk(key: str) -> str:
        source_sql = f"json_extract(details, '$.{key}')"
        return f"'$.{key}', (SELECT local_pk FROM {key}_map WHERE later_pk = {source_sql})"

    def translate_pk_list(key: str, column: str) -> str:
        return f"""'$.{key}', json((SELECT json_group_array(local_pk)
            FROM json_each(details, '$.{key}') JOIN {column}_map ON later_pk = value))"""

    store.execute(
        f"""UPDATE main.batches SET details = iif(kind = 'import',
            json_replace(details, '$.id', pk, {translate_pk_list("new_annotators", "annotator")},
                {translate_pk_list("new_tasks", "task")}),
            json_replace(details, {translate_pk("round")}, {translate_pk("annotator")}))
        WHERE kind IN ('import', '{rounds.PACKET_BATCH_KIND}')
            AND pk NOT IN (SELECT value FROM json_each(?))""",
        (existing_batch_ids,),
    )


def _build_local_pk_sql(column: str) -> str:
    return f"(SELECT local_pk FROM {column}_map WHERE later_pk = o.{column})"


def _copy_rows(store: Store, table: str, condition: str) -> int:
    overrides = _COLUMN_OVERRIDES.get(table, {})
    values_sql = ", ".join(
        overrides.get(
            column,
            _build_local_pk_sql(column) if column in _FOREIGN_KEY_COLUMNS else f'o."{column}"',
        )
        for column in list_columns(store, table)
    )
    return store.execute(
        f"""INSERT OR IGNORE INTO main.{table}
        SELECT {values_sql} FROM later.{table} o WHERE {condition}""",
        {"lost_text": LOST_TEXT_PLACEHOLDER},
    )
