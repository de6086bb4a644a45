"""Prediction-powered estimates of label shares, and the sampling weights that they use.

A model's predictions for all texts are corrected with the human labels of a random sample.
"""

from dataclasses import dataclass, replace

import numpy as np

from tsa_desktop.analysis.facets import get_facet
from tsa_desktop.analysis.query import ScopedQuery
from tsa_desktop.domain.charts import AUTHOR_FACET, FIELD_PREFIX, IMPORTED_CORRECTION, WEEK
from tsa_desktop.domain.rounds import RANDOM_ORDER, Plan
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.domain.votes import SelectionMethod
from tsa_desktop.ml.arrays import FloatArray, IntArray, Mask
from tsa_desktop.store import columns
from tsa_desktop.store.columns import MISSING
from tsa_desktop.store.rounds import list_rounds
from tsa_desktop.store.votes import find_indices, read_vote_arrays

# With fewer randomly drawn texts than this, a confidence interval is uninformative.
MIN_SAMPLE_SIZE = 20
_Z_95 = 1.959964
_CONFIDENCE_FEATURE_SCALE = 0.25

# Imports and strata with fewer randomly drawn texts than this are pooled with others.
_MIN_STRATUM_SIZE = 10
# An import with at least this many expected draws and no actual draw is treated as unsampled.
_MIN_EXPECTED_DRAWS = 5


@dataclass(frozen=True)
class WeightedSample:
    """Labelled texts, each identified by the row of its first duplicate.

    `label_shares` has one row per text. A text that was drawn at random (`drawn_mask`) represents
    `weights` texts. Any other text represents at most itself.
    """

    text_rows: IntArray
    label_shares: FloatArray
    weights: FloatArray
    drawn_mask: Mask


@dataclass(frozen=True)
class ShareEstimate:
    """Each label's share and 95% confidence interval, and the number of labelled texts used."""

    shares: FloatArray
    low: FloatArray
    high: FloatArray
    labelled_count: int


class ShareEstimator:
    """Estimates label shares in any set of tweets that was selected without the sample's labels.

    `predicted_labels` and `confidence` are indexed by row, with -1 for no prediction, and must come
    from a model that never saw the sample's labels. A regression on the sample maps each prediction
    to the expected human labels, so that a poor model is no worse than the labels alone.
    """

    def __init__(
        self, sample: WeightedSample, predicted_labels: IntArray, confidence: FloatArray
    ) -> None:
        self._sample = sample
        self._sample_index_by_row = np.full(len(predicted_labels), -1, dtype=np.int32)
        self._sample_index_by_row[sample.text_rows] = np.arange(len(sample.text_rows))
        self._expected_shares = _fit_expected_shares(sample, predicted_labels + 1, confidence)

    def estimate_shares(
        self, text_rows: IntArray, duplicate_counts: IntArray
    ) -> ShareEstimate | None:
        """Estimate the shares among `text_rows`, each weighted by its entry in `duplicate_counts`.

        The result is exact if every text is labelled. Otherwise it is None if fewer than
        `MIN_SAMPLE_SIZE` of the texts were drawn at random.
        """
        sample = self._sample
        population_weights = duplicate_counts / duplicate_counts.sum()
        is_labelled = self._sample_index_by_row[text_rows] >= 0
        sample_indices = self._sample_index_by_row[text_rows[is_labelled]]
        labelled_weights = population_weights[is_labelled]
        label_shares = sample.label_shares[sample_indices]
        drawn_mask = sample.drawn_mask[sample_indices]
        weights = sample.weights[sample_indices]
        if len(text_rows) and is_labelled.all():
            exact_shares = labelled_weights @ label_shares
            return ShareEstimate(exact_shares, exact_shares, exact_shares, len(sample_indices))
        if drawn_mask.sum() < MIN_SAMPLE_SIZE:
            return None
        # Each labelled text represents itself. The drawn texts share the remaining weight in
        # proportion to their duplicate counts.
        residual_weights = labelled_weights * weights.clip(max=1)
        extra_weights = labelled_weights * drawn_mask * (weights - 1).clip(min=1e-9)
        residual_weights += (1 - residual_weights.sum()) * extra_weights / extra_weights.sum()
        residuals = label_shares - self._expected_shares[text_rows[is_labelled]]
        shares = (
            population_weights @ self._expected_shares.take(text_rows, axis=0)
            + residual_weights @ residuals
        ).clip(min=0)
        shares /= shares.sum()
        # For a simple random sample of n out of N, this is 1/n - 1/N.
        variance_factor = (
            ((residual_weights - labelled_weights) ** 2).sum()
            + population_weights @ population_weights
            - labelled_weights @ labelled_weights
        )
        variance = variance_factor * residuals[drawn_mask].var(axis=0, ddof=1)
        return ShareEstimate(
            shares,
            *_compute_wilson_interval(shares, variance, variance_factor),
            len(sample_indices),
        )


def _fit_expected_shares(
    sample: WeightedSample, classes: IntArray, confidence: FloatArray
) -> FloatArray:
    """Return each row's expected label shares, by ridge regression on `classes` and `confidence`.

    Drawn texts get leave-one-out values, so that a text's own label does not affect its value.
    """
    text_rows = sample.text_rows[sample.drawn_mask]
    label_shares = sample.label_shares[sample.drawn_mask]
    if len(text_rows) < MIN_SAMPLE_SIZE:
        return np.zeros((len(classes), label_shares.shape[1]))
    class_count = int(classes.max()) + 1
    mean_confidence = np.bincount(classes, confidence) / np.bincount(classes).clip(1)
    centred_confidence = (confidence - mean_confidence[classes]) / _CONFIDENCE_FEATURE_SCALE
    one_hot = np.eye(class_count)[classes[text_rows]]
    features = np.column_stack(
        [np.ones(len(text_rows)), one_hot, one_hot * centred_confidence[text_rows, None]]
    )
    inverse_gram = np.linalg.inv(features.T @ features + np.diag([0.0] + [1.0] * 2 * class_count))
    coefficients = inverse_gram @ features.T @ label_shares
    expected: FloatArray = (
        coefficients[0]
        + coefficients[1 + classes]
        + coefficients[1 + class_count + classes] * centred_confidence[:, None]
    )
    leverage = ((features @ inverse_gram) * features).sum(axis=1)
    expected[text_rows] = label_shares - (label_shares - expected[text_rows]) / (
        1 - leverage[:, None]
    )
    return expected


def _compute_wilson_interval(
    shares: FloatArray, variance: FloatArray, variance_factor: float
) -> tuple[FloatArray, FloatArray]:
    """Return the Wilson interval at the effective sample size that `variance` implies.

    A pseudo-count of half a text keeps the width positive if the sample has no instance of a label
    or no prediction error.
    """
    effective_size = (shares * (1 - shares) + variance_factor / 2) / (
        variance + variance_factor**2 / 2
    )
    shrinkage = _Z_95**2 / effective_size
    centre = (shares + shrinkage / 2) / (1 + shrinkage)
    half_width = np.sqrt(shares * (1 - shares) * shrinkage + shrinkage**2 / 4) / (1 + shrinkage)
    return (centre - half_width).clip(0, shares), (centre + half_width).clip(shares, 1)


@dataclass(frozen=True)
class SamplingDesign:
    """A weighted sample and its coverage.

    `covered_mask` is true for each row whose import the sample represents.
    """

    sample: WeightedSample
    covered_mask: Mask
    disputed_count: int
    unanswered_count: int
    stratified_by: str | None


@dataclass(frozen=True)
class _LabelledTexts:
    """One labelled tweet per distinct text.

    `project_draw_mask` marks those that were drawn at random from the whole project.
    """

    rows: IntArray
    label_shares: FloatArray
    disputed_mask: Mask
    drawn_mask: Mask
    project_draw_mask: Mask
    selection_times: IntArray
    unanswered_count: int


def get_sampling_design(query: ScopedQuery, task: Task) -> SamplingDesign:
    """Return the sampling design of `task`, cached until the project changes."""
    imported_is_random = query.scope.correction == IMPORTED_CORRECTION
    return query.cache_until_write(
        ("design", task.id, imported_is_random),
        lambda: _build_sampling_design(query, task, imported_is_random),
    )


def _build_sampling_design(
    query: ScopedQuery, task: Task, imported_is_random: bool
) -> SamplingDesign:
    random_plans = {
        stored_round.id: stored_round.origin.plan
        for stored_round in list_rounds(query.store)
        if stored_round.origin.plan
        and task.id in stored_round.guidelines
        and _is_random_plan(stored_round.origin.plan)
    }
    labelled = _read_labelled_texts(query, task, random_plans, imported_is_random)
    text_rows = query.first_duplicate_rows[labelled.rows]
    drawn_mask = labelled.drawn_mask
    stratum_by_row = _assign_import_strata(query, labelled)[query.import_ids]
    # A text takes the stratum of its earliest tweet in a sampled import.
    rows = query.included_rows[stratum_by_row[query.included_rows] != MISSING][::-1]
    stratum_by_text = np.full(query.row_count, MISSING)
    stratum_by_text[query.first_duplicate_rows[rows]] = stratum_by_row[rows]
    weights = np.ones(len(text_rows))
    for stratum in np.unique(stratum_by_text[text_rows[drawn_mask]]):
        drawn_in_stratum = drawn_mask & (stratum_by_text[text_rows] == stratum)
        undrawn_in_stratum = ~drawn_mask & (stratum_by_text[text_rows] == stratum)
        # A text labelled before a draw was not eligible for it, but one labelled afterwards was.
        draw_times = np.sort(labelled.selection_times[drawn_in_stratum])
        weights[undrawn_in_stratum] = (
            1
            - np.searchsorted(draw_times, labelled.selection_times[undrawn_in_stratum], "right")
            / drawn_in_stratum.sum()
        )
        weights[drawn_in_stratum] = (
            np.count_nonzero(stratum_by_text == stratum) - weights[undrawn_in_stratum].sum()
        ) / drawn_in_stratum.sum()
    sample = WeightedSample(text_rows, labelled.label_shares, weights, drawn_mask)
    stratify_by = next(
        (plan.stratify for plan in reversed(random_plans.values()) if plan.stratify), None
    )
    if stratify_by and drawn_mask.any():
        key = stratify_by if stratify_by in (WEEK, AUTHOR_FACET) else FIELD_PREFIX + stratify_by
        codes = get_facet(query, key).codes + 1
        sample = _post_stratify(
            sample,
            codes[text_rows],
            np.bincount(codes[stratum_by_text != MISSING]),
            stratum_by_text[text_rows],
        )
    return SamplingDesign(
        sample,
        stratum_by_row != MISSING,
        int(labelled.disputed_mask[drawn_mask].sum()),
        labelled.unanswered_count,
        stratify_by,
    )


def _is_random_plan(plan: Plan) -> bool:
    """Return whether `plan` draws at random from the whole project or from one whole import."""
    other_conditions = replace(plan.where, excluded=None, batch=None)
    is_unfiltered = other_conditions == TweetFilter(task=plan.where.task)
    return is_unfiltered and plan.order == RANDOM_ORDER and plan.again is None


def _read_labelled_texts(
    query: ScopedQuery, task: Task, random_plans: dict[int, Plan], imported_is_random: bool
) -> _LabelledTexts:
    """Read one labelled tweet per distinct text of `task`.

    A tweet without a majority counts by its vote shares, so that hard cases stay in the sample.
    """
    votes = read_vote_arrays(query.store, task, progress=query.progress).select_counted()
    consensus_rows = [
        row for row in columns.read_consensus_rows(query.store, task) if row[0] < query.row_count
    ]
    rows, label_ids, round_ids, entry_times = (
        np.array([row[column] or 0 for row in consensus_rows], dtype=np.int64)
        for column in (0, 1, 3, 4)
    )
    selection_methods = [row[2] for row in consensus_rows]
    project_draw_mask = np.array(
        [method == SelectionMethod.RANDOM for method in selection_methods], dtype=bool
    )
    drawn_mask = project_draw_mask | np.isin(round_ids, list(random_plans))
    drawn_mask |= np.array(
        [imported_is_random and method is None for method in selection_methods], dtype=bool
    )
    vote_indices = find_indices(votes.tweet_pks, rows)
    label_indices = find_indices([label.id for label in task.labels], label_ids)
    vote_counts = np.vstack([votes.vote_counts, np.zeros(len(task.labels))])[vote_indices]
    vote_counts[label_indices >= 0] = np.eye(len(task.labels))[label_indices[label_indices >= 0]]
    has_votes = (vote_indices >= 0) & vote_counts.any(axis=1)
    # All tweets of a round were selected at once, so they share the round's first entry time.
    round_start_times = np.full(round_ids.max(initial=0) + 1, np.iinfo(np.int64).max)
    np.minimum.at(round_start_times, round_ids[has_votes], entry_times[has_votes])
    selection_times = np.where(round_ids > 0, round_start_times[round_ids], entry_times)
    # Among labelled duplicates, prefer the randomly drawn one.
    order = np.flatnonzero(has_votes)[np.argsort(~drawn_mask[has_votes], kind="stable")]
    unique_indices = order[np.unique(query.first_duplicate_rows[rows[order]], return_index=True)[1]]
    unique_counts = vote_counts[unique_indices]
    label_shares = unique_counts / unique_counts.sum(axis=1, keepdims=True)
    unanswered_count = int((drawn_mask & (vote_indices >= 0) & ~has_votes).sum())
    return _LabelledTexts(
        rows[unique_indices],
        label_shares,
        label_indices[unique_indices] < 0,
        drawn_mask[unique_indices],
        project_draw_mask[unique_indices],
        selection_times[unique_indices],
        unanswered_count,
    )


def _assign_import_strata(query: ScopedQuery, labelled: _LabelledTexts) -> IntArray:
    """Return the stratum of each import ID, or MISSING if no sample represents that import.

    The last element is for rows without an import. A draw from the whole project is taken to cover
    every import up to the latest one that it contains a text from.
    """
    slot_count = int(query.import_ids.max()) + 2
    import_ids = query.import_ids
    first_rows = query.first_duplicate_rows
    is_labelled_text = query.build_mask(first_rows[labelled.rows])
    unlabelled_rows = query.included_rows[~is_labelled_text[first_rows[query.included_rows]]]
    unlabelled_texts = unlabelled_rows[first_rows[unlabelled_rows] == unlabelled_rows]
    unlabelled_counts = np.bincount(import_ids[unlabelled_texts], minlength=slot_count)
    draw_counts = np.bincount(import_ids[labelled.rows[labelled.drawn_mask]], minlength=slot_count)
    last_sampled_import = import_ids[labelled.rows[labelled.project_draw_mask]].max(initial=MISSING)
    sampling_rate = labelled.project_draw_mask.sum() / max(
        int(unlabelled_counts[draw_counts > 0].sum()), 1
    )
    is_fully_labelled = np.bincount(import_ids[unlabelled_rows], minlength=slot_count) == 0
    strata = np.full(slot_count, MISSING)
    stratum = 0
    pooled_count = 0
    tweet_counts = np.bincount(import_ids[query.included_rows], minlength=slot_count)
    for import_id in np.flatnonzero(tweet_counts):
        was_not_sampled = (
            not draw_counts[import_id]
            and unlabelled_counts[import_id] * sampling_rate >= _MIN_EXPECTED_DRAWS
        )
        if import_id <= last_sampled_import and not was_not_sampled:
            strata[import_id] = stratum
            pooled_count += int(draw_counts[import_id])
            if pooled_count >= _MIN_STRATUM_SIZE:
                stratum += 1
                pooled_count = 0
        elif draw_counts[import_id] or is_fully_labelled[import_id]:
            strata[import_id] = slot_count + import_id
    return strata


def _post_stratify(
    sample: WeightedSample, strata: IntArray, stratum_sizes: IntArray, import_strata: IntArray
) -> WeightedSample:
    """Rescale the weights to sum to each stratum's size, even if strata were labelled unevenly."""
    stratum_count = max(len(stratum_sizes), strata.max() + 1)
    undrawn_mask = ~sample.drawn_mask & (import_strata != MISSING)
    draw_counts = np.bincount(strata[sample.drawn_mask], minlength=stratum_count)
    pool_by_stratum = np.where(
        draw_counts >= _MIN_STRATUM_SIZE, np.arange(stratum_count), stratum_count
    )
    drawn_pools = pool_by_stratum[strata[sample.drawn_mask]]
    weights = sample.weights.copy()
    target_totals = np.bincount(
        pool_by_stratum[: len(stratum_sizes)], stratum_sizes, stratum_count + 1
    )
    target_totals -= np.bincount(
        pool_by_stratum[strata[undrawn_mask]], weights[undrawn_mask], stratum_count + 1
    )
    weights[sample.drawn_mask] *= (
        target_totals[drawn_pools]
        / np.bincount(drawn_pools, weights[sample.drawn_mask])[drawn_pools]
    )
    return replace(sample, weights=weights)
