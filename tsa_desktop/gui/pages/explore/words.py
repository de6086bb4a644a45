"""The Words tab and the stop word editor."""

from PySide6.QtWidgets import QPlainTextEdit

from tsa_desktop.domain.charts import FacetValue, View
from tsa_desktop.domain.topics import DEFAULT_STOP_WORDS
from tsa_desktop.gui.pages.explore.base import ExploreTab
from tsa_desktop.gui.pages.explore.chart_card import ChartCard
from tsa_desktop.gui.pages.explore.state import ExploreState, move_to_front
from tsa_desktop.gui.widgets.controls import create_button, create_label
from tsa_desktop.gui.widgets.dialogs import Dialog
from tsa_desktop.gui.widgets.layout import STRETCH, create_row
from tsa_desktop.gui.workspace import Workspace


class StopWordsDialog(Dialog):
    """Edits the project's stop words."""

    def __init__(self, workspace: Workspace) -> None:
        words_edit = QPlainTextEdit(" ".join(workspace.project.stop_words()), tabChangesFocus=True)
        words_edit.setAccessibleName("Stop words")
        description = (
            "These words are left out of word charts at once, and out of topics from the next run. "
            "Each matches all its forms, and a final * matches any ending. Words such as “the” and "
            "“not” are always left out."
        )
        items = create_label(description, "muted", wrap=True), (words_edit, 1)
        super().__init__(workspace.window, "Stop words", *items, ok_text="Save")
        self.words_edit = words_edit
        self._workspace = workspace
        default_text = " ".join(DEFAULT_STOP_WORDS)
        self.button_layout.insertWidget(
            0, create_button("Restore defaults", lambda: words_edit.setPlainText(default_text))
        )

    def submit(self) -> None:
        text = self.words_edit.toPlainText()
        self._workspace.submit_write(lambda project: project.set_stop_words(text))
        self.accept()


class WordsTab(ExploreTab):
    """Shows a word cloud, top words and hashtags, for all tweets or for one value of a facet."""

    def __init__(self, state: ExploreState) -> None:
        super().__init__(state, "cloud-outline")
        self.facet_combo = self.create_combo("Whose words")
        self.value_combo = self.create_combo("Part")
        self.cleaning_combo = self.create_combo("Cleaning")
        self.cleaning_combo.set_options(
            [("cloud", "After cleaning"), ("raw-cloud", "Before cleaning")]
        )
        self.stop_words_button = create_button(
            "Stop words…",
            lambda: StopWordsDialog(self.workspace).open(),
            role="flat",
            icon="cancel",
        )
        self.word_cloud_card = ChartCard(state, line_count=19)
        self.words_card = ChartCard(state)
        self.hashtags_card = ChartCard(state)
        self.set_content(
            create_row(
                self.facet_combo,
                self.value_combo,
                self.cleaning_combo,
                STRETCH,
                self.stop_words_button,
                spacing=8,
            ),
            self.word_cloud_card,
            create_row((self.words_card, 1), (self.hashtags_card, 1), spacing=12),
        )

    def refresh(self) -> None:
        self.show_content()
        self.facet_combo.set_options(
            [
                ("", "All tweets"),
                *move_to_front(self.state.list_facets(), self.state.task_facet_key),
            ]
        )
        self.value_combo.setVisible(bool(self.facet_combo.value()))
        if key := self.facet_combo.value():
            self.load_facet_values(key, self.value_combo, self._update_charts)
        else:
            self._update_charts(None)

    def _update_charts(self, facet_value: FacetValue | None) -> None:
        within = (facet_value,) if facet_value else ()
        self.word_cloud_card.set_view(View(self.cleaning_combo.value(), within=within))
        self.words_card.set_view(View("distinctive" if facet_value else "words", within=within))
        self.hashtags_card.set_view(View("hashtags", within=within))
