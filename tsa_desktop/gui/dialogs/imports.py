"""The import dialog: file preview, column mapping, and options that cannot be detected."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtWidgets import QWidget

from tsa_desktop.domain.formatting import format_cell, format_count
from tsa_desktop.domain.imports import (
    ALL_SHEETS,
    IMPORT_SUFFIXES,
    AmbiguousId,
    DateOrder,
    ImportPreview,
)
from tsa_desktop.gui.dialogs.import_history import show_import_summary
from tsa_desktop.gui.dialogs.import_labels import LabelMappingPanel
from tsa_desktop.gui.widgets.controls import ComboBox, create_label
from tsa_desktop.gui.widgets.dialogs import Dialog, build_name_filter, prompt_open_paths
from tsa_desktop.gui.widgets.layout import (
    CollapsibleSection,
    create_column,
    create_panel,
    create_row,
)
from tsa_desktop.gui.widgets.reflow import ReflowGrid
from tsa_desktop.gui.widgets.table import Cell, Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project
from tsa_desktop.text.dates import normalize_date

_IMPORT_NAME_FILTER = build_name_filter("Tweets", IMPORT_SUFFIXES)
_COLUMN_ROLES = ("text", "id", "date", "author")
_MAX_PREVIEW_COLUMNS = 40
_ENCODING_OPTIONS = (
    ("utf-8", "UTF-8"),
    ("utf-16-le", "UTF-16"),
    ("cp1252", "Western (Windows)"),
    ("mac-roman", "Western (Mac)"),
    ("cp1250", "Central European"),
    ("cp1251", "Cyrillic"),
    ("cp1253", "Greek"),
    ("cp1254", "Turkish"),
    ("cp1255", "Hebrew"),
    ("cp1256", "Arabic"),
    ("cp1257", "Baltic"),
    ("cp874", "Thai"),
    ("cp1258", "Vietnamese"),
    ("cp932", "Japanese"),
    ("gb18030", "Chinese, simplified"),
    ("big5", "Chinese, traditional"),
    ("cp949", "Korean"),
)
_SEPARATOR_OPTIONS = (
    (",", "Comma"),
    (";", "Semicolon"),
    ("tab", "Tab"),
    ("|", "Bar"),
    ("none", "None"),
)
_AUTOMATIC_OPTION = (None, "Automatic")
_DATE_ORDER_TITLES = {order: f"{order.capitalize()} first" for order in DateOrder}


def show_import_dialog(workspace: Workspace, paths: Sequence[Path] | None = None) -> None:
    """Open the import dialog for `paths`. Prompt for files if none are given."""
    if paths := list(
        paths or prompt_open_paths(workspace.window, "Import tweets", _IMPORT_NAME_FILTER)
    ):
        ImportDialog(workspace, paths).open()


class ImportDialog(Dialog):
    """Previews files, collects the import options, and starts the import job."""

    def __init__(self, workspace: Workspace, paths: list[Path]) -> None:
        name = paths[0].name if len(paths) == 1 else format_count(len(paths), "file")
        super().__init__(workspace.window, f"Import {name}", ok_text="Import")
        self._workspace, self._paths = workspace, paths
        self._preview: ImportPreview | None = None
        self._column_overrides: dict[str, str] = {}
        self.column_combos = {role: ComboBox(role.capitalize()) for role in _COLUMN_ROLES}
        self.sheet_combo = ComboBox("Sheet")
        self.encoding_combo = ComboBox("Encoding", [_AUTOMATIC_OPTION, *_ENCODING_OPTIONS])
        self.separator_combo = ComboBox("Separator", [_AUTOMATIC_OPTION, *_SEPARATOR_OPTIONS])
        self.header_combo = ComboBox(
            "First row", [_AUTOMATIC_OPTION, (True, "Column names"), (False, "A tweet")]
        )
        self.date_order_combo = ComboBox("Dates", [_AUTOMATIC_OPTION, *_DATE_ORDER_TITLES.items()])
        self.ambiguous_date_combo = ComboBox("What the date means")
        self.table = Table("First rows", stretch_column=-1, selectable=False)
        self.status_label = create_label("Reading…", "muted")
        self.label_panel = LabelMappingPanel(workspace)
        self._date_question_label = create_label(wrap=True)
        self._date_panel = create_panel(
            create_row((self._date_question_label, 1), self.ambiguous_date_combo)
        )
        self.batch_combo = ComboBox("Import that the ids refer to")
        self._batch_question_label = create_label(wrap=True)
        self._batch_panel = create_panel(
            create_column(
                self._batch_question_label, _limit_combo_width(self.batch_combo), spacing=4
            )
        )
        self._sheet_panel = _create_captioned_combo(self.sheet_combo)
        advanced_combos = (
            self.encoding_combo,
            self.separator_combo,
            self.header_combo,
            self.date_order_combo,
        )
        columns_row = create_row(
            (self._sheet_panel, 1),
            (_create_combo_grid(self.column_combos.values()), len(_COLUMN_ROLES)),
        )
        columns_row.setAlignment(self._sheet_panel, Qt.AlignmentFlag.AlignTop)
        left_layout = create_column(
            columns_row,
            (self.table, 1),
            self._date_panel,
            self._batch_panel,
            CollapsibleSection(create_row(_create_combo_grid(advanced_combos))),
            spacing=10,
        )
        self.body_layout.addLayout(create_row((left_layout, 1), self.label_panel, spacing=18))
        self.button_layout.insertWidget(0, self.status_label)
        for widget in (self._date_panel, self._batch_panel, self._sheet_panel):
            widget.hide()
        for role, combo in self.column_combos.items():
            combo.currentIndexChanged.connect(partial(self._on_column_changed, role))
        for combo in (
            self.sheet_combo,
            self.encoding_combo,
            self.separator_combo,
            self.header_combo,
        ):
            combo.currentIndexChanged.connect(self._on_format_changed)
        self.date_order_combo.currentIndexChanged.connect(self._request_preview)
        self.label_panel.changed.connect(self._request_preview)
        preferred_size = QSize(
            self.fontMetrics().averageCharWidth() * 160, self.fontMetrics().height() * 36
        )
        self.resize(preferred_size)
        self.cancel_button.setFocus()
        self._request_preview()

    def _get_options(self) -> dict[str, Any]:
        return {
            **self._column_overrides,
            **self.label_panel.get_preview_options(),
            "sheet": self.sheet_combo.value() if self.sheet_combo.count() > 1 else None,
            "encoding": self.encoding_combo.value(),
            "separator": self.separator_combo.value(),
            "header": self.header_combo.value(),
            "batch": self.batch_combo.value(),
            **_get_date_options(self.date_order_combo.value() or self.ambiguous_date_combo.value()),
        }

    def _on_column_changed(self, role: str, _: int) -> None:
        self._column_overrides[role] = self.column_combos[role].value()
        self._request_preview()

    def _on_format_changed(self) -> None:
        """Reset the column mapping and reload the preview, since the columns may have changed."""
        self._column_overrides.clear()
        self.label_panel.reset_columns()
        self._request_preview()

    def _request_preview(self) -> None:
        self.ok_button.setEnabled(False)
        self.status_label.setText("Reading…")
        options = {
            **self._get_options(),
            **_get_date_options(self.date_order_combo.value()),
            "batch": None,
        }
        load_preview = partial(Project.preview_import, paths=self._paths, **options)
        self._workspace.submit_preview(load_preview, self._show_preview, on_error=self.set_error)

    def _show_preview(self, preview: ImportPreview) -> None:
        self._preview = preview
        sheet_options = [(name, name) for name in preview.sheets] if len(preview.sheets) > 1 else []
        self._populate_combo(
            self.sheet_combo, [*sheet_options, (ALL_SHEETS, "All sheets")], preview.sheet
        )
        self._sheet_panel.setVisible(bool(sheet_options))
        for role, combo in self.column_combos.items():
            empty_option = ("", "Choose…" if role == "text" else "None")
            column_options = [empty_option, *((name, name) for name in preview.header)]
            self._populate_combo(combo, column_options, getattr(preview.columns, role))
        self._populate_table(preview)
        self._update_date_question(preview.unclear_date, preview.date_orders)
        self._update_batch_question(preview.ambiguous_id)
        self.set_error(preview.obstacle or "")
        status_text = (
            f"The first of {len(preview.files):,} files is shown." if len(preview.files) > 1 else ""
        )
        self.status_label.setText(status_text)
        self.ok_button.setEnabled(preview.obstacle is None)
        if self.focusWidget() in (None, self.cancel_button):
            self.ok_button.setFocus()
        self.label_panel.set_preview(preview)

    def _populate_combo(
        self, combo: ComboBox, options: list[tuple[str, str]], value: str | None
    ) -> None:
        combo.set_options(options)
        with QSignalBlocker(combo):
            combo.set_value(value)

    def _populate_table(self, preview: ImportPreview) -> None:
        """Show the mapped columns first, then the others, which are imported as fields, muted."""
        columns = preview.columns
        mapped_columns = (
            columns.text,
            *columns.labels,
            columns.annotator,
            columns.id,
            columns.date,
            columns.author,
        )
        names = [
            name
            for name in dict.fromkeys((*mapped_columns, *preview.header))
            if name in preview.header
        ]
        column_indices = {
            name: preview.header.index(name) for name in names[:_MAX_PREVIEW_COLUMNS] if name
        }
        self.table.set_rows(
            [
                [
                    Cell(cells[index], muted=name not in mapped_columns)
                    for name, index in column_indices.items()
                ]
                for cells in preview.rows
            ],
            [f"<{name}" for name in column_indices],
        )
        if columns.text:
            self.table.setColumnWidth(0, self.fontMetrics().averageCharWidth() * 52)
        self.table.horizontalHeader().setStretchLastSection(True)

    def _update_date_question(self, example: str | None, orders: Sequence[DateOrder]) -> None:
        self._date_panel.setVisible(example is not None)
        if example is None:
            self.ambiguous_date_combo.set_options([])
            return
        self._date_question_label.setText(
            f"Dates such as {example} can be read in more than one way."
        )
        options: list[tuple[DateOrder | None, str]] = [(None, "Choose…")]
        for order in orders:
            title = _DATE_ORDER_TITLES[order]
            parsed_date = normalize_date(example, partial(DateOrder, order))
            options.append((order, f"{title}: {parsed_date[:10]}" if parsed_date else title))
        self.ambiguous_date_combo.set_options(options)

    def _update_batch_question(self, ambiguous_id: AmbiguousId | None) -> None:
        self._batch_panel.setVisible(ambiguous_id is not None)
        if ambiguous_id is None:
            self.batch_combo.set_options([])
            return
        self._batch_question_label.setText(
            f'The id "{ambiguous_id.id[:40]}" has been used for several tweets. '
            "Which import are these labels for?"
        )
        titles = {
            candidate.batch: f"{candidate.batch_name}: {format_cell(candidate.text[:80])}"
            for candidate in ambiguous_id.candidates
            if candidate.batch
        }
        self.batch_combo.set_options([(None, "Choose…"), *titles.items()])

    def submit(self) -> None:
        if self._preview is None:
            return
        if self._preview.unclear_date and self.ambiguous_date_combo.value() is None:
            orders = " or the ".join(self._preview.date_orders)
            self.set_error(f"Choose whether the dates have the {orders} first.")
            self.ambiguous_date_combo.setFocus()
        elif self._preview.ambiguous_id and self.batch_combo.value() is None:
            self.set_error("Choose the import that these labels are for.")
            self.batch_combo.setFocus()
        elif error_message := self.label_panel.validate_inputs():
            self.set_error(error_message)
        else:
            options = {**self._get_options(), **self.label_panel.get_import_options()}
            import_files = partial(Project.import_files, paths=self._paths, **options)
            on_success = partial(show_import_summary, self._workspace, task_name=options["task"])
            self._workspace.submit_job("Importing", import_files, on_success, exclusive=True)
            self.accept()


def _get_date_options(order: DateOrder | None) -> dict[str, Any]:
    day_first = {DateOrder.DAY: True, DateOrder.MONTH: False}.get(order) if order else None
    return {"day_first": day_first, "year_first": order is DateOrder.YEAR}


def _limit_combo_width(combo: ComboBox) -> ComboBox:
    """Stop `combo` from sizing to its items, since a column name can be a whole survey question."""
    combo.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    combo.setMinimumContentsLength(6)
    return combo


def _create_captioned_combo(combo: ComboBox) -> QWidget:
    """Return a panel that shows `combo` below its name."""
    caption_label = create_label(combo.accessibleName(), "muted")
    return create_panel(create_column(caption_label, _limit_combo_width(combo), spacing=4))


def _create_combo_grid(combos: Iterable[ComboBox]) -> ReflowGrid:
    """Return a row of `combos` with their captions, which wraps if the dialog is narrow."""
    panels = [_create_captioned_combo(combo) for combo in combos]
    return ReflowGrid(panels, spacing=10, max_columns=len(panels))
