"""The recipe's data: labelled texts, split by topic, and unlabelled texts for distillation."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from tsa_desktop.text.duplicates import compute_duplicate_key
from tsa_desktop.text.normalization import normalize_for_encoder

FIVE_CLASS_LABELS = ("very negative", "negative", "neutral", "positive", "very positive")
THREE_CLASS_LABELS = ("negative", "neutral", "positive")
FIVE_TO_THREE = np.array([0, 0, 1, 2, 2])
UNLABELLED = -1
VALIDATION_TOPIC_COUNT = 30
# Rates for `LabelledSplit.undersample`. Frequent classes add the least per second of training.
CLASS_SAMPLING_RATES = np.array([1, 1, 0.55, 0.55, 1])
SHARD_SIZE = 4_000
SEED = 0


@dataclass(frozen=True)
class LabelledSplit:
    """Training and validation tables with the columns `text`, `five` and `three`.

    A tweet has a five-class label, a three-class label, or both.
    """

    train: pd.DataFrame
    validation: pd.DataFrame

    def undersample(self, rng: np.random.Generator) -> pd.DataFrame:
        """Return the training tweets with the frequent classes undersampled."""
        five_class_labels, three_class_labels = self.train["five"], self.train["three"]
        classes = five_class_labels.where(five_class_labels != UNLABELLED, three_class_labels + 1)
        return self.train[rng.random(len(classes)) < CLASS_SAMPLING_RATES[classes]]


def read_csv(path: Path) -> pd.DataFrame:
    """Read a CSV file with every cell as a string."""
    return pd.read_csv(path, dtype=str, keep_default_na=False, encoding_errors="replace")


@cache
def load_labelled_split(data_directory: Path) -> LabelledSplit:
    """Load one row per text, holding out whole topics from every file, by id and by text."""
    five_class_table = _read_labelled_table(
        data_directory / "sentiment/semeval5-train.csv", "five", FIVE_CLASS_LABELS
    )
    three_class_table = pd.concat(
        _read_labelled_table(data_directory / "sentiment" / name, "three", THREE_CLASS_LABELS)
        for name in ("semeval3-train.csv", "dynasent.csv")
    )
    # Some shared tweets differ in spelling between the files, so a matching id takes precedence.
    key_by_id = dict(zip(five_class_table["id"], five_class_table["key"], strict=True))
    three_class_table["key"] = [
        key_by_id.get(*pair)
        for pair in zip(three_class_table["id"], three_class_table["key"], strict=True)
    ]
    validation_topics = random.Random(SEED).sample(
        sorted(set(five_class_table["topic"])), VALIDATION_TOPIC_COUNT
    )
    validation_keys = five_class_table["key"][five_class_table["topic"].isin(validation_topics)]
    tweets = (
        pd.concat([five_class_table, three_class_table])
        .groupby("key", sort=False)[["text", "five", "three"]]
        .first()
    )
    tweets = tweets.fillna(UNLABELLED).astype({"five": int, "three": int})
    validation_mask = tweets.index.isin(validation_keys)
    validation_texts = {
        normalize_for_encoder(text).casefold() for text in tweets["text"][validation_mask]
    }
    overlap_mask = np.array(
        [normalize_for_encoder(text).casefold() in validation_texts for text in tweets["text"]]
    )
    return LabelledSplit(
        tweets[~overlap_mask].reset_index(drop=True), tweets[validation_mask].reset_index(drop=True)
    )


def compute_training_keys(data_directory: Path) -> np.ndarray:
    """Return the duplicate key of every spelling of each text used for training or validation."""
    names = ("semeval5-train.csv", "semeval3-train.csv", "dynasent.csv")
    texts = [
        text for name in names for text in read_csv(data_directory / "sentiment" / name)["text"]
    ]
    return np.unique(np.array([compute_duplicate_key(text) for text in texts], dtype=np.int64))


@cache
def load_unlabelled_tweets(data_directory: Path) -> pd.DataFrame:
    """Load the corpora's distinct tweets, shuffled, without reading their labels.

    The columns are `text`, its `normalized` form, and `source`.
    """
    columns = {
        "elearning.csv.gz": "text",
        "vaccination-tweets.csv": "text",
        "covidsenti-a.csv": "tweet",
        "covidsenti-b.csv": "tweet",
        "covidsenti-c.csv": "tweet",
        "corona-nlp.zip": "OriginalTweet",
        "hate-speech.csv": "tweet",
    }
    tweets = pd.concat(
        pd.DataFrame({"text": read_csv(data_directory / "corpora" / name)[column], "source": name})
        for name, column in columns.items()
    )
    tweets["normalized"] = [normalize_for_encoder(text) for text in tweets["text"]]
    prefixes = pd.Series([text.casefold()[:60] for text in tweets["normalized"]])
    tweets = tweets[(~prefixes.duplicated() & (prefixes != "")).to_numpy()]
    return tweets.sample(frac=1, random_state=SEED).reset_index(drop=True)


def load_or_compute(path: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """Load the array at `path`, first calling `compute` and saving the result if it is missing."""
    if not path.exists():
        np.save(path, compute())
    return np.load(path)


def load_or_compute_shards(
    path_prefix: Path, texts: list[str], compute: Callable[[list[str]], np.ndarray]
) -> np.ndarray:
    """Return a row per text from `compute`, cached in one file per `SHARD_SIZE` texts."""
    return np.concatenate(
        [
            load_or_compute(
                Path(f"{path_prefix}-{start}.npy"),
                partial(compute, texts[start : start + SHARD_SIZE]),
            )
            for start in range(0, len(texts), SHARD_SIZE)
        ]
    )


def _read_labelled_table(path: Path, column: str, label_names: tuple[str, ...]) -> pd.DataFrame:
    table = read_csv(path)
    table[column] = table["label"].map(label_names.index)
    table["key"] = table["text"].map(compute_duplicate_key)
    return table
