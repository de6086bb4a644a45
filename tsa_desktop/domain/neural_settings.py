"""Settings for the neural methods."""

# ruff: noqa: RUF009

import re
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tsa_desktop.domain.cleaning import KEEP, REMOVE, Cleaning
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.lexicons import BUILT_IN_VOCABULARY, TERM_WEIGHTINGS
from tsa_desktop.domain.settings import (
    CLASS_WEIGHTS,
    SMOTE,
    WORD_VECTOR_TITLES,
    EncoderSettings,
    MethodSettings,
    define_balancing_setting,
    define_cleaning_setting,
    define_dimensions_setting,
    define_neighbours_setting,
    define_setting,
    define_vectors_setting,
    define_vocabulary_setting,
)

# Feature groups X1 to X9 of the original study.
FEATURE_GROUP_TITLES = {
    1: "Sentence embedding",
    2: "Word embeddings",
    3: "Shifters",
    4: "Medical concepts",
    5: "Phrase frequency",
    6: "Lexicon scores",
    7: "Linguistic",
    8: "Statistical",
    9: "Sentence score",
}
SENTENCE_GROUP, WORD_GROUP = 1, 2
# The feature groups that use lexicon scores.
LEXICON_SCORE_GROUPS = frozenset((3, 6, 9))
RANDOM_SEARCH = "random"
_GROUP_RANGE_PATTERN = re.compile(r"x?([1-9])(?:-x?([1-9]))?")


def parse_feature_groups(text: str) -> list[int]:
    """Parse a feature group specification: "1-3+6" gives [1, 2, 3, 6]."""
    matches = [
        _GROUP_RANGE_PATTERN.fullmatch(part) for part in re.split(r"[+,\s]+", text.strip().lower())
    ]
    ranges = [
        range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        for match in matches
    ]
    if not all(ranges):
        raise InvalidArgumentError(
            f'"groups" cannot be {text!r}. Name at least one of the groups 1 to 9, as in 1-3+6.'
        )
    return sorted({group for group_range in ranges for group in group_range})


def format_feature_groups(groups: list[int]) -> str:
    """Format the sorted `groups` as a specification: [1, 2, 3, 6] gives "1-3+6"."""
    runs = groupby(enumerate(groups), lambda pair: pair[1] - pair[0])
    ranges = ([group for _, group in run] for _, run in runs)
    return "+".join(
        f"{group_range[0]}-{group_range[-1]}" if len(group_range) > 1 else str(group_range[0])
        for group_range in ranges
    )


def _define_epochs_setting(default: int) -> Any:
    return define_setting(default, "The maximum number of epochs.", (1, 500))


def _define_learning_rate_setting(default: float) -> Any:
    return define_setting(default, "The learning rate.", (0.000001, 0.1))


def _define_batch_size_setting(default: int) -> Any:
    return define_setting(default, "The number of tweets per training step.", (2, 1024))


def _define_dropout_setting(default: float) -> Any:
    return define_setting(default, "The dropout rate.", (0.0, 0.9))


def _define_features_setting(default: str) -> Any:
    return define_setting(default, "The input features.", **WORD_VECTOR_TITLES)


def _define_tune_vectors_setting(default: bool) -> Any:
    return define_setting(default, "Update the word vectors during training.")


def _define_search_setting() -> Any:
    help_text = "The paper's optimiser, or as many random candidates."
    return define_setting(
        "published", help_text, published="The paper's optimiser", random="Random"
    )


def _define_candidates_setting(default: int) -> Any:
    return define_setting(default, "The number of candidates per search round.", (1, 200))


def _define_rounds_setting(default: int) -> Any:
    return define_setting(default, "The number of search rounds after the random start.", (0, 200))


@dataclass(frozen=True)
class NeuralSettings(MethodSettings):
    """Settings shared by all neural methods.

    SMOTE is unavailable by default, because it interpolates vectors and token ids cannot be
    interpolated.
    """

    balancing: str = define_balancing_setting(CLASS_WEIGHTS, "none")
    minutes: float = define_setting(
        60.0, "The time budget for training and searching.", (0.01, 10_000)
    )
    epochs: int = _define_epochs_setting(20)
    patience: int = define_setting(2, "Stop after this many epochs without improvement.", (1, 500))


@dataclass(frozen=True)
class WordSequenceSettings(NeuralSettings):
    """Settings for networks whose input is a sequence of word vectors."""

    features: str = _define_features_setting("skip-gram")
    vectors: str = define_vectors_setting()
    dimensions: int = define_dimensions_setting()
    tune_vectors: bool = _define_tune_vectors_setting(True)
    vocabulary: int = define_vocabulary_setting(30_000)
    length: int = define_setting(200, "The maximum number of words per text.", (1, 5000))
    cleaning: Cleaning = define_cleaning_setting(stop_words=KEEP)


@dataclass(frozen=True)
class Hyperparameters:
    """The four network hyperparameters that a search tunes."""

    learning_rate: float = _define_learning_rate_setting(0.002)
    batch_size: int = _define_batch_size_setting(64)
    hidden: int = define_setting(64, "The number of units or filters per layer.", (2, 1024))
    dropout: float = _define_dropout_setting(0.2)


@dataclass(frozen=True)
class NetworkSettings(Hyperparameters, WordSequenceSettings):
    """Settings for a word sequence network with user-specified hyperparameters."""


@dataclass(frozen=True)
class CnnAoaSettings(NetworkSettings):
    """Settings for a CNN whose features are selected by the Arithmetic Optimization Algorithm."""

    balancing: str = define_balancing_setting(SMOTE, CLASS_WEIGHTS, "none")
    features: str = _define_features_setting("fasttext")
    dimensions: int = define_dimensions_setting(300)
    cleaning: Cleaning = define_cleaning_setting(emoji=REMOVE, hashtags="word")
    learning_rate: float = _define_learning_rate_setting(0.001)
    batch_size: int = _define_batch_size_setting(128)
    classifier: str = define_setting(
        "knn",
        "The classifier for the selected features.",
        knn="KNN",
        svm="SVM",
        tree="Decision tree",
    )
    neighbours: int = define_neighbours_setting(25)
    search: str = _define_search_setting()
    candidates: int = _define_candidates_setting(10)
    rounds: int = _define_rounds_setting(10)


@dataclass(frozen=True)
class BigruScoSettings(WordSequenceSettings):
    """Settings for a bidirectional GRU tuned by the Sine Cosine Algorithm."""

    features: str = _define_features_setting("fasttext")
    cleaning: Cleaning = define_cleaning_setting(forms="stems", emoji=REMOVE, hashtags="word")
    search: str = _define_search_setting()
    candidates: int = _define_candidates_setting(4)
    rounds: int = _define_rounds_setting(3)


@dataclass(frozen=True)
class ElmLstmSettings(EncoderSettings, NetworkSettings):
    """Settings for ELM-AE-LSTM, which fuses up to nine feature groups."""

    balancing: str = define_balancing_setting(SMOTE, CLASS_WEIGHTS, "none")
    features: str = _define_features_setting("cbow")
    dimensions: int = define_dimensions_setting(200)
    tune_vectors: bool = _define_tune_vectors_setting(False)
    cleaning: Cleaning = define_cleaning_setting(forms="lemmas")
    learning_rate: float = _define_learning_rate_setting(0.001)
    groups: str = define_setting("1-9", "The groups of features, as in 1-3+6.")
    shortest: int = define_setting(0, "Train only on texts of at least this many words.", (0, 100))
    terms: int = define_setting(30_000, "The size of the domain lexicon.", (10, 10**6))
    weighting: str = define_setting(
        "mean", "How the domain lexicon ranks its terms.", **TERM_WEIGHTINGS
    )
    medical: str = define_setting(BUILT_IN_VOCABULARY, "The vocabulary of medical concepts.")
    wide_grid: bool = define_setting(False, "Also search the paper's rates, batches and dropouts.")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "groups", format_feature_groups(parse_feature_groups(self.groups)))


@dataclass(frozen=True)
class FinetuneSettings(NeuralSettings):
    """Settings for fine-tuning a Hugging Face encoder."""

    epochs: int = _define_epochs_setting(2)
    encoder: str = define_setting(
        "sentence-transformers/all-MiniLM-L6-v2",
        "The encoder to fine-tune: a hub name or a directory.",
    )
    learning_rate: float = _define_learning_rate_setting(0.0001)
    batch_size: int = _define_batch_size_setting(32)
