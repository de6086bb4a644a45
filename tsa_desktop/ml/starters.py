"""The built-in sentiment models (starters), which work before any tweet is labelled.

A starter is an encoder, a calibrated linear head and a cost matrix. The default starter uses an
ONNX transformer, and the quick starter a pooled convolution over static word vectors.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from tsa_desktop.domain.errors import NotFoundError
from tsa_desktop.domain.models import STARTER
from tsa_desktop.domain.release import get_resource_directory
from tsa_desktop.domain.tasks import SENTIMENT, SENTIMENT_LABELS, Task
from tsa_desktop.ml.encoder import Encoder, compute_fingerprint, load_encoder
from tsa_desktop.ml.features import TextFeatures
from tsa_desktop.ml.predictor import PredictionBatch, Predictor, RemappedPredictor
from tsa_desktop.text.normalization import fix_mojibake

SEPARATOR_ID = 0
UNKNOWN_ID = 1
_BATCH_SIZE = 256
_URL_OR_MENTION_PATTERN = re.compile(r"https?://\S*|@\w+|&amp;")
_TOKEN_PATTERN = re.compile(
    r"[a-z]+(?:'[a-z]+)?|[:;=]-?[()dp/](?![a-z])|<3|[!?.,\"]|[\u2600-\U0001faff]"
)


def tokenize_words(text: str) -> list[str]:
    """Return lowercase words, emoticons, emoji and some punctuation, without URLs or mentions."""
    text = fix_mojibake(text).lower().replace("’", "'").replace("&lt;", "<")
    return _TOKEN_PATTERN.findall(_URL_OR_MENTION_PATTERN.sub(" ", text))


def encode_word_ids(text: str, id_by_word: Mapping[str, int]) -> list[int]:
    """Return the word ids of `text`, then a separator that keeps windows out of the next text.

    A text without words is encoded as one unknown word, which is neutral.
    """
    return [*map(id_by_word.get, tokenize_words(text) or [""], repeat(UNKNOWN_ID)), SEPARATOR_ID]


class ConvolutionalEncoder:
    """One convolution of width 3 over word vectors, with max and mean pooling.

    The vectors and filters are small integers, so activations are exact in any order and batch.
    """

    def __init__(self, directory: Path) -> None:
        weights_path = directory / "windows.safetensors"
        vocabulary = (directory / "words.txt").read_text(encoding="utf-8").splitlines()
        self._id_by_word = {word: word_id for word_id, word in enumerate(vocabulary)}
        weights = load_file(weights_path)
        self._vectors = weights["vectors"]
        self._filters = weights["filters"].astype(np.float32)
        self._bias = weights["bias"].astype(np.float32)
        self.fingerprint = compute_fingerprint(weights_path)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return one embedding per text, without truncation."""
        embeddings = np.empty((len(texts), 2 * len(self._bias)), dtype=np.float32)
        for start in range(0, len(texts), _BATCH_SIZE):
            embeddings[start : start + _BATCH_SIZE] = self._embed_batch(
                texts[start : start + _BATCH_SIZE]
            )
        return embeddings

    def _embed_batch(self, texts: Sequence[str]) -> NDArray[np.float64]:
        token_ids = [encode_word_ids(text, self._id_by_word) for text in texts]
        lengths = np.array([len(ids) for ids in token_ids])
        ends = lengths.cumsum()
        flat_ids = np.fromiter(chain([SEPARATOR_ID], *token_ids, [SEPARATOR_ID]), dtype=np.intp)
        windows = self._vectors.take(
            np.stack([flat_ids[:-2], flat_ids[1:-1], flat_ids[2:]], axis=1), axis=0
        )
        activations = self._filters @ windows.reshape(ends[-1], -1).astype(np.float32).T
        activations += self._bias[:, None]
        np.maximum(activations, 0, out=activations)
        activations[:, ends - 1] = 0
        maxima = np.maximum.reduceat(activations, ends - lengths, axis=1)
        sums = np.add.reduceat(activations, ends - lengths, axis=1)
        return np.concatenate([maxima, sums / lengths]).T


class Embedder(Protocol):
    """An encoder of raw texts, whose embeddings are the input of a starter's head."""

    fingerprint: str

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return one embedding per text."""


class SentimentStarter:
    """A five-class sentiment model, very negative first. Predictions do not depend on the batch."""

    def __init__(self, encoder: Embedder, directory: Path) -> None:
        head = load_file(directory / "head.safetensors")
        self.encoder = encoder
        self.fingerprint = encoder.fingerprint + compute_fingerprint(directory / "head.safetensors")
        keys_path = directory.parent / "seen.safetensors"
        self.pretraining_keys: NDArray[np.int64] = load_file(keys_path)["keys"]
        self._weights, self._bias, self._costs = head["weights"], head["bias"], head["costs"]

    def predict_proba(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """Return the probability of each label for each of the raw `texts`."""
        return self.predict_proba_from_embeddings(self.encoder.embed(texts))

    def predict_proba_from_embeddings(
        self, embeddings: NDArray[np.floating]
    ) -> NDArray[np.float64]:
        """Return the label probabilities for `embeddings` from this starter's own encoder."""
        logits = _multiply_transposed(embeddings, self._weights) + self._bias
        exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities: NDArray[np.float64] = exponentials / exponentials.sum(axis=1, keepdims=True)
        return probabilities

    def select_labels(self, probabilities: NDArray[np.floating]) -> NDArray[np.intp]:
        """Return the label with the lowest expected cost, which need not be the most probable.

        An error costs more with distance and with the rarity of the true class. Otherwise the two
        "very" labels would almost never be predicted.
        """
        labels: NDArray[np.intp] = _multiply_transposed(probabilities, self._costs).argmin(axis=1)
        return labels


def _multiply_transposed(
    rows: NDArray[np.floating], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Compute `rows @ weights.T` without BLAS, whose rounding depends on the number of rows."""
    products: NDArray[np.float64] = np.einsum(
        "nd,kd->nk", np.ascontiguousarray(rows, dtype=np.float64), weights
    )
    return products


# Maps each sentiment starter to a function that loads its encoder, given its directory. The default
# starter shares its transformer with the trained models.
_ENCODER_LOADERS: dict[str, Callable[[Path], Embedder]] = {
    STARTER: lambda _directory: load_encoder(),
    "starter-quick": ConvolutionalEncoder,
}


@cache
def load_starter(name: str) -> SentimentStarter:
    """Load and cache the sentiment starter `name`."""
    if name not in _ENCODER_LOADERS:
        valid_names = " or ".join(_ENCODER_LOADERS)
        raise NotFoundError(f'There is no starter "{name}". Choose {valid_names}.')
    directory = get_resource_directory("models") / name
    return SentimentStarter(_ENCODER_LOADERS[name](directory), directory)


class _StarterPredictor:
    def __init__(self, name: str) -> None:
        self._starter = load_starter(name)
        self.pretraining_keys = self._starter.pretraining_keys

    def predict(self, texts: Sequence[str]) -> PredictionBatch:
        encoder = self._starter.encoder
        # Only the transformer is cached: the convolution embeds a text faster than a cache lookup.
        if isinstance(encoder, Encoder):
            embeddings = TextFeatures(texts).compute_embeddings(encoder)
        else:
            embeddings = encoder.embed(texts)
        probabilities = self._starter.predict_proba_from_embeddings(embeddings)
        return PredictionBatch(self._starter.select_labels(probabilities), probabilities)


def load_sentiment_starter(task: Task, name: str = STARTER) -> Predictor:
    """Return the sentiment starter `name` as a predictor for the labels of `task`."""
    return RemappedPredictor(_StarterPredictor(name), Task(SENTIMENT, SENTIMENT_LABELS), task)
