"""Text normalization for encoders."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsa_desktop.text.normalization import mark_all_caps, normalize_for_encoder


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("so good👍🏽", "so good (thumbs up)"),
        ("❤️💔", "(red heart) (broken heart)"),
        ("garbled ðŸ˜¡", "garbled (enraged face)"),
        ("RT @ana: @bo @cy hello https://t.co/x1", "@user hello"),
        ("write to ana@example.org", "write to ana@example.org"),
        (
            "#OnlineLearningFail #NHSHeroes #stay_home",
            "#Online Learning Fail #NHS Heroes #stay home",
        ),
        ("nooooooo, 1000000 cases!!!!!!", "nooo, 1000000 cases!!!"),
        ("Q&amp;A &lt;3", "Q&A <3"),
        ("I don’t\n\n“care”", 'I don\'t "care"'),
        ("half an emoji \ud83d", "half an emoji"),
    ],
)
def test_normalize_for_encoder_rewrites_tweet_markup(text, expected):
    assert normalize_for_encoder(text) == expected


def test_mark_all_caps_marks_each_run_once_and_skips_short_words():
    assert mark_all_caps("I am OK but THIS IS A MESS, really") == (
        "I am OK but ↑ THIS IS A MESS, really"
    )


@given(st.text(st.characters()))
def test_normalize_for_encoder_returns_one_line_of_valid_utf8(text):
    normalized_text = normalize_for_encoder(text)
    assert normalized_text.encode("utf-8").decode("utf-8") == " ".join(normalized_text.split())
