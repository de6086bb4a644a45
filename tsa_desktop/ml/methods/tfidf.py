"""A ridge classifier over word and character n-grams and lexicon scores, with class balancing."""

import numpy as np

from tsa_desktop.domain.methods import TfidfSettings
from tsa_desktop.domain.tasks import Task
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import Weights
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.ensemble import Ensemble, EnsembleCandidate
from tsa_desktop.ml.linear import FeatureSpec, LinearTrainer
from tsa_desktop.ml.predictor import FitResult, Predictor

_COMPONENT_NAME = "ngrams"


def fit(dataset: Dataset, settings: TfidfSettings, seed: int, progress: Progress) -> FitResult:
    """Select the L2 penalty and calibrate by cross-validation, then fit on all of `dataset`."""
    trainer = LinearTrainer(
        dataset, np.ones(len(dataset), dtype=bool), settings.balancing, seed, progress
    )
    spec = FeatureSpec(None, settings.lexicons)
    scores, penalty = trainer.cross_validate(spec)
    weights = EnsembleCandidate(trainer, {_COMPONENT_NAME: scores}).build_weights(
        {_COMPONENT_NAME: trainer.fit(spec, penalty)}
    )
    return FitResult(weights, trainer.balanced_counts)


def load_predictor(weights: Weights, task: Task, settings: TfidfSettings) -> Predictor:
    """Build a predictor from the stored n-gram vocabulary and coefficients."""
    return Ensemble({_COMPONENT_NAME: FeatureSpec(None, settings.lexicons)}, weights)
