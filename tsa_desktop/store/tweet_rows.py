"""Read tweets with their scores, labels, predictions and votes, for display and export."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tsa_desktop.domain.gold import GoldSet
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.tweets import TaskOutcome, TweetRow
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.store.connection import Store, encode_json_array, read_in_batches
from tsa_desktop.store.tasks import read_label_names
from tsa_desktop.store.tweets import TWEET_COLUMNS_SQL, row_to_tweet

_EXPORT_CHUNK_SIZE = 10_000
_TWEETS_JOIN_SQL = "json_each(:keys) k CROSS JOIN tweets t ON t.pk = k.value"
_VOTES_JOIN_SQL = f"""{_TWEETS_JOIN_SQL} CROSS JOIN tasks
    CROSS JOIN votes v ON v.task = tasks.pk AND v.tweet = t.pk
    CROSS JOIN annotators a ON a.pk = v.annotator"""


def read_tweet_rows(store: Store, tweet_pks: Iterable[int]) -> tuple[TweetRow, ...]:
    """Return the tweets `tweet_pks` in order, with their scores and their outcome in each task."""
    parameters = (encode_json_array(tweet_pks),)
    scores: dict[int, dict[str, float]] = defaultdict(dict)
    outcomes: dict[int, dict[str, TaskOutcome]] = defaultdict(dict)
    with store.begin_read():
        label_names = read_label_names(store)
        tweets = store.fetch_rows(
            f"""SELECT t.pk, reason, {TWEET_COLUMNS_SQL} FROM json_each(?) k
            CROSS JOIN tweets t ON t.pk = k.value LEFT JOIN exclusions ON tweet = t.pk""",
            parameters,
        )
        for pk, lexicon, value in store.fetch_rows(
            """SELECT tweet, lexicon, s.value FROM json_each(?) k
            CROSS JOIN scores s ON tweet = k.value""",
            parameters,
        ):
            scores[pk][lexicon] = value
        for (
            pk,
            task_name,
            state,
            label_id,
            vote_count,
            predicted_id,
            abstention_reason,
            confidence,
        ) in store.fetch_rows(
            """SELECT k.value, tasks.name, state, c.label, votes, p.label, abstained, confidence
            FROM json_each(?) k CROSS JOIN tasks
            LEFT JOIN consensus c ON c.task = tasks.pk AND c.tweet = k.value
            LEFT JOIN predictions p ON p.model = tasks.model AND p.tweet = k.value""",
            parameters,
        ):
            outcomes[pk][task_name] = TaskOutcome(
                state,
                label_names.get(label_id),
                vote_count or 0,
                label_names.get(predicted_id, abstention_reason),
                confidence,
            )
    return tuple(
        TweetRow(row_to_tweet(*tweet), scores[pk], outcomes[pk], exclusion_reason)
        for pk, exclusion_reason, *tweet in tweets
    )


def iter_export_columns(
    store: Store,
    tweet_pks: Any,
    lexicons: Sequence[str],
    tasks: Sequence[tuple[Task, GoldSet | None]],
    progress: Progress,
) -> Iterator[list[Sequence[Any]]]:
    """Yield the export columns of the tweets `tweet_pks`, one chunk of tweets at a time.

    The columns are: id, text, date and author; the score of each of `lexicons`; the gold label,
    prediction and confidence for each of `tasks`; the exclusion reason; and the fields as JSON.
    """
    current_names: dict[Any, str] = read_label_names(store)
    select_list = ["t.id", "t.text", "t.created_at", "t.author"]
    joins: list[str] = []
    names_by_column: dict[int, dict[int, str]] = {}

    def add_join(table: str, condition: str, *columns: str) -> None:
        """Select `columns` from `table`, or NULLs without a join if no row meets `condition`."""
        if not store.fetch_value(f"SELECT 1 FROM {table} WHERE {condition.format('')} LIMIT 1"):
            select_list.extend("NULL" for _ in columns)
            return
        alias = f"j{len(joins)}"
        joins.append(
            f"LEFT JOIN {table} {alias} ON {alias}.tweet = t.pk AND {condition.format(alias + '.')}"
        )
        select_list.extend(column.format(alias + ".") for column in columns)

    for lexicon in lexicons:
        add_join("scores", f"{{0}}lexicon = '{lexicon}'", "{0}value")
    for task, gold_set in tasks:
        if gold_set:
            names_by_column[len(select_list)] = {
                label.id: label.name for label in gold_set.task.labels
            }
            add_join("gold_labels", f"{{0}}gold = {int(gold_set.id)}", "{0}label")
        else:
            names_by_column[len(select_list)] = current_names
            add_join("consensus", f"{{0}}task = {int(task.id)}", "iif(x.tweet, NULL, {0}label)")
        model_id = int(store.fetch_value("SELECT model FROM tasks WHERE pk = ?", (task.id,)) or 0)
        names_by_column[len(select_list)] = current_names
        add_join(
            "predictions",
            f"{{0}}model = {model_id}",
            "coalesce({0}label, {0}abstained)",
            "{0}confidence",
        )
    sql = f"""SELECT {", ".join(select_list)}, x.reason, t.fields FROM {_TWEETS_JOIN_SQL}
        LEFT JOIN exclusions x ON x.tweet = t.pk {" ".join(joins)}"""
    for rows in _iter_row_chunks(store, sql, tweet_pks, progress):
        columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
        for index, names in names_by_column.items():
            if any(columns[index]):
                columns[index] = [names.get(label, label) for label in columns[index]]
        yield columns


def iter_vote_rows(
    store: Store, tweet_pks: Any, progress: Progress, *, with_exclusions: bool = False
) -> Iterator[Any]:
    """Yield (tweet id, text, task, annotator, label) for each counted vote on `tweet_pks`.

    Left-out annotators' votes are omitted. `with_exclusions` appends the tweet's exclusion reason.
    """
    reason_sql = ", (SELECT reason FROM exclusions WHERE tweet = t.pk)" if with_exclusions else ""
    sql = f"""SELECT t.id, t.text, tasks.name, a.name, l.name{reason_sql} FROM {_VOTES_JOIN_SQL}
        JOIN labels l ON l.pk = v.label WHERE NOT a.left_out"""
    for rows in _iter_row_chunks(store, sql, tweet_pks, progress):
        yield from rows


def count_left_out_votes(store: Store, tweet_pks: Any) -> int:
    """Return how many current votes on `tweet_pks` belong to left-out annotators."""
    if not store.fetch_value("SELECT 1 FROM annotators WHERE left_out"):
        return 0
    sql = f"SELECT count(*) FROM {_VOTES_JOIN_SQL} WHERE a.left_out"
    return sum(
        count
        for rows in _iter_row_chunks(store, sql, tweet_pks, NULL_PROGRESS)
        for (count,) in rows
    )


def _iter_row_chunks(
    store: Store, sql: str, tweet_pks: Any, progress: Progress
) -> Iterator[list[Any]]:
    progress.start_stage("Exporting", len(tweet_pks))
    for start in range(0, len(tweet_pks), _EXPORT_CHUNK_SIZE):
        chunk = tweet_pks[start : start + _EXPORT_CHUNK_SIZE]
        if rows := read_in_batches(store, sql, chunk):
            yield rows
        progress.advance(len(chunk))
