"""Importing delimited and plain text: dialects, encodings, stray quotes and headers."""

import csv
import io
import shutil

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tsa_desktop import Project, TsaError
from tsa_desktop.domain.release import get_resource_directory

TWEETS = [
    ("1340539111971516416", "Café, at last; “open” – again"),
    ("1338158543359250433", 'She said "no"\nand left'),
    ("0012", "N/A"),
    ("1337858199140118533", "1e5"),
    ("1337855739918835717", "null"),
]


def build_csv(rows=TWEETS, header=("id", "text"), **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows([header, *rows] if header else rows)
    return buffer.getvalue()


STANDARD_CSV = build_csv()
EQUIVALENT_FILES = {
    "standard": STANDARD_CSV,
    "semicolons": build_csv(delimiter=";"),
    "tabs": build_csv(delimiter="\t"),
    "pipes": build_csv(delimiter="|"),
    "all quoted": build_csv(quoting=csv.QUOTE_ALL),
    "backslashes": build_csv(doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL),
    "LF": build_csv(lineterminator="\n"),
    "CR": STANDARD_CSV.replace("\r\n", "\r"),
    "CRCRLF": STANDARD_CSV.replace("\r\n", "\r\r\n"),
    "no trailing newline": STANDARD_CSV.rstrip(),
    "bom": STANDARD_CSV.encode("utf-8-sig"),
    "utf-16": build_csv(delimiter="\t").encode("utf-16"),
    "windows-1252": STANDARD_CSV.encode("cp1252"),
    "title": "Tweets\r\nCollected by the lab, in July\r\n\r\n" + STANDARD_CSV,
    "padded title": "Tweets,\r\nExported,2020-07-31\r\n,\r\n" + STANDARD_CSV,
    "sep= line": "sep=;\r\n" + build_csv(delimiter=";"),
    "no header": build_csv(header=None),
    "empty rows": STANDARD_CSV.replace("\r\n", "\r\n\r\n,\r\n"),
    "upper-case header": build_csv(header=(" Tweet ID ", "TEXT")),
    "trailing separators": STANDARD_CSV.replace("\r\n", ",,\r\n"),
    "repeated header": build_csv(TWEETS[:2]) + "\ufeff" + build_csv(TWEETS[2:]),
    "spaces after commas": build_csv(quoting=csv.QUOTE_ALL).replace('","', '", "'),
}


@pytest.mark.parametrize("content", EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_dialect_and_encoding_variants_yield_same_tweets(import_content, read_tweets, content):
    assert import_content(content).problems == ()
    assert read_tweets("id", "text") == TWEETS


def test_encoding_option_selects_codec(import_content, read_tweets):
    import_content("text\nПривет, мир\n".encode("cp1251"), encoding="cp1251")
    assert read_tweets("text") == ["Привет, мир"]
    with pytest.raises(TsaError, match='no encoding "rot13"'):
        import_content(STANDARD_CSV, encoding="rot13")


def test_invalid_byte_affects_only_its_row_and_is_reported(import_content, read_tweets):
    sample = (
        (get_resource_directory("resources") / "sample" / "tweets.csv")
        .read_text("utf-8")
        .splitlines()
    )
    lines = [f"{line} 😀".encode() for line in sample[1:]]
    report = import_content(
        b"\n".join([*lines, b"cut \xf0\x9f off", b"the end"]), "a.txt", separator="none"
    )
    assert read_tweets("text")[-3:-1] == [f"{sample[-1]} 😀", "cut \ufffd off"]
    assert [(problem.line, problem.kept) for problem in report.problems] == [(len(sample), True)]


STRAY_QUOTE_TEXTS = [
    '"Opens and never closes',
    "plain one",
    '"Wholly quoted"',
    'a 5" disk',
    'ends with one"',
]


def test_unquoted_tsv_preserves_quotes(import_content, read_tweets):
    import_content(
        "".join(f"{number}\t{text}\n" for number, text in enumerate(STRAY_QUOTE_TEXTS, 11)),
        "tweets.tsv",
    )
    assert read_tweets("text") == STRAY_QUOTE_TEXTS


def test_stray_quotes_do_not_merge_rows(import_content, read_tweets):
    texts = ['"Opens here', "plain one", 'closes here"']
    import_content("id\ttext\n" + "".join(f"{index}\t{text}\n" for index, text in enumerate(texts)))
    assert read_tweets("text") == texts


def test_csv_with_stray_quotes_keeps_all_rows(import_content, read_tweets):
    report = import_content(
        'id,text,label\n1,"never closed,pos\n2,"well, quoted",neg\n3,"Hi" he said,pos\n'
        '4,"said "no, never" twice",neg\n5,"still open,pos\n6,last,neg\n',
        label="label",
    )
    assert read_tweets("text") == [
        *('"never closed', "well, quoted", '"Hi" he said', 'said "no, never" twice'),
        *('"still open', "last"),
    ]
    assert report.votes == 6
    assert [problem.line for problem in report.problems] == [2, 4, 5, 6]


def test_multiline_cell_resembling_rows_is_reported(import_content):
    report = import_content('id,text\n1,"opens\n2,plain\n3,closes"\n4,fine\n5,fine too\n')
    assert [(problem.line, problem.kept) for problem in report.problems] == [(2, True)]


def test_rows_with_wrong_cell_count_are_reported_by_line(import_content, read_tweets):
    report = import_content(
        'id,text,city\n1,"two\nlines",Oslo\n2,a,b,Rome\n3,no city\nrest,Bonn\n4,,Lima\n5,ok,\n'
    )
    assert read_tweets("id") == ["1", "3", "5"]
    assert [(problem.line, problem.kept) for problem in report.problems] == [
        *((4, False), (5, True), (6, False), (7, False))
    ]
    assert (report.unreadable, report.doubtful) == (3, 1)


PLAIN_TEXT_LINES = [
    "Online class, again",
    '"Quoted" at the start',
    "[1] a list",
    "Yes, no",
    "Well, well",
    "N/A",
]


@pytest.mark.parametrize(
    "lines",
    [PLAIN_TEXT_LINES, PLAIN_TEXT_LINES[::-1], PLAIN_TEXT_LINES[3:5], ["Hello"], ["Help", "Oh no"]],
)
def test_plain_text_yields_one_tweet_per_line(import_content, read_tweets, lines):
    import_content("\n\n".join(lines), "tweets.txt")
    assert read_tweets("text") == lines


@pytest.mark.parametrize("header", ["text\n", "My tweets\n\nTweet\n", ""])
def test_single_column_is_not_split_at_commas(import_content, read_tweets, header):
    import_content(f'{header}Online class, again\n"Quoted, properly"\nYes, no\nWell, well\n')
    assert read_tweets("text") == [
        "Online class, again",
        "Quoted, properly",
        "Yes, no",
        "Well, well",
    ]


def test_single_named_column_is_not_split_when_all_rows_have_commas(import_content, read_tweets):
    import_content("text\nyes,no\nwell,well\nup,down\nin,out\n")
    assert read_tweets("text") == ["yes,no", "well,well", "up,down", "in,out"]


def test_first_data_row_is_not_detected_as_header(import_content, read_tweets):
    import_content(
        "great day,positive\nwhat a bad day it was,negative\nI do like this,positive\n", label="2"
    )
    assert read_tweets("label") == ["positive", "negative", "positive"]


def test_data_row_containing_column_name_is_not_detected_as_header(import_content, read_tweets):
    import_content("7,text\n8,the second tweet here\n9,and the third\n")
    assert read_tweets("id") == ["7", "8", "9"]


def test_unnamed_columns_are_detected_by_content(import_content, read_tweets):
    import_content(
        '"0","1467810369","Mon Apr 06 22:19:45 PDT 2009","NO_QUERY","ana","Awww, that is a pity"\n'
        '"4","1467810672","Mon Apr 06 22:19:49 PDT 2009","NO_QUERY","ben","is glad of it all"\n'
    )
    assert read_tweets("id", "created_at", "text")[0] == (
        "1467810369",
        "2009-04-07T05:19:45+00:00",
        "Awww, that is a pity",
    )


def test_text_column_with_unknown_name_is_detected_and_reported(import_content, read_tweets):
    report = import_content(
        "Timestamp,How was your online term?\n2020-07-01,It was long and dull\n"
    )
    assert read_tweets("text", "created_at") == [("It was long and dull", "2020-07-01")]
    assert "How was your online term?" in report.notes[0]


@example(texts=[";\r\t"], separator="\t", quoting=csv.QUOTE_ALL)
@given(
    texts=st.lists(st.text('ab ,;|\t"\n\r\\é', min_size=1).filter(str.strip), min_size=1),
    separator=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_csv_module_output_round_trips(
    tmp_path_factory, blank_project_file, texts, separator, quoting
):
    directory = tmp_path_factory.mktemp("csv")
    content = build_csv(enumerate(texts), delimiter=separator, quoting=quoting)
    (directory / "a.csv").write_bytes(content.encode())
    with Project.open(shutil.copy(blank_project_file, directory)) as project:
        project.import_files(directory / "a.csv")
        assert [row.tweet.text for row in project.tweets().rows] == texts
