"""Commands for inter-annotator agreement, rulings and gold sets."""

from pathlib import Path
from textwrap import fill

import click

from tsa_desktop.cli.commands import (
    PATH_TYPE,
    CommandOutput,
    format_table,
    pass_project,
    register_command,
    show_progress_bar,
    task_option,
)
from tsa_desktop.domain.agreement import format_percent
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.formatting import format_cell, format_count
from tsa_desktop.domain.gold import AGGREGATION_RULES, MAJORITY, LabelDifference
from tsa_desktop.domain.labelling import RulingCase, RulingReason
from tsa_desktop.project import Project

_round_option = click.option("--round", help="Only this round's votes, even if it is retired.")


@register_command("agreement")
@pass_project
@_round_option
@click.option("--pairs", is_flag=True, help="List every pair of annotators.")
@task_option
def show_agreement(project: Project, round: str | None, pairs: bool, task: str) -> CommandOutput:
    """Show inter-annotator agreement."""
    with show_progress_bar() as progress:
        agreement = project.agreement(task, round=round, progress=progress)
    interpretations = {key: fill(sentence, 96) for key, sentence in agreement.meanings.items()}
    counts_text = f"{agreement.settled:,} settled, {agreement.disputed:,} disputed."
    if not agreement.tweets:
        return CommandOutput(agreement, f"{counts_text} {interpretations['alpha']}")
    interval_text = f" (95% interval {agreement.interval_text})" if agreement.interval_text else ""
    label_table = format_table(
        ["Label", "Votes", "α", "Confirmed", "Most confused with"],
        (
            [
                label.label,
                label.votes,
                label.alpha,
                format_percent(label.confirmed),
                label.confused_with,
            ]
            for label in agreement.labels
        ),
    )
    pair_table = format_table(
        ["Annotator", "Annotator", "Tweets", agreement.kappa_title],
        ([pair.first, pair.second, pair.tweets, pair.kappa] for pair in agreement.pairs),
    )
    sections = (
        f"{agreement.sample_text} {counts_text}",
        f"{agreement.alpha_title}: {format_cell(agreement.krippendorff_alpha)}{interval_text}\n"
        f"{interpretations['alpha']}",
        f"Fleiss' κ: {format_cell(agreement.fleiss_kappa)}\n{interpretations['fleiss']}",
        f"{label_table}\n{interpretations['labels']}",
        f"{pair_table}\n{interpretations['pairs']}" if pairs else interpretations["pairs"],
    )
    return CommandOutput(agreement, "\n\n".join(sections))


@register_command("annotators")
@pass_project
@_round_option
@task_option
def list_annotators(project: Project, round: str | None, task: str) -> CommandOutput:
    """Show each annotator's progress, speed, agreement, label bias and hidden checks."""
    with show_progress_bar() as progress:
        annotators = project.annotator_figures(task, round=round, progress=progress)
    table = format_table(
        ["Annotator", "Votes", "Done", "Pace", "With majority", "Leans to", "Checks", "Left out"],
        (
            [
                annotator.name,
                annotator.votes,
                annotator.progress_text,
                annotator.pace_text,
                format_percent(annotator.agreement),
                annotator.bias_text,
                annotator.checks_text,
                annotator.left_out,
            ]
            for annotator in annotators
        ),
    )
    return CommandOutput(
        {"annotators": annotators}, table if annotators else "Nobody has voted yet."
    )


@register_command("leave-out")
@pass_project
@click.argument("annotator")
@click.option("--undo", is_flag=True, help="Count their votes again.")
def leave_out_annotator(project: Project, annotator: str, undo: bool) -> CommandOutput:
    """Stop counting an annotator's votes in all tasks. The votes are not deleted."""
    project.leave_out(annotator, left_out=not undo)
    change_text = "count again" if undo else "are kept, and no longer count"
    below_quorum_count = sum(
        counts.waiting - counts.unseen for counts in project.status().tasks.values()
    )
    quorum_warning = (
        f" The quorum is not reached on {format_count(below_quorum_count, 'tweet')}."
        if below_quorum_count
        else ""
    )
    return CommandOutput(
        {"annotator": annotator, "left_out": not undo, "short_of_quorum": below_quorum_count},
        f"The votes of {annotator} {change_text}.{quorum_warning}",
    )


@register_command("rulings")
@pass_project
@click.option(
    "--reason",
    type=click.Choice([reason.value for reason in RulingReason]),
    help="List only the tweets with this reason.",
)
@click.option("--limit", type=click.IntRange(min=0), default=10, show_default=True)
@click.option("--offset", type=click.IntRange(min=0), default=0)
@task_option
def list_ruling_cases(
    project: Project, reason: str | None, limit: int, offset: int, task: str
) -> CommandOutput:
    """List the tweets that need a ruling, with their votes and notes."""
    queue = project.ruling_queue(task, reason=reason)
    cases = [project.case(tweet_id, task=task) for tweet_id in queue.ids[offset:][:limit]]
    reasons_text = ", ".join(f"{count:,} {name}" for name, count in queue.reasons.items())
    summary = (
        f"Showing {len(cases):,} of {format_count(len(queue.ids), 'tweet')}. In all: "
        f"{reasons_text}."
    )
    return CommandOutput(
        {"total": len(queue.ids), "open": queue.open, "reasons": queue.reasons, "cases": cases},
        "\n\n".join([*map(_format_case, cases), summary]),
    )


@register_command("rule")
@pass_project
@click.argument("tweet_id", metavar="ID")
@click.argument("label", required=False)
@click.option(
    "--note", help="The rationale, which annotators see if the tweet is used for practice."
)
@click.option("--withdraw", is_flag=True, help="Withdraw the ruling, so that the votes decide.")
@task_option
def record_ruling(
    project: Project, tweet_id: str, label: str | None, note: str | None, withdraw: bool, task: str
) -> CommandOutput:
    """Set a tweet's label by a ruling, which overrides the votes without deleting them."""
    if withdraw == (label is not None):
        raise InvalidArgumentError("Pass either a label or --withdraw. Nothing was changed.")
    if label is None:
        case = project.withdraw_ruling(tweet_id, task=task)
    else:
        case = project.rule(tweet_id, label, task=task, note=note)
    return CommandOutput(case, f"Tweet {case.tweet.id} is {case.status_text}.")


@register_command("off-topic")
@pass_project
@click.option(
    "--exclude", type=int, metavar="N", help="Exclude the tweets marked by at least N annotators."
)
@task_option
def manage_off_topic(project: Project, exclude: int | None, task: str) -> CommandOutput:
    """Count the tweets that annotators marked as off topic, or exclude them."""
    if exclude is not None:
        excluded_count = project.exclude_off_topic(exclude, task=task)
        return CommandOutput(
            {"excluded": excluded_count}, f"Excluded {format_count(excluded_count, 'tweet')}."
        )
    counts_by_threshold = dict(enumerate(project.ruling_queue(task).off_topic, 1))
    table = format_table(["Marked by at least", "Tweets"], counts_by_threshold.items())
    return CommandOutput(
        {"marked_by_at_least": counts_by_threshold},
        table if counts_by_threshold else "No tweet is marked.",
    )


def _format_case(case: RulingCase) -> str:
    lines = [f"{case.tweet.id} ({', '.join(case.reasons)}): {format_cell(case.tweet.text)}"]
    for response in case.says:
        lines.append(
            f"  {response.annotator_text}: {response.text}"
            + (f' - "{response.note}"' if response.note else "")
        )
    if case.label:
        lines.append(f"  Now {case.status_text}" + (f' - "{case.note}"' if case.note else ""))
    return "\n".join(lines)


@register_command("quorum")
@pass_project
@click.argument("votes", type=int, required=False)
@task_option
def manage_quorum(project: Project, votes: int | None, task: str) -> CommandOutput:
    """Show or set the number of votes required per tweet."""
    counts = project.counts(task) if votes is None else project.set_quorum(votes, task=task)
    return CommandOutput(
        counts,
        f"The quorum for {counts.task} is {format_count(counts.quorum, 'vote')}: "
        f"{counts.settled:,} settled, {counts.disputed:,} disputed, {counts.ruled:,} ruled, "
        f"{counts.waiting:,} waiting.",
    )


@register_command("gold")
@pass_project
@click.option("--name", help="The gold set's name. Default: the task's name and a number.")
@click.option(
    "--rule", type=click.Choice(list(AGGREGATION_RULES)), default=MAJORITY, show_default=True
)
@task_option
def freeze_gold_set(project: Project, name: str | None, rule: str, task: str) -> CommandOutput:
    """Freeze a gold set."""
    with show_progress_bar() as progress:
        gold_set = project.freeze(name, task=task, rule=rule, progress=progress)
    return CommandOutput(
        gold_set,
        f'Froze "{gold_set.name}": {format_count(gold_set.size, "tweet")} by {gold_set.rule}.\n\n'
        f"{format_table(['Label', 'Tweets'], gold_set.labels.items())}\n\n"
        f"{format_table(['Outcome', 'Tweets'], gold_set.outcome_counts.items())}",
    )


@register_command("gold-preview")
@pass_project
@click.option(
    "--rule", type=click.Choice(list(AGGREGATION_RULES)), help="Also list what this rule changes."
)
@task_option
def preview_rules(project: Project, rule: str | None, task: str) -> CommandOutput:
    """Show the result of each aggregation rule and how it differs from majority vote."""
    with show_progress_bar() as progress:
        previews = project.preview_rules(task, progress=progress)
    summary = format_table(
        ["Rule", "Labelled", "Added", "Changed", "Left out", "Of those, tied"],
        (
            [
                preview.rule,
                preview.size,
                preview.difference.added,
                preview.difference.changed,
                preview.left_out,
                preview.ties,
            ]
            for preview in previews
        ),
    )
    details = (
        _format_label_transitions(preview.difference, MAJORITY, preview.rule)
        for preview in previews
        if preview.rule == rule
    )
    return CommandOutput({"rules": previews}, "\n\n".join([summary, *details]))


@register_command("gold-sets")
@pass_project
def list_gold_sets(project: Project) -> CommandOutput:
    """List the gold sets."""
    gold_sets = project.gold_sets()
    rows = (
        [
            gold_set.name,
            gold_set.task.name,
            gold_set.rule,
            gold_set.size,
            gold_set.left_out,
            gold_set.created_at,
        ]
        for gold_set in gold_sets
    )
    table = format_table(["Name", "Task", "Rule", "Tweets", "Left out", "Frozen"], rows)
    return CommandOutput(
        {"gold_sets": gold_sets}, table if gold_sets else "No gold sets yet. Run tsa gold."
    )


@register_command("gold-compare")
@pass_project
@click.argument("first")
@click.argument("second")
def compare_gold_sets(project: Project, first: str, second: str) -> CommandOutput:
    """Show how two gold sets differ."""
    difference = project.compare_gold(first, second)
    return CommandOutput(difference, _format_label_transitions(difference, first, second))


@register_command("gold-export")
@pass_project
@click.argument("out", type=PATH_TYPE)
@click.option("--gold", "name", help="The gold set. Default: the task's latest.")
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, help="The seed for the train/test split."
)
@click.option("--no-text", is_flag=True, help="Export tweet ids without texts.")
@click.option("--no-names", is_flag=True, help="Replace annotator names with numbers.")
@task_option
def export_gold_set(
    project: Project,
    out: Path,
    name: str | None,
    seed: int,
    no_text: bool,
    no_names: bool,
    task: str,
) -> CommandOutput:
    """Export a gold set and its train/test split to OUT, with its votes and a data sheet."""
    with show_progress_bar() as progress:
        report = project.export_gold(
            out,
            name,
            task=task,
            seed=seed,
            texts=not no_text,
            names=not no_names,
            progress=progress,
        )
    return CommandOutput(
        report,
        f"Wrote {report.labels_file} ({report.splits['train']:,} train, {report.splits['test']:,} "
        f"test), {report.votes_file} ({format_count(report.votes, 'vote')}) and "
        f"{report.data_sheet}.",
    )


@register_command("gold-delete")
@pass_project
@click.argument("name")
def delete_gold_set(project: Project, name: str) -> CommandOutput:
    """Delete a gold set. Votes and rulings are kept."""
    project.delete_gold(name)
    return CommandOutput({"deleted": name}, f'Deleted the gold set "{name}".')


def _format_label_transitions(
    difference: LabelDifference, before_title: str, after_title: str
) -> str:
    if not difference.moves:
        return difference.summary
    rows = (
        [transition.before, transition.after, transition.tweets] for transition in difference.moves
    )
    return f"{difference.summary}\n\n{format_table([before_title, after_title, 'Tweets'], rows)}"
