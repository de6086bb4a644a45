"""The Label page, with its start form and the dialog for reviewing earlier responses."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QKeyEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QComboBox, QProgressBar, QStackedWidget, QWidget

from tsa_desktop.domain.formatting import format_count, format_duration
from tsa_desktop.domain.labelling import LabellingQueue, QueueProgress
from tsa_desktop.domain.status import ProjectStatus
from tsa_desktop.domain.tasks import Task, capitalize_first
from tsa_desktop.domain.tweets import ALL_TWEETS, TweetFilter
from tsa_desktop.domain.votes import MODEL_SELECTION_METHODS, SelectionMethod, TweetSelection
from tsa_desktop.gui.file_recovery import RelocateBanner, relocate_project, save_copy
from tsa_desktop.gui.pages.base import PAGE_MARGINS, Page
from tsa_desktop.gui.pages.label.panel import LabellingPanel
from tsa_desktop.gui.widgets.controls import (
    Callback,
    ComboBox,
    create_button,
    create_label,
    set_text_or_hide,
)
from tsa_desktop.gui.widgets.dialogs import Dialog
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Banner,
    Card,
    CollapsibleSection,
    EmptyState,
    PageHeader,
    create_column,
    create_form,
    create_row,
)
from tsa_desktop.gui.widgets.table import Cell, Table, build_label_cell
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project
from tsa_desktop.project.gui_support import Session, get_last_annotator

_ORDER_TITLES = {
    SelectionMethod.RANDOM: "Random, which gives unbiased estimates",
    SelectionMethod.IN_ORDER: "As imported",
    SelectionMethod.UNSURE: "First what the model is unsure of",
    SelectionMethod.RARE: "First what is likely in a rare class",
    SelectionMethod.FLAGGED: "Flagged claims, the most repeated first",
}


_SAVE_COPY_TEXT = "Save a copy to send back"
_SELECTION_BATCH_SIZE = 200
# A window shorter than this many lines of text uses the compact layout.
_MIN_NORMAL_LAYOUT_LINES = 25
_NORMAL_MARGINS = (*PAGE_MARGINS[:3], 12)
_COMPACT_MARGINS = (10, 4, 10, 2)


class StartForm(QWidget):
    """Asks for the annotator's name and the labelling order."""

    def __init__(
        self, on_start: Callback, on_clear_filter: Callback, on_label_as_team: Callback
    ) -> None:
        super().__init__()
        self.name_combo = QComboBox(editable=True)
        self.name_combo.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        # Disable completion: "Ann" completed to "Anna" would change another annotator's votes.
        self.name_combo.setCompleter(None)  # type: ignore[arg-type]
        self.order_combo = ComboBox("Order", _ORDER_TITLES.items())
        self.description_label = create_label(role="muted", wrap=True)
        self.error_label = create_label(role="error", wrap=True)
        self.filter_banner = Banner("Label all", on_clear_filter)
        self.start_button = create_button("Start labelling", on_start, role="primary")
        self.team_button = create_button("Label as a team", on_label_as_team)
        if line_edit := self.name_combo.lineEdit():
            line_edit.returnPressed.connect(self.start_button.click)
        self._advanced_section = CollapsibleSection(create_form(("Order", self.order_combo)))
        card = Card(
            "Who is labelling?",
            self.description_label,
            self.filter_banner,
            create_form(("Your name", self.name_combo)),
            self._advanced_section,
            self.error_label,
            create_row(STRETCH, self.team_button, self.start_button),
        )
        card.setMaximumWidth(self.fontMetrics().height() * 28)
        self.setLayout(create_column(STRETCH, create_row(STRETCH, (card, 100), STRETCH), STRETCH))
        self.setFocusProxy(self.name_combo)
        self.error_label.hide()

    def set_choices(
        self, task: Task, annotators: Sequence[str], last_annotator: str | None
    ) -> None:
        """Describe `task` and list `annotators`.

        A name that is already typed is kept. Otherwise `last_annotator` is filled in.
        """
        typed_name = self.name_combo.currentText()
        self.name_combo.clear()
        self.name_combo.addItems(list(annotators))
        self.name_combo.setEditText(typed_name or last_annotator or "")
        self.description_label.setText(
            f"Each tweet needs {format_count(task.quorum, 'vote')} for {task.name}. "
            "You will not see anyone else's votes, nor any score or prediction."
        )

    def select_order(self, order: SelectionMethod) -> None:
        """Select `order`, and expand the section that shows it."""
        self.order_combo.set_value(order)
        self._advanced_section.toggle_button.setChecked(True)

    def set_error(self, message: str) -> None:
        """Show the error `message`, or hide the error label if it is empty."""
        set_text_or_hide(self.error_label, message)


class _ResponseRows(Sequence[Any]):
    """Table rows of a session's responses, newest first. Each is read when it scrolls into view."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._get_cached_row = cache(self._read_row)

    def __len__(self) -> int:
        return len(self._session)

    def __getitem__(self, index: Any) -> Any:
        return self._get_cached_row(index)

    def _read_row(self, index: int) -> tuple[object, ...]:
        if index >= len(self):
            raise IndexError(index)
        card = self._session.get_history_card(len(self) - 1 - index)
        kind_cell = Cell(capitalize_first(card.answer or ""), muted=True)
        response_cell = (
            build_label_cell(card.task.get_label(card.label)) if card.label else kind_cell
        )
        flag_text = "" if card.flag is None else (card.flag or "Flagged")
        return card.tweet.text, response_cell, flag_text


class ReviewDialog(Dialog):
    """Lists an annotator's responses, so that one can be selected and changed.

    On accept, it calls `on_selected` with the position of that response in `session`.
    """

    def __init__(
        self, parent: QWidget, session: Session, on_selected: Callable[[int], object]
    ) -> None:
        table = Table("Your answers", ["Tweet", "Your answer", "Flag"])
        super().__init__(
            parent, "Your answers", (table, 1), ok_text="Change this one", cancel_text="Close"
        )
        self.table = table
        table.set_rows(_ResponseRows(session))
        table.selectRow(0)
        table.doubleClicked.connect(self.accept)
        self.accepted.connect(lambda: on_selected(len(session) - 1 - table.currentIndex().row()))
        self.resize(880, 560)


class LabelPage(Page):
    """Shows the start form until an annotator is selected, and then the labelling panel."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.panel: LabellingPanel | None = None
        self._is_packet = workspace.project.is_packet
        self._annotator = get_last_annotator(workspace.project) if self._is_packet else None
        self._tweet_filter = ALL_TWEETS
        self._always_prompt = False
        self._selections_by_task: dict[str, Sequence[TweetSelection]] = {}
        self._was_hidden = True
        # Number of key presses dropped while the panel reloads; None when it is not reloading.
        self._dropped_key_count: int | None = None
        self.review_button = create_button(
            "Review", self._open_review_dialog, role="flat", icon="format-list-checks"
        )
        self.change_annotator_button = create_button("Change annotator", self._reset_annotator)
        self.save_copy_button = create_button(_SAVE_COPY_TEXT, partial(save_copy, workspace))
        self.header = PageHeader(
            "Label", self.review_button, self.change_annotator_button, self.save_copy_button
        )
        self.progress_bar = QProgressBar(textVisible=False)
        self.progress_bar.setAccessibleName("Progress")
        self.start_form = StartForm(
            self._start_labelling,
            lambda: self.open_section(ALL_TWEETS),
            partial(workspace.show_page, "gold", "Team"),
        )
        self.empty_state = EmptyState(
            "tag-outline",
            "Nothing to label yet",
            "Import some tweets first.",
            "Go to Tweets",
            lambda: workspace.show_page("tweets"),
        )
        self._stack = QStackedWidget()
        self._placeholder = QWidget()
        for widget in (self._placeholder, self.start_form, self.empty_state):
            self._stack.addWidget(widget)
        self.relocation_banner = RelocateBanner(workspace)
        items = (self.header, self.relocation_banner, self.progress_bar, (self._stack, 1))
        self._layout = create_column(*items)
        self.setLayout(self._layout)
        for action_button in (
            self.review_button,
            self.change_annotator_button,
            self.save_copy_button,
            self.relocation_banner.action_button,
        ):
            action_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.save_copy_button.setVisible(self._is_packet)
        self._update_layout()
        self._set_current_widget(self._placeholder)
        workspace.changed_externally.connect(self._reload_if_outdated)
        workspace.overwritten.connect(self._reload_panel)

    def refresh(self) -> None:
        panel = self.panel
        is_same_task = panel and (self._is_packet or panel.session.tasks == (self.workspace.task,))
        # A finishing job must not replace the tweet that the annotator is reading.
        if panel and panel.session.card and is_same_task and not self._was_hidden:
            return
        self._was_hidden = False
        if self._annotator is None:
            self.workspace.submit_read(Project.status, self._prompt_for_annotator, key=self)
        else:
            self._load_queue()

    def open_section(self, section: TweetFilter | SelectionMethod) -> None:
        """Show the start form, with `section` as either the tweet filter or the labelling order."""
        self._tweet_filter = section if isinstance(section, TweetFilter) else ALL_TWEETS
        self.start_form.filter_banner.set_text(
            "Only the filtered tweets." if self._tweet_filter.has_conditions else ""
        )
        if isinstance(section, SelectionMethod):
            self.start_form.select_order(section)
        self._reset_annotator()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._was_hidden = False
        (self.panel or self.start_form).setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        self._was_hidden = not event.spontaneous()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout()

    @property
    def _is_compact(self) -> bool:
        return (
            self.workspace.window.height() < _MIN_NORMAL_LAYOUT_LINES * self.fontMetrics().height()
        )

    def _update_layout(self) -> None:
        is_compact = self._is_compact
        self._layout.setContentsMargins(*(_COMPACT_MARGINS if is_compact else _NORMAL_MARGINS))
        self._layout.setSpacing(4 if is_compact else 12)
        self.header.title_label.setVisible(not is_compact)
        if self.panel:
            self.panel.set_compact(is_compact)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Forward text keys to the panel, so that label shortcuts work wherever the focus is."""
        if self.panel and event.text() and not self.panel.isAncestorOf(self.focusWidget()):
            self.panel.setFocus()
            self.panel.keyPressEvent(event)
        elif self._dropped_key_count is not None and event.text().strip():
            if not event.isAutoRepeat():
                self._dropped_key_count += 1
        else:
            super().keyPressEvent(event)

    def _reload_if_outdated(self) -> None:
        if self.panel and self.panel.session.is_outdated:
            self._reload_panel()

    def _reload_panel(self) -> None:
        if self.panel:
            self._dropped_key_count = self.panel.input_gate.rejected_count
            self._load_queue()

    def _reset_annotator(self) -> None:
        self._annotator = None
        self._always_prompt = True
        self._dropped_key_count = None
        self._set_current_widget(self._placeholder)
        self.workspace.submit_read(Project.status, self._prompt_for_annotator, key=self)

    def _prompt_for_annotator(self, status: ProjectStatus) -> None:
        last_annotator = get_last_annotator(self.workspace.project)
        if status.annotators == (last_annotator,) and not self._always_prompt:
            self._annotator = last_annotator
            self._load_queue()
            return
        self.start_form.set_choices(self.workspace.task, status.annotators, last_annotator)
        self._set_current_widget(self.start_form if status.tweets else self.empty_state)

    def _start_labelling(self) -> None:
        annotator = self.start_form.name_combo.currentText()
        order = self.start_form.order_combo.value()
        task_name = self.workspace.task.name
        self.start_form.set_error("")

        def on_tweets_selected(selections: Sequence[TweetSelection]) -> None:
            self._annotator = annotator
            self._selections_by_task = {task_name: selections}
            self._load_queue()

        if order in MODEL_SELECTION_METHODS:
            job = partial(Project.picks, order=order, task=task_name, count=_SELECTION_BATCH_SIZE)
            self.workspace.submit_job(
                "Choosing tweets", job, on_tweets_selected, on_error=self._show_start_error
            )
        else:
            on_tweets_selected(())

    def _load_queue(self) -> None:
        task_name = self.workspace.task.name
        query = partial(
            Project.queue,
            annotator=self._annotator,
            task=task_name,
            where=self._tweet_filter,
            shuffled=self.start_form.order_combo.value() != SelectionMethod.IN_ORDER,
            picks=self._selections_by_task.get(task_name, ()),
        )
        self._set_current_widget(self._placeholder)
        self.workspace.submit_read(
            query, self._create_panel, key=self, on_error=self._show_start_error
        )

    def _show_start_error(self, message: str) -> None:
        self.start_form.set_error(message)
        self._reset_annotator()

    def _create_panel(self, queue: LabellingQueue) -> None:
        panel = LabellingPanel(self.workspace.project.session(queue), is_compact=self._is_compact)
        self._stack.addWidget(panel)
        self._set_current_widget(panel)
        panel.position_changed.connect(self._update_progress)
        panel.project_modified.connect(self.mark_others_stale)
        panel.relocation_requested.connect(partial(relocate_project, self.workspace))
        self._update_progress()
        panel.input_gate.is_armed = self._dropped_key_count is not None
        if self._dropped_key_count:
            panel.input_gate.reject_input(self._dropped_key_count)
        self._dropped_key_count = None
        panel.input_gate.repaint_views()

    def _set_current_widget(self, widget: QWidget) -> None:
        if self.panel:
            self.panel.setEnabled(False)
            self.panel.deleteLater()
        self.panel = widget if isinstance(widget, LabellingPanel) else None
        self._stack.setCurrentWidget(widget)
        self.header.title_label.setText(self.workspace.project.name if self._is_packet else "Label")
        self.header.subtitle_label.clear()
        for control in (self.review_button, self.progress_bar):
            control.setVisible(self.panel is not None)
        self.change_annotator_button.setVisible(self.panel is not None and not self._is_packet)
        if self.isVisible():
            widget.setFocus()

    def _update_progress(self) -> None:
        if self.panel is None:
            return
        session, progress = self.panel.session, self.panel.session.pace
        subtitle_parts = [session.annotator, " and ".join(task.title for task in session.tasks)]
        subtitle_parts.append(f"{progress.done:,} of {progress.total:,}")
        if progress.seconds_left and session.card:
            subtitle_parts.append(f"about {format_duration(progress.seconds_left)} left")
        self.header.subtitle_label.setText(" · ".join(subtitle_parts))
        self.progress_bar.setRange(0, max(progress.total, 1))
        self.progress_bar.setValue(progress.done)
        self.review_button.setEnabled(len(session) > 0)
        if session.card is None:
            self._show_end_of_queue(self.panel, progress)

    def _show_end_of_queue(self, panel: LabellingPanel, progress: QueueProgress) -> None:
        set_message = panel.finished_state.set_content
        if progress.skipped:
            if self._is_packet:
                text = (
                    "You have answered all the others. It is fine to leave these skipped, and to "
                    "save a copy to send back."
                )
            else:
                text = "You have answered all the others. It is fine to leave these skipped."
            revisit_skipped = partial(panel.navigate, panel.session.revisit_skipped)
            set_message(
                f"{format_count(progress.skipped, 'tweet')} still skipped",
                text,
                "Look again",
                revisit_skipped,
            )
        elif self._is_packet:
            set_message(
                "All done. Thank you!",
                "Send your votes to the lead.",
                _SAVE_COPY_TEXT,
                self.save_copy_button.click,
            )
        else:
            text = (
                "Every tweet has your answer, has all the votes that it needs, or is out in a "
                "packet. To have more people vote on each, raise the quorum, which is the "
                "number of votes per tweet, under Gold."
            )
            set_message(
                "Nothing left for you", text, "Go to Gold", lambda: self.workspace.show_page("gold")
            )

    def _open_review_dialog(self) -> None:
        if panel := self.panel:
            session = panel.session
            ReviewDialog(
                panel, session, lambda position: panel.navigate(partial(session.go_to, position))
            ).open()
            panel.setFocus()
