"""Read and write Excel packets: a tweet sheet, a guidelines sheet and hidden metadata."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import ceil
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from tsa_desktop.domain.errors import FileFormatError, TsaError
from tsa_desktop.domain.rounds import PacketMetadata
from tsa_desktop.domain.serialization import from_json, to_json
from tsa_desktop.domain.tasks import Task, capitalize_first
from tsa_desktop.domain.tweets import Tweet
from tsa_desktop.domain.votes import EntryKind
from tsa_desktop.io.readers.excel import read_all_sheets
from tsa_desktop.io.sources import CORRUPT_ARCHIVE_ERRORS
from tsa_desktop.io.workbook_checks import PACKET_METADATA_SHEET
from tsa_desktop.io.writers import create_workbook

NON_VOTE_CHOICES = {"(skip)": EntryKind.SKIP, "(off topic)": EntryKind.OFF_TOPIC}
_ID_HEADING = "Tweet id"
_TEXT_HEADING = "Tweet"
_NOTE_HEADING = "Note for the lead"
_MAX_CELL_LENGTH = 32_000
_TEXT_COLUMN_WIDTH = 80
_FIELD_COLUMN_WIDTH = 28
_GUIDELINES_COLUMN_WIDTH = 110
_LINE_HEIGHT = 15
_MAX_ROW_HEIGHT = 409
_MODIFIED_TIME_PATTERN = re.compile(rb"modified[^>]*>\s*(\d{4}-[^<\s]+)")
_EMPHASIS_PATTERN = re.compile(r"(\*\*?)(?=\S)(.+?)\1")
_INSTRUCTIONS = (
    "Choose a label for each tweet from the list in its row, then save this file and send it "
    "back. You can send it half done and again later, and you can sort and filter the rows. "
    "Choose (off topic) for a tweet that is off topic or unreadable, and (skip) to pass or to "
    "take back a label that you have sent. To flag a tweet, write a note beside it. Leave the ids "
    "and the tweets as they are."
)


@dataclass(frozen=True)
class PracticeExample:
    """A ruled practice tweet, listed on the guidelines sheet."""

    text: str
    task: str
    label: str
    note: str


@dataclass(frozen=True)
class ExcelPacketRow:
    """One tweet's row. `answers` has one cell per question, which is empty if unanswered."""

    number: int
    id: str
    text: str
    answers: tuple[str, ...]
    note: str


@dataclass(frozen=True)
class ExcelPacket:
    """The contents of a returned workbook. `saved_at` is its modification time in UTC, if known."""

    metadata: PacketMetadata
    saved_at: str | None
    rows: tuple[ExcelPacketRow, ...]


def write_excel_packet(
    path: Path,
    metadata: PacketMetadata,
    tasks: Sequence[Task],
    tweets: Sequence[Tweet],
    examples: Sequence[PracticeExample],
) -> None:
    """Write an Excel packet to `path`, with one row per tweet and a drop-down list per task.

    All cells are text, so that Excel neither rounds an id nor evaluates a tweet as a formula.
    """
    with create_workbook(path) as workbook:
        _write_tweets_sheet(workbook, tasks, tweets)
        _write_guidelines_sheet(workbook, metadata, tasks, examples)
        _write_metadata_sheet(workbook, metadata, tasks)


def _add_text_format(workbook: Any, **properties: object) -> Any:
    return workbook.add_format(
        {"num_format": "@", "text_wrap": True, "valign": "top", **properties}
    )


def _write_text_cell(sheet: Any, row: int, column: int, text: str, cell_format: Any = None) -> None:
    sheet.write_string(row, column, text[:_MAX_CELL_LENGTH], cell_format)


def _estimate_row_height(text: str, column_width: int) -> int:
    """Estimate the height of wrapped `text`. Excel does not auto-fit rows in generated files."""
    line_count = sum(ceil(max(len(line), 1) / column_width) for line in text.split("\n"))
    return min(line_count * _LINE_HEIGHT + 6, _MAX_ROW_HEIGHT)


def _write_tweets_sheet(workbook: Any, tasks: Sequence[Task], tweets: Sequence[Tweet]) -> None:
    from xlsxwriter.utility import xl_range_abs

    sheet = workbook.add_worksheet("Tweets")
    text_format = _add_text_format(workbook)
    muted_format = _add_text_format(workbook, font_color="#6b7480")
    input_format = _add_text_format(workbook, bg_color="#fff9e5", border=1, border_color="#d9d9d9")
    field_names = list(dict.fromkeys(name for tweet in tweets for name in tweet.fields))
    has_authors = any(tweet.author for tweet in tweets)
    columns = [
        (_ID_HEADING, 21, muted_format),
        *([("Author", 18, muted_format)] if has_authors else []),
        (_TEXT_HEADING, _TEXT_COLUMN_WIDTH, text_format),
        *((f"{name}:", _FIELD_COLUMN_WIDTH, text_format) for name in field_names),
        *((_format_label_heading(task.name), 20, input_format) for task in tasks),
        (_NOTE_HEADING, 30, input_format),
    ]
    header_format = _add_text_format(workbook, bold=True, font_color="#ffffff", bg_color="#2670b8")
    for column, (heading, width, _) in enumerate(columns):
        sheet.set_column(column, column, width)
        _write_text_cell(sheet, 0, column, heading, header_format)
    for row, tweet in enumerate(tweets, 1):
        field_values = [tweet.fields.get(name, "") for name in field_names]
        author_cells = [tweet.author or ""] if has_authors else []
        cells = [tweet.id, *author_cells, tweet.text, *field_values]
        text_height = _estimate_row_height(tweet.text, _TEXT_COLUMN_WIDTH)
        field_heights = [_estimate_row_height(value, _FIELD_COLUMN_WIDTH) for value in field_values]
        sheet.set_row(row, max([text_height, *field_heights]))
        for column, (_, _, cell_format) in enumerate(columns):
            if column < len(cells) and cells[column]:
                _write_text_cell(sheet, row, column, cells[column], cell_format)
            else:
                sheet.write_blank(row, column, None, cell_format)
    last_row = max(len(tweets), 1)
    for task_index, task in enumerate(tasks):
        column = len(columns) - 1 - len(tasks) + task_index
        choices_range = xl_range_abs(
            0, task_index + 1, len(task.labels) + len(NON_VOTE_CHOICES) - 1, task_index + 1
        )
        validation = {
            "validate": "list",
            "source": f"='{PACKET_METADATA_SHEET}'!{choices_range}",
            "error_message": "Choose a label from the list.",
        }
        sheet.data_validation(1, column, last_row, column, validation)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, last_row, len(columns) - 1)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})


def _write_guidelines_sheet(
    workbook: Any,
    metadata: PacketMetadata,
    tasks: Sequence[Task],
    examples: Sequence[PracticeExample],
) -> None:
    sheet = workbook.add_worksheet("Guidelines")
    sheet.hide_gridlines(2)
    sheet.set_column(0, 0, _GUIDELINES_COLUMN_WIDTH)
    text_format, bold_format = _add_text_format(workbook), _add_text_format(workbook, bold=True)
    lines = [
        f"# {metadata.project_name} · {metadata.round_name} · {metadata.annotator_name}",
        _INSTRUCTIONS,
    ]
    for task in tasks:
        paragraphs = re.sub(r"(?<=\S)\n *(?=[^\s#*|\d-])", " ", task.guidelines)
        lines += ["", f"# {task.title}", *_EMPHASIS_PATTERN.sub(r"\2", paragraphs).splitlines()]
    if examples:
        lines += ["", "# Examples"]
    for example in examples:
        lines += ["", f"“{example.text}”", f"{example.task}: {example.label}. {example.note}"]
    for row, line in enumerate(lines):
        sheet.set_row(row, _estimate_row_height(line, _GUIDELINES_COLUMN_WIDTH) if line else 6)
        _write_text_cell(
            sheet,
            row,
            0,
            re.sub(r"^#+ ", "", line),
            bold_format if re.match("#+ ", line) else text_format,
        )


def _write_metadata_sheet(workbook: Any, metadata: PacketMetadata, tasks: Sequence[Task]) -> None:
    """Write hex-encoded `metadata` to the first column, then one column of choices per task."""
    sheet = workbook.add_worksheet(PACKET_METADATA_SHEET)
    encoded_metadata = to_json(metadata).encode().hex()
    for row, start in enumerate(range(0, len(encoded_metadata), _MAX_CELL_LENGTH)):
        _write_text_cell(sheet, row, 0, encoded_metadata[start : start + _MAX_CELL_LENGTH])
    for column, task in enumerate(tasks, 1):
        for row, choice in enumerate((*task.label_names, *NON_VOTE_CHOICES)):
            _write_text_cell(sheet, row, column, choice)
    sheet.hide()


def read_excel_packet(path: Path) -> ExcelPacket:
    """Read the Excel packet at `path`.

    Columns are located by their headings, so columns, rows and sheets may have been reordered.
    """
    sheets = read_all_sheets(path)
    try:
        metadata_json = bytes.fromhex(
            "".join(row[0] for row in sheets.pop(PACKET_METADATA_SHEET) if row)
        )
        metadata = from_json(PacketMetadata, metadata_json)
    except KeyError, ValueError, TsaError:
        raise FileFormatError(
            f'{path.name} is not a packet, or has lost its hidden sheet "{PACKET_METADATA_SHEET}". '
            "Votes made elsewhere can be imported."
        ) from None
    required_headings = [
        _ID_HEADING,
        _TEXT_HEADING,
        *(_format_label_heading(question.task) for question in metadata.questions),
    ]
    packet_rows = []
    has_header = False
    for rows in sheets.values():
        column_indices = None
        for row_number, row in enumerate(rows, 1):
            cells = [cell.strip() for cell in row]
            indices_by_heading = {
                cell.casefold(): index for index, cell in reversed(list(enumerate(cells)))
            }
            if all(name.casefold() in indices_by_heading for name in required_headings):
                column_indices = [
                    indices_by_heading.get(name.casefold())
                    for name in (*required_headings, _NOTE_HEADING)
                ]
                has_header = True
            elif column_indices:
                tweet_id, text, *answers, note = (
                    cells[index] if index is not None and index < len(cells) else ""
                    for index in column_indices
                )
                packet_rows.append(ExcelPacketRow(row_number, tweet_id, text, tuple(answers), note))
    if not has_header:
        raise FileFormatError(
            f"{path.name} is missing a column heading. It needs all of these: "
            f"{', '.join(required_headings)}."
        )
    return ExcelPacket(metadata, _read_modified_time(path), tuple(packet_rows))


def _read_modified_time(path: Path) -> str | None:
    """Return the modification time in the workbook's properties, or None if it has none.

    Unlike the file's mtime, it survives e-mail and copying.
    """
    try:
        with ZipFile(path) as archive, archive.open("docProps/core.xml") as properties:
            timestamp = _MODIFIED_TIME_PATTERN.findall(properties.read(100_000))[0].decode()
        modified_time = datetime.fromisoformat(timestamp)
        return (
            modified_time.replace(tzinfo=modified_time.tzinfo or UTC)
            .astimezone(UTC)
            .isoformat("T", "seconds")
        )
    except (LookupError, ValueError, OverflowError, *CORRUPT_ARCHIVE_ERRORS):
        return None


def _format_label_heading(task_name: str) -> str:
    return f"{capitalize_first(task_name)} label"
