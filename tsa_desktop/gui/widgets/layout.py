"""Layout builders and the container widgets that pages are composed of."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QFormLayout,
    QFrame,
    QLabel,
    QLayout,
    QScrollArea,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from tsa_desktop.gui import theme
from tsa_desktop.gui.widgets.controls import (
    ElidedLabel,
    create_button,
    create_label,
    escape_mnemonics,
    set_text_or_hide,
)
from tsa_desktop.gui.widgets.keyboard import ScrollAreaFocusFilter

# In a row or column, STRETCH is an expanding spacer, and (item, n) sets a stretch factor of n.
STRETCH = None
LayoutItem = QWidget | QLayout | tuple[QWidget | QLayout, int] | None
Margins = tuple[int, int, int, int]
_NO_MARGINS = (0, 0, 0, 0)


def create_row(*items: LayoutItem, spacing: int = 10, margins: Margins = _NO_MARGINS) -> QBoxLayout:
    """Return a horizontal layout of `items`."""
    return _create_box_layout(QBoxLayout.Direction.LeftToRight, items, spacing, margins)


def create_column(
    *items: LayoutItem, spacing: int = 14, margins: Margins = _NO_MARGINS
) -> QBoxLayout:
    """Return a vertical layout of `items`."""
    return _create_box_layout(QBoxLayout.Direction.TopToBottom, items, spacing, margins)


def _create_box_layout(
    direction: QBoxLayout.Direction, items: tuple[LayoutItem, ...], spacing: int, margins: Margins
) -> QBoxLayout:
    layout = QBoxLayout(direction)
    layout.setSpacing(spacing)
    layout.setContentsMargins(*margins)
    for entry in items:
        item, stretch = entry if isinstance(entry, tuple) else (entry, 0)
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item, stretch)
        else:
            layout.addWidget(item, stretch)
    return layout


def create_form(*rows: tuple[str, QWidget | QLayout]) -> QFormLayout:
    """Return a form of (title, field) `rows`. A title is its field's default accessible name."""
    layout = QFormLayout()
    layout.setContentsMargins(*_NO_MARGINS)
    layout.setHorizontalSpacing(14)
    layout.setVerticalSpacing(10)
    layout.setLabelAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, field in rows:
        title_label = create_label(title)
        if not isinstance(field, QCheckBox | QLabel):
            # QFormLayout would align the label with the top of a field taller than one line.
            title_label.setMinimumHeight(title_label.fontMetrics().height() + 14)
        if isinstance(field, QComboBox):
            # Otherwise a long option would squeeze the row's label.
            field.setMinimumWidth(title_label.fontMetrics().height() * 6)
        layout.addRow(title_label, field)
        if isinstance(field, QWidget) and not field.accessibleName():
            field.setAccessibleName(title)
    return layout


def create_panel(layout: QLayout) -> QWidget:
    """Return a plain widget that contains `layout`."""
    panel = QWidget()
    panel.setLayout(layout)
    return panel


def create_scroll_area(layout: QLayout) -> QScrollArea:
    """Return a scroll area for a `layout` that may be taller than the window."""
    area, content = QScrollArea(), create_panel(layout)
    content.setObjectName("scrollContent")
    area.viewport().setObjectName("scrollContent")
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setAccessibleName("Scrolling area")
    ScrollAreaFocusFilter(area)
    return area


class _ShrinkableLayout(QVBoxLayout):
    def hasHeightForWidth(self) -> bool:
        """Return False, so that a scroll area uses the minimum height, not the preferred height."""
        return False


def create_fill_area(content: QWidget) -> QScrollArea:
    """Return a scroll area that `content` fills. It scrolls only below the minimum size."""
    layout = _ShrinkableLayout()
    layout.setContentsMargins(*_NO_MARGINS)
    layout.addWidget(content)
    return create_scroll_area(layout)


class TabWidget(QTabWidget):
    """A tab widget. `name` is the accessible name of its tab bar."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.tabBar().setAccessibleName(name)


class PageHeader(QWidget):
    """A page's title and subtitle, followed by `actions` with the primary action last."""

    def __init__(self, title: str, *actions: LayoutItem) -> None:
        super().__init__()
        self.title_label = ElidedLabel(title, "title")
        self.subtitle_label = ElidedLabel(role="muted")
        self.setLayout(
            create_row(
                (create_column(self.title_label, self.subtitle_label, spacing=2), 1),
                *actions,
                spacing=8,
            )
        )


class Card(QFrame):
    """A framed panel with an optional title above `items`."""

    def __init__(self, title: str = "", *items: LayoutItem) -> None:
        super().__init__()
        self.setObjectName("card")
        self.title_label = create_label(title, "heading")
        self.body_layout = create_column(
            self.title_label, *items, spacing=10, margins=(18, 15, 18, 16)
        )
        self.setLayout(self.body_layout)
        self.title_label.setVisible(bool(title))


class StatCard(Card):
    """A card with one large value, a caption above it and a note below it."""

    def __init__(self, caption: str) -> None:
        value_label = create_label("–", "statistic")
        note_label = create_label(role="caption", wrap=True)
        super().__init__("", create_label(caption, "muted"), value_label, note_label, STRETCH)
        self.value_label, self.note_label = value_label, note_label
        self.body_layout.setSpacing(2)
        self.setAccessibleName(caption)

    def set_value(self, value: str, note: str = "") -> None:
        """Show the formatted `value`, with `note` below it unless that is empty."""
        self.value_label.setText(value)
        set_text_or_hide(self.note_label, note)


class Banner(QFrame):
    """An inline notice with an optional button. It is hidden while its text is empty."""

    def __init__(self, button_text: str = "", on_click: Callable[[], object] | None = None) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.text_label = create_label(wrap=True)
        self.action_button = create_button(button_text, on_click)
        self.row_layout = create_row(
            (self.text_label, 1), self.action_button, margins=(14, 8, 8, 8)
        )
        self.setLayout(self.row_layout)
        self.action_button.setVisible(bool(button_text))
        self.hide()

    def set_text(self, text: str) -> None:
        """Show `text`, or hide the banner if `text` is empty."""
        self.text_label.setText(text)
        self.setVisible(bool(text))


class EmptyState(QWidget):
    """A placeholder that explains why a page is empty, with a button for the next step."""

    def __init__(
        self,
        icon: str,
        title: str = "",
        text: str = "",
        button_text: str = "",
        on_click: Callable[[], object] | None = None,
    ) -> None:
        super().__init__()
        icon_label = QLabel()
        icon_label.setPixmap(theme.get_icon(icon).pixmap(52, 52))
        self.title_label = create_label(role="heading")
        self.text_label = create_label(role="muted", wrap=True)
        self._on_click = on_click
        self.action_button = create_button("", self._on_button_clicked, role="primary")
        for widget in (icon_label, self.title_label, self.text_label):
            widget.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.button_layout = create_row(STRETCH, self.action_button, STRETCH)
        content_layout = create_column(
            STRETCH,
            icon_label,
            self.title_label,
            self.text_label,
            self.button_layout,
            STRETCH,
            spacing=12,
        )
        self.setLayout(create_row(STRETCH, (content_layout, 2), STRETCH))
        self.set_content(title, text, button_text, on_click)

    def set_content(
        self,
        title: str,
        text: str,
        button_text: str = "",
        on_click: Callable[[], object] | None = None,
    ) -> None:
        """Replace the texts and the button's callback. An empty `button_text` hides the button."""
        self.title_label.setText(title)
        self.text_label.setText(text)
        self.action_button.setText(escape_mnemonics(button_text))
        self.action_button.setVisible(bool(button_text))
        self._on_click = on_click

    def _on_button_clicked(self) -> None:
        if self._on_click:
            self._on_click()


class CollapsibleSection(QWidget):
    """A section for advanced settings, collapsed by default."""

    def __init__(self, content: QLayout, title: str = "Advanced") -> None:
        super().__init__()
        self.toggle_button = create_button(title, role="flat", icon="chevron-right")
        self.content = create_panel(content)
        self.toggle_button.setCheckable(True)
        self.toggle_button.toggled.connect(self._set_expanded)
        self.setLayout(
            create_column(create_row(self.toggle_button, STRETCH), self.content, spacing=8)
        )
        self.content.hide()

    def _set_expanded(self, is_expanded: bool) -> None:
        self.toggle_button.setIcon(
            theme.get_icon("chevron-down" if is_expanded else "chevron-right")
        )
        self.content.setVisible(is_expanded)
