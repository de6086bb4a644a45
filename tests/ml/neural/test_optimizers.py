"""Tests of the optimizers on functions with known optima, and of the ELM against other solvers."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from tsa_desktop.domain.neural_settings import Hyperparameters
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.ml.methods.bigru_sco import decode_hyperparameters
from tsa_desktop.ml.methods.cnn_aoa import decode_feature_mask
from tsa_desktop.ml.neural.elm import ElmSamples, compute_elm_scores, fit_elm, solve_output_weights
from tsa_desktop.ml.neural.search import (
    maximize_objective,
    update_arithmetic,
    update_random,
    update_sine_cosine,
)

# Away from the center and the corners, toward which both algorithms are biased.
OPTIMUM = np.array([0.31, 0.72, 0.58])


def score_sphere(position):
    return -np.square(position - OPTIMUM).sum()


def score_rastrigin(position):
    x = 10 * (position - OPTIMUM)
    return -(x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum()


def find_best_position(
    update_rule, objective, dimensions=3, population_size=20, iteration_count=100, seed=0
):
    return max(
        maximize_objective(
            update_rule, objective, dimensions, population_size, iteration_count, seed
        ),
        key=lambda evaluation: evaluation.score,
    )


@pytest.mark.parametrize("update_rule", [update_arithmetic, update_sine_cosine])
def test_optimizer_finds_sphere_optimum(update_rule):
    assert find_best_position(update_rule, score_sphere).position == pytest.approx(
        OPTIMUM, abs=0.03
    )


@pytest.mark.parametrize("update_rule", [update_arithmetic, update_sine_cosine])
def test_optimizer_beats_random_search_on_rastrigin(update_rule):
    optimizer_score, random_score = (
        np.mean([find_best_position(rule, score_rastrigin, seed=seed).score for seed in range(5)])
        for rule in (update_rule, update_random)
    )
    assert random_score < optimizer_score <= 0


def test_arithmetic_optimizer_recovers_feature_mask():
    expected_mask = np.arange(12) % 3 == 0
    best = find_best_position(
        update_arithmetic,
        lambda position: (decode_feature_mask(position) == expected_mask).sum(),
        12,
        20,
        30,
    )
    assert decode_feature_mask(best.position).tolist() == expected_mask.tolist()
    assert decode_feature_mask(np.array([0.1, 0.4, 0.2])).tolist() == [False, True, False]


class StubGenerator:
    """A stub random generator that returns fixed values for an update rule's three draws."""

    def __init__(self, *values):
        self.values = values

    def random(self, shape):
        return np.reshape(self.values, shape)


@pytest.mark.parametrize(
    ("draws", "expected"),
    [((0.9, 0.1, 0), 0.4), ((0.9, 0.9, 0), 0.1), ((0.1, 0, 0.1), 0.15), ((0.1, 0, 0.9), 0.65)],
    ids=["divide", "multiply", "subtract", "add"],
)
def test_arithmetic_update_matches_equations_3_and_4(draws, expected):
    """In iteration 1 of 32, MOP is 1 - (1/32)^(1/5) = 0.5, and MOA is 0.22."""
    new_positions = update_arithmetic(
        np.array([[0.9]]), np.array([0.4]), 1, 32, StubGenerator(*draws)
    )
    assert new_positions.item() == pytest.approx(expected)


@pytest.mark.parametrize(("draws", "expected"), [((0.25, 0.5, 0), 0.9), ((0.5, 0.875, 0.9), 0.2)])
def test_sine_cosine_update_matches_equations_8_to_10(draws, expected):
    """At the halfway iteration r1 is 1.

    Relative to the center, the results are 0.2 + sin(π/2) |0.4 - 0.2| and 0.2 + cos(π) |0.7 - 0.2|.
    """
    new_positions = update_sine_cosine(
        np.array([[0.7]]), np.array([0.9]), 6, 10, StubGenerator(*draws)
    )
    assert new_positions.item() == pytest.approx(expected)


def test_optimizers_share_initial_population_budget_and_bounds():
    runs = [
        np.array(
            [
                evaluation.position
                for evaluation in maximize_objective(update_rule, score_sphere, 3, 4, 5, seed=3)
            ]
        )
        for update_rule in (update_arithmetic, update_sine_cosine, update_random)
    ]
    for positions in runs:
        assert positions.shape == (24, 3)
        assert ((positions >= 0) & (positions <= 1)).all()
        assert (positions[:4] == runs[0][:4]).all()


def test_search_space_bounds_match_documentation():
    assert decode_hyperparameters(np.zeros(4)) == Hyperparameters(0.0005, 32, 16, 0.0)
    assert decode_hyperparameters(np.ones(4)) == Hyperparameters(0.01, 128, 128, 0.6)


def test_unpenalized_output_weights_match_least_squares():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(12_000, 6)), rng.normal(size=(12_000, 3))
    beta = solve_output_weights(
        np.tanh, ElmSamples(features, targets), targets, 1e-12, NULL_PROGRESS
    )
    assert beta == pytest.approx(np.linalg.lstsq(np.tanh(features), targets)[0], abs=1e-9)


def test_weighted_output_weights_match_sklearn_ridge():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(50, 6))
    targets = rng.random((50, 2))
    sample_weights = rng.random(50)
    beta = solve_output_weights(
        np.tanh, ElmSamples(features, targets, sample_weights), targets, 0.1, NULL_PROGRESS
    )
    ridge = Ridge(0.1 * 50, fit_intercept=False).fit(np.tanh(features), targets, sample_weights)
    assert beta == pytest.approx(ridge.coef_.T)


def test_elm_learns_xor():
    features = np.random.default_rng(0).normal(size=(1200, 2))
    same_sign = (features[:, 0] * features[:, 1] > 0).astype(int)
    weights = fit_elm(
        ElmSamples(features[:600], np.eye(2)[same_sign[:600]]), 100, 1e-4, 0, NULL_PROGRESS
    )
    assert (
        compute_elm_scores(features[600:], weights).argmax(axis=1) == same_sign[600:]
    ).mean() > 0.9
