"""The Domain lexicons tab, and the dialogs that learn a lexicon and edit its terms."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QDoubleSpinBox, QLineEdit

from tsa_desktop.domain.evaluation import CurvePoint
from tsa_desktop.domain.formatting import format_count, make_unique_name
from tsa_desktop.domain.imports import EXPORT_FORMATS
from tsa_desktop.domain.lexicons import (
    LEXICON_CLEANING,
    TERM_WEIGHTINGS,
    DomainLexicon,
    LexiconSummary,
    LexiconTerm,
    TermSearchResult,
)
from tsa_desktop.gui.pages.cleaning_editor import CleaningEditor
from tsa_desktop.gui.pages.curve_chart import CurveChart
from tsa_desktop.gui.pages.lexicons.common import build_score_cell, list_sentiment_gold_sets
from tsa_desktop.gui.pages.lexicons.scores import LexiconCard
from tsa_desktop.gui.pages.stacked_tab import StackedTab
from tsa_desktop.gui.widgets.controls import (
    ComboBox,
    create_button,
    create_label,
    create_menu_button,
    create_spin_box,
)
from tsa_desktop.gui.widgets.dialogs import (
    Dialog,
    confirm_action,
    prompt_open_path,
    prompt_save_path,
)
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Card,
    CollapsibleSection,
    create_column,
    create_form,
    create_panel,
    create_row,
)
from tsa_desktop.gui.widgets.table import Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_MAX_LISTED_TERMS = 1000
_EXPORT_NAME_FILTER = ";;".join(f"{title} (*{suffix})" for suffix, title in EXPORT_FORMATS.items())


class LearnLexiconDialog(Dialog):
    """Starts a job that learns a domain lexicon from a gold set, and passes it to `on_success`."""

    def __init__(
        self,
        workspace: Workspace,
        gold_set_options: Sequence[tuple[str, str]],
        existing_names: Sequence[str],
        on_success: Callable[[DomainLexicon], object],
    ) -> None:
        super().__init__(workspace.window, "Learn a domain lexicon", ok_text="Learn")
        self._workspace = workspace
        self._existing_names = existing_names
        self._on_success = on_success
        self._cleaning = LEXICON_CLEANING
        self.name_edit = QLineEdit(make_unique_name("domain", existing_names))
        self.gold_set_combo = ComboBox("Gold set", gold_set_options)
        self.weighting_combo = ComboBox("Choose terms by", TERM_WEIGHTINGS.items())
        self.term_count_spin = create_spin_box("Terms", 0, 1_000_000, 0)
        self.term_count_spin.setSpecialValueText("The number that works best")
        self.term_count_spin.setSingleStep(1000)
        self.cleaning_button = create_button("Edit and preview…", self._edit_cleaning)
        self.advanced_section = CollapsibleSection(
            create_form(("Terms", self.term_count_spin), ("Cleaning", self.cleaning_button))
        )
        fields = (
            ("Name", self.name_edit),
            ("Gold set", self.gold_set_combo),
            ("Choose terms by", self.weighting_combo),
        )
        self.body_layout.addLayout(create_form(*fields))
        self.body_layout.addWidget(self.advanced_section)
        self.body_layout.addStretch(1)

    def _edit_cleaning(self) -> None:
        editor = CleaningEditor(self._workspace)
        editor.set_value(self._cleaning)

        def store_cleaning() -> None:
            self._cleaning = editor.value()

        editor.changed.connect(store_cleaning)
        dialog = Dialog(
            self, "How tweets are cleaned for this lexicon", editor, ok_text="Done", cancel_text=""
        )
        dialog.setMinimumWidth(self.fontMetrics().averageCharWidth() * 150)
        dialog.open()

    def submit(self) -> None:
        name = self.name_edit.text().strip()
        if not name or name in self._existing_names:
            self.set_error("Enter a name that no other lexicon has.")
            return
        job = partial(
            Project.learn_lexicon,
            name=name,
            gold=self.gold_set_combo.value(),
            weighting=self.weighting_combo.value(),
            size=self.term_count_spin.value() or None,
            cleaning=self._cleaning,
        )
        self._workspace.submit_job("Learning a lexicon", job, self._on_success)
        self.accept()


class TermDialog(Dialog):
    """Adds `term` to the lexicon `lexicon_name` if `is_new`, and otherwise edits or removes it."""

    def __init__(
        self, workspace: Workspace, lexicon_name: str, term: LexiconTerm, *, is_new: bool
    ) -> None:
        super().__init__(
            workspace.window, "Add a term" if is_new else "Edit a term", ok_text="Save"
        )
        self._workspace = workspace
        self._lexicon_name = lexicon_name
        self.term_edit = QLineEdit(term.term, readOnly=not is_new)
        self.polarity_spin = QDoubleSpinBox(minimum=-1, maximum=1, singleStep=0.1, decimals=2)
        self.polarity_spin.setValue(term.polarity)
        self.body_layout.addLayout(
            create_form(("Word or phrase", self.term_edit), ("Polarity", self.polarity_spin))
        )
        self.body_layout.addWidget(
            create_label("From −1 for very negative to 1 for very positive.", "caption")
        )
        self.remove_button = create_button("Remove the term", lambda: self._save_polarity(None))
        self.button_layout.insertWidget(0, self.remove_button)
        self.remove_button.setVisible(not is_new)
        (self.term_edit if is_new else self.polarity_spin).setFocus()

    def submit(self) -> None:
        self._save_polarity(self.polarity_spin.value())

    def _save_polarity(self, polarity: float | None) -> None:
        """Set the term's polarity, or remove the term if `polarity` is None."""
        changes = {self.term_edit.text(): polarity}
        job = partial(Project.edit_lexicon, name=self._lexicon_name, changes=changes)
        self._workspace.submit_job(
            "Changing the lexicon", job, self._on_saved, on_error=self.set_error
        )

    def _on_saved(self, lexicon: DomainLexicon) -> None:
        self.accept()


class DomainLexiconsTab(StackedTab):
    """Shows one domain lexicon's terms and its F1 against size, with actions on the lexicon."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._lexicons: dict[str, DomainLexicon] = {}
        self._gold_set_options: list[tuple[str, str]] = []
        self._terms: tuple[LexiconTerm, ...] = ()
        self._pending_lexicon: str | None = None
        self.lexicon_combo = ComboBox("Domain lexicon")
        self.lexicon_combo.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        self.lexicon_combo.currentIndexChanged.connect(self._show_selected_lexicon)
        self.learn_button = create_button("Learn another…", self._open_learn_dialog, role="primary")
        self.actions_button = create_menu_button(
            "This lexicon",
            [
                ("Score the tweets…", self._apply_lexicon),
                ("Export…", self._export_lexicon),
                ("Delete…", self._confirm_delete),
            ],
        )
        self.description_label = create_label(role="muted", wrap=True)
        self.evaluation_label = create_label(wrap=True)
        self.curve_chart = CurveChart("terms", "Terms in the lexicon")
        self.curve_card = Card("F1 against size", self.evaluation_label, (self.curve_chart, 1))
        self.search_edit = QLineEdit(placeholderText="Search the terms", clearButtonEnabled=True)
        self.search_edit.setAccessibleName("Search the terms")
        self.search_edit.textChanged.connect(self._search_terms)
        self.table = Table("Terms", ["Term", ">Polarity", ">Weight", ">Tweets"])
        self.table.row_activated.connect(self._edit_term)
        self.add_button = create_button("Add…", self._add_term)
        self.edit_button = create_button("Edit…", self._edit_term)
        self.table.row_selected.connect(
            lambda row_index: self.edit_button.setEnabled(row_index >= 0)
        )
        self.match_count_label = create_label(role="caption")
        self.import_button = create_button("Import…", self._import_lexicon)
        terms_column = create_column(
            create_row(self.search_edit, self.add_button, self.edit_button),
            (self.table, 1),
            self.match_count_label,
            spacing=8,
        )
        content = create_column(
            create_row(
                create_label("Lexicon"),
                self.lexicon_combo,
                self.actions_button,
                STRETCH,
                self.import_button,
                self.learn_button,
            ),
            self.description_label,
            (create_row((terms_column, 4), (self.curve_card, 5), spacing=14), 1),
            spacing=10,
        )
        self.build_layout("book-edit-outline", create_panel(content))
        self.empty_state.button_layout.insertWidget(
            1, create_button("Import one…", self._import_lexicon)
        )

    def refresh(self) -> None:
        self.workspace.submit_read(
            lambda project: (project.lexicons(), list_sentiment_gold_sets(project)),
            self._show_lexicons,
        )

    def _show_lexicons(self, data: tuple[tuple[DomainLexicon, ...], list[tuple[str, str]]]) -> None:
        lexicons, self._gold_set_options = data
        self._lexicons = {lexicon.name: lexicon for lexicon in lexicons}
        self.learn_button.setVisible(bool(self._gold_set_options))
        self.lexicon_combo.set_options((name, name) for name in self._lexicons)
        text = "A domain lexicon has your tweets' sentiment words, learned from a gold set."
        if lexicons:
            if self._pending_lexicon in self._lexicons:
                self.lexicon_combo.set_value(self._pending_lexicon)
                self._pending_lexicon = None
            self._show_selected_lexicon()
            self.set_content_visible(True)
        elif self._gold_set_options:
            self.show_empty_state(
                "No domain lexicon yet", text, "Learn a lexicon…", self._open_learn_dialog
            )
        else:
            go_to_gold = partial(self.workspace.show_page, "gold")
            self.show_empty_state(
                "No domain lexicon yet", f"{text} Freeze one first.", "Go to Gold", go_to_gold
            )

    def _show_selected_lexicon(self) -> None:
        lexicon = self._lexicons[self.lexicon_combo.value()]
        self.description_label.setText(lexicon.summary)
        self.evaluation_label.setText(lexicon.evaluation_text)
        self.curve_chart.set_points([CurvePoint(*astuple(point)) for point in lexicon.curve])
        self.curve_card.setVisible(bool(lexicon.curve))
        self._search_terms()

    def _search_terms(self) -> None:
        name = self.lexicon_combo.value()
        search = self.search_edit.text()
        request = partial(Project.lexicon_terms, name=name, search=search, count=_MAX_LISTED_TERMS)
        self.workspace.submit_preview(
            request, self._show_terms, on_error=self.match_count_label.setText
        )

    def _show_terms(self, matches: TermSearchResult) -> None:
        self._terms = matches.terms
        self.table.set_rows(
            [
                (term.term, build_score_cell(term.polarity), term.weight, term.tweets)
                for term in matches.terms
            ]
        )
        self.edit_button.setEnabled(False)
        prefix = (
            f"The first {len(matches.terms):,} of " if matches.found > len(matches.terms) else ""
        )
        self.match_count_label.setText(prefix + format_count(matches.found, "term"))

    def _open_learn_dialog(self) -> None:
        LearnLexiconDialog(
            self.workspace, self._gold_set_options, list(self._lexicons), self._on_lexicon_added
        ).open()

    def _import_lexicon(self) -> None:
        if path := prompt_open_path(self, "Import a lexicon", "All files (*)"):
            job = partial(Project.import_lexicon, path=path)
            self.workspace.submit_job("Importing the lexicon", job, self._on_lexicon_added)

    def _on_lexicon_added(self, lexicon: DomainLexicon) -> None:
        self._pending_lexicon = lexicon.name
        self.workspace.show_status(f"“{lexicon.name}” has {format_count(lexicon.size, 'term')}.")

    def _add_term(self) -> None:
        TermDialog(
            self.workspace,
            self.lexicon_combo.value(),
            LexiconTerm(self.search_edit.text(), 0.5),
            is_new=True,
        ).open()

    def _edit_term(self) -> None:
        for row_index in self.table.get_selected_rows():
            TermDialog(
                self.workspace, self.lexicon_combo.value(), self._terms[row_index], is_new=False
            ).open()

    def _apply_lexicon(self) -> None:
        job = partial(Project.apply_lexicon, name=self.lexicon_combo.value())
        self.workspace.submit_job("Scoring with the lexicon", job, self._show_score_summary)

    def _show_score_summary(self, summary: LexiconSummary) -> None:
        card = LexiconCard(summary.lexicon, format_count(summary.scored, "tweet"), None)
        card.set_summary(summary)
        title = "Scores by this lexicon"
        ok_text = "Save each tweet's score…"
        dialog = Dialog(self.window(), title, card, ok_text=ok_text, cancel_text="Close")
        dialog.accepted.connect(lambda: self._save_scores(summary.lexicon))
        dialog.ok_button.setFocus()
        dialog.open()

    def _save_scores(self, name: str) -> None:
        if path := prompt_save_path(
            self, "Save the scores", f"{name}-scores.csv", _EXPORT_NAME_FILTER
        ):
            job = partial(Project.apply_lexicon, name=name, path=path)
            self.workspace.submit_job("Saving the scores", job, lambda _: self._notify_saved(path))

    def _export_lexicon(self) -> None:
        name = self.lexicon_combo.value()
        if path := prompt_save_path(self, "Export the lexicon", f"{name}.csv", _EXPORT_NAME_FILTER):
            job = partial(Project.export_lexicon, name=name, path=path)
            self.workspace.submit_job(
                "Exporting the lexicon", job, lambda _: self._notify_saved(path)
            )

    def _notify_saved(self, path: Path) -> None:
        self.workspace.show_status(f"Saved {path.name}.")

    def _confirm_delete(self) -> None:
        name = self.lexicon_combo.value()
        delete_lexicon = partial(
            self.workspace.submit_write, lambda project: project.delete_lexicon(name)
        )
        confirm_action(
            self.window(),
            f"Delete “{name}”?",
            "Its terms and edits are lost.",
            "Delete",
            delete_lexicon,
        )
