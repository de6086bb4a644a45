"""Batching of sequences by similar length, which minimizes padding."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from tsa_desktop.ml.arrays import IntArray

TokenIds = Sequence[Sequence[int]]
DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
_TARGET_BATCH_TOKENS = 4096
_MAX_BATCH_SIZE = 512


class NetworkInputs(Protocol):
    """Encoded texts from which a network's input batches are built."""

    @property
    def lengths(self) -> IntArray:
        """The sequence length of each row."""

    def get_batch(self, rows: IntArray) -> Any:
        """Return the network's input for the row indices `rows`."""


def compute_lengths(token_ids: TokenIds) -> IntArray:
    """Return the length of each sequence in `token_ids`."""
    return np.array([len(sequence) for sequence in token_ids], dtype=np.int64)


def pad_sequences(token_ids: TokenIds, pad_id: int) -> Tensor:
    """Return `token_ids` as one tensor on `DEVICE`, right-padded with `pad_id`."""
    padded_ids = np.full((len(token_ids), max(map(len, token_ids))), pad_id)
    for row, sequence in zip(padded_ids, token_ids, strict=True):
        row[: len(sequence)] = sequence
    return torch.from_numpy(padded_ids).to(DEVICE)


def make_shuffled_batches(
    lengths: IntArray, batch_size: int, rng: np.random.Generator
) -> list[IntArray]:
    """Return one epoch's batches of indices into `lengths`, bucketed by length.

    The lengths are jittered, so that the batches differ between epochs.
    """
    order = np.argsort(lengths + 3 * rng.random(len(lengths)))
    return [
        order[start : start + batch_size]
        for start in rng.permutation(range(0, len(order), batch_size))
    ]


def iter_sorted_batches(lengths: IntArray) -> Iterator[IntArray]:
    """Yield inference batches of indices into `lengths`, longest first, with bounded memory."""
    order, start = np.argsort(-lengths, kind="stable"), 0
    while start < len(order):
        batch_size = min(
            _MAX_BATCH_SIZE, 1 + _TARGET_BATCH_TOKENS // max(int(lengths[order[start]]), 1)
        )
        yield order[start : start + batch_size]
        start += batch_size
