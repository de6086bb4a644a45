"""Conversion between torch modules and a model's named arrays."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from tsa_desktop.ml.arrays import Weights, extract_weights, prefix_weights
from tsa_desktop.ml.neural.batching import DEVICE

_HALF_PRECISION_THRESHOLD = 100_000


def serialize_network(prefix: str, network: nn.Module) -> Weights:
    """Return the state of `network` as arrays under `prefix`, with large ones in half precision."""
    arrays: Weights = {
        key: tensor.numpy(force=True) for key, tensor in network.state_dict().items()
    }
    large_keys = (
        key
        for key, array in arrays.items()
        if array.size > _HALF_PRECISION_THRESHOLD and array.dtype == np.float32
    )
    return prefix_weights(
        prefix, arrays | {key: arrays[key].astype(np.float16) for key in large_keys}
    )


def deserialize_network[N: nn.Module](
    prefix: str, build_network: Callable[[], N], weights: Weights
) -> N:
    """Call `build_network`, load the arrays under `prefix` into it, and return it in eval mode.

    Shapes are first compared on the meta device, so that a file cannot cause an allocation larger
    than its own tensors. A mismatch raises ValueError.
    """
    arrays = extract_weights(prefix, weights)
    with torch.device("meta"):
        expected_shapes = {
            key: tuple(tensor.shape) or (1,) for key, tensor in build_network().state_dict().items()
        }
    if expected_shapes != {key: array.shape or (1,) for key, array in arrays.items()}:
        raise ValueError(f'the tensors under "{prefix}" do not match the network architecture')
    network = build_network()
    network.load_state_dict({key: torch.tensor(array) for key, array in arrays.items()})
    return network.to(DEVICE).eval()
