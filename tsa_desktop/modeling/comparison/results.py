"""Metrics, significance tests, breakdowns and exports for a comparison's predictions."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tsa_desktop.domain.comparisons import (
    BASELINE_KIND,
    Comparison,
    GroupMetrics,
    MethodResult,
    MetricEstimate,
    PredictedTweet,
)
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.tweets import Tweet
from tsa_desktop.io.writers import Cell
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray, IntArray
from tsa_desktop.ml.metrics import (
    Evaluator,
    apply_holm_correction,
    bootstrap_label_metrics,
    bootstrap_ranking_metrics,
    compute_interval,
    compute_paired_p_value,
)
from tsa_desktop.modeling.comparison.folds import (
    TRAIN_ONLY,
    get_column_values,
    read_fold_assignment,
    read_fold_predictions,
)
from tsa_desktop.store import comparisons
from tsa_desktop.store.connection import Store

ExportTable = tuple[list[str], Iterator[Sequence[Cell]]]
_MAX_GROUPS = 50
_DELETED_TWEET = Tweet("", "(no longer in the project)")


class ComparisonPredictions:
    """Every method's predictions, and the common set of tweets on which they are evaluated.

    Tweets that a starter was trained on are excluded for all methods. A method that would exclude
    more than half of the test tweets in this way is dropped instead.
    """

    def __init__(self, store: Store, comparison: Comparison) -> None:
        self.assignment = assignment = read_fold_assignment(store, comparison)
        self.by_method, self.notes = read_fold_predictions(store, comparison, assignment), []
        self.evaluation_mask = assignment.test_mask.copy()
        self.class_count = len(comparison.task.labels)
        for name, predictions in list(self.by_method.items()):
            remaining_mask = self.evaluation_mask & ~predictions.pretraining_mask
            if (2 * remaining_mask.sum(axis=1) < assignment.test_mask.sum(axis=1)).any():
                del self.by_method[name]
                self.notes.append(
                    f"{name} was not evaluated, because it uses a starter that was trained on most "
                    "of these tweets."
                )
            else:
                self.evaluation_mask = remaining_mask
        if excluded_count := int((assignment.test_mask & ~self.evaluation_mask).any(axis=0).sum()):
            self.notes.append(
                f"Left out for all methods: {format_count(excluded_count, 'tweet')} that the "
                "starter was trained on."
            )
        self.evaluator = Evaluator.from_labels(
            comparison.task, assignment.true_labels[assignment.test_mask.any(axis=0)]
        )
        self._label_mapping = self.evaluator.collapse_labels(np.arange(self.class_count))

    def get_predicted_labels(self, name: str) -> IntArray:
        """Return the labels that the method `name` predicted, mapped to the evaluation classes."""
        return self._label_mapping[self.by_method[name].predicted_labels]

    def get_probabilities(self, name: str) -> FloatArray | None:
        """Return the probabilities of the method `name`, summed by evaluation class, or None."""
        probabilities = self.by_method[name].probabilities
        return (
            None
            if probabilities is None
            else probabilities @ np.eye(self.class_count)[self._label_mapping]
        )

    def compute_confusion_cells(self, name: str) -> IntArray:
        """Return each prediction's flat index in the confusion matrix, or -1 if not evaluated."""
        return np.where(
            self.evaluation_mask,
            self.assignment.true_labels * self.class_count + self.get_predicted_labels(name),
            -1,
        )

    def iter_confusion_matrices(self, name: str) -> Iterator[IntArray]:
        """Yield the confusion matrix of the method `name` for each seed."""
        for mask, predicted_labels in zip(
            self.evaluation_mask, self.get_predicted_labels(name), strict=True
        ):
            yield self.evaluator.compute_confusion_matrix(
                self.assignment.true_labels[mask], predicted_labels[mask]
            )


def save_method_results(store: Store, comparison: Comparison, progress: Progress) -> Comparison:
    """Recompute and store the results table of `comparison`, and return the updated record."""
    names = comparisons.list_result_names(store, comparison)
    evaluated = ensure_method_results(store, replace(comparison, standings=()), progress)

    def apply_results(current: Comparison) -> Comparison:
        """Copy the results into `current`, unless methods were added in the meantime."""
        if comparisons.list_result_names(store, current) != names:
            return current
        field_names = ("standings", "tweets", "labels", "left_out")
        return replace(current, **{name: getattr(evaluated, name) for name in field_names})

    return ensure_method_results(
        store, comparisons.update_comparison(store, comparison, apply_results), progress
    )


def ensure_method_results(store: Store, comparison: Comparison, progress: Progress) -> Comparison:
    """Return `comparison` with its results table, computing the table if it is missing.

    A cancelled comparison has stored predictions but no table.
    """
    if comparison.standings:
        return comparison
    predictions = ComparisonPredictions(store, comparison)
    if not predictions.by_method:
        return comparison
    label_usage = sum(
        matrix + matrix.T
        for name in predictions.by_method
        for matrix in predictions.iter_confusion_matrices(name)
    )
    visible_labels = np.flatnonzero(np.sum(label_usage, axis=0))
    progress.start_stage("Computing metrics", 2 * len(predictions.by_method))
    results = []
    for name in predictions.by_method:
        results.append(_evaluate_method(predictions, comparison, name, visible_labels))
        progress.advance()
    best, *others = results = sorted(results, key=lambda result: -result.figures["f1"].value)
    p_values = {}
    for result in others:
        p_values[result.name] = compute_paired_p_value(
            predictions.compute_confusion_cells(best.name),
            predictions.compute_confusion_cells(result.name),
            predictions.class_count,
        )
        progress.advance()
    adjusted_p_values = apply_holm_correction(p_values) if others else {}
    baseline_f1_scores = {
        result.name: result.figures["f1"].value
        for result in results
        if result.kind == BASELINE_KIND
    }
    return replace(
        comparison,
        tweets=int(predictions.evaluation_mask.any(axis=0).sum()),
        labels=tuple(comparison.task.label_names[label] for label in visible_labels),
        left_out=tuple(predictions.notes),
        standings=tuple(
            replace(
                result,
                gains={
                    name: result.figures["f1"].value - f1 for name, f1 in baseline_f1_scores.items()
                },
                p_value=adjusted_p_values.get(result.name),
            )
            for result in results
        ),
    )


def _evaluate_method(
    predictions: ComparisonPredictions, comparison: Comparison, name: str, visible_labels: IntArray
) -> MethodResult:
    matrices = list(predictions.iter_confusion_matrices(name))
    probabilities = predictions.get_probabilities(name)
    samples_by_seed = [bootstrap_label_metrics(matrix) for matrix in matrices]
    if probabilities is not None:
        for samples, mask, seed_probabilities in zip(
            samples_by_seed, predictions.evaluation_mask, probabilities, strict=True
        ):
            samples |= bootstrap_ranking_metrics(
                predictions.assignment.true_labels[mask], seed_probabilities[mask]
            )

    def estimate_metrics(column: int) -> dict[str, MetricEstimate]:
        estimates = {
            metric: _pool_samples(
                [samples[metric][:, column] for samples in samples_by_seed if metric in samples]
            )
            for metric in comparison.metric_names
        }
        return {metric: estimate for metric, estimate in estimates.items() if estimate}

    present_labels = np.flatnonzero(np.sum(matrices, axis=(0, 2)))
    return MethodResult(
        name,
        predictions.by_method[name].kind,
        estimate_metrics(0),
        {
            comparison.task.label_names[label]: estimate_metrics(1 + int(label))
            for label in present_labels
        },
        tuple(map(tuple, matrices[0][np.ix_(visible_labels, visible_labels)].tolist())),
        predictions.by_method[name].seconds,
    )


def _pool_samples(samples_by_seed: Sequence[FloatArray]) -> MetricEstimate | None:
    """Pool the samples of all seeds, so that the interval includes the variance between seeds."""
    samples_by_seed = [samples for samples in samples_by_seed if np.isfinite(samples).all()]
    if not samples_by_seed:
        return None
    point_estimates = np.array([samples[0] for samples in samples_by_seed])
    mean = float(point_estimates.mean())
    standard_deviation = float(point_estimates.std(ddof=1)) if len(point_estimates) > 1 else None
    return MetricEstimate(
        mean, *compute_interval(np.concatenate(samples_by_seed), mean), standard_deviation
    )


def list_confusion_cell_tweets(
    store: Store, comparison: Comparison, method: str | None, true_label: str, predicted_label: str
) -> tuple[PredictedTweet, ...]:
    """Return the tweets in one cell of the first seed's confusion matrix, most confident first."""
    name, task = comparison.standing(method).name, comparison.task
    predictions = ComparisonPredictions(store, comparison)
    true_index, predicted_index = (
        task.labels.index(task.get_label(label)) for label in (true_label, predicted_label)
    )
    rows = np.flatnonzero(
        predictions.compute_confusion_cells(name)[0]
        == true_index * predictions.class_count + predicted_index
    )
    tweets = predictions.assignment.read_tweets(store)
    probabilities = predictions.get_probabilities(name)
    examples = []
    for row in rows:
        tweet = tweets[row] or _DELETED_TWEET
        confidence = None if probabilities is None else probabilities.item(0, row, predicted_index)
        examples.append(
            PredictedTweet(
                tweet.id,
                tweet.text,
                task.label_names[true_index],
                task.label_names[predicted_index],
                confidence,
            )
        )
    return tuple(sorted(examples, key=lambda example: -(example.confidence or 0)))


def evaluate_by_group(
    store: Store, comparison: Comparison, column: str, keywords: Sequence[str]
) -> tuple[GroupMetrics, ...]:
    """Return each method's macro F1 and accuracy on subsets of the test tweets.

    There is one subset for each of `keywords`, or for each of the most common values of `column`.
    Exactly one of the two must be given.
    """
    keywords = [word.strip() for word in keywords if word.strip()]
    if bool(column) == bool(keywords):
        raise InvalidArgumentError(
            "Give either keywords or a column to group the tweets by, but not both."
        )
    predictions = ComparisonPredictions(store, comparison)
    tweets = predictions.assignment.read_tweets(store)
    evaluated_mask = predictions.evaluation_mask.any(axis=0)
    if column:
        values = np.array(get_column_values(tweets, column), dtype=object)
        most_common = Counter(filter(None, values[evaluated_mask])).most_common(_MAX_GROUPS)
        group_masks = {value: values == value for value, _ in most_common}
    else:
        texts = [tweet.text if tweet else "" for tweet in tweets]
        group_masks = {
            word: np.array(list(map(bool, map(_compile_keyword_search(word), texts))))
            for word in keywords
        }
    labels_by_method = {
        result.name: predictions.get_predicted_labels(result.name)
        for result in comparison.standings
    }
    true_labels, evaluator = predictions.assignment.true_labels, predictions.evaluator
    group_results = []
    for group, group_mask in group_masks.items():
        masks_by_seed = predictions.evaluation_mask & group_mask
        f1, accuracy = {}, {}
        for name, labels_by_seed in labels_by_method.items():
            pairs = [
                (true_labels[mask], predicted_labels[mask])
                for mask, predicted_labels in zip(masks_by_seed, labels_by_seed, strict=True)
                if mask.any()
            ]
            if pairs:
                f1_scores = [evaluator.compute_primary_metrics(*pair)[0] for pair in pairs]
                f1[name] = float(np.mean(f1_scores))
                accuracy[name] = float(np.mean([np.equal(*pair).mean() for pair in pairs]))
        group_results.append(
            GroupMetrics(group, int((group_mask & evaluated_mask).sum()), f1, accuracy)
        )
    return tuple(group_results)


def _compile_keyword_search(keyword: str) -> Callable[[str], object]:
    """Return a case-insensitive, whole-word search function. A trailing * matches any suffix."""
    boundary = "" if keyword.endswith("*") else r"(?!\w)"
    return re.compile(rf"(?<!\w){re.escape(keyword.rstrip('*'))}{boundary}", re.IGNORECASE).search


def build_fold_table(store: Store, comparison: Comparison) -> ExportTable:
    """Return a header, and a row per tweet and seed with its test fold or "train"."""
    assignment, label_names = read_fold_assignment(store, comparison), comparison.task.label_names
    tweets = [tweet or _DELETED_TWEET for tweet in assignment.read_tweets(store)]
    rows = (
        (
            tweet.id,
            tweet.text,
            label_names[label],
            seed,
            "train" if fold == TRAIN_ONLY else str(fold + 1),
        )
        for seed, folds in zip(comparison.seeds, assignment.folds.tolist(), strict=True)
        for tweet, label, fold in zip(tweets, assignment.true_labels.tolist(), folds, strict=True)
    )
    return ["id", "text", "true_label", "seed", "fold"], rows


def build_prediction_table(store: Store, comparison: Comparison) -> ExportTable:
    """Return a header, and a row per method, seed and evaluated tweet."""
    predictions, label_names = ComparisonPredictions(store, comparison), comparison.task.label_names
    assignment = predictions.assignment
    tweets = [tweet or _DELETED_TWEET for tweet in assignment.read_tweets(store)]

    def iter_rows() -> Iterator[Sequence[Cell]]:
        for name in predictions.by_method:
            predicted_labels = predictions.get_predicted_labels(name)
            probabilities = predictions.get_probabilities(name)
            for seed_index, row in np.argwhere(predictions.evaluation_mask).tolist():
                yield (
                    tweets[row].id,
                    tweets[row].text,
                    label_names[assignment.true_labels[row]],
                    comparison.seeds[seed_index],
                    str(assignment.folds[seed_index, row] + 1),
                    name,
                    label_names[predicted_labels[seed_index, row]],
                    *(
                        [None] * len(label_names)
                        if probabilities is None
                        else probabilities[seed_index, row].tolist()
                    ),
                )

    header = ["id", "text", "true_label", "seed", "fold", "method", "predicted"]
    return header + [f"p_{name}" for name in label_names], iter_rows()
