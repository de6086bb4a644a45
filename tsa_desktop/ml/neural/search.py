"""Population-based optimizers, and hyperparameter search within a time budget."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from tsa_desktop.domain.neural_settings import Hyperparameters
from tsa_desktop.domain.serialization import dataclass_to_dict
from tsa_desktop.domain.training_history import (
    EpochMetrics,
    SearchHistory,
    SearchTrial,
    TrainingHistory,
)
from tsa_desktop.ml.arrays import FloatArray
from tsa_desktop.ml.neural.trainer import TrainingRun

# Maps (positions, best position, iteration, iteration count, rng) to the next positions.
UpdateRule = Callable[[FloatArray, FloatArray, int, int, Generator], FloatArray]
_AOA_MU = 0.5
_AOA_ALPHA = 5
_MIN_MOA = 0.2
_MAX_MOA = 0.9
_EPSILON = 1e-12
_SCA_AMPLITUDE = 2.0


@dataclass(frozen=True)
class ScoredPosition:
    """One evaluation of the objective. Iteration 0 is the random initial population."""

    iteration: int
    position: FloatArray
    score: float


def update_arithmetic(
    positions: FloatArray,
    best_position: FloatArray,
    iteration: int,
    iteration_count: int,
    rng: Generator,
) -> FloatArray:
    """Apply one step of the Arithmetic Optimization Algorithm (AOA).

    It explores by division or multiplication, and exploits by subtraction or addition. With bounds
    of 0 and 1, its term (UB − LB) μ + LB reduces to μ.
    """
    moa = _MIN_MOA + iteration * (_MAX_MOA - _MIN_MOA) / iteration_count
    mop = 1 - (iteration / iteration_count) ** (1 / _AOA_ALPHA)
    r1, r2, r3 = rng.random((3, *positions.shape))
    exploration = _AOA_MU * np.where(
        r2 < 0.5, best_position / (mop + _EPSILON), best_position * mop
    )
    exploitation = best_position + np.where(r3 < 0.5, -mop, mop) * _AOA_MU
    new_positions: FloatArray = np.where(r1 < moa, exploitation, exploration)
    return new_positions


def update_sine_cosine(
    positions: FloatArray,
    best_position: FloatArray,
    iteration: int,
    iteration_count: int,
    rng: Generator,
) -> FloatArray:
    """Apply one step of the Sine Cosine Algorithm (SCA).

    Its t counts from 0, or the last iteration would not move. The algorithm is biased toward the
    origin, so the origin is shifted from a corner of the hypercube to its center.
    """
    r1 = _SCA_AMPLITUDE * (1 - (iteration - 1) / iteration_count)
    r2, r3, r4 = rng.random((3, *positions.shape))
    wave = np.where(r4 < 0.5, np.sin(2 * np.pi * r2), np.cos(2 * np.pi * r2))
    new_positions: FloatArray = positions + r1 * wave * np.abs(
        2 * r3 * (best_position - 0.5) - (positions - 0.5)
    )
    return new_positions


def update_random(
    positions: FloatArray,
    best_position: FloatArray,
    iteration: int,
    iteration_count: int,
    rng: Generator,
) -> FloatArray:
    """Draw new uniform positions, as in random search."""
    return rng.random(positions.shape)


def maximize_objective(
    update_rule: UpdateRule,
    objective: Callable[[FloatArray], float],
    dimensions: int,
    population_size: int,
    iteration_count: int,
    seed: int,
) -> Iterator[ScoredPosition]:
    """Search the unit hypercube by `update_rule`, yielding each evaluation of `objective` at once.

    The caller can therefore report progress and stop early. For a given `seed`, every rule starts
    from the same population and makes `population_size * (1 + iteration_count)` evaluations.
    """
    rng = np.random.default_rng(seed)
    positions: FloatArray = rng.random((population_size, dimensions))
    best = ScoredPosition(0, positions[0], -np.inf)
    for iteration in range(iteration_count + 1):
        if iteration:
            positions = update_rule(positions, best.position, iteration, iteration_count, rng)
            positions = positions.clip(0, 1)
        for position in positions:
            yield (evaluation := ScoredPosition(iteration, position, objective(position)))
            best = evaluation if evaluation.score > best.score else best


def run_search[T](
    run: TrainingRun, search: SearchHistory, trials: Iterable[tuple[SearchTrial, T]]
) -> T:
    """Record `trials` until they or the time budget run out, and return the best one's result.

    The first trial always runs, even if the budget is already exhausted.
    """
    previous_searches = run.history.searches
    run.progress.start_stage(search.title, search.planned)
    for trial, result in trials:
        search = replace(search, attempts=(*search.attempts, trial))
        if search.best_index == len(search.attempts) - 1:
            best_result = result
        run.progress.advance()
        run.update_history(searches=(*previous_searches, search))
        if len(search.attempts) < search.planned and run.check_deadline():
            break
    return best_result


class NetworkSearch[N]:
    """A hyperparameter search that trains one network per trial."""

    def __init__(
        self, run: TrainingRun, train: Callable[[Hyperparameters], tuple[N, EpochMetrics]]
    ) -> None:
        self._run, self._train = run, train

    def run_trial(self, hyperparameters: Hyperparameters) -> float:
        """Train a network with `hyperparameters`, and return its validation accuracy."""
        network, epoch = self._train(hyperparameters)
        self._last_trial = hyperparameters, network, self._run.history
        return epoch.validation_accuracy

    def select_best(
        self, title: str, trial_count: int, evaluations: Iterable[tuple[int, float]]
    ) -> tuple[Hyperparameters, N]:
        """Run the search, and return the best hyperparameters with their network.

        `evaluations` must be lazy: it calls `run_trial`, then yields that trial's round and score.
        """

        def iter_trials() -> Iterable[
            tuple[SearchTrial, tuple[Hyperparameters, N, TrainingHistory]]
        ]:
            for iteration, score in evaluations:
                yield (
                    SearchTrial(iteration, dataclass_to_dict(self._last_trial[0]), score),
                    self._last_trial,
                )

        search = SearchHistory(title, self._run.history.measure, trial_count)
        hyperparameters, network, best_history = run_search(self._run, search, iter_trials())
        self._run.update_history(epochs=best_history.epochs, kept_epoch=best_history.kept_epoch)
        return hyperparameters, network
