"""Encoding of texts as sequences of word ids, and the word vectors for those ids."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import chain
from math import sqrt

import numpy as np
import torch
from safetensors.numpy import load, save
from torch import Tensor

from tsa_desktop.domain.neural_settings import WordSequenceSettings
from tsa_desktop.domain.settings import VECTOR_FILE_FEATURES
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.ml.arrays import FloatArray, IntArray, Weights, decode_strings, encode_strings
from tsa_desktop.ml.classical.representation import TokenLists, fit_vectorizer, tokenize_texts
from tsa_desktop.ml.classical.word_vectors import compute_subword_vector, train_word_vectors
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.neural.batching import DEVICE, compute_lengths, pad_sequences
from tsa_desktop.ml.resources import get_resources

# The id of padding, and of a word that has no vector. Its embedding is zero.
PAD_ID = 0
# Unlabelled tweets extend the word vector corpus up to this many texts.
_TARGET_CORPUS_SIZE = 50_000
_VECTOR_RMS = 0.4


@dataclass(frozen=True)
class WordBatch:
    """A padded batch of embedding `ids`, with `oov_vectors` to add to their embeddings."""

    ids: Tensor
    lengths: Tensor
    oov_vectors: Tensor | None


@dataclass(frozen=True)
class WordSequences:
    """Texts as word ids.

    An out-of-vocabulary word with a FastText subword vector has a negative id, which is minus its
    row in `oov_vectors`.
    """

    token_ids: list[list[int]]
    lengths: IntArray
    oov_vectors: Tensor

    def get_batch(self, rows: IntArray) -> WordBatch:
        """Return the padded batch of `rows`."""
        ids = pad_sequences([self.token_ids[row] for row in rows], PAD_ID)
        oov_vectors = (
            self.oov_vectors[(-ids).clamp(min=PAD_ID)] if len(self.oov_vectors) > 1 else None
        )
        lengths = torch.as_tensor(self.lengths[rows], device=DEVICE)
        return WordBatch(ids.clamp(min=PAD_ID), lengths, oov_vectors)


class WordVocabulary:
    """Maps words to ids. Their vectors are in the network's embedding layer, which is tunable."""

    def __init__(self, weights: Weights, settings: WordSequenceSettings) -> None:
        self.weights, self._settings = weights, settings
        words = decode_strings(weights["words"])
        self._id_by_word = {word: word_id for word_id, word in enumerate(words, 1)}
        self.embedding_shape = len(words) + 1, len(weights["centre"])

    def encode_texts(self, texts: Sequence[str]) -> WordSequences:
        """Tokenize `texts`, and convert them to word ids."""
        return self.encode_tokens(tokenize_texts(texts, self._settings.cleaning, NULL_PROGRESS))

    def encode_tokens(self, tokens: TokenLists) -> WordSequences:
        """Convert `tokens` to word ids, truncating each text to `settings.length` words."""
        tokens = [words[: self._settings.length] for words in tokens]
        oov_words = sorted(set(chain.from_iterable(tokens)) - self._id_by_word.keys())
        oov_words = oov_words if "pieces" in self.weights else []
        oov_ids = {word: -row for row, word in enumerate(oov_words, 1)}
        token_ids = [
            [self._id_by_word.get(word) or oov_ids.get(word, PAD_ID) for word in words] or [PAD_ID]
            for words in tokens
        ]
        return WordSequences(
            token_ids,
            compute_lengths(token_ids),
            self.build_embedding_matrix(oov_words, {}).to(DEVICE),
        )

    def build_embedding_matrix(
        self, words: Sequence[str], known_vectors: dict[str, FloatArray]
    ) -> Tensor:
        """Return a zero row for padding, then the centered, equal-norm vector of each of `words`.

        A word that is not in `known_vectors` gets its subword vector, or zeros without FastText.
        """
        mean_vector, subword_vectors = self.weights["centre"], self.weights.get("pieces")
        matrix = np.zeros((len(words) + 1, len(mean_vector)), dtype=np.float32)
        for row, word in zip(matrix[1:], words, strict=True):
            if word in known_vectors:
                row[:] = known_vectors[word] - mean_vector
            elif subword_vectors is not None:
                row[:] = compute_subword_vector(word, subword_vectors) - mean_vector
        matrix *= (
            _VECTOR_RMS
            * sqrt(len(mean_vector))
            / np.linalg.norm(matrix, axis=1, keepdims=True).clip(1e-9)
        )
        return torch.from_numpy(matrix)


def fit_word_vocabulary(
    dataset: Dataset,
    tokens: TokenLists,
    settings: WordSequenceSettings,
    seed: int,
    progress: Progress,
) -> tuple[WordVocabulary, Tensor]:
    """Return a vocabulary and its embedding matrix, from trained or pretrained word vectors.

    Words that repeat in `tokens` take priority, followed by the most frequent words that have
    vectors.
    """
    dataset = replace(dataset, load_unlabelled_texts=sample_unlabelled_texts(dataset).copy)
    if settings.features == VECTOR_FILE_FEATURES or settings.vectors:
        vector_weights = fit_vectorizer(
            settings.features,
            dataset,
            settings.cleaning,
            seed,
            progress,
            vectors_path=settings.vectors,
        )[0].weights
        words = decode_strings(vector_weights["words"])
    else:
        corpus = [
            *tokens,
            *tokenize_texts(dataset.load_unlabelled_texts(), settings.cleaning, progress),
        ]
        words, vector_weights = _train_cached_vectors(corpus, settings, seed, progress)
    counts = Counter(chain.from_iterable(tokens))
    repeated_words = (word for word, count in counts.most_common() if count > 1)
    vocabulary_words = list(dict.fromkeys((*repeated_words, *words)))[: settings.vocabulary]
    weights = {
        "words": encode_strings(vocabulary_words),
        "centre": vector_weights["vectors"].mean(axis=0, dtype=np.float32),
    }
    if "pieces" in vector_weights:
        weights["pieces"] = vector_weights["pieces"]
    vocabulary = WordVocabulary(weights, settings)
    return vocabulary, vocabulary.build_embedding_matrix(
        vocabulary_words, dict(zip(words, vector_weights["vectors"], strict=True))
    )


def sample_unlabelled_texts(dataset: Dataset) -> list[str]:
    """Return the unlabelled tweets that extend `dataset` to a corpus of at most 50,000 texts."""
    max_count = _TARGET_CORPUS_SIZE - len(dataset)
    texts = dataset.load_unlabelled_texts() if max_count > 0 else []
    return texts[:: 1 + len(texts) // (max_count + 1)] if texts else []


def _train_cached_vectors(
    corpus: TokenLists, settings: WordSequenceSettings, seed: int, progress: Progress
) -> tuple[list[str], Weights]:
    """Train word vectors through the cache, so that a comparison trains them once per fold.

    The cache stores indices into the corpus's sorted vocabulary, and never the words.
    """
    kind, dimensions = settings.features, settings.dimensions
    key = blake2b(json.dumps([kind, dimensions, seed, corpus]).encode(), digest_size=16).digest()
    sorted_words = sorted({"", *chain.from_iterable(corpus)})
    vector_cache = get_resources().vector_cache
    if not (data := vector_cache.read_cached_vectors([key]).get(key)):
        words, vectors, subword_vectors = train_word_vectors(
            kind, corpus, dimensions, seed, progress
        )
        arrays = {"vectors": vectors}
        if subword_vectors is not None:
            arrays["pieces"] = subword_vectors
        index_by_word = {word: index for index, word in enumerate(sorted_words)}
        half_precision_arrays = {name: array.astype(np.float16) for name, array in arrays.items()}
        data = save(
            {**half_precision_arrays, "places": np.array([index_by_word[word] for word in words])}
        )
        vector_cache.cache_vectors({key: data})
    weights = load(data)
    return [sorted_words[index] for index in weights["places"]], weights
