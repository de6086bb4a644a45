"""Tokenization under each cleaning option."""

from dataclasses import fields

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsa_desktop import Cleaning, TsaError
from tsa_desktop.domain.serialization import from_json, to_json
from tsa_desktop.text.tokenization import tokenize

CLEANING_STRATEGY = st.builds(
    Cleaning,
    **{field.name: st.sampled_from(list(field.metadata["choices"])) for field in fields(Cleaning)},
)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("RT @ana: I don’t like it :( https://t.co/a", {}, "don't|like|:("),
        ("Big NEWS", {"case": "keep"}, "Big|NEWS"),
        ("Wait... what?", {"punctuation": "keep", "stop_words": "keep"}, "wait|...|what|?"),
        ("3,000 covid-19 cases", {}, "covid-19|cases"),
        ("3,000 cases", {"numbers": "mark"}, "<number>|cases"),
        ("see (https://t.co/Ab).", {"links": "keep"}, "see|https://t.co/Ab"),
        ("see www.who.int", {"links": "mark"}, "see|<link>"),
        ("ask a.b@c.org @c", {"emails": "mark", "mentions": "keep"}, "ask|<email>|@c"),
        ('<a href="x">tea</a>&amp;cake &lt;3', {}, "tea|cake|<3"),
        ("tea&amp;cake", {"html": "keep"}, "tea|amp|cake"),
        ("#StayHome #COVID19", {}, "stay|home|covid19"),
        ("#StayHome", {"hashtags": "word"}, "stayhome"),
        ("#StayHome", {"hashtags": "keep"}, "#stayhome"),
        ("#StayHome tea", {"hashtags": "remove"}, "tea"),
        ("tea👍🏽🇬🇧", {}, "tea|👍🏽|🇬🇧"),
        ("tea😂", {"emoji": "name"}, "tea|:face_with_tears_of_joy:"),
        ("tea😂 :)", {"emoji": "remove"}, "tea"),
        ("schön day नमस्ते", {}, "schön|day|नमस्ते"),
        ("schön day नमस्ते", {"non_english": "remove"}, "day"),
        ("goooood loooove", {}, "good|love"),
        ("goooood", {"repeats": "keep"}, "goooood"),
        ("it is not tea", {}, "not|tea"),
        ("it is not tea", {"stop_words": "remove"}, "tea"),
        ("ponies running doesn't", {"forms": "stems"}, "poni|run|doesn't"),
        ("mice ran doesn't", {"forms": "lemmas"}, "mouse|run|doesn't"),
        ("Mice studied", {"forms": "both", "case": "keep"}, "Mous|studi"),
        ("I love my love", {"parts_of_speech": "tag"}, "love/verb|love/noun"),
        ("not of a dog", {"parts_of_speech": "content", "stop_words": "keep"}, "not|dog"),
        ("not good tea", {"ngrams": 3}, "not|good|tea|not good|good tea|not good tea"),
        ("cafÃ© itâ€™s", {"stop_words": "keep"}, "café|it's"),
    ],
)
def test_tokenize_applies_cleaning_option(text, options, expected):
    assert tokenize(text, Cleaning(**options)) == expected.split("|")


@given(st.text(max_size=40), CLEANING_STRATEGY)
def test_any_cleaning_round_trips_and_yields_valid_ngrams(text, cleaning):
    assert from_json(Cleaning, to_json(cleaning)) == cleaning
    assert all(0 < len(token.split()) <= cleaning.ngrams for token in tokenize(text, cleaning))


def test_cleaning_rejects_unknown_choice():
    with pytest.raises(TsaError, match="keep, stems, lemmas, both"):
        Cleaning(forms="roots")
