"""Restore a file's consistency after bulk changes: its foreign keys and its derived tables."""

from tsa_desktop.store import meta
from tsa_desktop.store.connection import SqlParameters, Store
from tsa_desktop.store.consensus import recount_task
from tsa_desktop.store.tweets import rebuild_duplicate_groups

# Foreign keys that are set to NULL when the parent is missing, instead of deleting the row.
_NULLABLE_FOREIGN_KEYS = {
    ("tasks", "model"),
    ("models", "gold"),
    ("labels", "counts_as"),
    ("tweets", "batch"),
    ("entries", "batch"),
    ("entries", "round"),
    ("picks", "round"),
}


def quote_identifier(name: str) -> str:
    """Return `name` as a quoted SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def list_columns(store: Store, table: str) -> list[str]:
    """Return the column names of `table` in the main database."""
    return store.fetch_column("SELECT name FROM pragma_table_info(?, 'main')", (table,))


def list_foreign_keys(store: Store) -> list[tuple[str, str, str]]:
    """Return the table, column and parent table of each foreign key."""
    return store.fetch_rows(
        """SELECT m.name, k."from", k."table"
        FROM sqlite_master m, pragma_foreign_key_list(m.name) k WHERE m.type = 'table'"""
    )


def delete_child_rows(
    store: Store, parent_table: str, pks_sql: str, parameters: SqlParameters
) -> None:
    """Delete the rows that refer to the `parent_table` rows that `pks_sql` selects."""
    for table, column, referenced_table in list_foreign_keys(store):
        if referenced_table == parent_table:
            store.execute(
                f"""DELETE FROM {quote_identifier(table)}
                WHERE {quote_identifier(column)} IN {pks_sql}""",
                parameters,
            )


def delete_orphans(store: Store) -> None:
    """Delete or nullify references to missing rows. Foreign key enforcement must be off."""
    has_changes = True
    while has_changes:
        has_changes = False
        for table, column, parent_table in list_foreign_keys(store):
            quoted_table = quote_identifier(table)
            quoted_column = quote_identifier(column)
            is_nullable = (table, column) in _NULLABLE_FOREIGN_KEYS
            statement = (
                f"UPDATE {quoted_table} SET {quoted_column} = NULL"
                if is_nullable
                else f"DELETE FROM {quoted_table}"
            )
            orphan_condition = f"""{quoted_column} IS NOT NULL
                AND {quoted_column} NOT IN (SELECT pk FROM {quote_identifier(parent_table)})"""
            has_changes |= store.execute(f"{statement} WHERE {orphan_condition}") > 0


def recount_all_tasks(store: Store) -> None:
    """Recompute the votes and consensus of every task."""
    for task_id in store.fetch_column("SELECT pk FROM tasks"):
        recount_task(store, task_id)


def reindex_tweets(store: Store) -> None:
    """Rebuild the search index and the duplicate groups. A packet does not group duplicates."""
    store.execute("INSERT INTO tweet_search (tweet_search) VALUES ('rebuild')")
    if not meta.is_packet(store):
        rebuild_duplicate_groups(store)
