"""Detect text that is clearly not English. Ambiguous text is treated as English."""

import re
from collections.abc import Sequence
from functools import cache
from math import sqrt
from typing import Any
from unicodedata import normalize

from tsa_desktop.text.normalization import fix_mojibake

# Words that are frequent in English and in no other major language.
_ENGLISH_MARKER_TEXT = """the and you that this with have are they what your from just not but
about would been were their there it's i'm don't can't our how when who his she its out get like it
some more know because going got really very think want need should could then than them these
those which where why after again into only other people time today tomorrow still much many one
new now good love day make way well here up any being doing does did didn't i've i'll that's
school"""
_ENGLISH_MARKERS = frozenset(_ENGLISH_MARKER_TEXT.split())
_MARKUP_PATTERN = re.compile(r"https?://\S+|[@#]\w+|&\w+;|\bRT\b")
_WORD_PATTERN = re.compile(r"[^\s\d!-&(-@\[-`{-~\u2000-\u2bff\U0001f000-\U0001faff]+")
_REPETITION_PATTERN = re.compile(r"(..??)\1{2,}")
_MAX_CHARACTERS, _MAX_TOKENS_PER_MARKER = 2000, 12
_MIN_BYTES = 12
_SAMPLE_SIZE, _MAX_NON_ENGLISH_FRACTION = 300, 0.1
# The log odds of the top language over English, divided by the square root of the byte length.
_MARGIN_THRESHOLD = 5.0


def is_non_english(text: str) -> bool:
    """Return whether `text` is clearly in a language other than English.

    Frequent words identify most English text, so only the remainder reaches the slower detector.
    """
    tokens = text[:_MAX_CHARACTERS].lower().split()
    if _MAX_TOKENS_PER_MARKER * sum(map(_ENGLISH_MARKERS.__contains__, tokens)) >= len(tokens):
        return False
    return _compute_non_english_margin(text) > _MARGIN_THRESHOLD


def is_mostly_english(texts: Sequence[str]) -> bool:
    """Return whether so few `texts` are non-English that a model fitted on them is English-only."""
    sample = texts[:: 1 + len(texts) // _SAMPLE_SIZE]
    return sum(map(is_non_english, sample)) < _MAX_NON_ENGLISH_FRACTION * len(sample)


@cache
def load_language_detector() -> Any:
    """Load the py3langid language identifier once per process."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def _compute_non_english_margin(text: str) -> float:
    words = " ".join(
        _WORD_PATTERN.findall(
            _MARKUP_PATTERN.sub(" ", normalize("NFKC", fix_mojibake(text[:_MAX_CHARACTERS])))
        )
    ).lower()
    words = _REPETITION_PATTERN.sub(r"\1", words)
    byte_count = len(words.encode("utf-8", "replace"))
    if byte_count < _MIN_BYTES:
        return 0.0
    if load_language_detector().classify(words)[0] == "en":
        return 0.0
    scores = dict(load_language_detector().rank(words))
    return float(max(scores.values()) - scores["en"]) / sqrt(byte_count)
