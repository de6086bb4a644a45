"""Commands that create projects and import, list, exclude and export tweets."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from tsa_desktop.cli.commands import (
    PATH_TYPE,
    CommandOutput,
    add_filter_options,
    format_table,
    pass_project,
    register_command,
    show_progress_bar,
    task_option,
)
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.imports import (
    ALL_SHEETS,
    IMPORT_SUFFIXES,
    ImportPreview,
    ImportReport,
    RowProblem,
    SharingMode,
    format_import_counts,
    join_date_options,
)
from tsa_desktop.domain.tweets import SORT_KEYS, TweetFilter
from tsa_desktop.project import Project

_MAX_TEXT_LENGTH = 90

_MAX_PRINTED_PROBLEMS, _MAX_JSON_PROBLEMS = 10, 1000


def _describe_status(project: Project) -> CommandOutput:
    status = project.status()
    summary = (
        f"{status.name}: {format_count(status.tweets, 'tweet')} ({status.copies:,} duplicates, "
        f"{status.excluded:,} excluded, {status.scored:,} scored), "
        f"{format_count(status.votes, 'vote')}, {format_count(len(status.annotators), 'annotator')}"
    )
    task_table = format_table(
        ["Task", "Quorum", "Votes", "Settled", "Ruled", "Disputed", "Waiting"],
        (
            (
                counts.task,
                counts.quorum,
                counts.votes,
                counts.settled,
                counts.ruled,
                counts.disputed,
                counts.waiting,
            )
            for counts in status.tasks.values()
        ),
    )
    warnings = (changes.warning for changes in status.stale_models)
    return CommandOutput(status, "\n\n".join((summary, task_table, *warnings)))


@register_command("new")
@click.argument("path", metavar="PROJECT", type=PATH_TYPE)
@click.option(
    "--sample", is_flag=True, help="Populate it with model-written tweets and simulated votes."
)
def create_project(path: Path, sample: bool) -> CommandOutput:
    """Create a project."""
    with show_progress_bar() as progress:
        project = Project.create_sample(path, progress=progress) if sample else Project.create(path)
    with project:
        return _describe_status(project)


@register_command("status")
@pass_project
def show_status(project: Project) -> CommandOutput:
    """Show the tweet and vote counts of a project or packet."""
    return _describe_status(project)


@register_command("copy")
@pass_project
@click.argument("target", metavar="OUT", type=PATH_TYPE)
def copy_project(project: Project, target: Path) -> CommandOutput:
    """Save a complete copy of a project or packet, even while it is in use."""
    copy_path = project.save_copy(target)
    return CommandOutput({"path": copy_path}, f"Saved a copy as {copy_path}")


@register_command("update")
@pass_project
def update_project(project: Project) -> CommandOutput:
    """Compute the scores and predictions that are missing for newer tweets."""
    with show_progress_bar() as progress:
        updated_counts = project.update(progress=progress)
    lines = [
        f"Added {name} for {format_count(count, 'tweet')}."
        for name, count in updated_counts.items()
    ]
    return CommandOutput(
        {"updated": updated_counts},
        "\n".join(lines) or "All scores and predictions are up to date.",
    )


@register_command("tweets")
@pass_project
@add_filter_options
@click.option("--sort", type=click.Choice(SORT_KEYS), default="import")
@click.option("--descending", is_flag=True, help="Sort in descending order.")
@click.option("--offset", type=click.IntRange(0), default=0, help="The number of tweets to skip.")
@click.option("--limit", type=click.IntRange(0), default=20, show_default=True)
def list_tweets(
    project: Project, where: TweetFilter, sort: str, descending: bool, offset: int, limit: int
) -> CommandOutput:
    """List the tweets that match a filter."""
    page = project.tweets(where, sort=sort, descending=descending, offset=offset, limit=limit)
    task_name, rows = project.task(where.task).name, []
    for row in page.rows:
        outcome, text = row.outcomes[task_name], row.tweet.text
        truncated_text = (
            text if len(text) <= _MAX_TEXT_LENGTH else text[: _MAX_TEXT_LENGTH - 1] + "…"
        )
        status = (outcome.label or outcome.state) if row.excluded is None else "excluded"
        rows.append(
            (row.tweet.id, status, row.scores.get("vader"), outcome.predicted, truncated_text)
        )
    table = format_table(["Id", "Label", "VADER", "Predicted", "Text"], rows)
    return CommandOutput(page, f"{table}\n\n{len(rows):,} of {format_count(page.total, 'tweet')}")


@register_command("exclude")
@pass_project
@add_filter_options
@click.option("--reason", default="off topic", show_default=True, help="The reason to record.")
def exclude_tweets(project: Project, where: TweetFilter, reason: str) -> CommandOutput:
    """Exclude the tweets that match a filter from queues, gold sets and training."""
    if not where.has_conditions:
        raise InvalidArgumentError(
            "Specify the tweets to exclude with a filter, such as --search, --author or --tweet."
        )
    excluded_count = project.exclude(where, reason)
    return CommandOutput(
        {"excluded": excluded_count}, f"Excluded {format_count(excluded_count, 'tweet')}."
    )


@register_command("include")
@pass_project
@add_filter_options
def include_tweets(project: Project, where: TweetFilter) -> CommandOutput:
    """Restore all excluded tweets, or those that match a filter."""
    included_count = project.include(where)
    return CommandOutput(
        {"included": included_count}, f"Restored {format_count(included_count, 'tweet')}."
    )


def _parse_label_mapping(context: object, option: object, pairs: Sequence[str]) -> dict[str, str]:
    if invalid_pairs := [pair for pair in pairs if "=" not in pair]:
        raise click.BadParameter(f'write "{invalid_pairs[0]}" as OLD=NEW, such as 0=negative.')
    return {source: target for source, _, target in (pair.rpartition("=") for pair in pairs)}


map_option = click.option(
    "--map",
    "mapping",
    metavar="OLD=NEW",
    multiple=True,
    callback=_parse_label_mapping,
    help="Read the label OLD as NEW, or with nothing after the = as no label. Repeatable.",
)


@contextmanager
def _open_or_create_project(path: Path, *, keep_new_file: bool) -> Iterator[Project]:
    """Yield the project at `path`, creating it if necessary.

    A new file is deleted afterwards unless the block succeeds and `keep_new_file` is true.
    """
    if path.exists():
        with Project(path, track_changes=False) as project:
            yield project
        return
    if path.suffix.lower() in IMPORT_SUFFIXES:
        raise InvalidArgumentError(
            f"{path.name} has the extension of an input file. Put the project first: tsa import "
            "PROJECT.tsa FILE."
        )
    Project.create(path).close(back_up=False)
    project, succeeded = Project(path, track_changes=False), False
    try:
        yield project
        succeeded = True
    finally:
        project.close()
        if not (succeeded and keep_new_file):
            path.unlink()


@register_command("import")
@click.argument("project", type=PATH_TYPE)
@click.argument("files", nargs=-1, required=True, type=PATH_TYPE)
@click.option("--text", metavar="COL", help="The text column, by name or 1-based number.")
@click.option("--id", metavar="COL", help='The id column, or "" for none.')
@click.option("--date", metavar="COL", help='The date column, or "" for none.')
@click.option("--author", metavar="COL", help='The author column, or "" for none.')
@click.option("--label", metavar="COL", multiple=True, help="One annotator's votes. Repeatable.")
@click.option("--annotator", metavar="COL", help="The column that names each row's annotator.")
@click.option("--as", "voter", metavar="NAME", help="The annotator of a single label column.")
@click.option("--no-labels", is_flag=True, help="Ignore the votes in a labelling tool's export.")
@click.option(
    "--machine-labels", is_flag=True, help="Import the labels as machine labels, not as votes."
)
@map_option
@task_option
@click.option("--sheet", help=f'The sheet of a workbook, or "{ALL_SHEETS}" for all.')
@click.option(
    "--encoding", help="The encoding, such as cp1251. UTF-8, UTF-16 and Windows-1252 are detected."
)
@click.option("--separator", help='One character, "tab" or "none".')
@click.option("--header/--no-header", default=None, help="Whether the first row names the columns.")
@click.option(
    "--day-first/--month-first", default=None, help="How to parse dates such as 01/02/2020."
)
@click.option("--year-first", is_flag=True, help="Read 21-01-25 as 2021-01-25.")
@click.option("--batch", type=int, help="For ids without texts: the import that they refer to.")
@click.option("--preview", is_flag=True, help="Show what would be read, and change nothing.")
def import_files(
    project: Path, files: Sequence[Path], no_labels: bool, preview: bool, **options: Any
) -> CommandOutput:
    """Import tweets and votes from files, directories or archives, creating PROJECT if needed."""
    options["label"] = () if no_labels else options["label"] or None
    with (
        _open_or_create_project(project, keep_new_file=not preview) as open_project,
        show_progress_bar() as progress,
    ):
        if preview:
            import_preview = open_project.preview_import(files, progress=progress, **options)
            return CommandOutput(import_preview, _format_import_preview(import_preview))
        report = open_project.import_files(files, progress=progress, **options)
    return CommandOutput(
        replace(report, problems=report.problems[:_MAX_JSON_PROBLEMS]),
        _format_import_report(report),
    )


def _format_import_report(report: ImportReport) -> str:
    lines = [report.headline, *report.notes]
    if report.problems:
        lines += ["", report.problem_summary, _format_problem_table(report.problems)]
    if report.problems and report.batch:
        lines.append(f"To save them: tsa import-problems PROJECT {report.batch} --out rows.csv")
    return "\n".join(lines)


def _format_problem_table(
    problems: Sequence[RowProblem], max_rows: int | None = _MAX_PRINTED_PROBLEMS
) -> str:
    """Format up to `max_rows` of `problems`, with rejected rows first."""
    sorted_problems = sorted(problems, key=lambda problem: problem.kept)[:max_rows]
    rows = (
        (problem.file, problem.line, "kept" if problem.kept else "left out", problem.reason)
        for problem in sorted_problems
    )
    return format_table(["File", "Line", "Row was", "Problem"], rows)


def _format_import_preview(preview: ImportPreview) -> str:
    mapping = preview.columns
    roles = {mapping.text: "text", mapping.id: "id", mapping.date: "date", mapping.author: "author"}
    roles |= {mapping.annotator: "annotator"} | dict.fromkeys(mapping.labels, "labels")
    first_row = preview.rows[0] if preview.rows else [""] * len(preview.header)
    column_rows = [
        (name, roles.get(name, "field"), cell[:60])
        for name, cell in zip(preview.header, first_row, strict=True)
    ]
    sections = (
        [format_table(["Column", "Read as", "First row"], column_rows)] if column_rows else []
    )
    if preview.spellings:
        rows = (
            (spelling.text, spelling.count, spelling.label, not spelling.sure)
            for spelling in preview.spellings
        )
        sections.append(format_table(["Label", "Rows", "Read as", "Needs --map"], rows))
    if preview.unclear_date:
        sections.append(f"{preview.unclear_date} needs {join_date_options(preview.date_orders)}.")
    if preview.ambiguous_id:
        sections.append(preview.ambiguous_id.message)
    return "\n\n".join([*sections, *filter(None, [preview.obstacle])])


@register_command("imports")
@pass_project
def list_imports(project: Project) -> CommandOutput:
    """List the imports. Pass --batch NUMBER to other commands to filter by import."""
    batches = project.batches()
    header = ["Batch", "Files", "When", "Tweets", "Votes", "Machine labels", "Unreadable"]
    rows = (
        (
            batch.id,
            batch.name,
            batch.created_at,
            batch.tweets,
            batch.votes,
            batch.machine_labels,
            batch.unreadable,
        )
        for batch in batches
    )
    return CommandOutput(
        {"batches": batches}, format_table(header, rows) if batches else "No imports yet."
    )


@register_command("import-problems")
@pass_project
@click.argument("batch", type=int, required=False)
@click.option("--out", type=PATH_TYPE, help="Save the rows in this file.")
def list_import_problems(project: Project, batch: int | None, out: Path | None) -> CommandOutput:
    """List the rows that an import, by default the latest, rejected or kept with a warning."""
    problems = project.row_problems(batch)
    if out:
        row_count = project.save_row_problems(out, problems)
        return CommandOutput(
            {"path": out, "rows": row_count}, f"Saved {format_count(row_count, 'row')} in {out}."
        )
    text = _format_problem_table(problems, None) if problems else "Every row was read."
    return CommandOutput({"problems": problems}, text)


@register_command("undo-import")
@pass_project
@click.argument("batch", type=int, required=False)
def undo_import(project: Project, batch: int | None) -> CommandOutput:
    """Remove the data added by an import, by default the latest."""
    with show_progress_bar() as progress:
        removed_batch = project.undo_import(batch, progress=progress)
    counts_text = format_import_counts(
        removed_batch.tweets, removed_batch.votes, removed_batch.machine_labels
    )
    return CommandOutput(removed_batch, f"Removed the {counts_text} of {removed_batch.name}.")


@register_command("export")
@pass_project
@click.argument("out", type=PATH_TYPE)
@click.option("--votes", is_flag=True, help="Export one row per counted vote, in all tasks.")
@click.option(
    "--gold", metavar="NAME", help='The gold set for the gold column, or "" for the current labels.'
)
@click.option(
    "--share",
    type=click.Choice([mode.value for mode in SharingMode]),
    help="For publishing: ids and labels only, or texts with names masked.",
)
@add_filter_options
def export_tweets(project: Project, out: Path, where: TweetFilter, **options: Any) -> CommandOutput:
    """Export tweets with their scores, labels and predictions to OUT.

    The extension of OUT selects the format: .csv, .tsv, .xlsx, .jsonl or .parquet.
    """
    with show_progress_bar() as progress:
        report = project.export(out, where, progress=progress, **options)
    lines = [
        f"Wrote {format_count(report.rows, 'vote' if options['votes'] else 'tweet')} to {out}."
    ]
    lines += [f'{task}_gold is the gold set "{name}".' for task, name in report.gold.items()]
    lines += report.notes
    return CommandOutput(report, "\n".join(lines))
