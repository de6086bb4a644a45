"""Chart specifications, facets and computed chart data."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tsa_desktop.domain.comparisons import DataTable
from tsa_desktop.domain.errors import InvalidArgumentError, TsaError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.tweets import ALL_TWEETS, TweetFilter

# A facet key and value, such as ("sentiment", "negative") or ("week", "2021-01-04").
FacetValue = tuple[str, str]

DAY, WEEK, MONTH = TIME_PERIODS = ("day", "week", "month")
# Selects the period automatically from the date range.
AUTO_PERIOD = "time"
TOPIC_FACET, THEME_FACET, AUTHOR_FACET, IMPORT_FACET = "topic", "theme", "author", "import"
WORD_FACET, HASHTAG_FACET, RAW_WORD_FACET = TOKEN_FACETS = ("word", "hashtag", "raw-word")
# Facet key prefixes that disambiguate tasks, keyword groups and fields with the same name.
TASK_PREFIX, GROUPS_PREFIX, FIELD_PREFIX = "task:", "groups:", "field:"

CHART_KINDS = {
    "shares": "Shares",
    "volume": "Volume",
    "words": "Most frequent words",
    "hashtags": "Top hashtags",
    "distinctive": "Distinctive words",
    "cloud": "Words",
    "raw-cloud": "Words before cleaning",
    "topic-words": "Top words",
    "coherence": "Coherence by number of topics",
}
SAMPLE_CORRECTION, IMPORTED_CORRECTION, NO_CORRECTION = "sample", "imported", "none"
CORRECTIONS = {
    SAMPLE_CORRECTION: "Correct by a random sample",
    IMPORTED_CORRECTION: "Take imported labels as random",
    NO_CORRECTION: "Raw model counts",
}
REPORT_SUFFIXES = (".html", ".pdf")
MAX_CHART_VALUES = 200


class EmptyChartError(TsaError):
    """The chart is valid, but the selected tweets provide no data for it."""


@dataclass(frozen=True)
class Scope:
    """The tweets that a chart counts. Excluded tweets are never counted.

    `where` filters the tweets. With `distinct`, each text is counted once, as its earliest
    duplicate that matches the filter. `correction` selects how predicted shares are corrected:
    "sample" uses the random sample, "imported" also treats imported labels as random, and "none"
    keeps the raw counts.
    """

    where: TweetFilter = ALL_TWEETS
    distinct: bool = False
    correction: str = SAMPLE_CORRECTION

    def __post_init__(self) -> None:
        if self.correction not in CORRECTIONS:
            raise InvalidArgumentError(
                f'There is no correction "{self.correction}". Use one of: {", ".join(CORRECTIONS)}.'
            )

    def format_tweet_count(self, count: int) -> str:
        """Format `count` with this scope's unit, such as "3 tweets" or "3 distinct texts"."""
        return format_count(count, "distinct text" if self.distinct else "tweet")

    @property
    def unit(self) -> str:
        return "distinct texts" if self.distinct else "tweets"


ALL_TWEETS_SCOPE = Scope()


@dataclass(frozen=True)
class View:
    """The specification of a chart.

    `kind` is a key of `CHART_KINDS`. The chart counts the facet `of`, grouped by the facet `by`,
    and restricted to the (facet, value) pairs in `within`. For shares, `of` defaults to the
    filter's task. `top` limits the number of words or field values.
    """

    kind: str = "shares"
    of: str = ""
    by: str = ""
    within: tuple[FacetValue, ...] = ()
    top: int | None = None

    def __post_init__(self) -> None:
        if self.kind not in CHART_KINDS:
            raise InvalidArgumentError(
                f'There is no chart "{self.kind}". Use one of: {", ".join(CHART_KINDS)}.'
            )
        if self.top is not None and not 1 <= self.top <= MAX_CHART_VALUES:
            raise InvalidArgumentError(
                f"top must be from 1 to {MAX_CHART_VALUES}, not {self.top:,}."
            )
        if (self.of or self.by) and self.kind not in ("shares", "volume"):
            raise InvalidArgumentError(
                f'A "{self.kind}" chart takes no "of" or "by". Use "within" to select a facet '
                "value."
            )

    @property
    def facet_keys(self) -> tuple[str, ...]:
        """The keys of the facets that the view uses, including "word" for a chart of words."""
        keys = [self.of, self.by, *(key for key, _ in self.within)]
        if self.kind not in ("shares", "volume", "coherence"):
            keys.append(WORD_FACET)
        return tuple(filter(None, keys))


@dataclass(frozen=True)
class ChartPoint:
    """One bar, point or word of a chart, which counts `tweets` out of `total`.

    `parts` are the facet values that select those tweets. If `low` and `high` are set, `value` is a
    share corrected with `labelled` texts, and they are the bounds of its 95% confidence interval.
    `tweets` is always the model's raw count.
    """

    name: str
    group: str
    value: float
    tweets: int
    total: int
    parts: tuple[FacetValue, ...] = ()
    low: float | None = None
    high: float | None = None
    labelled: int | None = None

    @property
    def share(self) -> float:
        return self.tweets / max(self.total, 1)

    @property
    def is_corrected(self) -> bool:
        return self.low is not None


@dataclass(frozen=True)
class ChartData:
    """The computed data of a chart.

    `measure` names the quantity in each point's `value`. `names` and `groups` are in drawing order.
    If `period` is set, the groups are time periods.
    """

    kind: str
    title: str
    caption: str
    measure: str
    points: tuple[ChartPoint, ...]
    names: tuple[str, ...]
    groups: tuple[str, ...] = ("",)
    period: str = ""
    colours: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_corrected(self) -> bool:
        return any(point.is_corrected for point in self.points)

    def describe_point(self, point: ChartPoint) -> str:
        """Return a description of `point` for a tooltip or screen reader."""
        name = f"{point.name}, {point.group}" if point.group else point.name
        if self.kind == "coherence":
            return f"{name} topics: coherence {point.value:.3f}"
        count_text = f"{point.tweets:,} of {point.total:,} ({point.share:.1%})"
        if point.is_corrected:
            interval_text = f"95% interval {point.low:.1%} to {point.high:.1%}"
            return f"{name}: {point.value:.1%}, {interval_text}. Raw model count: {count_text}"
        return f"{name}: {count_text}"

    def to_table(self) -> DataTable:
        """Return the chart's data as a table with one row per point."""
        points = self.points
        if self.kind == "coherence":
            return DataTable(
                ("Topics", self.measure), [(int(point.name), point.value) for point in points]
            )
        columns: dict[str, list[str | int | float | None]] = {}
        if any(self.groups):
            columns[self.period.title() or "Group"] = [point.group for point in points]
        columns["Name"] = [point.name for point in points]
        if self.measure != "Count":
            columns[self.measure] = [point.value for point in points]
        if self.is_corrected:
            columns["95% low"] = [point.low for point in points]
            columns["95% high"] = [point.high for point in points]
            columns["Kind"] = ["corrected" if point.is_corrected else "raw" for point in points]
            columns["Labelled"] = [point.labelled for point in points]
        columns["Raw count" if self.is_corrected else "Count"] = [point.tweets for point in points]
        columns["Out of"] = [point.total for point in points]
        return DataTable(tuple(columns), list(zip(*columns.values(), strict=True)))


@dataclass(frozen=True)
class HitBox:
    """The bounding box of a point in a rendered chart.

    `point` is an index into `ChartData.points`. Coordinates are fractions of the image size,
    measured from the top left corner.
    """

    point: int
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class RenderedChart:
    """A chart's data (`finding`), its PNG image, and the hit boxes of its points (`spots`)."""

    finding: ChartData
    png: bytes
    spots: tuple[HitBox, ...]


@dataclass(frozen=True)
class FacetInfo:
    """A facet of the project and its most frequent `values`, as (value, title) pairs."""

    key: str
    title: str
    values: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class ExploreOverview:
    """The facets and data available for charts.

    `dated` is true if tweets have dates. `words_ready` is false while counting the words would be
    slow.
    """

    tweets: int
    dated: bool
    words_ready: bool
    facets: tuple[FacetInfo, ...]


@dataclass(frozen=True)
class SampleStatus:
    """The status of the random sample that corrects one task's shares.

    `drawn` counts the randomly sampled texts that annotators labelled, and `disputed` those among
    them without a majority. `unanswered` counts sampled texts without a vote, and `others` labelled
    texts outside the sample. `complete` is true if annotators labelled every text of the sampled
    imports. `helper` names the predictions that the correction uses. `improvable` is true if the
    active model was trained on the sample, so that the correction can use it only after
    cross-prediction.
    """

    task: str
    drawn: int
    disputed: int
    unanswered: int
    others: int
    sampled_imports: tuple[int, ...]
    other_imports: tuple[int, ...]
    stratified_by: str | None
    complete: bool
    helper: str | None
    improvable: bool

    @property
    def summary(self) -> str:
        if self.complete and not self.other_imports:
            return "Every text has people's labels, so the shares are theirs."
        if not self.drawn:
            return (
                f"No random sample has {self.task} labels. Label a few hundred tweets in random "
                "order to get corrected shares with 95% intervals."
            )
        sentences = [f"People have labelled a random sample of {format_count(self.drawn, 'text')}."]
        if self.disputed:
            sentences.append(
                f"The {self.disputed:,} without a majority count by their vote shares."
            )
        if self.unanswered:
            sentences.append(f"Another {self.unanswered:,} were drawn and have no vote.")
        if self.other_imports:
            import_ids = ", ".join(map(str, self.other_imports))
            noun = "imports" if len(self.other_imports) > 1 else "import"
            sentences.append(f"It does not represent {noun} {import_ids}.")
        if self.helper:
            sentences.append(f"The correction builds on {self.helper}.")
        return " ".join(sentences)


def describe_filter(where: TweetFilter) -> str:
    """Return the conditions of `where` as readable text, or "" if it has none."""
    score_name = f"{where.lexicon} score"
    conditions = (
        (where.search.strip(), "with “{}”"),
        (where.label, "labelled {}"),
        (where.standing, "{}"),
        (where.predicted, "predicted {}"),
        (where.min_confidence, "confidence at least {:.0%}"),
        (where.veracity, "predicted veracity {}"),
        (where.reading, f"{score_name} {{}}"),
        (where.min_score, f"{score_name} at least {{:g}}"),
        (where.max_score, f"{score_name} at most {{:g}}"),
        (where.author and where.author.strip().removeprefix("@"), "by @{}"),
        (where.since, "from {}"),
        (where.until, "until {}"),
        (where.batch, "import {}"),
        (None if where.ids is None else len(where.ids), "{:,} chosen by id"),
    )
    return ", ".join(
        template.format(value) for value, template in conditions if value not in (None, "")
    )
