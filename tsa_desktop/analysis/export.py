"""Write output files, and export tables as LaTeX or in a data format."""

import re
from contextlib import AbstractContextManager
from pathlib import Path

from tsa_desktop.domain.comparisons import (
    DataTable,
    MetricEstimate,
    TableValue,
    format_metric_cell,
)
from tsa_desktop.io.overwrite_guard import check_output_path
from tsa_desktop.io.writers import Cell, write_table
from tsa_desktop.store.files import write_file_atomically

LATEX_SUFFIX = ".tex"
_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "–": "--",
} | {character: f"\\{character}" for character in "&%$#_{}"}


def write_output_atomically(path: Path) -> AbstractContextManager[Path]:
    """Check that `path` may be overwritten, and return a context manager for a temporary path.

    The temporary file is renamed to `path` if the block succeeds.
    """
    check_output_path(path)
    return write_file_atomically(path)


def save_table(table: DataTable, caption: str, path: Path) -> None:
    """Save `table` as LaTeX or in a data format, depending on the suffix of `path`.

    Data formats get extra columns for each metric's interval and deviation, and `caption` in a
    "Basis" column.
    """
    if path.suffix.lower() == LATEX_SUFFIX:
        with write_output_atomically(path) as temporary_path:
            temporary_path.write_text(format_latex_table(table, caption), encoding="utf-8")
        return
    header: list[str] = []
    columns: list[list[Cell]] = []
    for column_index, title in enumerate(table.header):
        values = [row[column_index] for row in table.rows]
        estimates = [value if isinstance(value, MetricEstimate) else None for value in values]
        header.append(title)
        columns.append(
            [value.value if isinstance(value, MetricEstimate) else value for value in values]
        )
        for field_name in ("low", "high", "deviation"):
            cells: list[Cell] = [getattr(estimate, field_name, None) for estimate in estimates]
            if any(cell is not None for cell in cells):
                header.append(f"{title}, {field_name}")
                columns.append(cells)
    rows = ((*row, caption) for row in zip(*columns, strict=True))
    write_table(path, [*header, "Basis"], rows, dict.fromkeys(header[1:], float))


def format_latex_table(table: DataTable, caption: str) -> str:
    """Return `table` as a LaTeX table. Only the first metric shows its interval, to fit a page."""
    columns = [
        [row[column_index] for row in table.rows] for column_index in range(len(table.header))
    ]
    interval_column = next(
        (
            index
            for index, column in enumerate(columns)
            if column and isinstance(column[0], MetricEstimate)
        ),
        None,
    )
    alignments = "".join(
        "l" if column and isinstance(column[0], str) else "r" for column in columns
    )

    def format_cell(column_index: int, value: TableValue) -> str:
        show_interval = column_index == interval_column
        title = table.header[column_index]
        text = escape_latex(format_metric_cell(title, value, show_interval=show_interval))
        return text if isinstance(value, str) else re.sub(r"-(?=\d)", "$-$", text)

    body = (
        " & ".join(format_cell(index, value) for index, value in enumerate(row)) + r" \\"
        for row in table.rows
    )
    lines = (
        r"% Needs \usepackage{booktabs,adjustbox}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escape_latex(caption)}}}",
        r"\adjustbox{max width=\textwidth}{%",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        " & ".join(map(escape_latex, table.header)) + r" \\",
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    )
    return "\n".join(lines) + "\n"


def escape_latex(text: str) -> str:
    """Escape `text` so that LaTeX typesets it literally."""
    return replace_unprintable(text).translate(str.maketrans(_LATEX_ESCAPES))


def replace_unprintable(text: str) -> str:
    """Replace each unprintable character in `text`, including line breaks, with a space."""
    return "".join(character if character.isprintable() else " " for character in text)
