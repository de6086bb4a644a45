"""Commands for labelling tweets and for editing tasks, labels and guidelines."""

from dataclasses import replace
from pathlib import Path

import click

from tsa_desktop.cli.commands import (
    PATH_TYPE,
    CommandOutput,
    format_table,
    pass_project,
    register_command,
    task_option,
)
from tsa_desktop.domain.errors import FileFormatError, NotFoundError
from tsa_desktop.domain.labelling import SavedResponse
from tsa_desktop.domain.serialization import dataclass_to_dict
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.votes import EntryKind
from tsa_desktop.project import Project

_annotator_option = click.option(
    "--as",
    "annotator",
    metavar="NAME",
    help="The annotator. Default: the packet's owner, or your login name.",
)
_tweet_id_argument = click.argument("tweet_id", metavar="ID")


def _describe_response(response: SavedResponse) -> CommandOutput:
    response_text = (
        "no answer" if response.kind is EntryKind.VOID else response.label or response.kind
    )
    text = f"Saved: {response_text} for tweet {response.id}, by {response.annotator}."
    if feedback := response.feedback:
        text += (
            f"\nThis was practice. The lead ruled {feedback.label}. {feedback.note or ''}".rstrip()
        )
    return CommandOutput(response, text)


@register_command("next")
@pass_project
@_annotator_option
@task_option
@click.option("--in-order", is_flag=True, help="Use import order instead of random order.")
def show_next_tweet(
    project: Project, annotator: str | None, task: str, in_order: bool
) -> CommandOutput:
    """Show the next tweet to label, without other votes or predictions."""
    session = project.session(project.queue(annotator, task=task, shuffled=not in_order))
    card, progress = session.card, session.pace
    data = {
        "annotator": session.annotator,
        **dataclass_to_dict(progress),
        "tweet": None,
        "task": None,
    }
    text = f"{session.annotator} has labelled {progress.done:,} of {progress.total:,}."
    if card:
        data |= {"tweet": card.tweet, "task": card.task.name, "labels": card.task.label_names}
        fields_text = "".join(f"{name}: {value}\n" for name, value in card.tweet.fields.items())
        text += (
            f"\n\nTweet {card.tweet.id}\n{fields_text}{card.tweet.text}\n\n"
            f"{card.task.title}: {', '.join(card.task.label_names)}"
        )
    return CommandOutput(data, text)


@register_command("vote")
@pass_project
@_tweet_id_argument
@click.argument("label")
@_annotator_option
@task_option
def cast_vote(
    project: Project, tweet_id: str, label: str, annotator: str | None, task: str
) -> CommandOutput:
    """Cast or change a vote in a project or packet."""
    return _describe_response(project.vote(tweet_id, label, annotator=annotator, task=task))


@register_command("skip")
@pass_project
@_tweet_id_argument
@click.option("--off-topic", is_flag=True, help="Mark it as off topic or unreadable instead.")
@_annotator_option
@task_option
def skip_tweet(
    project: Project, tweet_id: str, off_topic: bool, annotator: str | None, task: str
) -> CommandOutput:
    """Move a tweet to the end of the queue."""
    save_response = project.mark_off_topic if off_topic else project.skip
    return _describe_response(save_response(tweet_id, annotator=annotator, task=task))


@register_command("flag")
@pass_project
@_tweet_id_argument
@click.option("--note", default="", help="A note for the lead.")
@click.option("--remove", is_flag=True, help="Remove the flag.")
@_annotator_option
@task_option
def flag_tweet(
    project: Project, tweet_id: str, note: str, remove: bool, annotator: str | None, task: str
) -> CommandOutput:
    """Flag a tweet for review by the lead."""
    project.flag(tweet_id, None if remove else note, annotator=annotator, task=task)
    text = f"Tweet {tweet_id} is {'no longer flagged' if remove else 'flagged'}."
    return CommandOutput({"id": tweet_id, "flagged": not remove}, text)


@register_command("undo")
@pass_project
@_annotator_option
def undo_response(project: Project, annotator: str | None) -> CommandOutput:
    """Undo an annotator's latest response."""
    restored_response = project.undo(annotator=annotator)
    if restored_response is None:
        raise NotFoundError(
            f"The annotator has no response to undo in {project.path.name}. Check --as."
        )
    return _describe_response(restored_response)


@register_command("consensus")
@pass_project
@_tweet_id_argument
@task_option
def show_consensus(project: Project, tweet_id: str, task: str) -> CommandOutput:
    """Show a tweet's votes and consensus."""
    consensus = project.consensus(tweet_id, task=task)
    label_text = f" as {consensus.label}" if consensus.label else ""
    vote_table = format_table(["Annotator", "Vote"], consensus.votes.items())
    return CommandOutput(
        consensus,
        f"{consensus.state.title()}{label_text}, with a quorum of {consensus.quorum}.\n"
        f"{vote_table}",
    )


@register_command("tasks")
@pass_project
def list_tasks(project: Project) -> CommandOutput:
    """List the tasks and their labels."""
    tasks = project.tasks()
    return CommandOutput({"tasks": tasks}, "\n\n".join(_describe_task(task).text for task in tasks))


@register_command("task-add")
@pass_project
@click.argument("name")
@click.argument("labels", nargs=-1, required=True)
@click.option("--ordered", is_flag=True, help="The labels form an ascending ordinal scale.")
@click.option("--guidelines", type=PATH_TYPE, help="A text or Markdown file of guidelines.")
def add_task(
    project: Project, name: str, labels: tuple[str, ...], ordered: bool, guidelines: Path | None
) -> CommandOutput:
    """Add a task with 2 to 20 labels."""
    guidelines_text = _read_text_file(guidelines) if guidelines else ""
    return _describe_task(
        project.add_task(name, labels, ordered=ordered, guidelines=guidelines_text)
    )


@register_command("task-edit")
@pass_project
@click.argument("labels", nargs=-1)
@click.option(
    "--ordered/--unordered", default=None, help="Whether the labels form an ordinal scale."
)
@task_option
def edit_task(
    project: Project, labels: tuple[str, ...], ordered: bool | None, task: str
) -> CommandOutput:
    """Reorder a task's LABELS, or set whether they form an ordinal scale."""
    current_task = project.task(task)
    edited_task = replace(
        current_task,
        labels=tuple(map(current_task.get_label, labels)) or current_task.labels,
        ordered=current_task.ordered if ordered is None else ordered,
    )
    return _describe_task(project.save_task(edited_task))


@register_command("task-delete")
@pass_project
@click.argument("name")
def delete_task(project: Project, name: str) -> CommandOutput:
    """Delete an unused custom task."""
    project.delete_task(name)
    return CommandOutput({"deleted": name}, f'Deleted the task "{name}".')


@register_command("label-add")
@pass_project
@click.argument("label")
@task_option
def add_label(project: Project, label: str, task: str) -> CommandOutput:
    """Add a label to a task."""
    return _describe_task(project.add_label(label, task=task))


@register_command("label-edit")
@pass_project
@click.argument("label")
@click.option("--name", help="The new name. The label keeps its votes.")
@click.option("--key", help="The shortcut key: a digit, or a letter other than S, X and F.")
@click.option("--colour", "--color", help="A hex colour, such as #2670b8.")
@task_option
def edit_label(
    project: Project, label: str, name: str | None, key: str | None, colour: str | None, task: str
) -> CommandOutput:
    """Rename a label, or change its key or colour."""
    return _describe_task(project.edit_label(label, name=name, key=key, colour=colour, task=task))


@register_command("label-merge")
@pass_project
@click.argument("label")
@click.argument("into")
@task_option
def merge_labels(project: Project, label: str, into: str, task: str) -> CommandOutput:
    """Merge LABEL into INTO, which receives its votes and rulings."""
    return _describe_task(project.merge_labels(label, into, task=task))


@register_command("label-unmerge")
@pass_project
@click.argument("label")
@task_option
def unmerge_label(project: Project, label: str, task: str) -> CommandOutput:
    """Restore a merged label and its votes."""
    return _describe_task(project.unmerge_label(label, task=task))


@register_command("guidelines")
@pass_project
@click.option("--set", "source", type=PATH_TYPE, help="Save this text file as the next version.")
@click.option("--version", type=int, help="Show an earlier version.")
@task_option
def manage_guidelines(
    project: Project, source: Path | None, version: int | None, task: str
) -> CommandOutput:
    """Show a task's guidelines, or save a new version."""
    if source:
        project.set_guidelines(_read_text_file(source), task=task)
    guidelines_by_version = {entry.version: entry for entry in project.guidelines(task)}
    guidelines = guidelines_by_version.get(
        max(guidelines_by_version) if version is None else version
    )
    if guidelines is None:
        raise NotFoundError(
            f"The {task} guidelines have no version {version}. The latest is "
            f"{max(guidelines_by_version)}."
        )
    return CommandOutput(
        guidelines,
        f"The guidelines are at version {max(guidelines_by_version)}."
        if source
        else guidelines.text,
    )


def _read_text_file(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise NotFoundError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise FileFormatError(
            f"{path} is not UTF-8 text. Save it with the UTF-8 encoding."
        ) from error


def _describe_task(task: Task) -> CommandOutput:
    label_table = format_table(
        ["Key", "Label", "Colour"], ([label.key, label.name, label.colour] for label in task.labels)
    )
    return CommandOutput(
        task,
        f"{task.name}: {'ordered' if task.ordered else 'unordered'}, quorum {task.quorum}, "
        f"guidelines version {task.guidelines_version}\n{label_table}",
    )
