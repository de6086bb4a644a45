"""Importing JSON: generic layouts, Twitter schemas and labelling tool exports."""

import io
import json
from zipfile import ZipFile

import pytest

from tsa_desktop import TsaError

RECORDS = [{"id": 1340539111971516417, "text": "a &amp; b"}, {"id": 2, "text": "null"}]


def build_json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


JSON_LAYOUTS = {
    "lines": build_json_lines(*RECORDS),
    "array": json.dumps(RECORDS),
    "indented": json.dumps(RECORDS, indent=2),
    "concatenated objects": "".join(json.dumps(row, indent=2) for row in RECORDS),
    "array per line": build_json_lines(RECORDS[:1], RECORDS[1:]),
    "wrapped": json.dumps({"count": 2, "tweets": RECORDS}),
    "data key": json.dumps({"data": RECORDS}, indent=1),
    "keyed by id": json.dumps({str(row["id"]): {"text": row["text"]} for row in RECORDS}),
    "column objects": json.dumps(
        {key: dict(enumerate(row[key] for row in RECORDS)) for key in RECORDS[0]}
    ),
    "column arrays": json.dumps({key: [row[key] for row in RECORDS] for key in RECORDS[0]}),
    "pandas split": json.dumps(
        {"columns": ["id", "text"], "data": [[*row.values()] for row in RECORDS]}
    ),
    "header and rows": json.dumps([["id", "text"], *([*row.values()] for row in RECORDS)]),
    "utf-16": json.dumps(RECORDS).encode("utf-16"),
}


@pytest.mark.parametrize("content", JSON_LAYOUTS.values(), ids=JSON_LAYOUTS)
def test_common_json_layouts_yield_same_tweets(import_content, read_tweets, content):
    import_content(content, "a.json")
    assert read_tweets("id", "text") == [("1340539111971516417", "a &amp; b"), ("2", "null")]


def test_array_larger_than_read_buffer_is_fully_imported(import_content, read_tweets):
    texts = [f"{number} " + 'é"],' * 300 for number in range(700)]
    import_content(json.dumps([{"text": text} for text in texts], indent=1), "a.json")
    assert read_tweets("text") == texts


def test_invalid_lines_are_reported_and_valid_lines_imported(import_content, read_tweets):
    report = import_content(
        'connecting\n{"text": "half \\ud83d"}\n7\n{"text": "ok"}\n{"text": "cu', "a.jsonl"
    )
    assert read_tweets("text") == ["half \ufffd", "ok"]
    assert [(problem.line, problem.kept) for problem in report.problems] == [
        *((1, False), (2, True), (3, False), (5, False))
    ]


def test_column_absent_from_sample_rows_is_found(import_content):
    unlabelled_records = [{"text": f"tweet {number}"} for number in range(300)]
    assert (
        import_content(
            build_json_lines(*unlabelled_records, {"text": "late", "label": "pos"}),
            "a.jsonl",
            label="label",
        ).votes
        == 1
    )


def test_api_v1_yields_full_unescaped_texts(import_content, read_tweets):
    extended_tweet = {
        "text": "cut…",
        "extended_tweet": {"full_text": "R&amp;D &lt;3 &amp;lt; &copy"},
    }
    import_content(
        build_json_lines(
            {
                "id": 1.2e18,
                "id_str": "1200000000000000001",
                "user": {"screen_name": "ana"},
                **extended_tweet,
            },
            {"delete": {"status": {"id": 5}}},
            {"id_str": "2", "text": "RT @ana: cut…", "retweeted_status": extended_tweet},
        ),
        "a.json",
    )
    assert read_tweets("id", "text", "author") == [
        ("1200000000000000001", "R&D <3 &lt; &copy", "ana"),
        ("2", "RT @ana: R&D <3 &lt; &copy", None),
    ]


def test_stream_warning_is_not_imported_as_tweet(import_content, read_tweets):
    warning = {"warning": {"code": "FALLING_BEHIND", "message": "Your connection is too slow."}}
    report = import_content(build_json_lines(warning, {"id_str": "1", "text": "one"}), "a.jsonl")
    assert report.problems == ()
    assert read_tweets("text") == ["one"]


def test_api_v2_imports_results_and_resolves_includes(import_content, read_tweets):
    retweet = {"id": "1", "text": "RT @ben: cut…", "author_id": "7"}
    response = {
        "data": [
            {**retweet, "referenced_tweets": [{"type": "retweeted", "id": "9"}]},
            {"id": "2", "text": "cut…", "note_tweet": {"text": "long &amp; whole"}},
        ],
        "includes": {
            "users": [{"id": "7", "username": "ana"}],
            "tweets": [{"id": "9", "text": "the original"}],
        },
    }
    assert (
        import_content(
            build_json_lines(response, {"meta": {"result_count": 0}}), "a.jsonl"
        ).problems
        == ()
    )
    assert read_tweets("text", "author") == [
        ("RT @ben: the original", "ana"),
        ("long & whole", None),
    ]


def test_account_archive_imports_only_tweets(import_content, read_tweets):
    def build_tweet(tweet_id, text):
        created_at = "Wed Oct 10 20:19:24 +0000 2018"
        return {"tweet": {"id_str": tweet_id, "full_text": text, "created_at": created_at}}

    note = {"createdAt": "2018-10-10T20:19:24.000Z", "core": {"text": "A long story, to its end"}}
    records_by_file = {
        "tweets": [build_tweet("1", "Q&amp;A")],
        "tweets-part1": [build_tweet("2", "@ben A long story, to… https://t.co/a")],
        "note-tweet": [{"noteTweet": note}],
        "deleted-tweets": [build_tweet("3", "regretted")],
        "direct-messages": [{"text": "private"}],
        "like": [{"like": {"tweetId": "4", "fullText": "someone else's"}}],
    }
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        archive.writestr("data/README.txt", "About your archive")
        for name, records in records_by_file.items():
            variable = name.removesuffix("-part1").replace("-", "_")
            archive.writestr(
                f"data/{name}.js", f"window.YTD.{variable}.part0 = {json.dumps(records)}"
            )
    import_content(buffer.getvalue(), "archive.zip")
    assert read_tweets("id", "text") == [("1", "Q&A"), ("2", "@ben A long story, to its end")]
    with pytest.raises(TsaError, match="holds no tweets"):
        import_content(
            'window.YTD.direct_messages.part0 = [{"text": "private"}]', "direct-messages.js"
        )


def build_choice_result(label, question="sentiment"):
    return {"from_name": question, "type": "choices", "value": {"choices": [label]}}


def test_label_studio_imports_only_completed_annotations(project, import_content):
    annotations = [
        {
            "completed_by": 1,
            "result": [build_choice_result("Positive"), build_choice_result("Fake", "veracity")],
        },
        {
            "completed_by": {"id": 2, "email": "ben@example.org"},
            "result": [build_choice_result("Negative")],
        },
        {"completed_by": 3, "result": [build_choice_result("Neutral")], "was_cancelled": True},
        {"completed_by": 4, "result": []},
    ]
    predictions = [{"result": [build_choice_result("Neutral")]}]
    tasks = [
        {"id": 8, "data": {"text": "one", "sentiment": "neutral"}, "annotations": annotations},
        {"id": 9, "data": {"text": "two"}, "annotations": [], "predictions": predictions},
    ]
    report = import_content(json.dumps(tasks), "a.json")
    assert (report.tweets, report.votes) == (2, 2)
    assert "veracity" in report.notes[0]
    assert project.consensus("8").votes == {
        "Label Studio user 1": "positive",
        "ben@example.org": "negative",
    }
    import_content(json.dumps(tasks), "a.json", task="veracity")
    assert project.consensus("8", task="veracity").label == "false"


def test_doccano_annotator_is_read_from_file_name(project, import_content):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for user, labels in {
            "ana": ["pos"],
            "ben": ["neg"],
            "cy": [],
            "di": ["pos", "neg"],
        }.items():
            archive.writestr(
                f"{user}.jsonl", build_json_lines({"id": 5, "text": "one", "label": labels})
            )
        archive.writestr("ed.csv", "id,text,label,Comments\n5,one,neutral,\n")
    report = import_content(buffer.getvalue(), "export.zip")
    assert project.consensus("5").votes == {"ana": "positive", "ben": "negative", "ed": "neutral"}
    assert [problem.file for problem in report.problems] == ["export.zip/di.jsonl"]


def test_prodigy_imports_only_accepted_answers(project, import_content, read_tweets):
    def build_task(annotator, answer, text="one", **fields):
        return {
            "text": text,
            "_input_hash": 1,
            "_annotator_id": annotator,
            "answer": answer,
            **fields,
        }

    import_content(
        build_json_lines(
            build_task("ana", "reject", label="NEGATIVE"),
            build_task("ana", "accept", label="POSITIVE"),
            build_task("ben", "accept", accept=[2], options=[{"id": 2, "text": "neutral"}]),
            build_task("cy", "ignore", "two", accept=["positive"]),
        ),
        "a.jsonl",
    )
    assert read_tweets("text") == ["one", "two"]
    assert project.consensus(read_tweets("id")[0]).votes == {"ana": "positive", "ben": "neutral"}
    assert project.status().votes == 2


def test_unrelated_tool_labels_require_task_option(project, import_content):
    content = build_json_lines(
        *(
            {"id": index, "text": "a", "label": [label]}
            for index, label in enumerate(["Drug", "Ill"])
        )
    )
    report = import_content(content, "ana.jsonl")
    assert (report.tweets, report.votes) == (2, 0)
    assert "--task" in report.notes[0]
    assert import_content(content, "ana.jsonl", task="kind").votes == 2
    assert project.task("kind").label_names == ("Drug", "Ill")
