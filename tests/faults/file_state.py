"""Inspect a project file's contents and integrity with sqlite3 alone."""

import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing

_NONDETERMINISTIC_COLUMNS = {"uuid", "replaces", "seconds"}
_TIMESTAMP_PATTERN = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*")
# A gold set is named last, and is invisible to users until then.
_NAMED_GOLD_SET_SQL = "gold IN (SELECT pk FROM gold_sets WHERE name IS NOT NULL)"
_VISIBLE_ROW_FILTERS = {
    "gold_sets": "name IS NOT NULL",
    "gold_labels": _NAMED_GOLD_SET_SQL,
    "gold_votes": _NAMED_GOLD_SET_SQL,
}


def hash_tables(path):
    """Assert that the file is valid, and return a hash of each table without UUIDs and times."""
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)], (
            "integrity check"
        )
        assert not connection.execute("PRAGMA foreign_key_check").fetchall(), "foreign keys"
        _compare_derived_tables(connection)
        hashes = {}
        for object_type, name in connection.execute(
            "SELECT type, name FROM sqlite_master"
        ).fetchall():
            if object_type == "index":
                hashes[name] = 0
            elif name != "sqlite_sequence":
                columns = {row[1] for row in connection.execute(f"PRAGMA table_info({name})")}
                column_list = (
                    ", ".join(
                        f'"{column}"' for column in sorted(columns - _NONDETERMINISTIC_COLUMNS)
                    )
                    or 1
                )
                rows = connection.execute(
                    f"SELECT {column_list} FROM {name} WHERE {_VISIBLE_ROW_FILTERS.get(name, 1)}"
                )
                hashes[name] = hash(_TIMESTAMP_PATTERN.sub("", repr(rows.fetchall())))
        return hashes


def assert_derived_tables_valid(path):
    with closing(sqlite3.connect(path)) as connection:
        _compare_derived_tables(connection)


def _compare_derived_tables(connection):
    """Check votes and consensus against the log, assuming no rulings, trials or retired rounds."""
    merged_label_pks = dict(connection.execute("SELECT pk, coalesce(counts_as, pk) FROM labels"))
    left_out_annotators = {
        pk for (pk,) in connection.execute("SELECT pk FROM annotators WHERE left_out")
    }
    replaced_uuids = {uuid for (uuid,) in connection.execute("SELECT replaces FROM entries")}
    labels_by_key = defaultdict(set)
    for uuid, kind, label, *key in connection.execute(
        "SELECT uuid, kind, label, task, tweet, annotator FROM entries"
    ):
        if kind in ("vote", "off topic") and uuid not in replaced_uuids:
            labels_by_key[tuple(key)].add(merged_label_pks.get(label))
    votes = {
        (*key, *labels) for key, labels in labels_by_key.items() if len(labels) == 1 and all(labels)
    }
    assert votes == set(connection.execute("SELECT * FROM votes")), "votes differ from the log"
    tallies = defaultdict(Counter)
    for task, tweet, annotator, label in votes:
        if annotator not in left_out_annotators:
            tallies[task, tweet][label] += 1
    default_quorums = dict(connection.execute("SELECT pk, quorum FROM tasks"))
    assigned = set(connection.execute("SELECT task, tweet FROM picks WHERE round IS NOT NULL"))
    rows = connection.execute("SELECT * FROM consensus").fetchall()
    assert {row[:2] for row in rows} == {*tallies, *assigned}, "consensus is for other tweets"
    for task, tweet, _, label, vote_count, quorum in rows:
        tally = tallies[task, tweet]
        majority_labels = [
            candidate
            for candidate, count in tally.items()
            if 2 * count > max(quorum, tally.total())
        ]
        assert (label, vote_count) == (next(iter(majority_labels), None), tally.total()), (
            "consensus differs"
        )
        assert (task, tweet) in assigned or quorum == default_quorums[task], "quorum differs"


def read_logged_responses(path, annotator):
    """Return (tweet id, label or entry kind) for each log entry of `annotator`, in order."""
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(
            """SELECT t.id, coalesce(l.name, kind) FROM entries e JOIN tweets t ON t.pk = tweet
            JOIN annotators a ON a.pk = annotator LEFT JOIN labels l ON l.pk = label
            WHERE a.name = ? ORDER BY seq""",
            (annotator,),
        ).fetchall()
