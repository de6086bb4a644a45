"""Detect changes to a task's labels since a model was trained on them."""

from tsa_desktop.domain.gold import MAJORITY
from tsa_desktop.domain.models import LabelChanges
from tsa_desktop.domain.tasks import Task
from tsa_desktop.store import gold, models
from tsa_desktop.store.connection import Store
from tsa_desktop.store.tasks import list_tasks


def count_label_changes(store: Store, task: Task, model_name: str) -> LabelChanges | None:
    """Compare the gold set of the model `model_name` with the current labels of `task`.

    Return None if they are equal, or for a starter, an imported model or one trained on a
    program's labels.
    """
    training_gold = models.find_training_gold(store, model_name)
    if training_gold is None:
        return None
    # A gold set is deleted when all its tweets are erased.
    gold_id, rule = training_gold
    training_labels = {} if gold_id is None else gold.read_gold_labels(store, gold_id)
    current_labels = _read_current_labels(store, task, rule or MAJORITY)
    changed_count = sum(
        current_labels.get(pk, label) != label for pk, label in training_labels.items()
    )
    added_count = len(current_labels.keys() - training_labels.keys())
    removed_count = len(training_labels.keys() - current_labels.keys())
    if not (changed_count or added_count or removed_count):
        return None
    return LabelChanges(task.name, model_name, changed_count, added_count, removed_count)


def count_label_changes_in_use(store: Store, task: Task) -> LabelChanges | None:
    """Return `count_label_changes` for the model that `task` uses, or None if it uses none."""
    _, model_name = models.get_active_model_ref(store, task)
    return count_label_changes(store, task, model_name) if model_name else None


def find_stale_models(store: Store) -> tuple[LabelChanges, ...]:
    """Return the label changes of each model in use that was trained on older labels."""
    all_changes = (count_label_changes_in_use(store, task) for task in list_tasks(store))
    return tuple(changes for changes in all_changes if changes)


def _read_current_labels(store: Store, task: Task, rule: str) -> dict[int, int]:
    """Return the label id, by tweet pk, that a gold set frozen now by `rule` would have."""
    if rule == MAJORITY:
        return {pk: label for pk, label in gold.read_consensus_labels(store, task).items() if label}
    # Deferred, so that reading the project status does not import numpy.
    from tsa_desktop.annotation.aggregation import aggregate_votes, list_applicable_rules
    from tsa_desktop.store.votes import NO_LABEL, read_vote_arrays

    votes = read_vote_arrays(store, task).select_counted()
    if rule not in list_applicable_rules(task):
        rule = MAJORITY
    label_indices = aggregate_votes(votes, rule).labels
    pairs = zip(votes.tweet_pks.tolist(), label_indices.tolist(), strict=True)
    return {pk: task.labels[index].id for pk, index in pairs if index != NO_LABEL}
