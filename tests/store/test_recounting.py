"""Recounting all votes while other connections write."""

from random import Random

import pytest

from tests.faults.file_state import assert_derived_tables_valid
from tests.helpers.projects import write_csv
from tsa_desktop import Project
from tsa_desktop.store import consensus

LABELS = ["negative", "neutral", "positive", "very positive", ""]
CHANGES = {
    "leave out": lambda project: project.leave_out("A"),
    "quorum": lambda project: project.set_quorum(3),
    "merge": lambda project: project.merge_labels("very positive", "positive"),
}
CONCURRENT_WRITES = {
    "no write": lambda project: None,
    "votes": lambda project: [
        project.vote(str(tweet_id), "very positive", annotator="AD"[tweet_id % 2])
        for tweet_id in range(0, 500, 25)
    ],
    "undo": lambda project: project.undo(annotator="E"),
    "leave out": lambda project: project.leave_out("B"),
}


@pytest.fixture
def voted_project(project, tmp_path):
    rng = Random(0)
    rows = [[tweet_id, f"tweet {tweet_id}", *rng.choices(LABELS, k=3)] for tweet_id in range(500)]
    source_path = write_csv(tmp_path / "votes.csv", ["id", "text", "A", "B", "C"], rows)
    project.import_files(source_path, label=["A", "B", "C"])
    project.vote("7", "very positive", annotator="E")
    return project


@pytest.mark.parametrize("concurrent_write", CONCURRENT_WRITES)
@pytest.mark.parametrize("change", CHANGES)
def test_recount_allows_concurrent_writes_and_matches_log(
    voted_project, monkeypatch, change, concurrent_write
):
    original_counts = voted_project.counts()

    def iter_slices_then_write(row_count, iter_slices=consensus.iter_batch_slices):
        monkeypatch.undo()
        yield from iter_slices(row_count)
        with Project(voted_project.path, timeout_seconds=0) as other:
            assert other.counts() == original_counts
            CONCURRENT_WRITES[concurrent_write](other)

    monkeypatch.setattr(consensus, "iter_batch_slices", iter_slices_then_write)
    CHANGES[change](voted_project)
    assert voted_project.counts() != original_counts
    assert_derived_tables_valid(voted_project.path)
