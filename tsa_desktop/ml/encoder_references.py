"""References from a model to its encoder, which store only a name and a fingerprint."""

import numpy as np

from tsa_desktop.domain.errors import MissingDependencyError
from tsa_desktop.domain.models import STARTER
from tsa_desktop.ml.arrays import IntArray, Weights
from tsa_desktop.ml.encoder import Encoder, load_encoder
from tsa_desktop.ml.predictor import NO_PRETRAINING_KEYS
from tsa_desktop.ml.starters import load_starter


def build_encoder_reference(name: str) -> Weights:
    """Return the fingerprint tensor of encoder `name`, or of the starter's if it is empty."""
    return {
        "encoder": np.frombuffer(_load_local_encoder(name).fingerprint.encode(), dtype=np.uint8)
    }


def load_referenced_encoder(name: str, weights: Weights) -> tuple[Encoder, IntArray]:
    """Return encoder `name` and the duplicate keys of its known training texts.

    Raise an error if its fingerprint differs from the one in `weights`.
    """
    if not np.array_equal(weights["encoder"], build_encoder_reference(name)["encoder"]):
        raise MissingDependencyError(
            f'This model was trained with another version of the encoder "{name or STARTER}". '
            "Train it again."
        )
    pretraining_keys = NO_PRETRAINING_KEYS if name else load_starter(STARTER).pretraining_keys
    return _load_local_encoder(name), pretraining_keys


def _load_local_encoder(name: str) -> Encoder:
    """Load encoder `name` without downloading it, because a stored model may be untrusted."""
    return load_encoder(name or None, online=False)
