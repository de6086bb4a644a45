"""Benchmark the classical methods in their papers' settings, on human labels, and for memory.

Each experiment runs in its own process, to isolate its time and memory. Together they take about 30
minutes of CPU time. If TSA_RESULTS names a directory, each result is cached there, so that an
interrupted run can resume.
"""

import json
import os
import random
import resource
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from multiprocessing import get_context
from pathlib import Path
from time import process_time
from typing import Any
from uuid import uuid4

import numpy as np

from benchmarks.datasets import LabelledTexts, iter_csv_rows, read_pairs, write_csv
from benchmarks.harness import BenchmarkConfig, Measurement
from tsa_desktop import Project, Split
from tsa_desktop.domain.comparisons import BASELINE_KIND
from tsa_desktop.domain.methods import METHODS, ClassifierSettings, StackSettings, Word2vecSettings
from tsa_desktop.text.duplicates import compute_duplicate_key

CLASSIFIER_METHODS = [
    name
    for name, method in METHODS.items()
    if issubclass(method.settings_class, ClassifierSettings)
]
PAPER_BASELINE = "the paper"
STACK_TWEET_COUNT = 27_810
HUMAN_LABEL_COUNT = 5000
LARGE_TWEET_COUNT = 60_000
METHOD_GROUPS = {
    "classifiers": [
        "tfidf",
        *CLASSIFIER_METHODS,
        "logistic:balancing=weights",
        "logistic:balancing=none",
    ],
    "stack": ["stack"],
    "word2vec": ["word2vec"],
    "features": [
        f"logistic:features={features}" for features in ("counts", "cbow", "skip-gram", "fasttext")
    ],
    "encoder": ["auto", "logistic:features=encoder"],
}
PAPER_STACK_F1 = {
    "naive-bayes": 0.7134,
    "logistic": 0.8238,
    "tree": 0.8896,
    "forest": 0.8817,
    "adaboost": 0.8446,
    "boosting": 0.8905,
    "xgboost": 0.8757,
}
PAPER_WORD2VEC_ACCURACY = {
    "naive-bayes": 0.8177,
    "tree": 0.9455,
    "knn": 0.8943,
    "logistic": 0.8744,
    "forest": 0.9610,
}


def load_covid_texts(config: BenchmarkConfig, text_count: int) -> list[str]:
    """Return distinct tweets: first those on vaccines, as in the paper, then others on COVID-19."""
    texts: dict[int, str] = {}
    for name in ("vaccination-tweets", "covidsenti-a", "covidsenti-b", "covidsenti-c"):
        for row in iter_csv_rows(config.data_directory / "corpora" / f"{name}.csv"):
            if (text := row.get("text") or row.get("tweet", "")).strip():
                texts.setdefault(compute_duplicate_key(text), text)
    return list(texts.values())[: text_count // 10 if config.quick else text_count]


def create_project(config: BenchmarkConfig, pairs: LabelledTexts, **options: Any) -> Project:
    """Return a new project with `pairs` imported. Their labels are in the column "label"."""
    path = write_csv(config.work_directory / f"{uuid4().hex}.csv", ("text", "label"), pairs)
    project = Project.create(path.with_suffix(".tsa"))
    project.import_files(path, **options)
    return project


def measure_peak_memory(name: str) -> Measurement:
    """Return the peak resident memory of this process."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    units_per_gib = 2**30 if sys.platform == "darwin" else 2**20
    return Measurement(f"{name}, peak memory", peak / units_per_gib, "GiB", max_value=4)


def compare_with_paper(
    name: str, value: float, paper_value: float, *, has_target: bool = False
) -> Measurement:
    """Return `value` with `paper_value` as its baseline.

    With `has_target`, it may be at most 0.03 below `paper_value`.
    """
    min_value = round(paper_value - 0.03, 3) if has_target else None
    return Measurement(
        name, value, "", min_value=min_value, baseline=paper_value, baseline_name=PAPER_BASELINE
    )


def measure_stack(config: BenchmarkConfig, clean_first: bool) -> Iterator[Measurement]:
    """Reproduce the stacking paper.

    The paper labels tweets after cleaning (`clean_first`), whereas `--labels textblob` labels the
    original text.
    """
    name = f"stack, TextBlob on {'cleaned text' if clean_first else 'the tweets'}"
    labels = "textblob-cleaned" if clean_first else "textblob"
    pairs = [(text, "") for text in load_covid_texts(config, STACK_TWEET_COUNT)]
    with create_project(config, pairs) as project:
        start_time = process_time()
        model = project.train(method="stack", labels=labels)
    yield Measurement(f"{name}, CPU time", process_time() - start_time, max_value=600)
    yield measure_peak_memory(name)
    evaluation = model.evaluation
    yield compare_with_paper(
        f"{name}, agreement", evaluation.accuracy, 0.972, has_target=clean_first
    )
    yield compare_with_paper(
        f"{name}, macro F1", evaluation.macro_f1, 0.966, has_target=clean_first
    )
    for trial in model.trials[:-1]:
        yield compare_with_paper(
            f"  its {trial.name}, macro F1", trial.macro_f1, PAPER_STACK_F1[trial.name]
        )


def measure_cleaning_loss(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Measure how much the cleaning that `stack` applies changes TextBlob's labels."""
    from tsa_desktop.modeling.lexicon_scores import get_lexicon_scorer
    from tsa_desktop.text.tokenization import tokenize

    texts = load_covid_texts(config, STACK_TWEET_COUNT)
    score = get_lexicon_scorer("textblob")
    cleaning = StackSettings().cleaning
    signs = np.sign([(score(text), score(" ".join(tokenize(text, cleaning)))) for text in texts])
    agreement = float((signs[:, 0] == signs[:, 1]).mean())
    yield Measurement(
        "TextBlob on the tweets against itself on cleaned text, agreement", agreement, ""
    )
    for title, column in (("the tweets", 0), ("cleaned text", 1)):
        yield Measurement(
            f"TextBlob on {title}, neutral", float((signs[:, column] == 0).mean()), ""
        )
    with create_project(config, [(text, "") for text in texts]) as project:
        for title, options in (
            ("as stack cleans", {"cleaning": cleaning}),
            ("words kept whole", {"stop_words": "keep", "hashtags": "word", "repeats": "keep"}),
        ):
            model = project.train(method="svm", labels="textblob", **options)
            yield Measurement(f"svm, {title}, agreement", model.evaluation.accuracy, "")


def load_hate_speech(config: BenchmarkConfig) -> LabelledTexts:
    """Return the (text, label) pairs of the hate speech data set."""
    step = 10 if config.quick else 1
    rows = list(iter_csv_rows(config.data_directory / "corpora" / "hate-speech.csv"))[::step]
    return [(row["tweet"], "hate" if row["label"] == "1" else "other") for row in rows]


def measure_word2vec(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Reproduce the word2vec paper on a 70/30 split, with SMOTE applied after the split."""
    with create_project(config, load_hate_speech(config), label="label", task="hate") as project:
        comparison = project.compare(["word2vec"], task="hate", split=Split("ratio", share=0.3))
    word2vec_result = comparison.standing("word2vec")
    majority_result = comparison.standing("majority")
    hate_metrics = {
        metric: estimate.value for metric, estimate in word2vec_result.classes["hate"].items()
    }
    yield compare_with_paper(
        "word2vec, accuracy", word2vec_result.figures["accuracy"].value, 0.961, has_target=True
    )
    yield Measurement(
        "  majority baseline, accuracy", majority_result.figures["accuracy"].value, ""
    )
    yield compare_with_paper("word2vec, F1 of hate speech", hate_metrics["f1"], 0.960)
    yield compare_with_paper("word2vec, AUC", hate_metrics["auc"], 0.9615)
    yield Measurement(
        "word2vec, average precision of hate speech", hate_metrics["average_precision"], ""
    )
    yield Measurement("word2vec, macro F1", word2vec_result.figures["f1"].value, "")
    yield measure_peak_memory("word2vec")


def measure_smote_before_split(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Apply SMOTE before the split, which leaks training tweets into the test set.

    The app never does this.
    """
    from sklearn.metrics import accuracy_score, f1_score
    from sklearn.model_selection import train_test_split

    from tsa_desktop.domain.tasks import build_task
    from tsa_desktop.jobs.progress import NULL_PROGRESS
    from tsa_desktop.ml.balancing import oversample_smote
    from tsa_desktop.ml.classical.classifiers import CLASSIFIERS, FitContext, Hyperparameters
    from tsa_desktop.ml.classical.representation import convert_to_float32, fit_vectorizer
    from tsa_desktop.ml.dataset import Dataset

    texts, label_names = zip(*load_hate_speech(config), strict=True)
    labels = (np.array(label_names) == "hate").astype(int)
    dataset = Dataset(build_task("hate", ["other", "hate"]), list(texts), labels, labels)
    settings = Word2vecSettings()
    _, features = fit_vectorizer(
        "skip-gram", dataset, settings.cleaning, 0, NULL_PROGRESS, dimensions=settings.dimensions
    )
    balanced = oversample_smote(features, labels, 0, NULL_PROGRESS)
    train_features, test_features, train_labels, test_labels = train_test_split(
        convert_to_float32(balanced.mixing_matrix @ features),
        balanced.labels,
        test_size=0.3,
        random_state=0,
    )
    for name, paper_value in PAPER_WORD2VEC_ACCURACY.items():
        weights = CLASSIFIERS[name].fit(
            FitContext(train_features, train_labels, None, Hyperparameters(), 0, NULL_PROGRESS)
        )
        predicted_labels = (
            CLASSIFIERS[name].load_scorer(weights, features.shape[1])(test_features).argmax(axis=1)
        )
        title = f"SMOTE before the split, {name}"
        yield compare_with_paper(
            f"{title}, accuracy",
            accuracy_score(test_labels, predicted_labels),
            paper_value,
            has_target=True,
        )
    yield compare_with_paper(
        f"{title}, F1 of hate speech",
        f1_score(test_labels, predicted_labels),
        0.960,
        has_target=True,
    )


def measure_on_human_labels(config: BenchmarkConfig, group: str) -> Iterator[Measurement]:
    """Train the methods in `group` on a sample of semeval5-train, and test on semeval5-test."""
    directory = config.data_directory / "sentiment"
    pairs = read_pairs(directory / "semeval5-train.csv")
    pairs = random.Random(0).sample(pairs, HUMAN_LABEL_COUNT // (10 if config.quick else 1))
    split = Split("file", file=str(directory / "semeval5-test.csv"))
    with create_project(config, pairs, label="label") as project:
        comparison = project.compare(METHOD_GROUPS[group], split=split)
    for method_result in comparison.standings:
        if method_result.kind != BASELINE_KIND or group == "classifiers":
            for metric in ("f1", "mae", "accuracy"):
                yield Measurement(
                    f"semeval5, {method_result.name}, {metric}",
                    method_result.figures[metric].value,
                    "",
                )


def measure_training_memory(
    config: BenchmarkConfig, method: str, features: str = ""
) -> Iterator[Measurement]:
    """Measure the peak memory of training `method` on a large project.

    Forests are fitted ten trees at a time, so ten trees reach the peak. Each further tree adds less
    than 1 MiB.
    """
    settings: dict[str, Any] = {"features": features} if features else {}
    if hasattr(METHODS[method].settings_class, "trees"):
        settings["trees"] = 10
    pairs = [(text, "") for text in load_covid_texts(config, LARGE_TWEET_COUNT)]
    with create_project(config, pairs) as project:
        project.train(method=method, labels="textblob", **settings)
    yield measure_peak_memory(f"{method} {features}".strip() + f", {LARGE_TWEET_COUNT:,} tweets")


EXPERIMENTS: list[tuple[Any, ...]] = [
    (measure_stack, False),
    (measure_stack, True),
    (measure_cleaning_loss,),
    (measure_word2vec,),
    (measure_smote_before_split,),
    *((measure_on_human_labels, group) for group in METHOD_GROUPS),
    # `stack` contains every other classifier except SVM and KNN, several of them at the same time.
    *((measure_training_memory, name) for name in ("stack", "word2vec", "knn")),
    (measure_training_memory, "svm", "fasttext"),
    *((measure_training_memory, name) for name in ("tfidf", "auto")),
]


def _collect_measurements(
    experiment: Callable[..., Iterator[Measurement]], *arguments: Any
) -> list[Measurement]:
    return list(experiment(*arguments))


def run_experiment(
    config: BenchmarkConfig, experiment: Callable[..., Iterator[Measurement]], *arguments: Any
) -> list[Measurement]:
    """Run `experiment` in a new process, or return its cached measurements."""
    name = "-".join(map(str, (experiment.__name__, *arguments)))
    if config.quick:
        name += "-quick"
    cache_path = Path(os.environ.get("TSA_RESULTS", config.work_directory), f"{name}.json")
    if not cache_path.exists():
        with ProcessPoolExecutor(1, get_context("spawn")) as executor:
            measurements = executor.submit(
                _collect_measurements, experiment, config, *arguments
            ).result()
        cache_path.write_text(
            json.dumps([asdict(measurement) for measurement in measurements]), encoding="utf-8"
        )
    return [Measurement(**fields) for fields in json.loads(cache_path.read_text(encoding="utf-8"))]


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Yield the measurements of every experiment."""
    for experiment in EXPERIMENTS:
        yield from run_experiment(config, *experiment)
