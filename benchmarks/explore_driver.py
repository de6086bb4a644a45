"""Subprocess that drives the Explore page and prints a JSON line per measurement."""

import sys
from pathlib import Path
from time import perf_counter
from typing import Any

from benchmarks.window_driver import HEAVY_MODULES, WindowDriver, print_measurement


def wait_until_stable(driver: WindowDriver) -> float:
    """Wait for several idle periods, because a result can trigger another request.

    Return the longest stall in milliseconds.
    """
    return max(driver.wait_until() for _ in range(4))


def time_redraw(driver: WindowDriver, page: Any, card: Any, search: str) -> tuple[float, float]:
    """Filter by `search`, and return the seconds until `card` is redrawn and the longest stall."""
    previous_chart = card.canvas.chart
    start_time = perf_counter()
    page.filter_bar.search_edit.setText(search)
    page.filter_bar.changed.emit()
    stall_ms = driver.wait_until(lambda: card.canvas.chart is not previous_chart)
    return perf_counter() - start_time, max(stall_ms, wait_until_stable(driver))


def main(path: Path) -> None:
    driver = WindowDriver()
    driver.window.open_file(path)
    driver.window.view.show_page("explore")
    page = driver.window.view.get_page("explore")
    stalls = []
    wait_until_stable(driver)
    for name, tab, card in (
        ("Shares", page.shares_tab, page.shares_tab.cards[0]),
        ("Trends", page.trends_tab, page.trends_tab.shares_card),
        ("Groups", page.groups_tab, page.groups_tab.shares_card),
        ("Words", page.words_tab, page.words_tab.word_cloud_card),
    ):
        page.tabs.setCurrentWidget(tab)
        driver.wait_until(lambda card=card: card.canvas.chart)
        wait_until_stable(driver)
        timings = [
            time_redraw(driver, page, card, word) for word in ("online", "school", "class", "")
        ]
        stalls += [stall_ms for _, stall_ms in timings]
        print_measurement(f"{name}, from a filter to its first chart", max(timings)[0], "s", 0.5)
    print_measurement("longest stall during redraws", max(stalls), "ms", 50)
    heavy_modules = (HEAVY_MODULES | {"gensim", "matplotlib"}) & set(sys.modules)
    print_measurement("heavy libraries in its process", len(heavy_modules), "", 0)
    driver.window.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
