"""Projects and packets that are corrupt, or were modified by another program."""

import sqlite3
from contextlib import closing

import pytest

from tests.helpers.annotators import (
    add_numbered_tweets,
    distribute_packets,
    execute_sql,
    get_counted_votes,
    vote_in_packet,
)
from tests.helpers.projects import write_csv
from tests.store.test_files import execute_script
from tsa_desktop import Plan, Project, TsaError
from tsa_desktop.store.migrations import MIGRATIONS

INFINITE_QUERY_SQL = (
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
)
UPDATE_SCHEMA_SQL = "PRAGMA writable_schema=ON; UPDATE sqlite_master SET"
SCHEMA_CHANGES = {
    "trigger": "CREATE TRIGGER t AFTER INSERT ON entries BEGIN DELETE FROM entries; END",
    "uppercase trigger type": f"""CREATE TRIGGER t AFTER INSERT ON entries BEGIN SELECT 1; END;
        {UPDATE_SCHEMA_SQL} type = 'TRIGGER' WHERE name = 't'""",
    "trigger named like a later table": """CREATE TRIGGER sqlite AFTER INSERT ON entries
        BEGIN DELETE FROM entries; END; CREATE TABLE sqlite (a)""",
    "table replaced by view": f"DROP TABLE meta; CREATE VIEW meta (key) AS {INFINITE_QUERY_SQL}",
    "extra table": "CREATE TABLE extra (a)",
    "missing table": "DROP TABLE picks",
    "missing search shadow table": f"""{UPDATE_SCHEMA_SQL} name = name;
        DROP TABLE tweet_search_idx""",
    "extra column": "ALTER TABLE entries ADD COLUMN extra",
    "missing column": "ALTER TABLE entries DROP COLUMN seconds",
    "generated column": "ALTER TABLE tweets ADD COLUMN g AS (zeroblob(999999999))",
    "generated migrations": """DROP TABLE _sqlite_migrations;
        CREATE TABLE _sqlite_migrations (a, name AS (hex(zeroblob(a))))""",
    "virtual table": "CREATE VIRTUAL TABLE extra USING fts4 (a)",
    "replaced search index": """DROP TABLE tweet_search;
        CREATE VIRTUAL TABLE tweet_search USING fts5 (text)""",
    "index that drops votes": "CREATE UNIQUE INDEX extra ON entries (tweet)",
    "missing index": "DROP INDEX entries_by_tweet",
    "dropped NOT NULL": f"""{UPDATE_SCHEMA_SQL} sql = replace(sql, 'NOT NULL', '')
        WHERE name = 'entries'""",
    "missing migration": "DELETE FROM _sqlite_migrations WHERE name = '0002_votes'",
    "no migrations": "DELETE FROM _sqlite_migrations",
}
INVALID_VALUE_CHANGES = [
    "UPDATE tweets SET text = x'ff'",
    "UPDATE tweets SET fields = '{'",
    "UPDATE tweets SET fields = '[1]'",
    "UPDATE tweets SET fields = '{\"a\": {}}'",
    "UPDATE tweets SET created_at = 'soon'",
    "INSERT INTO tweets (pk, id, copy_key, text) VALUES (1 << 60, 'far', 1, 'far')",
    "UPDATE tasks SET quorum = 'many'",
    "UPDATE labels SET colour = 'red; image: url(x)'",
    "UPDATE labels SET value = 9e999",
    "DELETE FROM guidelines",
    "UPDATE entries SET kind = 'other'",
    "UPDATE entries SET label = 999",
    "UPDATE votes SET label = 999",
    "UPDATE consensus SET state = 'other'",
    "UPDATE rounds SET state = 'other'",
]


@pytest.fixture
def packet_path(project):
    add_numbered_tweets(project, 3)
    return vote_in_packet(distribute_packets(project, "A")["A"])


def snapshot_directory(path):
    """Return the bytes of each file in the directory of `path`."""
    return {file: file.read_bytes() for file in path.parent.iterdir() if file.is_file()}


@pytest.mark.parametrize("script", SCHEMA_CHANGES.values(), ids=SCHEMA_CHANGES)
def test_open_and_merge_reject_modified_schema(project, packet_path, tsa, script):
    execute_script(packet_path, script)
    snapshots = snapshot_directory(packet_path), snapshot_directory(project.path)
    assert "another program" in tsa("status", packet_path, fails=True)
    with pytest.raises(TsaError, match=r"^A\.tsapack .*another program.* Nothing was merged"):
        project.merge(packet_path)
    assert (snapshot_directory(packet_path), snapshot_directory(project.path)) == snapshots


@pytest.mark.parametrize("script", INVALID_VALUE_CHANGES)
def test_open_rejects_invalid_values(packet_path, script):
    execute_script(packet_path, script)
    snapshot = snapshot_directory(packet_path)
    with pytest.raises(TsaError, match=r'^A\.tsapack is damaged.* table "\w+"'):
        Project.open(packet_path)
    assert snapshot_directory(packet_path) == snapshot


def test_merge_succeeds_after_analyze_and_vacuum(project, packet_path):
    for path in (packet_path, project.path):
        execute_script(path, "ANALYZE; VACUUM")
    with Project.open(project.path) as reopened:
        assert reopened.merge(packet_path).votes.after == 3


def test_corrupt_header_byte_raises_only_tsa_error(project, packet_path):
    original_bytes = packet_path.read_bytes()
    rejected_offsets = set()
    for offset in range(100):
        packet_path.write_bytes(
            original_bytes[:offset]
            + bytes([original_bytes[offset] ^ 16])
            + original_bytes[offset + 1 :]
        )
        try:
            assert project.preview_merge(packet_path).votes.after == 3
            Project.open(packet_path).close()
        except TsaError:
            rejected_offsets.add(offset)
    # The SQLite header has its signature in bytes 0 to 15, and the application id in 68 to 71.
    assert rejected_offsets >= {*range(16), 47, *range(68, 72)}


def test_corrupt_file_is_not_migrated(packet_path, monkeypatch):
    execute_script(packet_path, INVALID_VALUE_CHANGES[0])
    snapshot = snapshot_directory(packet_path)
    monkeypatch.setitem(MIGRATIONS, "9999_notes", "CREATE TABLE notes (text TEXT);")
    with pytest.raises(TsaError, match="damaged"):
        Project.open(packet_path)
    assert snapshot_directory(packet_path) == snapshot


def test_merge_does_not_migrate_older_packet(project, packet_path, monkeypatch):
    snapshot = snapshot_directory(packet_path)
    monkeypatch.setitem(MIGRATIONS, "9999_notes", "CREATE TABLE notes (text TEXT);")
    with Project.open(project.path) as upgraded:
        assert upgraded.merge(packet_path).votes.after == 3
    assert snapshot_directory(packet_path) == snapshot


def test_query_reports_corrupt_row_beyond_first_1000(project, tsa):
    add_numbered_tweets(project, 1200)
    execute_sql(project.path, "UPDATE tweets SET fields = '{' WHERE id = '1200'")
    assert tsa("status", project.path)["tweets"] == 1200
    assert 'table "tweets"' in tsa("tweets", project.path, "--tweet", "1200", fails=True)


def test_unrelated_error_is_not_reported_as_corruption(project):
    with pytest.raises(AttributeError):
        project.tweets("no filter")


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE entries SET label = label + 1 WHERE seq = 2",
        "UPDATE entries SET kind = 'skip', label = NULL WHERE seq = 2",
        "DELETE FROM entries WHERE seq = 2",
        "DELETE FROM tweets WHERE id = '2'",
    ],
)
def test_merge_rejects_log_inconsistent_with_votes_table(project, packet_path, statement):
    execute_sql(packet_path, statement)
    with pytest.raises(TsaError, match="damaged"):
        project.merge(packet_path)


def test_merge_rejects_flipped_bit_in_entry_or_tweet_id(project, packet_path):
    original_bytes = packet_path.read_bytes()
    expected = project.preview_merge(packet_path)
    ((uuid,),) = execute_sql(packet_path, "SELECT uuid FROM entries WHERE tweet = 2")
    # The entry's row precedes its index record, and includes the UUID, tweet, kind and label.
    entry_offset = original_bytes.index(uuid)
    text_offset = original_bytes.index(b"tweet number 2")
    for offset in [
        *range(entry_offset + 14, entry_offset + 22),
        *range(text_offset - 9, text_offset),
    ]:
        packet_path.write_bytes(
            original_bytes[:offset]
            + bytes([original_bytes[offset] ^ 1])
            + original_bytes[offset + 1 :]
        )
        with pytest.raises(TsaError, match="damaged"):
            project.merge(packet_path)
    packet_path.write_bytes(original_bytes)
    assert project.preview_merge(packet_path) == expected
    assert get_counted_votes(project) == {}


@pytest.mark.parametrize("name", ["../../up", "..", "/root", "C:\\up", "..\\up", "a\0b", "NUL"])
def test_stored_names_cannot_cause_path_traversal(project, tmp_path, name):
    add_numbered_tweets(project, 1)
    execute_sql(project.path, "UPDATE meta SET value = ? WHERE key = 'project'", name)
    existing_paths = set(tmp_path.rglob("*"))
    output_directory = tmp_path / "a" / "b"
    (assignment,) = project.hand_out(Plan((name,), name=name, excel=True), output_directory).shares
    assert set(tmp_path.rglob("*")) - existing_paths == {
        output_directory.parent,
        output_directory,
        *assignment.files,
    }
    assert {file.parent for file in assignment.files} == {output_directory}


def test_open_disables_wal_mode(packet_path):
    execute_script(packet_path, "PRAGMA journal_mode=WAL")
    with Project.open(packet_path) as packet:
        packet.vote("1", "negative")
        with closing(sqlite3.connect(":memory:")) as copy:
            copy.deserialize(packet_path.read_bytes())
            assert copy.execute("SELECT count(*) FROM entries").fetchone() == (4,)


@pytest.mark.parametrize("extension", ["csv", "xlsx", "jsonl", "parquet"])
def test_export_rejects_lone_surrogate_in_stored_field(project, tmp_path, extension):
    project.import_files(write_csv(tmp_path / "a.csv", ["text", "place"], [["hello", "north"]]))
    execute_sql(project.path, "UPDATE tweets SET fields = ?", '{"place": "\\ud83d"}')
    with pytest.raises(TsaError, match="half of a character"):
        project.export(tmp_path / f"out.{extension}")
    assert not (tmp_path / f"out.{extension}").exists()
