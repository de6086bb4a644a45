"""The Lexicons page and its tabs."""

from tsa_desktop.gui.pages.base import PAGE_MARGINS, Page
from tsa_desktop.gui.pages.lexicons.agreement import DisagreementTab, GoldAgreementTab
from tsa_desktop.gui.pages.lexicons.concepts import ConceptsTab
from tsa_desktop.gui.pages.lexicons.domain_lexicons import DomainLexiconsTab
from tsa_desktop.gui.pages.lexicons.scores import ScoresTab, TextScoringTab
from tsa_desktop.gui.widgets.layout import PageHeader, TabWidget, create_column
from tsa_desktop.gui.workspace import Workspace


class LexiconsPage(Page):
    """Hosts the Lexicons tabs, each of which queries the project only while it is visible."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.header = PageHeader("Lexicons")
        self.tabs = TabWidget("Lexicons")
        self.header.subtitle_label.setText("Sentiment from word lists, with no labels or training")
        self.scores_tab = ScoresTab(workspace)
        self.text_scoring_tab = TextScoringTab(workspace)
        self.disagreement_tab = DisagreementTab(workspace, self.scores_tab.start_scoring)
        self.agreement_tab = GoldAgreementTab(workspace)
        self.domain_lexicons_tab = DomainLexiconsTab(workspace)
        self.concepts_tab = ConceptsTab(workspace)
        for title, tab in {
            "Scores": self.scores_tab,
            "Try a text": self.text_scoring_tab,
            "Disagreement": self.disagreement_tab,
            "Against gold": self.agreement_tab,
            "Domain lexicons": self.domain_lexicons_tab,
            "Medical concepts": self.concepts_tab,
        }.items():
            tab.setContentsMargins(0, 16, 0, 0)
            self.tabs.addTab(tab, title)
        self.setLayout(create_column(self.header, (self.tabs, 1), spacing=8, margins=PAGE_MARGINS))

    def open_section(self, section: str) -> None:
        """Score the text `section` on the "Try a text" tab."""
        self.tabs.setCurrentWidget(self.text_scoring_tab)
        self.text_scoring_tab.text_edit.setPlainText(section)
