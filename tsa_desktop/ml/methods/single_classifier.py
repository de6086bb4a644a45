"""A single classical classifier over one kind of features."""

from dataclasses import dataclass

from tsa_desktop.domain.methods import ClassifierSettings
from tsa_desktop.domain.serialization import dataclass_to_dict
from tsa_desktop.domain.tasks import Task
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import Weights
from tsa_desktop.ml.balancing import compute_balanced_counts
from tsa_desktop.ml.classical.classifiers import Hyperparameters
from tsa_desktop.ml.classical.representation import Vectorizer, fit_vectorizer
from tsa_desktop.ml.classical.training import ClassifierPredictor, ClassifierTrainer, load_scorer
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.predictor import FitResult, Predictor


@dataclass(frozen=True)
class SingleClassifierMethod:
    """The method that trains the entry `classifier_name` of `CLASSIFIERS`."""

    classifier_name: str

    def fit(
        self, dataset: Dataset, settings: ClassifierSettings, seed: int, progress: Progress
    ) -> FitResult:
        """Fit the vectorizer and the classifier, and calibrate on out-of-fold scores."""
        vectorizer, features = fit_vectorizer(
            settings.features,
            dataset,
            settings.cleaning,
            seed,
            progress,
            vocabulary_size=settings.vocabulary,
            dimensions=settings.dimensions,
            vectors_path=settings.vectors,
        )
        overrides = {
            key: value
            for key, value in dataclass_to_dict(settings).items()
            if key in dataclass_to_dict(Hyperparameters())
        }
        trainer = ClassifierTrainer(
            dataset, settings.balancing, Hyperparameters(**overrides), seed, progress
        )
        true_labels, (scores,) = trainer.cross_validate([self.classifier_name], features)
        weights = vectorizer.weights | trainer.fit_calibrated(
            self.classifier_name, features, true_labels, scores
        )
        return FitResult(weights, compute_balanced_counts(settings.balancing, dataset.class_counts))

    def load_predictor(
        self, weights: Weights, task: Task, settings: ClassifierSettings
    ) -> Predictor:
        """Build a predictor from the stored vectorizer and classifier."""
        vectorizer = Vectorizer(settings.features, settings.cleaning, weights)
        scorer = load_scorer(
            self.classifier_name, weights, vectorizer.feature_count, len(task.labels)
        )
        return ClassifierPredictor(vectorizer, scorer, weights)
