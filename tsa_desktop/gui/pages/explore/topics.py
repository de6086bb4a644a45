"""The Topics tab, and the dialog that configures and starts a topic run."""

import html
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit

from tsa_desktop.domain.charts import THEME_FACET, TOPIC_FACET, ChartPoint, View, describe_filter
from tsa_desktop.domain.errors import TsaError
from tsa_desktop.domain.tasks import capitalize_first
from tsa_desktop.domain.topics import (
    TopicReport,
    TopicRun,
    TopicSettings,
    TopicStatistics,
    format_signed,
    parse_topic_counts,
)
from tsa_desktop.domain.tweets import ALL_TWEETS
from tsa_desktop.gui.pages.explore.base import ExploreTab
from tsa_desktop.gui.pages.explore.chart_card import ChartCard, DrillDownDialog
from tsa_desktop.gui.pages.explore.state import ExploreState
from tsa_desktop.gui.pages.explore.words import StopWordsDialog
from tsa_desktop.gui.widgets.controls import (
    ComboBox,
    create_button,
    create_icon_button,
    create_label,
    create_seed_spin_box,
    escape_mnemonics,
)
from tsa_desktop.gui.widgets.dialogs import Dialog, confirm_action
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Banner,
    Card,
    CollapsibleSection,
    create_column,
    create_form,
    create_row,
)
from tsa_desktop.gui.widgets.table import Cell, Table
from tsa_desktop.project import Project
from tsa_desktop.text.normalization import fix_mojibake

_FIND_TOPICS_JOB_TITLE = "Finding topics"

_TYPICAL_TWEET_COUNT = 3
_MAX_TWEET_LENGTH = 240
_MAX_VISIBLE_ROWS = 6


def _start_topic_job(state: ExploreState, settings: TopicSettings) -> None:
    """Start a job that finds topics with `settings`, and refresh the tabs to show that it runs."""
    state.workspace.submit_job(
        _FIND_TOPICS_JOB_TITLE, partial(Project.find_topics, settings=settings)
    )
    state.notify_changed()


class FindTopicsDialog(Dialog):
    """Starts a topic run, with `previous_settings` as the defaults."""

    def __init__(self, state: ExploreState, previous_settings: TopicSettings) -> None:
        description = (
            "Each number of topics is tried, and the one with the most coherent topics is kept. "
            "Earlier runs stay, and a topic that is similar to an earlier one keeps its name."
        )
        workspace, tweet_filter = state.workspace, state.scope.where
        super().__init__(
            workspace.window,
            "Find topics",
            create_label(description, "muted", wrap=True),
            ok_text="Find topics",
        )
        self._state = state
        self.topic_counts_edit = QLineEdit(", ".join(map(str, previous_settings.counts)))
        self.filtered_checkbox = QCheckBox(
            escape_mnemonics(
                f"Only the tweets that pass the filter: {describe_filter(tweet_filter)[:50]}"
            )
        )
        self.phrases_checkbox = QCheckBox("Join phrases, such as “side effects”")
        self.exclude_spam_checkbox = QCheckBox("Keep near-duplicates and spam from forming topics")
        self.seed_spin = create_seed_spin_box(value=previous_settings.seed)
        for checkbox, is_checked in (
            (self.filtered_checkbox, tweet_filter.has_conditions),
            (self.phrases_checkbox, previous_settings.phrases),
            (self.exclude_spam_checkbox, not previous_settings.spam),
        ):
            checkbox.setChecked(is_checked)
        self.body_layout.addLayout(create_form(("Numbers to try", self.topic_counts_edit)))
        self.body_layout.addWidget(self.filtered_checkbox)
        self.filtered_checkbox.setVisible(tweet_filter.has_conditions)
        advanced_section = CollapsibleSection(
            create_column(
                self.phrases_checkbox,
                self.exclude_spam_checkbox,
                create_form(("Seed", self.seed_spin)),
                spacing=10,
            )
        )
        self.body_layout.addWidget(advanced_section)
        self.button_layout.insertWidget(
            0, create_button("Stop words…", lambda: StopWordsDialog(workspace).open())
        )

    def submit(self) -> None:
        try:
            settings = TopicSettings(
                parse_topic_counts(self.topic_counts_edit.text()),
                phrases=self.phrases_checkbox.isChecked(),
                spam=not self.exclude_spam_checkbox.isChecked(),
                seed=self.seed_spin.value(),
                where=self._state.scope.where if self.filtered_checkbox.isChecked() else ALL_TWEETS,
            )
        except TsaError as error:
            self.set_error(str(error))
            return
        _start_topic_job(self._state, settings)
        self.accept()


class TopicsTab(ExploreTab):
    """Shows the active topic run, and lets the user name topics and group them into themes."""

    def __init__(self, state: ExploreState) -> None:
        super().__init__(state, "shape-outline")
        self.topics: TopicReport | None = None
        self._topic_number = 1
        self._saved_name_and_theme = ("", "")
        self.summary_label = create_label(role="muted", wrap=True)
        self.caption_label = create_label(role="caption", wrap=True)
        self.run_combo = ComboBox("Run")
        self.run_combo.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        self.run_combo.activated.connect(self._activate_run)
        self.delete_button = create_icon_button(
            "Delete this run", "delete-outline", self._confirm_delete_run
        )
        self.find_again_button = create_button("Find again…", self._open_find_dialog)
        self.stale_banner = Banner()
        self.table = Table("Topics", stretch_column=3)
        self.table.row_selected.connect(self._select_topic)
        self.table.row_activated.connect(lambda _: self._open_drill_down())
        self.name_edit = QLineEdit(placeholderText="What it is about")
        self.theme_combo = QComboBox()
        self.theme_combo.setEditable(True)
        self.theme_combo.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.theme_edit = self.theme_combo.lineEdit() or QLineEdit()
        self.theme_edit.setPlaceholderText("Topics with the same theme form a group")
        for signal in (
            self.name_edit.editingFinished,
            self.theme_edit.editingFinished,
            self.theme_combo.activated,
        ):
            signal.connect(lambda *_: self._save_name_and_theme())
        self.typical_tweets_label = create_label(wrap=True)
        self.typical_tweets_label.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse
        )
        self.detail_card = Card(
            "Topic",
            create_form(("Name", self.name_edit), ("Theme", self.theme_combo)),
            create_label("Typical tweets", "caption"),
            self.typical_tweets_label,
            STRETCH,
            create_row(create_button("All its tweets…", self._open_drill_down), STRETCH),
        )
        self.words_card = ChartCard(state)
        self.sentiment_card = ChartCard(state)
        self.themes_card = ChartCard(state)
        self.sizes_card = ChartCard(state)
        self.coherence_card = ChartCard(
            state, line_count=13, on_point_activated=self._confirm_topic_count
        )
        self.set_content(
            create_row(
                (self.summary_label, 1),
                self.run_combo,
                self.delete_button,
                self.find_again_button,
                spacing=8,
            ),
            self.stale_banner,
            Card("", self.table, self.caption_label),
            create_row((self.detail_card, 1), (self.words_card, 1), spacing=12),
            self.sentiment_card,
            self.themes_card,
            create_row((self.sizes_card, 1), (self.coherence_card, 1), spacing=12),
        )

    def refresh(self) -> None:
        state = self.state
        is_running = self.workspace.is_job_pending(_FIND_TOPICS_JOB_TITLE)
        self.find_again_button.setEnabled(not is_running)
        if not state.has_facet(TOPIC_FACET):
            self.topics = None
            text = "Topics are words that tweets use together. You name them, and form themes."
            self.show_empty_state(
                _FIND_TOPICS_JOB_TITLE + "…" if is_running else "No topics yet",
                text,
                "" if is_running else "Find topics…",
                self._open_find_dialog,
            )
            return
        self.show_content()
        request = partial(Project.topics, scope=state.scope)
        self.workspace.submit_preview(
            request, self._show_topics, on_error=self.caption_label.setText
        )
        self.workspace.submit_read(Project.topic_runs, self._show_runs)
        has_predictions = state.has_facet(state.task_facet_key)
        self.sentiment_card.set_view(
            View(of=state.task_facet_key, by=TOPIC_FACET) if has_predictions else None
        )
        theme_view = (
            View(of=state.task_facet_key, by=THEME_FACET)
            if has_predictions
            else View(of=THEME_FACET)
        )
        self.themes_card.set_view(theme_view if state.has_facet(THEME_FACET) else None)
        self.sizes_card.set_view(View(of=TOPIC_FACET))
        self.coherence_card.set_view(View("coherence"))

    def _show_topics(self, topics: TopicReport) -> None:
        is_same_run = bool(self.topics and self.topics.run.id == topics.run.id)
        self.topics = topics
        if not is_same_run:
            self._topic_number = 1
        self.summary_label.setText(topics.run.summary)
        self.caption_label.setText(topics.caption)
        self.stale_banner.set_text(topics.stale_warning)
        unit = capitalize_first(self.state.scope.unit)
        rows = [
            (
                topic_stats.topic.number,
                Cell(topic_stats.topic.name or "Unnamed", muted=not topic_stats.topic.name),
                topic_stats.topic.theme,
                topic_stats.topic.format_top_words(10),
                topic_stats.tweets,
                f"{topic_stats.share:.1%}",
                format_signed(topic_stats.mean_sentiment),
            )
            for topic_stats in topics.topics
        ]
        self.table.blockSignals(True)
        headers = (">", "Name", "Theme", "Top words", f">{unit}", ">Share", ">Sentiment")
        self.table.set_rows_compact(rows, _MAX_VISIBLE_ROWS, headers=headers, selectable=True)
        self.table.selectRow(self._topic_number - 1)
        self.table.blockSignals(False)
        self._show_topic(keep_focused_text=is_same_run)

    def _show_runs(self, runs: tuple[TopicRun, ...]) -> None:
        self.run_combo.set_options(
            (run.id, f"Run {run.id}: {len(run.topics)} topics") for run in runs
        )
        self.run_combo.setCurrentIndex(0)
        self.run_combo.setVisible(len(runs) > 1)

    def _get_selected_topic(self) -> TopicStatistics:
        assert self.topics
        return self.topics.topics[self._topic_number - 1]

    def _select_topic(self, row_index: int) -> None:
        if row_index >= 0:
            self._save_name_and_theme()
            self._topic_number = row_index + 1
            self._show_topic(keep_focused_text=False)

    def _show_topic(self, *, keep_focused_text: bool) -> None:
        """Show the details of the selected topic.

        If `keep_focused_text` is true, the field with focus is not overwritten. Saving the name
        refreshes the tab while the user may already be typing the theme.
        """
        topic_stats = self._get_selected_topic()
        assert self.topics
        self.detail_card.title_label.setText(f"Topic {topic_stats.topic.number}")
        if not (keep_focused_text and self.name_edit.hasFocus()):
            self.name_edit.setText(topic_stats.topic.name)
        if not (keep_focused_text and self.theme_combo.hasFocus()):
            self.theme_combo.clear()
            self.theme_combo.addItems(self.topics.run.themes)
            self.theme_combo.setEditText(topic_stats.topic.theme)
        self._saved_name_and_theme = topic_stats.topic.name, topic_stats.topic.theme
        texts = [
            " ".join(html.unescape(fix_mojibake(tweet.text)).split())
            for tweet in topic_stats.typical
        ]
        excerpts = (
            text[:_MAX_TWEET_LENGTH] + ("…" if len(text) > _MAX_TWEET_LENGTH else "")
            for text in texts[:_TYPICAL_TWEET_COUNT]
        )
        self.typical_tweets_label.setText(
            "\n\n".join(excerpts) or "None of them passes the filter."
        )
        self.words_card.set_view(
            View("topic-words", within=((TOPIC_FACET, str(topic_stats.topic.number)),))
        )

    def _save_name_and_theme(self) -> None:
        name = self.name_edit.text()
        theme = self.theme_combo.currentText()
        topic_number = self._topic_number
        if self.topics and (name, theme) != self._saved_name_and_theme:
            self._saved_name_and_theme = name, theme
            self.workspace.submit_write(
                lambda project: project.name_topic(topic_number, name, theme=theme)
            )

    def _open_drill_down(self) -> None:
        topic = self._get_selected_topic().topic
        DrillDownDialog(
            self.state, f"Topic {topic.title}", [(TOPIC_FACET, str(topic.number))]
        ).open()

    def _open_find_dialog(self) -> None:
        FindTopicsDialog(
            self.state, self.topics.run.settings if self.topics else TopicSettings()
        ).open()

    def _confirm_topic_count(self, point: ChartPoint) -> None:
        if self.topics and int(point.name) != len(self.topics.topics):
            settings = replace(self.topics.run.settings, count=int(point.name))
            text = f"Their coherence is {point.value:.3f}. The current run is kept."
            start_job = partial(_start_topic_job, self.state, settings)
            confirm_action(
                self, f"Use {point.name} topics?", text, f"Use {point.name} topics", start_job
            )

    def _activate_run(self) -> None:
        run_id = self.run_combo.value()
        self.workspace.submit_write(lambda project: project.use_topics(run_id))

    def _confirm_delete_run(self) -> None:
        run_id = self.run_combo.value()
        delete_run = partial(
            self.workspace.submit_write, lambda project: project.delete_topics(run_id)
        )
        confirm_action(
            self,
            "Delete these topics?",
            "Their names and themes are also deleted.",
            "Delete",
            delete_run,
        )
