"""Exporting tweets and votes in each format."""

import json
import shutil

import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from tests.helpers.projects import add_tweets, cast_votes, read_csv_rows
from tsa_desktop import Cancelled, Progress, Project, TsaError, TweetFilter

SUFFIXES = [".csv", ".tsv", ".xlsx", ".jsonl", ".parquet"]
EDGE_CASE_TEXTS = [
    *("=1+1", "+1", "-5", "@ana hi", "'=quoted", "''@twice", "'tis", "\tTab", " lead ", "N/A"),
    *("1e5", "😀 é", "a\r\nb\rc\nd", '"q", "r"', "R&amp;D", "a\u2028b\x85c", "_x000D_", "\x1b\0"),
    *("https://example.org", "<r>x</r>", "a\n\ufeffb", 'back\\"slash', "{=A1}"),
]


@pytest.fixture
def populated_project(project, import_content):
    import_content(
        "id,text,date,user,city\n"
        "1340539111971516417,@ben I love this 😀,2020-07-01 10:00,ana,Oslo\n2,=awful,,,\n"
    )
    cast_votes(project, "2", negative=2)
    return project


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=5)
@example(texts=EDGE_CASE_TEXTS)
@given(texts=st.lists(st.text(min_size=1).filter(str.strip), min_size=1, max_size=20))
def test_export_round_trips_through_import(tmp_path_factory, blank_project_file, suffix, texts):
    directory = tmp_path_factory.mktemp("round_trip")
    source_path, output_path = directory / "in.json", directory / f"out{suffix}"
    records = [
        {"id": str(-index), "text": text, "date": "2020-07-01", "user": "@a", "full_name": text}
        for index, text in enumerate(texts)
    ]
    source_path.write_text(json.dumps(records))
    with (
        Project.open(shutil.copy(blank_project_file, directory / "a.tsa")) as first_project,
        Project.open(shutil.copy(blank_project_file, directory / "b.tsa")) as second_project,
    ):
        first_project.import_files(source_path)
        first_project.export(output_path)
        second_project.import_files(output_path)
        assert [row.tweet.text for row in second_project.tweets().rows] == texts
        assert second_project.tweets() == first_project.tweets()
        assert first_project.import_files(output_path).batch is None


def test_csv_has_documented_columns_and_escapes_formulas(populated_project, tmp_path):
    populated_project.score()
    populated_project.export(tmp_path / "out.csv")
    first_row, second_row = read_csv_rows(tmp_path / "out.csv")
    assert list(first_row) == [
        *("id", "text", "created_at", "author", "vader", "textblob", "sentiwordnet"),
        *("sentiment_gold", "sentiment_predicted", "sentiment_confidence"),
        *("veracity_gold", "veracity_predicted", "veracity_confidence", "city"),
    ]
    assert (first_row["text"], first_row["created_at"]) == (
        "'@ben I love this 😀",
        "2020-07-01T10:00:00",
    )
    assert (second_row["text"], second_row["sentiment_gold"]) == ("'=awful", "negative")
    assert float(second_row["vader"]) < 0


def test_excel_and_parquet_store_ids_as_text_and_scores_as_numbers(populated_project, tmp_path):
    populated_project.score()
    for name in ("out.xlsx", "out.parquet"):
        populated_project.export(tmp_path / name)
    sheet = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(
        0, load_merged_cells=False
    )
    parquet_rows = [
        list(row.values()) for row in pq.read_table(tmp_path / "out.parquet").to_pylist()
    ]
    for first_row, second_row in (sheet.to_python()[1:], parquet_rows):
        assert first_row[:2] == ["1340539111971516417", "@ben I love this 😀"]
        assert (second_row[1], second_row[5]) == ("=awful", -1.0)


def test_exported_gold_labels_are_not_imported_as_votes_by_default(populated_project, tmp_path):
    populated_project.export(tmp_path / "out.csv")
    with Project.create(tmp_path / "other.tsa") as other:
        assert other.import_files(tmp_path / "out.csv").votes == 0
        assert other.import_files(tmp_path / "out.csv", label="sentiment_gold").votes == 1


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_exported_votes_round_trip_for_all_tasks(populated_project, tmp_path, suffix):
    cast_votes(populated_project, "2", task="veracity", true=1)
    report = populated_project.export(tmp_path / f"votes{suffix}", votes=True)
    assert (report.rows, report.columns) == (3, ("id", "text", "task", "annotator", "label"))
    assert populated_project.import_files(report.path).batch is None
    with Project.create(tmp_path / "other.tsa") as other:
        other.import_files(report.path)
        for task in ("sentiment", "veracity"):
            assert other.consensus("2", task=task) == populated_project.consensus("2", task=task)


def test_gold_column_defaults_to_latest_gold_set(populated_project, tmp_path):
    def export_gold_column(**options):
        populated_project.export(tmp_path / "out.csv", TweetFilter(search="awful"), **options)
        return [row["sentiment_gold"] for row in read_csv_rows(tmp_path / "out.csv")]

    populated_project.freeze("first")
    cast_votes(populated_project, "2", neutral=2)
    populated_project.freeze("second")
    cast_votes(populated_project, "2", positive=2)
    assert [
        export_gold_column(),
        export_gold_column(gold="first"),
        export_gold_column(gold=""),
    ] == [["neutral"], ["negative"], ["positive"]]


@pytest.mark.parametrize("votes", [False, True])
def test_shared_export_contains_no_names(populated_project, tmp_path, votes):
    cast_votes(populated_project, "1340539111971516417", positive=1)
    for sharing in ("masked", "ids"):
        text = populated_project.export(
            tmp_path / "a.csv", votes=votes, share=sharing
        ).path.read_text("utf-8")
        assert not any(name in text for name in ("ana", "ben", "Oslo", "rater"))
        assert "1340539111971516417" in text and "positive" in text
        assert ("@user I love this" in text) == (sharing == "masked")


def test_export_does_not_overwrite_project(populated_project, tmp_path):
    renamed_copy = populated_project.save_copy(tmp_path / "copy.csv")
    for path in (populated_project.path, renamed_copy):
        content_before = path.read_bytes()
        with pytest.raises(TsaError):
            populated_project.export(path)
        assert path.read_bytes() == content_before


def test_failed_or_cancelled_export_keeps_existing_file(project, tmp_path):
    add_tweets(project, ["short", "long " * 7000])
    output_path = tmp_path / "out" / "tweets.xlsx"
    output_path.parent.mkdir()
    output_path.write_text("earlier")
    with pytest.raises(TsaError, match="an Excel cell holds 32,767"):
        project.export(output_path)
    stages = []
    with pytest.raises(Cancelled):
        project.export(output_path, progress=Progress(stages.append, lambda: bool(stages)))
    assert [path.read_text() for path in output_path.parent.iterdir()] == ["earlier"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_filter_without_matches_exports_no_rows(populated_project, tmp_path, suffix):
    assert populated_project.export(tmp_path / f"a{suffix}", TweetFilter(search="absent")).rows == 0
