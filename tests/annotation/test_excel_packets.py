"""Writing Excel packets, and merging them after they were edited in a spreadsheet."""

import re
from datetime import UTC, datetime
from itertools import permutations
from random import Random
from zipfile import ZipFile

import pytest
from python_calamine import CalamineWorkbook
from xlsxwriter import Workbook

from tests.helpers.annotators import (
    add_numbered_tweets,
    distribute_packets,
    get_counted_votes,
    vote_in_packet,
)
from tests.helpers.projects import write_csv
from tsa_desktop import Project, TsaError
from tsa_desktop.project.gui_support import is_mergeable

LABEL_HEADING = "Sentiment label"


def read_workbook_cells(path):
    with CalamineWorkbook.from_path(path) as workbook:
        return {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in workbook.sheet_names
        }


def save_edited_copy(
    source_path, file_name, labels, *, minute=0, column=LABEL_HEADING, transform=lambda rows: rows
):
    """Save a copy with `labels` as a spreadsheet would: rewrite all cells and set the timestamp."""
    sheets = read_workbook_cells(source_path)
    header, *rows = sheets["Tweets"]
    for row in rows:
        row[header.index(column)] = labels.get(row[0], row[header.index(column)])
    sheets["Tweets"] = transform([header, *rows])
    with Workbook(source_path.with_name(file_name), {"strings_to_formulas": False}) as workbook:
        workbook.set_properties({"created": datetime(2024, 5, 6, 10, minute, tzinfo=UTC)})
        for title, rows in sheets.items():
            worksheet = workbook.add_worksheet(title)
            for row_index, row in enumerate(rows):
                worksheet.write_row(row_index, 0, row)
    return source_path.with_name(file_name)


@pytest.fixture
def workbook_path(project):
    add_numbered_tweets(project, 4)
    return distribute_packets(project, "A", excel=True)["A"]


def get_labels_by_id(project, task="sentiment"):
    return {tweet_id: label for (tweet_id, _), label in get_counted_votes(project, task).items()}


def test_ids_and_texts_round_trip_as_text(project, tmp_path):
    texts = {
        "1234567890123456789": "=1+1",
        "007": "+cmd|' /C calc'!A0",
        "1e5": "http://example.org/a",
        "2020-01-02": "0042",
        "TRUE": "<r>bold & <b></r>",
        "x": "two\nlines 🎉 _x0041_ \x07",
    }
    project.import_files(write_csv(tmp_path / "in.csv", ["id", "text"], texts.items()))
    workbook_path = distribute_packets(project, "A", excel=True)["A"]
    written_texts = {row[0]: row[1] for row in read_workbook_cells(workbook_path)["Tweets"][1:]}
    assert written_texts == texts
    with ZipFile(workbook_path) as archive:
        xml = archive.read("xl/worksheets/sheet1.xml").decode()
    assert "<f>" not in xml
    assert "<hyperlink" not in xml
    project.merge(save_edited_copy(workbook_path, "back.xlsx", dict.fromkeys(texts, "neutral")))
    assert get_labels_by_id(project) == dict.fromkeys(texts, "neutral")


def test_workbook_has_label_validation_and_guidelines(project):
    add_numbered_tweets(project, 4)
    project.set_guidelines("Judge the **writer's**\nown feeling.")
    project.rule("4", "negative", note="It complains.")
    workbook_path = distribute_packets(project, "A", excel=True, practice=1)["A"]
    with ZipFile(workbook_path) as archive:
        xml = archive.read("xl/worksheets/sheet1.xml").decode()
    validation = re.search('type="list".*? sqref="(.*?)"><formula1>(.*?)<', xml).groups()
    assert validation == ("C2:C4", "'TSA packet'!$B$1:$B$7")
    sheets = read_workbook_cells(workbook_path)
    choices = [row[1] for row in sheets["TSA packet"]]
    assert choices == [*project.task().label_names, "(skip)", "(off topic)"]
    guidelines = [row[0] for row in sheets["Guidelines"]]
    assert "Judge the writer's own feeling." in guidelines
    assert guidelines[-2:] == ["“tweet number 4”", "Sentiment: negative. It complains."]


def test_merge_accepts_sorted_rows_and_reordered_columns(project, workbook_path):
    def rearrange_rows(rows):
        return [["My copy"], [], *([*row[::-1], "mine"] for row in [rows[0], *sorted(rows[1:])])]

    annotated_path = save_edited_copy(
        workbook_path, "noted.xlsx", {"4": "Sarcasm?"}, column="Note for the lead"
    )
    labels = {"1": " Very Positive", "2": "(skip)", "3": "(off topic)"}
    returned_path = save_edited_copy(
        annotated_path, "renamed.xlsx", labels, transform=rearrange_rows
    )
    assert (
        project.merge(returned_path).packets[0].summary
        == "1 new vote, 1 skip, 1 off-topic mark, 1 flag"
    )
    assert get_labels_by_id(project) == {"1": "very positive"}
    assert [response.note for response in project.case("4").says] == ["Sarcasm?"]
    assert not project.merge(returned_path).has_new_entries


def test_merge_accepts_boolean_and_numeric_label_cells(project):
    add_numbered_tweets(project, 2)
    project.add_task("stars", ["1", "2"])
    workbook_path = distribute_packets(project, "A", excel=True, tasks=("veracity", "stars"))["A"]
    workbook_path = save_edited_copy(
        workbook_path, "a.xlsx", {"1": True, "2": False}, column="Veracity label"
    )
    project.merge(save_edited_copy(workbook_path, "b.xlsx", {"1": 2}, column="Stars label"))
    assert get_labels_by_id(project, "veracity") == {"1": "true", "2": "false"}
    assert get_labels_by_id(project, "stars") == {"1": "2"}


def test_latest_version_wins_in_any_merge_order(project, workbook_path, tmp_path):
    first = save_edited_copy(workbook_path, "1.xlsx", {"1": "positive", "2": "positive"}, minute=1)
    second = save_edited_copy(first, "2.xlsx", {"1": "negative", "3": "neutral"}, minute=2)
    third = save_edited_copy(second, "3.xlsx", {"1": "positive", "2": "(skip)"}, minute=3)
    for index, order in enumerate(permutations([first, second, third])):
        with Project.open(project.save_copy(tmp_path / f"{index}.tsa")) as merged:
            for files in ([order[0]], order[1:], order):
                assert merged.merge(files).conflicts == ()
            assert get_labels_by_id(merged) == {"1": "positive", "3": "neutral"}
    project.merge(first)
    assert project.merge(third).packets[0].summary == "1 new vote, 1 skip"
    (stale_result,) = project.merge(second).packets
    assert (stale_result.summary, stale_result.remarks) == (
        "no new votes",
        ("A later version of this workbook supersedes this one.",),
    )


def test_last_merged_version_wins_when_timestamps_are_equal(project, workbook_path):
    first = save_edited_copy(workbook_path, "1.xlsx", {"1": "positive"})
    project.merge(first)
    assert (
        project.merge(save_edited_copy(first, "2.xlsx", {"1": "negative"})).packets[0].changed == 1
    )
    project.merge(first)
    assert get_labels_by_id(project) == {"1": "negative"}


@pytest.mark.parametrize(
    ("other_labels", "minute"),
    [
        ({"1": "negative", "3": "neutral"}, 9),
        ({"1": "negative", "2": "neutral", "3": "neutral"}, 1),
    ],
    ids=["edited independently", "superset with older timestamp"],
)
def test_divergent_versions_keep_all_votes_and_report_conflict(
    project, workbook_path, other_labels, minute
):
    project.merge(
        save_edited_copy(workbook_path, "1.xlsx", {"1": "positive", "2": "neutral"}, minute=5)
    )
    report = project.merge(save_edited_copy(workbook_path, "2.xlsx", other_labels, minute=minute))
    assert [(conflict.tweet, conflict.answers) for conflict in report.conflicts] == [
        ("1", ("negative", "positive"))
    ]
    assert get_labels_by_id(project) == {"2": "neutral", "3": "neutral"}


@pytest.mark.parametrize("seed", range(5))
def test_merge_of_random_versions_is_order_independent(project, workbook_path, tmp_path, seed):
    rng = Random(seed)
    version_paths = [workbook_path]
    for minute in rng.sample(range(60), 5):
        labels = {
            tweet_id: rng.choice(["positive", "negative", ""]) for tweet_id in rng.sample("1234", 2)
        }
        version_paths.append(
            save_edited_copy(rng.choice(version_paths), f"{minute}.xlsx", labels, minute=minute)
        )
    results = []
    for index in range(3):
        with Project.open(project.save_copy(tmp_path / f"{index}.tsa")) as merged:
            for path in rng.sample(version_paths, len(version_paths)):
                report = merged.merge(path)
            results.append((get_labels_by_id(merged), report.conflicts))
    assert results[0] == results[1] == results[2]


def test_annotator_with_packet_and_workbook_counts_once(project, workbook_path):
    packet = vote_in_packet(workbook_path.with_suffix(".tsapack"), ids=["1", "2"])
    project.merge(
        [packet, save_edited_copy(workbook_path, "back.xlsx", {"2": "positive", "3": "neutral"})]
    )
    assert get_labels_by_id(project) == {"1": "positive", "2": "positive", "3": "neutral"}
    _, rewritten_path = project.write_packet_again("A", workbook_path.parent).files
    assert [row[0] for row in read_workbook_cells(rewritten_path)["Tweets"]] == ["Tweet id", "4"]


def test_merge_maps_label_renamed_after_export(project, workbook_path):
    project.edit_label("neutral", name="mixed")
    project.merge(save_edited_copy(workbook_path, "back.xlsx", {"1": "neutral"}))
    assert get_labels_by_id(project) == {"1": "mixed"}


def reverse_id_column(rows):
    ids = [row[0] for row in rows[1:]]
    return [
        rows[0],
        *([tweet_id, *row[1:]] for tweet_id, row in zip(ids[::-1], rows[1:], strict=True)),
    ]


@pytest.mark.parametrize(
    ("label", "transform", "message"),
    [
        ("postive", list, r'row \d: "postive" is not a sentiment label'),
        ("positive", reverse_id_column, r"row \d: the text is not that of tweet"),
        ("positive", lambda rows: [rows[0], *(["", *row[1:]] for row in rows[1:])], "no id"),
        ("positive", lambda rows: rows[1:], "missing a column heading"),
    ],
)
def test_merge_rejects_invalid_workbook_with_location(
    project, workbook_path, label, transform, message
):
    with pytest.raises(TsaError, match=rf"^back\.xlsx.*{message}.*Nothing was merged"):
        project.merge(
            save_edited_copy(workbook_path, "back.xlsx", {"1": label}, transform=transform)
        )
    assert get_labels_by_id(project) == {}


def test_merge_rejects_other_workbooks_and_other_projects(project, workbook_path, tmp_path):
    with Workbook(tmp_path / "plain.xlsx") as workbook:
        workbook.add_worksheet().write_row(0, 0, ["id", "text"])
    (tmp_path / "broken.xlsx").write_bytes(workbook_path.read_bytes()[:2000])
    paths = (
        workbook_path,
        tmp_path / "plain.xlsx",
        tmp_path / "broken.xlsx",
        tmp_path / "study.csv",
    )
    assert list(map(is_mergeable, paths)) == [True, False, False, False]
    with pytest.raises(TsaError, match=r"plain\.xlsx is not a packet"):
        project.merge(paths[1])
    with pytest.raises(TsaError, match=r"broken\.xlsx"):
        project.merge(paths[2])
    with Project.create(tmp_path / "b.tsa") as other, pytest.raises(TsaError, match='"study"'):
        other.merge(workbook_path)


def test_merge_reports_truncated_workbook_in_directory(project, workbook_path):
    (workbook_path.parent / "Ben.xlsx").write_bytes(workbook_path.read_bytes()[:2000])
    with pytest.raises(TsaError, match=r"Ben\.xlsx"):
        project.merge(workbook_path.parent)
