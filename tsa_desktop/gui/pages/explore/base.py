"""The base class of the Explore page's tabs."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from tsa_desktop.domain.charts import FacetInfo, FacetValue
from tsa_desktop.gui.pages.explore.state import ExploreState
from tsa_desktop.gui.widgets.controls import ComboBox
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    EmptyState,
    LayoutItem,
    create_column,
    create_scroll_area,
)
from tsa_desktop.project import Project


class ExploreTab(QWidget):
    """A tab that shows either its content or an empty state.

    It refreshes when `state` changes, but only while it is visible.
    """

    def __init__(self, state: ExploreState, icon: str) -> None:
        super().__init__()
        self.state = state
        self.workspace = state.workspace
        self.empty_state = EmptyState(icon)
        self._stack = QStackedWidget()
        self._version = 0
        self._stack.addWidget(self.empty_state)
        self.setLayout(create_column(self._stack, margins=(0, 14, 0, 0)))
        state.changed.connect(self._refresh_if_stale)

    def set_content(self, *items: LayoutItem) -> None:
        """Lay out `items` in a scrolling column as the tab's content."""
        self.scroll_area = create_scroll_area(create_column(*items, STRETCH, spacing=12))
        self._stack.addWidget(self.scroll_area)

    def refresh(self) -> None:
        """Update the tab from `state`. Overrides call `show_content` or `show_empty_state`."""

    def create_combo(self, name: str) -> ComboBox:
        """Return a combo box, with `name` as its accessible name, that refreshes the tab."""
        combo = ComboBox(name)
        combo.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        combo.activated.connect(lambda: self.refresh())
        return combo

    def show_content(self) -> None:
        """Show the content in place of the empty state."""
        self._stack.setCurrentWidget(self.scroll_area)

    def show_empty_state(
        self,
        title: str,
        text: str,
        button_text: str = "",
        on_click: Callable[[], object] | None = None,
    ) -> None:
        """Show the empty state, with a button that calls `on_click` if `button_text` is set."""
        self.empty_state.set_content(title, text, button_text, on_click)
        self._stack.setCurrentWidget(self.empty_state)

    def load_facet_values(
        self, facet_key: str, combo: ComboBox, on_loaded: Callable[[FacetValue | None], object]
    ) -> None:
        """Fill `combo` with the values of the facet `facet_key`, then call `on_loaded`.

        `on_loaded` receives `(facet_key, selected value)`, or None if no values are available.
        """

        def fill_combo(facet: FacetInfo) -> None:
            combo.set_options(facet.values)
            on_loaded((facet_key, combo.value()) if facet.values else None)

        if self.state.is_waiting_for_word_counts(facet_key):
            on_loaded(None)
        else:
            request = partial(Project.facet, key=facet_key, scope=self.state.scope)
            self.workspace.submit_preview(
                request, fill_combo, key=combo, on_error=lambda _: on_loaded(None)
            )

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh_if_stale()

    def _refresh_if_stale(self) -> None:
        if self.isVisible() and self._version != self.state.version:
            self._version = self.state.version
            self.refresh()
