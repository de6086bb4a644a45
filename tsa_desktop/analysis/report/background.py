"""Report sections on provenance: the data, the labels, the models and the guidelines."""

from collections.abc import Sequence

import numpy as np
from markdown_it import MarkdownIt

from tsa_desktop.analysis.query import ScopedQuery
from tsa_desktop.analysis.report.context import TaskSummary
from tsa_desktop.analysis.report.document import Document, join_with_and, lowercase_first
from tsa_desktop.domain.agreement import interpret_alpha, interpret_kappa
from tsa_desktop.domain.charts import describe_filter
from tsa_desktop.domain.evaluation import Evaluation
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.gold import AGGREGATION_RULES
from tsa_desktop.domain.methods import METHODS
from tsa_desktop.domain.models import Model
from tsa_desktop.domain.tasks import capitalize_first
from tsa_desktop.ml.arrays import IntArray
from tsa_desktop.store import columns, tweets
from tsa_desktop.store.batches import list_batches
from tsa_desktop.store.columns import MISSING


def format_date_range(query: ScopedQuery, rows: IntArray) -> str | None:
    """Return "FIRST to LAST" for the dates of `rows`, or None if none has a date."""
    days = query.days[rows][query.days[rows] != MISSING]
    if not len(days):
        return None
    first_date, last_date = columns.day_numbers_to_dates([days.min(), days.max()])
    return f"{first_date} to {last_date}"


def add_data_section(document: Document) -> None:
    """Add tables of the imported files and of the counts from imported to analysed tweets."""
    query, store = document.query, document.query.store
    document.add_heading("Data")
    document.add_table(
        "The files that the tweets and imported votes came from.",
        ("", "File", "Imported", "Tweets", "Dated", "Votes in it", "Unreadable rows"),
        (
            (
                batch.id,
                batch.name,
                batch.created_at[:10],
                batch.tweets,
                format_date_range(query, np.flatnonzero(query.import_ids == batch.id)),
                batch.votes,
                batch.unreadable,
            )
            for batch in list_batches(store)
        ),
    )
    filtered_count = len(query.filtered_rows)
    distinct_count = len(query.deduplicate_rows(query.filtered_rows))
    table_rows = [("Imported", tweets.count_tweets(store))]
    exclusion_counts = columns.count_exclusions_by_reason(store)
    table_rows += [
        (f"Excluded: {reason}", count) for reason, count in exclusion_counts.items()
    ] or [("Excluded", 0)]
    if conditions := describe_filter(query.scope.where):
        table_rows.append(
            (f"Outside the filter ({conditions})", len(query.included_rows) - filtered_count)
        )
    table_rows += [
        ("Tweets analysed", filtered_count),
        ("Copies among them", filtered_count - distinct_count),
    ]
    document.add_table(
        "From imported to analysed tweets. Copies have the same text once case, spacing, links and "
        f"a leading “RT” are set aside. The figures count {query.scope.unit}.",
        ("", "Tweets"),
        [*table_rows, ("Distinct texts", distinct_count)],
    )


def add_labelling_section(document: Document, summaries: Sequence[TaskSummary]) -> None:
    """Add the votes, the agreement and the gold set of each labelled task."""
    document.add_heading("Labels by people")
    labelled_summaries = [summary for summary in summaries if summary.has_labels]
    if not labelled_summaries:
        document.add_paragraph("Nobody has labelled tweets in this project.")
    for summary in labelled_summaries:
        task, counts = summary.task, summary.counts
        document.add_heading(task.title, 2)
        excluded_annotators = join_with_and(summary.excluded_annotators)
        if not document.options.keep_names:
            excluded_annotators = format_count(
                len(summary.excluded_annotators), "further annotator"
            )
        below_quorum_count = counts.waiting - counts.unseen
        document.add_paragraph(
            f"{format_count(summary.annotator_count, 'annotator')} voted, with a quorum of "
            f"{join_with_and(map(str, summary.quorums))} per tweet. Of the tweets with votes, "
            f"{counts.settled:,} are settled by a majority, {counts.ruled:,} were ruled on by the "
            f"lead and {counts.disputed:,} are disputed.",
            f"{below_quorum_count:,} are short of votes." if below_quorum_count > 0 else None,
            f"The votes of {excluded_annotators} were left out."
            if summary.excluded_annotators
            else None,
            summary.sample_status.summary
            if summary.sample_status.drawn
            else "None was drawn at random in this project.",
            "The guidelines are in the appendix.",
        )
        _add_agreement_paragraph(document, summary)
        if gold_set := summary.gold_set:
            rule_description = lowercase_first(AGGREGATION_RULES[gold_set.rule])
            document.add_paragraph(
                f"The gold set “{gold_set.name}” was frozen on {gold_set.created_at[:10]} by the "
                f"{gold_set.rule} rule: {rule_description} A ruling overrides the votes, and no "
                f"tie is broken. It has {format_count(gold_set.size, 'tweet')}, and leaves out "
                f"{gold_set.left_out:,} ({gold_set.left_out_share:.1%}) that got no label."
            )
        label_counts = gold_set.labels if gold_set else counts.labels
        agreement_by_label = {
            label_agreement.label: label_agreement for label_agreement in summary.agreement.labels
        }
        label_source = "in the gold set" if gold_set else "at present"
        document.add_table(
            f"{task.title} labels {label_source}, and agreement on each against all others.",
            ("Label", "Tweets", "Share", "α", "Most confused with"),
            (
                (
                    capitalize_first(name),
                    count,
                    f"{count / max(sum(label_counts.values()), 1):.1%}",
                    *(
                        getattr(agreement_by_label.get(name), field_name, None)
                        for field_name in ("alpha", "confused_with")
                    ),
                )
                for name, count in label_counts.items()
            ),
        )


def _add_agreement_paragraph(document: Document, summary: TaskSummary) -> None:
    agreement = summary.agreement
    alpha, kappa = agreement.krippendorff_alpha, agreement.fleiss_kappa
    if alpha is None:
        document.add_paragraph("Too few tweets have votes by two people to measure agreement.")
        return
    alpha_text = f"{alpha:.3f}"
    if agreement.interval_text:
        alpha_text += f" (95% interval {agreement.interval_text})"
    document.add_paragraph(
        f"Agreement rests on {agreement.sample_text} {agreement.alpha_title}, is {alpha_text}, "
        f"which by Krippendorff's thresholds is {interpret_alpha(alpha)}.",
        None if kappa is None else f"Fleiss' κ is {kappa:.3f} ({interpret_kappa(kappa)}).",
    )


def describe_model(model: Model) -> str:
    """Return a description of the method and the training data of `model`."""
    if model.is_starter:
        return (
            f"The model “{model.name}” comes with the app, and was not trained on this project's "
            "labels. Its model card gives its training data and its tests."
        )
    method_title = METHODS[model.method].title if model.method in METHODS else model.method
    selected_trials = [trial.name for trial in model.trials if trial.chosen]
    if selected_trials:
        method_title += f", which kept “{selected_trials[0]}” by cross-validation"
    training_size = format_count(sum(model.before.values()), "tweet")
    training_data = f"{training_size} ({lowercase_first(model.origin_text)})"
    if model.after != model.before:
        training_data += f", balanced to {sum(model.after.values()):,}"
    return (
        f"The model “{model.name}” (method: {method_title}; seed {model.seed}) learnt from "
        f"{training_data}."
    )


def add_models_section(document: Document, summaries: Sequence[TaskSummary]) -> None:
    """Add the description, the settings and the evaluation of each task's model."""
    document.add_heading("Models")
    if not any(summary.model for summary in summaries):
        document.add_paragraph("No model has predicted for these tweets.")
    for summary in summaries:
        if not (model := summary.model):
            continue
        document.add_heading(summary.task.title, 2)
        predictions = summary.predictions
        abstentions = [
            f"{count:,} as {name.replace('english', 'English')}"
            for name, count in predictions.labels.items()
            if name not in summary.task.label_names
        ]
        predicted_text = format_count(predictions.predicted, "tweet")
        document.add_paragraph(
            describe_model(model),
            predictions.label_changes.message if predictions.label_changes else "",
            *model.notes,
            f"It has processed {predicted_text}, and marked {join_with_and(abstentions)}."
            if abstentions
            else f"It has processed {predicted_text}.",
            f"{predictions.missing:,} have no prediction yet." if predictions.missing else None,
        )
        if model.settings:
            settings = "; ".join(f"{name}: {value}" for name, value in model.settings.items())
            document.add_paragraph(f"Settings. {settings}.", style="note")
        if summary.evaluation:
            _add_evaluation_tables(document, summary.evaluation)
        else:
            document.add_paragraph("It has not been measured on labelled tweets of this project.")


def _add_evaluation_tables(document: Document, evaluation: Evaluation) -> None:
    def format_interval(interval: tuple[float, float] | None) -> str | None:
        return "{:.3f} to {:.3f}".format(*interval) if interval else None

    rows = (
        (
            "Macro F1",
            evaluation.macro_f1,
            format_interval(evaluation.macro_f1_interval),
            evaluation.baseline_macro_f1,
        ),
        (
            "Macro MAE, in steps",
            evaluation.macro_mae,
            format_interval(evaluation.macro_mae_interval),
            evaluation.baseline_macro_mae,
        ),
        ("Weighted F1", evaluation.weighted_f1, None, None),
        (evaluation.accuracy_title, evaluation.accuracy, None, None),
    )
    document.add_table(
        f"{evaluation.heading}, on {format_count(evaluation.tweets, 'tweet')} that the model had "
        "not seen. " + " ".join(evaluation.notes),
        ("", "Value", "95% interval", f"Always “{evaluation.baseline_label}”"),
        (row for row in rows if row[1] is not None),
    )
    label_titles = [capitalize_first(metrics.label) for metrics in evaluation.classes]
    document.add_table(
        "The same tweets by label (rows), and by the model's prediction (columns).",
        ("Label", *label_titles, "Precision", "Recall", "F1"),
        (
            (title, *counts, metrics.precision, metrics.recall, metrics.f1)
            for title, metrics, counts in zip(
                label_titles, evaluation.classes, evaluation.confusion, strict=True
            )
        ),
    )


def add_guidelines_appendix(document: Document, summaries: Sequence[TaskSummary]) -> None:
    """Add the guidelines of each labelled task.

    They are reduced to plain text, because they may be untrusted and contain links and images.
    """
    for summary in summaries:
        if not summary.has_labels:
            continue
        task = summary.gold_set.task if summary.gold_set else summary.task
        document.add_heading(
            f"Appendix: guidelines for {task.name}, version {task.guidelines_version}"
        )
        if not task.guidelines.strip():
            document.add_paragraph("None were written.")
        open_tags: list[str] = []
        for token in MarkdownIt("commonmark", {"html": False}).parse(task.guidelines):
            if token.nesting > 0:
                open_tags.append(token.tag)
            elif token.nesting < 0:
                open_tags.pop()
            fragments = (
                child.content or (" " if "break" in child.type else "")
                for child in token.children or [token]
            )
            text = document.mask_user_input("".join(fragments).strip())
            if text and open_tags and open_tags[-1].startswith("h"):
                document.add_heading(text, 3)
            else:
                document.add_paragraph(text, style="item" if "li" in open_tags else "paragraph")
