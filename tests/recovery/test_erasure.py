"""Erasing tweets and annotators removes them from the file, and keeps them out afterwards."""

import shutil
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from openpyxl import load_workbook

from tests.helpers.annotators import (
    add_numbered_tweets,
    distribute_packets,
    execute_sql,
    get_counted_votes,
    vote_in_packet,
)
from tests.helpers.projects import write_csv
from tsa_desktop import Project, TopicSettings, TsaError, TweetFilter
from tsa_desktop.analysis import word_index
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.jobs.worker import WorkerProcess
from tsa_desktop.project.gui_support import build_word_index, run_project_method
from tsa_desktop.store.erasure import deletion

ANNOTATOR = "Wilhelmina"
AUTHOR = "quaxworthy"
PRIVATE_STRINGS = ("zorblat", "frobnic", AUTHOR, "77001122", "jibjab")
AUTHOR_FILTER = TweetFilter(author=AUTHOR)
VERBS = ("ruins", "spoils", "wrecks", "delays", "breaks", "slows")


def find_words_in_files(directory, words):
    """Return (file name, word) for each of `words` in the raw bytes of a file under `directory`."""
    return {
        (file.name, word)
        for file in directory.rglob("*")
        for word in words
        if file.is_file() and word.lower().encode() in file.read_bytes().lower()
    }


@pytest.fixture(scope="module")
def private_data_template(populated_project_template, tmp_path_factory):
    """A project file in which every kind of record refers to `AUTHOR` or `ANNOTATOR`."""
    directory = tmp_path_factory.mktemp("private_data")
    rows = [
        (
            f"77001122{index}",
            f"Zorblat {verb} the frobnic {noun}",
            "2020-10-01" * (index > 0) or "soon",
        )
        for index, (verb, noun) in enumerate(
            (verb, noun) for verb in VERBS for noun in ("exam", "lesson", "quiz", "lecture")
        )
    ]
    header = ("id", "text", "created_at", "author", ANNOTATOR, "Ana")
    table = [(*row, AUTHOR, "very negative", "very negative") for row in rows]
    path = write_csv(directory / f"votes_{ANNOTATOR}.csv", header, table)
    with Project.open(
        shutil.copyfile(populated_project_template, directory / "full.tsa")
    ) as project:
        project.import_files(path, label="Ana")
        project.import_files(path, label=ANNOTATOR)
        project.flag(rows[0][0], "jibjab", annotator=ANNOTATOR)
        project.rule(rows[1][0], "negative", note="A jibjab")
        for plan in (
            {"where": AUTHOR_FILTER, "stratify": "author", "size": 5, "votes": 3},
            {"where": TweetFilter(search="zorblat", ids=tuple(row[0] for row in rows)), "votes": 4},
        ):
            packets = distribute_packets(
                project, f"{ANNOTATOR},Dee,Eli,Fay", f"out{plan['votes']}", **plan
            )
            project.merge([vote_in_packet(packet, "very negative") for packet in packets.values()])
        project.session(project.queue(ANNOTATOR)).vote("neutral")
        project.score()
        project.freeze("second")
        project.learn_lexicon("wide", gold="second")
        project.train(method="tfidf", gold="second", name="later")
        project.predict()
        project.find_topics(TopicSettings(counts=(4,), spam=True))
    return project.path


@pytest.fixture
def private_data_project(private_data_template, tmp_path):
    (tmp_path / "work").mkdir()
    with Project.open(
        shutil.copyfile(private_data_template, tmp_path / "work" / "full.tsa")
    ) as project:
        yield project


def assert_project_usable(project, output_directory):
    assert Project.check(project.path).problems == ()
    for gold_set in project.gold_sets():
        assert (
            gold_set.size
            == len(project.gold_labels(gold_set.name))
            == sum(gold_set.labels.values())
        )
        assert (
            gold_set.votes
            == execute_sql(
                project.path, "SELECT count(*) FROM gold_votes WHERE gold = ?", gold_set.id
            )[0][0]
        )
    project.export_gold(output_directory / "gold.csv", "second")
    project.rounds(), project.agreement(), project.annotator_figures(), project.ruling_queue()
    project.topics(), project.comparison_tweets("neutral", "neutral"), project.lexicon_terms("wide")
    project.export(output_directory / "all.csv")


def test_erase_tweets_leaves_no_trace_in_file_bytes(
    private_data_project, isolated_home, tmp_path, monkeypatch
):
    monkeypatch.setattr(word_index, "_MIN_ROWS_TO_CACHE", 0)
    build_word_index(private_data_project)
    for table, column in (
        ("topic_runs", "details"),
        ("domain_lexicons", "terms"),
        ("rounds", "details"),
    ):
        assert execute_sql(
            private_data_project.path, f"SELECT 1 FROM {table} WHERE {column} LIKE '%zorblat%'"
        ), table
    assert len(find_words_in_files(private_data_project.path.parent, PRIVATE_STRINGS)) == len(
        PRIVATE_STRINGS
    )
    assert find_words_in_files(isolated_home / "cache", PRIVATE_STRINGS)
    expected_votes = {
        slot: label
        for slot, label in get_counted_votes(private_data_project).items()
        if "77001122" not in slot[0]
    }

    erasure = private_data_project.erase_tweets(AUTHOR_FILTER)
    assert (
        find_words_in_files(private_data_project.path.parent, PRIVATE_STRINGS)
        == find_words_in_files(isolated_home / "cache", PRIVATE_STRINGS)
        == set()
    )
    assert get_counted_votes(private_data_project) == expected_votes
    assert (erasure.tweets, erasure.gold_sets) == (24, ("second",))
    assert {'model "later"', 'lexicon "wide"'} <= set(erasure.traces.models)
    assert 'model "rumours"' not in erasure.traces.models
    assert "Dee in Round 3" in erasure.traces.packets
    assert [backup.reason for backup in erasure.traces.backups] == ["before erasing"]
    assert_project_usable(private_data_project, tmp_path)
    build_word_index(private_data_project)
    assert find_words_in_files(isolated_home / "cache", PRIVATE_STRINGS) == set()


def test_erase_annotator_leaves_no_trace_in_file_bytes(private_data_project, tmp_path):
    ((uuid,),) = execute_sql(
        private_data_project.path, "SELECT uuid FROM annotators WHERE name = ?", ANNOTATOR
    )
    original_votes = get_counted_votes(private_data_project)
    gold_labels = private_data_project.gold_labels("second")
    erasure = private_data_project.erase_annotator(ANNOTATOR.upper())
    assert find_words_in_files(private_data_project.path.parent, [ANNOTATOR, uuid.hex()]) == set()
    assert uuid not in private_data_project.path.read_bytes()
    assert get_counted_votes(private_data_project) == {
        slot: label for slot, label in original_votes.items() if slot[1] != ANNOTATOR
    }
    assert erasure.votes == len(original_votes) - len(get_counted_votes(private_data_project)) > 24
    assert private_data_project.gold_labels("second") == gold_labels
    assert 'model "later"' in erasure.traces.models
    assert_project_usable(private_data_project, tmp_path)
    private_data_project.report(tmp_path / "report.html")


def test_erase_commands_modify_nothing_without_yes(tsa, populated_path):
    Path(f"{populated_path}.before-upgrade").touch()
    with Project.open(populated_path) as project:
        project.rule("s010", "neutral", note="As Ben said")
        copy_path = project.save_copy(populated_path.with_name("full (copy).tsa"))
    original_bytes = populated_path.read_bytes()
    assert "add --yes" in tsa("erase-tweets", populated_path, "--tweet", "s001", fails=True)
    assert "add --yes" in tsa("erase-annotator", populated_path, "Ben", fails=True)
    assert "no conditions" in tsa("erase-tweets", populated_path, "--yes", fails=True)
    assert "no annotator" in tsa("erase-annotator", populated_path, "Nobody", "--yes", fails=True)
    assert populated_path.read_bytes() == original_bytes
    traces = tsa("erase-annotator", populated_path, "Ben", "--yes")["traces"]
    assert traces["files"] == [str(copy_path), f"{populated_path}.before-upgrade"]
    assert traces["mentions"] == ["notes"]
    with Project.open(populated_path) as project:
        assert project.erase_tweets(TweetFilter(ids=("s001",)), preview=True).traces.copies == 1
    erasure = tsa("erase-tweets", populated_path, "--tweet", "s001", "--copies", "--yes")
    assert (erasure["tweets"], erasure["traces"]["copies"]) == (2, 0)


def test_merge_import_and_restore_respect_erasure(project):
    add_numbered_tweets(project, 3)
    packets = {
        name: vote_in_packet(packet)
        for name, packet in distribute_packets(project, "Ana,Ben").items()
    }
    project.merge(list(packets.values()))
    old_backup = project.back_up()
    project.erase_tweets(TweetFilter(ids=("2",)))
    project.erase_annotator("Ben")
    remaining_votes = {("1", "Ana"): "positive", ("3", "Ana"): "positive"}

    ana_result, ben_result = project.merge(list(packets.values())).packets
    assert (ana_result.unknown, ana_result.remarks) == (
        0,
        ("Left out: 1 answer on tweets that were erased.",),
    )
    assert "was erased" in ben_result.remarks[0]
    rows = [("2", "tweet number 2", "neutral"), ("4", "new", "neutral"), ("2b", "other", "")]
    source_path = write_csv(project.path.with_name("again.csv"), ("id", "text", "Cai"), rows)
    report = project.import_files(source_path, label="Cai")
    assert (report.tweets, report.votes) == (2, 1)
    assert "Left out: 1 tweet that this project has erased." in report.notes
    assert get_counted_votes(project) == remaining_votes | {("4", "Cai"): "neutral"}
    assert b"number 2" not in project.path.read_bytes()

    project.close(back_up=False)
    project.path.unlink()
    with Project.open(Project.restore(project.path, old_backup.id).path) as restored:
        restored.merge(list(packets.values()))
        assert (get_counted_votes(restored), restored.annotators()) == (remaining_votes, ("Ana",))
    assert b"number 2" not in project.path.read_bytes()
    assert Project.restore(project.path, old_backup.id, as_it_was=True).votes == 6


def test_sheet_merge_respects_erasure(project):
    add_numbered_tweets(project, 2)
    sheet_path = distribute_packets(project, "Ana", excel=True)["Ana"]
    workbook = load_workbook(sheet_path)
    headers = [cell.value for cell in workbook.worksheets[0][1]]
    for row in (2, 3):
        workbook.worksheets[0].cell(row, headers.index("Sentiment label") + 1, "positive")
    workbook.save(sheet_path)
    project.erase_tweets(TweetFilter(ids=("2",)))
    (merge_result,) = project.merge(sheet_path).packets
    assert (merge_result.votes, merge_result.unknown) == (1, 0)


def test_erasure_deletes_emptied_gold_set(populated_path):
    with Project.open(populated_path) as project:
        project.erase_tweets(TweetFilter(search="coronavirus"))
        assert "veracity-gold" not in {gold_set.name for gold_set in project.gold_sets()}
        assert project.model("rumours").gold == "veracity-gold"
    assert Project.check(populated_path).problems == ()


def test_erased_votes_are_not_reported_as_lost(project):
    add_numbered_tweets(project, 2)
    project.session(project.queue("Ana")).vote("positive")
    project.erase_annotator("Ana")
    assert project.lost_answers() == 0


def test_erasure_rejects_packet(project):
    add_numbered_tweets(project, 1)
    with (
        Project.open(distribute_packets(project, "Ana")["Ana"]) as packet,
        pytest.raises(TsaError, match="is a packet"),
    ):
        packet.erase_annotator("Ana")


def test_restore_keeps_votes_of_new_annotator_with_erased_name(project):
    add_numbered_tweets(project, 2)
    project.vote("1", "negative", annotator="Ana")
    backup = project.back_up()
    project.erase_annotator("Ana")
    project.vote("2", "positive", annotator="Ana")
    with Project.open(Project.restore(project.path, backup.id).path) as restored:
        assert get_counted_votes(restored) == {("2", "Ana"): "positive"}


def test_restore_keeps_new_tweet_that_reuses_erased_id(project, tmp_path):
    add_numbered_tweets(project, 2)
    backup = project.back_up()
    project.erase_tweets(TweetFilter(ids=("1",)))
    project.import_files(write_csv(tmp_path / "new.csv", ["id", "text"], [(1, "another text")]))
    project.vote("1", "positive", annotator="Ana")
    with Project.open(Project.restore(project.path, backup.id).path) as restored:
        assert get_counted_votes(restored) == {("1", "Ana"): "positive"}


def test_restore_keeps_imports_made_before_erasure(project):
    add_numbered_tweets(project, 2)
    backup = project.back_up()
    add_numbered_tweets(project, 3)
    project.erase_tweets(TweetFilter(ids=("1",)))
    with Project.open(Project.restore(project.path, backup.id).path) as restored:
        assert restored.undo_import().tweets == 3
        assert restored.status().tweets == 1


def test_restore_omits_erased_data_from_older_copy(project):
    add_numbered_tweets(project, 3)
    project.vote("1", "negative", annotator="Ana")
    project.vote("3", "neutral", annotator="Ben")
    older_bytes = project.path.read_bytes()
    project.erase_annotator("Ana")
    project.erase_tweets(TweetFilter(ids=("3",)))
    project.vote("2", "positive", annotator="Ana")
    project.back_up()
    project.close()
    project.path.write_bytes(older_bytes)
    with Project.open(Project.restore(project.path).path) as restored:
        assert get_counted_votes(restored) == {("2", "Ana"): "positive"}
        assert restored.status().tweets == 2


def erase_with_slow_vacuum(path, signal_path, progress):
    """Erase `ANNOTATOR` with a VACUUM that outlasts the worker's cancellation timeout."""
    original_vacuum = deletion.vacuum_store

    def vacuum_slowly(store):
        signal_path.touch()
        time.sleep(1)
        original_vacuum(store)

    deletion.vacuum_store = vacuum_slowly
    return run_project_method(path, partial(Project.erase_annotator, name=ANNOTATOR), progress)


def test_erasure_ignores_cancellation_after_commit(project, tmp_path):
    add_numbered_tweets(project, 1)
    project.vote("1", "neutral", annotator=ANNOTATOR)
    signal_path = tmp_path / "rewriting"
    with closing(WorkerProcess()) as worker:
        job = partial(erase_with_slow_vacuum, project.path, signal_path)
        assert worker.run_job(job, Progress(cancelled=signal_path.exists)).erased
    assert ANNOTATOR.encode() not in project.path.read_bytes()
