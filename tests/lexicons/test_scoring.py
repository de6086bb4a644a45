"""Lexicon scores, checked against the VADER and TextBlob libraries, and their summaries."""

import csv
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from textblob import TextBlob
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from tests.helpers.projects import add_tweets
from tsa_desktop import Cancelled, Progress, TweetFilter
from tsa_desktop.domain.lexicons import STANDARD_CUT_POINTS
from tsa_desktop.lexicons.textblob import compute_textblob_polarity, compute_textblob_scores
from tsa_desktop.lexicons.vader import compute_vader_compound, compute_vader_scores

VADER = SentimentIntensityAnalyzer()
# Words that trigger each of the libraries' rules.
RULE_WORDS = (
    "good GOOD bad great hate no not never so this without doubt but BUT kind of very VERY least "
    "at or nor the bomb kiss death to die for yeah right sort barely isn't really :) :-( ! ?? "
    "(!) 😀 💔x ΟΔΟΣ \n\n badass ass shit bus stop beating heart just enough don't it's “good” "
    "good. Mr. etc. U.S. good... (bad), : ) x D ( . o O 8 #good @bad terribly is a ♥ "
    "END-OF-SENTENCE"
)


def compute_scores(texts):
    return [(compute_vader_compound(text), compute_textblob_polarity(text)) for text in texts]


def compute_reference_scores(text):
    return VADER.polarity_scores(text)["compound"], TextBlob(text).sentiment.polarity


@settings(max_examples=900)
@given(
    st.lists(st.sampled_from(RULE_WORDS.split(" ")), max_size=14).map(" ".join)
    | st.lists(st.sampled_from([*RULE_WORDS.split(" "), *" " * 60]), max_size=14).map("".join)
    | st.text(max_size=30)
)
def test_scores_match_reference_libraries(text):
    assert compute_scores([text]) == [pytest.approx(compute_reference_scores(text), abs=1e-12)]
    assert compute_textblob_scores(text) == tuple(TextBlob(text).sentiment)
    assert compute_vader_scores(text) == tuple(VADER.polarity_scores(text).values())


def test_real_tweet_scores_match_reference_libraries(data_directory):
    with (data_directory / "corpora" / "vaccination-tweets.csv").open(
        encoding="utf-8", newline=""
    ) as file:
        texts = [row["text"] for row in csv.DictReader(file)][:3000]
    assert compute_scores(texts) == [compute_reference_scores(text) for text in texts]


def test_long_text_scores_match_reference_libraries():
    text = "It was not very good, but the end was GREAT and sad. " * 60
    assert compute_scores([text]) == [compute_reference_scores(text)]


@pytest.mark.parametrize(
    ("score", "label"),
    [
        (-1, "very negative"),
        (-0.75, "very negative"),
        (-0.25, "negative"),
        (0.249, "neutral"),
        (0.25, "positive"),
        (0.75, "very positive"),
    ],
)
def test_standard_cut_points_map_score_to_nearest_label(score, label):
    assert STANDARD_CUT_POINTS.classify_score(score) == label


def test_scoring_is_incremental_and_summary_omits_excluded_tweets(project):
    add_tweets(project, ["I love this, it is wonderful!", "A table.", "Horrible, awful day"])
    assert project.score().newly_scored == 3
    add_tweets(project, ["A chair."])
    assert project.count_missing_results() == {"scores": 1}
    project.exclude(TweetFilter(search="horrible"))
    assert project.update() == {"scores": 1}
    vader = project.scores().lexicons[0]
    assert {name: count for name, count in vader.readings.items() if count} == {
        "neutral": 2,
        "very positive": 1,
    }
    assert tuple(
        project.tweet("3").scores[name] for name in ("vader", "textblob")
    ) == compute_reference_scores("Horrible, awful day")


def test_cancelled_scoring_resumes(project):
    add_tweets(project, [f"good day {index}" for index in range(2100)])
    poll_counter = iter(range(10**6))
    with pytest.raises(Cancelled):
        project.score(progress=Progress(cancelled=lambda: next(poll_counter) > 6100))
    assert project.score().newly_scored == 100


def test_every_textblob_word_matches_reference_library():
    from textblob.en import sentiment

    texts = [f"{word} good" for word in list(sentiment)]
    assert [compute_textblob_scores(text) for text in texts] == [
        tuple(sentiment(text)) for text in texts
    ]


def test_scoring_imports_no_heavy_library(project):
    add_tweets(project, ["Not a good day :)"])
    script = (
        "import sys, tsa_desktop; tsa_desktop.Project(sys.argv[1]).score();"
        "print({'textblob', 'nltk', 'sklearn', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, project.path]).strip() == b"set()"


def test_subjectivity_is_stored_and_summarised(project):
    texts = ["A table.", "A wonderful table."]
    add_tweets(project, texts)
    subjectivity = project.score().subjectivity
    assert subjectivity.mean == sum(TextBlob(text).sentiment.subjectivity for text in texts) / 2
    assert (subjectivity.subjective, subjectivity.histogram[0], sum(subjectivity.histogram)) == (
        1,
        1,
        2,
    )


def test_word_scores_explain_text_score(project):
    vader, textblob, _ = project.score_text("The food was not good")
    assert [
        (word_score.word, word_score.value, word_score.alone) for word_score in vader.words
    ] == [("good", 1.9 * -0.74, 1.9)]
    assert [(word_score.word, word_score.value) for word_score in textblob.words] == [
        ("not good", textblob.score)
    ]


def test_disagreement_counts_signs_and_deduplicates_conflicts(project):
    # TextBlob scores "killed" negative and "lol" positive. VADER weights "killed" far more.
    conflicting_text = "killed tragedy lol"
    add_tweets(
        project,
        [
            "A table.",
            "Excellent, wonderful",
            conflicting_text,
            conflicting_text.upper(),
            "kill lol death",
        ],
    )
    project.score()
    project.exclude(TweetFilter(ids=("5",)))
    disagreement = project.lexicon_disagreement()
    assert (
        compute_reference_scores(conflicting_text)[0]
        < -0.25
        < 0.25
        < compute_reference_scores(conflicting_text)[1]
    )
    assert (disagreement.tweets, disagreement.unanimous, disagreement.clashing) == (4, 2, 2)
    assert (disagreement.pairs[0].same, disagreement.pairs[0].opposite) == (2, 2)
    assert [conflict.id for conflict in disagreement.clashes] == ["3"]
