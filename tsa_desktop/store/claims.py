"""Storage for fact-checked claims, and queries for veracity predictions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple
from typing import NamedTuple

from tsa_desktop.domain.errors import FileFormatError, NotFoundError
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.tweets import NOT_ENGLISH, UNSURE
from tsa_desktop.domain.veracity import MAX_CLAIMS, CheckedClaim, CrossTable
from tsa_desktop.store.connection import Store, iter_batch_slices, scan_in_batches
from tsa_desktop.store.models import get_active_model_ref
from tsa_desktop.store.tasks import read_label_names
from tsa_desktop.store.tweets import EXCLUDED_TWEETS_SQL

_CLAIM_COLUMNS_SQL = "text, verdict, label, link, checker, date"


def add_claims(store: Store, file_name: str, claims: Sequence[CheckedClaim]) -> int:
    """Add `claims` from `file_name` atomically, and return how many were new.

    A claim that already exists takes the new label, if there is one.
    """
    with store.begin_write():
        count_before = count_claims(store)
        store.execute_many(
            f"""INSERT INTO checked_claims (file, {_CLAIM_COLUMNS_SQL}) VALUES (?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET label = coalesce(excluded.label, label)""",
            ((file_name, *astuple(claim)) for claim in claims),
        )
        if (count_after := count_claims(store)) > MAX_CLAIMS:
            raise FileFormatError(
                f"With {file_name} the project would hold more than {MAX_CLAIMS:,} checked claims. "
                "Remove some, or import only those on your subject. Nothing was imported."
            )
    return count_after - count_before


def count_claims(store: Store) -> int:
    """Return the number of checked claims."""
    return int(store.fetch_value("SELECT count(*) FROM checked_claims"))


def count_claims_by_file(store: Store) -> dict[str, int]:
    """Return the number of claims from each imported file, in import order."""
    return dict(
        store.fetch_rows("SELECT file, count(*) FROM checked_claims GROUP BY 1 ORDER BY min(pk)")
    )


def list_claims(store: Store) -> tuple[CheckedClaim, ...]:
    """Return all checked claims in import order."""
    sql = f"SELECT {_CLAIM_COLUMNS_SQL} FROM checked_claims WHERE pk > ? AND pk <= ? ORDER BY pk"
    max_pk = store.fetch_value("SELECT max(pk) FROM checked_claims") or 0
    rows = (
        row
        for batch in iter_batch_slices(max_pk, 2000)
        for row in store.fetch_rows(sql, (batch.start, batch.stop))
    )
    return tuple(CheckedClaim(*row) for row in rows)


def delete_claims(store: Store, file_name: str) -> int:
    """Delete the claims imported from `file_name`, and return their count."""
    with store.begin_write():
        counts_by_file = count_claims_by_file(store)
        if file_name not in counts_by_file:
            raise NotFoundError(
                f'No checked claims were imported from "{file_name}". Imported files: '
                f"{', '.join(counts_by_file) or 'none yet'}."
            )
        return store.execute("DELETE FROM checked_claims WHERE file = ?", (file_name,))


class VeracityPrediction(NamedTuple):
    """A tweet's predicted label or abstention reason.

    `canonical_pk` is the first tweet of its duplicate group. `is_labelled` is true if the tweet has
    a consensus label.
    """

    tweet_pk: int
    tweet_id: str
    canonical_pk: int
    predicted_label: str
    is_labelled: bool


def list_veracity_predictions(store: Store, task: Task) -> list[VeracityPrediction]:
    """Return the predictions of the active model of `task`, omitting excluded tweets."""
    label_names = read_label_names(store)
    rows = scan_in_batches(
        store,
        f"""SELECT t.pk, t.id, coalesce(first, t.pk), coalesce(p.label, abstained), c.label
        FROM tweets t CROSS JOIN predictions p ON p.tweet = t.pk AND model = :model
        LEFT JOIN copies ON copies.tweet = t.pk
        LEFT JOIN consensus c ON c.task = :task AND c.tweet = t.pk
        WHERE t.pk BETWEEN :low AND :high AND t.pk NOT IN {EXCLUDED_TWEETS_SQL}""",
        model=get_active_model_ref(store, task)[0],
        task=task.id,
    )
    return [
        VeracityPrediction(
            tweet_pk,
            tweet_id,
            canonical_pk,
            label_names.get(prediction, prediction),
            label_id is not None,
        )
        for tweet_pk, tweet_id, canonical_pk, prediction, label_id in rows
    ]


def build_cross_table(store: Store, veracity_task: Task, sentiment_task: Task) -> CrossTable:
    """Cross-tabulate the active models' veracity predictions (rows) and sentiment predictions."""
    label_names = read_label_names(store)
    veracity_model_id, veracity_model_name = get_active_model_ref(store, veracity_task)
    sentiment_model_id, sentiment_model_name = get_active_model_ref(store, sentiment_task)
    counts: Counter[tuple[str, str]] = Counter()
    for veracity, sentiment, count in scan_in_batches(
        store,
        f"""SELECT coalesce(v.label, v.abstained), coalesce(s.label, s.abstained), count(*)
        FROM predictions v CROSS JOIN predictions s
            ON s.tweet = v.tweet AND s.model = :sentiment_model
        WHERE v.tweet BETWEEN :low AND :high AND +v.model = :veracity_model
            AND v.tweet NOT IN {EXCLUDED_TWEETS_SQL}
        GROUP BY 1, 2""",
        veracity_model=veracity_model_id,
        sentiment_model=sentiment_model_id,
    ):
        counts[label_names.get(veracity, veracity), label_names.get(sentiment, sentiment)] += count
    rows, columns = (*veracity_task.label_names, UNSURE), sentiment_task.label_names
    if any(veracity == NOT_ENGLISH for veracity, _ in counts):
        rows += (NOT_ENGLISH,)
    if any(sentiment == NOT_ENGLISH for _, sentiment in counts):
        columns += (NOT_ENGLISH,)
    cells = tuple(tuple(counts[row, column] for column in columns) for row in rows)
    return CrossTable(veracity_model_name, sentiment_model_name, rows, columns, cells)
