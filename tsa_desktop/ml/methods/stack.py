"""Stacking: an XGBoost meta-classifier over seven base classifiers on TF-IDF features."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from os import cpu_count

import numpy as np
from scipy.special import softmax

from tsa_desktop.domain.methods import StackSettings
from tsa_desktop.domain.models import CandidateResult
from tsa_desktop.domain.settings import TFIDF_FEATURES
from tsa_desktop.domain.tasks import Task
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray, Matrix, Weights, extract_weights, prefix_weights
from tsa_desktop.ml.balancing import compute_balanced_counts
from tsa_desktop.ml.classical.classifiers import Hyperparameters
from tsa_desktop.ml.classical.representation import Vectorizer, convert_to_float32, fit_vectorizer
from tsa_desktop.ml.classical.training import ClassifierPredictor, ClassifierTrainer, load_scorer
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.metrics import Evaluator
from tsa_desktop.ml.predictor import FitResult, Predictor

_BASE_CLASSIFIERS = ("forest", "xgboost", "boosting", "adaboost", "tree", "logistic", "naive-bayes")
_META_CLASSIFIER = "xgboost"
_PUBLISHED_XGBOOST_PARAMETERS = {
    "max_depth": 15,
    "colsample_bytree": 0.5,
    "gamma": 0.3,
    "min_child_weight": 3,
    "learning_rate": 0.1,
}
_MAX_THREADS = 4
# With all its trees the forest would take longer than the other six together.
_FOREST_TREE_FRACTION = 0.3


def fit(dataset: Dataset, settings: StackSettings, seed: int, progress: Progress) -> FitResult:
    """Fit the base classifiers, then the meta-classifier on their out-of-fold probabilities."""
    vectorizer, features = fit_vectorizer(
        TFIDF_FEATURES,
        dataset,
        settings.cleaning,
        seed,
        progress,
        vocabulary_size=settings.vocabulary,
    )
    trainer = ClassifierTrainer(
        dataset,
        settings.balancing,
        Hyperparameters(settings.trees, _FOREST_TREE_FRACTION),
        seed,
        progress,
    )
    weights, base_scores = _fit_base_classifiers(trainer, features)
    meta_trainer = replace(
        trainer,
        hyperparameters=Hyperparameters(settings.trees, booster=_PUBLISHED_XGBOOST_PARAMETERS),
    )
    true_labels, (scores,) = meta_trainer.cross_validate(
        [_META_CLASSIFIER], _build_meta_features(base_scores)
    )
    weights |= meta_trainer.fit_calibrated(
        _META_CLASSIFIER, _build_meta_features(base_scores), true_labels, scores
    )

    validation_rows = np.concatenate(
        [np.flatnonzero(fold) for fold in meta_trainer.select_validation_folds()]
    )
    validation_scores = {
        name: classifier_scores[validation_rows]
        for name, classifier_scores in zip(_BASE_CLASSIFIERS, base_scores, strict=True)
    }
    evaluator = Evaluator.from_labels(dataset.task, dataset.labels)
    trials = tuple(
        CandidateResult(
            name,
            *evaluator.compute_primary_metrics(true_labels, classifier_scores.argmax(axis=1)),
            name == "stack",
        )
        for name, classifier_scores in (validation_scores | {"stack": scores}).items()
    )
    balanced_counts = compute_balanced_counts(settings.balancing, dataset.class_counts)
    return FitResult(vectorizer.weights | weights, balanced_counts, trials)


def _fit_base_classifiers(
    trainer: ClassifierTrainer, features: Matrix
) -> tuple[Weights, list[FloatArray]]:
    """Return the base classifiers' weights, fitted on all rows, and their out-of-fold scores."""
    folds, class_count = trainer.make_folds(), len(trainer.dataset.task.labels)
    base_scores = [np.zeros((features.shape[0], class_count)) for _ in _BASE_CLASSIFIERS]
    weights: Weights = {}
    trainer.progress.start_stage(
        "Training the base classifiers", (len(folds) + 1) * len(_BASE_CLASSIFIERS)
    )
    with ThreadPoolExecutor(min(_MAX_THREADS, cpu_count() or 1)) as executor:
        for fold in (*folds, None):
            fitted_weights = executor.map(
                trainer.build_fit_function(features, None if fold is None else ~fold),
                _BASE_CLASSIFIERS,
            )
            for name, classifier_weights, scores in zip(
                _BASE_CLASSIFIERS, fitted_weights, base_scores, strict=True
            ):
                if fold is None:
                    weights |= prefix_weights(name, classifier_weights)
                else:
                    scorer = load_scorer(name, classifier_weights, features.shape[1], class_count)
                    scores[fold] = scorer(features[fold])
                trainer.progress.advance()
    return weights, base_scores


def _build_meta_features(base_scores: Sequence[FloatArray]) -> Matrix:
    return convert_to_float32(np.hstack([softmax(scores, axis=1) for scores in base_scores]))


def load_predictor(weights: Weights, task: Task, settings: StackSettings) -> Predictor:
    """Build a predictor that passes the base classifiers' probabilities to the meta-classifier."""
    vectorizer = Vectorizer(TFIDF_FEATURES, settings.cleaning, weights)
    class_count = len(task.labels)
    feature_count = vectorizer.feature_count
    base_scorers = [
        load_scorer(name, extract_weights(name, weights), feature_count, class_count)
        for name in _BASE_CLASSIFIERS
    ]
    meta_scorer = load_scorer(
        _META_CLASSIFIER, weights, class_count * len(base_scorers), class_count
    )
    return ClassifierPredictor(
        vectorizer,
        lambda features: meta_scorer(
            _build_meta_features([scorer(features) for scorer in base_scorers])
        ),
        weights,
    )
