"""Load, validate, export and import models.

A model file is safetensors with JSON metadata, so loading one never executes code.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, save

from tsa_desktop.domain.errors import (
    ConflictError,
    CorruptFileError,
    FileFormatError,
    InvalidArgumentError,
    NotFoundError,
    TsaError,
)
from tsa_desktop.domain.methods import METHODS, build_settings
from tsa_desktop.domain.models import MODEL_REGISTRY, Model
from tsa_desktop.domain.serialization import from_json, to_json
from tsa_desktop.domain.tasks import (
    Task,
    get_task_spec,
    validate_task,
)
from tsa_desktop.io.overwrite_guard import check_output_path
from tsa_desktop.ml.arrays import IntArray, Weights
from tsa_desktop.ml.methods import load_method_module
from tsa_desktop.ml.predictor import PredictionBatch, Predictor, RemappedPredictor
from tsa_desktop.ml.veracity.abstention import AbstentionPolicy, load_background_model
from tsa_desktop.modeling.starters import load_built_in_model
from tsa_desktop.store.connection import Store
from tsa_desktop.store.files import write_file_atomically
from tsa_desktop.store.models import (
    get_active_model_ref,
    read_model_weights,
    read_texts_by_duplicate_key,
    resolve_model_name,
    save_model,
    set_active_model,
)
from tsa_desktop.store.tasks import add_task, find_task, get_task
from tsa_desktop.text.near_duplicates import Hashes

# The tensor that holds the duplicate keys of a model's training set.
TRAINING_KEYS_TENSOR = "taught"
# The near-duplicate fingerprints of the same texts. Models saved by 0.2.0 have none.
FINGERPRINTS_TENSOR = "fingerprints"
_CORRUPT_WEIGHTS_ERRORS = (
    SafetensorError,
    LookupError,
    ValueError,
    TypeError,
    ArithmeticError,
    AttributeError,
    AssertionError,
)

_TRIAL_TEXT = "A first try."
_RECORD_KEY, _CHECKSUM_KEY = "tsa-desktop model 1", "sha256"
_MAX_MODEL_FILE_BYTES = 900_000_000


@dataclass(frozen=True)
class LoadedModel:
    """A model that is ready to predict.

    `predictor` uses the labels of `task`, which is the current version of the model's task. A
    veracity model has an `abstention_policy`, through which every prediction for a tweet must go.
    `read_training_texts` returns the training texts that are in the project.
    """

    model: Model
    task: Task
    predictor: Predictor
    training_keys: IntArray
    abstention_policy: AbstentionPolicy | None = None
    fingerprints: Hashes | None = None
    read_training_texts: Callable[[], list[str]] = list


def load_model(store: Store, model: Model) -> LoadedModel:
    """Load a starter or stored `model`, mapped to the current labels of its task."""
    task = get_task(store, model.task.name)
    if model.is_starter:
        return load_starter_model(model, task)
    loaded_model = deserialize_model(model, read_model_weights(store, model), task)
    return replace(
        loaded_model,
        read_training_texts=lambda: read_texts_by_duplicate_key(
            store, loaded_model.training_keys.tolist()
        ),
    )


def load_starter_model(model: Model, task: Task) -> LoadedModel:
    """Load the built-in `model`, mapped to the labels of `task`."""
    built_in = load_built_in_model(model.name, task)
    return LoadedModel(
        replace(model, english_only=MODEL_REGISTRY[model.name].languages == ("en",)),
        task,
        built_in.predictor,
        training_keys=np.empty(0, dtype=np.int64),
        abstention_policy=build_abstention_policy(
            task, built_in.abstention_weights, built_in.predictor
        ),
    )


def build_abstention_policy(
    task: Task, weights: Weights, predictor: Predictor
) -> AbstentionPolicy | None:
    """Return the abstention policy for `predictor`, or None if `task` has none."""
    if not get_task_spec(task.name).abstains:
        return None
    return AbstentionPolicy(weights, load_background_model(), predictor, task)


def serialize_weights(weights: Weights) -> bytes:
    """Serialize `weights` as safetensors."""
    return save({name: np.ascontiguousarray(array) for name, array in weights.items()})


def deserialize_model(model: Model, data: bytes, task: Task) -> LoadedModel:
    """Load `model` from the serialized weights in `data`, mapped to the current `task`.

    Model files are untrusted, so one trial prediction validates the weights.
    """
    if model.method not in METHODS:
        raise FileFormatError(
            f'The model "{model.name}" is damaged, or was made by a newer TSA Desktop: its method '
            f'"{model.method}" is unknown. Update the app, or use another copy.'
        )
    with _detect_corruption(model, RuntimeError):
        weights = _deserialize_weights(data)
        settings = build_settings(model.method, model.settings)
        predictor = _ValidatingPredictor(
            load_method_module(model.method).load_predictor(weights, model.task, settings), model
        )
        predictor.predict([_TRIAL_TEXT])
        mapped_predictor = RemappedPredictor(predictor, model.task, task)
        abstention_policy = build_abstention_policy(task, weights, mapped_predictor)
        return LoadedModel(
            model,
            task,
            mapped_predictor,
            weights[TRAINING_KEYS_TENSOR],
            abstention_policy,
            weights.get(FINGERPRINTS_TENSOR),
        )


def load_stored_weights(store: Store, model: Model) -> Weights:
    """Read and validate the weights of `model` from the project."""
    with _detect_corruption(model):
        return _deserialize_weights(read_model_weights(store, model))


def _deserialize_weights(data: bytes) -> Weights:
    weights = load(data)
    training_keys = weights[TRAINING_KEYS_TENSOR]
    if training_keys.ndim != 1 or training_keys.dtype.kind not in "iu":
        raise ValueError("the training keys are not a one-dimensional integer array")
    fingerprints = weights.get(FINGERPRINTS_TENSOR)
    if fingerprints is not None and (fingerprints.ndim != 1 or fingerprints.dtype != np.uint64):
        raise ValueError("the fingerprints are not a one-dimensional uint64 array")
    if any(array.dtype.kind == "c" or np.isnan(array).any() for array in weights.values()):
        raise ValueError("the weights contain NaN or complex values")
    return weights


class _ValidatingPredictor:
    """Validates every prediction, because the trial prediction uses only some of the weights."""

    def __init__(self, predictor: Predictor, model: Model) -> None:
        self.pretraining_keys = predictor.pretraining_keys
        self._predictor, self._model = predictor, model

    def predict(self, texts: Sequence[str]) -> PredictionBatch:
        with _detect_corruption(self._model):
            batch = self._predictor.predict(texts)
            probabilities = batch.probabilities
            expected_shape = len(texts), len(self._model.task.labels)
            if (
                probabilities.shape != expected_shape
                or batch.confidence.shape != expected_shape[:1]
            ):
                raise ValueError("the shape of the predictions does not match the task")
            if not ((probabilities >= 0) & (probabilities < 1.001)).all():
                raise ValueError("the probabilities are not between 0 and 1")
            return batch


@contextmanager
def _detect_corruption(model: Model, *extra_error_types: type[Exception]) -> Iterator[None]:
    error_types: tuple[type[Exception], ...] = (*_CORRUPT_WEIGHTS_ERRORS, *extra_error_types)
    try:
        yield
    except error_types as error:
        raise CorruptFileError(
            f'The model "{model.name}" is damaged. Train it again, or use another copy.'
        ) from error


def export_model(store: Store, model: Model, path: Path) -> Path:
    """Write `model` to `path` as safetensors, with its JSON record and checksum in the header."""
    if model.is_starter:
        raise InvalidArgumentError(
            f'"{model.name}" comes with every copy of the app, and needs no export.'
        )
    check_output_path(path)
    record, weights = to_json(model), load_stored_weights(store, model)
    data = save(weights, {_RECORD_KEY: record, _CHECKSUM_KEY: _compute_checksum(record, weights)})
    with write_file_atomically(path) as temporary_path:
        temporary_path.write_bytes(data)
    return path


def import_model(store: Store, path: Path, name: str | None) -> Model:
    """Import the model file at `path`, and add its task if the project lacks it.

    The model becomes active only if the task has no active model and it was not trained on machine
    labels.
    """
    model, weights = read_model_file(path)
    try:
        deserialize_model(model, weights, model.task)
    except TsaError as error:
        raise FileFormatError(f"{path.name}: {error} Nothing was imported.") from error
    with store.begin_write():
        task = find_task(store, model.task.name) or add_task(store, model.task)
        model = replace(
            model,
            name=resolve_model_name(store, name, model.name),
            task=_map_task_labels(task, model.task, path),
            imported=True,
            in_use=False,
        )
        model = save_model(store, model, weights)
        should_activate = get_active_model_ref(store, task)[1] is None and model.source is None
        return set_active_model(store, model) if should_activate else model


def read_model_file(path: Path) -> tuple[Model, bytes]:
    """Validate the model file at `path`, and return its record and serialized weights."""
    if not path.is_file():
        raise NotFoundError(f"There is no file at {path}. Check the path.")
    if path.stat().st_size > _MAX_MODEL_FILE_BYTES:
        raise FileFormatError(
            f"{path.name} is over {_MAX_MODEL_FILE_BYTES // 10**6} MB, too large for a model."
        )
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
        record, weights = header[_RECORD_KEY], load(path.read_bytes())
        # The first model files had no checksum.
        if _CHECKSUM_KEY in header and header[_CHECKSUM_KEY] != _compute_checksum(record, weights):
            raise ValueError("the checksum does not match")
        model = from_json(Model, record)
        validate_task(model.task)
    except (SafetensorError, KeyError, ValueError, OSError, TsaError) as error:
        raise FileFormatError(
            f"{path.name} is not a model that this version of TSA Desktop can read, or is "
            "damaged. Export it again, or update the app. Nothing was imported."
        ) from error
    return model, serialize_weights(weights)


def _compute_checksum(record: str, weights: Weights) -> str:
    """Hash `record` and `weights`. Corrupt weights would otherwise load and predict wrongly."""
    digest = sha256(record.encode())
    for name, array in sorted(weights.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _map_task_labels(project_task: Task, model_task: Task, path: Path) -> Task:
    """Return `project_task` with only the labels that `model_task` names, in the model's order."""
    try:
        return replace(
            project_task,
            labels=tuple(project_task.get_label(name) for name in model_task.label_names),
        )
    except TsaError as error:
        raise ConflictError(
            f"{path.name} predicts the labels {', '.join(model_task.label_names)}, but this "
            f'project\'s task "{project_task.name}" has {", ".join(project_task.label_names)}. '
            "Add or rename labels first. Nothing was imported."
        ) from error
