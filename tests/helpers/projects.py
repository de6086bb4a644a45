"""Test helpers that read and write files, and add tweets and votes to projects."""

import csv
import io
from itertools import count
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile


def write_csv(path, header, rows):
    """Write `header` and `rows` to `path` as UTF-8 CSV, and return `path`."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_csv_rows(path):
    """Return the rows of the CSV file `path` as dicts, ignoring a byte order mark."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def build_zip_archive(members):
    """Return the bytes of a ZIP archive of `members`, a dict of contents by file name."""
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def add_tweets(project, texts):
    """Import `texts` with the next sequential ids, starting at "1" in an empty project."""
    rows = zip(count(project.status().tweets + 1), texts, strict=False)
    return project.import_files(write_csv(project.path.with_suffix(".csv"), ["id", "text"], rows))


def cast_votes(project, tweet_id, task="sentiment", **vote_counts):
    """Cast `vote_counts` votes per label on `tweet_id`, as annotators rater1, rater2 and so on."""
    labels = [label for label, vote_count in vote_counts.items() for _ in range(vote_count)]
    for number, label in enumerate(labels, 1):
        project.vote(tweet_id, label, annotator=f"rater{number}", task=task)
