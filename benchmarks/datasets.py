"""CSV helpers and label definitions shared by the benchmarks."""

import csv
import gzip
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tsa_desktop.domain.tasks import SENTIMENT_LABELS

# (text, label name) pairs.
LabelledTexts = Sequence[tuple[str, str]]

LABEL_NAMES = [label.name for label in SENTIMENT_LABELS]


def iter_csv_rows(path: Path) -> Iterator[dict[str, str]]:
    """Yield the rows of the plain or gzipped CSV file at `path`, replacing undecodable bytes."""
    open_file = gzip.open if path.suffix == ".gz" else open
    with open_file(path, "rt", encoding="utf-8", errors="replace", newline="") as file:
        yield from csv.DictReader(file)


def read_pairs(path: Path) -> list[tuple[str, str]]:
    """Return the (text, label) pairs in the CSV file at `path`."""
    return [(row["text"], row["label"]) for row in iter_csv_rows(path)]


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    """Write `header` and `rows` to the CSV file at `path`, and return `path`."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)
    return path
