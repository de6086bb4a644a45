"""Detect the text, id, date, author, annotator and label columns of a table."""

import re
from collections.abc import Callable, Iterable
from statistics import fmean

from tsa_desktop.domain.errors import InvalidArgumentError, NotFoundError
from tsa_desktop.domain.imports import ColumnMapping, ImportOptions
from tsa_desktop.domain.tasks import MAX_LABELS, load_built_in_tasks, normalize_label_name
from tsa_desktop.io import column_names
from tsa_desktop.io.tables import Table
from tsa_desktop.text.dates import is_date
from tsa_desktop.text.label_aliases import normalize_spelling, resolve_label_alias

SCIENTIFIC_NOTATION_PATTERN = re.compile(r"\d(?:[.,]\d+[eE]\+?|[eE]\+)\d\d")
_NUMBER_OR_URL_PATTERN = re.compile(r"[\d\s.,+-]+|https?://\S+")
_METADATA_COLUMN_PATTERN = re.compile("description|bio|location|name|source|note|error|detail")
_LABEL_COLUMN_PATTERN = re.compile(
    "label|sentiment|annotator|rater|coder|polarity|veracity|verdict"
)


def get_requested_label_columns(options: ImportOptions) -> tuple[str, ...]:
    """Return `options.label` as a tuple of column names."""
    if not options.label:
        return ()
    if isinstance(options.label, list | tuple):
        return tuple(map(str, options.label))
    return (str(options.label),)


def find_column(table: Table, requested_name: str) -> str | None:
    """Return the column of `table` that `requested_name` refers to, or None.

    Tries the exact name, the casefolded name, the normalized name, then a 1-based column number.
    """

    def match_name(header: Iterable[str]) -> str | None:
        for normalize in (str, str.casefold, column_names.normalize_column_name):
            for name in header:
                if normalize(name) == normalize(requested_name) != "":
                    return name
        return None

    if column := match_name(table.header):
        return column
    if requested_name.isdecimal() and 1 <= int(requested_name) <= len(table.header):
        return table.header[int(requested_name) - 1]
    if table.is_sparse:
        return match_name(
            {name for row in table.iter_rows() if isinstance(row, tuple) for name in row[1]}
        )
    return None


def build_missing_column_error(table: Table, requested_name: str) -> NotFoundError:
    """Return an error that names `requested_name` and lists the columns of `table`."""
    return NotFoundError(
        f'{table.name} has no column "{requested_name}". Use one of: {format_column_names(table)}.'
    )


def format_column_names(table: Table) -> str:
    """Return the first 30 column names of `table`, for an error message."""
    listing = ", ".join(name[:40] for name in table.header[:30])
    return f"{listing}, …" if len(table.header) > 30 else listing


def select_columns(table: Table, options: ImportOptions) -> ColumnMapping:
    """Return the column for each role: the one named in `options`, or else a detected one.

    Label columns that `table` lacks are omitted, since another file may have them.
    """
    label_matches = (find_column(table, name) for name in get_requested_label_columns(options))
    labels = tuple(dict.fromkeys(name for name in label_matches if name))
    if options.label is None:
        labels = _get_default_label_columns(table, options)
    requested_names = (options.text, options.id, options.date, options.author, options.annotator)
    used_columns = {*labels, *(find_column(table, str(name)) for name in requested_names if name)}

    def select_column(
        requested_name: str | None, detect_column: Callable[[Table, list[str]], str | None]
    ) -> str | None:
        if requested_name is None:
            name = detect_column(table, [name for name in table.header if name not in used_columns])
        elif not requested_name:
            name = None
        elif not (name := find_column(table, str(requested_name))):
            raise build_missing_column_error(table, requested_name)
        used_columns.add(name)
        return name

    may_have_annotator_column = len(labels) == 1 and not options.voter
    annotator = select_column(
        options.annotator,
        _detect_annotator_column if may_have_annotator_column else lambda *_: None,
    )
    if annotator and len(labels) > 1:
        raise InvalidArgumentError(
            f'With the annotators named in "{annotator}", choose one label column, not '
            f"{len(labels)}. Import each question on its own, with its task."
        )
    has_task_column = labels == ("label",) and column_names.is_votes_export(table.header)
    return ColumnMapping(
        text=select_column(options.text, _detect_text_column),
        id=select_column(options.id, _detect_id_column),
        date=select_column(options.date, _detect_date_column),
        author=select_column(options.author, _detect_author_column),
        labels=labels,
        annotator=annotator if labels else None,
        task="task" if has_task_column else None,
    )


def detect_label_columns(table: Table, columns: ColumnMapping) -> tuple[str, ...]:
    """Return the columns that look like labels but have no role in `columns`."""
    tasks = load_built_in_tasks()

    def is_label_like(name: str) -> bool:
        values = set(map(normalize_spelling, table.get_sample_values(name)))
        if (
            not 0 < len(values) <= MAX_LABELS
            or column_names.normalize_column_name(name) in column_names.ANNOTATOR_COLUMNS
        ):
            return False
        has_known_labels = any(
            all(resolve_label_alias(value, task) for value in values) for task in tasks
        )
        return bool(_LABEL_COLUMN_PATTERN.search(name.lower())) or (
            has_known_labels and not values <= {"true", "false"}
        )

    used_columns = {columns.text, columns.id, columns.date, columns.author, *columns.labels}
    is_native = column_names.is_native_export(table.header)
    unused_columns = (name for name in table.header if name not in used_columns)
    return tuple(
        name
        for name in unused_columns
        if not (is_native and column_names.is_result_column(name)) and is_label_like(name)
    )


def _get_default_label_columns(table: Table, options: ImportOptions) -> tuple[str, ...]:
    """Return the label columns to import by default: those that the format marks as human votes."""
    if column_names.is_votes_export(table.header):
        return ("label",)
    questions = table.default_columns.labels
    if len(questions) < 2:
        return questions
    return tuple(
        name
        for name in questions
        if normalize_label_name(name) == normalize_label_name(options.task)
    )[:1]


def _match_known_names(known_names: Iterable[str], unused_columns: list[str]) -> list[str]:
    normalized_columns = [
        (column_names.normalize_column_name(name), name) for name in unused_columns
    ]
    return [
        name
        for known_name in known_names
        for normalized_name, name in normalized_columns
        if normalized_name == known_name
    ]


def _is_true_for_most(predicate: Callable[[str], object], values: list[str]) -> bool:
    return sum(map(bool, map(predicate, values))) > len(values) / 2


def _match_native_column(table: Table, name: str, unused_columns: list[str]) -> list[str]:
    """Return `[name]` for a native export, whose own columns take priority over imported fields."""
    return [name] if name in unused_columns and column_names.is_native_export(table.header) else []


def _select_named_column(
    table: Table, native_name: str, known_names: Iterable[str], unused_columns: list[str]
) -> str | None:
    """Return the best column by name, preferring one that has values in the sample."""
    matches = _match_native_column(table, native_name, unused_columns)
    matches = matches or _match_known_names(known_names, unused_columns)
    non_empty_matches = (name for name in matches if table.get_sample_values(name))
    return next(non_empty_matches, next(iter(matches), None))


def _detect_text_column(table: Table, unused_columns: list[str]) -> str | None:
    """Return the text column by its name, or else the column with by far the most words."""
    if _match_native_column(table, "text", unused_columns):
        return "text"
    name_matches = _match_known_names(column_names.TEXT_COLUMNS, unused_columns)
    non_empty_matches = [name for name in name_matches if table.get_sample_values(name)]
    for name in non_empty_matches:
        if not _is_true_for_most(_NUMBER_OR_URL_PATTERN.fullmatch, table.get_sample_values(name)):
            return name
    if len(table.header) == 1 and not table.has_header:
        return next(iter(unused_columns), None)
    mean_word_counts = {
        name: fmean(len(value.split()) for value in values)
        for name in unused_columns
        if (values := table.get_sample_values(name))
        and not _METADATA_COLUMN_PATTERN.search(name.lower())
        and not _is_true_for_most(is_date, values)
    }
    highest, second_highest, *_ = *sorted(mean_word_counts.values(), reverse=True), 0, 0
    if highest >= (3 if table.has_header else 1.5) and highest >= 1.5 * second_highest:
        return max(mean_word_counts, key=lambda name: mean_word_counts[name])
    return next(iter(non_empty_matches or name_matches), None)


def _detect_id_column(table: Table, unused_columns: list[str]) -> str | None:
    """Return the id column by its name, or by its values if `table` has no header.

    Any column may hold long ids. Only the first may hold short ones, which must be almost unique
    and must not be the numeric labels 0, 1, 2 and 4.
    """
    if table.has_header:
        return _select_named_column(table, "id", column_names.ID_COLUMNS, unused_columns)
    for min_length, candidates in (
        (9, unused_columns),
        (1, [column for column in unused_columns if column == table.header[0]]),
    ):
        for name in candidates:
            values = table.get_sample_values(name)
            if _is_true_for_most(SCIENTIFIC_NOTATION_PATTERN.fullmatch, values):
                return name
            numeric_values = [
                value for value in values if value.isdigit() and len(value) >= min_length
            ]
            min_distinct_share = 0.5 if min_length > 1 else 0.95
            is_distinct = len(set(numeric_values)) >= min_distinct_share * len(values)
            if (
                values
                and is_distinct
                and (min_length > 1 or set(numeric_values) - {"0", "1", "2", "4"})
            ):
                return name
    return None


def _detect_date_column(table: Table, unused_columns: list[str]) -> str | None:
    """Return the column that mostly holds dates. With a header, it also needs a known name."""
    if native_matches := _match_native_column(table, "created_at", unused_columns):
        return native_matches[0]
    if not table.has_header:
        non_numeric_columns = (
            name
            for name in unused_columns
            if not _is_true_for_most(str.isdigit, table.get_sample_values(name))
        )
        return next(
            (
                name
                for name in non_numeric_columns
                if _is_true_for_most(is_date, table.get_sample_values(name))
            ),
            None,
        )
    name_matches = _match_known_names(column_names.DATE_COLUMNS, unused_columns)
    date_columns = (
        name for name in name_matches if _is_true_for_most(is_date, table.get_sample_values(name))
    )
    return next(
        date_columns,
        next((name for name in name_matches if not table.get_sample_values(name)), None),
    )


def _detect_author_column(table: Table, unused_columns: list[str]) -> str | None:
    return _select_named_column(table, "author", column_names.AUTHOR_COLUMNS, unused_columns)


def _detect_annotator_column(table: Table, unused_columns: list[str]) -> str | None:
    if table.default_columns.annotator:
        return table.default_columns.annotator
    return next(
        (
            name
            for name in _match_known_names(column_names.ANNOTATOR_COLUMNS, unused_columns)
            if table.get_sample_values(name)
        ),
        None,
    )
