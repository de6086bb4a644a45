"""Evaluate models on held-out tweets, and machine labels against consensus labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.evaluation import Evaluation, MachineLabelEvaluation
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.tasks import Task
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import Mask
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.metrics import Evaluator
from tsa_desktop.ml.predictor import Predictor, predict_in_batches
from tsa_desktop.ml.seen_texts import find_seen_rows, match_duplicate_keys
from tsa_desktop.ml.veracity.abstention import AbstentionPolicy, evaluate_abstention
from tsa_desktop.modeling.registry import LoadedModel
from tsa_desktop.store.connection import Store
from tsa_desktop.store.gold import read_consensus_labels
from tsa_desktop.store.models import count_machine_labels_by_source, read_machine_labels

_SMALL_TEST_SET_SIZE = 100


def evaluate_predictor(
    predictor: Predictor,
    test_set: Dataset,
    evaluator: Evaluator,
    reference_name: str,
    progress: Progress,
    training_mask: Mask | None = None,
    abstention_policy: AbstentionPolicy | None = None,
) -> Evaluation | None:
    """Evaluate `predictor` on `test_set`, or return None if every row has to be excluded.

    The rows in `training_mask` and those in a starter's training data are excluded.
    """
    leaked_mask = np.zeros(len(test_set), dtype=bool) if training_mask is None else training_mask
    pretraining_mask = match_duplicate_keys(test_set, predictor.pretraining_keys) & ~leaked_mask
    unseen_set = test_set.select_rows(~leaked_mask & ~pretraining_mask)
    if not len(unseen_set):
        return None
    progress.start_stage("Evaluating", len(unseen_set))
    predicted_labels = predict_in_batches(predictor, unseen_set.texts, progress).labels
    evaluation = evaluator.evaluate(unseen_set.labels, predicted_labels, reference_name)
    notes = list(evaluation.notes)
    if abstention_policy:
        abstention_metrics = evaluate_abstention(abstention_policy, unseen_set, progress)
        evaluation = replace(evaluation, answering=abstention_metrics)
        notes.insert(0, abstention_metrics.summary)
    if leaked_count := int(leaked_mask.sum()):
        count_text = format_count(leaked_count, "tweet")
        notes.append(f"Left out {count_text} that this model was trained on.")
    if pretraining_count := int(pretraining_mask.sum()):
        count_text = format_count(pretraining_count, "tweet")
        notes.append(f"Left out {count_text} that the starter was trained on.")
    if len(unseen_set) < len(test_set):
        notes.append("A near duplicate of a training tweet counts as that tweet.")
    if len(unseen_set) < _SMALL_TEST_SET_SIZE:
        notes.append("With so few test tweets, the metrics are imprecise. Rely on the interval.")
    return replace(evaluation, left_out=len(test_set) - len(unseen_set), notes=tuple(notes))


def evaluate_pairs(
    loaded_model: LoadedModel,
    pairs: Sequence[tuple[str, str]],
    reference_name: str,
    progress: Progress,
) -> Evaluation:
    """Evaluate `loaded_model` on (text, label name) `pairs`, excluding its training texts."""
    task = loaded_model.task
    test_set = Dataset.from_pairs(task, pairs)
    evaluator = Evaluator.from_labels(task, test_set.labels)
    training_mask = find_seen_rows(
        test_set,
        loaded_model.training_keys,
        loaded_model.read_training_texts(),
        loaded_model.fingerprints,
    )
    evaluation = evaluate_predictor(
        loaded_model.predictor,
        test_set,
        evaluator,
        reference_name,
        progress,
        training_mask,
        loaded_model.abstention_policy,
    )
    if evaluation is None:
        raise InvalidArgumentError(
            f'"{loaded_model.model.name}" was trained on every labelled tweet of '
            f"{reference_name}, or on a near duplicate, which leaves nothing to evaluate. "
            "Use a file of other tweets."
        )
    return evaluation


def evaluate_machine_labels(store: Store, task: Task) -> tuple[MachineLabelEvaluation, ...]:
    """Evaluate each source of machine labels for `task` against the current consensus labels."""
    label_indices = {label.id: index for index, label in enumerate(task.labels)}
    consensus_labels = {
        tweet_pk: label_id
        for tweet_pk, label_id in read_consensus_labels(store, task).items()
        if label_id
    }
    results = []
    for source, label_count in count_machine_labels_by_source(store, task).items():
        source_labels = read_machine_labels(store, task, source)
        label_pairs = [
            (label_indices[consensus_labels[tweet_pk]], label_indices[source_labels[tweet_pk]])
            for tweet_pk in source_labels.keys() & consensus_labels
        ]
        evaluation = None
        if label_pairs:
            true_labels, predicted_labels = np.array(label_pairs).T
            evaluation = Evaluator.from_labels(task, true_labels).evaluate(
                true_labels, predicted_labels, "today's settled labels"
            )
        results.append(MachineLabelEvaluation(source, label_count, evaluation))
    return tuple(results)
