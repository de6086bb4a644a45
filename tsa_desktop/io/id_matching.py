"""Match the rows of an id-only file to the tweets of a project."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

from tsa_desktop.domain.imports import AmbiguousId, IdCandidate
from tsa_desktop.io.row_parser import RowParser, compute_digest
from tsa_desktop.io.tables import NO_COLUMN
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.store.batches import get_batch
from tsa_desktop.store.connection import Store
from tsa_desktop.store.id_candidates import find_tweets_by_id_prefix, has_derived_ids

# A tweet's pk, and its id in the project.
TweetMatch = tuple[int, str]

_CHUNK_SIZE = 10_000


def compute_id_suffix(text: str) -> str:
    """Return the suffix that a tweet gets when another text has its id."""
    return f"-{compute_digest(text, size=3).hex()}"


def _remove_id_suffix(tweet_id: str, text: str) -> str:
    if "-" in tweet_id:
        suffix = compute_id_suffix(text)
        while tweet_id.endswith(suffix):
            tweet_id = tweet_id.removesuffix(suffix)
    return tweet_id


def select_unique_match(matches: Sequence[TweetMatch]) -> TweetMatch | str:
    """Return the only one of `matches`, or the reason to reject a row that has several."""
    if len(matches) == 1:
        return matches[0]
    return f"has no text, and its id matches {len(matches):,} tweets"


class IdMatcher:
    """Resolves the ids of one table, among the tweets of the import `batch_id` if that is given.

    `ambiguous_id` is the first id that cannot be resolved without `batch_id`. A table that contains
    an id with the project's own suffix was exported from it, so its ids are matched exactly.
    """

    def __init__(
        self, store: Store, parser: RowParser, batch_id: int | None, progress: Progress
    ) -> None:
        self._store = store
        self._batch_id = batch_id
        self._is_exact = False
        self.ambiguous_id: AmbiguousId | None = None
        if batch_id is None and has_derived_ids(store):
            for chunk in batched(_read_ids(parser), _CHUNK_SIZE, strict=False):
                progress.raise_if_cancelled()
                self._inspect_chunk(parser, chunk)
                if self._is_exact:
                    self.ambiguous_id = None
                    break

    def match_ids(self, ids: Iterable[str]) -> dict[str, TweetMatch | str]:
        """Map each of `ids` to its tweet, or to the reason why its row is rejected."""
        unique_ids = set(ids)
        candidates = self._find_candidates(unique_ids)
        return {
            source_id: self._select_candidate(source_id, candidates[source_id])
            for source_id in unique_ids
        }

    def _select_candidate(
        self, source_id: str, candidates: dict[int, IdCandidate]
    ) -> TweetMatch | str:
        matches = [
            (pk, candidate.id)
            for pk, candidate in candidates.items()
            if self._batch_id in (None, candidate.batch)
            and (candidate.id == source_id or not self._is_exact)
        ]
        if matches:
            return select_unique_match(matches)
        if self._batch_id is None:
            return "has no text, and the project has no tweet with its id"
        return f"has no text, and import {self._batch_id} added no tweet with its id"

    def _inspect_chunk(self, parser: RowParser, rows: tuple[tuple[int, str], ...]) -> None:
        candidates_by_id = self._find_candidates({source_id for _, source_id in rows})
        for row_number, source_id in rows:
            candidates = tuple(candidates_by_id[source_id].values())
            suffixed_candidates = [
                candidate
                for candidate in candidates
                if _remove_id_suffix(candidate.id, candidate.text) != candidate.id
            ]
            self._is_exact |= any(candidate.id == source_id for candidate in suffixed_candidates)
            batch_ids = {candidate.batch for candidate in candidates}
            # If all have a suffix, the tweet that had the id first was erased or its import undone.
            needs_batch = len(batch_ids) > 1 or len(suffixed_candidates) == len(candidates)
            if needs_batch and any(batch_ids) and self.ambiguous_id is None:
                self.ambiguous_id = AmbiguousId(
                    source_id, parser.table.format_location(row_number), candidates
                )

    def _find_candidates(self, ids: set[str]) -> dict[str, dict[int, IdCandidate]]:
        """Map each of `ids` to the tweets that were imported with it, by pk.

        Release 0.2.0 stored an id that was written as a float with its ".0".
        """
        candidates: dict[str, dict[int, IdCandidate]] = defaultdict(dict)
        for source_id, pk, tweet_id, text, *batch_fields in sorted(
            find_tweets_by_id_prefix(self._store, ids)
        ):
            base_id = _remove_id_suffix(tweet_id, text)
            if tweet_id == source_id or base_id in (source_id, f"{source_id}.0"):
                candidates[source_id][pk] = IdCandidate(tweet_id, text, *batch_fields)
        return candidates


def validate_batch_id(store: Store, batch_id: int | None) -> None:
    """Raise NotFoundError if `batch_id` is given and is not the number of an import."""
    if batch_id is not None:
        get_batch(store, batch_id)


def _read_ids(parser: RowParser) -> Iterator[tuple[int, str]]:
    """Yield the number and id of each row that has votes."""
    for row in parser.iter_raw_rows():
        if isinstance(row, tuple) and parser.extract_votes(row[1]):
            raw_id = row[1].get(parser.columns.id or NO_COLUMN, "").strip()
            if raw_id:
                yield row[0], parser.normalize_id(raw_id)
