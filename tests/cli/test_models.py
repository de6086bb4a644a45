"""Tests for the training, model and prediction commands."""

import pytest
from click.testing import CliRunner

from tests.helpers.claims import LABELLED_CLAIMS
from tests.helpers.synthetic_tweets import (
    generate_labelled_pairs,
    import_labelled_pairs,
    write_labelled_csv,
)
from tsa_desktop.cli.main import tsa as tsa_group


@pytest.fixture
def project_path(project):
    import_labelled_pairs(project, generate_labelled_pairs(negative=20, neutral=20, positive=20))
    return project.path


def run_text_command(*arguments):
    """Run a command without `--json`, assert that it succeeds, and return its output."""
    result = CliRunner().invoke(tsa_group, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_train_evaluate_and_predict_report_metrics_as_json(tsa, project_path, tmp_path):
    model = tsa("train", project_path, "--method", "tfidf", "--name", "trained", "--no-lexicons")
    assert (model["name"], model["task"], model["macro_f1"]) == ("trained", "sentiment", 1)
    assert model["settings"]["lexicons"] is False
    rows = [
        (text, label[-6:-3]) for text, label in generate_labelled_pairs(1, negative=4, positive=6)
    ]
    external_file = write_labelled_csv(tmp_path, rows)
    evaluation = tsa(
        "evaluate", project_path, external_file, "--map", "gat=negative", "--map", "sit=positive"
    )
    metrics = [
        evaluation[name] for name in ("macro_f1", "weighted_f1", "macro_recall", "macro_mae")
    ]
    assert (evaluation["model"], metrics) == ("trained", [1, 1, 1, 0])
    assert tsa("predict", project_path, "--estimate")["texts"] == 60
    assert tsa("predict", project_path)["labels"]["neutral"] == 20
    assert tsa("explain", project_path, "the walnut")["pushes"][0]["words"] == "walnut"


def test_models_can_be_exported_imported_activated_and_deleted(tsa, project_path, tmp_path):
    tsa("train", project_path, "--method", "tfidf", "--name", "trained")
    tsa("model-export", project_path, "trained", tmp_path / "trained.tsamodel")
    tsa("model-import", project_path, tmp_path / "trained.tsamodel", "--name", "imported")
    tsa("model-use", project_path, "imported")
    tsa("model-delete", project_path, "trained")
    in_use_by_name = {
        model["name"]: model["in_use"] for model in tsa("models", project_path)["models"]
    }
    assert in_use_by_name == {
        "starter": False,
        "starter-quick": False,
        "starter-veracity": True,
        "imported": True,
    }
    assert "It has: starter" in tsa("predict", project_path, "--model", "trained", fails=True)


def test_model_commands_print_text_reports(project_path):
    report = run_text_command("train", project_path, "--method", "tfidf")
    for expected in (
        "Before balancing",
        "95% interval",
        "Always negative",
        "Precision",
        "answered as",
    ):
        assert expected in report
    assert run_text_command("model", project_path) == report
    assert "60 texts for sentiment-tfidf: about" in run_text_command("predict", project_path)
    assert "Macro F1" in run_text_command("curve", project_path, "--method", "tfidf")
    assert "No suspected label errors" in run_text_command(
        "second-look", project_path, "--method", "tfidf"
    )
    assert "No machine labels" in run_text_command("machine-labels", project_path)


def test_veracity_output_is_qualified_and_includes_caution(project):
    import_labelled_pairs(project, LABELLED_CLAIMS, task="veracity")
    project.train("veracity", method="tfidf")
    for command in (["predict"], ["explain", LABELLED_CLAIMS[0][0]]):
        output = run_text_command(command[0], project.path, *command[1:], "--task", "veracity")
        assert "Likely false" in output
        assert "not a fact check" in output
