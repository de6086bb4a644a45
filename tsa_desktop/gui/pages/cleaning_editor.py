"""An editor for text cleaning options, with a before-and-after preview."""

from dataclasses import fields
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from tsa_desktop.domain.cleaning import CleanedText, Cleaning
from tsa_desktop.gui.widgets.controls import ComboBox, create_label
from tsa_desktop.gui.widgets.layout import create_column
from tsa_desktop.gui.widgets.table import Cell, Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_DEFAULT_COLUMN_COUNT = 5


class CleaningEditor(QWidget):
    """Edits cleaning options and emits `changed` on each edit. It previews only while visible."""

    changed = Signal()

    def __init__(self, workspace: Workspace, column_count: int = _DEFAULT_COLUMN_COUNT) -> None:
        super().__init__()
        self._workspace = workspace
        self.step_combos: dict[str, ComboBox] = {}
        grid = QGridLayout()
        grid.setSpacing(10)
        for index, step in enumerate(fields(Cleaning)):
            title = step.metadata["title"]
            combo = self.step_combos[step.name] = ComboBox(title, step.metadata["choices"].items())
            combo.setSizeAdjustPolicy(
                ComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
            combo.currentIndexChanged.connect(self._on_option_changed)
            cell_layout = create_column(create_label(title, "caption"), combo, spacing=3)
            grid.addLayout(cell_layout, *divmod(index, column_count))
            grid.setColumnStretch(index % column_count, 1)
        self.text_edit = QLineEdit(placeholderText="Try a text of your own")
        self.text_edit.setAccessibleName("Text to clean")
        self.text_edit.textChanged.connect(self._request_preview)
        self.preview_table = Table(
            "Before and after", ["", "Preview"], stretch_column=1, fit_rows=True
        )
        self.setLayout(create_column(grid, self.text_edit, self.preview_table, spacing=12))
        self.set_value(Cleaning())

    def value(self) -> Cleaning:
        """Return the selected cleaning options."""
        return Cleaning(**{name: combo.value() for name, combo in self.step_combos.items()})

    def set_value(self, cleaning: Cleaning) -> None:
        """Show `cleaning` and update the preview, without emitting `changed`."""
        for name, combo in self.step_combos.items():
            combo.blockSignals(True)
            combo.set_value(getattr(cleaning, name))
            combo.blockSignals(False)
        self._request_preview()

    def showEvent(self, event: QShowEvent) -> None:
        self._request_preview()

    def _on_option_changed(self) -> None:
        self._request_preview()
        self.changed.emit()

    def _request_preview(self) -> None:
        if self.isVisible():
            texts = [self.text_edit.text()] if self.text_edit.text().strip() else None
            load_preview = partial(
                Project.preview_cleaning, cleaning=self.value(), texts=texts, count=4
            )
            self._workspace.submit_preview(load_preview, self._show_preview)

    def _show_preview(self, examples: tuple[CleanedText, ...]) -> None:
        rows: list[tuple[Cell, Cell]] = []
        for example in examples:
            rows.append((Cell("Before", muted=True), Cell(example.text, muted=True)))
            rows.append((Cell("After"), Cell(" · ".join(example.tokens))))
        self.preview_table.set_rows(rows)
