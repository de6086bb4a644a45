"""Validate the votes salvaged from a corrupt file.

SQLite has no checksums, but the file stores each vote redundantly. The log's index repeats the
annotator and tweet of each entry, and the `votes` table repeats the label of each current vote. A
changed byte shows as an inconsistency, and a lost entry as a row that only the index has.
"""

from collections.abc import Set

from tsa_desktop.domain.rounds import RoundState
from tsa_desktop.domain.votes import ConsensusState, EntryKind
from tsa_desktop.store.connection import Store
from tsa_desktop.store.derived_tables import list_columns, recount_all_tasks

VOTE_TREES = ("entries", "entries_by_tweet", "entries_by_replaced", "votes", "consensus")
_SLOT_COLUMNS_SQL = "task, tweet, annotator"
_KINDS_SQL = ", ".join(f"'{kind}'" for kind in EntryKind)
_SAME_ENTRY_SQL = """i.tweet = e.tweet AND i.task = e.task AND i.annotator IS e.annotator
    AND i.uuid = e.uuid"""
_SALVAGED_VOTES_SQL = "(SELECT task, tweet, annotator FROM salvaged_votes)"


def insert_valid_entries(store: Store, intact_trees: Set[str]) -> None:
    """Insert the salvaged entries that the index confirms, or omits because it has lost pages."""
    store.execute(
        "CREATE INDEX temp.by_slot ON salvaged_entries_by_tweet (tweet, task, annotator, uuid)"
    )
    store.execute("CREATE INDEX temp.by_seq ON salvaged_entries_by_tweet (seq)")
    store.execute(
        f"""INSERT OR IGNORE INTO entries SELECT {", ".join(list_columns(store, "entries"))}
        FROM salvaged_entries e
        WHERE kind IN ({_KINDS_SQL}) AND length(uuid) = 16 AND coalesce(length(replaces), 16) = 16
            AND (annotator IS NOT NULL OR kind IN ('{EntryKind.RULING}', '{EntryKind.VOID}'))
            AND iif(kind IN ('{EntryKind.VOTE}', '{EntryKind.RULING}'),
                task = (SELECT task FROM labels WHERE pk = label), label IS NULL)
            AND (EXISTS (SELECT 1 FROM salvaged_entries_by_tweet i WHERE {_SAME_ENTRY_SQL})
                OR NOT (is_orphan OR ? OR seq IN (SELECT seq FROM salvaged_entries_by_tweet)))""",
        ("entries_by_tweet" in intact_trees,),
    )
    store.execute("UPDATE entries SET seconds = NULL WHERE seconds NOT BETWEEN 0 AND 1e9")
    store.execute(
        "UPDATE entries SET made_at = NULL WHERE made_at NOT NULL AND NOT unixepoch(made_at)"
    )


def reconcile_votes(store: Store, intact_trees: Set[str]) -> tuple[int, int]:
    """Reconcile the log with the salvaged `votes` table.

    Return the number of unconfirmed votes, and the number of votes dropped as doubtful.
    """
    store.execute(f"CREATE INDEX temp.votes_by_slot ON salvaged_votes ({_SLOT_COLUMNS_SQL}, label)")
    recount_all_tasks(store)
    _find_incomplete_slots(store, intact_trees)
    # Where the log has lost entries, `votes` takes precedence. Elsewhere, either may be wrong.
    store.execute(
        f"""CREATE TEMP TABLE contradicted AS SELECT {_SLOT_COLUMNS_SQL} FROM votes v
        WHERE (({_SLOT_COLUMNS_SQL}) IN {_SALVAGED_VOTES_SQL}
            OR ({_SLOT_COLUMNS_SQL}) IN incomplete_slots
        ) AND NOT EXISTS (
            SELECT 1 FROM salvaged_votes t
            WHERE (t.task, t.tweet, t.annotator, t.label) = (v.task, v.tweet, v.annotator, v.label))
        """
    )
    store.execute(
        f"""DELETE FROM entries WHERE ({_SLOT_COLUMNS_SQL}) IN contradicted
        AND kind IN ('{EntryKind.VOTE}', '{EntryKind.OFF_TOPIC}')"""
    )
    store.execute(f"DELETE FROM votes WHERE ({_SLOT_COLUMNS_SQL}) IN contradicted")
    _recreate_lost_entries(store)
    store.execute(
        f"""DELETE FROM entries WHERE kind = '{EntryKind.RULING}' AND (task, tweet) IN (
            SELECT task, tweet FROM salvaged_consensus stored
            JOIN consensus derived USING (task, tweet)
            WHERE derived.state = '{ConsensusState.RULED}'
                AND (stored.state != derived.state OR stored.label IS NOT derived.label))"""
    )
    recount_all_tasks(store)
    return (
        store.fetch_value(
            f"SELECT count(*) FROM votes WHERE ({_SLOT_COLUMNS_SQL}) NOT IN {_SALVAGED_VOTES_SQL}"
        ),
        store.fetch_value(
            f"""SELECT count(*) FROM (
                SELECT * FROM contradicted EXCEPT SELECT {_SLOT_COLUMNS_SQL} FROM votes)"""
        ),
    )


def _find_incomplete_slots(store: Store, intact_trees: Set[str]) -> None:
    """Fill the temporary table `incomplete_slots` with the slots that may have lost entries."""
    queries = [
        f"""SELECT {_SLOT_COLUMNS_SQL} FROM salvaged_entries_by_tweet i
        WHERE NOT EXISTS (SELECT 1 FROM entries e WHERE {_SAME_ENTRY_SQL})""",
        f"""SELECT {_SLOT_COLUMNS_SQL} FROM entries i WHERE replaces IS NOT NULL AND NOT EXISTS (
            SELECT 1 FROM entries e WHERE {_SAME_ENTRY_SQL.replace("i.uuid", "i.replaces")})""",
        f"""SELECT {_SLOT_COLUMNS_SQL} FROM entries WHERE uuid IN (
            SELECT replaces FROM salvaged_entries_by_replaced
            EXCEPT SELECT replaces FROM entries)""",
    ]
    if not intact_trees & {"entries", "entries_by_tweet"}:
        queries.append(f"SELECT {_SLOT_COLUMNS_SQL} FROM salvaged_votes")
        if "votes" in intact_trees:
            queries.append(f"SELECT {_SLOT_COLUMNS_SQL} FROM votes")
    has_uncounted_entries = store.fetch_value(
        f"""SELECT EXISTS (SELECT 1 FROM salvaged_trials)
        OR EXISTS (SELECT 1 FROM salvaged_rounds WHERE state != '{RoundState.OPEN}')"""
    )
    if "votes" in intact_trees and (
        has_uncounted_entries or not intact_trees >= {"trials", "rounds"}
    ):
        # A response to a practice tweet, or in a retired round, must not become a vote.
        queries.append(f"SELECT {_SLOT_COLUMNS_SQL} FROM salvaged_entries WHERE round IS NOT NULL")
    store.execute(
        f"""CREATE TEMP TABLE incomplete_slots (
            task INT, tweet INT, annotator INT, PRIMARY KEY ({_SLOT_COLUMNS_SQL})
        ) WITHOUT ROWID"""
    )
    for query in queries:
        store.execute(f"INSERT OR IGNORE INTO incomplete_slots {query}")


def _recreate_lost_entries(store: Store) -> None:
    """Insert an entry for each vote that the log lost, reusing its UUID if the index has it."""
    latest_uuid_sql = """SELECT uuid FROM salvaged_entries_by_tweet i
        WHERE (i.tweet, i.task, i.annotator) = (t.tweet, t.task, t.annotator)
        ORDER BY seq DESC LIMIT 1"""
    store.execute(
        f"""CREATE TEMP TABLE lost_votes AS
        SELECT {_SLOT_COLUMNS_SQL}, label,
            ({latest_uuid_sql}) AS uuid, ({latest_uuid_sql} OFFSET 1) AS replaces
        FROM salvaged_votes t WHERE ({_SLOT_COLUMNS_SQL}) IN incomplete_slots
            AND NOT EXISTS (SELECT 1 FROM votes v
                WHERE (v.task, v.tweet, v.annotator) = (t.task, t.tweet, t.annotator))
            AND task = (SELECT task FROM labels WHERE pk = label)
            AND tweet IN (SELECT pk FROM tweets) AND annotator IN (SELECT pk FROM annotators)
        GROUP BY {_SLOT_COLUMNS_SQL} HAVING count(*) = 1"""
    )
    store.execute(
        f"""DELETE FROM entries WHERE kind != '{EntryKind.FLAG}'
        AND ({_SLOT_COLUMNS_SQL}) IN (SELECT {_SLOT_COLUMNS_SQL} FROM lost_votes)"""
    )
    store.execute(
        f"""INSERT OR IGNORE INTO entries (uuid, {_SLOT_COLUMNS_SQL}, kind, label, replaces, round)
        SELECT iif(length(uuid) = 16, uuid, randomblob(16)), {_SLOT_COLUMNS_SQL},
            '{EntryKind.VOTE}', label,
            iif(length(replaces) = 16, replaces, NULL), (
                SELECT max(a.round) FROM assignments a JOIN rounds r ON r.pk = a.round
                WHERE a.tweet = lost_votes.tweet AND a.annotator = lost_votes.annotator
                    AND r.state != '{RoundState.RETIRED}' AND NOT EXISTS (
                        SELECT 1 FROM trials WHERE tweet = a.tweet AND round = a.round))
        FROM lost_votes"""
    )
