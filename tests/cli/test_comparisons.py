"""Tests for the method comparison commands."""

from click.testing import CliRunner

from tests.helpers.projects import write_csv
from tests.helpers.synthetic_tweets import generate_labelled_pairs, import_labelled_pairs
from tsa_desktop.cli.main import tsa as tsa_group


def test_compare_runs_default_methods_without_options(project, tsa):
    import_labelled_pairs(project, generate_labelled_pairs(negative=10, positive=10))
    comparison = tsa("compare", project.path)
    methods = {result["name"] for result in comparison["standings"] if result["kind"] == "method"}
    assert (methods, comparison["failures"]) == (
        {"auto", "tfidf", "naive-bayes", "logistic", "svm"},
        {},
    )


def test_comparison_can_be_run_extended_exported_and_deleted(project, tsa, tmp_path):
    import_labelled_pairs(project, generate_labelled_pairs(true=30, false=20), task="veracity")
    project_args = (project.path, "--task", "veracity")
    options = ("--test-share", 0.3, "--seeds", 2, "--name", "svm-study", "--clean", "forms=lemmas")
    comparison = tsa("compare", *project_args, "--method", "svm:cost=2", *options)
    assert [result["name"] for result in comparison["standings"]] == [
        "svm:cost=2.0,forms=lemmas",
        "majority",
    ]
    assert (comparison["split"]["kind"], comparison["seeds"]) == ("ratio", [0, 1])
    tsa("compare-add", *project_args, "--method", "knn", "--neighbours", 3)
    predictions_path = write_csv(
        tmp_path / "all.csv", ["id", "predicted"], [(tweet_id, 1) for tweet_id in range(1, 51)]
    )
    tsa("compare-join", *project_args, predictions_path, "--map", "1=true", "--as", "yes")
    assert len(tsa("compare-show", *project_args)["standings"]) == 4
    assert (
        len(tsa("compare-tweets", *project_args, "false", "true", "--method", "yes")["tweets"]) == 6
    )
    assert (
        tsa("compare-groups", *project_args, "--keyword", "granite")["groups"][0]["accuracy"]["yes"]
        == 0
    )
    tsa("compare-export", *project_args, tmp_path / "roc.png", "--part", "roc")
    assert (tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")
    assert "takes no --folds" in tsa(
        "compare", *project_args, "--date", "2021-01-01", "--folds", 3, fails=True
    )
    tsa("compare-delete", project.path, "svm-study")
    assert tsa("comparisons", project.path) == {"comparisons": []}


def test_compare_table_includes_all_columns_within_120_characters(project):
    import_labelled_pairs(project, generate_labelled_pairs(negative=10, positive=10))
    output = CliRunner().invoke(tsa_group, ["compare", str(project.path), "--method", "svm"]).stdout
    headers = [line for line in output.splitlines() if line.startswith("Method ")]
    assert max(map(len, headers)) <= 120
    assert all(title in "".join(headers) for title in ("Macro F1", "AUC", "Gain over majority"))


def test_train_accepts_feature_and_cleaning_options(project, tsa):
    import_labelled_pairs(project, generate_labelled_pairs(negative=20, positive=20))
    options = ("--method", "svm", "--features", "counts", "--clean", "ngrams=2")
    settings = tsa("train", project.path, *options)["settings"]
    assert (settings["features"], settings["cleaning"]["ngrams"]) == ("counts", 2)
