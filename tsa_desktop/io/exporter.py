"""Export tweets with their results, votes, and the rows that an import rejected."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tsa_desktop.domain.formatting import make_unique_name
from tsa_desktop.domain.gold import GoldSet
from tsa_desktop.domain.imports import CURRENT_LABELS, ExportReport, RowProblem, SharingMode
from tsa_desktop.domain.lexicons import LEXICON_TITLES
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.io import column_names
from tsa_desktop.io.anonymization import mask_exclusion_reasons
from tsa_desktop.io.writers import Cell, validate_export_path, write_table
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.store.batches import list_batches
from tsa_desktop.store.connection import Store
from tsa_desktop.store.gold import get_gold_set, list_gold_sets
from tsa_desktop.store.selection import select_tweets
from tsa_desktop.store.tasks import list_tasks
from tsa_desktop.store.tweet_rows import count_left_out_votes, iter_export_columns, iter_vote_rows
from tsa_desktop.store.tweets import count_excluded_tweets
from tsa_desktop.store.vote_log import list_annotators
from tsa_desktop.text.masking import mask_text

_MAX_EXCEL_CONTENT_LENGTH = 32_000


def export_tweets(
    store: Store,
    path: Path,
    where: TweetFilter,
    gold_name: str | None,
    sharing: SharingMode | None,
    progress: Progress,
) -> ExportReport:
    """Write the tweets that match `where` to `path`, with scores, gold labels and predictions.

    `gold_name` selects a gold set. `sharing` masks or omits the columns that identify people.
    """
    pks = select_tweets(store, where)
    validate_export_path(path, len(pks))
    gold_sets = _select_gold_sets(store, gold_name)
    tasks = [(task, gold_sets.get(task.id)) for task in list_tasks(store)]
    result_columns = [
        f"{task.name}_{suffix}" for task, _ in tasks for suffix in column_names.RESULT_SUFFIXES
    ]
    native_columns = [
        "id",
        "text",
        "created_at",
        "author",
        *LEXICON_TITLES,
        *result_columns,
        "excluded",
    ]
    omitted_columns = set() if count_excluded_tweets(store) else {"excluded"}
    if sharing is SharingMode.MASKED:
        omitted_columns.add("author")
    elif sharing:
        omitted_columns |= set(native_columns) - {"id", *result_columns}
    column_indices = [
        index for index, name in enumerate(native_columns) if name not in omitted_columns
    ]
    # Imported fields may hold names and locations, so they are never shared.
    field_names = [] if sharing else _list_field_names(store)
    header = [native_columns[index] for index in column_indices]
    for name in field_names:
        # Rename the field, so that a re-import does not mistake it for a native column.
        is_reserved = name in native_columns or column_names.is_result_column(name)
        header.append(make_unique_name(f"{name} as written" if is_reserved else name, header))

    def iter_rows() -> Iterator[Sequence[Cell]]:
        masked_reasons = mask_exclusion_reasons(store) if sharing else {}
        for columns in iter_export_columns(store, pks, list(LEXICON_TITLES), tasks, progress):
            if sharing is SharingMode.MASKED:
                # The text is the second column, and the exclusion reason precedes the fields.
                columns[1] = list(map(mask_text, columns[1]))
                columns[-2] = list(map(masked_reasons.get, columns[-2]))
            field_records: list[Any] = []
            if field_names:
                field_records = json.loads(
                    f"[{','.join(fields_json or '{}' for fields_json in columns[-1])}]"
                )
            field_columns = ([record.get(name) for record in field_records] for name in field_names)
            yield from zip(
                *(columns[index] for index in column_indices), *field_columns, strict=True
            )

    float_columns = (*LEXICON_TITLES, *(f"{task.name}_confidence" for task, _ in tasks))
    row_count = write_table(path, header, iter_rows(), dict.fromkeys(float_columns, float))
    gold_names = {task.name: gold_set.name for task, gold_set in tasks if gold_set}
    return ExportReport(path, row_count, tuple(header), gold_names)


def _select_gold_sets(store: Store, name: str | None) -> dict[int, GoldSet]:
    """Map each task id to the gold set `name`, or else to the latest one that the user froze."""
    if name == CURRENT_LABELS:
        return {}
    gold_sets = [gold_set for gold_set in list_gold_sets(store) if not gold_set.automatic]
    return {
        gold_set.task.id: gold_set
        for gold_set in (*gold_sets, *([get_gold_set(store, name)] if name else ()))
    }


def _list_field_names(store: Store) -> list[str]:
    return list(dict.fromkeys(name for batch in list_batches(store) for name in batch.fields))


def export_votes(
    store: Store, path: Path, where: TweetFilter, sharing: SharingMode | None, progress: Progress
) -> ExportReport:
    """Write one row per current vote on the tweets that match `where` to `path`.

    `sharing` replaces annotator names with pseudonyms, and masks or omits the texts.
    """
    validate_export_path(path)
    pks, has_exclusions = select_tweets(store, where), bool(count_excluded_tweets(store))
    header = ["id", "text", "task", "annotator", "label"]
    if has_exclusions:
        header.append("excluded")
    rows: Iterable[Sequence[Any]] = iter_vote_rows(
        store, pks, progress, with_exclusions=has_exclusions
    )
    if sharing:
        pseudonyms = {
            annotator.name: f"annotator {number}"
            for number, annotator in enumerate(list_annotators(store), 1)
        }
        masked_reasons = mask_exclusion_reasons(store)
        rows = (
            (
                tweet_id,
                mask_text(text),
                task,
                pseudonyms[annotator_name],
                label,
                *map(masked_reasons.get, exclusion),
            )
            for tweet_id, text, task, annotator_name, label, *exclusion in rows
        )
    if sharing is SharingMode.IDS:
        header.remove("text")
        rows = ((row[0], *row[2:]) for row in rows)
    left_out_count = count_left_out_votes(store, pks)
    return ExportReport(path, write_table(path, header, rows), tuple(header), {}, left_out_count)


def export_row_problems(path: Path, problems: Iterable[RowProblem]) -> int:
    """Write `problems` to `path` as a table, and return the row count."""
    max_length = _MAX_EXCEL_CONTENT_LENGTH if path.suffix.lower() == ".xlsx" else None
    rows = (
        (
            problem.file,
            problem.line,
            "yes" if problem.kept else "no",
            problem.reason,
            problem.content[:max_length],
        )
        for problem in problems
    )
    return write_table(path, ["file", "line", "imported", "reason", "row"], rows, {"line": int})
