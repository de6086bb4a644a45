"""Benchmark the starter models: accuracy on public test sets, and speed against alternatives."""

import os
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score, recall_score
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from benchmarks.datasets import LABEL_NAMES, iter_csv_rows
from benchmarks.harness import BenchmarkConfig, Measurement, measure_seconds
from tsa_desktop.domain.models import STARTER_SUMMARIES
from tsa_desktop.domain.release import get_resource_directory
from tsa_desktop.ml.starters import load_starter
from tsa_desktop.text.duplicates import compute_duplicate_key

THREE_CLASS_INDEX = np.array([1, 1, 2, 3, 3])
MIN_RECALL = {"starter": 70, "starter-quick": 64}
MAX_MAE = {"starter": 0.48}
MIN_F1 = {"starter": 0.46}


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Yield the size on disk, the accuracy and the throughput of the starters."""
    directory = config.data_directory / "sentiment"
    files = [
        file
        for name in STARTER_SUMMARIES
        for file in (get_resource_directory("models") / name).iterdir()
    ]
    byte_count = sum(
        file.stat().st_size
        for file in [*files, get_resource_directory("models") / "seen.safetensors"]
    )
    yield Measurement("both starters on disk", byte_count / 1e6, "MB", max_value=40)
    if not config.quick:
        for name in STARTER_SUMMARIES:
            yield from measure_accuracy(name, directory)
    yield from measure_speeds(
        read_unseen_examples(directory / "tweeteval-test.csv")[0], 128 if config.quick else 512
    )


def read_unseen_examples(path: Path) -> tuple[list[str], np.ndarray]:
    """Return the texts and label indices in `path`, without the starters' training texts."""
    pretraining_keys = set(load_starter("starter-quick").pretraining_keys.tolist())
    rows = [
        row
        for row in iter_csv_rows(path)
        if compute_duplicate_key(row["text"]) not in pretraining_keys
    ]
    labels = np.array([LABEL_NAMES.index(row["label"]) for row in rows])
    return [row["text"] for row in rows], labels


def measure_accuracy(name: str, directory: Path) -> Iterator[Measurement]:
    """Evaluate the starter `name` on each test set in `directory`."""
    starter = load_starter(name)

    def predict_test_set(dataset_name: str) -> tuple[np.ndarray, np.ndarray]:
        texts, true_labels = read_unseen_examples(directory / f"{dataset_name}.csv")
        return true_labels, starter.select_labels(starter.predict_proba(texts))

    for dataset_name in ("tweeteval-test", "semeval5-test", "vader-tweets", "sst5-test"):
        true_labels, predicted_labels = predict_test_set(dataset_name)
        title = f"{name}, {len(true_labels):,} of {dataset_name}"
        recall = 100 * recall_score(
            THREE_CLASS_INDEX[true_labels], THREE_CLASS_INDEX[predicted_labels], average="macro"
        )
        min_value = MIN_RECALL[name] if dataset_name == "tweeteval-test" else None
        yield Measurement(f"{title}, three-class macro recall", recall, "%", min_value=min_value)
        if dataset_name != "tweeteval-test":
            max_value, min_value = (
                (MAX_MAE.get(name), MIN_F1.get(name))
                if dataset_name == "semeval5-test"
                else (None, None)
            )
            macro_mae = np.mean(
                [
                    np.abs(predicted_labels[true_labels == label_index] - label_index).mean()
                    for label_index in range(len(LABEL_NAMES))
                ]
            )
            yield Measurement(
                f"{title}, macro MAE", float(macro_mae), "classes", max_value=max_value
            )
            f1 = f1_score(true_labels, predicted_labels, average="macro")
            yield Measurement(f"{title}, macro F1", f1, "", min_value=min_value)


def measure_speeds(texts: list[str], sample_size: int) -> Iterator[Measurement]:
    """Compare each starter with its baseline on the same tweets.

    The starter and roberta-base both use every core.
    """
    vader = SentimentIntensityAnalyzer()
    vader_throughput = measure_throughput(
        lambda batch: [vader.polarity_scores(text) for text in batch], texts
    )
    yield compare_throughput("starter-quick", texts, 2, vader_throughput, "VADER")
    sample = texts[:: len(texts) // sample_size][:sample_size]
    if find_spec("torch") and find_spec("transformers"):
        yield compare_throughput(
            "starter",
            sample,
            20,
            measure_throughput(load_roberta_predictor(), sample, 1),
            "roberta-base",
        )
    else:
        print("  roberta-base is skipped: install torch and transformers to compare with it")
        yield Measurement(
            "starter, speed",
            measure_throughput(load_starter_predictor("starter"), sample),
            "tweets/s",
        )


def compare_throughput(
    name: str, texts: list[str], min_speedup: int, baseline: float, baseline_name: str
) -> Measurement:
    """Measure the starter `name`, with a target of `min_speedup` times `baseline`."""
    return Measurement(
        f"{name}, speed",
        measure_throughput(load_starter_predictor(name), texts),
        "tweets/s",
        min_value=round(min_speedup * baseline),
        baseline=baseline,
        baseline_name=baseline_name,
    )


def measure_throughput(
    predict: Callable[[list[str]], object], texts: list[str], repeat_count: int = 5
) -> float:
    """Return the texts per second of `predict`, after a warm-up call."""
    predict(texts[:32])
    return len(texts) / measure_seconds(lambda: predict(texts), repeat_count)


def load_starter_predictor(name: str) -> Callable[[list[str]], object]:
    """Return a function that labels texts with the starter `name`."""
    starter = load_starter(name)
    return lambda texts: starter.select_labels(starter.predict_proba(texts))


def load_roberta_predictor() -> Callable[[list[str]], object]:
    """Return a batched roberta-base pipeline. Its untrained head does not affect its speed."""
    import torch
    import transformers

    torch.set_num_threads(os.cpu_count())
    transformers.logging.set_verbosity_error()
    pipeline = transformers.pipeline("text-classification", "FacebookAI/roberta-base", device="cpu")
    return lambda texts: pipeline(texts, batch_size=32, truncation=True)
