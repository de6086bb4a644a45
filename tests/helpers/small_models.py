"""Settings that make each method fast in tests, and a tiny encoder that needs no download."""

import os
from functools import cache
from pathlib import Path

import pytest

from tests.helpers.synthetic_tweets import CUE_WORDS, FILLER_WORDS
from tsa_desktop.domain.methods import METHODS, describe_missing_libraries

_NEURAL_SETTINGS = {"dimensions": 16, "hidden": 24, "learning_rate": 0.01, "epochs": 5}
_METHOD_SETTINGS = {
    "cnn-aoa": {"candidates": 3, "rounds": 2, "neighbours": 5},
    "bigru-sco": {"candidates": 2, "rounds": 0},
    "elm-lstm": {"epochs": 10},
}


def get_fast_settings(method):
    """Return fast settings for `method`, or skip the test if its libraries are not installed."""
    if message := describe_missing_libraries(method):
        pytest.skip(message)
    settings_class = METHODS[method].settings_class
    if not METHODS[method].is_neural:
        return {"trees": 8} if hasattr(settings_class, "trees") else {}
    import torch

    torch.set_num_threads(1)
    overrides = {
        name: value for name, value in _NEURAL_SETTINGS.items() if hasattr(settings_class, name)
    }
    return overrides | (
        {"encoder": str(create_tiny_encoder())}
        if method == "finetune"
        else _METHOD_SETTINGS.get(method, {})
    )


@cache
def create_tiny_encoder():
    """Save a random one-layer BERT for the synthetic tweets, and return its directory."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    directory = Path(os.environ["TSA_HOME"], "tiny encoder")
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *FILLER_WORDS,
        *sorted(set(CUE_WORDS.values())),
    ]
    BertTokenizer({word: token_id for token_id, word in enumerate(words)}).save_pretrained(
        directory
    )
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(words),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        hidden_dropout_prob=0,
    )
    backbone = BertModel(config)
    # As in a trained encoder, word embeddings dominate position embeddings.
    backbone.get_input_embeddings().weight.data[5:] *= 50
    backbone.save_pretrained(directory)
    return directory
