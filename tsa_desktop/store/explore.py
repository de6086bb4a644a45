"""Storage for topic runs, stop words, keyword groups and cross-validated predictions."""

from collections.abc import Iterable
from dataclasses import replace

from tsa_desktop.domain.errors import NotFoundError
from tsa_desktop.domain.serialization import from_json, to_json
from tsa_desktop.domain.topics import DEFAULT_STOP_WORDS, KeywordGroups, TopicRun
from tsa_desktop.store.connection import Store

_NEXT_USE_SQL = "(SELECT coalesce(max(used), 0) + 1 FROM topic_runs)"


def list_topic_runs(store: Store) -> tuple[TopicRun, ...]:
    """Return all topic runs, most recently used first. The first is the active run."""
    rows = store.fetch_rows("SELECT pk, details FROM topic_runs ORDER BY used DESC")
    return tuple(replace(from_json(TopicRun, details), id=pk) for pk, details in rows)


def has_topics(store: Store) -> bool:
    """Return whether the project has any topic run."""
    return bool(store.fetch_value("SELECT count(*) FROM topic_runs"))


def get_topic_run(store: Store, run_id: int | None = None) -> TopicRun:
    """Return the topic run `run_id`, or the active run if it is None."""
    sql = "SELECT pk, details FROM topic_runs WHERE pk = coalesce(?, pk) ORDER BY used DESC LIMIT 1"
    if rows := store.fetch_rows(sql, (run_id,)):
        return replace(from_json(TopicRun, rows[0][1]), id=rows[0][0])
    if available_ids := ", ".join(map(str, store.fetch_column("SELECT pk FROM topic_runs"))):
        raise NotFoundError(
            f"{store.path.name} has no topic run {run_id}. It has: {available_ids}."
        )
    raise NotFoundError("There are no topics yet. Find some first.")


def add_topic_run(store: Store, run: TopicRun, assignments: bytes) -> TopicRun:
    """Insert `run` with its serialized `assignments`, activate it, and return it with its id."""
    with store.begin_write():
        sql = f"INSERT INTO topic_runs (used, details) VALUES ({_NEXT_USE_SQL}, ?)"
        pk = store.insert(sql, (to_json(run),))
        store.execute("INSERT INTO topic_assignments VALUES (?, ?)", (pk, assignments))
    return replace(run, id=pk)


def read_topic_assignments(store: Store, run: TopicRun) -> bytes:
    """Return the serialized topic assignments of `run`, or empty bytes."""
    return store.fetch_value("SELECT data FROM topic_assignments WHERE run = ?", (run.id,)) or b""


def set_active_topic_run(store: Store, run: TopicRun) -> TopicRun:
    """Make `run` the active topic run, and return it."""
    store.execute(f"UPDATE topic_runs SET used = {_NEXT_USE_SQL} WHERE pk = ?", (run.id,))
    return run


def delete_topic_run(store: Store, run: TopicRun) -> None:
    """Delete `run` with its topic assignments."""
    store.execute("DELETE FROM topic_runs WHERE pk = ?", (run.id,))


def rename_topic(store: Store, topic_number: int, name: str | None, theme: str | None) -> TopicRun:
    """Set the `name` and `theme` of a topic in the active run. None leaves a value unchanged.

    `topic_number` starts at 1. A `theme` that another topic has, ignoring case, takes that
    spelling.
    """
    with store.begin_write():
        run = get_topic_run(store)
        if not 1 <= topic_number <= len(run.topics):
            raise NotFoundError(
                f"There is no topic {topic_number}. "
                f"Topics are numbered from 1 to {len(run.topics)}."
            )
        topics = list(run.topics)
        topic = run.topics[topic_number - 1]
        themes = {other.theme.casefold(): other.theme for other in topics if other is not topic}
        name = topic.name if name is None else " ".join(name.split())
        theme = topic.theme if theme is None else " ".join(theme.split())
        topics[topic_number - 1] = replace(
            topic, name=name, theme=themes.get(theme.casefold(), theme)
        )
        run = replace(run, topics=tuple(topics))
        store.execute("UPDATE topic_runs SET details = ? WHERE pk = ?", (to_json(run), run.id))
    return run


def list_stop_words(store: Store) -> tuple[str, ...]:
    """Return the project's stop words, sorted: the defaults with the user's changes applied."""
    is_stop_word = dict.fromkeys(DEFAULT_STOP_WORDS, 1) | dict(
        store.fetch_rows("SELECT * FROM stop_words")
    )
    return tuple(sorted(word for word in is_stop_word if is_stop_word[word]))


def set_stop_words(store: Store, words: Iterable[str]) -> tuple[str, ...]:
    """Replace the stop words with `words`, and return the normalized list.

    Only the differences from the defaults are stored.
    """
    normalized_words = {word.lower().lstrip("#") for word in words} - {""}
    with store.begin_write():
        store.execute("DELETE FROM stop_words")
        overrides = (
            (word, word in normalized_words) for word in normalized_words ^ set(DEFAULT_STOP_WORDS)
        )
        store.execute_many("INSERT INTO stop_words VALUES (?, ?)", overrides)
    return list_stop_words(store)


def list_keyword_groups(store: Store) -> tuple[KeywordGroups, ...]:
    """Return all saved sets of keyword groups, oldest first."""
    rows = store.fetch_column("SELECT details FROM keyword_groups ORDER BY rowid")
    return tuple(from_json(KeywordGroups, details) for details in rows)


def save_keyword_groups(store: Store, groups: KeywordGroups) -> KeywordGroups:
    """Insert `groups`, or replace the set with the same name, and return it."""
    store.execute(
        """INSERT INTO keyword_groups VALUES (?, ?)
        ON CONFLICT DO UPDATE SET details = excluded.details""",
        (groups.name, to_json(groups)),
    )
    return groups


def delete_keyword_groups(store: Store, name: str) -> None:
    """Delete the set of keyword groups `name`, or raise NotFoundError if it does not exist."""
    if not store.execute("DELETE FROM keyword_groups WHERE name = ?", (name.strip(),)):
        names = ", ".join(groups.name for groups in list_keyword_groups(store)) or "none yet"
        raise NotFoundError(f'{store.path.name} has no groups "{name}". It has: {names}.')


def read_cross_predictions(store: Store, model_id: int) -> bytes:
    """Return the serialized out-of-fold predictions of the model `model_id`, or empty bytes."""
    return (
        store.fetch_value("SELECT data FROM cross_predictions WHERE model = ?", (model_id,)) or b""
    )


def save_cross_predictions(store: Store, model_id: int, data: bytes) -> None:
    """Store the out-of-fold predictions `data`, unless the model was deleted while the job ran."""
    sql = "INSERT OR REPLACE INTO cross_predictions SELECT pk, ? FROM models WHERE pk = ?"
    store.execute(sql, (data, model_id))
