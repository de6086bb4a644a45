"""The torch modules: word networks, and the autoencoders and attention of elm-lstm.

Each block of a word network maps a tensor of shape (batch, position, channel) and the sequence
lengths to another such pair. Padding never affects a real position, so a text's output does not
depend on its batch. Attribute names are the stored tensor names, and must not change.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tsa_desktop.domain.neural_settings import Hyperparameters
from tsa_desktop.ml.arrays import FloatArray, IntArray
from tsa_desktop.ml.neural.batching import DEVICE
from tsa_desktop.ml.neural.word_sequences import PAD_ID, WordBatch, WordSequences

_KERNEL_SIZE = 3
_RESPONSE_NORM_SIZE = 5

GroupBatch = tuple[list[Tensor], WordBatch | None]
_MASKING_PROBABILITY = 0.2
_MAX_CODE_SIZE = 96
_COMPRESSION_RATIO = 0.75
_GROUP_DROPOUT = 0.3
_DROPPED_GROUP_PENALTY = 30.0


def _build_length_mask(lengths: Tensor, max_length: int) -> Tensor:
    return torch.arange(max_length, device=lengths.device) < lengths[:, None]


class ConvolutionBlock(nn.Module):
    """Convolution, ReLU, local response normalization, and max pooling with stride 2."""

    def __init__(self, input_size: int, hidden_size: int, channel_multiplier: int = 1) -> None:
        super().__init__()
        self.width = channel_multiplier * hidden_size
        self.filters = nn.Conv1d(input_size, self.width, _KERNEL_SIZE, padding=_KERNEL_SIZE // 2)

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Return the pooled activations and the halved `lengths`."""
        activations = (
            self.filters(inputs.mT).relu() * _build_length_mask(lengths, inputs.shape[1])[:, None]
        )
        activations = functional.local_response_norm(activations, _RESPONSE_NORM_SIZE)
        return functional.max_pool1d(activations, 2, ceil_mode=True).mT, (lengths + 1) // 2


class RecurrentBlock(nn.Module):
    """A recurrent layer with one or two directions.

    The backward direction reverses each sequence by indexing, which is faster than packing.
    """

    def __init__(
        self,
        layer_class: Callable[..., nn.Module],
        input_size: int,
        hidden_size: int,
        direction_count: int = 1,
    ) -> None:
        super().__init__()
        self.width = direction_count * hidden_size
        self.cells = nn.ModuleList(
            layer_class(input_size, hidden_size, batch_first=True) for _ in range(direction_count)
        )

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Return the hidden states of all directions, concatenated, and the unchanged `lengths`."""
        states = [self.cells[0](inputs)[0]]
        if len(self.cells) > 1:
            positions = torch.arange(inputs.shape[1], device=inputs.device)
            reversed_positions = ((lengths[:, None] - 1 - positions) % inputs.shape[1])[..., None]
            backward = self.cells[1](inputs.gather(1, reversed_positions.expand_as(inputs)))[0]
            states.append(backward.gather(1, reversed_positions.expand_as(backward)))
        return torch.cat(states, 2), lengths


_LSTM = partial(RecurrentBlock, nn.LSTM)
ARCHITECTURES: dict[str, tuple[Callable[[int, int], ConvolutionBlock | RecurrentBlock], ...]] = {
    "cnn": (ConvolutionBlock, partial(ConvolutionBlock, channel_multiplier=4)),
    "lstm": (_LSTM,),
    "bi-lstm": (partial(_LSTM, direction_count=2),),
    "bigru": (partial(RecurrentBlock, nn.GRU, direction_count=2),),
    "rnn-lstm": (partial(RecurrentBlock, nn.RNN), _LSTM),
    "cnn-lstm": (ConvolutionBlock, _LSTM),
}


class SequenceEncoder(nn.Module):
    """An embedding layer, the blocks of an architecture, and global max pooling."""

    def __init__(
        self,
        architecture: str,
        vectors: Tensor,
        hyperparameters: Hyperparameters,
        tune_vectors: bool,
    ) -> None:
        super().__init__()
        self.vectors = nn.Embedding.from_pretrained(
            vectors.clone(), not tune_vectors, PAD_ID, sparse=DEVICE.type == "cpu"
        )
        self.dropout, self.blocks = nn.Dropout(hyperparameters.dropout), nn.ModuleList()
        self.width = vectors.shape[1]
        for build_block in ARCHITECTURES[architecture]:
            self.blocks.append(block := build_block(self.width, hyperparameters.hidden))
            self.width = block.width

    def forward(self, batch: WordBatch) -> Tensor:
        """Return a feature vector of size `width` for each sequence in `batch`."""
        states, lengths = self.vectors(batch.ids), batch.lengths
        states = states if batch.oov_vectors is None else states + batch.oov_vectors
        # Share one dropout mask across positions, which needs far fewer random numbers.
        states = states * self.dropout(torch.ones_like(states[:, :1]))
        for block in self.blocks:
            states, lengths = block(states, lengths)
        padding_mask = ~_build_length_mask(lengths, states.shape[1])[..., None]
        pooled: Tensor = states.masked_fill(padding_mask, -torch.inf).max(1).values
        return pooled


class WordNetwork(nn.Module):
    """A `SequenceEncoder` under a linear classification head."""

    def __init__(self, sequence_encoder: SequenceEncoder, class_count: int) -> None:
        super().__init__()
        self.reader, self.head = sequence_encoder, nn.Linear(sequence_encoder.width, class_count)

    def forward(self, batch: WordBatch) -> Tensor:
        """Return the class logits of `batch`."""
        logits: Tensor = self.head(self.reader.dropout(self.reader(batch)))
        return logits


@dataclass(frozen=True)
class GroupInputs:
    """A feature matrix per group, and the word sequences if group X2 is enabled."""

    matrices: Sequence[FloatArray]
    sequences: WordSequences | None = None

    @property
    def lengths(self) -> IntArray:
        return (
            self.sequences.lengths
            if self.sequences
            else np.ones(len(self.matrices[0]), dtype=np.int64)
        )

    def get_batch(self, rows: IntArray) -> GroupBatch:
        """Return each group's features for `rows`, and their word batch if there is one."""
        tensors = [torch.from_numpy(matrix[rows]).to(DEVICE) for matrix in self.matrices]
        return tensors, self.sequences.get_batch(rows) if self.sequences else None


class DenoisingAutoencoder(nn.Module):
    """One autoencoder per group, trained to reconstruct its input with 20% of the values zeroed.

    `codes` holds the size of each group's latent code.
    """

    def __init__(self, group_sizes: Sequence[int]) -> None:
        super().__init__()
        self.codes = [
            min(_MAX_CODE_SIZE, max(2, round(_COMPRESSION_RATIO * size))) for size in group_sizes
        ]
        self.encoders = nn.ModuleList(map(nn.Linear, group_sizes, self.codes, strict=True))
        self.decoders = nn.ModuleList(map(nn.Linear, self.codes, group_sizes, strict=True))

    def encode(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Return the latent code of each group in `inputs`."""
        return [
            encoder(features).tanh()
            for encoder, features in zip(self.encoders, inputs, strict=True)
        ]

    def forward(self, batch: GroupBatch) -> Tensor:
        """Return the mean squared reconstruction error, with every group weighted equally."""
        inputs, _ = batch
        codes = self.encode(
            [
                functional.dropout(features, _MASKING_PROBABILITY, self.training)
                for features in inputs
            ]
        )
        reconstructions = (
            decoder(code) for decoder, code in zip(self.decoders, codes, strict=True)
        )
        return torch.stack(
            list(map(functional.mse_loss, reconstructions, inputs, strict=True))
        ).mean()


class AttentionFusion(nn.Module):
    """Projects each group to a common size, and classifies their attention-weighted sum.

    The LSTM's group, from `reader`, comes last. The `denoiser` is pretrained and receives no
    gradients. `leaning` is a learned attention bias per group.
    """

    def __init__(
        self,
        denoiser: DenoisingAutoencoder,
        sequence_encoder: SequenceEncoder | None,
        hyperparameters: Hyperparameters,
        class_count: int,
    ) -> None:
        super().__init__()
        self.denoiser, self.reader = denoiser, sequence_encoder
        group_sizes = [*denoiser.codes, *([sequence_encoder.width] if sequence_encoder else [])]
        self.projections = nn.ModuleList(
            nn.Linear(size, hyperparameters.hidden) for size in group_sizes
        )
        self.key = nn.Sequential(
            nn.Linear(hyperparameters.hidden, hyperparameters.hidden),
            nn.Tanh(),
            nn.Linear(hyperparameters.hidden, 1, False),
        )
        self.leaning = nn.Parameter(torch.zeros(len(group_sizes), 1))
        self.dropout = nn.Dropout(hyperparameters.dropout)
        self.head = nn.Linear(hyperparameters.hidden, class_count)

    def _project_and_attend(self, batch: GroupBatch) -> tuple[Tensor, Tensor]:
        inputs, word_batch = batch
        with torch.no_grad():
            codes = self.denoiser.encode(inputs)
        if self.reader:
            codes.append(self.reader(word_batch))
        pairs = zip(self.projections, codes, strict=True)
        groups = torch.stack(
            [projection(self.dropout(code)).tanh() for projection, code in pairs], 1
        )
        # Normalize each group, so that its attention weight alone determines its contribution.
        groups = functional.layer_norm(groups, groups.shape[2:])
        scores = self.key(groups) + self.leaning
        if self.training:
            # Drop groups at random, or the one that overfits first would get all the attention.
            scores = scores - _DROPPED_GROUP_PENALTY * (torch.rand_like(scores) < _GROUP_DROPOUT)
        return groups, scores.softmax(1)

    def compute_attention(self, batch: GroupBatch) -> Tensor:
        """Return the attention weight of each group for each row of `batch`."""
        return self._project_and_attend(batch)[1][..., 0]

    def fuse_groups(self, batch: GroupBatch) -> Tensor:
        """Return the attention-weighted sum of the projected groups."""
        groups, attention_weights = self._project_and_attend(batch)
        return (groups * attention_weights).sum(1)

    def forward(self, batch: GroupBatch) -> Tensor:
        """Return the class logits of `batch`."""
        logits: Tensor = self.head(self.dropout(self.fuse_groups(batch)))
        return logits
