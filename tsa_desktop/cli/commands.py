"""The command group, shared options, error handling and output formatting.

Results are written to stdout, and progress and errors to stderr.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from tsa_desktop.domain.errors import TsaError
from tsa_desktop.domain.formatting import format_cell
from tsa_desktop.domain.lexicons import LEXICON_TITLES
from tsa_desktop.domain.release import __version__
from tsa_desktop.domain.serialization import to_json
from tsa_desktop.domain.tasks import SENTIMENT
from tsa_desktop.domain.tweets import Standing, TweetFilter
from tsa_desktop.jobs.progress import Progress, ProgressUpdate
from tsa_desktop.project import Project

PATH_TYPE = click.Path(path_type=Path)
# Maps each heading in `tsa --help` to the modules that register its commands.
HELP_SECTIONS = {
    "Projects and tweets": ("tweets",),
    "Labelling": ("labelling",),
    "Teams": ("packets",),
    "Gold": ("gold",),
    "Lexicons": ("lexicons",),
    "Training": ("models", "cleaning", "comparisons"),
    "Predicting": ("predictions",),
    "Exploring": ("explore",),
    "Backups, integrity and erasure": ("backups",),
}
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_NUMERIC_CELL_PATTERN = re.compile(r"[-+−]?[\d,.]+%?|–|")


@dataclass(frozen=True)
class CommandOutput:
    """The result of a command.

    `data` is a dataclass or dict that is printed with `--json`; otherwise `text` is printed. If
    `failure` is set, the command still prints its result, then writes `failure` to stderr and exits
    with a non-zero status.
    """

    data: object
    text: str
    failure: str | None = None


CommandHandler = Callable[..., CommandOutput]


def replace_control_characters(text: str) -> str:
    """Replace the control characters in `text` with spaces, so a terminal cannot interpret them."""
    return _CONTROL_CHARACTER_PATTERN.sub(" ", text)


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Format `rows` as aligned columns. Numbers are right-aligned, and None is shown as a dash."""
    cell_rows = [[format_cell(value) for value in row] for row in rows]
    columns = []
    for title, *cells in zip(header, *cell_rows, strict=True):
        width = max(len(cell) for cell in (title, *cells))
        pad = (
            str.rjust if all(_NUMERIC_CELL_PATTERN.fullmatch(cell) for cell in cells) else str.ljust
        )
        columns.append([pad(cell, width) for cell in (title, *cells)])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


@contextmanager
def show_progress_bar() -> Iterator[Progress]:
    """Yield a `Progress` that draws a bar on stderr if stderr is a terminal.

    Logs and pipes receive only results and errors.
    """
    if not sys.stderr.isatty():
        yield Progress()
        return
    from rich import progress as rich_progress
    from rich.console import Console

    columns = (
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        rich_progress.TaskProgressColumn(),
        rich_progress.TimeRemainingColumn(),
    )
    with rich_progress.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        last_epoch_line = ""

        def on_update(update: ProgressUpdate) -> None:
            nonlocal last_epoch_line
            if update.history and update.history.last_epoch_text != last_epoch_line:
                last_epoch_line = update.history.last_epoch_text
                display.console.print(last_epoch_line, markup=False, highlight=False)
            if (update.done == 0 and not update.history) or not display.task_ids:
                for task_id in display.task_ids:
                    display.remove_task(task_id)
                display.add_task(replace_control_characters(update.stage), total=update.total)
            display.update(display.task_ids[0], completed=update.done)

        yield Progress(on_update)


class _SectionedGroup(click.Group):
    """A command group whose help lists the commands under the headings in `HELP_SECTIONS`."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write one help section per heading."""
        for heading, modules in HELP_SECTIONS.items():
            rows = [
                (name, command.get_short_help_str(limit=200))
                for module in modules
                for name, command in self.commands.items()
                if command.callback.__module__ == f"{__package__}.{module}"
            ]
            with formatter.section(heading):
                formatter.write_dl(rows)


@click.group(
    cls=_SectionedGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="tsa")
def tsa() -> None:
    """Label tweets, build gold sets, train models and predict in one project file."""


def register_command(name: str) -> Callable[[CommandHandler], click.Command]:
    """Return a decorator that registers a handler as the command `name` and adds `--json`.

    The handler returns a `CommandOutput`. A `TsaError` becomes an error message and a non-zero exit
    status.
    """

    def decorator(handler: CommandHandler) -> click.Command:
        @wraps(handler)
        def wrapper(as_json: bool, **kwargs: Any) -> None:
            try:
                output = handler(**kwargs)
            except TsaError as error:
                raise click.ClickException(replace_control_characters(str(error))) from error
            click.echo(to_json(output.data) if as_json else replace_control_characters(output.text))
            if output.failure:
                raise click.ClickException(replace_control_characters(output.failure))

        command = tsa.command(name)(wrapper)
        command.params.append(
            click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON object.")
        )
        return command

    return decorator


def pass_project(handler: CommandHandler) -> CommandHandler:
    """Add the PROJECT argument, and pass the opened project to `handler` as `project`."""

    @wraps(handler)
    def wrapper(project: Path, **kwargs: Any) -> CommandOutput:
        with Project(project, track_changes=False) as open_project:
            return handler(project=open_project, **kwargs)

    return click.argument("project", type=PATH_TYPE)(wrapper)


task_option = click.option("--task", default=SENTIMENT, show_default=True, help="The task's name.")

_FILTER_OPTIONS = (
    click.option("--search", default="", help='Tweets with all these words, or a "phrase".'),
    click.option("--label", help="Tweets whose settled or ruled label is this."),
    click.option("--standing", type=click.Choice([status.value for status in Standing])),
    click.option("--predicted", help="Tweets with this predicted label."),
    click.option("--veracity", help="Tweets with this predicted veracity, regardless of --task."),
    click.option(
        "--min-confidence", type=float, help="Minimum prediction confidence, from 0 to 1."
    ),
    click.option(
        "--lexicon",
        type=click.Choice(list(LEXICON_TITLES)),
        default="vader",
        help="The lexicon for --reading, --min-score and --max-score.",
    ),
    click.option("--reading", help="Tweets whose lexicon score maps to this label."),
    click.option("--min-score", type=float, help="Minimum lexicon score, from -1 to 1."),
    click.option("--max-score", type=float, help="Maximum lexicon score, from -1 to 1."),
    click.option("--author", help="Tweets by this author."),
    click.option("--since", metavar="DATE", help="Tweets posted on or after this date."),
    click.option("--until", metavar="DATE", help="Tweets posted on or before this date."),
    click.option("--batch", type=int, help="Tweets from the import with this number."),
    click.option(
        "--excluded/--not-excluded", default=None, help="Only excluded or only included tweets."
    ),
    click.option(
        "--tweet", "ids", metavar="ID", multiple=True, help="The tweet with this id. Repeatable."
    ),
)


def add_filter_options(
    handler: CommandHandler,
    add_task_option: Callable[[CommandHandler], CommandHandler] = task_option,
) -> CommandHandler:
    """Add the options of a `TweetFilter` to `handler`, which receives the filter as `where`.

    `add_task_option` is the decorator that adds `--task`.
    """

    @wraps(handler)
    def wrapper(**kwargs: Any) -> CommandOutput:
        conditions = {
            field.name: kwargs.pop(field.name, field.default) for field in fields(TweetFilter)
        }
        conditions["ids"] = conditions["ids"] or None
        return handler(where=TweetFilter(**conditions), **kwargs)

    decorated_handler: CommandHandler = wrapper
    for option in reversed((add_task_option, *_FILTER_OPTIONS)):
        decorated_handler = option(decorated_handler)
    return decorated_handler
