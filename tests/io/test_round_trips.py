"""Column names, texts and types must round-trip through an export."""

import json
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.helpers.projects import add_tweets, write_csv
from tsa_desktop import Project, TsaError, TweetFilter


def reimport_tweets(project, path):
    project.export(path)
    with Project.create(path.with_name("second.tsa")) as second_project:
        second_project.import_files(path)
        return [row.tweet for row in second_project.tweets(limit=1000).rows]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".jsonl", ".parquet"])
def test_column_names_round_trip(project, tmp_path, suffix):
    fields = dict.fromkeys(["=note", "'=note", "@who", "-1", "_x005F_x0041_"], "value")
    source = write_csv(tmp_path / "a.csv", ["text", *fields], [["one", *fields.values()]])
    project.import_files(source)
    assert reimport_tweets(project, tmp_path / f"out{suffix}")[0].fields == fields


def test_excel_escape_sequences_round_trip(project, tmp_path):
    rng = Random(0)
    fragments = ["_x005F", "_x0041", "_x000d", "_", "x0041", "\x01", "\r", "\n", " ", "<&"]
    texts = ["_x005F_x0041_", "_x0041\x01"]
    texts += [f"a{''.join(rng.choices(fragments, k=5))}" for _ in range(200)]
    source = tmp_path / "a.json"
    source.write_text(json.dumps([{"text": text} for text in texts]))
    project.import_files(source)
    assert [tweet.text for tweet in reimport_tweets(project, tmp_path / "out.xlsx")] == texts


def test_excel_cell_limit_counts_utf16_code_units(project, tmp_path):
    add_tweets(project, ["🎉" * 20_000])
    with pytest.raises(TsaError, match="40,000 characters"):
        project.export(tmp_path / "out.xlsx")


@pytest.mark.parametrize("search", ["", "no such text"])
def test_empty_parquet_columns_keep_their_types(project, tmp_path, search):
    add_tweets(project, ["one"])
    project.export(tmp_path / "out.parquet", TweetFilter(search=search))
    schema = pq.read_schema(tmp_path / "out.parquet")
    for name in ("vader", "textblob", "sentiment_confidence", "veracity_confidence"):
        assert schema.field(name).type == pa.float64()
    assert schema.field("sentiment_gold").type == pa.string()
