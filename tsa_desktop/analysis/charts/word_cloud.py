"""Word clouds. `wordcloud` computes the layout on a coarse grid, and matplotlib draws the text."""

from functools import cache

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.font_manager import FontProperties, findfont, get_font
from PIL import ImageFont
from wordcloud import WordCloud

from tsa_desktop.analysis.charts.common import PointBox
from tsa_desktop.analysis.charts.figure import list_font_families
from tsa_desktop.domain.charts import ChartData
from tsa_desktop.domain.comparisons import ChartStyle

_GRID_CELL_COUNT = 70_000
# Once wordcloud shrinks a long word to fit, it shrinks all later words by as much.
_MAX_WORD_LENGTH = 28
_MIN_FONT_POINTS = 5.5
_REFERENCE_FONT_SIZE = 100


@cache
def _load_font_coverage(family: str) -> tuple[str, frozenset[int]]:
    """Return the font file of `family` and the code points that it has glyphs for."""
    font_path = findfont(FontProperties(family=family))
    return font_path, frozenset(get_font(font_path).get_charmap())


def _find_drawable_words(chart_data: ChartData, family: str) -> dict[str, int]:
    """Map each word that is short enough and fully covered by `family` to its point index."""
    code_points = _load_font_coverage(family)[1]
    return {
        point.name: index
        for index, point in enumerate(chart_data.points)
        if len(point.name) <= _MAX_WORD_LENGTH
        and point.name.isprintable()
        and code_points.issuperset(map(ord, point.name))
    }


def draw_word_cloud(chart_data: ChartData, axes: Axes, style: ChartStyle) -> list[PointBox]:
    """Draw the words sized by their values and return the hit boxes."""
    family = list_font_families()[0]
    if len(_find_drawable_words(chart_data, family)) < 0.8 * len(chart_data.points):
        family = max(
            list_font_families(),
            key=lambda candidate: len(_find_drawable_words(chart_data, candidate)),
        )
    index_by_word = _find_drawable_words(chart_data, family)
    font_path = _load_font_coverage(family)[0]
    size_inches = style.width - 0.1, style.height - 0.1
    cells_per_inch = (_GRID_CELL_COUNT / size_inches[0] / size_inches[1]) ** 0.5
    width, height = (int(side * cells_per_inch) for side in size_inches)
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    if not index_by_word:
        axes.text(width / 2, height / 2, "No installed font has these characters.", ha="center")
        return []
    # Embed glyph outlines: the SVG viewer's font would have other widths, and words would overlap.
    rcParams["svg.fonttype"] = "path"
    # Hinting also changes glyph widths, and is slow.
    rcParams["text.hinting"] = "no_hinting"
    layout = WordCloud(
        font_path,
        width,
        height,
        margin=4,
        prefer_horizontal=1,
        max_words=len(index_by_word),
        max_font_size=int(min(height / 4.2, width / 8.5)),
        min_font_size=max(4, round(_MIN_FONT_POINTS * cells_per_inch / 72)),
        relative_scaling=0.42,
        random_state=0,
        color_func=lambda *_, **__: "black",
    ).generate_from_frequencies(
        {word: chart_data.points[index].value for word, index in index_by_word.items()}
    )
    boxes = []
    reference_font = ImageFont.truetype(font_path, _REFERENCE_FONT_SIZE)
    for rank, ((word, _), font_size, (top, left), _, _) in enumerate(layout.layout_):
        # The layout rounded glyphs to whole grid cells. Scale the word to fit the reserved box.
        reserved_box = ImageFont.truetype(font_path, font_size).getbbox(word)
        x_min, y_min, x_max, y_max = reference_font.getbbox(word, anchor="ls")
        scale = min(
            font_size / _REFERENCE_FONT_SIZE,
            (reserved_box[2] - reserved_box[0]) / max(x_max - x_min, 1),
        )
        colour = _shade_colour(chart_data.colours.get(word, style.accent), style, rank)
        text_style = {
            "size": scale * _REFERENCE_FONT_SIZE * 72 / cells_per_inch,
            "family": family,
            "color": colour,
        }
        axes.text(left - x_min * scale, top - y_min * scale, word, in_layout=False, **text_style)
        right = left + (x_max - x_min) * scale
        bottom = top + (y_max - y_min) * scale
        boxes.append((index_by_word[word], left, top, right, bottom))
    return boxes


def _shade_colour(colour: str, style: ChartStyle, rank: int) -> str:
    """Blend `colour` towards the text colour by one of three amounts, selected by `rank`.

    This distinguishes adjacent words and keeps pale colours readable.
    """
    blend_fraction = (0.15, 0.65, 0.38)[rank % 3]
    red, green, blue = (
        channel + blend_fraction * (text_channel - channel)
        for channel, text_channel in zip(to_rgb(colour), to_rgb(style.ink), strict=True)
    )
    return to_hex((red, green, blue))
