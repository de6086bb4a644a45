"""Importing ids, dates and labels, re-importing, and undoing an import."""

import pytest

from tests.helpers.projects import add_tweets, write_csv
from tsa_desktop import Cancelled, Progress, TsaError, TweetFilter
from tsa_desktop.domain.errors import FileFormatError, NotFoundError
from tsa_desktop.domain.imports import ImportOptions, LabelSpelling
from tsa_desktop.io.import_plan import read_labelled_texts

SENTIMENT_SCALE = ["very negative", "negative", "neutral", "positive", "very positive"]


def build_labelled_csv(*labels):
    return "id;text;label\n" + "".join(
        f"{index};tweet {index};{label}\n" for index, label in enumerate(labels)
    )


def test_scientific_notation_ids_do_not_merge_tweets(import_content, read_tweets):
    content = "id;text\n1.36034E+18;one\n1,36034E+18;two\n1.36034E+18;three\n;four\n1e5;five\n"
    report = import_content(content)
    assert "rounded the id in 3 rows" in report.notes[0]
    assert len(set(read_tweets("id"))) == 5
    assert read_tweets("id")[-1] == "1e5"
    assert import_content(content).tweets == 0


def test_id_collision_keeps_both_tweets_and_their_votes(import_content, read_tweets):
    content = "id,text,label\n7,one,pos\n7,two,neg\n7,one,pos\n"
    assert "suffix" in import_content(content, label="label").notes[1]
    assert read_tweets("text", "label") == [("one", "positive"), ("two", "negative")]
    assert read_tweets("id")[1].startswith("7-")
    assert import_content(content, label="label").batch is None


def test_import_without_ids_keeps_repeats_and_skips_overlap(project, import_content, read_tweets):
    import_content("text\nsame\nsame\nother\n")
    report = import_content("text\nnew\nsame\nother\nsame\nsame\n", "later.csv")
    assert (report.tweets, report.known) == (2, 3)
    assert project.tweets(TweetFilter(batch=report.batch)).total == 2
    assert project.status().copies == 2


def test_crlf_line_endings_do_not_create_new_tweets(import_content):
    import_content('id,text\n1,"a\nb"\n,"c\nd"\n')
    assert import_content('id,text\r\n1,"a\r\nb"\r\n,"c\r\nd"\r\n').known == 2


@pytest.mark.parametrize(
    ("content", "options", "expected_class"),
    [
        ("text\nhi\n", {"text": "absent"}, NotFoundError),
        ("text,date\nhi,01/02/2020\n", {}, FileFormatError),
    ],
)
def test_failed_import_raises_public_error_class(import_content, content, options, expected_class):
    with pytest.raises(TsaError, match="Nothing was imported") as raised:
        import_content(content, **options)
    assert raised.type is expected_class


def test_extra_columns_are_stored_as_fields(project, import_content):
    import_content("user_description,user_name,text,city\nI write a lot of things,ana,hi,Oslo\n")
    tweet = project.tweets().rows[0].tweet
    assert (tweet.text, tweet.author) == ("hi", "ana")
    assert tweet.fields == {"user_description": "I write a lot of things", "city": "Oslo"}


@pytest.mark.parametrize(
    ("last_date", "expected"), [("13/02", "2020-02-01"), ("02/13", "2020-01-02")]
)
def test_date_order_is_inferred_from_entire_column(
    import_content, read_tweets, last_date, expected
):
    import_content("text,date\n" + "hi,01/02/2020\n" * 500 + f"hi,{last_date}/2020\n")
    assert read_tweets("created_at")[0] == expected


def test_ambiguous_dates_require_order_option(project, import_content, read_tweets, tmp_path):
    content = "text,date\none,01/01/2020\ntwo,01/02/2020\nthree,soon\n"
    with pytest.raises(TsaError, match=r'line 3: "01/02/2020".*--day-first'):
        import_content(content)
    assert project.preview_import(tmp_path / "tweets.csv").unclear_date == "01/02/2020"
    assert import_content(content, day_first=True).doubtful == 1
    assert read_tweets("created_at") == ["2020-01-01", "2020-02-01", None]
    assert read_tweets("fields")[2] == {"date as written": "soon"}


def test_column_with_mixed_date_orders_is_rejected(import_content):
    with pytest.raises(TsaError, match="different orders"):
        import_content("text,date\none,13/01/2020\ntwo,01/13/2020\n")


@pytest.mark.parametrize(
    "spellings",
    [
        ["Extremely Negative", "NEG", " Neutral ", "pos", "very_positive"],
        ["−2", "-1", "0", "+1", "2.0"],
        ["-1", "-0,5", "0.0", ".5", "1"],
    ],
)
def test_common_label_spellings_need_no_mapping(import_content, read_tweets, spellings):
    assert import_content(build_labelled_csv(*spellings, "", " "), label="label").votes == 5
    assert read_tweets("label") == [*SENTIMENT_SCALE, None, None]


@pytest.mark.parametrize("numbers", ["0 1 2", "-1 0 1", "0 2 4"])
def test_ambiguous_numeric_labels_suggest_mapping(project, import_content, read_tweets, numbers):
    mapping = dict(zip(numbers.split(), SENTIMENT_SCALE[1:4], strict=True))
    suggestion = " ".join(f"--map {number}={label}" for number, label in mapping.items())
    with pytest.raises(TsaError, match=suggestion):
        import_content(build_labelled_csv(*mapping), label="label")
    import_content(build_labelled_csv(*mapping), label="label", mapping=mapping)
    assert read_tweets("label") == SENTIMENT_SCALE[1:4]


def test_numeric_scale_is_inferred_per_file(project, tmp_path):
    paths = [tmp_path / "five.csv", tmp_path / "three.csv"]
    paths[0].write_text(build_labelled_csv(-2, -1, 2))
    paths[1].write_text(build_labelled_csv(-1, 0, 1))
    spellings = project.preview_import(paths, label="label").spellings
    assert spellings[:2] == (
        LabelSpelling("-2", 1, "very negative", True),
        LabelSpelling("-1", 2, "negative", False),
    )


def test_unknown_label_error_names_row_and_mapping(project, import_content):
    content = build_labelled_csv("neutral", "postive", "spam")
    with pytest.raises(TsaError, match=r'line 3: "postive" is not.*--map postive=positive'):
        import_content(content, label="label")
    assert project.status().tweets == 0
    report = import_content(content, label="label", mapping={"Postive": "pos", "spam": ""})
    assert (report.tweets, report.votes) == (3, 2)


def test_label_column_becomes_votes_only_with_label_option(project, import_content):
    content = build_labelled_csv("fake", "Real")
    assert '--label "label"' in import_content(content).notes[0]
    assert project.status().votes == 0
    report = import_content(content, label="label", task="veracity")
    assert (report.tweets, report.votes) == (0, 2)
    assert project.consensus("0", task="veracity").votes == {"label": "false"}


def test_wide_format_has_one_annotator_per_column(project, import_content):
    import_content(
        "id,text,Ana,Ben,Cy\n1,one,pos,neg,pos\n2,two,,neg,\n", label=["ana", "Ben", "Cy"]
    )
    assert project.consensus("1").votes == {"Ana": "positive", "Ben": "negative", "Cy": "positive"}
    assert project.consensus("2").votes == {"Ben": "negative"}


def test_long_format_without_ids_groups_rows_by_text(project, import_content, read_tweets):
    report = import_content(
        "text,rater,label\nhi,Ana,pos\nhi,ben,pos\nho,BEN,neg\nho,,neg\n", label="label"
    )
    assert (report.tweets, report.votes, report.doubtful) == (2, 3, 1)
    assert project.annotators() == ("Ana", "ben")


def test_votes_without_text_are_matched_by_id(project, import_content):
    add_tweets(project, ["one"])
    report = import_content("id,label\n1,pos\n2,neg\n", label="label", voter="Ana")
    assert project.consensus("1").votes == {"Ana": "positive"}
    assert [problem.line for problem in report.problems] == [3]


def test_row_with_missing_text_does_not_match_tweet_from_other_file(project, import_content):
    add_tweets(project, ["one"])
    assert import_content("id,text,label\n1,,pos\n2,two,neg\n", label="label").unreadable == 1
    assert project.consensus("1").votes == {}


def test_conflicting_labels_by_same_annotator_are_reported(project, import_content):
    import_content(build_labelled_csv("pos"), label="label")
    assert (
        "different labels to 1 tweet"
        in import_content(build_labelled_csv("neg"), label="label").notes[1]
    )
    assert project.status().votes == 0


def test_reimport_does_not_restore_changed_vote(project, import_content):
    import_content(build_labelled_csv("pos"), label="label", voter="Ana")
    project.vote("0", "neutral", annotator="Ana")
    assert import_content(build_labelled_csv("pos"), label="label", voter="Ana").votes == 0
    assert project.consensus("0").votes == {"Ana": "neutral"}


def test_machine_labels_are_not_votes(project, import_content):
    report = import_content(build_labelled_csv("pos", "neg"), label="label", machine_labels=True)
    assert (report.machine_labels, project.status().votes, project.annotators()) == (2, 0, ())
    assert (
        import_content(build_labelled_csv("pos", "neg"), label="label", machine_labels=True).batch
        is None
    )


def test_read_labelled_texts_returns_majority_labels(project, tmp_path):
    rows = [("one", "a", "pos"), ("one", "b", "pos"), ("tie", "a", "pos"), ("tie", "b", "neg")]
    path = write_csv(tmp_path / "test.csv", ["Tweet", "annotator", "Sentiment"], rows)
    assert read_labelled_texts(path, project.task(), ImportOptions()) == [("one", "positive")]


def test_cancellation_at_any_stage_leaves_project_unchanged(project, tmp_path):
    rows = ((f"tweet {number}", "pos") for number in range(12_000))
    path = write_csv(tmp_path / "many.csv", ["text", "label"], rows)
    add_tweets(project, ["tweet before"])
    content_before = project.path.read_bytes()
    for stage in ("Checking the labels", "Importing", "Indexing"):
        stages = []
        progress = Progress(
            lambda update, reported_stages=stages: reported_stages.append(update.stage),
            lambda reported_stages=stages, target_stage=stage: target_stage in reported_stages,
        )
        with pytest.raises(Cancelled):
            project.import_files(path, label="label", progress=progress)
        assert project.path.read_bytes() == content_before
    project.import_files(path)
    assert project.tweets(TweetFilter(search="tweet")).total == 12_001


def test_undo_import_removes_only_imported_data(project, import_content):
    add_tweets(project, ["kept tweet"])
    project.score()
    status_before = project.status()
    import_content(
        "id,text,label\n1,kept tweet,yes\n2,Kept  tweet,no\n3,gone,no\n", label="label", task="x"
    )
    project.score()
    project.skip("3", annotator="label", task="x")
    project.exclude(TweetFilter(ids=("3",)))
    assert project.undo_import().tweets == 2
    assert project.status() == status_before
    add_tweets(project, ["second", "third"])
    assert project.tweets(TweetFilter(search="gone")).total == 0
    assert len(project.batches()) == 2


def test_undo_import_is_rejected_while_later_work_depends_on_it(project, import_content):
    first_batch = import_content(build_labelled_csv("pos", "neg")).batch
    project.vote("0", "neutral", annotator="Ana")
    with pytest.raises(TsaError, match="discard 1 vote"):
        project.undo_import(first_batch)
    project.undo(annotator="Ana")
    import_content(build_labelled_csv("pos", "neg"), "votes.csv", label="label")
    with pytest.raises(TsaError, match=r"later import of votes\.csv"):
        project.undo_import(first_batch)
    project.freeze("pilot")
    project.undo_import()
    with pytest.raises(TsaError, match='gold set "pilot"'):
        project.undo_import(first_batch)
    project.delete_gold("pilot")
    assert project.undo_import(first_batch).tweets == 2


SAMPLE_TWEET_COUNTS = {
    "formats/api-v1-lines.json": 25,
    "formats/api-v1-array.json": 3,
    "formats/twarc-v2-pages.jsonl": 100,
    "formats/twarc-v2-flat.jsonl": 100,
    "formats/twarc-v2-stream-with-error.jsonl": 7,
    "formats/snscrape.json": 100,
    "formats/pandas-multiline.csv": 225,
    "formats/twitter-analytics.csv": 125,
    "formats/semeval-no-header.tsv": 1997,
    "formats/annotated.xlsx": 200,
    "formats/french.xlsx": 119,
    "formats/label-studio.json": 100,
    "formats/doccano-admin.jsonl": 100,
    "veracity/koirala.xlsx": 3119,
    "corpora/corona-nlp.zip": 41157,
    "corpora/vaccination-tweets.csv": 8082,
}


@pytest.mark.parametrize(("name", "expected_count"), SAMPLE_TWEET_COUNTS.items())
def test_public_samples_match_published_counts(project, data_directory, name, expected_count):
    report = project.import_files(data_directory / name)
    assert (report.tweets, report.unreadable) == (expected_count, int("error" in name))


def test_seven_raters_import_matches_reference_counts(project, data_directory):
    project.import_files(
        data_directory / "votes/seven-raters.csv", label="label", annotator="annotator"
    )
    counts = project.status().tasks["sentiment"]
    assert (counts.votes, counts.settled, counts.disputed) == (29_400, 3_830, 370)
