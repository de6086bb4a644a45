"""Files written by earlier releases open without data loss. See generate.py to add a format."""

import json
import shutil
from collections import Counter
from zipfile import ZipFile

import pytest

from tests.formats.generate import (
    ARCHIVE_DIRECTORY,
    EXPECTED_FILENAME,
    MODEL_FILENAME,
    PACKET_FILENAME,
    PROJECT_FILENAME,
    get_archive_path,
    predict_probe_texts,
)
from tests.helpers.annotators import execute_sql, get_counted_votes
from tsa_desktop import Project, TweetFilter
from tsa_desktop.store.migrations import MIGRATIONS

LIST_TABLES_SQL = """SELECT name FROM pragma_table_list
    WHERE schema = 'main' AND type = 'table' AND name NOT LIKE '%sqlite%'"""


@pytest.fixture(params=sorted(ARCHIVE_DIRECTORY.glob("*.zip")), ids=lambda path: path.stem)
def archive_directory(request, tmp_path_factory):
    with ZipFile(request.param) as archive:
        archive.extractall(directory := tmp_path_factory.mktemp("kept"))
    return directory


def read_expected(archive_directory):
    return json.loads((archive_directory / EXPECTED_FILENAME).read_bytes())


def approximate_predictions(predictions):
    """Add a tolerance to `predictions`, because quantized encoders vary between processors."""
    return [
        {
            "label": prediction["label"],
            "probabilities": pytest.approx(prediction["probabilities"], abs=0.03),
        }
        for prediction in predictions
    ]


def test_latest_format_has_archive():
    assert get_archive_path(max(MIGRATIONS)).exists(), "Run: python -m tests.formats.generate"


def test_archived_project_has_rows_in_every_table(archive_directory):
    tables = [
        name for (name,) in execute_sql(archive_directory / PROJECT_FILENAME, LIST_TABLES_SQL)
    ]
    assert [
        name
        for name in tables
        if not execute_sql(archive_directory / PROJECT_FILENAME, f"SELECT 1 FROM {name}")
    ] == []


@pytest.mark.parametrize("name", [PROJECT_FILENAME, PACKET_FILENAME])
def test_upgrade_preserves_every_row(archive_directory, name):
    path, original_path = (
        archive_directory / name,
        shutil.copy(archive_directory / name, archive_directory / "pristine"),
    )
    Project.open(path).close()
    for (table,) in execute_sql(original_path, LIST_TABLES_SQL):
        columns = execute_sql(original_path, "SELECT name FROM pragma_table_info(?)", table)
        query = f"SELECT {', '.join(f'[{column}]' for (column,) in columns)} FROM {table}"
        assert Counter(execute_sql(path, query)) == Counter(execute_sql(original_path, query)), (
            table
        )
    assert execute_sql(path, "PRAGMA integrity_check") == [("ok",)]


def test_archived_records_are_readable(archive_directory):
    with Project.open(archive_directory / PROJECT_FILENAME) as project:
        assert [task.name for task in project.tasks()] == ["sentiment", "veracity", "kind"]
        assert [batch.tweets for batch in project.batches()] == [314, 0, 48, 0]
        assert project.tweets(TweetFilter(search="vodka")).total == 3
        assert project.consensus("s002").votes == {"Ana": "very positive", "Ben": "very positive"}
        assert project.consensus("s001").state == "ruled"
        assert len(project.rounds()) == 1
        assert len(project.gold_labels("first")) == project.gold_set("first").size
        assert project.lexicon("campus").size == len(project.lexicon_terms("campus").terms) == 60
        assert {"naive-bayes", "tfidf"} <= {
            result.name for result in project.comparison().standings
        }
        assert len(project.claims()) == 3
        assert project.topics().topics[0].topic.name == "Daily life"
        assert project.groups()[0].name == "subjects"
        assert project.count_missing_results() == {}


def test_archived_packet_accepts_vote_and_merges(archive_directory):
    with Project.open(
        shutil.copy(archive_directory / PACKET_FILENAME, archive_directory / "more.tsapack")
    ) as packet:
        assert packet.vote(packet.tweets().rows[0].tweet.id, "positive").label == "positive"
    with Project.open(archive_directory / PROJECT_FILENAME) as project:
        assert project.merge(archive_directory / PACKET_FILENAME).packets[0].votes > 0
        assert get_counted_votes(project) == {
            (tweet_id, annotator): label
            for tweet_id, annotator, label in read_expected(archive_directory)["merged"]
        }


def test_archived_models_reproduce_predictions(archive_directory):
    expected = read_expected(archive_directory)["answers"]
    assert len(expected) == 4
    with Project.open(archive_directory / PROJECT_FILENAME) as project:
        for model in expected:
            assert predict_probe_texts(project, model) == approximate_predictions(
                expected[model]
            ), model


def test_archived_model_file_reproduces_predictions(archive_directory, project):
    project.import_model(archive_directory / MODEL_FILENAME)
    assert predict_probe_texts(project, "mood") == approximate_predictions(
        read_expected(archive_directory)["answers"]["mood"]
    )
