"""Detect erased texts in other values, such as `quoted_text`, using only hashes.

A text of at least `_MIN_SUBSTRING_WORDS` words matches anywhere in a value. A shorter one is too
common for that, and must be the whole value.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import lru_cache
from zlib import crc32

from tsa_desktop.store.connection import Store, get_max_tweet_pk, iter_batch_slices
from tsa_desktop.store.erasure.markers import ERASED_PLACEHOLDER, hash_value

_MIN_SUBSTRING_WORDS = 6
# Shorter values, such as "Twitter for iPhone", match only in columns that hold tweet texts.
_MIN_WORDS_IN_ANY_COLUMN = 4
_TEXT_COLUMN_PATTERN = re.compile("text|quot|tweet$|content|body|message", re.IGNORECASE)
# A truncated value matches by this many words from the start of the text.
_PREFIX_WORDS = 10
_ANCHOR_WORDS = 3
_CACHE_SIZE = 10_000
_LINK_PATTERN = re.compile(r"https?://\S+")
_LETTER_PATTERN = re.compile(r"[^\W\d_]")
_RETWEET_PREFIX_PATTERN = re.compile(r"^\s*RT @\w+:")
_ELLIPSIS_PATTERN = re.compile(r"…|\.\.\.")
# Thai, Japanese and Chinese have no spaces, so each of their characters counts as a word.
_UNSPACED_SCRIPT_RANGES = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD_PATTERN = re.compile(rf"[^\W_{_UNSPACED_SCRIPT_RANGES}]+|[{_UNSPACED_SCRIPT_RANGES}]")
_SEQUENCE_MARKER_PATTERN = re.compile(r"(?:text|prefix):(\d+):(\d+):\w+")


def _split_words(text: str) -> list[str]:
    return _WORD_PATTERN.findall(
        _LINK_PATTERN.sub(" ", html.unescape(text).replace("\\n", " ")).casefold()
    )


def _compute_anchor(words: Sequence[str], start: int) -> int:
    """Return a fast 24-bit hash of the words at `start`, which rules out most positions."""
    return crc32(" ".join(words[start : start + _ANCHOR_WORDS]).encode()) >> 8


def _make_sequence_marker(kind: str, words: list[str]) -> str:
    return f"{kind}:{_compute_anchor(words, 0)}:{len(words)}:{hash_value(words)}"


def _make_exact_marker(text: str) -> str:
    return "exact:" + hash_value("".join(html.unescape(text).casefold().split()))


def make_text_markers(texts: Iterable[str]) -> set[str]:
    """Return the markers by which a `TextMatcher` recognises `texts`."""
    markers = set()
    for text in texts:
        words = _split_words(text)
        if len(words) < _MIN_SUBSTRING_WORDS:
            markers.add(_make_exact_marker(text))
        else:
            markers.add(_make_sequence_marker("text", words))
        if len(words) > _PREFIX_WORDS:
            markers.add(_make_sequence_marker("prefix", words[:_PREFIX_WORDS]))
    return markers


class TextMatcher:
    """Recognises the texts of `markers`. It is falsy if they include no text."""

    def __init__(self, markers: Set[str]) -> None:
        self._markers = markers
        self._has_short_texts = any(marker.startswith("exact:") for marker in markers)
        self._lengths_by_anchor: dict[int, set[int]] = defaultdict(set)
        for marker in markers:
            if match := _SEQUENCE_MARKER_PATTERN.fullmatch(marker):
                self._lengths_by_anchor[int(match[1])].add(int(match[2]))
        self.matches_field = lru_cache(_CACHE_SIZE)(self._matches_field)

    def __bool__(self) -> bool:
        return self._has_short_texts or bool(self._lengths_by_anchor)

    def is_quoted_in(self, value: str) -> bool:
        """Return whether `value` contains a long erased text, whole or cut at an ellipsis."""
        if not self._lengths_by_anchor:
            return False
        words = _split_words(value)
        for start in range(len(words) - _MIN_SUBSTRING_WORDS + 1):
            for length in self._lengths_by_anchor.get(_compute_anchor(words, start), ()):
                kinds = ("text", "prefix") if _ELLIPSIS_PATTERN.search(value) else ("text",)
                for kind in kinds:
                    if _make_sequence_marker(kind, words[start : start + length]) in self._markers:
                        return True
        return False

    def _matches_field(self, column: str, value: str) -> bool:
        """Return whether `value`, in the imported column named `column`, has an erased text."""
        is_text_column = _TEXT_COLUMN_PATTERN.search(column)
        # Most fields are numbers, dates and flags.
        is_scalar = (value.isascii() and value.isalnum()) or not _LETTER_PATTERN.search(value)
        if is_scalar and not is_text_column:
            return False
        if self._has_short_texts and (
            is_text_column or len(_split_words(value)) >= _MIN_WORDS_IN_ANY_COLUMN
        ):
            variants = {value, _RETWEET_PREFIX_PATTERN.sub("", value)}
            if any(_make_exact_marker(variant) in self._markers for variant in variants):
                return True
        return self.is_quoted_in(value)


def find_matching_fields(store: Store, matcher: TextMatcher) -> Iterator[tuple[int, str]]:
    """Yield the tweet pk and the column name of each imported field that `matcher` matches."""
    if not matcher:
        return
    sql = """SELECT pk, f.key, f.value FROM tweets, json_each(fields) f
        WHERE pk > ? AND pk <= ? AND f.type = 'text'"""
    for batch in iter_batch_slices(get_max_tweet_pk(store)):
        for tweet_pk, column, value in store.fetch_rows(sql, (batch.start, batch.stop)):
            if matcher.matches_field(column, value):
                yield tweet_pk, column


def redact_fields(store: Store, matcher: TextMatcher) -> int:
    """Redact each imported field that `matcher` matches, and return the count."""
    updates = [
        (column, ERASED_PLACEHOLDER, tweet_pk)
        for tweet_pk, column in find_matching_fields(store, matcher)
    ]
    sql = "UPDATE tweets SET fields = json_patch(fields, json_object(?, ?)) WHERE pk = ?"
    store.execute_many(sql, updates)
    return len(updates)
