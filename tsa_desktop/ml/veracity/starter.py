"""The built-in veracity model: n-gram and embedding-kernel regression on normalized statements."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from safetensors.numpy import load_file

from tsa_desktop.domain.tasks import VERACITY, VERACITY_LABELS, Task
from tsa_desktop.domain.veracity import FALSE, TRUE
from tsa_desktop.ml.arrays import FloatArray, Weights
from tsa_desktop.ml.encoder import compute_fingerprint
from tsa_desktop.ml.features import NgramVocabulary, count_ngrams
from tsa_desktop.ml.predictor import PredictionBatch
from tsa_desktop.ml.veracity.abstention import VERACITY_MODEL_DIRECTORY, embed_statements
from tsa_desktop.text.statements import is_article, normalize_statement

VERACITY_STARTER_TASK = Task(VERACITY, VERACITY_LABELS)
_FALSE_INDEX, _TRUE_INDEX = map(VERACITY_STARTER_TASK.label_names.index, (FALSE, TRUE))
HEAD_FILE_NAME = "head.safetensors"
_KERNEL_GAMMA = 4.0
# The second head was also trained on ordinary tweets, which lowers its scores by about this much.
_SECOND_HEAD_OFFSET = 0.23


class VeracityStarter:
    """Predicts false or true. Only its `AbstentionPolicy` returns "no claim"."""

    def __init__(self, weights: Weights) -> None:
        self.pretraining_keys = weights["seen"]
        self._weights = weights
        self._centroids = np.vstack([weights["guard.false"], weights["guard.other"]], dtype="f4")

    def compute_scores(self, statements: Sequence[str]) -> FloatArray:
        """Score `statements` from about -1 (true) to 1 (false).

        The first head separates false claims from true ones, and so misclassifies ordinary news as
        false. The second separates false claims from all other texts, and caps the first head's
        positive scores.
        """
        weights = self._weights
        ngram_features = NgramVocabulary(weights["columns"], weights["rarity"]).transform(
            count_ngrams(statements)
        )
        kernel_scores = (
            compute_rbf_kernel(embed_statements(statements), self._centroids)
            @ weights["by_meaning"]
        )
        false_vs_true, false_vs_rest = (ngram_features @ weights["by_words"] + kernel_scores).T / 2
        scores: FloatArray = np.minimum(
            false_vs_true, (false_vs_rest + _SECOND_HEAD_OFFSET).clip(min=0)
        )
        return scores

    def predict(self, texts: Sequence[str]) -> PredictionBatch:
        """Predict false or true, with separate calibration slopes for tweets and articles."""
        slopes = self._weights["slopes"][[int(is_article(text)) for text in texts]]
        scores = self.compute_scores([normalize_statement(text) for text in texts])
        probabilities = np.zeros((len(texts), len(VERACITY_STARTER_TASK.labels)))
        probabilities[:, _FALSE_INDEX] = 1 / (1 + np.exp(-slopes * scores))
        probabilities[:, _TRUE_INDEX] = 1 - probabilities[:, _FALSE_INDEX]
        return PredictionBatch(np.where(scores >= 0, _FALSE_INDEX, _TRUE_INDEX), probabilities)


def compute_rbf_kernel(vectors: FloatArray, centroids: FloatArray) -> FloatArray:
    """Return the Gaussian kernel between unit vectors. A text far from all `centroids` scores 0."""
    kernel: FloatArray = np.exp(_KERNEL_GAMMA * (vectors @ centroids.T - 1))
    return kernel


@cache
def load_veracity_weights() -> Weights:
    """Load and cache the weights of the veracity starter and its abstention policy."""
    return load_file(VERACITY_MODEL_DIRECTORY / HEAD_FILE_NAME)


@cache
def compute_veracity_fingerprint() -> str:
    """Return a hash of the veracity starter's files, for use as a cache key."""
    return compute_fingerprint(
        VERACITY_MODEL_DIRECTORY / HEAD_FILE_NAME, VERACITY_MODEL_DIRECTORY / "everyday.safetensors"
    )
