"""Commands for predictions, explanations, fact checks and triage."""

from functools import wraps
from pathlib import Path
from typing import Any

import click

from tsa_desktop.cli.commands import (
    PATH_TYPE,
    CommandHandler,
    CommandOutput,
    format_table,
    pass_project,
    register_command,
    replace_control_characters,
    show_progress_bar,
    task_option,
)
from tsa_desktop.cli.models import model_option
from tsa_desktop.cli.tweets import map_option
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.formatting import format_count, format_duration
from tsa_desktop.domain.models import format_prediction
from tsa_desktop.domain.tasks import SENTIMENT, VERACITY, get_task_spec
from tsa_desktop.domain.veracity import EVIDENCE_CAUTION
from tsa_desktop.project import Project

_MAX_PRINTED_ATTRIBUTIONS = 8
_MAX_TEXT_LENGTH = 90


def _join_with_caution(task: str, *sections: str) -> str:
    """Join `sections`, and append the caution for `task` if it has one."""
    caution = get_task_spec(task).caution
    return "\n\n".join((*sections, caution) if caution else sections)


def _add_text_input(handler: CommandHandler) -> CommandHandler:
    """Add the TEXT argument and `--tweet ID`, and pass the selected text to `handler` as `text`."""

    @click.argument("text", required=False)
    @click.option("--tweet", metavar="ID", help="Use the text of this tweet.")
    @wraps(handler)
    def wrapper(
        project: Project, text: str | None, tweet: str | None, **kwargs: Any
    ) -> CommandOutput:
        if (text is None) == (tweet is None):
            raise InvalidArgumentError("Pass either a text or --tweet with a tweet's id.")
        return handler(
            project, text=project.tweet(tweet).tweet.text if tweet else text or "", **kwargs
        )

    return wrapper


@register_command("predict")
@pass_project
@task_option
@click.option("--model", metavar="NAME", help="Activate this model first.")
@click.option("--estimate", is_flag=True, help="Only estimate the run time.")
def predict_tweets(project: Project, task: str, model: str | None, estimate: bool) -> CommandOutput:
    """Predict a label for every tweet that has no prediction from the active model."""
    time_estimate = project.estimate_prediction(task, model=model)
    estimate_text = (
        f"{format_count(time_estimate.texts, 'text')} for {time_estimate.model}: about "
        f"{format_duration(time_estimate.seconds)}."
    )
    if estimate:
        return CommandOutput(time_estimate, estimate_text)
    if time_estimate.texts:
        click.echo(replace_control_characters(estimate_text), err=True)
    with show_progress_bar() as progress:
        summary = project.predict(task, model=model, progress=progress)
    rows = (
        (format_prediction(summary.task, label), count, f"{count / max(summary.predicted, 1):.1%}")
        for label, count in summary.labels.items()
    )
    heading = (
        f"{format_count(summary.predicted, 'tweet')} predicted by {summary.model}, "
        f"{summary.newly_predicted:,} of them just now."
    )
    warnings = [summary.label_changes.warning] if summary.label_changes else []
    share_table = format_table(("Label", "Tweets", "Share"), rows)
    return CommandOutput(summary, _join_with_caution(summary.task, heading, share_table, *warnings))


@register_command("explain")
@pass_project
@_add_text_input
@task_option
@model_option
def explain_prediction(project: Project, text: str, task: str, model: str | None) -> CommandOutput:
    """Predict the label of a text or tweet, and show the most influential words."""
    explanation = project.explain(text, task=task, model=model)
    label_text = format_prediction(explanation.task, explanation.label)
    reason_text = f". {explanation.ground.description}" if explanation.ground else ""
    if reason_text and explanation.confidence is None:
        return CommandOutput(explanation, f"{label_text} ({explanation.model}){reason_text}")
    if explanation.confidence is None:
        return CommandOutput(
            explanation, f"{label_text}, which is the only language that {explanation.model} knows."
        )
    attribution_rows = (
        (attribution.words[:70], f"{attribution.weight:+.2f}")
        for attribution in explanation.pushes[:_MAX_PRINTED_ATTRIBUTIONS]
    )
    heading = (
        f"{label_text}, with confidence {explanation.confidence:.0%} "
        f"({explanation.model}){reason_text}"
    )
    return CommandOutput(
        explanation,
        _join_with_caution(
            explanation.task, heading, format_table(("Words", "Weight"), attribution_rows)
        ),
    )


@register_command("claims-import")
@pass_project
@click.argument("file", type=PATH_TYPE)
@click.option("--text", metavar="COL", help="The column of the claims.")
@click.option("--label", metavar="COL", help="The column of the verdicts.")
@click.option("--link", metavar="COL", help="The column of the fact checks' URLs.")
@map_option
@click.option("--sheet", help="The sheet of a workbook.")
@click.option("--encoding", help="The file's encoding, such as cp1251. Default: auto-detect.")
def import_claims(project: Project, file: Path, **options: Any) -> CommandOutput:
    """Import fact-checked claims from a table or ClaimReview JSON."""
    with show_progress_bar() as progress:
        report = project.import_claims(file, **options, progress=progress)
    return CommandOutput(report, "\n".join(report.lines))


@register_command("claims")
@pass_project
@click.option("--remove", metavar="FILE", help="Remove the claims that came from this file.")
@click.option("--list", "list_claims", is_flag=True, help="List the claims themselves.")
def manage_claims(project: Project, remove: str | None, list_claims: bool) -> CommandOutput:
    """List the source files of the fact-checked claims, or list or remove their claims."""
    if remove is not None:
        project.remove_claims(remove)
    counts_by_file = project.claim_files()
    if list_claims:
        claims = project.claims()
        rows = ((claim.text[:_MAX_TEXT_LENGTH], claim.verdict, claim.link) for claim in claims)
        return CommandOutput({"claims": claims}, format_table(("Claim", "Verdict", "Link"), rows))
    empty_message = "There are no checked claims. Add some with tsa claims-import."
    return CommandOutput(
        {"files": counts_by_file},
        format_table(("File", "Claims"), counts_by_file.items())
        if counts_by_file
        else empty_message,
    )


@register_command("evidence")
@pass_project
@_add_text_input
def find_evidence(project: Project, text: str) -> CommandOutput:
    """Find the fact-checked claims most similar to a text or tweet."""
    with show_progress_bar() as progress:
        evidence = project.evidence(text, progress=progress)
    if not evidence.matches:
        return CommandOutput(evidence, evidence.no_match_message)
    sections = (
        f'"{match.claim.text}"\n  {match.claim.rating_text}  {match.claim.link}\n'
        f"  Similarity {match.similarity:.2f}. This text: {match.stance}."
        for match in evidence.matches
    )
    return CommandOutput(evidence, "\n\n".join((*sections, EVIDENCE_CAUTION)))


@register_command("triage")
@pass_project
@click.option("--top", default=20, show_default=True, help="The number of claims to list.")
def triage_claims(project: Project, top: int) -> CommandOutput:
    """Group the flagged tweets by claim, most repeated first."""
    with show_progress_bar() as progress:
        report = project.triage(top=top, progress=progress)
    if not report.groups:
        return CommandOutput(report, report.summary)
    rows = (
        (group.repeats, group.labelled, group.text[:_MAX_TEXT_LENGTH], group.flagged_by)
        for group in report.groups
    )
    sections = (
        report.summary,
        format_table(("Tweets", "Labelled", "Claim", "Flagged by"), rows),
        "To have them labelled, run tsa packets with --task veracity --order flagged --size N.",
    )
    return CommandOutput(report, "\n\n".join(sections))


@register_command("cross-table")
@pass_project
def show_cross_table(project: Project) -> CommandOutput:
    """Count the predicted tweets by veracity and sentiment."""
    cross_table = project.cross_table()
    if not cross_table.total:
        return CommandOutput(
            cross_table, "No tweet has both predictions. Run tsa predict for each task."
        )
    rows = (
        (format_prediction(VERACITY, label), *counts, sum(counts))
        for label, counts in zip(cross_table.veracity, cross_table.counts, strict=True)
    )
    sections = (
        f"{format_count(cross_table.total, 'tweet')}, by {cross_table.veracity_model} and "
        f"{cross_table.sentiment_model}",
        format_table(
            ("", *(format_prediction(SENTIMENT, label) for label in cross_table.sentiment), "All"),
            rows,
        ),
    )
    return CommandOutput(cross_table, _join_with_caution(VERACITY, *sections))
