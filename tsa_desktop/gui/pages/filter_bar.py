"""The controls that build a `TweetFilter`."""

from dataclasses import replace

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QDoubleSpinBox, QLineEdit, QWidget

from tsa_desktop.domain.lexicons import LEXICON_TITLES
from tsa_desktop.domain.models import format_prediction
from tsa_desktop.domain.tasks import SENTIMENT_LABELS, VERACITY, capitalize_first, get_task_spec
from tsa_desktop.domain.tweets import ABSTENTIONS, ALL_TWEETS, NOT_ENGLISH, Standing, TweetFilter
from tsa_desktop.gui import theme
from tsa_desktop.gui.widgets.controls import (
    ComboBox,
    create_button,
    create_label,
    create_line_edit,
    create_spin_box,
    set_text_or_hide,
)
from tsa_desktop.gui.widgets.layout import STRETCH, create_column, create_panel, create_row
from tsa_desktop.gui.workspace import Workspace

_DEBOUNCE_MS = 120


def _create_score_spin(accessible_name: str, value: float) -> QDoubleSpinBox:
    spin_box = QDoubleSpinBox(minimum=-1, maximum=1, singleStep=0.05, value=value)
    spin_box.setAccessibleName(accessible_name)
    return spin_box


class FilterBar(QWidget):
    """Edits a `TweetFilter`, and emits `changed` after each edit. Typing is debounced."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        # The conditions of a filter from another page that have no control here.
        self._base_filter = ALL_TWEETS
        self.search_edit = create_line_edit("Search", 'Search words, "a phrase" or a prefix*')
        self.search_edit.addAction(
            theme.get_icon("magnify"), QLineEdit.ActionPosition.LeadingPosition
        )
        self.search_edit.setMinimumWidth(self.fontMetrics().averageCharWidth() * 28)
        self.label_combo = ComboBox("Label")
        self.prediction_combo = ComboBox("Prediction")
        self.veracity_combo = ComboBox("Predicted veracity")
        self.reading_combo = ComboBox(
            "Lexicon score",
            [(("vader", None), "Any score")]
            + [
                ((lexicon, sentiment_label.name), f"{title}: {sentiment_label.name}")
                for lexicon, title in LEXICON_TITLES.items()
                for sentiment_label in SENTIMENT_LABELS
            ],
        )
        self.lexicon_combo = ComboBox("Lexicon", LEXICON_TITLES.items())
        self.min_score_spin = _create_score_spin("Lowest score", -1)
        self.max_score_spin = _create_score_spin("Highest score", 1)
        self.confidence_spin = create_spin_box("Lowest confidence", 0, 100, 0)
        self.confidence_spin.setSuffix("%")
        self.author_edit = create_line_edit("Author", "Author")
        self.since_edit = create_line_edit("From", "From 2020-07-01")
        self.until_edit = create_line_edit("To", "To 2020-07-31")
        self.excluded_combo = ComboBox(
            "Excluded", [(None, "Excluded or not"), (False, "Not excluded"), (True, "Excluded")]
        )
        self.more_button = create_button("More", role="flat", icon="filter-variant")
        self.more_button.setCheckable(True)
        self.clear_button = create_button(
            "Clear", lambda: self.set_filter(ALL_TWEETS), role="flat", icon="close"
        )
        self._base_filter_label = create_label(role="muted")
        self._more_panel = create_panel(
            create_column(
                create_row(
                    self.author_edit,
                    self.since_edit,
                    self.until_edit,
                    self.excluded_combo,
                    self.veracity_combo,
                    spacing=8,
                ),
                create_row(
                    self.lexicon_combo,
                    create_label("score from"),
                    self.min_score_spin,
                    create_label("to"),
                    self.max_score_spin,
                    create_label("    Confidence at least"),
                    self.confidence_spin,
                    STRETCH,
                    spacing=8,
                ),
                spacing=8,
            )
        )
        primary_combos = (self.label_combo, self.reading_combo, self.prediction_combo)
        primary_row = create_row(
            (self.search_edit, 1),
            *primary_combos,
            self.more_button,
            self._base_filter_label,
            self.clear_button,
            spacing=8,
        )
        self.setLayout(create_column(primary_row, self._more_panel, spacing=8))
        self._more_panel.hide()
        self.more_button.toggled.connect(self._more_panel.setVisible)
        self._debounce_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._debounce_timer.timeout.connect(self._emit_changed)
        self.reading_combo.activated.connect(
            lambda: self.lexicon_combo.set_value(self.reading_combo.value()[0])
        )
        self.lexicon_combo.activated.connect(self._on_lexicon_changed)
        for combo in (
            *primary_combos,
            self.lexicon_combo,
            self.excluded_combo,
            self.veracity_combo,
        ):
            combo.activated.connect(self._emit_changed)
        for line_edit in (self.search_edit, self.author_edit, self.since_edit, self.until_edit):
            line_edit.textEdited.connect(lambda: self._debounce_timer.start())
        for spin_box in (self.min_score_spin, self.max_score_spin, self.confidence_spin):
            spin_box.valueChanged.connect(lambda: self._debounce_timer.start())
        self.refresh_options()

    def refresh_options(self) -> None:
        """Fill the label and prediction combo boxes for the current task."""
        labels = self._workspace.task.labels
        self.label_combo.set_options(
            [((None, None), "Any label")]
            + [((task_label.name, None), task_label.title) for task_label in labels]
            + [
                ((None, vote_status), capitalize_first(vote_status.replace("-", " ")))
                for vote_status in Standing
            ]
        )
        veracity_task = next(task for task in self._workspace.tasks if task.name == VERACITY)
        veracity_names = (*veracity_task.label_names, *ABSTENTIONS)
        self.veracity_combo.set_options(
            [
                (None, "Any veracity"),
                *((name, format_prediction(VERACITY, name)) for name in veracity_names),
            ]
        )
        current_task = self._workspace.task
        abstentions = ABSTENTIONS if get_task_spec(current_task.name).abstains else (NOT_ENGLISH,)
        prediction_names = (*current_task.label_names, *abstentions)
        self.prediction_combo.set_options(
            [(None, "Any prediction"), *((name, f"Predicted {name}") for name in prediction_names)]
        )
        self._update_indicators()

    def get_filter(self) -> TweetFilter:
        """Return the filter that the controls describe."""
        label_name, vote_status = self.label_combo.value()
        return replace(
            self._base_filter,
            search=self.search_edit.text(),
            task=self._workspace.task.name,
            label=label_name,
            standing=vote_status,
            predicted=self.prediction_combo.value(),
            min_confidence=self.confidence_spin.value() / 100 or None,
            veracity=self.veracity_combo.value(),
            lexicon=self.lexicon_combo.value(),
            reading=self.reading_combo.value()[1],
            min_score=self.min_score_spin.value() if self.min_score_spin.value() > -1 else None,
            max_score=self.max_score_spin.value() if self.max_score_spin.value() < 1 else None,
            author=self.author_edit.text().strip() or None,
            since=self.since_edit.text().strip() or None,
            until=self.until_edit.text().strip() or None,
            excluded=self.excluded_combo.value(),
        )

    def set_filter(self, tweet_filter: TweetFilter) -> None:
        """Set the controls from `tweet_filter`, and emit `changed`."""
        self._base_filter = TweetFilter(batch=tweet_filter.batch, ids=tweet_filter.ids)
        self.refresh_options()
        self.search_edit.setText(tweet_filter.search)
        self.label_combo.set_value(
            (tweet_filter.label, None if tweet_filter.label else tweet_filter.standing)
        )
        self.prediction_combo.set_value(tweet_filter.predicted)
        self.veracity_combo.set_value(tweet_filter.veracity)
        self.more_button.setChecked(
            self.more_button.isChecked() or tweet_filter.veracity is not None
        )
        self.confidence_spin.setValue(round(100 * (tweet_filter.min_confidence or 0)))
        self.lexicon_combo.set_value(tweet_filter.lexicon)
        self.reading_combo.set_value((tweet_filter.lexicon, tweet_filter.reading))
        self.min_score_spin.setValue(
            -1 if tweet_filter.min_score is None else tweet_filter.min_score
        )
        self.max_score_spin.setValue(
            1 if tweet_filter.max_score is None else tweet_filter.max_score
        )
        self.author_edit.setText(tweet_filter.author or "")
        self.since_edit.setText(tweet_filter.since or "")
        self.until_edit.setText(tweet_filter.until or "")
        self.excluded_combo.set_value(tweet_filter.excluded)
        self._emit_changed()

    def _on_lexicon_changed(self) -> None:
        self.reading_combo.set_value((self.lexicon_combo.value(), self.reading_combo.value()[1]))

    def _emit_changed(self) -> None:
        self._debounce_timer.stop()
        self._update_indicators()
        self.changed.emit()

    def _update_indicators(self) -> None:
        if self._base_filter.batch:
            base_filter_text = "One import"
        elif self._base_filter.ids is not None:
            base_filter_text = "Chosen tweets"
        else:
            base_filter_text = ""
        set_text_or_hide(self._base_filter_label, base_filter_text)
        self.clear_button.setVisible(self.get_filter().has_conditions)
