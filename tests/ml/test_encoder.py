"""Tests of ONNX encoders: embeddings, and loading from a directory or the hub."""

import json
import shutil
import socket
import subprocess
import sys

import huggingface_hub
import numpy as np
import pytest

from tsa_desktop.domain.errors import TsaError
from tsa_desktop.domain.release import get_resource_directory
from tsa_desktop.ml.encoder import load_encoder, load_finetuned_encoder

STARTER_DIRECTORY = get_resource_directory("models") / "starter"


@pytest.fixture
def encoder_directory(tmp_path):
    """Return a copy of the starter's encoder in the hub's directory layout."""
    (tmp_path / "onnx").mkdir()
    shutil.copy(STARTER_DIRECTORY / "model.onnx", tmp_path / "onnx")
    shutil.copy(STARTER_DIRECTORY / "tokenizer.json", tmp_path)
    return tmp_path


@pytest.fixture
def hub_requests(encoder_directory, monkeypatch):
    """Mock a hub that serves `encoder_directory` as any "lab/" model. Return its request log."""

    requests = []

    def fake_download(name, file_name, local_files_only):
        if not local_files_only:
            requests.append((name, file_name))
        elif (name, file_name) not in requests:
            raise OSError("not in the cache")
        if not name.startswith("lab/") or not (encoder_directory / file_name).exists():
            raise OSError("404")
        return str(encoder_directory / file_name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fake_download)
    return requests


def test_embed_returns_unit_vectors():
    vectors = load_encoder().embed(["A tweet", "", "😡", "word " * 500])
    assert (vectors.shape, vectors.dtype) == ((4, 384), np.float32)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert load_encoder().embed([]).shape == (0, 384)


def test_embeddings_reflect_topic_more_than_sentiment():
    vaccine, same_topic, same_sentiment = load_encoder().embed(
        [
            "The new vaccine is wonderful news for nurses",
            "The new vaccine is terrible news for nurses",
            "That late goal was wonderful for the team",
        ]
    )
    assert vaccine @ same_topic > vaccine @ same_sentiment


def test_long_text_is_not_truncated():
    filler = "The committee met on Tuesday and went through the agenda. " * 60
    ending = "Vaccines protect children against measles. " * 30
    original, extended, topic = load_encoder().embed([filler, filler + ending, ending])
    assert extended @ topic > original @ topic + 0.1


def test_local_encoder_loads_without_network(encoder_directory, monkeypatch):
    monkeypatch.delattr(socket, "socket")
    texts = ["a quiet tweet", "another one"]
    assert np.array_equal(
        load_encoder(str(encoder_directory)).embed(texts),
        load_finetuned_encoder(STARTER_DIRECTORY).embed(texts),
    )


def test_tokenizer_truncation_setting_is_ignored(encoder_directory):
    settings = json.loads((encoder_directory / "tokenizer.json").read_bytes())
    truncation = {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0}
    (encoder_directory / "tokenizer.json").write_text(
        json.dumps(settings | {"truncation": truncation})
    )
    encoder, texts = load_encoder(str(encoder_directory)), ["one two three four five six seven"]
    assert np.array_equal(encoder.embed(texts), load_encoder().embed(texts))
    assert encoder.fingerprint != load_encoder().fingerprint


def test_fingerprint_depends_on_capital_marking(encoder_directory):
    assert load_encoder(str(encoder_directory)).fingerprint != load_encoder().fingerprint


def test_hub_encoder_downloads_only_when_online_then_loads_offline(hub_requests):
    with pytest.raises(TsaError, match="not on this computer"):
        load_encoder("lab/encoder", online=False)
    assert hub_requests == []
    downloaded_encoder = load_encoder("lab/encoder")
    assert load_encoder("lab/encoder", online=False).fingerprint == downloaded_encoder.fingerprint
    assert hub_requests == [("lab/encoder", "tokenizer.json"), ("lab/encoder", "onnx/model.onnx")]


def test_download_error_names_hub_model(hub_requests, encoder_directory):
    with pytest.raises(TsaError, match=r'"nobody/encoder".*could not be fetched'):
        load_encoder("nobody/encoder")
    (encoder_directory / "onnx/model.onnx").unlink()
    with pytest.raises(TsaError, match=r'"lab/torch-only".*onnx/model.onnx'):
        load_encoder("lab/torch-only")


@pytest.mark.parametrize("name", ["", "/no/such/directory", "two words", "../up"])
def test_invalid_encoder_name_is_rejected(name, hub_requests):
    with pytest.raises(TsaError, match="neither a directory nor a hub name"):
        load_encoder(name)


@pytest.mark.parametrize("file_name", ["tokenizer.json", "onnx/model.onnx"])
def test_corrupt_or_missing_encoder_file_is_reported(encoder_directory, file_name):
    (encoder_directory / file_name).write_text("not a model")
    with pytest.raises(TsaError, match="does not run as a text encoder"):
        load_encoder(str(encoder_directory))
    (encoder_directory / file_name).unlink()
    with pytest.raises(TsaError, match="has no"):
        load_encoder(str(encoder_directory))


def test_first_emoji_embedding_in_process_is_thread_safe():
    code = """
import sys
from tsa_desktop.ml.encoder import load_encoder
sys.setswitchinterval(1e-5)
first, second = (load_encoder().embed(["fine \\U0001f92a"] * 8) for _ in range(2))
sys.exit(int((first != second).any()))
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
