"""Detection of models that were trained on labels that have since changed."""

import subprocess
import sys
from zipfile import ZipFile

import pytest

from tests.formats.generate import ARCHIVE_DIRECTORY, PROJECT_FILENAME
from tests.helpers.projects import add_tweets, cast_votes
from tsa_desktop import Project, TweetFilter, View
from tsa_desktop.domain.models import LabelChanges

COUNTS_TEXT = "2 labels changed, 3 added, 1 removed"


def train_model(project, **options):
    return project.train(method="tfidf", lexicons=False, **options)


def label_tweets(project):
    """Label the tweets 1 to 20 of 24."""
    add_tweets(
        project,
        [f"{('bad', 'good')[index % 2]} lesson {chr(97 + index) * 2}" for index in range(24)],
    )
    for index in range(20):
        project.vote(str(index + 1), ("negative", "positive")[index % 2], annotator="Ana")


def change_labels(project):
    """Make the changes of `COUNTS_TEXT`."""
    project.vote("1", "neutral", annotator="Ana")
    project.rule("2", "negative")
    for tweet_id in ("21", "22", "23"):
        project.vote(tweet_id, "positive", annotator="Ana")
    project.exclude(TweetFilter(ids=("3",)))


@pytest.fixture
def trained_project(project):
    label_tweets(project)
    train_model(project, name="first")
    return project


def test_status_does_not_import_pydantic(trained_project):
    script = (
        "import sys, tsa_desktop; tsa_desktop.Project(sys.argv[1]).status(); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, trained_project.path]
    assert "pydantic" not in subprocess.check_output(command, text=True).split()


def test_label_changes_are_counted_until_retraining(trained_project):
    trained_project.vote("4", "positive", annotator="Ben")
    assert (trained_project.count_label_changes(), trained_project.status().stale_models) == (
        None,
        (),
    )
    change_labels(trained_project)
    expected = LabelChanges("sentiment", "first", changed=2, added=3, removed=1)
    assert (
        trained_project.count_label_changes() == trained_project.predict().label_changes == expected
    )
    assert trained_project.status().stale_models == (expected,)
    train_model(trained_project)
    assert (trained_project.predictions().label_changes, trained_project.status().stale_models) == (
        None,
        (),
    )
    assert trained_project.count_label_changes("first") == expected


def test_commands_report_label_changes(trained_project, tsa):
    assert tsa("predict", trained_project.path)["label_changes"] is None
    change_labels(trained_project)
    expected = {"task": "sentiment", "model": "first", "changed": 2, "added": 3, "removed": 1}
    assert tsa("status", trained_project.path)["stale_models"] == [expected]
    assert tsa("predict", trained_project.path)["label_changes"] == expected
    assert tsa("model", trained_project.path)["label_changes"] == expected
    models = tsa("models", trained_project.path)["models"]
    assert [model["label_changes"] for model in models if model["label_changes"]] == [expected]


def test_chart_and_report_mention_label_changes(trained_project, tmp_path):
    trained_project.predict()
    assert "older labels" not in trained_project.chart(View(of="sentiment")).caption
    change_labels(trained_project)
    assert COUNTS_TEXT in trained_project.chart(View(of="sentiment")).caption
    trained_project.report(path := tmp_path / "report.html")
    assert f"Caution: the model “first” was trained on older labels ({COUNTS_TEXT}" in (
        path.read_text(encoding="utf-8")
    )


def test_current_labels_use_rule_of_gold_set(project):
    label_tweets(project)
    cast_votes(project, "21", positive=2, neutral=1, negative=1)
    train_model(project, gold=project.freeze(rule="plurality").name, name="first")
    assert project.count_label_changes() is None
    project.vote("21", "neutral", annotator="rater1")
    assert project.count_label_changes() == LabelChanges("sentiment", "first", 1, 0, 0)


def test_imported_and_starter_models_are_never_stale(trained_project, tmp_path):
    trained_project.import_model(
        trained_project.export_model("first", tmp_path / "m.tsamodel"), name="imported"
    )
    change_labels(trained_project)
    for name in ("imported", "starter"):
        trained_project.use_model(name)
        assert trained_project.count_label_changes() is None
    assert trained_project.count_label_changes(task="veracity") is None


def test_label_changes_are_counted_for_model_from_earlier_release(tmp_path):
    with ZipFile(ARCHIVE_DIRECTORY / "0010_blocks.zip") as archive:
        path = archive.extract(PROJECT_FILENAME, tmp_path)
    with Project.open(path) as project:
        model = next(
            candidate
            for candidate in project.models("sentiment")
            if candidate.gold and not candidate.imported
        )
        before = project.count_label_changes(model.name)
        add_tweets(project, ["a tweet that the model has not seen"])
        project.rule(str(project.status().tweets), "positive")
        after = project.count_label_changes(model.name)
    assert after.added == (before.added if before else 0) + 1
