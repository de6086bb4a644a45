"""Render a report as an A4 PDF. Lengths are in millimetres and font sizes in points."""

import logging
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from emoji import replace_emoji
from fpdf import FPDF
from fpdf.fonts import FontFace
from matplotlib import get_data_path
from matplotlib.font_manager import FontProperties, findfont
from PIL import Image

from tsa_desktop.analysis.charts.figure import list_font_families
from tsa_desktop.analysis.export import replace_unprintable
from tsa_desktop.analysis.report.document import (
    Block,
    FigureBlock,
    HeadingBlock,
    TableBlock,
    TextBlock,
)
from tsa_desktop.domain.release import APP_NAME

_TEXT_COLOUR = (27, 34, 48)
_MUTED_COLOUR = (90, 100, 117)
_LINE_COLOUR = (201, 206, 216)
_MARGIN = 18
_BODY_FONT_SIZE = 9.0
_SMALL_FONT_SIZE = 7.6
_FONT_SIZE_BY_STYLE = {"note": _SMALL_FONT_SIZE, "quote": 8.4}
_FONT_SIZE_BY_LEVEL = {0: 20.0, 1: 13.5, 2: 10.5, 3: 9.0}
_HEADING_MARGIN_BY_LEVEL = {0: 0.0, 1: 7.0, 2: 4.0, 3: 2.5}
_IMAGE_TITLE_HEIGHT = 4.5
# Line height in millimetres per point of font size.
_LINE_HEIGHT_FACTOR = 0.51
_MAX_CELL_LENGTH = 600


class _ReportPdf(FPDF):
    """A PDF writer for report blocks, with fallback fonts that cover `characters`."""

    def __init__(self, title: str, characters: set[str]) -> None:
        super().__init__(format="A4")
        font_directory = Path(get_data_path(), "fonts", "ttf")
        self.add_font("text", "", font_directory / "DejaVuSans.ttf")
        self.add_font("text", "B", font_directory / "DejaVuSans-Bold.ttf")
        self._missing_code_points = set(map(ord, characters))
        self._missing_code_points -= set(self.fonts["text"].cmap)  # type: ignore[union-attr]
        for family in list_font_families()[1:]:
            if any(chr(code_point).isalpha() for code_point in self._missing_code_points):
                self.add_font(family, "", findfont(FontProperties(family=family)))
                self._missing_code_points -= set(self.fonts[family.lower()].cmap)  # type: ignore[union-attr]
        fallback_fonts = [name for name in self.fonts if not name.startswith("text")]
        self.set_fallback_fonts(fallback_fonts, exact_match=False)
        self.set_margins(_MARGIN, _MARGIN)
        self.set_auto_page_break(True, _MARGIN)
        self.alias_nb_pages(None)  # type: ignore[arg-type]
        self.set_title(title)
        self.set_creator(APP_NAME)
        self.set_draw_color(*_LINE_COLOUR)
        self.c_margin = 0
        self.add_page()

    def footer(self) -> None:
        self.set_y(-12)
        self._set_text_style(_SMALL_FONT_SIZE, _MUTED_COLOUR)
        self.cell(0, 4, str(self.page_no()), align="C")

    def _set_text_style(
        self, size: float, colour: tuple[int, int, int] = _TEXT_COLOUR, *, bold: bool = False
    ) -> None:
        self.set_font("text", "B" if bold else "", size)
        self.set_text_color(*colour)

    def _replace_missing_glyphs(self, text: str) -> str:
        """Replace characters that no font covers: emoji with their names, others with a box."""

        def substitute_emoji(emoji: str, emoji_data: dict[str, Any]) -> str:
            is_covered = self._missing_code_points.isdisjoint(map(ord, emoji))
            return emoji if is_covered else f"[{emoji_data['en'].strip(':').replace('_', ' ')}]"

        text = replace_unprintable(replace_emoji(text, substitute_emoji).replace("\ufe0f", ""))
        return text.translate(dict.fromkeys(self._missing_code_points, "□"))

    def _write_text(self, text: str, width: float = 0) -> None:
        height = self.font_size_pt * _LINE_HEIGHT_FACTOR
        self.multi_cell(
            width,
            height,
            self._replace_missing_glyphs(text),
            align="L",
            new_x="LMARGIN",
            new_y="NEXT",
        )

    def _ensure_space(self, height: float) -> None:
        """Start a new page if `height` does not fit, unless the current page is almost empty."""
        if self.will_page_break(height) and self.y > self.t_margin + 20:
            self.add_page()

    def add_heading(self, block: HeadingBlock, following_height: float) -> None:
        self._ensure_space(22 + following_height)
        self.ln(_HEADING_MARGIN_BY_LEVEL[block.level] if self.y > self.t_margin else 0)
        if block.level in (1, 2):
            self.start_section(self._replace_missing_glyphs(block.text), block.level - 1)
        self._set_text_style(_FONT_SIZE_BY_LEVEL[block.level], bold=True)
        self._write_text(block.text)
        self.ln(1.5 if block.level < 3 else 0)

    def add_paragraph(self, block: TextBlock) -> None:
        self._ensure_space(9)
        self._set_text_style(
            _FONT_SIZE_BY_STYLE.get(block.style, _BODY_FONT_SIZE),
            _MUTED_COLOUR if block.style == "note" else _TEXT_COLOUR,
        )
        top, page = self.y, self.page
        if block.style in ("item", "quote"):
            bullet = "•" if block.style == "item" else ""
            self.cell(4, _BODY_FONT_SIZE * _LINE_HEIGHT_FACTOR, bullet)
        self._write_text(block.text)
        if block.style == "quote" and self.page == page:
            self.line(_MARGIN + 1, top + 0.5, _MARGIN + 1, self.y - 0.5)
        self.ln(1.6)

    def add_table(self, block: TableBlock) -> None:
        rows = [
            [self._replace_missing_glyphs(cell[:_MAX_CELL_LENGTH]) for cell in row]
            for row in (block.header, *block.rows)
        ]
        self._ensure_space(_compute_required_height(block))
        self.ln(1.5)
        self._set_text_style(_SMALL_FONT_SIZE, _MUTED_COLOUR)
        self._write_text(block.caption)
        self.ln(1)
        self._set_text_style(_SMALL_FONT_SIZE)
        with self.table(
            col_widths=self._compute_column_widths(rows),
            text_align=["RIGHT" if is_numeric else "LEFT" for is_numeric in block.numeric_columns],
            borders_layout="HORIZONTAL_LINES",
            headings_style=FontFace(emphasis="BOLD"),
            line_height=_SMALL_FONT_SIZE * _LINE_HEIGHT_FACTOR,
            padding=(0.9, 1.6),
            v_align="TOP",
        ) as table:
            for row in rows:
                table.row(row)
        self.ln(4)

    def _compute_column_widths(self, rows: Sequence[Sequence[str]]) -> list[float]:
        """Return each column's natural width, capping the widest columns so that the table fits."""
        widths = [
            3.6 + max(1.18 * self.get_string_width(word) for word in title.split() or [""])
            for title in rows[0]
        ]
        for row in rows[1:]:
            widths = [
                max(width, 3.6 + self.get_string_width(cell))
                for width, cell in zip(widths, row, strict=True)
            ]
        max_width = max(widths)
        while sum(min(width, max_width) for width in widths) > self.epw and max_width > 12:
            max_width -= 1
        return [min(width, max_width) for width in widths]

    def add_figure(self, block: FigureBlock) -> None:
        self._ensure_space(_compute_required_height(block))
        self.ln(2)
        column_width = self.epw / block.column_count
        is_grid = block.column_count > 1
        image_width = column_width - 3 if is_grid else column_width
        title_height = _IMAGE_TITLE_HEIGHT if is_grid else 0
        row_height = _compute_row_height(block)
        for start in range(0, len(block.images), block.column_count):
            is_last_row = start + block.column_count >= len(block.images)
            self._ensure_space(row_height + 18 if is_last_row else row_height)
            top = self.y
            for column, chart_image in enumerate(block.images[start : start + block.column_count]):
                left = _MARGIN + column * column_width
                self._set_text_style(_SMALL_FONT_SIZE - 0.6, bold=True)
                title = self._replace_missing_glyphs(chart_image.title)
                while self.get_string_width(title) > column_width - 2:
                    title = title[:-2] + "…"
                self.set_xy(left, top)
                self.cell(column_width, title_height, title)
                image = Image.open(BytesIO(chart_image.png)).convert("RGB")
                self.image(
                    image,
                    left,
                    top + title_height,
                    image_width,
                    row_height - title_height,
                    keep_aspect_ratio=True,
                )
            self.set_y(top + row_height + 1)
        self._set_text_style(_SMALL_FONT_SIZE, bold=True)
        self._write_text(block.label)
        self._set_text_style(_SMALL_FONT_SIZE, _MUTED_COLOUR)
        self._write_text(block.caption)
        self.ln(4)


def _compute_row_height(figure: FigureBlock) -> float:
    """Return the height of one row of images in `figure`."""
    width, height = Image.open(BytesIO(figure.images[0].png)).size
    image_height = min(225, (210 - 2 * _MARGIN) / figure.column_count * height / width)
    return image_height + _IMAGE_TITLE_HEIGHT if figure.column_count > 1 else image_height


def _compute_required_height(block: Block | None) -> float:
    """Return the free height that a page needs for `block` to start on it."""
    if isinstance(block, FigureBlock):
        return _compute_row_height(block) + 20
    if isinstance(block, TableBlock):
        return 18 + 6 * min(len(block.rows), 8)
    return 30 if isinstance(block, HeadingBlock) else 8


def render_pdf(title: str, blocks: Sequence[Block]) -> bytes:
    """Return a PDF with `title` and `blocks`."""
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    pdf = _ReportPdf(title, set(f"{title}{blocks!r}"))
    pdf.add_heading(HeadingBlock(title, 0), 0)
    for block, next_block in zip(blocks, [*blocks[1:], None], strict=True):
        match block:
            case HeadingBlock():
                pdf.add_heading(block, _compute_required_height(next_block))
            case TextBlock():
                pdf.add_paragraph(block)
            case TableBlock():
                pdf.add_table(block)
            case FigureBlock():
                pdf.add_figure(block)
    return bytes(pdf.output())
