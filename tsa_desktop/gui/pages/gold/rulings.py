"""The Rulings tab: a keyboard-driven queue of the tweets that need a ruling by the lead."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QKeyEvent, QKeySequence, QShowEvent
from PySide6.QtWidgets import QApplication, QLineEdit, QPushButton, QStackedWidget, QTabBar, QWidget

from tsa_desktop.domain.errors import TsaError
from tsa_desktop.domain.formatting import format_count, sanitize_text
from tsa_desktop.domain.labelling import (
    RULING_REASON_TITLES,
    AnnotatorResponse,
    RulingCase,
    RulingQueue,
    RulingReason,
)
from tsa_desktop.domain.tasks import Task, capitalize_first
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.domain.votes import ConsensusState
from tsa_desktop.gui.pages.label.label_buttons import LabelButtonGrid
from tsa_desktop.gui.pages.stacked_tab import StackedTab
from tsa_desktop.gui.widgets.charts import Bar, BarChart
from tsa_desktop.gui.widgets.controls import ComboBox, ElidedLabel, create_button, create_label
from tsa_desktop.gui.widgets.dialogs import Dialog, show_error
from tsa_desktop.gui.widgets.input_gate import InputGate
from tsa_desktop.gui.widgets.keyboard import COMMAND_MODIFIERS, ScrollAreaFocusFilter
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Card,
    TabWidget,
    create_column,
    create_form,
    create_panel,
    create_row,
)
from tsa_desktop.gui.widgets.table import Cell, Table
from tsa_desktop.gui.widgets.text_panes import MarkdownView, TweetView
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_MAX_LABELS_WITH_EMPTY_BARS = 7
_SCROLL_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
_NAVIGATION_KEYS = (Qt.Key.Key_Left, Qt.Key.Key_Right)


class CaseView(QWidget):
    """Shows one tweet that needs a ruling, with its votes and the guidelines.

    Clicking a label button calls `on_label_chosen` with the label's name.
    """

    def __init__(self, on_label_chosen: Callable[[str], object]) -> None:
        super().__init__()
        self._on_label_chosen = on_label_chosen
        self._task: Task | None = None
        self._case: RulingCase | None = None
        self.status_label = ElidedLabel(role="muted")
        self.tweet_view = TweetView(1.45)
        self.context_view = TweetView()
        self.context_view.setAccessibleName("Notes and fields")
        for view in (self.tweet_view, self.context_view):
            view.setMinimumHeight(self.fontMetrics().height() * 2)
        self.note_edit = QLineEdit(
            placeholderText="Optional note: type it, press Enter, then pick a label"
        )
        self.note_edit.setAccessibleName("Note on the ruling")
        self.vote_counts_chart = BarChart("Votes per label")
        self.responses_table = Table(
            "Answers", ["Annotator", "Answer"], stretch_column=1, selectable=False
        )
        ScrollAreaFocusFilter(self.responses_table)
        self._guidelines_view = MarkdownView("Guidelines")
        self._buttons_stack = QStackedWidget()
        side_tabs = TabWidget("Beside the tweet")
        side_tabs.addTab(
            create_panel(
                create_column(
                    self.vote_counts_chart,
                    (self.responses_table, 1),
                    spacing=6,
                    margins=(0, 8, 0, 0),
                )
            ),
            "Votes",
        )
        side_tabs.addTab(self._guidelines_view, "Guidelines")
        side_card = Card("", side_tabs)
        side_card.body_layout.setContentsMargins(14, 4, 14, 8)
        status_row = create_row(self.status_label, margins=(12, 0, 12, 0))
        tweet_card = Card("", status_row, (self.tweet_view, 3), (self.context_view, 2))
        tweet_card.body_layout.setSpacing(2)
        main_column = create_column(
            (tweet_card, 1), self.note_edit, self._buttons_stack, spacing=10
        )
        self.setLayout(create_row((main_column, 9), (side_card, 5), spacing=14))

    def set_task(self, task: Task) -> None:
        """Rebuild the label buttons and the guidelines if `task` has changed."""
        if task == self._task:
            return
        if self._task:
            self.label_buttons.deleteLater()
        self._task = task
        self._case = None
        self.label_buttons: LabelButtonGrid = LabelButtonGrid(task, self._on_label_chosen)
        self._buttons_stack.setCurrentIndex(self._buttons_stack.addWidget(self.label_buttons))
        self._guidelines_view.show_markdown(task.guidelines or "This task has no guidelines yet.")

    def set_case(self, task: Task, case: RulingCase) -> None:
        """Show `case`. If it is already shown, do nothing, so that a partly typed note is kept."""
        self.set_task(task)
        if case == self._case:
            return
        self._case = case
        reasons = (
            reason
            for reason in case.reasons
            if reason not in (RulingReason.DISPUTED, RulingReason.RULED)
        )
        status_text = (
            f"Excluded ({case.excluded})" if case.excluded else capitalize_first(case.status_text)
        )
        self.status_label.setText(
            "  ·  ".join([status_text, *(RULING_REASON_TITLES[reason] for reason in reasons)])
        )
        self.tweet_view.setPlainText(case.tweet.text)
        fields = {"Id": case.tweet.id, "Author": case.tweet.author, **case.tweet.fields}
        field_texts = [f"{name}: {value}" for name, value in fields.items() if value]
        notes = [
            f"{response.annotator}: “{response.note}”" for response in case.says if response.note
        ]
        self.context_view.setPlainText(
            sanitize_text("\n".join([*notes, "  ·  ".join(field_texts)]))
        )
        self.note_edit.setText(case.note or "")
        self.label_buttons.select_label(case.label)
        self.vote_counts_chart.set_bars(
            [
                Bar(label.title, vote_count, label.colour, f"{vote_count:,}")
                for label in task.labels
                if (vote_count := case.tally.get(label.name, 0))
                or len(task.labels) <= _MAX_LABELS_WITH_EMPTY_BARS
            ]
        )
        self.responses_table.set_rows(
            [
                (response.annotator_text, _build_response_cell(task, response))
                for response in case.says
            ]
        )


def _build_response_cell(task: Task, response: AnnotatorResponse) -> Cell:
    return Cell(
        capitalize_first(response.text),
        dot=task.get_label(response.label).colour if response.label else "",
        muted=response.left_out or response.conflict or not response.label,
        tooltip=response.note or "",
    )


class RulingsTab(StackedTab):
    """Steps through the tweets that need a ruling.

    Ruled tweets stay in the list until the tab is hidden, so that Back can return to them.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.setAccessibleName("Rulings")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._queue = RulingQueue((), 0, {}, ())
        self._queue_key: tuple[str, str | None] | None = None
        self._tweet_ids: list[str] = []
        self._index = 0
        self._undo_stack: list[tuple[int, Callable[[], object]]] = []
        self._key_actions: dict[int, Callable[[], object]] = {}
        self.case: RulingCase | None = None
        self.reason_combo = ComboBox("Tweets to show")
        self.position_label = create_label(role="muted")
        self.reason_combo.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        self.reason_combo.activated.connect(self._apply_filter)
        self.exclude_off_topic_button = create_button(
            "Exclude marked tweets…", self._open_exclude_off_topic_dialog
        )
        self.exclude_off_topic_button.hide()
        self.case_view = CaseView(self.set_ruling)
        self.status_label = ElidedLabel(role="success")
        self.status_label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.back_button = self._create_action_button(
            "←  Back", lambda: self._go_to_index(self._index - 1), Qt.Key.Key_Left
        )
        self.skip_button = self._create_action_button(
            "S  Skip", lambda: self._go_to_index(self._index + 1), Qt.Key.Key_S, Qt.Key.Key_Right
        )
        self.exclude_button = self._create_action_button(
            "X  Exclude", self._exclude_tweet, Qt.Key.Key_X
        )
        self.note_button = self._create_action_button(
            "F  Note", self.case_view.note_edit.setFocus, Qt.Key.Key_F
        )
        self.withdraw_button = self._create_action_button(
            "Del  Withdraw", lambda: self.set_ruling(None), Qt.Key.Key_Delete, Qt.Key.Key_Backspace
        )
        undo_keys = QKeySequence("Ctrl+Z").toString(QKeySequence.SequenceFormat.NativeText)
        self.undo_button = self._create_action_button(f"{undo_keys}  Undo", self._undo_last_action)
        self.case_view.note_edit.returnPressed.connect(self.setFocus)
        action_buttons = (
            self.back_button,
            self.skip_button,
            self.exclude_button,
            self.note_button,
            self.withdraw_button,
            self.undo_button,
        )
        banner_row = create_row()
        self.build_layout(
            "gavel",
            self.case_view,
            above=[
                create_row(
                    self.reason_combo,
                    self.position_label,
                    STRETCH,
                    self.exclude_off_topic_button,
                    spacing=12,
                )
            ],
            below=[banner_row, create_row(*action_buttons, (self.status_label, 1), spacing=2)],
        )
        self.input_gate = InputGate(self, (self.case_view.tweet_view.viewport(), self.empty_state))
        self.input_gate.filter_clicks(
            (self.skip_button, self.exclude_button, self.withdraw_button, self.undo_button)
        )
        banner_row.addWidget(self.input_gate.banner)

    def _create_action_button(
        self, title: str, action: Callable[[], object], *keys: int
    ) -> QPushButton:
        action_button = create_button(title, action, role="flat")
        action_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        action_button.setEnabled(False)
        self._key_actions.update(dict.fromkeys(keys, action_button.click))
        return action_button

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if not isinstance(QApplication.focusWidget(), QTabBar):
            self.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._queue_key = None
            self._version = -1

    def keyPressEvent(self, event: QKeyEvent) -> None:
        label_names_by_key = {
            task_label.key: task_label.name for task_label in self.workspace.task.labels
        }
        action = self._key_actions.get(event.key())
        if event.matches(QKeySequence.StandardKey.Undo):
            action = self.undo_button.click
        elif event.modifiers() & COMMAND_MODIFIERS:
            action = None
        elif event.text().lower() in label_names_by_key:
            action = partial(self.set_ruling, label_names_by_key[event.text().lower()])
        if self.input_gate.handle_resume_key(event):
            event.accept()
        elif event.key() in _SCROLL_KEYS:
            self.case_view.tweet_view.keyPressEvent(event)
        elif action is None:
            super().keyPressEvent(event)
        elif event.key() in _NAVIGATION_KEYS or (
            not event.isAutoRepeat() and self.input_gate.accept_input(event)
        ):
            action()

    def refresh(self) -> None:
        task_name = self.workspace.task.name
        reason = self.reason_combo.value()
        if self._queue_key != (task_name, reason):
            self._queue_key = (task_name, reason)
            self._tweet_ids = []
            self._undo_stack = []
            self._index = 0
            self.case = None
            self._update_buttons()
        self.workspace.submit_read(
            partial(Project.ruling_queue, task=task_name, reason=reason), self._show_queue
        )

    def _apply_filter(self) -> None:
        self.setFocus()
        self.refresh()

    def _show_queue(self, queue: RulingQueue) -> None:
        if not self.isVisible():
            return
        self._queue = queue
        reason_options = (
            (reason, f"{RULING_REASON_TITLES[reason]} ({count:,})")
            for reason, count in queue.reasons.items()
        )
        self.reason_combo.set_options([(None, f"Need a ruling ({queue.open:,})"), *reason_options])
        self.exclude_off_topic_button.setVisible(bool(queue.off_topic))
        self._tweet_ids = list(dict.fromkeys([*self._tweet_ids, *queue.ids]))
        self._go_to_index(self._index)

    def _go_to_index(self, index: int) -> None:
        workspace = self.workspace
        self._index = index
        previous_id = self.case.tweet.id if self.case else None
        self.case = None
        if index < len(self._tweet_ids):
            self.case = workspace.project.case(self._tweet_ids[index], task=workspace.task.name)
            self.case_view.set_case(workspace.task, self.case)
            self.input_gate.filter_clicks(self.case_view.label_buttons.buttons)
        else:
            self._show_end_of_queue()
        self.set_content_visible(self.case is not None)
        self.position_label.setText(
            f"{index + 1:,} of {len(self._tweet_ids):,}" if self.case else ""
        )
        self._update_buttons()
        if previous_id != (self.case.tweet.id if self.case else None):
            self.input_gate.repaint_views()

    def _update_buttons(self) -> None:
        self.back_button.setEnabled(self._index > 0)
        for action_button in (self.skip_button, self.exclude_button, self.note_button):
            action_button.setEnabled(self.case is not None)
        self.withdraw_button.setEnabled(
            self.case is not None and self.case.state is ConsensusState.RULED
        )
        self.undo_button.setEnabled(bool(self._undo_stack))

    def _show_end_of_queue(self) -> None:
        if remaining_count := len(self._queue.ids):
            text = f"This list still has {format_count(remaining_count, 'tweet')}."
            self.empty_state.set_content(
                "You have reached the end", text, "Start again", self._restart_queue
            )
        else:
            text = (
                "Disputed and flagged tweets come here, with those that a closed round left open."
            )
            go_to_overview = partial(self.workspace.show_page, "gold", "Overview")
            self.empty_state.set_content(
                "Nothing to rule on here", text, "Go to Overview", go_to_overview
            )

    def _restart_queue(self) -> None:
        self._queue_key = None
        self._apply_filter()

    def set_ruling(self, label_name: str | None) -> None:
        """Save `label_name` as the ruling on the current tweet, and go to the next tweet.

        If `label_name` is None, withdraw the ruling and stay on the tweet.
        """
        if case := self.case:
            previous_label = case.label if case.state is ConsensusState.RULED else None
            if self._save_ruling(case, label_name, self.case_view.note_edit.text()):
                self._undo_stack.append(
                    (self._index, partial(self._save_ruling, case, previous_label, case.note))
                )
                if label_name:
                    self._finish_action(f"Ruled {label_name} ✓", self._index + 1)
                else:
                    self._finish_action("Withdrawn ✓", self._index)

    def _save_ruling(self, case: RulingCase, label_name: str | None, note: str | None) -> bool:
        project, task_name = self.workspace.project, self.workspace.task.name
        try:
            if label_name:
                project.rule(case.tweet.id, label_name, task=task_name, note=note)
            else:
                project.withdraw_ruling(case.tweet.id, task=task_name)
        except TsaError as error:
            show_error(self, f"That was not saved. {error}")
            return False
        self.workspace.mark_changed()
        return True

    def _exclude_tweet(self) -> None:
        if self.case and not self.case.excluded:
            tweet_filter = TweetFilter(ids=(self.case.tweet.id,))
            submit_write = self.workspace.submit_write
            submit_write(partial(Project.exclude, where=tweet_filter))
            self._undo_stack.append(
                (self._index, lambda: submit_write(partial(Project.include, where=tweet_filter)))
            )
            self._finish_action("Excluded ✓", self._index + 1)

    def _undo_last_action(self) -> None:
        index, undo_action = self._undo_stack.pop()
        undo_action()
        self._finish_action("Undone ✓", index)

    def _finish_action(self, status_text: str, next_index: int) -> None:
        self.status_label.setText(status_text)
        self.setFocus()
        self._go_to_index(next_index)

    def _open_exclude_off_topic_dialog(self) -> None:
        options = (
            (
                annotator_count,
                f"{format_count(annotator_count, 'person', 'people')}: "
                f"{format_count(tweet_count, 'tweet')}",
            )
            for annotator_count, tweet_count in enumerate(self._queue.off_topic, 1)
        )
        threshold_combo = ComboBox("Marked by at least", options)
        threshold_combo.set_value(2)
        text = (
            "They leave queues, agreement and new gold sets. The Tweets page can bring them back."
        )
        items = (
            create_label(text, "muted", wrap=True),
            create_form(("Marked by at least", threshold_combo)),
        )
        dialog = Dialog(self, "Exclude tweets marked off topic", *items, ok_text="Exclude")
        task_name = self.workspace.task.name
        dialog.accepted.connect(
            lambda: self.workspace.submit_write(
                partial(
                    Project.exclude_off_topic, at_least=threshold_combo.value(), task=task_name
                ),
                self._on_tweets_excluded,
            )
        )
        dialog.open()

    def _on_tweets_excluded(self, excluded_count: int) -> None:
        self.workspace.show_status(f"Excluded {format_count(excluded_count, 'tweet')}.")
        self._restart_queue()
