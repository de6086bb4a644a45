"""Domain lexicons: scoring, term weighting and cut-point fitting.

A reading is an index into the five sentiment classes, from 0 (very negative) to 4 (very positive).
scikit-learn is imported only to weight terms, so that scoring starts quickly.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from warnings import catch_warnings

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tsa_desktop.domain.cleaning import Cleaning
from tsa_desktop.domain.lexicons import (
    SCORE_LABELS,
    STANDARD_CUT_POINTS,
    UNREACHABLE_SCORE,
    CutPoints,
    DomainLexicon,
    TextScore,
    WordScore,
)
from tsa_desktop.lexicons.sentiwordnet import compute_mean_polarity
from tsa_desktop.text.tokenization import tokenize

_FloatArray = NDArray[np.float64]
_IntArray = NDArray[np.integer]

_PCA_COMPONENT_COUNT = 10
# Additive smoothing, which shrinks the polarity of a rare term towards neutral.
_NEUTRAL_PSEUDO_COUNT = 5.0
_MIN_DOCUMENT_FREQUENCY = 2

_MAX_THRESHOLD_CANDIDATES = 300


class DomainLexiconScorer:
    """Scores a text as the mean polarity of its distinct terms.

    `terms` maps each term to its polarity, weight and tweet count.
    """

    def __init__(
        self, record: DomainLexicon, terms: Mapping[str, tuple[float, float, int]]
    ) -> None:
        self.record, self._terms = record, terms

    def _match_terms(self, text: str) -> dict[str, float]:
        matched_terms = filter(self._terms.__contains__, tokenize(text, self.record.cleaning))
        return {term: polarity for term in matched_terms if (polarity := self._terms[term][0])}

    def score_text(self, text: str) -> float:
        """Return the score of `text`, from -1 to 1."""
        return compute_mean_polarity(list(self._match_terms(text).values()))

    def explain_score(self, text: str) -> TextScore:
        """Return the score and reading of `text` with its matched terms, strongest first."""
        term_polarities = sorted(self._match_terms(text).items(), key=lambda pair: -abs(pair[1]))
        words = tuple(WordScore(term, polarity, polarity) for term, polarity in term_polarities)
        score = self.score_text(text)
        return TextScore(
            self.record.name, score, self.record.cut_points.classify_score(score), words
        )


def normalize_lexicon_term(phrase: str, cleaning: Cleaning) -> str | None:
    """Return the n-gram that `cleaning` turns `phrase` into, or None if it is empty or too long."""
    words = tokenize(phrase, replace(cleaning, ngrams=1))
    return " ".join(words) if 0 < len(words) <= cleaning.ngrams else None


@dataclass(frozen=True)
class TermRanking:
    """The columns of a document-term matrix by descending weight, with their statistics."""

    columns: _IntArray
    polarities: _FloatArray
    weights: _FloatArray
    document_frequencies: _IntArray

    def score_documents(self, term_matrix: Any, term_count: int) -> _FloatArray:
        """Return the mean polarity of each row of `term_matrix` over the top `term_count` terms."""
        occurrences = term_matrix[:, self.columns[:term_count]]
        polarities = self.polarities[:term_count]
        means: _FloatArray = (
            occurrences @ polarities / np.maximum(occurrences @ (polarities != 0), 1)
        )
        return means.round(4)


def rank_terms(term_matrix: Any, true_readings: _IntArray, weighting: str) -> TermRanking:
    """Rank the columns of the binary `term_matrix` by how well they predict `true_readings`.

    `weighting` is "svm", "chi-squared", "pca", or "mean" for the average of all three.
    """
    document_frequencies = term_matrix.getnnz(axis=0)
    columns = np.flatnonzero(document_frequencies >= _MIN_DOCUMENT_FREQUENCY)
    term_matrix = term_matrix[:, columns]
    weights = np.zeros(len(columns))
    if len(columns) > 1 and len(np.unique(true_readings)) > 1:
        weighting_functions = (
            _WEIGHTING_FUNCTIONS.values()
            if weighting == "mean"
            else [_WEIGHTING_FUNCTIONS[weighting]]
        )
        raw_weights = (
            np.nan_to_num(compute_weights(term_matrix, true_readings))
            for compute_weights in weighting_functions
        )
        weights = np.mean(
            [term_weights / (term_weights.max() or 1) for term_weights in raw_weights], axis=0
        )
    order = np.argsort(-weights, kind="stable")
    polarities = _compute_polarities(term_matrix, true_readings)
    return TermRanking(
        columns[order], polarities[order], weights[order], document_frequencies[columns[order]]
    )


def _compute_polarities(term_matrix: Any, true_readings: _IntArray) -> _FloatArray:
    """Return each term's mean label value, weighting negative, neutral and positive equally."""
    label_values = (true_readings - 2) / 2
    _, sign_indices, sign_counts = np.unique(
        np.sign(label_values), return_inverse=True, return_counts=True
    )
    sample_weights = (len(true_readings) / len(sign_counts) / sign_counts)[sign_indices]
    means: _FloatArray = (
        term_matrix.T
        @ (sample_weights * label_values)
        / (term_matrix.T @ sample_weights + _NEUTRAL_PSEUDO_COUNT)
    )
    return means.round(4)


def _compute_svm_weights(term_matrix: Any, true_readings: _IntArray) -> _FloatArray:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    with catch_warnings(action="ignore", category=ConvergenceWarning):
        svm = LinearSVC(C=0.05, class_weight="balanced", tol=1e-2, max_iter=100, random_state=0)
        weights: _FloatArray = np.linalg.norm(svm.fit(term_matrix, true_readings).coef_, axis=0)
    return weights


def _compute_chi2_weights(term_matrix: Any, true_readings: _IntArray) -> _FloatArray:
    from sklearn.feature_selection import chi2

    weights: _FloatArray = chi2(term_matrix, true_readings)[0]
    return weights


def _compute_pca_weights(term_matrix: Any, true_readings: _IntArray) -> _FloatArray:
    """Return each term's absolute loadings, weighted by explained variance. Labels are unused."""
    from sklearn.decomposition import PCA

    if (term_matrix.getnnz(axis=0) == term_matrix.shape[0]).all():
        return np.zeros(term_matrix.shape[1])
    pca = PCA(
        min(_PCA_COMPONENT_COUNT, min(term_matrix.shape) - 1), svd_solver="arpack", random_state=0
    )
    pca.fit(term_matrix)
    weights: _FloatArray = pca.explained_variance_ratio_ @ np.abs(pca.components_)
    return weights


_WEIGHTING_FUNCTIONS = {
    "svm": _compute_svm_weights,
    "chi-squared": _compute_chi2_weights,
    "pca": _compute_pca_weights,
}


def classify_scores(cut_points: CutPoints, scores: ArrayLike) -> NDArray[np.intp]:
    """Return the reading index of each score, from 0 (very negative) to 4 (very positive)."""
    return np.searchsorted(cut_points.edges, np.asarray(scores), side="right")


def fit_cut_points(
    scores: ArrayLike, true_readings: ArrayLike, gold_name: str | None = None
) -> CutPoints:
    """Return the cut points that maximize macro F1 against the indices in `true_readings`.

    A reading that never occurs in `true_readings` is never predicted. The exception is three-class
    labels, which carry no information about the "very" readings, so the standard outer cut points
    are kept.
    """
    scores, true_readings = np.asarray(scores, dtype=float), np.asarray(true_readings)
    present_readings = np.unique(true_readings).tolist()
    candidates = _compute_candidate_thresholds(scores)
    # A class's F1 depends only on its two thresholds, so dynamic programming finds the optimum.
    counts_below = np.searchsorted(np.sort(scores), candidates)
    predicted_counts = counts_below - counts_below[:, None]
    best_totals = np.where(np.arange(len(candidates)) == 0, 0.0, -np.inf)
    backpointers = []
    for reading in present_readings:
        true_counts_below = np.searchsorted(np.sort(scores[true_readings == reading]), candidates)
        true_positives = true_counts_below - true_counts_below[:, None]
        f1 = 2 * true_positives / (np.abs(predicted_counts) + true_counts_below[-1])
        totals = np.where(
            np.tri(len(true_counts_below), dtype=bool).T, best_totals[:, None] + f1, -np.inf
        )
        backpointers.append(totals.argmax(axis=0))
        best_totals = totals.max(axis=0)
    thresholds, candidate_index = [], len(candidates) - 1
    for reading in reversed(range(1, len(SCORE_LABELS))):
        if reading in present_readings:
            candidate_index = backpointers[present_readings.index(reading)][candidate_index]
        thresholds.append(float(candidates[candidate_index]))
    fourth, third, second, first = thresholds
    if not {0, len(SCORE_LABELS) - 1} & set(present_readings):
        first = min(STANDARD_CUT_POINTS.edges[0], second)
        fourth = max(STANDARD_CUT_POINTS.edges[3], third)
    return CutPoints((first, second, third, fourth), gold_name)


def _compute_candidate_thresholds(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return midpoints between consecutive scores, always including the two nearest to zero."""
    unique_scores = np.unique(scores.round(6))
    midpoints = (unique_scores[1:] + unique_scores[:-1]) / 2
    if len(midpoints) > _MAX_THRESHOLD_CANDIDATES:
        sampled_indices = np.linspace(0, len(midpoints) - 1, _MAX_THRESHOLD_CANDIDATES).astype(int)
        zero_neighbors = np.searchsorted(midpoints, 0) + np.array([-1, 0])
        midpoints = midpoints[
            np.union1d(sampled_indices, zero_neighbors.clip(0, len(midpoints) - 1))
        ]
    return np.concatenate([[-UNREACHABLE_SCORE], midpoints, [UNREACHABLE_SCORE]])
