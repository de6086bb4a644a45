"""Write the tweets and votes of an import in one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, replace

from tsa_desktop.domain.imports import ImportBatch, RowProblem
from tsa_desktop.domain.serialization import get_utc_timestamp, to_json
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.votes import EntryKind
from tsa_desktop.store.connection import Store, get_max_tweet_pk
from tsa_desktop.store.consensus import recount_task
from tsa_desktop.store.erasure.import_filter import ImportFilter
from tsa_desktop.store.tasks import add_task
from tsa_desktop.store.tweets import find_tweets_by_id, rebuild_duplicate_groups
from tsa_desktop.store.vote_log import (
    IS_UNREPLACED_SQL,
    get_last_entry_seq,
    insert_annotator,
    list_annotators,
    validate_annotator_name,
)

# Pk, id, duplicate key, date, author, text and JSON fields.
NewTweetRow = tuple[int, str, int, str | None, str | None, str, str | None]

_CACHE_SIZE_KIB = 200 * 1024
# Rebuilding these indexes is several times as fast as updating them row by row.
_REBUILT_INDEXES = ("tweets_by_copy_key", "tweets_by_date", "tweets_by_author")
_MIN_TWEETS_TO_REBUILD_INDEXES = 5_000


@contextmanager
def begin_import(store: Store, name: str) -> Iterator[ImportWriter]:
    """Yield a writer for an import called `name`, inside a write transaction."""
    with store.override_cache_size(_CACHE_SIZE_KIB), store.begin_write():
        yield ImportWriter(store, name)


class ImportWriter:
    """Writes the rows of one import.

    `batch` holds the running counts. New tweets get consecutive pks starting at `first_pk`.
    """

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self.erasure_filter = ImportFilter(store)
        created_at, name = get_utc_timestamp(), self.erasure_filter.redact_names(name)
        sql = "INSERT INTO batches (kind, name, created_at) VALUES ('import', ?, ?)"
        self.batch = ImportBatch(store.insert(sql, (name, created_at)), name, created_at)
        self.first_pk: int = get_max_tweet_pk(store) + 1
        self.next_pk = self._first_unindexed_pk = self.first_pk
        self.new_tasks: list[Task] = []
        self._first_entry_seq = get_last_entry_seq(store) + 1
        self._annotator_ids = {
            annotator.name.casefold(): annotator.id for annotator in list_annotators(store)
        }
        self._annotator_ids_by_spelling: dict[str, int] = {}
        self._label_ids: dict[tuple[str, str], tuple[int, int]] = {}
        self._dropped_indexes: list[str] = []
        # The ids, by pk, of the tweets that are skipped because they were erased.
        self._erased_ids: dict[int, str] = {}

    @property
    def erased_count(self) -> int:
        """The number of tweets that were skipped because the project has erased them."""
        return len(set(self._erased_ids.values()))

    def find_tweets(self, tweet_ids: Sequence[str]) -> dict[str, tuple[int, str]]:
        """Return the pk and text, by id, of the `tweet_ids` that the project has."""
        return find_tweets_by_id(self._store, tweet_ids)

    def add_tweets(self, tweets: Sequence[NewTweetRow]) -> None:
        """Insert `tweets`, skipping those that were erased."""
        self.next_pk += len(tweets)
        if erasure_filter := self.erasure_filter:
            self._erased_ids |= {
                pk: tweet_id
                for pk, tweet_id, duplicate_key, *_ in tweets
                if erasure_filter.is_erased_tweet(tweet_id, duplicate_key)
            }
            tweets = [
                (*row[:-1], erasure_filter.redact_fields(row[-1]))
                for row in tweets
                if row[0] not in self._erased_ids
            ]
        store, total_count = self._store, self.batch.tweets + len(tweets)
        if not self._dropped_indexes and total_count > max(
            self.first_pk / 4, _MIN_TWEETS_TO_REBUILD_INDEXES
        ):
            for name in _REBUILT_INDEXES:
                sql = store.fetch_value("SELECT sql FROM sqlite_master WHERE name = ?", (name,))
                self._dropped_indexes.append(sql)
                store.execute(f"DROP INDEX {name}")
        store.execute_many(
            f"""INSERT INTO tweets (pk, id, copy_key, created_at, author, text, fields, batch)
            VALUES (?, ?, ?, ?, ?, ?, ?, {self.batch.id})""",
            tweets,
        )
        self.batch = replace(self.batch, tweets=total_count)

    def update_search_index(self) -> None:
        """Add the tweets inserted since the last call to the search index."""
        self._store.execute(
            "INSERT INTO tweet_search (rowid, text) SELECT pk, text FROM tweets WHERE pk >= ?",
            (self._first_unindexed_pk,),
        )
        self._first_unindexed_pk = self.next_pk

    def add_votes(self, votes: Sequence[tuple[bytes, int, Task, str, str]]) -> None:
        """Insert `votes`, skipping any that equals a current vote or was erased.

        Each vote is (UUID, tweet pk, task, annotator name, label name).
        """
        rows = [
            (
                uuid,
                tweet_pk,
                self._get_or_create_annotator_id(annotator_name),
                *self._get_label_ids(task, label),
            )
            for uuid, tweet_pk, task, annotator_name, label in votes
            if tweet_pk not in self._erased_ids
            and self.erasure_filter.accept_vote(annotator_name, uuid)
        ]
        added_count = self._store.execute_many(
            f"""INSERT OR IGNORE INTO entries (uuid, tweet, annotator, task, label, kind, batch)
            SELECT ?1, ?2, ?3, ?4, ?5, '{EntryKind.VOTE}', {self.batch.id} WHERE NOT EXISTS (
                SELECT 1 FROM votes WHERE task = ?4 AND tweet = ?2 AND annotator = ?3 AND label = ?5
            )""",
            rows,
        )
        self.batch = replace(self.batch, votes=self.batch.votes + added_count)

    def add_machine_labels(self, labels: Sequence[tuple[int, Task, str, str]]) -> None:
        """Insert `labels`, each of which is (tweet pk, task, source program, label name)."""
        rows = [
            (tweet_pk, source, *self._get_label_ids(task, label))
            for tweet_pk, task, source, label in labels
            if tweet_pk not in self._erased_ids and self.erasure_filter.accept_vote(source)
        ]
        added_count = self._store.execute_many(
            f"""INSERT OR IGNORE INTO machine_labels (tweet, source, task, label, batch)
            VALUES (?, ?, ?, ?, {self.batch.id})""",
            rows,
        )
        self.batch = replace(self.batch, machine_labels=self.batch.machine_labels + added_count)

    def _get_or_create_annotator_id(self, raw_name: str) -> int:
        if raw_name not in self._annotator_ids_by_spelling:
            name = validate_annotator_name(raw_name)
            if name.casefold() not in self._annotator_ids:
                pk = self._annotator_ids[name.casefold()] = insert_annotator(self._store, name)
                self.batch = replace(self.batch, new_annotators=(*self.batch.new_annotators, pk))
            self._annotator_ids_by_spelling[raw_name] = self._annotator_ids[name.casefold()]
        return self._annotator_ids_by_spelling[raw_name]

    def _get_label_ids(self, task: Task, label_name: str) -> tuple[int, int]:
        """Return the ids of `task` and its label `label_name`, creating `task` if it has no id."""
        if (task.name, label_name) not in self._label_ids:
            if not task.id:
                task = add_task(self._store, task)
                self.new_tasks.append(task)
                self.batch = replace(self.batch, new_tasks=(*self.batch.new_tasks, task.id))
            self._label_ids |= {
                (task.name, label.name): (task.id, label.id) for label in task.labels
            }
        return self._label_ids[task.name, label_name]

    def finish_import(self, batch: ImportBatch, problems: Sequence[RowProblem]) -> bool:
        """Store `batch` and `problems`, and update the derived tables.

        If the import added nothing, delete its record and return False.
        """
        store = self._store
        if not (batch.tweets or batch.votes or batch.machine_labels):
            store.execute("DELETE FROM batches WHERE pk = ?", (batch.id,))
            return False
        self.update_search_index()
        for sql in self._dropped_indexes:
            store.execute(sql)
        if batch.tweets:
            rebuild_duplicate_groups(store)
        for task_id in {task_id for task_id, _ in self._label_ids.values() if batch.votes}:
            recount_task(store, task_id)
        if self.erasure_filter:
            batch = self.erasure_filter.redact_batch(batch)
            problems = list(self.erasure_filter.redact_problems(problems))
        store.execute("UPDATE batches SET details = ? WHERE pk = ?", (to_json(batch), batch.id))
        # A row that was imported with a warning may belong to an erased tweet.
        problems = [problem for problem in problems if not (problem.kept and self._erased_ids)]
        store.execute_many(
            f"INSERT INTO row_problems VALUES ({batch.id}, ?, ?, ?, ?, ?)", map(astuple, problems)
        )
        return True

    def find_conflicting_tweet_ids(self) -> list[str]:
        """Return the ids of tweets on which a new vote conflicts with one by the same annotator.

        Call this after `finish_import`.
        """
        return self._store.fetch_column(
            f"""SELECT DISTINCT (SELECT id FROM tweets WHERE pk = e.tweet) FROM entries e
            WHERE e.seq >= ? AND NOT EXISTS (SELECT 1 FROM votes v
                WHERE v.task = e.task AND v.tweet = e.tweet AND v.annotator = e.annotator
            ) AND {IS_UNREPLACED_SQL}""",
            (self._first_entry_seq,),
        )
