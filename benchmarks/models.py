"""Benchmark training and prediction against a typical scikit-learn notebook."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean
from time import perf_counter
from uuid import uuid4

import numpy as np
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline, make_pipeline
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_union
from sklearn.preprocessing import FunctionTransformer
from textblob import TextBlob
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from benchmarks.active_learning import simulate_active_learning
from benchmarks.datasets import LabelledTexts, read_pairs, write_csv
from benchmarks.harness import BenchmarkConfig, Measurement, measure_seconds
from tsa_desktop import Project
from tsa_desktop.text.language import is_non_english

NOTEBOOK_BASELINE = "notebook"


def write_pairs(config: BenchmarkConfig, pairs: LabelledTexts) -> Path:
    """Write `pairs` to a new CSV file, with their indices as IDs, and return its path."""
    rows = ((index, *pair) for index, pair in enumerate(pairs))
    return write_csv(config.work_directory / f"{uuid4().hex}.csv", ("id", "text", "label"), rows)


def create_project(
    config: BenchmarkConfig, pairs: LabelledTexts, task: str = "sentiment"
) -> Project:
    """Return a new project with `pairs` imported as labels of `task`."""
    project = Project.create(config.work_directory / f"{uuid4().hex}.tsa")
    project.import_files(write_pairs(config, pairs), label="label", task=task)
    return project


def fit_notebook_pipeline(pairs: LabelledTexts) -> Pipeline:
    """Fit word and character TF-IDF, VADER and TextBlob scores, SMOTE and logistic regression."""
    vader = SentimentIntensityAnalyzer()

    def score_lexicons(texts: Sequence[str]) -> np.ndarray:
        return np.array(
            [(vader.polarity_scores(text)["compound"], TextBlob(text).polarity) for text in texts]
        )

    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True),
        FunctionTransformer(score_lexicons),
    )
    pipeline = make_pipeline(features, SMOTE(random_state=0), LogisticRegression(max_iter=1000))
    return pipeline.fit(*zip(*pairs, strict=True))


def compute_pipeline_f1(
    pipeline: Pipeline, test_pairs: LabelledTexts, average: str = "macro"
) -> float:
    """Return the F1 score of `pipeline` on `test_pairs`."""
    texts, labels = zip(*test_pairs, strict=True)
    return float(f1_score(labels, pipeline.predict(texts), average=average))


def iter_datasets(config: BenchmarkConfig) -> Iterator[tuple[str, LabelledTexts, LabelledTexts]]:
    """Yield (name, training pairs, test pairs) for data sets that the starters have not seen."""
    directory = config.data_directory / "sentiment"
    tweets = read_pairs(directory / "vader-tweets.csv")
    random.Random(0).shuffle(tweets)
    yield "vader-tweets", tweets[1200:], tweets[:1200]
    if not config.quick:
        yield (
            "sst5",
            read_pairs(directory / "sst5-train.csv"),
            read_pairs(directory / "sst5-test.csv"),
        )


def measure_speed(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Time training, explanation and prediction."""
    _, pairs, _ = next(iter_datasets(config))
    with create_project(config, pairs) as project:
        yield Measurement("auto, first run on 3,000 tweets", measure_seconds(project.train))
        yield Measurement(
            "auto, again on 3,000 cached tweets", measure_seconds(project.train, 3), max_value=2
        )
        text = pairs[0][0]
        yield Measurement("explain one text", measure_seconds(lambda: project.explain(text), 1))
    # Alter the texts to miss every cache, so that both sides compute everything.
    pairs = [(f"{text} .", label) for text, label in pairs]
    with create_project(config, pairs) as project:
        start_time = perf_counter()
        pipeline = fit_notebook_pipeline(pairs)
        baseline_seconds = perf_counter() - start_time
        elapsed = measure_seconds(lambda: project.train(method="tfidf"))
        yield Measurement(
            "tfidf, train on 3,000 tweets",
            elapsed,
            baseline=baseline_seconds,
            baseline_name=NOTEBOOK_BASELINE,
        )
        project.predict()
        unlabelled_pairs = read_pairs(config.data_directory / "sentiment/semeval3-train.csv")
        if config.quick:
            unlabelled_pairs = unlabelled_pairs[:5000]
        project.import_files(write_pairs(config, unlabelled_pairs))
        estimated_seconds = project.estimate_prediction().seconds
        elapsed = measure_seconds(project.predict)
        baseline_seconds = measure_seconds(
            lambda: pipeline.predict_proba([text for text, _ in unlabelled_pairs])
        )
        name = f"tfidf, predict and store {len(unlabelled_pairs):,} tweets"
        yield Measurement(name, elapsed, baseline=baseline_seconds, baseline_name=NOTEBOOK_BASELINE)
        yield Measurement(
            "  estimated time", estimated_seconds, baseline=elapsed, baseline_name="actual time"
        )


def measure_semeval(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Train on all of semeval5-train, and evaluate on semeval5-test."""
    pairs = read_pairs(config.data_directory / "sentiment/semeval5-train.csv")
    test_path = config.data_directory / "sentiment/semeval5-test.csv"
    baselines = {
        "tfidf": (
            compute_pipeline_f1(fit_notebook_pipeline(pairs), read_pairs(test_path)),
            NOTEBOOK_BASELINE,
        )
    }
    with create_project(config, pairs) as project:
        baselines["auto"] = project.evaluate(test_path).macro_f1, "starter"
        for method, (baseline, baseline_name) in baselines.items():
            elapsed = measure_seconds(lambda method=method: project.train(method=method))
            evaluation = project.evaluate(test_path)
            name = f"{method}, semeval5"
            yield Measurement(f"{name}: train on 30,432 tweets", elapsed)
            yield Measurement(
                f"{name}: macro F1",
                evaluation.macro_f1,
                "",
                min_value=0.4,
                baseline=baseline,
                baseline_name=baseline_name,
            )
            yield Measurement(f"{name}: macro MAE", evaluation.macro_mae, "", max_value=0.65)


def measure_constraint(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Train and evaluate veracity models on the Constraint data set."""
    pairs = read_pairs(config.data_directory / "veracity/constraint-train.csv")
    test_path = config.data_directory / "veracity/constraint-test.csv"
    baseline = compute_pipeline_f1(fit_notebook_pipeline(pairs), read_pairs(test_path), "weighted")
    with create_project(config, pairs, "veracity") as project:
        for method in ("tfidf", "auto"):
            project.train("veracity", method=method)
            f1 = project.evaluate(test_path, task="veracity").weighted_f1
            yield Measurement(
                f"{method}, Constraint: weighted F1",
                f1,
                "",
                min_value=0.95,
                baseline=baseline,
                baseline_name=NOTEBOOK_BASELINE,
            )


def measure_learning_curves(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Measure the macro F1 by number of labels, as the mean of five samples (two in a quick run).

    The label count includes the fifth that training holds out.
    """
    for name, pool, test_pairs in iter_datasets(config):
        path = write_pairs(config, test_pairs)
        samples = [
            random.Random(seed).sample(pool, 3000) for seed in range(2 if config.quick else 5)
        ]
        baseline_f1 = mean(
            compute_pipeline_f1(fit_notebook_pipeline(sample), test_pairs) for sample in samples[:2]
        )
        with create_project(config, test_pairs) as project:
            yield Measurement(f"{name}, starter: macro F1", project.evaluate(path).macro_f1, "")
        for label_count in (300,) if config.quick else (30, 100, 300, 1000, 3000):
            for method in ("auto", "tfidf"):
                f1_scores = []
                for sample in samples:
                    with create_project(config, sample[:label_count]) as project:
                        project.train(method=method)
                        f1_scores.append(project.evaluate(path).macro_f1)
                target = round(baseline_f1, 3) if (method, label_count) == ("auto", 300) else None
                title = f"{name}, {method} with {label_count:,} labels: macro F1"
                yield Measurement(
                    title,
                    mean(f1_scores),
                    "",
                    min_value=target,
                    baseline=baseline_f1,
                    baseline_name="notebook with 3,000",
                )
        yield Measurement(
            f"{name}, auto with 300 labels: calibration error",
            _compute_calibration_error(config, pool, test_pairs),
            "",
        )


def _compute_calibration_error(
    config: BenchmarkConfig, pool: LabelledTexts, test_pairs: LabelledTexts
) -> float:
    """Return the mean gap between confidence and accuracy, over ten bins of equal size."""
    with create_project(config, random.Random(0).sample(pool, 300)) as project:
        project.train()
        project.import_files(write_pairs(config, test_pairs))
        project.predict()
        outcomes = [
            row.outcomes["sentiment"] for row in project.tweets(offset=300, limit=9999).rows
        ]
    gaps = sorted(
        (outcome.confidence, outcome.confidence - (outcome.predicted == label))
        for outcome, (_, label) in zip(outcomes, test_pairs, strict=True)
        if outcome.confidence is not None
    )
    return float(
        np.mean([abs(bin_gaps[:, 1].mean()) for bin_gaps in np.array_split(np.array(gaps), 10)])
    )


def measure_label_error_detection(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Replace every twentieth label at random, and measure how well `second_look` finds those."""
    _, pool, _ = next(iter_datasets(config))
    rng = random.Random(0)
    label_names = sorted({label for _, label in pool})
    pairs = [
        (
            text,
            rng.choice([name for name in label_names if name != label])
            if index % 20 == 0
            else label,
        )
        for index, (text, label) in enumerate(pool)
    ]
    with create_project(config, pairs) as project:
        is_corrupted = [
            int(suspected_error.id) % 20 == 0 for suspected_error in project.second_look()
        ]
    yield Measurement("second look: precision", 100 * mean(is_corrupted), "%")
    yield Measurement("second look: recall", 100 * sum(is_corrupted) * 20 / len(pool), "%")


def measure_language_detection(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Measure the share of English and of French tweets that are flagged as not English."""
    from python_calamine import CalamineWorkbook

    english = [
        text for text, _ in read_pairs(config.data_directory / "sentiment/tweeteval-test.csv")
    ]
    workbook = CalamineWorkbook.from_path(config.data_directory / "formats/french.xlsx")
    sheet = workbook.get_sheet_by_index(0)
    french = [row[0] for row in sheet.to_python()[1:]]
    false_positive_rate = 100 * mean(map(is_non_english, english))
    yield Measurement(
        "English tweets marked as not English", false_positive_rate, "%", max_value=0.2
    )
    yield Measurement(
        "French tweets marked as not English", 100 * mean(map(is_non_english, french)), "%"
    )


def measure_active_learning(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Simulate active learning on each data set."""
    for name, pool, test_pairs in iter_datasets(config):
        yield from simulate_active_learning(
            name, pool, test_pairs, run_count=1 if config.quick else 5
        )


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Yield the measurements of every experiment. A quick run skips the large data sets."""
    experiments = (
        measure_speed,
        measure_language_detection,
        measure_label_error_detection,
        measure_learning_curves,
        measure_active_learning,
    )
    for experiment in (
        experiments if config.quick else (*experiments, measure_constraint, measure_semeval)
    ):
        yield from experiment(config)
