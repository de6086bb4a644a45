"""The dialog that exports tweets, votes or a gold set."""

from dataclasses import replace
from functools import partial

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.gold import GoldSet
from tsa_desktop.domain.imports import CURRENT_LABELS, EXPORT_FORMATS, ExportReport, SharingMode
from tsa_desktop.domain.tweets import ALL_TWEETS, TweetFilter
from tsa_desktop.gui.widgets.controls import ComboBox, create_label
from tsa_desktop.gui.widgets.dialogs import Dialog, prompt_save_path
from tsa_desktop.gui.widgets.layout import STRETCH, create_column, create_form
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_TWEETS, _VOTES, _GOLD = "tweets", "votes", "gold"
_CONTENT_DESCRIPTIONS = {
    _TWEETS: ("Tweets", "A row per tweet, with its scores, gold labels and predictions."),
    _VOTES: ("Votes", "A row per vote that counts, in every task."),
    _GOLD: ("A gold set", "Its labels with their split, and beside it its votes and a data sheet."),
}
_SHARING_OPTIONS = (
    (None, "Everything"),
    (SharingMode.MASKED, "Texts with names masked, for sharing"),
    (SharingMode.IDS, "Ids and labels only, for sharing"),
)
_EXCEL_ID_WARNING = "Excel rounds long ids when it opens CSV; the Excel format keeps them."


def show_export_dialog(workspace: Workspace, tweet_filter: TweetFilter = ALL_TWEETS) -> None:
    """Open the export dialog, offering the tweets that match `tweet_filter` or all tweets."""

    def read_summary(project: Project) -> tuple[int, int, tuple[GoldSet, ...]]:
        filtered_count, total_count = (
            project.tweets(candidate_filter, limit=0).total
            for candidate_filter in (tweet_filter, ALL_TWEETS)
        )
        return filtered_count, total_count, tuple(project.gold_sets())

    workspace.submit_read(
        read_summary, lambda summary: ExportDialog(workspace, tweet_filter, *summary).open()
    )


class ExportDialog(Dialog):
    """Selects the content, scope, gold labels, anonymisation and file format of an export."""

    def __init__(
        self,
        workspace: Workspace,
        tweet_filter: TweetFilter,
        filtered_count: int,
        total_count: int,
        gold_sets: tuple[GoldSet, ...],
    ) -> None:
        super().__init__(workspace.window, "Export", ok_text="Export…")
        self._workspace = workspace
        self._gold_sets = [
            gold_set for gold_set in reversed(gold_sets) if gold_set.task.id == workspace.task.id
        ]
        content_options = [
            (key, title)
            for key, (title, _) in _CONTENT_DESCRIPTIONS.items()
            if self._gold_sets or key != _GOLD
        ]
        scope_options = [
            (
                replace(ALL_TWEETS, task=tweet_filter.task),
                f"All {format_count(total_count, 'tweet')}",
            )
        ]
        if filtered_count != total_count:
            title = f"The {format_count(filtered_count, 'tweet')} that the filter shows"
            scope_options.insert(0, (tweet_filter, title))
        self.content_combo = ComboBox("What", content_options)
        self.scope_combo = ComboBox("Which", scope_options)
        self.gold_combo = ComboBox("Gold labels")
        self.sharing_combo = ComboBox("Include")
        self.format_combo = ComboBox("Format", EXPORT_FORMATS.items())
        self._description_label = create_label(role="muted", wrap=True)
        combos = (
            self.content_combo,
            self.scope_combo,
            self.gold_combo,
            self.sharing_combo,
            self.format_combo,
        )
        self._form = create_form(*((combo.accessibleName(), combo) for combo in combos))
        self.body_layout.addLayout(create_column(self._form, self._description_label, STRETCH))
        self._update_form()
        self.gold_combo.set_value(
            next(
                (gold_set.name for gold_set in self._gold_sets if not gold_set.automatic),
                CURRENT_LABELS,
            )
        )
        self.content_combo.currentIndexChanged.connect(self._update_form)
        self.format_combo.currentIndexChanged.connect(self._update_form)

    def _update_form(self) -> None:
        content = self.content_combo.value()
        gold_options = [
            (gold_set.name, f"{gold_set.name} ({format_count(gold_set.size, 'tweet')})")
            for gold_set in self._gold_sets
        ]
        self.gold_combo.set_options(
            gold_options
            if content == _GOLD
            else [*gold_options, (CURRENT_LABELS, "Current labels")]
        )
        self.sharing_combo.set_options(
            option
            for option in _SHARING_OPTIONS
            if content != _GOLD or option[0] != SharingMode.MASKED
        )
        self._form.setRowVisible(self.scope_combo, content != _GOLD)
        self._form.setRowVisible(self.gold_combo, bool(gold_options) and content != _VOTES)
        warning = _EXCEL_ID_WARNING if self.format_combo.value() in (".csv", ".tsv") else ""
        self._description_label.setText(f"{_CONTENT_DESCRIPTIONS[content][1]} {warning}")

    def submit(self) -> None:
        workspace = self._workspace
        content = self.content_combo.value()
        suffix = self.format_combo.value()
        default_name = f"{workspace.project.path.stem}-{content}{suffix}"
        path = prompt_save_path(
            self, "Export", default_name, f"{EXPORT_FORMATS[suffix]} (*{suffix})"
        )
        if path is None:
            return

        def notify_exported(report: ExportReport) -> None:
            count_text = format_count(report.rows, "vote" if content == _VOTES else "tweet")
            summary = f"Exported {count_text} to {path.name}."
            workspace.show_status(" ".join((summary, *report.notes)))

        sharing, gold_name = self.sharing_combo.value(), self.gold_combo.value()
        if content == _GOLD:
            workspace.submit_job(
                "Exporting",
                partial(
                    Project.export_gold,
                    path=path,
                    name=gold_name,
                    texts=not sharing,
                    names=not sharing,
                ),
                lambda _: workspace.show_status(f"Exported {gold_name} to {path.name}."),
            )
        else:
            options = (
                {"votes": True}
                if content == _VOTES
                else {"gold": gold_name if self._gold_sets else None}
            )
            workspace.submit_job(
                "Exporting",
                partial(
                    Project.export,
                    path=path,
                    where=self.scope_combo.value(),
                    share=sharing,
                    **options,
                ),
                notify_exported,
            )
        self.accept()
