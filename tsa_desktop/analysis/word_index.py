"""A cached index of every tweet's words, hashtags and raw tokens, for word charts and topics.

From `_MIN_ROWS_TO_CACHE` rows on, it is also cached on disk, and rebuilt when tweets are imported.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save
from scipy.sparse import csr_array

from tsa_desktop.analysis.query import ScopedQuery
from tsa_desktop.domain.charts import HASHTAG_FACET, RAW_WORD_FACET, TOKEN_FACETS, WORD_FACET
from tsa_desktop.domain.cleaning import REMOVE, Cleaning
from tsa_desktop.domain.release import __version__
from tsa_desktop.lexicons.token_cache import memoize
from tsa_desktop.ml.arrays import (
    IntArray,
    Matrix,
    Weights,
    decode_strings,
    encode_strings,
    extract_weights,
    prefix_weights,
)
from tsa_desktop.store import caches, tweets
from tsa_desktop.store.columns import MISSING
from tsa_desktop.text import tokenization
from tsa_desktop.text.masking import mask_text, remove_identifiers, replace_links
from tsa_desktop.text.normalization import fix_mojibake
from tsa_desktop.text.tokenization import lemmatize_word, tokenize

INDEX_CLEANING = Cleaning(hashtags="word", emoji=REMOVE, stop_words=REMOVE)
# Smaller projects are indexed in a second or two, so they are not cached on disk.
_MIN_ROWS_TO_CACHE = 20_000
_MAX_FORMS = 200_000
_MAX_TERM_LENGTH = 60
_TAIL_LENGTH = 100
# Twitter truncates long tweets in the middle of a word.
_TRUNCATED_WORD_PATTERN = re.compile(r"(?<!\S)\S*…\s*(?:https?://\S+\s*)?$")
# An HTML tag, or mojibake that contains a whitespace character. Neither can be cleaned one
# whitespace-separated chunk at a time.
_SPANS_WHITESPACE_PATTERN = re.compile("<[A-Za-z]|[Â-ð].?.?[\xa0\x85]")
# Part of the cache key. Increment it when the same tweets would give other terms.
_INDEX_VERSION = 2


@dataclass(frozen=True)
class TermIndex:
    """The term sequence of every tweet, in CSR layout.

    Row `r` has the terms `term_ids[offsets[r]:offsets[r + 1]]`, in text order. `term_id_by_form`
    maps each surface form to its index in `terms`.
    """

    terms: Sequence[str]
    term_id_by_form: dict[str, int]
    offsets: IntArray
    term_ids: IntArray

    @cached_property
    def presence(self) -> Matrix:
        """A sparse 0/1 matrix with a row per tweet and a column per term."""
        ones = np.ones(len(self.term_ids), dtype=np.float32)
        shape = len(self.offsets) - 1, len(self.terms)
        matrix = csr_array((ones, self.term_ids, self.offsets), shape=shape, copy=True)
        matrix.sum_duplicates()
        matrix.data[:] = 1
        return matrix

    def count_documents(self, rows: IntArray) -> IntArray:
        """Return, for each term, the number of `rows` that contain it."""
        row_vector = np.zeros(self.presence.shape[0], dtype=np.float32)
        row_vector[rows] = 1
        counts: IntArray = (row_vector @ self.presence).astype(np.int64)
        return counts

    def select_rows(self, rows: IntArray, term_ids: Sequence[int]) -> IntArray:
        """Return those of `rows` that contain any of `term_ids`."""
        term_vector = np.zeros(len(self.terms), dtype=np.float32)
        term_vector[list(term_ids)] = 1
        matches: IntArray = rows[(self.presence @ term_vector)[rows] > 0]
        return matches

    def find_term_ids(self, patterns: Iterable[str]) -> list[int]:
        """Return the term IDs of the forms in `patterns`, where a trailing * matches any suffix."""
        forms = list(patterns)
        if prefixes := tuple(pattern[:-1] for pattern in forms if pattern.endswith("*")):
            forms += [form for form in self.term_id_by_form if form.startswith(prefixes)]
        return [self.term_id_by_form[form] for form in forms if form in self.term_id_by_form]


def get_term_index(query: ScopedQuery, name: str) -> TermIndex:
    """Return the "word", "hashtag" or "raw-word" index `name`, building it if necessary."""
    return query.cache_until_tweets_change(
        ("words", name),
        lambda: _deserialize_term_index(extract_weights(name, _get_index_arrays(query))),
    )


def is_word_index_ready(query: ScopedQuery) -> bool:
    """Return whether the index is cached on disk or the project is quick to index."""
    return query.row_count < _MIN_ROWS_TO_CACHE or caches.has_cached_words(_build_cache_key(query))


def _build_cache_key(query: ScopedQuery) -> str:
    return f"{query.tweets_stamp}-{__version__}-{_INDEX_VERSION}"


def _get_index_arrays(query: ScopedQuery) -> Weights:
    def load_or_build() -> Weights:
        with suppress(SafetensorError):
            return load(caches.read_cached_words(_build_cache_key(query)))
        arrays = _build_index_arrays(query)
        if query.row_count >= _MIN_ROWS_TO_CACHE:
            caches.cache_words(_build_cache_key(query), save(arrays))
        return arrays

    return query.cache_until_tweets_change("word index", load_or_build)


def _deserialize_term_index(arrays: Weights) -> TermIndex:
    term_id_by_form = dict(
        zip(decode_strings(arrays["forms"]), arrays["form_terms"].tolist(), strict=True)
    )
    return TermIndex(
        decode_strings(arrays["terms"]), term_id_by_form, arrays["starts"], arrays["ids"]
    )


def _tokenize_chunk(chunk: str) -> tuple[Sequence[str], Sequence[str], str]:
    """Return the words, the hashtags and the masked form of one whitespace-separated `chunk`."""
    content = remove_identifiers(fix_mojibake(chunk))
    lexemes = tokenization.iter_lexemes(content) if "#" in content or "＃" in content else ()
    hashtags = tuple(f"#{tag[1:].lower()}" for kind, tag in lexemes if kind == tokenization.HASHTAG)
    return tuple(tokenize(content, INDEX_CLEANING)), hashtags, mask_text(chunk)


def _build_index_arrays(query: ScopedQuery) -> Weights:
    rows = np.flatnonzero(query.import_ids != MISSING)
    tokenize_cached = memoize(_tokenize_chunk)
    query.progress.start_stage("Counting words", len(rows))
    builders = {name: _TermIndexBuilder(query.row_count) for name in TOKEN_FACETS}
    for row, _, text in tweets.iter_ids_and_texts(query.store, rows.tolist()):
        chunks = replace_links(text).split() or [""]
        words, hashtags, raw_tokens = zip(*map(tokenize_cached, chunks), strict=True)
        if truncation := "…" in text and _TRUNCATED_WORD_PATTERN.search(text[-_TAIL_LENGTH:]):
            end = -len(truncation[0].split())
            words = words[:end]
            hashtags = hashtags[:end]
        if _SPANS_WHITESPACE_PATTERN.search(text):
            words = (
                tokenize(remove_identifiers(replace_links(fix_mojibake(text))), INDEX_CLEANING),
            )
        builders[WORD_FACET].add_row(row, list(chain.from_iterable(words)))
        builders[HASHTAG_FACET].add_row(row, list(chain.from_iterable(hashtags)))
        builders[RAW_WORD_FACET].add_row(row, raw_tokens)
        query.progress.advance()
    query.progress.start_stage("Sorting words")
    arrays: Weights = {}
    for name in TOKEN_FACETS:
        arrays |= prefix_weights(
            name, builders.pop(name).build_arrays(_lemmatize_word if name == WORD_FACET else str)
        )
    return arrays


def _lemmatize_word(word: str) -> str:
    """Return the lemma of `word`, or "" for a single ASCII character, which is not indexed."""
    word = word.removesuffix("'s")
    return lemmatize_word(word) if len(word) > 1 or not word.isascii() else ""


class _TermIndexBuilder:
    """Accumulates the surface forms of each row, in ascending row order."""

    def __init__(self, row_count: int) -> None:
        self._id_by_form: dict[str, int] = defaultdict(count().__next__)
        self._form_ids = array("i")
        self._lengths = array("i", bytes(4 * row_count))

    def add_row(self, row: int, forms: Sequence[str]) -> None:
        self._form_ids.extend(map(self._id_by_form.__getitem__, forms))
        self._lengths[row] = len(forms)

    def build_arrays(self, lemmatize: Callable[[str], str]) -> Weights:
        """Return the index arrays, merging the forms of each lemma under the most frequent one."""
        forms = list(self._id_by_form)
        ids = np.frombuffer(self._form_ids, dtype=np.int32)
        frequency_order = np.argsort(-np.bincount(ids, minlength=len(forms)), kind="stable")
        term_id_by_form_id = np.full(len(forms), MISSING, dtype=np.int32)
        term_by_lemma: dict[str, tuple[int, str]] = {}
        for form_id in frequency_order[:_MAX_FORMS].tolist():
            if len(form := forms[form_id]) <= _MAX_TERM_LENGTH and (lemma := lemmatize(form)):
                term_id, _ = term_by_lemma.setdefault(lemma, (len(term_by_lemma), form))
                term_id_by_form_id[form_id] = term_id
        indexed_form_ids = np.flatnonzero(term_id_by_form_id != MISSING)
        ids = term_id_by_form_id[ids]
        offsets = np.concatenate([[0], np.cumsum(self._lengths)])
        offsets -= np.searchsorted(np.flatnonzero(ids == MISSING), offsets)
        return {
            "terms": encode_strings([form for _, form in term_by_lemma.values()]),
            "forms": encode_strings([forms[form_id] for form_id in indexed_form_ids]),
            "form_terms": term_id_by_form_id[indexed_form_ids],
            "starts": offsets.astype(np.int32),
            "ids": ids[ids != MISSING],
        }
