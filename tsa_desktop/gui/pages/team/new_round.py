"""The dialog that starts a round."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QListWidget, QListWidgetItem, QSizePolicy

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.rounds import (
    RANDOM_ORDER,
    STRATIFY_BY_AUTHOR,
    STRATIFY_BY_WEEK,
    AnnotatorAssignment,
    Plan,
    Round,
    RoundDistribution,
    split_names,
)
from tsa_desktop.domain.tasks import MAX_QUORUM
from tsa_desktop.domain.tweets import ALL_TWEETS, TweetFilter
from tsa_desktop.gui.pages.filter_bar import FilterBar
from tsa_desktop.gui.pages.team.packet_dialog import PacketDialog
from tsa_desktop.gui.widgets.controls import (
    ComboBox,
    create_label,
    create_line_edit,
    create_seed_spin_box,
    create_spin_box,
    get_checked_texts,
    set_text_or_hide,
)
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Card,
    CollapsibleSection,
    create_column,
    create_form,
    create_panel,
    create_row,
)
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_PREVIEW_DELAY_MS = 200
_DEFAULT_SAMPLE_SIZE = 1000
# The selection option that takes every eligible tweet instead of a sample.
_NO_SAMPLING = None
_SELECTION_OPTIONS = (
    (RANDOM_ORDER, "A random sample"),
    (_NO_SAMPLING, "All that need votes"),
    ("unsure", "Where the model is unsure"),
    ("rare", "Where the model finds rare labels"),
    ("flagged", "Flagged claims, the most repeated first"),
)


def start_new_round(
    workspace: Workspace,
    tweet_filter: TweetFilter = ALL_TWEETS,
    *,
    repeated_round: Round | None = None,
    order: str = RANDOM_ORDER,
) -> None:
    """Open a `NewRoundDialog` for the tweets that match `tweet_filter`.

    If `repeated_round` is given, its tweets are distributed again. `order` preselects how the
    tweets are chosen.
    """

    def read_rounds_and_fields(project: Project) -> tuple[Sequence[Round], list[str]]:
        fields = (field for batch in project.batches() for field in batch.fields)
        return project.rounds(), list(dict.fromkeys(fields))

    workspace.submit_read(
        read_rounds_and_fields,
        lambda data: NewRoundDialog(workspace, *data, tweet_filter, repeated_round, order).open(),
        key=start_new_round,
    )


class CheckList(QListWidget):
    """A short list with a checkbox on each item."""

    def __init__(self, name: str, options: Iterable[str], checked_options: Sequence[str]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setSpacing(2)
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        for option in dict.fromkeys((*checked_options, *options)):
            state = Qt.CheckState.Checked if option in checked_options else Qt.CheckState.Unchecked
            QListWidgetItem(option, self).setCheckState(state)

    def showEvent(self, event: QShowEvent) -> None:
        """Lay out the items again: positions computed earlier lack the style sheet's padding."""
        self.doItemsLayout()
        super().showEvent(event)


class NewRoundDialog(PacketDialog):
    """Plans a round and writes its packets.

    The defaults are the annotators and settings of the previous round. Each change updates the
    preview.
    """

    def __init__(
        self,
        workspace: Workspace,
        rounds: Sequence[Round],
        fields: Sequence[str],
        tweet_filter: TweetFilter,
        repeated_round: Round | None,
        order: str = RANDOM_ORDER,
    ) -> None:
        title = (
            f"Send the tweets of {repeated_round.name} again"
            if repeated_round
            else "Hand out packets"
        )
        self._default_name = f"Round {len(rounds) + 1}"
        super().__init__(workspace, title, "Write packets", self._default_name)
        self._repeated_round_name = repeated_round.name if repeated_round else None
        previous_plans = [
            round.origin.plan
            for round in ([repeated_round] if repeated_round else rounds)
            if round.origin.plan
        ]
        default_plan = previous_plans[-1] if previous_plans else Plan(())
        self._create_controls(
            default_plan, fields, tuple(repeated_round.guidelines if repeated_round else ())
        )
        self.preview_label = create_label(role="strong", wrap=True)
        self.remarks_label = create_label(role="muted", wrap=True)
        self._build_layout(with_fields=bool(fields))
        self.filter_bar.set_filter(tweet_filter)
        self._filter_section.toggle_button.setChecked(
            self.filter_bar.get_filter() != self._build_default_filter()
        )
        self.selection_combo.set_value(_NO_SAMPLING if repeated_round else str(order))
        self._preview_timer = QTimer(self, singleShot=True, interval=_PREVIEW_DELAY_MS)
        self._preview_timer.timeout.connect(self.update_preview)
        self._connect_signals()
        self.update_preview()
        self.annotators_edit.setFocus()

    def _create_controls(
        self, default_plan: Plan, fields: Sequence[str], task_names: Sequence[str]
    ) -> None:
        self.annotators_edit = create_line_edit(
            "Annotators", "Names, separated by commas: Ana, Ben, Cai"
        )
        self.annotators_edit.setText(", ".join(default_plan.annotators))
        self.votes_spin = create_spin_box("Votes per tweet", 0, MAX_QUORUM, default_plan.votes or 0)
        self.votes_spin.setSpecialValueText("Everyone")
        self.selection_combo = ComboBox("Tweets", _SELECTION_OPTIONS)
        self.sample_size_spin = create_spin_box(
            "Number of tweets", 1, 100_000_000, _DEFAULT_SAMPLE_SIZE
        )
        self.filter_bar = FilterBar(self.workspace)
        self.mask_checkbox = QCheckBox("Hide authors and @names")
        self.mask_checkbox.setChecked(default_plan.mask)
        self.excel_checkbox = QCheckBox("Also as Excel sheets")
        self.excel_checkbox.setChecked(default_plan.excel)
        self.excel_checkbox.setToolTip(
            "For those who cannot run this app. A sheet merges like a packet."
        )
        self.name_edit = create_line_edit("Name of the round", self._default_name)
        all_task_names = (task.name for task in self.workspace.tasks)
        self.tasks_list = CheckList(
            "Tasks to ask", all_task_names, task_names or [self.workspace.task.name]
        )
        self.fields_list = CheckList(
            "Fields to show", fields, [field for field in default_plan.fields if field in fields]
        )
        strata = dict.fromkeys((STRATIFY_BY_WEEK, STRATIFY_BY_AUTHOR, *fields))
        self.stratify_combo = ComboBox(
            "Stratify", [(None, "No"), *((stratum, f"By {stratum}") for stratum in strata)]
        )
        self.stratify_combo.setToolTip(
            "Draws from each week, author or value in proportion to its size."
        )
        self.stratify_combo.setMinimumContentsLength(12)
        self.stratify_combo.setSizeAdjustPolicy(
            ComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.seed_spin = create_seed_spin_box()
        self.practice_count_spin = create_spin_box("Practice tweets", 0, 1000, 0)
        self.practice_count_spin.setToolTip(
            "Tweets that you have ruled on come first, with feedback."
        )
        self.check_count_spin = create_spin_box("Hidden checks", 0, 10_000, 0)
        self.check_count_spin.setToolTip("Tweets that you have ruled on are hidden among the rest.")

    def _build_layout(self, *, with_fields: bool) -> None:
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 130)
        votes_hint = create_label("Earlier votes count toward this.", "muted")
        main_form = create_form(
            ("Annotators", self.annotators_edit),
            ("Votes per tweet", create_row(self.votes_spin, votes_hint, STRETCH)),
            ("Tweets", create_row(self.selection_combo, self.sample_size_spin, STRETCH, spacing=8)),
            ("Save in", self.directory_row),
            ("", create_row(self.mask_checkbox, self.excel_checkbox, STRETCH, spacing=24)),
        )
        advanced_form = create_form(
            ("Round name", self.name_edit),
            ("Stratify", self.stratify_combo),
            ("Seed", self.seed_spin),
            ("Practice tweets", self.practice_count_spin),
            ("Hidden checks", self.check_count_spin),
        )
        list_panels = [
            (
                create_panel(
                    create_column(
                        create_label(check_list.accessibleName()), (check_list, 1), spacing=6
                    )
                ),
                2,
            )
            for check_list in (self.tasks_list, self.fields_list)
        ]
        self._filter_section = CollapsibleSection(
            create_column(self.filter_bar), "Only some tweets"
        )
        self.advanced_section = CollapsibleSection(
            create_row((advanced_form, 3), *list_panels, spacing=20)
        )
        list_panels[1][0].setVisible(with_fields)
        card = Card("", self.preview_label, self.remarks_label)
        card.body_layout.setSpacing(4)
        self.body_layout.addLayout(
            create_column(main_form, self._filter_section, self.advanced_section, card, spacing=8)
        )

    def _connect_signals(self) -> None:
        for signal in (
            *(line_edit.textChanged for line_edit in (self.annotators_edit, self.name_edit)),
            *(
                spin_box.valueChanged
                for spin_box in (self.votes_spin, self.sample_size_spin, self.seed_spin)
            ),
            *(
                spin_box.valueChanged
                for spin_box in (self.practice_count_spin, self.check_count_spin)
            ),
            *(combo.currentIndexChanged for combo in (self.selection_combo, self.stratify_combo)),
            *(check_list.itemChanged for check_list in (self.tasks_list, self.fields_list)),
            self.filter_bar.changed,
        ):
            signal.connect(lambda *_: self._preview_timer.start())

    def _build_default_filter(self) -> TweetFilter:
        return TweetFilter(task=self.workspace.task.name)

    def build_plan(self) -> Plan:
        """Return the round's plan from the current values of the controls."""
        order = self.selection_combo.value()
        return Plan(
            split_names(self.annotators_edit.text()),
            votes=self.votes_spin.value() or None,
            size=None if order is _NO_SAMPLING else self.sample_size_spin.value(),
            where=self.filter_bar.get_filter(),
            tasks=get_checked_texts(self.tasks_list),
            order=order or RANDOM_ORDER,
            stratify=self.stratify_combo.value() if order == RANDOM_ORDER else None,
            seed=self.seed_spin.value(),
            again=self._repeated_round_name,
            mask=self.mask_checkbox.isChecked(),
            fields=get_checked_texts(self.fields_list),
            practice=self.practice_count_spin.value(),
            checks=self.check_count_spin.value(),
            excel=self.excel_checkbox.isChecked(),
            name=self.name_edit.text().strip() or None,
        )

    def update_preview(self) -> None:
        """Request and show the packet counts that the current plan would produce."""
        self._preview_timer.stop()
        plan = self.build_plan()
        self.sample_size_spin.setVisible(plan.size is not None)
        self.stratify_combo.setEnabled(self.selection_combo.value() == RANDOM_ORDER)
        self.suggest_directory(plan.name or self._default_name)
        self.set_error("")
        if not plan.annotators:
            self._set_preview_text("Name the annotators to see what each would get.")
            return
        # Random selection gives the same counts as selection by a model, without loading the model.
        request = partial(Project.preview_hand_out, plan=replace(plan, order=RANDOM_ORDER))
        self.workspace.submit_preview(
            request, self._show_preview, on_error=self._show_preview_error
        )

    def _show_preview(self, distribution: RoundDistribution) -> None:
        sizes = sorted({assignment.tweets for assignment in distribution.shares})
        size_text = (f"{sizes[0]:,} to " if len(sizes) > 1 else "") + format_count(
            sizes[-1], "tweet"
        )
        packet_count_text = format_count(len(distribution.shares), "packet")
        self._set_preview_text(
            f"{packet_count_text} of {size_text}",
            " ".join((distribution.summary, *distribution.remarks)),
        )

    def _show_preview_error(self, message: str) -> None:
        self._set_preview_text("These packets cannot be written yet", message)

    def _set_preview_text(self, summary: str, remarks: str = "") -> None:
        self.preview_label.setText(summary)
        set_text_or_hide(self.remarks_label, remarks)

    def build_job(self, output_directory: Path) -> Callable[..., Any]:
        self._preview_timer.stop()
        return partial(Project.hand_out, plan=self.build_plan(), folder=output_directory)

    def summarize_result(
        self, result: RoundDistribution
    ) -> tuple[Sequence[AnnotatorAssignment], str]:
        return result.shares, f"{result.round}: {result.summary}"
