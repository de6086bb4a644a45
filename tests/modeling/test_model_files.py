"""Exporting models, and importing valid, corrupt and malicious model files."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from tests.helpers.annotators import execute_sql
from tests.helpers.synthetic_tweets import generate_labelled_pairs, import_labelled_pairs
from tsa_desktop import Project, TsaError, predict_texts

RECORD_KEY = "tsa-desktop model 1"


@pytest.fixture
def model_path(project, tmp_path):
    project.add_task("subject", ["true", "false"])
    import_labelled_pairs(project, generate_labelled_pairs(true=15, false=15), task="subject")
    project.train("subject", method="tfidf", name="ours")
    return project.export_model("ours", tmp_path / "ours.tsamodel")


@pytest.fixture
def other_project(tmp_path):
    with Project.create(tmp_path / "other.tsa") as project:
        yield project


def test_import_creates_missing_task(model_path, other_project):
    assert other_project.import_model(model_path).in_use
    assert other_project.explain("the walnut", task="subject").label == "true"
    second_import = other_project.import_model(model_path)
    assert (second_import.name, second_import.in_use) == ("ours-2", False)


def test_import_matches_labels_by_name_not_index(model_path, other_project):
    other_project.add_task("subject", ["other", "false", "true"])
    other_project.import_model(model_path)
    assert other_project.explain("the walnut", task="subject").label == "true"


def test_import_rejects_task_with_different_labels(model_path, other_project):
    other_project.add_task("subject", ["maths", "art"])
    with pytest.raises(TsaError, match="has maths, art"):
        other_project.import_model(model_path)


def test_model_file_contains_no_tweet_text(model_path):
    assert b"walnut" not in model_path.read_bytes()


def test_import_rejects_corrupt_and_non_model_files(model_path, other_project, tmp_path):
    valid_bytes, weights = model_path.read_bytes(), load_file(model_path)
    with safe_open(model_path, "numpy") as file:
        metadata = {key: value for key, value in file.metadata().items() if key != "sha256"}
    invalid_contents = [b"", valid_bytes[: len(valid_bytes) // 2], pickle.dumps({"weights": [1]})]
    invalid_contents += [
        valid_bytes[:-1] + bytes([valid_bytes[-1] ^ 1]),
        valid_bytes.replace(b"true", b"tree"),
    ]
    for overrides in (
        {"ngrams.coefficients": np.zeros((3, 2), dtype=np.float32)},
        {"ngrams.columns": weights["ngrams.columns"] + 2**22},
        {"bias": np.full(2, np.nan)},
        {"taught": np.zeros((2, 2))},
    ):
        save_file(weights | overrides, model_path, metadata)
        invalid_contents.append(model_path.read_bytes())
    original_bytes = other_project.path.read_bytes()
    for content in invalid_contents:
        model_path.write_bytes(content)
        with pytest.raises(TsaError, match="damaged"):
            other_project.import_model(model_path)
    assert other_project.path.read_bytes() == original_bytes


def rewrite_model_file(path, transform_weights=dict, **changes):
    """Apply `changes` to the record at `path`, and omit the checksum as the first release did."""
    with safe_open(path, "numpy") as file:
        record = json.loads(file.metadata()[RECORD_KEY]) | changes
    save_file(transform_weights(load_file(path)), path, {RECORD_KEY: json.dumps(record)})
    return path


def test_import_accepts_file_without_checksum(model_path, other_project):
    other_project.import_model(rewrite_model_file(model_path))
    assert other_project.explain("the walnut", task="subject").label == "true"


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"method": "os.system"}, "newer TSA Desktop"),
        ({"disputed_share": float("nan")}, "damaged"),
        ({"task": {"name": "subject", "labels": []}}, "damaged"),
    ],
)
def test_import_rejects_invalid_record(model_path, other_project, tsa, changes, expected_message):
    message = tsa(
        "model-import", other_project.path, rewrite_model_file(model_path, **changes), fails=True
    )
    assert "ours.tsamodel" in message
    assert expected_message in message


@pytest.mark.parametrize("prefix", ["//", "\\\\", "\\??\\UNC\\"])
def test_unc_encoder_path_in_model_file_is_never_accessed(model_path, monkeypatch, prefix):
    rewrite_model_file(model_path, method="auto", settings={"encoder": f"{prefix}server/share"})
    monkeypatch.setattr("tsa_desktop.domain.settings.Path", pytest.fail)
    with pytest.raises(TsaError, match="another computer"):
        predict_texts(["text"], model_path)


def test_unc_encoder_path_in_stored_model_is_never_accessed(model_path, project, monkeypatch):
    execute_sql(
        project.path,
        """UPDATE models SET details = json_set(details, '$.method', 'auto', '$.settings',
            json_object('encoder', '//server/share')) WHERE name = 'ours'""",
    )
    monkeypatch.setattr("tsa_desktop.domain.settings.Path", pytest.fail)
    with pytest.raises(TsaError, match="another computer"):
        project.explain("text", model="ours")


def test_pickle_payload_is_never_executed(model_path, project, tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    model_path.write_bytes(pickle.dumps(Payload()))
    execute_sql(project.path, "UPDATE model_weights SET data = ?", model_path.read_bytes())
    for operation in (project.import_model, lambda path: project.export_model("ours", path)):
        with pytest.raises(TsaError, match="damaged"):
            operation(model_path)
    with pytest.raises(TsaError, match="damaged"):
        project.predict(task="subject")
    assert not (tmp_path / "ran").exists()


def test_corrupt_weights_missed_at_load_are_detected_at_prediction(project, tmp_path):
    import_labelled_pairs(project, generate_labelled_pairs(negative=15, positive=15))
    path = project.export_model(project.train(method="logistic").name, tmp_path / "a.tsamodel")
    rewrite_model_file(
        path,
        lambda weights: {
            name: array[:1] if "rarity" in name else array for name, array in weights.items()
        },
    )
    assert predict_texts(["A first try."], path)[0].label
    with pytest.raises(TsaError, match="damaged"):
        predict_texts(["the walnut and the lantern on the desk"], path)


def test_export_does_not_overwrite_project(model_path, project):
    with pytest.raises(TsaError, match="is a project"):
        project.export_model("ours", project.path)
