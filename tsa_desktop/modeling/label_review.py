"""Cross-validated label diagnostics: learning curves and suspected label errors."""

from itertools import product
from math import log2

import numpy as np

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.evaluation import CurvePoint, LearningCurve, SuspectedLabelError
from tsa_desktop.domain.methods import build_settings
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import Mask
from tsa_desktop.ml.dataset import Dataset, ProjectDataset
from tsa_desktop.ml.methods import load_method_module
from tsa_desktop.ml.metrics import Evaluator
from tsa_desktop.ml.predictor import Predictor, make_silent_progress, predict_in_batches
from tsa_desktop.ml.seen_texts import match_duplicate_keys
from tsa_desktop.ml.splits import (
    limit_dataset_size,
    make_stratified_folds,
    sample_stratified,
    select_test_rows,
)
from tsa_desktop.store.connection import Store
from tsa_desktop.store.tweets import get_tweet

_FOLD_COUNT = 4
_TRAIN_FRACTIONS = (0.125, 0.25, 0.5, 1.0)
_MIN_LEARNING_CURVE_LABELS = 50
_MIN_USEFUL_GAIN = 0.01
# With fewer labels, a flat curve may be noise, or mean that no model outperforms the starter yet.
_MIN_PLATEAU_LABELS = 1000
_MAX_LABEL_PROBABILITY, _MIN_CONFIDENCE = 0.1, 0.6


def compute_learning_curve(
    project_dataset: ProjectDataset, method: str, seed: int, progress: Progress
) -> LearningCurve:
    """Cross-validate `method` on increasing fractions of the training set.

    The test set is not used.
    """
    train_mask = project_dataset.usable_mask & ~select_test_rows(project_dataset, seed)
    dataset = project_dataset.dataset.select_rows(train_mask)
    evaluation_mask = project_dataset.unbiased_mask[train_mask]
    if len(project_dataset.dataset) < _MIN_LEARNING_CURVE_LABELS:
        raise InvalidArgumentError(
            f"A learning curve needs {_MIN_LEARNING_CURVE_LABELS} labelled tweets, and there are "
            f"{len(project_dataset.dataset)}. Label more."
        )
    evaluator = Evaluator.from_labels(dataset.task, project_dataset.dataset.labels)
    fold_masks = make_stratified_folds(dataset.labels, dataset.groups, _FOLD_COUNT, seed)
    fits: list[tuple[float, int, Mask, Predictor]] = []
    progress.start_stage(
        "Training on samples of increasing size", len(fold_masks) * len(_TRAIN_FRACTIONS)
    )
    for fold_mask, fraction in product(fold_masks, _TRAIN_FRACTIONS):
        train_set = dataset.select_rows(~fold_mask)
        subset = train_set.select_rows(
            sample_stratified(train_set.labels, train_set.groups, fraction, seed)
        )
        fits.append(
            (fraction, len(subset), fold_mask, _fit_predictor(subset, method, seed, progress))
        )
        progress.advance()
    # All points share one evaluation set, so a tweet in any model's pretraining data is excluded.
    evaluation_mask &= ~match_duplicate_keys(
        dataset, np.unique(np.concatenate([predictor.pretraining_keys for *_, predictor in fits]))
    )
    if evaluation_mask.sum() < len(fold_masks):
        raise InvalidArgumentError(
            "Too few of these tweets can be tested: the starter was trained on them, or a "
            "model selected them. Use the method tfidf, or label some at random."
        )
    labels_by_fraction = {fraction: np.zeros_like(dataset.labels) for fraction in _TRAIN_FRACTIONS}
    progress.start_stage("Evaluating", int(evaluation_mask.sum()) * len(_TRAIN_FRACTIONS))
    for fraction, _, fold_mask, predictor in fits:
        if texts := dataset.select_rows(fold_mask & evaluation_mask).texts:
            labels_by_fraction[fraction][fold_mask & evaluation_mask] = predict_in_batches(
                predictor, texts, progress
            ).labels
    points = []
    for fraction, predicted_labels in labels_by_fraction.items():
        evaluation = evaluator.evaluate(
            dataset.labels[evaluation_mask], predicted_labels[evaluation_mask], ""
        )
        train_size = round(
            np.mean([size for fit_fraction, size, *_ in fits if fit_fraction == fraction])
        )
        points.append(CurvePoint(train_size, evaluation.macro_f1, *evaluation.macro_f1_interval))
    gain = (points[-1].macro_f1 - points[-3].macro_f1) / log2(
        _TRAIN_FRACTIONS[-1] / _TRAIN_FRACTIONS[-3]
    )
    needs_more_labels, advice = _build_advice(gain, len(project_dataset.dataset))
    return LearningCurve(dataset.task.name, method, tuple(points), gain, needs_more_labels, advice)


def _build_advice(gain: float, label_count: int) -> tuple[bool, str]:
    if gain >= _MIN_USEFUL_GAIN:
        return True, (
            f"Label more. Each doubling of the labels has added about {gain:.2f} to macro F1, and "
            f"going from {label_count:,} to {2 * label_count:,} may add nearly as much."
        )
    if label_count < _MIN_PLATEAU_LABELS:
        return True, (
            f"Too early to tell. The curve is flat so far, but {label_count:,} labels are too "
            "few to show a small gain. More labels will at least make the metrics more precise."
        )
    return False, (
        f"More labels will add little: the last doublings added under {_MIN_USEFUL_GAIN} to "
        "macro F1 each. Clearer guidelines and a review of suspected label errors may help more."
    )


def find_label_errors(
    store: Store, project_dataset: ProjectDataset, method: str, seed: int, progress: Progress
) -> tuple[SuspectedLabelError, ...]:
    """Return the labels with an out-of-fold probability below 10%, least likely first.

    The model must also give at least 60% to its own prediction. For an ordinal task, the labels
    beyond the prediction count towards that 60%.
    """
    dataset = project_dataset.dataset
    usable_mask, label_names = project_dataset.usable_mask, dataset.task.label_names
    suspects = []
    progress.start_stage("Checking each label against the others", _FOLD_COUNT)
    for fold_mask in make_stratified_folds(dataset.labels, dataset.groups, _FOLD_COUNT, seed):
        predictor = _fit_predictor(
            dataset.select_rows(usable_mask & ~fold_mask), method, seed, progress
        )
        predictions = predict_in_batches(
            predictor, dataset.select_rows(fold_mask).texts, make_silent_progress(progress)
        )
        for row, probabilities in zip(
            np.flatnonzero(fold_mask), predictions.probabilities, strict=True
        ):
            label = dataset.labels[row]
            predicted_label = int(probabilities.argmax())
            side_probabilities = (
                probabilities[predicted_label:]
                if predicted_label > label
                else probabilities[: predicted_label + 1]
            )
            confidence = (
                side_probabilities.sum() if dataset.task.ordered else probabilities[predicted_label]
            )
            if (
                probabilities[label] < _MAX_LABEL_PROBABILITY
                and confidence >= _MIN_CONFIDENCE
                and not project_dataset.excluded_mask[row]
            ):
                tweet = get_tweet(store, int(project_dataset.tweet_pks[row]))
                suspect = SuspectedLabelError(
                    tweet.id,
                    tweet.text,
                    label_names[label],
                    label_names[predicted_label],
                    float(probabilities[predicted_label]),
                )
                suspects.append((probabilities[label], suspect))
        progress.advance()
    return tuple(suspect for _, suspect in sorted(suspects, key=lambda pair: pair[0]))


def _fit_predictor(dataset: Dataset, method: str, seed: int, progress: Progress) -> Predictor:
    settings, module = build_settings(method, {}), load_method_module(method)
    fit_result = module.fit(
        limit_dataset_size(dataset, seed), settings, seed, make_silent_progress(progress)
    )
    return module.load_predictor(fit_result.weights, dataset.task, settings)
