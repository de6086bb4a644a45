"""Near duplicates: texts that differ in mentions, links, hashtags, a truncation or one short edit.

A text is reduced to its tokens and indexed under a few 64-bit fingerprints. Another text matches
it if one of that text's probes equals one of these fingerprints. Models store fingerprints, so a
change to the tokens or the hashes needs a new name for that array.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cache
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from tsa_desktop.domain.links import get_identifying_links

type Hashes = NDArray[np.uint64]
type Indices = NDArray[np.intp]

_LINK_PATTERN = re.compile(r"https?:\S*|pic\.twitter\.com/\S+")
_RETWEET_MARKER_PATTERN = re.compile(r"\b[rm]t\s+@\w+")
_MENTION_OR_ENTITY_PATTERN = re.compile(r"\(?\bvia:?\s*@\w+|@\w+|&#?\w+;|['’]")
_HASHTAG_PATTERN = re.compile(r"#\w+")
# Thai, Chinese and Japanese put no spaces between words, so each character is a token.
_UNSPACED_SCRIPTS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_TOKEN_PATTERN = re.compile(rf"[^\W{_UNSPACED_SCRIPTS}]+|[{_UNSPACED_SCRIPTS}]")

# The number of complete tokens from which a text is matched as the prefix of a longer one.
_MIN_TRUNCATED_RETWEET_LENGTH, _MIN_TRUNCATED_LENGTH = 3, 6
# Every text is indexed under these prefixes. A shorter one could be recovered by brute force.
_SHORT_PREFIX_LENGTH, _LONG_PREFIX_LENGTH = 8, 14
# An edit is confined to one segment: a token of a short text, or a fifth of a longer one.
_MIN_EDITED_LENGTH, _SEGMENT_COUNT, _MAX_LENGTH_DIFFERENCE, _MIN_SHARED_FRACTION = 6, 5, 3, 0.7
# A larger group is a template. No stratified split could keep it on one side.
MAX_GROUP_FRACTION, _MIN_GROUP_LIMIT = 0.1, 3
_BATCH_SIZE = 20_000
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class _MatchKind(IntEnum):
    """The kinds of match, from the strictest to the loosest."""

    TOKENS = 0
    PREFIX = 1
    EDIT = 2


def hash_text(text: str) -> int:
    """Return an unsigned 64-bit hash of `text` that is the same in every process."""
    return int.from_bytes(blake2b(text.encode("utf-8", "replace"), digest_size=8).digest())


def _tokenize(text: str) -> tuple[list[str], int]:
    """Return the tokens, and how many are complete if `text` may be truncated (otherwise 0)."""
    body = _LINK_PATTERN.sub(" ", text.casefold())
    has_ellipsis = body.rstrip().endswith(("…", "..."))
    *comments, quoted_text = _RETWEET_MARKER_PATTERN.split(body) if "@" in body else (body,)
    if comments:
        body = (
            quoted_text
            if len(quoted_text.split()) > _MIN_TRUNCATED_LENGTH
            else " ".join([*comments, quoted_text])
        )
    body = _MENTION_OR_ENTITY_PATTERN.sub("", body)
    tokens = _TOKEN_PATTERN.findall(_HASHTAG_PATTERN.sub(" ", body))
    if len(tokens) < 2:
        tokens = _TOKEN_PATTERN.findall(body)
    if not tokens:
        return [get_identifying_links(text) or "".join(body.split()).lstrip(":") or text], 0
    if has_ellipsis:
        min_length = _MIN_TRUNCATED_RETWEET_LENGTH if comments else _MIN_TRUNCATED_LENGTH
    else:
        min_length = _SHORT_PREFIX_LENGTH if comments else len(tokens)
    return tokens, len(tokens) - 1 if len(tokens) > min_length else 0


def _mix_hashes(values: Hashes, salt: Indices | int) -> Hashes:
    """Return the SplitMix64 finalizer of `values` and `salt`."""
    values = values + np.array(salt, ndmin=1).astype(np.uint64) * _GOLDEN_RATIO
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)


class _TokenizedBatch:
    """Texts as cumulative sums of token hashes, which give any prefix's or suffix's hash."""

    def __init__(self, texts: Sequence[str], first_row: int) -> None:
        tokenized, hash_token = [_tokenize(text) for text in texts], cache(hash_text)
        self._first_row = first_row
        self._lengths = np.array([len(tokens) for tokens, _ in tokenized], dtype=np.intp)
        self._truncated_lengths = np.array([length for _, length in tokenized], dtype=np.intp)
        self._ends = np.cumsum(self._lengths)
        self._starts = self._ends - self._lengths
        hashes = np.array(
            [hash_token(token) for tokens, _ in tokenized for token in tokens], np.uint64
        )
        self._prefix_sums, self._suffix_sums = (
            np.cumulative_sum(
                _mix_hashes(hashes, np.arange(len(hashes)) - np.repeat(origins, self._lengths)),
                dtype=np.uint64,
                include_initial=True,
            )
            for origins in (self._starts, self._ends)
        )

    def _hash_affixes(
        self,
        mask: NDArray[np.bool_],
        salt: Indices | int,
        prefix_length: Indices | int,
        suffix_length: Indices | int = 0,
    ) -> tuple[Indices, Hashes]:
        """Return the rows in `mask`, and the hash of each one's first and last tokens."""
        starts, ends = self._starts[mask], self._ends[mask]
        prefix_ends = (self._starts + prefix_length)[mask]
        suffix_starts = (self._ends - suffix_length)[mask]
        sums = self._prefix_sums[prefix_ends] - self._prefix_sums[starts]
        sums += self._suffix_sums[ends] - self._suffix_sums[suffix_starts]
        salts = np.broadcast_to(salt, mask.shape)[mask]
        return np.flatnonzero(mask) + self._first_row, _mix_hashes(sums, salts)

    def _hash_edits(self, indexed_lengths: Indices) -> Iterator[tuple[Indices, Hashes]]:
        """Yield hashes that each omit one segment of a text of `indexed_lengths` tokens."""
        segment_counts = np.where(
            indexed_lengths < 2 * _SEGMENT_COUNT, indexed_lengths, _SEGMENT_COUNT
        )
        segment_counts = segment_counts.clip(1)
        for segment in range(2 * _SEGMENT_COUNT - 1):
            prefix = segment * indexed_lengths // segment_counts
            suffix = indexed_lengths - (segment + 1) * indexed_lengths // segment_counts
            mask = (indexed_lengths >= _MIN_EDITED_LENGTH) & (segment < segment_counts)
            mask &= prefix + suffix <= self._lengths
            mask &= prefix + suffix >= _MIN_SHARED_FRACTION * self._lengths
            yield self._hash_affixes(mask, indexed_lengths, prefix, suffix)

    def iter_fingerprints(self, kind: _MatchKind) -> Iterator[tuple[Indices, Hashes]]:
        """Yield rows with the hashes that they are indexed under."""
        lengths, truncated_lengths = self._lengths, self._truncated_lengths
        if kind is _MatchKind.TOKENS:
            yield self._hash_affixes(lengths > 0, 0, lengths)
        elif kind is _MatchKind.PREFIX:
            yield self._hash_affixes(
                (truncated_lengths > 0) & (truncated_lengths < _LONG_PREFIX_LENGTH),
                1,
                truncated_lengths,
            )
            for length in (_SHORT_PREFIX_LENGTH, _LONG_PREFIX_LENGTH):
                yield self._hash_affixes(lengths >= length, 2, length)
        else:
            yield from self._hash_edits(lengths)

    def iter_probes(self, kind: _MatchKind) -> Iterator[tuple[Indices, Hashes]]:
        """Yield rows with the hashes that a near duplicate of them may be indexed under."""
        lengths, truncated_lengths = self._lengths, self._truncated_lengths
        if kind is _MatchKind.TOKENS:
            yield from self.iter_fingerprints(kind)
        elif kind is _MatchKind.PREFIX:
            for length in range(_MIN_TRUNCATED_RETWEET_LENGTH, _LONG_PREFIX_LENGTH):
                yield self._hash_affixes(lengths >= length, 1, length)
            is_short = (truncated_lengths >= _SHORT_PREFIX_LENGTH) & (
                truncated_lengths < _LONG_PREFIX_LENGTH
            )
            yield self._hash_affixes(is_short, 2, _SHORT_PREFIX_LENGTH)
            yield self._hash_affixes(lengths >= _LONG_PREFIX_LENGTH, 2, _LONG_PREFIX_LENGTH)
        else:
            for difference in range(-_MAX_LENGTH_DIFFERENCE, _MAX_LENGTH_DIFFERENCE + 1):
                yield from self._hash_edits(lengths + difference)


def _tokenize_batches(texts: Sequence[str]) -> Iterator[_TokenizedBatch]:
    for start in range(0, max(len(texts), 1), _BATCH_SIZE):
        yield _TokenizedBatch(texts[start : start + _BATCH_SIZE], start)


def _concatenate_hashes(parts: Iterable[tuple[Indices, Hashes]]) -> tuple[Indices, Hashes]:
    rows, hashes = zip(*parts, strict=True)
    return np.concatenate(rows), np.concatenate(hashes)


def _search_fingerprints(
    fingerprints: Hashes, rows: Indices, probes: Hashes
) -> tuple[Indices, Indices]:
    """Return the `rows` whose probe is in the sorted `fingerprints`, and its first index there."""
    if not len(fingerprints):
        return rows[:0], rows[:0]
    # A binary search for sorted values has far fewer cache misses.
    order = np.argsort(probes)
    indices = np.searchsorted(fingerprints, probes[order]).clip(max=len(fingerprints) - 1)
    is_match = fingerprints[indices] == probes[order]
    return rows[order[is_match]], indices[is_match]


def _find_components(row_count: int, edges: Indices) -> Indices:
    """Return the number of each row's connected component. `edges` has the shape (2, n)."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(edges.shape[1], bool), tuple(edges)), shape=(row_count, row_count))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.intp)


class NearDuplicateIndex:
    """The groups of near duplicates among `texts`, and the fingerprints that match further texts.

    `groups` has a number for each text. Texts with equal `keys` are always in one group. Where a
    looser kind of match would join more than `MAX_GROUP_FRACTION` of the distinct texts, it does
    not apply to those texts. `fingerprints` is sorted.
    """

    def __init__(self, texts: Sequence[str], keys: NDArray[np.integer] | None = None) -> None:
        batches, text_count = list(_tokenize_batches(texts)), len(texts)
        edges: Indices = np.empty((2, 0), dtype=np.intp)
        if keys is not None:
            _, first_rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
            edges = np.stack([np.arange(text_count), first_rows[inverse]])
        index_entries, distinct_rows = [], np.empty(0, dtype=np.intp)
        for kind in _MatchKind:
            rows, hashes = _concatenate_hashes(
                part for batch in batches for part in batch.iter_fingerprints(kind)
            )
            order = np.argsort(hashes)
            rows, hashes = rows[order], hashes[order]
            new_edges = self._find_edges(batches, kind, rows, hashes)
            groups = _find_components(text_count, np.hstack([edges, new_edges]))
            if kind is _MatchKind.TOKENS:
                distinct_rows = np.unique(groups, return_index=True)[1]
            group_sizes = np.bincount(groups[distinct_rows], minlength=text_count)
            allowed_mask = group_sizes[groups] <= max(
                _MIN_GROUP_LIMIT, MAX_GROUP_FRACTION * len(distinct_rows)
            )
            edges = np.hstack([edges, new_edges[:, allowed_mask[new_edges[0]]]])
            index_entries.append((rows[allowed_mask[rows]], hashes[allowed_mask[rows]]))
        self.groups = _find_components(text_count, edges)
        rows, hashes = _concatenate_hashes(index_entries)
        self.fingerprints, first_indices = np.unique(hashes, return_index=True)
        self._rows = rows[first_indices]

    @staticmethod
    def _find_edges(
        batches: Iterable[_TokenizedBatch], kind: _MatchKind, rows: Indices, hashes: Hashes
    ) -> Indices:
        """Return pairs of rows that match. `rows` are indexed under the sorted `hashes`."""
        probed_mask, edges = np.zeros(len(hashes), dtype=bool), []
        for batch in batches:
            probing_rows, indices = _search_fingerprints(
                hashes, *_concatenate_hashes(batch.iter_probes(kind))
            )
            probed_mask[indices] = True
            edges.append(np.stack([probing_rows, rows[indices]]))
        first_indices = np.searchsorted(hashes, hashes)
        edges.append(np.stack([rows, rows[first_indices]])[:, probed_mask[first_indices]])
        pairs: Indices = np.hstack(edges)
        return pairs[:, pairs[0] != pairs[1]]

    def find_duplicate_rows(self, texts: Sequence[str]) -> Indices:
        """Return the row of an indexed near duplicate for each of `texts`, or -1."""
        indices = match_fingerprints(texts, self.fingerprints)
        rows: Indices = np.append(self._rows, -1)[indices]
        return rows


def match_fingerprints(texts: Sequence[str], fingerprints: Hashes) -> Indices:
    """Return each text's index of its strictest match in the sorted `fingerprints`, or -1."""
    matches = np.full(len(texts), -1, dtype=np.intp)
    for batch in _tokenize_batches(texts if len(fingerprints) else ()):
        for kind in reversed(_MatchKind):
            rows, indices = _search_fingerprints(
                fingerprints, *_concatenate_hashes(batch.iter_probes(kind))
            )
            matches[rows] = indices
    return matches
