"""Filter erased tweets, texts and annotators out of an import before anything is written."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.imports import ImportBatch, RowProblem
from tsa_desktop.store.connection import Store
from tsa_desktop.store.erasure.markers import (
    ERASED_PLACEHOLDER,
    get_name_lengths,
    make_name_marker,
    make_source_row_marker,
    make_tweet_marker,
    make_vote_marker,
    read_markers,
)
from tsa_desktop.store.erasure.text_matching import TextMatcher

_WORD_START_PATTERN = re.compile(r"(?<![^\W_])\S")


class ImportFilter:
    """Applies the erasure markers of `store` to one import. It is falsy if there are none."""

    def __init__(self, store: Store) -> None:
        self._markers = read_markers(store)
        self._text_matcher = TextMatcher(self._markers)
        self._name_lengths = sorted(get_name_lengths(self._markers), reverse=True)
        self._is_erased_name = cache(lambda name: make_name_marker(name) in self._markers)
        self._omitted_vote_count = self._redacted_field_count = 0

    def __bool__(self) -> bool:
        return bool(self._markers)

    def is_erased_tweet(self, tweet_id: str, duplicate_key: int) -> bool:
        """Return whether the tweet was erased, under `tweet_id` or with another id suffix."""
        candidates = (
            make_tweet_marker(tweet_id, duplicate_key),
            make_source_row_marker(tweet_id, duplicate_key),
        )
        return not self._markers.isdisjoint(candidates)

    def accept_vote(self, annotator_name: str, uuid: bytes = b"") -> bool:
        """Return whether to import a vote, and count it if it is an erased annotator's."""
        if not self._markers:
            return True
        is_erased = self._is_erased_name(annotator_name) or make_vote_marker(uuid) in self._markers
        self._omitted_vote_count += is_erased
        return not is_erased

    def redact_fields(self, fields_json: str | None) -> str | None:
        """Return a tweet's fields without erased texts and without erased annotators' columns."""
        if not fields_json or not (self._text_matcher or self._name_lengths):
            return fields_json
        fields = json.loads(fields_json)
        redacted = {name: value for name, value in fields.items() if not self._is_erased_name(name)}
        for name, value in redacted.items():
            if self._text_matcher.matches_field(name, value):
                redacted[name] = ERASED_PLACEHOLDER
                self._redacted_field_count += 1
        if redacted == fields:
            return fields_json
        return json.dumps(redacted) if redacted else None

    def redact_names(self, text: str) -> str:
        """Return `text`, such as a file name, with each erased annotator's name replaced."""
        for length in self._name_lengths:
            for start in reversed([match.start() for match in _WORD_START_PATTERN.finditer(text)]):
                name, rest = text[start : start + length], text[start + length :]
                if not rest[:1].isalnum() and make_name_marker(name) in self._markers:
                    text = text[:start] + ERASED_PLACEHOLDER + rest
        return text

    def redact_batch(self, batch: ImportBatch) -> ImportBatch:
        """Return `batch` without the columns that are named after erased annotators."""
        fields = tuple(name for name in batch.fields if not self._is_erased_name(name))
        return replace(batch, fields=fields)

    def redact_problems(self, problems: Iterable[RowProblem]) -> Iterator[RowProblem]:
        """Yield `problems` with erased texts and names removed from their copies of the rows."""
        for problem in problems:
            is_quoting = self._text_matcher.is_quoted_in(problem.content)
            content = self.redact_names(problem.content)
            yield replace(
                problem,
                file=self.redact_names(problem.file),
                reason=self.redact_names(problem.reason),
                content=ERASED_PLACEHOLDER if is_quoting else content,
            )

    def describe_omissions(self) -> Iterator[str]:
        """Yield the notes for the import's report."""
        if self._omitted_vote_count:
            yield (
                f"Left out: {format_count(self._omitted_vote_count, 'vote')} by an annotator "
                "whom this project has erased. If they are by another person of the same name, "
                "import them under a different name (--as NAME)."
            )
        if self._redacted_field_count:
            yield (
                f"Left out: {format_count(self._redacted_field_count, 'cell')} with the text of a "
                "tweet that this project has erased."
            )
