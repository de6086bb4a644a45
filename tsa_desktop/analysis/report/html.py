"""Render a report as one self-contained HTML file, with no scripts or external resources."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from html import escape

from tsa_desktop.analysis.report.document import (
    Block,
    ChartImage,
    FigureBlock,
    HeadingBlock,
    TableBlock,
    TextBlock,
)
from tsa_desktop.domain.formatting import format_cell, sanitize_text

_CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLESHEET = """
body { font: 16px/1.55 system-ui, sans-serif; color: #1b2230; background: #fff; max-width: 50rem;
  margin: 3rem auto; padding: 0 1.25rem; overflow-wrap: break-word; }
h1 { font-size: 2.1rem; line-height: 1.2; margin: 0 0 .4rem; }
h2 { font-size: 1.4rem; margin: 2.6rem 0 .8rem; border-bottom: 1px solid #e1e4ea; }
h3 { font-size: 1.1rem; margin: 1.8rem 0 .4rem; }
h4 { font-size: .95rem; margin: 1.1rem 0 .2rem; }
h2, h3, h4 { break-after: avoid; }
nav { font-size: .9rem; margin: 1rem 0; }
nav a { color: #1f4db3; text-decoration: none; margin-right: 1rem; display: inline-block; }
p { margin: .6rem 0; }
.item { display: list-item; margin: .3rem 0 .3rem 1.2rem; }
.note, figcaption, caption, summary { font-size: .85rem; color: #5a6475; }
.quote { margin: .4rem 0; padding-left: .8rem; border-left: 3px solid #c9ced8; font-size: .92rem; }
figure { margin: 1.8rem 0; }
figure > img, figure div div { break-inside: avoid; }
figcaption b { color: #1b2230; }
img { width: 100%; }
.columns-2, .columns-3 { display: grid; gap: .6rem 1rem; font-size: .85rem; }
.columns-2 { grid-template-columns: 1fr 1fr; }
.columns-3 { grid-template-columns: 1fr 1fr 1fr; }
table { border-collapse: collapse; width: 100%; margin: 1.4rem 0; font-size: .88rem; }
caption { text-align: left; padding-bottom: .4rem; }
th, td { padding: .3rem .5rem; text-align: left; vertical-align: top;
  border-bottom: 1px solid #e1e4ea; }
th { border-top: 1px solid #1b2230; border-bottom-color: #1b2230; vertical-align: bottom; }
td.number { white-space: nowrap; font-variant-numeric: tabular-nums; }
.number { text-align: right; }
summary { cursor: pointer; }
@media print { body { margin: 0; font-size: 10.5pt; } nav, details { display: none; } }
"""


def render_html(title: str, blocks: Sequence[Block]) -> str:
    """Return a complete HTML page with `title`, a table of contents and `blocks`."""
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title>\n<style>{_STYLESHEET}</style>\n</head>\n<body>",
        f"<h1>{escape(title)}</h1>\n<nav>",
        *(
            f'<a href="#part-{index}">{escape(block.text)}</a>'
            for index, block in enumerate(blocks)
            if isinstance(block, HeadingBlock) and block.level == 1
        ),
        "</nav>",
    ]
    for index, block in enumerate(blocks):
        match block:
            case HeadingBlock(text, level):
                lines.append(f'<h{level + 1} id="part-{index}">{escape(text)}</h{level + 1}>')
            case TextBlock(text, style):
                lines.append(f'<p class="{style}" dir="auto">{escape(text)}</p>')
            case TableBlock():
                lines += _render_table(block)
            case FigureBlock():
                lines += _render_figure(block)
    return sanitize_text("\n".join([*lines, "</body>\n</html>\n"]))


def _render_table(table: TableBlock) -> Iterator[str]:
    column_attributes = [
        ' class="number"' if is_numeric else "" for is_numeric in table.numeric_columns
    ]
    yield f"<table><caption>{escape(table.caption)}</caption>"
    for tag, row in (("th", table.header), *(("td", row) for row in table.rows)):
        cells = (
            f"<{tag}{attributes}>{escape(cell)}</{tag}>"
            for attributes, cell in zip(column_attributes, row, strict=True)
        )
        yield f"<tr>{''.join(cells)}</tr>"
    yield "</table>"


def _render_image(image: ChartImage, label: str) -> str:
    data_url = f"data:image/png;base64,{b64encode(image.png).decode()}"
    return f'<img alt="{escape(image.title or label)}" src="{data_url}">'


def _render_figure(figure: FigureBlock) -> Iterator[str]:
    yield "<figure>"
    if figure.column_count == 1:
        yield _render_image(figure.images[0], figure.label)
    else:
        yield f'<div class="columns-{figure.column_count}">'
        for image in figure.images:
            yield f"<div><b>{escape(image.title)}</b>{_render_image(image, figure.label)}</div>"
        yield "</div>"
    yield f"<figcaption><b>{escape(figure.label)}</b> {escape(figure.caption)}</figcaption>"
    yield "</figure>"
    if figure.column_count == 1:
        table = figure.images[0].chart_data.to_table()
        yield "<details><summary>The numbers</summary>"
        yield from _render_table(
            TableBlock("", table.header, [list(map(format_cell, row)) for row in table.rows])
        )
        yield "</details>"
