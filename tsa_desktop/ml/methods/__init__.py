"""The interface of a training method, and the lookup of its implementation by name."""

from importlib import import_module
from typing import Any, Protocol, cast

from tsa_desktop.domain.errors import MissingDependencyError
from tsa_desktop.domain.methods import METHODS, describe_missing_libraries
from tsa_desktop.domain.tasks import Task
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import Weights
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.predictor import FitResult, Predictor


class MethodModule(Protocol):
    """The interface of a training method. `settings` is the method's own settings dataclass.

    A method never receives the test set and is evaluated through `load_predictor`, so the saved
    model is exactly the one that was evaluated.
    """

    def fit(self, dataset: Dataset, settings: Any, seed: int, progress: Progress) -> FitResult:
        """Train on `dataset`, and return the weights with a record of the training."""

    def load_predictor(self, weights: Weights, task: Task, settings: Any) -> Predictor:
        """Build a predictor for `task` from the `weights` that `fit` returned."""


class NeuralMethodModule(MethodModule, Protocol):
    """A training method that can also estimate its training time."""

    def estimate_fit_seconds(self, dataset: Dataset, settings: Any, progress: Progress) -> float:
        """Estimate how many seconds `fit` would take on this machine."""


def load_method_module(name: str) -> MethodModule:
    """Import the implementation of method `name`. Raise an error if it needs a missing library."""
    if message := describe_missing_libraries(name):
        raise MissingDependencyError(message)
    module_name, _, class_name = METHODS[name].implementation.partition(":")
    module = import_module(f"{__name__}.{module_name}")
    return cast(MethodModule, getattr(module, class_name)(name) if class_name else module)
