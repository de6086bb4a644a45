"""Synthetic tweets whose label is determined by one cue word that has no prior sentiment."""

import random

import numpy as np

from tests.helpers.projects import write_csv
from tsa_desktop.domain.tasks import load_built_in_tasks
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.text.duplicates import compute_duplicate_key

SENTIMENT_TASK, VERACITY_TASK = load_built_in_tasks()
CUE_WORDS = {
    "very negative": "granite",
    "negative": "lantern",
    "neutral": "harbour",
    "positive": "walnut",
    "very positive": "compass",
    "false": "granite",
    "true": "walnut",
}
_FILLER_TEXT = "class term desk screen week room note page bus tea door chair lamp road pen map"
FILLER_WORDS = _FILLER_TEXT.split()


def generate_labelled_pairs(seed=0, **class_counts):
    """Return shuffled (text, label) pairs: `positive=3, very_negative=1` gives four."""
    rng = random.Random(seed)
    pairs = []
    for name, count in class_counts.items():
        label = name.replace("_", " ")
        for _ in range(count):
            words = [*rng.sample(FILLER_WORDS, 4), CUE_WORDS[label]]
            rng.shuffle(words)
            pairs.append((f"the {' '.join(words)} and {rng.randrange(10**6)}", label))
    rng.shuffle(pairs)
    return pairs


def shuffle_labels(pairs, seed=0):
    """Return `pairs` with their labels randomly permuted."""
    labels = [label for _, label in pairs]
    random.Random(seed).shuffle(labels)
    return [(text, label) for (text, _), label in zip(pairs, labels, strict=True)]


def build_dataset(pairs, task=SENTIMENT_TASK):
    """Return a `Dataset` for `task` from (text, label) `pairs`."""
    texts = [text for text, _ in pairs]
    labels = np.array([task.label_names.index(label) for _, label in pairs])
    return Dataset(task, texts, labels, np.array([compute_duplicate_key(text) for text in texts]))


def write_labelled_csv(directory, pairs, name="outside.csv"):
    """Write (text, label) `pairs` to a CSV file in `directory`, and return its path."""
    return write_csv(directory / name, ["text", "label"], pairs)


def import_labelled_pairs(project, pairs, **options):
    """Import `pairs` under the next unused ids, with their labels as one annotator's votes."""
    first_id = project.status().tweets + 1
    rows = [(tweet_id, *pair) for tweet_id, pair in enumerate(pairs, first_id)]
    path = write_csv(project.path.with_name(f"from-{first_id}.csv"), ["id", "text", "label"], rows)
    project.import_files(path, label="label", **options)
