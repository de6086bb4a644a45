"""Leakage detection: texts that duplicate the training data of a model or a lexicon."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from tsa_desktop.domain.links import is_wordless
from tsa_desktop.ml.arrays import IntArray, Mask
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.text.duplicates import compute_duplicate_key
from tsa_desktop.text.near_duplicates import Hashes, NearDuplicateIndex, match_fingerprints

_LEADING_DECORATION_PATTERN = re.compile(r"(?:rt\s+|\.)?[@#]\w+:?\s*", re.IGNORECASE)
_TRAILING_DECORATION_PATTERN = re.compile(
    r"(?:\(?\bvia:?\s*@\w+\)?|[@#]\w+|https?://\S+)$", re.IGNORECASE
)
_MAX_DECORATION_COUNT = 6
_MAX_DECORATION_LENGTH = 150


def _iter_undecorated_variants(text: str) -> Iterator[str]:
    """Yield variants of `text` without leading or trailing mentions, hashtags and links."""
    text = text.strip()
    starts, ends = [0], [len(text)]
    for _ in range(_MAX_DECORATION_COUNT):
        if not (leading := _LEADING_DECORATION_PATTERN.match(text, starts[-1])):
            break
        starts.append(leading.end())
    for _ in range(_MAX_DECORATION_COUNT):
        last_word = text[: ends[-1]].rpartition(" ")[2]
        offset = max(0, ends[-1] - _MAX_DECORATION_LENGTH)
        if not set(last_word) & set("@#:"):
            break
        if not (trailing := _TRAILING_DECORATION_PATTERN.search(text, offset, ends[-1])):
            break
        ends.append(len(text[: trailing.start()].rstrip()))
    for start in starts:
        yield from (text[start:end] for end in ends if 0 < end - start < len(text))


def match_duplicate_keys(dataset: Dataset, seen_keys: IntArray | Sequence[int]) -> Mask:
    """Return a mask of the rows of `dataset` that match `seen_keys`, with or without decorations.

    A duplicate key does not distinguish links, so it is no evidence for a text that has no words.
    """
    if not len(seen_keys):
        return np.zeros(len(dataset), dtype=bool)
    seen_mask: Mask = np.isin(dataset.duplicate_keys, seen_keys) & (
        dataset.duplicate_keys == dataset.distinct_keys
    )
    variants = [
        (row, compute_duplicate_key(variant))
        for row in np.flatnonzero(~seen_mask).tolist()
        for variant in _iter_undecorated_variants(dataset.texts[row])
        if not is_wordless(variant)
    ]
    rows, keys = np.array(variants, dtype=np.int64).reshape(-1, 2).T
    seen_mask[rows[np.isin(keys, seen_keys)]] = True
    return seen_mask


def find_seen_rows(
    dataset: Dataset,
    seen_keys: IntArray | Sequence[int],
    seen_texts: Sequence[str],
    fingerprints: Hashes | None = None,
) -> Mask:
    """Return a mask of the rows of `dataset` that duplicate or nearly duplicate training texts.

    Training texts are identified by `seen_keys`, by the `seen_texts` that the project still has,
    and by the `fingerprints` of a model that stores them.
    """
    known_fingerprints = NearDuplicateIndex(seen_texts).fingerprints
    if fingerprints is not None:
        known_fingerprints = np.union1d(known_fingerprints, fingerprints)
    return match_duplicate_keys(dataset, seen_keys) | (
        match_fingerprints(dataset.texts, known_fingerprints) >= 0
    )
