"""Importing workbooks, Parquet files, archives and directories, and their size limits."""

import gzip
import io
from datetime import UTC, datetime
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from xlsxwriter import Workbook

from tests.helpers.projects import build_zip_archive
from tsa_desktop import TsaError


def build_workbook(first_row=0, first_column=0, **sheets):
    buffer = io.BytesIO()
    with Workbook(buffer, {"default_date_format": "dd/mm/yyyy hh:mm"}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for index, cells in enumerate(rows):
                sheet.write_row(first_row + index, first_column, cells)
    return buffer.getvalue()


def test_sheet_import_preserves_ids_dates_and_row_numbers(import_content, read_tweets):
    rows = [
        ["July's tweets"],
        [],
        ["ID", "Tweet", "Date", "Label"],
        ["1340539111971516416", "first", datetime(2020, 2, 1, 9, 30), -2],
        [17, 2020, None, 2.0],
        [None, None, None, 0],
    ]
    report = import_content(
        build_workbook(first_row=2, first_column=1, Data=rows), "a.xlsx", label="label"
    )
    assert read_tweets("id", "text", "created_at", "label") == [
        ("1340539111971516416", "first", "2020-02-01T09:30:00", "very negative"),
        ("17", "2020", None, "very positive"),
    ]
    assert [(problem.line, problem.reason) for problem in report.problems] == [(8, "has no text")]


def test_long_numeric_ids_in_sheet_are_replaced(import_content, read_tweets):
    rows = [["id", "text"], [1360342002961940483, "one"], [1360342002961940484, "two"]]
    assert (
        "rounded the id in 2 rows" in import_content(build_workbook(Data=rows), "a.xlsx").notes[0]
    )
    assert all(tweet_id.startswith("t") for tweet_id in read_tweets("id"))


def test_tweet_sheet_is_detected_unless_ambiguous(import_content, read_tweets):
    about, july, august = [["About this file"]], [["text"], ["july"]], [["text"], ["august"]]
    assert "About" in import_content(build_workbook(About=about, July=july), "a.xlsx").notes[0]
    two_sheet_workbook = build_workbook(July=july, August=august)
    with pytest.raises(TsaError, match=r"July, August.*--sheet"):
        import_content(two_sheet_workbook, "b.xlsx")
    assert import_content(two_sheet_workbook, "b.xlsx", sheet="august").tweets == 1
    assert import_content(two_sheet_workbook, "b.xlsx", sheet="*").known == 2
    assert read_tweets("text") == ["july", "august"]


def test_opendocument_spreadsheet_is_imported(import_content, read_tweets):
    def build_row_xml(*cells):
        cell_template = (
            '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        )
        return f"<table:table-row>{''.join(map(cell_template.format, cells))}</table:table-row>"

    rows_xml = build_row_xml("id", "text") + build_row_xml("007", "héllo")
    content = (
        "<office:document-content><office:body><office:spreadsheet>"
        f'<table:table table:name="One">{rows_xml}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    members = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content}
    import_content(
        build_zip_archive({**members, "META-INF/manifest.xml": "<manifest:manifest/>"}), "a.ods"
    )
    assert read_tweets("id", "text") == [("007", "héllo")]


def test_workbook_with_distant_cell_is_rejected_before_loading(import_content):
    buffer = io.BytesIO()
    with Workbook(buffer) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", ["text", "one"])
        sheet.write("XFD1048576", "x")
    with pytest.raises(TsaError, match="stray cell"):
        import_content(buffer.getvalue(), "a.xlsx")


def test_distant_format_only_cells_are_ignored(import_content, read_tweets):
    buffer = io.BytesIO()
    with Workbook(buffer) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", ["text", "one"])
        sheet.write_column("AB1", ["note", "a note"])
        sheet.write_blank("XFD1048576", None, workbook.add_format({"bold": True}))
    import_content(buffer.getvalue(), "a.xlsx")
    assert read_tweets("text") == ["one"]


def test_parquet_preserves_integer_ids_in_nullable_column(import_content, read_tweets):
    buffer = io.BytesIO()
    timestamp_ns = int(datetime(2020, 7, 1, tzinfo=UTC).timestamp()) * 10**9 + 1
    columns = {
        "id": [1340539111971516417, None],
        "text": ["one", "two"],
        "date": pa.array([timestamp_ns, None], pa.timestamp("ns", "Europe/Oslo")),
        "user": [{"screen_name": "ana"}, None],
    }
    pq.write_table(pa.table(columns), buffer)
    import_content(gzip.compress(buffer.getvalue()), "a.parquet.gz")
    assert read_tweets("id", "created_at", "author")[0] == (
        "1340539111971516417",
        "2020-07-01T00:00:00+00:00",
        "ana",
    )
    assert read_tweets("text") == ["one", "two"]


ARCHIVE_MEMBERS = {
    "a.csv": b"id,text\n1,one\n",
    "more/b.jsonl.gz": gzip.compress(b'{"id": 2, "full_text": "two"}\n'),
    "more/c.xlsx": build_workbook(Data=[["Tweet"], ["three"]]),
    "README.txt": b"About these files",
    "photo.jpg": b"\xff\xd8",
    "__MACOSX/._a.csv": b"\0\5\x16\7",
}


def test_zip_import_reads_tables_and_lists_skipped_files(import_content, read_tweets):
    report = import_content(build_zip_archive(ARCHIVE_MEMBERS), "all.zip")
    assert read_tweets("text") == ["one", "two", "three"]
    assert report.notes == ("Skipped 2 other files: all.zip/README.txt, all.zip/photo.jpg",)


def test_directory_import_reads_tables_recursively(project, read_tweets, tmp_path):
    ZipFile(io.BytesIO(build_zip_archive(ARCHIVE_MEMBERS))).extractall(tmp_path / "all")
    project.import_files(tmp_path / "all")
    assert read_tweets("text") == ["one", "two", "three"]


LARGE_CSV = b"id,text\n" + b"".join(
    b"%d,tweet %d\n" % (number, number**3) for number in range(3000)
)
INVALID_FILES = {
    "empty": ("a.csv", b"", "is empty"),
    "blank": ("a.csv", b"\n\n", "is empty"),
    "header only": ("a.csv", b"id,text\n", "no tweets"),
    "no text": ("a.csv", b"id,score\n1,2\n", "--text: one of id, score"),
    "image": ("a.csv", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "is not text"),
    "web page": ("a.csv", b"<!DOCTYPE html>\n<p>Please sign in first", "web page"),
    "truncated gz": ("a.csv.gz", gzip.compress(LARGE_CSV)[:-900], "damaged or truncated"),
    "truncated zip": (
        "a.zip",
        build_zip_archive({"a.csv": LARGE_CSV})[:-900],
        "damaged or truncated",
    ),
    "truncated xlsx": ("a.xlsx", build_workbook(Data=[["text"]])[:-900], "damaged or truncated"),
    "truncated parquet": ("a.parquet", b"PAR1\x15\x04" + bytes(99), "cannot be read"),
    "truncated json": ("a.json", b'[\n{"text": "one"},\n{"text": "two"}', "line 3.*truncated"),
    "zip without tables": (
        "a.zip",
        build_zip_archive({"a.png": b"x"}),
        "0 files that can be imported",
    ),
    "gz bomb": ("a.csv.gz", gzip.compress(b"\n" * 2**25), "200 times its size"),
    "zip bomb": ("a.zip", build_zip_archive({"a.csv": b"\n" * 2**25}), "200 times its size"),
    "long text": ("a.csv", b"text\nfine\n" + b"a " * 500_001, "line 3.*1,000,000"),
    "too many columns": ("a.csv", b"text" + b",a" * 2001 + b"\nhi" + b",1" * 2001, "2,000 columns"),
    "nested arrays": ("a.json", b"[" * 100_000, "nested"),
    "nested objects": ("a.jsonl", b'{"text":"a","b":' * 60 + b"1" + b"}" * 60, "nested"),
}


@pytest.mark.parametrize(("name", "content", "reason"), INVALID_FILES.values(), ids=INVALID_FILES)
def test_invalid_file_is_rejected_with_reason_and_no_changes(
    project, import_content, name, content, reason
):
    content_before = project.path.read_bytes()
    with pytest.raises(TsaError, match=f"{name}.*{reason}.*Nothing was imported"):
        import_content(content, name)
    assert project.path.read_bytes() == content_before
