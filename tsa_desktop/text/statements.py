"""Normalize statements, and detect negation, rebuttal and questions with lexical rules.

The veracity starter was trained on the output of `normalize_statement`, so changing that function
requires retraining it.
"""

import html
import re

from tsa_desktop.text.normalization import fix_mojibake, normalize_for_encoder

MAX_STATEMENT_WORDS, _ARTICLE_LEAD_WORDS = 80, 30
_MAX_CHARACTERS = 1500
_MAX_SENTENCES = 200
_SENTENCE_BOUNDARY_PATTERN = re.compile(r"(?<=[.!?])\s+|\n+")
_LINK_PATTERN = re.compile(
    r"(?:https?://|www\.)\S*|\b(?:[\w-]{1,63}\.){1,4}(?:com|org|gov|int|net|ly|co)\b\S*",
    re.IGNORECASE,
)
_HANDLE_PATTERN = re.compile(r"(?:\b(?:RT|via) )?[@＠]\w+:?", re.IGNORECASE)
_APOSTROPHE_PATTERN = re.compile(r"(?<=\w)[’Õ`´\x92\ufffd](?=\w)")
_THOUSANDS_SEPARATOR_PATTERN = re.compile(r"(?<=\d),(?=\d)")
_WORD_PATTERN = re.compile(r"[^\W_]+(?:['.][^\W_]{1,2}\b)?%?")
_SYMBOL_PATTERN = re.compile(r"[ÒÓÔÕÉ\u2190-\U0010ffff]")
# Prefixes that news outlets and fact-checkers add to a statement.
_NEWS_PREFIX_PATTERN = re.compile(
    r"(?:(?:breaking(?: news)?|just in|update|says|mostly|partially|news) )+"
)
# Each source uses a different name for COVID-19.
_COVID_PATTERN = re.compile(
    r"\b(?:(?:novel |new )?corona ?virus|co ?vid(?: ?(?:20)?19)?"
    r"|sars co ?v ?2|(?:2019 )?n ?co ?v)\b"
)
_NEGATION_PATTERN = re.compile(
    r"\b(?:no|not|never|none|nor|neither|nothing|nobody|cannot|\w+n't"
    r"|(?:ca|wo|do|does|did|is|are|was|were|has|have|could|would|should)nt)\b"
)
_REBUTTAL_PATTERN = re.compile(
    r"\b(?:myths?|mythbusters?|debunk\w*|fact ?check\w*|false(?:ly|hoods?)?|untrue|fake|hoax(?:es)?"
    r"|misinformation|disinformation|misleading|rumou?r\w*|conspirac\w+|baseless|unfounded|bogus"
    r"|unproven|disprove\w*|refute\w*|den(?:y|ies|ied)|nonsense|rubbish|bullshit|bs|wrong(?:ly)?"
    r"|lies?|lying|scams?|quack\w*|ridiculous|absurd|stupid\w*|idiot\w*|moron\w*|dumb\w*|contrary"
    r"|ineffective|useless|(?:zero|little) (?:evidence|proof)|fail(?:s|ed)? to|warn\w* against"
    r"|reject\w*|dismiss\w*|slam(?:s|med)?|mock\w*|ridicul\w+|supposedly|apparently|so called"
    r"|(?:idea|notion|belief|theory|theories|suggestion) that|made up|imagine|^sure|lmf?ao|smh"
    r"|stop (?:say|shar|spread|tell|claim|believ)ing|yeah right|as if|satire"
    r"|(?:who|people|you|anyone|someone|still|actually|really) (?:thinks?|believes?))\b"
)
_MOCKERY_PATTERN = re.compile(r"[😂🤣😆😅😹🙄🤡🤦🙃😜🤪😏🤥🤔🤨]|(?<!\S)/s\b")
_QUESTION_START_PATTERN = re.compile(
    r"(?:is|are|was|were|do|does|did|can|could|will|would|should|why|how|what|whether|if) "
)
_PERSONAL_PATTERN = re.compile(
    r"[!?]|\b(?:i|im|me|my|we|our|lol|haha\w*|omg|ugh|wow|thanks?|please|happy|love|hate"
    r"|hope|good (?:morning|night|luck))\b",
    re.IGNORECASE,
)


def normalize_statement(text: str) -> str:
    """Return the start of `text` in lower case, without links, handles, final hashtags or emoji."""
    chunks = _strip_markup(text).split()
    end = len(chunks)
    while end and (chunks[end - 1].startswith("#") or not _WORD_PATTERN.search(chunks[end - 1])):
        end -= 1
    # In "Garlic cures #flu", the hashtag is a word of the sentence.
    if end and chunks[end - 1][-1].isalnum():
        end += 1
    words = " ".join(_tokenize(" ".join(chunks[:end]))[:MAX_STATEMENT_WORDS])
    news_prefix = _NEWS_PREFIX_PATTERN.match(words)
    return _COVID_PATTERN.sub("coronavirus", words[news_prefix.end() :] if news_prefix else words)


def has_negation(text: str) -> bool:
    """Return whether a tweet, or the lead of an article, contains a negation word."""
    return bool(_NEGATION_PATTERN.search(" ".join(_tokenize(_extract_lead(text)))))


def is_rebuttal(text: str, claim: str = "") -> bool:
    """Return whether `text` mocks something, or calls it untrue in words that `claim` lacks."""
    text_cues, claim_cues = (
        _REBUTTAL_PATTERN.findall(" ".join(_tokenize(_strip_markup(source))))
        for source in (text, claim)
    )
    return bool(
        set(text_cues) - set(claim_cues)
        or _MOCKERY_PATTERN.search(fix_mojibake(text[:_MAX_CHARACTERS]))
    )


def is_question(text: str) -> bool:
    """Return whether `text` has a question mark, or starts like "Does garlic…" or "If garlic…"."""
    return "?" in _extract_lead(text) or bool(
        _QUESTION_START_PATTERN.match(normalize_statement(text))
    )


def is_personal(text: str) -> bool:
    """Return whether `text` is in the first person, or exclaims, asks or greets."""
    return bool(_PERSONAL_PATTERN.search(_extract_lead(text)))


def is_article(text: str) -> bool:
    """Return whether `text` has more than `MAX_STATEMENT_WORDS` words."""
    return len(text.split(maxsplit=MAX_STATEMENT_WORDS)) > MAX_STATEMENT_WORDS


def is_truncated(text: str) -> bool:
    """Return whether `text` ends in an ellipsis, as truncated tweets in many datasets do."""
    return _extract_lead(text).rstrip(" .").endswith("…")


def split_passages(text: str) -> list[str]:
    """Split an article into sentences, or return a tweet as one passage."""
    if not is_article(text):
        return [text]
    return _SENTENCE_BOUNDARY_PATTERN.split(text.strip(), _MAX_SENTENCES)


def _extract_lead(text: str) -> str:
    """Return a whole tweet, but only the start of an article, since any article contains "not"."""
    chunks = _strip_markup(text).split()
    return " ".join(chunks if len(chunks) <= MAX_STATEMENT_WORDS else chunks[:_ARTICLE_LEAD_WORDS])


def _strip_markup(text: str) -> str:
    text = _APOSTROPHE_PATTERN.sub("'", html.unescape(fix_mojibake(text[:_MAX_CHARACTERS])))
    return _SYMBOL_PATTERN.sub(" ", _HANDLE_PATTERN.sub(" ", _LINK_PATTERN.sub(" . ", text)))


def _tokenize(text: str) -> list[str]:
    return _WORD_PATTERN.findall(
        _THOUSANDS_SEPARATOR_PATTERN.sub("", normalize_for_encoder(text)).lower()
    )
