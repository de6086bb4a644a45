"""Run a comparison's baselines and methods, and import external predictions into it.

Each method's predictions are saved as soon as it finishes, so a cancelled run can be resumed.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from time import perf_counter

import numpy as np

from tsa_desktop.domain.comparisons import (
    BASELINE_KIND,
    EXTERNAL_KIND,
    MAJORITY_BASELINE,
    MAX_SEEDS,
    METHOD_KIND,
    Comparison,
    MethodConfig,
    Split,
)
from tsa_desktop.domain.errors import (
    Cancelled,
    ConflictError,
    FileFormatError,
    InvalidArgumentError,
    TsaError,
)
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.imports import ImportOptions, RowProblem
from tsa_desktop.domain.lexicons import LEXICON_TITLES
from tsa_desktop.domain.methods import build_settings
from tsa_desktop.domain.models import (
    LEXICON_LABEL_SOURCES,
    MAX_TRAINING_ROWS,
    MODEL_REGISTRY,
    format_label_source,
)
from tsa_desktop.domain.serialization import get_utc_timestamp
from tsa_desktop.domain.tasks import Task, normalize_label_name
from tsa_desktop.io.column_names import normalize_column_name
from tsa_desktop.io.columns import format_column_names
from tsa_desktop.io.formula_escaping import unescape_formula
from tsa_desktop.io.readers.registry import read_tables
from tsa_desktop.io.sources import open_sources
from tsa_desktop.io.tables import Table
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.lexicons.domain_lexicon import classify_scores, fit_cut_points
from tsa_desktop.ml.arrays import FloatArray
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.methods import load_method_module
from tsa_desktop.ml.predictor import (
    Predictor,
    iter_batches,
    make_silent_progress,
    predict_in_batches,
)
from tsa_desktop.ml.seen_texts import match_duplicate_keys
from tsa_desktop.ml.splits import limit_dataset_size
from tsa_desktop.modeling.comparison.folds import (
    FoldAssignment,
    OutOfFoldPredictions,
    assign_folds,
    read_fold_assignment,
)
from tsa_desktop.modeling.comparison.results import save_method_results
from tsa_desktop.modeling.lexicon_scores import (
    build_reading_index_maps,
    get_lexicon_scorer,
    map_readings_to_labels,
)
from tsa_desktop.modeling.starters import load_built_in_model
from tsa_desktop.modeling.training import get_library_versions, iter_evaluation_caveats
from tsa_desktop.modeling.training_data import iter_leakage_warnings, load_training_data
from tsa_desktop.store import comparisons, meta
from tsa_desktop.store.connection import Store
from tsa_desktop.store.models import sample_other_texts

# With these splits, an unlabelled tweet could leak the test set's period or group into training.
_SPLITS_WITHOUT_UNLABELLED = ("date", "group", "column")

_NOTHING_ADDED = "Nothing was added."


def create_comparison(
    store: Store,
    task: Task,
    split: Split,
    seeds: Sequence[int],
    *,
    gold: str | None,
    source: str | None,
    name: str | None,
    progress: Progress,
) -> Comparison:
    """Store a new comparison with its tweets and folds, without running any method."""
    seeds = tuple(dict.fromkeys(seeds))
    if not 0 < len(seeds) <= MAX_SEEDS or any(seed not in range(2**31) for seed in seeds):
        raise InvalidArgumentError(
            f"Give 1 to {MAX_SEEDS} seeds, each a whole number from 0 to {2**31 - 1:,}, "
            f"not {list(seeds)}."
        )
    # Reject a duplicate name before any work is done.
    comparisons.resolve_comparison_name(store, name)
    training_data = load_training_data(store, task, gold, source, progress)
    assignment, notes = assign_folds(store, training_data.project_dataset, split, seeds, progress)
    if max(train_mask.sum() for _, train_mask, _ in assignment.iter_splits()) > MAX_TRAINING_ROWS:
        notes.append(
            f"Methods train on a random sample of {MAX_TRAINING_ROWS:,} labels, the maximum."
        )
    reference_name = (
        f"gold set {training_data.gold.name}"
        if training_data.gold
        else format_label_source(str(source))
    )
    is_human_labelled = training_data.gold is not None and not meta.get_value(store, "sample")
    if split.kind == "file":
        reference_name, is_human_labelled = Path(split.file).name, True
        split = replace(split, file=reference_name)
    else:
        notes += iter_evaluation_caveats(
            store,
            training_data,
            np.isin(training_data.project_dataset.tweet_pks, assignment.tweet_pks),
        )
    if training_data.save_gold:
        training_data.save_gold()
    task = training_data.project_dataset.dataset.task
    comparison = Comparison(
        name or "",
        task,
        reference_name,
        is_human_labelled,
        source,
        split,
        seeds,
        get_utc_timestamp(),
    )
    return comparisons.add_comparison(
        store, replace(comparison, notes=tuple(notes)), assignment.to_bytes()
    )


def run_comparison(
    store: Store, comparison: Comparison, configs: Sequence[MethodConfig], progress: Progress
) -> Comparison:
    """Run `configs`, the baselines and any methods still pending. Completed methods are skipped."""
    completed_names = comparisons.list_result_names(store, comparison)
    comparison = comparisons.update_comparison(
        store, comparison, lambda current: _add_methods(current, configs, completed_names)
    )
    assignment = read_fold_assignment(store, comparison)
    dataset = _load_dataset(store, comparison, assignment)
    baselines = [name for name in _iter_baseline_names(comparison) if name not in completed_names]
    pending_configs = {
        config.name: config for config in comparison.entrants if config.name in comparison.waiting
    }
    for number, name in enumerate((*baselines, *pending_configs), 1 - len(baselines)):
        try:
            if name in pending_configs:
                stage = f"Comparing {name} ({number} of {len(pending_configs)})"
                fit = partial(
                    _fit_predictor, pending_configs[name], partial(_add_note, store, comparison)
                )
                predictions = _cross_val_predict(
                    fit, comparison.seeds, dataset, assignment, stage, progress
                )
            else:
                predictions = _run_baseline(name, dataset, assignment, progress)
        except Cancelled:
            raise
        except Exception as error:
            _record_failure(store, comparison, name, error)
        else:
            comparisons.save_result(store, comparison, name, predictions.to_bytes())
    versions = get_library_versions()
    comparisons.update_comparison(
        store,
        comparison,
        lambda current: replace(current, versions={**current.versions, **versions}),
    )
    return save_method_results(store, comparison, progress)


def _add_methods(
    comparison: Comparison, configs: Sequence[MethodConfig], completed_names: list[str]
) -> Comparison:
    new_configs = {config.name: config for config in configs if config.name not in completed_names}
    warnings = (
        note
        for config in new_configs.values()
        for note in iter_leakage_warnings(comparison.source, config.method, config.settings)
        if comparison.split.kind != "file"
    )
    return replace(
        comparison,
        entrants=tuple(
            ({config.name: config for config in comparison.entrants} | new_configs).values()
        ),
        waiting=tuple(dict.fromkeys((*comparison.waiting, *new_configs))),
        failures={
            name: reason for name, reason in comparison.failures.items() if name not in new_configs
        },
        notes=tuple(dict.fromkeys((*comparison.notes, *warnings))),
    )


def _add_note(store: Store, comparison: Comparison, note: str) -> None:
    comparisons.update_comparison(
        store,
        comparison,
        lambda current: replace(current, notes=tuple(dict.fromkeys((*current.notes, note)))),
    )


def _record_failure(store: Store, comparison: Comparison, name: str, error: Exception) -> None:
    reason = str(error) if isinstance(error, TsaError) else f"{type(error).__name__}: {error}"[:300]

    def mark_failed(current: Comparison) -> Comparison:
        pending_names = tuple(
            pending_name for pending_name in current.waiting if pending_name != name
        )
        return replace(current, waiting=pending_names, failures={**current.failures, name: reason})

    comparisons.update_comparison(store, comparison, mark_failed)


def _load_dataset(store: Store, comparison: Comparison, assignment: FoldAssignment) -> Dataset:
    texts = [tweet.text for tweet in assignment.read_tweets(store) if tweet]
    if len(texts) < len(assignment.duplicate_keys):
        raise ConflictError(
            f"Some tweets of {comparison.name} are no longer in the project. "
            "Start a new comparison."
        )
    dataset = Dataset(
        comparison.task,
        texts,
        assignment.true_labels,
        assignment.duplicate_keys,
        group_keys=assignment.groups,
    )
    if comparison.split.kind in _SPLITS_WITHOUT_UNLABELLED:
        return dataset
    return replace(
        dataset,
        load_unlabelled_texts=cache(
            lambda: sample_other_texts(store, set(assignment.duplicate_keys.tolist()))
        ),
    )


def _iter_baseline_names(comparison: Comparison) -> Iterator[str]:
    """Yield the names of the baselines that apply to `comparison`.

    Lexicons apply only to sentiment tasks, and never to labels that the same lexicon generated.
    """
    yield MAJORITY_BASELINE
    try:
        map_readings_to_labels(comparison.task)
    except TsaError:
        return
    source_lexicon, _ = LEXICON_LABEL_SOURCES.get(comparison.source or "", ("", True))
    yield from (name for name in LEXICON_TITLES if name != source_lexicon)


def _run_baseline(
    name: str, dataset: Dataset, assignment: FoldAssignment, progress: Progress
) -> OutOfFoldPredictions:
    """Return the out-of-fold predictions of the baseline `name`.

    The majority class, or a lexicon's cut points, are fitted on the training rows of each fold.
    """
    predicted_labels = np.zeros(assignment.folds.shape, np.int16)
    pretraining_mask = np.zeros(len(dataset), dtype=bool)
    if name == MAJORITY_BASELINE:
        for seed_index, train_mask, test_mask in assignment.iter_splits():
            predicted_labels[seed_index, test_mask] = np.bincount(
                assignment.true_labels[train_mask]
            ).argmax()
        return OutOfFoldPredictions(BASELINE_KIND, predicted_labels, None, pretraining_mask)
    progress.start_stage(f"Scoring with {LEXICON_TITLES[name]}", len(dataset))
    score_text, start_time = get_lexicon_scorer(name), perf_counter()
    batch_slices = iter_batches(len(dataset), progress)
    scores = np.array([score_text(text) for batch in batch_slices for text in dataset.texts[batch]])
    seconds = perf_counter() - start_time
    reading_to_label, label_to_reading = build_reading_index_maps(dataset.task)
    true_readings = label_to_reading[assignment.true_labels]
    for seed_index, train_mask, test_mask in assignment.iter_splits():
        fit_mask = train_mask & (true_readings >= 0)
        cut_points = fit_cut_points(scores[fit_mask], true_readings[fit_mask])
        predicted_labels[seed_index, test_mask] = reading_to_label[
            classify_scores(cut_points, scores[test_mask])
        ]
    return OutOfFoldPredictions(BASELINE_KIND, predicted_labels, None, pretraining_mask, seconds)


def _cross_val_predict(
    fit: Callable[[Dataset, int, Progress], Predictor],
    seeds: Sequence[int],
    dataset: Dataset,
    assignment: FoldAssignment,
    stage: str,
    progress: Progress,
) -> OutOfFoldPredictions:
    """Call `fit` on each fold's training rows, and collect the predictions for its test rows."""
    predicted_labels = np.zeros(assignment.folds.shape, np.int16)
    pretraining_mask = np.zeros(len(dataset), dtype=bool)
    probabilities = np.zeros((*predicted_labels.shape, len(dataset.task.labels)), dtype=np.float32)
    splits = list(assignment.iter_splits())
    progress.start_stage(stage, len(splits))
    start_time = perf_counter()
    for seed_index, train_mask, test_mask in splits:
        predictor = fit(
            dataset.select_rows(train_mask), seeds[seed_index], make_silent_progress(progress)
        )
        test_set = dataset.select_rows(test_mask)
        batch = predict_in_batches(predictor, test_set.texts, make_silent_progress(progress))
        predicted_labels[seed_index, test_mask] = batch.labels
        probabilities[seed_index, test_mask] = batch.probabilities
        pretraining_mask[test_mask] |= match_duplicate_keys(test_set, predictor.pretraining_keys)
        progress.advance()
    if not np.isfinite(probabilities).all():
        raise ValueError("the predicted probabilities are not finite")
    return OutOfFoldPredictions(
        METHOD_KIND,
        predicted_labels,
        probabilities,
        pretraining_mask,
        (perf_counter() - start_time) / len(splits),
    )


def _fit_predictor(
    config: MethodConfig,
    add_note: Callable[[str], None],
    dataset: Dataset,
    seed: int,
    progress: Progress,
) -> Predictor:
    if spec := MODEL_REGISTRY.get(config.method):
        if spec.task != dataset.task.name:
            raise InvalidArgumentError(f"There is no starter for {dataset.task.name}.")
        return load_built_in_model(config.method, dataset.task).predictor
    settings = build_settings(config.method, config.settings)
    module = load_method_module(config.method)
    fit_result = module.fit(limit_dataset_size(dataset, seed), settings, seed, progress)
    if fit_result.history and fit_result.history.cut_short:
        add_note(f"Its time budget cut the training of {config.name} short.")
    return module.load_predictor(fit_result.weights, dataset.task, settings)


def import_external_predictions(
    store: Store,
    comparison: Comparison,
    path: Path,
    name: str | None,
    mapping: Mapping[str, str],
    progress: Progress,
) -> Comparison:
    """Add the predictions in the file at `path` to `comparison` as the method `name`.

    The file must cover every test tweet, or its metrics would not be comparable. `mapping`
    translates the file's label spellings to the task's labels.
    """
    name = (name or "").strip() or path.stem
    reserved_names = (*_iter_baseline_names(comparison), *comparison.waiting)
    if name in (*reserved_names, *comparisons.list_result_names(store, comparison)):
        raise ConflictError(
            f'{comparison.name} already has a method named "{name}". Choose another name.'
        )
    assignment = read_fold_assignment(store, comparison)
    tweet_ids = [tweet.id if tweet else "" for tweet in assignment.read_tweets(store)]
    row_by_id = {tweet_id: row for row, tweet_id in enumerate(tweet_ids)}
    seed_indices = {str(seed): [index] for index, seed in enumerate(comparison.seeds)}
    seed_indices[""] = list(range(len(comparison.seeds)))
    predicted_labels = np.full(assignment.folds.shape, -1, dtype=np.int16)
    probabilities = np.zeros((*predicted_labels.shape, len(comparison.task.labels)))
    progress.start_stage(f"Reading {path.name}")
    with open_sources([path]) as (sources, _):
        table = read_tables(sources[0], ImportOptions())[0]
        for location, tweet_id, seed, label, row_probabilities in _parse_predictions(
            table, comparison, mapping
        ):
            progress.raise_if_cancelled()
            row = row_by_id.get(tweet_id, row_by_id.get(unescape_formula(tweet_id)))
            if row is None or seed not in seed_indices:
                continue
            if (predicted_labels[seed_indices[seed], row] >= 0).any():
                raise FileFormatError(
                    f'{location}: a second prediction for the tweet "{tweet_id}". Use one file per '
                    f'method, and one row per tweet and "seed". {_NOTHING_ADDED}'
                )
            predicted_labels[seed_indices[seed], row] = label
            probabilities[seed_indices[seed], row] = row_probabilities
    missing_rows = np.flatnonzero((assignment.test_mask & (predicted_labels < 0)).any(axis=0))
    if len(missing_rows):
        raise FileFormatError(
            f"{path.name} lacks a prediction for {format_count(len(missing_rows), 'tested tweet')}"
            f', such as "{tweet_ids[missing_rows[0]]}". Export the folds to see which tweets are '
            f"tested. {_NOTHING_ADDED}"
        )
    pretraining_mask = np.zeros(len(tweet_ids), dtype=bool)
    predictions = OutOfFoldPredictions(
        EXTERNAL_KIND,
        predicted_labels.clip(0),
        probabilities if probabilities.any() else None,
        pretraining_mask,
    )
    comparisons.save_result(store, comparison, name, predictions.to_bytes())
    return save_method_results(store, comparison, progress)


def _find_column(table: Table, name: str) -> str:
    return next(
        (
            column
            for column in table.header
            if normalize_label_name(column) == normalize_label_name(name)
        ),
        "",
    )


def _parse_predictions(
    table: Table, comparison: Comparison, mapping: Mapping[str, str]
) -> Iterator[tuple[str, str, str, int, FloatArray]]:
    """Yield (location, tweet id, seed, label, probabilities). Missing probabilities are 0."""
    task = comparison.task
    columns_by_name = {normalize_column_name(name): name for name in table.header}
    prediction_column = columns_by_name.get("predicted") or columns_by_name.get("prediction")
    probability_columns = [_find_column(table, f"p_{name}") for name in task.label_names]
    if "id" not in columns_by_name or not (prediction_column or any(probability_columns)):
        raise FileFormatError(
            f'{table.name} needs the columns "id" and "predicted", or "id" and probabilities such '
            f'as "p_{task.label_names[0]}". It has {format_column_names(table)}. {_NOTHING_ADDED}'
        )
    for row in table.iter_rows():
        if isinstance(row, RowProblem):
            continue
        location, cells = table.format_location(row[0]), row[1]
        try:
            probabilities = np.array(
                [float(cells.get(column) or 0) if column else 0.0 for column in probability_columns]
            )
            if not ((probabilities >= 0) & (probabilities <= 1)).all() or not (
                prediction_column or probabilities.any()
            ):
                raise ValueError(f"invalid probabilities: {probabilities}")
            spelling = (
                cells.get(prediction_column, "").strip()
                if prediction_column
                else task.label_names[probabilities.argmax()]
            )
            label = task.labels.index(task.get_label(mapping.get(spelling, spelling)))
        except ValueError:
            raise FileFormatError(
                f"{location}: probabilities must be from 0 to 1. {_NOTHING_ADDED}"
            ) from None
        except TsaError as error:
            raise FileFormatError(f"{location}: {error} {_NOTHING_ADDED}") from None
        seed = cells.get(columns_by_name["seed"], "").strip() if "seed" in columns_by_name else ""
        yield location, cells.get(columns_by_name["id"], "").strip(), seed, label, probabilities
