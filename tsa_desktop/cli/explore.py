"""Commands for charts, topics, keyword groups, share correction and the report."""

from functools import wraps
from pathlib import Path
from typing import Any

import click

from tsa_desktop.cli.commands import (
    PATH_TYPE,
    CommandHandler,
    CommandOutput,
    add_filter_options,
    format_table,
    pass_project,
    register_command,
    show_progress_bar,
)
from tsa_desktop.domain.charts import (
    AUTO_PERIOD,
    CHART_KINDS,
    CORRECTIONS,
    SAMPLE_CORRECTION,
    TIME_PERIODS,
    FacetValue,
    Scope,
    View,
)
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.topics import (
    DEFAULT_STOP_WORDS,
    DEFAULT_TOPIC_COUNTS,
    TopicReport,
    TopicSettings,
    parse_keyword_groups,
    parse_topic_counts,
    split_words,
)
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.project import Project

_MAX_TEXT_LENGTH = 110


def add_scope_options(handler: CommandHandler) -> CommandHandler:
    """Add the filter options, `--distinct` and `--correction`, and pass `scope` to `handler`."""

    @add_filter_options
    @click.option("--distinct", is_flag=True, help="Count duplicate texts only once.")
    @click.option(
        "--correction",
        type=click.Choice(list(CORRECTIONS)),
        default=SAMPLE_CORRECTION,
        show_default=True,
        help="Correct shares by the random sample, by imported labels too, or not at all.",
    )
    @wraps(handler)
    def wrapper(
        where: TweetFilter, distinct: bool, correction: str, **kwargs: Any
    ) -> CommandOutput:
        return handler(scope=Scope(where, distinct, correction), **kwargs)

    return wrapper


def _parse_facet_values(
    context: click.Context, option: click.Parameter, assignments: tuple[str, ...]
) -> tuple[tuple[str, ...], ...]:
    for assignment in assignments:
        if "=" not in assignment:
            raise click.BadParameter(
                f'write "{assignment}" as FACET=VALUE, such as sentiment=negative or topic=3.'
            )
    return tuple(tuple(assignment.split("=", 1)) for assignment in assignments)


_within_option = click.option(
    "--within",
    metavar="FACET=VALUE",
    multiple=True,
    callback=_parse_facet_values,
    help="Restrict to a facet value, such as topic=3, week=2021-01-04 or word=vaccine. Repeatable.",
)


@register_command("chart")
@pass_project
@click.argument("kind", type=click.Choice(list(CHART_KINDS)), default="shares")
@click.option("--of", default="", metavar="FACET", help="The facet to count. See `tsa facets`.")
@click.option("--by", default="", metavar="FACET", help="The facet to group by, such as week.")
@_within_option
@click.option("--top", type=int, help="The maximum number of words or field values.")
@click.option(
    "--out", type=PATH_TYPE, multiple=True, help="Save as PNG, SVG, PDF or CSV. Repeatable."
)
@add_scope_options
def show_chart(
    project: Project, scope: Scope, out: tuple[Path, ...], **view_options: Any
) -> CommandOutput:
    """Print the data of a chart of shares, trends or words, or save the chart."""
    with show_progress_bar() as progress:
        chart_data = project.chart(View(**view_options), scope, progress=progress)
    if out:
        saved_paths = [project.export_chart(path, chart_data) for path in out]
        return CommandOutput(chart_data, "\n".join(f"Saved {path}" for path in saved_paths))
    table = chart_data.to_table()
    sections = (chart_data.title, format_table(table.header, table.rows), chart_data.caption)
    return CommandOutput(chart_data, "\n\n".join(sections))


@register_command("behind")
@pass_project
@_within_option
@click.option("--offset", type=click.IntRange(0), default=0, help="The number of tweets to skip.")
@click.option("--limit", type=click.IntRange(0), default=20, show_default=True)
@add_scope_options
def list_chart_tweets(
    project: Project, scope: Scope, within: tuple[FacetValue, ...], offset: int, limit: int
) -> CommandOutput:
    """List the tweets counted in a bar, point or word of a chart."""
    page = project.tweets_behind(within, scope, offset=offset, limit=limit)
    rows = [(row.tweet.id, row.tweet.text[:_MAX_TEXT_LENGTH]) for row in page.rows]
    count_text = f"{len(rows):,} of {scope.format_tweet_count(page.total)}"
    return CommandOutput(page, f"{format_table(('Id', 'Text'), rows)}\n\n{count_text}")


@register_command("facets")
@pass_project
@click.argument("facet", required=False)
def list_facets(project: Project, facet: str | None) -> CommandOutput:
    """List the facets that tweets can be grouped by, or the values of FACET."""
    if facet:
        facet_info = project.facet(facet)
        return CommandOutput(facet_info, format_table(("Value", "Title"), facet_info.values))
    overview = project.outlook()
    rows = [(facet_info.key, facet_info.title) for facet_info in overview.facets]
    rows += [(period, period.title()) for period in TIME_PERIODS if overview.dated]
    note = "" if overview.dated else "\n\nThese tweets have no dates, so there are no trends."
    return CommandOutput(overview, format_table(("Facet", "Title"), rows) + note)


@register_command("sample")
@pass_project
@click.option(
    "--cross-predict",
    is_flag=True,
    help="Compute out-of-fold predictions (five training runs) to narrow the intervals.",
)
@add_scope_options
def show_sample_status(project: Project, scope: Scope, cross_predict: bool) -> CommandOutput:
    """Show the status of the random sample that is used to correct shares."""
    with show_progress_bar() as progress:
        status = (
            project.cross_predict(scope, progress=progress)
            if cross_predict
            else project.sample_status(scope)
        )
    lines = [status.summary]
    if status.improvable:
        lines.append("Pass --cross-predict to let the model in use narrow the intervals.")
    if status.others and not status.drawn:
        lines.append(
            f"{format_count(status.others, 'labelled text was', 'labelled texts were')} not "
            "randomly sampled. If imported labels are a random sample, pass --correction imported."
        )
    return CommandOutput(status, "\n".join(lines))


@register_command("report")
@pass_project
@click.argument("path", metavar="OUT", type=PATH_TYPE)
@click.option("--title", help="The report's title. Default: the project's name.")
@click.option(
    "--period",
    type=click.Choice([AUTO_PERIOD, *TIME_PERIODS]),
    default=AUTO_PERIOD,
    help="The time period for trends.",
)
@click.option("--field", "fields", multiple=True, help="Compare by this field too. Repeatable.")
@click.option("--names", is_flag=True, help="Keep the names of accounts and annotators.")
@click.option("--quotes/--no-quotes", default=True, help="Whether to quote representative tweets.")
@add_scope_options
def write_report(project: Project, path: Path, scope: Scope, **options: Any) -> CommandOutput:
    """Write a report on the data, labels, models, charts and methods as HTML or PDF."""
    with show_progress_bar() as progress:
        report_path = project.report(path, scope, progress=progress, **options)
    return CommandOutput({"path": report_path}, f"Saved {report_path}")


def _describe_topics(report: TopicReport) -> CommandOutput:
    rows = (
        (
            stats.topic.number,
            stats.topic.name,
            stats.topic.theme,
            stats.tweets,
            f"{stats.share:.1%}",
            stats.mean_sentiment,
            stats.topic.format_top_words(8),
        )
        for stats in report.topics
    )
    coherence_text = "  ".join(
        f"{topic_count}: {coherence:.3f}" for topic_count, coherence in report.run.curve.items()
    )
    sections = (
        report.run.summary,
        format_table(("", "Name", "Theme", "Tweets", "Share", "Sentiment", "Top words"), rows),
        f"Coherence by number of topics  {coherence_text}",
        " ".join(filter(None, (report.caption, report.run.warning, report.stale_warning))),
    )
    return CommandOutput(report, "\n\n".join(sections))


@register_command("topics")
@pass_project
@click.option("--count", type=int, help="Keep this number of topics instead of the most coherent.")
@click.option(
    "--counts",
    default=",".join(map(str, DEFAULT_TOPIC_COUNTS)),
    show_default=True,
    help="The numbers of topics to try.",
)
@click.option("--phrases/--no-phrases", default=True, help="Join collocations into phrases.")
@click.option("--spam", is_flag=True, help="Include near-duplicates and spam.")
@click.option("--seed", type=int, default=0, show_default=True)
@add_filter_options
def find_topics(
    project: Project,
    where: TweetFilter,
    counts: str,
    count: int | None,
    phrases: bool,
    spam: bool,
    seed: int,
) -> CommandOutput:
    """Find topics with LDA, selecting the number of topics by coherence."""
    settings = TopicSettings(parse_topic_counts(counts), count, phrases, spam, seed, where)
    with show_progress_bar() as progress:
        project.find_topics(settings, progress=progress)
    return _describe_topics(project.topics(Scope(where)))


@register_command("topic-list")
@pass_project
@add_scope_options
def list_topics(project: Project, scope: Scope) -> CommandOutput:
    """Show the active topics. The JSON output includes their representative tweets."""
    return _describe_topics(project.topics(scope))


@register_command("topic-name")
@pass_project
@click.argument("number", type=int)
@click.argument("name", required=False)
@click.option("--theme", help='Assign the topic to this theme. "" clears it.')
def name_topic(project: Project, number: int, name: str | None, theme: str | None) -> CommandOutput:
    """Name a topic or assign it to a theme."""
    topic = project.name_topic(number, name, theme=theme).topics[number - 1]
    theme_text = f"the theme {topic.theme}" if topic.theme else "no theme"
    return CommandOutput(topic, f"{topic.title}, in {theme_text}")


@register_command("topic-runs")
@pass_project
@click.option("--use", type=int, metavar="RUN", help="Activate this run.")
@click.option("--delete", type=int, metavar="RUN", help="Delete this run.")
def manage_topic_runs(project: Project, use: int | None, delete: int | None) -> CommandOutput:
    """List, activate or delete topic runs. The active run is listed first."""
    if use is not None:
        project.use_topics(use)
    if delete is not None:
        project.delete_topics(delete)
    runs = project.topic_runs()
    rows = ((run.id, run.created_at, run.summary) for run in runs)
    return CommandOutput({"runs": runs}, format_table(("Run", "Created", "Topics"), rows))


@register_command("stop-words")
@pass_project
@click.option("--add", default="", metavar="WORDS", help="Comma-separated stop words to add.")
@click.option("--remove", default="", metavar="WORDS", help="Comma-separated stop words to remove.")
@click.option("--reset", is_flag=True, help="Restore the default list first.")
def manage_stop_words(project: Project, add: str, remove: str, reset: bool) -> CommandOutput:
    """Show or change the stop words for topics and word clouds."""
    words = DEFAULT_STOP_WORDS if reset else project.stop_words()
    if add or remove or reset:
        words = project.set_stop_words({*words, *split_words(add)} - {*split_words(remove.lower())})
    return CommandOutput({"stop_words": words}, " ".join(words))


@register_command("groups")
@pass_project
@click.argument("name", required=False)
@click.argument("lines", metavar="[GROUP=KEYWORDS]...", nargs=-1)
@click.option("--delete", is_flag=True, help="Delete the set NAME.")
def manage_keyword_groups(
    project: Project, name: str | None, lines: tuple[str, ...], delete: bool
) -> CommandOutput:
    """List sets of keyword groups, or define one: vaccines "Pfizer=pfizer*,#BioNTech" …"""
    if delete:
        project.delete_groups(name or "")
    elif name:
        project.set_groups(name, parse_keyword_groups(lines))
    group_sets = project.groups()
    rows = [
        (group_set.name, group, ", ".join(keywords))
        for group_set in group_sets
        for group, keywords in group_set.groups.items()
    ]
    table = format_table(("Set", "Group", "Keywords"), rows)
    return CommandOutput(
        {"groups": group_sets}, f"{table}\n\n{format_count(len(group_sets), 'set')} of groups"
    )
