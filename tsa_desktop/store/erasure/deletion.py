"""Permanently delete tweets or an annotator, including their entries in the append-only log."""

import re
from collections.abc import Collection, Set

from tsa_desktop.domain.errors import TsaError
from tsa_desktop.store.connection import Store, encode_json_array
from tsa_desktop.store.derived_tables import delete_child_rows, recount_all_tasks, reindex_tweets
from tsa_desktop.store.erasure import scrubbing
from tsa_desktop.store.erasure.markers import (
    add_markers,
    find_marked_rows,
    make_annotator_marker,
    make_name_marker,
    make_source_row_marker,
    make_tweet_marker,
    make_vote_marker,
)
from tsa_desktop.store.erasure.text_matching import TextMatcher, make_text_markers, redact_fields
from tsa_desktop.store.erasure.vocabulary import remove_exclusive_terms
from tsa_desktop.store.rounds import PACKET_BATCH_KIND

TWEET_PKS_SQL = "(SELECT value FROM json_each(:keys))"
# An import names the annotator after the label column. These headers identify no person.
_GENERIC_HEADER_PATTERN = re.compile(
    r"(?:.*[\W_])?(?:labels?|sentiment|polarity|veracity|verdict|class|category|target|gold|truth)",
    re.IGNORECASE,
)


def erase_tweets(store: Store, tweet_pks: Collection[int]) -> None:
    """Delete `tweet_pks` with all rows that refer to them, and store their erasure markers."""
    with store.begin_write():
        add_markers(store, _delete_tweets(store, tweet_pks))


def erase_annotator(store: Store, annotator_id: int) -> None:
    """Delete the annotator `annotator_id` with their entries, and store their erasure markers."""
    with store.begin_write():
        markers = _make_import_markers(store, annotator_id)
        markers.add(_delete_annotator(store, annotator_id))
        add_markers(store, markers)


def _make_import_markers(store: Store, annotator_id: int) -> set[str]:
    """Return the markers that keep the votes of annotator `annotator_id` out of later imports.

    A generic name such as "label" recurs in unrelated files, so only its votes are marked.
    """
    name = store.fetch_value("SELECT name FROM annotators WHERE pk = ?", (annotator_id,))
    task_names = {task.casefold() for task in store.fetch_column("SELECT name FROM tasks")}
    if not _GENERIC_HEADER_PATTERN.fullmatch(name) and name.casefold() not in task_names:
        return {make_name_marker(name)}
    sql = "SELECT uuid FROM entries WHERE annotator = ? AND batch IS NOT NULL"
    return set(map(make_vote_marker, store.fetch_column(sql, (annotator_id,))))


def _delete_tweets(store: Store, tweet_pks: Collection[int]) -> set[str]:
    """Delete the tweets `tweet_pks`, and return their erasure markers."""
    parameters = {"keys": encode_json_array(tweet_pks)}
    with store.begin_write():
        rows = store.fetch_rows(
            f"SELECT id, copy_key, author FROM tweets WHERE pk IN {TWEET_PKS_SQL}", parameters
        )
        texts = store.fetch_column(
            f"SELECT DISTINCT text FROM tweets WHERE pk IN {TWEET_PKS_SQL}", parameters
        )
        markers = make_text_markers(texts)
        search_words = scrubbing.filter_indexed_words(store, scrubbing.list_search_words(store))
        scrubbing.remove_tweets_from_gold_sets(store, TWEET_PKS_SQL, parameters)
        delete_child_rows(store, "tweets", TWEET_PKS_SQL, parameters)
        store.execute(f"DELETE FROM tweets WHERE pk IN {TWEET_PKS_SQL}", parameters)
        # Deleting from the search index would leave the words in it, marked as deleted.
        reindex_tweets(store)
        erased_words = search_words - scrubbing.filter_indexed_words(store, search_words)
        authors = {author for _, _, author in rows if author}
        scrubbing.scrub_tweet_references(
            store, {tweet_id for tweet_id, _, _ in rows}, authors, erased_words
        )
        remove_exclusive_terms(store, texts)
        redact_fields(store, TextMatcher(markers))
        _finish_erasure(store)
    for tweet_id, duplicate_key, _ in rows:
        markers |= {
            make_tweet_marker(tweet_id, duplicate_key),
            make_source_row_marker(tweet_id, duplicate_key),
        }
    return markers


def _delete_annotator(store: Store, annotator_id: int) -> str:
    """Delete the annotator `annotator_id`, and return their erasure marker."""
    with store.begin_write():
        uuid, name = store.fetch_rows(
            "SELECT uuid, name FROM annotators WHERE pk = ?", (annotator_id,)
        )[0]
        delete_child_rows(store, "annotators", "(?)", (annotator_id,))
        store.execute(
            f"""DELETE FROM batches WHERE kind = '{PACKET_BATCH_KIND}'
            AND json_extract(details, '$.annotator') = ?
            AND pk NOT IN (SELECT batch FROM entries WHERE batch IS NOT NULL)""",
            (annotator_id,),
        )
        store.execute("DELETE FROM annotators WHERE pk = ?", (annotator_id,))
        scrubbing.scrub_annotator_references(store, annotator_id, name)
        _finish_erasure(store)
    return make_annotator_marker(uuid)


def _finish_erasure(store: Store) -> None:
    # These are raw rows of imported files, which may contain any text or name.
    store.execute("DELETE FROM row_problems")
    recount_all_tasks(store)


def apply_erasure_markers(store: Store, markers: Set[str]) -> bool:
    """Delete the data that `markers` identify, and return whether there was any.

    The markers come from another version of the file.
    """
    tweet_pks, annotator_ids = find_marked_rows(store, markers)
    with store.begin_write():
        if tweet_pks:
            _delete_tweets(store, tweet_pks)
        for pk in annotator_ids:
            _delete_annotator(store, pk)
        # This version may quote a tweet that was imported, and then erased, in another version.
        redacted_count = redact_fields(store, TextMatcher(markers))
    return bool(tweet_pks or annotator_ids or redacted_count)


def vacuum_store(store: Store) -> None:
    """Rewrite the file, since deleted and moved rows remain in its free pages and unused space."""
    try:
        store.execute("VACUUM")
    except TsaError as error:
        raise TsaError(
            f"{error} What was erased is gone from the project, but may still be among the file's "
            "unused bytes. Erasing again clears those."
        ) from error
