"""Small files of each format that would take gigabytes or hours to read without limits."""

import gzip
import io
import struct
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq

from tests.fuzzing import samples
from tests.helpers.projects import build_zip_archive

_SHEET_MEMBER, _STRINGS_MEMBER = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"


def _replace_in_archive(archive, **replacements):
    with ZipFile(io.BytesIO(archive)) as source:
        members = {name: source.read(name) for name in source.namelist()}
    for name, (old, new) in replacements.items():
        assert old in members[name]
        members[name] = members[name].replace(old, new, 1)
    return build_zip_archive(members)


def _falsify_member_size(archive, member, size):
    """Set the uncompressed size of `member` to `size` in both of the archive's headers."""
    member_info = ZipFile(io.BytesIO(archive)).getinfo(member)
    sizes = (
        struct.pack("<2I", member_info.compress_size, file_size)
        for file_size in (member_info.file_size, size)
    )
    return archive.replace(*sizes)


def _build_parquet(column):
    buffer = io.BytesIO()
    pq.write_table(pa.table({"text": column}), buffer, store_schema=False, compression="zstd")
    return buffer.getvalue()


def build_bombs(directory):
    """Return the files' contents, keyed by "READER-FILENAME"."""
    xlsx, ods = samples.build_workbook_samples(directory).values()
    long_string = b"<t>" + b"a " * 400_000
    repeated_rows = b"".join(
        b'<row r="%d"><c t="s"><v>0</v></c></row>' % index for index in range(9, 9000)
    )
    oversized = _replace_in_archive(xlsx, **{_STRINGS_MEMBER: (b"<t>", b"<t>" + b"a" * 2**25)})
    last_cell_row = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    workbooks = {
        "oversized.xlsx": oversized,
        "understated.xlsx": _falsify_member_size(oversized, _STRINGS_MEMBER, 1000),
        "repeated.xlsx": _replace_in_archive(
            xlsx,
            **{
                _STRINGS_MEMBER: (b"<t>", long_string),
                _SHEET_MEMBER: (b"</sheetData>", repeated_rows + b"</sheetData>"),
            },
        ),
        "last-cell.xlsx": _replace_in_archive(
            xlsx, **{_SHEET_MEMBER: (b"</sheetData>", last_cell_row)}
        ),
        "wide.xlsx": _replace_in_archive(
            xlsx, **{_SHEET_MEMBER: (b"</sheetData>", last_cell_row.replace(b"1048576", b"5000"))}
        ),
    }
    row_repeat_change = b'rows-repeated="1"', b'rows-repeated="2000000000"'
    entities = "".join(f'<!ENTITY a{index + 1} "{f"&a{index};" * 10}">' for index in range(10))
    fasttext = samples.build_vector_samples(directory)["fasttext.bin"]
    return {
        **{
            f"{reader_name}-{name}": data
            for reader_name in ("tweets", "merge")
            for name, data in workbooks.items()
        },
        "tweets-rows.ods": _replace_in_archive(ods, **{"content.xml": row_repeat_change}),
        "tweets-repeated.parquet": _build_parquet(
            pa.DictionaryArray.from_arrays([0] * 9000, ["a " * 400_000])
        ),
        "tweets-nulls.parquet": _build_parquet(pa.nulls(3_000_000, pa.string())),
        "tweets-nested.zip": build_zip_archive(
            {"a.zip": build_zip_archive({"a.csv": b"text\nhello"})}
        ),
        "tweets-nested.csv.gz": gzip.compress(gzip.compress(bytes(2**25))),
        "tweets-deep.json": b'[{"text":"a","b":' + b"[" * 10**6,
        "claims-deep.json": b'{"@graph":[' * 400 + b"]}" * 400,
        "claims-deeper.json": b'{"@graph":[' * 5000 + b"]}" * 5000,
        "vocabulary-entity.xml": f'<?xml version="1.0"?><!DOCTYPE a [<!ENTITY a0 "ha">{entities}]>'
        "<a>&a10;</a>",
        "vocabulary-deep.xml": b'<?xml version="1.0"?>' + b"<a>" * 500_000,
        "vectors-many.bin": b"99999999999999999999 1024\nword ",
        "vectors-truncated.bin": fasttext[:94],
        "vectors-wide.bin": fasttext[:8] + struct.pack("<i", 2**31 - 1) + fasttext[12:],
    }
