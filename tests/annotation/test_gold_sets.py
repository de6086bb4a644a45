"""Freezing, comparing and exporting gold sets."""

from pathlib import Path

import pytest

from tests.helpers.projects import add_tweets, cast_votes, read_csv_rows, write_csv
from tsa_desktop import Cancelled, Progress, Project, TsaError, TweetFilter


@pytest.fixture
def voted_project(project, tmp_path):
    """Return a project with 20 positive and 20 negative tweets, and disputed tweets 40 and 41."""
    votes = [["positive"] * 3] * 20 + [["negative", "negative", "neutral"]] * 20
    votes += [["positive", "neutral", "negative"]] * 2
    names = ["Ana", "Ben", "Cy | <b>"]
    rows = ([tweet_id, f"tweet number {tweet_id}", *row] for tweet_id, row in enumerate(votes))
    project.import_files(write_csv(tmp_path / "v.csv", ["id", "text", *names], rows), label=names)
    return project


def export_file_contents(project, directory):
    directory.mkdir()
    project.export_gold(directory / "gold.csv", "first")
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def test_gold_set_is_unchanged_by_later_edits(voted_project, tmp_path):
    voted_project.rule("40", "neutral")
    gold_set = voted_project.freeze("first")
    labels = voted_project.gold_labels("first")
    contents = export_file_contents(voted_project, tmp_path / "before")

    voted_project.vote("0", "negative", annotator="Ana")
    voted_project.withdraw_ruling("40")
    voted_project.rule("1", "neutral")
    voted_project.edit_label("positive", name="good")
    voted_project.merge_labels("negative", "neutral")
    voted_project.set_guidelines("All new.")
    voted_project.leave_out("Ben")
    voted_project.set_quorum(9)
    voted_project.exclude(TweetFilter(ids=tuple(map(str, range(0, 40, 3)))))

    assert voted_project.gold_set("first") == gold_set
    assert voted_project.gold_labels("first") == labels
    assert export_file_contents(voted_project, tmp_path / "after") == contents


def test_export_has_labels_splits_votes_and_data_sheet(voted_project, tmp_path):
    voted_project.set_guidelines("Sarcasm counts as ```negative```.")
    voted_project.rule("40", "neutral")
    voted_project.freeze("first")
    report = voted_project.export_gold(tmp_path / "out.csv")
    rows, votes = read_csv_rows(report.labels_file), read_csv_rows(report.votes_file)
    assert len(rows) == 41
    assert rows[-1] == {
        **{"id": "40", "text": "tweet number 40", "sentiment_gold": "neutral"},
        **{"split": "train", "decided_by": "ruling"},
    }
    assert sum(row["split"] == "test" for row in rows) == report.splits["test"] == 8
    assert len(votes) == 126
    assert [row["label"] for row in votes if row["id"] == "41"] == [
        "positive",
        "neutral",
        "negative",
    ]
    data_sheet = Path(report.data_sheet).read_text(encoding="utf-8")
    for expected_text in (
        "| Labelled by the votes | 40 |",
        "| Left out: tied | 1 |",
        "| positive | 20 | 48.8% | 16 | 4 |",
        "near duplicates of a text in the same split",
        "Krippendorff's α, ordinal",
        r"Cy \| \<b\>",
        "## Guidelines, version 2\n\n````markdown\nSarcasm",
    ):
        assert expected_text in data_sheet


def test_anonymized_export_omits_texts_and_names(voted_project, tmp_path):
    voted_project.leave_out("Ben")
    voted_project.freeze()
    (directory := tmp_path / "out").mkdir()
    voted_project.export_gold(directory / "gold.jsonl", texts=False, names=False)
    exported_text = "".join(file.read_text(encoding="utf-8") for file in directory.iterdir())
    assert "annotator 2" in exported_text
    assert not any(
        private_text in exported_text for private_text in ("tweet number", "Ana", "Ben", "Cy ")
    )


@pytest.mark.parametrize("target", ["gold.docx", "missing/gold.csv", "study.tsa", "directory.csv"])
def test_failed_export_leaves_no_file(voted_project, tmp_path, target):
    voted_project.freeze()
    (tmp_path / "directory.csv").mkdir()
    paths_before = set(tmp_path.iterdir())
    with pytest.raises(TsaError):
        voted_project.export_gold(tmp_path / target)
    assert set(tmp_path.iterdir()) == paths_before


def test_compare_treats_renamed_label_as_unchanged(voted_project):
    voted_project.freeze("first")
    voted_project.edit_label("positive", name="good")
    voted_project.rule("0", "negative")
    voted_project.rule("40", "neutral")
    voted_project.exclude(TweetFilter(ids=("20", "21")))
    voted_project.freeze("second")
    difference = voted_project.compare_gold("first", "second")
    assert (difference.same, difference.changed, difference.added, difference.removed) == (
        37,
        1,
        1,
        2,
    )
    example = difference.examples[0]
    assert (example.id, example.before, example.after) == ("0", "good", "negative")


def test_compare_rejects_gold_sets_of_different_tasks(voted_project):
    voted_project.rule("0", "true", task="veracity")
    names = voted_project.freeze().name, voted_project.freeze(task="veracity").name
    with pytest.raises(TsaError, match="of one task"):
        voted_project.compare_gold(*names)


def test_gold_set_names_are_generated_and_unique(voted_project):
    assert [voted_project.freeze().name for _ in "12"] == ["sentiment-gold", "sentiment-gold-2"]
    with pytest.raises(TsaError, match="already"):
        voted_project.freeze(" sentiment-gold ")
    voted_project.delete_gold("sentiment-gold")
    assert [gold_set.name for gold_set in voted_project.gold_sets()] == ["sentiment-gold-2"]
    assert len(voted_project.gold_labels("sentiment-gold-2")) == 40


def test_freeze_without_labels_suggests_remedy(project):
    add_tweets(project, ["tied", "one vote"])
    with pytest.raises(TsaError, match="Label or import"):
        project.freeze()
    cast_votes(project, "1", positive=1, negative=1)
    with pytest.raises(TsaError, match="Rule on"):
        project.freeze()
    project.set_quorum(3)
    cast_votes(project, "2", positive=1)
    with pytest.raises(TsaError, match="quorum is not reached on 1 tweet"):
        project.freeze()


def test_freeze_allows_concurrent_votes_and_hides_partial_set(voted_project):
    visible_gold_sets = []
    with Project(voted_project.path, timeout_seconds=0) as other:

        class VotingProgress(Progress):
            def advance(self, steps=1):
                other.vote("0", "negative", annotator=f"late {len(visible_gold_sets)}")
                visible_gold_sets.append(other.gold_sets())

        gold_set = voted_project.freeze(progress=VotingProgress())
    assert visible_gold_sets == [(), ()]
    assert (gold_set.votes, voted_project.gold_labels(gold_set.name)["0"]) == (126, "positive")


def test_cancelled_freeze_leaves_no_rows(voted_project):
    class CancellingProgress(Progress):
        def advance(self, steps=1):
            raise Cancelled

    with pytest.raises(Cancelled):
        voted_project.freeze("first", progress=CancellingProgress())
    for table in ("gold_sets", "gold_labels", "gold_votes"):
        assert voted_project._store.fetch_value(f"SELECT count(*) FROM {table}") == 0
