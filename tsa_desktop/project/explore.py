"""`Project` methods for charts, topics, keyword groups and the report."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tsa_desktop.domain.charts import (
    ALL_TWEETS_SCOPE,
    AUTO_PERIOD,
    ChartData,
    ExploreOverview,
    FacetInfo,
    FacetValue,
    RenderedChart,
    SampleStatus,
    Scope,
    View,
)
from tsa_desktop.domain.comparisons import ChartStyle
from tsa_desktop.domain.topics import (
    KeywordGroups,
    TopicReport,
    TopicRun,
    TopicSettings,
    build_keyword_groups,
    split_words,
)
from tsa_desktop.domain.tweets import TweetPage
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.project.base import ProjectBase, StrPath, detect_corruption
from tsa_desktop.store import explore
from tsa_desktop.store.connection import Store

if TYPE_CHECKING:
    from tsa_desktop.analysis.query import ScopedQuery


def _build_query(
    store: Store, scope: Scope = ALL_TWEETS_SCOPE, progress: Progress = NULL_PROGRESS
) -> ScopedQuery:
    from tsa_desktop.analysis.query import ScopedQuery

    return ScopedQuery(store, scope, progress)


class ExploreMixin(ProjectBase):
    """Charts, share correction and the report."""

    @detect_corruption
    def chart(
        self, view: View, scope: Scope = ALL_TWEETS_SCOPE, *, progress: Progress = NULL_PROGRESS
    ) -> ChartData:
        """Compute the data, title and caption of the chart `view` for the tweets in `scope`."""
        from tsa_desktop.analysis.chart_data import compute_chart_data

        return compute_chart_data(_build_query(self._project_store, scope, progress), view)

    @detect_corruption
    def draw_chart(
        self, view: View, scope: Scope = ALL_TWEETS_SCOPE, look: ChartStyle | None = None
    ) -> RenderedChart:
        """Compute the chart `view` and render it as a PNG image with a hit box for each point.

        `look` sets the size and colours.
        """
        from tsa_desktop.analysis.chart_data import render_for_display

        return render_for_display(self.chart(view, scope), look or ChartStyle())

    @detect_corruption
    def export_chart(
        self,
        path: StrPath,
        view: View | ChartData,
        scope: Scope = ALL_TWEETS_SCOPE,
        *,
        progress: Progress = NULL_PROGRESS,
    ) -> Path:
        """Export a chart to `path`, and return the absolute path.

        The extension selects PNG, SVG, PDF or a table of the data. `view` may be a result of
        `chart`, which is exported without being recomputed.
        """
        from tsa_desktop.analysis.chart_data import save_chart

        chart_data = (
            view if isinstance(view, ChartData) else self.chart(view, scope, progress=progress)
        )
        target = Path(path).absolute()
        save_chart(chart_data, target)
        return target

    @detect_corruption
    def tweets_behind(
        self,
        parts: Sequence[FacetValue],
        scope: Scope = ALL_TWEETS_SCOPE,
        *,
        offset: int = 0,
        limit: int = 100,
    ) -> TweetPage:
        """Return one page of the tweets in `scope` that match a chart point's `parts`."""
        from tsa_desktop.analysis.chart_data import get_matching_tweet_page

        return get_matching_tweet_page(
            _build_query(self._project_store, scope), parts, offset, limit
        )

    @detect_corruption
    def ids_behind(
        self, parts: Sequence[FacetValue], scope: Scope = ALL_TWEETS_SCOPE
    ) -> tuple[str, ...]:
        """Return the ids of all tweets in `scope` that match a chart point's `parts`.

        Pass them to `TweetFilter(ids=...)` to export, label or exclude those tweets.
        """
        from tsa_desktop.analysis.chart_data import list_matching_tweet_ids

        return list_matching_tweet_ids(_build_query(self._project_store, scope), parts)

    @detect_corruption
    def outlook(self) -> ExploreOverview:
        """Return the facets that the tweets can be grouped by."""
        from tsa_desktop.analysis.chart_data import summarize_available_data

        return summarize_available_data(_build_query(self._project_store))

    @detect_corruption
    def facet(self, key: str, scope: Scope = ALL_TWEETS_SCOPE) -> FacetInfo:
        """Return the facet `key` and its most frequent values in `scope`."""
        from tsa_desktop.analysis.chart_data import list_facet_values

        return list_facet_values(_build_query(self._project_store, scope), key)

    @detect_corruption
    def sample_status(self, scope: Scope = ALL_TWEETS_SCOPE) -> SampleStatus:
        """Return the status of the random sample that corrects the shares in `scope`."""
        from tsa_desktop.analysis.corrected_shares import compute_sample_status

        return compute_sample_status(
            _build_query(self._project_store, scope), self.task(scope.where.task)
        )

    @detect_corruption
    def cross_predict(
        self, scope: Scope = ALL_TWEETS_SCOPE, *, progress: Progress = NULL_PROGRESS
    ) -> SampleStatus:
        """Compute out-of-fold predictions for the random sample, and return its new status.

        This takes five training runs. It lets a model that was trained on the sample narrow the
        confidence intervals of the corrected shares.
        """
        from tsa_desktop.analysis.corrected_shares import cross_predict

        cross_predict(
            _build_query(self._project_store, scope, progress), self.task(scope.where.task)
        )
        return self.sample_status(scope)

    @detect_corruption
    def report(
        self,
        path: StrPath,
        scope: Scope = ALL_TWEETS_SCOPE,
        *,
        title: str | None = None,
        period: str = AUTO_PERIOD,
        fields: Sequence[str] = (),
        names: bool = False,
        quotes: bool = True,
        progress: Progress = NULL_PROGRESS,
    ) -> Path:
        """Write a report of the results and methods to the HTML or PDF file `path`.

        `title` defaults to the project's name. `period` is "day", "week", "month", or "time" to
        select one automatically. `fields` are compared like keyword groups. `names` keeps the names
        of accounts and annotators. If `quotes` is false, the report contains no tweet text.

        Nothing is trained or stored. An active model that was not trained on this project's labels,
        such as a starter, is evaluated on them. Return the absolute path.
        """
        from tsa_desktop.analysis.report.builder import write_report
        from tsa_desktop.analysis.report.document import ReportOptions

        options = ReportOptions(title or self.name, period, tuple(fields), names, quotes)
        target = Path(path).absolute()
        write_report(_build_query(self._project_store, scope, progress), options, target)
        return target


class TopicMixin(ProjectBase):
    """Topic models, stop words and keyword groups."""

    @detect_corruption
    def find_topics(
        self, settings: TopicSettings | None = None, *, progress: Progress = NULL_PROGRESS
    ) -> TopicRun:
        """Fit an LDA topic model with `settings` and make it the active run.

        Earlier runs are kept, and their topic names carry over to matching topics.
        """
        from tsa_desktop.analysis.topics.search import find_topics

        settings = settings or TopicSettings()
        return find_topics(
            _build_query(self._project_store, Scope(settings.where), progress), settings
        )

    @detect_corruption
    def topics(self, scope: Scope = ALL_TWEETS_SCOPE) -> TopicReport:
        """Return the active topics with their size, sentiment and typical tweets in `scope`."""
        from tsa_desktop.analysis.topics.statistics import compute_topic_statistics

        return compute_topic_statistics(_build_query(self._project_store, scope))

    @detect_corruption
    def name_topic(
        self, number: int, name: str | None = None, *, theme: str | None = None
    ) -> TopicRun:
        """Set the `name` or `theme` of topic `number`, and return the updated run.

        None leaves a value unchanged, and "" clears it. Topics with the same `theme` are grouped.
        """
        return explore.rename_topic(self._project_store, number, name, theme)

    @detect_corruption
    def topic_runs(self) -> tuple[TopicRun, ...]:
        """Return all topic runs, with the active run first."""
        return explore.list_topic_runs(self._store)

    @detect_corruption
    def use_topics(self, run: int) -> TopicRun:
        """Make the topic run with the id `run` the active run, and return it."""
        return explore.set_active_topic_run(
            self._project_store, explore.get_topic_run(self._store, run)
        )

    @detect_corruption
    def delete_topics(self, run: int) -> None:
        """Delete the topic run with the id `run`."""
        topic_run = explore.get_topic_run(self._store, run)
        explore.delete_topic_run(self._back_up_and_get_store("deleting topics"), topic_run)

    @detect_corruption
    def stop_words(self) -> tuple[str, ...]:
        """Return the stop words for word clouds and new topic runs.

        Function words such as "the" are always removed and are not listed.
        """
        return explore.list_stop_words(self._store)

    @detect_corruption
    def set_stop_words(self, words: str | Iterable[str]) -> tuple[str, ...]:
        """Replace the stop words with `words`, and return the stored list.

        Each word matches all of its inflections, and a trailing * matches any suffix.
        """
        text = words if isinstance(words, str) else " ".join(words)
        return explore.set_stop_words(self._project_store, split_words(text))

    @detect_corruption
    def groups(self) -> tuple[KeywordGroups, ...]:
        """Return all sets of keyword groups."""
        return explore.list_keyword_groups(self._store)

    @detect_corruption
    def set_groups(self, name: str, groups: Mapping[str, str | Iterable[str]]) -> KeywordGroups:
        """Add or replace the set of keyword groups `name`.

        `groups` maps each group to its keywords, as in `{"Pfizer": ["pfizer*", "#BioNTech"]}`.
        """
        return explore.save_keyword_groups(self._project_store, build_keyword_groups(name, groups))

    @detect_corruption
    def delete_groups(self, name: str) -> None:
        """Delete the set of keyword groups `name`."""
        explore.delete_keyword_groups(self._back_up_and_get_store("deleting keyword groups"), name)
