"""Storage for lexicon scores, cut points, and learned or imported domain lexicons."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from heapq import nlargest
from typing import Any

from tsa_desktop.domain.errors import ConflictError, InvalidArgumentError, NotFoundError
from tsa_desktop.domain.lexicons import (
    LEXICON_TITLES,
    STANDARD_CUT_POINTS,
    CutPoints,
    DomainLexicon,
)
from tsa_desktop.domain.serialization import from_json, to_json
from tsa_desktop.store.blocks import BLOCK_INDEX_SQL
from tsa_desktop.store.connection import Store, encode_json_array, scan_in_batches, write_in_batches
from tsa_desktop.store.tweets import EXCLUDED_TWEETS_SQL

# Each term's polarity, weight and tweet count, ordered by descending weight.
LexiconTerms = dict[str, tuple[float, float, int]]


@dataclass(frozen=True)
class TermTable:
    """The JSON record in the `terms` column of a domain lexicon."""

    terms: LexiconTerms


def get_last_scored_pk(store: Store) -> int:
    """Return the pk up to which all tweets are scored, since scoring proceeds in pk order."""
    return int(store.fetch_value("SELECT max(tweet) FROM scores") or 0)


def count_unscored_tweets(store: Store) -> int:
    """Return the number of tweets that have not been scored."""
    return int(
        store.fetch_value("SELECT count(*) FROM tweets WHERE pk > ?", (get_last_scored_pk(store),))
    )


def list_unscored_pks(store: Store, lexicons: Collection[str]) -> list[int]:
    """Return the pks of the tweets that lack a score from any of `lexicons`."""
    rows = scan_in_batches(
        store,
        """SELECT pk FROM tweets WHERE pk BETWEEN :low AND :high AND :lexicon_count > (
            SELECT count(*) FROM scores
            WHERE tweet = pk AND +lexicon IN (SELECT value FROM json_each(:lexicons)))""",
        lexicon_count=len(lexicons),
        lexicons=encode_json_array(lexicons),
    )
    return [pk for (pk,) in rows]


def save_scores(store: Store, lexicons: Sequence[str], rows: Sequence[Sequence[float]]) -> None:
    """Insert `rows`, each with a tweet pk and then one score for each of `lexicons`.

    The scores of a tweet are written atomically.
    """
    values_sql = ", ".join(
        f"(?1, '{lexicon}', ?{index})" for index, lexicon in enumerate(lexicons, 2)
    )
    write_in_batches(store, f"INSERT OR IGNORE INTO scores VALUES {values_sql}", rows)


def count_scores(store: Store, lexicon: str) -> list[tuple[float, int]]:
    """Return (score, tweet count) for each score of `lexicon`, omitting excluded tweets."""
    return store.fetch_rows(
        f"""SELECT value, sum(tweets) FROM (
            SELECT value, count(*) AS tweets FROM scores
            WHERE lexicon = ? AND tweet NOT IN {EXCLUDED_TWEETS_SQL}
            GROUP BY {BLOCK_INDEX_SQL}, value
        ) GROUP BY value""",
        (lexicon,),
    )


def read_scores(store: Store, lexicon: str) -> dict[int, float]:
    """Return the scores of `lexicon` by tweet pk, omitting excluded tweets."""
    sql = f"""SELECT tweet, value FROM scores WHERE tweet BETWEEN :low AND :high
        AND +lexicon = :lexicon AND tweet NOT IN {EXCLUDED_TWEETS_SQL}"""
    return dict(scan_in_batches(store, sql, lexicon=lexicon))


def get_cut_points(store: Store, lexicon: str) -> CutPoints:
    """Return the fitted cut points of `lexicon`, or the standard ones if it has none."""
    details = store.fetch_value("SELECT details FROM cut_points WHERE lexicon = ?", (lexicon,))
    return STANDARD_CUT_POINTS if details is None else from_json(CutPoints, details)


def replace_cut_points(store: Store, cut_points_by_lexicon: Mapping[str, CutPoints]) -> None:
    """Replace all fitted cut points with `cut_points_by_lexicon`."""
    with store.begin_write():
        store.execute("DELETE FROM cut_points")
        rows = [
            (lexicon, to_json(cut_points)) for lexicon, cut_points in cut_points_by_lexicon.items()
        ]
        store.execute_many("INSERT INTO cut_points VALUES (?, ?)", rows)


def count_joint_polarities(
    store: Store, cut_points_by_lexicon: Mapping[str, CutPoints]
) -> Counter[tuple[int, ...]]:
    """Count tweets by their combination of polarities, with one polarity for each lexicon.

    A polarity is negative (0), neutral (1) or positive (2).
    """
    _, polarities_sql, from_clause = _build_joint_scores_sql(cut_points_by_lexicon)
    counts = Counter[tuple[int, ...]]()
    sql = f"SELECT {polarities_sql}, count(*) {from_clause} GROUP BY {polarities_sql}"
    for *polarities, count in scan_in_batches(
        store, sql, **_build_neutral_bounds(cut_points_by_lexicon)
    ):
        counts[tuple(polarities)] += count
    return counts


def find_largest_disagreements(
    store: Store, cut_points_by_lexicon: Mapping[str, CutPoints], limit: int
) -> list[Any]:
    """Return up to `limit` tweets that are negative under one lexicon and positive under another.

    Each row has a tweet pk and its scores. The rows with the largest score range come first.
    """
    scores_sql, polarities_sql, from_clause = _build_joint_scores_sql(cut_points_by_lexicon)
    rows = scan_in_batches(
        store,
        f"""SELECT s0.tweet, {scores_sql} {from_clause}
        AND max({polarities_sql}) - min({polarities_sql}) = 2
        AND s0.tweet NOT IN (SELECT tweet FROM copies)
        ORDER BY max({scores_sql}) - min({scores_sql}) DESC LIMIT :count""",
        count=limit,
        **_build_neutral_bounds(cut_points_by_lexicon),
    )
    return nlargest(limit, rows, key=lambda row: max(row[1:]) - min(row[1:]))


def _build_joint_scores_sql(cut_points_by_lexicon: Mapping[str, CutPoints]) -> tuple[str, str, str]:
    """Return SQL for the lexicons' scores, for their polarities, and for the FROM clause."""
    first_lexicon, *other_lexicons = cut_points_by_lexicon
    joins = " ".join(
        f"""CROSS JOIN scores s{index}
        ON s{index}.tweet = s0.tweet AND s{index}.lexicon = '{lexicon}'"""
        for index, lexicon in enumerate(other_lexicons, 1)
    )
    polarities = (
        f"(s{index}.value >= :low{index}) + (s{index}.value >= :high{index})"
        for index in range(len(cut_points_by_lexicon))
    )
    return (
        ", ".join(f"s{index}.value" for index in range(len(cut_points_by_lexicon))),
        ", ".join(polarities),
        f"""FROM scores s0 {joins} WHERE s0.tweet BETWEEN :low AND :high
        AND +s0.lexicon = '{first_lexicon}' AND s0.tweet NOT IN {EXCLUDED_TWEETS_SQL}""",
    )


def _build_neutral_bounds(cut_points_by_lexicon: Mapping[str, CutPoints]) -> dict[str, float]:
    return {
        f"{bound_name}{index}": bound
        for index, cut_points in enumerate(cut_points_by_lexicon.values())
        for bound_name, bound in zip(
            ("low", "high"), cut_points.get_score_range("neutral"), strict=True
        )
    }


def list_lexicon_names(store: Store) -> list[str]:
    """Return the names of all domain lexicons, oldest first."""
    return store.fetch_column("SELECT name FROM domain_lexicons ORDER BY pk")


def list_lexicons(store: Store) -> tuple[DomainLexicon, ...]:
    """Return all domain lexicons, oldest first."""
    rows = store.fetch_column("SELECT details FROM domain_lexicons ORDER BY pk")
    return tuple(from_json(DomainLexicon, details) for details in rows)


def get_lexicon(store: Store, name: str) -> DomainLexicon:
    """Return the domain lexicon `name`, or raise NotFoundError if it does not exist."""
    return from_json(DomainLexicon, _read_lexicon_column(store, name, "details"))


def read_lexicon_terms(store: Store, name: str) -> LexiconTerms:
    """Return the terms of the lexicon `name`. The result is cached, so do not mutate it."""
    return _parse_terms(_read_lexicon_column(store, name, "terms"))


def read_lexicon_training_keys(store: Store, name: str) -> list[int]:
    """Return the duplicate keys of the tweets that the lexicon `name` was learned from."""
    return from_json(list[int], _read_lexicon_column(store, name, "seen"))


def require_unused_lexicon_name(store: Store, name: str) -> None:
    """Raise an error if `name` is blank, or belongs to a built-in or domain lexicon."""
    if not name.strip():
        raise InvalidArgumentError("A lexicon needs a name.")
    if name.lower() in LEXICON_TITLES or name in list_lexicon_names(store):
        raise ConflictError(f'There is a lexicon "{name}" already. Choose another name.')


def add_lexicon(
    store: Store, lexicon: DomainLexicon, terms: LexiconTerms, training_keys: Iterable[int]
) -> None:
    """Insert `lexicon` with its `terms` and the duplicate keys of its training tweets."""
    row = (
        lexicon.name,
        to_json(lexicon),
        encode_json_array(training_keys),
        to_json(TermTable(terms)),
    )
    with store.begin_write():
        require_unused_lexicon_name(store, lexicon.name)
        store.execute("INSERT INTO domain_lexicons VALUES (NULL, ?, ?, ?, ?)", row)


def update_lexicon(
    store: Store, original: DomainLexicon, updated: DomainLexicon, terms: LexiconTerms
) -> None:
    """Replace `original` with `updated` and `terms`.

    Raise ConflictError if the stored lexicon no longer equals `original`.
    """
    row = to_json(updated), to_json(TermTable(terms)), original.name
    with store.begin_write():
        if get_lexicon(store, original.name) != original:
            raise ConflictError(
                f'Another window or job changed the lexicon "{original.name}". Try again.'
            )
        store.execute("UPDATE domain_lexicons SET details = ?, terms = ? WHERE name = ?", row)


def delete_lexicon(store: Store, name: str) -> None:
    """Delete the domain lexicon `name`, or raise NotFoundError if it does not exist."""
    _read_lexicon_column(store, name, "name")
    store.execute("DELETE FROM domain_lexicons WHERE name = ?", (name,))


def _read_lexicon_column(store: Store, name: str, column: str) -> str:
    value: str | None = store.fetch_value(
        f"SELECT {column} FROM domain_lexicons WHERE name = ?", (name,)
    )
    if value is None:
        names = ", ".join(list_lexicon_names(store)) or "none yet"
        raise NotFoundError(f'{store.path.name} has no domain lexicon "{name}". It has: {names}.')
    return value


@lru_cache(4)
def _parse_terms(text: str) -> LexiconTerms:
    return from_json(TermTable, text).terms
