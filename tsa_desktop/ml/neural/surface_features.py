"""The surface features of elm-lstm, which depend only on the text and have no fitted state.

Stored models and the vector cache depend on these values and their order.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from math import log1p

import numpy as np

from tsa_desktop.domain.lexicons import WordScore
from tsa_desktop.lexicons.sentiwordnet import (
    DEGREE_FACTORS,
    compute_mean_polarity,
    explain_sentiwordnet_score,
)
from tsa_desktop.lexicons.textblob import compute_textblob_scores
from tsa_desktop.lexicons.vader import compute_vader_compound, explain_vader_score
from tsa_desktop.ml.arrays import FloatArray
from tsa_desktop.text import tokenization
from tsa_desktop.text.normalization import fix_mojibake
from tsa_desktop.text.tokenization import FUNCTION_WORDS, is_negation, tag_words

_CONTRAST_WORDS = frozenset(("but", "however", "yet", "although", "though", "despite"))
_POS_TAGS = "NN NNS NNP VB VBD VBG VBN VBP VBZ JJ JJR JJS RB PRP PRP$ MD DT IN CC UH WP WRB"
_COUNTED_TOKEN_KINDS = (
    tokenization.NUMBER,
    tokenization.LINK,
    tokenization.MENTION,
    tokenization.HASHTAG,
    tokenization.EMOJI,
)
_SENTENCE_BOUNDARY_PATTERN = re.compile(r"(?<=[.!?…])\s+|\n+")
_WORD_PATTERN = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_SHIFTER_WINDOW = 3


class ParsedText:
    """A text with the tokenizations and word scores that the surface features share."""

    def __init__(self, raw_text: str) -> None:
        self.text = fix_mojibake(raw_text)
        self.lexemes = list(tokenization.iter_lexemes(self.text))
        self.cased_words = [token for kind, token in self.lexemes if kind == tokenization.WORD]
        self.words = [word.lower() for word in self.cased_words]
        self.sentiwordnet_scores = explain_sentiwordnet_score(self.text)

    def divide_by_word_count(self, count: float) -> float:
        """Return `count` per word of the text."""
        return count / max(len(self.words), 1)


def _classify_shifter(word: str) -> str | None:
    if word in DEGREE_FACTORS:
        return "more" if DEGREE_FACTORS[word] > 1 else "less"
    if is_negation(word):
        return "not"
    return "but" if word in _CONTRAST_WORDS else None


def extract_shifted_words(text: str) -> list[str]:
    """Pair each valence shifter's kind with the content words just after it, as in "not good"."""
    words = _WORD_PATTERN.findall(fix_mojibake(text).lower().replace("’", "'"))
    return [
        f"{kind} {shifted_word}"
        for next_index, word in enumerate(words, 1)
        if (kind := _classify_shifter(word))
        for shifted_word in words[next_index : next_index + _SHIFTER_WINDOW]
        if shifted_word not in FUNCTION_WORDS
    ]


def _iter_shift_magnitudes(scores: Sequence[WordScore]) -> Iterator[float]:
    """Yield the signed, tanh-bounded totals of negation, intensification and attenuation."""
    negated_scores = [score for score in scores if score.value * score.alone < 0]
    yield np.tanh(sum(score.value for score in negated_scores))
    for is_intensified in (True, False):
        changed_scores = (
            score for score in scores if (abs(score.value) > abs(score.alone)) == is_intensified
        )
        yield np.tanh(
            sum(
                score.value - score.alone
                for score in changed_scores
                if score.value * score.alone > 0
            )
        )


def extract_shifter_features(text: ParsedText) -> list[float]:
    """Return the shifter counts, their effects, and the polarity on each side of a contrast."""
    kinds = list(map(_classify_shifter, text.words))
    contrast_index = kinds.index("but") if "but" in kinds else None
    clauses = (
        ([], [])
        if contrast_index is None
        else (text.words[:contrast_index], text.words[contrast_index + 1 :])
    )
    return [
        *(log1p(kinds.count(kind)) for kind in ("not", "but", "more", "less")),
        *_iter_shift_magnitudes(text.sentiwordnet_scores),
        *_iter_shift_magnitudes(explain_vader_score(text.text)),
        *(compute_vader_compound(" ".join(clause)) for clause in clauses),
    ]


def extract_lexicon_features(text: ParsedText) -> list[float]:
    """Return SentiWordNet's mean and signed totals, and TextBlob's subjectivity."""
    values = [score.value for score in text.sentiwordnet_scores]
    return [
        compute_mean_polarity(values),
        log1p(sum(value for value in values if value > 0)),
        log1p(-sum(value for value in values if value < 0)),
        compute_textblob_scores(text.text)[1],
    ]


def extract_pos_features(text: ParsedText) -> list[float]:
    """Return the fraction of the words that have each part-of-speech tag."""
    tag_counts = Counter(tag_words(text.words))
    return [text.divide_by_word_count(tag_counts[tag]) for tag in _POS_TAGS.split()]


def extract_statistical_features(text: ParsedText) -> list[float]:
    """Return length, vocabulary and capitalization statistics, and counts of token kinds."""
    kind_counts = Counter(kind for kind, _ in text.lexemes)
    token_counts = Counter(token for _, token in text.lexemes)
    return [
        log1p(len(text.words)),
        text.divide_by_word_count(sum(map(len, text.words))),
        text.divide_by_word_count(len(set(text.words))),
        text.divide_by_word_count(
            sum(word.isupper() and len(word) > 1 for word in text.cased_words)
        ),
        text.divide_by_word_count(sum(word.istitle() for word in text.cased_words)),
        *(log1p(kind_counts[kind]) for kind in _COUNTED_TOKEN_KINDS),
        *(log1p(token_counts[mark]) for mark in ("!", "?", "...", '"')),
    ]


def score_sentences(text: str) -> tuple[list[str], FloatArray, FloatArray]:
    """Return the sentences with their location (eq. 11, corrected) and length (eq. 12) scores."""
    sentences = [
        sentence for sentence in _SENTENCE_BOUNDARY_PATTERN.split(text) if sentence.strip()
    ] or [""]
    sentence_count = len(sentences)
    word_counts = np.array([len(sentence.split()) or 1 for sentence in sentences])
    return (
        sentences,
        (sentence_count - np.arange(sentence_count)) / sentence_count,
        word_counts / word_counts.max(),
    )


def extract_sentence_features(text: ParsedText) -> list[float]:
    """Summarize sentence polarities, weighted by location and length, since labels are per text."""
    sentences, location_scores, length_scores = score_sentences(text.text)
    polarities = np.array([compute_vader_compound(sentence) for sentence in sentences])
    longest_index = length_scores.argmax()
    return [
        log1p(len(sentences)),
        float(length_scores.mean()),
        location_scores[longest_index],
        np.average(polarities, weights=location_scores),
        np.average(polarities, weights=length_scores),
        polarities[0],
        polarities[-1],
        polarities[longest_index],
        polarities.min(),
        polarities.max(),
    ]
