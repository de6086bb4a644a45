"""Selection by cross-validation among n-grams, embeddings, the starter and their ensemble."""

from math import sqrt

import numpy as np

from tsa_desktop.domain.methods import AutoSettings
from tsa_desktop.domain.models import (
    STARTER,
    CandidateResult,
    has_sentiment_starter,
    has_starter_labels,
)
from tsa_desktop.domain.tasks import Task
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray, IntArray, Weights
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.encoder import load_encoder
from tsa_desktop.ml.encoder_references import build_encoder_reference, load_referenced_encoder
from tsa_desktop.ml.ensemble import Ensemble, EnsembleCandidate, EnsembleComponent
from tsa_desktop.ml.features import TextFeatures
from tsa_desktop.ml.linear import FeatureSpec, LinearTrainer
from tsa_desktop.ml.metrics import Evaluator
from tsa_desktop.ml.predictor import NO_PRETRAINING_KEYS, FitResult, Predictor, predict_in_batches
from tsa_desktop.ml.seen_texts import match_duplicate_keys
from tsa_desktop.ml.starters import load_sentiment_starter, load_starter

NGRAMS = "n-grams"
EMBEDDINGS = "embeddings"
ENSEMBLE = "blend"
_MIN_UNSEEN_ROWS = 100
# A single component is faster than the ensemble, so it wins if its log loss is within this ratio.
_MAX_LOSS_RATIO = 1.005
# Divided by the square root of the row count, a margin over the starter that noise rarely reaches.
_NOISE_MARGIN = 0.3
# On its own training tweets, a starter that suits the labels leads by more than this.
_LEAKAGE_MARGIN = 0.05
# Scales log probabilities to about the range of a linear model's scores.
_STARTER_LOGIT_SCALE = 0.25
_NOTES = {
    STARTER: "Nothing trained on these labels was clearly better than the starter, so this model "
    "gives the starter's predictions.",
    NGRAMS: "Kept word and character n-grams, which fitted the labels as well as a blend.",
    EMBEDDINGS: "Kept the encoder's embeddings, which fitted the labels as well as a blend.",
    ENSEMBLE: "Kept a blend of the candidates, whose probabilities fitted the labels best.",
}


class StarterComponent:
    """The sentiment starter as an ensemble component."""

    def compute_scores(self, features: TextFeatures, weights: Weights) -> FloatArray:
        """Return the starter's scaled log probabilities. It has no `weights` in the model."""
        probabilities = load_starter(STARTER).predict_proba_from_embeddings(
            features.compute_embeddings(load_encoder())
        )
        scores: FloatArray = _STARTER_LOGIT_SCALE * np.log(probabilities.clip(1e-9))
        return scores


def fit(dataset: Dataset, settings: AutoSettings, seed: int, progress: Progress) -> FitResult:
    """Cross-validate the candidates, and fit the best one on all of `dataset`.

    The weights are empty if no candidate clearly beats the starter.
    """
    progress.start_stage("Loading the encoder")
    specs = {
        NGRAMS: FeatureSpec(None),
        EMBEDDINGS: FeatureSpec(load_encoder(settings.encoder or None)),
    }
    unseen_mask = ~match_duplicate_keys(dataset, load_starter(STARTER).pretraining_keys)
    # Scores of the starter and its encoder are optimistic on their own training texts.
    is_mostly_seen = unseen_mask.sum() < min(_MIN_UNSEEN_ROWS, len(dataset) / 2)
    if is_mostly_seen and not settings.encoder:
        del specs[EMBEDDINGS]
    trainer = LinearTrainer(
        dataset, unseen_mask | is_mostly_seen, settings.balancing, seed, progress
    )
    validation_results = {name: trainer.cross_validate(spec) for name, spec in specs.items()}
    scores = {name: component_scores for name, (component_scores, _) in validation_results.items()}
    candidates = {
        name: EnsembleCandidate(trainer, {name: component_scores})
        for name, component_scores in scores.items()
    }
    predictions: dict[str, IntArray] = {}
    if has_sentiment_starter(dataset.task):
        texts = dataset.select_rows(trainer.validation_mask).texts
        progress.start_stage("Evaluating the starter", len(texts))
        predictions[STARTER] = predict_in_batches(
            load_sentiment_starter(dataset.task), texts, progress
        ).labels
        if has_starter_labels(dataset.task) and not is_mostly_seen and not settings.encoder:
            starter_scores = StarterComponent().compute_scores(trainer.features, {})
            scores[STARTER] = starter_scores[trainer.validation_mask]
    if len(scores) > 1:
        candidates[ENSEMBLE] = EnsembleCandidate(trainer, scores)
    predictions |= {name: candidate.predicted_labels for name, candidate in candidates.items()}

    evaluator = Evaluator.from_labels(dataset.task, dataset.labels)
    metrics = {
        name: evaluator.compute_primary_metrics(trainer.validation_labels, predicted_labels)
        for name, predicted_labels in predictions.items()
    }
    required_margin = (
        -_LEAKAGE_MARGIN if is_mostly_seen else _NOISE_MARGIN / sqrt(len(trainer.validation_labels))
    )
    best_name = _select_candidate(candidates, metrics, required_margin)
    weights: Weights = {}
    if best_name != STARTER:
        component_names = [name for name in candidates[best_name].component_names if name in specs]
        fitted_weights = {
            name: trainer.fit(specs[name], validation_results[name][1]) for name in component_names
        }
        weights = candidates[best_name].build_weights(fitted_weights)
        if EMBEDDINGS in component_names:
            weights |= build_encoder_reference(settings.encoder)
    notes = [_NOTES[best_name]] if best_name == STARTER or len(candidates) > 1 else []
    if is_mostly_seen:
        notes.append(
            "The starter and its encoder were trained on most of these tweets, which inflates "
            "their scores here. Neither is used as a component of a new model."
        )
    return FitResult(
        weights,
        dataset.class_counts if best_name == STARTER else trainer.balanced_counts,
        tuple(
            CandidateResult(name, f1, mae, name == best_name) for name, (f1, mae) in metrics.items()
        ),
        tuple(notes),
        english_only=best_name == STARTER,
    )


def _select_candidate(
    candidates: dict[str, EnsembleCandidate],
    metrics: dict[str, tuple[float, float | None]],
    required_margin: float,
) -> str:
    """Return the simplest candidate whose log loss is close to the lowest.

    Return the starter instead unless that candidate beats it by `required_margin`.
    """
    losses = {name: candidate.calibration.loss for name, candidate in candidates.items()}
    best_name = next(
        name for name in losses if losses[name] <= min(losses.values()) * _MAX_LOSS_RATIO
    )
    scores = {name: f1 - (mae or 0) / 2 for name, (f1, mae) in metrics.items()}
    return (
        STARTER
        if STARTER in scores and scores[best_name] - scores[STARTER] < required_margin
        else best_name
    )


def load_predictor(weights: Weights, task: Task, settings: AutoSettings) -> Predictor:
    """Build the ensemble in `weights`, or return the starter if `fit` selected it."""
    if "costs" not in weights:
        return load_sentiment_starter(task)
    components: dict[str, EnsembleComponent] = {}
    pretraining_keys = NO_PRETRAINING_KEYS
    if f"{NGRAMS}.share" in weights:
        components[NGRAMS] = FeatureSpec(None)
    if f"{EMBEDDINGS}.share" in weights:
        encoder, pretraining_keys = load_referenced_encoder(settings.encoder, weights)
        components[EMBEDDINGS] = FeatureSpec(encoder)
    if f"{STARTER}.share" in weights:
        components[STARTER] = StarterComponent()
    return Ensemble(components, weights, pretraining_keys)
