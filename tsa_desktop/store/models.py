"""Storage for models and their predictions, and queries for their training data."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

from tsa_desktop.domain.errors import ConflictError, InvalidArgumentError, NotFoundError
from tsa_desktop.domain.formatting import make_unique_name
from tsa_desktop.domain.links import get_identifying_links
from tsa_desktop.domain.models import (
    STARTER,
    STARTERS_BY_TASK,
    Model,
    PredictionStatus,
    PredictionSummary,
    get_starter_summaries,
)
from tsa_desktop.domain.serialization import dataclass_to_dict, from_json, to_json
from tsa_desktop.domain.tasks import Task
from tsa_desktop.store.connection import Store, read_in_batches, scan_in_batches, write_in_batches
from tsa_desktop.store.tasks import list_tasks, read_label_names
from tsa_desktop.store.tweets import (
    EXCLUDED_TWEETS_SQL,
    count_excluded_tweets,
    count_tweets,
    read_texts,
)

# Tweet pk, label id, confidence, and the abstention reason if there is no label.
PredictionRow = tuple[int, int | None, float | None, str | None]

STARTER_NAMES = frozenset(name for names in STARTERS_BY_TASK.values() for name in names)
_MAX_UNLABELLED_TEXTS = 200_000
_CURRENT_LABEL_SQL = "(SELECT coalesce(counts_as, pk) FROM labels WHERE pk = label)"


def get_active_model_ref(store: Store, task: Task) -> tuple[int, str | None]:
    """Return the id and name of the active model of `task`. A starter has id 0 until first used."""
    rows = store.fetch_rows(
        "SELECT m.pk, m.name FROM tasks t JOIN models m ON m.pk = t.model WHERE t.pk = ?",
        (task.id,),
    )
    model_ref: tuple[int, str | None] = rows[0] if rows else (0, _get_default_starter_name(task))
    return model_ref


def _get_default_starter_name(task: Task) -> str | None:
    return next(iter(get_starter_summaries(task)), None)


def list_models(store: Store) -> tuple[Model, ...]:
    """Return the starter models, then the other models from oldest to newest."""
    with store.begin_read():
        tasks = list_tasks(store)
        active_names = {get_active_model_ref(store, task)[1] for task in tasks}
        rows = store.fetch_rows("SELECT pk, name, details FROM models ORDER BY pk")
    models = {
        name: Model(name, task, STARTER) for task in tasks for name in get_starter_summaries(task)
    }
    for pk, name, details in rows:
        models[name] = replace(from_json(Model, details), id=pk)
    return tuple(replace(model, in_use=name in active_names) for name, model in models.items())


def get_model(store: Store, task: Task, name: str | None = None) -> Model:
    """Return the model `name` from any task, or the active model of `task` if `name` is None."""
    models = {model.name: model for model in list_models(store)}
    name = name or get_active_model_ref(store, task)[1]
    if name is None:
        task_model_names = [model.name for model in models.values() if model.task.id == task.id]
        remedy = (
            f"Choose one of: {', '.join(task_model_names)}."
            if task_model_names
            else "Label some tweets and train one."
        )
        raise NotFoundError(
            f"No {task.name} model is in use, and that task has no starter. {remedy}"
        )
    if name not in models:
        raise NotFoundError(
            f'{store.path.name} has no model "{name}". It has: {", ".join(models)}.'
        )
    return models[name]


def resolve_model_name(store: Store, requested_name: str | None, default_name: str) -> str:
    """Return `requested_name`, or a unique variant of `default_name` if it is blank.

    Raise ConflictError if a model called `requested_name` exists.
    """
    existing_names = set(store.fetch_column("SELECT name FROM models")) | STARTER_NAMES
    requested_name = (requested_name or "").strip()
    if requested_name in existing_names:
        raise ConflictError(f'There is a model "{requested_name}" already. Choose another name.')
    return requested_name or make_unique_name(default_name, existing_names)


def save_model(
    store: Store, model: Model, weights: bytes | None = None, gold_id: int | None = None
) -> Model:
    """Insert `model`, or update the record with the same name, and return it with its id."""
    record = replace(model, task=replace(model.task, guidelines=""))
    with store.begin_write():
        pk = store.fetch_value(
            """INSERT INTO models (task, name, gold, details) VALUES (?, ?, ?, ?)
            ON CONFLICT (name) DO UPDATE SET details = excluded.details RETURNING pk""",
            (model.task.id, model.name, gold_id, to_json(record)),
        )
        if weights is not None:
            store.execute("INSERT INTO model_weights VALUES (?, ?)", (pk, weights))
    return replace(record, id=pk)


def read_model_weights(store: Store, model: Model) -> bytes:
    """Return the weights of `model` in safetensors format, or empty bytes if none are stored."""
    return store.fetch_value("SELECT data FROM model_weights WHERE model = ?", (model.id,)) or b""


def find_training_gold(store: Store, model_name: str) -> tuple[int | None, str | None] | None:
    """Return the id and rule of the gold set that the model `model_name` was trained on.

    Both are None if that gold set was deleted. Return None for a model that was not trained on a
    gold set of this project. The records are not parsed, so `tsa status` need not import pydantic.
    """
    rows = store.fetch_rows(
        """SELECT g.pk, json_extract(g.details, '$.rule')
        FROM models m LEFT JOIN gold_sets g ON g.pk = m.gold
        WHERE m.name = ? AND json_extract(m.details, '$.gold') IS NOT NULL
            AND json_extract(m.details, '$.imported') IS NOT true""",
        (model_name,),
    )
    return rows[0] if rows else None


def set_active_model(store: Store, model: Model) -> Model:
    """Make `model` the active model of its task, and return its updated record."""
    with store.begin_write():
        model = model if model.id else save_model(store, model)
        store.execute("UPDATE tasks SET model = ? WHERE pk = ?", (model.id, model.task.id))
    return replace(model, in_use=True)


def delete_model(store: Store, model: Model) -> None:
    """Delete `model` with its weights and predictions.

    If it was active, its task reverts to the starter model, or to no active model.
    """
    if model.is_starter:
        raise InvalidArgumentError(f'The model "{model.name}" is built in, and cannot be deleted.')
    with store.begin_write():
        store.execute(
            """UPDATE tasks SET model = (SELECT pk FROM models WHERE name = ? AND task = tasks.pk)
            WHERE model = ?""",
            (_get_default_starter_name(model.task), model.id),
        )
        store.execute("DELETE FROM predictions WHERE model = ?", (model.id,))
        store.execute("DELETE FROM model_weights WHERE model = ?", (model.id,))
        store.execute("DELETE FROM models WHERE pk = ?", (model.id,))


def get_prediction_status(store: Store, task: Task) -> PredictionStatus:
    """Count the included tweets with and without a prediction by the active model of `task`."""
    model_id, model_name = get_active_model_ref(store, task)
    predicted_count = store.fetch_value(
        """SELECT (SELECT count(*) FROM predictions WHERE model = ?1) - count(*)
        FROM exclusions CROSS JOIN predictions USING (tweet) WHERE model = ?1""",
        (model_id,),
    )
    missing_count = count_tweets(store) - count_excluded_tweets(store) - predicted_count
    return PredictionStatus(
        task.name, model_name, predicted_count, missing_count if model_name else 0
    )


def summarize_predictions(store: Store, task: Task) -> PredictionSummary:
    """Return the prediction status of `task`, with tweet counts by label and abstention reason."""
    label_names = read_label_names(store)
    counts = dict.fromkeys(task.label_names, 0)
    for label_id, abstention_reason, count in store.fetch_rows(
        f"""SELECT label, abstained, count(*) FROM predictions
        WHERE model = ? AND tweet NOT IN {EXCLUDED_TWEETS_SQL} GROUP BY label, abstained""",
        (get_active_model_ref(store, task)[0],),
    ):
        name = label_names.get(label_id, abstention_reason)
        counts[name] = counts.get(name, 0) + count
    return PredictionSummary(**dataclass_to_dict(get_prediction_status(store, task)), labels=counts)


def list_unpredicted_pks(store: Store, model_id: int) -> list[int]:
    """Return the pks of tweets that `model_id` has not predicted.

    Excluded tweets and duplicates are omitted.
    """
    rows = scan_in_batches(
        store,
        f"""SELECT pk FROM tweets WHERE pk BETWEEN :low AND :high
        AND pk NOT IN {EXCLUDED_TWEETS_SQL} AND pk NOT IN (SELECT tweet FROM copies)
        AND NOT EXISTS (SELECT 1 FROM predictions WHERE tweet = pk AND model = :model)""",
        model=model_id,
    )
    return [pk for (pk,) in rows]


def read_pending_duplicate_predictions(store: Store, model_id: int) -> list[PredictionRow]:
    """Return a row for each unpredicted duplicate, copied from the first tweet of its group."""
    return scan_in_batches(
        store,
        """SELECT c.tweet, label, confidence, abstained
        FROM copies c CROSS JOIN predictions p ON p.tweet = c.first AND p.model = :model
        WHERE c.tweet BETWEEN :low AND :high
        AND NOT EXISTS (SELECT 1 FROM predictions WHERE tweet = c.tweet AND model = :model)""",
        model=model_id,
    )


def save_predictions(store: Store, model_id: int, rows: Sequence[PredictionRow]) -> None:
    """Insert the prediction `rows`, skipping any whose tweet or model was deleted meanwhile."""
    write_in_batches(
        store,
        f"""INSERT OR IGNORE INTO predictions (tweet, model, label, confidence, abstained)
        SELECT t.pk, m.pk, ?2, ?3, ?4 FROM tweets t, models m
        WHERE t.pk = ?1 AND m.pk = {model_id}""",
        rows,
    )


def delete_predictions(store: Store, model_id: int) -> None:
    """Delete all predictions of the model `model_id`."""
    store.execute("DELETE FROM predictions WHERE model = ?", (model_id,))


def read_training_rows(store: Store, task: Task, tweet_pks: Sequence[int]) -> list[Any]:
    """Return (pk, text, duplicate key, selection method, is excluded) for each of `tweet_pks`."""
    return read_in_batches(
        store,
        f"""SELECT t.pk, text, copy_key, chosen, t.pk IN {EXCLUDED_TWEETS_SQL}
        FROM json_each(:keys) k CROSS JOIN tweets t ON t.pk = k.value
        LEFT JOIN picks ON tweet = t.pk AND task = :task""",
        tweet_pks,
        task=task.id,
    )


def sample_other_texts(store: Store, skipped_keys: Container[int]) -> list[str]:
    """Return an evenly spaced sample of the texts whose duplicate keys are not in `skipped_keys`.

    Excluded tweets and duplicates are omitted.
    """
    rows = scan_in_batches(
        store,
        f"""SELECT pk, copy_key FROM tweets WHERE pk BETWEEN :low AND :high
        AND pk NOT IN {EXCLUDED_TWEETS_SQL} AND pk NOT IN (SELECT tweet FROM copies)""",
    )
    candidate_pks = [pk for pk, duplicate_key in rows if duplicate_key not in skipped_keys]
    return read_texts(store, candidate_pks[:: 1 + len(candidate_pks) // _MAX_UNLABELLED_TEXTS])


def read_texts_by_duplicate_key(store: Store, duplicate_keys: Sequence[int]) -> list[str]:
    """Return the text of one tweet for each of `duplicate_keys` that the project has.

    A key does not distinguish links, so texts with identifying links are omitted.
    """
    sql = """SELECT (SELECT text FROM tweets WHERE copy_key = k.value LIMIT 1)
        FROM json_each(:keys) k"""
    rows = read_in_batches(store, sql, duplicate_keys)
    return [text for (text,) in rows if text and not get_identifying_links(text)]


def count_machine_labels_by_source(store: Store, task: Task) -> dict[str, int]:
    """Return the number of imported machine labels in `task` for each source program."""
    sql = "SELECT source, count(*) FROM machine_labels WHERE task = ? GROUP BY source"
    return dict(store.fetch_rows(sql, (task.id,)))


def read_machine_labels(store: Store, task: Task, source: str) -> dict[int, int]:
    """Return the label ids that the program `source` gave in `task`, by tweet pk."""
    return dict(
        scan_in_batches(
            store,
            f"""SELECT tweet, {_CURRENT_LABEL_SQL} FROM machine_labels
            WHERE tweet BETWEEN :low AND :high AND task = :task AND source = :source""",
            task=task.id,
            source=source,
        )
    )


def list_unassigned_pks(store: Store, task: Task) -> list[int]:
    """Return one tweet pk for each duplicate group that is unlabelled and unassigned in `task`."""
    rows = scan_in_batches(
        store,
        f"""SELECT pk FROM tweets t WHERE pk BETWEEN :low AND :high
        AND pk NOT IN {EXCLUDED_TWEETS_SQL} AND pk NOT IN (SELECT tweet FROM copies)
        AND NOT EXISTS (SELECT 1 FROM picks WHERE tweet = t.pk AND task = :task)
        AND NOT EXISTS (SELECT 1 FROM consensus WHERE task = :task AND tweet = t.pk)
        AND NOT EXISTS (SELECT 1 FROM copies CROSS JOIN consensus USING (tweet)
            WHERE first = t.pk AND task = :task)""",
        task=task.id,
    )
    return [pk for (pk,) in rows]
