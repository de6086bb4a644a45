"""Configuration, measurement type and timing helpers shared by all benchmarks."""

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any


@dataclass(frozen=True)
class BenchmarkConfig:
    """The inputs of a benchmark run.

    `data_directory` holds the public data sets. `work_directory` is temporary and shared by all
    benchmarks. `quick` selects the small inputs only.
    """

    data_directory: Path
    work_directory: Path
    quick: bool = False


@dataclass(frozen=True)
class Measurement:
    """A measured value, with optional target bounds and an optional baseline."""

    name: str
    value: float
    unit: str = "s"
    max_value: float | None = None
    min_value: float | None = None
    baseline: float | None = None
    baseline_name: str = ""

    @property
    def misses_target(self) -> bool:
        is_too_high = self.max_value is not None and self.value > self.max_value
        return is_too_high or (self.min_value is not None and self.value < self.min_value)


def measure_seconds(action: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the median wall time of `repeat_count` calls of `action`."""
    durations = []
    for _ in range(repeat_count):
        start_time = perf_counter()
        action()
        durations.append(perf_counter() - start_time)
    return sorted(durations)[repeat_count // 2]


def run_tsa(*arguments: object) -> Any:
    """Run `tsa` with `arguments` in a subprocess, and return its parsed JSON output."""
    command = [sys.executable, "-m", "tsa_desktop.cli.main", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
