"""Layout and accessibility checks. Each yields a message for every violation under a widget."""

from PySide6.QtCore import QEvent, QRect, QSize, Qt
from PySide6.QtGui import QAccessible, QAction
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QHeaderView,
    QLabel,
    QLineEdit,
    QScrollArea,
    QTabBar,
    QTextEdit,
    QWidget,
)

from tests.gui.traversal import find_visible_children
from tests.helpers.markup_project import HTML_MARKUP
from tsa_desktop.gui.pages.gold.rulings import RulingsTab
from tsa_desktop.gui.pages.label.label_buttons import LabelButtonGrid
from tsa_desktop.gui.widgets.charts import BarChart
from tsa_desktop.gui.widgets.controls import ElidedLabel
from tsa_desktop.gui.widgets.table import Table

# 2560x1440 at 200% scaling, minus a task bar. 1366x768 at 100% has more space.
SCREEN_RECT = QRect(0, 0, 1280, 680)
WINDOW_SIZE = QSize(1280, 650)


def get_accessible_name(widget):
    return QAccessible.queryAccessibleInterface(widget).text(QAccessible.Text.Name)


def describe_widget(widget):
    text = (
        widget.text()
        if isinstance(widget, QLabel | QAbstractButton)
        else get_accessible_name(widget)
    )
    return f"{type(widget).__name__} {text[:50]!r} in {type(widget.parent()).__name__}"


def flush_layouts():
    """Process layout requests repeatedly, since each pass propagates a resize one level up."""
    for _ in range(20):
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)


def find_layout_violations(root):
    if root.isWindow() and root.size().boundedTo(WINDOW_SIZE) != root.size():
        yield f"is too large: {root.size().toTuple()}"
    for area in find_visible_children(root, QScrollArea):
        if area.horizontalScrollBar().maximum():
            yield f"scrolls horizontally by {area.horizontalScrollBar().maximum()}"
    for widget in (*find_visible_children(root, Table), *find_visible_children(root, BarChart)):
        if not widget.parentWidget().rect().contains(widget.geometry()):
            yield f"{describe_widget(widget)} overflows its parent"
    for widget in (
        *find_visible_children(root, QLabel),
        *find_visible_children(root, QAbstractButton),
    ):
        if (
            isinstance(widget, ElidedLabel)
            or not widget.text()
            or isinstance(widget.parent(), QLineEdit)
        ):
            continue
        required_size = widget.sizeHint()
        if isinstance(widget, QLabel) and widget.wordWrap():
            required_size = QSize(0, widget.heightForWidth(widget.width()))
        if required_size.width() > widget.width() or required_size.height() > widget.height():
            yield f"{describe_widget(widget)} is clipped"


def iter_controls(root):
    """Yield the enabled widgets under `root` that respond to the mouse or accept focus."""
    control_types = QAbstractButton | QComboBox | QLineEdit | QAbstractSpinBox | QTabBar
    for widget in find_visible_children(root, QWidget):
        is_subcontrol = isinstance(widget.parent(), control_types) or isinstance(
            widget, QHeaderView
        )
        is_clickable = widget.testAttribute(Qt.WidgetAttribute.WA_SetCursor) and (
            widget.cursor().shape() == Qt.CursorShape.PointingHandCursor
        )
        is_tab_stop = widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy()
        if (
            widget.isEnabled()
            and not is_subcontrol
            and (isinstance(widget, control_types) or is_clickable or is_tab_stop)
        ):
            yield widget


def find_unnamed_controls(root):
    for control in iter_controls(root):
        if not (
            control.accessibleName() or (isinstance(control, QAbstractButton) and control.text())
        ):
            yield f"{describe_widget(control)} has no accessible name"


def find_unreachable_controls(root):
    """Press Tab until focus wraps around, and report controls that are skipped or not visible."""
    root.activateWindow()
    QApplication.processEvents()
    controls, tab_stops = list(iter_controls(root)), []
    for _ in range(len(controls) + 5):
        QTest.keyClick(QApplication.focusWidget() or root, Qt.Key.Key_Tab)
        if (focused := QApplication.focusWidget()) in tab_stops:
            break
        tab_stops.append(focused)
        if focused.visibleRegion().isEmpty():
            yield f"{describe_widget(focused)} has focus but is not visible"
    for control in controls:
        if control not in tab_stops and not _has_shortcut(control):
            yield f"{describe_widget(control)} is not reachable by Tab"


def _has_shortcut(widget):
    """Return whether `widget` is a button that displays its own keyboard shortcut."""
    return isinstance(widget.parent(), LabelButtonGrid | RulingsTab)


def find_missing_focus_indicators(root, checked_styles):
    """Report controls that look the same when focused, skipping and extending `checked_styles`."""
    for control in iter_controls(root):
        style = (
            type(control),
            control.property("role"),
            control.objectName(),
            type(control.parent()) is QWidget,
        )
        if style not in checked_styles and control.focusPolicy() & Qt.FocusPolicy.TabFocus:
            checked_styles.add(style)
            control.clearFocus()
            unfocused_image = control.grab().toImage()
            control.setFocus(Qt.FocusReason.TabFocusReason)
            if control.grab().toImage() == unfocused_image:
                yield f"{describe_widget(control)} has no focus indicator"


def find_unescaped_text(root):
    """Report widgets that would render the test data's markup instead of showing it literally."""
    children = (*root.findChildren(QWidget), *root.findChildren(QAction))
    tooltips = [child.toolTip() for child in children if isinstance(child, QWidget)]
    for view in find_visible_children(root, QAbstractItemView):
        model = view.model()
        if isinstance(view, Table):
            cells = (model.index(0, column) for column in range(len(model.headers)))
            tooltips += [cell.data(Qt.ItemDataRole.ToolTipRole) or "" for cell in cells]
    yield from (
        f"the tooltip {tooltip!r} is HTML" for tooltip in tooltips if HTML_MARKUP in tooltip.lower()
    )
    for child in children:
        if (
            isinstance(child, QLabel)
            and child.text()
            and child.textFormat() != Qt.TextFormat.PlainText
        ):
            yield f"{describe_widget(child)} may be read as HTML"
        titles = [child.text()] if isinstance(child, QAbstractButton | QAction) else []
        if isinstance(child, QTabBar):
            titles = [child.tabText(index) for index in range(child.count())]
        texts = [child.text()] if isinstance(child, QLabel) else titles
        if isinstance(child, QComboBox) and not child.isEditable():
            texts = [child.itemText(index) for index in range(child.count())]
        if any(character in text for text in texts for character in "\0\u202e"):
            yield f"{describe_widget(child)} has a control character"
        yield from (f"{title!r} loses its &" for title in titles if "r&d" in title.lower())
        if isinstance(child, QTextEdit) and "r&d" in child.toPlainText().replace(
            HTML_MARKUP, ""
        ).replace("#r&d", ""):
            yield f"{describe_widget(child)} rendered the HTML tags"
