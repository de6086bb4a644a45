"""Create, style and encode the matplotlib figure of a chart."""

import logging
import warnings
from collections.abc import Callable
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.layout_engine import ConstrainedLayoutEngine

from tsa_desktop.analysis.export import replace_unprintable, write_output_atomically
from tsa_desktop.domain.comparisons import ChartStyle

DrawFunction = Callable[[Axes, ChartStyle], None]
# The Okabe-Ito palette, which colour-blind readers can distinguish.
COLOUR_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8c8c8c")
_MAX_LABEL_LENGTH = 48
# DejaVu Sans ships with matplotlib. The others, if installed, cover further scripts.
_FONT_FAMILIES = (
    "DejaVu Sans",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
    "Leelawadee UI",
    "Arial Unicode MS",
    "Noto Sans CJK JP",
    "Droid Sans Fallback",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
)


@cache
def list_font_families() -> list[str]:
    """Return the installed chart font families, in fallback order."""
    # Suppress the warning that each fallback font has no bold weight.
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    installed_names = set(fontManager.get_font_names())
    return [name for name in _FONT_FAMILIES if name in installed_names]


def render_figure(draw: DrawFunction, style: ChartStyle, image_format: str = "png") -> bytes:
    """Call `draw` on a new figure in `style`, and return the image encoded as `image_format`."""
    text_colour_keys = ("text.color", "axes.labelcolor", "xtick.color", "ytick.color")
    rc_params: dict[Any, Any] = dict.fromkeys(text_colour_keys, style.ink) | {
        # Render user text literally, including dollar signs.
        "text.parse_math": False,
        "text.usetex": False,
        "figure.facecolor": style.paper,
        "axes.facecolor": style.paper,
        "axes.edgecolor": style.grid,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        "grid.color": style.grid,
        "legend.frameon": False,
        "font.size": 9,
        "font.family": [*list_font_families(), "sans-serif"],
        "svg.fonttype": "none",
        "pdf.fonttype": 42,
    }
    with rc_context(rc_params), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        layout = ConstrainedLayoutEngine()
        figure = Figure((style.width, style.height), style.dpi, layout=layout)
        draw(figure.add_subplot(), style)
        # Run the layout here: `savefig` would draw the whole chart a second time for it.
        layout.execute(figure)
        figure.set_layout_engine(None)
        buffer = BytesIO()
        figure.savefig(buffer, format=image_format, dpi=style.dpi)
    return buffer.getvalue()


def save_figure(draw: DrawFunction, path: Path) -> None:
    """Render `draw` in the default style and save it in the format of the suffix of `path`."""
    image = render_figure(draw, ChartStyle(), path.suffix.lower()[1:])
    with write_output_atomically(path) as temporary_path:
        temporary_path.write_bytes(image)


def truncate_label(label: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Return `label` on one line, truncated with an ellipsis to `max_length` characters."""
    line = replace_unprintable(label)
    return line if len(line) <= max_length else f"{line[: max_length - 1]}…"
