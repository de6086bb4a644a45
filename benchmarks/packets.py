"""Benchmark merging the packets of seven annotators who each labelled the same 60,000 tweets."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from benchmarks.datasets import iter_csv_rows, write_csv
from benchmarks.harness import BenchmarkConfig, Measurement, measure_seconds
from tsa_desktop import Plan, Project
from tsa_desktop.text.duplicates import compute_duplicate_key

ANNOTATORS = ("Ana", "Ben", "Cai", "Dev", "Eli", "Fay", "Gus")


def write_tweets(config: BenchmarkConfig, path: Path, tweet_count: int) -> None:
    """Write `tweet_count` distinct real tweets with 19-digit IDs to `path`."""
    source = config.data_directory / "corpora" / "elearning.csv.gz"
    texts = {compute_duplicate_key(row["text"]): row["text"] for row in iter_csv_rows(source)}
    rows = ((10**18 + key % 10**17, text) for key, text in islice(texts.items(), tweet_count))
    write_csv(path, ("id", "text"), rows)


def fill_packet(packet: Path) -> None:
    """Insert a synthetic vote for every tweet in `packet`, in a single transaction."""
    with closing(sqlite3.connect(packet)) as connection, connection:
        connection.execute(
            """INSERT INTO entries (uuid, task, tweet, annotator, kind, label, round, guidelines,
                made_at, seconds)
            SELECT randomblob(16), rt.task, tweet, annotator, 'vote', l.pk, round, guidelines,
                '2024-05-06T10:00:00+00:00', 4.5
            FROM assignments a JOIN round_tasks rt USING (round) JOIN tweets t ON t.pk = tweet
            JOIN labels l ON l.task = rt.task
                AND l.position = iif(a.position % 3, abs(copy_key), a.position / 3) % 5
            ORDER BY a.position"""
        )


def merge_baseline(packets: list[Path], target: Path) -> None:
    """Copy each vote once, without validation or consensus, as a lower bound on the merge time."""
    with closing(sqlite3.connect(target)) as connection, connection:
        connection.execute(
            "CREATE TABLE votes (uuid PRIMARY KEY, id, annotator, label, made_at, seconds)"
        )
        for packet in packets:
            with closing(sqlite3.connect(packet)) as source:
                rows = source.execute(
                    """SELECT uuid, id, annotator, label, made_at, seconds
                    FROM entries JOIN tweets ON pk = tweet"""
                )
                connection.executemany(
                    "INSERT OR IGNORE INTO votes VALUES (?, ?, ?, ?, ?, ?)", rows
                )


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Yield the times to create, preview and merge the packets."""
    tweet_count = 6_000 if config.quick else 60_000
    directory = config.work_directory / "packets"
    directory.mkdir()
    write_tweets(config, directory / "tweets.csv", tweet_count)
    packets = [directory / "out" / f"{name}.tsapack" for name in ANNOTATORS]
    description = f"7 packets of {tweet_count:,}"
    with Project.create(directory / "study.tsa") as project:
        project.import_files(directory / "tweets.csv")
        elapsed = measure_seconds(lambda: project.hand_out(Plan(ANNOTATORS), directory / "out"))
        yield Measurement(f"Hand out {description} tweets", elapsed)
        for packet in packets:
            fill_packet(packet)
        yield Measurement("Size of one filled packet", packets[0].stat().st_size / 2**20, "MiB")
        yield Measurement(
            f"Preview {description} votes", measure_seconds(lambda: project.preview_merge(packets))
        )
        yield Measurement(
            f"Merge {description} votes",
            measure_seconds(lambda: project.merge(packets)),
            max_value=5,
            baseline=measure_seconds(lambda: merge_baseline(packets, directory / "rows.db")),
            baseline_name="only copying the rows with sqlite3",
        )
        vote_count, expected_count = project.status().votes, len(ANNOTATORS) * tweet_count
        if vote_count != expected_count:
            raise RuntimeError(f"Expected {expected_count:,} merged votes, got {vote_count:,}.")
        yield Measurement(
            "Merge them again, which adds nothing", measure_seconds(lambda: project.merge(packets))
        )
        yield Measurement("Progress of the round", measure_seconds(project.rounds))
    shutil.rmtree(directory)
