"""Simulate active learning, and compare it with labelling in random order."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.datasets import LabelledTexts
from benchmarks.harness import Measurement
from tsa_desktop.domain.methods import AutoSettings
from tsa_desktop.domain.tasks import load_built_in_tasks
from tsa_desktop.domain.votes import SelectionMethod
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.ml.dataset import Dataset, ProjectDataset
from tsa_desktop.ml.methods import auto
from tsa_desktop.ml.metrics import Evaluator
from tsa_desktop.ml.predictor import Predictor
from tsa_desktop.ml.splits import select_test_rows
from tsa_desktop.modeling.prediction import RANDOM_SAMPLE_INTERVAL, rank_by_strategy
from tsa_desktop.text.duplicates import compute_duplicate_key

ROUND_COUNT = 4
LABELS_PER_ROUND = 150
STRATEGIES = (SelectionMethod.UNSURE, SelectionMethod.RARE)
TASK = load_built_in_tasks()[0]


def simulate_active_learning(
    dataset_name: str, pool: LabelledTexts, test_pairs: LabelledTexts, run_count: int
) -> Iterator[Measurement]:
    """Yield each strategy's results on `test_pairs`, averaged over `run_count` seeds.

    The first round is drawn at random from `pool`. In later rounds a retrained model selects all
    but a random fraction.
    """
    results = {
        strategy: np.mean(
            [
                _simulate_run(_build_dataset(pool), _build_dataset(test_pairs), strategy, seed)
                for seed in range(run_count)
            ],
            0,
        )
        for strategy in (SelectionMethod.RANDOM, *STRATEGIES)
    }
    label_count = ROUND_COUNT * LABELS_PER_ROUND
    for strategy in STRATEGIES:
        for index, metric_name in enumerate(("macro F1", "labels of the rarest class")):
            yield Measurement(
                f"{dataset_name}, {label_count} labels, {strategy} first: {metric_name}",
                results[strategy][index],
                "",
                baseline=results[SelectionMethod.RANDOM][index],
                baseline_name="random order",
            )


def _build_dataset(pairs: LabelledTexts) -> Dataset:
    texts = [text for text, _ in pairs]
    labels = np.array([TASK.label_names.index(label) for _, label in pairs])
    return Dataset(TASK, texts, labels, np.array([compute_duplicate_key(text) for text in texts]))


def _simulate_run(
    pool: Dataset, test_set: Dataset, strategy: SelectionMethod, seed: int
) -> tuple[float, int]:
    """Return the final macro F1 on `test_set` and the number of labels of the rarest class."""
    rng = np.random.default_rng(seed)
    method_by_row: dict[int, SelectionMethod] = {}
    for _ in range(ROUND_COUNT):
        unlabelled_rows = rng.permutation(
            [row for row in range(len(pool)) if row not in method_by_row]
        )
        random_count = (
            LABELS_PER_ROUND // RANDOM_SAMPLE_INTERVAL
            if method_by_row and strategy in STRATEGIES
            else LABELS_PER_ROUND
        )
        if random_count < LABELS_PER_ROUND:
            candidate_rows = unlabelled_rows[random_count:][:3000]
            predictions = _fit_predictor(pool, method_by_row).predict(
                [pool.texts[row] for row in candidate_rows]
            )
            order = rank_by_strategy(predictions.probabilities, strategy)
            selected_rows = candidate_rows[order[: LABELS_PER_ROUND - random_count]]
            method_by_row |= dict.fromkeys(selected_rows, strategy)
        method_by_row |= dict.fromkeys(unlabelled_rows[:random_count], SelectionMethod.RANDOM)
    predictions = _fit_predictor(pool, method_by_row).predict(test_set.texts)
    f1, _ = Evaluator(TASK, collapse_to_three=False).compute_primary_metrics(
        test_set.labels, predictions.labels
    )
    return f1, int((pool.labels[list(method_by_row)] == pool.class_counts.argmin()).sum())


def _fit_predictor(pool: Dataset, method_by_row: dict[int, SelectionMethod]) -> Predictor:
    """Fit the default method on the labelled rows, holding out the test rows as training does."""
    rows = np.array(sorted(method_by_row))
    dataset = pool.select_rows(np.isin(np.arange(len(pool)), rows))
    project_dataset = ProjectDataset(
        dataset, rows, [method_by_row[row] for row in rows], np.zeros(len(rows), bool)
    )
    dataset = replace(
        dataset, model_selected_keys=tuple(dataset.duplicate_keys[~project_dataset.unbiased_mask])
    )
    fit_result = auto.fit(
        dataset.select_rows(~select_test_rows(project_dataset, 0)), AutoSettings(), 0, NULL_PROGRESS
    )
    return auto.load_predictor(fit_result.weights, TASK, AutoSettings())
