"""Agreement coefficients computed from count matrices. An undefined coefficient is NaN."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

IntArray = NDArray[np.int64]
FloatArray = NDArray[np.float64]

_Z_95 = 1.959964
_JACKKNIFE_BATCH_SIZE = 1000


def find_unique_rows(counts: IntArray) -> tuple[IntArray, IntArray]:
    """Return the distinct rows of `counts`, and the index of each row among them.

    Seven votes over five labels have 330 distinct tallies, so later steps do not grow with the
    number of tweets. Encoding each row as an integer is many times faster than sorting the rows.
    """
    row_codes = np.zeros(len(counts), dtype=np.int64)
    for column in counts.T:
        if row_codes.max(initial=0) > 1 << 40:
            row_codes = np.unique(row_codes, return_inverse=True)[1]
        row_codes = row_codes * (column.max(initial=0) + 1) + column
    _, first_indices, inverse = np.unique(row_codes, return_index=True, return_inverse=True)
    return counts[first_indices], inverse


def compute_coincidence_matrix(tallies: IntArray, frequencies: IntArray) -> FloatArray:
    """Return Krippendorff's coincidence matrix. Each row of `tallies` needs two or more votes.

    `frequencies` is the number of tweets that have each tally.
    """
    weighted_tallies = tallies * (frequencies / (tallies.sum(axis=1) - 1))[:, None]
    matrix: FloatArray = weighted_tallies.T @ tallies - np.diag(weighted_tallies.sum(axis=0))
    return matrix


def compute_krippendorff_alpha(coincidences: FloatArray, ordered: bool) -> FloatArray:
    """Return the ordinal or nominal α of a coincidence matrix, or of a stack of them."""
    # The totals are integers summed from fractions. Rounding makes zero variance exactly 0.
    totals = coincidences.sum(axis=-1).round()
    distances = 1 - np.eye(totals.shape[-1])
    if ordered:
        ranks = totals.cumsum(axis=-1) - totals / 2
        distances = (ranks[..., :, None] - ranks[..., None, :]) ** 2
    observed = (coincidences * distances).sum(axis=(-2, -1)) * (totals.sum(axis=-1) - 1)
    expected = (totals[..., :, None] * totals[..., None, :] * distances).sum(axis=(-2, -1))
    return 1 - divide_or_nan(observed, expected)


def compute_alpha_interval(
    tallies: IntArray, frequencies: IntArray, ordered: bool
) -> tuple[float, float]:
    """Return a 95% confidence interval for α by the jackknife over tweets, which needs no seed."""
    coincidences, tweet_count = compute_coincidence_matrix(tallies, frequencies), frequencies.sum()
    identity = np.eye(tallies.shape[1])
    jackknife_alphas = np.empty(len(tallies))
    for start in range(0, len(tallies), _JACKKNIFE_BATCH_SIZE):
        batch = tallies[start : start + _JACKKNIFE_BATCH_SIZE, :, None]
        contributions = batch * (batch.mT - identity) / (batch.sum(axis=1, keepdims=True) - 1)
        jackknife_alphas[start : start + len(batch)] = compute_krippendorff_alpha(
            coincidences - contributions, ordered
        )
    variance = np.average(
        (jackknife_alphas - np.average(jackknife_alphas, weights=frequencies)) ** 2,
        weights=frequencies,
    )
    margin = _Z_95 * np.sqrt((tweet_count - 1) * variance)
    estimate = compute_krippendorff_alpha(coincidences, ordered)
    return float(np.maximum(estimate - margin, -1)), float(np.minimum(estimate + margin, 1))


def compute_fleiss_kappa(tallies: IntArray, frequencies: IntArray) -> tuple[float, float]:
    """Return Fleiss' κ and the observed pairwise agreement, weighting all tweets equally."""
    vote_counts, weights = tallies.sum(axis=1), frequencies / max(int(frequencies.sum()), 1)
    if not len(vote_counts):
        return np.nan, np.nan
    observed = weights @ ((tallies * (tallies - 1)).sum(axis=1) / (vote_counts * (vote_counts - 1)))
    expected = ((weights @ (tallies / vote_counts[:, None])) ** 2).sum()
    return float(divide_or_nan(observed - expected, (1 - expected).round(12))), float(observed)


def compute_cohen_kappa(confusion_matrix: IntArray, ordered: bool) -> float:
    """Return Cohen's κ of `confusion_matrix`, with quadratic weights if `ordered`."""
    label_indices = np.arange(len(confusion_matrix))
    squared_distances = np.subtract.outer(label_indices, label_indices) ** 2
    weights = squared_distances if ordered else squared_distances > 0
    chance_matrix = np.outer(confusion_matrix.sum(axis=1), confusion_matrix.sum(axis=0))
    observed = (weights * confusion_matrix).sum() * confusion_matrix.sum()
    expected = (weights * chance_matrix).sum()
    return float(1 - divide_or_nan(observed, expected))


def divide_or_nan(numerator: ArrayLike, denominator: ArrayLike) -> FloatArray:
    """Divide element-wise, with NaN where `denominator` is zero."""
    quotient: FloatArray = np.divide(numerator, np.where(denominator, denominator, np.nan))
    return quotient


def nan_to_none(value: float | FloatArray) -> float | None:
    """Return `value` as a float, or None if it is NaN."""
    return None if np.isnan(value) else float(value)
