"""Storage for method comparisons, their fold layouts and their results."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tsa_desktop.domain.comparisons import Comparison
from tsa_desktop.domain.errors import ConflictError, NotFoundError
from tsa_desktop.domain.formatting import make_unique_name
from tsa_desktop.domain.serialization import from_json, to_json
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.tweets import Tweet
from tsa_desktop.store.connection import Store, read_in_batches
from tsa_desktop.store.tweets import TWEET_COLUMNS_SQL, row_to_tweet


def list_comparisons(store: Store) -> tuple[Comparison, ...]:
    """Return all comparisons, oldest first."""
    rows = store.fetch_rows("SELECT pk, details FROM comparisons ORDER BY pk")
    return tuple(replace(from_json(Comparison, details), id=pk) for pk, details in rows)


def get_comparison(store: Store, task: Task, name: str | None = None) -> Comparison:
    """Return the comparison `name` from any task, or the latest one of `task` if `name` is None."""
    sql = "SELECT pk, details FROM comparisons WHERE {} = ? ORDER BY pk DESC LIMIT 1"
    rows = store.fetch_rows(sql.format("name" if name else "task"), (name or task.id,))
    if not rows:
        names = ", ".join(store.fetch_column("SELECT name FROM comparisons"))
        remedy = f"It has: {names}." if names else "Compare some methods first."
        if name:
            raise NotFoundError(f'{store.path.name} has no comparison "{name}". {remedy}')
        raise NotFoundError(f"{store.path.name} has no {task.name} comparison. {remedy}")
    return replace(from_json(Comparison, rows[0][1]), id=rows[0][0])


def resolve_comparison_name(store: Store, requested_name: str | None) -> str:
    """Return `requested_name`, or a unique default name if it is blank.

    Raise ConflictError if a comparison called `requested_name` exists.
    """
    existing_names = store.fetch_column("SELECT name FROM comparisons")
    requested_name = (requested_name or "").strip()
    if requested_name in existing_names:
        raise ConflictError(
            f'There is a comparison "{requested_name}" already. Choose another name.'
        )
    return requested_name or make_unique_name("comparison", existing_names)


def add_comparison(store: Store, comparison: Comparison, layout: bytes) -> Comparison:
    """Insert `comparison` with its serialized `layout`, and return it with its id and name."""
    with store.begin_write():
        task = replace(comparison.task, guidelines="")
        record = replace(
            comparison, name=resolve_comparison_name(store, comparison.name), task=task
        )
        pk = store.insert(
            "INSERT INTO comparisons (task, name, details) VALUES (?, ?, ?)",
            (task.id, record.name, to_json(record)),
        )
        store.execute("INSERT INTO comparison_layouts VALUES (?, ?)", (pk, layout))
    return replace(record, id=pk)


def update_comparison(
    store: Store, comparison: Comparison, transform: Callable[[Comparison], Comparison]
) -> Comparison:
    """Apply `transform` to the stored `comparison`, which another job may have updated."""
    with store.begin_write():
        updated = transform(get_comparison(store, comparison.task, comparison.name))
        store.execute(
            "UPDATE comparisons SET details = ? WHERE pk = ?", (to_json(updated), updated.id)
        )
    return updated


def save_result(store: Store, comparison: Comparison, config_name: str, data: bytes) -> Comparison:
    """Store the serialized result of `config_name`, and clear the now outdated standings."""

    def mark_finished(current: Comparison) -> Comparison:
        return replace(
            current,
            standings=(),
            waiting=tuple(
                pending_name for pending_name in current.waiting if pending_name != config_name
            ),
        )

    with store.begin_write():
        updated = update_comparison(store, comparison, mark_finished)
        sql = "INSERT OR REPLACE INTO comparison_results VALUES (?, ?, ?)"
        store.execute(sql, (comparison.id, config_name, data))
    return updated


def read_layout(store: Store, comparison: Comparison) -> bytes:
    """Return the serialized tweets, labels and folds of `comparison`, or empty bytes."""
    sql = "SELECT data FROM comparison_layouts WHERE comparison = ?"
    return store.fetch_value(sql, (comparison.id,)) or b""


def list_result_names(store: Store, comparison: Comparison) -> list[str]:
    """Return the names of the method configs that have a result, in order of completion."""
    sql = "SELECT name FROM comparison_results WHERE comparison = ? ORDER BY rowid"
    return store.fetch_column(sql, (comparison.id,))


def read_result(store: Store, comparison: Comparison, config_name: str) -> bytes:
    """Return the serialized result of `config_name`, or empty bytes if it has none."""
    sql = "SELECT data FROM comparison_results WHERE comparison = ? AND name = ?"
    return store.fetch_value(sql, (comparison.id, config_name)) or b""


def delete_comparison(store: Store, comparison: Comparison) -> None:
    """Delete `comparison` with its layout and results."""
    with store.begin_write():
        for table in ("comparison_results", "comparison_layouts"):
            store.execute(f"DELETE FROM {table} WHERE comparison = ?", (comparison.id,))
        store.execute("DELETE FROM comparisons WHERE pk = ?", (comparison.id,))


def find_tweets(
    store: Store, tweet_pks: Sequence[int], duplicate_keys: Sequence[int]
) -> list[Tweet | None]:
    """Return the tweet for each of `tweet_pks`, or None for one that was deleted.

    Pks are reused, so a tweet must also match its item in `duplicate_keys`.
    """
    sql = f"""SELECT t.pk, copy_key, {TWEET_COLUMNS_SQL} FROM json_each(:keys) k
        CROSS JOIN tweets t ON t.pk = k.value"""
    tweets = {
        (pk, key): row_to_tweet(*tweet)
        for pk, key, *tweet in read_in_batches(store, sql, tweet_pks)
    }
    return [tweets.get(pair) for pair in zip(tweet_pks, duplicate_keys, strict=True)]
