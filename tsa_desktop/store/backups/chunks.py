"""Split the data that cannot be recomputed into chunks that take a few milliseconds to read.

A chunk is a small serialized SQLite database with a range of rows from one table. Equal rows
produce equal bytes, so backups share unchanged chunks. SQLite builds them without holding the GIL.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from tsa_desktop.jobs.progress import Progress
from tsa_desktop.store.connection import Store, scan_in_batches
from tsa_desktop.store.derived_tables import list_columns, quote_identifier
from tsa_desktop.store.vote_log import get_last_entry_seq

# A larger read would block votes. Larger models are omitted, since they can be retrained.
MAX_MODEL_BYTES = 32 << 20
_RECOMPUTABLE_TABLES = (
    "votes",
    "consensus",
    "copies",
    "scores",
    "predictions",
    "cross_predictions",
)
_ROWS_PER_CHUNK = 4096
_TWEETS_PER_CHUNK = 1024
_TABLES_SQL = """SELECT name, wr FROM pragma_table_list
    WHERE schema = 'main' AND type = 'table' AND name NOT LIKE '%sqlite%' ORDER BY name"""
_FINGERPRINT_TABLES = ("batches", "gold_sets", "models", "rounds", "tasks", "labels", "comparisons")
_COUNTS_SQL = """SELECT (SELECT count(*) FROM tweets WHERE pk BETWEEN :low AND :high), count(*)
    FROM votes WHERE task IN (SELECT pk FROM tasks) AND tweet BETWEEN :low AND :high"""


def count_tweets_and_votes(store: Store) -> tuple[int, int]:
    """Return the number of tweets and the number of current votes."""
    rows = scan_in_batches(store, _COUNTS_SQL)
    return sum(row[0] for row in rows), sum(row[1] for row in rows)


def read_fingerprint(store: Store) -> object:
    """Return a value that changes when chunks read earlier could be inconsistent with later ones.

    Votes cannot cause such an inconsistency, so they do not change it.
    """
    with store.begin_read():
        return [store.fetch_rows(f"SELECT pk, name FROM {table}") for table in _FINGERPRINT_TABLES]


def iter_chunks(store: Store, progress: Progress) -> Iterator[tuple[str, bytes]]:
    """Yield the table name and data of each chunk of `store`.

    Log entries that are appended during the iteration are omitted.
    """
    row_filters = {
        "entries": f"seq <= {get_last_entry_seq(store):d}",
        "model_weights": f"length(data) <= {MAX_MODEL_BYTES}",
    }
    ranges = [
        (table, condition)
        for table, without_rowid in store.fetch_rows(_TABLES_SQL)
        if table not in _RECOMPUTABLE_TABLES
        for condition in _iter_range_conditions(store, table, without_rowid)
    ]
    progress.start_stage("Backing up", len(ranges))
    for table, condition in ranges:
        with _attach_chunk_database(store):
            store.execute(
                f"""CREATE TABLE chunk.rows AS
                SELECT * FROM main.{quote_identifier(table)} NOT INDEXED
                WHERE {condition} AND {row_filters.get(table, "true")}"""
            )
            data = store.db.serialize(name="chunk")
        yield table, data
        progress.advance()


def _iter_range_conditions(store: Store, table: str, without_rowid: bool) -> Iterator[str]:
    """Yield SQL conditions that partition `table`.

    The boundaries are fixed, so that a new row changes only one chunk.
    """
    columns = list_columns(store, table)
    if without_rowid and columns[0] != "tweet":
        yield "true"
        return
    key_column, step = ("tweet", _TWEETS_PER_CHUNK) if without_rowid else ("rowid", _ROWS_PER_CHUNK)
    if {"data", "terms"} & set(columns):
        # These columns hold large values, such as model weights.
        step = 1
    next_key_sql = f"SELECT min({key_column}) FROM {quote_identifier(table)} WHERE {key_column} > ?"
    high = -(2**63)
    while (first_key := store.fetch_value(next_key_sql, (high,))) is not None:
        high = first_key // step * step + step - 1
        yield f"{key_column} BETWEEN {high - step + 1:d} AND {high:d}"


def restore_chunk(store: Store, table: str, data: bytes) -> None:
    """Insert the rows of the chunk `data` into `table`.

    Columns are matched by name, so that a backup stays valid after a migration adds a column.
    """
    with _attach_chunk_database(store):
        store.db.deserialize(data, name="chunk")
        names = store.fetch_column("SELECT name FROM pragma_table_info('rows', 'chunk')")
        columns = ", ".join(map(quote_identifier, names))
        store.execute(
            f"""INSERT OR IGNORE INTO main.{quote_identifier(table)} ({columns})
            SELECT * FROM chunk.rows"""
        )


@contextmanager
def _attach_chunk_database(store: Store) -> Iterator[None]:
    store.execute("ATTACH ':memory:' AS chunk")
    try:
        yield
    finally:
        store.execute("DETACH chunk")
