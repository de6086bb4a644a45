"""Commands that train, evaluate and manage models."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click

from tsa_desktop.cli.cleaning import add_cleaning_options
from tsa_desktop.cli.commands import (
    PATH_TYPE,
    CommandHandler,
    CommandOutput,
    format_table,
    pass_project,
    register_command,
    show_progress_bar,
    task_option,
)
from tsa_desktop.cli.tweets import map_option
from tsa_desktop.domain.evaluation import Evaluation
from tsa_desktop.domain.formatting import format_count, format_interval
from tsa_desktop.domain.methods import DEFAULT_METHOD, METHODS
from tsa_desktop.domain.models import LEXICON_LABEL_SOURCES, LabelChanges, Model
from tsa_desktop.domain.serialization import dataclass_to_dict
from tsa_desktop.domain.tasks import capitalize_first
from tsa_desktop.domain.training_history import TrainingHistory
from tsa_desktop.project import Project

_MAX_PRINTED_TRIALS = 20

model_option = click.option("--model", metavar="NAME", help="The model. Default: the active model.")
gold_option = click.option(
    "--gold", metavar="NAME", help="The gold set. Default: the current settled labels."
)
labels_option = click.option(
    "--labels",
    metavar="SOURCE",
    help="Train on imported machine labels, or on the labels of a lexicon: "
    f"{', '.join(LEXICON_LABEL_SOURCES)}.",
)


def _model_to_dict(model: Model, label_changes: LabelChanges | None) -> dict[str, object]:
    """Flatten `model` and its evaluation into one dict. Metrics are None without an evaluation."""
    evaluation = model.evaluation
    metrics = (
        dataclass_to_dict(evaluation)
        if evaluation
        else dict.fromkeys(field.name for field in fields(Evaluation))
    )
    data = metrics | dataclass_to_dict(model)
    del data["evaluation"], data["id"]
    data["label_changes"] = label_changes
    return data | {
        "task": model.task.name,
        "notes": model.notes + (evaluation.notes if evaluation else ()),
    }


def _format_model(model: Model, label_changes: LabelChanges | None) -> str:
    """Format a model's origin, training details and evaluation as text."""
    status = "in use" if model.in_use else "not in use"
    sections = [f"{model.name}: {model.task.name}, {model.method}, {status}. {model.origin_text}."]
    if label_changes:
        sections.append(label_changes.warning)
    if model.before:
        count_rows = ((label, count, model.after[label]) for label, count in model.before.items())
        sections.append(format_table(("Training set", "Before balancing", "After"), count_rows))
    if model.trials:
        trial_rows = (
            (trial.name, trial.macro_f1, trial.macro_mae, trial.chosen) for trial in model.trials
        )
        sections.append(
            format_table(("Cross-validation", "Macro F1", "Macro MAE", "Kept"), trial_rows)
        )
    if model.history:
        sections += _format_history_sections(model.history)
    sections += model.notes
    if model.evaluation:
        sections.append(_format_evaluation(model.evaluation))
    return "\n\n".join(sections)


def _format_history_sections(history: TrainingHistory) -> Iterator[str]:
    metric_name = history.measure
    header = (
        "Epoch",
        "Loss",
        capitalize_first(metric_name),
        "Validation loss",
        f"Validation {metric_name}",
    )
    epoch_rows = (
        (number, *dataclass_to_dict(epoch).values())
        for number, epoch in enumerate(history.epochs, 1)
    )
    yield f"{format_table(header, epoch_rows)}\n{history.summary}"
    if history.attention:
        yield format_table(("Group", "Attention"), history.attention.items())
    for search in history.searches:
        titles, rows = search.table
        best_rows = [rows[index] for index in search.ranked_indices[:_MAX_PRINTED_TRIALS]]
        yield f"{search.title}, best first\n{format_table(titles, best_rows)}\n{search.summary}"
    if history.features:
        yield history.feature_selection_text


def _format_evaluation(evaluation: Evaluation) -> str:
    """Format the overall metrics, per-label metrics and confusion matrix of `evaluation`."""
    metric_rows = [
        (
            "Macro F1",
            evaluation.macro_f1,
            format_interval(evaluation.macro_f1_interval),
            evaluation.baseline_macro_f1,
        ),
        (
            "Macro MAE",
            evaluation.macro_mae,
            format_interval(evaluation.macro_mae_interval) if evaluation.macro_mae_interval else "",
            evaluation.baseline_macro_mae,
        ),
        ("Weighted F1", evaluation.weighted_f1, "", ""),
        ("Macro recall", evaluation.macro_recall, "", ""),
        (evaluation.accuracy_title, evaluation.accuracy, "", ""),
    ]
    label_names = [metrics.label for metrics in evaluation.classes]
    return "\n\n".join(
        (
            f"{evaluation.heading}, on {format_count(evaluation.tweets, 'tweet')}",
            format_table(
                ("", "Value", "95% interval", f"Always {evaluation.baseline_label}"),
                (row for row in metric_rows if row[1] is not None),
            ),
            format_table(
                ("Label", "Precision", "Recall", "F1", "Tweets"),
                (
                    (metrics.label, metrics.precision, metrics.recall, metrics.f1, metrics.tweets)
                    for metrics in evaluation.classes
                ),
            ),
            format_table(
                ("Label, answered as", *label_names),
                ((name, *row) for name, row in zip(label_names, evaluation.confusion, strict=True)),
            ),
            *(["\n".join(evaluation.notes)] if evaluation.notes else []),
        )
    )


def _describe_model(project: Project, model: Model) -> CommandOutput:
    changes = project.count_label_changes(model.name)
    return CommandOutput(_model_to_dict(model, changes), _format_model(model, changes))


def _add_training_options(handler: CommandHandler) -> CommandHandler:
    for option in (
        click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, metavar="N"),
        gold_option,
        click.option(
            "--method", type=click.Choice(list(METHODS)), default=DEFAULT_METHOD, show_default=True
        ),
        task_option,
    ):
        handler = option(handler)
    return handler


def add_setting_options(handler: CommandHandler) -> CommandHandler:
    """Add an option to `handler` for every setting of every method. Omitted options are None."""
    fields_by_name: dict[str, list[Field[Any]]] = defaultdict(list)
    for method in METHODS.values():
        for field in fields(method.settings_class):
            fields_by_name[field.name].append(field)
    del fields_by_name["cleaning"]
    handler = add_cleaning_options(handler)
    for name, setting_fields in reversed(fields_by_name.items()):
        choices = dict.fromkeys(
            choice for field in setting_fields for choice in field.metadata["choices"]
        )
        help_text = " ".join(dict.fromkeys(field.metadata["help"] for field in setting_fields))
        flag = name.replace("_", "-")
        option_type = click.Choice(list(choices)) if choices else type(setting_fields[0].default)
        declaration = f"--{flag}/--no-{flag}" if option_type is bool else f"--{flag}"
        option = click.option(declaration, type=option_type, default=None, help=help_text)
        handler = option(handler)
    return handler


@register_command("train")
@pass_project
@_add_training_options
@click.option("--name", help="The name of the new model.")
@labels_option
@click.option("--refit", is_flag=True, help="Retrain on all labels after evaluation.")
@click.option(
    "--estimate", is_flag=True, help="Only estimate the training time of a neural method."
)
@add_setting_options
def train_model(
    project: Project,
    clean: dict[str, Any],
    name: str | None,
    seed: int,
    estimate: bool,
    **options: Any,
) -> CommandOutput:
    """Train a model, evaluate it on held-out tweets, and make it the active model."""
    train_options = {key: value for key, value in options.items() if value is not None} | clean
    if estimate or (METHODS[train_options["method"]].is_neural and sys.stderr.isatty()):
        with show_progress_bar() as progress:
            training_estimate = project.estimate_training(progress=progress, **train_options)
        if estimate:
            return CommandOutput(training_estimate, training_estimate.summary)
        click.echo(training_estimate.summary, err=True)
    with show_progress_bar() as progress:
        model = project.train(name=name, seed=seed, progress=progress, **train_options)
    return _describe_model(project, model)


@register_command("evaluate")
@pass_project
@click.argument("file", type=PATH_TYPE)
@task_option
@model_option
@click.option("--text", metavar="COL", help="The column of texts.")
@click.option("--label", metavar="COL", help="The column of labels.")
@map_option
def evaluate_model(
    project: Project, file: Path, task: str, model: str | None, **column_options: Any
) -> CommandOutput:
    """Evaluate a model on a labelled file without importing the file."""
    model_name = project.model(model, task=task).name
    with show_progress_bar() as progress:
        evaluation = project.evaluate(file, model=model_name, progress=progress, **column_options)
    return CommandOutput(
        {"model": model_name, **dataclass_to_dict(evaluation)},
        f"{model_name}\n{_format_evaluation(evaluation)}",
    )


@register_command("models")
@pass_project
@click.option("--task", help="Only this task's models.")
def list_models(project: Project, task: str | None) -> CommandOutput:
    """List the models."""
    models = project.models(task)
    rows = (
        (model.name, model.task.name, model.method, model.origin_text, model.macro_f1, model.in_use)
        for model in models
    )
    header = ("Model", "Task", "Method", "From", "Macro F1", "In use")
    changes_by_model = [(model, project.count_label_changes(model.name)) for model in models]
    warnings = (changes.warning for model, changes in changes_by_model if changes and model.in_use)
    data = {"models": [_model_to_dict(model, changes) for model, changes in changes_by_model]}
    return CommandOutput(data, "\n\n".join((format_table(header, rows), *warnings)))


@register_command("model")
@pass_project
@click.argument("name", required=False)
@task_option
def show_model(project: Project, name: str | None, task: str) -> CommandOutput:
    """Show a model's metrics and training details."""
    return _describe_model(project, project.model(name, task=task))


@register_command("model-use")
@pass_project
@click.argument("name")
def use_model(project: Project, name: str) -> CommandOutput:
    """Make a model the active one for its task, without running predictions."""
    model = project.use_model(name)
    changes = project.count_label_changes(name)
    text = f"{model.name} is now in use for {model.task.name}."
    return CommandOutput(
        _model_to_dict(model, changes), f"{text} {changes.warning}" if changes else text
    )


@register_command("model-delete")
@pass_project
@click.argument("name")
def delete_model(project: Project, name: str) -> CommandOutput:
    """Delete a model and its predictions."""
    project.delete_model(name)
    return CommandOutput({"deleted": name}, f"Deleted {name}.")


@register_command("model-export")
@pass_project
@click.argument("name")
@click.argument("out", type=PATH_TYPE)
def export_model(project: Project, name: str, out: Path) -> CommandOutput:
    """Export a model to a single file for use in another project."""
    path = project.export_model(name, out)
    return CommandOutput({"model": name, "path": path}, f"Saved {name} as {path}.")


@register_command("model-import")
@pass_project
@click.argument("file", type=PATH_TYPE)
@click.option("--name", help="The model's name in this project.")
def import_model(project: Project, file: Path, name: str | None) -> CommandOutput:
    """Import a model that was exported from another project."""
    model = project.import_model(file, name=name)
    status_text = "It is in use." if model.in_use else "Activate it with tsa predict --model."
    text = f"Imported {model.name} for {model.task.name}. {status_text}"
    return CommandOutput(_model_to_dict(model, None), text)


@register_command("curve")
@pass_project
@_add_training_options
def show_learning_curve(project: Project, **options: Any) -> CommandOutput:
    """Compute a learning curve to show whether more labels would improve the model."""
    with show_progress_bar() as progress:
        curve = project.learning_curve(progress=progress, **options)
    rows = ((point.labels, point.macro_f1, point.lowest, point.highest) for point in curve.points)
    return CommandOutput(
        curve, f"{format_table(('Labels', 'Macro F1', 'From', 'To'), rows)}\n\n{curve.advice}"
    )


@register_command("second-look")
@pass_project
@_add_training_options
def list_suspected_label_errors(project: Project, **options: Any) -> CommandOutput:
    """List the labels that a model confidently contradicts."""
    with show_progress_bar() as progress:
        suspected_errors = project.second_look(progress=progress, **options)
    rows = (
        (error.id, error.label, error.predicted, error.confidence, error.text[:100])
        for error in suspected_errors
    )
    table = format_table(("Tweet", "Label", "Model", "Confidence", "Text"), rows)
    return CommandOutput(
        {"doubts": suspected_errors}, table if suspected_errors else "No suspected label errors."
    )


@register_command("machine-labels")
@pass_project
@task_option
def compare_machine_labels(project: Project, task: str) -> CommandOutput:
    """Evaluate imported machine labels against the annotators' labels."""
    sources = project.compare_machine_labels(task)
    sections = (
        f"{source.source}: {source.tweets:,} labels\n"
        + (
            _format_evaluation(source.evaluation)
            if source.evaluation
            else "None of these tweets has a settled label."
        )
        for source in sources
    )
    return CommandOutput(
        {"sources": sources}, "\n\n".join(sections) or "No machine labels were imported."
    )
