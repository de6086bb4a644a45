"""Run the benchmarks: python -m benchmarks.run [NAME...] --data DIRECTORY [--quick]."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import BenchmarkConfig, Measurement

BENCHMARK_NAMES = (
    "study",
    "window",
    "lexicons",
    "files",
    "packets",
    "gold",
    "models",
    "starters",
    "methods",
    "veracity",
    "neural",
    "explore",
)


def format_measurement(measurement: Measurement) -> str:
    """Return `measurement` as one line, with its target and its ratio to the baseline."""
    notes = []
    if measurement.max_value is not None:
        notes.append(f"target at most {measurement.max_value:g}")
    if measurement.min_value is not None:
        notes.append(f"target at least {measurement.min_value:g}")
    if measurement.misses_target:
        notes.append("MISSED")
    if measurement.baseline:
        ratio = measurement.value / measurement.baseline
        notes.append(f"{ratio:.2f} x {measurement.baseline_name} ({measurement.baseline:.4g})")
    columns = f"  {measurement.name:<68}{measurement.value:>10.4g} {measurement.unit:<9}"
    return (columns + "; ".join(notes)).rstrip()


def main() -> int:
    """Run the requested benchmarks, and return 1 if any target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARK_NAMES)}"
    )
    parser.add_argument("--data", type=Path, required=True, help="the public data sets")
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    options = parser.parse_args()
    any_missed = False
    with TemporaryDirectory() as work_directory:
        os.environ["TSA_HOME"] = str(Path(work_directory, "home"))
        config = BenchmarkConfig(options.data, Path(work_directory), options.quick)
        for name in options.names or BENCHMARK_NAMES:
            print(name)
            for measurement in import_module(f"benchmarks.{name}").run_benchmark(config):
                print(format_measurement(measurement), flush=True)
                any_missed |= measurement.misses_target
    return int(any_missed)


if __name__ == "__main__":
    sys.exit(main())
