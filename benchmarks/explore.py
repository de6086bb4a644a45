"""Benchmark interval coverage, topic search against plain gensim, and charts on a large project."""

import json
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np

from benchmarks.datasets import LABEL_NAMES, iter_csv_rows, read_pairs, write_csv
from benchmarks.files import generate_project, measure_command
from benchmarks.harness import BenchmarkConfig, Measurement, measure_seconds
from tsa_desktop import Plan, Project, Scope, TopicSettings, TweetFilter, View
from tsa_desktop.analysis.correction import ShareEstimator, WeightedSample
from tsa_desktop.analysis.facets import get_prediction_columns
from tsa_desktop.analysis.query import ScopedQuery
from tsa_desktop.analysis.topics.corpus import build_corpus
from tsa_desktop.domain.comparisons import ChartStyle
from tsa_desktop.domain.topics import DEFAULT_TOPIC_COUNTS
from tsa_desktop.ml.arrays import FloatArray, IntArray

LARGE_TWEET_COUNT = 853_000

_SIMULATION_COUNT = 2000
_ROUND_COUNT = 100
_TRAINING_SIZE = 10_000
_VIEWS = {
    "shares": View(),
    "shares by week": View(by="week"),
    "shares by topic": View(by="topic"),
    "shares by keyword group": View(by="places"),
    "shares by a field": View(by="likes"),
    "topics by week": View(of="topic", by="week"),
    "volume by day": View("volume", "sentiment", "day"),
    "hashtags": View("hashtags"),
    "distinctive words": View("distinctive", within=(("sentiment", "negative"),)),
    "a topic's words": View("topic-words", within=(("topic", "1"),)),
    "word cloud": View("cloud"),
    "word cloud before cleaning": View("raw-cloud"),
}
_SCOPES = (
    Scope(TweetFilter(search="online")),
    Scope(TweetFilter(since="2020-02-01")),
    Scope(TweetFilter(min_confidence=0.3)),
    Scope(TweetFilter(search="school", until="2020-10-31")),
    Scope(distinct=True),
)


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Yield the coverage, topic search and large-project measurements."""
    yield from measure_interval_coverage(config)
    if not config.quick:
        yield from compare_with_gensim(config)
    yield from measure_large_project(config, 50_000 if config.quick else LARGE_TWEET_COUNT)


def _label_random_sample(project: Project, plan: Plan, get_label: Callable[[str], str]) -> None:
    """Create a round from `plan`, and import `get_label(tweet_id)` as each tweet's label."""
    with TemporaryDirectory() as directory:
        with Project.open(project.hand_out(plan, directory).shares[0].files[0]) as packet:
            tweets = [row.tweet for row in packet.tweets(limit=plan.size or 0).rows]
        rows = [(tweet.id, tweet.text, get_label(tweet.id)) for tweet in tweets]
        project.import_files(
            write_csv(Path(directory, "A.csv"), ["id", "text", "A"], rows), label="A"
        )


def measure_interval_coverage(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Measure how often the 95% intervals contain the true shares of semeval5-test.

    The models were trained on tweets from another year and on other subjects.
    """
    directory = config.data_directory / "sentiment"
    path = config.work_directory / "population.tsa"
    rows = list(iter_csv_rows(directory / "semeval5-test.csv"))
    true_shares = np.eye(5)[[LABEL_NAMES.index(row["label"]) for row in rows]]
    pairs = random.Random(0).sample(read_pairs(directory / "semeval5-train.csv"), _TRAINING_SIZE)
    with Project.create(config.work_directory / "training.tsa") as training_project:
        training_project.import_files(
            write_csv(config.work_directory / "training.csv", ["text", "label"], pairs),
            label="label",
        )
        model_path = training_project.export_model(
            training_project.train(method="tfidf").name, config.work_directory / "tfidf.tsamodel"
        )
    with Project.create(path) as project:
        unlabelled_rows = [(row["id"], row["text"], row["topic"]) for row in rows]
        project.import_files(
            write_csv(
                config.work_directory / "population.csv", ["id", "text", "subject"], unlabelled_rows
            )
        )
        for model_name in (project.import_model(model_path).name, "starter"):
            project.predict(model=model_name)
            predicted_labels, confidence = get_prediction_columns(
                ScopedQuery(project._store, Scope()), project.task(), project.model().id
            )
            raw_shares = np.bincount(predicted_labels[1:], minlength=5)[:5] / len(rows)
            max_error = 100 * np.abs(raw_shares - true_shares.mean(axis=0)).max()
            yield Measurement(f"{model_name}: largest error of a raw share", max_error, "points")
            for sample_size in (100, 300, 1000):
                yield from _simulate_samples(
                    f"{model_name}, {sample_size:,} labels",
                    true_shares,
                    predicted_labels[1:],
                    confidence[1:],
                    sample_size,
                )
        # Simulate retweets: most texts occur once, and a few occur hundreds of times.
        duplicate_counts = np.random.default_rng(0).zipf(2.2, len(rows)).clip(max=500)
        yield from _simulate_samples(
            "starter, 300 labels, duplicates",
            true_shares,
            predicted_labels[1:],
            confidence[1:],
            300,
            duplicate_counts,
        )
    yield from _measure_stratified_rounds(
        path, {row["id"]: row["label"] for row in rows}, true_shares.mean(axis=0)
    )


def _simulate_samples(
    name: str,
    true_shares: FloatArray,
    predicted_labels: IntArray,
    confidence: IntArray,
    sample_size: int,
    duplicate_counts: IntArray | None = None,
) -> Iterator[Measurement]:
    rng = np.random.default_rng(0)
    text_rows = np.arange(len(true_shares))
    if duplicate_counts is None:
        duplicate_counts = np.ones(len(true_shares), dtype=int)
    population_shares = duplicate_counts @ true_shares / duplicate_counts.sum()
    intervals = []
    baseline_intervals = []
    for _ in range(_SIMULATION_COUNT):
        sample_rows = rng.choice(len(true_shares), sample_size, replace=False)
        sample = WeightedSample(
            sample_rows,
            true_shares[sample_rows],
            np.full(sample_size, len(true_shares) / sample_size),
            sample_rows >= 0,
        )
        for bounds, predictions in (
            (intervals, predicted_labels),
            (baseline_intervals, np.full(len(true_shares), -1)),
        ):
            estimate = ShareEstimator(
                sample, predictions, (predictions >= 0) * confidence / 1000
            ).estimate_shares(text_rows, duplicate_counts)
            bounds.append((estimate.low, estimate.high))
    yield from _summarize_coverage(
        name, np.array(intervals), population_shares, np.array(baseline_intervals)
    )


def _summarize_coverage(
    name: str,
    intervals: FloatArray,
    population_shares: FloatArray,
    baseline_intervals: FloatArray | None = None,
) -> Iterator[Measurement]:
    coverage = 100 * (
        (intervals[:, 0] <= population_shares) & (population_shares <= intervals[:, 1])
    ).mean(axis=0)
    yield Measurement(f"{name}: interval coverage", coverage.mean(), "%", min_value=93)
    yield Measurement("  worst label", coverage.min(), "%")
    if baseline_intervals is not None:
        width, baseline_width = (
            100 * np.diff(bounds, axis=1).mean() for bounds in (intervals, baseline_intervals)
        )
        yield Measurement(
            "  mean width",
            width,
            "points",
            max_value=baseline_width,
            baseline=baseline_width,
            baseline_name="labels alone",
        )


def _measure_stratified_rounds(
    path: Path, labels: dict[str, str], population_shares: FloatArray
) -> Iterator[Measurement]:
    intervals = []
    for seed in range(_ROUND_COUNT):
        with Project.open(shutil.copy(path, path.with_name("sampled.tsa"))) as project:
            plan = Plan(("A",), size=300, stratify="subject", seed=seed)
            _label_random_sample(project, plan, labels.__getitem__)
            intervals.append(
                np.array([(point.low, point.high) for point in project.chart(View()).points]).T
            )
    yield from _summarize_coverage(
        "starter, stratified rounds of 300", np.array(intervals), population_shares
    )


def _time_call[T](action: Callable[[], T]) -> tuple[T, float, float]:
    """Return the result of `action`, the wall time, and the CPU time including child processes."""
    start_time = perf_counter()
    start_cpu_time = sum(os.times()[:4])
    return action(), perf_counter() - start_time, sum(os.times()[:4]) - start_cpu_time


def compare_with_gensim(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Compare the time and coherence of topic search with a plain gensim script.

    The script gets the cleaned texts untimed, and gensim scores both results on those texts.
    """
    from gensim.corpora import Dictionary
    from gensim.models import CoherenceModel, LdaMulticore

    with Project.create(config.work_directory / "elearning.tsa") as project:
        project.import_files(config.data_directory / "corpora" / "elearning.csv.gz")
        run, elapsed, cpu_time = _time_call(project.find_topics)
        corpus = build_corpus(
            ScopedQuery(project._store, Scope()), TopicSettings(), project.stop_words()
        )
    counts = corpus.counts
    texts = [
        [
            corpus.terms[term]
            for term in np.repeat(counts.indices[start:end], counts.data[start:end].astype(int))
        ]
        for start, end in zip(counts.indptr, counts.indptr[1:], strict=False)
    ]
    dictionary = Dictionary(texts)
    bow_corpus = [dictionary.doc2bow(text) for text in texts]
    build_coherence_model = partial(
        CoherenceModel, texts=texts, dictionary=dictionary, coherence="c_v"
    )

    def fit_baseline(topic_count: int) -> float:
        model = LdaMulticore(bow_corpus, topic_count, dictionary, random_state=0)
        return float(build_coherence_model(model=model).get_coherence())

    baseline_coherence, baseline_elapsed, baseline_cpu_time = _time_call(
        lambda: max(map(fit_baseline, DEFAULT_TOPIC_COUNTS))
    )
    baseline_name = "LdaMulticore and CoherenceModel"
    yield Measurement(
        "elearning: topics",
        elapsed,
        max_value=baseline_elapsed / 2,
        baseline=baseline_elapsed,
        baseline_name=baseline_name,
    )
    yield Measurement(
        "  CPU time", cpu_time, baseline=baseline_cpu_time, baseline_name=baseline_name
    )
    coherence = build_coherence_model(
        topics=[list(topic.words) for topic in run.topics]
    ).get_coherence()
    title = f"  coherence of the {len(run.topics)} topics kept"
    yield Measurement(
        title,
        coherence,
        "C_v",
        min_value=baseline_coherence,
        baseline=baseline_coherence,
        baseline_name="the best gensim model",
    )


def measure_large_project(config: BenchmarkConfig, tweet_count: int) -> Iterator[Measurement]:
    """Measure topic search and chart rendering on a project of `tweet_count` tweets."""
    path = Path(
        shutil.copy(generate_project(config, tweet_count), config.work_directory / "explored.tsa")
    )
    (elapsed, peak_mib), _, cpu_time = _time_call(lambda: measure_command("topics", path))
    yield Measurement(
        f"{tweet_count:,} tweets: topics, including word counting", elapsed, max_value=600
    )
    yield Measurement("  CPU time", cpu_time)
    if peak_mib:
        yield Measurement("  peak memory", peak_mib, "MiB", max_value=2048)
    with Project.open(path) as project:
        project.predict(model="starter-quick")
        # Arbitrary labels suffice, because only the correction time is measured.
        _label_random_sample(
            project, Plan(("A",), size=5000), lambda tweet_id: LABEL_NAMES[int(tweet_id) % 5]
        )
        project.set_groups("places", {"School": "school*", "Home": "home, #stayhome", "US": "usa"})
    yield from measure_chart_rendering(path)
    yield from measure_explore_page(path)


def measure_explore_page(path: Path) -> Iterator[Measurement]:
    """Measure the Explore page on the project at `path`, in a subprocess."""
    command = [sys.executable, "-m", "benchmarks.explore_driver", str(path)]
    for line in subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines():
        name, value, unit, max_value = json.loads(line)
        yield Measurement(f"window: {name}", value, unit, max_value=max_value)


def measure_chart_rendering(path: Path) -> Iterator[Measurement]:
    """Time each chart as the window's worker produces it: open, count, draw and encode."""

    def time_chart(view: View, scope: Scope) -> tuple[float, float]:
        start_time = perf_counter()
        start_cpu_time = process_time()
        with Project.open(path) as project:
            project.draw_chart(view, scope, ChartStyle(10.5, 3.6, 88))
        return perf_counter() - start_time, process_time() - start_cpu_time

    with Project.open(path) as project:
        yield Measurement("opening the page", measure_seconds(project.outlook))
    for index, (name, view) in enumerate(_VIEWS.items()):
        yield Measurement(f"{name}: first drawing", time_chart(view, Scope())[0])
        # Trailing spaces make each filter unique, so that no cached selection is reused.
        scopes = [
            replace(
                base_scope,
                where=replace(base_scope.where, search=base_scope.where.search + " " * index),
            )
            for base_scope in _SCOPES
        ]
        elapsed, cpu_time = np.max([time_chart(view, scope) for scope in scopes], axis=0)
        title = f"  slowest of {len(scopes)} changes of filter"
        yield Measurement(
            title, elapsed, max_value=0.5, baseline=cpu_time, baseline_name="its CPU time"
        )
