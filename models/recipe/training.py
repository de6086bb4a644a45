"""The network, supervised loss and resumable training loop that both passes share."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from corpus import CLASS_SAMPLING_RATES, FIVE_TO_THREE, SEED, UNLABELLED
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from tsa_desktop.ml.neural.batching import DEVICE, TokenIds
from tsa_desktop.ml.neural.pretrained import TransformerClassifier
from tsa_desktop.ml.neural.trainer import build_adamw_with_warmup

BASE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS = 64
# Added to the logits of undersampled data, so that the network learns the true class priors.
SAMPLING_LOGIT_OFFSETS = torch.from_numpy(np.log(CLASS_SAMPLING_RATES)).float().to(DEVICE)


class StarterNetwork(TransformerClassifier):
    """The base encoder with its tokenizer and a head, optionally restored from a `checkpoint`."""

    def __init__(self, checkpoint: Path | None = None) -> None:
        torch.manual_seed(SEED)
        tokenizer = AutoTokenizer.from_pretrained(BASE_MODEL)
        backbone = AutoModel.from_pretrained(
            BASE_MODEL,
            add_pooling_layer=False,
            hidden_dropout_prob=0.0,
            attention_probs_dropout_prob=0.0,
        )
        # Freeze the word embeddings, or words that the labelled tweets lack would become
        # misaligned.
        backbone.embeddings.word_embeddings.requires_grad_(False)
        super().__init__(backbone, tokenizer.pad_token_id, len(FIVE_TO_THREE))
        self.tokenizer = tokenizer
        self.to(DEVICE)
        if checkpoint:
            self.load_state_dict(torch.load(checkpoint, weights_only=True)[0])

    def tokenize(self, texts: Sequence[str]) -> TokenIds:
        """Return the token ids of `texts`, truncated to `MAX_TOKENS`."""
        return self.tokenizer(list(texts), truncation=True, max_length=MAX_TOKENS)["input_ids"]

    def get_head_parameters(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the head's weights and bias, scaled for unit-length embeddings."""
        weights = self.head.weight.numpy(force=True) * self.EMBEDDING_SCALE
        return weights, self.head.bias.numpy(force=True)


def build_label_tensors(tweets: pd.DataFrame, row_count: int = 0) -> tuple[Tensor, Tensor]:
    """Return the five- and three-class labels, padded with `UNLABELLED` to `row_count`."""
    padding = [UNLABELLED] * (row_count - len(tweets))
    return torch.tensor([*tweets["five"], *padding]), torch.tensor([*tweets["three"], *padding])


def compute_label_loss(
    logits: Tensor, five_class_labels: Tensor, three_class_labels: Tensor
) -> Tensor:
    """Return each text's cross-entropy for polarity plus that for intensity ("very").

    A five-class label refers to a topic that the model does not see, so where a tweet has both
    labels their polarity losses are averaged. The shared polarity term is what orders the classes.
    """
    class_log_probs = logits.log_softmax(1).cpu()
    polarity_log_probs = torch.stack(
        [
            class_log_probs[:, :2].logsumexp(1),
            class_log_probs[:, 2],
            class_log_probs[:, 3:].logsumexp(1),
        ],
        1,
    )
    rows = torch.arange(len(logits))
    has_five = (five_class_labels != UNLABELLED).float()
    has_three = (three_class_labels != UNLABELLED).float()
    five_class_polarity = polarity_log_probs[
        rows, torch.from_numpy(FIVE_TO_THREE)[five_class_labels]
    ]
    polarity = (
        five_class_polarity * has_five + polarity_log_probs[rows, three_class_labels] * has_three
    )
    intensity = (class_log_probs[rows, five_class_labels] - five_class_polarity) * has_five
    return -(polarity / (has_five + has_three).clamp(min=1) + intensity)


def train_with_checkpoints(
    network: StarterNetwork,
    batches: Sequence[np.ndarray],
    compute_loss: Callable[[np.ndarray], Tensor],
    learning_rate: float,
    checkpoint: Path,
) -> None:
    """Train `network` on `batches`, saving to `checkpoint` every 100 steps and resuming from it."""
    optimizer_step = build_adamw_with_warmup(network, learning_rate, len(batches))
    completed_steps = 0
    losses = []
    components = [network, *optimizer_step.optimizers, optimizer_step.scheduler]
    if checkpoint.exists():
        for component, state in zip(
            components, torch.load(checkpoint, weights_only=True), strict=True
        ):
            component.load_state_dict(state)
        completed_steps = optimizer_step.scheduler.last_epoch
    network.train()
    for step, rows in enumerate(batches[completed_steps:], completed_steps + 1):
        loss = compute_loss(rows)
        optimizer_step(loss)
        losses.append(loss.item())
        if step % 100 == 0 or step == len(batches):
            mean_loss, seconds = np.mean(losses[-100:]), time.process_time()
            print(f"{step}/{len(batches)}  loss {mean_loss:.3f}  CPU {seconds:.0f} s", flush=True)
            temporary_path = checkpoint.with_suffix(".part")
            torch.save([component.state_dict() for component in components], temporary_path)
            temporary_path.replace(checkpoint)
