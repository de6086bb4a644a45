"""A classifier over CNN features that the Arithmetic Optimization Algorithm selects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from sklearn.preprocessing import normalize

from tsa_desktop.domain.neural_settings import RANDOM_SEARCH, CnnAoaSettings
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.training_history import SearchHistory, SearchTrial
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.ml.arrays import (
    FloatArray,
    IntArray,
    Mask,
    Weights,
    extract_weights,
    prefix_weights,
)
from tsa_desktop.ml.balancing import balance_classes
from tsa_desktop.ml.calibration import LOGIT_SCALE
from tsa_desktop.ml.classical.classifiers import CLASSIFIERS, FitContext, Hyperparameters
from tsa_desktop.ml.classical.representation import convert_to_float32
from tsa_desktop.ml.classical.training import load_scorer
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.neural.layers import WordNetwork
from tsa_desktop.ml.neural.search import (
    maximize_objective,
    run_search,
    update_arithmetic,
    update_random,
)
from tsa_desktop.ml.neural.timing import WordNetworkTimer, clamp_to_budget
from tsa_desktop.ml.neural.trainer import (
    TrainingRun,
    build_calibrated_predictor,
    compute_outputs,
)
from tsa_desktop.ml.neural.word_networks import WordNetworkSpec, WordNetworkTrainer
from tsa_desktop.ml.neural.word_sequences import WordSequences
from tsa_desktop.ml.predictor import FitResult, Predictor

_ARCHITECTURE = "cnn"
_MAX_TRIAL_ROWS = 2000
_MAX_VALIDATION_ROWS = 2000
# KNN stores every training row in the model, and scans all of them for each prediction.
_MAX_KNN_ROWS = 20_000
_NETWORK_BUDGET_FRACTION = 0.6
# Seconds to evaluate one candidate on a laptop core, at the largest sample size.
_CANDIDATE_SECONDS = {"knn": 0.1, "svm": 0.2, "tree": 0.5}


def decode_feature_mask(position: FloatArray) -> Mask:
    """Select the features whose coordinate in `position` exceeds 0.5, and always the largest."""
    feature_mask: Mask = position > 0.5
    feature_mask[position.argmax()] = True
    return feature_mask


def fit(dataset: Dataset, settings: CnnAoaSettings, seed: int, progress: Progress) -> FitResult:
    """Train the CNN, select a subset of its features, and fit the classifier on them."""
    run = TrainingRun(dataset, settings, seed, progress)
    trainer = WordNetworkTrainer(_ARCHITECTURE, settings, run)
    with run.use_budget(_NETWORK_BUDGET_FRACTION):
        network, _ = trainer.train(settings)
    progress.start_stage("Extracting the features")
    features = _extract_features(network, trainer.inputs, progress)
    feature_mean = features[run.train_rows].mean(axis=0)
    features -= feature_mean
    validation_rows = run.sample_rows(run.validation_rows, _MAX_VALIDATION_ROWS)
    is_cnn_correct = (
        compute_outputs(network, trainer.inputs, validation_rows).argmax(axis=1)
        == dataset.labels[validation_rows]
    )
    with run.use_budget():
        feature_mask = _select_features(
            features, validation_rows, float(is_cnn_correct.mean()), settings, run
        )

    progress.start_stage("Training the classifier")
    max_rows = _MAX_KNN_ROWS if settings.classifier == "knn" else len(dataset)
    if len(dataset) > max_rows:
        run.notes.append(f"KNN stores a random sample of {max_rows:,} tweets.")
    train_rows = run.sample_rows(run.train_rows, max_rows)
    holdout_weights = _build_fit_function(features, train_rows, settings, run)(feature_mask)
    scorer = _load_subset_scorer(settings, holdout_weights, feature_mask, run.class_count)
    scores = scorer(features[run.validation_rows])
    rows = run.sample_rows(np.arange(len(dataset)), max_rows)
    classifier_weights = _build_fit_function(features, rows, settings, run)(feature_mask)
    classifier_weights |= {"chosen": feature_mask, "centre": feature_mean}
    return run.build_fit_result(
        trainer.serialize_weights(network) | prefix_weights("classifier", classifier_weights),
        LOGIT_SCALE * scores,
    )


def _extract_features(
    network: WordNetwork, inputs: WordSequences, progress: Progress
) -> FloatArray:
    """Return the CNN's pooled features, L2-normalized.

    Max pooling grows with text length, so without normalization all short texts would be neighbors.
    """
    features: FloatArray = normalize(
        compute_outputs(network.reader, inputs, progress=progress), copy=False
    )
    return features


def _select_features(
    features: FloatArray,
    validation_rows: IntArray,
    cnn_accuracy: float,
    settings: CnnAoaSettings,
    run: TrainingRun,
) -> Mask:
    fit_classifier = _build_fit_function(
        features, run.sample_rows(run.train_rows, _MAX_TRIAL_ROWS), settings, run
    )

    def compute_accuracy(feature_mask: Mask) -> float:
        weights = fit_classifier(feature_mask)
        scorer = _load_subset_scorer(settings, weights, feature_mask, run.class_count)
        predicted_labels = scorer(features[validation_rows]).argmax(axis=1)
        return round(float((predicted_labels == run.dataset.labels[validation_rows]).mean()), 5)

    def iter_trials() -> Iterator[tuple[SearchTrial, Mask]]:
        best_score = -1.0
        for evaluation in maximize_objective(
            update_random if settings.search == RANDOM_SEARCH else update_arithmetic,
            lambda position: compute_accuracy(decode_feature_mask(position)),
            dimensions=features.shape[1],
            population_size=settings.candidates,
            iteration_count=settings.rounds,
            seed=run.seed,
        ):
            feature_mask = decode_feature_mask(evaluation.position)
            if evaluation.score > best_score:
                best_score = evaluation.score
                run.update_history(features=tuple(feature_mask.tolist()))
            yield (
                SearchTrial(
                    evaluation.iteration, {"features": int(feature_mask.sum())}, evaluation.score
                ),
                feature_mask,
            )

    all_features_accuracy = compute_accuracy(np.ones(features.shape[1], dtype=bool))
    search = SearchHistory(
        "Random search" if settings.search == RANDOM_SEARCH else "Arithmetic Optimization search",
        run.history.measure,
        settings.candidates * (settings.rounds + 1),
        remark=(
            f"All features give {all_features_accuracy:.3f}, and the CNN alone {cnn_accuracy:.3f}."
        ),
    )
    return run_search(run, search, iter_trials())


def _build_fit_function(
    features: FloatArray, rows: IntArray, settings: CnnAoaSettings, run: TrainingRun
) -> Callable[[Mask], Weights]:
    """Balance `rows` once, and return a function that fits the classifier on a feature subset."""
    classes, labels = np.unique(run.dataset.labels[rows], return_inverse=True)
    balanced = balance_classes(settings.balancing, features[rows], labels, run.seed, run.progress)
    hyperparameters = Hyperparameters(neighbours=settings.neighbours)
    balanced_features = balanced.mixing_matrix @ features[rows]
    context = FitContext(
        balanced_features,
        balanced.labels,
        balanced.sample_weights,
        hyperparameters,
        run.seed,
        run.progress,
    )

    def fit_classifier(feature_mask: Mask) -> Weights:
        run.progress.raise_if_cancelled()
        subset_context = replace(
            context, features=convert_to_float32(balanced_features[:, feature_mask])
        )
        weights = CLASSIFIERS[settings.classifier].fit(subset_context) if len(classes) > 1 else {}
        return weights | {"classes": classes}

    return fit_classifier


def _load_subset_scorer(
    settings: CnnAoaSettings, weights: Weights, feature_mask: Mask, class_count: int
) -> Callable[[FloatArray], FloatArray]:
    scorer = load_scorer(settings.classifier, weights, int(feature_mask.sum()), class_count)
    return lambda features: scorer(convert_to_float32(features[:, feature_mask]))


def load_predictor(weights: Weights, task: Task, settings: CnnAoaSettings) -> Predictor:
    """Build a predictor that applies the stored classifier to the selected CNN features."""
    vocabulary, network = WordNetworkSpec(_ARCHITECTURE, settings, len(task.labels)).load_network(
        weights, settings
    )
    classifier_weights = extract_weights("classifier", weights)
    scorer = _load_subset_scorer(
        settings, classifier_weights, classifier_weights["chosen"].astype(bool), len(task.labels)
    )

    def compute_scores(texts: Sequence[str]) -> FloatArray:
        return LOGIT_SCALE * scorer(
            _extract_features(network, vocabulary.encode_texts(texts), NULL_PROGRESS)
            - classifier_weights["centre"]
        )

    return build_calibrated_predictor(compute_scores, weights)


def estimate_fit_seconds(dataset: Dataset, settings: CnnAoaSettings, progress: Progress) -> float:
    """Estimate the seconds for the word vectors, the CNN and the feature search."""
    timer = WordNetworkTimer(dataset, settings)
    candidate_seconds = _CANDIDATE_SECONDS[settings.classifier] * min(
        1, len(dataset) / _MAX_TRIAL_ROWS
    )
    search_seconds = candidate_seconds * settings.candidates * (settings.rounds + 1)
    training_seconds = timer.estimate_seconds(_ARCHITECTURE, settings, progress)
    return timer.preparation_seconds + clamp_to_budget(training_seconds + search_seconds, settings)
