"""The Explore page: chart tabs that share one filter, counting unit and correction."""

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QStackedWidget

from tsa_desktop.domain.charts import CORRECTIONS, ExploreOverview, Scope
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.gui.pages.base import PAGE_MARGINS, Page
from tsa_desktop.gui.pages.explore.groups import GroupsTab
from tsa_desktop.gui.pages.explore.report_dialog import ReportDialog
from tsa_desktop.gui.pages.explore.shares import SharesTab, TrendsTab
from tsa_desktop.gui.pages.explore.state import ExploreState
from tsa_desktop.gui.pages.explore.topics import TopicsTab
from tsa_desktop.gui.pages.explore.words import WordsTab
from tsa_desktop.gui.pages.filter_bar import FilterBar
from tsa_desktop.gui.pages.tweets.update_banner import UpdateBanner
from tsa_desktop.gui.widgets.controls import ComboBox, create_button
from tsa_desktop.gui.widgets.layout import (
    Banner,
    EmptyState,
    PageHeader,
    TabWidget,
    create_column,
    create_panel,
)
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project


class ExplorePage(Page):
    """Hosts the Shares, Trends, Topics, Groups and Words tabs, and the controls for their scope."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.state = state = ExploreState(workspace, self)
        self.unit_combo = ComboBox(
            "Count", [(False, "Count all tweets"), (True, "Count distinct texts")]
        )
        self.correction_combo = ComboBox("Shares", CORRECTIONS.items())
        self.report_button = create_button(
            "Report…", lambda: ReportDialog(state).open(), role="primary"
        )
        self.header = PageHeader(
            "Explore", self.unit_combo, self.correction_combo, self.report_button
        )
        self.header.subtitle_label.setText("Reading the project…")
        self.filter_bar = FilterBar(workspace)
        self.update_banner = UpdateBanner(workspace)
        self.filter_bar.excluded_combo.hide()
        self.word_count_banner = Banner("Count words", self._count_words)
        self.shares_tab = SharesTab(state)
        self.trends_tab = TrendsTab(state)
        self.topics_tab = TopicsTab(state)
        self.groups_tab = GroupsTab(state)
        self.words_tab = WordsTab(state)
        self.tabs = TabWidget("Explore")
        self.tabs.addTab(self.shares_tab, "Shares")
        self.tabs.addTab(self.trends_tab, "Trends")
        self.tabs.addTab(self.topics_tab, "Topics")
        self.tabs.addTab(self.groups_tab, "Groups")
        self.tabs.addTab(self.words_tab, "Words")
        self.empty_state = EmptyState(
            "chart-box-outline",
            "No tweets to explore",
            "Import some. Topics, trends and word clouds then need no labels.",
            "Go to Tweets",
            lambda: workspace.show_page("tweets"),
        )
        self._stack = QStackedWidget()
        self._stack.addWidget(
            create_panel(
                create_column(
                    self.header,
                    self.update_banner,
                    self.word_count_banner,
                    self.filter_bar,
                    (self.tabs, 1),
                    spacing=10,
                )
            )
        )
        self._stack.addWidget(self.empty_state)
        self.setLayout(create_column(self._stack, margins=PAGE_MARGINS))
        for signal in (
            self.filter_bar.changed,
            self.unit_combo.activated,
            self.correction_combo.activated,
        ):
            signal.connect(lambda *_: self._on_scope_changed())
        QShortcut(QKeySequence.StandardKey.Find, self, self.filter_bar.search_edit.setFocus)

    def open_section(self, section: TweetFilter) -> None:
        """Apply the filter `section` to all tabs."""
        self.filter_bar.set_filter(section)

    def refresh(self) -> None:
        self.filter_bar.refresh_options()
        self.update_banner.refresh()
        self.workspace.submit_preview(Project.outlook, self._show_overview)

    def _build_scope(self) -> Scope:
        return Scope(
            self.filter_bar.get_filter(), self.unit_combo.value(), self.correction_combo.value()
        )

    def _on_scope_changed(self) -> None:
        self.state.scope = self._build_scope()
        if self.state.version:
            self.state.notify_changed()

    def _show_overview(self, overview: ExploreOverview) -> None:
        self._stack.setCurrentIndex(0 if overview.tweets else 1)
        self.header.subtitle_label.setText(
            f"{format_count(overview.tweets, 'tweet')}. Click a chart to read them."
        )
        self.state.scope = self._build_scope()
        self.state.set_overview(overview)
        banner_text = "Some charts need the words of all tweets to be counted."
        self.word_count_banner.set_text(banner_text if self.state.is_word_count_interrupted else "")

    def _count_words(self) -> None:
        self.word_count_banner.hide()
        self.state.count_words()
