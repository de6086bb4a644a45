"""Per-task summaries of the work done in a project, collected once for all report sections."""

from dataclasses import dataclass, replace

import numpy as np

from tsa_desktop.analysis.corrected_shares import compute_sample_status
from tsa_desktop.analysis.correction import MIN_SAMPLE_SIZE, get_sampling_design
from tsa_desktop.analysis.query import ScopedQuery
from tsa_desktop.annotation.agreement import compute_agreement
from tsa_desktop.annotation.label_changes import count_label_changes_in_use
from tsa_desktop.domain.agreement import Agreement
from tsa_desktop.domain.charts import SampleStatus
from tsa_desktop.domain.errors import Cancelled, TsaError
from tsa_desktop.domain.evaluation import Evaluation
from tsa_desktop.domain.gold import GoldSet
from tsa_desktop.domain.models import Model, PredictionSummary
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.votes import TaskCounts
from tsa_desktop.ml.predictor import make_silent_progress
from tsa_desktop.store import consensus, gold, meta, models, tweets
from tsa_desktop.store.tasks import list_tasks
from tsa_desktop.store.votes import read_vote_arrays

_MAX_EVALUATION_ROWS = 2000


@dataclass(frozen=True)
class TaskSummary:
    """The votes, the sample and the model of one task.

    `model` is the active model, if it has predictions. `gold_set` is the set that it was trained
    on, or else the latest one. `annotator_count` covers only annotators whose votes count.
    """

    task: Task
    counts: TaskCounts
    agreement: Agreement
    annotator_count: int
    quorums: tuple[int, ...]
    excluded_annotators: tuple[str, ...]
    sample_status: SampleStatus
    gold_set: GoldSet | None
    model: Model | None
    predictions: PredictionSummary
    evaluation: Evaluation | None

    @property
    def has_labels(self) -> bool:
        return bool(self.annotator_count or self.counts.ruled)


def collect_task_summaries(query: ScopedQuery) -> list[TaskSummary]:
    """Return a summary of each task that has votes, rulings or predictions."""
    store = query.store
    summaries = []
    for task in list_tasks(store):
        counts = consensus.compute_task_counts(store, task)
        prediction_summary = models.summarize_predictions(store, task)
        if not (counts.votes or counts.ruled or prediction_summary.predicted):
            continue
        all_votes = read_vote_arrays(store, task, progress=query.progress)
        counted_votes = all_votes.select_counted()
        model = models.get_model(store, task) if prediction_summary.predicted else None
        gold_sets = [
            gold_set for gold_set in gold.list_gold_sets(store) if gold_set.task.id == task.id
        ]
        training_gold_sets = [
            gold_set
            for gold_set in gold_sets
            if model and not model.imported and gold_set.name == model.gold
        ]
        excluded_indices = np.unique(all_votes.annotator_indices[~all_votes.counted_mask])
        summaries.append(
            TaskSummary(
                task,
                counts,
                compute_agreement(counted_votes),
                len(np.unique(counted_votes.annotator_indices)),
                quorums=tuple(np.unique(counted_votes.quorums).tolist()),
                excluded_annotators=tuple(
                    all_votes.annotators[index].name for index in excluded_indices
                ),
                sample_status=compute_sample_status(query, task),
                gold_set=next(reversed(training_gold_sets or gold_sets), None),
                model=model,
                predictions=replace(
                    prediction_summary, label_changes=count_label_changes_in_use(store, task)
                ),
                evaluation=_get_evaluation(query, task, model) if model else None,
            )
        )
    return summaries


def _get_evaluation(query: ScopedQuery, task: Task, model: Model) -> Evaluation | None:
    """Return the stored evaluation of a model that was trained on this project's human labels.

    Any other model is evaluated on those labels now. If there are too few of them or the evaluation
    fails, return the model's stored evaluation.
    """
    store = query.store
    if model.evaluation and not (model.imported or model.source):
        return model.evaluation
    label_id_by_row = {
        row: label_id
        for row, label_id in gold.read_consensus_labels(store, task).items()
        if label_id
    }
    sample = get_sampling_design(query, task).sample
    drawn_mask = query.build_mask(sample.text_rows[sample.drawn_mask])
    rows = query.deduplicate_rows(
        np.array(sorted(row for row in label_id_by_row if row < query.row_count), dtype=int)
    )
    reference_name = "this project's settled labels"
    if np.count_nonzero(drawn_mask[query.first_duplicate_rows[rows]]) >= MIN_SAMPLE_SIZE:
        rows = rows[drawn_mask[query.first_duplicate_rows[rows]]]
        reference_name = "the settled labels of the random sample"
    if len(rows) < MIN_SAMPLE_SIZE:
        return model.evaluation
    from tsa_desktop.modeling.evaluation import evaluate_pairs
    from tsa_desktop.modeling.registry import load_model

    rows = np.random.default_rng(0).permutation(rows)[:_MAX_EVALUATION_ROWS]
    name_by_label_id = {label.id: label.name for label in task.labels}
    pairs = list(
        zip(
            tweets.read_texts(store, rows),
            (name_by_label_id[label_id_by_row[row]] for row in rows),
            strict=True,
        )
    )
    try:
        evaluation = evaluate_pairs(
            load_model(store, model), pairs, reference_name, make_silent_progress(query.progress)
        )
    except Cancelled:
        raise
    except TsaError:
        return model.evaluation
    return replace(evaluation, by_people=not meta.get_value(store, "sample"))
