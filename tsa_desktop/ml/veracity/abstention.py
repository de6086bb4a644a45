"""Abstention for veracity models: the checks that a prediction must pass to become a verdict.

A classifier that was trained only on true and false posts labels almost any other text as false.
The policy compares each text with a background model of everyday tweets and with centroids of the
training claims, and withholds predictions for out-of-distribution texts.

A text's chatter score measures its resemblance to everyday tweets, and the gate is a linear
classifier of claims against those tweets. An accusation is a verdict with a misinformation label,
and has stricter checks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from tsa_desktop.domain.errors import MissingDependencyError
from tsa_desktop.domain.evaluation import AbstentionMetrics
from tsa_desktop.domain.models import VERACITY_STARTER
from tsa_desktop.domain.release import get_resource_directory
from tsa_desktop.domain.tasks import Label, Task
from tsa_desktop.domain.tweets import UNSURE
from tsa_desktop.domain.veracity import (
    VeracityReason,
    get_misinformation_labels,
    get_no_claim_label,
)
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.ml.arrays import FloatArray, IntArray, Mask, Weights
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.encoder import load_encoder
from tsa_desktop.ml.features import NgramVocabulary, TextFeatures, count_ngrams
from tsa_desktop.ml.linear import compute_ridge_scores
from tsa_desktop.ml.predictor import Predictor, iter_batches
from tsa_desktop.text.statements import (
    has_negation,
    is_personal,
    is_question,
    is_rebuttal,
    is_truncated,
    normalize_statement,
)

# The gate's L2 penalty is the first value, plus the second divided by the number of claims.
_GATE_PENALTY, _GATE_SMALL_SAMPLE_PENALTY = 2e-4, 0.1

VERACITY_MODEL_DIRECTORY = get_resource_directory("models") / VERACITY_STARTER
_SIMILARITY_BATCH_SIZE = 256
_KMEANS_ITERATIONS = 8

# Chatter scores from which a personal text is "no claim": if it is off topic, and on any topic.
_OFF_TOPIC_CHATTER_THRESHOLD, _ANY_TOPIC_CHATTER_THRESHOLD = 0.6, 0.9
_CLAIM_CHATTER_QUANTILE = 0.95
# A text is off topic if its cosine similarity to the nearest training claim is below this.
_MIN_TOPIC_SIMILARITY = 0.5
# An accusation requires a chatter score this much lower than other verdicts do.
_ACCUSATION_CHATTER_MARGIN = 0.1
_MIN_WORD_COUNT = 3
_MAX_SHORT_TEXT_WORDS = 20
_MAX_CLAIMS = 15_000
_MAX_CENTROIDS = 1000


class BackgroundModel:
    """A model of everyday tweets, which make no claim. It stores statistics and no text."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def score_chatter(self, statements: Sequence[str]) -> FloatArray:
        """Score `statements` by n-grams: about 0 for a claim, and 1 for everyday talk."""
        vocabulary = NgramVocabulary(self.weights["columns"], self.weights["rarity"])
        features = vocabulary.transform(count_ngrams(statements))
        return compute_ridge_scores(features, self.weights["coefficients"])

    def fit_gate(self, claim_vectors: FloatArray) -> FloatArray:
        """Fit coefficients, intercept last, that score claims 1 and everyday tweets 0.

        Least squares needs only the mean and the second moment of the everyday embeddings.
        """
        claim_mean, background_mean = claim_vectors.mean(axis=0, dtype=float), self.weights["mean"]
        pooled_mean = (claim_mean + background_mean) / 2
        second_moment = (
            claim_vectors.T @ claim_vectors / len(claim_vectors) + self.weights["products"]
        ) / 2
        penalty = (_GATE_PENALTY + _GATE_SMALL_SAMPLE_PENALTY / len(claim_vectors)) * np.eye(
            len(claim_mean)
        )
        coefficients = np.linalg.solve(
            second_moment - np.outer(pooled_mean, pooled_mean) + penalty,
            (claim_mean - background_mean) / 4,
        )
        return np.append(coefficients, 0.5 - pooled_mean @ coefficients)


@cache
def load_background_model() -> BackgroundModel:
    """Load and cache the bundled background model."""
    return BackgroundModel(load_file(VERACITY_MODEL_DIRECTORY / "everyday.safetensors"))


def embed_statements(statements: Sequence[str], progress: Progress = NULL_PROGRESS) -> FloatArray:
    """Return a unit-length embedding for each of the normalized `statements`."""
    if not statements:
        return np.empty((0, load_encoder().dimensions), dtype=np.float32)
    return TextFeatures(statements, progress).compute_embeddings(load_encoder())


def find_nearest_rows(vectors: FloatArray, candidates: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return each vector's nearest row of `candidates` and its cosine similarity (-1 if none)."""
    indices, similarities = np.zeros(len(vectors), dtype=np.intp), np.full(len(vectors), -1.0)
    for start in range(0, len(vectors) if len(candidates) else 0, _SIMILARITY_BATCH_SIZE):
        batch = slice(start, start + _SIMILARITY_BATCH_SIZE)
        products = vectors[batch] @ candidates.T
        indices[batch], similarities[batch] = products.argmax(axis=1), products.max(axis=1)
    return indices, similarities


def _compute_centroids(vectors: FloatArray, max_count: int) -> FloatArray:
    """Summarize `vectors` as at most `max_count` unit vectors, by spherical k-means."""
    if len(vectors) <= max_count:
        return vectors
    centroids = vectors[np.random.default_rng(0).choice(len(vectors), max_count, replace=False)]
    for _ in range(_KMEANS_ITERATIONS):
        sums = np.zeros_like(centroids)
        np.add.at(sums, find_nearest_rows(vectors, centroids)[0], vectors)
        norms = np.linalg.norm(sums, axis=1, keepdims=True)
        centroids = (sums / norms.clip(1e-9))[norms[:, 0] > 0]
    return centroids


class AbstentionThresholds(NamedTuple):
    """The thresholds for a verdict. Models store them by position, so the order must not change.

    The defaults suit a model that was not trained on everyday tweets.
    """

    max_chatter: float = 0.5
    min_gate_score: float = 0.45
    min_false_claim_similarity: float = 0.6
    min_accusation_confidence: float = 0.9
    min_confidence: float = 0.8


@dataclass(frozen=True)
class Verdict:
    """A veracity prediction and the reason for it. `label` is None if the model abstains."""

    reason: VeracityReason
    label: Label | None = None
    confidence: float | None = None

    @property
    def outcome(self) -> str:
        """The label's name, or "unsure" if the model abstains."""
        return self.label.name if self.label else UNSURE


def fit_abstention_policy(
    dataset: Dataset, background: BackgroundModel, progress: Progress
) -> Weights:
    """Fit the weights of an `AbstentionPolicy` on the rows of `dataset` that make a claim.

    The weights hold centroids of the claims' embeddings, and no text.
    """
    labels = [dataset.task.labels[index] for index in dataset.labels]
    rows = np.flatnonzero([label != get_no_claim_label(dataset.task) for label in labels])
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MAX_CLAIMS])
    progress.start_stage("Analysing the training claims", len(rows))
    statements = [
        normalize_statement(dataset.texts[row])
        for batch in iter_batches(len(rows), progress)
        for row in rows[batch]
    ]
    vectors = embed_statements(statements, progress)
    false_mask: Mask = np.array(
        [labels[row] in get_misinformation_labels(dataset.task) for row in rows]
    )
    # Claims on a topic that is new to the background model score higher, and must still pass.
    chatter_quantile = float(
        np.quantile(background.score_chatter(statements), _CLAIM_CHATTER_QUANTILE)
    )
    return {
        "guard.encoder": np.frombuffer(load_encoder().fingerprint.encode(), dtype=np.uint8),
        "guard.gate": background.fit_gate(vectors),
        "guard.false": _compute_centroids(vectors[false_mask], _MAX_CENTROIDS).astype(np.float16),
        "guard.other": _compute_centroids(vectors[~false_mask], _MAX_CENTROIDS).astype(np.float16),
        "guard.limits": np.array(
            AbstentionThresholds(
                max_chatter=max(AbstentionThresholds().max_chatter, chatter_quantile)
            )
        ),
    }


class AbstentionPolicy:
    """Wraps `predictor`, and abstains on texts that its training data does not cover."""

    def __init__(
        self, weights: Weights, background: BackgroundModel, predictor: Predictor, task: Task
    ) -> None:
        if weights["guard.encoder"].tobytes().decode() != load_encoder().fingerprint:
            raise MissingDependencyError(
                "This model was trained with another version of the app, whose encoder has "
                "changed since. Train it again."
            )
        self._background, self._predictor, self._task = background, predictor, task
        self._gate_coefficients = weights["guard.gate"]
        self._thresholds = AbstentionThresholds(*weights["guard.limits"].tolist())
        self._false_centroids = weights["guard.false"].astype(np.float32)
        self._other_centroids = weights["guard.other"].astype(np.float32)
        self._misinformation_labels = get_misinformation_labels(task)
        self._no_claim_label = get_no_claim_label(task)
        # Model files are untrusted, and a NaN threshold would disable its check.
        probe = embed_statements([""])
        scores = (
            compute_ridge_scores(probe, self._gate_coefficients),
            self._false_centroids @ probe[0],
            self._other_centroids @ probe[0],
        )
        if not np.isfinite(np.concatenate([*scores, self._thresholds])).all():
            raise ValueError(
                "the abstention policy's weights and thresholds must be finite numbers"
            )

    def predict_verdicts(self, texts: Sequence[str]) -> list[Verdict]:
        """Return a verdict for each of `texts`, running the cheapest checks first."""
        statements = [normalize_statement(text) for text in texts]
        chatter_scores = np.where(
            list(map(bool, statements)), self._background.score_chatter(statements), np.inf
        )
        is_claim = chatter_scores < self._thresholds.max_chatter
        # An impersonal text may be a claim on an unseen topic, whatever its chatter score.
        is_chatter = ~is_claim & (chatter_scores >= _OFF_TOPIC_CHATTER_THRESHOLD)
        is_chatter[is_chatter] = [
            not statements[row] or is_personal(texts[row]) for row in _list_indices(is_chatter)
        ]
        needs_embedding = is_claim | (is_chatter & (chatter_scores < _ANY_TOPIC_CHATTER_THRESHOLD))
        vectors = embed_statements([statements[row] for row in _list_indices(needs_embedding)])
        false_similarity, max_similarity, gate_scores = np.zeros((3, len(texts)))
        false_similarity[needs_embedding] = find_nearest_rows(vectors, self._false_centroids)[1]
        max_similarity[needs_embedding] = np.maximum(
            false_similarity[needs_embedding], find_nearest_rows(vectors, self._other_centroids)[1]
        )
        gate_scores[needs_embedding] = compute_ridge_scores(vectors, self._gate_coefficients)
        passes_gate = gate_scores >= self._thresholds.min_gate_score
        unknown_verdict = Verdict(VeracityReason.UNKNOWN_SUBJECT)
        no_claim_verdict = Verdict(VeracityReason.EVERYDAY, self._no_claim_label)
        verdicts = [
            no_claim_verdict if is_no_claim else unknown_verdict
            for is_no_claim in is_chatter & ~passes_gate & (max_similarity < _MIN_TOPIC_SIMILARITY)
        ]
        rows = _list_indices(is_claim & passes_gate & (max_similarity >= _MIN_TOPIC_SIMILARITY))
        is_familiar = (false_similarity >= self._thresholds.min_false_claim_similarity) & (
            chatter_scores < self._thresholds.max_chatter - _ACCUSATION_CHATTER_MARGIN
        )
        if rows:
            predictions = self._predictor.predict([texts[row] for row in rows])
            for row, probabilities in zip(rows, predictions.probabilities, strict=True):
                verdicts[row] = self._decide_verdict(
                    texts[row], probabilities, bool(is_familiar[row])
                )
        return verdicts

    def _decide_verdict(self, text: str, probabilities: FloatArray, is_familiar: bool) -> Verdict:
        label = self._task.labels[probabilities.argmax()]
        confidence = round(float(probabilities.max()), 4)
        is_accusation, thresholds = label in self._misinformation_labels, self._thresholds
        if label != self._no_claim_label and (
            reason := _find_abstention_reason(text, is_accusation)
        ):
            return Verdict(reason)
        if is_accusation and not is_familiar:
            return Verdict(VeracityReason.UNFAMILIAR)
        min_confidence = (
            thresholds.min_accusation_confidence if is_accusation else thresholds.min_confidence
        )
        if confidence < min_confidence:
            return Verdict(VeracityReason.CLOSE_CALL)
        return Verdict(VeracityReason.RESEMBLANCE, label, confidence)


def _find_abstention_reason(text: str, is_accusation: bool) -> VeracityReason | None:
    """Return a sign that the author does not assert the claim that `text` resembles, or None.

    Any sign blocks an accusation. For other verdicts on a long text, a negation or a question is
    ignored, because it seldom reverses the rest.
    """
    word_count = len(normalize_statement(text).split())
    if word_count < _MIN_WORD_COUNT:
        return VeracityReason.UNKNOWN_SUBJECT
    is_strict = is_accusation or word_count <= _MAX_SHORT_TEXT_WORDS
    if is_rebuttal(text) or (is_strict and has_negation(text)):
        return VeracityReason.DENIAL
    if is_strict and is_question(text):
        return VeracityReason.QUESTION
    if is_accusation and is_personal(text):
        return VeracityReason.PERSONAL
    return VeracityReason.CUT_OFF if is_accusation and is_truncated(text) else None


def _list_indices(mask: Mask) -> list[int]:
    indices: list[int] = np.flatnonzero(mask).tolist()
    return indices


def evaluate_abstention(
    policy: AbstentionPolicy, test_set: Dataset, progress: Progress
) -> AbstentionMetrics:
    """Measure how often `policy` gives a verdict on `test_set`, and how often that is correct."""
    task = test_set.task
    progress.start_stage("Evaluating with abstentions", len(test_set))
    predicted_labels = [
        verdict.label
        for batch in iter_batches(len(test_set), progress)
        for verdict in policy.predict_verdicts(test_set.texts[batch])
    ]
    pairs = [
        (task.labels[true_label], predicted_label)
        for true_label, predicted_label in zip(test_set.labels, predicted_labels, strict=True)
        if predicted_label
    ]
    misinformation_labels = get_misinformation_labels(task)
    correct_count = sum(true_label == predicted_label for true_label, predicted_label in pairs)
    return AbstentionMetrics(
        answered=len(pairs),
        answered_share=len(pairs) / len(test_set),
        right_share=correct_count / len(pairs) if pairs else None,
        no_claim=sum(predicted_label == get_no_claim_label(task) for _, predicted_label in pairs),
        wrongly_accused=sum(
            predicted_label in misinformation_labels and true_label not in misinformation_labels
            for true_label, predicted_label in pairs
        ),
    )
