"""Chart export and the report."""

import csv
import shutil
from html.parser import HTMLParser
from io import BytesIO

import pytest
from PIL import Image
from pypdf import PdfReader

from tests.helpers.analysis import add_synthetic_topics, draw_round, import_labels, import_rows
from tests.helpers.projects import add_tweets, write_csv
from tsa_desktop import Project, Scope, TopicSettings, TsaError, TweetFilter, View
from tsa_desktop.analysis import chart_data
from tsa_desktop.analysis.report import document

MARKUP_TEXT = r"=$\frac{a$ <script>alert(1)</script> & 疫苗"


class ParsedHtml(HTMLParser):
    """The text, the tag names and the referenced URLs of an HTML file."""

    def __init__(self, path):
        super().__init__()
        self.text = ""
        self.tags = set()
        self.urls = []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def analysed_project(blank_project_file, tmp_path_factory):
    path = shutil.copy(blank_project_file, tmp_path_factory.mktemp("report") / "study.tsa")
    with Project.open(path) as project:
        add_synthetic_topics(project)
        quoted_text = (
            "@secret_name oven flour butter whisk dough recipe pastry <img src=x> me@mail.org 🥐"
        )
        import_rows(
            project, [("q", f"{quoted_text} https://t.co/AbC", "2021-01-05"), ("s", "spam", "")]
        )
        project.exclude(TweetFilter(ids=("s",)), "spam")
        sampled_ids = draw_round(project, 60, annotators=("Annotator Xa", "Annotator Xb"))
        for name in ("Annotator Xa", "Annotator Xb"):
            import_labels(
                project,
                {tweet_id: ("positive", "neutral")[len(tweet_id) % 2] for tweet_id in sampled_ids},
                name,
            )
        project.freeze("final", rule="plurality")
        project.find_topics(TopicSettings(counts=(3,), phrases=False))
        project.name_topic(1, MARKUP_TEXT, theme="Indoors")
        project.set_groups("tools", {MARKUP_TEXT: "oven"})
        yield project


def test_chart_exports_as_png_svg_pdf_and_csv(analysed_project, tmp_path):
    view = View(of="topic")
    png_path, svg_path, pdf_path, csv_path = (
        analysed_project.export_chart(tmp_path / f"c.{extension}", view)
        for extension in ("png", "svg", "pdf", "csv")
    )
    assert Image.open(png_path).width == 1400
    assert r"$\frac{a$ &lt;script&gt;" in svg_path.read_text("utf-8")
    assert "191 tweets, copies included" in PdfReader(pdf_path).pages[0].extract_text()
    analysed_project.export_chart(csv_path, View(of="tools"))
    with csv_path.open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["Name"], row["Out of"]) == (f"'{MARKUP_TEXT}", "191")
    with pytest.raises(TsaError, match="end the name in"):
        analysed_project.export_chart(tmp_path / "c.gif", view)
    with pytest.raises(TsaError, match="is a project"):
        analysed_project.export_chart(shutil.copy(analysed_project.path, tmp_path / "p.png"), view)


@pytest.mark.parametrize("view", [View(), View("volume", "sentiment", "week"), View("cloud")])
def test_hit_boxes_match_drawn_points(analysed_project, view):
    rendered = analysed_project.draw_chart(view, Scope(correction="none"))
    image = Image.open(BytesIO(rendered.png)).convert("RGB")
    hit_boxes = [
        hit_box for hit_box in rendered.spots if rendered.finding.points[hit_box.point].value
    ]
    assert len(hit_boxes) >= 3
    for hit_box in hit_boxes:
        bounds = hit_box.left, hit_box.top, hit_box.right, hit_box.bottom
        region = image.crop(
            [fraction * length for fraction, length in zip(bounds, image.size * 2, strict=True)]
        )
        region_colours = {f"#{bytes(colour).hex()}" for _, colour in region.getcolors(10**6)}
        colour = rendered.finding.colours.get(rendered.finding.points[hit_box.point].name)
        assert colour in region_colours if colour else len(region_colours) > 1


def test_html_report_is_complete_self_contained_escaped_and_masked(analysed_project, tmp_path):
    page = ParsedHtml(analysed_project.report(tmp_path / "r.html", title=MARKUP_TEXT))
    for expected in (
        "rows-0.csv",
        "Excluded: spam",
        "How does the writer feel?",
        "Krippendorff's α",
        "by the plurality rule",
        "Macro F1",
        "prediction-powered inference",
        "3 topics",
        MARKUP_TEXT,
        "@user oven flour",
        "<img src=x>",
        "sentiment was predicted for only 190 of the project's 191 tweets",
    ):
        assert expected in page.text
    for secret in ("secret_name", "me@mail.org", "AbC", "Annotator X"):
        assert secret not in page.text
    assert "VADER" not in page.text
    assert "script" not in page.tags
    assert all(url.startswith(("data:image/png", "#")) for url in page.urls)


def test_pdf_report_includes_names_when_requested(analysed_project, tmp_path):
    scope = Scope(TweetFilter(search="oven"), distinct=True)
    pages = PdfReader(analysed_project.report(tmp_path / "r.pdf", scope, names=True)).pages
    text = " ".join(" ".join(page.extract_text() for page in pages).split())
    for expected in ("@secret_name", "[croissant]", "with “oven”", "distinct texts", "Methods"):
        assert expected in text
    assert any(page.images for page in pages)


def test_report_masks_names_in_filters_and_file_names(project, tmp_path):
    rows = [("1", "https://t.co/only", "Rachel Roh", "neutral")]
    votes_path = write_csv(tmp_path / "votes_by_Zed.csv", ("id", "text", "author", "Zed"), rows)
    project.import_files(votes_path, label="Zed")
    text = ParsedHtml(
        project.report(tmp_path / "r.html", Scope(TweetFilter(author="Rachel Roh")))
    ).text
    assert "votes_by_(annotator).csv" in text
    assert not any(name in text for name in ("Rachel", "Roh", "Zed"))


def test_report_of_minimal_project_describes_only_completed_steps(project, tmp_path):
    with pytest.raises(TsaError, match="Import some"):
        project.report(tmp_path / "r.html")
    add_tweets(project, ["the only tweet"])
    with pytest.raises(TsaError, match="shows their names"):
        project.report(tmp_path / "r.html", fields=["author"])
    assert not (tmp_path / "r.html").exists()
    text = ParsedHtml(project.report(tmp_path / "r.html")).text
    for expected in ("have no dates", "Nobody has labelled", "No model has predicted", "No topics"):
        assert expected in text
    assert "Dirichlet" not in text


def test_chart_data_is_computed_once_per_view(analysed_project, tsa, tmp_path, monkeypatch):
    calls = []
    original_compute = chart_data.compute_chart_data

    def record_call(query, view):
        calls.append((view, query.scope))
        return original_compute(query, view)

    monkeypatch.setattr(chart_data, "compute_chart_data", record_call)
    tsa("chart", analysed_project.path, "--out", tmp_path / "a.csv", "--out", tmp_path / "a.tex")
    assert len(calls) == 1
    assert "Positive" in (tmp_path / "a.tex").read_text("utf-8")
    monkeypatch.setattr(document, "compute_chart_data", record_call)
    image = analysed_project.draw_chart(View()).png
    monkeypatch.setattr(document, "render_chart", lambda *_: (image, ()))
    calls.clear()
    analysed_project.report(tmp_path / "r.html")
    assert len(calls) == len(set(calls)) > 10
