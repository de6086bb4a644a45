"""Convert JSON and Parquet records to table rows.

To support another JSON schema, write a module that detects and parses its records, and add an entry
to RECORD_ADAPTERS.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from tsa_desktop.domain.errors import FileFormatError
from tsa_desktop.domain.imports import ColumnMapping, ImportOptions, RowProblem
from tsa_desktop.io import column_names, sources
from tsa_desktop.io.readers import labelling_tools, twitter
from tsa_desktop.io.readers.json import (
    NumberedValues,
    is_json_lines,
    read_json_document,
    read_json_lines,
)
from tsa_desktop.io.readers.labelling_tools import ANNOTATOR_FIELD, Annotation
from tsa_desktop.io.readers.nested import JsonObject, flatten_record, list_objects
from tsa_desktop.io.sources import Source
from tsa_desktop.io.tables import SAMPLE_ROWS, RowIterator, Table

_TEXT_COLUMN_SET = frozenset(column_names.TEXT_COLUMNS)


@dataclass(frozen=True)
class RecordAdapter:
    """A JSON schema that needs more than generic flattening.

    `parse_record` is called for each record that `detect_schema` accepts. A platform's adapter
    yields one dict per post, with at least "id", "text", "created_at" and "author". A labelling
    tool's adapter yields one Annotation per annotator instead.

    The last two fields apply to labelling tools. With `has_file_per_annotator`, the file stem names
    the annotator. Unless `allows_repeats`, records with the same text and no id are one tweet.
    """

    name: str
    detect_schema: Callable[[JsonObject], bool]
    parse_record: Callable[[JsonObject], Iterable[JsonObject | Annotation]]
    has_file_per_annotator: bool = False
    allows_repeats: bool = True


# In detection order: the first adapter that accepts a record parses it.
RECORD_ADAPTERS = (
    RecordAdapter(
        "Label Studio",
        labelling_tools.is_label_studio_task,
        labelling_tools.parse_label_studio_task,
    ),
    RecordAdapter(
        "Prodigy",
        labelling_tools.is_prodigy_task,
        labelling_tools.parse_prodigy_task,
        allows_repeats=False,
    ),
    RecordAdapter(
        "doccano",
        labelling_tools.is_doccano_example,
        labelling_tools.parse_doccano_example,
        has_file_per_annotator=True,
    ),
    RecordAdapter("Twitter API v2 response", twitter.is_v2_response, twitter.parse_v2_response),
    RecordAdapter("Twitter archive", twitter.is_archive_entry, twitter.parse_archive_entry),
    RecordAdapter("snscrape", twitter.is_snscrape_tweet, twitter.parse_snscrape_tweet),
    RecordAdapter("Twitter API v1.1", twitter.is_v1_tweet, twitter.parse_v1_tweet),
    RecordAdapter("Twitter API v2", twitter.is_v2_tweet, twitter.parse_v2_tweet),
)


def read_json(source: Source, options: ImportOptions) -> list[Table]:
    """Return the JSON or JSON Lines file `source` as one table."""
    encoding = source.detect_encoding(options.encoding)
    if is_json_lines(source, encoding):
        table = build_record_table(source, lambda: read_json_lines(source, encoding), "line")
    else:
        table = build_record_table(source, lambda: read_json_document(source, encoding), "record")
    table.encoding = encoding
    return [table]


def build_record_table(
    source: Source, read_values: Callable[[], NumberedValues], unit: str
) -> Table:
    """Return a table of the JSON or Parquet records that `read_values` yields.

    `unit` is the word for a record's position in messages, such as "line".
    """
    converter = _RecordConverter(source, unit)
    table = Table(
        source, source.name, (), lambda: converter.iter_rows(read_values()), unit, is_sparse=True
    )
    header = dict.fromkeys(name for cells in table.sample for name in cells)
    if not header:
        for row in islice(table.iter_rows(), 1):
            if isinstance(row, RowProblem):
                raise FileFormatError(
                    f"{source.name} holds no tweets: its first {unit} {row.reason}. Choose a file "
                    "with tweets in it."
                )
        raise sources.build_empty_file_error(source.name)
    if converter.labelling_tool:
        # The first annotation may occur after the sampled rows.
        header |= dict.fromkeys(
            name for row in table.iter_rows() if isinstance(row, tuple) for name in row[1]
        )
        annotator = ANNOTATOR_FIELD if ANNOTATOR_FIELD in header else None
        table.default_columns = ColumnMapping(
            labels=tuple(converter.questions), annotator=annotator
        )
        if converter.labelling_tool.has_file_per_annotator:
            table.default_annotator = source.stem
        table.allows_repeats = converter.labelling_tool.allows_repeats
    table.header = tuple(header)
    return table


class _RecordConverter:
    """Converts records to rows, and tracks the labelling tool that wrote them and its questions."""

    def __init__(self, source: Source, unit: str) -> None:
        self.labelling_tool: RecordAdapter | None = None
        self.questions: dict[str, None] = {}
        self._source_name = source.name
        self._unit = unit
        self._long_texts = twitter.read_long_texts(source)

    def iter_rows(self, values: NumberedValues) -> RowIterator:
        """Yield the rows in `values`. A first value that lists column names is a header."""
        header: list[str] = []
        for entry in values:
            if isinstance(entry, RowProblem):
                yield entry
                continue
            number, value = entry
            if isinstance(value, list):
                if number == 1 and any(column_names.is_known_column(str(cell)) for cell in value):
                    header = list(map(str, value))
                    continue
                if len(value) == len(header):
                    value = dict(zip(header, value, strict=True))
            try:
                for record in self._unwrap_value(value):
                    yield from self._convert_record(number, record)
            except RecursionError:
                raise sources.build_nesting_error(self._format_location(number)) from None

    def _unwrap_value(self, value: object) -> Iterator[object]:
        if not isinstance(value, dict):
            yield {"text": value} if isinstance(value, str) else value
        elif next(iter(value), None) == "id" and column_names.is_native_export(list(value)):
            yield value
        elif adapter := _find_adapter(value):
            for record in adapter.parse_record(value):
                if isinstance(record, Annotation):
                    self.labelling_tool = adapter
                elif self._long_texts:
                    twitter.restore_long_text(record, self._long_texts)
                yield record
        elif twitter.is_stream_notice(value):
            # A warning has a "message", and would otherwise be unwrapped as a tweet.
            return
        elif (children := _unwrap_container(value)) is not None:
            for child in children:
                yield from self._unwrap_value(child)
        else:
            yield value

    def _convert_record(self, number: int, record: object) -> RowIterator:
        if isinstance(record, Annotation):
            self.questions |= dict.fromkeys(record.choices)
            single_choices = {
                question: "" if len(labels) > 1 else labels
                for question, labels in record.choices.items()
            }
            if any(len(labels) > 1 for labels in record.choices.values()):
                reason = "has several labels for one question, and so no vote"
                content = json.dumps({**record.tweet, **record.choices}, default=str)
                yield RowProblem(self._source_name, number, reason, content, kept=True)
            record = {**record.tweet, **dict.fromkeys(self.questions, ""), **single_choices}
        if not isinstance(record, dict):
            content = json.dumps(record, default=str)
            yield RowProblem(self._source_name, number, "is not a tweet", content)
            return
        cells = flatten_record(record)
        if len(cells) > sources.MAX_COLUMNS:
            raise sources.build_column_count_error(self._format_location(number))
        yield number, cells

    def _format_location(self, number: int) -> str:
        return f"{self._source_name}, {self._unit} {number:,}"


def _find_adapter(record: JsonObject) -> RecordAdapter | None:
    for adapter in RECORD_ADAPTERS:
        if adapter.detect_schema(record):
            return adapter
    return None


def _has_text_field(record: JsonObject) -> bool:
    return "text" in record or not _TEXT_COLUMN_SET.isdisjoint(
        map(column_names.normalize_column_name, record)
    )


def _unwrap_container(record: JsonObject) -> list[object] | None:
    """Return the records that `record` wraps, as pandas and many scripts do, or None."""
    if isinstance(record.get("text"), str):
        return None
    containers = {key: value for key, value in record.items() if isinstance(value, dict | list)}
    if not containers or any(
        isinstance(value, str) and column_names.normalize_column_name(key) in _TEXT_COLUMN_SET
        for key, value in record.items()
    ):
        return None
    if isinstance(header := record.get("columns"), list) and isinstance(record.get("data"), list):
        rows = (row for row in record["data"] if isinstance(row, list))
        return [dict(zip(map(str, header), row, strict=False)) for row in rows]
    record_lists = [
        value
        for value in containers.values()
        if isinstance(value, list) and any(map(_has_text_field, list_objects(value[:SAMPLE_ROWS])))
    ]
    if record_lists:
        return [child for value in record_lists for child in value]
    if len(containers) < len(record):
        return None
    if not _has_text_field(record):
        keyed_records = list_objects(list(containers.values()))
        if len(keyed_records) < len(record) or not all(map(_has_text_field, keyed_records)):
            return None
        return [{"id": key, **child} if key.isdigit() else child for key, child in record.items()]
    if len(record) == 1 and _has_text_field(
        only_child := next(iter(list_objects(*containers.values())), {})
    ):
        return [only_child]
    records_by_index: dict[object, JsonObject] = defaultdict(dict)
    for name, column in containers.items():
        for key, cell in column.items() if isinstance(column, dict) else enumerate(column):
            if not str(key).isdigit():
                return None
            records_by_index[key][name] = cell
    return list(records_by_index.values())
