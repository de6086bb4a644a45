"""Plan how to read each table and interpret its labels, before anything is written."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

from tsa_desktop.domain.errors import FileFormatError, InvalidArgumentError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.imports import ColumnMapping, ImportOptions, LabelSpelling, RowProblem
from tsa_desktop.domain.tasks import MAX_LABELS, MIN_LABELS, Task, build_task, normalize_label_name
from tsa_desktop.domain.votes import find_majority_label
from tsa_desktop.io import column_names
from tsa_desktop.io.columns import (
    build_missing_column_error,
    detect_label_columns,
    find_column,
    format_column_names,
    get_requested_label_columns,
    select_columns,
)
from tsa_desktop.io.readers.registry import read_tables
from tsa_desktop.io.row_parser import RowParser, normalize_spelling_cached
from tsa_desktop.io.sources import MAX_IMPORTED_ANNOTATORS, MAX_LABEL_SPELLINGS, open_sources
from tsa_desktop.io.tables import Table
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.text.label_aliases import (
    NO_VOTE,
    interpret_spellings,
    is_missing_value_marker,
    is_number,
    normalize_spelling,
    sort_spellings,
)


@dataclass
class ImportPlan:
    """A table's parser, with the label spellings found in the table for each task.

    `first_rows` gives the row where each (task, spelling) first occurs, and `interpretations` the
    label that it maps to. Spellings are normalized, except in `raw_spelling_counts`.
    """

    parser: RowParser
    spelling_counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    first_rows: dict[tuple[str, str], int] = field(default_factory=dict)
    raw_spelling_counts: dict[str, Counter[str]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    interpretations: dict[str, dict[str, LabelSpelling]] = field(default_factory=dict)

    def get_label(self, task_name: str, raw_spelling: str) -> str | None:
        """Return the label of the task `task_name` that `raw_spelling` maps to."""
        return self.interpretations[task_name][normalize_spelling_cached(raw_spelling)].label


def find_raw_spellings(plans: Iterable[ImportPlan], task_name: str) -> dict[str, str]:
    """Map each normalized spelling for `task_name` to its most frequent form in the files."""
    counts: Counter[str] = Counter()
    for plan in plans:
        counts.update(plan.raw_spelling_counts.get(task_name, {}))
    return {
        normalize_spelling(raw_spelling): raw_spelling
        for raw_spelling, _ in reversed(counts.most_common())
    }


def build_import_plans(
    tables: Sequence[Table], options: ImportOptions, tasks: Iterable[Task], progress: Progress
) -> tuple[list[ImportPlan], dict[str, Task]]:
    """Return a plan for each of `tables`, and the tasks that their labels belong to, by name.

    A task with id 0 does not exist yet.
    """
    for requested_name in get_requested_label_columns(options):
        if not any(find_column(table, requested_name) for table in tables):
            raise build_missing_column_error(tables[0], requested_name)
    plans = [ImportPlan(_create_row_parser(table, options, progress)) for table in tables]
    if not any(plan.parser.columns.labels for plan in plans):
        if options.annotator or options.voter or options.mapping or options.machine_labels:
            raise InvalidArgumentError(
                f"Name the label column with --label: one of {format_column_names(tables[0])}."
            )
        return plans, {}
    progress.start_stage("Checking the labels", sum(table.source.size for table in tables))
    for plan in plans:
        _count_spellings(plan, progress)
    mapping = {
        str(spelling): str(label or "") for spelling, label in (options.mapping or {}).items()
    }
    existing_tasks = {task.name: task for task in tasks}
    used_tasks = {
        name: existing_tasks.get(name) or _create_task_from_labels(name, plans, mapping)
        for name in dict.fromkeys(name for plan in plans for name in plan.spelling_counts)
    }
    for plan in plans:
        # Only a native export of votes has a task column, and there every row has a label.
        may_have_missing_values = plan.parser.columns.task is None
        plan.interpretations = {
            name: interpret_spellings(
                counts, used_tasks[name], mapping, may_have_missing_values=may_have_missing_values
            )
            for name, counts in plan.spelling_counts.items()
        }
    return plans, used_tasks


def drop_unrelated_labels(
    plans: list[ImportPlan], options: ImportOptions, progress: Progress
) -> list[ImportPlan]:
    """Re-plan without label columns if they were not requested and no value is a label of the task.

    Those columns are then imported as ordinary fields.
    """
    spellings = [
        spelling
        for plan in plans
        for interpretations in plan.interpretations.values()
        for spelling in interpretations.values()
    ]
    if options.label is not None or not spellings or any(spelling.label for spelling in spellings):
        return plans
    unlabelled_options = replace(options, label=())
    plans = [
        ImportPlan(_create_row_parser(plan.parser.table, unlabelled_options, progress))
        for plan in plans
    ]
    listing = ", ".join(sort_spellings({spelling.text for spelling in spellings})[:6])
    plans[0].parser.notes[:] = [
        f"The labels ({listing}) are not {normalize_label_name(options.task)} labels, so they did "
        "not become votes. To make a task of them, import again with --task NAME."
    ]
    return plans


def validate_labels(plan: ImportPlan, tasks: dict[str, Task]) -> None:
    """Raise FileFormatError if the label of any spelling in `plan` is uncertain."""
    for task_name, interpretations in plan.interpretations.items():
        if spellings := [spelling for spelling in interpretations.values() if not spelling.sure]:
            if all(is_number(spelling.text) for spelling in spellings):
                raise _build_numeric_label_error(plan, task_name, spellings)
            raise _build_unknown_label_error(plan, task_name, tasks[task_name], spellings)


def _build_numeric_label_error(
    plan: ImportPlan, task_name: str, spellings: Sequence[LabelSpelling]
) -> FileFormatError:
    """Return the error for numeric `spellings` that fit several scales."""
    location = plan.parser.table.format_location(plan.first_rows[task_name, spellings[0].text])
    numbers = sort_spellings(spelling.text for spelling in spellings)[:12]
    map_options = " ".join(
        _format_map_option(number, plan.interpretations[task_name][number].label)
        for number in numbers
    )
    return FileFormatError(
        f"{location}: the numeric labels {', '.join(numbers)} are ambiguous. Map each to a label, "
        f"such as: {map_options}"
    )


def _build_unknown_label_error(
    plan: ImportPlan, task_name: str, task: Task, spellings: Sequence[LabelSpelling]
) -> FileFormatError:
    """Return the error for the first of `spellings` that is not a number."""
    first_spelling = next(spelling for spelling in spellings if not is_number(spelling.text))
    location = plan.parser.table.format_location(plan.first_rows[task_name, first_spelling.text])
    raw_spellings = find_raw_spellings([plan], task_name)
    cell = raw_spellings[first_spelling.text][:80]
    if is_missing_value_marker(first_spelling.text, plan.interpretations[task_name]):
        return FileFormatError(
            f'{location}: "{cell}" ({format_count(first_spelling.count, "cell")}) may be a label '
            f"or a missing value. Pass {_format_map_option(cell, first_spelling.label)} to read "
            f"it as a label, or {_format_map_option(cell, NO_VOTE)} to record no vote."
        )
    normalized_labels = list(map(normalize_spelling, task.label_names))
    closest_label = next(iter(get_close_matches(first_spelling.text, normalized_labels, 1)), None)
    message = (
        f'{location}: "{cell}" is not a {task_name} label ({", ".join(task.label_names)}). '
        f"Correct it, or pass {_format_map_option(cell, closest_label)}. With nothing after the "
        "=, such rows get no vote. Labels that answer another question need their own --task."
    )
    if other_cells := [
        f'"{raw_spellings[spelling.text][:40]}"'
        for spelling in spellings[:8]
        if spelling is not first_spelling
    ]:
        message += f" Other unknown values: {', '.join(other_cells)}."
    return FileFormatError(message)


def _format_map_option(spelling: str, label: str | None) -> str:
    pair = f"{spelling}={'LABEL' if label is None else label}"
    return f"--map {pair}" if re.fullmatch(r"[\w=+./-]+", pair) else f'--map "{pair}"'


def _create_row_parser(table: Table, options: ImportOptions, progress: Progress) -> RowParser:
    """Return a parser for `table`, with notes on the columns that were detected or ignored."""
    columns = select_columns(table, options)
    if columns.text is None and not (columns.id and columns.labels):
        raise FileFormatError(
            f"{table.name} has no column that looks like the tweets' text. "
            f"Name it with --text: one of {format_column_names(table)}."
        )
    parser = RowParser(table, columns, options, progress)
    parser.notes += [
        *table.notes,
        *_iter_detection_notes(table, columns, options),
        *_iter_label_notes(table, columns, options),
    ]
    return parser


def _iter_detection_notes(
    table: Table, columns: ColumnMapping, options: ImportOptions
) -> Iterator[str]:
    """Yield a note for each detected column or encoding that may be wrong."""
    is_text_detected = options.text is None and len(table.header) > 1
    if (
        is_text_detected
        and columns.text
        and column_names.normalize_column_name(columns.text) not in column_names.TEXT_COLUMNS
    ):
        yield f'{table.name}: the text was taken from "{columns.text}".'
    if len(table.header) == 1 and not table.has_header and table.source.suffix in (".csv", ".tsv"):
        yield f"{table.name} has no header or separator, so each row was read as a tweet."
    if options.date is None and columns.date is None:
        date_columns = [
            name
            for name in table.header
            if column_names.normalize_column_name(name) in column_names.DATE_COLUMNS
        ]
        if date_columns:
            yield f'{table.name}: "{date_columns[0]}" holds no dates that could be read.'
    if table.encoding == "windows-1252" and not options.encoding:
        yield (
            f"{table.name} is not UTF-8 and was read as Western European. If letters look wrong, "
            "undo the import and name the encoding."
        )
    if options.annotator is None and columns.annotator and not table.default_columns.annotator:
        yield f'The annotator of each vote was read from "{columns.annotator}".'


def _iter_label_notes(
    table: Table, columns: ColumnMapping, options: ImportOptions
) -> Iterator[str]:
    """Yield a note if `table` lacks the requested labels, or has labels that become no votes."""
    if columns.labels:
        if unused_questions := [
            name for name in table.default_columns.labels if name not in columns.labels
        ]:
            yield (
                f"The answers to {', '.join(unused_questions)} did not become votes. Import again "
                "with --label and --task for each."
            )
    elif get_requested_label_columns(options):
        yield f"{table.name} has none of the label columns."
    elif column_names.is_native_export(table.header) and any(
        map(column_names.is_result_column, table.header)
    ):
        yield "The export's scores, gold labels and predictions were not imported."
    elif options.label is None and (
        label_like_columns := table.default_columns.labels or detect_label_columns(table, columns)
    ):
        yield (
            f'"{label_like_columns[0]}" looks like labels and was kept as a field only. To count '
            f'it as votes, import again with --label "{label_like_columns[0]}", and add '
            "--machine-labels if a program made it."
        )


def _count_spellings(plan: ImportPlan, progress: Progress) -> None:
    """Scan the table of `plan`, and record the count and first row of each label spelling."""
    parser, table = plan.parser, plan.parser.table
    annotator_names, reported_bytes = set(), 0
    for index, row in enumerate(parser.iter_raw_rows() if parser.columns.labels else ()):
        if not isinstance(row, tuple):
            continue
        for task_name, annotator_name, raw_spelling in parser.extract_votes(row[1]):
            spelling = normalize_spelling_cached(raw_spelling)
            annotator_names.add(annotator_name)
            plan.raw_spelling_counts[task_name][raw_spelling] += 1
            plan.spelling_counts[task_name][spelling] += 1
            plan.first_rows.setdefault((task_name, spelling), row[0])
        if len(plan.first_rows) > MAX_LABEL_SPELLINGS:
            raise FileFormatError(
                f"{table.name}: {', '.join(parser.columns.labels)} has more than "
                f"{MAX_LABEL_SPELLINGS} different values, so they are not labels. Choose another "
                "column."
            )
        if len(annotator_names) > MAX_IMPORTED_ANNOTATORS:
            raise FileFormatError(
                f'{table.name}: "{parser.columns.annotator}" names more than '
                f"{MAX_IMPORTED_ANNOTATORS:,} annotators. Choose another column."
            )
        if index % 500 == 0:
            byte_offset = max(table.estimate_byte_offset(row[0]), reported_bytes)
            progress.advance(byte_offset - reported_bytes)
            reported_bytes = byte_offset
    progress.advance(max(table.source.size - reported_bytes, 0))


def _create_task_from_labels(
    name: str, plans: Sequence[ImportPlan], mapping: dict[str, str]
) -> Task:
    mapped_spellings = set(map(normalize_spelling, mapping))
    raw_spellings = find_raw_spellings(plans, name)
    spellings = {
        text: raw_spelling
        for text, raw_spelling in raw_spellings.items()
        if text not in mapped_spellings
    }
    spellings |= {normalize_spelling(label): label for label in mapping.values() if label.strip()}
    labels = [spellings[text] for text in sort_spellings(spellings)]
    if not MIN_LABELS <= len(labels) <= MAX_LABELS:
        raise FileFormatError(
            f'The new task "{name}" would have {len(labels)} labels ({", ".join(labels[:6])}), and '
            f"a task has {MIN_LABELS} to {MAX_LABELS}. Check the label column and the task's name."
        )
    return build_task(name, labels)


def read_labelled_texts(
    path: Path, task: Task, options: ImportOptions, progress: Progress = NULL_PROGRESS
) -> list[tuple[str, str]]:
    """Return the (text, label) pairs for `task` in the file `path`, without importing it.

    A tweet with several votes gets their majority label, and is omitted if there is none.
    """
    options = replace(options, task=task.name, label=options.label or None, date="", author="")
    vote_counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    with open_sources([path]) as (sources, _):
        tables = [table for source in sources for table in read_tables(source, options)]
        options = replace(options, label=options.label or _detect_label_column(tables[0], options))
        plans, tasks = build_import_plans(tables, options, [task], progress)
        for plan in plans:
            validate_labels(plan, tasks)
            for row in plan.parser.parse_rows():
                progress.raise_if_cancelled()
                if not isinstance(row, RowProblem) and row.text:
                    for task_name, _, spelling in row.votes:
                        if task_name == task.name and (
                            label := plan.get_label(task_name, spelling)
                        ):
                            vote_counts[row.id, row.text][label] += 1
    majority_labels = (
        (text, find_majority_label(counts, 1)) for (_, text), counts in vote_counts.items()
    )
    if pairs := [(text, label) for text, label in majority_labels if label]:
        return pairs
    raise FileFormatError(
        f"{path.name} has no tweet with a {task.name} label. Check the label column."
    )


def _detect_label_column(table: Table, options: ImportOptions) -> str:
    columns = select_columns(table, options)
    columns_by_name = {column_names.normalize_column_name(name): name for name in table.header}
    default_names = map(
        column_names.normalize_column_name, (f"{options.task}_gold", options.task, "label")
    )
    name_matches = [columns_by_name[name] for name in default_names if name in columns_by_name]
    candidates = columns.labels or name_matches[:1] or detect_label_columns(table, columns)
    if len(candidates) != 1:
        raise FileFormatError(
            f"{table.name} has no single column that looks like labels. "
            f"Name it with --label: one of {format_column_names(table)}."
        )
    return candidates[0]
