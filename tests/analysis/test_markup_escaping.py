"""Markup in tweets and names is treated as literal text in searches, charts, tables and reports."""

import csv
from xml.etree import ElementTree
from zipfile import ZipFile

import pytest
from pypdf import PdfReader

from tests.analysis.test_outputs import ParsedHtml
from tests.helpers.markup_project import (
    HTML_MARKUP,
    MARKUP_FIELD,
    MARKUP_TASK,
    MARKUP_TWEET_COUNT,
    SPECIAL_TEXT,
)
from tsa_desktop import Project, Scope, TsaError, TweetFilter, View
from tsa_desktop.domain.charts import CHART_KINDS
from tsa_desktop.domain.comparisons import COMPARISON_CHART_TITLES, Chart

# A lone surrogate, as produced by a command-line argument in another encoding.
TEXT_WITH_SURROGATE = f"{SPECIAL_TEXT} \udce9"
MATHTEXT = "$\\x{$"
GROUP_SET_NAME = f"{SPECIAL_TEXT} groups"
VIEWS = (
    View(of=MARKUP_TASK),
    View(of=MARKUP_TASK, by=MARKUP_FIELD),
    View(of=GROUP_SET_NAME, by="week"),
    View("volume", "theme", "day"),
    View("topic-words", within=(("topic", "1"),)),
    *(
        View(kind, within=((MARKUP_FIELD, f"{SPECIAL_TEXT} 1"),))
        for kind in ("distinctive", "cloud")
    ),
    *(View(kind) for kind in ("words", "hashtags", "raw-cloud", "coherence")),
)


@pytest.fixture(scope="module")
def markup_study(markup_project_paths):
    with Project.open(markup_project_paths[0]) as project:
        yield project


def read_svg_text(path):
    """Return the text in the SVG file at `path`. Malformed XML, such as a NUL, raises an error."""
    return " ".join(ElementTree.parse(path).getroot().itertext())


def test_search_treats_operators_as_literal_text(markup_study):
    for search in (SPECIAL_TEXT, HTML_MARKUP, '"q', "NOT", "שלום", "*", "\0"):
        assert markup_study.tweets(TweetFilter(search=search)).total == MARKUP_TWEET_COUNT
    for search in ("(oven OR", "^a:b {c} -d", "NEAR(a b)"):
        assert markup_study.tweets(TweetFilter(search=search)).total == 0
    with pytest.raises(TsaError, match="broken characters"):
        markup_study.tweets(TweetFilter(search=TEXT_WITH_SURROGATE))


def test_every_chart_kind_renders_markup_literally(markup_study, tmp_path):
    assert {view.kind for view in VIEWS} == set(CHART_KINDS)
    scope = Scope(TweetFilter(task=MARKUP_TASK, author=SPECIAL_TEXT))
    for view in VIEWS:
        text = read_svg_text(markup_study.export_chart(tmp_path / "chart.svg", view, scope))
        assert "\u202e" not in text
        assert HTML_MARKUP in text or view.kind in ("cloud", "raw-cloud", "coherence")


@pytest.mark.parametrize("part", COMPARISON_CHART_TITLES)
def test_comparison_chart_renders_markup_literally(markup_study, tmp_path, part):
    markup_study.export_comparison(
        tmp_path / "c.svg", part, Chart(column=MARKUP_FIELD), task=MARKUP_TASK
    )
    text = read_svg_text(tmp_path / "c.svg")
    assert HTML_MARKUP in text and MATHTEXT in text


def test_table_export_escapes_formulas_and_latex_commands(markup_study, tmp_path):
    chart = markup_study.chart(
        View(of=MARKUP_TASK, by=MARKUP_FIELD),
        Scope(TweetFilter(task=MARKUP_TASK, search=SPECIAL_TEXT)),
    )
    with markup_study.export_chart(tmp_path / "t.csv", chart).open(encoding="utf-8-sig") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert any(HTML_MARKUP in cell for cell in cells)
    assert not any(cell.startswith("=") for cell in cells)
    with ZipFile(markup_study.export_chart(tmp_path / "t.xlsx", chart)) as workbook:
        sheet = ElementTree.fromstring(workbook.read("xl/worksheets/sheet1.xml"))
    assert sheet.findall(".//{*}c") and not sheet.findall(".//{*}f")
    latex = markup_study.export_chart(tmp_path / "t.tex", chart).read_text("utf-8")
    assert r"r\&d" in latex and MATHTEXT not in latex and "\0" not in latex


def test_html_and_pdf_reports_escape_markup(markup_study, tmp_path, monkeypatch):
    image = markup_study.draw_chart(View()).png
    monkeypatch.setattr("tsa_desktop.analysis.report.document.render_chart", lambda *_: (image, ()))
    options = {"title": TEXT_WITH_SURROGATE, "fields": [MARKUP_FIELD], "names": True}
    scope = Scope(TweetFilter(task=MARKUP_TASK))
    page = ParsedHtml(markup_study.report(tmp_path / "r.html", scope, **options))
    assert page.text.count("r&d") - page.text.count("#r&d") > 50
    assert "<b>r&d" not in (tmp_path / "r.html").read_text("utf-8")
    assert not {"\0", "\u202e"} & set(page.text)
    assert "i" not in page.tags
    pdf = PdfReader(markup_study.report(tmp_path / "r.pdf", scope, **options))
    assert HTML_MARKUP in pdf.metadata.title
    assert f"{HTML_MARKUP} {MATHTEXT}" in pdf.pages[0].extract_text()
