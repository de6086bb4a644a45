"""Method comparisons: splits, metrics, significance tests, resumption and exports."""

import csv
from collections import Counter
from itertools import product

import numpy as np
import pytest
from imblearn.metrics import macro_averaged_mean_absolute_error, specificity_score
from scipy.stats import binomtest
from sklearn import metrics
from statsmodels.stats.multitest import multipletests

from tests.helpers.projects import write_csv
from tests.helpers.synthetic_tweets import (
    generate_labelled_pairs,
    import_labelled_pairs,
    shuffle_labels,
    write_labelled_csv,
)
from tsa_desktop import Cancelled, Chart, Progress, Split, TsaError
from tsa_desktop.ml.metrics import (
    apply_holm_correction,
    bootstrap_ranking_metrics,
    compute_paired_p_value,
)
from tsa_desktop.modeling.comparison import runner
from tsa_desktop.text.duplicates import compute_duplicate_key

CLASS_COUNTS = {"negative": 30, "neutral": 60, "positive": 30}
LABELS = list(CLASS_COUNTS)
TWO_FOLDS = Split(folds=2)


@pytest.fixture
def labelled_project(project, tmp_path):
    """Import 120 tweets from six months and five towns. A third of the labels are shuffled."""
    pairs = generate_labelled_pairs(**CLASS_COUNTS)
    rows = (
        (
            index,
            *pair,
            f"2021-0{1 + index // 20}-15",
            f"town {index % 5}",
            "Test" if index % 4 == 0 else "train",
        )
        for index, pair in enumerate(shuffle_labels(pairs[:40]) + pairs[40:])
    )
    header = ["id", "text", "label", "created_at", "town", "part"]
    project.import_files(write_csv(tmp_path / "tweets.csv", header, rows), label="label")
    return project


def export_rows(project, part, **options):
    path = project.export_comparison(project.path.with_name("out.csv"), part, **options)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_metrics_match_sklearn_on_exported_predictions(labelled_project):
    comparison = labelled_project.compare(["logistic"], split=TWO_FOLDS)
    rows = [
        row for row in export_rows(labelled_project, "predictions") if row["method"] == "logistic"
    ]
    y_true, y_pred = (
        [LABELS.index(row[column]) for row in rows] for column in ("true_label", "predicted")
    )
    y_score = np.array([[float(row[f"p_{label}"]) for label in LABELS] for row in rows])
    y_one_hot, result = np.eye(3)[y_true], comparison.standing("logistic")
    assert {name: estimate.value for name, estimate in result.figures.items()} == pytest.approx(
        {
            "f1": metrics.f1_score(y_true, y_pred, average="macro"),
            "mae": macro_averaged_mean_absolute_error(y_true, y_pred),
            "accuracy": metrics.accuracy_score(y_true, y_pred),
            "precision": metrics.precision_score(y_true, y_pred, average="macro"),
            "recall": metrics.recall_score(y_true, y_pred, average="macro"),
            "specificity": specificity_score(y_true, y_pred, average="macro"),
            "mcc": metrics.matthews_corrcoef(y_true, y_pred),
            "auc": metrics.roc_auc_score(y_one_hot, y_score),
            "average_precision": metrics.average_precision_score(y_one_hot, y_score),
        }
    )
    is_negative, is_predicted_negative = y_one_hot[:, 0], np.equal(y_pred, 0)
    for metric, expected in (
        ("mcc", metrics.matthews_corrcoef(is_negative, is_predicted_negative)),
        ("accuracy", metrics.accuracy_score(is_negative, is_predicted_negative)),
        ("auc", metrics.roc_auc_score(is_negative, y_score[:, 0])),
    ):
        assert result.classes["negative"][metric].value == pytest.approx(expected)
    assert all(
        estimate.low < estimate.value < estimate.high for estimate in result.figures.values()
    )
    assert result.confusion == tuple(map(tuple, metrics.confusion_matrix(y_true, y_pred)))
    # Always predicting "neutral" is correct for half the tweets: F1 is 2/3 for one of three labels.
    assert result.gains["majority"] == pytest.approx(result.figures["f1"].value - 2 / 9)
    assert result.gains.keys() == {"majority", "vader", "textblob", "sentiwordnet"}
    assert (result.p_value, comparison.standing("majority").p_value < 0.01) == (None, True)
    assert (labelled_project.comparison(), labelled_project.model().name) == (comparison, "starter")


def test_ranking_metrics_handle_tied_probabilities():
    rng = np.random.default_rng(0)
    y_true, y_score = rng.integers(2, size=50), rng.integers(4, size=(50, 2)) / 3
    samples = bootstrap_ranking_metrics(y_true, y_score)
    assert samples["auc"][0, 2] == pytest.approx(metrics.roc_auc_score(y_true, y_score[:, 1]))
    expected = metrics.average_precision_score(y_true, y_score[:, 1])
    assert samples["average_precision"][0, 2] == pytest.approx(expected)


def test_paired_test_approximates_mcnemar_on_balanced_classes():
    y_true = np.arange(2000) % 2
    first_predictions, second_predictions = y_true.copy(), y_true.copy()
    first_predictions[:20], second_predictions[20:54] = 1 - y_true[:20], 1 - y_true[20:54]
    first_cells = (2 * y_true + first_predictions)[None]
    second_cells = (2 * y_true + second_predictions)[None]
    exact_p_value, lower_p_value = binomtest(20, 54).pvalue, binomtest(19, 54).pvalue
    assert (
        lower_p_value - 0.015
        < compute_paired_p_value(first_cells, second_cells, 2)
        < exact_p_value + 0.015
    )
    assert compute_paired_p_value(
        first_cells.repeat(3, 0), second_cells.repeat(3, 0), 2
    ) == compute_paired_p_value(first_cells, second_cells, 2)
    assert compute_paired_p_value(first_cells, first_cells, 2) == 1
    p_values = {"a": 0.04, "b": 0.01, "c": 0.03, "d": 0.7}
    expected = multipletests(list(p_values.values()), method="holm")[1]
    assert apply_holm_correction(p_values) == pytest.approx(
        dict(zip(p_values, expected, strict=True))
    )


def test_duplicates_and_smote_do_not_lift_shuffled_labels_above_chance(project):
    pairs = shuffle_labels(generate_labelled_pairs(negative=40, neutral=200, positive=60))
    import_labelled_pairs(project, pairs + [(f"RT @ana: {text}", label) for text, label in pairs])
    comparison = project.compare(["knn", "tree"], split=TWO_FOLDS)
    assert comparison.tweets == 300
    assert comparison.standing().figures["f1"].value < 0.42


@pytest.mark.parametrize(
    ("split", "is_test_row"),
    [
        (Split("date", date="2021-05-01"), lambda index: index >= 80),
        (Split("date", share=0.5), lambda index: index >= 60),
        (Split("column", column="part"), lambda index: index % 4 == 0),
    ],
)
def test_date_and_column_splits_select_expected_test_tweets(labelled_project, split, is_test_row):
    labelled_project.compare([], split=split)
    test_ids = {
        int(row["id"]) for row in export_rows(labelled_project, "folds") if row["fold"] != "train"
    }
    assert test_ids == set(filter(is_test_row, range(120)))


def test_group_split_keeps_each_group_in_one_fold(labelled_project):
    labelled_project.compare([], split=Split("group", folds=3, column="town"), seeds=[0, 1])
    rows = export_rows(labelled_project, "folds")
    assert len({(row["seed"], int(row["id"]) % 5, row["fold"]) for row in rows}) == 2 * 5
    assert {row["fold"] for row in rows} == {"1", "2", "3"}


def test_metric_is_mean_over_stratified_split_per_seed(labelled_project):
    split = Split("ratio", share=0.3)
    pooled_f1 = (
        labelled_project.compare(["svm"], split=split, seeds=[3, 4]).standing("svm").figures["f1"]
    )
    test_rows = [row for row in export_rows(labelled_project, "folds") if row["fold"] == "1"]
    assert Counter(row["true_label"] for row in test_rows) == {
        "negative": 18,
        "neutral": 36,
        "positive": 18,
    }
    seed_results = [
        labelled_project.compare(["svm"], split=split, seeds=[seed]).standing("svm")
        for seed in (3, 4)
    ]
    f1_scores = [result.figures["f1"].value for result in seed_results]
    assert (pooled_f1.value, pooled_f1.deviation) == pytest.approx(
        (np.mean(f1_scores), np.std(f1_scores, ddof=1))
    )
    assert pooled_f1.deviation > 0


def test_external_test_file_excludes_duplicates_of_training_tweets(labelled_project, tmp_path):
    pairs = (
        generate_labelled_pairs(5, **CLASS_COUNTS)[:50]
        + generate_labelled_pairs(**CLASS_COUNTS)[:7]
    )
    comparison = labelled_project.compare(
        ["svm"], split=Split("file", file=str(write_labelled_csv(tmp_path, pairs)))
    )
    assert comparison.heading.startswith("Measured against outside.csv: 50 unseen tweets")
    assert "Left out 7 copies of training tweets." in comparison.remarks
    assert labelled_project.status().tweets == 120


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": Split("date", date="2030-01-01")}, "nothing is left to test on"),
        ({"split": Split("group", column="city")}, "no column .city.. They have: day, month, part"),
        ({"split": Split("group", column="part")}, "too few for 5 folds"),
        ({"methods": ["svm:cost=free"]}, "Use a number from"),
        ({"methods": ["svn"]}, "no method"),
        ({"trees": 5}, "None of these methods has"),
        ({"seeds": []}, "Give 1 to"),
    ],
)
def test_invalid_comparison_leaves_project_unchanged(labelled_project, options, message):
    original_bytes = labelled_project.path.read_bytes()
    with pytest.raises(TsaError, match=message):
        labelled_project.compare(**options)
    assert labelled_project.path.read_bytes() == original_bytes


def test_failed_method_does_not_abort_comparison(labelled_project, monkeypatch):
    original_function = runner.load_method_module
    monkeypatch.setattr(
        runner,
        "load_method_module",
        lambda method: 1 / 0 if method == "tree" else original_function(method),
    )
    comparison = labelled_project.compare(
        ["tree", "knn:features=file,vectors=no.vec", "svm"], split=TWO_FOLDS
    )
    assert [reason[:17] for reason in comparison.failures.values()] == [
        "ZeroDivisionError",
        "There is no file ",
    ]
    assert comparison.standing().name == "svm"


def test_cancelled_comparison_keeps_completed_methods_and_resumes(labelled_project):
    stages = []
    progress = Progress(
        lambda update: stages.append(update.stage), lambda: "tree" in "".join(stages)
    )
    with pytest.raises(Cancelled):
        labelled_project.compare(["svm", "tree"], split=TWO_FOLDS, progress=progress)
    cancelled_comparison = labelled_project.comparison()
    assert (cancelled_comparison.standing().name, cancelled_comparison.waiting) == (
        "svm",
        ("tree",),
    )
    resumed_comparison = labelled_project.extend_comparison()
    uninterrupted_comparison = labelled_project.compare(["svm", "tree"], split=TWO_FOLDS)
    assert [result.figures for result in resumed_comparison.standings] == [
        result.figures for result in uninterrupted_comparison.standings
    ]
    assert resumed_comparison.waiting == ()


@pytest.mark.parametrize(("pretraining_count", "expected_count"), [(20, 100), (90, 120)])
def test_starter_training_tweets_are_excluded_for_all_methods(
    labelled_project, monkeypatch, pretraining_count, expected_count
):
    keys = np.array(
        [
            compute_duplicate_key(text)
            for text, _ in generate_labelled_pairs(**CLASS_COUNTS)[:pretraining_count]
        ]
    )
    starter = runner.load_built_in_model("starter-quick", labelled_project.task())
    starter.predictor.pretraining_keys = keys
    monkeypatch.setattr(runner, "load_built_in_model", lambda *_: starter)
    comparison = labelled_project.compare(["svm", "starter-quick"], split=TWO_FOLDS)
    assert {int(np.sum(result.confusion)) for result in comparison.standings} == {expected_count}
    assert ("starter-quick" in [result.name for result in comparison.standings]) == (
        expected_count == 100
    )
    assert "starter" in comparison.left_out[0]


def test_label_source_lexicon_is_not_used_as_baseline(project):
    words = ["wonderful", "awful", "wooden"]
    import_labelled_pairs(
        project,
        [
            (f"{text} {words[index % 3]}", label)
            for index, (text, label) in enumerate(generate_labelled_pairs(neutral=60))
        ],
    )
    comparison = project.compare(["svm"], labels="textblob", split=TWO_FOLDS)
    assert comparison.heading.startswith("Agreement with TextBlob")
    assert (comparison.get_metric_title("accuracy"), "textblob" in comparison.standing().gains) == (
        "Agreement",
        False,
    )


def test_external_predictions_are_validated_and_added(labelled_project, tmp_path):
    labelled_project.compare(["svm"], split=TWO_FOLDS)
    rows = [
        (row["id"], *(0.8 if row["true_label"] == label else 0.1 for label in LABELS))
        for row in export_rows(labelled_project, "folds")
    ]
    header, path = ["id", *(f"p_{label}" for label in LABELS)], tmp_path / "oracle.csv"
    for invalid_rows, message in (
        (rows[1:], 'lacks a prediction for 1 tested tweet, such as "0"'),
        (rows + rows[:1], "line 122: a second prediction"),
        ([(0, 2, 0, 0)], "line 2: probabilities must be from 0 to 1"),
    ):
        with pytest.raises(TsaError, match=message):
            labelled_project.join_comparison(write_csv(path, header, invalid_rows))
    best_result = labelled_project.join_comparison(write_csv(path, header, rows)).standing()
    assert (
        best_result.name,
        best_result.figures["f1"].value,
        best_result.figures["auc"].value,
    ) == ("oracle", 1, 1)


def test_confusion_cells_and_groups_match_exported_predictions(labelled_project):
    labelled_project.compare(["svm"], split=TWO_FOLDS)
    rows = [row for row in export_rows(labelled_project, "predictions") if row["method"] == "svm"]
    for label, predicted_label in product(LABELS[:2], repeat=2):
        ids = {
            row["id"]
            for row in rows
            if (row["true_label"], row["predicted"]) == (label, predicted_label)
        }
        assert {
            example.id
            for example in labelled_project.comparison_tweets(label, predicted_label, method="svm")
        } == ids
    desk_group, empty_group = labelled_project.comparison_groups(keywords=["DESK", "des"])
    is_correct = [row["true_label"] == row["predicted"] for row in rows if "desk" in row["text"]]
    assert (desk_group.tweets, desk_group.accuracy["svm"], empty_group.tweets) == (
        len(is_correct),
        np.mean(is_correct),
        0,
    )
    assert [group.tweets for group in labelled_project.comparison_groups(column="town")] == [24] * 5


def test_method_name_is_escaped_in_charts_and_latex(labelled_project, tmp_path):
    name = r"_$\frac{1$ & 5% #x"
    labelled_project.compare(["svm"], split=TWO_FOLDS)
    prediction_rows = [(index, "neutral", 0.5) for index in range(120)]
    labelled_project.join_comparison(
        write_csv(tmp_path / "own.csv", ["id", "predicted", "p_neutral"], prediction_rows),
        called=name,
    )
    for part, chart in (
        ("bars", None),
        ("confusion", Chart(method=name)),
        ("roc", Chart(label="neutral")),
        ("precision-recall", Chart(method=name)),
        ("groups", Chart(column="town")),
    ):
        svg = labelled_project.export_comparison(tmp_path / "chart.svg", part, chart).read_text(
            "utf-8"
        )
        assert name.replace("&", "&amp;") in svg
        assert "Measured against gold set" in svg
    assert (
        labelled_project.export_comparison(tmp_path / "chart.pdf").read_bytes().startswith(b"%PDF")
    )
    latex = labelled_project.export_comparison(tmp_path / "table.tex").read_text("utf-8")
    assert r"\_\$\textbackslash{}frac\{1\$ \& 5\% \#x & 0.222" in latex
    assert float(export_rows(labelled_project, "table")[-1]["Macro F1"]) == pytest.approx(
        2 / 9, abs=0.05
    )
    with pytest.raises(TsaError, match=r"end the name in \.png"):
        labelled_project.export_comparison(tmp_path / "chart.csv", "roc")
