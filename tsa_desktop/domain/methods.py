"""The registry of training methods and their settings.

A method's settings dataclass defines its GUI form, its command-line options and the settings stored
with a model.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from importlib.util import find_spec
from typing import Any

from tsa_desktop.domain import neural_settings
from tsa_desktop.domain.cleaning import KEEP, REMOVE, Cleaning
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.settings import (
    COUNT_FEATURES,
    FEATURE_TITLES,
    TFIDF_FEATURES,
    EncoderSettings,
    MethodSettings,
    SettingValue,
    define_cleaning_setting,
    define_dimensions_setting,
    define_neighbours_setting,
    define_setting,
    define_vectors_setting,
    define_vocabulary_setting,
)


def _define_trees_setting() -> Any:
    return define_setting(100, "The number of trees or boosting rounds.", (1, 2000))


@dataclass(frozen=True)
class AutoSettings(EncoderSettings):
    """Settings for automatic model selection."""


@dataclass(frozen=True)
class TfidfSettings(MethodSettings):
    """Settings for the linear model on word and character n-grams."""

    lexicons: bool = define_setting(True, "Add the VADER and TextBlob scores to the n-grams.")


@dataclass(frozen=True)
class ClassifierSettings(MethodSettings):
    """Settings for a single classifier with selectable features."""

    features: str = define_setting(TFIDF_FEATURES, "The input features.", **FEATURE_TITLES)
    vectors: str = define_vectors_setting()
    vocabulary: int = define_vocabulary_setting(30_000, COUNT_FEATURES, TFIDF_FEATURES)
    dimensions: int = define_dimensions_setting()
    cleaning: Cleaning = define_cleaning_setting()


@dataclass(frozen=True)
class LinearSettings(ClassifierSettings):
    """Settings for logistic regression and the linear SVM."""

    cost: float = define_setting(1.0, "C, the inverse regularisation strength.", (0.001, 1000))


@dataclass(frozen=True)
class NeighbourSettings(ClassifierSettings):
    """Settings for k-nearest neighbours."""

    neighbours: int = define_neighbours_setting(5)


@dataclass(frozen=True)
class TreeEnsembleSettings(ClassifierSettings):
    """Settings for random forests and boosted trees."""

    trees: int = _define_trees_setting()


@dataclass(frozen=True)
class StackSettings(MethodSettings):
    """Settings for the stacked ensemble."""

    vocabulary: int = define_vocabulary_setting(5000)
    trees: int = _define_trees_setting()
    cleaning: Cleaning = define_cleaning_setting(
        forms="both", emoji=REMOVE, repeats=KEEP, hashtags="word"
    )


@dataclass(frozen=True)
class Word2vecSettings(MethodSettings):
    """Settings for the method that selects the best of five classifiers on Word2Vec vectors."""

    dimensions: int = define_dimensions_setting()
    trees: int = _define_trees_setting()
    cleaning: Cleaning = define_cleaning_setting(
        forms="lemmas", ngrams=2, emoji=REMOVE, hashtags="word"
    )


@dataclass(frozen=True)
class MethodSpec:
    """A training method's title, description, settings dataclass and implementation.

    `implementation` names a module in `ml/methods/`, which is imported on first use. In the form
    "module:Class", it names a class that is instantiated with the method's name.
    `extra_libraries` are the optional libraries that it needs besides torch.
    """

    title: str
    summary: str
    settings_class: type[MethodSettings]
    implementation: str
    extra_libraries: tuple[str, ...] = ()

    @property
    def is_neural(self) -> bool:
        return issubclass(self.settings_class, neural_settings.NeuralSettings)

    @property
    def required_libraries(self) -> tuple[str, ...]:
        """The import names of the optional libraries that the method needs."""
        return ("torch", *self.extra_libraries) if self.is_neural else self.extra_libraries


_SINGLE_CLASSIFIER = "single_classifier:SingleClassifierMethod"
_WORD_NETWORK = "network:WordNetworkMethod"

METHODS = {
    "auto": MethodSpec(
        "Automatic",
        "Tries embeddings, n-grams and the starter, and keeps what works best on your labels.",
        AutoSettings,
        "auto",
    ),
    "tfidf": MethodSpec(
        "TF-IDF",
        "Word and character n-grams with SMOTE and a linear model. Fast, and for any language.",
        TfidfSettings,
        "tfidf",
    ),
    "naive-bayes": MethodSpec(
        "Naive Bayes",
        "Multinomial over words, and Gaussian over vectors.",
        ClassifierSettings,
        _SINGLE_CLASSIFIER,
    ),
    "logistic": MethodSpec(
        "Logistic regression", "The usual linear baseline.", LinearSettings, _SINGLE_CLASSIFIER
    ),
    "svm": MethodSpec(
        "SVM", "A linear support vector machine.", LinearSettings, _SINGLE_CLASSIFIER
    ),
    "tree": MethodSpec(
        "Decision tree", "One tree, split by entropy.", ClassifierSettings, _SINGLE_CLASSIFIER
    ),
    "knn": MethodSpec(
        "KNN", "The most similar training tweets vote.", NeighbourSettings, _SINGLE_CLASSIFIER
    ),
    "forest": MethodSpec(
        "Random forest", "Many deep trees vote.", TreeEnsembleSettings, _SINGLE_CLASSIFIER
    ),
    "adaboost": MethodSpec(
        "AdaBoost",
        "Small trees, each fitted with more weight on the previous tree's errors.",
        TreeEnsembleSettings,
        _SINGLE_CLASSIFIER,
    ),
    "boosting": MethodSpec(
        "Gradient boosting",
        "Small trees, each correcting the ones before.",
        TreeEnsembleSettings,
        _SINGLE_CLASSIFIER,
    ),
    "xgboost": MethodSpec(
        "XGBoost", "Regularised gradient boosting.", TreeEnsembleSettings, _SINGLE_CLASSIFIER
    ),
    "stack": MethodSpec(
        "Stacked ensemble",
        "As published: seven classifiers over TF-IDF, with XGBoost on top. Takes minutes.",
        StackSettings,
        "stack",
    ),
    "word2vec": MethodSpec(
        "Word2Vec, best of five",
        "As published: CBOW and skip-gram vectors under five classifiers. Takes minutes.",
        Word2vecSettings,
        "word2vec",
    ),
    "elm-lstm": MethodSpec(
        "ELM-AE-LSTM",
        "As published: nine groups of features, denoised and fused by attention, under an "
        "extreme learning machine.",
        neural_settings.ElmLstmSettings,
        "elm_lstm",
    ),
    "cnn-aoa": MethodSpec(
        "CNN-AOA",
        "As published: a CNN's features, chosen by the Arithmetic Optimization Algorithm, under "
        "KNN, an SVM or a tree.",
        neural_settings.CnnAoaSettings,
        "cnn_aoa",
    ),
    "bigru-sco": MethodSpec(
        "BiGRU-SCO",
        "As published: FastText and a bidirectional GRU, tuned by the Sine Cosine Algorithm.",
        neural_settings.BigruScoSettings,
        "bigru_sco",
    ),
    "cnn": MethodSpec(
        "CNN", "Two convolutions over word vectors.", neural_settings.NetworkSettings, _WORD_NETWORK
    ),
    "lstm": MethodSpec(
        "LSTM", "An LSTM over word vectors.", neural_settings.NetworkSettings, _WORD_NETWORK
    ),
    "bi-lstm": MethodSpec(
        "Bi-LSTM", "An LSTM in each direction.", neural_settings.NetworkSettings, _WORD_NETWORK
    ),
    "bigru": MethodSpec(
        "BiGRU", "A GRU in each direction.", neural_settings.NetworkSettings, _WORD_NETWORK
    ),
    "rnn-lstm": MethodSpec(
        "RNN-LSTM", "A plain RNN, then an LSTM.", neural_settings.NetworkSettings, _WORD_NETWORK
    ),
    "cnn-lstm": MethodSpec(
        "CNN-LSTM", "A convolution, then an LSTM.", neural_settings.NetworkSettings, _WORD_NETWORK
    ),
    "finetune": MethodSpec(
        "Fine-tuned encoder",
        "Trains a Hugging Face encoder on your labels. A hub model is downloaded once.",
        neural_settings.FinetuneSettings,
        "finetune",
        extra_libraries=("transformers",),
    ),
}
DEFAULT_METHOD = "auto"


def describe_missing_libraries(method: str) -> str:
    """Return an error message if `method` needs libraries that are not installed, or else "".

    The libraries are not imported.
    """
    required_libraries = METHODS[method].required_libraries if method in METHODS else ()
    missing_names = " and ".join(name for name in required_libraries if not find_spec(name))
    if not missing_names:
        return ""
    remedy = (
        "Get the full edition of TSA Desktop"
        if getattr(sys, "frozen", False)
        else 'Install TSA Desktop with its extra "neural", as in pip install ".[neural]"'
    )
    return (
        f"{method} needs {missing_names}, which this installation lacks. "
        f"{remedy}, or choose another method."
    )


def build_settings(method: str, overrides: Mapping[str, SettingValue]) -> MethodSettings:
    """Validate `overrides` and return the default settings of `method` with them applied."""
    if method not in METHODS:
        raise InvalidArgumentError(
            f'There is no method "{method}". Use one of: {", ".join(METHODS)}.'
        )
    fields_by_name = {field.name: field for field in fields(METHODS[method].settings_class)}
    for name, value in overrides.items():
        if name not in fields_by_name:
            raise InvalidArgumentError(
                f'{method} has no setting "{name}". It has: {", ".join(fields_by_name)}.'
            )
        choices, default = fields_by_name[name].metadata["choices"], fields_by_name[name].default
        if bounds := fields_by_name[name].metadata["span"]:
            if type(value) not in (int, type(default)) or not bounds[0] <= value <= bounds[1]:
                type_description = "a whole number" if type(default) is int else "a number"
                raise InvalidArgumentError(
                    f'"{name}" cannot be {value!r}. '
                    f"Use {type_description} from {bounds[0]:,} to {bounds[1]:,}."
                )
        elif type(value) is not type(default) or (choices and value not in choices):
            expected = " or ".join(choices) or f"a value such as {default!r}"
            raise InvalidArgumentError(f'"{name}" cannot be {value!r}. Use {expected}.')
    return METHODS[method].settings_class(**overrides)  # type: ignore[arg-type]


def nest_cleaning_overrides(method: str, overrides: Mapping[str, Any]) -> dict[str, SettingValue]:
    """Replace the cleaning steps in `overrides` with a single "cleaning" entry.

    The entry is the default `Cleaning` of `method` with those steps applied.
    """
    step_overrides = {
        step.name: overrides[step.name] for step in fields(Cleaning) if step.name in overrides
    }
    other_overrides = {
        name: value for name, value in overrides.items() if name not in step_overrides
    }
    default_cleaning = getattr(build_settings(method, other_overrides), "cleaning", None)
    if not step_overrides:
        return other_overrides
    if default_cleaning is None:
        raise InvalidArgumentError(
            f'{method} reads whole tweets and takes no cleaning. Omit "{min(step_overrides)}" or '
            "use another method."
        )
    return other_overrides | {"cleaning": replace(default_cleaning, **step_overrides)}
