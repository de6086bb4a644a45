"""Evaluate lexicons against a gold set, and train domain lexicons on one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsa_desktop.domain.cleaning import Cleaning
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.evaluation import Evaluation
from tsa_desktop.domain.formatting import format_count, make_unique_name
from tsa_desktop.domain.gold import GoldSet
from tsa_desktop.domain.lexicons import (
    LEXICON_TITLES,
    STANDARD_CUT_POINTS,
    TERM_WEIGHTINGS,
    CutPoints,
    DomainLexicon,
    LexiconAgreement,
    LexiconMetrics,
    LexiconSizePoint,
)
from tsa_desktop.domain.serialization import get_utc_timestamp
from tsa_desktop.domain.tasks import SENTIMENT
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.lexicons.domain_lexicon import (
    classify_scores,
    fit_cut_points,
    rank_terms,
)
from tsa_desktop.ml.arrays import FloatArray, IntArray, Mask
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.metrics import Evaluator
from tsa_desktop.ml.seen_texts import find_seen_rows
from tsa_desktop.ml.splits import make_stratified_folds
from tsa_desktop.modeling.datasets import read_gold_dataset
from tsa_desktop.modeling.lexicon_scores import (
    build_reading_index_maps,
    get_lexicon_scorer,
    load_domain_scorer,
)
from tsa_desktop.store import lexicons, meta
from tsa_desktop.store.connection import Store
from tsa_desktop.store.gold import get_gold_set, get_latest_gold_set
from tsa_desktop.store.models import read_texts_by_duplicate_key
from tsa_desktop.store.tasks import get_task
from tsa_desktop.text.tokenization import tokenize

_FOLD_COUNT, _MIN_TEXT_COUNT = 5, 30

_CANDIDATE_SIZES = (30, 100, 300, 1000, 3000, *range(10_000, 70_001, 10_000))
# Inner folds are evaluated until they cover this many texts, to select the size and cut points.
_TARGET_VALIDATION_SIZE = 3000


@dataclass(frozen=True)
class _LexiconEvaluator:
    """A gold set with its labels mapped to lexicon readings.

    Only the rows in `unbiased_mask` are used for reported metrics. `true_readings` has each text's
    reading index, and `reading_to_label` each reading's label index in the task. `unmapped_count`
    is the number of texts dropped because their label has no reading.
    """

    gold: GoldSet
    dataset: Dataset
    true_readings: IntArray
    reading_to_label: IntArray
    unbiased_mask: Mask
    unmapped_count: int
    is_human_labelled: bool

    def compute_macro_f1(self, mask: Mask, readings: IntArray) -> float:
        """Return the macro F1 of the predicted `readings` for the rows in `mask`."""
        evaluator = Evaluator.from_labels(self.gold.task, self.dataset.labels)
        return evaluator.compute_primary_metrics(
            self.dataset.labels[mask], self.reading_to_label[readings]
        )[0]

    def evaluate(self, mask: Mask, readings: IntArray) -> Evaluation:
        """Return the full evaluation of the predicted `readings` for the rows in `mask`."""
        evaluator = Evaluator.from_labels(self.gold.task, self.dataset.labels)
        reference_name = f'gold set "{self.gold.name}"'
        true_labels, predicted_labels = self.dataset.labels[mask], self.reading_to_label[readings]
        return evaluator.evaluate(
            true_labels, predicted_labels, reference_name, self.is_human_labelled
        )


def _load_evaluator(store: Store, gold_name: str | None, progress: Progress) -> _LexiconEvaluator:
    """Return an evaluator for the gold set `gold_name`, by default the latest for sentiment."""
    progress.start_stage("Reading the gold set")
    gold = (
        get_gold_set(store, gold_name)
        if gold_name
        else get_latest_gold_set(store, get_task(store, SENTIMENT))
    )
    reading_to_label, label_to_reading = build_reading_index_maps(gold.task)
    project_dataset = read_gold_dataset(store, gold)
    true_readings = label_to_reading[project_dataset.dataset.labels]
    usable_mask = project_dataset.usable_mask
    mask = usable_mask & (true_readings >= 0)
    dataset = project_dataset.dataset.select_rows(mask)
    unbiased_mask = project_dataset.unbiased_mask[mask]
    if not _has_enough_data(dataset, unbiased_mask):
        raise InvalidArgumentError(
            f'The gold set "{gold.name}" is too small to evaluate lexicons. It needs '
            f"{_MIN_TEXT_COUNT} different tweets that no model selected, with at least two labels "
            "among them. Label more tweets, and freeze a new gold set."
        )
    return _LexiconEvaluator(
        gold,
        dataset,
        true_readings[mask],
        reading_to_label,
        unbiased_mask,
        unmapped_count=int((usable_mask & ~mask).sum()),
        is_human_labelled=not meta.get_value(store, "sample"),
    )


def _has_enough_data(dataset: Dataset, mask: Mask) -> bool:
    text_count = len(np.unique(dataset.groups[mask]))
    class_count = len(np.unique(dataset.labels[mask]))
    return text_count >= _MIN_TEXT_COUNT and class_count > 1


def evaluate_lexicons(store: Store, gold: str | None, progress: Progress) -> LexiconAgreement:
    """Evaluate every lexicon on the gold set `gold`, excluding a lexicon's own training texts."""
    evaluator = _load_evaluator(store, gold, progress)
    notes = _build_notes(evaluator)
    candidates = [
        (name, get_lexicon_scorer(name), STANDARD_CUT_POINTS, evaluator.unbiased_mask)
        for name in LEXICON_TITLES
    ]
    for name in lexicons.list_lexicon_names(store):
        lexicon = load_domain_scorer(store, name)
        training_keys = lexicons.read_lexicon_training_keys(store, name)
        mask = evaluator.unbiased_mask & ~find_seen_rows(
            evaluator.dataset, training_keys, read_texts_by_duplicate_key(store, training_keys)
        )
        if not _has_enough_data(evaluator.dataset, mask):
            notes.append(f'"{name}" was not evaluated, because it was trained on these tweets.')
            continue
        if not training_keys and lexicon.record.cut_points.gold:
            notes.append(
                f'"{name}" was trained in another project. If it was trained on these tweets, '
                "its metrics are optimistic."
            )
        candidates.append((name, lexicon.score_text, lexicon.record.cut_points, mask))
        if excluded_count := int((evaluator.unbiased_mask & ~mask).sum()):
            count_text = format_count(excluded_count, "tweet")
            notes.append(f'"{name}" was evaluated without {count_text} that it was trained on.')
    progress.start_stage("Scoring the gold set", sum(int(mask.sum()) for *_, mask in candidates))
    results = []
    for name, score_text, cut_points, mask in candidates:
        scores = np.zeros(mask.sum())
        for index, text in enumerate(evaluator.dataset.select_rows(mask).texts):
            scores[index] = score_text(text)
            progress.advance()
        results.append(_evaluate_scores(name, scores, cut_points, evaluator, mask))
    notes += results[0].standard.notes
    return LexiconAgreement(
        evaluator.gold.name, int(evaluator.unbiased_mask.sum()), tuple(results), tuple(notes)
    )


def _evaluate_scores(
    name: str, scores: FloatArray, cut_points: CutPoints, evaluator: _LexiconEvaluator, mask: Mask
) -> LexiconMetrics:
    true_readings = evaluator.true_readings[mask]
    out_of_fold_readings = np.empty_like(true_readings)
    for test_mask in make_stratified_folds(
        true_readings, evaluator.dataset.groups[mask], _FOLD_COUNT, seed=0
    ):
        out_of_fold_readings[test_mask] = classify_scores(
            fit_cut_points(scores[~test_mask], true_readings[~test_mask]), scores[test_mask]
        )
    return LexiconMetrics(
        name,
        standard=evaluator.evaluate(mask, classify_scores(cut_points, scores)),
        fitted=evaluator.evaluate(mask, out_of_fold_readings),
        standard_cut_points=cut_points,
        cut_points=fit_cut_points(scores, true_readings, evaluator.gold.name),
    )


def _build_notes(evaluator: _LexiconEvaluator) -> list[str]:
    notes = []
    if not evaluator.is_human_labelled:
        notes.append("The sample project's votes are simulated.")
    if evaluator.gold.left_out:
        excluded_fraction = evaluator.gold.left_out_share
        notes.append(
            f"The gold set leaves out {excluded_fraction:.0%} of the tweets that have votes."
        )
    if biased_count := int((~evaluator.unbiased_mask).sum()):
        notes.append(f"Left out: {format_count(biased_count, 'tweet')} not chosen at random.")
    if evaluator.unmapped_count:
        notes.append(
            f"Left out: {format_count(evaluator.unmapped_count, 'tweet')} with a custom label."
        )
    return notes


def train_domain_lexicon(
    store: Store,
    name: str | None,
    gold: str | None,
    weighting: str,
    size: int | None,
    cleaning: Cleaning,
    progress: Progress,
) -> DomainLexicon:
    """Train a lexicon on the gold set `gold`, evaluate it by nested cross-validation, and store it.

    `size` is the number of terms to keep. If it is None, the size with the best macro F1 is used.
    """
    if weighting not in TERM_WEIGHTINGS:
        raise InvalidArgumentError(
            f'There is no weighting "{weighting}". Use: {", ".join(TERM_WEIGHTINGS)}.'
        )
    if size is not None and size < 1:
        raise InvalidArgumentError(
            f"The size must be at least 1 term, not {size}. Omit it to select the best size."
        )
    name = make_unique_name(weighting, lexicons.list_lexicon_names(store)) if name is None else name
    lexicons.require_unused_lexicon_name(store, name)
    evaluator = _load_evaluator(store, gold, progress)
    term_matrix, terms = _build_term_matrix(evaluator, cleaning, progress)
    if size is not None:
        size = min(size, len(terms))
    max_size = min(len(terms), _CANDIDATE_SIZES[-1])
    sizes = sorted(
        {
            *(candidate_size for candidate_size in _CANDIDATE_SIZES if candidate_size < max_size),
            max_size,
            size or max_size,
        }
    )

    progress.start_stage("Training and evaluating", _FOLD_COUNT + 1)
    search = _LexiconSizeSearch(evaluator, term_matrix, weighting, sizes, progress)
    readings_by_size, selected_readings = search.cross_validate(size)
    all_rows = np.ones(len(evaluator.true_readings), dtype=bool)
    ranking = rank_terms(term_matrix, evaluator.true_readings, weighting)
    size_index, cut_points_by_size = search.select_size(all_rows, size)
    term_rows = zip(
        terms[ranking.columns[: sizes[size_index]]].tolist(),
        ranking.polarities.tolist(),
        ranking.weights.round(4).tolist(),
        ranking.document_frequencies.tolist(),
        strict=False,
    )
    entries = {
        term: (polarity, weight, tweet_count) for term, polarity, weight, tweet_count in term_rows
    }
    evaluations = (
        evaluator.evaluate(evaluator.unbiased_mask, readings[evaluator.unbiased_mask])
        for readings in readings_by_size
    )
    lexicon = DomainLexicon(
        name=name,
        created_at=get_utc_timestamp(),
        source=f'gold set "{evaluator.gold.name}"',
        size=len(entries),
        cleaning=cleaning,
        cut_points=cut_points_by_size[size_index],
        weighting=weighting,
        evaluation=evaluator.evaluate(
            evaluator.unbiased_mask, selected_readings[evaluator.unbiased_mask]
        ),
        curve=tuple(
            LexiconSizePoint(candidate_size, evaluation.macro_f1, *evaluation.macro_f1_interval)
            for candidate_size, evaluation in zip(sizes, evaluations, strict=True)
        ),
    )
    progress.raise_if_cancelled()
    lexicons.add_lexicon(store, lexicon, entries, np.unique(evaluator.dataset.duplicate_keys))
    return lexicon


def _build_term_matrix(
    evaluator: _LexiconEvaluator, cleaning: Cleaning, progress: Progress
) -> tuple[Any, Any]:
    """Return a binary document-term matrix and its terms.

    Each term occurs in at least two texts. `rank_terms` applies the same minimum within each fold.
    """
    from sklearn.feature_extraction.text import CountVectorizer

    progress.start_stage("Cleaning the tweets", len(evaluator.dataset))

    def analyze_text(text: str) -> list[str]:
        progress.advance()
        return tokenize(text, cleaning)

    vectorizer = CountVectorizer(analyzer=analyze_text, binary=True, min_df=2, dtype=np.float64)
    try:
        return vectorizer.fit_transform(evaluator.dataset.texts), vectorizer.get_feature_names_out()
    except ValueError:
        raise InvalidArgumentError(
            f'No two tweets of "{evaluator.gold.name}" share a term after cleaning. Choose '
            "cleaning options that remove less, or label more tweets."
        ) from None


class _LexiconSizeSearch:
    """Nested cross-validation over a lexicon's candidate sizes."""

    def __init__(
        self,
        evaluator: _LexiconEvaluator,
        term_matrix: Any,
        weighting: str,
        sizes: Sequence[int],
        progress: Progress,
    ) -> None:
        self._evaluator, self._term_matrix, self._weighting = evaluator, term_matrix, weighting
        self._sizes, self._progress = sizes, progress

    def cross_validate(self, size: int | None) -> tuple[IntArray, IntArray]:
        """Return the out-of-fold readings at every size, and at the size selected for each fold."""
        true_readings = self._evaluator.true_readings
        readings_by_size = np.empty((len(self._sizes), len(true_readings)), dtype=np.intp)
        selected_readings = np.empty_like(true_readings)
        for test_mask in make_stratified_folds(
            true_readings, self._evaluator.dataset.groups, _FOLD_COUNT, seed=0
        ):
            size_index, cut_points_by_size = self.select_size(~test_mask, size)
            readings_by_size[:, test_mask] = list(
                map(
                    classify_scores,
                    cut_points_by_size,
                    self._fit_and_score(~test_mask, test_mask),
                    strict=True,
                )
            )
            selected_readings[test_mask] = readings_by_size[size_index, test_mask]
            self._progress.advance()
        return readings_by_size, selected_readings

    def select_size(self, train_mask: Mask, size: int | None) -> tuple[int, list[CutPoints]]:
        """Return the index of the size to use and the cut points for each size, from `train_mask`.

        Scores on a lexicon's own training texts are optimistic, so both are selected on inner
        folds.
        """
        true_readings, groups = self._evaluator.true_readings, self._evaluator.dataset.groups
        scores = np.zeros((len(self._sizes), len(true_readings)))
        scored_mask = np.zeros_like(train_mask)
        for fold in make_stratified_folds(
            true_readings[train_mask], groups[train_mask], _FOLD_COUNT, seed=1
        ):
            validation_mask = np.zeros_like(train_mask)
            validation_mask[train_mask] = fold
            scores[:, validation_mask] = self._fit_and_score(
                train_mask & ~validation_mask, validation_mask
            )
            scored_mask |= validation_mask
            if scored_mask.sum() >= _TARGET_VALIDATION_SIZE:
                break
        scores = scores[:, scored_mask]
        cut_points_by_size = [
            fit_cut_points(size_scores, true_readings[scored_mask], self._evaluator.gold.name)
            for size_scores in scores
        ]
        if size:
            return self._sizes.index(size), cut_points_by_size
        f1_scores = [
            self._evaluator.compute_macro_f1(scored_mask, readings)
            for readings in map(classify_scores, cut_points_by_size, scores, strict=True)
        ]
        return int(np.argmax(f1_scores)), cut_points_by_size

    def _fit_and_score(self, train_mask: Mask, test_mask: Mask) -> list[FloatArray]:
        self._progress.raise_if_cancelled()
        ranking = rank_terms(
            self._term_matrix[train_mask],
            self._evaluator.true_readings[train_mask],
            self._weighting,
        )
        test_matrix = self._term_matrix[test_mask]
        return [ranking.score_documents(test_matrix, size) for size in self._sizes]
