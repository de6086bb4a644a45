"""The labelling panel: the current tweet, the label buttons and the guidelines."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QMargins, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QLineEdit, QPushButton, QSplitter, QStackedWidget, QWidget

from tsa_desktop.domain.errors import ReadOnlyError, TsaError
from tsa_desktop.domain.labelling import LabellingCard, PracticeFeedback, SavedResponse
from tsa_desktop.domain.votes import EntryKind
from tsa_desktop.gui.file_recovery import RELOCATE_BUTTON_TEXT
from tsa_desktop.gui.pages.label.label_buttons import LabelButtonGrid
from tsa_desktop.gui.widgets.controls import (
    ElidedLabel,
    create_button,
    create_label,
    set_text_or_hide,
)
from tsa_desktop.gui.widgets.dialogs import Dialog, confirm_action, show_error
from tsa_desktop.gui.widgets.input_gate import InputGate
from tsa_desktop.gui.widgets.keyboard import COMMAND_MODIFIERS
from tsa_desktop.gui.widgets.layout import (
    Banner,
    Card,
    EmptyState,
    create_column,
    create_panel,
    create_row,
)
from tsa_desktop.gui.widgets.reflow import ReflowGrid
from tsa_desktop.gui.widgets.text_panes import MarkdownView, TweetView
from tsa_desktop.project.gui_support import Session

_MAX_FIELD_LENGTH = 700
_TWEET_FONT_SCALE = 1.6
_COMPACT_TWEET_FONT_SCALE = 1.1
_LINE_SCROLL_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down)
_PAGE_SCROLL_KEYS = (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
_AUTO_REPEAT_KEYS = (Qt.Key.Key_Left, Qt.Key.Key_Right, *_LINE_SCROLL_KEYS, *_PAGE_SCROLL_KEYS)


class LabellingPanel(QWidget):
    """Shows the current tweet of `session`, and records responses from the keyboard and the mouse.

    Emits `position_changed` after every step, and `project_modified` after each write. Emits
    `relocation_requested` when the project file is read-only and the user chooses to continue in a
    copy.
    """

    position_changed = Signal()
    project_modified = Signal()
    relocation_requested = Signal()

    def __init__(self, session: Session, *, is_compact: bool) -> None:
        super().__init__()
        self.session = session
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.tweet_view = TweetView()
        self.fields_label = create_label(role="muted", wrap=True)
        self.remarks_label = ElidedLabel(role="muted")
        self.status_label = ElidedLabel(role="success")
        self.status_label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.feedback_banner = Banner("Continue (Enter)", self._show_current_card)
        self.finished_state = EmptyState("check-circle-outline")
        self._buttons_stack = QStackedWidget()
        self._guidelines_stack = QStackedWidget()
        self._stack = QStackedWidget()
        self.button_grids = [LabelButtonGrid(task, self.cast_vote) for task in session.tasks]
        for task, button_grid in zip(session.tasks, self.button_grids, strict=True):
            guidelines_view = MarkdownView(f"Guidelines for {task.name}")
            guidelines_view.show_markdown(task.guidelines or "The lead has written no guidelines.")
            self._buttons_stack.addWidget(button_grid)
            self._guidelines_stack.addWidget(guidelines_view)
        self.input_gate = InputGate(self, (self.tweet_view.viewport(), self.finished_state))
        self._is_compact: bool | None = None
        self._key_actions: dict[int, Callable[[], object]] = {}
        self.back_button = self._create_action_button(
            "←  Back", partial(self.navigate, session.go_back), Qt.Key.Key_Left
        )
        self.forward_button = self._create_action_button(
            "→  Forward", partial(self.navigate, session.go_forward), Qt.Key.Key_Right
        )
        self.skip_button = self._create_action_button(
            "S  Skip", partial(self._record_response, session.skip), Qt.Key.Key_S
        )
        self.off_topic_button = self._create_action_button(
            "X  Off topic", partial(self._record_response, session.mark_off_topic), Qt.Key.Key_X
        )
        self.off_topic_button.setToolTip("Off topic or unreadable")
        self.flag_button = self._create_action_button(
            "F  Flag", self._open_flag_dialog, Qt.Key.Key_F
        )
        undo_keys = QKeySequence("Ctrl+Z").toString(QKeySequence.SequenceFormat.NativeText)
        self.undo_button = self._create_action_button(
            f"{undo_keys}  Undo", self._undo_last_response
        )
        self._key_actions[Qt.Key.Key_End] = partial(self.navigate, session.resume)
        self.input_gate.filter_clicks(
            (self.skip_button, self.off_topic_button, self.flag_button, self.undo_button)
        )
        self.input_gate.filter_clicks(
            label_button
            for button_grid in self.button_grids
            for label_button in button_grid.buttons
        )
        self._build_layout()
        self.set_compact(is_compact)
        self._show_current_card()

    def _build_layout(self) -> None:
        inset_row = partial(create_row, margins=(12, 0, 12, 0))
        tweet_card = Card(
            "", inset_row(self.remarks_label), (self.tweet_view, 1), inset_row(self.fields_label)
        )
        self._tweet_card = tweet_card
        self._normal_margins = tweet_card.body_layout.contentsMargins()
        self._tweet_layout = create_column((tweet_card, 1), self.feedback_banner, spacing=12)
        self._stack.addWidget(create_panel(self._tweet_layout))
        self._stack.addWidget(self.finished_state)
        action_buttons = (
            self.back_button,
            self.forward_button,
            self.skip_button,
            self.off_topic_button,
            self.flag_button,
            self.undo_button,
        )
        self._scroll_hint_label = hint_label = ElidedLabel("Page Up, Page Down", "caption")
        hint_label.setAlignment(self.status_label.alignment())
        guidelines_card = Card(
            "",
            inset_row(create_label("Guidelines", "heading"), (hint_label, 1)),
            (self._guidelines_stack, 1),
        )
        guidelines_card.body_layout.setContentsMargins(6, 15, 4, 8)
        guidelines_card.body_layout.setSpacing(0)
        splitter = QSplitter(handleWidth=14)
        splitter.addWidget(self._stack)
        splitter.addWidget(guidelines_card)
        splitter.setCollapsible(0, False)
        splitter.setSizes([2100, 1000])
        self._action_grid = ReflowGrid(action_buttons, spacing=2, max_columns=len(action_buttons))
        action_row = create_row(self._action_grid, (self.status_label, 1), spacing=2)
        self._layout = create_column((splitter, 1), self.input_gate.banner, action_row)
        self.setLayout(self._layout)

    def set_compact(self, is_compact: bool) -> None:
        """Switch the compact layout, which fits a whole tweet in a short window, on or off."""
        if is_compact == self._is_compact:
            return
        self._is_compact = is_compact
        point_size = self.font().pointSizeF() * (
            _COMPACT_TWEET_FONT_SCALE if is_compact else _TWEET_FONT_SCALE
        )
        # Use a style sheet, because switching between the light and dark themes resets setFont.
        self.tweet_view.setStyleSheet(f"QPlainTextEdit {{ font-size: {point_size:.1f}pt }}")
        self.tweet_view.setMinimumHeight(self.fontMetrics().height() * 2)
        self._tweet_card.body_layout.setContentsMargins(
            QMargins(4, 4, 4, 4) if is_compact else self._normal_margins
        )
        self._tweet_card.body_layout.setSpacing(0 if is_compact else 10)
        self._layout.setSpacing(4 if is_compact else 10)
        self._scroll_hint_label.setVisible(not is_compact)
        self._action_grid.setStyleSheet("QPushButton { padding: 2px 3px }" if is_compact else "")
        # At full width the buttons need fewer rows, which leaves more height for the tweet.
        source_layout, target_layout = self._tweet_layout, self._layout
        if not is_compact:
            source_layout, target_layout = target_layout, source_layout
        source_layout.removeWidget(self._buttons_stack)
        target_layout.insertWidget(1 if is_compact else 2, self._buttons_stack)
        self._buttons_stack.setVisible(self.session.card is not None)
        for button_grid in self.button_grids:
            button_grid.set_short(is_compact)
        # Qt would otherwise keep the cached size hints of a hidden panel.
        for widget in self.findChildren(QWidget):
            widget.updateGeometry()

    def _create_action_button(
        self, title: str, action: Callable[[], object], *keys: int
    ) -> QPushButton:
        action_button = create_button(title, action, role="flat")
        action_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._key_actions.update(dict.fromkeys(keys, action_button.click))
        return action_button

    def keyPressEvent(self, event: QKeyEvent) -> None:
        action = self._get_key_action(event)
        if self.input_gate.handle_resume_key(event):
            event.accept()
        elif action is None:
            super().keyPressEvent(event)
        elif (
            event.key() in _AUTO_REPEAT_KEYS
            or event.matches(QKeySequence.StandardKey.Copy)
            or (not event.isAutoRepeat() and self.input_gate.accept_input(event))
        ):
            action()

    def _get_key_action(self, event: QKeyEvent) -> Callable[[], object] | None:
        key = event.key()
        if event.matches(QKeySequence.StandardKey.Undo):
            return self.undo_button.click
        if event.matches(QKeySequence.StandardKey.Copy):
            return self.tweet_view.copy
        if event.modifiers() & COMMAND_MODIFIERS:
            return None
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            return (
                self._show_current_card
                if self.session.card
                else self.finished_state.action_button.click
            )
        if key in (*_LINE_SCROLL_KEYS, *_PAGE_SCROLL_KEYS):
            pane = (
                self.tweet_view
                if key in _LINE_SCROLL_KEYS
                else self._guidelines_stack.currentWidget()
            )
            return partial(pane.keyPressEvent, event) if pane else None
        if card := self.session.card:
            for task_label in card.task.labels:
                if task_label.key == event.text().lower():
                    return partial(self.cast_vote, task_label.name)
        return self._key_actions.get(key)

    def cast_vote(self, label_name: str) -> None:
        """Vote `label_name` for the current tweet."""
        self._record_response(partial(self.session.vote, label_name))

    def navigate(self, move_session: Callable[[], object]) -> None:
        """Call `move_session`, which changes the session's position, and show the tweet there."""
        move_session()
        self.status_label.clear()
        self._show_current_card()

    def _record_response(self, respond: Callable[[], SavedResponse]) -> None:
        card = self.session.card
        # While feedback is shown, the session is already at a tweet that is not displayed yet.
        if card is None or not self.feedback_banner.isHidden():
            return
        try:
            response = respond()
        except TsaError as error:
            self._show_save_error(error)
            return
        self.status_label.setText(f"Saved: {response.label or response.kind} ✓")
        self.project_modified.emit()
        if response.feedback:
            self._display_card(replace(card, label=response.label))
            self._show_feedback(response.feedback)
        else:
            self._show_current_card()

    def _undo_last_response(self) -> None:
        try:
            was_undone = self.session.undo()
        except TsaError as error:
            self._show_save_error(error)
            return
        self.status_label.setText("Undone ✓" if was_undone else "Nothing to undo")
        self.project_modified.emit()
        self._show_current_card()

    def _open_flag_dialog(self) -> None:
        if self.session.card is None or not self.feedback_banner.isHidden():
            return
        existing_note = self.session.card.flag
        note_edit = QLineEdit(
            existing_note or "", placeholderText="What should the lead know? (optional)"
        )
        note_edit.setAccessibleName("Note")
        dialog = Dialog(self, "Flag this tweet for the lead", note_edit, ok_text="Flag")
        dialog.accepted.connect(lambda: self._set_flag(note_edit.text()))
        if existing_note is not None:
            remove_button = create_button("Remove the flag", dialog.reject)
            remove_button.clicked.connect(lambda: self._set_flag(None))
            dialog.button_layout.insertWidget(0, remove_button)
        dialog.open()

    def _set_flag(self, note: str | None) -> None:
        try:
            self.session.set_flag(note)
        except TsaError as error:
            self._show_save_error(error)
            return
        self.status_label.setText("Flag removed ✓" if note is None else "Flagged ✓")
        self.project_modified.emit()
        self._show_current_card()

    def _show_save_error(self, error: TsaError) -> None:
        self.status_label.clear()
        if isinstance(error, ReadOnlyError):
            text = f"{error} Your earlier answers are safe."
            confirm_action(
                self,
                "That was not saved",
                text,
                RELOCATE_BUTTON_TEXT,
                self.relocation_requested.emit,
            )
        else:
            show_error(self, f"That was not saved. {error}")

    def _show_feedback(self, feedback: PracticeFeedback) -> None:
        if feedback.right:
            text = f"Right: the lead also chose {feedback.label}."
        else:
            text = f"The lead chose {feedback.label}."
        self.feedback_banner.set_text(f"{text} {feedback.note or ''}".strip())
        self.position_changed.emit()
        self.input_gate.repaint_views()

    def _show_current_card(self) -> None:
        session = self.session
        self.feedback_banner.set_text("")
        self._stack.setCurrentIndex(0 if session.card else 1)
        self._buttons_stack.setVisible(session.card is not None)
        if session.card:
            self._display_card(session.card)
        self.back_button.setEnabled(session.position > 0)
        self.forward_button.setEnabled(session.position < len(session))
        for action_button in (self.skip_button, self.off_topic_button, self.flag_button):
            action_button.setEnabled(session.card is not None)
        self.position_changed.emit()
        self.input_gate.repaint_views()

    def _display_card(self, card: LabellingCard) -> None:
        session = self.session
        task_index = self.session.tasks.index(card.task)
        self._buttons_stack.setCurrentIndex(task_index)
        self._guidelines_stack.setCurrentIndex(task_index)
        self.button_grids[task_index].select_label(card.label)
        self.tweet_view.setPlainText(card.tweet.text)
        fields = [("Author", card.tweet.author), *card.tweet.fields.items()]
        lines = [f"{name}: {value[:_MAX_FIELD_LENGTH]}" for name, value in fields if value]
        set_text_or_hide(self.fields_label, "\n".join(lines))
        task_count = len(session.tasks)
        steps_back = len(session) - session.position
        remarks = {
            f"Question {task_index + 1} of {task_count}: {card.task.name}": task_count > 1,
            "Practice: you see the lead's answer after yours": card.practice,
            "You skipped this": card.answer is EntryKind.SKIP,
            "You marked this as off topic": card.answer is EntryKind.OFF_TOPIC,
            f"You chose {card.label}": card.answer is EntryKind.VOTE,
            "Flagged": card.flag is not None,
            f"{steps_back:,} back. Press End to carry on": steps_back > 0,
        }
        self.remarks_label.setText(
            "  ·  ".join(text for text, applies in remarks.items() if applies)
        )
