"""Benchmark agreement and freezing on 7 x 60,000 votes, and Dawid-Skene on crowd data sets."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import combinations
from time import sleep

import krippendorff
import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from benchmarks.datasets import LABEL_NAMES, write_csv
from benchmarks.harness import BenchmarkConfig, Measurement, measure_seconds, run_tsa
from tsa_desktop import Project

CROWD_FILES = ("crowd-cf", "crowd-cf-amt", "crowd-sp-amt")


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Yield the speed measurements, and the accuracy on each crowd data set."""
    yield from _measure_large_project(config, 6_000 if config.quick else 60_000)
    for name in CROWD_FILES:
        yield from _measure_crowd_accuracy(config, name)


def _measure_large_project(config: BenchmarkConfig, tweet_count: int) -> Iterator[Measurement]:
    """Time the gold set operations on rows of seven-raters.csv, sampled with replacement."""
    real_votes = pd.read_csv(config.data_directory / "votes" / "seven-raters.csv")
    rows = (
        real_votes.pivot(index="id", columns="annotator", values="label")
        .map(LABEL_NAMES.index)
        .to_numpy()
    )
    vote_matrix = np.random.default_rng(0).choice(rows, tweet_count)
    annotators = [f"rater{number}" for number in range(1, 8)]
    source = write_csv(
        config.work_directory / "gold-votes.csv",
        ["id", "text", *annotators],
        (
            [tweet_id, f"tweet {tweet_id}", *(LABEL_NAMES[vote] for vote in votes)]
            for tweet_id, votes in enumerate(vote_matrix)
        ),
    )
    size_text = f"7 x {tweet_count:,} votes"
    with Project.create(config.work_directory / "gold.tsa") as project:
        project.import_files(source, label=annotators)
        yield Measurement(
            f"Agreement, {size_text}, from the file",
            measure_seconds(project.agreement, repeat_count=3),
            max_value=1,
            baseline=measure_seconds(
                lambda: _compute_baseline_agreement(vote_matrix), repeat_count=3
            ),
            baseline_name="krippendorff, statsmodels and scikit-learn, from memory",
        )
        command_seconds = measure_seconds(
            lambda: run_tsa("agreement", project.path), repeat_count=3
        )
        yield Measurement(
            f"tsa agreement, {size_text}, start-up included", command_seconds, max_value=1
        )
        yield Measurement(
            f"Metrics per annotator, {size_text}", measure_seconds(project.annotator_figures)
        )
        yield Measurement(f"Rulings queue, {size_text}", measure_seconds(project.ruling_queue))
        yield Measurement(
            f"Preview of four rules, {size_text}", measure_seconds(project.preview_rules)
        )
        yield Measurement(f"Freezing, {size_text}", measure_seconds(project.freeze))
        yield Measurement(
            f"Leaving an annotator out, {size_text}",
            measure_seconds(lambda: project.leave_out("rater7")),
        )
        yield Measurement(
            "Slowest vote while freezing",
            _measure_max_vote_latency(project, lambda: run_tsa("gold", project.path), "Ana"),
            "ms",
            max_value=50,
            baseline=_measure_max_vote_latency(project, lambda: sleep(2), "Ben"),
            baseline_name="with no job",
        )


def _compute_baseline_agreement(vote_matrix: np.ndarray) -> None:
    """Compute α without an interval, Fleiss' κ, and Cohen's κ for all 21 annotator pairs."""
    counts, _ = aggregate_raters(vote_matrix)
    krippendorff.alpha(value_counts=counts, level_of_measurement="ordinal")
    fleiss_kappa(counts)
    for first, second in combinations(vote_matrix.T, 2):
        cohen_kappa_score(first, second, weights="quadratic")


def _measure_max_vote_latency(project: Project, job: Callable[[], object], annotator: str) -> float:
    """Vote repeatedly while `job` runs, and return the highest latency in milliseconds."""
    latencies = []
    with ThreadPoolExecutor() as pool:
        future = pool.submit(job)
        while not future.done():
            latencies.append(
                measure_seconds(
                    lambda: project.vote(str(len(latencies)), "neutral", annotator=annotator)
                )
            )
            sleep(0.02)
        future.result()
    return 1000 * max(latencies)


def _measure_crowd_accuracy(config: BenchmarkConfig, name: str) -> Iterator[Measurement]:
    source = config.data_directory / "votes" / f"{name}.csv"
    votes = pd.read_csv(source, dtype=str)
    true_labels = votes.groupby("id")["truth"].first()
    with Project.create(config.work_directory / f"{name}.tsa") as project:
        project.add_task("crowd", sorted(set(votes["label"])))
        project.import_files(source, label="label", annotator="annotator", task="crowd")
        labels_by_rule = {
            rule: pd.Series(project.gold_labels(project.freeze(task="crowd", rule=rule).name))
            for rule in ("plurality", "dawid-skene")
        }
    for rule, gold_labels in labels_by_rule.items():
        accuracy = (gold_labels.reindex(true_labels.index) == true_labels).mean()
        yield Measurement(f"{name}: {rule} equals the expert (a tie is a miss)", accuracy, "share")
    if find_spec("crowdkit"):
        from crowdkit.aggregation import DawidSkene

        crowdkit_labels = DawidSkene().fit_predict(
            votes.rename(columns={"id": "task", "annotator": "worker"})
        )
        agreement = (
            labels_by_rule["dawid-skene"].reindex(crowdkit_labels.index) == crowdkit_labels
        ).mean()
        yield Measurement(f"{name}: dawid-skene equals crowd-kit", agreement, "share", min_value=1)
