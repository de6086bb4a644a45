"""The Shares and Trends tabs."""

from functools import partial

from tsa_desktop.domain.charts import (
    AUTHOR_FACET,
    FIELD_PREFIX,
    NO_CORRECTION,
    TASK_PREFIX,
    SampleStatus,
    View,
)
from tsa_desktop.domain.lexicons import LEXICON_TITLES
from tsa_desktop.gui.pages.explore.base import ExploreTab
from tsa_desktop.gui.pages.explore.chart_card import ChartCard
from tsa_desktop.gui.pages.explore.report_dialog import PERIOD_CHOICES
from tsa_desktop.gui.pages.explore.state import ExploreState, move_to_front
from tsa_desktop.gui.widgets.controls import create_label
from tsa_desktop.gui.widgets.layout import STRETCH, Banner, create_column, create_row
from tsa_desktop.project import Project

_CROSS_PREDICT_JOB_TITLE = "Cross-predicting"


class SharesTab(ExploreTab):
    """Shows label shares for the current task, followed by the other tasks and the lexicons."""

    def __init__(self, state: ExploreState) -> None:
        super().__init__(state, "chart-bar")
        self.sample_banner = Banner("Label a sample", self._on_sample_banner_clicked)
        self._sample_status: SampleStatus | None = None
        self.cards: list[ChartCard] = []
        self._cards_layout = create_column(spacing=12)
        self.set_content(self.sample_banner, self._cards_layout)

    def refresh(self) -> None:
        state = self.state
        facets = state.list_facets(lambda key: key.startswith(TASK_PREFIX) or key in LEXICON_TITLES)
        if not facets:
            self.show_empty_state(
                "Nothing has been predicted yet",
                "Shares need a model's predictions or lexicon scores. Volume, topics and words "
                "need neither.",
                "Go to Predict",
                lambda: self.workspace.show_page("predict"),
            )
            return
        self.show_content()
        while len(self.cards) < len(facets):
            self.cards.append(ChartCard(state, line_count=11))
            self._cards_layout.addWidget(self.cards[-1])
        views = [View(of=key) for key, _ in move_to_front(facets, state.task_facet_key)]
        for index, card in enumerate(self.cards):
            card.set_view(views[index] if index < len(views) else None)
        if state.has_facet(state.task_facet_key) and state.scope.correction != NO_CORRECTION:
            request = partial(Project.sample_status, scope=state.scope)
            self.workspace.submit_preview(
                request, self._show_sample_status, on_error=self.sample_banner.set_text
            )
        else:
            self.sample_banner.set_text("")

    def _show_sample_status(self, status: SampleStatus) -> None:
        self._sample_status = status
        is_running = self.workspace.is_job_pending(_CROSS_PREDICT_JOB_TITLE)
        advice = (
            " The model in use has learnt from it. Five more training runs, each without a part "
            "of the sample, let that model narrow the intervals."
        )
        self.sample_banner.set_text(status.summary + (advice if status.improvable else ""))
        self.sample_banner.action_button.setText(
            "Cross-predict" if status.improvable else "Label a sample"
        )
        needs_sample = not status.drawn and bool(status.other_imports)
        self.sample_banner.action_button.setVisible(
            (status.improvable and not is_running) or needs_sample
        )

    def _on_sample_banner_clicked(self) -> None:
        if self._sample_status and self._sample_status.improvable:
            self.sample_banner.action_button.hide()
            job = partial(Project.cross_predict, scope=self.state.scope)
            self.workspace.submit_job(_CROSS_PREDICT_JOB_TITLE, job)
        else:
            self.workspace.show_page("label")


class TrendsTab(ExploreTab):
    """Shows a facet's shares and the tweet volume over time."""

    def __init__(self, state: ExploreState) -> None:
        super().__init__(state, "calendar-blank-outline")
        self.facet_combo = self.create_combo("What to follow")
        self.period_combo = self.create_combo("Period")
        self.period_combo.set_options(PERIOD_CHOICES)
        self.shares_card = ChartCard(state, line_count=18)
        self.volume_card = ChartCard(state, line_count=14)
        toolbar = create_row(
            create_label("Follow"),
            self.facet_combo,
            create_label("by"),
            self.period_combo,
            STRETCH,
            spacing=8,
        )
        self.set_content(toolbar, self.shares_card, self.volume_card)

    def refresh(self) -> None:
        state = self.state
        if not state.overview.dated:
            text = (
                "Trends need a date for each tweet. Import them from a file with a column of dates."
            )
            self.show_empty_state("These tweets have no dates", text)
            return
        self.show_content()
        facets = move_to_front(state.list_facets(), state.task_facet_key)
        primary_facets = [
            facet
            for facet in facets
            if facet[0] != AUTHOR_FACET and not facet[0].startswith(FIELD_PREFIX)
        ]
        self.facet_combo.set_options(dict([*primary_facets, ("", "Volume only"), *facets]).items())
        facet_key = self.facet_combo.value()
        period = self.period_combo.value()
        self.shares_card.set_view(View(of=facet_key, by=period) if facet_key else None)
        self.volume_card.set_view(View("volume", facet_key, period))
