"""Topic models, themes and keyword groups."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.tweets import ALL_TWEETS, Tweet, TweetFilter

DEFAULT_TOPIC_COUNTS = (4, 6, 8, 10, 12, 14, 16, 18, 20)
MIN_TOPICS, MAX_TOPICS = 2, 100
MAX_KEYWORD_GROUPS = 20
_FILLER_WORDS = """
    amp also anyone anything always already around away back come even ever every everyone
    get give go gonna got know let like lol look lot make many much one people please put really say
    see something still take tell thing think u ur use want wanna way well y'all yeah yes yet
"""
# A new project's stop words. Function words such as "the" and "not" are always removed.
DEFAULT_STOP_WORDS = tuple(sorted(_FILLER_WORDS.split()))


def split_words(text: str) -> tuple[str, ...]:
    """Split `text` into words at whitespace, commas and semicolons."""
    return tuple(word for word in re.split(r"[\s,;]+", text) if word)


def parse_topic_counts(text: str) -> tuple[int, ...]:
    """Parse a list of topic counts, such as "4, 8, 12"."""
    if not all(word.isdecimal() and len(word) < 9 for word in split_words(text)):
        raise InvalidArgumentError(
            f'"{text}" is not a list of numbers of topics. Write it like 4, 8, 12.'
        )
    return tuple(map(int, split_words(text)))


@dataclass(frozen=True)
class TopicSettings:
    """Settings for a topic model run.

    A model is fitted for each number of topics in `counts`. The most coherent is kept, unless
    `count` specifies the number to keep. `phrases` joins collocations. `spam` includes
    near-duplicates, keyword lists and floods from one author. `where` filters the tweets.
    """

    counts: tuple[int, ...] = DEFAULT_TOPIC_COUNTS
    count: int | None = None
    phrases: bool = True
    spam: bool = False
    seed: int = 0
    where: TweetFilter = ALL_TWEETS

    def __post_init__(self) -> None:
        requested_counts = [*self.counts, *([] if self.count is None else [self.count])]
        invalid_counts = [
            count for count in requested_counts if not MIN_TOPICS <= count <= MAX_TOPICS
        ]
        if invalid_counts or not requested_counts:
            raise InvalidArgumentError(
                f"The number of topics must be between {MIN_TOPICS} and {MAX_TOPICS}, not "
                f"{', '.join(map(str, invalid_counts)) or 'none'}."
            )
        if self.seed not in range(2**31):
            raise InvalidArgumentError(
                f"The seed must be a whole number from 0 to {2**31 - 1:,}, not {self.seed!r}."
            )


@dataclass(frozen=True)
class Topic:
    """One topic of a run.

    `words` maps its top words to their probabilities. `typical` holds the ids of representative
    tweets.
    """

    number: int
    words: Mapping[str, float]
    coherence: float
    typical: tuple[str, ...]
    name: str = ""
    theme: str = ""

    def format_top_words(self, count: int) -> str:
        """Return the `count` most probable words, separated by commas."""
        return ", ".join(list(self.words)[:count])

    @property
    def title(self) -> str:
        return f"{self.number}. {self.name or self.format_top_words(3)}"


@dataclass(frozen=True)
class TopicRun:
    """One topic model run, with topics numbered from largest to smallest.

    `tweets` counts the tweets that matched the filter, and `texts` those used for fitting.
    `set_aside` counts the rest by reason. `curve` maps each topic count to its coherence. `imports`
    holds the ids of the imports that were read, and `fingerprint` is a hash of the input texts and
    words.
    """

    settings: TopicSettings
    topics: tuple[Topic, ...]
    curve: Mapping[int, float]
    tweets: int
    texts: int
    set_aside: Mapping[str, int]
    vocabulary: int
    phrases: int
    passes: int
    stop_words: tuple[str, ...]
    imports: tuple[int, ...]
    fingerprint: str
    versions: Mapping[str, str]
    created_at: str
    id: int = 0

    @property
    def coherence(self) -> float:
        return self.curve[len(self.topics)]

    @property
    def themes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(topic.theme for topic in self.topics if topic.theme))

    @property
    def selection_text(self) -> str:
        """A phrase that explains how the number of topics was selected."""
        if self.settings.count is not None:
            return "a number that the user chose"
        if len(self.curve) == 1:
            return "the only number tried"
        return (
            f"the most coherent of {len(self.curve)} numbers from {min(self.curve)} to "
            f"{max(self.curve)}"
        )

    @property
    def warning(self) -> str:
        """A warning if the best topic count may exceed those tried, or else an empty string."""
        if self.settings.count is None and len(self.topics) == max(self.curve) > min(self.curve):
            return (
                "Coherence was highest at the largest number tried, so more topics may do better."
            )
        return ""

    @property
    def summary(self) -> str:
        omitted_text = ", ".join(f"{count:,} {reason}" for reason, count in self.set_aside.items())
        return (
            f"{len(self.topics)} topics, {self.selection_text} (coherence {self.coherence:.3f}, "
            f"seed {self.settings.seed}). Fitted on {self.texts:,} of "
            f"{format_count(self.tweets, 'tweet')}"
            + (f", without {omitted_text}." if omitted_text else ".")
        )


@dataclass(frozen=True)
class TopicStatistics:
    """A topic's size and sentiment within a scope. `sentiment` counts uncorrected predictions."""

    topic: Topic
    tweets: int
    share: float
    typical: tuple[Tweet, ...]
    sentiment: Mapping[str, int] = field(default_factory=dict)
    mean_sentiment: float | None = None


@dataclass(frozen=True)
class TopicReport:
    """The topics of a run, with their statistics within a scope.

    `newer` counts the tweets in the scope that were imported after the run and have no topic.
    """

    run: TopicRun
    topics: tuple[TopicStatistics, ...]
    newer: int
    caption: str

    @property
    def stale_warning(self) -> str:
        if not self.newer:
            return ""
        newer_text = format_count(self.newer, "tweet was", "tweets were")
        return f"{newer_text} imported since. Find topics again to include them."


@dataclass(frozen=True)
class KeywordGroups:
    """A named set of groups to compare, each defined by words, phrases or hashtags."""

    name: str
    groups: Mapping[str, tuple[str, ...]]


def build_keyword_groups(name: str, groups: Mapping[str, str | Iterable[str]]) -> KeywordGroups:
    """Normalize and validate `groups`, whose values are lists or comma-separated keywords."""
    if not name.strip():
        raise InvalidArgumentError('A set of keyword groups needs a name, such as "vaccines".')
    if not 1 <= len(groups) <= MAX_KEYWORD_GROUPS:
        raise InvalidArgumentError(
            f"A set has from 1 to {MAX_KEYWORD_GROUPS} groups, not {len(groups):,}."
        )
    normalized_groups: dict[str, tuple[str, ...]] = {}
    for group, raw_keywords in groups.items():
        terms = raw_keywords.split(",") if isinstance(raw_keywords, str) else raw_keywords
        keywords = dict.fromkeys(" ".join(term.replace('"', " ").split()) for term in terms)
        valid_keywords = tuple(keyword for keyword in keywords if keyword.strip("#* "))
        if not group.strip() or not valid_keywords:
            raise InvalidArgumentError(
                f'The group "{group}" needs a name and keywords, as in: Pfizer = pfizer*, #BioNTech'
            )
        if group.strip().casefold() in map(str.casefold, normalized_groups):
            raise InvalidArgumentError(f'There are two groups "{group.strip()}". Rename one.')
        normalized_groups[group.strip()] = valid_keywords
    return KeywordGroups(name.strip(), normalized_groups)


def parse_keyword_groups(lines: Iterable[str]) -> dict[str, str]:
    """Parse `lines` such as "Pfizer = pfizer*, #BioNTech" into a dict of keywords by group name.

    A line without a name is named after its first keyword.
    """
    groups: dict[str, str] = {}
    for line in filter(str.strip, lines):
        name, separator, keywords = line.partition("=")
        if not separator:
            name, keywords = line.split(",")[0], line
        name = name.strip()
        if name in groups:
            raise InvalidArgumentError(f'There are two groups "{name}". Rename one.')
        groups[name] = keywords
    return groups


def format_signed(value: float | None) -> str | None:
    """Format `value` with a sign and two decimals, or return None if it is None."""
    return None if value is None else f"{value:+.2f}".replace("-", "−")
