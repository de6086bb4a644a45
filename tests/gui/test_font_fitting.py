"""The Label page fits a small window in narrow, wide and large fonts."""

import pytest
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QApplication

from tests.faults.gui_annotator import start_labelling
from tests.gui.driver import wait_until_idle
from tests.helpers.annotators import distribute_packets
from tests.helpers.projects import add_tweets

LONG_LABELS = [
    "Strongly against the proposal",
    "WWW MMM WWW",
    *(f"Option {index}" for index in range(5)),
]


@pytest.fixture(
    params=[(9, 75), (9, 100), (10, 135), (20, 100), (18, 125)],
    ids=lambda param: f"{param[0]}pt-stretch{param[1]}",
)
def small_window(qapp, request):
    """Yield a window of 40 by 24 line heights, with the system font at a point size and stretch."""
    original_font = QApplication.font()
    font = QFont(original_font.family(), request.param[0])
    font.setStretch(request.param[1])
    QApplication.setFont(font)
    window = request.getfixturevalue("window")
    line_height = window.fontMetrics().height()
    window.resize(40 * line_height, 24 * line_height)
    yield window
    QApplication.setFont(original_font)


def assert_titles_fit(page):
    assert page.visibleRegion().boundingRect().width() == page.width()
    buttons = page.panel.button_grids[0].buttons
    for index, button in enumerate(buttons):
        assert button.fontMetrics().horizontalAdvance(button.label.title) + 10 <= button.width()
        assert button.get_visible_title() == button.label.title
        assert button.parentWidget().rect().contains(button.geometry())
        assert not any(
            button.geometry().intersects(other_button.geometry())
            for other_button in buttons[:index]
        )


@pytest.mark.parametrize("is_packet", [True, False])
def test_all_controls_are_fully_visible(small_window, project, is_packet):
    add_tweets(project, ["A tweet of the usual length. " * 5])
    page = start_labelling(
        small_window, distribute_packets(project, "Ana")["Ana"] if is_packet else project.path
    )
    panel, page_list = page.panel, small_window.view.page_list
    assert_titles_fit(page)
    for button in (
        panel.back_button,
        panel.off_topic_button,
        panel.undo_button,
        *panel.button_grids[0].buttons,
    ):
        assert button.visibleRegion().boundingRect() == button.rect()
        assert button.width() >= button.minimumSizeHint().width()
    assert panel.tweet_view.viewport().height() >= 3 * panel.tweet_view.fontMetrics().height()
    assert is_packet or page_list.sizeHintForColumn(0) <= page_list.viewport().width()


def test_long_titles_wrap_into_more_rows(small_window, project):
    add_tweets(project, ["A tweet"])
    project.add_task("stance", LONG_LABELS)
    assert_titles_fit(
        start_labelling(small_window, distribute_packets(project, "Ana", tasks=("stance",))["Ana"])
    )


def test_buttons_return_to_one_row_when_window_grows(window, project):
    add_tweets(project, ["A tweet"])
    page, line_height = start_labelling(window, project.path), window.fontMetrics().height()
    for width, height, is_wrapped in ((34, 24, True), (90, 45, False), (40, 45, True)):
        window.resize(width * line_height, height * line_height)
        wait_until_idle(window)
        assert_titles_fit(page)
        assert (
            len({button.y() for button in page.panel.button_grids[0].buttons}) > 1
        ) == is_wrapped
