"""The Tasks tab, and the dialogs that edit a task's labels and guidelines."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox, QColorDialog, QLineEdit, QPlainTextEdit, QWidget

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.tasks import (
    MAX_LABELS,
    MIN_LABELS,
    Guidelines,
    Label,
    Task,
    build_task,
    capitalize_first,
)
from tsa_desktop.gui import theme
from tsa_desktop.gui.pages.base import Page
from tsa_desktop.gui.widgets.controls import (
    ComboBox,
    ElidedLabel,
    create_button,
    create_icon_button,
    create_label,
    format_local_time,
)
from tsa_desktop.gui.widgets.dialogs import Dialog, confirm_action
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Card,
    create_column,
    create_form,
    create_row,
    create_scroll_area,
)
from tsa_desktop.gui.widgets.table import Cell, Table, build_label_cell
from tsa_desktop.gui.widgets.text_panes import MarkdownView
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project
from tsa_desktop.project.gui_support import get_merged_labels, is_task_in_use


class LabelEditorRow(QWidget):
    """A row that edits one label's colour, name and shortcut key."""

    def __init__(self, original_label: Label) -> None:
        super().__init__()
        self.original_label = original_label
        self.colour = original_label.colour
        self.has_custom_colour = False
        self.colour_button = create_icon_button("Colour", "circle")
        self.colour_button.clicked.connect(self._open_colour_dialog)
        self.name_edit = QLineEdit(original_label.name, placeholderText="Label")
        self.key_edit = QLineEdit(original_label.key.upper(), maxLength=1)
        self.name_edit.setAccessibleName("Label")
        self.key_edit.setAccessibleName("Key")
        self.key_edit.setFixedWidth(self.fontMetrics().height() * 2)
        self.move_up_button = create_icon_button("Move up", "arrow-up")
        self.remove_button = create_icon_button("Remove", "close")
        key_row = create_row(
            create_label("Key", "muted"), self.key_edit, spacing=6, margins=(8, 0, 4, 0)
        )
        self.setLayout(
            create_row(
                self.colour_button,
                (self.name_edit, 1),
                key_row,
                self.move_up_button,
                self.remove_button,
                spacing=2,
            )
        )
        self.set_colour(original_label.colour)

    def set_colour(self, colour: str) -> None:
        """Set the label's colour and update the colour button's icon."""
        self.colour = colour
        self.colour_button.setIcon(theme.get_icon("circle", colour))

    def get_label(self) -> Label:
        """Return the label with the edited name, key and colour."""
        return replace(
            self.original_label,
            name=self.name_edit.text(),
            key=self.key_edit.text(),
            colour=self.colour,
        )

    def _open_colour_dialog(self) -> None:
        dialog = QColorDialog(QColor(self.colour), self)
        dialog.colorSelected.connect(self._on_colour_selected)
        dialog.open()

    def _on_colour_selected(self, colour: QColor) -> None:
        self.has_custom_colour = True
        self.set_colour(colour.name())


class TaskDialog(Dialog):
    """Edits the labels of `task`, or creates a task if `task` is None.

    If `in_use` is true, labels that are already stored cannot be removed.
    """

    def __init__(
        self, workspace: Workspace, task: Task | None = None, *, in_use: bool = False
    ) -> None:
        title = f"Labels for {task.name}" if task else "New task"
        super().__init__(workspace.window, title, ok_text="Save" if task else "Create")
        self._workspace = workspace
        self._in_use = in_use
        self._task = task or build_task("", ["", ""])
        self.name_edit = QLineEdit(placeholderText="For example: stance")
        self.ordered_checkbox = QCheckBox("The labels are a scale, lowest first")
        self.ordered_checkbox.setChecked(self._task.ordered)
        self.ordered_checkbox.toggled.connect(self._update_rows)
        self.add_button = create_button("Add a label", self._add_blank_label, icon="plus")
        self.label_rows: list[LabelEditorRow] = []
        self._rows_layout = create_column(spacing=4)
        scroll_area = create_scroll_area(create_column(self._rows_layout, STRETCH))
        scroll_area.setMinimumHeight(self.fontMetrics().height() * 13)
        rename_hint = create_label(
            "A renamed label keeps its votes, and old packets still merge.", "muted"
        )
        self.body_layout.addLayout(
            create_column(
                rename_hint if task else create_form(("Name", self.name_edit)),
                (scroll_area, 1),
                create_row(self.add_button, STRETCH, self.ordered_checkbox),
                spacing=12,
            )
        )
        for task_label in self._task.labels:
            self._append_row(task_label)
        (self.label_rows[0].name_edit if task else self.name_edit).setFocus()

    def _build_task(self) -> Task:
        labels = tuple(label_row.get_label().normalize() for label_row in self.label_rows)
        return replace(self._task, labels=labels, ordered=self.ordered_checkbox.isChecked())

    def _add_blank_label(self) -> None:
        self._append_row(self._build_task().with_label("").labels[-1])
        self.label_rows[-1].name_edit.setFocus()

    def _append_row(self, task_label: Label) -> None:
        label_row = LabelEditorRow(task_label)
        label_row.move_up_button.clicked.connect(lambda: self._move_row_up(label_row))
        label_row.remove_button.clicked.connect(lambda: self._remove_row(label_row))
        self.label_rows.append(label_row)
        self._update_rows()

    def _move_row_up(self, label_row: LabelEditorRow) -> None:
        """Swap `label_row` with the row above it.

        In a new task, the shortcut keys keep their positions. In an existing task, each key moves
        with its label, because annotators have learned it.
        """
        index = self.label_rows.index(label_row)
        if not self._task.id:
            keys = label_row.key_edit.text(), self.label_rows[index - 1].key_edit.text()
            label_row.key_edit.setText(keys[1])
            self.label_rows[index - 1].key_edit.setText(keys[0])
        self.label_rows.insert(index - 1, self.label_rows.pop(index))
        self._update_rows()

    def _remove_row(self, label_row: LabelEditorRow) -> None:
        self.label_rows.remove(label_row)
        label_row.deleteLater()
        self._update_rows()

    def _update_rows(self) -> None:
        """Reorder the rows and update their buttons.

        In a new task, each label gets its default colour unless the user has selected one.
        """
        default_labels = build_task(
            "", [""] * len(self.label_rows), ordered=self.ordered_checkbox.isChecked()
        ).labels
        for index, label_row in enumerate(self.label_rows):
            self._rows_layout.insertWidget(index, label_row)
            label_row.move_up_button.setEnabled(index > 0)
            is_locked = self._in_use and bool(label_row.original_label.id)
            label_row.remove_button.setEnabled(len(self.label_rows) > MIN_LABELS and not is_locked)
            label_row.remove_button.setToolTip(
                "In use: merge it into another instead" if is_locked else "Remove"
            )
            if not (self._task.id or label_row.has_custom_colour):
                label_row.set_colour(default_labels[index].colour)
        self.add_button.setEnabled(len(self.label_rows) < MAX_LABELS)

    def submit(self) -> None:
        task = self._build_task()
        if task.id:
            request = partial(Project.save_task, task=task)
        else:
            request = partial(
                Project.add_task,
                name=self.name_edit.text(),
                labels=task.labels,
                ordered=task.ordered,
            )
        self._workspace.submit_write(request, self._on_saved, on_error=self.set_error)

    def _on_saved(self, task: Task) -> None:
        self._workspace.set_current_task(task.name)
        self.accept()


class TasksTab(Page):
    """Shows and edits the current task's labels and guidelines, and creates or deletes tasks."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._in_use = True
        self._merged_labels: Mapping[str, str] = {}
        self.summary_label = ElidedLabel(role="muted")
        self.new_button = create_button(
            "New task…", lambda: TaskDialog(workspace).open(), role="primary"
        )
        self.delete_button = create_button("Delete this task…", self._confirm_delete)
        self.labels_table = Table("Labels", ["Label", "^Key"], selectable=False)
        self.edit_labels_button = create_button(
            "Edit…", lambda: TaskDialog(workspace, workspace.task, in_use=self._in_use).open()
        )
        self.merge_button = create_button("Merge…", self._open_merge_dialog)
        self.unmerge_button = create_button("Unmerge…", self._open_unmerge_dialog)
        self.version_combo = ComboBox("Version")
        self.guidelines_view = MarkdownView("Guidelines")
        self.version_combo.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        self.version_combo.activated.connect(self._show_selected_version)
        self.edit_guidelines_button = create_button(
            "Edit…", lambda: GuidelinesDialog(workspace).open()
        )
        self.edit_labels_button.setAccessibleName("Edit the labels")
        self.edit_guidelines_button.setAccessibleName("Edit the guidelines")
        label_buttons = self.unmerge_button, self.merge_button, self.edit_labels_button
        labels_card = Card(
            "",
            create_row(create_label("Labels", "heading"), STRETCH, *label_buttons, spacing=6),
            self.labels_table,
        )
        heading_row = create_row(
            create_label("Guidelines", "heading"),
            STRETCH,
            self.version_combo,
            self.edit_guidelines_button,
            spacing=6,
        )
        self.setLayout(
            create_column(
                create_row((self.summary_label, 1), self.delete_button, self.new_button, spacing=8),
                (
                    create_row(
                        (labels_card, 2),
                        (Card("", heading_row, self.guidelines_view), 3),
                        spacing=14,
                    ),
                    1,
                ),
            )
        )
        self.delete_button.hide()
        self.unmerge_button.hide()

    def refresh(self) -> None:
        task = self.workspace.task

        def read_details(
            project: Project,
        ) -> tuple[tuple[Guidelines, ...], Mapping[str, str], bool]:
            name = task.name
            return (
                project.guidelines(name),
                get_merged_labels(project, name),
                is_task_in_use(project, name),
            )

        order_text = "on a scale" if task.ordered else "in no order"
        self.summary_label.setText(
            f"{task.title}: {format_count(len(task.labels), 'label')} {order_text}. "
            "The sidebar switches between tasks."
        )
        self.merge_button.setEnabled(len(task.labels) > MIN_LABELS)
        self.workspace.submit_read(read_details, self._show_details)

    def _show_details(
        self, details: tuple[tuple[Guidelines, ...], Mapping[str, str], bool]
    ) -> None:
        versions, self._merged_labels, self._in_use = details
        rows = [
            (build_label_cell(task_label), task_label.key.upper())
            for task_label in self.workspace.task.labels
        ]
        for source_name, target_name in self._merged_labels.items():
            rows.append(
                (Cell(f"{capitalize_first(source_name)} counts as {target_name}", muted=True), "")
            )
        self.labels_table.set_rows(rows)
        self.version_combo.set_options(
            (version, f"Version {version.version} · {format_local_time(version.written_at)}")
            for version in versions[::-1]
        )
        self.version_combo.setCurrentIndex(0)
        self._show_selected_version()
        self.unmerge_button.setVisible(bool(self._merged_labels))
        self.delete_button.setVisible(not self._in_use)

    def _show_selected_version(self) -> None:
        placeholder = "No guidelines yet. Say what each label means, with examples and hard cases."
        self.guidelines_view.show_markdown(self.version_combo.value().text or placeholder)

    def _open_merge_dialog(self) -> None:
        task = self.workspace.task
        options = [(task_label.name, task_label.title) for task_label in task.labels]
        source_combo = ComboBox("Merge", options)
        target_combo = ComboBox("Into", options)
        target_combo.setCurrentIndex(1)
        text = "Its votes and rulings count for the other label. You can undo this."
        form_layout = create_form(("Merge", source_combo), ("Into", target_combo))
        dialog = Dialog(
            self,
            "Merge two labels",
            create_label(text, "muted", wrap=True),
            form_layout,
            ok_text="Merge",
        )
        dialog.accepted.connect(
            lambda: self._start_recount_job(
                partial(
                    Project.merge_labels,
                    label=source_combo.value(),
                    into=target_combo.value(),
                    task=task.name,
                )
            )
        )
        dialog.open()

    def _open_unmerge_dialog(self) -> None:
        task = self.workspace.task
        label_combo = ComboBox(
            "Label", ((name, capitalize_first(name)) for name in self._merged_labels)
        )
        description_label = create_label(
            "It comes back with the votes that were cast for it.", "muted", wrap=True
        )
        dialog = Dialog(
            self,
            "Unmerge a label",
            description_label,
            create_form(("Label", label_combo)),
            ok_text="Unmerge",
        )
        dialog.accepted.connect(
            lambda: self._start_recount_job(
                partial(Project.unmerge_label, label=label_combo.value(), task=task.name)
            )
        )
        dialog.open()

    def _start_recount_job(self, job: partial[Task]) -> None:
        self.workspace.submit_job("Counting votes", job)

    def _confirm_delete(self) -> None:
        name = self.workspace.task.name
        delete_task = partial(self.workspace.submit_write, partial(Project.delete_task, name=name))
        text = "Its labels and guidelines are also deleted. It has no votes."
        confirm_action(
            self.workspace.window, f'Delete the task "{name}"?', text, "Delete", delete_task
        )


class GuidelinesDialog(Dialog):
    """Edits the current task's guidelines in Markdown, and saves them as a new version."""

    def __init__(self, workspace: Workspace) -> None:
        task = workspace.task
        ok_text = f"Save as version {task.guidelines_version + 1}"
        super().__init__(workspace.window, f"Guidelines for {task.name}", ok_text=ok_text)
        self._workspace = workspace
        self._task = task
        self.text_edit = QPlainTextEdit(task.guidelines)
        self.preview_view = MarkdownView("Preview")
        self.text_edit.setAccessibleName("Guidelines in Markdown")
        self.text_edit.setTabChangesFocus(True)
        self.text_edit.textChanged.connect(self._update_preview)
        description = (
            "Write in Markdown: # starts a heading and - a list item. Every vote records its "
            "version, and packets that are out keep theirs."
        )
        self.body_layout.addWidget(create_label(description, "muted", wrap=True))
        self.body_layout.addLayout(
            create_row((self.text_edit, 1), (self.preview_view, 1), spacing=14), 1
        )
        self.resize(workspace.window.size() * 0.8)
        self.text_edit.setFocus()
        self._update_preview()

    def _is_modified(self) -> bool:
        return self.text_edit.toPlainText().strip() != self._task.guidelines.strip()

    def _update_preview(self) -> None:
        scroll_bar = self.preview_view.verticalScrollBar()
        scroll_position = scroll_bar.value()
        self.preview_view.show_markdown(self.text_edit.toPlainText())
        scroll_bar.setValue(scroll_position)
        self.ok_button.setEnabled(self._is_modified())

    def submit(self) -> None:
        request = partial(
            Project.set_guidelines, text=self.text_edit.toPlainText(), task=self._task.name
        )
        self._workspace.submit_write(request, self._on_saved, on_error=self.set_error)

    def _on_saved(self, task: Task) -> None:
        self.accept()

    def reject(self) -> None:
        """Close the dialog, asking for confirmation first if there are unsaved changes."""
        if self._is_modified():
            discard = partial(self.done, self.DialogCode.Rejected)
            confirm_action(
                self, "Discard your changes?", "They have not been saved.", "Discard", discard
            )
        else:
            super().reject()
