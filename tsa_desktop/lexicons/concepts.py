"""Match medical concepts in text by longest term, in the singular or the plural."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from itertools import chain

from tsa_desktop.domain.lexicons import ConceptMention
from tsa_desktop.domain.release import get_resource_directory
from tsa_desktop.lexicons.token_cache import memoize
from tsa_desktop.text import tokenization
from tsa_desktop.text.tokenization import FUNCTION_WORDS, NEGATIONS, is_english_word, lemmatize_word

_MAX_TERM_WORDS, _MIN_TERM_LENGTH = 8, 3
# (normalized form, surface form). A term never spans an empty word, which marks a boundary.
_Word = tuple[str, str]
_BOUNDARY = ("", "")
# (lookup key, concept, kind).
_Entry = tuple[str, str, str]


def _singularize(word: str) -> str:
    word = word.lower().removesuffix("'s")
    return lemmatize_word(word) if len(word) > 3 and word.endswith("s") else word


@memoize
def _tokenize_chunk(chunk: str) -> tuple[_Word, ...]:
    words: list[_Word] = []
    for kind, token in tokenization.iter_lexemes(chunk):
        if kind == tokenization.HASHTAG:
            words += ((_singularize(word), word) for word in tokenization.split_hashtag(token))
        elif kind in (tokenization.WORD, tokenization.NUMBER):
            words += ((_singularize(word), word) for word in token.split("-"))
        elif token not in "-'":
            words.append(_BOUNDARY)
    return tuple(words)


def normalize_term(term: str) -> str | None:
    """Return the lookup key for `term`, or None if it could only produce false matches.

    An abbreviation that is also an English word, such as AIDS, matches only in upper case.
    """
    words = [word for chunk in term.split() for word, _ in _tokenize_chunk(chunk) if word]
    form = " ".join(words)
    if len(form) < _MIN_TERM_LENGTH or len(words) > _MAX_TERM_WORDS:
        return None
    if not any(map(str.isalpha, form)) or all(map(_is_function_word, words)):
        return None
    is_abbreviation = term.isupper() and term.isalpha() and len(term) < 6
    return term if is_abbreviation and is_english_word(term.lower()) else form


def _is_function_word(word: str) -> bool:
    return word in FUNCTION_WORDS or word in NEGATIONS


class ConceptMatcher:
    """A longest-match searcher over a sorted vocabulary.

    `find_lower_bound` returns the first entry whose key is not less than its argument.
    """

    def __init__(self, find_lower_bound: Callable[[str], _Entry | None]) -> None:
        self._find_lower_bound = find_lower_bound
        self._look_up_cached = memoize(self._look_up_form)

    def _look_up_form(self, form: str) -> tuple[_Entry | None, bool]:
        """Return the entry for `form`, and whether `form` is a prefix of a longer term."""
        candidate, extension = self._find_lower_bound(form), self._find_lower_bound(f"{form} ")
        exact_match = candidate if candidate and candidate[0] == form else None
        return exact_match, extension is not None and extension[0].startswith(f"{form} ")

    def find_mentions(self, text: str) -> list[ConceptMention]:
        """Return the non-overlapping concept mentions in `text`, from left to right."""
        words = [*chain.from_iterable(map(_tokenize_chunk, text.split())), _BOUNDARY]
        mentions, end = [], 0
        for start, (form, surface_form) in enumerate(words):
            if start < end or not form:
                continue
            entry, is_prefix = self._look_up_cached(form)
            if surface_form.isupper():
                entry = self._look_up_cached(surface_form)[0] or entry
            end = index = start + 1
            while is_prefix and words[index][0]:
                form, index = f"{form} {words[index][0]}", index + 1
                longer_entry, is_prefix = self._look_up_cached(form)
                if longer_entry:
                    entry, end = longer_entry, index
            if entry:
                mentions.append(
                    ConceptMention(" ".join(word for _, word in words[start:end]), *entry[1:])
                )
        return mentions


@cache
def load_built_in_entries() -> list[_Entry]:
    """Load and cache the entries of the bundled medical vocabulary, sorted by key."""
    path = get_resource_directory("resources") / "lexicons" / "medical.tsv"
    entries: dict[str, _Entry] = {}
    for line in path.read_text("utf-8").splitlines():
        term, concept, kind = line.split("\t")
        if form := normalize_term(term):
            entries.setdefault(form, (form, concept, kind))
    return sorted(entries.values())


def _find_built_in_lower_bound(form: str) -> _Entry | None:
    entries = load_built_in_entries()
    index = bisect_left(entries, (form,))
    return entries[index] if index < len(entries) else None


@cache
def get_built_in_matcher() -> ConceptMatcher:
    """Return the shared matcher for the bundled medical vocabulary."""
    return ConceptMatcher(_find_built_in_lower_bound)
