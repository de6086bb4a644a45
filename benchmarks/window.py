"""Benchmark the window: start-up, opening, labelling, and responsiveness during jobs."""

import json
import subprocess
import sys
from collections.abc import Iterator
from time import time

from benchmarks.files import generate_project
from benchmarks.harness import BenchmarkConfig, Measurement

_EMPTY_WINDOW_SCRIPT = """
import time
from PySide6.QtWidgets import QApplication, QMainWindow
app = QApplication([])
window = QMainWindow()
window.show()
app.processEvents()
print(time.time())
"""
_START_COUNT = 5


def _run_python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _measure_startup(*arguments: object) -> float:
    """Return the median seconds from process start until the window is first drawn."""
    durations = []
    for _ in range(_START_COUNT):
        start_time = time()
        durations.append(float(_run_python(*arguments)) - start_time)
    return sorted(durations)[_START_COUNT // 2]


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Yield the start-up time and the measurements of each driver scenario."""
    driver_arguments = ("-m", "benchmarks.window_driver")
    startup_seconds = _measure_startup(*driver_arguments, "start")
    baseline_seconds = _measure_startup("-c", _EMPTY_WINDOW_SCRIPT)
    yield Measurement(
        "window ready",
        startup_seconds,
        max_value=1,
        baseline=baseline_seconds,
        baseline_name="an empty window",
    )
    votes_path = config.data_directory / "votes" / "seven-raters.csv"
    scenarios = [("4,200 tweets", ("jobs", config.work_directory / "window.tsa", votes_path))]
    for tweet_count in (100_000,) if config.quick else (100_000, 1_000_000):
        scenarios.append(
            (f"{tweet_count:,} tweets", ("large", generate_project(config, tweet_count)))
        )
    for name, arguments in scenarios:
        for line in _run_python(*driver_arguments, *arguments).splitlines():
            metric_name, value, unit, max_value = json.loads(line)
            yield Measurement(f"{name}: {metric_name}", value, unit, max_value=max_value)
