"""Commands for backups, integrity checks and permanent erasure."""

from pathlib import Path

import click

from tsa_desktop.cli.commands import (
    PATH_TYPE,
    CommandOutput,
    add_filter_options,
    format_table,
    pass_project,
    register_command,
    show_progress_bar,
)
from tsa_desktop.domain.backups import ErasureReport
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.project import Project

_project_path_argument = click.argument("path", metavar="PROJECT", type=PATH_TYPE)

_yes_option = click.option(
    "--yes", is_flag=True, help="Confirm the erasure. Without it, only preview."
)


@register_command("backup")
@pass_project
def create_backup(project: Project) -> CommandOutput:
    """Back up a project or packet now, in addition to the automatic backups."""
    with show_progress_bar() as progress:
        backup = project.back_up(progress=progress)
    return CommandOutput(
        backup, f"Backup {backup.id} of {backup.time_text} has {backup.contents_text}."
    )


@register_command("backups")
@click.argument("path", metavar="[PROJECT]", type=PATH_TYPE, required=False)
def list_backups(path: Path | None) -> CommandOutput:
    """List the backups of PROJECT, even if it is corrupt or missing, or of all files."""
    backups = Project.backups(path)
    table = format_table(
        ["Id", "Created", "Votes", "Tweets", "Reason", "File"],
        (
            (backup.id, backup.time_text, backup.votes, backup.tweets, backup.reason, backup.file)
            for backup in backups
        ),
    )
    return CommandOutput({"backups": backups}, table if backups else "There are no backups yet.")


@register_command("restore")
@_project_path_argument
@click.option("--backup", metavar="ID", help="The backup to restore. Default: the latest.")
@click.option("--out", type=PATH_TYPE, help="The output file. Default: next to PROJECT.")
@click.option("--as-it-was", is_flag=True, help="Do not apply later votes or erasures.")
def restore_backup(
    path: Path, backup: str | None, out: Path | None, as_it_was: bool
) -> CommandOutput:
    """Restore a backup to a new file, adding the later votes that are still readable."""
    with show_progress_bar() as progress:
        report = Project.restore(path, backup, out=out, as_it_was=as_it_was, progress=progress)
    return CommandOutput(report, f"{report.summary}\nIt is at {report.path}")


@register_command("delete-backups")
@_project_path_argument
@click.option("--yes", is_flag=True, help="Confirm the deletion.")
def delete_backups(path: Path, yes: bool) -> CommandOutput:
    """Permanently delete all backups of a file."""
    if not yes:
        backups_text = format_count(len(Project.backups(path)), "backup")
        raise InvalidArgumentError(
            f"This permanently deletes {backups_text} of {path.name}. To confirm, add --yes."
        )
    deleted_count = Project.delete_backups(path)
    return CommandOutput(
        {"deleted": deleted_count}, f"Deleted {format_count(deleted_count, 'backup')}."
    )


@register_command("check")
@_project_path_argument
@click.option(
    "--out", type=PATH_TYPE, help="The file for recovered votes. Default: next to PROJECT."
)
@click.option("--no-rescue", is_flag=True, help="Check only, and write no file.")
def check_file(path: Path, out: Path | None, no_rescue: bool) -> CommandOutput:
    """Check a file for corruption, and recover a corrupt file's votes into a new file."""
    with show_progress_bar() as progress:
        report = Project.check(path, rescue=not no_rescue, out=out, progress=progress)
    if report.ok:
        return CommandOutput(report, report.status_text)
    failure = report.status_text
    if Project.backups(path):
        failure += " `tsa restore` combines its latest backup with the readable votes."
    text = "\n".join(filter(None, (*report.problems, report.rescue_text)))
    return CommandOutput(report, text, failure)


def _describe_erasure(report: ErasureReport) -> CommandOutput:
    lines = [
        report.summary,
        "",
        "Traces may remain in:",
        *(f"- {line}" for line in report.traces.lines),
    ]
    if report.erased and report.traces.backups:
        lines += ["", "`tsa delete-backups FILE` deletes a file's backups."]
    failure = None if report.erased else "Nothing was erased. To erase permanently, add --yes."
    return CommandOutput(report, "\n".join(lines), failure)


@register_command("erase-tweets")
@pass_project
@add_filter_options
@click.option("--copies", is_flag=True, help="Also erase their retweets and other duplicates.")
@_yes_option
def erase_tweets(project: Project, where: TweetFilter, copies: bool, yes: bool) -> CommandOutput:
    """Permanently erase the tweets that match a filter, and all votes on them."""
    with show_progress_bar() as progress:
        report = project.erase_tweets(where, copies=copies, preview=not yes, progress=progress)
    return _describe_erasure(report)


@register_command("erase-annotator")
@pass_project
@click.argument("name")
@_yes_option
def erase_annotator(project: Project, name: str, yes: bool) -> CommandOutput:
    """Permanently erase an annotator and their votes, notes and timings."""
    with show_progress_bar() as progress:
        report = project.erase_annotator(name, preview=not yes, progress=progress)
    return _describe_erasure(report)
