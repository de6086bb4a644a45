"""Apply the decisions of a later version of a file, which determine how votes count.

These functions run while that version is attached as `later` and the `*_map` tables map its pks to
those of the restored file.
"""

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.votes import EntryKind
from tsa_desktop.store.connection import Store
from tsa_desktop.store.vote_log import IS_UNREPLACED_SQL

# By table: the column that refers to it, and each decision column with its default value. Columns
# without a default are copied only from a version that is known to be complete and newer.
_DECISION_COLUMNS: dict[str, tuple[str, dict[str, str | None]]] = {
    "annotators": ("annotator", {"left_out": "0"}),
    "rounds": ("round", {"state": "'open'", "quorum": None, "details": None}),
    "tasks": ("task", {"quorum": "1", "ordered": None}),
    "labels": (
        "label",
        {"counts_as": "NULL", "name": None, "position": None, "key": None, "colour": None},
    ),
}
_DESCRIPTION_QUERIES = (
    """SELECT pk, name || iif(left_out, ' is left out', ' is counted in') FROM annotators""",
    "SELECT pk, name || ' is ' || state FROM rounds",
    "SELECT pk, 'the quorum of ' || name || ' is ' || quorum FROM rounds",
    "SELECT pk, 'the quorum of ' || name || ' is ' || quorum FROM tasks",
    """SELECT pk, 'the label "' || origin || '" is named "' || name || '"' FROM labels""",
    """SELECT l.pk, 'the label "' || l.origin || '" ' || coalesce(
        'counts as "' || target.origin || '"', 'is not merged')
    FROM labels l LEFT JOIN labels target ON target.pk = l.counts_as""",
)


def describe_decisions(store: Store) -> dict[tuple[int, int], str]:
    """Return a clause that describes each decision in `store`, keyed by its kind and its pk."""
    descriptions = {
        (kind, pk): text
        for kind, sql in enumerate(_DESCRIPTION_QUERIES)
        for pk, text in store.fetch_rows(sql)
    }
    excluded_count = store.fetch_value("SELECT count(*) FROM exclusions")
    descriptions[-1, 0] = f"{format_count(excluded_count, 'tweet is', 'tweets are')} excluded"
    return descriptions


def is_attached_version_outdated(store: Store) -> bool:
    """Return whether `later` lacks work that `store` has and that no undone import explains."""
    return bool(
        store.fetch_value(
            f"""SELECT EXISTS (
                SELECT 1 FROM main.rounds WHERE uuid NOT IN (SELECT uuid FROM later.rounds)
            ) OR EXISTS (
                SELECT 1 FROM main.entries e
                WHERE kind NOT IN ('{EntryKind.SKIP}', '{EntryKind.VOID}')
                AND coalesce(batch, 0) NOT IN (SELECT pk FROM main.batches WHERE kind = 'import')
                AND uuid NOT IN (SELECT uuid FROM later.entries) AND {IS_UNREPLACED_SQL})"""
        )
    )


def apply_decisions(store: Store, *, authoritative: bool) -> None:
    """Copy the decisions of `later`. Unless it is `authoritative`, only replace default values."""
    for table, (reference, defaults) in _DECISION_COLUMNS.items():
        for column, default in defaults.items():
            if default is None and not authoritative:
                continue
            value_sql = f"o.{column}"
            condition = "true" if authoritative else f"local.{column} IS {default}"
            if column == "counts_as":
                value_sql = "(SELECT local_pk FROM label_map WHERE later_pk = o.counts_as)"
                if not authoritative:
                    condition += f" AND {_build_acyclic_merge_condition(value_sql)}"
            store.execute(
                f"""UPDATE main.{table} AS local SET {column} = {value_sql}
                FROM {reference}_map m JOIN later.{table} o ON o.pk = m.later_pk
                WHERE m.local_pk = local.pk AND {condition}"""
            )
    # A label must count as one that is not merged itself.
    store.execute(
        """UPDATE main.labels AS local SET counts_as = target.counts_as FROM main.labels target
        WHERE target.pk = local.counts_as AND target.counts_as IS NOT NULL"""
    )
    if authoritative:
        # The caller adds the rows of `later` afterwards.
        store.execute("DELETE FROM main.exclusions WHERE tweet IN (SELECT local_pk FROM tweet_map)")
        store.execute(
            """DELETE FROM main.assignments WHERE round IN (
                SELECT local_pk FROM round_map
                WHERE later_pk IN (SELECT round FROM later.assignments))
            AND annotator IN (SELECT local_pk FROM annotator_map)"""
        )


def _build_acyclic_merge_condition(target_sql: str) -> str:
    """Return an SQL condition that merging the label `local` into `target_sql` creates no cycle."""
    return f"(SELECT counts_as FROM main.labels WHERE pk = {target_sql}) IS NOT local.pk"
