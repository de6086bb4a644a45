"""The sample project: model-written tweets with simulated votes."""

import csv
from pathlib import Path
from random import Random

from tsa_desktop.annotation.responses import record_response
from tsa_desktop.domain.release import get_resource_directory
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.votes import EntryKind, SelectionMethod
from tsa_desktop.store import meta, tasks, tweets
from tsa_desktop.store.connection import Store
from tsa_desktop.store.vote_log import EntrySlot

SAMPLE_QUORUM = 3
# The probability that each simulated annotator deviates from the model's label.
_ERROR_RATES = {"Simulated A": 0.12, "Simulated B": 0.2, "Simulated C": 0.3}
# Every nth tweet gets only one vote, so that the user has something to label.
_UNFINISHED_INTERVAL = 6


def write_sample_tweets(path: Path) -> Path:
    """Write the sample tweets to `path` as a CSV file without labels, and return `path`."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["id", "created_at", "text"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(_read_sample_rows())
    return path


def simulate_votes(store: Store) -> None:
    """Add the votes of three simulated annotators to every task of the sample project."""
    rng = Random(0)
    with store.begin_write():
        meta.set_value(store, "sample", "yes")
        for task in tasks.list_tasks(store):
            for index, row in enumerate(_read_sample_rows()):
                slot = EntrySlot(task, tweets.get_tweet_pk(store, row["id"]), None)
                vote_count = SAMPLE_QUORUM if index % _UNFINISHED_INTERVAL else 1
                for name, error_rate in list(_ERROR_RATES.items())[:vote_count]:
                    label = row[task.name]
                    if rng.random() < error_rate:
                        label = _choose_adjacent_label(task, label, rng)
                    seconds = round(rng.uniform(2, 9), 1)
                    record_response(
                        store,
                        slot,
                        name,
                        EntryKind.VOTE,
                        label,
                        seconds=seconds,
                        selection_method=SelectionMethod.RANDOM,
                    )


def _choose_adjacent_label(task: Task, label: str, rng: Random) -> str:
    label_index = task.label_names.index(label)
    return rng.choice(
        [name for index, name in enumerate(task.label_names) if abs(index - label_index) == 1]
    )


def _read_sample_rows() -> list[dict[str, str]]:
    path = get_resource_directory("resources") / "sample" / "tweets.csv"
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
