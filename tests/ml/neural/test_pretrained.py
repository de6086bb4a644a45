"""Tests that loading encoders and neural model files executes no code and downloads nothing."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from safetensors.torch import load_file as load_tensors

from tests.helpers.small_models import create_tiny_encoder, get_fast_settings
from tests.helpers.synthetic_tweets import generate_labelled_pairs, import_labelled_pairs
from tsa_desktop import TsaError
from tsa_desktop.ml.arrays import decode_strings, encode_strings


@pytest.fixture(autouse=True)
def offline_hub(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.fixture
def encoder_directory(project, tmp_path):
    """Import labelled tweets into the project, and return a copy of the tiny encoder."""
    import_labelled_pairs(project, generate_labelled_pairs(negative=20, positive=20))
    return shutil.copytree(create_tiny_encoder(), tmp_path / "encoder")


def finetune_encoder(project, encoder):
    return project.train(
        method="finetune", **get_fast_settings("finetune") | {"encoder": str(encoder)}
    )


def update_config(directory, **changes):
    path = directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def export_tampered_model(project, name, path, make_overrides):
    project.export_model(name, path)
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    # An attacker would recompute or omit the checksum.
    del metadata["sha256"]
    weights = load_file(path)
    save_file(weights | make_overrides(weights), path, metadata)
    return path


def test_finetuned_model_updates_layers_and_is_self_contained(project, encoder_directory, tmp_path):
    model = finetune_encoder(project, encoder_directory)
    original_weights = load_file(encoder_directory / "model.safetensors")
    shutil.rmtree(encoder_directory)
    tuned_weights = load_file(project.export_model(model.name, tmp_path / "model.tsamodel"))
    layer_key = "encoder.layer.0.output.dense.weight"
    embedding_key = "embeddings.word_embeddings.weight"
    assert not np.allclose(tuned_weights[f"layers.body.{layer_key}"], original_weights[layer_key])
    assert np.array_equal(
        tuned_weights[f"layers.body.{embedding_key}"], original_weights[embedding_key]
    )
    assert project.explain("the walnut desk and the lamp").label == "positive"
    assert {"torch", "transformers"} <= model.versions.keys()


def test_cached_hub_encoder_loads_offline(project, encoder_directory, tmp_path, monkeypatch):
    cache_directory, commit = tmp_path / "hub" / "models--lab--tiny", "0" * 40
    shutil.copytree(encoder_directory, cache_directory / "snapshots" / commit)
    (cache_directory / "refs").mkdir()
    (cache_directory / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    assert finetune_encoder(project, "lab/tiny").settings["encoder"] == "lab/tiny"
    with pytest.raises(TsaError, match=r'"lab/other" is not a directory, and could not be fetched'):
        finetune_encoder(project, "lab/other")


def test_encoder_remote_code_is_not_executed(project, encoder_directory, tmp_path):
    (encoder_directory / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    update_config(
        encoder_directory, auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    )
    finetune_encoder(project, encoder_directory)
    update_config(encoder_directory, model_type="own")
    with pytest.raises(TsaError, match="not a kind of text encoder"):
        finetune_encoder(project, encoder_directory)
    assert not (tmp_path / "ran").exists()


def test_pickled_weights_are_rejected(project, encoder_directory):
    torch.save(
        load_tensors(encoder_directory / "model.safetensors"),
        encoder_directory / "pytorch_model.bin",
    )
    (encoder_directory / "model.safetensors").unlink()
    with pytest.raises(TsaError, match=r"cannot be fine-tuned: it has no model\.safetensors"):
        finetune_encoder(project, encoder_directory)


def test_encoder_with_missing_layer_weights_is_rejected(project, encoder_directory):
    update_config(encoder_directory, num_hidden_layers=2)
    with pytest.raises(TsaError, match="weights are missing"):
        finetune_encoder(project, encoder_directory)


def test_encoder_without_tokenizer_is_rejected(project, encoder_directory):
    for path in encoder_directory.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(TsaError, match="no tokenizer"):
        finetune_encoder(project, encoder_directory)


def test_untrusted_config_cannot_load_code_or_exhaust_memory(project, encoder_directory, tmp_path):
    name = finetune_encoder(project, encoder_directory).name

    def export_with_config(**changes):
        def override_config(weights):
            config, tokenizer_json = decode_strings(weights["description"])
            return {
                "description": encode_strings(
                    [json.dumps(json.loads(config) | changes), tokenizer_json]
                )
            }

        return export_tampered_model(project, name, tmp_path / "model.tsamodel", override_config)

    kernel_options = dict.fromkeys(("attn_implementation", "_attn_implementation"), "lab/kernel")
    imported_model = project.import_model(
        export_with_config(**kernel_options, auto_map={"AutoModel": "lab/x--own.Model"})
    )
    original, imported = (
        project.explain("the walnut", model=model_name)
        for model_name in (name, imported_model.name)
    )
    assert original.probabilities == imported.probabilities
    for changes in ({"vocab_size": 10**10}, {"num_hidden_layers": 10**9}, {"model_type": "mra"}):
        with pytest.raises(TsaError, match="is damaged"):
            project.import_model(export_with_config(**changes))


@pytest.mark.parametrize(
    ("method", "key"),
    [
        ("bigru-sco", "layers.head.weight"),
        ("cnn-aoa", "classifier.chosen"),
        ("elm-lstm", "elm.encoder"),
        ("lstm", "vocabulary.centre"),
    ],
)
def test_import_rejects_tensor_with_wrong_shape(project, encoder_directory, tmp_path, method, key):
    name = project.train(method=method, **get_fast_settings(method) | {"epochs": 1}).name
    oversized_weights = {key: np.ones((1, 200_000), dtype=np.float32)}
    with pytest.raises(TsaError, match="is damaged"):
        project.import_model(
            export_tampered_model(
                project, name, tmp_path / "model.tsamodel", lambda _: oversized_weights
            )
        )
