"""The Gold page and its tabs."""

from typing import Any

from tsa_desktop.gui.pages.base import PAGE_MARGINS, Page
from tsa_desktop.gui.pages.gold.agreement import AgreementTab
from tsa_desktop.gui.pages.gold.gold_sets import GoldSetsTab
from tsa_desktop.gui.pages.gold.overview import OverviewTab
from tsa_desktop.gui.pages.gold.rulings import RulingsTab
from tsa_desktop.gui.pages.gold.tasks import TasksTab
from tsa_desktop.gui.pages.team.tab import TeamTab
from tsa_desktop.gui.widgets.layout import PageHeader, TabWidget, create_column, create_panel
from tsa_desktop.gui.workspace import Workspace

TAB_CLASSES = {
    "Overview": OverviewTab,
    "Team": TeamTab,
    "Agreement": AgreementTab,
    "Rulings": RulingsTab,
    "Gold sets": GoldSetsTab,
    "Tasks": TasksTab,
}


class GoldPage(Page):
    """Hosts the Gold tabs. Each is built when first shown, and queries only while it is visible."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.header = PageHeader("Gold")
        self.tabs = TabWidget("Gold")
        self._tabs_by_name: dict[str, Page] = {}
        self._tab_layouts = {name: create_column(margins=(0, 16, 0, 0)) for name in TAB_CLASSES}
        for name, layout in self._tab_layouts.items():
            self.tabs.addTab(create_panel(layout), name)
        self.tabs.currentChanged.connect(lambda index: self.get_tab(list(TAB_CLASSES)[index]))
        self.setLayout(create_column(self.header, (self.tabs, 1), spacing=8, margins=PAGE_MARGINS))
        self.get_tab("Overview")

    def get_tab(self, name: str) -> Any:
        """Return the tab titled `name`, building it on first use."""
        if name not in self._tabs_by_name:
            self._tabs_by_name[name] = TAB_CLASSES[name](self.workspace)
            self._tab_layouts[name].addWidget(self._tabs_by_name[name])
        return self._tabs_by_name[name]

    def open_section(self, section: str) -> None:
        """Switch to the tab titled `section`."""
        self.tabs.setCurrentIndex(list(TAB_CLASSES).index(section))

    def refresh(self) -> None:
        self.header.subtitle_label.setText(
            f"From votes to a gold set for {self.workspace.task.name}"
        )
