"""Checked claims: the Fact checks tab, and the panel of the claims most similar to a text."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QUrl
from PySide6.QtWidgets import QLineEdit, QWidget

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.imports import IMPORT_SUFFIXES
from tsa_desktop.domain.tasks import VERACITY_LABELS, capitalize_first
from tsa_desktop.domain.veracity import (
    EVIDENCE_CAUTION,
    CheckedClaim,
    ClaimImportReport,
    ClaimMatch,
    Evidence,
    Stance,
)
from tsa_desktop.gui.pages.stacked_tab import StackedTab
from tsa_desktop.gui.widgets.controls import ComboBox, create_button, create_label
from tsa_desktop.gui.widgets.dialogs import (
    Dialog,
    build_name_filter,
    open_externally,
    prompt_open_path,
    show_message,
)
from tsa_desktop.gui.widgets.layout import create_column, create_form, create_panel, create_row
from tsa_desktop.gui.widgets.table import Cell, Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_VERACITY_COLOURS = {label.name: label.colour for label in VERACITY_LABELS}

_EVIDENCE_COLUMN_TITLES = (
    "Nearest checked claim",
    "Its verdict",
    "Fact check",
    ">Similarity",
    "This text",
)

_FACT_CHECK_NAME_FILTER = build_name_filter("Fact checks", IMPORT_SUFFIXES)
_MAX_LISTED_CLAIMS = 1000
_ClaimsData = tuple[dict[str, int], Sequence[CheckedClaim]]


def _build_verdict_cell(claim: CheckedClaim) -> Cell:
    """Return a table cell with the verdict on `claim`, in the colour of its veracity label."""
    return Cell(
        capitalize_first(claim.verdict),
        _VERACITY_COLOURS.get(claim.label or "", ""),
        tooltip=claim.rating_text,
    )


def _build_link_cell(claim: CheckedClaim) -> Cell:
    """Return a table cell with the host of the fact check of `claim`, or else its link text."""
    host = QUrl(claim.url or "").host().removeprefix("www.")
    return Cell(host or claim.link, muted=True, tooltip=claim.link)


def open_fact_check(parent: QWidget, claim: CheckedClaim | None) -> None:
    """Open the fact check of `claim` in the browser, if it has a URL."""
    if claim and claim.url:
        open_externally(parent, claim.url)


class EvidencePanel(QWidget):
    """Lists the checked claims that are most similar to a text.

    It is hidden while the text is blank or the project has no checked claims.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._text = ""
        self._matches: tuple[ClaimMatch, ...] = ()
        self.table = Table(
            "Nearest checked claims", _EVIDENCE_COLUMN_TITLES, fit_rows=True, selectable=True
        )
        self.table.row_activated.connect(self._open_selected_fact_check)
        self.table.row_selected.connect(self._update_open_button)
        self.note_label = create_label(role="caption", wrap=True)
        self.open_button = create_button(
            "Open fact check", self._open_selected_fact_check, icon="open-in-new", role="flat"
        )
        self.setLayout(
            create_column(self.table, create_row((self.note_label, 1), self.open_button), spacing=4)
        )
        self.hide()

    def set_text(self, text: str) -> None:
        """Start a search for the checked claims that are most similar to `text`."""
        self._text = text
        self._show_message("Looking for checked claims…")
        if text.strip():
            self._workspace.submit_read(Project.claim_files, self._request_evidence)
        else:
            self.hide()

    def _request_evidence(self, claim_files: dict[str, int]) -> None:
        should_search = bool(claim_files and self._text.strip())
        self.setVisible(should_search)
        if should_search:
            request = partial(Project.evidence, text=self._text)
            self._workspace.submit_preview(
                request, self._show_evidence, on_error=self._show_message
            )

    def _show_message(self, message: str) -> None:
        self.note_label.setText(message)
        self.table.hide()
        self.open_button.hide()

    def _show_evidence(self, evidence: Evidence) -> None:
        if evidence.text != self._text:
            return
        self._matches = evidence.matches
        self._show_message(EVIDENCE_CAUTION if evidence.matches else evidence.no_match_message)
        if evidence.matches:
            self.table.set_rows([_build_match_row(match) for match in evidence.matches])
            self.table.selectRow(0)
            self.table.show()
            self.open_button.show()

    def _update_open_button(self, row_index: int) -> None:
        self.open_button.setEnabled(
            row_index >= 0 and self._matches[row_index].claim.url is not None
        )

    def _open_selected_fact_check(self) -> None:
        for row_index in self.table.get_selected_rows():
            open_fact_check(self, self._matches[row_index].claim)


def _build_match_row(match: ClaimMatch) -> tuple[object, ...]:
    claim = match.claim
    stance_cell = Cell(capitalize_first(match.stance), muted=match.stance is Stance.RELATED)
    return (
        claim.text,
        _build_verdict_cell(claim),
        _build_link_cell(claim),
        f"{match.similarity:.2f}",
        stance_cell,
    )


def _read_claims(project: Project) -> _ClaimsData:
    return project.claim_files(), project.claims()


class ClaimsTab(StackedTab):
    """Imports, searches and removes the project's checked claims."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._claim_counts_by_file: dict[str, int] = {}
        self._claims: Sequence[CheckedClaim] = ()
        self._listed_claims: Sequence[CheckedClaim] = ()
        self.search_edit = QLineEdit(placeholderText="Search the claims")
        self.search_edit.setAccessibleName("Search the claims")
        self.search_edit.textChanged.connect(self._fill_table)
        self.import_button = create_button("Import fact checks…", self._import_claims)
        self.remove_button = create_button("Remove…", self._open_remove_dialog)
        self.table = Table("Checked claims", ("Claim", "Verdict", "Fact check", "Date"))
        self.table.row_activated.connect(
            lambda row_index: open_fact_check(self, self._listed_claims[row_index])
        )
        self.count_label = create_label(role="muted", wrap=True)
        toolbar = create_row(
            (self.search_edit, 1), self.remove_button, self.import_button, spacing=8
        )
        self.build_layout(
            "text-box-check-outline",
            create_panel(create_column(toolbar, (self.table, 1), self.count_label)),
        )
        self.empty_state.set_content(
            "No checked claims yet",
            "Import fact checks as ClaimReview JSON, or as a table with the columns claim, verdict "
            "and url. Each tweet then shows the checked claims that are nearest to it.",
            "Import fact checks…",
            self._import_claims,
        )

    def refresh(self) -> None:
        self.workspace.submit_read(_read_claims, self._show_claims)

    def _show_claims(self, data: _ClaimsData) -> None:
        self._claim_counts_by_file, self._claims = data
        self.set_content_visible(bool(self._claims))
        self._fill_table()

    def _fill_table(self) -> None:
        query = self.search_edit.text().casefold()
        matches = [claim for claim in self._claims if query in claim.text.casefold()]
        self._listed_claims = matches[:_MAX_LISTED_CLAIMS]
        self.table.set_rows(
            [
                (
                    claim.text,
                    _build_verdict_cell(claim),
                    _build_link_cell(claim),
                    Cell(claim.date[:10], muted=True),
                )
                for claim in self._listed_claims
            ]
        )
        self.table.setColumnHidden(3, not any(claim.date for claim in self._listed_claims))
        count_text = format_count(len(self._claims), "claim")
        if len(self._listed_claims) < len(self._claims):
            count_text = f"{len(self._listed_claims):,} of {count_text}"
        self.count_label.setText(
            f"{count_text} from {', '.join(self._claim_counts_by_file)}. "
            "Double-click one to open its fact check."
        )

    def _import_claims(self) -> None:
        if path := prompt_open_path(self, "Import fact checks", _FACT_CHECK_NAME_FILTER):
            job = partial(Project.import_claims, path=path)
            self.workspace.submit_job(
                "Importing fact checks", job, self._on_claims_imported, exclusive=True
            )

    def _on_claims_imported(self, report: ClaimImportReport) -> None:
        if len(report.lines) > 1:
            show_message(self.workspace.window, report.lines[0], "\n\n".join(report.lines[1:]))
        else:
            self.workspace.show_status(report.lines[0])
        # The first lookup processes every claim, so run one now, with a progress bar.
        self.workspace.submit_job(
            "Reading the checked claims", partial(Project.evidence, text=report.file)
        )

    def _open_remove_dialog(self) -> None:
        options = (
            (name, f"{name} ({count:,})") for name, count in self._claim_counts_by_file.items()
        )
        file_combo = ComboBox("File", options)
        dialog = Dialog(
            self, "Remove checked claims", create_form(("From", file_combo)), ok_text="Remove"
        )
        dialog.accepted.connect(
            lambda: self.workspace.submit_write(
                partial(Project.remove_claims, file=file_combo.value())
            )
        )
        dialog.open()
