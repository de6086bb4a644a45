"""The blocks of a report. All text is unescaped, and each output format escapes it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from tsa_desktop.analysis.chart_data import compute_chart_data
from tsa_desktop.analysis.charts.render import build_print_style, render_chart
from tsa_desktop.analysis.query import ScopedQuery
from tsa_desktop.analysis.report.anonymization import ReportMasker, mask_chart_data
from tsa_desktop.domain.charts import NO_CORRECTION, ChartData, EmptyChartError, View
from tsa_desktop.domain.formatting import format_cell

PAGE_WIDTH_INCHES = 7.0


@dataclass(frozen=True)
class ReportOptions:
    """The user's choices for a report. `fields` are the keys of the facets to compare by."""

    title: str
    period: str
    fields: tuple[str, ...]
    keep_names: bool
    include_quotes: bool


@dataclass(frozen=True)
class HeadingBlock:
    """A heading. Level 1 starts a section."""

    text: str
    level: int


@dataclass(frozen=True)
class TextBlock:
    """A paragraph whose `style` is "paragraph", "item" (of a list), "quote" or "note"."""

    text: str
    style: str


@dataclass(frozen=True)
class TableBlock:
    """A captioned table of formatted cells."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    @property
    def numeric_columns(self) -> list[bool]:
        """For each column, whether it contains only numbers and numeric ranges."""
        return [
            all(set(cell.replace(" to ", "")) <= set("0123456789.,%−-+– ") for cell in column)
            for _, *column in zip(self.header, *self.rows, strict=True)
        ]


@dataclass(frozen=True)
class ChartImage:
    """A rendered chart. `title` is shown above it in a figure with several images."""

    title: str
    png: bytes = field(repr=False)
    chart_data: ChartData = field(repr=False)


@dataclass(frozen=True)
class FigureBlock:
    """A captioned grid of chart images."""

    label: str
    caption: str
    images: Sequence[ChartImage]
    column_count: int = 1


Block = HeadingBlock | TextBlock | TableBlock | FigureBlock


@dataclass
class Document:
    """A report under construction.

    All text is masked as it is added. `included_charts` holds the chart data shown so far.
    """

    query: ScopedQuery
    options: ReportOptions
    masker: ReportMasker | None
    blocks: list[Block] = field(default_factory=list)
    included_charts: list[ChartData] = field(default_factory=list)
    _chart_data_cache: dict[tuple[View, bool], ChartData | None] = field(default_factory=dict)

    def mask_report_text(self, text: str) -> str:
        """Mask generated report `text`, unless the report keeps names."""
        return self.masker.mask_report_text(text) if self.masker else text

    def mask_user_input(self, text: str) -> str:
        """Mask `text` that a user typed as a whole, unless the report keeps names."""
        return self.masker.mask_user_input(text) if self.masker else text

    def add_heading(self, text: str, level: int = 1) -> None:
        """Append a heading at `level`."""
        self.blocks.append(HeadingBlock(self.mask_report_text(text), level))

    def add_paragraph(self, *sentences: str | None, style: str = "paragraph") -> None:
        """Append the non-empty `sentences` as one paragraph, if there are any."""
        if text := " ".join(filter(None, sentences)):
            self.blocks.append(TextBlock(self.mask_report_text(text), style))

    def add_table(
        self, caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]
    ) -> None:
        """Append a numbered table, formatting each value in `rows` as text."""
        cells = [[self.mask_report_text(format_cell(value)) for value in row] for row in rows]
        caption = self.mask_report_text(f"Table {self._get_next_number(TableBlock)}. {caption}")
        self.blocks.append(
            TableBlock(caption, [self.mask_report_text(title) for title in header], cells)
        )

    def get_chart_data(self, view: View, *, raw: bool = False) -> ChartData | None:
        """Return the cached data for `view`, uncorrected if `raw`, or None for an empty chart."""
        if (view, raw) not in self._chart_data_cache:
            self._chart_data_cache[view, raw] = self._compute_chart_data(view, raw)
        return self._chart_data_cache[view, raw]

    def _compute_chart_data(self, view: View, raw: bool) -> ChartData | None:
        self.query.progress.advance()
        query = self.query
        if raw:
            query = ScopedQuery(
                query.store, replace(query.scope, correction=NO_CORRECTION), query.progress
            )
        try:
            return compute_chart_data(query, view)
        except EmptyChartError:
            return None

    def add_chart(self, view: View, *, raw: bool = False) -> ChartData | None:
        """Append the chart for `view` unless it is empty, and return its data or None."""
        if chart_data := self.get_chart_data(view, raw=raw):
            self.add_figure(
                f"{chart_data.title}, as raw counts" if raw else chart_data.title,
                chart_data.caption,
                [("", chart_data)],
                column_count=1,
            )
        return chart_data

    def add_figure(
        self, title: str, caption: str, charts: Sequence[tuple[str, ChartData]], column_count: int
    ) -> None:
        """Append a numbered figure of `charts`, the (title, data) pairs, unless there are none."""
        if not charts:
            return
        if self.masker:
            charts = [
                (chart_title, mask_chart_data(chart_data, self.masker.mask_report_text))
                for chart_title, chart_data in charts
            ]
        images = [
            ChartImage(
                self.mask_report_text(chart_title),
                render_chart(
                    chart_data, build_print_style(chart_data, PAGE_WIDTH_INCHES / column_count)
                )[0],
                chart_data,
            )
            for chart_title, chart_data in charts
        ]
        self.included_charts += [chart_data for _, chart_data in charts]
        label = self.mask_report_text(f"Figure {self._get_next_number(FigureBlock)}. {title}.")
        self.blocks.append(FigureBlock(label, self.mask_report_text(caption), images, column_count))

    def _get_next_number(self, block_type: type) -> int:
        return 1 + sum(isinstance(block, block_type) for block in self.blocks)


def lowercase_first(text: str) -> str:
    """Return `text` with its first character in lower case, for use inside a sentence."""
    return text[:1].lower() + text[1:]


def join_with_and(items: Iterable[str]) -> str:
    """Join `items` in the form "a, b and c"."""
    *leading, last = list(items) or [""]
    return f"{', '.join(leading)} and {last}" if leading else last
