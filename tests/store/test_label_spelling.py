"""Labels keep the user's spelling, and match regardless of case, spacing or separator."""

import json

import pytest

from tests.annotation.test_excel_packets import save_edited_copy
from tests.helpers.annotators import add_numbered_tweets, distribute_packets
from tests.helpers.projects import add_tweets, write_csv
from tsa_desktop import Project, TsaError, TweetFilter

LABELS = ("not-offensive", "OFF_Targeted")


def export_column(project, path, column, **options):
    project.export(path, **options)
    return [json.loads(line)[column] for line in path.read_text().splitlines()]


def import_labels(project, path, labels, **options):
    rows = ((f"tweet {index}", label) for index, label in enumerate(labels))
    source_path = write_csv(path, ["text", "label"], rows)
    return project.import_files(source_path, label="label", task="abuse", **options)


def test_imported_labels_are_exported_in_most_frequent_spelling(project, tmp_path):
    spellings = ["Not offensive", "not-offensive", " not-offensive", "OFF_Targeted", "+1"]
    import_labels(project, tmp_path / "a.csv", spellings)
    expected = [*["not-offensive"] * 3, "OFF_Targeted", "+1"]
    assert export_column(project, tmp_path / "out.jsonl", "abuse_gold") == expected
    assert export_column(project, tmp_path / "votes.jsonl", "label", votes=True) == expected
    assert project.tweets(TweetFilter(task="abuse", label="NOT_OFFENSIVE")).total == 3


def test_mapping_sets_label_spelling_of_new_task(project, tmp_path):
    import_labels(project, tmp_path / "a.csv", "01", mapping=dict(zip("01", LABELS, strict=True)))
    assert project.task("abuse").label_names == LABELS


def test_added_renamed_and_merged_labels_keep_spelling(project):
    add_tweets(project, ["one"])
    project.add_task("abuse", LABELS)
    project.add_label("  Self-Harm ", task="abuse")
    project.vote("1", "self harm", annotator="Ana", task="abuse")
    project.edit_label("self_harm", name="SELF_harm", task="abuse")
    project.merge_labels("off targeted", "Not Offensive", task="abuse")
    assert project.task("abuse").get_label("OFF-targeted").name == "not-offensive"
    assert project.unmerge_label("off targeted", task="abuse").label_names == (*LABELS, "SELF_harm")
    assert project.consensus("1", task="abuse").votes == {"Ana": "SELF_harm"}


def test_add_task_rejects_two_spellings_of_one_label(project):
    with pytest.raises(TsaError, match='"not-offensive" twice, also as "Not offensive"'):
        project.add_task("abuse", ["not-offensive", "Not offensive"])


def test_reimport_after_respelling_label_does_not_restore_changed_vote(project, tmp_path):
    import_labels(project, tmp_path / "a.csv", LABELS, voter="Ana")
    project.vote(project.tweets().rows[0].tweet.id, LABELS[1], annotator="Ana", task="abuse")
    project.edit_label(LABELS[0], name="Not Offensive", task="abuse")
    assert import_labels(project, tmp_path / "a.csv", LABELS, voter="Ana").votes == 0


@pytest.mark.parametrize("excel", [False, True])
def test_merged_packet_keeps_label_spelling(project, excel):
    add_numbered_tweets(project, 2)
    project.add_task("abuse", LABELS)
    path = distribute_packets(project, "A", excel=excel, tasks=("abuse",))["A"]
    if excel:
        path = save_edited_copy(path, "filled.xlsx", {"1": "OFF_Targeted"}, column="Abuse label")
    else:
        with Project.open(path) as packet:
            packet.vote("1", "off targeted", task="abuse")
    project.merge(path)
    assert project.consensus("1", task="abuse").votes == {"A": "OFF_Targeted"}
