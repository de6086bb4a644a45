"""Keyboard navigation: tab order, and focus for scroll areas."""

from collections.abc import Iterable, Iterator

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import (
    QAbstractScrollArea,
    QLayout,
    QScrollArea,
    QSplitter,
    QTabWidget,
    QWidget,
)

from tsa_desktop.gui import theme

# In a chart, arrow keys move between bars or points, and activation keys open the current one.
ARROW_KEY_STEPS = {Qt.Key.Key_Right: 1, Qt.Key.Key_Down: 1, Qt.Key.Key_Left: -1, Qt.Key.Key_Up: -1}
ACTIVATION_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space)
# A key pressed with one of these is an application or system shortcut, never a label's key.
COMMAND_MODIFIERS = (
    Qt.KeyboardModifier.ControlModifier
    | Qt.KeyboardModifier.AltModifier
    | Qt.KeyboardModifier.MetaModifier
)


def move_focus(window: QWidget, *, forward: bool) -> bool:
    """Focus the next or previous tab stop in layout order, and return whether there is one.

    Qt's default is the order in which widgets were added. Qt also moves focus when the focused
    widget is hidden or disabled. An adjacent widget then gets it, without wrapping around or
    scrolling.
    """
    current: QWidget | None = window.focusWidget()
    widgets = list(_iter_visible_widgets(window, current))
    if not forward:
        widgets.reverse()
    is_unavailable = current is not None and not (current.isVisible() and current.isEnabled())
    while current is not None and current not in widgets:
        current = current.parentWidget()
    start_index = widgets.index(current) + 1 if current else 0
    preceding_widgets = widgets[:start_index]
    if is_unavailable:
        preceding_widgets.reverse()
    candidates = widgets[start_index:] + preceding_widgets
    if (target := next(filter(_is_tab_stop, candidates), None)) is None:
        return False
    target.setFocus(Qt.FocusReason.TabFocusReason if forward else Qt.FocusReason.BacktabFocusReason)
    ancestor = target.parentWidget()
    while ancestor is not None and not is_unavailable:
        if isinstance(ancestor, QScrollArea):
            ancestor.ensureWidgetVisible(target)
        ancestor = ancestor.parentWidget()
    return True


def _is_tab_stop(widget: QWidget) -> bool:
    accepts_focus = bool(widget.focusPolicy() & Qt.FocusPolicy.TabFocus) and not widget.focusProxy()
    return accepts_focus and widget.isVisible() and widget.isEnabled()


def _iter_visible_widgets(widget: QWidget | None, focused: QWidget | None) -> Iterator[QWidget]:
    """Yield the visible widgets under `widget`, plus the path to `focused`, in layout order."""
    if widget is None or not (widget.isVisible() or (focused and widget.isAncestorOf(focused))):
        return
    yield widget
    for child in _get_children(widget):
        yield from _iter_visible_widgets(child, focused)


def _get_children(widget: QWidget) -> Iterable[QWidget | None]:
    if isinstance(widget, QTabWidget):
        return widget.tabBar(), *map(widget.widget, range(widget.count()))
    if isinstance(widget, QSplitter):
        return map(widget.widget, range(widget.count()))
    if isinstance(widget, QScrollArea):
        return [widget.widget()]
    return _iter_layout_widgets(layout) if (layout := widget.layout()) else ()


def _iter_layout_widgets(layout: QLayout) -> Iterator[QWidget | None]:
    for item in filter(None, map(layout.itemAt, range(layout.count()))):
        if child_layout := item.layout():
            yield from _iter_layout_widgets(child_layout)
        else:
            yield item.widget()


class ScrollAreaFocusFilter(QObject):
    """Makes a scroll area a tab stop while it can scroll, and highlights it when focused."""

    def __init__(self, area: QAbstractScrollArea) -> None:
        super().__init__(area)
        area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        area.verticalScrollBar().rangeChanged.connect(self._update_focus_policy)
        area.installEventFilter(self)

    def _update_focus_policy(self, minimum: int, maximum: int) -> None:
        area = self.parent()
        assert isinstance(area, QWidget)
        area.setFocusPolicy(
            Qt.FocusPolicy.TabFocus if maximum > minimum else Qt.FocusPolicy.NoFocus
        )

    def eventFilter(self, area: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.FocusIn, QEvent.Type.FocusOut):
            assert isinstance(area, QAbstractScrollArea)
            highlight_style = f"QScrollBar::handle {{ background: {theme.get_colours().accent} }}"
            area.verticalScrollBar().setStyleSheet(
                highlight_style if event.type() == QEvent.Type.FocusIn else ""
            )
        return False
