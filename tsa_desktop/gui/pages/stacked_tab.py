"""The base class of tabs that switch between an empty state and their content."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QStackedWidget, QWidget

from tsa_desktop.gui.pages.base import Page
from tsa_desktop.gui.widgets.layout import EmptyState, LayoutItem, create_column


class StackedTab(Page):
    """A tab that shows either `empty_state` or its content.

    It is blank until the first call to `set_content_visible`, which usually follows a query.
    """

    def build_layout(
        self,
        icon: str,
        content: QWidget,
        *,
        above: Sequence[LayoutItem] = (),
        below: Sequence[LayoutItem] = (),
    ) -> None:
        """Stack `content` with the empty state. The items `above` and `below` are always shown."""
        self.empty_state = EmptyState(icon)
        self._stack = QStackedWidget()
        for widget in (QWidget(), self.empty_state, content):
            self._stack.addWidget(widget)
        self.setLayout(create_column(*above, (self._stack, 1), *below, spacing=10))

    def set_content_visible(self, is_visible: bool) -> None:
        """Show the content if `is_visible`, and otherwise the empty state."""
        self._stack.setCurrentIndex(2 if is_visible else 1)

    def show_empty_state(
        self,
        title: str,
        text: str,
        button_text: str = "",
        on_click: Callable[[], object] | None = None,
    ) -> None:
        """Show the empty state, with a button that calls `on_click` if `button_text` is set."""
        self.empty_state.set_content(title, text, button_text, on_click)
        self.set_content_visible(False)
