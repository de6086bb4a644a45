"""Classification metrics, their bootstrap intervals, and a paired permutation test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tsa_desktop.domain.evaluation import ClassMetrics, Evaluation
from tsa_desktop.domain.models import has_starter_labels
from tsa_desktop.domain.tasks import Task
from tsa_desktop.ml.arrays import FloatArray, IntArray, Mask

_THREE_CLASS_MAPPING = np.array([1, 1, 2, 3, 3])
_COLLAPSED_NOTE = "The labels have three classes, so predictions were merged into three."
_BOOTSTRAP_SAMPLE_COUNT = 2000
# Spread over the cells, so that ten correct predictions out of ten do not give the interval [1, 1].
_PRIOR_PSEUDOCOUNT = 2.0
_RANKING_SAMPLE_COUNT = 200
_RANKING_BATCH_SIZE = 20
_PERMUTATION_COUNT = 2000
_PERMUTATION_BATCH_SIZE = 100

# An array per metric. Column 0 is the overall value, followed by a column per label. Row 0 is the
# observed value, and the other rows are bootstrap samples.
MetricSamples = dict[str, FloatArray]


@dataclass(frozen=True)
class Evaluator:
    """Computes metrics on the labels of `task`, or on three polarities if `collapse_to_three`."""

    task: Task
    collapse_to_three: bool

    @classmethod
    def from_labels(cls, task: Task, labels: IntArray) -> Evaluator:
        """Create an evaluator, collapsing to three classes if `labels` have no "very" label."""
        return cls(
            task, has_starter_labels(task) and bool((_THREE_CLASS_MAPPING[labels] == labels).all())
        )

    def collapse_labels(self, labels: IntArray) -> IntArray:
        """Map each "very" label to its polarity if `collapse_to_three`, else return `labels`."""
        return _THREE_CLASS_MAPPING[labels] if self.collapse_to_three else labels

    def compute_confusion_matrix(
        self, true_labels: IntArray, predicted_labels: IntArray
    ) -> IntArray:
        """Return the counts of true labels (rows) against collapsed predicted labels (columns)."""
        class_count = len(self.task.labels)
        cells = true_labels * class_count + self.collapse_labels(predicted_labels)
        return np.bincount(cells, minlength=class_count * class_count).reshape(
            class_count, class_count
        )

    def compute_primary_metrics(
        self, true_labels: IntArray, predicted_labels: IntArray
    ) -> tuple[float, float | None]:
        """Return macro F1 and macro MAE. The latter is None unless the task is ordered."""
        confusion = self.compute_confusion_matrix(true_labels, predicted_labels)
        mae = float(_compute_macro_mae(confusion, confusion)) if self.task.ordered else None
        return float(_compute_macro_f1(confusion, confusion)), mae

    def evaluate(
        self,
        true_labels: IntArray,
        predicted_labels: IntArray,
        reference_name: str,
        has_human_labels: bool = True,
    ) -> Evaluation:
        """Return all metrics, with 95% intervals and a majority-class baseline.

        `reference_name` describes the source of `true_labels`.
        """
        confusion = self.compute_confusion_matrix(true_labels, predicted_labels)
        support = confusion.sum(axis=1)
        predicted_counts = confusion.sum(axis=0)
        true_positives = confusion.diagonal()
        present_labels = np.flatnonzero(support + predicted_counts)
        precision = _safe_divide(true_positives, predicted_counts)
        recall = _safe_divide(true_positives, support)
        f1 = _compute_class_f1(confusion)
        majority_label = int(support.argmax())
        baseline_f1, baseline_mae = self.compute_primary_metrics(
            true_labels, np.full_like(true_labels, majority_label)
        )
        macro_f1, macro_mae = self.compute_primary_metrics(true_labels, predicted_labels)
        bootstrap_matrices = _bootstrap_confusion_matrix(confusion)
        label_names = self.task.label_names
        return Evaluation(
            against=reference_name,
            by_people=has_human_labels,
            tweets=len(true_labels),
            macro_f1=macro_f1,
            macro_f1_interval=compute_interval(
                _compute_macro_f1(bootstrap_matrices, confusion), macro_f1
            ),
            weighted_f1=float(f1 @ support / support.sum()),
            macro_recall=float(recall[support > 0].mean()),
            accuracy=float(true_positives.sum() / support.sum()),
            macro_mae=macro_mae,
            macro_mae_interval=(
                None
                if macro_mae is None
                else compute_interval(_compute_macro_mae(bootstrap_matrices, confusion), macro_mae)
            ),
            baseline_label=label_names[majority_label],
            baseline_macro_f1=baseline_f1,
            baseline_macro_mae=baseline_mae,
            classes=tuple(
                ClassMetrics(
                    label_names[i], precision.item(i), recall.item(i), f1.item(i), support.item(i)
                )
                for i in present_labels
            ),
            confusion=tuple(map(tuple, confusion[np.ix_(present_labels, present_labels)].tolist())),
            notes=(_COLLAPSED_NOTE,) if self.collapse_to_three else (),
        )


def _safe_divide(
    numerator: FloatArray | IntArray, denominator: FloatArray | IntArray
) -> FloatArray:
    """Divide elementwise, using 1 in place of each `denominator` that is not positive."""
    quotients: FloatArray = numerator / np.where(denominator > 0, denominator, 1)
    return quotients


def _compute_class_f1(matrices: FloatArray | IntArray) -> FloatArray:
    true_positives = np.diagonal(matrices, axis1=-2, axis2=-1)
    return _safe_divide(2 * true_positives, matrices.sum(axis=-1) + matrices.sum(axis=-2))


def _compute_macro_f1(matrices: FloatArray | IntArray, observed: IntArray) -> FloatArray:
    """Average F1 over the labels that are true or predicted in `observed`, as scikit-learn does."""
    is_present = observed.sum(axis=0) + observed.sum(axis=1) > 0
    means: FloatArray = _compute_class_f1(matrices)[..., is_present].mean(axis=-1)
    return means


def _compute_macro_mae(matrices: FloatArray | IntArray, observed: IntArray) -> FloatArray:
    distances = np.abs(np.subtract.outer(*[np.arange(len(observed))] * 2))
    errors = _safe_divide((matrices * distances).sum(axis=-1), matrices.sum(axis=-1))
    means: FloatArray = errors[..., observed.sum(axis=1) > 0].mean(axis=-1)
    return means


def _bootstrap_confusion_matrix(confusion: IntArray) -> FloatArray:
    """Draw 2,000 resampled matrices from `confusion` by the Bayesian bootstrap."""
    has_support, is_predicted = confusion.sum(axis=1) > 0, confusion.sum(axis=0) > 0
    possible_cells = np.outer(has_support, has_support | is_predicted)
    concentration = confusion + possible_cells * _PRIOR_PSEUDOCOUNT / possible_cells.sum()
    return np.random.default_rng(0).gamma(
        concentration, size=(_BOOTSTRAP_SAMPLE_COUNT, *confusion.shape)
    )


def compute_interval(samples: FloatArray, estimate: float) -> tuple[float, float]:
    """Return the central 95% interval of `samples`, widened if necessary to include `estimate`."""
    low, high = np.quantile(samples, [0.025, 0.975])
    return min(float(low), estimate), max(float(high), estimate)


def bootstrap_label_metrics(confusion: IntArray) -> MetricSamples:
    """Bootstrap the metrics of a `confusion` matrix.

    Macro averages omit labels that are neither true nor predicted.
    """
    matrices = np.concatenate([confusion[None], _bootstrap_confusion_matrix(confusion)])
    support = matrices.sum(axis=2)
    predicted_counts = matrices.sum(axis=1)
    true_positives = matrices.diagonal(0, 1, 2)
    total = support.sum(axis=1, keepdims=True)
    true_negatives = total - support - predicted_counts + true_positives
    covariances = total * true_positives - support * predicted_counts
    variances = support * (total - support), predicted_counts * (total - predicted_counts)
    distances = np.abs(np.subtract.outer(*[np.arange(len(confusion))] * 2))
    has_support, is_present = support[0] > 0, support[0] + predicted_counts[0] > 0

    def prepend_macro_average(values: FloatArray, label_mask: Mask = is_present) -> FloatArray:
        return np.column_stack([values[:, label_mask].mean(axis=1), values])

    overall_mcc = _safe_divide(
        covariances.sum(1), np.sqrt(variances[0].sum(1) * variances[1].sum(1))
    )
    return {
        "f1": prepend_macro_average(_safe_divide(2 * true_positives, support + predicted_counts)),
        "mae": prepend_macro_average(
            _safe_divide((matrices * distances).sum(axis=2), support), has_support
        ),
        "accuracy": np.column_stack([true_positives.sum(axis=1), true_positives + true_negatives])
        / total,
        "precision": prepend_macro_average(_safe_divide(true_positives, predicted_counts)),
        "recall": prepend_macro_average(_safe_divide(true_positives, support), has_support),
        "specificity": prepend_macro_average(_safe_divide(true_negatives, total - support)),
        "mcc": np.column_stack(
            [overall_mcc, _safe_divide(covariances, np.sqrt(variances[0] * variances[1]))]
        ),
    }


def bootstrap_ranking_metrics(true_labels: IntArray, probabilities: FloatArray) -> MetricSamples:
    """Return one-vs-rest ROC AUC and average precision, with Bayesian bootstrap samples.

    The result is empty if `true_labels` has fewer than two classes.
    """
    present_labels = np.unique(true_labels)
    if len(present_labels) < 2:
        return {}
    shape = 1 + _RANKING_SAMPLE_COUNT, 1 + probabilities.shape[1]
    auc, average_precision = np.full(shape, np.nan), np.full(shape, np.nan)
    rankings = [Ranking(true_labels == label, probabilities[:, label]) for label in present_labels]
    rng = np.random.default_rng(0)
    starts = range(1, shape[0], _RANKING_BATCH_SIZE)
    for rows in (slice(0, 1), *(slice(start, start + _RANKING_BATCH_SIZE) for start in starts)):
        size = rows.stop - rows.start, len(true_labels)
        weights = rng.standard_exponential(size) if rows.start else np.ones(size)
        for label, ranking in zip(present_labels, rankings, strict=True):
            false_positive_rate, recall, precision = ranking.compute_curves(weights)
            auc[rows, 1 + label] = np.trapezoid(recall, false_positive_rate)
            average_precision[rows, 1 + label] = (np.diff(recall) * precision[:, 1:]).sum(axis=1)
    for values in (auc, average_precision):
        values[:, 0] = values[:, 1 + present_labels].mean(axis=1)
    return {"auc": auc, "average_precision": average_precision}


class Ranking:
    """Rows sorted by descending probability of one label. Tied rows share a threshold."""

    def __init__(self, is_positive: Mask, probabilities: FloatArray) -> None:
        self._order = np.argsort(-probabilities, kind="stable")
        self._is_positive = is_positive[self._order]
        self._threshold_indices = np.flatnonzero(
            np.diff(probabilities[self._order], append=-np.inf)
        )

    def compute_curves(
        self, sample_weights: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return false positive rate, recall and precision curves per row of weights."""
        sorted_weights = sample_weights[:, self._order]
        predicted_positives = sorted_weights.cumsum(axis=1)[:, self._threshold_indices]
        positive_weights = sorted_weights * self._is_positive
        true_positives = positive_weights.cumsum(axis=1)[:, self._threshold_indices]
        false_positives = predicted_positives - true_positives
        origin = np.zeros((len(sample_weights), 1))
        return (
            np.hstack([origin, false_positives / false_positives[:, -1:]]),
            np.hstack([origin, true_positives / true_positives[:, -1:]]),
            np.hstack([origin + 1, true_positives / predicted_positives]),
        )


def compute_paired_p_value(
    first_cells: IntArray, second_cells: IntArray, class_count: int
) -> float:
    """Return the p-value of a paired permutation test on two methods' difference in macro F1.

    `first_cells` and `second_cells` have a row per seed, holding each tweet's flat index in the
    confusion matrix, or -1 if it was not tested. A tweet is swapped for all seeds at once, so that
    more seeds do not inflate the sample size.
    """
    patterns, counts = np.unique(np.vstack([first_cells, second_cells]), axis=1, return_counts=True)
    one_hot = np.eye(class_count * class_count + 1, dtype=np.float32)[:, :-1]
    rng, differences = np.random.default_rng(0), []
    for batch in range(1 + _PERMUTATION_COUNT // _PERMUTATION_BATCH_SIZE):
        shape = _PERMUTATION_BATCH_SIZE, len(counts)
        swap_counts = rng.binomial(counts, 0.5, shape) if batch else np.zeros((1, len(counts)))
        difference = np.zeros(len(swap_counts))
        for first, second in zip(*np.split(patterns, 2), strict=True):
            cell_changes = swap_counts @ (one_hot[second] - one_hot[first])
            difference += _compute_flat_macro_f1(
                counts @ one_hot[first] + cell_changes, class_count
            )
            difference -= _compute_flat_macro_f1(
                counts @ one_hot[second] - cell_changes, class_count
            )
        differences.append(np.abs(difference))
    return float((np.concatenate(differences) >= differences[0] - 1e-12).mean())


def _compute_flat_macro_f1(cells: FloatArray, class_count: int) -> FloatArray:
    matrices = cells.reshape(-1, class_count, class_count)
    marginal_sums = matrices.sum(axis=1) + matrices.sum(axis=2)
    means: FloatArray = _compute_class_f1(matrices).sum(axis=1) / (marginal_sums > 0).sum(axis=1)
    return means


def apply_holm_correction(p_values: Mapping[str, float]) -> dict[str, float]:
    """Adjust `p_values` for multiple comparisons by the Holm-Bonferroni method."""
    names: Sequence[str] = sorted(p_values, key=p_values.__getitem__)
    scaled = [p_values[name] * (len(names) - rank) for rank, name in enumerate(names)]
    return dict(zip(names, np.maximum.accumulate(scaled).clip(max=1).tolist(), strict=True))
