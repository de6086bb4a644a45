"""Commands for annotation rounds, packets and merging."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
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
)
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.rounds import (
    RANDOM_ORDER,
    SAMPLING_ORDERS,
    AnnotatorAssignment,
    MergeReport,
    Plan,
    Round,
    split_names,
)
from tsa_desktop.domain.tasks import SENTIMENT
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.project import Project

_MAX_PRINTED_CONFLICTS = 20
_out_option = click.option(
    "--out", type=PATH_TYPE, required=True, help="The output directory for the packets."
)
_round_option = click.option("--round", help="The round. Default: the annotator's latest.")
_excel_option = click.option(
    "--excel", is_flag=True, help="Also write each packet as an Excel sheet."
)
_tasks_option = click.option(
    "--task",
    "tasks",
    multiple=True,
    default=[SENTIMENT],
    show_default=True,
    help="A task to label. Repeatable; filters apply to the first.",
)


@register_command("packets")
@pass_project
@click.option(
    "--annotators", metavar="A,B,C", required=True, help="The annotators who receive a packet."
)
@click.option("--votes", type=int, help="Votes per tweet, earlier ones included. Default: all.")
@_out_option
@click.option("--size", type=int, help="The number of tweets to sample. Default: all.")
@click.option("--stratify", metavar="week|author|FIELD", help="Stratify the sample by this field.")
@click.option(
    "--order",
    type=click.Choice(SAMPLING_ORDERS),
    default=RANDOM_ORDER,
    help="Sample at random, or prioritize unsure predictions, rare labels or flagged claims.",
)
@click.option(
    "--seed", default=0, show_default=True, help="The seed for sampling and packet order."
)
@click.option("--again", metavar="ROUND", help="Send this round's tweets again.")
@click.option("--name", help='The new round\'s name. Default: "Round 1" and so on.')
@click.option("--mask", is_flag=True, help="Hide authors, dates and @names.")
@click.option("--show", "fields", metavar="FIELD", multiple=True, help="Show this field too.")
@click.option("--practice", default=0, help="Start with this many ruled tweets, with feedback.")
@click.option("--checks", default=0, help="Hide this many ruled tweets among the rest.")
@_excel_option
@click.option("--preview", is_flag=True, help="Show the assignments without writing packets.")
@partial(add_filter_options, add_task_option=_tasks_option)
def create_packets(
    project: Project, annotators: str, out: Path, preview: bool, where: TweetFilter, **options: Any
) -> CommandOutput:
    """Start a round and write a packet for each annotator."""
    plan = Plan(split_names(annotators), where=replace(where, task=options["tasks"][0]), **options)
    with show_progress_bar() as progress:
        if preview:
            distribution = project.preview_hand_out(plan, progress=progress)
        else:
            distribution = project.hand_out(plan, out, progress=progress)
    lines = [
        f"{distribution.round}: {distribution.summary}",
        _format_assignments(distribution.shares),
        *distribution.remarks,
    ]
    if preview:
        lines.append("Nothing was written.")
    return CommandOutput(distribution, "\n".join(lines))


def _format_assignments(assignments: Sequence[AnnotatorAssignment]) -> str:
    rows = (
        (assignment.annotator, assignment.tweets, ", ".join(map(str, assignment.files)) or None)
        for assignment in assignments
    )
    return format_table(("Annotator", "Tweets", "Packet"), rows)


@register_command("merge")
@pass_project
@click.argument("packets", nargs=-1, required=True, type=PATH_TYPE)
@click.option("--preview", is_flag=True, help="Show what each file would add, without merging.")
def merge_packets(project: Project, packets: tuple[Path, ...], preview: bool) -> CommandOutput:
    """Merge the votes from returned packets, Excel sheets or directories of them."""
    with show_progress_bar() as progress:
        if preview:
            report = project.preview_merge(packets, progress=progress)
        else:
            report = project.merge(packets, progress=progress)
    return CommandOutput(report, "\n".join(_format_merge_lines(report)))


def _format_merge_lines(report: MergeReport) -> list[str]:
    rows = (
        (packet.file.name, packet.annotator, packet.round, packet.summary)
        for packet in report.packets
    )
    lines = [format_table(("File", "Annotator", "Round", "Adds"), rows)]
    lines += [
        f"{packet.file.name}: {remark}" for packet in report.packets for remark in packet.remarks
    ]
    if report.conflicts:
        lines.append(report.conflict_summary)
        lines += [
            f"  {conflict.annotator}, tweet {conflict.tweet}, {conflict.task}: "
            f"{' or '.join(conflict.answers)}"
            for conflict in report.conflicts[:_MAX_PRINTED_CONFLICTS]
        ]
        if len(report.conflicts) > _MAX_PRINTED_CONFLICTS:
            lines.append("  --json lists them all.")
    lines.append(report.summary)
    if not report.merged:
        lines.append("Nothing was changed.")
    return lines


@register_command("rounds")
@pass_project
def list_rounds(project: Project) -> CommandOutput:
    """List the rounds and each annotator's progress."""
    rounds = project.rounds()
    text = "\n\n".join(map(_format_round, rounds)) or "No rounds yet. Start one with tsa packets."
    return CommandOutput({"rounds": rounds}, text)


def _format_round(round: Round) -> str:
    rows = (
        (workload.annotator, workload.tweets, workload.done, workload.skipped, workload.last_merged)
        for workload in round.workloads
    )
    header = ("Annotator", "Tweets", "Done", "Skipped", "Last merged")
    return f"{round.name} ({round.state}): {round.summary}\n{format_table(header, rows)}"


@register_command("round")
@pass_project
@click.argument("name", metavar="[ROUND]", required=False)
@click.option("--quorum", type=int, help="The new quorum for the round's tweets.")
@click.option(
    "--close", is_flag=True, help="Close the round, and list its unsettled tweets for rulings."
)
@click.option("--retire", is_flag=True, help="Stop counting its votes. They stay in the log.")
@click.option("--reopen", is_flag=True, help="Reopen a closed or retired round.")
def edit_round(
    project: Project, name: str | None, quorum: int | None, close: bool, retire: bool, reopen: bool
) -> CommandOutput:
    """Lower a round's quorum, or close, retire or reopen it. ROUND defaults to the latest."""
    if sum((quorum is not None, close, retire, reopen)) != 1:
        raise InvalidArgumentError("Pass one of --quorum, --close, --retire and --reopen.")
    if quorum is not None:
        round = project.set_round_quorum(quorum, name)
    elif reopen:
        round = project.reopen_round(name)
    else:
        round = project.close_round(name) if close else project.retire_round(name)
    return CommandOutput(round, _format_round(round))


@register_command("reassign")
@pass_project
@click.argument("annotator")
@_out_option
@click.option(
    "--to", metavar="A,B", default="", help="The recipients. Default: the round's other annotators."
)
@_round_option
def reassign_tweets(
    project: Project, annotator: str, out: Path, to: str, round: str | None
) -> CommandOutput:
    """Reassign an annotator's unanswered tweets to other annotators in extra packets."""
    with show_progress_bar() as progress:
        reassignment = project.reassign(
            annotator, out, to=split_names(to), round=round, progress=progress
        )
    return CommandOutput(
        reassignment, f"{reassignment.summary}\n{_format_assignments(reassignment.shares)}"
    )


@register_command("resend")
@pass_project
@click.argument("annotator")
@_out_option
@_round_option
@_excel_option
def resend_packet(
    project: Project, annotator: str, out: Path, round: str | None, excel: bool
) -> CommandOutput:
    """Rewrite a lost packet, including the responses merged so far."""
    assignment = project.write_packet_again(annotator, out, round=round, excel=excel)
    paths_text = " and ".join(map(str, assignment.files))
    return CommandOutput(
        assignment, f"Wrote {paths_text}, with {format_count(assignment.tweets, 'tweet')}."
    )
