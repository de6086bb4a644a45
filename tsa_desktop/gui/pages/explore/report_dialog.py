"""The dialog that configures and writes the report."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QLineEdit

from tsa_desktop.domain.charts import AUTO_PERIOD, FIELD_PREFIX, TIME_PERIODS, describe_filter
from tsa_desktop.gui.pages.explore.state import ExploreState
from tsa_desktop.gui.widgets.controls import ComboBox, create_label
from tsa_desktop.gui.widgets.dialogs import Dialog, MessageDialog, open_externally, prompt_save_path
from tsa_desktop.gui.widgets.layout import create_form
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

PERIOD_CHOICES = (
    (AUTO_PERIOD, "Suitable periods"),
    *((period, period.title()) for period in TIME_PERIODS),
)


class ReportDialog(Dialog):
    """Collects the report's options, and starts a job that writes it for the current scope."""

    def __init__(self, state: ExploreState) -> None:
        workspace, scope = state.workspace, state.scope
        if filter_description := describe_filter(scope.where):
            scope_text = f"It counts {scope.unit}, under this page's filter: {filter_description}."
        else:
            scope_text = f"It counts {scope.unit}."
        description = (
            "One file with the data's origin, the labels, the models, the charts and a methods "
            f"section. {scope_text}"
        )
        super().__init__(
            workspace.window,
            "Write a report",
            create_label(description, "muted", wrap=True),
            ok_text="Save…",
        )
        self._workspace = workspace
        self._scope = scope
        self.title_edit = QLineEdit(workspace.project.name)
        self.format_combo = ComboBox("Format", [("html", "Web page (HTML)"), ("pdf", "PDF")])
        self.period_combo = ComboBox("Trends by", PERIOD_CHOICES)
        fields = state.list_facets(lambda key: key.startswith(FIELD_PREFIX))
        self.field_combo = ComboBox("Also compare by", [("", "No field"), *fields])
        self.quotes_checkbox = QCheckBox("Quote typical tweets")
        self.mask_names_checkbox = QCheckBox("Mask the names of accounts and annotators")
        self.body_layout.addLayout(
            create_form(
                ("Title", self.title_edit),
                ("Format", self.format_combo),
                ("Trends by", self.period_combo),
                ("Also compare by", self.field_combo),
            )
        )
        self.period_combo.setEnabled(state.overview.dated)
        self.field_combo.setEnabled(bool(fields))
        for checkbox in (self.quotes_checkbox, self.mask_names_checkbox):
            checkbox.setChecked(True)
            self.body_layout.addWidget(checkbox)

    def submit(self) -> None:
        extension = self.format_combo.value()
        workspace = self._workspace
        default_name = f"{workspace.project.path.stem} report.{extension}"
        if path := prompt_save_path(
            self, "Save the report", default_name, f"{extension.upper()} (*.{extension})"
        ):
            job = partial(
                Project.report,
                path=path,
                scope=self._scope,
                title=self.title_edit.text().strip(),
                period=self.period_combo.value(),
                fields=tuple(filter(None, [self.field_combo.value()])),
                names=not self.mask_names_checkbox.isChecked(),
                quotes=self.quotes_checkbox.isChecked(),
            )
            workspace.submit_job("Writing the report", job, partial(_prompt_open_report, workspace))
            self.accept()


def _prompt_open_report(workspace: Workspace, path: Path) -> None:
    message = MessageDialog(workspace.window, "The report is ready", str(path), "Open it", "Close")
    message.accepted.connect(lambda: open_externally(workspace.window, path))
    message.open()
