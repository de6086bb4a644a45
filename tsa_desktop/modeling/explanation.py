"""Model-agnostic word attributions, computed by deleting one word at a time (occlusion)."""

import re
from math import ceil

import numpy as np

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.models import Attribution, Explanation
from tsa_desktop.domain.tweets import NOT_ENGLISH
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray
from tsa_desktop.ml.predictor import predict_in_batches
from tsa_desktop.modeling.registry import LoadedModel
from tsa_desktop.text.language import is_non_english

_WORD_PATTERN = re.compile(r"\S+")
# A long text is occluded in multi-word spans, so that its variants total about this many words.
_WORD_BUDGET = 10_000
_MIN_SPAN_COUNT, _MAX_EXPLAINED_WORDS = 8, 3000


def explain_prediction(loaded_model: LoadedModel, text: str, progress: Progress) -> Explanation:
    """Predict the label of `text`, and attribute it to the words, largest effect first.

    A word's weight is the decrease in the label's log odds when the word is deleted.
    """
    task, model = loaded_model.task, loaded_model.model
    if not text.strip():
        raise InvalidArgumentError("The text is empty. Type or paste a text to classify.")
    if model.english_only and is_non_english(text):
        return Explanation(task.name, model.name, text, NOT_ENGLISH, None, {}, ())
    verdict = (
        loaded_model.abstention_policy.predict_verdicts([text])[0]
        if loaded_model.abstention_policy
        else None
    )
    if verdict and verdict.confidence is None:
        return Explanation(
            task.name, model.name, text, verdict.outcome, None, {}, (), verdict.reason
        )
    spans = _split_into_spans(text)
    variants = [text, *(text[:start] + text[end:] for start, end in spans)]
    progress.start_stage("Computing word weights", len(variants))
    predictions = predict_in_batches(loaded_model.predictor, variants, progress)
    label_index = task.label_names.index(verdict.outcome) if verdict else int(predictions.labels[0])
    log_odds = _compute_log_odds(predictions.probabilities, label_index, task.ordered)
    attributions = (
        Attribution(text[start:end], start, end, round(float(log_odds[0] - occluded_log_odds), 4))
        for (start, end), occluded_log_odds in zip(spans, log_odds[1:], strict=True)
    )
    return Explanation(
        task=task.name,
        model=model.name,
        text=text,
        label=task.label_names[label_index],
        confidence=round(float(predictions.probabilities[0, label_index]), 4),
        probabilities=dict(
            zip(task.label_names, predictions.probabilities[0].tolist(), strict=True)
        ),
        pushes=tuple(sorted(attributions, key=lambda attribution: -abs(attribution.weight))),
        ground=verdict.reason if verdict else None,
    )


def _split_into_spans(text: str) -> list[tuple[int, int]]:
    word_spans = [match.span() for match in _WORD_PATTERN.finditer(text)]
    if len(word_spans) > _MAX_EXPLAINED_WORDS:
        return []
    words_per_span = ceil(len(word_spans) / max(_MIN_SPAN_COUNT, _WORD_BUDGET // len(word_spans)))
    return [
        (word_spans[index][0], word_spans[index : index + words_per_span][-1][1])
        for index in range(0, len(word_spans), words_per_span)
    ]


def _compute_log_odds(probabilities: FloatArray, label_index: int, is_ordinal: bool) -> FloatArray:
    """Return each row's log odds of `label_index`, including more extreme labels if ordinal.

    This keeps a word that indicates "very positive" from counting against "positive".
    """
    middle = (probabilities.shape[1] - 1) / 2
    low = 0 if is_ordinal and label_index < middle else label_index
    high = None if is_ordinal and label_index > middle else label_index + 1
    probability = probabilities[:, low:high].sum(axis=1).clip(1e-9, 1 - 1e-9)
    log_odds: FloatArray = np.log(probability / (1 - probability))
    return log_odds
