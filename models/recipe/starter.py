"""Fine-tuning of MiniLM in two passes: on the labels, then on labels and distillation texts."""

from collections.abc import Iterable
from pathlib import Path

import corpus
import numpy as np
import pandas as pd
import torch
from distillation_texts import replace_emoji_with_glosses
from export import export_encoder
from head import tune_decision_rule, write_head
from safetensors.numpy import load_file, save_file
from torch import Tensor
from training import (
    SAMPLING_LOGIT_OFFSETS,
    StarterNetwork,
    build_label_tensors,
    compute_label_loss,
    train_with_checkpoints,
)

from tsa_desktop.ml.encoder import Encoder, load_finetuned_encoder
from tsa_desktop.ml.neural.batching import DEVICE, TokenIds, compute_lengths, make_shuffled_batches
from tsa_desktop.ml.neural.pretrained import TokenizedInputs
from tsa_desktop.ml.neural.trainer import compute_outputs
from tsa_desktop.text.normalization import mark_all_caps, normalize_for_encoder

TEMPERATURE = 2.0
# The second pass slightly overfits the labels, so its weights are averaged with the first pass's.
SECOND_PASS_WEIGHT = 0.75


def compute_base_embeddings(texts: list[str], work_directory: Path, cache_name: str) -> Tensor:
    """Return the base encoder's embeddings of `texts`.

    Training penalizes drift from them, which keeps the starter's encoder useful for other tasks.
    """
    encoder_directory = work_directory / "untuned"
    if not encoder_directory.exists():
        export_encoder(StarterNetwork(), encoder_directory)
    encoder = Encoder(encoder_directory / "model.onnx", encoder_directory / "tokenizer.json")
    return torch.from_numpy(
        corpus.load_or_compute(work_directory / cache_name, lambda: encoder.embed(texts))
    ).to(DEVICE)


def train_first_pass(data_directory: Path, work_directory: Path) -> None:
    """Train one epoch on the labels. Write first.pt, and export the model to first/."""
    tweets = corpus.load_labelled_split(data_directory).train
    base_embeddings = compute_base_embeddings(
        tweets["text"].tolist(), work_directory, "labelled.npy"
    )
    network = StarterNetwork()
    token_ids = _tokenize_texts(network, tweets["text"])
    five_class_labels, three_class_labels = build_label_tensors(tweets)

    def compute_loss(rows: np.ndarray) -> Tensor:
        embeddings, logits = network.embed_and_classify([token_ids[row] for row in rows])
        drift = 1 - (embeddings * base_embeddings[rows]).sum(1).mean()
        return (
            compute_label_loss(logits, five_class_labels[rows], three_class_labels[rows]).mean()
            + drift
        )

    train_with_checkpoints(
        network,
        _make_epoch_batches(token_ids, 32),
        compute_loss,
        1.5e-4,
        work_directory / "first.pt",
    )
    export_starter(network, data_directory, work_directory / "first")


def train_second_pass(
    tweets: pd.DataFrame, distillation_texts: list[str], work_directory: Path
) -> StarterNetwork:
    """Train another epoch on `tweets`, distilling the first pass on `distillation_texts`."""
    tweet_embeddings = torch.from_numpy(np.load(work_directory / "labelled.npy")[tweets.index]).to(
        DEVICE
    )
    base_embeddings = torch.cat(
        [
            tweet_embeddings,
            compute_base_embeddings(distillation_texts, work_directory, "distillation.npy"),
        ]
    )
    head = load_file(work_directory / "first/head.safetensors")
    gloss_embeddings = load_finetuned_encoder(work_directory / "first").embed(
        [replace_emoji_with_glosses(text) for text in distillation_texts]
    )
    teacher_logits = torch.from_numpy(gloss_embeddings @ head["weights"].T + head["bias"]).float()
    # A row of zeros adds nothing to the divergence.
    targets = torch.cat([torch.zeros(len(tweets), 5), (teacher_logits / TEMPERATURE).softmax(1)])
    network = StarterNetwork(work_directory / "first.pt")
    token_ids = _tokenize_texts(network, [*tweets["text"], *distillation_texts])
    five_class_labels, three_class_labels = build_label_tensors(tweets, len(token_ids))

    def compute_loss(rows: np.ndarray) -> Tensor:
        embeddings, logits = network.embed_and_classify([token_ids[row] for row in rows])
        distillation_loss = torch.nn.functional.kl_div(
            (logits / TEMPERATURE).log_softmax(1), targets[rows].to(DEVICE), reduction="batchmean"
        )
        supervised_loss = compute_label_loss(
            logits + SAMPLING_LOGIT_OFFSETS, five_class_labels[rows], three_class_labels[rows]
        ).mean()
        drift = 1 - (embeddings * base_embeddings[rows]).sum(1).mean()
        return TEMPERATURE**2 * distillation_loss + supervised_loss + drift

    train_with_checkpoints(
        network,
        _make_epoch_batches(token_ids, 64),
        compute_loss,
        1e-4,
        work_directory / "second.pt",
    )
    first_state = StarterNetwork(work_directory / "first.pt").state_dict()
    second_state = network.state_dict()
    network.load_state_dict(
        {
            name: first_state[name].lerp(second_state[name], SECOND_PASS_WEIGHT)
            for name in first_state
        }
    )
    return network


def export_starter(network: StarterNetwork, data_directory: Path, output_directory: Path) -> None:
    """Quantize `network`, and calibrate its head on the quantized embeddings."""
    export_encoder(network, output_directory)
    save_file(
        {"keys": corpus.compute_training_keys(data_directory)},
        output_directory.parent / "seen.safetensors",
    )
    tweets = corpus.load_labelled_split(data_directory).validation
    token_ids = _tokenize_texts(network, tweets["text"])
    float_logits = compute_outputs(network, TokenizedInputs(token_ids, compute_lengths(token_ids)))
    tune_decision_rule(f"{output_directory.name} before quantization", float_logits, tweets)
    embeddings = load_finetuned_encoder(output_directory).embed(tweets["text"].tolist())
    write_head(*network.get_head_parameters(), embeddings, tweets, output_directory)


def _tokenize_texts(network: StarterNetwork, texts: Iterable[str]) -> TokenIds:
    return network.tokenize([mark_all_caps(normalize_for_encoder(text)) for text in texts])


def _make_epoch_batches(token_ids: TokenIds, batch_size: int) -> list[np.ndarray]:
    return make_shuffled_batches(
        compute_lengths(token_ids), batch_size, np.random.default_rng(corpus.SEED)
    )
