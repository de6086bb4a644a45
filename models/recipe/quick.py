"""Distillation of the starter into word vectors and one convolution."""

import random
from collections import Counter
from pathlib import Path

import corpus
import emoji
import numpy as np
import pandas as pd
import torch
from distillation_texts import build_negation_pairs, extract_clauses
from head import write_head
from safetensors.numpy import save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from training import build_label_tensors, compute_label_loss

from tsa_desktop.ml.encoder import load_finetuned_encoder
from tsa_desktop.ml.neural.batching import TokenIds, compute_lengths, make_shuffled_batches
from tsa_desktop.ml.starters import (
    SEPARATOR_ID,
    ConvolutionalEncoder,
    SentimentStarter,
    encode_word_ids,
    tokenize_words,
)

EMBEDDING_SIZE = 48
FILTER_COUNT = 64
UNLABELLED_TWEET_COUNT = 110_000
NEGATION_PAIR_COUNT = 15_000
EPOCHS = 4
LABEL_LOSS_WEIGHT = 0.3


class StudentNetwork(nn.Module):
    """A trainable, floating-point `ConvolutionalEncoder` with a linear head.

    A word's vector is a projection of the starter's embedding of that word, plus a learned
    correction. Words that are absent from the corpora therefore still get useful vectors.
    """

    def __init__(self, teacher_embeddings: Tensor) -> None:
        super().__init__()
        self.teacher_embeddings = (
            teacher_embeddings - teacher_embeddings.mean(0)
        ) / teacher_embeddings.std(0)
        self.projection = nn.Linear(teacher_embeddings.shape[1], EMBEDDING_SIZE)
        self.corrections = nn.Embedding(len(teacher_embeddings), EMBEDDING_SIZE, sparse=True)
        nn.init.zeros_(self.corrections.weight)
        self.filters = nn.Linear(3 * EMBEDDING_SIZE, FILTER_COUNT)
        self.head = nn.Linear(2 * FILTER_COUNT, len(corpus.FIVE_TO_THREE))

    def embed_words(self, word_ids: Tensor) -> Tensor:
        """Return the vector of each of `word_ids`."""
        return self.projection(self.teacher_embeddings[word_ids]) + self.corrections(word_ids)

    def forward(self, token_ids: TokenIds) -> Tensor:
        """Return the class logits of `token_ids`."""
        max_length = max(2, *map(len, token_ids))
        padded_ids = torch.tensor(
            [[SEPARATOR_ID, *row, *[SEPARATOR_ID] * (max_length - len(row))] for row in token_ids]
        )
        unique_ids, inverse_indices = padded_ids.unique(return_inverse=True)
        vectors = nn.functional.embedding(inverse_indices, self.embed_words(unique_ids))
        windows = torch.cat([vectors[:, :-2], vectors[:, 1:-1], vectors[:, 2:]], 2)
        token_mask = padded_ids[:, 1:-1, None] != SEPARATOR_ID
        activations = self.filters(windows).relu() * token_mask
        return self.head(
            torch.cat([activations.amax(1), activations.sum(1) / (token_mask.sum(1) + 1)], 1)
        )


def build_vocabulary(texts: list[str], starter_directory: Path) -> list[str]:
    """Return the words with at least three occurrences, the starter's whole words, and emoji."""
    counts = Counter(word for text in texts for word in tokenize_words(text))
    candidates = [
        *Tokenizer.from_file(str(starter_directory / "tokenizer.json")).get_vocab(),
        *emoji.EMOJI_DATA,
    ]
    whole_words = {word for word in candidates if tokenize_words(word) == [word]}
    return [
        "[gap]",
        "[unknown]",
        *sorted(whole_words | {word for word, count in counts.items() if count >= 3}),
    ]


def train_quick_starter(
    data_directory: Path,
    distillation_texts: list[str],
    work_directory: Path,
    models_directory: Path,
) -> None:
    """Train on the starter's probabilities and, with a small weight, on the human labels.

    Negations and `distillation_texts` occur twice per epoch, because word vectors learn them
    slowest.
    """
    split = corpus.load_labelled_split(data_directory)
    negations = build_negation_pairs(
        extract_clauses(data_directory, random.Random(corpus.SEED)), NEGATION_PAIR_COUNT
    )
    tweets = [
        *split.train["text"],
        *corpus.load_unlabelled_tweets(data_directory)["text"][:UNLABELLED_TWEET_COUNT],
    ]
    texts = [*tweets, *distillation_texts, *negations]
    teacher = SentimentStarter(
        load_finetuned_encoder(models_directory / "starter"), models_directory / "starter"
    )
    teacher_probabilities = corpus.load_or_compute_shards(
        work_directory / "teacher-probabilities", texts, teacher.predict_proba
    )
    vocabulary = build_vocabulary(texts, models_directory / "starter")
    teacher_embeddings = corpus.load_or_compute(
        work_directory / "word-embeddings.npy", lambda: teacher.encoder.embed(vocabulary)
    )
    id_by_word = {word: word_id for word_id, word in enumerate(vocabulary)}
    token_ids = [encode_word_ids(text, id_by_word) for text in texts]
    rows = np.r_[: len(texts), len(tweets) : len(texts)]
    network = _train_student(
        token_ids, rows, teacher_probabilities, teacher_embeddings, split.train
    )
    _export_student(network, vocabulary, split, models_directory / "starter-quick")


def _train_student(
    token_ids: TokenIds,
    rows: np.ndarray,
    teacher_probabilities: np.ndarray,
    teacher_embeddings: np.ndarray,
    tweets: pd.DataFrame,
) -> StudentNetwork:
    torch.manual_seed(corpus.SEED)
    rng = np.random.default_rng(corpus.SEED)
    network = StudentNetwork(torch.from_numpy(teacher_embeddings))
    five_class_labels, three_class_labels = build_label_tensors(tweets, len(token_ids))
    targets = torch.from_numpy(teacher_probabilities).float()
    lengths = compute_lengths(token_ids)[rows]
    batches = [
        rows[indices] for _ in range(EPOCHS) for indices in make_shuffled_batches(lengths, 256, rng)
    ]
    dense_parameters = [
        weight for name, weight in network.named_parameters() if "corrections" not in name
    ]
    optimizers = [
        torch.optim.AdamW(dense_parameters, lr=2e-3, fused=True),
        torch.optim.SparseAdam(network.corrections.parameters(), lr=4e-3),
    ]
    schedulers = [
        torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches)) for optimizer in optimizers
    ]
    for batch in batches:
        logits = network([token_ids[row] for row in batch])
        distillation_loss = nn.functional.cross_entropy(logits, targets[batch])
        supervised_loss = compute_label_loss(
            logits, five_class_labels[batch], three_class_labels[batch]
        ).mean()
        (distillation_loss + LABEL_LOSS_WEIGHT * supervised_loss).backward()
        for optimizer, scheduler in zip(optimizers, schedulers, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            scheduler.step()
    return network


@torch.no_grad()
def _export_student(
    network: StudentNetwork,
    vocabulary: list[str],
    split: corpus.LabelledSplit,
    output_directory: Path,
) -> None:
    """Quantize `network` to int8 and save it.

    The scales are folded into the head, since they commute with ReLU and pooling.
    """
    vectors = network.embed_words(torch.arange(len(vocabulary))).numpy()
    vector_scales = np.abs(vectors).max(axis=0) / 127
    filters = network.filters.weight.numpy() * np.tile(vector_scales, 3)
    filter_scales = np.abs(filters).max(axis=1) / 127
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / "words.txt").write_text(
        "\n".join(vocabulary) + "\n", encoding="utf-8", newline="\n"
    )
    weights = {
        "vectors": np.rint(vectors / vector_scales).astype(np.int8),
        "filters": np.rint(filters / filter_scales[:, None]).astype(np.int8),
        "bias": np.rint(network.filters.bias.numpy() / filter_scales).astype(np.int32),
    }
    save_file(weights, output_directory / "windows.safetensors")
    embeddings = ConvolutionalEncoder(output_directory).embed(split.validation["text"].tolist())
    head = network.head.weight.numpy() * np.tile(filter_scales, 2), network.head.bias.numpy()
    write_head(*head, embeddings, split.validation, output_directory)
