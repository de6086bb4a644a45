"""Remove erased data from the JSON records of gold sets, rounds, topic runs and imports."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from typing import Any

from tsa_desktop.domain.formatting import make_unique_name
from tsa_desktop.domain.gold import GoldSet
from tsa_desktop.domain.rounds import RoundDetails
from tsa_desktop.domain.serialization import to_json
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.store import batches, explore, gold, rounds
from tsa_desktop.store.connection import Store
from tsa_desktop.store.erasure.markers import ERASED_PLACEHOLDER

_WORD_PATTERN = re.compile(r"[^\W_]+")


def save_record(store: Store, table: str, pk: int, record: object) -> None:
    """Replace the JSON `details` of row `pk` in `table`."""
    store.execute(f"UPDATE {table} SET details = ? WHERE pk = ?", (to_json(record), pk))


def list_search_words(store: Store) -> set[str]:
    """Return the words in the search filters of stored rounds and topic runs."""
    runs = explore.list_topic_runs(store)
    origins = [round.origin for round in rounds.list_rounds(store)]
    terms = [run.settings.where.search for run in runs]
    terms += [origin.plan.where.search for origin in origins if origin.plan]
    return {word for term in terms for word in _WORD_PATTERN.findall(term)}


def filter_indexed_words(store: Store, words: Iterable[str]) -> set[str]:
    """Return the `words` that occur in a tweet, as a whole word or as a prefix."""
    sql = "SELECT 1 FROM tweet_search WHERE tweet_search MATCH ? LIMIT 1"
    return {
        word
        for word in words
        if any(store.fetch_value(sql, (f'"{word}"{suffix}',)) for suffix in ("", "*"))
    }


def remove_tweets_from_gold_sets(store: Store, pks_sql: str, parameters: Mapping[str, Any]) -> None:
    """Subtract the tweets selected by `pks_sql` from each gold set's counts, and delete empty sets.

    Call this before the tweets' rows are deleted.
    """
    for gold_set in gold.list_gold_sets(store):
        where_clause = f"WHERE gold = {gold_set.id:d} AND tweet IN {pks_sql}"
        labels_by_pk = dict(
            store.fetch_rows(f"SELECT tweet, label FROM gold_labels {where_clause}", parameters)
        )
        voted_pks = store.fetch_column(f"SELECT tweet FROM gold_votes {where_clause}", parameters)
        label_names = {label.id: label.name for label in gold_set.task.labels}
        removed_counts = Counter(label_names[label] for label in labels_by_pk.values())
        left_out_count = max(gold_set.left_out - len(set(voted_pks) - labels_by_pk.keys()), 0)
        tie_count = min(gold_set.ties, left_out_count)
        ruled_count = store.fetch_value(
            f"SELECT count(*) FROM gold_labels {where_clause} AND ruled", parameters
        )
        updated = replace(
            gold_set,
            size=gold_set.size - len(labels_by_pk),
            labels={name: count - removed_counts[name] for name, count in gold_set.labels.items()},
            ruled=gold_set.ruled - ruled_count,
            votes=gold_set.votes - len(voted_pks),
            left_out=left_out_count,
            ties=tie_count,
            waiting=min(gold_set.waiting, left_out_count - tie_count),
        )
        if not updated.size:
            store.execute("UPDATE models SET gold = NULL WHERE gold = ?", (gold_set.id,))
            for table, column in (
                ("gold_labels", "gold"),
                ("gold_votes", "gold"),
                ("gold_sets", "pk"),
            ):
                store.execute(f"DELETE FROM {table} WHERE {column} = ?", (gold_set.id,))
        elif updated != gold_set:
            save_record(store, "gold_sets", gold_set.id, updated)


def scrub_tweet_references(
    store: Store, tweet_ids: Set[str], authors: Set[str], erased_words: Set[str]
) -> None:
    """Remove `tweet_ids` and `erased_words` from the records of rounds and topic runs.

    The `authors` who have no remaining tweets are removed too.
    """
    sql = "SELECT 1 FROM tweets WHERE author = ? LIMIT 1"
    erased_authors = {
        author.casefold() for author in authors if not store.fetch_value(sql, (author,))
    }

    def is_retained(term: str) -> bool:
        return erased_words.isdisjoint(_WORD_PATTERN.findall(term))

    def redact_author(name: str) -> str:
        spellings = name.casefold(), name.lstrip("@").casefold()
        return name if erased_authors.isdisjoint(spellings) else ERASED_PLACEHOLDER

    def omit_erased_ids(ids: Iterable[str]) -> tuple[str, ...]:
        return tuple(tweet_id for tweet_id in ids if tweet_id not in tweet_ids)

    def redact_filter(tweet_filter: TweetFilter) -> TweetFilter:
        return replace(
            tweet_filter,
            ids=None if tweet_filter.ids is None else omit_erased_ids(tweet_filter.ids),
            author=None if tweet_filter.author is None else redact_author(tweet_filter.author),
            search=tweet_filter.search if is_retained(tweet_filter.search) else ERASED_PLACEHOLDER,
        )

    for round in rounds.list_rounds(store):
        plan, draw = round.origin.plan, round.origin.draw
        if plan:
            plan = replace(plan, where=redact_filter(plan.where))
        if draw:
            strata = (replace(stratum, name=redact_author(stratum.name)) for stratum in draw.strata)
            draw = replace(draw, strata=tuple(strata))
        save_record(store, "rounds", round.id, RoundDetails(plan, draw, round.origin.dropouts))
    for run in explore.list_topic_runs(store):
        topics = tuple(
            replace(topic, typical=omit_erased_ids(topic.typical)) for topic in run.topics
        )
        settings = replace(run.settings, where=redact_filter(run.settings.where))
        save_record(store, "topic_runs", run.id, replace(run, topics=topics, settings=settings))


def compile_name_pattern(name: str) -> re.Pattern[str]:
    """Return a pattern that matches `name` as a whole word, also in "votes_Ana.csv"."""
    return re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", re.IGNORECASE)


def scrub_annotator_references(store: Store, annotator_id: int, name: str) -> None:
    """Remove the annotator `name` from the records of gold sets, rounds and imports."""

    def omit_name(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(other for other in names if other.casefold() != name.casefold())

    store.execute("DELETE FROM meta WHERE key = 'annotator' AND value = ?", (name,))
    for gold_set in gold.list_gold_sets(store):
        save_record(
            store, "gold_sets", gold_set.id, _remove_annotator_from_gold_set(store, gold_set, name)
        )
    for round in rounds.list_rounds(store):
        origin = round.origin
        if plan := origin.plan:
            # Store the quorum explicitly, because it defaults to the number of annotators.
            plan = replace(plan, annotators=omit_name(plan.annotators), votes=plan.quorum)
        save_record(
            store, "rounds", round.id, RoundDetails(plan, origin.draw, omit_name(origin.dropouts))
        )
    for batch in batches.list_batches(store):
        # An imported field that is named after the annotator holds their labels.
        for column in set(batch.fields) - set(omit_name(batch.fields)):
            store.execute(
                """UPDATE tweets SET fields = nullif(json_patch(fields, json_object(?, NULL)), '{}')
                WHERE batch = ? AND fields IS NOT NULL""",
                (column, batch.id),
            )
        updated = replace(
            batch,
            name=compile_name_pattern(name).sub(ERASED_PLACEHOLDER, batch.name),
            fields=omit_name(batch.fields),
            new_annotators=tuple(pk for pk in batch.new_annotators if pk != annotator_id),
        )
        save_record(store, "batches", batch.id, updated)
        store.execute("UPDATE batches SET name = ? WHERE pk = ?", (updated.name, batch.id))


def _remove_annotator_from_gold_set(store: Store, gold_set: GoldSet, name: str) -> GoldSet:
    """Delete the votes of `name` from `gold_set`, and return its updated record.

    The gold labels are kept. A placeholder replaces `name`, so that annotator indices stay valid.
    """
    vote_count = gold_set.votes
    placeholder = make_unique_name(ERASED_PLACEHOLDER, gold_set.annotators)
    if name in gold_set.annotators:
        sql = "DELETE FROM gold_votes WHERE gold = ? AND annotator = ?"
        vote_count -= store.execute(sql, (gold_set.id, gold_set.annotators.index(name)))
    agreement = gold_set.agreement
    if agreement and name in agreement.compared:
        agreement = replace(
            agreement,
            compared=tuple(other for other in agreement.compared if other != name),
            pairs=tuple(pair for pair in agreement.pairs if name not in (pair.first, pair.second)),
            meanings={**agreement.meanings, "pairs": "The pairs of an erased annotator are gone."},
        )
    return replace(
        gold_set,
        votes=vote_count,
        annotators=tuple(placeholder if other == name else other for other in gold_set.annotators),
        annotators_left_out=tuple(other for other in gold_set.annotators_left_out if other != name),
        agreement=agreement,
    )
