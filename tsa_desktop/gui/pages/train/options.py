"""Training options: the method and its settings, the label source, the model name and the seed."""

from collections.abc import Mapping, Sequence
from typing import Any

from PySide6.QtWidgets import QCheckBox, QLineEdit

from tsa_desktop.domain.comparisons import ABLATION_METHOD
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.gold import GoldSet
from tsa_desktop.domain.methods import METHODS, describe_missing_libraries
from tsa_desktop.domain.models import (
    LEXICON_LABEL_SOURCES,
    format_label_source,
    has_sentiment_starter,
)
from tsa_desktop.domain.tasks import Task
from tsa_desktop.gui.pages.train.settings import SettingsForm
from tsa_desktop.gui.widgets.controls import (
    ComboBox,
    create_button,
    create_label,
    create_seed_spin_box,
    set_text_or_hide,
)
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Card,
    create_column,
    create_form,
    create_panel,
    create_row,
)
from tsa_desktop.gui.workspace import Workspace


def list_label_sources(
    task: Task, gold_sets: Sequence[GoldSet], machine_label_counts: Mapping[str, int]
) -> list[tuple[dict[str, str], str]]:
    """Return `(keyword arguments, title)` for each source of training labels for `task`.

    The sources are the settled labels, `gold_sets` (newest first), the programs in
    `machine_label_counts` and, for a sentiment task, the lexicons.
    """
    options: list[tuple[dict[str, str], str]] = [({}, "Current settled labels")]
    for gold_set in reversed(gold_sets):
        title = f"Gold set {gold_set.name} ({format_count(gold_set.size, 'label')})"
        options.append(({"gold": gold_set.name}, title))
    for source, count in machine_label_counts.items():
        options.append(
            ({"labels": source}, f"The program {source} ({format_count(count, 'label')})")
        )
    if has_sentiment_starter(task):
        for source in LEXICON_LABEL_SOURCES:
            if source not in machine_label_counts:
                options.append(({"labels": source}, f"The lexicon {format_label_source(source)}"))
    return options


class TrainingOptions(Card):
    """Controls for the label source, the method and its settings, the model name and the seed."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.labels_combo = ComboBox("Learn from")
        self.method_combo = ComboBox(
            "Method", ((name, method.title) for name, method in METHODS.items())
        )
        self.name_edit = QLineEdit(placeholderText="Named after the task and the method")
        self.seed_spin = create_seed_spin_box()
        self.refit_checkbox = QCheckBox("After measuring, train again on all labels")
        self.settings_forms: dict[str, SettingsForm] = {}
        self._summary_label = create_label(role="caption", wrap=True)
        self.missing_libraries_label = create_label("", "error", wrap=True)
        self.ablation_button = create_button("Run the ablation")
        self.ablation_button.setToolTip(
            "Compares nine models: with X1 alone, then one more group each."
        )
        general_form = create_form(
            ("Learn from", self.labels_combo),
            ("Method", self.method_combo),
            ("Name", self.name_edit),
            ("Seed", self.seed_spin),
        )
        self._settings_layout = create_column(spacing=0)
        panels = (
            (create_panel(create_column(layout, STRETCH, spacing=0)), 1)
            for layout in (general_form, self._settings_layout)
        )
        self.body_layout.addLayout(create_row(*panels, spacing=28))
        summary_panel = create_panel(create_row((self._summary_label, 1), self.ablation_button))
        self.body_layout.addLayout(
            create_row((self.refit_checkbox, 1), (summary_panel, 1), spacing=28)
        )
        self.body_layout.addWidget(self.missing_libraries_label)
        self.method_combo.currentIndexChanged.connect(self._on_method_changed)
        self._on_method_changed()

    def set_label_sources(
        self, gold_sets: Sequence[GoldSet], machine_label_counts: Mapping[str, int]
    ) -> None:
        """List the label sources, including `gold_sets` and those in `machine_label_counts`."""
        self.labels_combo.set_options(
            list_label_sources(self._workspace.task, gold_sets, machine_label_counts)
        )

    def get_review_options(self) -> dict[str, Any]:
        """Return keyword arguments for `Project.learning_curve` and `Project.second_look`.

        Both analyse human labels, so a machine label source is omitted.
        """
        gold_set_name = (self.labels_combo.value() or {}).get("gold")
        return {
            "method": self.method_combo.value(),
            "gold": gold_set_name,
            "seed": self.seed_spin.value(),
        }

    def get_training_options(self) -> dict[str, Any]:
        """Return keyword arguments for `Project.train`, without `task`."""
        return (
            self.get_review_options()
            | (self.labels_combo.value() or {})
            | self.settings_forms[self.method_combo.value()].get_settings()
            | {"name": self.name_edit.text(), "refit": self.refit_checkbox.isChecked()}
        )

    def get_ablation_options(self) -> dict[str, Any]:
        """Return keyword arguments for `Project.ablate`, without `task`."""
        options = self.get_training_options()
        options["seeds"] = (options["seed"],)
        excluded_names = ("method", "groups", "name", "refit", "seed")
        return {name: value for name, value in options.items() if name not in excluded_names}

    def _on_method_changed(self) -> None:
        method = self.method_combo.value()
        self.ablation_button.setVisible(method == ABLATION_METHOD)
        set_text_or_hide(self.missing_libraries_label, describe_missing_libraries(method))
        self._summary_label.setText(METHODS[method].summary)
        if method not in self.settings_forms:
            self.settings_forms[method] = SettingsForm(self._workspace, method)
            self._settings_layout.addWidget(self.settings_forms[method])
        for name, settings_form in self.settings_forms.items():
            settings_form.setVisible(name == method)
