"""Build the LDA corpus: word and phrase counts of the texts that are not duplicates or spam.

Mass-produced texts are dropped, because they would form topics of their own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from scipy.sparse import csr_array

from tsa_desktop.analysis.facets import get_facet
from tsa_desktop.analysis.query import ScopedQuery
from tsa_desktop.analysis.word_index import TermIndex, get_term_index
from tsa_desktop.domain.charts import AUTHOR_FACET, HASHTAG_FACET, RAW_WORD_FACET, WORD_FACET
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.topics import TopicSettings
from tsa_desktop.ml.arrays import FloatArray, IntArray, Mask, Matrix
from tsa_desktop.store.columns import MISSING
from tsa_desktop.text.tokenization import FUNCTION_WORDS

_MIN_STUFFED_HASHTAGS = 5
_MIN_KEYWORD_LIST_LENGTH = 16
_MAX_FUNCTION_WORD_SHARE = 0.25
# Minimum Jaccard similarity of near duplicates. Two texts are compared if all hashes of any one
# band match, which holds for almost 9 in 10 pairs at exactly this similarity.
NEAR_DUPLICATE_JACCARD = 0.6
_BAND_COUNT = 16
_HASHES_PER_BAND = 4
MIN_AUTHOR_QUOTA = 20
AUTHOR_QUOTA_SHARE = 0.005
_MIN_AUTHORS = 50

_MIN_WORDS_PER_TEXT = 3
_MIN_TEXTS = 30
_MAX_TEXTS = 200_000
_MAX_TERMS = 20_000
MAX_DOCUMENT_FREQUENCY = 0.3
# Minimum normalized pointwise mutual information (NPMI) for a bigram to count as a phrase.
MIN_PHRASE_NPMI = 0.5
_MIN_PHRASE_COUNT = 5
_TEXTS_PER_PHRASE_OCCURRENCE = 5000
_BATCH_SIZE = 50_000


@dataclass(frozen=True)
class PhraseVectorizer:
    """Counts words and two-word phrases in tweets.

    A bigram's code is `first_term_id * term_count + second_term_id`. `phrase_codes` is sorted, and
    `phrase_scores` holds the corresponding NPMI values.
    """

    word_index: TermIndex
    stop_word_mask: Mask
    phrase_codes: IntArray
    phrase_scores: FloatArray

    def extract_bigrams(self, rows: IntArray) -> tuple[IntArray, IntArray, IntArray]:
        """Return the index in `rows`, the term ID and the bigram code of each word but stop words.

        The code is MISSING if the word does not form a bigram with the next one.
        """
        starts = self.word_index.offsets[rows]
        lengths = self.word_index.offsets[rows + 1] - starts
        row_indices = np.repeat(np.arange(len(rows)), lengths)
        offsets = starts - (np.cumsum(lengths) - lengths)
        positions = np.arange(len(row_indices)) + offsets[row_indices]
        term_ids = self.word_index.term_ids[positions].astype(np.int64)
        is_content_word = ~self.stop_word_mask[term_ids]
        bigram_codes = np.full(len(term_ids), MISSING)
        is_bigram = (
            is_content_word[:-1]
            & is_content_word[1:]
            & (row_indices[:-1] == row_indices[1:])
            & (term_ids[:-1] != term_ids[1:])
        )
        bigram_codes[:-1] = np.where(
            is_bigram, term_ids[:-1] * len(self.stop_word_mask) + term_ids[1:], MISSING
        )
        return (
            row_indices[is_content_word],
            term_ids[is_content_word],
            bigram_codes[is_content_word],
        )

    def count_terms(self, rows: IntArray) -> Matrix:
        """Return a count matrix for `rows`, with a column per word and then a column per phrase.

        Of two overlapping phrases, the one with the higher score is counted.
        """
        row_indices, term_ids, bigram_codes = self.extract_bigrams(rows)
        keep_mask = np.ones(len(term_ids), dtype=bool)
        if len(self.phrase_codes) and len(term_ids):
            phrase_indices = np.searchsorted(self.phrase_codes, bigram_codes).clip(
                max=len(self.phrase_codes) - 1
            )
            scores = np.where(
                self.phrase_codes[phrase_indices] == bigram_codes,
                self.phrase_scores[phrase_indices],
                0,
            )
            starts_phrase = (scores > np.roll(scores, 1)) & (scores >= np.roll(scores, -1))
            term_ids = np.where(starts_phrase, len(self.stop_word_mask) + phrase_indices, term_ids)
            keep_mask = ~np.roll(starts_phrase, 1)
        shape = len(rows), len(self.stop_word_mask) + len(self.phrase_codes)
        return csr_array(
            (np.ones(keep_mask.sum(), np.float32), (row_indices[keep_mask], term_ids[keep_mask])),
            shape=shape,
        )

    def get_term(self, column: int) -> str:
        """Return the word or phrase for `column` of the count matrix."""
        word_count = len(self.stop_word_mask)
        term_ids = (
            (column,)
            if column < word_count
            else divmod(int(self.phrase_codes[column - word_count]), word_count)
        )
        return " ".join(self.word_index.terms[term_id] for term_id in term_ids)


@dataclass(frozen=True)
class Corpus:
    """A document-term matrix and its vocabulary.

    `counts` has a row for each of `rows` and a column for each of `terms`. `dropped_counts` holds
    the number of tweets dropped for each reason.
    """

    rows: IntArray
    counts: Matrix
    terms: Sequence[str]
    dropped_counts: dict[str, int]
    vectorizer: PhraseVectorizer
    vocabulary_columns: IntArray

    def iter_count_batches(self, rows: IntArray) -> Iterator[tuple[IntArray, Matrix]]:
        """Yield (rows, counts) in batches for any `rows`, using this corpus's vocabulary."""
        for start in range(0, len(rows), _BATCH_SIZE):
            batch_rows = rows[start : start + _BATCH_SIZE]
            yield batch_rows, self.vectorizer.count_terms(batch_rows)[:, self.vocabulary_columns]

    @property
    def fingerprint(self) -> str:
        """A hash of the count matrix."""
        digest = blake2b(digest_size=16)
        for array in (self.counts.indptr, self.counts.indices, self.counts.data):
            digest.update(array.tobytes())
        return digest.hexdigest()


def build_corpus(query: ScopedQuery, settings: TopicSettings, stop_words: Sequence[str]) -> Corpus:
    """Build the corpus from the filtered tweets of `query`, without duplicates and short texts.

    Spam is dropped unless `settings.spam` is set. Raise `InvalidArgumentError` if too little text
    remains.
    """
    word_index = get_term_index(query, WORD_FACET)
    query.progress.start_stage("Removing duplicates and spam")
    stop_word_mask = np.zeros(len(word_index.terms), dtype=bool)
    stop_word_mask[word_index.find_term_ids(stop_words)] = True
    word_vectorizer = PhraseVectorizer(
        word_index, stop_word_mask, np.zeros(0, dtype=np.int64), np.zeros(0)
    )
    rows = query.deduplicate_rows(query.filtered_rows)
    dropped_counts = {"copies": len(query.filtered_rows) - len(rows)}
    rows = np.random.default_rng(settings.seed).permutation(rows)

    def drop_rows(reason: str, drop_mask: Mask) -> IntArray:
        dropped_counts[reason] = dropped_counts.get(reason, 0) + int(drop_mask.sum())
        return rows[~drop_mask]

    lengths = word_index.presence @ (~stop_word_mask).astype(np.float32)
    rows = drop_rows("too short", lengths[rows] < _MIN_WORDS_PER_TEXT)
    if not settings.spam and len(rows):
        hashtag_counts = np.diff(get_term_index(query, HASHTAG_FACET).offsets)[rows]
        word_counts = np.diff(word_index.offsets)[rows]
        is_list = _detect_hashtag_stuffing(hashtag_counts, word_counts)
        is_list |= _detect_keyword_lists(_count_function_words(query)[rows], word_counts)
        rows = drop_rows("lists of hashtags or keywords", is_list)
        rows = drop_rows(
            "near copies", _find_near_duplicates(word_index.presence[rows], settings.seed)
        )
        rows = drop_rows(
            "from floods by one author",
            _detect_author_floods(get_facet(query, AUTHOR_FACET).codes[rows]),
        )
    rows = drop_rows("beyond a random sample", np.arange(len(rows)) >= _MAX_TEXTS)
    query.progress.start_stage("Finding phrases")
    vectorizer = _fit_phrases(word_vectorizer, rows) if settings.phrases else word_vectorizer
    counts = vectorizer.count_terms(rows)
    columns = _select_vocabulary(counts)
    counts = counts[:, columns]
    is_empty = np.diff(counts.indptr) == 0
    rows = drop_rows("too short", is_empty)
    counts = counts[~is_empty]
    if len(rows) < _MIN_TEXTS or len(columns) < _MIN_TEXTS // 3:
        raise InvalidArgumentError(
            f"Too little text for topics: {format_count(len(rows), 'distinct tweet')} with "
            f"{format_count(len(columns), 'shared word')} after removing duplicates and spam. At "
            f"least {_MIN_TEXTS} tweets and {_MIN_TEXTS // 3} words are needed. Import more "
            "tweets, or widen the filter."
        )
    dropped_counts = {reason: count for reason, count in dropped_counts.items() if count}
    return Corpus(
        rows,
        counts,
        [vectorizer.get_term(column) for column in columns],
        dropped_counts,
        vectorizer,
        columns,
    )


def _count_function_words(query: ScopedQuery) -> IntArray:
    """Return the number of function words, such as "the", in each row."""
    raw_index = get_term_index(query, RAW_WORD_FACET)
    is_function_word = np.array(
        [term.lower() in FUNCTION_WORDS for term in raw_index.terms], dtype=bool
    )
    return np.diff(
        np.searchsorted(np.flatnonzero(is_function_word[raw_index.term_ids]), raw_index.offsets)
    )


def _fit_phrases(vectorizer: PhraseVectorizer, rows: IntArray) -> PhraseVectorizer:
    """Return `vectorizer` extended with the frequent, high-NPMI bigrams of `rows`."""
    _, term_ids, bigram_codes = vectorizer.extract_bigrams(rows)
    codes, bigram_counts = np.unique(bigram_codes[bigram_codes != MISSING], return_counts=True)
    is_frequent = bigram_counts >= max(_MIN_PHRASE_COUNT, len(rows) // _TEXTS_PER_PHRASE_OCCURRENCE)
    codes = codes[is_frequent]
    token_count = max(len(term_ids), 1)
    term_count = len(vectorizer.stop_word_mask)
    joint_probabilities = bigram_counts[is_frequent] / token_count
    term_probabilities = np.bincount(term_ids, minlength=term_count) / token_count
    first_ids, second_ids = np.divmod(codes, max(term_count, 1))
    chance_probabilities = term_probabilities[first_ids] * term_probabilities[second_ids]
    npmi = np.log(joint_probabilities / chance_probabilities) / -np.log(joint_probabilities)
    return PhraseVectorizer(
        vectorizer.word_index,
        vectorizer.stop_word_mask,
        codes[npmi >= MIN_PHRASE_NPMI],
        npmi[npmi >= MIN_PHRASE_NPMI],
    )


def _select_vocabulary(counts: Matrix) -> IntArray:
    """Return the columns of the terms that are neither rare nor too common, most frequent first."""
    text_count = counts.shape[0]
    document_counts = np.bincount(counts.indices, minlength=counts.shape[1])
    min_count = int(np.clip(text_count // 1000, 2, 10))
    columns = np.flatnonzero(
        (document_counts >= min_count) & (document_counts <= MAX_DOCUMENT_FREQUENCY * text_count)
    )
    return columns[np.argsort(-document_counts[columns], kind="stable")][:_MAX_TERMS]


def _detect_hashtag_stuffing(hashtag_counts: IntArray, word_counts: IntArray) -> Mask:
    """Return a mask of the texts that consist mostly of hashtags."""
    return (hashtag_counts >= _MIN_STUFFED_HASHTAGS) & (2 * hashtag_counts > word_counts)


def _detect_keyword_lists(function_word_counts: IntArray, word_counts: IntArray) -> Mask:
    """Return a mask of the long texts that have few function words, such as "the" or "to".

    The function words are English, so nothing is flagged in a collection in another language.
    """
    function_word_shares = function_word_counts / word_counts.clip(1)
    mask: Mask = (
        (word_counts >= _MIN_KEYWORD_LIST_LENGTH)
        & (function_word_shares <= _MAX_FUNCTION_WORD_SHARE)
        & (np.median(function_word_shares) > _MAX_FUNCTION_WORD_SHARE)
    )
    return mask


def _find_near_duplicates(presence: Matrix, seed: int) -> Mask:
    """Return a mask of the texts whose word set nearly equals an earlier one, using MinHash LSH."""
    text_count, term_count = presence.shape
    rng = np.random.default_rng(seed)
    is_duplicate = np.zeros(text_count, dtype=bool)
    if not text_count:
        return is_duplicate
    set_sizes = np.diff(presence.indptr)
    for _ in range(_BAND_COUNT):
        band_hashes = np.zeros(text_count, dtype=np.uint64)
        for _ in range(_HASHES_PER_BAND):
            hashes = rng.integers(2**32, size=term_count, dtype=np.uint32)
            min_hashes = np.minimum.reduceat(hashes[presence.indices], presence.indptr[:-1])
            band_hashes = band_hashes * np.uint64(0x9E3779B97F4A7C15) + min_hashes
        _, first_by_bucket, buckets = np.unique(band_hashes, return_index=True, return_inverse=True)
        candidates = np.flatnonzero(
            (first_by_bucket[buckets] != np.arange(text_count)) & ~is_duplicate
        )
        originals = first_by_bucket[buckets[candidates]]
        shared_counts = presence[candidates].multiply(presence[originals]).sum(axis=1)
        is_duplicate[candidates] = shared_counts >= NEAR_DUPLICATE_JACCARD * (
            set_sizes[candidates] + set_sizes[originals] - shared_counts
        )
    return is_duplicate


def _detect_author_floods(author_codes: IntArray) -> Mask:
    """Return a mask of the texts beyond their author's quota.

    Nothing is flagged in a collection with few authors.
    """
    order = np.argsort(author_codes, kind="stable")
    rank_within_author = np.empty(len(author_codes), dtype=np.intp)
    sorted_codes = author_codes[order]
    rank_within_author[order] = np.arange(len(order)) - np.searchsorted(sorted_codes, sorted_codes)
    has_enough_authors = np.count_nonzero(rank_within_author == 0) >= _MIN_AUTHORS
    return (
        has_enough_authors
        & (author_codes >= 0)
        & (rank_within_author >= max(MIN_AUTHOR_QUOTA, AUTHOR_QUOTA_SHARE * len(author_codes)))
    )
