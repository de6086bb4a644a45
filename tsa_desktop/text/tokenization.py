"""Tokenize tweets: lexing, stop words, part-of-speech tags, stemming and lemmatization.

No step needs downloaded data. Third-party libraries are imported on first use, because the word
lists are needed at start-up.
"""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import chain
from typing import Any

from tsa_desktop.domain.cleaning import KEEP, MARK, REMOVE, Cleaning
from tsa_desktop.text.normalization import fix_mojibake
from tsa_desktop.text.textblob_data import get_textblob_data_path, load_textblob_rules

WORD, NUMBER, LINK, EMAIL = "word", "number", "link", "email"
MENTION, HASHTAG, EMOJI, PUNCTUATION = "mention", "hashtag", "emoji", "punctuation"

_LETTER = r"[\p{L}\p{N}\p{M}--\uFE0F\u20E3]"
_REGEX_BY_KIND = {
    LINK: r"""(?i:https?://|www\.|pic\.twitter\.com/)[^\s<>"]*(?<![.,;:!?)'”])""",
    EMAIL: r"\w[\w.+\-]{0,63}+@[\w\-]{1,63}+(?:\.[\w\-]+)+",
    MENTION: r"(?<!\w)[@＠]\w+",
    HASHTAG: r"[#＃](?=\d*+[\p{L}_])\w+",
    EMOJI: r"(?=[\p{Extended_Pictographic}\p{Regional_Indicator}]|[\d#*]\uFE0F?\u20E3)\X"
    r"|(?:[:;=]['\-]?[()DPp/|]|<3)(?![\w/])",
    NUMBER: rf"\d++(?:[.,:/]\d++)*(?!{_LETTER})",
    WORD: rf"{_LETTER}+(?:['\-]{_LETTER}+)*",
    PUNCTUATION: r"\.{2,}|[^\s\p{C}\p{M}]",
}
_TOKEN_REGEX = "|".join(f"(?P<{kind}>{source})" for kind, source in _REGEX_BY_KIND.items())
_HASHTAG_BOUNDARY_REGEX = r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|[_#＃]"

_WORDS_BEFORE_VERBS = """i we they he she i'd we'd i'll we'll will would can could should must might
    don't doesn't didn't can't won't wouldn't couldn't shouldn't dont doesnt didnt cannot"""
_WORDS_BEFORE_NOUNS = "a an the my your his our their its"
# The tag that is expected of the word after each of these words.
EXPECTED_NEXT_TAGS = dict.fromkeys(_WORDS_BEFORE_VERBS.split(), "VB") | dict.fromkeys(
    _WORDS_BEFORE_NOUNS.split(), "NN"
)
_TAG_CORRECTIONS = {"VB": {"NN": "VB", "NNS": "VBZ"}, "NN": {"VB": "NN", "VBP": "NN", "VBZ": "NNS"}}
_CONTENT_WORD_CLASSES = {"NN": "noun", "VB": "verb", "JJ": "adjective", "RB": "adverb"}

_WORD_CACHE_SIZE = 1 << 17

_NEGATION_TEXT = """no not nor never none nothing nobody nowhere neither without cannot hardly
    aint arent cant couldnt didnt doesnt dont hadnt hasnt havent isnt mustnt shouldnt wasnt werent
    wont wouldnt"""
_FUNCTION_WORD_TEXT = """a an the this that these those each every both either some any all other
    such same own few more most i me my mine myself we us our ours ourselves you your yours yourself
    yourselves he him his himself she her hers herself it its itself they them their theirs
    themselves who whom whose which what when where why how here there am is are was were be been
    being have has had having do does did doing will would shall should can could may might must and
    but or if because as so than then though although while until unless of at by for with about
    against between among into onto through during before after above below to from up down in out
    on off over under upon via within again further once only just also too very now i'm i've i'd
    i'll we're we've we'd we'll you're you've you'd you'll he's he'd he'll she's she'd she'll it's
    it'd it'll they're they've they'd they'll that's that'll there's here's what's who's let's im
    ive rt"""

NEGATIONS = frozenset(_NEGATION_TEXT.split())
FUNCTION_WORDS = frozenset(_FUNCTION_WORD_TEXT.split())

_Lexeme = tuple[str, str]
_CHUNK_CACHE_SIZE = 1 << 16
_HTML_TAG_PATTERN = re.compile(r"</?[A-Za-z][A-Za-z0-9]*(?:\s+[\w:-]+=[^<>]{0,2000})?\s*/?>")
_HTML_ENTITY_PATTERN = re.compile(r"&#?\w{1,30};")
_ELONGATION_PATTERN = re.compile(r"([^\W\d_])\1{2,}")
_PLACEHOLDERS = {NUMBER: "<number>", LINK: "<link>", EMAIL: "<email>", MENTION: "<user>"}


@cache
def _compile_regex(source: str) -> Any:
    """Compile `source` with the `regex` library, which supports Unicode properties."""
    import regex

    return regex.compile(source, regex.V1)


def iter_lexemes(text: str) -> Iterator[_Lexeme]:
    """Yield (kind, substring) for each lexeme of `text`.

    A lexeme contains no whitespace, and a contraction such as "don't" is one word.
    """
    for match in _compile_regex(_TOKEN_REGEX).finditer(text.replace("’", "'")):
        yield match.lastgroup, match[0]


def split_hashtag(hashtag: str) -> list[str]:
    """Split `hashtag` at case changes and underscores: "#StayHome" gives "Stay" and "Home"."""
    return [word for word in _compile_regex(_HASHTAG_BOUNDARY_REGEX).split(hashtag) if word]


@cache
def _load_tag_lexicon() -> dict[str, str]:
    content = get_textblob_data_path("en-lexicon.txt").read_text(encoding="utf-8")
    fields = content.rpartition(";;;")[2].split()
    return dict(zip(fields[::2], fields[1::2], strict=True))


def get_default_tag(word: str) -> str:
    """Return the most frequent tag of the lower-case `word`, or guess it from the suffix."""
    lexicon = _load_tag_lexicon()
    return (
        lexicon.get(word)
        or lexicon.get(word.title())
        or load_textblob_rules()._suffix_rules(word)[1]
    )


def correct_tag(word: str, tag: str, expected_tag: str | None) -> str:
    """Return `tag`, corrected for the `expected_tag` that the preceding word implies."""
    if expected_tag == "VB" and word == "like":
        return expected_tag
    return _TAG_CORRECTIONS[expected_tag].get(tag, tag) if expected_tag else tag


def tag_words(words: Iterable[str]) -> list[str]:
    """Return the Penn Treebank tag of each of `words`.

    Each word gets its most frequent tag in Brill's lexicon, as in `textblob.en.tag`. The preceding
    word then distinguishes "I love it" from "my love".
    """
    tags, expected_tag = [], None
    for word in map(str.lower, words):
        tags.append(correct_tag(word, get_default_tag(word), expected_tag))
        expected_tag = EXPECTED_NEXT_TAGS.get(word)
    return tags


def get_word_class(tag: str) -> str | None:
    """Return "noun", "verb", "adjective" or "adverb" for `tag`, or None for a function word."""
    return _CONTENT_WORD_CLASSES.get(tag[:2])


@cache
def _load_stemmer() -> Any:
    from nltk.stem.porter import PorterStemmer

    return PorterStemmer()


@lru_cache(_WORD_CACHE_SIZE)
def stem_word(word: str) -> str:
    """Return the Porter stem of the lower-case `word`. Negations are unchanged."""
    return word if is_negation(word) else str(_load_stemmer().stem(word))


@lru_cache(_WORD_CACHE_SIZE)
def lemmatize_word(word: str) -> str:
    """Return the lemma of the lower-case `word`.

    Negations are unchanged, because the lemma of "don't" would be "do".
    """
    import simplemma

    return word if is_negation(word) else simplemma.lemmatize(word, "en").lower()


@lru_cache(_WORD_CACHE_SIZE)
def is_english_word(word: str) -> bool:
    """Return whether the dictionary contains every hyphen-separated part of `word`."""
    import simplemma

    parts = word.removesuffix("'s").split("-")
    return is_negation(word) or all(part and simplemma.is_known(part, "en") for part in parts)


def is_negation(word: str) -> bool:
    """Return whether the lower-case `word` is a negation."""
    return word in NEGATIONS or word.endswith("n't")


def tokenize(text: str, cleaning: Cleaning) -> list[str]:
    """Return the tokens of `text` after the steps in `cleaning`, followed by any n-grams.

    Only the n-grams contain spaces.
    """
    text = fix_mojibake(text)
    if cleaning.html == REMOVE:
        text = _HTML_ENTITY_PATTERN.sub(
            lambda entity: html.unescape(entity[0]), _HTML_TAG_PATTERN.sub(" ", text)
        )
    split_chunk, normalize_lexeme = _build_cached_steps(cleaning)
    lexemes = list(chain.from_iterable(map(split_chunk, text.split())))
    if cleaning.parts_of_speech == "ignore":
        tokens = list(filter(None, map(normalize_lexeme, lexemes)))
    else:
        tokens = list(_apply_part_of_speech_step(lexemes, normalize_lexeme, cleaning))
    ngrams = list(tokens)
    for size in range(2, cleaning.ngrams + 1):
        ngrams += map(" ".join, zip(*(tokens[start:] for start in range(size)), strict=False))
    return ngrams


@lru_cache(8)
def _build_cached_steps(
    cleaning: Cleaning,
) -> tuple[Callable[[str], Sequence[_Lexeme]], Callable[[_Lexeme], str]]:
    """Return memoized `_split_chunk` and `_normalize_lexeme` functions, since most chunks recur."""
    cached = lru_cache(_CHUNK_CACHE_SIZE)
    return (
        cached(lambda chunk: tuple(_split_chunk(chunk, cleaning))),
        cached(partial(_normalize_lexeme, cleaning=cleaning)),
    )


def _split_chunk(chunk: str, cleaning: Cleaning) -> Iterator[_Lexeme]:
    for kind, text in iter_lexemes(chunk):
        if kind == HASHTAG and cleaning.hashtags in ("word", "split"):
            words = split_hashtag(text) if cleaning.hashtags == "split" else [text[1:]]
            yield from ((NUMBER if word.isdigit() else WORD, word) for word in words)
        else:
            yield kind, text


def _apply_part_of_speech_step(
    lexemes: Sequence[_Lexeme], normalize_lexeme: Callable[[_Lexeme], str], cleaning: Cleaning
) -> Iterator[str]:
    """Yield tokens tagged or filtered by word class. Tagging precedes removal, to keep context."""
    for lexeme, tag in zip(lexemes, tag_words(text for _, text in lexemes), strict=True):
        token, word_class = normalize_lexeme(lexeme), get_word_class(tag)
        if not token:
            continue
        if lexeme[0] != WORD or is_negation(lexeme[1].lower()):
            yield token
        elif cleaning.parts_of_speech == "tag":
            yield f"{token}/{word_class or 'other'}"
        elif word_class:
            yield token


def _normalize_lexeme(lexeme: _Lexeme, cleaning: Cleaning) -> str:
    """Return the token for `lexeme`, or an empty string if `cleaning` removes it."""
    kind, text = lexeme
    if kind == WORD:
        return _normalize_word(text, cleaning)
    action = {
        NUMBER: cleaning.numbers,
        LINK: cleaning.links,
        EMAIL: cleaning.emails,
        MENTION: cleaning.mentions,
        HASHTAG: cleaning.hashtags,
        EMOJI: cleaning.emoji,
        PUNCTUATION: cleaning.punctuation,
    }[kind]
    if action == REMOVE:
        return ""
    if action == MARK:
        return _PLACEHOLDERS[kind]
    if action == "name":
        from emoji import demojize

        return demojize(text)
    return text if cleaning.case == KEEP or kind in (LINK, EMOJI) else text.lower()


def _normalize_word(word: str, cleaning: Cleaning) -> str:
    if cleaning.case != KEEP:
        word = word.lower()
    if cleaning.repeats != KEEP and _ELONGATION_PATTERN.search(word):
        word = _collapse_repeats(word)
    form = lowercase_word = word.lower()
    if cleaning.stop_words != KEEP and lowercase_word in FUNCTION_WORDS:
        return ""
    if cleaning.stop_words == REMOVE and is_negation(lowercase_word):
        return ""
    if cleaning.non_english == REMOVE and not (
        lowercase_word in FUNCTION_WORDS or is_english_word(lowercase_word)
    ):
        return ""
    if cleaning.forms in ("lemmas", "both"):
        form = lemmatize_word(form)
    if cleaning.forms in ("stems", "both"):
        form = stem_word(form)
    if form == lowercase_word:
        return word
    if word.isupper():
        return form.upper()
    return form.capitalize() if word.istitle() else form


def _collapse_repeats(word: str) -> str:
    """Collapse repeated letters to two, or to one if only that gives an English word.

    For example, "goooood" becomes "good" and "loooove" becomes "love".
    """
    double_form, single_form = (_ELONGATION_PATTERN.sub(r"\1" * count, word) for count in (2, 1))
    return (
        single_form
        if len(single_form) > 1
        and not is_english_word(double_form.lower())
        and is_english_word(single_form.lower())
        else double_form
    )
