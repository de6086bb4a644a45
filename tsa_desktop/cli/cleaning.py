"""The `--clean` option and the command that previews text cleaning."""

from dataclasses import fields, replace
from functools import wraps
from typing import Any

import click

from tsa_desktop.cli.commands import CommandHandler, CommandOutput, pass_project, register_command
from tsa_desktop.domain.cleaning import Cleaning
from tsa_desktop.domain.formatting import format_cell
from tsa_desktop.project import Project

_CLEANING_STEPS = {step.name.replace("_", "-"): step for step in fields(Cleaning)}
_CLEAN_OPTION_HELP = "A cleaning step. Repeatable. " + "; ".join(
    f"{name}={'|'.join(map(str, step.metadata['choices']))}"
    for name, step in _CLEANING_STEPS.items()
)


def add_cleaning_options(handler: CommandHandler) -> CommandHandler:
    """Add `--clean STEP=CHOICE` to `handler`, which receives the overrides as the dict `clean`.

    Apply them with `replace(cleaning, **clean)`. Only overrides are passed, because each method has
    its own defaults.
    """

    @wraps(handler)
    def wrapper(clean: tuple[str, ...], **kwargs: Any) -> CommandOutput:
        return handler(clean=dict(map(_parse_cleaning_override, clean)), **kwargs)

    return click.option("--clean", metavar="STEP=CHOICE", multiple=True, help=_CLEAN_OPTION_HELP)(
        wrapper
    )


def _parse_cleaning_override(assignment: str) -> tuple[str, str | int]:
    """Parse "STEP=CHOICE" into the name and value of a `Cleaning` field."""
    name, _, choice = assignment.partition("=")
    step = _CLEANING_STEPS.get(name.replace("_", "-"))
    if step is None:
        raise click.UsageError(
            f'There is no cleaning step "{name}". Use: {", ".join(_CLEANING_STEPS)}.'
        )
    choices = {str(value): value for value in step.metadata["choices"]}
    return step.name, choices.get(choice, choice)


@register_command("clean")
@pass_project
@add_cleaning_options
@click.option("--text", help="Clean this text instead of the project's tweets.")
@click.option("--count", type=click.IntRange(1), default=10, show_default=True)
def preview_cleaning(
    project: Project, clean: dict[str, Any], text: str | None, count: int
) -> CommandOutput:
    """Show tweets before and after cleaning. Stored tweets are not modified."""
    cleaning = replace(Cleaning(), **clean)
    rows = project.preview_cleaning(cleaning, None if text is None else [text], count=count)
    previews = (f"{format_cell(row.text)}\n→ {' | '.join(row.tokens)}" for row in rows)
    return CommandOutput(
        {"cleaning": cleaning, "texts": rows}, "\n\n".join(previews) or "No tweets yet."
    )
