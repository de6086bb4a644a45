"""Dialogs that set up a comparison: its methods, label source and train/test split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QWidget

from tsa_desktop.domain.comparisons import (
    DEFAULT_COMPARISON_METHODS,
    MAX_FOLDS,
    MAX_SEEDS,
    SPLIT_SETTINGS,
    SPLIT_TITLES,
    MethodConfig,
    Split,
    parse_method_config,
)
from tsa_desktop.domain.errors import InvalidArgumentError, MissingDependencyError, TsaError
from tsa_desktop.domain.methods import METHODS, describe_missing_libraries
from tsa_desktop.domain.models import STARTER_SUMMARIES, has_sentiment_starter
from tsa_desktop.domain.settings import SettingValue
from tsa_desktop.domain.tasks import capitalize_first
from tsa_desktop.gui.pages.train.options import list_label_sources
from tsa_desktop.gui.pages.train.settings import SettingsForm
from tsa_desktop.gui.widgets.controls import (
    ComboBox,
    create_icon_button,
    create_label,
    create_seed_spin_box,
    create_spin_box,
    format_tooltip,
)
from tsa_desktop.gui.widgets.dialogs import Dialog, create_path_edit
from tsa_desktop.gui.widgets.layout import STRETCH, CollapsibleSection, create_form, create_row
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project
from tsa_desktop.project.gui_support import count_machine_labels

_GRID_COLUMN_COUNT = 4
TABLE_NAME_FILTER = "Tables (*.csv *.tsv *.xlsx *.jsonl *.parquet);;All files (*)"


@dataclass(frozen=True)
class ComparisonChoices:
    """The label sources and grouping columns that a project offers for a comparison."""

    label_sources: list[tuple[dict[str, str], str]]
    columns: list[str]

    @classmethod
    def from_project(cls, project: Project, task_name: str) -> ComparisonChoices:
        """Read the choices for the task `task_name` from `project`."""
        gold_sets = [
            gold_set for gold_set in project.gold_sets() if gold_set.task.name == task_name
        ]
        fields = (name for batch in project.batches() for name in batch.fields)
        return cls(
            list_label_sources(
                project.task(task_name), gold_sets, count_machine_labels(project, task_name)
            ),
            list(dict.fromkeys((*fields, "author", "day", "month"))),
        )


class MethodSelector(QWidget):
    """A grid with a checkbox and a settings button for each method."""

    def __init__(self, workspace: Workspace, checked_methods: Sequence[str]) -> None:
        super().__init__()
        self._workspace = workspace
        self._settings: dict[str, dict[str, SettingValue]] = {}
        titles = {name: (method.title, method.summary) for name, method in METHODS.items()}
        if has_sentiment_starter(workspace.task):
            titles |= {
                name: (capitalize_first(name), summary)
                for name, summary in STARTER_SUMMARIES.items()
            }
        self.checkboxes = {name: QCheckBox(title) for name, (title, _) in titles.items()}
        self.settings_buttons = {}
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(18)
        grid.setVerticalSpacing(2)
        for index, (name, checkbox) in enumerate(self.checkboxes.items()):
            checkbox.setChecked(name in checked_methods)
            checkbox.setToolTip(format_tooltip(titles[name][1]))
            cell_layout = create_row(checkbox, STRETCH, spacing=0)
            if name in METHODS:
                settings_button = create_icon_button(
                    f"Settings of {checkbox.text()}",
                    "tune-variant",
                    partial(self._edit_settings, name),
                )
                cell_layout.insertWidget(1, settings_button)
                self.settings_buttons[name] = settings_button
            grid.addLayout(cell_layout, *divmod(index, _GRID_COLUMN_COUNT))

    def get_method_configs(self) -> list[MethodConfig]:
        """Return the checked methods with their settings.

        Raises `InvalidArgumentError` if none is checked, and `MissingDependencyError` if one needs
        a library that is not installed.
        """
        checked_methods = [
            name for name, checkbox in self.checkboxes.items() if checkbox.isChecked()
        ]
        if not checked_methods:
            raise InvalidArgumentError("Tick at least one method.")
        if missing_message := next(
            filter(None, map(describe_missing_libraries, checked_methods)), ""
        ):
            raise MissingDependencyError(missing_message)
        return [parse_method_config(name, self._settings.get(name)) for name in checked_methods]

    def _edit_settings(self, method: str) -> None:
        settings_form = SettingsForm(self._workspace, method)
        method_spec = METHODS[method]
        settings_form.set_settings(self._settings.get(method, {}))

        def apply_settings() -> None:
            self._settings[method] = settings_form.get_settings()
            is_changed = parse_method_config(method, settings_form.get_settings()).name != method
            self.checkboxes[method].setText(
                method_spec.title + (" (changed)" if is_changed else "")
            )
            self.checkboxes[method].setChecked(True)

        dialog = Dialog(
            self,
            method_spec.title,
            create_label(method_spec.summary, "muted", wrap=True),
            settings_form,
        )
        dialog.body_layout.addStretch()
        dialog.accepted.connect(apply_settings)
        dialog.open()


class AddMethodsDialog(Dialog):
    """Adds methods to an existing comparison, by passing a job to `start_job`."""

    def __init__(
        self, workspace: Workspace, comparison_name: str, start_job: Callable[..., object]
    ) -> None:
        method_selector = MethodSelector(workspace, ())
        description = "They run on the same folds. A method may be added again with other settings."
        widgets = create_label(description, "muted", wrap=True), method_selector
        super().__init__(
            workspace.window, f"Add methods to {comparison_name}", *widgets, ok_text="Add"
        )
        self.method_selector = method_selector
        self._comparison_name = comparison_name
        self._start_job = start_job

    def submit(self) -> None:
        try:
            method_configs = self.method_selector.get_method_configs()
        except TsaError as error:
            self.set_error(str(error))
            return
        self._start_job(
            partial(Project.extend_comparison, methods=method_configs, name=self._comparison_name)
        )
        self.accept()


class NewComparisonDialog(Dialog):
    """Sets up a new comparison, and passes its job to `start_job`.

    The dialog is hidden, not closed, while the job runs, so that an error can reopen it with its
    values intact.
    """

    def __init__(
        self, workspace: Workspace, choices: ComparisonChoices, start_job: Callable[..., object]
    ) -> None:
        super().__init__(workspace.window, "Compare methods", ok_text="Compare")
        self._task_name = workspace.task.name
        self._start_job = start_job
        self.method_selector = MethodSelector(workspace, DEFAULT_COMPARISON_METHODS)
        self.labels_combo = ComboBox("Labels", choices.label_sources)
        self.split_combo = ComboBox("Split", SPLIT_TITLES.items())
        self.folds_spin = create_spin_box("Folds", 2, MAX_FOLDS, 5)
        self.test_percent_spin = create_spin_box("Test part", 1, 99, 20)
        self.test_percent_spin.setSuffix("%")
        self.date_edit = QLineEdit(
            placeholderText="For example 2021-03-31. Default: the latest tweets"
        )
        self.column_combo = ComboBox("Column", ((name, name) for name in choices.columns))
        self.file_edit = create_path_edit("A labelled file to test on", TABLE_NAME_FILTER)
        self.label_column_edit = QLineEdit(placeholderText="Detected automatically")
        self.seed_count_spin = create_spin_box("Seeds", 1, MAX_SEEDS, 1)
        self.seed_spin = create_seed_spin_box("First seed")
        self.name_edit = QLineEdit()
        self.seed_spin.setMaximum(10**9)
        self._form = create_form(
            ("Labels", self.labels_combo),
            ("Split", self.split_combo),
            ("Folds", self.folds_spin),
            ("Test from", self.date_edit),
            ("Test part", self.test_percent_spin),
            ("Column", self.column_combo),
            ("File", self.file_edit),
            ("Label column", self.label_column_edit),
        )
        description = "The lexicons and the most frequent label are always included as baselines."
        advanced_section = CollapsibleSection(
            create_form(
                ("Name", self.name_edit),
                ("Seeds", self.seed_count_spin),
                ("First seed", self.seed_spin),
            )
        )
        self.body_layout.addWidget(create_label(description, "muted", wrap=True))
        self.body_layout.addWidget(self.method_selector)
        self.body_layout.addLayout(self._form)
        self.body_layout.addWidget(advanced_section)
        self.body_layout.addStretch()
        self.split_combo.currentIndexChanged.connect(self._update_split_rows)
        self._update_split_rows()

    def _get_split_widgets(self) -> dict[str, Any]:
        column_widget = (
            self.label_column_edit if self.split_combo.value() == "file" else self.column_combo
        )
        widgets = {
            "folds": self.folds_spin,
            "share": self.test_percent_spin,
            "date": self.date_edit,
            "file": self.file_edit,
        }
        setting_names = SPLIT_SETTINGS[self.split_combo.value()]
        return {
            name: widget
            for name, widget in (widgets | {"column": column_widget}).items()
            if name in setting_names
        }

    def _update_split_rows(self) -> None:
        visible_widgets = self._get_split_widgets().values()
        for widget in (
            self.folds_spin,
            self.test_percent_spin,
            self.date_edit,
            self.file_edit,
            self.column_combo,
            self.label_column_edit,
        ):
            self._form.setRowVisible(widget, widget in visible_widgets)

    def submit(self) -> None:
        split_settings: dict[str, Any] = {
            name: widget.text().strip() if isinstance(widget, QLineEdit) else widget.value()
            for name, widget in self._get_split_widgets().items()
        }
        if "share" in split_settings:
            split_settings["share"] /= 100
        try:
            methods = self.method_selector.get_method_configs()
            split = Split(self.split_combo.value(), **split_settings)
        except TsaError as error:
            self.set_error(str(error))
            return
        seeds = range(self.seed_spin.value(), self.seed_spin.value() + self.seed_count_spin.value())
        options = {
            "split": split,
            "seeds": seeds,
            "name": self.name_edit.text(),
            **self.labels_combo.value(),
        }
        self._start_job(
            partial(Project.compare, methods=methods, task=self._task_name, **options), self
        )
        self.hide()

    def reopen_with_error(self, message: str) -> None:
        """Reopen the dialog and show the error `message`."""
        self.set_error(message)
        self.open()
