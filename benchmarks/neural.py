"""Benchmark the neural methods in their papers' settings, on human labels, and for memory.

As in `methods`, each experiment runs in its own process, and TSA_RESULTS caches the results.
Together they take about two hours of CPU time.
"""

import os
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter, process_time
from typing import Any
from uuid import uuid4

import numpy as np
from python_calamine import CalamineWorkbook

from benchmarks.datasets import LabelledTexts, iter_csv_rows, read_pairs
from benchmarks.harness import BenchmarkConfig, Measurement
from benchmarks.methods import (
    HUMAN_LABEL_COUNT,
    LARGE_TWEET_COUNT,
    compare_with_paper,
    create_project,
    measure_peak_memory,
    run_experiment,
)
from tsa_desktop.domain.comparisons import MethodConfig, parse_method_config
from tsa_desktop.domain.evaluation import Evaluation
from tsa_desktop.domain.methods import METHODS, StackSettings, build_settings
from tsa_desktop.domain.tasks import Task, build_task, load_built_in_tasks
from tsa_desktop.domain.training_history import TrainingHistory
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.lexicons.textblob import compute_textblob_polarity, explain_textblob_score
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.methods import load_method_module
from tsa_desktop.ml.metrics import Evaluator
from tsa_desktop.ml.predictor import Predictor
from tsa_desktop.ml.splits import make_stratified_folds, sample_stratified
from tsa_desktop.modeling.evaluation import evaluate_predictor
from tsa_desktop.text.duplicates import compute_duplicate_key
from tsa_desktop.text.tokenization import tokenize

SENTIMENT, VERACITY = load_built_in_tasks()
CNN_TWEET_COUNT = 147_329
BIGRU_TWEET_COUNT = 6000
SEEDS = (0, 1, 2)
PAPER_CNN_ACCURACY = {"knn": 0.95098, "svm": 0.95007, "tree": 0.92533, "alone": 0.89717}
BASELINES = ("cnn", "lstm", "bi-lstm", "bigru", "rnn-lstm", "cnn-lstm")
# With these settings, the model reads the same text that `--labels textblob-cleaned` scores.
LABELLER_CLEANING = "forms=both,repeats=keep"


@dataclass(frozen=True)
class RunResult:
    """The evaluation, the training history and the fit time of one method."""

    evaluation: Evaluation
    history: TrainingHistory | None
    cpu_seconds: float
    wall_seconds: float
    predictor: Predictor


def build_dataset(pairs: LabelledTexts, task: Task = SENTIMENT) -> Dataset:
    """Return a dataset of `pairs`, keeping the first of each group of duplicates."""
    examples_by_key = {
        compute_duplicate_key(text): (text, task.label_names.index(label))
        for text, label in pairs[::-1]
    }
    texts, labels = zip(*examples_by_key.values(), strict=True)
    return Dataset(task, list(texts), np.array(labels), np.array(list(examples_by_key)))


def fit_and_evaluate(
    method_config: str | MethodConfig, train_set: Dataset, test_set: Dataset, seed: int = 0
) -> RunResult:
    """Fit `method_config` on `train_set` and evaluate it on `test_set`."""
    if isinstance(method_config, str):
        method_config = parse_method_config(method_config)
    module = load_method_module(method_config.method)
    settings = build_settings(method_config.method, method_config.settings)
    start_cpu_time = process_time()
    start_time = perf_counter()
    fit_result = module.fit(train_set, settings, seed, NULL_PROGRESS)
    durations = process_time() - start_cpu_time, perf_counter() - start_time
    predictor = module.load_predictor(fit_result.weights, train_set.task, settings)
    evaluator = Evaluator.from_labels(test_set.task, test_set.labels)
    evaluation = evaluate_predictor(
        predictor,
        test_set,
        evaluator,
        "",
        NULL_PROGRESS,
        np.isin(test_set.duplicate_keys, train_set.duplicate_keys),
    )
    return RunResult(evaluation, fit_result.history, *durations, predictor)


def split_dataset(dataset: Dataset, test_share: float, seed: int = 0) -> tuple[Dataset, Dataset]:
    """Return a stratified (train, test) split of `dataset`."""
    test_mask = sample_stratified(dataset.labels, dataset.duplicate_keys, test_share, seed + 100)
    return dataset.select_rows(~test_mask), dataset.select_rows(test_mask)


def reset_cache(config: BenchmarkConfig) -> None:
    """Switch to an empty cache, so that timings include computing word vectors and embeddings."""
    os.environ["TSA_HOME"] = str(config.work_directory / uuid4().hex)


def load_elearning_texts(config: BenchmarkConfig, text_count: int) -> list[str]:
    """Return a random sample of distinct e-learning tweets."""
    path = config.data_directory / "corpora" / "elearning.csv.gz"
    texts_by_key = {compute_duplicate_key(row["text"]): row["text"] for row in iter_csv_rows(path)}
    texts = list(texts_by_key.values())
    random.Random(0).shuffle(texts)
    return texts[: text_count // 10 if config.quick else text_count]


def prepare_textblob_input(text: str, clean_first: bool) -> str:
    """Return the form of `text` that TextBlob labels."""
    return " ".join(tokenize(text, StackSettings().cleaning)) if clean_first else text


def label_with_textblob(texts: Sequence[str], clean_first: bool) -> LabelledTexts:
    """Pair each of `texts` with the label for the sign of its TextBlob polarity."""
    signs = (
        np.sign(compute_textblob_polarity(prepare_textblob_input(text, clean_first)))
        for text in texts
    )
    labels = (("neutral", "positive", "negative")[int(sign)] for sign in signs)
    return list(zip(texts, labels, strict=True))


def build_balanced_dataset(config: BenchmarkConfig, clean_first: bool) -> Dataset:
    """Return equally many positive, neutral and negative tweets, as labelled by TextBlob."""
    pairs = label_with_textblob(load_elearning_texts(config, 30_000), clean_first)
    class_size = BIGRU_TWEET_COUNT // 3
    pairs_by_class = ([pair for pair in pairs if pair[1] == name] for name in SENTIMENT.label_names)
    if config.quick:
        class_size //= 10
    return build_dataset([pair for group in pairs_by_class for pair in group[:class_size]])


def measure_cnn_aoa(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Reproduce the CNN-AOA paper: one epoch, an 80/20 split, and labelling after cleaning."""
    reset_cache(config)
    dataset = build_dataset(
        label_with_textblob(load_elearning_texts(config, CNN_TWEET_COUNT), clean_first=True)
    )
    yield Measurement("cnn-aoa, tweets", len(dataset), "")
    shared_settings = f"{LABELLER_CLEANING},epochs=1"
    cnn_only_config = (
        f"cnn:{shared_settings},features=fasttext,dimensions=300,learning_rate=0.001,batch_size=128"
    )
    cnn_only_config += ",stop_words=keep-negations,emoji=remove,hashtags=word"
    for name, paper_value in PAPER_CNN_ACCURACY.items():
        method_config = (
            cnn_only_config if name == "alone" else f"cnn-aoa:{shared_settings},classifier={name}"
        )
        run = fit_and_evaluate(method_config, *split_dataset(dataset, 0.2))
        yield compare_with_paper(
            f"cnn-aoa, {name}, agreement", run.evaluation.accuracy, paper_value, has_target=True
        )
        if name == "knn":
            yield Measurement("  features kept", sum(run.history.features), "")
            yield Measurement("  CPU time", run.cpu_seconds, max_value=1800)
            yield measure_peak_memory("  so far")


def measure_bigru_sco(config: BenchmarkConfig, clean_first: bool) -> Iterator[Measurement]:
    """Reproduce the BiGRU-SCO paper on a 70/30 split.

    Also count the test tweets with a polar word that is absent from training, which limit accuracy.
    """
    name = f"bigru-sco, TextBlob on {'cleaned text' if clean_first else 'the tweets'}"
    train_set, test_set = split_dataset(build_balanced_dataset(config, clean_first), 0.3)
    run = fit_and_evaluate(
        f"bigru-sco:{LABELLER_CLEANING}" if clean_first else "bigru-sco", train_set, test_set
    )
    yield compare_with_paper(
        f"{name}, agreement", run.evaluation.accuracy, 0.98, has_target=clean_first
    )
    yield compare_with_paper(
        "  mean one-vs-rest accuracy", 1 - (1 - run.evaluation.accuracy) * 2 / 3, 0.9867
    )

    def find_polar_words(text: str) -> set[str]:
        scores = explain_textblob_score(prepare_textblob_input(text, clean_first))
        return {word for word_score in scores for word in word_score.word.lower().split()}

    training_words = set().union(*map(find_polar_words, train_set.texts))
    has_only_known_words = np.array(
        [find_polar_words(text) <= training_words for text in test_set.texts]
    )
    is_correct = run.predictor.predict(test_set.texts).labels == test_set.labels
    yield Measurement(
        "  test tweets with a polar word that training lacked",
        1 - has_only_known_words.mean(),
        "share",
    )
    yield Measurement("  agreement on the others", is_correct[has_only_known_words].mean(), "")
    is_correct_in_training = run.predictor.predict(train_set.texts).labels == train_set.labels
    yield compare_with_paper(
        "  agreement on the training set", is_correct_in_training.mean(), 0.974
    )


def measure_bigru_by_training_size(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Test whether the network or the paper's training set size limits accuracy."""
    train_set, test_set = split_dataset(build_balanced_dataset(config, clean_first=True), 0.3)
    large_train_set = build_dataset(
        label_with_textblob(load_elearning_texts(config, LARGE_TWEET_COUNT), clean_first=True)
    )
    large_train_set = large_train_set.select_rows(
        ~np.isin(large_train_set.duplicate_keys, test_set.duplicate_keys)
    )
    for method, dataset in (("svm", train_set), ("tree", train_set), ("bigru", large_train_set)):
        evaluation = fit_and_evaluate(f"{method}:{LABELLER_CLEANING}", dataset, test_set).evaluation
        yield Measurement(
            f"The same test, {method} on {len(dataset):,} tweets", evaluation.accuracy, ""
        )


def measure_search_gain(config: BenchmarkConfig, method: str, seed: int) -> Iterator[Measurement]:
    """Compare the paper's optimiser with random search, from the same initial candidates."""
    train_set, test_set = split_dataset(build_balanced_dataset(config, clean_first=True), 0.3, seed)
    for search in ("published", "random"):
        run = fit_and_evaluate(
            f"{method}:{LABELLER_CLEANING},search={search}", train_set, test_set, seed
        )
        (search_history,) = run.history.searches
        name = f"{method}, seed {seed}, {search} search"
        yield Measurement(
            f"{name}, validation", search_history.attempts[search_history.best_index].score, ""
        )
        yield Measurement(f"{name}, test", run.evaluation.accuracy, "")


def measure_koirala(config: BenchmarkConfig, class_count: int) -> Iterator[Measurement]:
    """Cross-validate ELM-LSTM on the Koirala data set in five folds.

    A single 10% test set would leave the result uncertain by five percentage points.
    """
    workbook = CalamineWorkbook.from_path(config.data_directory / "veracity" / "koirala.xlsx")
    _, *table = workbook.get_sheet_by_index(0).to_python()[:: 10 if config.quick else 1]
    task = VERACITY if class_count == 3 else build_task("fake", ["false", "true"])
    label_aliases = {"false news": "false"}
    if class_count == 2:
        label_aliases["partially false"] = "false"
    dataset = build_dataset(
        [(str(row[2]), label_aliases.get(row[3], row[3])) for row in table], task
    )
    evaluator = Evaluator.from_labels(task, dataset.labels)
    name = f"elm-lstm, Koirala in {class_count} classes"
    predicted_labels = np.zeros_like(dataset.labels)
    module = load_method_module("elm-lstm")
    settings = build_settings("elm-lstm", {})
    for fold in make_stratified_folds(dataset.labels, dataset.duplicate_keys, 5, 0):
        fit_result = module.fit(dataset.select_rows(~fold), settings, 0, NULL_PROGRESS)
        predictor = module.load_predictor(fit_result.weights, task, settings)
        predicted_labels[fold] = predictor.predict(dataset.select_rows(fold).texts).labels
    evaluation = evaluator.evaluate(dataset.labels, predicted_labels, "")
    yield Measurement(f"{name}, accuracy", evaluation.accuracy, "", min_value=0.763)
    yield Measurement("  majority baseline", dataset.class_counts.max() / len(dataset), "")
    yield compare_with_paper(f"{name}, macro F1", evaluation.macro_f1, 0.7478)
    if class_count == 3:
        true_index = task.label_names.index("true")
        is_correct_binary = (predicted_labels == true_index) == (dataset.labels == true_index)
        yield Measurement("  binary accuracy (true or not)", is_correct_binary.mean(), "")
    else:
        yield compare_with_paper(f"{name}, F1 of fake", evaluation.classes[0].f1, 0.7478)


def load_semeval(config: BenchmarkConfig) -> tuple[Dataset, Dataset]:
    """Return the training sample that the `methods` benchmark uses, and all of semeval5-test."""
    train_pairs = read_pairs(config.data_directory / "sentiment/semeval5-train.csv")
    test_pairs = read_pairs(config.data_directory / "sentiment/semeval5-test.csv")
    step = 10 if config.quick else 1
    train_pairs = random.Random(0).sample(train_pairs, HUMAN_LABEL_COUNT // step)
    return build_dataset(train_pairs), build_dataset(test_pairs[::step])


def measure_on_human_labels(config: BenchmarkConfig, method: str) -> Iterator[Measurement]:
    """Measure the accuracy, time and memory of `method` on semeval5."""
    reset_cache(config)
    train_set, test_set = load_semeval(config)
    run = fit_and_evaluate(method, train_set, test_set)
    name = f"semeval5, {method}"
    yield Measurement(f"{name}, macro F1", run.evaluation.macro_f1, "")
    yield Measurement(f"{name}, macro MAE", run.evaluation.macro_mae, "")
    yield Measurement(f"{name}, accuracy", run.evaluation.accuracy, "")
    # The target is five minutes on two cores. CPU time is a conservative proxy for that.
    yield Measurement(f"{name}, CPU time", run.cpu_seconds, max_value=300)
    yield measure_peak_memory(name)
    if METHODS[method].is_neural:
        estimated_seconds = load_method_module(method).estimate_fit_seconds(
            train_set, build_settings(method, {}), NULL_PROGRESS
        )
        yield Measurement(
            f"{name}, estimated time",
            estimated_seconds,
            baseline=run.wall_seconds,
            baseline_name="actual time",
        )
    if method == "elm-lstm":
        for group, share in run.history.attention.items():
            yield Measurement(f"  attention, {group}", share, "share")
        for method_config in map(
            parse_method_config, ("elm-lstm:groups=1", "elm-lstm:groups=2-9", "auto")
        ):
            evaluation = fit_and_evaluate(method_config, train_set, test_set).evaluation
            yield Measurement(f"  {method_config.name}, macro F1", evaluation.macro_f1, "")
            yield Measurement(f"  {method_config.name}, macro MAE", evaluation.macro_mae, "")
            yield Measurement(f"  {method_config.name}, accuracy", evaluation.accuracy, "")


def measure_training_memory(config: BenchmarkConfig, method_spec: str) -> Iterator[Measurement]:
    """Measure the peak memory of training in a project. One epoch is enough to reach the peak."""
    reset_cache(config)
    method_config = parse_method_config(method_spec)
    with create_project(
        config, [(text, "") for text in load_elearning_texts(config, LARGE_TWEET_COUNT)]
    ) as project:
        model = project.train(
            method=method_config.method, labels="textblob", **method_config.settings
        )
    yield measure_peak_memory(f"{method_spec}, {LARGE_TWEET_COUNT:,} tweets")
    yield Measurement("  agreement with TextBlob on the tweets", model.evaluation.accuracy, "")


EXPERIMENTS: list[tuple[Any, ...]] = [
    (measure_cnn_aoa,),
    *((measure_bigru_sco, clean_first) for clean_first in (True, False)),
    (measure_bigru_by_training_size,),
    *((measure_koirala, class_count) for class_count in (3, 2)),
    *(
        (measure_on_human_labels, name)
        for name in ("elm-lstm", "finetune", "cnn-aoa", "bigru-sco", *BASELINES)
    ),
    (measure_on_human_labels, "tfidf"),
    *((measure_search_gain, "cnn-aoa", seed) for seed in SEEDS),
    *((measure_search_gain, "bigru-sco", seed) for seed in SEEDS[:2]),
    (measure_training_memory, "elm-lstm:epochs=1"),
    (measure_training_memory, "cnn-aoa:epochs=1,stop_words=keep"),
    # This includes the widest of the baseline networks.
    (measure_training_memory, "bigru-sco:epochs=1"),
    (measure_training_memory, "finetune:minutes=0.5"),
]


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Yield the measurements of every experiment."""
    for experiment in EXPERIMENTS:
        yield from run_experiment(config, *experiment)
