"""Synthetic gold sets in which one keyword determines each label."""

import random

from tests.helpers.projects import write_csv

FILLER_WORDS = [f"w{number}x" for number in range(40)]
DEFAULT_KEYWORDS = {"negative": "glorp", "neutral": "table", "positive": "zindle"}


def create_gold_set(project, rows, name="gold"):
    """Import the (text, label) `rows` and freeze them as the gold set `name`."""
    path = write_csv(project.path.with_name(f"{name}.csv"), ["text", "label"], rows)
    project.import_files(path, label="label")
    return project.freeze(name)


def generate_keyword_rows(keywords=DEFAULT_KEYWORDS, rows_per_label=30, seed=0):
    """Return (text, label) rows. Each text is its label's keyword and three filler words."""
    rng = random.Random(seed)
    return [
        (" ".join([keyword, *rng.sample(FILLER_WORDS, 3)]), label)
        for label, keyword in keywords.items()
        for _ in range(rows_per_label)
    ]
