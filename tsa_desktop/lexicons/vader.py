"""A faster implementation of VADER that gives the library's scores.

The library lower-cases the whole text for every sentiment word, so its time is quadratic in the
text length. Its rules look three words back and two ahead. This module passes them only that
window, and only when a word in it could trigger a rule.
"""

import re
from functools import cache
from string import punctuation
from types import SimpleNamespace
from typing import Any

from vaderSentiment.vaderSentiment import (
    BOOSTER_DICT,
    NEGATE,
    SentimentIntensityAnalyzer,
    normalize,
)

from tsa_desktop.domain.lexicons import WordScore

# Every rule requires a shifter before the sentiment word, or an idiom word near it.
_SHIFTERS = frozenset(
    ("no", "least", "so", "this", "enough", "kind", "sort", *NEGATE, *BOOSTER_DICT)
)
_IDIOM_WORDS = frozenset(("shit", "bomb", "ass", "bus", "yeah", "death", "die", "beating"))
_NON_ASCII_PATTERN = re.compile(r"[^\x00-\x7f]")


@cache
def _load_analyzer() -> tuple[Any, dict[str, float], dict[str, str]]:
    """Return the library's analyzer, the valence of each non-booster word, and the emoji names."""
    analyzer = SentimentIntensityAnalyzer()
    emoji_names = {
        symbol: f" {name}" for symbol, name in analyzer.emojis.items() if len(symbol) == 1
    }
    word_valences = {
        word: valence for word, valence in analyzer.lexicon.items() if word not in BOOSTER_DICT
    }
    return analyzer, word_valences, emoji_names


def _compute_valences(text: str) -> tuple[list[str], list[int], list[float]]:
    """Return the words of `text`, the indices of its sentiment words, and their valences."""
    analyzer, word_valences, emoji_names = _load_analyzer()
    if not text.isascii():
        text = _NON_ASCII_PATTERN.sub(lambda match: emoji_names.get(match[0], match[0]), text)
    words = [word if len(word := chunk.strip(punctuation)) > 2 else chunk for chunk in text.split()]
    lowercase_words = " ".join(words).lower().split()
    indices = [index for index, word in enumerate(lowercase_words) if word in word_valences]
    if not indices:
        return words, [], []
    if "kind" in lowercase_words:
        indices = [
            index for index in indices if lowercase_words[index : index + 2] != ["kind", "of"]
        ]
    is_cap_diff = None
    valences: list[float] = []
    for index in indices:
        start = max(index - 3, 0)
        preceding_words = lowercase_words[start:index]
        preceding_text = " ".join(preceding_words)
        has_shifter = not _SHIFTERS.isdisjoint(preceding_words) or "n't" in preceding_text
        is_special_case = lowercase_words[index] == "no" or not _IDIOM_WORDS.isdisjoint(
            lowercase_words[start : index + 3]
        )
        if not (has_shifter or is_special_case or words[index].isupper()):
            valences.append(word_valences[lowercase_words[index]])
        else:
            if is_cap_diff is None:
                is_cap_diff = 0 < sum(map(str.isupper, words)) < len(words)
            window = SimpleNamespace(
                words_and_emoticons=words[start : index + 3], is_cap_diff=is_cap_diff
            )
            analyzer.sentiment_valence(0, window, words[index], index - start, valences)
    if "but" in lowercase_words:
        but_index = lowercase_words.index("but")
        count_before_but = sum(index < but_index for index in indices)
        valences.insert(count_before_but, 0)
        valences = analyzer._but_check([""] * count_before_but + ["but"], valences)
        del valences[count_before_but]
    return words, indices, valences


def compute_vader_compound(text: str) -> float:
    """Return the compound score of `text`, from -1 to 1."""
    total = sum(_compute_valences(text)[2])
    if not total:
        return 0.0
    emphasis = _load_analyzer()[0]._punctuation_emphasis(text)
    return float(round(normalize(total + emphasis if total > 0 else total - emphasis), 4))


def compute_vader_scores(text: str) -> tuple[float, float, float, float]:
    """Return the negative, neutral and positive proportions of `text`, and its compound score."""
    words, _, valences = _compute_valences(text)
    scores = _load_analyzer()[0].score_valence(valences + [0] * (len(words) - len(valences)), text)
    return scores["neg"], scores["neu"], scores["pos"], scores["compound"]


def explain_vader_score(text: str) -> list[WordScore]:
    """Return each sentiment word of `text` with its valence in context and in isolation."""
    words, indices, valences = _compute_valences(text)
    word_valences = _load_analyzer()[1]
    return [
        WordScore(words[index], valence, word_valences[words[index].lower()])
        for index, valence in zip(indices, valences, strict=True)
    ]
