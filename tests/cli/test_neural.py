"""Tests for the neural methods on the command line."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from tests.helpers.small_models import get_fast_settings
from tests.helpers.synthetic_tweets import generate_labelled_pairs, import_labelled_pairs
from tsa_desktop.cli.main import tsa as tsa_group


@pytest.fixture
def project_path(project):
    import_labelled_pairs(project, generate_labelled_pairs(negative=20, neutral=30, positive=20))
    return project.path


def build_small_model_args(method):
    """Return the command-line options that make `method` small enough to train quickly."""
    return [
        f"--{name.replace('_', '-')}={value}" for name, value in get_fast_settings(method).items()
    ]


def test_neural_method_reports_estimate_and_search_history(project_path, tsa):
    train_args = (
        "train",
        project_path,
        "--method",
        "cnn-aoa",
        *build_small_model_args("cnn-aoa"),
        "--classifier",
        "svm",
    )
    assert tsa(*train_args, "--estimate")["labels"] == 70
    assert [model["method"] for model in tsa("models", project_path)["models"]] == ["starter"] * 3
    history = tsa(*train_args)["history"]
    assert len(history["searches"][0]["attempts"]) == 9
    output = CliRunner().invoke(tsa_group, ["model", str(project_path)]).output
    assert "Validation loss" in output
    assert "Arithmetic Optimization search, best first" in output
    assert f"Keeps {sum(history['features'])} of the CNN's 96 features." in output
    assert "Only the neural methods" in tsa("train", project_path, "--estimate", fails=True)


def test_compare_accepts_neural_method(project_path, tsa):
    method_args = ("--method", "svm", "--method", "lstm:dropout=0")
    comparison = tsa(
        "compare", project_path, *method_args, "--test-share", 0.3, *build_small_model_args("lstm")
    )
    lstm_result = next(
        result for result in comparison["standings"] if result["name"].startswith("lstm:")
    )
    assert lstm_result["figures"]["f1"]["value"] > 0.9


def test_compare_notes_exhausted_time_budget_once(project_path, tsa, monkeypatch):
    monkeypatch.setattr("tsa_desktop.ml.neural.trainer.monotonic", iter(range(10**9)).__next__)
    setting_args = (*build_small_model_args("lstm"), "--minutes", 0.1)
    comparison = tsa("compare", project_path, "--method", "lstm", "--folds", 2, *setting_args)
    assert sum("time budget cut the training of lstm" in note for note in comparison["notes"]) == 1


def test_neural_method_without_torch_reports_install_command(project_path):
    script = (
        "import sys; sys.modules['torch'] = sys.modules['transformers'] = None\n"
        "from tsa_desktop.cli.main import tsa\n"
        "tsa(['train', sys.argv[1], '--method', 'finetune'])"
    )
    process = subprocess.run(
        [sys.executable, "-c", script, project_path], capture_output=True, text=True
    )
    assert process.returncode == 1
    assert "finetune needs torch and transformers" in process.stderr
    assert 'pip install ".[neural]"' in process.stderr


def test_frozen_build_without_torch_recommends_full_edition(project_path, tsa, monkeypatch):
    monkeypatch.setattr("tsa_desktop.domain.methods.find_spec", lambda name: None)
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert "Get the full edition" in tsa("train", project_path, "--method", "lstm", fails=True)
    assert "Get the full edition" in tsa("ablate", project_path, fails=True)
    comparison = tsa(
        "compare", project_path, "--method", "lstm", "--method", "svm", "--test-share", 0.3
    )
    assert list(comparison["failures"]) == ["lstm"]
    assert comparison["standings"][0]["name"] == "svm"
