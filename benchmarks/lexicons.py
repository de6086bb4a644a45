"""Benchmark lexicon scoring speed against a plain script, and agreement with human labels."""

import csv
import gzip
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from time import perf_counter

from benchmarks.datasets import write_csv
from benchmarks.harness import BenchmarkConfig, Measurement, measure_seconds, run_tsa
from tsa_desktop import Progress, Project
from tsa_desktop.domain.lexicons import TERM_WEIGHTINGS
from tsa_desktop.jobs.worker import WorkerProcess
from tsa_desktop.project.gui_support import run_project_method

# Both scripts print their elapsed seconds, excluding imports.
_BASELINE_SCRIPT = """
import json, sys, time
import pandas as pd
from textblob import TextBlob
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer
start_time = time.perf_counter()
table, vader = pd.read_csv(sys.argv[1], keep_default_na=False), SentimentIntensityAnalyzer()
table["vader"] = table["text"].apply(lambda text: vader.polarity_scores(text)["compound"])
table["textblob"] = table["text"].apply(lambda text: TextBlob(text).sentiment.polarity)
elapsed = time.perf_counter() - start_time
print(json.dumps([elapsed, table[["vader", "textblob"]].values.tolist()]))
"""
_API_SCRIPT = """
import sys, time
from tsa_desktop import Project
start_time = time.perf_counter()
Project(sys.argv[1]).score()
print(time.perf_counter() - start_time)
"""
_LONG_TEXT_WORD_COUNT = 30_000


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Yield the scoring speed, the time for one very long text, and the agreement."""
    with gzip.open(
        config.data_directory / "corpora/elearning.csv.gz", "rt", encoding="utf-8"
    ) as file:
        texts = list(dict.fromkeys(row["text"] for row in csv.DictReader(file)))
    for tweet_count in (1000, 20_000) if config.quick else (1000, 20_000, len(texts)):
        yield from _measure_speed(config, texts[:tweet_count])
    long_text = " ".join(" ".join(texts).split()[:_LONG_TEXT_WORD_COUNT])
    _, project_path = _create_project(config, [long_text])
    with Project(project_path) as project:
        yield Measurement(
            f"Score one text of {_LONG_TEXT_WORD_COUNT:,} words",
            measure_seconds(project.score),
            max_value=1,
        )
    yield from _measure_agreement(config, "sst5-train" if config.quick else "semeval5-train")


def _create_project(config: BenchmarkConfig, texts: list[str]) -> tuple[Path, Path]:
    """Import `texts` into a new project, and return the CSV path and the project path."""
    csv_path = config.work_directory / f"lexicons-{len(texts)}.csv"
    write_csv(csv_path, ("id", "text"), enumerate(texts))
    run_tsa("import", csv_path.with_suffix(".tsa"), csv_path)
    return csv_path, csv_path.with_suffix(".tsa")


def _run_script(code: str, path: Path) -> tuple[float, str]:
    start_time = perf_counter()
    process = subprocess.run([sys.executable, "-c", code, path], check=True, stdout=subprocess.PIPE)
    return perf_counter() - start_time, process.stdout.decode()


def _score_in_worker(path: Path) -> None:
    with closing(WorkerProcess()) as worker:
        worker.run_job(partial(run_project_method, path, Project.score), Progress())


def _measure_speed(config: BenchmarkConfig, texts: list[str]) -> Iterator[Measurement]:
    """Compare the scoring time and the scores with those of the baseline script.

    Unlike the script, the app also computes SentiWordNet and subjectivity, and stores all scores.
    """
    csv_path, unscored_path = _create_project(config, texts)
    baseline_seconds, stdout = _run_script(_BASELINE_SCRIPT, csv_path)
    baseline_scoring_seconds, expected = json.loads(stdout)

    def copy_unscored_project() -> Path:
        return Path(shutil.copy(unscored_path, config.work_directory / "scored.tsa"))

    def build_speedup(
        name: str,
        elapsed: float,
        baseline_elapsed: float = baseline_seconds,
        target: float | None = 2,
    ) -> Measurement:
        times = f"{elapsed:.2f} s, the script {baseline_elapsed:.2f} s"
        title = f"Score {len(texts):,} tweets, {name}: {times}"
        return Measurement(title, baseline_elapsed / elapsed, "x", min_value=target)

    yield build_speedup(
        "tsa score", measure_seconds(partial(run_tsa, "score", copy_unscored_project()))
    )
    yield build_speedup(
        "window's job", measure_seconds(partial(_score_in_worker, copy_unscored_project()))
    )
    path = copy_unscored_project()
    total_seconds, scoring_seconds = _run_script(_API_SCRIPT, path)
    yield build_speedup("API", total_seconds)
    yield build_speedup("excluding imports", float(scoring_seconds), baseline_scoring_seconds, None)
    output_path = config.work_directory / "scored.jsonl"
    with Project(path) as project:
        project.export(output_path)
    with output_path.open(encoding="utf-8") as file:
        actual = [[row["vader"], row["textblob"]] for row in map(json.loads, file)]
    mismatch_count = sum(
        actual_scores != expected_scores
        for actual_scores, expected_scores in zip(actual, expected, strict=True)
    )
    yield Measurement(
        "Scores that differ from the libraries'", mismatch_count, "tweets", max_value=0
    )


def _measure_agreement(config: BenchmarkConfig, name: str) -> Iterator[Measurement]:
    with Project.create(config.work_directory / f"lexicons-{name}.tsa") as project:
        project.import_files(config.data_directory / "sentiment" / f"{name}.csv", label="label")
        project.freeze(name)
        for agreement in project.lexicon_agreement().lexicons:
            for cut_point_kind, evaluation in (
                ("standard", agreement.standard),
                ("fitted", agreement.fitted),
            ):
                yield Measurement(
                    f"{name}: {agreement.title}, {cut_point_kind} cut points",
                    evaluation.macro_f1,
                    "macro F1",
                    baseline=evaluation.baseline_macro_f1,
                    baseline_name="the majority label",
                )
        for weighting in TERM_WEIGHTINGS:
            start_time = perf_counter()
            lexicon = project.learn_lexicon(weighting=weighting)
            yield Measurement(
                f"{name}: learn a lexicon by {weighting}", perf_counter() - start_time
            )
            title = f"{name}: domain lexicon by {weighting}, {lexicon.size:,} terms"
            yield Measurement(title, lexicon.evaluation.macro_f1, "macro F1")
