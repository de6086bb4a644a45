"""Rescuing votes from files with seeded corruption.

With TSA_DAMAGED_FILES=100, `pytest -s` prints recovery rates over 100 files of each kind.
"""

import os
import random
import re
import shutil
from collections import Counter
from itertools import islice

import pytest

from tests.helpers.annotators import (
    distribute_packets,
    execute_sql,
    get_counted_votes,
    read_packet_tweet_ids,
)
from tests.helpers.projects import add_tweets, write_csv
from tsa_desktop import Project, TsaError
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.store.recovery.raw_pages import PageReader, Traversal

FILE_COUNT = int(os.environ.get("TSA_DAMAGED_FILES", "1"))
PAGE_SIZE = 4096
LABELS = ("very negative", "negative", "neutral", "positive", "very positive")
# Selects each vote by task, tweet id, annotator and label, independently of pks.
VOTES_SQL = """SELECT k.name, t.id, a.name, l.origin FROM {} v JOIN tweets t ON t.pk = v.tweet
    JOIN annotators a ON a.pk = v.annotator JOIN labels l ON l.pk = v.label
    JOIN tasks k ON k.pk = v.task"""


def vote_randomly(path, tweet_ids, rng, annotator=None):
    """Vote on all `tweet_ids`, with occasional undos, changed votes and flags."""
    with Project.open(path) as project, project._store.begin_write():
        for tweet_id in tweet_ids:
            project.vote(tweet_id, rng.choice(LABELS), annotator=annotator)
            if (draw := rng.random()) < 0.05:
                project.undo(annotator=annotator)
            elif draw < 0.1:
                project.vote(rng.choice(tweet_ids), rng.choice(LABELS), annotator=annotator)
            elif draw < 0.12:
                project.flag(tweet_id, "Odd one", annotator=annotator)


@pytest.fixture(scope="module")
def intact_paths(tmp_path_factory):
    """The paths of a project with imported, merged and local votes, and of one of its packets."""
    directory = tmp_path_factory.mktemp("intact")
    rng = random.Random(0)
    words = [f"w{index}" for index in range(500)]
    rows = [
        (
            f"t{index}",
            " ".join(rng.sample(words, 20)),
            *(rng.choice(LABELS) * (index < 300) for _ in "ab"),
        )
        for index in range(800)
    ]
    with Project.create(directory / "study.tsa") as project:
        source_path = write_csv(directory / "tweets.csv", ("id", "text", "Ana", "Ben"), rows)
        project.import_files(source_path, label=("Ana", "Ben"))
        for index in range(12):
            project.rule(f"t{index}", rng.choice(LABELS))
        packets = distribute_packets(project, "Cai,Dee", size=400, practice=3, checks=5)
        for packet in packets.values():
            vote_randomly(packet, read_packet_tweet_ids(packet), rng)
        project.merge(list(packets.values()))
    vote_randomly(project.path, [row[0] for row in rows[::3]], rng, "Eli")
    return {"project": project.path, "packet": packets["Cai"]}


def make_bit_flipper(bit_count):
    def flip_bits(data, rng):
        nonzero_offsets = (
            offset for offset in iter(lambda: rng.randrange(len(data)), None) if data[offset]
        )
        for offset in islice(nonzero_offsets, bit_count):
            data[offset] ^= 1 << rng.randrange(8)

    return flip_bits


def make_overwriter(size, make_bytes, alignment):
    def overwrite_bytes(data, rng):
        offset = rng.randrange(0, len(data) - size, alignment)
        data[offset : offset + size] = make_bytes(rng, size)

    return overwrite_bytes


def overwrite_first_page(data, rng):
    data[:PAGE_SIZE] = rng.randbytes(PAGE_SIZE)


def truncate_data(data, rng):
    del data[rng.randrange(len(data) // 2, len(data)) :]


# The names seed the random generator, so renaming one changes the corrupt files.
CORRUPTIONS = {
    "one bit": make_bit_flipper(1),
    "20 bits": make_bit_flipper(20),
    "512 random bytes": make_overwriter(512, random.Random.randbytes, 512),
    "a page of zeros": make_overwriter(PAGE_SIZE, lambda _, size: bytes(size), PAGE_SIZE),
    "8 pages of zeros": make_overwriter(8 * PAGE_SIZE, lambda _, size: bytes(size), PAGE_SIZE),
    "first page lost": overwrite_first_page,
    "cut short": truncate_data,
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
@pytest.mark.parametrize("file_type", ["project", "packet"])
def test_rescue_recovers_only_votes_that_were_cast(intact_paths, file_type, corruption, tmp_path):
    original_path = intact_paths[file_type]
    current_votes, logged_votes = (
        set(execute_sql(original_path, VOTES_SQL.format(table))) for table in ("votes", "entries")
    )
    statistics = Counter()
    recovery_rates = []
    for seed in range(FILE_COUNT):
        data = bytearray(original_path.read_bytes())
        CORRUPTIONS[corruption](data, random.Random(f"{file_type} {corruption} {seed}"))
        corrupt_path = tmp_path / f"{seed}{original_path.suffix}"
        corrupt_path.write_bytes(data)
        report = Project.check(corrupt_path)
        assert corrupt_path.read_bytes() == data
        statistics["detected"] += not report.ok
        readable_path = corrupt_path if report.ok else report.rescue and report.rescue.path
        votes = (
            set(execute_sql(readable_path, VOTES_SQL.format("votes"))) if readable_path else set()
        )
        if report.rescue:
            assert Project.check(readable_path).problems == (), seed
            assert report.rescue.votes == len(votes), seed
            if re.search("may be garbled|names were lost", report.rescue.summary):
                # The report warns about such votes, so they do not count as rescued.
                statistics["files with unreliable names"] += 1
                known_names = set().union(*map(get_vote_names, logged_votes))
                votes = {vote for vote in votes if get_vote_names(vote) <= known_names}
        assert votes - logged_votes == set(), seed
        # A replaced vote can reappear only if no trace of its replacement is left.
        assert len(votes - current_votes) <= (report.rescue.unconfirmed if report.rescue else 0), (
            seed
        )
        statistics["outdated"] += len(votes - current_votes)
        statistics["votes"] += len(votes)
        statistics["nothing rescued"] += not votes
        recovery_rates.append(len(votes & current_votes) / len(current_votes))
        assert recovery_rates[-1] > 0.98 or corruption in ("8 pages of zeros", "cut short"), seed
        for file in {corrupt_path, readable_path} - {None}:
            file.unlink()
    mean_rate = sum(recovery_rates) / FILE_COUNT
    print(
        f"\n{file_type}, {corruption}: mean {mean_rate:.1%}, "
        f"worst {min(recovery_rates):.1%} of {len(current_votes)}",
        dict(statistics),
    )


def get_vote_names(vote):
    return {vote[0], vote[2], vote[3]}


def corrupt_root_page(path, tree_name):
    """Overwrite the root page of the table or index `tree_name` with zeros."""
    ((root_page,),) = execute_sql(
        path, "SELECT rootpage FROM sqlite_master WHERE name = ?", tree_name
    )
    with path.open("r+b") as file:
        file.seek((root_page - 1) * PAGE_SIZE)
        file.write(bytes(PAGE_SIZE))


@pytest.mark.parametrize(
    "tree_name",
    ["entries", "entries_by_tweet", "votes", "tweets", "labels", "annotators", "rounds"],
)
def test_rescued_packet_merges_fully_after_losing_root_page(intact_paths, tree_name, tmp_path):
    packet_path = shutil.copyfile(intact_paths["packet"], tmp_path / "Cai.tsapack")
    corrupt_root_page(packet_path, tree_name)
    rescue = Project.check(packet_path).rescue
    assert rescue.path.name == "Cai-rescued.tsapack"
    project_path = shutil.copyfile(intact_paths["project"], tmp_path / "study.tsa")
    execute_sql(
        project_path,
        "DELETE FROM entries WHERE annotator = (SELECT pk FROM annotators WHERE name = 'Cai')",
    )
    with Project.open(project_path) as project:
        project.merge(rescue.path)
    assert set(execute_sql(project_path, VOTES_SQL.format("votes"))) == set(
        execute_sql(intact_paths["project"], VOTES_SQL.format("votes"))
    )


def test_rescue_does_not_revive_vote_when_undo_entry_is_lost(project):
    add_tweets(project, ["one", "two"])
    project.vote("1", "positive", annotator="Ana")
    project.vote("2", "neutral", annotator="Ana")
    project.undo(annotator="Ana")
    project.close()
    execute_sql(project.path, "UPDATE entries SET kind = 'v0id' WHERE undo")
    execute_sql(project.path, "DELETE FROM consensus")
    with Project.open(Project.check(project.path).rescue.path) as rescued:
        assert get_counted_votes(rescued) == {("1", "Ana"): "positive"}


def test_rescue_omits_and_counts_vote_with_corrupt_label(project):
    add_tweets(project, ["one", "two"])
    for tweet_id in "12":
        project.vote(tweet_id, "positive", annotator="Ana")
    execute_sql(project.path, "UPDATE entries SET label = 1 WHERE seq = 2")
    report = Project.check(project.path)
    assert (report.rescue.votes, report.rescue.doubtful) == (1, 1)
    assert "current votes" in report.problems[0]


@pytest.mark.parametrize(
    ("statement", "expected_problem"),
    [
        ("DELETE FROM votes WHERE tweet < 5", "current votes are inconsistent for 4 tweets"),
        ("UPDATE consensus SET label = 1 WHERE tweet = 10", "settled labels"),
        ("DELETE FROM copies", "duplicate groups"),
        ("DELETE FROM tweets WHERE pk = 20", 'refer to "tweets" that are missing'),
        ("UPDATE tweets SET text = 'other words' WHERE pk = 20", "search index"),
        ("UPDATE gold_sets SET details = substr(details, 2)", "records of gold sets"),
        ("CREATE VIEW v AS SELECT 1", "triggers or views"),
    ],
)
def test_check_reports_inconsistent_tables(populated_path, statement, expected_problem):
    execute_sql(populated_path, statement)
    assert expected_problem in " ".join(Project.check(populated_path, rescue=False).problems)
    assert sorted(file.name for file in populated_path.parent.glob("*.tsa")) == ["full.tsa"]


def test_check_command_passes_valid_file_and_fails_corrupt_file(tsa, populated_path):
    assert tsa("check", populated_path)["ok"]
    vote_count = tsa("status", populated_path)["votes"]
    corrupt_root_page(populated_path, "entries")
    assert "full.tsa is damaged" in tsa("check", populated_path, fails=True)
    assert tsa("status", populated_path.with_name("full-rescued.tsa"))["votes"] == vote_count


def test_check_does_not_report_foreign_or_newer_file_as_corrupt(populated_path, tmp_path):
    (tmp_path / "notes.tsa").write_text("id,text\n" * 1000)
    with pytest.raises(TsaError, match="not a TSA Desktop project"):
        Project.check(tmp_path / "notes.tsa")
    execute_sql(
        populated_path,
        "INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('tsa_desktop', 'x')",
    )
    with pytest.raises(TsaError, match="newer"):
        Project.check(populated_path)


def test_page_reader_matches_sqlite(tmp_path):
    path = tmp_path / "plain.sqlite"
    rng = random.Random(0)
    execute_sql(path, "CREATE TABLE t (n, text, real, blob)")
    execute_sql(path, "CREATE INDEX i ON t (text)")
    for size in (0, 1, 990, 1000, 1010, 4030, 4045, 4060, 4075, 9000, 20_000):
        row = (rng.randrange(-(2**63), 2**63) >> rng.randrange(64), "é" + "x" * size, size / 7)
        execute_sql(path, "INSERT INTO t VALUES (?, ?, ?, ?)", *row, rng.choice([None, b"\0\xff"]))
    reader = PageReader(path.read_bytes(), NULL_PROGRESS)
    traversal = Traversal()
    rows = [
        (rowid, *values) for rowid, values in reader.iter_tree_records(2, traversal, has_rowid=True)
    ]
    assert rows == execute_sql(path, "SELECT rowid, * FROM t")
    index_rows = sorted(
        tuple(values) for _, values in reader.iter_tree_records(3, traversal, has_rowid=False)
    )
    assert index_rows == execute_sql(path, "SELECT text, rowid FROM t ORDER BY text")
    assert traversal.is_intact
