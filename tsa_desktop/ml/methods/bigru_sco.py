"""A bidirectional GRU over FastText vectors, tuned by the Sine Cosine Algorithm."""

from tsa_desktop.domain.neural_settings import RANDOM_SEARCH, BigruScoSettings, Hyperparameters
from tsa_desktop.domain.tasks import Task
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray, Weights
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.neural.search import (
    NetworkSearch,
    maximize_objective,
    update_random,
    update_sine_cosine,
)
from tsa_desktop.ml.neural.timing import WordNetworkTimer, clamp_to_budget
from tsa_desktop.ml.neural.trainer import TrainingRun
from tsa_desktop.ml.neural.word_networks import WordNetworkSpec, WordNetworkTrainer
from tsa_desktop.ml.predictor import FitResult, Predictor

_ARCHITECTURE = "bigru"
# Above this row count, trials train on a sample, and the best one is refitted on all rows.
_MAX_TRIAL_ROWS, _SEARCH_BUDGET_FRACTION = 5000, 0.6


def decode_hyperparameters(position: FloatArray) -> Hyperparameters:
    """Map a `position` in the unit hypercube to hyperparameters, all log-uniform except dropout."""
    rate, batch, hidden, dropout = position.tolist()
    return Hyperparameters(
        learning_rate=float(f"{0.0005 * 20**rate:.2g}"),
        batch_size=round(32 * 4**batch),
        hidden=round(16 * 8**hidden),
        dropout=round(0.6 * dropout, 2),
    )


def fit(dataset: Dataset, settings: BigruScoSettings, seed: int, progress: Progress) -> FitResult:
    """Search for hyperparameters within the time budget, and return the best network."""
    run = TrainingRun(dataset, settings, seed, progress)
    trainer = WordNetworkTrainer(_ARCHITECTURE, settings, run)
    trial_rows = run.sample_rows(run.train_rows, _MAX_TRIAL_ROWS)
    is_sampled = len(trial_rows) < len(run.train_rows)
    search = NetworkSearch(
        run, lambda hyperparameters: trainer.train(hyperparameters, "", trial_rows)
    )
    is_random_search = settings.search == RANDOM_SEARCH
    evaluations = maximize_objective(
        update_random if is_random_search else update_sine_cosine,
        lambda position: search.run_trial(decode_hyperparameters(position)),
        dimensions=4,
        population_size=settings.candidates,
        iteration_count=settings.rounds,
        seed=seed,
    )
    with run.use_budget(_SEARCH_BUDGET_FRACTION if is_sampled else 1):
        hyperparameters, network = search.select_best(
            "Random search" if is_random_search else "Sine Cosine search",
            settings.candidates * (settings.rounds + 1),
            ((evaluation.iteration, evaluation.score) for evaluation in evaluations),
        )
    if is_sampled:
        run.notes.append(
            f"Trials were trained on {len(trial_rows):,} tweets. The best one was retrained on all."
        )
        with run.use_budget():
            network, _ = trainer.train(hyperparameters)
    return trainer.build_fit_result(network)


def load_predictor(weights: Weights, task: Task, settings: BigruScoSettings) -> Predictor:
    """Build a predictor from `weights`, inferring the hidden size from the output layer."""
    hyperparameters = Hyperparameters(hidden=weights["layers.head.weight"].shape[1] // 2)
    return WordNetworkSpec(_ARCHITECTURE, settings, len(task.labels)).load_predictor(
        weights, hyperparameters
    )


def estimate_fit_seconds(dataset: Dataset, settings: BigruScoSettings, progress: Progress) -> float:
    """Estimate the seconds for the word vectors, all trials and the final refit."""
    timer = WordNetworkTimer(dataset, settings)
    trial_row_count = min(len(dataset), _MAX_TRIAL_ROWS)
    trial_seconds = timer.estimate_seconds(
        _ARCHITECTURE, Hyperparameters(), progress, trial_row_count
    )
    trial_count = settings.candidates * (settings.rounds + 1)
    refit_factor = len(dataset) / trial_row_count if len(dataset) > trial_row_count else 0
    return timer.preparation_seconds + clamp_to_budget(
        trial_seconds * (trial_count + refit_factor), settings
    )
