"""Replace the tasks, annotators, rounds and records that a corrupt file lost with placeholders."""

from itertools import count

from tsa_desktop.domain.errors import TsaError
from tsa_desktop.domain.formatting import make_unique_name
from tsa_desktop.domain.imports import ImportBatch
from tsa_desktop.domain.rounds import RoundDetails, RoundState
from tsa_desktop.domain.serialization import from_json, get_utc_timestamp, to_json
from tsa_desktop.domain.tasks import MAX_QUORUM, build_task, load_built_in_tasks, validate_labels
from tsa_desktop.domain.votes import SelectionMethod
from tsa_desktop.store import meta, tasks
from tsa_desktop.store.connection import Store, encode_json_array
from tsa_desktop.store.erasure.markers import ERASURE_BATCH_KIND
from tsa_desktop.store.schema import HAS_VALID_DATE_SQL, HAS_VALID_FIELDS_SQL


def add_built_in_tasks(store: Store) -> None:
    """Add the missing built-in tasks that entries refer to.

    Built-in tasks and their labels have the same pks in every file.
    """
    label_ids = count(1)
    for pk, task in enumerate(load_built_in_tasks(), 1):
        label_rows = [
            (next(label_ids), pk, label.name, label.key, label.colour, label.value)
            for label in task.labels
        ]
        if store.fetch_value("SELECT 1 FROM salvaged_entries WHERE task = ? LIMIT 1", (pk,)):
            sql = "INSERT OR IGNORE INTO tasks VALUES (?, ?, ?, 1, NULL)"
            store.execute(sql, (pk, task.name, task.ordered))
            sql = "INSERT OR IGNORE INTO labels VALUES (?1, ?2, ?3, ?3, ?1, ?4, ?5, ?6, NULL)"
            store.execute_many(sql, label_rows)


def add_placeholder_annotators(store: Store) -> int:
    """Add a numbered annotator for each lost one in the log's index, and return the count."""
    return store.execute(
        """INSERT OR IGNORE INTO annotators
        SELECT annotator, randomblob(16), 'Annotator ' || annotator, 0 FROM salvaged_entries
        WHERE (tweet, annotator) IN (SELECT tweet, annotator FROM salvaged_entries_by_tweet)
        GROUP BY annotator"""
    )


def add_placeholder_rounds(store: Store) -> int:
    """Add a placeholder for each lost round that entries refer to, and return the count.

    Without its round, a response to a practice tweet would count as a vote.
    """
    return store.execute(
        """INSERT OR IGNORE INTO rounds (pk, uuid, name, quorum, created_at)
        SELECT round, randomblob(16), 'Lost round ' || round, 1, ? FROM assignments
        WHERE round IN (SELECT round FROM salvaged_entries) GROUP BY round""",
        (get_utc_timestamp(),),
    )


def repair_tasks(store: Store) -> None:
    """Give every task guidelines, a valid quorum, and valid label names, keys and colours."""
    store.execute(
        """INSERT OR IGNORE INTO guidelines SELECT task, guidelines, '', :now FROM round_tasks
        UNION SELECT pk, 1, '', :now FROM tasks WHERE pk NOT IN (SELECT task FROM guidelines)""",
        {"now": get_utc_timestamp()},
    )
    store.execute(f"UPDATE tasks SET quorum = 1 WHERE quorum NOT BETWEEN 1 AND {MAX_QUORUM}")
    store.execute("UPDATE labels SET value = NULL WHERE abs(value) > 1e9")
    built_ins_by_name = {task.name: task for task in load_built_in_tasks()}
    for task in tasks.list_tasks(store):
        try:
            validate_labels(task)
        except TsaError:
            names: list[str] = []
            for label in task.labels:
                names.append(make_unique_name(label.origins[0], names))
            template = built_ins_by_name.get(task.name)
            if not template or tuple(names) != template.label_names:
                template = build_task(task.name, names, ordered=task.ordered)
            store.execute_many(
                "UPDATE labels SET name = ?, key = ?, colour = ?, value = ? WHERE pk = ?",
                (
                    (
                        replacement.name,
                        replacement.key,
                        replacement.colour,
                        replacement.value,
                        label.id,
                    )
                    for label, replacement in zip(task.labels, template.labels, strict=True)
                ),
            )


def repair_rounds(store: Store) -> None:
    """Reset invalid values in rounds and picks, and recreate lost round tasks and assignments."""
    not_in_sql = "NOT IN (SELECT value FROM json_each(?))"
    store.execute(
        f"UPDATE rounds SET state = 'open' WHERE state {not_in_sql}",
        (encode_json_array(RoundState),),
    )
    store.execute(f"UPDATE rounds SET quorum = 1 WHERE quorum NOT BETWEEN 1 AND {MAX_QUORUM}")
    store.execute(
        f"UPDATE picks SET chosen = '{SelectionMethod.MANUAL}' WHERE chosen {not_in_sql}",
        (encode_json_array(SelectionMethod),),
    )
    for pk, details in store.fetch_rows("SELECT pk, details FROM rounds"):
        if not _is_valid_record(RoundDetails, details):
            store.execute("UPDATE rounds SET details = '{}' WHERE pk = ?", (pk,))
    round_tasks_sql = "SELECT DISTINCT round, task FROM entries WHERE round IS NOT NULL"
    if meta.is_packet(store):
        round_tasks_sql = "SELECT rounds.pk AS round, tasks.pk AS task FROM rounds, tasks"
        store.execute(
            """INSERT OR IGNORE INTO assignments SELECT t.pk, r.pk, a.pk,
                t.pk + (SELECT count(*) FROM tweets) FROM tweets t, rounds r, annotators a"""
        )
    store.execute(
        f"""INSERT OR IGNORE INTO round_tasks SELECT round, task, task,
            (SELECT coalesce(max(version), 1) FROM guidelines g WHERE g.task = rt.task)
        FROM ({round_tasks_sql}) rt"""
    )


def repair_batches(store: Store) -> None:
    """Replace each unreadable batch record with an empty one."""
    sql = "SELECT pk, kind, name, created_at, details, json_valid(details) FROM batches"
    for pk, kind, name, created_at, details, is_json in store.fetch_rows(sql):
        record_type: type = dict
        empty_record: object = {}
        if kind == "import":
            record_type, empty_record = ImportBatch, ImportBatch(pk, name, created_at)
        elif kind == ERASURE_BATCH_KIND:
            record_type, empty_record = list[str], []
        if not (is_json and _is_valid_record(record_type, details)):
            store.execute(
                "UPDATE batches SET details = ? WHERE pk = ?", (to_json(empty_record), pk)
            )


def repair_tweets(store: Store) -> None:
    """Set invalid tweet fields and dates to NULL."""
    store.execute(f"UPDATE tweets SET fields = NULL WHERE NOT {HAS_VALID_FIELDS_SQL}")
    store.execute(f"UPDATE tweets SET created_at = NULL WHERE NOT {HAS_VALID_DATE_SQL}")


def _is_valid_record(record_type: type, text: str) -> bool:
    try:
        from_json(record_type, text)
    except TsaError:
        return False
    return True
