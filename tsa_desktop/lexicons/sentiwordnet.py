"""SentiWordNet scoring with valence shifters, following the founding study's equations 7 to 9.

A word's polarity is its positive minus its negative score for its part of speech (7). A text's
polarity is the sum of its words' (8), and its score is that sum divided by the number of its
positive and negative words (9).
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain

from tsa_desktop.domain.lexicons import WordScore
from tsa_desktop.domain.release import get_resource_directory
from tsa_desktop.lexicons.token_cache import memoize
from tsa_desktop.text import tokenization
from tsa_desktop.text.tokenization import (
    EXPECTED_NEXT_TAGS,
    FUNCTION_WORDS,
    correct_tag,
    get_default_tag,
    is_negation,
)

NEGATION_FACTOR, NEGATION_WINDOW = -0.75, 3
BEFORE_BUT_FACTOR, AFTER_BUT_FACTOR = 0.5, 1.5
_INTENSIFIERS = """absolutely completely deeply especially extremely highly hugely incredibly most
    particularly really so super terribly too totally truly utterly very"""
_DIMINISHERS = "almost barely fairly kinda less little partly rather slightly somewhat sorta"
DEGREE_FACTORS = dict.fromkeys(_INTENSIFIERS.split(), 1.5) | dict.fromkeys(
    _DIMINISHERS.split(), 0.5
)

_WORDNET_POS = {"NN": "n", "VB": "v", "JJ": "a", "RB": "r"}
# WordNet's suffix rules for regular inflections. Irregular forms are in the lexicon file.
_SUFFIX_RULES = {
    **dict.fromkeys(("NNS", "VBZ"), (("s", ""), ("ies", "y"), ("es", ""))),
    **dict.fromkeys(("VBD", "VBN"), (("d", ""), ("ed", ""))),
    "VBG": (("ing", "e"), ("ing", "")),
    "JJR": (("r", ""), ("er", "")),
    "JJS": (("st", ""), ("est", "")),
}
# Shifter types.
_NEGATION, _DEGREE, _CONTRAST = "negation", "degree", "contrast"
_CLAUSE_END, _SENTENCE_END = "clause end", "sentence end"
# (word, shifter type, tag expected of the next word, polarity by the tag expected of this word).
_Token = tuple[str, str | None, str | None, dict[str | None, float] | None]
_PUNCTUATION_TOKENS: dict[str, _Token] = {
    mark: (mark, _CLAUSE_END if mark in ",;:" else _SENTENCE_END, None, None) for mark in ".!?…,;:"
}


@cache
def _load_lexicon() -> dict[str, str]:
    path = get_resource_directory("resources") / "lexicons" / "sentiwordnet.tsv"
    cells = path.read_text("utf-8").split()
    return dict(zip(cells[::2], cells[1::2], strict=True))


def _look_up_polarity(word: str, tag: str) -> float:
    lexicon, pos = _load_lexicon(), _WORDNET_POS.get(tag[:2])
    # WordNet has participles such as "disappointed" as adjectives.
    adjective_value = lexicon.get(f"{word}/a") if tag in ("VBN", "VBG") else None
    value = adjective_value or lexicon.get(f"{word}/{pos}")
    for suffix, replacement in _SUFFIX_RULES.get(tag, ()):
        if not value and word.endswith(suffix):
            value = lexicon.get(f"{word.removesuffix(suffix)}{replacement}/{pos}")
    return float(value or 0)


@memoize
def _parse_word(word: str) -> _Token | None:
    """Return the token for `word`, or None if it has no polarity and affects no other word."""
    next_tag = EXPECTED_NEXT_TAGS.get(word)
    if is_negation(word):
        return word, _NEGATION, next_tag, None
    if word in DEGREE_FACTORS:
        return word, _DEGREE, None, None
    if word in ("but", "however"):
        return word, _CONTRAST, None, None
    if word in FUNCTION_WORDS:
        return (word, None, next_tag, None) if next_tag else None
    default_tag = get_default_tag(word)
    polarities = dict.fromkeys((None, "VB", "NN"), _look_up_polarity(word, default_tag))
    for expected_tag in ("VB", "NN"):
        if (tag := correct_tag(word, default_tag, expected_tag)) != default_tag:
            polarities[expected_tag] = _look_up_polarity(word, tag)
    return (word, None, next_tag, polarities) if any(polarities.values()) else None


def _tokenize_chunk(chunk: str) -> Iterator[_Token | None]:
    for kind, token in tokenization.iter_lexemes(chunk):
        if kind == tokenization.WORD:
            yield _parse_word(token.lower())
        elif kind == tokenization.HASHTAG:
            yield from (_parse_word(word.lower()) for word in tokenization.split_hashtag(token))
        elif kind == tokenization.PUNCTUATION and token[0] in _PUNCTUATION_TOKENS:
            yield _PUNCTUATION_TOKENS[token[0]]


@memoize
def _parse_chunk(chunk: str) -> tuple[_Token | None, ...]:
    """Return the tokens of `chunk`. Fast paths handle the common cases without the tokenizer."""
    if chunk.isalpha():
        return (_parse_word(chunk.lower()),)
    if chunk[-1] in _PUNCTUATION_TOKENS:
        if chunk[:-1].isalpha():
            return _parse_word(chunk[:-1].lower()), _PUNCTUATION_TOKENS[chunk[-1]]
    elif chunk.startswith(("https://", "http://", "@")):
        return ()
    elif chunk[0] == "#" and chunk[1:].isalpha() and chunk[2:].islower():
        return (_parse_word(chunk[1:].lower()),)
    return tuple(_tokenize_chunk(chunk))


def _score_polar_words(text: str) -> tuple[list[tuple[str, float]], list[float]]:
    """Return each polar word with its prior polarity, and the polarities after shifters apply."""
    words, shifted_polarities = [], []
    expected_tag = None
    negation_countdown = sentence_start = 0
    degree_factor = clause_factor = 1.0
    for token in chain.from_iterable(map(_parse_chunk, text.split())):
        if token is None:
            negation_countdown, degree_factor, expected_tag = negation_countdown - 1, 1.0, None
            continue
        word, shifter, next_tag, polarities = token
        if shifter is None:
            if polarities and (polarity := polarities[expected_tag]):
                words.append((word, polarity))
                negation_factor = NEGATION_FACTOR if negation_countdown > 0 else 1
                shifted_polarities.append(
                    polarity * degree_factor * clause_factor * negation_factor
                )
            negation_countdown, degree_factor, expected_tag = negation_countdown - 1, 1.0, next_tag
        elif shifter is _DEGREE:
            degree_factor = DEGREE_FACTORS[word]
        elif shifter is _NEGATION:
            negation_countdown, expected_tag = NEGATION_WINDOW, next_tag or expected_tag
        else:
            negation_countdown, degree_factor, expected_tag = 0, 1.0, None
            if shifter is _SENTENCE_END:
                sentence_start, clause_factor = len(shifted_polarities), 1.0
            elif shifter is _CONTRAST and clause_factor == 1:
                shifted_polarities[sentence_start:] = (
                    value * BEFORE_BUT_FACTOR for value in shifted_polarities[sentence_start:]
                )
                clause_factor = AFTER_BUT_FACTOR
    return words, shifted_polarities


def compute_mean_polarity(polarities: Sequence[float]) -> float:
    """Return the mean of the non-zero `polarities`, clipped to [-1, 1] (equation 9).

    The divisor is P + N, because the study's P − N is zero for a balanced sentence.
    """
    return round(max(-1.0, min(sum(polarities) / len(polarities), 1.0)), 4) if polarities else 0.0


def compute_sentiwordnet_score(text: str) -> float:
    """Return the SentiWordNet score of `text`, from -1 to 1."""
    return compute_mean_polarity(_score_polar_words(text)[1])


def explain_sentiwordnet_score(text: str) -> list[WordScore]:
    """Return each polar word of `text` with its polarity in context and in isolation."""
    words, shifted_polarities = _score_polar_words(text)
    return [
        WordScore(word, polarity, prior_polarity)
        for (word, prior_polarity), polarity in zip(words, shifted_polarities, strict=True)
    ]
