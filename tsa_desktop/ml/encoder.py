"""Sentence embeddings from an ONNX encoder: the starter's, or one that the user names."""

import json
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from hashlib import file_digest, sha256
from itertools import batched
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsa_desktop.domain.errors import FileFormatError, InvalidArgumentError, MissingDependencyError
from tsa_desktop.domain.release import get_resource_directory
from tsa_desktop.text.normalization import mark_all_caps, normalize_for_encoder

MAX_SEQUENCE_LENGTH = 128
_MAX_BATCH_SIZE = 16
_TARGET_BATCH_COUNT = 32
_ONNX_FILE_NAMES = ("model.onnx", "onnx/model.onnx")
_HUB_NAME_PATTERN = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_ENCODER_HINT = (
    "Name a directory or a hub model with tokenizer.json and model.onnx or onnx/model.onnx."
)


class Encoder:
    """An ONNX sentence encoder whose unit-length embeddings do not depend on the batch.

    Dynamic quantization derives its scales from the whole input, so each inference call gets one
    window of one text, and threads process different texts. This also avoids padding.
    """

    def __init__(
        self, model_path: Path, tokenizer_path: Path, *, marks_capitals: bool = False
    ) -> None:
        self._session = _create_cpu_session(model_path)
        self._input_names = [model_input.name for model_input in self._session.get_inputs()]
        self._tokenizer = _load_tokenizer(tokenizer_path)
        self._marks_capitals = marks_capitals
        ids_with_special_tokens = self._tokenizer.encode("a").ids
        content_ids = self._tokenizer.encode("a", add_special_tokens=False).ids
        start = ids_with_special_tokens.index(content_ids[0])
        self._prefix_ids = ids_with_special_tokens[:start]
        self._suffix_ids = ids_with_special_tokens[start + len(content_ids) :]
        # `emoji` builds its lookup table on first use, which is not thread-safe, so trigger that
        # here.
        self.dimensions = len(self._embed_batch(["a 🙂"])[0])
        self.fingerprint = compute_fingerprint(model_path, tokenizer_path) + (
            "c" if marks_capitals else ""
        )

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return one embedding per text, pooling over windows if the text is long."""
        batch_size = min(_MAX_BATCH_SIZE, len(texts) // _TARGET_BATCH_COUNT + 1)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            batches = pool.map(self._embed_batch, batched(texts, batch_size, strict=False))
            rows = [row for batch in batches for row in batch]
        return np.array(rows, dtype=np.float32).reshape(len(rows), self.dimensions)

    def _embed_batch(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        """Embed `texts`, tokenizing all of them first because inference evicts the CPU cache."""
        model_inputs = [
            [self._build_inputs(window) for window in self._split_windows(text)] for text in texts
        ]
        pooled = [[self._embed_window(inputs) for inputs in windows] for windows in model_inputs]
        totals = [np.sum(windows, axis=0) for windows in pooled]
        return [total / np.sqrt(np.square(total).sum()) for total in totals]

    def _split_windows(self, text: str) -> list[list[int]]:
        text = normalize_for_encoder(text)
        if self._marks_capitals:
            text = mark_all_caps(text)
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        max_window_size = MAX_SEQUENCE_LENGTH - len(self._prefix_ids) - len(self._suffix_ids)
        window_count = max(1, ceil(len(ids) / max_window_size))
        return [
            ids[len(ids) * i // window_count : len(ids) * (i + 1) // window_count]
            for i in range(window_count)
        ]

    def _build_inputs(self, window: list[int]) -> dict[str, NDArray[np.int64]]:
        ids = np.array([self._prefix_ids + window + self._suffix_ids], dtype=np.int64)
        supported_inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        return {name: supported_inputs[name] for name in self._input_names}

    def _embed_window(self, inputs: dict[str, NDArray[np.int64]]) -> NDArray[np.float32]:
        hidden_states = self._session.run(None, inputs)[0][0]
        if hidden_states.ndim != 2:
            raise ValueError("its first output is not one vector per token")
        pooled: NDArray[np.float32] = hidden_states.mean(axis=0)
        return pooled


def load_encoder(name: str | None = None, *, online: bool = True) -> Encoder:
    """Load the encoder `name`, a directory or a Hugging Face Hub model (default: the starter's).

    Only a hub model that is not cached is downloaded. Pass `online=False` for a name from an
    untrusted file, so that opening the file downloads nothing.
    """
    return _load_starter_encoder() if name is None else _load_named_encoder(name, online)


def load_finetuned_encoder(directory: Path) -> Encoder:
    """Load an encoder that the starter's recipe fine-tuned, which expects marked capitals."""
    return Encoder(directory / "model.onnx", directory / "tokenizer.json", marks_capitals=True)


def _create_cpu_session(model_path: Path) -> Any:
    """Create an onnxruntime session that runs on the calling thread only."""
    # onnxruntime sends telemetry unless this is set before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        model_path,
        options,
        providers=["CPUExecutionProvider"],
        # On a CPU the fused operator is several times slower than its two parts.
        disabled_optimizers=["SkipLayerNormFusion"],
    )


def compute_fingerprint(*paths: Path) -> str:
    """Return a short hash of the contents of `paths`, for use as a cache key."""
    digest = sha256()
    for path in paths:
        with path.open("rb") as stream:
            digest.update(file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]


def _load_tokenizer(path: Path) -> Any:
    """Load a tokenizer with padding and truncation disabled.

    tokenizers 1.x needs a `compile` call, which 0.x lacks. transformers still requires 0.x.
    """
    from tokenizers import Tokenizer

    settings = json.loads(path.read_bytes()) | {"padding": None, "truncation": None}
    tokenizer: Any = Tokenizer.from_str(json.dumps(settings))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


@cache
def _load_starter_encoder() -> Encoder:
    return load_finetuned_encoder(get_resource_directory("models") / "starter")


@cache
def _load_named_encoder(name: str, online: bool) -> Encoder:
    directory = Path(name).expanduser()
    if not (name and directory.is_dir()):
        directory = _resolve_hub_directory(name, online)
    model_paths = (directory / file_name for file_name in _ONNX_FILE_NAMES)
    model_path = next(filter(Path.is_file, model_paths), None)
    if model_path is None:
        raise FileFormatError(f'The encoder "{name}" has no ONNX model. {_ENCODER_HINT}')
    if not (directory / "tokenizer.json").is_file():
        raise FileFormatError(f'The encoder "{name}" has no tokenizer.json. {_ENCODER_HINT}')
    try:
        return Encoder(model_path, directory / "tokenizer.json")
    except Exception as error:  # Both libraries raise bare Exceptions.
        raise FileFormatError(
            f'"{name}" does not run as a text encoder: {error}. {_ENCODER_HINT}'
        ) from error


def _resolve_hub_directory(name: str, online: bool) -> Path:
    if not _HUB_NAME_PATTERN.fullmatch(name):
        raise InvalidArgumentError(
            f'The encoder "{name}" is neither a directory nor a hub name. {_ENCODER_HINT}'
        )
    if directory := _fetch_from_hub(name, online=False):
        return directory
    if online:
        if directory := _fetch_from_hub(name, online=True):
            return directory
        raise MissingDependencyError(
            f'The encoder "{name}" is not a directory, and could not be fetched from the hub. '
            f"Check its spelling and the network. {_ENCODER_HINT}"
        )
    raise MissingDependencyError(
        f'The encoder "{name}" is not on this computer. '
        f"Fetch it by training once with --encoder {name}."
    )


def _fetch_from_hub(name: str, *, online: bool) -> Path | None:
    from huggingface_hub import hf_hub_download

    for file_name in reversed(_ONNX_FILE_NAMES):
        with suppress(Exception):  # Hub, HTTP and disk errors have no common base class.
            tokenizer_path = hf_hub_download(name, "tokenizer.json", local_files_only=not online)
            hf_hub_download(name, file_name, local_files_only=not online)
            return Path(tokenizer_path).parent
    return None
