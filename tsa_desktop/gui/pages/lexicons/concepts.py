"""The tab that counts the medical concepts mentioned in the tweets."""

from functools import partial

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.lexicons import (
    BUILT_IN_VOCABULARY,
    ConceptCount,
    ConceptReport,
    MedicalVocabulary,
)
from tsa_desktop.domain.tasks import capitalize_first
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.gui.pages.lexicons.common import build_score_cell
from tsa_desktop.gui.pages.stacked_tab import StackedTab
from tsa_desktop.gui.widgets.controls import ComboBox, create_button, create_label
from tsa_desktop.gui.widgets.dialogs import confirm_action, prompt_open_path
from tsa_desktop.gui.widgets.layout import STRETCH, create_column, create_panel, create_row
from tsa_desktop.gui.widgets.table import Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_JOB_TITLE = "Finding medical concepts"


class ConceptsTab(StackedTab):
    """Counts a vocabulary's medical concepts in the tweets, and adds or removes vocabularies."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._concepts: tuple[ConceptCount, ...] = ()
        self._pending_vocabulary: str | None = None
        self.vocabulary_combo = ComboBox(
            "Vocabulary", [(BUILT_IN_VOCABULARY, "WordNet 3.0, built in")]
        )
        self.vocabulary_combo.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        self.vocabulary_combo.currentIndexChanged.connect(self._show_find_prompt)
        self.remove_button = create_button("Remove…", self._confirm_remove)
        self.add_button = create_button("Add UMLS or MeSH…", self._add_vocabulary)
        self.description_label = create_label(role="muted", wrap=True)
        column_titles = ["Concept", "Kind", "Mostly written", ">Tweets", ">Mean VADER"]
        self.table = Table("Medical concepts", column_titles)
        self.table.row_activated.connect(self._show_tweets)
        self.search_button = create_button("Search for these words", self._show_tweets)
        self.recount_button = create_button("Count again", self._find_concepts)
        actions_row = create_row(
            (self.description_label, 1), self.recount_button, self.search_button
        )
        content = create_panel(create_column(actions_row, (self.table, 1), spacing=10))
        toolbar = create_row(
            create_label("Vocabulary"),
            self.vocabulary_combo,
            self.remove_button,
            STRETCH,
            self.add_button,
        )
        self.build_layout("medical-bag", content, above=[toolbar])
        self._show_find_prompt()

    def refresh(self) -> None:
        self.empty_state.action_button.setEnabled(not self.workspace.is_job_pending(_JOB_TITLE))
        self.workspace.submit_preview(Project.vocabularies, self._show_vocabularies)

    def _show_vocabularies(self, vocabularies: tuple[MedicalVocabulary, ...]) -> None:
        previous_name = self.vocabulary_combo.value()
        self.vocabulary_combo.set_options(
            (vocabulary.name, f"{vocabulary.source}  ·  {vocabulary.terms:,} terms")
            for vocabulary in vocabularies
        )
        if self._pending_vocabulary in [vocabulary.name for vocabulary in vocabularies]:
            self.vocabulary_combo.set_value(self._pending_vocabulary)
            self._pending_vocabulary = None
        if self.vocabulary_combo.value() != previous_name:
            self._show_find_prompt()

    def _show_find_prompt(self) -> None:
        self.remove_button.setVisible(self.vocabulary_combo.value() != BUILT_IN_VOCABULARY)
        text = "See which diseases, symptoms and drugs the tweets mention, and their sentiment."
        self.show_empty_state("Medical concepts", text, "Find them", self._find_concepts)

    def _find_concepts(self) -> None:
        self.empty_state.action_button.setEnabled(False)
        job = partial(Project.concepts, vocabulary=self.vocabulary_combo.value())
        self.workspace.submit_job(_JOB_TITLE, job, self._show_report)

    def _show_report(self, report: ConceptReport) -> None:
        if report.vocabulary != self.vocabulary_combo.value():
            return
        self._concepts = report.concepts
        self.description_label.setText(report.summary)
        self.table.set_rows(
            [
                (
                    capitalize_first(concept.concept),
                    capitalize_first(concept.kind),
                    concept.words,
                    concept.tweets,
                    build_score_cell(concept.vader),
                )
                for concept in report.concepts
            ]
        )
        self.table.selectRow(0)
        self.search_button.setEnabled(bool(report.concepts))
        self.set_content_visible(True)

    def _show_tweets(self) -> None:
        for row_index in self.table.get_selected_rows():
            search = f'"{self._concepts[row_index].words}"'
            task_name = self.workspace.task.name
            self.workspace.show_tweets(TweetFilter(task=task_name, search=search, excluded=False))

    def _add_vocabulary(self) -> None:
        if path := prompt_open_path(
            self, "Add MRCONSO.RRF, a MeSH file or a list", "All files (*)"
        ):
            job = partial(Project.add_vocabulary, path=path)
            self.workspace.submit_job("Reading the vocabulary", job, self._on_vocabulary_added)

    def _on_vocabulary_added(self, vocabulary: MedicalVocabulary) -> None:
        self._pending_vocabulary = vocabulary.name
        self.workspace.show_status(
            f"Added {format_count(vocabulary.terms, 'term')}, for all your projects."
        )

    def _confirm_remove(self) -> None:
        name = self.vocabulary_combo.value()
        remove_vocabulary = partial(
            self.workspace.submit_write, lambda project: project.delete_vocabulary(name)
        )
        text = "It is removed from all projects on this computer. Its source file is kept."
        confirm_action(self.window(), "Remove this vocabulary?", text, "Remove", remove_vocabulary)
