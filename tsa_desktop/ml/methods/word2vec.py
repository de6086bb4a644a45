"""The best of ten combinations: CBOW or skip-gram Word2Vec under one of five classifiers."""

from tsa_desktop.domain.methods import Word2vecSettings
from tsa_desktop.domain.models import CandidateResult
from tsa_desktop.domain.tasks import Task
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray, Weights, decode_strings, encode_strings
from tsa_desktop.ml.balancing import compute_balanced_counts
from tsa_desktop.ml.classical.classifiers import Hyperparameters
from tsa_desktop.ml.classical.representation import Vectorizer, fit_vectorizer
from tsa_desktop.ml.classical.training import ClassifierPredictor, ClassifierTrainer, load_scorer
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.metrics import Evaluator
from tsa_desktop.ml.predictor import FitResult, Predictor

_VECTOR_KINDS = ("cbow", "skip-gram")
_CLASSIFIER_NAMES = ("naive-bayes", "tree", "knn", "logistic", "forest")


def fit(dataset: Dataset, settings: Word2vecSettings, seed: int, progress: Progress) -> FitResult:
    """Cross-validate every combination, and fit the one with the best macro F1 on all rows."""
    trainer = ClassifierTrainer(
        dataset, settings.balancing, Hyperparameters(settings.trees), seed, progress
    )
    evaluator = Evaluator.from_labels(dataset.task, dataset.labels)
    vectorized = {}
    scores: dict[tuple[str, str], FloatArray] = {}
    for kind in _VECTOR_KINDS:
        vectorized[kind] = fit_vectorizer(
            kind, dataset, settings.cleaning, seed, progress, dimensions=settings.dimensions
        )
        true_labels, kind_scores = trainer.cross_validate(_CLASSIFIER_NAMES, vectorized[kind][1])
        scores |= {
            (kind, name): pair_scores
            for name, pair_scores in zip(_CLASSIFIER_NAMES, kind_scores, strict=True)
        }
    metrics = {
        pair: evaluator.compute_primary_metrics(true_labels, pair_scores.argmax(axis=1))
        for pair, pair_scores in scores.items()
    }
    best_pair = kind, name = max(metrics, key=lambda pair: metrics[pair][0])
    vectorizer, features = vectorized[kind]
    weights = vectorizer.weights | trainer.fit_calibrated(
        name, features, true_labels, scores[best_pair]
    )
    return FitResult(
        weights | {"kept": encode_strings(best_pair)},
        compute_balanced_counts(settings.balancing, dataset.class_counts),
        tuple(
            CandidateResult(", ".join(pair), *pair_metrics, pair == best_pair)
            for pair, pair_metrics in metrics.items()
        ),
    )


def load_predictor(weights: Weights, task: Task, settings: Word2vecSettings) -> Predictor:
    """Build a predictor for the combination that `fit` selected."""
    kind, name = decode_strings(weights["kept"])
    vectorizer = Vectorizer(kind, settings.cleaning, weights)
    scorer = load_scorer(name, weights, vectorizer.feature_count, len(task.labels))
    return ClassifierPredictor(vectorizer, scorer, weights)
