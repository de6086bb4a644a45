"""Dialogs that permanently erase tweets or an annotator, with a preview of what is deleted."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QCheckBox

from tsa_desktop.domain.backups import ErasureReport
from tsa_desktop.domain.tweets import Tweet, TweetFilter
from tsa_desktop.gui.dialogs.backups import confirm_delete_backups
from tsa_desktop.gui.job_runner import FileJobRunner
from tsa_desktop.gui.widgets import dialogs
from tsa_desktop.gui.widgets.controls import ComboBox, create_button, create_label
from tsa_desktop.gui.widgets.layout import create_form
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

EraseFunction = Callable[..., ErasureReport]


def show_erase_tweets_dialog(
    workspace: Workspace,
    runner: FileJobRunner,
    selected_tweets: Sequence[Tweet],
    tweet_filter: TweetFilter,
) -> None:
    """Open the erase dialog for one of `selected_tweets` or for all that match `tweet_filter`."""
    options = [
        (TweetFilter(ids=(tweet.id,)), f"The selected tweet: {' '.join(tweet.text.split()):.48}")
        for tweet in selected_tweets
    ]
    if tweet_filter.has_conditions:
        options.append((tweet_filter, "All tweets that match the filter"))
    if not options:
        text = "Select a tweet on the Tweets page, or find some with its search and filters."
        dialogs.show_message(workspace.window, "No tweets selected", text)
        return
    scope_combo = ComboBox("Tweets", options)
    duplicates_checkbox = QCheckBox("Also erase their retweets and other duplicates")

    def build_erase_function() -> EraseFunction:
        return partial(
            Project.erase_tweets, where=scope_combo.value(), copies=duplicates_checkbox.isChecked()
        )

    advice = "To set tweets aside and keep their votes, exclude them instead."
    dialog = EraseDialog(
        workspace, runner, "Erase tweets permanently?", advice, scope_combo, build_erase_function
    )
    dialog.body_layout.insertWidget(1, duplicates_checkbox)
    duplicates_checkbox.toggled.connect(dialog.request_preview)
    dialog.open()


def show_erase_annotator_dialog(workspace: Workspace, runner: FileJobRunner) -> None:
    """Load the project's annotators, and open the erase dialog with a choice among them."""

    def show_dialog(names: tuple[str, ...]) -> None:
        if not names:
            dialogs.show_message(
                workspace.window, "No annotators", "Nobody has labelled in this project yet."
            )
            return
        annotator_combo = ComboBox(
            "Annotator", [(None, "Choose…"), *((name, name) for name in names)]
        )
        EraseDialog(
            workspace,
            runner,
            "Erase an annotator permanently?",
            "To stop counting someone's votes and keep them, leave the person out instead.",
            annotator_combo,
            lambda: partial(Project.erase_annotator, name=annotator_combo.value()),
        ).open()

    workspace.submit_read(Project.annotators, show_dialog)


class EraseDialog(dialogs.Dialog):
    """Confirms an erasure. Enter cancels, and erasing is disabled until the preview has loaded."""

    def __init__(
        self,
        workspace: Workspace,
        runner: FileJobRunner,
        title: str,
        advice: str,
        target_combo: ComboBox,
        build_erase_function: Callable[[], EraseFunction],
    ) -> None:
        self._workspace, self._runner = workspace, runner
        self.target_combo = target_combo
        self._build_erase_function = build_erase_function
        self.summary_label = create_label(role="strong", wrap=True)
        self.traces_label = create_label(wrap=True)
        super().__init__(
            workspace.window,
            title,
            create_form((target_combo.accessibleName(), target_combo)),
            self.summary_label,
            self.traces_label,
            create_label(f"This cannot be undone. {advice}", "muted", wrap=True),
            ok_text="Erase permanently",
        )
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 88)
        self.cancel_button.setDefault(True)
        target_combo.currentIndexChanged.connect(self.request_preview)
        self.request_preview()

    def request_preview(self) -> None:
        """Disable the erase button, and start a dry run of the selected erasure."""
        self.ok_button.setEnabled(False)
        self.traces_label.clear()
        has_target = self.target_combo.value() is not None
        self.summary_label.setText("Counting…" if has_target else "")
        if has_target:
            query = partial(self._build_erase_function(), preview=True)
            self._workspace.submit_read(query, self._show_preview, on_error=self.set_error)

    def _show_preview(self, erasure: ErasureReport) -> None:
        if self.target_combo.value() is not None:
            self.summary_label.setText(erasure.summary)
            self.traces_label.setText(_format_traces(erasure))
            self.ok_button.setEnabled(bool(erasure.tweets or erasure.annotator))
            self.fit_to_contents()

    def submit(self) -> None:
        on_success = partial(_show_erasure_result, self._workspace, self._runner)
        self._workspace.submit_job(
            "Erasing", self._build_erase_function(), on_success, exclusive=True
        )
        self.accept()


def _show_erasure_result(
    workspace: Workspace, runner: FileJobRunner, erasure: ErasureReport
) -> None:
    dialog = dialogs.MessageDialog(workspace.window, erasure.summary, _format_traces(erasure))
    dialog.setMinimumWidth(dialog.fontMetrics().averageCharWidth() * 88)

    def delete_backups() -> None:
        dialog.accept()
        path = workspace.project.path
        workspace.submit_read(
            lambda _: len(Project.backups(path)), partial(confirm_delete_backups, runner, path)
        )

    if erasure.traces.backups:
        dialog.button_layout.insertWidget(
            0, create_button("Delete this project's backups…", delete_backups)
        )
    dialog.open()


def _format_traces(erasure: ErasureReport) -> str:
    return "\n".join(["Traces may remain in:", *(f"•  {line}" for line in erasure.traces.lines)])
