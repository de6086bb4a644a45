"""Benchmark import, search and export on 100,000 and 1,000,000 distinct tweets."""

import csv
import json
import random
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from time import perf_counter

from pandas import read_csv

from benchmarks.datasets import LABEL_NAMES
from benchmarks.harness import BenchmarkConfig, Measurement, measure_seconds, run_tsa
from tsa_desktop import Project, Standing, TweetFilter

MILLION = 1_000_000
# Label Studio 1.23 with 100,000 tweets, measured once on a comparable machine.
_LABEL_STUDIO_IMPORT_SECONDS = 19.0
_LABEL_STUDIO_OPEN_SECONDS = 3.3
_LABEL_STUDIO_EXPORT_SECONDS = 179.0
_LABELLED_COUNT = 60_000
_CORPORA = ("elearning.csv.gz", "covidsenti-a.csv", "covidsenti-b.csv", "covidsenti-c.csv")
_PEAK_MEMORY_SCRIPT = """
import json, sys
from tsa_desktop.cli.main import tsa
tsa(sys.argv[1:], standalone_mode=False)
if sys.platform == "linux":
    peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
    print(json.dumps(int(peak.split()[1]) / 1024))
elif sys.platform == "darwin":
    import resource
    print(json.dumps(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20))
else:
    print("null")
"""


def _read_texts(path: Path) -> list[str]:
    table = read_csv(path, dtype=str, keep_default_na=False, encoding_errors="replace")
    return table.filter(["text", "tweet", "OriginalTweet"]).iloc[:, 0].tolist()


def generate_tweet_csv(
    config: BenchmarkConfig, tweet_count: int, corpora: tuple[str, ...] = _CORPORA
) -> Path:
    """Return a CSV file of `tweet_count` distinct tweets, generating it on first use.

    Each tweet joins the first half of one real tweet to the second half of another. IDs, dates and
    authors are in random order, which is the worst case for the indexes.
    """
    path = config.work_directory / f"{corpora[0].partition('.')[0]}-{tweet_count}.csv"
    if path.exists():
        return path
    texts = (
        text for name in corpora for text in _read_texts(config.data_directory / "corpora" / name)
    )
    corpus = [words for text in texts if len(words := text.split(" ")) > 3]
    rng = random.Random(0)
    seen_texts = set()
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text", "created_at", "author", "likes"])
        while len(seen_texts) < tweet_count:
            first_words = rng.choice(corpus)
            second_words = rng.choice(corpus)
            text = " ".join(
                first_words[: len(first_words) // 2] + second_words[len(second_words) // 2 :]
            )
            if text not in seen_texts:
                seen_texts.add(text)
                created_at = datetime(2020, 1, 1) + timedelta(seconds=rng.randrange(366 * 86400))
                tweet_id = rng.randrange(12 * 10**17, 13 * 10**17)
                author = rng.randrange(tweet_count // 5)
                writer.writerow([tweet_id, text, created_at, f"user{author}", rng.randrange(50)])
    return path


def generate_project(config: BenchmarkConfig, tweet_count: int) -> Path:
    """Return a project of `tweet_count` tweets, generating it on first use.

    The file is shared between benchmarks, so copy it before modifying it.
    """
    path = config.work_directory / f"tweets-{tweet_count}.tsa"
    if not path.exists():
        run_tsa("import", path, generate_tweet_csv(config, tweet_count))
    return path


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Yield the import, query and export measurements for each project size."""
    import_times = []
    for tweet_count in (MILLION // 10,) if config.quick else (MILLION // 10, MILLION):
        measurements = list(_measure_import(config, tweet_count))
        import_times.append(measurements[0].value)
        yield from measurements
        path = Path(
            shutil.copy(
                generate_project(config, tweet_count), config.work_directory / "populated.tsa"
            )
        )
        _populate_project(config, path, tweet_count)
        yield from _measure_queries(path, tweet_count)
        yield from _measure_export(config, path, tweet_count)
        path.unlink()
    if len(import_times) == 2:
        yield Measurement(
            "Import: time for ten times the tweets",
            import_times[1] / import_times[0],
            "x",
            max_value=13,
        )


def measure_command(*arguments: object) -> tuple[float, float | None]:
    """Run `tsa`, and return the elapsed seconds and the peak memory in MiB (None on Windows)."""
    start_time = perf_counter()
    command = [sys.executable, "-c", _PEAK_MEMORY_SCRIPT, *map(str, arguments)]
    stdout = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return perf_counter() - start_time, json.loads(stdout.splitlines()[-1])


def _measure_import(config: BenchmarkConfig, tweet_count: int) -> Iterator[Measurement]:
    source = generate_tweet_csv(config, tweet_count)
    path = config.work_directory / f"tweets-{tweet_count}.tsa"
    path.unlink(missing_ok=True)
    elapsed, peak_mib = measure_command("import", path, source)
    if run_tsa("status", path)["tweets"] != tweet_count:
        raise RuntimeError(f"{path.name} does not have the {tweet_count:,} imported tweets.")
    name = f"Import {tweet_count:,} tweets, search index included"
    csv_seconds = measure_seconds(
        partial(_import_baseline, source, config.work_directory / "baseline.db", use_pandas=False)
    )
    yield Measurement(
        name, elapsed, max_value=40, baseline=csv_seconds, baseline_name="csv + SQLite + FTS5"
    )
    pandas_seconds = measure_seconds(
        partial(_import_baseline, source, config.work_directory / "baseline.db", use_pandas=True)
    )
    yield Measurement(
        "  same import", elapsed, baseline=pandas_seconds, baseline_name="pandas + FTS5"
    )
    if tweet_count < MILLION:
        yield Measurement(
            "  same import",
            elapsed,
            baseline=_LABEL_STUDIO_IMPORT_SECONDS,
            baseline_name="Label Studio",
        )
    if peak_mib:
        yield Measurement("  peak memory", peak_mib, "MiB", max_value=1024)


def _import_baseline(source: Path, path: Path, *, use_pandas: bool) -> None:
    """Import without validation or duplicate detection, indexing only the IDs and the text."""
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE tweets (id TEXT UNIQUE, text, created_at, author, likes)")
        if use_pandas:
            read_csv(source, dtype=str).to_sql(
                "tweets", connection, if_exists="append", index=False
            )
        else:
            with source.open(encoding="utf-8", newline="") as file:
                rows = islice(csv.reader(file), 1, None)
                connection.executemany("INSERT INTO tweets VALUES (?, ?, ?, ?, ?)", rows)
        connection.execute("CREATE VIRTUAL TABLE search USING fts5 (text, content='tweets')")
        connection.execute("INSERT INTO search (search) VALUES ('rebuild')")
    path.unlink()


def _populate_project(config: BenchmarkConfig, path: Path, tweet_count: int) -> None:
    """Add random votes to some tweets, and random scores and predictions to all, for filtering."""
    rng = random.Random(0)
    votes_path = config.work_directory / "votes.csv"
    with generate_tweet_csv(config, tweet_count).open(encoding="utf-8", newline="") as file:
        rows = islice(csv.reader(file), 1, None, tweet_count // _LABELLED_COUNT)
        lines = [f"{row[0]},{rng.choice(LABEL_NAMES)}\n" for row in rows]
    votes_path.write_text("".join(["id,label\n", *lines]), encoding="utf-8")
    run_tsa("import", path, votes_path, "--label", "label")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(
            """PRAGMA cache_size=-300000; BEGIN;
            INSERT INTO scores SELECT pk, column1, random() % 10000 / 1e4
                FROM tweets CROSS JOIN (VALUES ('vader'), ('textblob'), ('sentiwordnet'));
            INSERT INTO models (pk, task, name, details) VALUES (1, 1, 'random', '{}');
            UPDATE tasks SET model = 1 WHERE pk = 1;
            INSERT INTO predictions (tweet, model, label, confidence)
                SELECT pk, 1, 1 + abs(random() % 5), abs(random() % 1000) / 1e3 FROM tweets;"""
        )


def _measure_queries(path: Path, tweet_count: int) -> Iterator[Measurement]:
    def load_first_page() -> None:
        with Project.open(path) as project:
            project.status()
            project.tweets()

    yield Measurement(
        "Open, with counts and first page",
        measure_seconds(load_first_page, 3),
        max_value=1,
        baseline=_LABEL_STUDIO_OPEN_SECONDS if tweet_count < MILLION else None,
        baseline_name="Label Studio",
    )
    with Project.open(path) as project:
        common_word_filter = TweetFilter(search="learning")
        share = project.tweets(common_word_filter).total / tweet_count
        combined_filter = TweetFilter(search="teachers", predicted="negative", since="2020-06-01")
        for name, max_ms, arguments in (
            ("Search for a word", 100, {"where": TweetFilter(search="homework")}),
            ("Search for a phrase", 100, {"where": TweetFilter(search='"zoom class"')}),
            (f"Search for a word in {share:.0%} of the tweets", 300, {"where": common_word_filter}),
            ("Filter by label", 100, {"where": TweetFilter(label="positive")}),
            ("Filter by vote status", 100, {"where": TweetFilter(standing=Standing.UNLABELLED)}),
            ("Filter by score", 100, {"where": TweetFilter(reading="negative")}),
            ("Filter by prediction", 100, {"where": TweetFilter(predicted="positive")}),
            ("Filter by import", 100, {"where": TweetFilter(batch=1)}),
            ("Filter by date: a month", 100, {"where": TweetFilter(since="2020-12-01")}),
            ("Filter by date: half of the tweets", 100, {"where": TweetFilter(since="2020-07-01")}),
            ("Filter by word, prediction and date", 100, {"where": combined_filter}),
            ("Sort by date", 100, {"sort": "created_at", "descending": True}),
            ("Sort by author", 100, {"sort": "author"}),
            ("Sort by score", 100, {"sort": "vader"}),
            ("Sort by prediction", 100, {"sort": "predicted"}),
            (
                "Sort a word's tweets by date",
                100,
                {"where": TweetFilter("exam"), "sort": "created_at"},
            ),
            ("Last page", 100, {"offset": tweet_count - 100}),
            ("Last page by confidence", 100, {"sort": "confidence", "offset": tweet_count - 100}),
        ):
            elapsed = measure_seconds(partial(project.tweets, **arguments), 5)
            yield Measurement(name, elapsed * 1000, "ms", max_value=max_ms)


def _measure_export(config: BenchmarkConfig, path: Path, tweet_count: int) -> Iterator[Measurement]:
    target = config.work_directory / "export.csv"
    elapsed, peak_mib = measure_command("export", path, target)
    yield Measurement(
        f"Export {tweet_count:,} tweets with results to CSV",
        elapsed,
        max_value=20,
        baseline=_LABEL_STUDIO_EXPORT_SECONDS if tweet_count < MILLION else None,
        baseline_name="Label Studio",
    )
    if peak_mib:
        yield Measurement("  peak memory", peak_mib, "MiB")
    target.unlink()
