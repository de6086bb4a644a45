"""Text vectorization, fitted on the training set and stored as plain arrays."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import sqrt
from pathlib import Path

import numpy as np
from scipy import sparse

from tsa_desktop.domain.cleaning import Cleaning
from tsa_desktop.domain.errors import InvalidArgumentError, MissingDependencyError
from tsa_desktop.domain.models import STARTER
from tsa_desktop.domain.settings import (
    COUNT_FEATURES,
    ENCODER_FEATURES,
    TFIDF_FEATURES,
    VECTOR_FILE_FEATURES,
)
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.ml.arrays import FloatArray, Matrix, Weights, decode_strings, encode_strings
from tsa_desktop.ml.classical.word_vectors import (
    compute_subword_vector,
    read_word_vectors,
    train_word_vectors,
)
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.encoder import load_encoder
from tsa_desktop.ml.features import TextFeatures, compute_idf
from tsa_desktop.ml.predictor import NO_PRETRAINING_KEYS, iter_batches
from tsa_desktop.ml.starters import load_starter
from tsa_desktop.text.tokenization import tokenize

TokenLists = Sequence[list[str]]


class Vectorizer:
    """Converts texts to a feature matrix of the given `kind`.

    Counts and TF-IDF are sparse. Word vectors and encoder embeddings are dense and standardized.
    """

    def __init__(self, kind: str, cleaning: Cleaning, weights: Weights) -> None:
        self.weights, self.pretraining_keys = weights, NO_PRETRAINING_KEYS
        self._kind, self._cleaning = kind, cleaning
        words = decode_strings(weights["words"])
        self._column_by_word = {word: column for column, word in enumerate(words)}
        self._vocabulary_size = len(words)
        if kind == ENCODER_FEATURES:
            if words != [load_encoder().fingerprint]:
                raise MissingDependencyError(
                    "This model was trained with another encoder. Train it again."
                )
            self.pretraining_keys = load_starter(STARTER).pretraining_keys

    @property
    def feature_count(self) -> int:
        return (
            self._vocabulary_size
            if self._kind in (COUNT_FEATURES, TFIDF_FEATURES)
            else len(self.weights["centre"])
        )

    def transform(self, texts: Sequence[str]) -> Matrix:
        """Return the scaled feature matrix of `texts`."""
        tokens = (
            []
            if self._kind == ENCODER_FEATURES
            else tokenize_texts(texts, self._cleaning, NULL_PROGRESS)
        )
        return self._scale_features(self._extract_features(texts, tokens, NULL_PROGRESS))

    def fit_transform(self, texts: Sequence[str], tokens: TokenLists, progress: Progress) -> Matrix:
        """Fit the IDF or the standardization on the training `texts`, and return their features."""
        features = self._extract_features(texts, tokens, progress)
        if self._kind == TFIDF_FEATURES:
            document_frequencies = np.bincount(features.indices, minlength=self._vocabulary_size)
            self.weights["rarity"] = compute_idf(document_frequencies, len(texts))
        elif self._kind != COUNT_FEATURES:
            self.weights["centre"] = features.mean(axis=0)
            self.weights["spread"] = features.std(axis=0).clip(1e-6) * sqrt(features.shape[1])
        return self._scale_features(features)

    def _extract_features(
        self, texts: Sequence[str], tokens: TokenLists, progress: Progress
    ) -> Matrix:
        if self._kind == ENCODER_FEATURES:
            return TextFeatures(texts, progress).compute_embeddings(load_encoder())
        counts = _count_tokens(tokens, self._column_by_word, self._vocabulary_size)
        if self._kind in (COUNT_FEATURES, TFIDF_FEATURES):
            return counts
        sums = counts @ self.weights["vectors"]
        if "pieces" in self.weights:
            for row, words in enumerate(tokens):
                for word in words:
                    if word not in self._column_by_word:
                        sums[row] += compute_subword_vector(word, self.weights["pieces"])
        return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)

    def _scale_features(self, features: Matrix) -> Matrix:
        from sklearn.preprocessing import normalize

        if self._kind == TFIDF_FEATURES:
            features.data *= self.weights["rarity"][features.indices]
            features = normalize(features)
        elif self._kind != COUNT_FEATURES:
            features = (features - self.weights["centre"]) / self.weights["spread"]
        return convert_to_float32(features)


def fit_vectorizer(
    kind: str,
    dataset: Dataset,
    cleaning: Cleaning,
    seed: int,
    progress: Progress,
    *,
    vocabulary_size: int = 0,
    dimensions: int = 0,
    vectors_path: str = "",
) -> tuple[Vectorizer, Matrix]:
    """Fit a vectorizer of `kind` on `dataset`, and return it with the dataset's feature matrix.

    Word vectors are also trained on the unlabelled tweets. `vocabulary_size` applies to counts and
    TF-IDF, `dimensions` to trained word vectors, and `vectors_path` to the kind "file".
    """
    if bool(vectors_path) != (kind == VECTOR_FILE_FEATURES):
        raise InvalidArgumentError(
            f'The setting "features" is "{kind}" and "vectors" is "{vectors_path}". '
            'Set "features" to "file" and give a path in "vectors", or do neither.'
        )
    tokens = [] if kind == ENCODER_FEATURES else tokenize_texts(dataset.texts, cleaning, progress)
    weights: Weights = {}
    if kind == ENCODER_FEATURES:
        words = [load_encoder().fingerprint]
    elif kind in (COUNT_FEATURES, TFIDF_FEATURES):
        words = select_vocabulary(tokens, vocabulary_size)
    else:
        corpus = [*tokens, *tokenize_texts(dataset.load_unlabelled_texts(), cleaning, progress)]
        if kind == VECTOR_FILE_FEATURES:
            words, weights["vectors"] = _load_corpus_vectors(Path(vectors_path), corpus, progress)
        else:
            words, weights["vectors"], subword_vectors = train_word_vectors(
                kind, corpus, dimensions, seed, progress
            )
            if subword_vectors is not None:
                weights["pieces"] = subword_vectors
    vectorizer = Vectorizer(kind, cleaning, weights | {"words": encode_strings(words)})
    return vectorizer, vectorizer.fit_transform(dataset.texts, tokens, progress)


def tokenize_texts(texts: Sequence[str], cleaning: Cleaning, progress: Progress) -> TokenLists:
    """Return the tokens of each text under `cleaning`, as a new stage of `progress`."""
    progress.start_stage("Cleaning tweets", len(texts))
    return [
        tokenize(text, cleaning)
        for batch in iter_batches(len(texts), progress)
        for text in texts[batch]
    ]


def convert_to_float32(features: Matrix) -> Matrix:
    """Return contiguous float32, or CSR with int32 indices, as compiled tree code requires."""
    if not sparse.issparse(features):
        return np.ascontiguousarray(features, dtype=np.float32)
    features.sum_duplicates()
    features.eliminate_zeros()
    index_arrays = features.indices.astype(np.int32), features.indptr.astype(np.int32)
    return sparse.csr_matrix((features.data.astype(np.float32), *index_arrays), features.shape)


def select_vocabulary(tokens: TokenLists, max_size: int) -> list[str]:
    """Return the most frequent words that occur in two or more texts, or [""] if none do."""
    document_frequencies = Counter(chain.from_iterable(map(dict.fromkeys, tokens)))
    return [word for word, count in document_frequencies.most_common(max_size) if count > 1] or [""]


def _count_tokens(
    tokens: TokenLists, column_by_word: dict[str, int], vocabulary_size: int
) -> Matrix:
    rows = [[column_by_word[word] for word in words if word in column_by_word] for words in tokens]
    indices = np.fromiter(chain.from_iterable(rows), dtype=np.int32)
    indptr = np.cumsum([0, *map(len, rows)])
    counts = sparse.csr_array(
        (np.ones(len(indices), np.float32), indices, indptr), (len(rows), vocabulary_size)
    )
    counts.sum_duplicates()
    return counts


def _load_corpus_vectors(
    path: Path, corpus: TokenLists, progress: Progress
) -> tuple[list[str], FloatArray]:
    corpus_words = set(chain.from_iterable(corpus))
    vectors = read_word_vectors(path, corpus_words, progress)
    if corpus_words.isdisjoint(vectors):
        raise InvalidArgumentError(
            f"{path.name} has no vector for any word in these tweets. "
            "Choose a file of vectors for their language."
        )
    return list(vectors), np.stack(list(vectors.values()))
