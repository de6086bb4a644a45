"""Tweets, their labelling and prediction state, and tweet filters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from tsa_desktop.domain.lexicons import LEXICON_TITLES
from tsa_desktop.domain.tasks import SENTIMENT

SORT_KEYS = ("import", "created_at", "author", "label", *LEXICON_TITLES, "predicted", "confidence")
# The values stored instead of a predicted label when a model abstains.
NOT_ENGLISH, UNSURE = "not english", "unsure"
ABSTENTIONS = (UNSURE, NOT_ENGLISH)


@dataclass(frozen=True)
class Tweet:
    """One text as it was imported. `created_at` is in ISO 8601 format."""

    id: str
    text: str
    created_at: str | None = None
    author: str | None = None
    fields: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TaskOutcome:
    """A tweet's consensus and the active model's prediction for one task."""

    state: str | None = None
    label: str | None = None
    votes: int = 0
    predicted: str | None = None
    confidence: float | None = None


@dataclass(frozen=True)
class TweetRow:
    """A tweet with its lexicon scores and outcome per task. `excluded` is the exclusion reason."""

    tweet: Tweet
    scores: Mapping[str, float]
    outcomes: Mapping[str, TaskOutcome]
    excluded: str | None = None


@dataclass(frozen=True)
class TweetPage:
    """One page of the `total` tweets that match a query, starting at `offset`."""

    total: int
    offset: int
    rows: tuple[TweetRow, ...]


class Standing(StrEnum):
    """A vote status that `TweetFilter.standing` can select."""

    SETTLED = "settled"
    DISPUTED = "disputed"
    RULED = "ruled"
    WAITING = "waiting"
    UNLABELLED = "unlabelled"
    FLAGGED = "flagged"
    OFF_TOPIC = "off-topic"


@dataclass(frozen=True)
class TweetFilter:
    """Conditions that a tweet must all satisfy.

    `label`, `standing`, `predicted` and `min_confidence` refer to `task`. `veracity` is the
    predicted veracity, regardless of `task`. `search` requires every word; "quoted words" match a
    phrase, and a trailing * matches any suffix. `reading` (the sentiment label of the score),
    `min_score` and `max_score` refer to `lexicon`. `since` and `until` are inclusive ISO dates.
    `batch` is the id of an import.
    """

    search: str = ""
    task: str = SENTIMENT
    label: str | None = None
    standing: Standing | None = None
    predicted: str | None = None
    min_confidence: float | None = None
    veracity: str | None = None
    lexicon: str = "vader"
    reading: str | None = None
    min_score: float | None = None
    max_score: float | None = None
    author: str | None = None
    since: str | None = None
    until: str | None = None
    batch: int | None = None
    excluded: bool | None = None
    ids: tuple[str, ...] | None = None

    @property
    def has_conditions(self) -> bool:
        """Whether the filter has at least one condition."""
        return self != TweetFilter(task=self.task, lexicon=self.lexicon)


ALL_TWEETS = TweetFilter()
