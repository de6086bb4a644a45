"""Changes made since opening are restored after an older copy overwrites the open file."""

from functools import partial

import pytest

from tests.faults.gui_annotator import poll_file_watcher
from tests.faults.test_other_programs import copy_in_subprocess
from tests.gui.driver import get_top_dialog, open_page, wait_until_idle
from tests.helpers.annotators import (
    add_numbered_tweets,
    copy_to_sibling,
    distribute_packets,
    execute_sql,
    get_counted_votes,
    vote_in_packet,
)
from tests.helpers.projects import write_csv
from tsa_desktop import Project, TweetFilter

TABLES = (
    *("tweets", "tasks", "labels", "annotators", "rounds", "assignments", "picks"),
    *("entries", "exclusions", "votes", "consensus"),
)


def read_tables(path):
    tables = {table: execute_sql(path, f"SELECT * FROM {table}") for table in TABLES}
    tables["batches"] = execute_sql(
        path, "SELECT pk, kind, name, created_at, json(details) FROM batches"
    )
    return tables


def import_rows(project, name, rows, **options):
    path = write_csv(project.path.with_name(name), ("id", "text", "label"), rows)
    project.import_files(path, label="label", **options)


@pytest.fixture
def older_path(project):
    add_numbered_tweets(project, 6)
    return copy_to_sibling(project.path, "older.tsa")


def test_all_change_types_are_restored(project, older_path):
    project.add_label("mixed")
    session = project.session(project.queue("Ana", shuffled=False))
    for _ in range(5):
        session.vote("mixed")
    project.add_task("topic", ["food", "sport"])
    add_numbered_tweets(project, 3)
    project.vote("7", "food", task="topic", annotator="Ben")
    project.rule("1", "neutral")
    project.exclude(TweetFilter(ids=("9",)), "spam")
    packet = vote_in_packet(
        distribute_packets(project, "Cai,Dev", where=TweetFilter(ids=("6", "8")))["Cai"]
    )
    project.merge(packet)
    project.leave_out("Ben")
    expected = read_tables(project.path)
    assert project.lost_answers() == 0
    copy_in_subprocess(older_path, project.path)
    assert project.lost_answers() == 9
    project.settle_lost_answers()
    assert project.lost_answers() == 0
    assert read_tables(project.path) == expected
    assert not project.merge(packet).has_new_entries
    assert Project.check(project.path).problems == ()


def test_changes_are_restored_after_repeated_overwrites(project, older_path):
    project.vote("1", "positive", annotator="Ana")
    copy_in_subprocess(older_path, project.path)
    project.vote("2", "negative", annotator="Ben")
    copy_in_subprocess(older_path, project.path)
    assert project.lost_answers() == 2
    project.settle_lost_answers()
    copy_in_subprocess(older_path, project.path)
    project.settle_lost_answers()
    assert get_counted_votes(project) == {("1", "Ana"): "positive", ("2", "Ben"): "negative"}


def test_restore_preserves_changes_from_diverged_copy(project, older_path):
    with Project.open(older_path) as other_project:
        import_rows(other_project, "theirs.csv", [("7", "their text", "negative")], voter="Ben")
        distribute_packets(other_project, "Cai", "theirs", size=1)
    import_rows(project, "ours.csv", [("7", "our text", "positive")], voter="Ana")
    packet = vote_in_packet(
        distribute_packets(project, "Cai", where=TweetFilter(ids=("1",)))["Cai"]
    )
    execute_sql(
        older_path, "UPDATE batches SET created_at = '2020-01-01T00:00:00+00:00' WHERE pk = 2"
    )
    copy_in_subprocess(older_path, project.path)
    project.settle_lost_answers()
    project.merge(packet)
    votes = get_counted_votes(project).items()
    assert {
        (project.tweet(tweet_id).tweet.text, annotator, label)
        for (tweet_id, annotator), label in votes
    } == {
        ("their text", "Ben", "negative"),
        ("our text", "Ana", "positive"),
        ("tweet number 1", "Cai (2)", "positive"),
    }
    assert [round_.name for round_ in project.rounds()] == ["Round 1", "Round 1 (2)"]
    assert len({batch.id for batch in project.batches()}) == 3
    assert Project.check(project.path).problems == ()


def test_undone_and_erased_changes_are_not_restored(project, older_path):
    project.vote("1", "positive", annotator="Ana")
    project.vote("2", "positive", annotator="Ana")
    import_rows(project, "undone.csv", [("7", "undone", "negative")], voter="Ben")
    project.undo_import()
    import_rows(project, "kept.csv", [("8", "kept", "neutral")], voter="Cai")
    project.erase_tweets(TweetFilter(ids=("2",)))
    assert project.lost_answers() == 0
    copy_in_subprocess(older_path, project.path)
    assert project.lost_answers() == 2
    project.settle_lost_answers()
    assert get_counted_votes(project) == {("1", "Ana"): "positive", ("8", "Cai"): "neutral"}
    assert [
        tweet_id for (tweet_id,) in execute_sql(project.path, "SELECT id FROM tweets ORDER BY id")
    ] == [*"134568"]


def test_window_restores_changes_made_by_jobs_and_threads(window, project, monkeypatch, qtbot):
    monkeypatch.setattr("tsa_desktop.project.file_recovery.JOURNAL_BATCH_SIZE", 2)
    monkeypatch.setattr("tsa_desktop.gui.file_recovery._RECORDING_INTERVAL_MS", 0)
    add_numbered_tweets(project, 6)
    packet = vote_in_packet(distribute_packets(project, "Ana")["Ana"])
    older_path = copy_to_sibling(project.path, "older.tsa")
    open_page(window, project.path, "tweets")
    window.workspace.submit_job("Merging", partial(Project.merge, packets=[packet]), exclusive=True)
    wait_until_idle(window)
    window.workspace.submit_write(lambda open_project: open_project.rule("1", "neutral"))
    wait_until_idle(window)
    qtbot.wait(50)
    expected = read_tables(project.path)
    copy_in_subprocess(older_path, project.path)
    poll_file_watcher(window)
    assert "for 6 tweets" in get_top_dialog(window).text_label.text()
    get_top_dialog(window).ok_button.click()
    wait_until_idle(window)
    assert read_tables(project.path) == expected


def test_restored_tweet_does_not_quote_erased_text(project, older_path):
    erased_text = "my neighbour Zorblat lives at the old mill"
    rows = [("7", erased_text, ""), ("8", "look at this", erased_text)]
    header = ("id", "text", "quoted_text")
    project.import_files(write_csv(project.path.with_name("quotes.csv"), header, rows))
    project.erase_tweets(TweetFilter(ids=("7",)))
    copy_in_subprocess(older_path, project.path)
    project.settle_lost_answers()
    assert project.tweet("8").tweet.fields == {"quoted_text": "(erased)"}


@pytest.mark.parametrize(
    ("erase", "expected_count"),
    [
        (lambda project: project.erase_tweets(TweetFilter(ids=("1", "2", "3"))), 3),
        (lambda project: project.erase_annotator("Ana"), 1),
    ],
    ids=["tweets", "annotator"],
)
def test_overwrite_that_reverts_only_erasure_is_detected(project, erase, expected_count):
    add_numbered_tweets(project, 6)
    project.vote("1", "positive", annotator="Ana")
    older_path = copy_to_sibling(project.path, "older.tsa")
    erase(project)
    expected = read_tables(project.path)
    copy_in_subprocess(older_path, project.path)
    assert project.lost_answers() == expected_count
    project.settle_lost_answers()
    assert project.lost_answers() == 0
    assert read_tables(project.path) == expected


def test_vote_does_not_copy_unchanged_erasure_markers(project, older_path):
    project.erase_tweets(TweetFilter(ids=("6",)))
    statements = []
    project._journal._reader.db.set_trace_callback(statements.append)
    project.vote("1", "positive", annotator="Ana")
    assert any("SELECT * FROM main.entries" in sql for sql in statements)
    assert not any("SELECT * FROM main.batches" in sql for sql in statements)


def test_round_created_before_opening_is_restored_with_its_checks(project, older_path):
    project.rule("1", "neutral")
    packets = distribute_packets(project, "Ana,Ben", votes=2, checks=1)
    project.close()
    with Project.open(project.path) as reopened:
        reopened.merge(vote_in_packet(packets["Ana"]))
        copy_in_subprocess(older_path, reopened.path)
        reopened.settle_lost_answers()
        reopened.merge(vote_in_packet(packets["Ben"]))
        assert set(get_counted_votes(reopened)) == {
            (tweet_id, annotator) for tweet_id in "23456" for annotator in ("Ana", "Ben")
        }


def test_annotator_stays_left_out_after_repeated_overwrites(project):
    add_numbered_tweets(project, 3)
    project.vote("1", "positive", annotator="Ana")
    older_path = copy_to_sibling(project.path, "older.tsa")
    project.vote("2", "positive", annotator="Ben")
    project.leave_out("Ana")
    copy_in_subprocess(older_path, project.path)
    project.vote("3", "negative", annotator="Ben")
    copy_in_subprocess(older_path, project.path)
    project.settle_lost_answers()
    assert get_counted_votes(project) == {("2", "Ben"): "positive", ("3", "Ben"): "negative"}
