"""Predictions for a typed text, with each word's attribution."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QSizeF
from PySide6.QtGui import QColor, QTextCharFormat
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QWidget

from tsa_desktop.domain.models import Explanation, format_prediction
from tsa_desktop.domain.tasks import Task, capitalize_first
from tsa_desktop.gui.pages.predict.cards import create_two_column_grid, get_label_colour
from tsa_desktop.gui.pages.veracity.claims import EvidencePanel
from tsa_desktop.gui.widgets.charts import Bar, BarChart
from tsa_desktop.gui.widgets.controls import create_label, scale_font, set_text_or_hide
from tsa_desktop.gui.widgets.keyboard import ScrollAreaFocusFilter
from tsa_desktop.gui.widgets.layout import STRETCH, Card, create_column
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

# Attributions below this fraction of the largest absolute weight are not highlighted.
_MIN_RELATIVE_WEIGHT = 0.2
_MAX_VISIBLE_LINES = 10


class AttributionTextView(QTextEdit):
    """Plain text with the words that support a prediction shaded, and opposing words underlined."""

    def __init__(self) -> None:
        super().__init__(readOnly=True)
        self.setObjectName("frameless")
        self.setAccessibleName("Words that influenced the prediction")
        ScrollAreaFocusFilter(self)
        self.setAcceptDrops(False)
        self.setViewportMargins(-8, 0, 0, 0)
        self.document().setDocumentMargin(0)
        self.document().documentLayout().documentSizeChanged.connect(self._fit_height)
        scale_font(self, 1.1)

    def set_explanation(self, explanation: Explanation, colour: str) -> None:
        """Show the text of `explanation`, shading its supporting words in `colour`."""
        self.clear()
        max_weight = (
            max((abs(attribution.weight) for attribution in explanation.pushes), default=0) or 1
        )
        highlighted_attributions = [
            attribution
            for attribution in explanation.pushes
            if abs(attribution.weight) >= _MIN_RELATIVE_WEIGHT * max_weight
        ]
        cursor = self.textCursor()
        offset = 0
        for attribution in sorted(
            highlighted_attributions, key=lambda attribution: attribution.start
        ):
            char_format = QTextCharFormat()
            background = QColor(colour)
            if attribution.weight > 0:
                background.setAlphaF(0.12 + 0.48 * attribution.weight / max_weight)
                char_format.setBackground(background)
            char_format.setFontUnderline(attribution.weight < 0)
            cursor.insertText(explanation.text[offset : attribution.start], QTextCharFormat())
            cursor.insertText(attribution.words, char_format)
            offset = attribution.end
        cursor.insertText(explanation.text[offset:], QTextCharFormat())
        descriptions = (
            f"{'for' if attribution.weight > 0 else 'against'}: {attribution.words}"
            for attribution in highlighted_attributions
        )
        self.setAccessibleDescription("; ".join(descriptions))

    def _fit_height(self, size: QSizeF) -> None:
        text_height = min(int(size.height()), _MAX_VISIBLE_LINES * self.fontMetrics().height())
        self.setFixedHeight(text_height + 14)


class ExplanationView(QWidget):
    """Shows one task's predicted label for a text, with attributions and label probabilities."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self._task = task
        self.prediction_label = create_label(role="strong")
        self.remark_label = create_label(role="muted", wrap=True)
        self.attribution_view = AttributionTextView()
        self.probability_chart = BarChart(f"Probability of each {task.name} label")
        self.setLayout(
            create_column(
                self.prediction_label,
                self.remark_label,
                self.attribution_view,
                self.probability_chart,
                STRETCH,
                spacing=2,
            )
        )

    def set_explanation(self, explanation: Explanation) -> None:
        """Show `explanation`."""
        task = self._task
        self.prediction_label.setText(
            f"{task.title}: {format_prediction(task.name, explanation.label).lower()}"
        )
        if explanation.ground and not explanation.confidence:
            remark = f"By {explanation.model}. {explanation.ground.description}"
        elif explanation.confidence is None:
            remark = f"{explanation.model} supports English only, and gives no label."
        else:
            remark = f"Confidence {explanation.confidence:.0%}, by {explanation.model}."
            if explanation.ground:
                remark += f" {explanation.ground.description}"
            elif explanation.probabilities[explanation.label] < max(
                explanation.probabilities.values()
            ):
                remark += " Where it is close, a model leans to the rarer or the middle label."
        self.remark_label.setText(remark)
        self.attribution_view.setVisible(explanation.confidence is not None)
        self.attribution_view.set_explanation(
            explanation, get_label_colour(task, explanation.label)
        )
        self.probability_chart.set_bars(
            [
                Bar(
                    capitalize_first(name),
                    probability,
                    get_label_colour(task, name),
                    f"{probability:.0%}",
                )
                for name, probability in explanation.probabilities.items()
                if probability
            ],
            maximum=1,
        )


class TextPredictionCard(Card):
    """Predicts a text with each task's active model as it is typed, and lists its fact checks."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Try a text")
        self._workspace = workspace
        self._tasks: Sequence[Task] = ()
        self.explanation_views: dict[str, ExplanationView] = {}
        self.text_edit = QPlainTextEdit(placeholderText="Type or paste any text")
        self.text_edit.setAccessibleName("Text to try")
        self.text_edit.setTabChangesFocus(True)
        self.text_edit.setFixedHeight(self.fontMetrics().height() * 2 + 22)
        self.text_edit.textChanged.connect(self._request_predictions)
        self.hint_label = create_label(role="caption", wrap=True)
        self.evidence_panel = EvidencePanel(workspace)
        self._explanations_grid = create_two_column_grid(spacing=50)
        self.body_layout.addLayout(
            create_column(
                self.text_edit,
                self._explanations_grid,
                self.hint_label,
                self.evidence_panel,
                spacing=12,
            )
        )

    def set_tasks(self, tasks: Sequence[Task]) -> None:
        """Set the `tasks` that have an active model.

        The text is predicted again even if `tasks` is unchanged, since a model may have changed.
        """
        if tasks != self._tasks:
            for old_view in self.explanation_views.values():
                old_view.deleteLater()
            self._tasks = tasks
            self.explanation_views = {task.name: ExplanationView(task) for task in tasks}
            for index, view in enumerate(self.explanation_views.values()):
                view.hide()
                self._explanations_grid.addWidget(view, *divmod(index, 2))
        self._request_predictions()

    def _request_predictions(self) -> None:
        text = self.text_edit.toPlainText()
        self.evidence_panel.set_text(text)
        if not text.strip():
            self._show_message("")
            return
        if not any(view.isVisibleTo(self) for view in self.explanation_views.values()):
            self._show_message("Predicting…")
        for task_name in self.explanation_views:
            request = partial(Project.explain, text=text, task=task_name)
            self._workspace.submit_preview(
                request,
                self._show_explanation,
                key=("explain", task_name),
                on_error=self._show_message,
            )

    def _show_message(self, message: str) -> None:
        set_text_or_hide(self.hint_label, message)
        for view in self.explanation_views.values():
            view.hide()

    def _show_explanation(self, explanation: Explanation) -> None:
        if explanation.task in self.explanation_views and self.text_edit.toPlainText().strip():
            self.explanation_views[explanation.task].set_explanation(explanation)
            self.explanation_views[explanation.task].show()
            self.hint_label.setText(
                "Shaded words support the prediction, and underlined words oppose it."
            )
            self.hint_label.setVisible(
                any(
                    view.attribution_view.isVisibleTo(self)
                    for view in self.explanation_views.values()
                )
            )
