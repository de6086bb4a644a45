"""Text features: hashed n-grams with TF-IDF weighting, lexicon scores and embeddings.

Counting n-grams has no fitted state, so texts are counted once for all folds. The vocabulary and
its IDF come from the training rows only. Models store the hashes, so normalization, tokenization
and hashing must not change.
"""

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Self
from zlib import crc32

import numpy as np
from scipy import sparse

from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.lexicons.textblob import compute_textblob_polarity
from tsa_desktop.lexicons.vader import compute_vader_scores
from tsa_desktop.ml.arrays import FloatArray, IntArray, Matrix
from tsa_desktop.ml.encoder import Encoder
from tsa_desktop.ml.predictor import iter_batches
from tsa_desktop.ml.resources import get_resources
from tsa_desktop.text.normalization import fix_mojibake, normalize_mentions

_HASH_BITS = 20
# Word n-grams take the lower half of the columns, and character n-grams the upper.
HASH_BUCKET_COUNT = 1 << _HASH_BITS
_MAX_CHAR_NGRAM_LENGTH = 5
_MAX_VOCABULARY_SIZE = 200_000
_COUNT_BATCH_SIZE = 500
_TRANSFORM_BATCH_SIZE = 5000
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)
_URL_PATTERN = re.compile(r"https?://\S+")
_TOKEN_PATTERN = re.compile(r"\w+(?:['’]\w+)?|[^\w\s]")

_LEXICON_CACHE_NAMESPACE = "vader textblob 2"


def count_ngrams(texts: Sequence[str], progress: Progress = NULL_PROGRESS) -> Matrix:
    """Count each text's word unigrams and bigrams, and its character n-grams of length 2 to 5."""
    blocks = []
    for start in range(0, len(texts), _COUNT_BATCH_SIZE):
        batch = [_normalize_text(text) for text in texts[start : start + _COUNT_BATCH_SIZE]]
        blocks.append(
            sparse.hstack([_count_word_ngrams(batch), _count_char_ngrams(batch)], format="csr")
        )
        progress.advance(len(batch))
    return sparse.vstack(blocks, format="csr")


def _normalize_text(text: str) -> str:
    text = normalize_mentions(_URL_PATTERN.sub(" http ", html.unescape(fix_mojibake(text))))
    return f" {' '.join(text.lower().split())} "


def _count_word_ngrams(texts: list[str]) -> Matrix:
    words = [_TOKEN_PATTERN.findall(text) for text in texts]
    codes = [crc32(word.encode("utf-8", "replace")) for row in words for word in row]
    return _count_hashed_ngrams(np.array(codes, dtype=np.uint32), [len(row) for row in words], 1, 2)


def _count_char_ngrams(texts: list[str]) -> Matrix:
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), dtype="<u4")
    return _count_hashed_ngrams(codes, [len(text) for text in texts], 2, _MAX_CHAR_NGRAM_LENGTH)


def _count_hashed_ngrams(codes: IntArray, lengths: list[int], min_n: int, max_n: int) -> Matrix:
    """Count the n-grams of `codes`, the concatenation of texts of `lengths`, within each text."""
    rows = np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)
    hashes = np.ones_like(codes)
    cells = []
    for ngram_length in range(1, max_n + 1):
        last_codes = codes[ngram_length - 1 :]
        hashes = (hashes[: len(last_codes)] ^ last_codes) * _HASH_MULTIPLIER
        hashes = (hashes ^ (hashes >> 15)) * _HASH_MULTIPLIER
        if ngram_length >= min_n:
            is_same_text = rows[: len(last_codes)] == rows[ngram_length - 1 :]
            buckets = hashes >> (32 - _HASH_BITS)
            cells.append(((rows[ngram_length - 1 :] << _HASH_BITS) | buckets)[is_same_text])
    unique_cells, counts = np.unique(np.concatenate(cells), return_counts=True)
    indptr = np.searchsorted(unique_cells >> _HASH_BITS, np.arange(len(lengths) + 1)).astype(
        np.int32
    )
    columns = (unique_cells & (HASH_BUCKET_COUNT - 1)).astype(np.int32)
    return sparse.csr_array(
        (counts.astype(np.float32), columns, indptr), (len(lengths), HASH_BUCKET_COUNT)
    )


def compute_idf(document_frequencies: IntArray, document_count: int) -> FloatArray:
    """Return the smoothed inverse document frequency of each term, as scikit-learn defines it."""
    idf: FloatArray = 1 + np.log((1 + document_count) / (1 + document_frequencies))
    return idf


@dataclass(frozen=True)
class NgramVocabulary:
    """The hash columns of the n-grams in at least two training texts, and the IDF of each."""

    columns: IntArray
    idf: FloatArray

    @classmethod
    def from_counts(cls, counts: Matrix) -> Self:
        """Fit a vocabulary of at most 200,000 n-grams on `counts` from `count_ngrams`."""
        columns, document_frequencies = np.unique(counts.indices, return_counts=True)
        selected_indices = np.flatnonzero(document_frequencies > 1)
        if len(selected_indices) > _MAX_VOCABULARY_SIZE:
            order = np.argsort(-document_frequencies[selected_indices], kind="stable")
            selected_indices = np.sort(selected_indices[order[:_MAX_VOCABULARY_SIZE]])
        idf = compute_idf(document_frequencies[selected_indices], counts.shape[0])
        return cls(columns[selected_indices], idf.astype(np.float32))

    def transform(self, counts: Matrix) -> Matrix:
        """Return sublinear TF-IDF, with word and character n-grams L2-normalized separately."""
        starts = range(0, counts.shape[0], _TRANSFORM_BATCH_SIZE)
        blocks = [
            self._transform_batch(counts[start : start + _TRANSFORM_BATCH_SIZE]) for start in starts
        ]
        return sparse.vstack(blocks, format="csr")

    def _transform_batch(self, counts: Matrix) -> Matrix:
        tfidf = counts[:, self.columns]
        tfidf.data = (1 + np.log(tfidf.data)) * self.idf[tfidf.indices]
        rows = np.repeat(np.arange(tfidf.shape[0]), np.diff(tfidf.indptr))
        norm_groups = 2 * rows + (self.columns[tfidf.indices] >= HASH_BUCKET_COUNT)
        norms = np.sqrt(np.bincount(norm_groups, np.square(tfidf.data))).astype(np.float32)
        tfidf.data /= norms[norm_groups]
        return tfidf


class TextFeatures:
    """Lazily computed features of `texts`. None is fitted, so all folds share an instance."""

    def __init__(self, texts: Sequence[str], progress: Progress = NULL_PROGRESS) -> None:
        self.texts = texts
        self._progress = progress
        self._embeddings: dict[str, FloatArray] = {}

    @cached_property
    def ngram_counts(self) -> Matrix:
        """The hashed n-gram counts of each text."""
        self._progress.start_stage("Counting words", len(self.texts))
        return count_ngrams(self.texts, self._progress)

    @cached_property
    def lexicon_scores(self) -> FloatArray:
        """VADER's proportions of polar words, and each polarity split by sign."""
        scores = self.compute_cached(
            _LEXICON_CACHE_NAMESPACE, _compute_lexicon_scores, "Scoring with lexicons"
        )
        proportions, polarities = scores[:, [0, 2]], scores[:, 3:]
        return np.hstack([proportions, polarities.clip(min=0), polarities.clip(max=0)])

    def compute_embeddings(self, encoder: Encoder) -> FloatArray:
        """Return the embeddings from `encoder`, using cached vectors where possible."""
        key = encoder.fingerprint
        if key not in self._embeddings:
            self._embeddings[key] = self.compute_cached(key, encoder.embed, "Encoding tweets")
        return self._embeddings[key]

    def compute_cached(
        self, namespace: str, compute: Callable[[list[str]], FloatArray], stage: str
    ) -> FloatArray:
        """Return a float32 row per text, calling `compute` only on texts that are not cached.

        `namespace` identifies the computation in the cache keys, and `stage` is the progress
        message.
        """
        keys = [
            blake2b(f"{namespace}\0{text}".encode("utf-8", "replace"), digest_size=16).digest()
            for text in self.texts
        ]
        vector_cache = get_resources().vector_cache
        vectors = vector_cache.read_cached_vectors(keys)
        uncached_texts = {
            key: text for key, text in zip(keys, self.texts, strict=True) if key not in vectors
        }
        new_keys, new_texts = list(uncached_texts), list(uncached_texts.values())
        self._progress.start_stage(stage, len(uncached_texts))
        for batch in iter_batches(len(uncached_texts), self._progress):
            rows = compute(new_texts[batch]).astype(np.float32)
            new_vectors = {
                key: row.tobytes() for key, row in zip(new_keys[batch], rows, strict=True)
            }
            vector_cache.cache_vectors(new_vectors)
            vectors |= new_vectors
        buffer = b"".join(vectors[key] for key in keys)
        return np.frombuffer(buffer, dtype=np.float32).reshape(len(keys), -1)


def _compute_lexicon_scores(texts: list[str]) -> FloatArray:
    return np.array(
        [(*compute_vader_scores(text), compute_textblob_polarity(text)) for text in texts]
    )
