"""Preview an erasure: what it would delete, and the traces that it cannot remove."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from tsa_desktop.domain.backups import Backup, ErasureReport, ErasureTraces
from tsa_desktop.domain.paths import get_user_directory
from tsa_desktop.domain.release import PACKET_SUFFIX, PROJECT_SUFFIX
from tsa_desktop.domain.votes import Annotator
from tsa_desktop.store import comparisons, explore, gold, lexicons, meta, models
from tsa_desktop.store.backups import archive
from tsa_desktop.store.connection import (
    Store,
    encode_json_array,
    get_max_tweet_pk,
    iter_batch_slices,
)
from tsa_desktop.store.erasure.deletion import TWEET_PKS_SQL
from tsa_desktop.store.erasure.scrubbing import compile_name_pattern
from tsa_desktop.store.erasure.text_matching import (
    TextMatcher,
    find_matching_fields,
    make_text_markers,
)
from tsa_desktop.store.erasure.vocabulary import uses_word_vectors
from tsa_desktop.store.files import read_file_identity
from tsa_desktop.store.tweets import find_duplicate_pks

_PACKETS_SQL = """SELECT DISTINCT a.name || ' in ' || r.name FROM assignments
    JOIN annotators a ON a.pk = annotator JOIN rounds r ON r.pk = round
    WHERE {} ORDER BY r.pk, a.pk"""
# Free text that may mention a name. `:key` is the id of the erased annotator.
_FREE_TEXT_QUERIES = {
    "notes": """SELECT note FROM entries WHERE annotator IS NOT :key
        UNION ALL SELECT note FROM trials""",
    "guidelines": "SELECT text FROM guidelines",
    "names of rounds": "SELECT name FROM rounds",
    "names of gold sets": "SELECT name FROM gold_sets",
    "names of models": "SELECT name FROM models",
    "tweets": "SELECT text FROM tweets",
    "tweets' authors": "SELECT author FROM tweets",
    "tweets' other columns": "SELECT value FROM tweets, json_each(fields)",
}
# Where an erased text may be quoted, apart from tweets. Rows of the tweets `:keys` do not count.
_QUOTING_QUERIES = {
    "notes": f"""SELECT note FROM entries WHERE note NOT NULL AND tweet NOT IN {TWEET_PKS_SQL}
        UNION SELECT note FROM trials WHERE note NOT NULL AND tweet NOT IN {TWEET_PKS_SQL}""",
    "guidelines": "SELECT text FROM guidelines",
    "fact checks": "SELECT text FROM checked_claims",
}
# A shorter name would match almost every text.
_MIN_SEARCHED_NAME_LENGTH = 3
_STORE_SUFFIXES = (PROJECT_SUFFIX, PACKET_SUFFIX)


def preview_tweet_erasure(store: Store, tweet_pks: Collection[int]) -> ErasureReport:
    """Return what erasing the tweets `tweet_pks` would delete, and the traces that would remain."""
    parameters, condition = {"keys": encode_json_array(tweet_pks)}, f"tweet IN {TWEET_PKS_SQL}"
    gold_ids_sql = f"""SELECT gold FROM gold_labels WHERE {condition}
        UNION SELECT gold FROM gold_votes WHERE {condition}"""
    gold_names = store.fetch_column(
        f"SELECT name FROM gold_sets WHERE name NOT NULL AND pk IN ({gold_ids_sql})", parameters
    )
    texts = store.fetch_column(
        f"SELECT DISTINCT text FROM tweets WHERE pk IN {TWEET_PKS_SQL}", parameters
    )
    matcher = TextMatcher(make_text_markers(texts))
    duplicate_pks = set(find_duplicate_pks(store, tweet_pks))
    mentions = _find_quotations(store, matcher, tweet_pks, duplicate_pks) if tweet_pks else ()
    traces = ErasureTraces(
        copies=len(duplicate_pks) - len(tweet_pks),
        mentions=tuple(mentions),
        models=tuple(_describe_dependent_results(store, gold_names, erases_texts=bool(tweet_pks))),
        packets=tuple(store.fetch_column(_PACKETS_SQL.format(condition), parameters)),
    )
    quoting_pks = {pk for pk, _ in find_matching_fields(store, matcher)}.difference(tweet_pks)
    vote_count = _count_votes(store, condition, parameters)
    return ErasureReport(
        False, None, len(tweet_pks), vote_count, tuple(gold_names), traces, len(quoting_pks)
    )


def _find_quotations(
    store: Store, matcher: TextMatcher, tweet_pks: Collection[int], duplicate_pks: Collection[int]
) -> Iterator[str]:
    """Yield each kind of text, apart from `duplicate_pks`, that quotes one of `tweet_pks`."""
    parameters = {"keys": encode_json_array(tweet_pks)}
    for kind, sql in _QUOTING_QUERIES.items():
        if any(map(matcher.is_quoted_in, store.fetch_column(sql, parameters))):
            yield kind
    sql = "SELECT pk, text FROM tweets WHERE pk > ? AND pk <= ?"
    for batch in iter_batch_slices(get_max_tweet_pk(store)):
        rows = store.fetch_rows(sql, (batch.start, batch.stop))
        if any(pk not in duplicate_pks and matcher.is_quoted_in(text) for pk, text in rows):
            yield "tweets"
            return


def preview_annotator_erasure(store: Store, annotator: Annotator) -> ErasureReport:
    """Return what erasing `annotator` would delete, and the traces that would remain."""
    parameters, condition = {"key": annotator.id}, "annotator = :key"
    gold_names = [
        gold_set.name
        for gold_set in gold.list_gold_sets(store)
        if annotator.name in gold_set.annotators
    ]
    traces = ErasureTraces(
        models=tuple(_describe_dependent_results(store, gold_names, erases_texts=False)),
        packets=tuple(store.fetch_column(_PACKETS_SQL.format(condition), parameters)),
        mentions=tuple(_find_name_mentions(store, annotator)),
    )
    return ErasureReport(
        False,
        annotator.name,
        0,
        _count_votes(store, condition, parameters),
        tuple(gold_names),
        traces,
    )


def _count_votes(store: Store, condition: str, parameters: dict[str, Any]) -> int:
    return int(store.fetch_value(f"SELECT count(*) FROM votes WHERE {condition}", parameters))


def _describe_dependent_results(
    store: Store, gold_names: Collection[str], *, erases_texts: bool
) -> Iterator[str]:
    """Yield a description of each model or other result that may be fitted on the erased data.

    Word vectors, topics and machine labels can cover any text. Other results cover only a gold set.
    """
    for model in models.list_models(store):
        reads_any_text = model.source or uses_word_vectors(model)
        if not model.imported and (model.gold in gold_names or (reads_any_text and erases_texts)):
            yield f'model "{model.name}"'
    if erases_texts and explore.has_topics(store):
        yield "topics"
    for lexicon in lexicons.list_lexicons(store):
        if lexicon.weighting and gold_names:
            yield f'lexicon "{lexicon.name}"'
    for comparison in comparisons.list_comparisons(store):
        if gold_names if comparison.by_people else erases_texts:
            yield f'comparison "{comparison.name}"'


def _find_name_mentions(store: Store, annotator: Annotator) -> Iterator[str]:
    """Yield each kind of free text that contains the name of `annotator`."""
    if len(annotator.name) < _MIN_SEARCHED_NAME_LENGTH:
        return
    pattern = compile_name_pattern(annotator.name)
    parameters = {"key": annotator.id, "name": annotator.name}
    for kind, texts_sql in _FREE_TEXT_QUERIES.items():
        sql = f"WITH q(t) AS ({texts_sql}) SELECT t FROM q WHERE instr(lower(t), lower(:name))"
        if any(map(pattern.search, store.fetch_column(sql, parameters))):
            yield kind


def list_related_backups(store: Store) -> tuple[Backup, ...]:
    """Return the local backups of the project, of its copies and of its packets."""
    project_uuid = meta.get_value(store, "project")
    return tuple(backup for backup in archive.list_all_backups() if backup.project == project_uuid)


def find_related_files(store: Store) -> tuple[Path, ...]:
    """Return the project's copies and packets on this computer.

    The search covers similarly named and hidden files beside it, and the user data directory.
    """
    path = store.path
    project_uuid = meta.get_value(store, "project")
    # A killed restore or copy leaves its temporary file, whose name starts with a dot.
    prefixes = path.stem, "."
    sibling_paths = [file for file in path.parent.glob("*") if file.name.startswith(prefixes)]
    data_paths = [
        file for file in get_user_directory("data").rglob("*") if file.suffix in _STORE_SUFFIXES
    ]
    return tuple(
        file
        for file in sorted({*sibling_paths, *data_paths} - {path})
        if file.name.startswith(f"{path.name}.before-upgrade")
        or (
            file.suffix in _STORE_SUFFIXES
            and (identity := read_file_identity(file)) is not None
            and identity[0] == project_uuid
        )
    )
