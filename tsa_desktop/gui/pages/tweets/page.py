"""The Tweets page: searches, displays, excludes, imports and exports tweets."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QPushButton, QStackedWidget

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.status import ProjectStatus
from tsa_desktop.domain.tweets import TweetFilter, TweetPage
from tsa_desktop.gui.dialogs.exports import show_export_dialog
from tsa_desktop.gui.dialogs.import_history import show_import_history
from tsa_desktop.gui.pages.base import PAGE_MARGINS, Page
from tsa_desktop.gui.pages.filter_bar import FilterBar
from tsa_desktop.gui.pages.tweets.table import (
    TWEET_COLUMN_TITLES,
    TWEET_SORT_KEYS,
    TweetDetailsCard,
    TweetTable,
    build_tweet_cells,
    get_secondary_task_name,
)
from tsa_desktop.gui.pages.tweets.update_banner import UpdateBanner
from tsa_desktop.gui.widgets.controls import (
    ComboBox,
    create_button,
    create_icon_button,
    create_label,
    create_menu_button,
)
from tsa_desktop.gui.widgets.dialogs import Dialog
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    EmptyState,
    PageHeader,
    create_column,
    create_form,
    create_panel,
    create_row,
)
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_PAGE_SIZE = 100
_EXCLUSION_REASONS = ("off topic", "spam", "other language")


class TweetsPage(Page):
    """Lists the tweets that match a filter, a page at a time, with details of the selected one."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.current_page = TweetPage(0, 0, ())
        self._sort_key = "import"
        self._descending = False
        self.import_button = create_button("Import…", self._import_tweets, role="primary")
        actions_button = create_menu_button(
            "These tweets",
            [
                ("Label them", lambda: workspace.show_page("label", self.filter_bar.get_filter())),
                ("Hand them out…", self._start_new_round),
                (
                    "Exclude them…",
                    lambda: self._open_exclude_dialog(
                        self.filter_bar.get_filter(), self.current_page.total
                    ),
                ),
                (
                    "Bring back the excluded ones",
                    lambda: self._include_tweets(self.filter_bar.get_filter()),
                ),
            ],
        )
        self.header = PageHeader(
            "Tweets",
            create_button("Imports", self._open_import_history, role="flat", icon="history"),
            actions_button,
            create_button("Export…", self._export_tweets),
            self.import_button,
        )
        self.update_banner = UpdateBanner(workspace)
        self.filter_bar = FilterBar(workspace)
        self.filter_bar.changed.connect(lambda: self._load_page(0))
        self.table = TweetTable()
        self.table.row_selected.connect(self._show_details)
        self.table.horizontalHeader().sectionClicked.connect(self._sort_by_column)
        self.details_card = TweetDetailsCard(
            workspace,
            lambda tweet_filter: self._open_exclude_dialog(tweet_filter, None),
            self._include_tweets,
        )
        self.count_label = create_label(role="muted")
        sort_titles = ("Order of import", *(title.lstrip(">") for title in TWEET_COLUMN_TITLES[1:]))
        self.sort_button = create_menu_button(
            "Sort by",
            (
                (title, partial(self._sort_by_column, column_index))
                for column_index, title in enumerate(sort_titles)
            ),
        )
        self.sort_button.setProperty("role", "flat")
        self.paging_buttons = [
            self._create_paging_button("First page", "page-first", lambda: 0),
            self._create_paging_button(
                "Previous page", "chevron-left", lambda: self.current_page.offset - _PAGE_SIZE
            ),
            self._create_paging_button(
                "Next page", "chevron-right", lambda: self.current_page.offset + _PAGE_SIZE
            ),
            self._create_paging_button("Last page", "page-last", lambda: self.current_page.total),
        ]
        self.empty_state = EmptyState(
            "tray-arrow-down",
            "No tweets yet",
            "Import a table, a JSON file or a Twitter archive, with or without labels. "
            "You can also drop files on this window.",
            "Import tweets…",
            self._import_tweets,
        )
        content = create_column(
            self.header,
            self.update_banner,
            self.filter_bar,
            (self.table, 1),
            self.details_card,
            create_row(
                self.count_label, STRETCH, self.sort_button, *self.paging_buttons, spacing=2
            ),
            spacing=10,
        )
        self._stack = QStackedWidget()
        self._stack.addWidget(create_panel(content))
        self._stack.addWidget(self.empty_state)
        self.setLayout(create_column(self._stack, margins=PAGE_MARGINS))
        QShortcut(QKeySequence.StandardKey.Find, self, self.filter_bar.search_edit.setFocus)

    def refresh(self) -> None:
        self.filter_bar.refresh_options()
        self._load_page(self.current_page.offset)
        self.workspace.submit_read(Project.status, self._show_status)

    def open_section(self, section: TweetFilter) -> None:
        """Apply the filter `section`, and switch to its task."""
        if section.task != self.workspace.task.name:
            self.workspace.set_current_task(section.task)
        self.filter_bar.set_filter(section)

    def _show_status(self, status: ProjectStatus) -> None:
        self._stack.setCurrentIndex(0 if status.tweets else 1)
        subtitle_parts = [format_count(status.tweets, "tweet"), format_count(status.votes, "vote")]
        if status.copies:
            subtitle_parts.append(format_count(status.copies, "duplicate"))
        if status.excluded:
            subtitle_parts.append(f"{status.excluded:,} excluded")
        self.header.subtitle_label.setText(" · ".join(subtitle_parts))
        self.update_banner.refresh()

    def _create_paging_button(
        self, name: str, icon: str, get_offset: Callable[[], int]
    ) -> QPushButton:
        return create_icon_button(name, icon, lambda: self._go_to_offset(get_offset()))

    def _go_to_offset(self, offset: int) -> None:
        self._load_page(
            max(min(offset, (self.current_page.total - 1) // _PAGE_SIZE * _PAGE_SIZE), 0)
        )

    def _load_page(self, offset: int) -> None:
        tweet_filter = self.filter_bar.get_filter()
        sort_key = self._sort_key
        descending = self._descending
        self.workspace.submit_read(
            lambda project: project.tweets(
                tweet_filter, sort=sort_key, descending=descending, offset=offset
            ),
            self._show_page,
            on_error=self.count_label.setText,
        )

    def _show_page(self, page: TweetPage) -> None:
        previous_page = self.current_page
        self.current_page = page
        if page.offset and not page.rows:
            self._go_to_offset(page.offset)
            return
        selected_ids = [
            previous_page.rows[index].tweet.id for index in self.table.get_selected_rows()
        ]
        task = self.workspace.task
        secondary_task = next(
            candidate
            for candidate in self.workspace.tasks
            if candidate.name == get_secondary_task_name(task)
        )
        self.table.show_rows(
            [build_tweet_cells(tweet_row, task, secondary_task) for tweet_row in page.rows],
            secondary_task,
        )
        tweet_ids = [tweet_row.tweet.id for tweet_row in page.rows]
        if tweet_ids != [tweet_row.tweet.id for tweet_row in previous_page.rows]:
            self.table.scrollToTop()
        self.table.hide_blank_columns(self._sort_key)
        self.details_card.hide()
        if selected_ids and selected_ids[0] in tweet_ids:
            self.table.selectRow(tweet_ids.index(selected_ids[0]))
        end_offset = page.offset + len(page.rows)
        range_text = f"{page.offset + 1:,} to {end_offset:,} of {page.total:,}"
        self.count_label.setText(range_text if page.total else "No tweet matches.")
        for index, paging_button in enumerate(self.paging_buttons):
            paging_button.setEnabled(page.offset > 0 if index < 2 else end_offset < page.total)

    def _show_details(self, row_index: int) -> None:
        if row_index >= 0:
            self.details_card.show_row(self.current_page.rows[row_index])

    def _sort_by_column(self, column_index: int) -> None:
        if column_index == len(TWEET_SORT_KEYS):
            return
        sort_key = TWEET_SORT_KEYS[column_index]
        self._descending = sort_key == self._sort_key and not self._descending
        self._sort_key = sort_key
        order = Qt.SortOrder.DescendingOrder if self._descending else Qt.SortOrder.AscendingOrder
        self.table.horizontalHeader().setSortIndicatorShown(sort_key != "import")
        self.table.horizontalHeader().setSortIndicator(column_index, order)
        self._load_page(0)

    def _open_exclude_dialog(self, tweet_filter: TweetFilter, tweet_count: int | None) -> None:
        reason_combo = ComboBox(
            "Reason", ((reason, reason.capitalize()) for reason in _EXCLUSION_REASONS)
        )
        if tweet_count is not None:
            title = f"Exclude {format_count(tweet_count, 'tweet')}?"
        elif tweet_filter.author:
            title = f"Exclude every tweet by {tweet_filter.author}?"
        else:
            title = "Exclude this tweet?"
        text = "Queues, gold sets and training leave excluded tweets out. You can bring them back."
        dialog = Dialog(
            self,
            title,
            create_label(text, "muted", wrap=True),
            create_form(("Reason", reason_combo)),
            ok_text="Exclude",
        )
        dialog.accepted.connect(lambda: self._exclude_tweets(tweet_filter, reason_combo.value()))
        dialog.open()

    def _exclude_tweets(self, tweet_filter: TweetFilter, reason: str) -> None:
        self.workspace.submit_write(
            lambda project: project.exclude(tweet_filter, reason),
            lambda count: self.workspace.show_status(f"Excluded {format_count(count, 'tweet')}."),
        )

    def _include_tweets(self, tweet_filter: TweetFilter) -> None:
        tweet_filter = replace(tweet_filter, excluded=None)
        self.workspace.submit_write(
            lambda project: project.include(tweet_filter),
            lambda count: self.workspace.show_status(
                f"Brought back {format_count(count, 'tweet')}."
            ),
        )

    def _import_tweets(self) -> None:
        # Imported on first use, because this page is built at start-up.
        from tsa_desktop.gui.dialogs.imports import show_import_dialog

        show_import_dialog(self.workspace)

    def _open_import_history(self) -> None:
        show_import_history(self.workspace)

    def _start_new_round(self) -> None:
        # Imported on first use, because this page is built at start-up.
        from tsa_desktop.gui.pages.team.new_round import start_new_round

        start_new_round(self.workspace, self.filter_bar.get_filter())

    def _export_tweets(self) -> None:
        show_export_dialog(self.workspace, self.filter_bar.get_filter())
