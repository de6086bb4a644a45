"""Subprocess that drives the real window and prints a JSON line per measurement."""

import gc
import json
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter, sleep, time
from typing import Any

_KEY_PRESS_COUNT = 600
HEAVY_MODULES = {
    "sklearn",
    "nltk",
    "textblob",
    "onnxruntime",
    "torch",
    "pandas",
    "pyarrow",
    "scipy",
}


def print_measurement(name: str, value: float, unit: str, max_value: float | None) -> None:
    """Print a measurement as one JSON line for the parent process."""
    print(json.dumps([name, value, unit, max_value]), flush=True)


class WindowDriver:
    """Opens the main window and times interactions with it."""

    def __init__(self) -> None:
        from PySide6.QtWidgets import QApplication

        from tsa_desktop.gui.startup import create_main_window

        self.app = QApplication([])
        self.window: Any = create_main_window()
        self.window.show()
        gc.freeze()
        self.app.processEvents()

    def wait_until(self, condition: Callable[[], object] | None = None) -> float:
        """Process events until `condition` is true, and return the longest stall in milliseconds.

        By default, wait until the workspace is idle.
        """
        condition = condition or (lambda: self.window.workspace.is_idle)
        max_stall = 0.0
        previous_time = perf_counter()
        while True:
            self.app.processEvents()
            max_stall = max(max_stall, perf_counter() - previous_time)
            previous_time = perf_counter()
            if condition():
                self.app.processEvents()
                return max_stall * 1000
            sleep(0.001)

    def time_action(self, action: Callable[[], object]) -> float:
        """Return the seconds from calling `action` until the workspace is idle."""
        start_time = perf_counter()
        action()
        self.wait_until()
        return perf_counter() - start_time

    def start_labelling(self) -> Any:
        """Start a labelling session and return its panel."""
        self.window.view.show_page("label")
        self.wait_until()
        page = self.window.view.get_page("label")
        page.start_form.name_combo.setEditText("Benchmark")
        print_measurement(
            "build the labelling queue",
            self.time_action(page.start_form.start_button.click),
            "s",
            None,
        )
        return page.panel

    def measure_key_latency(self, panel: Any, name: str, max_ms: float) -> None:
        """Measure the time from a key press until the vote is saved and the next tweet is drawn."""
        from PySide6.QtTest import QTest

        latencies = []
        for index in range(_KEY_PRESS_COUNT):
            start_time = perf_counter()
            QTest.keyClicks(panel, str(index % 5 + 1))
            self.app.processEvents()
            latencies.append((perf_counter() - start_time) * 1000)
            sleep(0.005)
        assert not panel.input_gate.rejected_count, "rejected key presses would be timed as votes"
        print_measurement(
            f"{name}, 99th percentile",
            sorted(latencies)[_KEY_PRESS_COUNT * 99 // 100],
            "ms",
            max_ms,
        )

    def measure_jobs(self, path: Path, votes_path: Path) -> None:
        """Measure job stalls, cancellation and key latency in a new project at `path`."""
        from tsa_desktop import Project
        from tsa_desktop.project.gui_support import create_project_file

        self.window._run_creation_job("New", partial(create_project_file, path))
        self.wait_until(lambda: self.window.workspace)
        workspace, view = self.window.workspace, self.window.view
        for title, page, method in (
            ("import", "tweets", partial(Project.import_files, paths=votes_path, label="label")),
            ("score", "lexicons", Project.score),
            ("train", "train", Project.train),
            ("predict", "predict", Project.predict),
        ):
            view.show_page(page)
            self.wait_until()
            start_time = perf_counter()
            workspace.submit_job(title, method, exclusive=title == "import")
            print_measurement(f"longest stall during {title}", self.wait_until(), "ms", 50)
            print_measurement(title, perf_counter() - start_time, "s", None)
        job = workspace.submit_job("train", partial(Project.train, method="tfidf"))
        deadline = perf_counter() + 1
        self.wait_until(lambda: perf_counter() > deadline)
        print_measurement("cancel training", self.time_action(job.cancel), "s", 1)
        workspace.submit_write(partial(Project.set_quorum, quorum=8))
        self.measure_key_latency(self.start_labelling(), "key press to next tweet", 16)
        print_measurement(
            "heavy libraries in the window's process", len(HEAVY_MODULES & set(sys.modules)), "", 0
        )

    def measure_large_project(self, source_path: Path) -> None:
        """Open a copy of `source_path`, and measure key latency with and without a running job."""
        from tsa_desktop import Project

        path = Path(shutil.copy(source_path, source_path.with_name("window-copy.tsa")))
        print_measurement("open", self.time_action(partial(self.window.open_file, path)), "s", 1)
        panel = self.start_labelling()
        self.measure_key_latency(panel, "key press to next tweet", 16)
        for title, method in (
            ("export", partial(Project.export, path=path.with_suffix(".csv"))),
            ("score", Project.score),
            ("predict", partial(Project.predict, model="starter-quick")),
        ):
            job = self.window.workspace.submit_job(title, method)
            self.measure_key_latency(panel, f"key press during {title}", 50)
            print_measurement(f"cancel {title}", self.time_action(job.cancel), "s", 1)
        self.window.close_project()
        path.unlink()


if __name__ == "__main__":
    driver = WindowDriver()
    if sys.argv[1] == "start":
        print(time())
    else:
        scenarios = {"jobs": driver.measure_jobs, "large": driver.measure_large_project}
        scenarios[sys.argv[1]](*map(Path, sys.argv[2:]))
    driver.window.close()
