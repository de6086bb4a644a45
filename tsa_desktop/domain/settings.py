"""Base classes and field factories for method settings."""

from collections.abc import Mapping
from dataclasses import Field, dataclass, field
from pathlib import Path
from typing import Any

from tsa_desktop.domain.cleaning import Cleaning
from tsa_desktop.domain.errors import InvalidArgumentError

SettingValue = str | bool | int | float | Cleaning
SMOTE, CLASS_WEIGHTS = "smote", "weights"
COUNT_FEATURES, TFIDF_FEATURES = "counts", "tfidf"
ENCODER_FEATURES, VECTOR_FILE_FEATURES = "encoder", "file"
WORD_VECTOR_TITLES = {
    "cbow": "Word2Vec, CBOW",
    "skip-gram": "Word2Vec, skip-gram",
    "fasttext": "FastText",
    VECTOR_FILE_FEATURES: "Word vectors from a file",
}
FEATURE_TITLES = {
    COUNT_FEATURES: "Word counts",
    TFIDF_FEATURES: "TF-IDF",
    **WORD_VECTOR_TITLES,
    ENCODER_FEATURES: "The encoder's embeddings",
}


def define_setting(
    default: SettingValue,
    help_text: str,
    bounds: tuple[float, float] | None = None,
    features: tuple[str, ...] = (),
    /,
    **choices: str,
) -> Any:
    """Return a dataclass field for a method setting.

    `bounds` is the inclusive range of a numeric setting, and `choices` maps each allowed value to
    its title. If `features` is not empty, the setting applies only to those feature types.
    """
    metadata = {"help": help_text, "choices": choices, "span": bounds, "features": features}
    return field(default=default, metadata=metadata)


def is_setting_applicable(setting: Field[Any], values: Mapping[str, SettingValue]) -> bool:
    """Return whether `setting` applies to the feature type selected in `values`."""
    required_features = setting.metadata["features"]
    return (
        not required_features or "features" not in values or values["features"] in required_features
    )


def define_balancing_setting(*strategies: str) -> Any:
    """Return a class balancing field that allows `strategies` and defaults to the first."""
    titles = {SMOTE: "SMOTE", CLASS_WEIGHTS: "Class weights", "none": "None"}
    choices = {name: titles[name] for name in strategies}
    return define_setting(strategies[0], "How to compensate for class imbalance.", **choices)


def define_cleaning_setting(**steps: Any) -> Any:
    """Return a text cleaning field whose default is `Cleaning(**steps)`."""
    token_features = tuple(kind for kind in FEATURE_TITLES if kind != ENCODER_FEATURES)
    return define_setting(
        Cleaning(**steps), "How a text is cleaned and tokenized.", None, token_features
    )


def define_vocabulary_setting(default: int, *features: str) -> Any:
    """Return a vocabulary size field that applies to `features`, or to all if none are given."""
    return define_setting(
        default, "The number of most frequent words to keep.", (10, 10**6), features
    )


def define_dimensions_setting(default: int = 100) -> Any:
    """Return a field for the dimensionality of trained word vectors."""
    trained_features = ("cbow", "skip-gram", "fasttext")
    return define_setting(
        default, "The dimensionality of the word vectors.", (2, 600), trained_features
    )


def define_vectors_setting() -> Any:
    """Return a field for the path of a pretrained word vector file."""
    return define_setting("", "A GloVe, word2vec or fastText file.", None, (VECTOR_FILE_FEATURES,))


def define_neighbours_setting(default: int) -> Any:
    """Return a field for the number of nearest neighbours."""
    return define_setting(default, "The number of nearest neighbours.", (1, 1000))


@dataclass(frozen=True)
class MethodSettings:
    """The base class for the settings of every training method."""

    balancing: str = define_balancing_setting(SMOTE, CLASS_WEIGHTS, "none")


@dataclass(frozen=True)
class EncoderSettings(MethodSettings):
    """Settings for a method that uses a sentence encoder."""

    encoder: str = define_setting("", "Another ONNX encoder: a directory or a hub name.")

    def __post_init__(self) -> None:
        # The name is untrusted, and Windows authenticates to a server when a UNC path is accessed.
        if self.encoder.replace("\\", "/").startswith(("//", "/??/")):
            raise InvalidArgumentError(
                f'The encoder "{self.encoder}" is on another computer, so it is not safe to load. '
                "Use a local directory, a drive letter or a hub name."
            )
        # Store an absolute path, so that the model loads from any working directory.
        if self.encoder and (directory := Path(self.encoder).expanduser()).is_dir():
            object.__setattr__(self, "encoder", str(directory.absolute()))
