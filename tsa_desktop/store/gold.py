"""Storage for frozen gold sets."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from tsa_desktop.domain.errors import ConflictError, NotFoundError, TsaError
from tsa_desktop.domain.gold import GoldSet
from tsa_desktop.domain.serialization import from_json, to_json
from tsa_desktop.domain.tasks import Task
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.store.connection import (
    Store,
    encode_json_array,
    get_max_tweet_pk,
    iter_batch_slices,
    scan_in_batches,
)
from tsa_desktop.store.tweets import EXCLUDED_TWEETS_SQL

if TYPE_CHECKING:
    from tsa_desktop.store.votes import IntArray

# About 10 ms of work. With smaller batches, syncing the disk would dominate.
_MIN_BATCH_SIZE = 8000


def list_gold_sets(store: Store) -> tuple[GoldSet, ...]:
    """Return all gold sets, oldest first."""
    rows = store.fetch_rows("SELECT pk, details FROM gold_sets WHERE name IS NOT NULL ORDER BY pk")
    return tuple(replace(from_json(GoldSet, details), id=pk) for pk, details in rows)


def list_gold_names(store: Store) -> list[str]:
    """Return the names of all gold sets, oldest first."""
    return store.fetch_column("SELECT name FROM gold_sets WHERE name IS NOT NULL ORDER BY pk")


def require_unused_gold_name(store: Store, name: str) -> None:
    """Raise ConflictError if a gold set called `name` exists."""
    if name in list_gold_names(store):
        raise ConflictError(f'There is a gold set "{name}" already. Choose another name.')


def get_gold_set(store: Store, name: str) -> GoldSet:
    """Return the gold set `name`, or raise NotFoundError if it does not exist."""
    gold_sets = {gold_set.name: gold_set for gold_set in list_gold_sets(store)}
    if name not in gold_sets:
        names = ", ".join(gold_sets) or "none yet"
        raise NotFoundError(f'{store.path.name} has no gold set "{name}". It has: {names}.')
    return gold_sets[name]


def get_latest_gold_set(store: Store, task: Task) -> GoldSet:
    """Return the latest gold set of `task`, or raise NotFoundError if it has none."""
    gold_sets = [gold_set for gold_set in list_gold_sets(store) if gold_set.task.id == task.id]
    if not gold_sets:
        raise NotFoundError(f"{store.path.name} has no {task.name} gold set yet. Freeze one first.")
    return gold_sets[-1]


def read_gold_labels(store: Store, gold_id: int) -> dict[int, int]:
    """Return the label ids of the gold set `gold_id` by tweet pk, as its frozen task has them."""
    sql = "SELECT tweet, label FROM gold_labels WHERE tweet BETWEEN :low AND :high AND gold = :gold"
    return dict(scan_in_batches(store, sql, gold=gold_id))


def read_gold_labels_by_tweet_id(store: Store, gold_set: GoldSet) -> dict[str, str]:
    """Return the label names of `gold_set` by tweet id."""
    label_names = {label.id: label.name for label in gold_set.task.labels}
    return {
        tweet_id: label_names[label_id]
        for _, tweet_id, _, label_id, _ in read_gold_rows(store, gold_set)
        if label_id
    }


def read_consensus_labels(store: Store, task: Task) -> dict[int, int | None]:
    """Return the consensus label id by pk, for each included tweet that has votes or a ruling.

    The value is None for a tweet without a majority.
    """
    return dict(
        scan_in_batches(
            store,
            f"""SELECT tweet, label FROM consensus WHERE task = :task AND (votes OR label)
            AND tweet BETWEEN :low AND :high AND tweet NOT IN {EXCLUDED_TWEETS_SQL}""",
            task=task.id,
        )
    )


def save_gold_set(
    store: Store, gold_set: GoldSet, label_rows: IntArray, vote_rows: IntArray, progress: Progress
) -> GoldSet:
    """Write `gold_set` in short transactions, and return it with its id.

    `label_rows` has (tweet pk, label id, is ruled), and `vote_rows` has (tweet pk, annotator index,
    label index). The name is written last, so a partial set is never visible. Partial sets left by
    killed jobs are deleted first.
    """
    for abandoned_pk in store.fetch_column(
        "SELECT pk FROM gold_sets WHERE name IS NULL AND begun_at < datetime('now', '-1 hour')"
    ):
        _delete_gold_rows(store, abandoned_pk)
    pk = store.insert(
        "INSERT INTO gold_sets (task, automatic, details) VALUES (?, ?, ?)",
        (gold_set.task.id, gold_set.automatic, to_json(gold_set)),
    )
    try:
        progress.start_stage("Freezing the gold set", len(label_rows) + len(vote_rows))
        for table, rows in (("gold_labels", label_rows), ("gold_votes", vote_rows)):
            packed = rows[:, 0] << 36 | rows[:, 1] << 16 | rows[:, 2]
            for batch in iter_batch_slices(len(packed), min_size=_MIN_BATCH_SIZE):
                with store.begin_write():
                    store.execute(
                        f"""INSERT INTO {table}
                        SELECT value >> 36, ?, value >> 16 & 0xFFFFF, value & 0xFFFF
                        FROM json_each(?)""",
                        (pk, encode_json_array(packed[batch])),
                    )
                progress.advance(batch.stop - batch.start)
        with store.begin_write():
            require_unused_gold_name(store, gold_set.name)
            store.execute("UPDATE gold_sets SET name = ? WHERE pk = ?", (gold_set.name, pk))
    except BaseException:
        with suppress(TsaError), store.allow_cancellation(NULL_PROGRESS):
            _delete_gold_rows(store, pk)
        raise
    return replace(gold_set, id=pk)


def delete_gold_set(store: Store, gold_set: GoldSet) -> None:
    """Delete `gold_set`, or raise ConflictError if a model was trained on it."""
    with store.begin_write():
        if model_names := store.fetch_column(
            "SELECT name FROM models WHERE gold = ?", (gold_set.id,)
        ):
            raise ConflictError(
                f'The gold set "{gold_set.name}" was used to train {", ".join(model_names)}. '
                "Delete those models first. Nothing was changed."
            )
        store.execute("UPDATE gold_sets SET name = NULL WHERE pk = ?", (gold_set.id,))
    _delete_gold_rows(store, gold_set.id)


def _delete_gold_rows(store: Store, pk: int) -> None:
    for batch in iter_batch_slices(get_max_tweet_pk(store), min_size=_MIN_BATCH_SIZE // 8):
        with store.begin_write():
            for table in ("gold_labels", "gold_votes"):
                store.execute(
                    f"DELETE FROM {table} WHERE tweet BETWEEN ? AND ? AND gold = ?",
                    (batch.start + 1, batch.stop, pk),
                )
    store.execute("DELETE FROM gold_sets WHERE pk = ?", (pk,))


def read_gold_rows(store: Store, gold_set: GoldSet) -> list[tuple[int, str, str, int | None, int]]:
    """Return (pk, id, text, label id, is ruled) for each tweet in or left out of `gold_set`."""
    return scan_in_batches(
        store,
        """SELECT t.pk, t.id, t.text, g.label, coalesce(g.ruled, 0) FROM tweets t
        LEFT JOIN gold_labels g ON g.tweet = t.pk AND g.gold = :gold
        WHERE t.pk BETWEEN :low AND :high AND (g.label IS NOT NULL OR EXISTS (
            SELECT 1 FROM gold_votes v WHERE v.tweet = t.pk AND v.gold = :gold))""",
        gold=gold_set.id,
    )


def read_gold_votes(store: Store, gold_set: GoldSet) -> list[tuple[int, int, int]]:
    """Return (tweet pk, annotator index, label index) for each vote frozen in `gold_set`."""
    return scan_in_batches(
        store,
        """SELECT tweet, annotator, label FROM gold_votes
        WHERE tweet BETWEEN :low AND :high AND gold = :gold""",
        gold=gold_set.id,
    )
