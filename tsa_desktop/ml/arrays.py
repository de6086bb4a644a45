"""Array type aliases, and helpers for a model's dictionary of named tensors."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.floating[Any]]
# Label indices, row indices or duplicate keys.
type IntArray = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
# A dense NumPy array or a SciPy sparse array, with one row per text.
type Matrix = Any
# A trained model's tensors by name. They are numeric only, so loading them cannot execute code.
type Weights = dict[str, NDArray[Any]]


def prefix_weights(prefix: str, weights: Weights) -> Weights:
    """Return `weights` with "`prefix`." prepended to each tensor name."""
    return {f"{prefix}.{key}": tensor for key, tensor in weights.items()}


def extract_weights(prefix: str, weights: Weights) -> Weights:
    """Return the tensors that `prefix_weights` stored under `prefix`, with the prefix removed."""
    dotted_prefix = f"{prefix}."
    return {
        key.removeprefix(dotted_prefix): tensor
        for key, tensor in weights.items()
        if key.startswith(dotted_prefix)
    }


def encode_strings(strings: Sequence[str]) -> IntArray:
    """Encode `strings` as a byte array of JSON, which can be stored among a model's tensors."""
    return np.frombuffer(json.dumps(list(strings)).encode(), dtype=np.uint8)


def decode_strings(array: IntArray) -> list[str]:
    """Decode the output of `encode_strings`. Raise ValueError if it is not a list of strings."""
    strings = json.loads(array.tobytes())
    if not isinstance(strings, list) or not all(isinstance(string, str) for string in strings):
        raise ValueError("array does not encode a JSON list of strings")
    return strings
