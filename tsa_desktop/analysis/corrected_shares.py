"""Apply prediction-powered correction to the label shares of a chart.

Correction needs predictions that were made without the sample's labels. A model is almost perfect
on its training tweets, so its errors would go undetected there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tsa_desktop.analysis.correction import (
    MIN_SAMPLE_SIZE,
    ShareEstimate,
    ShareEstimator,
    get_sampling_design,
)
from tsa_desktop.analysis.facets import Facet, get_prediction_columns
from tsa_desktop.analysis.query import ScopedQuery, deserialize_columns, serialize_columns
from tsa_desktop.domain.charts import IMPORTED_CORRECTION, NO_CORRECTION, SampleStatus
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.methods import build_settings
from tsa_desktop.domain.models import Model
from tsa_desktop.domain.tasks import VERACITY, Task
from tsa_desktop.ml.arrays import IntArray
from tsa_desktop.store import columns, explore, tweets
from tsa_desktop.store.columns import CONFIDENCE_SCALE, MISSING
from tsa_desktop.store.models import get_model, list_models

if TYPE_CHECKING:
    from tsa_desktop.ml.dataset import Dataset

FOLD_COUNT = 5
_BATCH_SIZE = 20_000

_UNSAMPLED_REASON = "they include tweets from imports that were not sampled"
_SMALL_SAMPLE_REASON = f"fewer than {MIN_SAMPLE_SIZE} of their texts are in the random sample"
_RAW_COUNTS_NOTE = "Raw model counts, not corrected for the model's mistakes"


@dataclass(frozen=True)
class CorrectionSource:
    """The predictions that a correction is based on.

    `description` names them, and is None if only the labels are used. `trained_on_sample` is true
    if the active model was trained on the sample, and `can_cross_predict` if cross-prediction would
    make that model usable.
    """

    estimator: ShareEstimator
    description: str | None
    trained_on_sample: bool
    can_cross_predict: bool


class ChartCorrector:
    """Corrects the shares of one chart where the sample allows it, and records why elsewhere.

    `facet` is the facet whose shares are shown. `other_facets` group or filter the chart.
    """

    def __init__(
        self, query: ScopedQuery, facet: Facet, other_facets: Sequence[Facet | None]
    ) -> None:
        self._query, self._task = query, facet.task
        self._source: CorrectionSource | None = None
        self._disabled_reason = ""
        self._skip_reasons: list[str] = []
        if facet.task is None or query.scope.correction == NO_CORRECTION:
            return
        self._design = get_sampling_design(query, facet.task)
        where = query.scope.where
        filters_on_prediction = where.predicted or where.min_confidence is not None
        depends_on_model = (filters_on_prediction and where.task == facet.task.name) or any(
            other_facet and other_facet.key == facet.key for other_facet in other_facets
        )
        if not self._design.covered_mask.any():
            self._disabled_reason = "no random sample has people's labels"
        elif where.label or where.standing:
            self._disabled_reason = "the filter depends on people's labels"
        elif (source := get_correction_source(query, facet.task)).trained_on_sample and (
            depends_on_model or (where.veracity and facet.task.name == VERACITY)
        ):
            self._disabled_reason = "the filter depends on a model trained on the sample"
        else:
            self._source = source
            self._corrected_text_mask = np.zeros(query.row_count, dtype=bool)

    def count_sampled_texts(self, rows: IntArray) -> int:
        """Return the number of sampled texts among `rows`, or 0 if correction is disabled."""
        if not self._source:
            return 0
        sample = self._design.sample
        text_mask = self._query.build_mask(self._query.first_duplicate_rows[rows])
        return int(text_mask[sample.text_rows[sample.drawn_mask]].sum())

    def split_by_coverage(self, rows: IntArray) -> list[tuple[str, IntArray, str]]:
        """Split `rows` into sampled and other imports, as (title, rows, "+"-joined import IDs).

        Return an empty list if correction is disabled or if either subset would be empty.
        """
        if not self._source:
            return []
        is_covered = self._design.covered_mask[rows]
        if is_covered.all() or not is_covered.any():
            return []
        subsets = {"Sampled imports": rows[is_covered], "Other imports": rows[~is_covered]}
        groups = []
        for title, subset_rows in subsets.items():
            import_ids = np.flatnonzero(np.bincount(self._query.import_ids[subset_rows]))
            groups.append((title, subset_rows, "+".join(map(str, import_ids))))
        return groups

    def estimate_shares(self, rows: IntArray) -> ShareEstimate | None:
        """Return the corrected shares of `rows`, or None if they cannot be corrected."""
        if not self._source or not len(rows):
            return None
        if not self._design.covered_mask[rows].all():
            self._skip_reasons.append(_UNSAMPLED_REASON)
            return None
        text_rows, duplicate_counts = np.unique(
            self._query.first_duplicate_rows[rows], return_counts=True
        )
        estimate = self._source.estimator.estimate_shares(text_rows, duplicate_counts)
        if estimate:
            self._corrected_text_mask[text_rows] = True
        else:
            self._skip_reasons.append(_SMALL_SAMPLE_REASON)
        return estimate

    def format_caption_note(self) -> str:
        """Describe the correction for the caption. Call it after the last `estimate_shares`."""
        if self._task is None:
            return ""
        reasons = " or ".join(dict.fromkeys(self._skip_reasons)) or self._disabled_reason
        if not (self._source and self._corrected_text_mask.any()):
            return f"{_RAW_COUNTS_NOTE}: {reasons}." if reasons else f"{_RAW_COUNTS_NOTE}."
        sample = self._design.sample
        is_used = self._corrected_text_mask[sample.text_rows]
        drawn_count, other_count = (
            int((is_used & mask).sum()) for mask in (sample.drawn_mask, ~sample.drawn_mask)
        )
        sample_description = f"a random sample of {format_count(drawn_count, 'text')}"
        if self._query.scope.correction == IMPORTED_CORRECTION:
            sample_description += " (imported labels are taken to be random)"
        if is_used.sum() == self._corrected_text_mask.sum():
            note = "The shares are those of people's labels, which every text has."
        elif self._source.description:
            if other_count:
                sample_description += f" and {other_count:,} more"
            note = (
                f"Shares are corrected with people's labels on {sample_description}, by "
                f"prediction-powered inference on {self._source.description}, with 95% intervals."
            )
        else:
            note = (
                "Shares and 95% intervals are estimated from people's labels alone, on "
                f"{sample_description}, because the model was trained on them."
            )
        return f"{note} Hollow marks are raw model counts: {reasons}." if reasons else note


def get_correction_source(query: ScopedQuery, task: Task) -> CorrectionSource:
    """Return the correction source for `task`, cached until the project changes."""
    key = "correction source", task.id, query.scope.correction
    return query.cache_until_write(key, lambda: _select_correction_source(query, task))


def compute_sample_status(query: ScopedQuery, task: Task) -> SampleStatus:
    """Summarize the random sample of `task`: its size, its coverage and its correction source."""
    design = get_sampling_design(query, task)
    drawn_count = int(design.sample.drawn_mask.sum())
    rows = query.included_rows
    covered_texts = query.first_duplicate_rows[rows[design.covered_mask[rows]]]
    is_labelled = query.build_mask(design.sample.text_rows)[covered_texts]
    is_complete = bool(len(is_labelled) and is_labelled.all())
    source = (
        get_correction_source(query, task)
        if drawn_count >= MIN_SAMPLE_SIZE and not is_complete
        else None
    )
    sampled_imports, other_imports = (
        tuple(np.flatnonzero(np.bincount(query.import_ids[rows[mask]])).tolist())
        for mask in (design.covered_mask[rows], ~design.covered_mask[rows])
    )
    return SampleStatus(
        task.name,
        drawn_count,
        design.disputed_count,
        design.unanswered_count,
        len(design.sample.text_rows) - drawn_count,
        sampled_imports,
        other_imports,
        design.stratified_by,
        complete=is_complete,
        helper=source.description if source else None,
        improvable=bool(source and source.can_cross_predict),
    )


def _select_correction_source(query: ScopedQuery, task: Task) -> CorrectionSource:
    """Return the best source whose predictions do not depend on the sample's labels.

    In order of preference: the active model, its cross-predictions, another model, the labels
    alone.
    """
    store, sample = query.store, get_sampling_design(query, task).sample
    sample_keys = columns.read_duplicate_keys(store, sample.text_rows[sample.drawn_mask])
    models = [model for model in list_models(store) if model.task.id == task.id]
    trained_on_sample = can_cross_predict = False

    def build_source(
        predicted_labels: IntArray, confidence: IntArray, description: str | None
    ) -> CorrectionSource:
        return CorrectionSource(
            ShareEstimator(sample, predicted_labels, confidence / CONFIDENCE_SCALE),
            description,
            trained_on_sample,
            can_cross_predict,
        )

    for model in sorted(models, key=lambda model: not model.in_use):
        if not columns.has_predictions(store, model.id):
            continue
        if not _was_trained_on(query, model, sample_keys):
            predicted_labels, confidence = get_prediction_columns(query, task, model.id)
            if model.in_use or (predicted_labels[query.included_rows] != MISSING).mean() > 0.5:
                return build_source(
                    predicted_labels, confidence, f"the predictions of “{model.name}”"
                )
        elif model.in_use:
            trained_on_sample = True
            if blob := explore.read_cross_predictions(store, model.id):
                predicted_labels, confidence = deserialize_columns(
                    query, blob, [len(model.task.labels), CONFIDENCE_SCALE + 1]
                )
                return build_source(
                    predicted_labels,
                    confidence,
                    f"{FOLD_COUNT}-fold cross-predictions of “{model.name}”",
                )
            can_cross_predict = not model.imported
    return build_source(
        np.full(query.row_count, MISSING), np.zeros(query.row_count, dtype=int), None
    )


def _was_trained_on(query: ScopedQuery, model: Model, duplicate_keys: list[int]) -> bool:
    """Return whether any of `duplicate_keys` is in the training set of `model`.

    A starter, or a model trained on a program's labels, has never seen the annotators' labels.
    """
    if model.is_starter or model.source or not duplicate_keys:
        return False
    from tsa_desktop.modeling.registry import TRAINING_KEYS_TENSOR, load_stored_weights

    def read_training_keys() -> IntArray:
        return load_stored_weights(query.store, model)[TRAINING_KEYS_TENSOR]

    key = "training keys", model.id
    training_keys = query.cache_until_tweets_change(key, read_training_keys)
    return bool(np.isin(duplicate_keys, training_keys).any())


def _assign_folds(query: ScopedQuery, rows: IntArray, dataset: Dataset) -> IntArray:
    """Return a fold for each of `rows`: that of a near duplicate in `dataset`, if there is one."""
    from tsa_desktop.text.near_duplicates import NearDuplicateIndex

    keys = np.array(columns.read_duplicate_keys(query.store, rows), dtype=np.int64)
    index = NearDuplicateIndex(dataset.texts, dataset.distinct_keys)
    group_by_key = dict(zip(dataset.duplicate_keys.tolist(), dataset.groups.tolist(), strict=True))
    groups = np.array([group_by_key.get(key, key) for key in keys.tolist()], dtype=np.int64)
    query.progress.start_stage("Finding near duplicates", len(rows))
    for start in range(0, len(rows), _BATCH_SIZE):
        matches = index.find_duplicate_rows(
            tweets.read_texts(query.store, rows[start : start + _BATCH_SIZE])
        )
        groups[start + np.flatnonzero(matches >= 0)] = dataset.groups[matches[matches >= 0]]
        query.progress.advance(len(matches))
    return groups % FOLD_COUNT


def cross_predict(query: ScopedQuery, task: Task) -> None:
    """Compute and store out-of-fold predictions of the active model of `task` for all texts.

    Each fold is predicted by a model that was trained without the labels of that fold.
    """
    from tsa_desktop.ml.methods import load_method_module
    from tsa_desktop.ml.predictor import make_silent_progress, predict_in_batches
    from tsa_desktop.ml.splits import limit_dataset_size
    from tsa_desktop.modeling.training_data import load_training_data

    store = query.store
    progress = query.progress
    model = get_model(store, task)
    if not model.gold or model.imported:
        raise InvalidArgumentError(
            f'Model "{model.name}" was not trained on a gold set of this project, so there is '
            "nothing to cross-predict. If it has not seen the sample, its predictions are used "
            "directly."
        )
    settings = build_settings(model.method, model.settings)
    module = load_method_module(model.method)
    project_dataset = load_training_data(store, task, model.gold, None, progress).project_dataset
    rows = query.included_rows[
        query.first_duplicate_rows[query.included_rows] == query.included_rows
    ]
    folds = _assign_folds(query, rows, project_dataset.dataset)
    predicted_labels, confidence = np.full((2, query.row_count), MISSING)
    for fold in range(FOLD_COUNT):
        progress.start_stage(f"Training for fold {fold + 1} of {FOLD_COUNT}")
        training_set = project_dataset.dataset.select_rows(
            project_dataset.usable_mask & (project_dataset.dataset.groups % FOLD_COUNT != fold)
        )
        if len(np.unique(training_set.labels)) < 2:
            continue
        fit_result = module.fit(
            limit_dataset_size(training_set, model.seed),
            settings,
            model.seed,
            make_silent_progress(progress),
        )
        predictor = module.load_predictor(fit_result.weights, training_set.task, settings)
        fold_rows = rows[folds == fold]
        progress.start_stage(f"Predicting fold {fold + 1} of {FOLD_COUNT}", len(fold_rows))
        for start in range(0, len(fold_rows), _BATCH_SIZE):
            batch_rows = fold_rows[start : start + _BATCH_SIZE]
            predictions = predict_in_batches(
                predictor, tweets.read_texts(store, batch_rows), progress
            )
            predicted_labels[batch_rows] = predictions.labels
            confidence[batch_rows] = predictions.confidence * CONFIDENCE_SCALE
    blob = serialize_columns(
        query, predicted_labels[query.first_duplicate_rows], confidence[query.first_duplicate_rows]
    )
    explore.save_cross_predictions(store, model.id, blob)
