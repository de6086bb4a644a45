"""A faster implementation of TextBlob's polarity and subjectivity, using its Pattern lexicon.

The rules are those of the library's `Sentiment.assessments`, with the values that it recomputes for
every word precomputed. Tests assert that both give the same scores.
"""

import re
from dataclasses import dataclass
from functools import cache

from tsa_desktop.domain.lexicons import WordScore
from tsa_desktop.lexicons.token_cache import memoize
from tsa_desktop.text.textblob_data import get_textblob_data_path, load_textblob_rules

_NEGATIONS = ("no", "not", "n't", "never")
_QUOTE_PATTERN = re.compile("(['\"“”‘’])")
_SENTENCE_END_PATTERN = re.compile(r"\w[^\Waeiou\d]*[aeiou\d]\w{0,40}\.")
_PUNCTUATION = ",;:!?()[]{}`@#$^&*+-|=~_"
# Polarity, subjectivity, intensity, and whether the word is an adverb.
_Entry = tuple[float, float, float, bool]


@dataclass(slots=True)
class _Assessment:
    """A sentiment word or emoticon, together with its modifiers."""

    words: str
    prior_polarity: float
    polarity: float
    subjectivity: float = 1.0
    intensity: float = 1.0
    negated: bool = False

    @property
    def score(self) -> float:
        return self.polarity * -0.5 if self.negated else self.polarity


def _make_entry(scores: tuple[float, float, float], is_adverb: bool) -> _Entry:
    return *scores, is_adverb


@cache
def _load_lexicon() -> tuple[dict[str, _Entry], dict[str, float], frozenset[str]]:
    """Return the word entries, the emoticon polarities, and all tokens that trigger a rule."""
    rules = load_textblob_rules()
    senses = rules.Sentiment(str(get_textblob_data_path("en-sentiment.xml")))
    senses.load()
    words = {
        word: _make_entry(scores_by_tag[None], "RB" in scores_by_tag)
        for word, scores_by_tag in senses.items()
    }
    for word, scores_by_tag in senses.items():
        if "JJ" in scores_by_tag:
            stem = word[:-1] + "i" if word.endswith("y") else word.removesuffix("le")
            words[stem + "ly"] = _make_entry(scores_by_tag["JJ"], True)
    emoticons = {"(!)": 0.0}
    for (_, polarity), variants in rules.EMOTICONS.items():
        for emoticon in variants:
            if not emoticon.isalpha():
                emoticons.setdefault(emoticon.lower(), polarity)
    return words, emoticons, frozenset((*words, *emoticons, *_NEGATIONS, "!"))


@memoize
def _separate_punctuation(chunk: str) -> str:
    """Return `chunk` with spaces between its word and its punctuation."""
    if len(chunk) == 1 or chunk.isalnum():
        return chunk
    if _QUOTE_PATTERN.search(chunk):
        spaced_chunk = " ".join(_QUOTE_PATTERN.split(chunk.replace("n't", " n't")))
        return " ".join(map(_separate_punctuation, spaced_chunk.split()))
    word = chunk.strip(_PUNCTUATION)
    prefix, _, suffix = chunk.partition(word) if word else (chunk, "", "")
    if _SENTENCE_END_PATTERN.fullmatch(word) and word not in load_textblob_rules().ABBREVIATIONS:
        word = f"{word[:-1]} ."
    elif word.endswith(".") or word == "END-OF-SENTENCE":
        return " ".join(load_textblob_rules().find_tokens(chunk))
    return " ".join((*prefix, word, *suffix) if word else prefix)


def _tokenize(text: str) -> list[str]:
    rules = load_textblob_rules()
    spaced_text = " ".join(map(_separate_punctuation, text.split()))
    # The library rejoins emoticons, but not across a sentence boundary.
    if rules.RE_EMOTICONS.search(spaced_text) or rules.RE_SARCASM.search(spaced_text):
        spaced_text = " ".join(rules.find_tokens(text))
    return spaced_text.lower().split()


def _assess_text(text: str) -> list[_Assessment]:
    entries, emoticons, trigger_tokens = _load_lexicon()
    assessments: list[_Assessment] = []
    adverb = negation = ""
    for word in _tokenize(text):
        if word not in trigger_tokens and not adverb and not negation:
            continue
        if word in entries:
            polarity, subjectivity, intensity, is_adverb = entries[word]
            if adverb:
                assessment = assessments[-1]
                assessment.words = f"{assessment.words[-60:]} {word}"
                assessment.prior_polarity = polarity
                assessment.polarity = max(-1.0, min(polarity * assessment.intensity, 1.0))
                assessment.subjectivity = max(-1.0, min(subjectivity * assessment.intensity, 1.0))
                assessment.intensity = intensity
            else:
                assessment = _Assessment(word, polarity, polarity, subjectivity, intensity)
                assessments.append(assessment)
            if negation:
                assessment.words = f"{negation} {assessment.words}"
                assessment.intensity, assessment.negated = 1.0 / assessment.intensity, True
            adverb = word if is_adverb else ""
            negation = word if word in _NEGATIONS else ""
            continue
        if word in _NEGATIONS:
            negation = word
        elif negation and len(word.strip("'")) > 1:
            negation = ""
        if adverb:
            if negation and adverb.endswith("ly"):
                assessments[-1].words += f" {negation}"
                assessments[-1].negated, negation = True, ""
            elif len(word) > 2:
                adverb = ""
        if word in emoticons:
            assessments.append(_Assessment(word, emoticons[word], emoticons[word]))
        elif word == "!" and assessments:
            assessments[-1].polarity = max(-1.0, min(assessments[-1].polarity * 1.25, 1.0))
    return assessments


def compute_textblob_scores(text: str) -> tuple[float, float]:
    """Return the polarity (-1 to 1) and the subjectivity (0 to 1) of `text`."""
    assessments = _assess_text(text)
    polarity = subjectivity = 0.0
    for assessment in assessments:
        polarity += assessment.score
        subjectivity += assessment.subjectivity
    return polarity / (len(assessments) or 1), subjectivity / (len(assessments) or 1)


def compute_textblob_polarity(text: str) -> float:
    """Return the polarity of `text`, from -1 to 1."""
    return compute_textblob_scores(text)[0]


def explain_textblob_score(text: str) -> list[WordScore]:
    """Return each scored phrase of `text` with its polarity in context and in isolation."""
    return [
        WordScore(assessment.words, assessment.score, assessment.prior_polarity)
        for assessment in _assess_text(text)
    ]
