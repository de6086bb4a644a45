"""Statement normalization and stance cues."""

import pytest

from tsa_desktop.text.statements import (
    has_negation,
    is_question,
    is_rebuttal,
    is_truncated,
    normalize_statement,
    split_passages,
)


@pytest.mark.parametrize(
    "text",
    [
        "Garlic cures COVID-19.",
        "RT @WHO: garlic cures #Covid19 https://t.co/abc",
        "BREAKING: “Garlic cures corona virus” 🧄 via @news #health #breaking",
        "Says GARLIC, cures SARS-CoV-2! www.example.org/a?b=1 @cdcgov",
    ],
)
def test_normalize_statement_removes_source_formatting(text):
    assert normalize_statement(text) == "garlic cures coronavirus"


def test_negation_rebuttal_question_and_truncation_are_detected():
    assert has_negation("Garlic doesn’t cure it") and has_negation("garlic doesnt cure it")
    assert not has_negation("Nottingham knows nothingness")
    assert is_rebuttal("Garlic cures it #FakeNews")
    assert not is_rebuttal("The virus is a hoax, people!", claim="The virus is a hoax")
    assert is_question("Garlic cures it?") and not is_question(
        "Garlic cures it https://a.example/?q=1"
    )
    assert is_truncated("They say garlic cures it, but… https://t.co/abc")


def test_article_uses_lead_for_negation_and_splits_into_sentences():
    article = "Garlic is tasty. " * 40 + "It is not a cure."
    assert not has_negation(article)
    assert split_passages(article)[-1] == "It is not a cure."
    assert split_passages("Short. Whole.") == ["Short. Whole."]
