"""Load training labels from a gold set, the current consensus or a machine label source."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tsa_desktop.annotation.gold import build_gold_set
from tsa_desktop.domain.errors import InvalidArgumentError, NotFoundError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.gold import GoldSet
from tsa_desktop.domain.models import LEXICON_LABEL_SOURCES, MIN_TRAINING_LABELS
from tsa_desktop.domain.neural_settings import LEXICON_SCORE_GROUPS, parse_feature_groups
from tsa_desktop.domain.settings import SettingValue
from tsa_desktop.domain.tasks import Task
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.dataset import ProjectDataset
from tsa_desktop.modeling.datasets import read_gold_dataset, read_project_dataset
from tsa_desktop.modeling.lexicon_scores import generate_lexicon_labels
from tsa_desktop.store.connection import Store
from tsa_desktop.store.gold import get_gold_set, list_gold_sets, read_gold_labels, save_gold_set
from tsa_desktop.store.models import count_machine_labels_by_source, read_machine_labels


@dataclass(frozen=True)
class TrainingData:
    """A labelled dataset and the gold set, if any, that it came from.

    A `gold` without an id is not stored yet. Call `save_gold` to store it.
    """

    project_dataset: ProjectDataset
    gold: GoldSet | None = None
    save_gold: Callable[[], GoldSet] | None = None


def load_training_data(
    store: Store, task: Task, gold: str | None, source: str | None, progress: Progress
) -> TrainingData:
    """Load the gold set `gold`, the machine labels `source`, or else the current consensus.

    Raises if there are too few labels to train on. Only lexicon scores may be written to the
    project.
    """
    progress.start_stage("Reading the labels")
    if gold and source:
        raise InvalidArgumentError(
            f'Choose either the gold set "{gold}" or the labels by "{source}", not both.'
        )
    if source in LEXICON_LABEL_SOURCES and source not in count_machine_labels_by_source(
        store, task
    ):
        labels = generate_lexicon_labels(store, task, source, progress)
        # A lexicon labels every tweet, so selection bias in the human labels does not apply.
        project_dataset = read_project_dataset(store, task, labels)
        training_data = TrainingData(
            replace(project_dataset, selection_methods=[None] * len(project_dataset.tweet_pks))
        )
    elif source:
        training_data = TrainingData(
            read_project_dataset(store, task, _read_source_labels(store, task, source))
        )
    elif gold:
        gold_set = get_gold_set(store, gold)
        training_data = TrainingData(read_gold_dataset(store, gold_set), gold_set)
    else:
        training_data = _load_consensus_data(store, task, progress)
    _validate_label_counts(training_data.project_dataset)
    return training_data


def iter_leakage_warnings(
    source: str | None, method: str, settings: Mapping[str, SettingValue]
) -> Iterator[str]:
    """Yield a warning if `method` uses the lexicon score that generated the labels as a feature."""
    lexicon, _ = LEXICON_LABEL_SOURCES.get(source or "", ("", True))
    uses_source_score = lexicon in ("vader", "textblob") and settings.get(
        "lexicons", method == "auto"
    )
    uses_all_scores = "groups" in settings and not LEXICON_SCORE_GROUPS.isdisjoint(
        parse_feature_groups(str(settings["groups"]))
    )
    if uses_source_score or (lexicon and uses_all_scores):
        yield (
            f"The score that generated these labels is a feature of {method}, so its agreement "
            "is inflated."
        )


def _read_source_labels(store: Store, task: Task, source: str) -> dict[int, int]:
    """Return the label id that the program `source` gave to each tweet."""
    sources = count_machine_labels_by_source(store, task)
    if source not in sources:
        raise NotFoundError(
            f'{store.path.name} has no {task.name} labels by a program called "{source}". It has: '
            f"{', '.join(sources) or 'none yet'}. Import such labels with --machine-labels, "
            f"or name a lexicon: {', '.join(LEXICON_LABEL_SOURCES)}."
        )
    return read_machine_labels(store, task, source)


def _load_consensus_data(store: Store, task: Task, progress: Progress) -> TrainingData:
    """Load the consensus labels, reusing a stored gold set if it is identical."""
    draft_gold, rows, votes = build_gold_set(store, task, automatic=True, progress=progress)
    labels = dict(rows[:, :2].tolist())
    project_dataset = read_project_dataset(store, task, labels)
    for existing_gold in reversed(list_gold_sets(store)):
        if (
            existing_gold.task.labels == task.labels
            and existing_gold.labels == draft_gold.labels
            and existing_gold.left_out == draft_gold.left_out
            and read_gold_labels(store, existing_gold.id) == labels
        ):
            return TrainingData(project_dataset, existing_gold)
    return TrainingData(
        project_dataset, draft_gold, lambda: save_gold_set(store, draft_gold, rows, votes, progress)
    )


def _validate_label_counts(project_dataset: ProjectDataset) -> None:
    dataset = project_dataset.dataset.select_rows(project_dataset.usable_mask)
    text_count = len(np.unique(dataset.groups))
    if text_count < MIN_TRAINING_LABELS:
        raise InvalidArgumentError(
            f"Too few labels to train: {format_count(text_count, 'different tweet')} with a "
            f"{dataset.task.name} label, and training needs at least {MIN_TRAINING_LABELS}. "
            "Label or import more. Nothing was changed."
        )
    if len(set(dataset.labels.tolist())) < 2:
        raise InvalidArgumentError(
            f'Every tweet has the label "{dataset.task.label_names[dataset.labels[0]]}", and a '
            "model needs at least two distinct labels. Label more. Nothing was changed."
        )
