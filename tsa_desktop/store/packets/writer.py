"""Write one annotator's assignment in a round as a packet file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from tsa_desktop.domain.rounds import PacketMetadata, PacketTask, RoundDetails
from tsa_desktop.domain.serialization import get_utc_timestamp, to_json
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.tweets import Tweet
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.store import meta
from tsa_desktop.store.connection import Store, encode_json_array
from tsa_desktop.store.consensus import recount_task
from tsa_desktop.store.files import create_store
from tsa_desktop.store.packets.check_list import encode_checks
from tsa_desktop.store.rounds import PRACTICE_ROLE, StoredRound, add_assignments, add_round
from tsa_desktop.store.tasks import list_tasks
from tsa_desktop.store.tweets import TWEET_COLUMNS_SQL, row_to_tweet
from tsa_desktop.text.masking import mask_text

_ENTRY_COLUMNS_SQL = """uuid, task, annotator, kind, label, note, replaces, undo, round,
    guidelines, made_at, seconds"""


def read_tweets_with_duplicate_keys(
    store: Store, tweet_pks: Iterable[int]
) -> dict[int, tuple[Tweet, int]]:
    """Return (tweet, duplicate key) by pk for each of `tweet_pks`.

    The key identifies the tweet in a merge, even if its text was masked.
    """
    rows = store.fetch_rows(
        f"""SELECT t.pk, t.copy_key, {TWEET_COLUMNS_SQL}
        FROM json_each(?) k CROSS JOIN tweets t ON t.pk = k.value""",
        (encode_json_array(tweet_pks),),
    )
    return {pk: (row_to_tweet(*tweet), duplicate_key) for pk, duplicate_key, *tweet in rows}


def list_round_tasks(store: Store, round: StoredRound) -> list[Task]:
    """Return the tasks of `round` in order, each with the round's version of its guidelines."""
    tasks = {task.id: task for task in list_tasks(store)}
    sql = "SELECT text FROM guidelines WHERE task = ? AND version = ?"
    return [
        replace(
            tasks[pk], guidelines=store.fetch_value(sql, (pk, version)), guidelines_version=version
        )
        for pk, version in round.guidelines.items()
    ]


def build_packet_metadata(store: Store, round: StoredRound, annotator_id: int) -> PacketMetadata:
    """Return the metadata for a new packet, or that of `store` if it is itself a packet."""
    uuid, name = store.fetch_rows(
        "SELECT uuid, name FROM annotators WHERE pk = ?", (annotator_id,)
    )[0]
    origins = dict(store.fetch_rows("SELECT pk, origin FROM labels"))
    questions = tuple(
        PacketTask(
            task.name,
            task.guidelines_version,
            {label.name: origins[label.id] for label in task.labels},
        )
        for task in list_round_tasks(store, round)
    )
    return PacketMetadata(
        project=meta.get_value(store, "project") or "",
        project_name=meta.get_project_name(store),
        packet=meta.get_value(store, "packet") or uuid4().hex,
        annotator=uuid.hex(),
        annotator_name=name,
        round=round.uuid.hex(),
        round_name=round.name,
        round_created_at=round.created_at,
        quorum=round.quorum,
        questions=questions,
        checks=encode_checks(store, round),
    )


def list_practice_answers(
    store: Store, round: StoredRound
) -> list[tuple[int, int, int, str | None]]:
    """Return (tweet pk, task id, label id, the lead's note) for each practice tweet of `round`.

    The notes of a masked round are masked, because they may quote the tweet.
    """
    rows = store.fetch_rows(
        """SELECT tweet, trials.task, coalesce(counts_as, pk), note
        FROM trials JOIN labels ON pk = label WHERE round = ? AND role = ?""",
        (round.id, PRACTICE_ROLE),
    )
    if round.origin.plan is None or not round.origin.plan.mask:
        return rows
    return [
        (pk, task_id, label_id, note and mask_text(note)) for pk, task_id, label_id, note in rows
    ]


def write_packet(
    store: Store,
    path: Path,
    round: StoredRound,
    annotator_id: int,
    tweets: Sequence[tuple[int, Tweet, int]],
    progress: Progress,
) -> None:
    """Write the packet of `annotator_id` for `round` to `path`.

    `tweets` has (project pk, tweet as displayed, duplicate key) in presentation order. Rows are
    stored in the project's pk order, so that a merge reads both files sequentially. The annotator's
    entries on these tweets that were already merged in this round are included.
    """
    metadata = build_packet_metadata(store, round, annotator_id)
    ordered_pks = [pk for pk, _, _ in tweets]
    tweets = sorted(tweets, key=lambda row: row[0])
    packet_pks = {pk: packet_pk for packet_pk, (pk, _, _) in enumerate(tweets, 1)}
    with create_store(path) as packet, packet.allow_cancellation(progress), packet.begin_write():
        packet.execute("PRAGMA defer_foreign_keys=ON")
        meta.set_value(packet, "project", metadata.project)
        meta.set_value(packet, "name", metadata.project_name)
        meta.set_value(packet, "packet", metadata.packet)
        meta.set_value(packet, "annotator", metadata.annotator_name)
        meta.set_value(packet, "checks", metadata.checks or "")
        _copy_annotator_and_tasks(store, packet, round, annotator_id)
        packet_round = replace(round, id=add_round(packet, replace(round, origin=RoundDetails())))
        packet.execute_many(
            "INSERT INTO tweets VALUES (?, ?, ?, NULL, ?, ?, ?, ?)",
            (
                (
                    packet_pks[pk],
                    tweet.id,
                    duplicate_key,
                    tweet.created_at,
                    tweet.author,
                    tweet.text,
                    _encode_fields(tweet),
                )
                for pk, tweet, duplicate_key in tweets
            ),
        )
        packet.execute("INSERT INTO tweet_search (tweet_search) VALUES ('rebuild')")
        add_assignments(packet, packet_round, annotator_id, (packet_pks[pk] for pk in ordered_pks))
        packet.execute_many(
            "INSERT INTO trials VALUES (?, ?, ?, ?, ?, ?)",
            (
                (packet_pks[pk], packet_round.id, task_id, PRACTICE_ROLE, label_id, note)
                for pk, task_id, label_id, note in list_practice_answers(store, round)
                if pk in packet_pks
            ),
        )
        existing_entries = store.fetch_rows(
            f"""SELECT tweet, {_ENTRY_COLUMNS_SQL.replace("round", "?")} FROM entries
            WHERE round = ? AND annotator = ? ORDER BY seq""",
            (packet_round.id, round.id, annotator_id),
        )
        if packet.execute_many(
            f"INSERT INTO entries (tweet, {_ENTRY_COLUMNS_SQL}) VALUES (?{', ?' * 12})",
            ((packet_pks[pk], *entry) for pk, *entry in existing_entries if pk in packet_pks),
        ):
            for task_id in round.guidelines:
                recount_task(packet, task_id)


def _encode_fields(tweet: Tweet) -> str | None:
    return to_json(tweet.fields) if tweet.fields else None


def _copy_annotator_and_tasks(
    store: Store, packet: Store, round: StoredRound, annotator_id: int
) -> None:
    """Copy the annotator, and the tasks, labels and guidelines of `round`, keeping their pks."""

    def copy_rows(table: str, columns: str, condition: str, *parameters: Any) -> None:
        for row in store.fetch_rows(f"SELECT {columns} FROM {table} WHERE {condition}", parameters):
            placeholders = ", ".join("?" * len(row))
            packet.execute(f"INSERT INTO {table} ({columns}) VALUES ({placeholders})", row)

    copy_rows("annotators", "pk, uuid, name", "pk = ?", annotator_id)
    for task_id, version in round.guidelines.items():
        copy_rows("tasks", "pk, name, ordered, quorum", "pk = ?", task_id)
        label_columns = "pk, task, origin, name, position, key, colour, value, counts_as"
        copy_rows("labels", label_columns, "task = ?", task_id)
        guideline_columns = "task, version, text, written_at"
        copy_rows("guidelines", guideline_columns, "task = ? AND version = ?", task_id, version)
    packet.execute("UPDATE tasks SET quorum = 1")
    # Hide the time of the first guidelines, which is the key that encodes the hidden checks.
    packet.execute("UPDATE guidelines SET written_at = ?", (get_utc_timestamp(),))
