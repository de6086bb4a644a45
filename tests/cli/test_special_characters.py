"""Tests that special characters survive import, search, every command and every export."""

import csv
import json
import re
import shlex
from contextlib import chdir
from zipfile import ZipFile

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from tests.annotation.test_excel_packets import read_workbook_cells, save_edited_copy
from tests.helpers.projects import write_csv
from tests.helpers.synthetic_tweets import generate_labelled_pairs
from tsa_desktop import Plan, Project, TweetFilter
from tsa_desktop.cli.main import tsa as tsa_group

TEXTS = [
    '<b onclick="x()">bold</b> &amp; <script>alert(1)</script>',
    "<r><t>rich</t></r>",
    'it\'s "quoted", twice"" and \\ \'single\'',
    "$5 or $x^{2}$ %s {0} {name} \\frac{",
    '=HYPERLINK("x")',
    "+1+1",
    "-2+3",
    "@SUM(A1)",
    "{=1+1}",
    "\t=1+2",
    "'=already guarded",
    "this AND that OR NOT NEAR(a b) text:x ^start (open * -minus",
    "100% _under_ [bold red]markup[/] [/oops] :smile:",
    "before\0after",
    "\x1b[2J\x1b]0;title\x07\x9b31m escapes\rover",
    "\u202eمرحبا بالعالم שלום\u200f",
    "not characters \ufffe\uffff _x0041_ \u2028 \x85",
    "half \ud83d of an emoji",
]
STORED_TEXTS = [text.replace("\ud83d", "\ufffd") for text in TEXTS]
SPECIAL_PREFIX = "=<b>[/x]$^{0}%s'\"*\x1b[2j\0\u202eש"
ANNOTATOR, TASK, GOOD, BAD, NAME, FIELD = (f"{SPECIAL_PREFIX}{suffix}" for suffix in "abcdef")
CONTROL_CHARACTER_PATTERN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@pytest.fixture
def populated_project(project, tmp_path):
    """Return a project in which each text is also the tweet's id, author and field value."""
    path = tmp_path / "special.jsonl"
    rows = [{"id": f"{text}.", "text": text, "author": text, FIELD: text} for text in TEXTS]
    path.write_text("\n".join(map(json.dumps, rows)))
    project.import_files(path)
    return project


def find_texts(project, **conditions):
    return [row.tweet.text for row in project.tweets(TweetFilter(**conditions)).rows]


def test_texts_are_stored_verbatim_and_match_search_author_and_id(populated_project):
    assert find_texts(populated_project) == STORED_TEXTS
    for text in STORED_TEXTS:
        assert text in find_texts(populated_project, search=text.replace('"', " "))
        assert find_texts(populated_project, author=text) == [text]
        assert find_texts(populated_project, ids=(f"{text}.".strip().replace("\0", ""),)) == [text]


@pytest.mark.parametrize(
    ("search", "expected_indices"),
    [("OR", [3, 11]), ("NOT NEAR(", [11]), ("text:x", [11]), ("%", [3, 12]), ('"', [0, 2, 4])],
)
def test_search_treats_operators_as_literal_words(populated_project, search, expected_indices):
    assert find_texts(populated_project, search=search) == [
        STORED_TEXTS[index] for index in expected_indices
    ]


def read_exported_rows(path):
    """Read the export at `path` as dicts, asserting that no cell is a spreadsheet formula."""
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    if path.suffix == ".xlsx":
        assert b"<f>" not in ZipFile(path).read("xl/worksheets/sheet1.xml")
        header, *rows = read_workbook_cells(path)["Sheet1"]
    else:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file, delimiter="," if path.suffix == ".csv" else "\t")
        assert not any(cell.startswith(tuple("=+-@\t")) for row in [header, *rows] for cell in row)
        header, *rows = (
            [re.sub("^'(?='*[-=+@\t])", "", cell) for cell in row] for row in [header, *rows]
        )
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx", "jsonl", "parquet"])
def test_exports_preserve_texts_names_and_labels(populated_project, tmp_path, extension):
    populated_project.add_task(TASK, [GOOD, BAD])
    for row in populated_project.tweets().rows:
        populated_project.vote(row.tweet.id, GOOD, annotator=ANNOTATOR, task=TASK)
    tweets = read_exported_rows(populated_project.export(tmp_path / f"tweets.{extension}").path)
    assert [(row["text"], row[FIELD], row[f"{TASK}_gold"]) for row in tweets] == [
        (text, text, GOOD) for text in STORED_TEXTS
    ]
    votes = read_exported_rows(
        populated_project.export(tmp_path / f"votes.{extension}", votes=True).path
    )
    assert [[*row.values()][1:] for row in votes] == [
        [text, TASK, ANNOTATOR, GOOD] for text in STORED_TEXTS
    ]
    with Project.create(tmp_path / "reimported.tsa") as reimported_project:
        reimported_project.import_files(tmp_path / f"tweets.{extension}")
        assert find_texts(reimported_project) == STORED_TEXTS


def test_excel_packet_round_trips_special_characters(populated_project, tmp_path):
    populated_project.add_task(TASK, [GOOD, BAD])
    (assignment,) = populated_project.hand_out(
        Plan((ANNOTATOR,), tasks=(TASK,), excel=True), tmp_path / "out"
    ).shares
    sheet_path = assignment.files[-1]
    with ZipFile(sheet_path) as workbook:
        assert not any(b"<f>" in workbook.read(name) for name in workbook.namelist())
    header, *rows = read_workbook_cells(sheet_path)["Tweets"]
    responses = {row[0]: BAD for row in rows}
    populated_project.merge(save_edited_copy(sheet_path, "back.xlsx", responses, column=header[-2]))
    assert populated_project.counts(TASK).labels[BAD] == len(TEXTS)


# All lines run on one project. Upper-case words are placeholders for the special names above. The
# name after a colon must appear in the output.
SCRIPT = """
import tweets.csv --label ANNOTATOR --label Ben --task TASK
import tweets.csv --label mood --as ANNOTATOR
import tweets.csv --label mood --as NAME --machine-labels
import tweets.csv --preview : FIELD
imports
import-problems
status : TASK
tweets --task TASK --label GOOD : GOOD
exclude --tweet 9 --reason NAME
include
tasks : BAD
label-add NAME --task TASK : NAME
label-merge NAME GOOD --task TASK : GOOD
label-unmerge NAME --task TASK : NAME
label-edit NAME --name FIELD --task TASK : FIELD
task-edit FIELD GOOD BAD --task TASK : FIELD
task-add NAME GOOD BAD : NAME
guidelines --task NAME
next --as ANNOTATOR --task NAME : GOOD
vote 1 GOOD --as ANNOTATOR --task NAME : GOOD
undo --as ANNOTATOR
skip 2 --as ANNOTATOR --task NAME
flag 2 --note NAME --as ANNOTATOR --task TASK
consensus 1 --task TASK : ANNOTATOR
agreement --pairs --task TASK : ANNOTATOR
annotators --task TASK : ANNOTATOR
rulings --task TASK : NAME
rule 2 GOOD --note NAME --task TASK : GOOD
off-topic --task TASK
quorum 2 --task TASK
leave-out ANNOTATOR : ANNOTATOR
leave-out ANNOTATOR --undo : ANNOTATOR
gold-preview --task TASK
gold --name NAME --task TASK : NAME
gold --name FIELD : FIELD
gold-sets : NAME
gold-compare NAME NAME
gold-export gold.xlsx --gold NAME
packets --annotators ANNOTATOR --name NAME --task NAME --size 4 --show FIELD --out out : ANNOTATOR
rounds : NAME
resend ANNOTATOR --out resent
merge out : ANNOTATOR
reassign ANNOTATOR --to GOOD --out others : GOOD
round NAME --close : NAME
score
score --text NAME
lexicon-disagreement
lexicon-agreement --gold FIELD : FIELD
cut-points --fit --gold FIELD
clean --text NAME : NAME
lexicon-learn --name NAME --gold FIELD : NAME
lexicons : NAME
lexicon NAME : NAME
lexicon-edit NAME --set word=1 : NAME
lexicon-apply NAME --out scores.csv
lexicon-export NAME terms.xlsx
lexicon-import terms.xlsx --name GOOD : GOOD
lexicon-delete GOOD : GOOD
concepts --text NAME
train --task TASK --method naive-bayes --gold NAME --name NAME : GOOD
evaluate tweets.csv --task TASK --label Ben
models : NAME
model NAME : BAD
model-export NAME m.tsamodel
model-import m.tsamodel --name GOOD : GOOD
model-use NAME : NAME
model-delete GOOD : GOOD
machine-labels : NAME
curve --task TASK --method naive-bayes --gold NAME
second-look --task TASK --method naive-bayes --gold NAME
predict --task TASK : GOOD
explain NAME --task TASK
compare --task TASK --method naive-bayes --gold NAME --name NAME --folds 2 : NAME
compare-add --name NAME --method tree
comparisons : NAME
compare-show --name NAME : GOOD
compare-tweets GOOD GOOD --name NAME
compare-groups --name NAME --column FIELD
compare-join --name NAME answers.csv --as ANNOTATOR : ANNOTATOR
compare-export table.tex --name NAME
compare-delete NAME : NAME
claims-import claims.csv
claims --list : NAME
evidence NAME
topics --count 2 --counts 2
topic-name 1 NAME --theme GOOD : NAME
topic-list : NAME
topic-runs
stop-words --add NAME
groups NAME rooms=room : NAME
facets : TASK
chart shares --task TASK : GOOD
behind --task TASK
sample --task TASK
update
export all.parquet
copy copy.tsa
task-add ANNOTATOR GOOD BAD
task-delete ANNOTATOR : ANNOTATOR
gold-delete FIELD : FIELD
"""


def run_script(directory, placeholder_values, *options):
    """Run `SCRIPT` in `directory`, yielding each line, its result and the name it must print."""
    labelled_texts = generate_labelled_pairs(positive=26, negative=26)
    labels = {"positive": GOOD, "negative": BAD}
    rows = [
        (
            number,
            f"{STORED_TEXTS[number % len(STORED_TEXTS)]} {text}",
            NAME,
            sentiment,
            *[labels[sentiment]] * 2,
        )
        for number, (text, sentiment) in enumerate(labelled_texts, 1)
    ]
    write_csv(
        directory / "tweets.csv", ["id", "text", FIELD, "mood", ANNOTATOR, "Ben"], [*rows, [NAME]]
    )
    write_csv(directory / "answers.csv", ["id", "predicted"], [(row[0], GOOD) for row in rows])
    write_csv(directory / "claims.csv", ["claim", "verdict"], [(NAME, "false")])
    for line in SCRIPT.strip().splitlines():
        command_line, _, expected_placeholder = line.partition(" : ")
        command, *arguments = (
            placeholder_values.get(word, word) for word in shlex.split(command_line)
        )
        with chdir(directory):
            result = CliRunner().invoke(
                tsa_group, [command, "a.tsa", *arguments, *options], color=True
            )
        assert not isinstance(result.exception, Exception), (line, result.exception)
        yield line, result, placeholder_values.get(expected_placeholder, "")


PLACEHOLDER_VALUES = {
    "ANNOTATOR": ANNOTATOR,
    "TASK": TASK,
    "GOOD": GOOD,
    "BAD": BAD,
    "NAME": NAME,
    "FIELD": FIELD,
}


def test_text_output_preserves_names_except_control_characters(tmp_path):
    for line, result, expected_name in run_script(tmp_path, PLACEHOLDER_VALUES):
        assert result.exit_code == 0, (line, result.output)
        assert not CONTROL_CHARACTER_PATTERN.search(result.output), line
        assert CONTROL_CHARACTER_PATTERN.sub(" ", expected_name) in result.output, line


def test_json_output_preserves_names_exactly(tmp_path):
    for line, result, expected_name in run_script(tmp_path, PLACEHOLDER_VALUES, "--json"):
        assert isinstance(json.loads(result.stdout), dict), line
        assert json.dumps(expected_name)[1:-1] in result.stdout, line
        assert not CONTROL_CHARACTER_PATTERN.search(result.output), line


def test_name_with_lone_surrogate_does_not_corrupt_project(tmp_path):
    for line, result, _ in run_script(
        tmp_path, PLACEHOLDER_VALUES | {"NAME": "caf\udce9"}, "--json"
    ):
        assert "damaged" not in result.stderr, line
