"""Time each step of a complete study through the Python API, the command line and the window."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.files import MILLION, generate_tweet_csv
from benchmarks.harness import BenchmarkConfig, Measurement, measure_seconds

# No other speed benchmark reads these corpora.
_CORPORA = ("corona-nlp.zip", "vaccination-tweets.csv", "hate-speech.csv")
_MAX_STARTUP_SECONDS = 0.3


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Yield the time of each step through each interface, with the Python API as the baseline."""
    command = [sys.executable, "-m", "tsa_desktop.cli.main", "--help"]
    elapsed = measure_seconds(
        lambda: subprocess.run(command, check=True, stdout=subprocess.PIPE), 5
    )
    yield Measurement("tsa --help", elapsed, max_value=_MAX_STARTUP_SECONDS)
    for tweet_count in (300,) if config.quick else (300, MILLION):
        source = generate_tweet_csv(config, tweet_count, _CORPORA)
        python_seconds = dict(_run_study(config, "python", source, tweet_count))
        for step, elapsed in python_seconds.items():
            yield Measurement(f"{tweet_count:,} tweets, Python: {step}", elapsed)
        for interface in ("tsa", "window"):
            for step, elapsed in _run_study(config, interface, source, tweet_count):
                yield Measurement(
                    f"{tweet_count:,} tweets, {interface}: {step}",
                    elapsed,
                    max_value=_MAX_STARTUP_SECONDS
                    if (interface, step) == ("tsa", "status")
                    else None,
                    baseline=python_seconds.get(step),
                    baseline_name="Python",
                )


def _run_study(
    config: BenchmarkConfig, interface: str, source: Path, tweet_count: int
) -> Iterator[tuple[str, float]]:
    """Yield (step, seconds) from a new process with an empty home directory and cold caches."""
    with TemporaryDirectory(dir=config.work_directory) as directory:
        command = [
            sys.executable,
            "-m",
            "benchmarks.study_driver",
            interface,
            source,
            str(tweet_count),
        ]
        environment = os.environ | {"TSA_HOME": str(Path(directory, "home"))}
        process = subprocess.run(
            [*command, directory], env=environment, check=True, stdout=subprocess.PIPE
        )
    for line in process.stdout.splitlines():
        yield tuple(json.loads(line)[:2])
