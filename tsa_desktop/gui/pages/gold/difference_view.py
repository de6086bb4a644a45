"""A view of the differences between two sets of labels."""

from PySide6.QtWidgets import QWidget

from tsa_desktop.domain.gold import LabelDifference
from tsa_desktop.domain.tasks import Task
from tsa_desktop.gui.widgets.controls import create_label
from tsa_desktop.gui.widgets.layout import TabWidget, create_column, create_panel
from tsa_desktop.gui.widgets.table import Table, build_label_name_cell


class DifferenceView(QWidget):
    """Shows how two sets of labels differ, as counts per label change and as example tweets."""

    def __init__(self) -> None:
        super().__init__()
        self.summary_label = create_label(wrap=True)
        self._tabs = TabWidget("Differences")
        self.transitions_table = Table("Changes by label", stretch_column=None, selectable=False)
        self.examples_table = Table("Changed tweets", selectable=False)
        for table, title in ((self.transitions_table, "By label"), (self.examples_table, "Tweets")):
            table.setMinimumHeight(self.fontMetrics().height() * 9)
            self._tabs.addTab(create_panel(create_column(table, margins=(0, 8, 0, 0))), title)
        self.setLayout(create_column(self.summary_label, (self._tabs, 1), spacing=4))

    def set_difference(
        self, task: Task, difference: LabelDifference, first_title: str, second_title: str
    ) -> None:
        """Show `difference`, with `first_title` and `second_title` as the column titles."""
        self.summary_label.setText(difference.summary)
        column_titles = [f"<{first_title}", f"<{second_title}"]
        self.transitions_table.set_rows(
            [
                (
                    build_label_name_cell(task, transition.before),
                    build_label_name_cell(task, transition.after),
                    transition.tweets,
                )
                for transition in difference.moves
            ],
            [*column_titles, ">Tweets"],
        )
        self.examples_table.set_rows(
            [
                (
                    example.text,
                    build_label_name_cell(task, example.before),
                    build_label_name_cell(task, example.after),
                )
                for example in difference.examples
            ],
            ["Tweet", *column_titles],
        )
        example_count = len(difference.examples)
        is_complete = example_count == sum(transition.tweets for transition in difference.moves)
        self._tabs.setTabText(1, "Tweets" if is_complete else f"First {example_count:,} tweets")
