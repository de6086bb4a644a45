"""The import dialog's panel that selects label columns and maps their values to labels."""

from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QLineEdit, QListWidget, QListWidgetItem

from tsa_desktop.domain.imports import ImportPreview, LabelSpelling
from tsa_desktop.domain.tasks import capitalize_first, normalize_label_name
from tsa_desktop.gui.widgets.controls import (
    ComboBox,
    ElidedLabel,
    create_label,
    format_tooltip,
    get_checked_texts,
)
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Card,
    create_column,
    create_form,
    create_panel,
    create_row,
    create_scroll_area,
)
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.text.label_aliases import NO_VOTE, normalize_spelling, resolve_label_alias

_NEW_TASK = ""
_LABEL_SOURCE_OPTIONS = (
    (None, "Choose…"),
    (False, "People: count as votes"),
    (True, "A program: not votes"),
)
# Fractional, so that a partly visible item shows that the list scrolls.
_MAX_VISIBLE_COLUMN_ITEMS = 2.6


class LabelMappingPanel(Card):
    """Selects the label columns of an import, their annotator, and how values map to labels.

    `changed` is emitted when the preview must be reloaded.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Labels")
        self._workspace = workspace
        self._needs_column_detection = True
        self._annotator_column: str | None = None
        self._spellings: tuple[LabelSpelling, ...] = ()
        self._mapping_key: tuple[object, ...] = ()
        self.mapping_combos: dict[str, ComboBox] = {}
        self.column_list = QListWidget()
        self.column_list.setAccessibleName("Columns with labels")
        self.column_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        task_options = [(task.name, task.title) for task in workspace.tasks]
        self.task_combo = ComboBox("Task", [*task_options, (_NEW_TASK, "A new task…")])
        self.task_combo.set_value(workspace.task.name)
        self.task_name_edit, self.voter_edit = QLineEdit(), QLineEdit()
        self.source_combo = ComboBox("Made by", _LABEL_SOURCE_OPTIONS)
        self.annotator_combo = ComboBox("Annotator")
        self.confirm_checkbox = QCheckBox("I have checked these meanings")
        self._form = create_form(
            ("Task", self.task_combo),
            ("Task name", self.task_name_edit),
            ("Made by", self.source_combo),
            ("Annotator", self.annotator_combo),
            ("Name", self.voter_edit),
        )
        self._form.setVerticalSpacing(6)
        self._mapping_area = create_scroll_area(create_column())
        self._details_panel = create_panel(
            create_column(self._form, (self._mapping_area, 1), self.confirm_checkbox, spacing=10)
        )
        self._hint_label = create_label(
            "Tick the columns that hold labels, if any.", "muted", wrap=True
        )
        self.body_layout.addLayout(
            create_column(
                self._hint_label, (self.column_list, 1), (self._details_panel, 99), spacing=8
            )
        )
        self._details_panel.hide()
        self.setFixedWidth(self.fontMetrics().averageCharWidth() * 54)
        for combo in (self.task_combo, self.annotator_combo):
            combo.setSizeAdjustPolicy(
                ComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
        self.column_list.itemChanged.connect(self._on_column_toggled)
        self.task_combo.currentIndexChanged.connect(self.changed)
        self.task_name_edit.textEdited.connect(self.changed)
        self.annotator_combo.currentIndexChanged.connect(self._on_annotator_changed)

    def get_checked_columns(self) -> tuple[str, ...]:
        """Return the names of the columns that are checked as label columns."""
        return get_checked_texts(self.column_list)

    def get_preview_options(self) -> dict[str, Any]:
        """Return the keyword arguments that both the preview and the import take."""
        task_name = (
            self.task_combo.value()
            or normalize_label_name(self.task_name_edit.text())
            or "new task"
        )
        if self._needs_column_detection:
            return {"task": task_name}
        return {
            "task": task_name,
            "label": self.get_checked_columns(),
            "annotator": self._annotator_column,
        }

    def get_import_options(self) -> dict[str, Any]:
        """Return the keyword arguments that only the import takes."""
        if not self.get_checked_columns():
            return {}
        voter = self.voter_edit.text().strip() if self._form.isRowVisible(self.voter_edit) else ""
        selections = (
            (spelling, self.mapping_combos[spelling.text].value()) for spelling in self._spellings
        )
        return {
            "machine_labels": self.source_combo.value(),
            "voter": voter or None,
            "mapping": {
                spelling.text: selected_label
                for spelling, selected_label in selections
                if selected_label != spelling.label or not spelling.sure
            },
        }

    def validate_inputs(self) -> str | None:
        """Focus the first incomplete input and return its error message, or return None."""
        if not self.get_checked_columns():
            return None
        if self.task_combo.value() == _NEW_TASK and not self.task_name_edit.text().strip():
            self.task_name_edit.setFocus()
            return "Give the new task a name."
        if self.source_combo.value() is None:
            self.source_combo.setFocus()
            return "Choose whether people or a program made the labels."
        for text, combo in self.mapping_combos.items():
            if combo.value() is None:
                combo.setFocus()
                return f'Choose what the label "{text[:80]}" means, or choose another task.'
        if self.confirm_checkbox.isVisibleTo(self) and not self.confirm_checkbox.isChecked():
            self.confirm_checkbox.setFocus()
            return (
                "Numbers and NA mean different things in different files. Check and confirm them."
            )
        return None

    def reset_columns(self) -> None:
        """Discard the column selection, so that the next preview detects label columns again."""
        self._needs_column_detection, self._annotator_column = True, None

    def set_preview(self, preview: ImportPreview) -> None:
        """Update the inputs from `preview`, or emit `changed` if it reveals label columns."""
        if self._needs_column_detection and self._populate_columns(preview):
            self.changed.emit()
            return
        checked_columns = self.get_checked_columns()
        has_task_column = preview.columns.task is not None
        self._details_panel.setVisible(bool(checked_columns))
        self._hint_label.setVisible(not checked_columns)
        list_height = (
            min(self.column_list.count(), _MAX_VISIBLE_COLUMN_ITEMS)
            * self.column_list.sizeHintForRow(0)
            + 4
        )
        self.column_list.setMinimumHeight(int(list_height))
        self.column_list.setMaximumHeight(
            int(list_height) if checked_columns else self.maximumHeight()
        )
        annotator_options = [
            (column_name, f'Named in "{column_name}"') for column_name in preview.header
        ]
        self.annotator_combo.set_options([("", "One person"), *annotator_options])
        with QSignalBlocker(self.annotator_combo):
            self.annotator_combo.set_value(preview.columns.annotator)
        self.voter_edit.setPlaceholderText(preview.voter or "".join(checked_columns[:1]))
        self._form.setRowVisible(self.task_combo, not has_task_column)
        self._form.setRowVisible(
            self.task_name_edit, self.task_combo.value() == _NEW_TASK and not has_task_column
        )
        self._form.setRowVisible(self.annotator_combo, len(checked_columns) == 1)
        self._form.setRowVisible(
            self.voter_edit, len(checked_columns) == 1 and not preview.columns.annotator
        )
        self._populate_mappings(() if has_task_column else preview.spellings)

    def _on_column_toggled(self) -> None:
        self._annotator_column = None
        self.changed.emit()

    def _on_annotator_changed(self) -> None:
        self._annotator_column = self.annotator_combo.value()
        self.changed.emit()

    def _populate_columns(self, preview: ImportPreview) -> bool:
        """List the columns, check the detected label columns, and return whether there are any."""
        detected_columns, likely_columns = preview.columns.labels, preview.likely_labels
        checked_columns = detected_columns or (likely_columns if len(likely_columns) == 1 else ())
        self._needs_column_detection = not preview.header
        self.column_list.blockSignals(True)
        self.column_list.clear()
        mapped_columns = (
            preview.columns.text,
            preview.columns.id,
            preview.columns.date,
            preview.columns.author,
        )
        remaining_columns = sorted(preview.header, key=lambda name: name in mapped_columns)
        for name in dict.fromkeys((*detected_columns, *likely_columns, *remaining_columns)):
            item = QListWidgetItem(name, self.column_list)
            item.setCheckState(
                Qt.CheckState.Checked if name in checked_columns else Qt.CheckState.Unchecked
            )
        self.column_list.blockSignals(False)
        self.source_combo.set_value(False if detected_columns else None)
        if checked_columns:
            column_index = preview.header.index(checked_columns[0])
            values = {normalize_spelling(cells[column_index]) for cells in preview.rows}
            tasks = (self._workspace.task, *self._workspace.tasks)
            best_task = max(
                tasks,
                key=lambda task: sum(bool(resolve_label_alias(value, task)) for value in values),
            )
            with QSignalBlocker(self.task_combo):
                self.task_combo.set_value(best_task.name)
        return bool(checked_columns)

    def _populate_mappings(self, spellings: tuple[LabelSpelling, ...]) -> None:
        task_name = self.get_preview_options()["task"]
        task = next((task for task in self._workspace.tasks if task.name == task_name), None)
        labels = (
            task.label_names
            if task
            else tuple(spelling.label for spelling in spellings if spelling.label)
        )
        if (spellings, labels) == self._mapping_key:
            return
        self._spellings, self._mapping_key, self.mapping_combos = spellings, (spellings, labels), {}
        options = [
            *((label, capitalize_first(label)) for label in labels),
            (NO_VOTE, "No label"),
        ]
        rows = []
        label_indices = {label: index for index, label in enumerate(labels)}
        for spelling in sorted(
            spellings, key=lambda spelling: label_indices.get(spelling.label or "", -1)
        ):
            placeholder_options = [(None, "Choose…")] if spelling.label is None else []
            combo = self.mapping_combos[spelling.text] = ComboBox(
                f"Meaning of {spelling.text}", [*placeholder_options, *options]
            )
            combo.set_value(spelling.label)
            combo.setFixedWidth(self.fontMetrics().averageCharWidth() * 23)
            value_label = ElidedLabel(spelling.text)
            value_label.setToolTip(format_tooltip(spelling.text))
            rows.append(
                create_row((value_label, 1), create_label(f"{spelling.count:,}", "muted"), combo)
            )
        heading = create_label("What the file's labels mean" if rows else "", "strong")
        content = create_panel(create_column(heading, *rows, STRETCH, spacing=5))
        content.setObjectName("scrollContent")
        self._mapping_area.setWidget(content)
        self.confirm_checkbox.setChecked(False)
        self.confirm_checkbox.setVisible(
            any(spelling.label and not spelling.sure for spelling in spellings)
        )
