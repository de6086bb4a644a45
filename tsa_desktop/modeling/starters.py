"""Loaders for the built-in models (starters) that `MODEL_REGISTRY` lists."""

from dataclasses import dataclass, field
from pkgutil import resolve_name

from tsa_desktop.domain.models import MODEL_REGISTRY
from tsa_desktop.domain.tasks import Task
from tsa_desktop.ml.arrays import Weights
from tsa_desktop.ml.predictor import Predictor, RemappedPredictor
from tsa_desktop.ml.starters import load_sentiment_starter, load_starter
from tsa_desktop.ml.veracity.starter import (
    VERACITY_STARTER_TASK,
    VeracityStarter,
    compute_veracity_fingerprint,
    load_veracity_weights,
)


@dataclass(frozen=True)
class BuiltInModel:
    """The result of a `ModelSpec.loader`.

    `fingerprint` changes whenever a release changes the model's files. `abstention_weights` is
    needed only for a task that abstains.
    """

    predictor: Predictor
    fingerprint: str
    abstention_weights: Weights = field(default_factory=dict)


def load_built_in_model(name: str, task: Task) -> BuiltInModel:
    """Load the model `name` of `MODEL_REGISTRY`, mapped to the labels of `task`."""
    model: BuiltInModel = resolve_name(MODEL_REGISTRY[name].loader)(name, task)
    return model


def load_sentiment_model(name: str, task: Task) -> BuiltInModel:
    """Load the sentiment starter `name`, mapped to the labels of `task`."""
    return BuiltInModel(load_sentiment_starter(task, name), load_starter(name).fingerprint)


def load_veracity_model(_name: str, task: Task) -> BuiltInModel:
    """Load the veracity starter, mapped to the labels of `task`."""
    weights = load_veracity_weights()
    predictor = RemappedPredictor(VeracityStarter(weights), VERACITY_STARTER_TASK, task)
    return BuiltInModel(predictor, compute_veracity_fingerprint(), weights)
