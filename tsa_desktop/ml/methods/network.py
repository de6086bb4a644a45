"""The papers' neural baselines: a single network over word vectors."""

from dataclasses import dataclass

from tsa_desktop.domain.neural_settings import NetworkSettings
from tsa_desktop.domain.tasks import Task
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import Weights
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.neural.timing import WordNetworkTimer, clamp_to_budget
from tsa_desktop.ml.neural.trainer import TrainingRun
from tsa_desktop.ml.neural.word_networks import WordNetworkSpec, WordNetworkTrainer
from tsa_desktop.ml.predictor import FitResult, Predictor


@dataclass(frozen=True)
class WordNetworkMethod:
    """The method that trains one network of the given `architecture`."""

    architecture: str

    def fit(
        self, dataset: Dataset, settings: NetworkSettings, seed: int, progress: Progress
    ) -> FitResult:
        """Train the word vectors and the network on `dataset`."""
        run = TrainingRun(dataset, settings, seed, progress)
        trainer = WordNetworkTrainer(self.architecture, settings, run)
        with run.use_budget():
            network, _ = trainer.train(settings)
        return trainer.build_fit_result(network)

    def load_predictor(self, weights: Weights, task: Task, settings: NetworkSettings) -> Predictor:
        """Build a predictor from the stored vocabulary and network."""
        return WordNetworkSpec(self.architecture, settings, len(task.labels)).load_predictor(
            weights, settings
        )

    def estimate_fit_seconds(
        self, dataset: Dataset, settings: NetworkSettings, progress: Progress
    ) -> float:
        """Estimate the seconds for the word vectors and the network."""
        timer = WordNetworkTimer(dataset, settings)
        training_seconds = timer.estimate_seconds(self.architecture, settings, progress)
        return timer.preparation_seconds + clamp_to_budget(training_seconds, settings)
