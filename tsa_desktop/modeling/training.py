"""Train a model: split the data, fit, evaluate once, and only then write to the project."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import cast

import numpy as np

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.methods import METHODS, build_settings
from tsa_desktop.domain.models import MAX_TRAINING_ROWS, Model, format_label_source
from tsa_desktop.domain.release import __version__
from tsa_desktop.domain.serialization import dataclass_to_dict, get_utc_timestamp
from tsa_desktop.domain.settings import SettingValue
from tsa_desktop.domain.tasks import Task, get_task_spec
from tsa_desktop.domain.training_history import TrainingEstimate
from tsa_desktop.domain.votes import SelectionMethod
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import IntArray, Mask
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.methods import NeuralMethodModule, load_method_module
from tsa_desktop.ml.metrics import Evaluator
from tsa_desktop.ml.predictor import FitResult
from tsa_desktop.ml.splits import DEFAULT_TEST_FRACTION, limit_dataset_size, select_test_rows
from tsa_desktop.ml.veracity.abstention import fit_abstention_policy, load_background_model
from tsa_desktop.modeling.evaluation import evaluate_predictor
from tsa_desktop.modeling.registry import (
    FINGERPRINTS_TENSOR,
    TRAINING_KEYS_TENSOR,
    build_abstention_policy,
    serialize_weights,
)
from tsa_desktop.modeling.training_data import (
    TrainingData,
    iter_leakage_warnings,
    load_training_data,
)
from tsa_desktop.store import meta
from tsa_desktop.store.connection import Store
from tsa_desktop.store.models import resolve_model_name, save_model, set_active_model
from tsa_desktop.text.language import is_mostly_english
from tsa_desktop.text.near_duplicates import NearDuplicateIndex

_CORE_DISTRIBUTIONS = ("numpy", "scipy", "imbalanced-learn", "onnxruntime", "tokenizers")
_OPTIONAL_MODULES = ("sklearn", "xgboost", "gensim", "nltk", "simplemma", "torch", "transformers")


def train_model(
    store: Store,
    task: Task,
    method: str,
    overrides: Mapping[str, SettingValue],
    *,
    gold: str | None,
    source: str | None,
    name: str | None,
    seed: int,
    refit: bool,
    progress: Progress,
) -> Model:
    """Train `method` on the gold set `gold`, the machine labels `source` or the current consensus.

    `overrides` replaces the method's default settings. With `refit`, the model is fitted again on
    all labels after evaluation. The stored model becomes active unless it was trained on machine
    labels.
    """
    settings, module = build_settings(method, overrides), load_method_module(method)
    if seed not in range(2**31):
        raise InvalidArgumentError(
            f"The seed must be a whole number from 0 to {2**31 - 1:,}, not {seed}."
        )
    # Reject a duplicate name before training, not after.
    resolve_model_name(store, name, "")
    training_data = load_training_data(store, task, gold, source, progress)
    project_dataset = training_data.project_dataset
    dataset = replace(project_dataset.dataset, has_human_labels=not source)
    task, usable_mask = dataset.task, project_dataset.usable_mask
    test_mask = select_test_rows(project_dataset, seed)

    def fit(train_set: Dataset) -> FitResult:
        fit_result = module.fit(train_set, settings, seed, progress)
        abstention_weights = (
            fit_abstention_policy(train_set, load_background_model(), progress)
            if get_task_spec(task.name).abstains
            else {}
        )
        return replace(fit_result, weights=fit_result.weights | abstention_weights)

    train_set = limit_dataset_size(dataset.select_rows(usable_mask & ~test_mask), seed)
    fit_result = fit(train_set)
    predictor = module.load_predictor(fit_result.weights, task, settings)
    # A near duplicate selected by a model is held out with its group, but would bias the metrics.
    unbiased_mask = np.isin(
        dataset.distinct_keys, dataset.distinct_keys[project_dataset.unbiased_mask]
    )
    evaluation = evaluate_predictor(
        predictor,
        dataset.select_rows(usable_mask & test_mask & unbiased_mask),
        Evaluator.from_labels(task, dataset.labels),
        f"the held-out part of gold set {training_data.gold.name}"
        if training_data.gold
        else format_label_source(str(source)),
        progress,
        abstention_policy=build_abstention_policy(task, fit_result.weights, predictor),
    )
    notes = [] if evaluation else [_explain_missing_evaluation(training_data, test_mask)]
    if evaluation:
        evaluation = replace(
            evaluation,
            by_people=training_data.gold is not None and not meta.get_value(store, "sample"),
            notes=(
                *evaluation.notes,
                *iter_evaluation_caveats(store, training_data, test_mask),
                *iter_leakage_warnings(source, method, dataclass_to_dict(settings)),
            ),
        )
    if refit:
        train_set = limit_dataset_size(dataset.select_rows(usable_mask), seed)
        fit_result = fit(train_set)
        notes.append("The model was refitted on all labels after these metrics were computed.")
    train_mask = usable_mask if refit else usable_mask & ~test_mask
    if train_mask.sum() > MAX_TRAINING_ROWS:
        notes.append(
            f"The model was trained on a random sample of {len(train_set):,} labels, the maximum."
        )
    model = Model(
        name="",
        task=task,
        method=method,
        settings=dataclass_to_dict(settings),
        seed=seed,
        refit=refit,
        gold=training_data.gold.name if training_data.gold else None,
        source=source,
        created_at=get_utc_timestamp(),
        versions=get_library_versions(),
        before=_map_counts_to_labels(task, train_set.class_counts),
        after=_map_counts_to_labels(task, fit_result.balanced_counts),
        trials=fit_result.trials,
        history=fit_result.history,
        evaluation=evaluation,
        disputed_share=_compute_disputed_fraction(training_data),
        notes=(*fit_result.notes, *notes, *_iter_language_warnings(train_set)),
        english_only=fit_result.english_only or is_mostly_english(train_set.texts),
    )
    fingerprints = NearDuplicateIndex(train_set.texts).fingerprints
    weights = serialize_weights(
        fit_result.weights
        | {
            TRAINING_KEYS_TENSOR: np.unique(train_set.duplicate_keys),
            FINGERPRINTS_TENSOR: fingerprints,
        }
    )
    progress.start_stage("Saving the model")
    gold_set = training_data.save_gold() if training_data.save_gold else training_data.gold
    with store.begin_write():
        model = replace(model, name=resolve_model_name(store, name, f"{task.name}-{method}"))
        model = save_model(store, model, weights, gold_set.id if gold_set else None)
        return set_active_model(store, model) if gold_set else model


def estimate_training_time(
    store: Store,
    task: Task,
    method: str,
    overrides: Mapping[str, SettingValue],
    *,
    gold: str | None,
    source: str | None,
    refit: bool,
    progress: Progress,
) -> TrainingEstimate:
    """Estimate how long `train_model` would take on this computer. `method` must be neural."""
    settings, module = build_settings(method, overrides), load_method_module(method)
    if not METHODS[method].is_neural:
        raise InvalidArgumentError(
            f"Only the neural methods have an estimate. Train {method} without one."
        )
    project_dataset = load_training_data(store, task, gold, source, progress).project_dataset
    train_mask = project_dataset.usable_mask & ~select_test_rows(project_dataset, seed=0)
    train_set = limit_dataset_size(project_dataset.dataset.select_rows(train_mask), seed=0)
    progress.start_stage("Timing a few steps")
    seconds = cast(NeuralMethodModule, module).estimate_fit_seconds(train_set, settings, progress)
    refit_factor = 1 / (1 - DEFAULT_TEST_FRACTION) if refit else 0
    return TrainingEstimate(
        method, int(project_dataset.usable_mask.sum()), seconds * (1 + refit_factor)
    )


def get_library_versions() -> dict[str, str]:
    """Return the versions of the app, its core libraries, and the optional ones now imported."""
    imported_versions = {
        name: str(sys.modules[name].__version__)
        for name in _OPTIONAL_MODULES
        if name in sys.modules
    }
    return (
        {"tsa-desktop": __version__}
        | {name: version(name) for name in _CORE_DISTRIBUTIONS}
        | imported_versions
    )


def _map_counts_to_labels(task: Task, counts: IntArray) -> dict[str, int]:
    return dict(zip(task.label_names, counts.tolist(), strict=True))


def _compute_disputed_fraction(training_data: TrainingData) -> float:
    """Return the fraction of tweets that are disputed, ignoring those that await more votes."""
    if training_data.gold is None:
        return 0.0
    disputed_count = training_data.gold.left_out - training_data.gold.waiting
    return disputed_count / (disputed_count + training_data.gold.size)


def iter_evaluation_caveats(
    store: Store, training_data: TrainingData, test_mask: Mask
) -> Iterator[str]:
    """Yield notes on how the selection of the rows in `test_mask` affects the metrics."""
    project_dataset = training_data.project_dataset
    if disputed_fraction := _compute_disputed_fraction(training_data):
        yield (
            f"The gold set leaves out {disputed_fraction:.1%} of the labelled tweets as disputed. "
            "Those are the hardest to classify, so expect worse metrics on all tweets."
        )
    if duplicate_count := int(
        (~project_dataset.usable_mask & ~project_dataset.excluded_mask).sum()
    ):
        yield f"Left out {format_count(duplicate_count, 'duplicate')}, so each text counts once."
    if excluded_count := int(project_dataset.excluded_mask.sum()):
        yield f"Left out {format_count(excluded_count, 'excluded tweet')}."
    if biased_count := int((~project_dataset.unbiased_mask).sum()):
        yield (
            f"Measured on randomly chosen tweets only. The {format_count(biased_count, 'tweet')} "
            "selected in other ways would bias the metrics, and were used only for training."
        )
    elif any(
        project_dataset.selection_methods[index]
        in (SelectionMethod.MANUAL, SelectionMethod.IN_ORDER)
        for index in test_mask.nonzero()[0]
    ):
        yield "Some of these tweets were labelled in order or selected manually, not at random."
    if meta.get_value(store, "sample"):
        yield "The sample project is model-written and model-labelled. Do not quote its metrics."


def _iter_language_warnings(train_set: Dataset) -> Iterator[str]:
    if get_task_spec(train_set.task.name).abstains and not is_mostly_english(train_set.texts):
        yield (
            "The checks that withhold a verdict support only English. In other languages, this "
            "model may predict false for denials and for tweets that make no claim."
        )


def _explain_missing_evaluation(training_data: TrainingData, test_mask: Mask) -> str:
    if test_mask.any():
        reason = "The starter was trained on every tweet of the test set."
    elif not training_data.project_dataset.unbiased_mask.all():
        reason = "Too few of the labelled tweets were chosen at random."
    else:
        reason = "The classes are too small to hold out any tweets."
    return f"The model was not evaluated. {reason} Evaluate it on a labelled file."
