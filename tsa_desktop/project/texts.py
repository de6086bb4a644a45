"""Prediction and lexicon scoring for plain texts, without a project.

Both public functions can be pickled and cache their model once per process, so Dask can run them.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsa_desktop.domain.errors import InvalidArgumentError, NotFoundError
from tsa_desktop.domain.lexicons import LEXICON_TITLES
from tsa_desktop.domain.models import STARTER, Model, Prediction, get_starter_summaries
from tsa_desktop.domain.tasks import load_built_in_tasks
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.project.base import StrPath

if TYPE_CHECKING:
    from tsa_desktop.modeling.registry import LoadedModel


def predict_texts(texts: Iterable[str | None], model: StrPath = STARTER) -> list[Prediction]:
    """Return a prediction for each of `texts`, identical to what a project would predict.

    `model` is the name of a starter model or the path of an exported model. A missing or blank text
    gets a `label` of None.
    """
    from tsa_desktop.ml.predictor import iter_batches
    from tsa_desktop.modeling import prediction

    valid_texts = _validate_texts(texts)
    loaded_model = _load_cached_model(*_get_cache_key(model))
    unique_texts = list(dict.fromkeys(filter(None, valid_texts)))
    predictions_by_text = {}
    for batch in iter_batches(len(unique_texts), NULL_PROGRESS):
        batch_predictions = prediction.predict_texts(loaded_model, unique_texts[batch])
        for text, (label, confidence) in zip(unique_texts[batch], batch_predictions, strict=True):
            predictions_by_text[text] = Prediction(
                label if isinstance(label, str) else label.name, confidence
            )
    return [predictions_by_text.get(text, Prediction(None, None)) for text in valid_texts]


def score_texts(texts: Iterable[str | None], lexicon: StrPath = "vader") -> list[float | None]:
    """Return a score from -1 to 1 for each of `texts`, or None for a missing or blank text.

    `lexicon` is "vader", "textblob", "sentiwordnet" or the path of an exported lexicon.
    """
    valid_texts = _validate_texts(texts)
    compute_score = _load_cached_scorer(*_get_cache_key(lexicon))
    scores_by_text = {text: compute_score(text) for text in set(valid_texts) if text}
    return [scores_by_text.get(text) for text in valid_texts]


def _validate_texts(texts: Iterable[Any]) -> Sequence[str]:
    """Return `texts` as strings, with "" for blank texts and missing values such as None or NaN."""
    if isinstance(texts, str | bytes):
        raise InvalidArgumentError(
            "texts must be a list of texts, not a single string. For one text, pass [text]."
        )
    valid_texts = []
    for text in texts:
        if not isinstance(text, str) and str(text) not in ("None", "nan", "<NA>"):
            raise InvalidArgumentError(
                f"texts contains {text!r:.60}, which is not a text. Pass the column that holds "
                "the tweets."
            )
        valid_texts.append(text if isinstance(text, str) and text.strip() else "")
    return valid_texts


def _get_cache_key(name: StrPath) -> tuple[str, int]:
    """Return `name` and its modification time, so that a replaced file is loaded again."""
    return str(name), Path(name).stat().st_mtime_ns if Path(name).is_file() else 0


@lru_cache(4)
def _load_cached_model(name: str, _mtime_ns: int) -> LoadedModel:
    from tsa_desktop.modeling.registry import deserialize_model, load_starter_model, read_model_file

    task_by_starter = {
        starter: task for task in load_built_in_tasks() for starter in get_starter_summaries(task)
    }
    if name in task_by_starter:
        return load_starter_model(
            Model(name, task_by_starter[name], STARTER), task_by_starter[name]
        )
    if not Path(name).is_file():
        raise NotFoundError(
            f'"{name}" is neither a model file nor one of: {", ".join(task_by_starter)}.'
        )
    model, weights = read_model_file(Path(name))
    return deserialize_model(model, weights, model.task)


@lru_cache(8)
def _load_cached_scorer(name: str, _mtime_ns: int) -> Callable[[str], float]:
    from tsa_desktop.io.lexicon_files import read_lexicon
    from tsa_desktop.lexicons.domain_lexicon import DomainLexiconScorer
    from tsa_desktop.modeling.lexicon_scores import get_lexicon_scorer

    if name in LEXICON_TITLES:
        return get_lexicon_scorer(name)
    if not Path(name).is_file():
        raise NotFoundError(
            f'"{name}" is neither a lexicon file nor one of: {", ".join(LEXICON_TITLES)}.'
        )
    return DomainLexiconScorer(*read_lexicon(Path(name), NULL_PROGRESS)).score_text
