"""Commands for lexicon scores, domain lexicons and medical concepts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from tsa_desktop.cli.cleaning import add_cleaning_options
from tsa_desktop.cli.commands import (
    PATH_TYPE,
    CommandOutput,
    format_table,
    pass_project,
    register_command,
    show_progress_bar,
)
from tsa_desktop.domain.formatting import format_cell, format_count, format_interval
from tsa_desktop.domain.lexicons import (
    BUILT_IN_VOCABULARY,
    DEFAULT_WEIGHTING,
    LEXICON_CLEANING,
    LEXICON_TITLES,
    SCORE_LABELS,
    TERM_WEIGHTINGS,
    DomainLexicon,
    LexiconAgreement,
    LexiconSummary,
)
from tsa_desktop.project import Project

_gold_option = click.option("--gold", help="The gold set. Default: the latest for sentiment.")

_name_option = click.option("--name", help="The name to store it under.")


def _format_label_counts(summaries: Sequence[LexiconSummary]) -> str:
    """Format the number of tweets per sentiment label, with one column per lexicon."""
    titles = (LEXICON_TITLES.get(summary.lexicon, summary.lexicon) for summary in summaries)
    rows = ([label, *(summary.readings[label] for summary in summaries)] for label in SCORE_LABELS)
    return format_table(["Reading", *titles], rows)


@register_command("score")
@pass_project
@click.option("--text", help="Show this text's overall and per-word scores. Nothing is stored.")
@click.option("--tweet", metavar="ID", help="Like --text, for the tweet with this id.")
def score_tweets(project: Project, text: str | None, tweet: str | None) -> CommandOutput:
    """Score every tweet with VADER, TextBlob and SentiWordNet."""
    if tweet is not None:
        text = project.tweet(tweet).tweet.text
    if text is not None:
        scores = project.score_text(text)
        rows = [
            (
                text_score.title,
                text_score.score,
                text_score.reading,
                text_score.subjectivity,
                text_score.words_text,
            )
            for text_score in scores
        ]
        header = ["Lexicon", "Score", "Reading", "Subjectivity", "Words"]
        return CommandOutput({"scores": scores}, format_table(header, rows))
    with show_progress_bar() as progress:
        report = project.score(progress=progress)
    gold_set_name = report.lexicons[0].cut_points.gold
    lines = [
        f"Scored {format_count(report.newly_scored, 'new tweet')}.\n",
        _format_label_counts(report.lexicons),
        f"\nTextBlob's mean subjectivity: {format_cell(report.subjectivity.mean)}",
        f'The cut points are fitted to the gold set "{gold_set_name}".' if gold_set_name else "",
    ]
    return CommandOutput(report, "\n".join(lines).strip())


@register_command("lexicon-disagreement")
@pass_project
@click.option("--count", type=click.IntRange(0), default=10, show_default=True)
def show_disagreement(project: Project, count: int) -> CommandOutput:
    """Show how often the lexicons disagree, and the tweets with the largest disagreement."""
    report = project.lexicon_disagreement(count)
    if not report.tweets:
        return CommandOutput(report, "No tweet has scores yet. Run tsa score first.")
    pair_rows = (
        (LEXICON_TITLES[pair.first], LEXICON_TITLES[pair.second], pair.same, pair.opposite)
        for pair in report.pairs
    )
    conflict_rows = (
        (tweet.id, *tweet.scores.values(), tweet.text[:90]) for tweet in report.clashes
    )
    sections = (
        f"Of {format_count(report.tweets, 'tweet')}, all three put {report.unanimous:,} on the "
        f"same side of neutral, and {report.clashing:,} read as both positive and negative.",
        format_table(["Lexicon", "Against", "Same side", "Opposite sides"], pair_rows),
        format_table(["Id", *LEXICON_TITLES.values(), "Text"], conflict_rows),
    )
    return CommandOutput(report, "\n\n".join(sections))


def _format_agreement(agreement: LexiconAgreement) -> str:
    rows = [
        (
            metrics.title,
            name,
            evaluation.macro_f1,
            format_interval(evaluation.macro_f1_interval),
            evaluation.macro_mae,
            evaluation.accuracy,
            cut_points_text,
        )
        for metrics in agreement.lexicons
        for name, evaluation, cut_points_text in (
            (metrics.standard_name, metrics.standard, metrics.standard_cut_points.text),
            ("fitted, out of fold", metrics.fitted, metrics.cut_points.text),
        )
    ]
    first_evaluation = agreement.lexicons[0].standard
    header = [
        "Lexicon",
        "Cut points",
        "Macro F1",
        "95% interval",
        "Macro MAE",
        first_evaluation.accuracy_title,
        "Cut at",
    ]
    lines = (
        f"{first_evaluation.heading}, {format_count(agreement.tweets, 'tweet')}.\n",
        format_table(header, rows),
        f'\nAlways predicting "{first_evaluation.baseline_label}" has macro F1 '
        f"{first_evaluation.baseline_macro_f1:.3f}.",
        *agreement.notes,
    )
    return "\n".join(lines)


@register_command("lexicon-agreement")
@pass_project
@_gold_option
def show_agreement(project: Project, gold: str | None) -> CommandOutput:
    """Evaluate each lexicon against a gold set, with standard and fitted cut points."""
    with show_progress_bar() as progress:
        agreement = project.lexicon_agreement(gold, progress=progress)
    return CommandOutput(agreement, _format_agreement(agreement))


@register_command("cut-points")
@pass_project
@click.option(
    "--fit/--reset",
    default=None,
    help="Fit the cut points to a gold set, or restore the standard ones.",
)
@_gold_option
def manage_cut_points(project: Project, fit: bool | None, gold: str | None) -> CommandOutput:
    """Show, fit or reset the score thresholds between sentiment labels."""
    if gold and not fit:
        raise click.UsageError("--gold requires --fit.")
    if fit:
        with show_progress_bar() as progress:
            project.fit_cut_points(gold, progress=progress)
    elif fit is False:
        project.reset_cut_points()
    cut_points_by_lexicon = project.cut_points()
    rows = (
        (LEXICON_TITLES[name], cut_points.text, cut_points.gold)
        for name, cut_points in cut_points_by_lexicon.items()
    )
    return CommandOutput(
        cut_points_by_lexicon, format_table(["Lexicon", "Cut at", "Fitted to"], rows)
    )


def _format_lexicon(lexicon: DomainLexicon) -> str:
    sections = [f'"{lexicon.name}": {lexicon.summary}', lexicon.evaluation_text]
    if lexicon.curve:
        rows = (
            (point.terms, point.macro_f1, point.lowest, point.highest) for point in lexicon.curve
        )
        sections.append(format_table(["Terms", "Macro F1", "From", "To"], rows))
    return "\n\n".join(filter(None, sections))


@register_command("lexicon-learn")
@pass_project
@_name_option
@_gold_option
@click.option(
    "--weighting",
    type=click.Choice(list(TERM_WEIGHTINGS)),
    default=DEFAULT_WEIGHTING,
    show_default=True,
)
@click.option(
    "--size", type=int, help="The number of terms to keep. Default: the best-performing size."
)
@add_cleaning_options
def learn_lexicon(
    project: Project, name: str | None, clean: dict[str, Any], **options: Any
) -> CommandOutput:
    """Learn a domain lexicon from a gold set, and show macro F1 by lexicon size."""
    cleaning = replace(LEXICON_CLEANING, **clean)
    with show_progress_bar() as progress:
        lexicon = project.learn_lexicon(name, cleaning=cleaning, progress=progress, **options)
    return CommandOutput(lexicon, _format_lexicon(lexicon))


@register_command("lexicons")
@pass_project
def list_lexicons(project: Project) -> CommandOutput:
    """List the domain lexicons."""
    lexicons = project.lexicons()
    rows = [
        (
            lexicon.name,
            lexicon.size,
            lexicon.source,
            lexicon.weighting,
            lexicon.evaluation and lexicon.evaluation.macro_f1,
        )
        for lexicon in lexicons
    ]
    table = format_table(["Name", "Terms", "From", "Weighting", "Macro F1"], rows)
    return CommandOutput(
        {"lexicons": lexicons}, table if rows else "No domain lexicons yet. Run tsa lexicon-learn."
    )


@register_command("lexicon")
@pass_project
@click.argument("name")
@click.option("--search", default="", help="Only the terms that contain this.")
@click.option("--count", type=click.IntRange(0), default=30, show_default=True)
def show_lexicon(project: Project, name: str, search: str, count: int) -> CommandOutput:
    """Show a domain lexicon and its highest-weighted terms, or search its terms."""
    lexicon, matches = project.lexicon(name), project.lexicon_terms(name, search, count=count)
    rows = ((term.term, term.polarity, term.weight, term.tweets) for term in matches.terms)
    term_table = format_table(["Term", "Polarity", "Weight", "Tweets"], rows)
    heading = (
        f"Found {format_count(matches.found, 'term')}." if search else _format_lexicon(lexicon)
    )
    data = {"lexicon": lexicon, "found": matches.found, "terms": matches.terms}
    return CommandOutput(data, f"{heading}\n\n{term_table}")


@register_command("lexicon-edit")
@pass_project
@click.argument("name")
@click.option(
    "--set",
    "assignments",
    metavar="TERM=POLARITY",
    multiple=True,
    help="Set a term's polarity, from -1 to 1. Repeatable.",
)
@click.option("--remove", metavar="TERM", multiple=True, help="Remove this term. Repeatable.")
def edit_lexicon(
    project: Project, name: str, assignments: tuple[str, ...], remove: tuple[str, ...]
) -> CommandOutput:
    """Add, change or remove terms of a domain lexicon."""
    changes: dict[str, float | None] = dict.fromkeys(remove)
    for assignment in assignments:
        term, _, polarity = assignment.rpartition("=")
        try:
            changes[term] = float(polarity)
        except ValueError:
            raise click.UsageError(
                f'--set "{assignment}" must be TERM=POLARITY, such as "zoom fatigue=-0.6".'
            ) from None
    if not changes:
        raise click.UsageError("Pass at least one --set or --remove option.")
    lexicon = project.edit_lexicon(name, changes)
    return CommandOutput(lexicon, f'Changed {format_count(len(changes), "term")} of "{name}".')


@register_command("lexicon-apply")
@pass_project
@click.argument("name")
@click.option("--out", type=PATH_TYPE, help="Write each tweet's score to this table.")
def apply_lexicon(project: Project, name: str, out: Path | None) -> CommandOutput:
    """Score the tweets with a domain lexicon."""
    with show_progress_bar() as progress:
        summary = project.apply_lexicon(name, out, progress=progress)
    return CommandOutput(summary, _format_label_counts([summary]))


@register_command("lexicon-export")
@pass_project
@click.argument("name")
@click.argument("out", type=PATH_TYPE)
def export_lexicon(project: Project, name: str, out: Path) -> CommandOutput:
    """Export a domain lexicon to OUT. The file extension selects the format."""
    term_count = project.export_lexicon(name, out)
    return CommandOutput(
        {"path": out, "terms": term_count}, f"Wrote {format_count(term_count, 'term')} to {out}."
    )


@register_command("lexicon-import")
@pass_project
@click.argument("file", type=PATH_TYPE)
@_name_option
def import_lexicon(project: Project, file: Path, name: str | None) -> CommandOutput:
    """Import an exported lexicon or any table of terms and polarities."""
    with show_progress_bar() as progress:
        lexicon = project.import_lexicon(file, name, progress=progress)
    return CommandOutput(lexicon, _format_lexicon(lexicon))


@register_command("lexicon-delete")
@pass_project
@click.argument("name")
def delete_lexicon(project: Project, name: str) -> CommandOutput:
    """Delete a domain lexicon."""
    project.delete_lexicon(name)
    return CommandOutput({"deleted": name}, f'Deleted "{name}".')


@register_command("concepts")
@pass_project
@click.option("--vocabulary", default=BUILT_IN_VOCABULARY, show_default=True)
@click.option("--text", help="Search this text instead of the project's tweets.")
@click.option(
    "--count",
    type=click.IntRange(0),
    default=30,
    help="The number of rows to print. JSON output has all rows.",
)
def count_concepts(
    project: Project, vocabulary: str, text: str | None, count: int
) -> CommandOutput:
    """Count the diseases, symptoms and drugs mentioned in the tweets."""
    if text is not None:
        mentions = project.concepts_in(text, vocabulary)
        mention_rows = ((mention.words, mention.concept, mention.kind) for mention in mentions)
        return CommandOutput(
            {"mentions": mentions}, format_table(["Words", "Concept", "Kind"], mention_rows)
        )
    with show_progress_bar() as progress:
        report = project.concepts(vocabulary, progress=progress)
    rows = [
        (concept.concept, concept.kind, concept.words, concept.tweets, concept.vader)
        for concept in report.concepts
    ]
    table = format_table(
        ["Concept", "Kind", "Mostly written", "Tweets", "Mean VADER"], rows[:count]
    )
    return CommandOutput(report, f"{report.summary}\n\n{table}")


@register_command("vocabularies")
@pass_project
def list_vocabularies(project: Project) -> CommandOutput:
    """List the medical vocabularies on this computer."""
    vocabularies = project.vocabularies()
    rows = ((vocabulary.name, vocabulary.terms, vocabulary.source) for vocabulary in vocabularies)
    return CommandOutput(
        {"vocabularies": vocabularies}, format_table(["Name", "Terms", "From"], rows)
    )


@register_command("vocabulary-add")
@pass_project
@click.argument("file", type=PATH_TYPE)
@_name_option
def add_vocabulary(project: Project, file: Path, name: str | None) -> CommandOutput:
    """Add a vocabulary for all projects from UMLS MRCONSO.RRF, a MeSH file or a table."""
    with show_progress_bar() as progress:
        vocabulary = project.add_vocabulary(file, name, progress=progress)
    usage = f"Use it with tsa concepts --vocabulary {vocabulary.name}."
    return CommandOutput(vocabulary, f"Added {format_count(vocabulary.terms, 'term')}. {usage}")


@register_command("vocabulary-delete")
@pass_project
@click.argument("name")
def delete_vocabulary(project: Project, name: str) -> CommandOutput:
    """Delete a vocabulary from this computer. Its source file is kept."""
    project.delete_vocabulary(name)
    return CommandOutput({"deleted": name}, f'Deleted "{name}".')
