"""Builders of valid sample files for each reader, which the fuzzer mutates."""

import gzip
import io
import json
from datetime import datetime
from functools import partial
from random import Random
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
from xlsxwriter import Workbook

from tests.annotation.test_excel_packets import save_edited_copy
from tests.helpers.annotators import distribute_packets, read_packet_tweet_ids
from tests.helpers.claims import import_fact_checks
from tests.helpers.projects import build_zip_archive, write_csv
from tests.helpers.small_models import get_fast_settings
from tests.helpers.synthetic_tweets import generate_labelled_pairs
from tests.io.test_claims import REVIEW, SEARCH_RESULT
from tests.io.test_json import JSON_LAYOUTS, build_choice_result, build_json_lines
from tests.lexicons.test_concepts import VOCABULARY_FILES as VOCABULARIES
from tsa_desktop import Project
from tsa_desktop.domain.topics import TopicSettings
from tsa_desktop.ml.classical.libraries import import_gensim_models

HEADER = ["id", "text", "created_at", "author", "label"]
ROWS = [
    [f"{number}", f'café "{number}", so good 😀\nagain', "2020-02-21 09:30", "ana", "positive"]
    for number in range(100, 106)
]
CLASSICAL_METHODS = {
    "tfidf": {},
    "naive-bayes": {},
    "knn": {},
    "forest": {},
    "xgboost": {},
    "logistic": {"features": "fasttext", "dimensions": 4},
}
NEURAL_METHODS = {"cnn": {}, "bigru": {}, "finetune": {}}


def build_delimited_samples(directory):
    text = write_csv(directory / "a.csv", HEADER, ROWS).read_text("utf-8")
    return {
        "a.csv": text,
        "semicolons.csv": text.replace(",", ";").encode("cp1252", "replace"),
        "a.tsv": text.replace(",", "\t").encode("utf-16"),
        "a.txt": "one good tweet\nanother tweet, 2 of them\n",
    }


def build_json_samples(directory):
    tweet = {"id_str": "1", "full_text": "Q&amp;A…", "created_at": "Wed Oct 10 20:19:24 +0000 2018"}
    v1_tweet = {**tweet, "user": {"screen_name": "ana"}, "extended_tweet": {"full_text": "whole"}}
    v2_page = {
        "data": [
            {"id": "1", "text": "RT @ben: cut…", "author_id": "7", "note_tweet": {"text": "long"}},
            {
                "id": "2",
                "text": "RT @b: a",
                "referenced_tweets": [{"type": "retweeted", "id": "9"}],
            },
        ],
        "includes": {"users": [{"id": "7", "username": "a"}], "tweets": [{"id": "9", "text": "b"}]},
    }
    studio_annotation = {
        "completed_by": {"id": 2, "email": "ben"},
        "result": [build_choice_result("Negative")],
    }
    prodigy_record = {"text": "one", "_input_hash": 1, "_annotator_id": "ben", "answer": "accept"}
    shapes = (
        "wrapped",
        "keyed by id",
        "column objects",
        "column arrays",
        "pandas split",
        "header and rows",
    )
    return {
        **{f"{shape}.json": JSON_LAYOUTS[shape] for shape in shapes},
        "v1.jsonl": build_json_lines(
            v1_tweet, {**tweet, "retweeted_status": v1_tweet, "quoted_status": v1_tweet}
        ),
        "v2.jsonl": build_json_lines(v2_page),
        "studio.json": json.dumps(
            [{"id": 8, "data": {"text": "one"}, "annotations": [studio_annotation]}]
        ),
        "prodigy.jsonl": build_json_lines(
            prodigy_record | {"accept": [2], "options": [{"id": 2, "text": "neu"}]}
        ),
        "tweets.js": f"window.YTD.tweets.part0 = {json.dumps([{'tweet': tweet}])}",
    }


def build_archive_samples(directory):
    note = {"createdAt": "2018-10-10T20:19:24.000Z", "core": {"text": "Q&A at length"}}
    notes = f"window.YTD.note_tweet.part0 = {json.dumps([{'noteTweet': note}])}"
    doccano = build_json_lines({"id": 5, "text": "one", "label": ["pos"]})
    return {
        "a.csv.gz": gzip.compress(build_delimited_samples(directory)["a.csv"].encode(), mtime=0),
        "a.zip": build_zip_archive(
            {"in/a.csv": build_delimited_samples(directory)["a.csv"], "README": "About"}
        ),
        "doccano.zip": build_zip_archive({"ana.jsonl": doccano, "ben.jsonl": doccano}),
        "account.zip": build_zip_archive(
            {"tweets.js": build_json_samples(directory)["tweets.js"], "note-tweet.js": notes}
        ),
    }


def build_workbook_samples(directory):
    buffer = io.BytesIO()
    with Workbook(buffer, {"default_date_format": "dd/mm/yyyy hh:mm"}) as workbook:
        workbook.set_properties({"created": datetime(2020, 1, 1)})
        sheet = workbook.add_worksheet()
        for row_index, row in enumerate([HEADER, *ROWS, [7, "text", datetime(2020, 2, 21), True]]):
            sheet.write_row(row_index, 0, row)
    cell = (
        '<table:table-cell office:value-type="string" table:number-columns-repeated="1">'
        "<text:p>{}<text:s text:c='2'/></text:p></table:table-cell>"
    )
    row = '<table:table-row table:number-rows-repeated="1">{}</table:table-row>'
    body = "".join(row.format("".join(map(cell.format, values))) for values in [HEADER, *ROWS[:2]])
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": "<office:document-content><office:body><office:spreadsheet>"
        f'<table:table table:name="One">{body}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>",
    }
    return {"a.xlsx": buffer.getvalue(), "a.ods": build_zip_archive(members)}


def build_parquet_samples(directory):
    extra_fields = {
        "user": {"name": "ana", "tags": ["a"]},
        "created_at": datetime(2020, 2, 21),
        "n": 0.5,
    }
    table = pa.Table.from_pylist(
        [dict(zip(HEADER, row, strict=True)) | extra_fields for row in ROWS]
    )
    pq.write_table(table, directory / "a.parquet")
    return {"a.parquet": (directory / "a.parquet").read_bytes()}


def build_lexicon_samples(directory):
    settings = json.dumps({"cleaning": {"ngrams": 2}, "cut_points": {"edges": [-0.6, 0, 0.2, 0.6]}})
    header = ["term", "polarity", "weight", "tweets", "settings"]
    csv_path = write_csv(
        directory / "a.csv", header, [["good", 1, 2, 3, settings], ["bad", -1, 1, 4, ""]]
    )
    return {"ours.csv": csv_path.read_bytes(), "list.txt": "good\t3\nnot good\t-2\nmeh\tnegative\n"}


def build_vocabulary_samples(directory):
    return {**VOCABULARIES, "mtrees.bin": "Sugar;C19.246\nInfarct;C14.280\n"}


def build_claim_samples(directory):
    return {
        "review.json": json.dumps({"@graph": [REVIEW]}),
        "search.json": json.dumps({"claims": [SEARCH_RESULT]}),
        "a.csv": "claim,verdict,link,date\nThe moon is cheese,false,https://a.example,2020-05-01\n",
    }


def build_vector_samples(directory):
    model = import_gensim_models().FastText(
        [["good", "café"]], vector_size=4, min_count=1, bucket=10
    )
    import_gensim_models().fasttext.save_facebook_model(model, str(directory / "fasttext.bin"))
    for name in ("glove.txt", "glove.txt.gz", "words.vec", "words.bin", "words.bin.gz"):
        options = {"binary": ".bin" in name, "write_header": "glove" not in name}
        model.wv.save_word2vec_format(directory / name, **options)
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def create_labelled_project(directory):
    rows = [
        (number, text, f"2021-01-{1 + number % 28:02}", "ana", label, label, "north")
        for number, (text, label) in enumerate(
            generate_labelled_pairs(negative=12, neutral=12, positive=12), 1
        )
    ]
    project = Project.create(directory / "study.tsa")
    source = write_csv(directory / "a.csv", [*HEADER[:4], "Ana", "Ben", "place"], [*rows, [99]])
    project.import_files(source, label=["Ana", "Ben"])
    return project


def build_model_samples(directory, methods=CLASSICAL_METHODS):
    with create_labelled_project(directory) as project:
        for method, settings in methods.items():
            project.train(method=method, name=method, **get_fast_settings(method), **settings)
            project.export_model(method, directory / f"{method}.tsamodel")
    return {path.name: path.read_bytes() for path in directory.glob("*.tsamodel")}


def _create_returned_files(project):
    sheet = distribute_packets(project, "Cy", size=8, votes=3, excel=True, fields=("place",))["Cy"]
    packet = sheet.with_suffix(".tsapack")
    with Project.open(packet) as packet_project:
        tweet_ids = read_packet_tweet_ids(packet)
        for tweet_id, label in zip(
            tweet_ids, ["negative", "neutral", "positive"] * 2, strict=False
        ):
            packet_project.vote(tweet_id, label)
        packet_project.vote(tweet_ids[0], "very positive")
        packet_project.skip(tweet_ids[6])
        packet_project.flag(tweet_ids[1], "odd")
    return packet, save_edited_copy(sheet, "filled.xlsx", dict.fromkeys(tweet_ids[:6], "neutral"))


def build_packet_samples(directory):
    with create_labelled_project(directory) as project:
        return {"Cy.tsapack": _create_returned_files(project)[0].read_bytes()}


def build_packet_sheet_samples(directory):
    with create_labelled_project(directory) as project:
        return {"Cy.xlsx": _create_returned_files(project)[1].read_bytes()}


def build_project_samples(directory):
    with create_labelled_project(directory) as project:
        project.merge(_create_returned_files(project)[0])
        project.rule("1", "neutral")
        project.score()
        project.freeze("gold")
        project.train(method="naive-bayes", gold="gold", name="ours")
        project.predict()
        project.learn_lexicon("own", gold="gold")
        project.compare(["naive-bayes"], gold="gold")
        project.find_topics(TopicSettings(counts=(2,)))
        project.set_groups("things", {"rooms": ["room", "door"]})
        import_fact_checks(project)
    return {"study.tsa": project.path.read_bytes()}


build_neural_model_samples = partial(build_model_samples, methods=NEURAL_METHODS)


def build_sample_bytes(build_samples, directory):
    """Call `build_samples` with deterministic UUIDs, and return each file's bytes by name."""
    with patch("os.urandom", Random(0).randbytes):
        samples = build_samples(directory)
    return {
        name: content.encode() if isinstance(content, str) else content
        for name, content in samples.items()
    }
