"""Erased words, texts and annotators stay out of models, imported columns and later imports."""

import json
import random

import pytest

from tests.helpers.annotators import get_counted_votes
from tests.helpers.projects import add_tweets, write_csv
from tsa_desktop import Project, TopicSettings, TweetFilter

PRIVATE_TEXT = (
    "My neighbour Quaxworthy Zorblat lives at the old mill on Frobnic Lane since last May"
)
FIRST_TWEET = TweetFilter(ids=("1",))
PRIVATE_TWEETS = TweetFilter(search="private")


def find_in_bytes(path, *words):
    content = path.read_bytes().lower()
    return [word for word in words if word.lower().encode() in content]


def import_rows(project, header, rows, name="source.csv", **options):
    return project.import_files(write_csv(project.path.with_name(name), header, rows), **options)


def get_fields(project, tweet_id):
    return project.tweet(tweet_id).tweet.fields


@pytest.fixture
def labelled_texts(project):
    rng = random.Random(0)
    nouns = ["exam", "lesson", "quiz", "lecture", "teacher", "school", "class", "course"]
    adjectives = {"positive": ["great", "lovely", "fine"], "negative": ["awful", "bad", "dull"]}
    rows = [
        (" ".join([*rng.sample(adjectives[label], 2), *rng.sample(nouns, 3)]), label)
        for label in adjectives
        for _ in range(20)
    ]
    import_rows(project, ("text", "Ana"), rows, label="Ana")
    return [text for text, _ in rows]


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "logistic", "features": "cbow", "dimensions": 10},
        {"method": "logistic", "features": "fasttext", "dimensions": 10, "forms": "stems"},
        {"method": "logistic", "features": "skip-gram", "dimensions": 10, "ngrams": 2},
        {"method": "cnn", "dimensions": 10, "epochs": 1},
    ],
    ids=lambda settings: f"{settings['method']}-{settings.get('features', 'default')}",
)
def test_erasure_removes_unlabelled_tweet_words_from_models(
    project, labelled_texts, tmp_path, settings
):
    words = "zorblat", "quaxworth", "frobnic"
    add_tweets(
        project, [f"private Zorblat #MyQuaxworthy frobniiiic exam {index}" for index in range(4)]
    )
    project.train(name="vectors", **settings)
    model_path = project.export_model("vectors", tmp_path / "before.tsamodel")
    assert find_in_bytes(model_path, *words[:2], "frobniic") == [*words[:2], "frobniic"]
    project.import_model(model_path, name="reimported")
    expected = [project.explain(text).probabilities for text in labelled_texts[::8]]

    erasure = project.erase_tweets(PRIVATE_TWEETS)

    assert erasure.traces.models == ('model "vectors"',)
    model_path = project.export_model("vectors", tmp_path / "after.tsamodel")
    assert find_in_bytes(project.path, *words, "frobniic") == []
    assert find_in_bytes(model_path, *words, "frobniic", "quiz") == ["quiz"]
    assert [project.explain(text).probabilities for text in labelled_texts[::8]] == expected
    assert Project.check(project.path).problems == ()


def test_restore_removes_erased_words_from_backed_up_models(project, labelled_texts):
    add_tweets(project, [f"private Zorblat exam {index}" for index in range(4)])
    project.train(method="logistic", features="cbow", dimensions=10)
    backup = project.back_up()
    project.erase_tweets(PRIVATE_TWEETS)
    assert find_in_bytes(Project.restore(project.path, backup.id).path, "zorblat") == []


def test_erasure_removes_topic_word_that_is_prefix_of_another(project, labelled_texts):
    subjects = [
        "garden",
        "river",
        "market",
        "bridge",
        "forest",
        "castle",
        "harbour",
        "valley",
        "meadow",
        "tower",
    ]
    add_tweets(project, [f"private {word} lect {word}s visit" for word in subjects])
    project.find_topics(TopicSettings(counts=(2,), spam=True))

    def get_topic_words():
        return {word for topic in project.topic_runs()[0].topics for word in topic.words}

    assert any("lect" in term.split() for term in get_topic_words())
    assert "topics" in project.erase_tweets(PRIVATE_TWEETS).traces.models
    assert not any("lect" in term.split() for term in get_topic_words())
    assert get_topic_words()


@pytest.mark.parametrize(
    "quotation",
    [
        PRIVATE_TEXT,
        f"RT @someone: {PRIVATE_TEXT.upper()} https://t.co/abc",
        f"She wrote: “{PRIVATE_TEXT}” and left",
        PRIVATE_TEXT[:66] + "…",
        json.dumps({"text": PRIVATE_TEXT.replace(" lives", "\nlives")}),
    ],
)
def test_erased_text_is_removed_from_imported_columns(project, quotation):
    header = "id", "text", "context", "place"
    rows = [("1", PRIVATE_TEXT, "", ""), ("2", "Look at this", quotation, "the old mill")]
    import_rows(project, header, rows)
    assert project.erase_tweets(FIRST_TWEET, preview=True).quoting_tweets == 1
    assert get_fields(project, "2")["context"] == quotation

    assert "imported columns of 1 other tweet" in project.erase_tweets(FIRST_TWEET).summary
    assert get_fields(project, "2") == {"context": "(erased)", "place": "the old mill"}
    assert find_in_bytes(project.path, "zorblat") == []

    report = import_rows(project, header, [*rows, ("3", "Again", quotation, "")])
    assert get_fields(project, "3") == {"context": "(erased)"}
    assert any(note.startswith("Left out: 1 cell") for note in report.notes)
    assert find_in_bytes(project.path, "zorblat") == []


@pytest.mark.parametrize("text", ["Yes", "https://t.co/abc", "😡😡", "邻居住在老磨坊里"])
def test_short_erased_text_is_removed_from_quoted_text(project, text):
    rows = [("1", text, "", ""), ("2", "one", text, "Yes"), ("3", "two", "Yes we can", "Yes")]
    import_rows(project, ("id", "text", "quoted_text", "verified"), rows)
    project.erase_tweets(FIRST_TWEET)
    assert get_fields(project, "2") == {"quoted_text": "(erased)", "verified": "Yes"}
    assert get_fields(project, "3") == {"quoted_text": "Yes we can", "verified": "Yes"}


def test_erasure_keeps_different_text_with_same_prefix(project):
    other_text = PRIVATE_TEXT.replace("last May", "June")
    import_rows(
        project, ("id", "text", "quoted_text"), [("1", PRIVATE_TEXT, ""), ("2", "Look", other_text)]
    )
    assert project.erase_tweets(FIRST_TWEET).quoting_tweets == 0
    assert get_fields(project, "2") == {"quoted_text": other_text}


def test_quotations_in_tweets_and_notes_are_listed_as_traces(project):
    add_tweets(project, [PRIVATE_TEXT, f"Who says “{PRIVATE_TEXT}”?"])
    project.rule("2", "neutral", note=f"Compare: {PRIVATE_TEXT}")
    assert project.erase_tweets(FIRST_TWEET).traces.mentions == ("notes", "tweets")


def test_restore_redacts_quotation_of_tweet_missing_from_backup(project):
    import_rows(project, ("id", "text", "quoted_text"), [("2", "Look at this", PRIVATE_TEXT)])
    backup = project.back_up()
    import_rows(project, ("id", "text"), [("1", PRIVATE_TEXT)])
    project.erase_tweets(FIRST_TWEET)
    assert find_in_bytes(Project.restore(project.path, backup.id).path, "zorblat") == []


def test_import_skips_erased_tweet_whose_id_was_reused(project):
    import_rows(project, ("id", "text"), [("1", PRIVATE_TEXT)])
    project.erase_tweets(FIRST_TWEET)
    import_rows(project, ("id", "text"), [("1", "another text")])
    assert import_rows(project, ("id", "text"), [("1", PRIVATE_TEXT)]).tweets == 0
    assert find_in_bytes(project.path, "zorblat") == []


def test_long_format_import_skips_erased_annotator(project):
    header = "id", "text", "annotator", "label"
    rows = [("1", "one", "Wilhelmina", "positive"), ("1", "one", "Ana", "negative")]
    import_rows(project, header, rows, label="label", annotator="annotator")
    project.erase_annotator("Wilhelmina")
    rows += [("2", "two", " WILHELMINA", "neutral"), ("3", "", "Wilhelmina", "neutral")]
    report = import_rows(project, header, rows, label="label", annotator="annotator")
    assert (project.annotators(), get_counted_votes(project)) == (
        ("Ana",),
        {("1", "Ana"): "negative"},
    )
    assert any(note.startswith("Left out: 2 votes") for note in report.notes)
    assert find_in_bytes(project.path, "wilhelmina") == []


@pytest.mark.parametrize("label_columns", [("Ana",), ("Ana", "Wilhelmina")])
def test_wide_format_import_skips_erased_annotator(project, label_columns):
    header, rows = ("id", "text", "Ana", "Wilhelmina"), [("1", "one", "negative", "positive")]
    import_rows(project, header, rows, label=("Ana", "Wilhelmina"))
    project.erase_annotator("Wilhelmina")
    rows.append(("2", "two", "neutral", "positive"))
    import_rows(project, header, rows, name="votes_Wilhelmina.csv", label=label_columns)
    assert get_counted_votes(project) == {("1", "Ana"): "negative", ("2", "Ana"): "neutral"}
    assert find_in_bytes(project.path, "wilhelmina") == []


def test_erasing_generic_annotator_name_does_not_block_other_files(project):
    header, rows = ("id", "text", "label"), [("1", "one", "positive")]
    import_rows(project, header, rows, label="label")
    project.erase_annotator("label")
    assert import_rows(project, header, rows, label="label").votes == 0
    assert project.annotators() == ()
    assert import_rows(project, header, [("2", "two", "neutral")], label="label").votes == 1


def test_temporary_file_of_killed_restore_is_listed_as_trace(project):
    add_tweets(project, [PRIVATE_TEXT])
    temporary_path = project.save_copy(project.path.with_name(".b6bfa0de2225.part.tsa"))
    assert temporary_path in project.erase_tweets(FIRST_TWEET).traces.files
