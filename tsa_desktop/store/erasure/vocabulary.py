"""Remove the terms of erased tweets from the vocabularies of models, lexicons and topics.

Only terms that no remaining tweet produces are removed, so a model's predictions for the remaining
tweets do not change.
"""

import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from tsa_desktop.domain.cleaning import REMOVE, Cleaning
from tsa_desktop.domain.errors import CorruptFileError, TsaError
from tsa_desktop.domain.methods import build_settings
from tsa_desktop.domain.models import Model
from tsa_desktop.domain.settings import WORD_VECTOR_TITLES
from tsa_desktop.store import explore, lexicons, models
from tsa_desktop.store.connection import Store
from tsa_desktop.store.erasure.markers import ERASED_PLACEHOLDER
from tsa_desktop.store.erasure.scrubbing import save_record
from tsa_desktop.text.tokenization import tokenize

_WORD_PATTERN = re.compile(r"[^\W_]+")
_TOPIC_CLEANING = Cleaning(hashtags="word", stop_words=REMOVE)
# The last component of the names of the weights that hold a JSON list of terms.
_VOCABULARY_WEIGHTS = ("words", "terms")
_BATCH_SIZE = 5000
_MODEL_NOTE = "Words that only erased tweets had were removed from its vocabulary after training."


def uses_word_vectors(model: Model) -> bool:
    """Return whether `model` has word vectors, which are also fitted on unlabelled tweets."""
    return model.method == "word2vec" or model.settings.get("features") in WORD_VECTOR_TITLES


def remove_exclusive_terms(store: Store, erased_texts: Collection[str]) -> None:
    """Remove the terms that only `erased_texts` have. Their tweets must be deleted already."""
    finder = _ExclusiveTermFinder(store, erased_texts)
    for model in models.list_models(store):
        _redact_model(store, model, finder)
    for lexicon in lexicons.list_lexicons(store):
        terms = lexicons.read_lexicon_terms(store, lexicon.name) if lexicon.weighting else {}
        if removed_terms := finder.find_terms(terms, lexicon.cleaning):
            retained_terms = {
                term: entry for term, entry in terms.items() if term not in removed_terms
            }
            updated = replace(
                lexicon, size=len(retained_terms), edits=lexicon.edits + len(removed_terms)
            )
            lexicons.update_lexicon(store, lexicon, updated, retained_terms)
    for run in explore.list_topic_runs(store):
        words = {word for topic in run.topics for word in topic.words}
        removed_terms = finder.find_terms(words, _TOPIC_CLEANING)
        topics = tuple(
            replace(
                topic,
                words={
                    word: weight
                    for word, weight in topic.words.items()
                    if word not in removed_terms
                },
            )
            for topic in run.topics
        )
        save_record(store, "topic_runs", run.id, replace(run, topics=topics))


def _extract_terms(text: str, cleaning: Cleaning) -> set[str]:
    """Return each term that a vocabulary can take from `text`: tokens, pairs and raw words."""
    tokens = tokenize(text, cleaning)
    return {*tokens, *map(" ".join, pairwise(tokens)), *_WORD_PATTERN.findall(text.lower())}


class _ExclusiveTermFinder:
    """Finds the terms that `erased_texts` have and the tweets in `store` do not."""

    def __init__(self, store: Store, erased_texts: Collection[str]) -> None:
        self._store, self._erased_texts = store, erased_texts
        self._erased_terms: dict[Cleaning, set[str]] = {}
        self._is_in_use: dict[Cleaning, dict[str, bool]] = {}

    def find_terms(self, vocabulary: Collection[str], cleaning: Cleaning) -> set[str]:
        """Return the terms of `vocabulary` that are exclusive, or contain an exclusive word."""
        if not vocabulary:
            return set()
        if cleaning not in self._erased_terms:
            extracted = (_extract_terms(text, cleaning) for text in self._erased_texts)
            self._erased_terms[cleaning] = {term for terms in extracted for term in terms}
        erased_terms = self._erased_terms[cleaning]
        parts_by_term = {
            term: parts
            for term in vocabulary
            if not term.startswith(ERASED_PLACEHOLDER)
            and (parts := erased_terms.intersection((term, *_WORD_PATTERN.findall(term.lower()))))
        }
        unused = self._find_unused(set().union(*parts_by_term.values()), cleaning)
        candidates = {term for term, parts in parts_by_term.items() if parts & unused}
        return self._find_unused(candidates, cleaning)

    def _find_unused(self, terms: set[str], cleaning: Cleaning) -> set[str]:
        """Return the `terms` that no tweet has. The scan stops once all have been found."""
        is_in_use = self._is_in_use.setdefault(cleaning, {})
        unknown = terms - is_in_use.keys()
        missing = set(unknown)
        last_pk = 0
        sql = f"SELECT pk, text FROM tweets WHERE pk > ? ORDER BY pk LIMIT {_BATCH_SIZE}"
        while missing and (rows := self._store.fetch_rows(sql, (last_pk,))):
            for _, text in rows:
                missing -= _extract_terms(text, cleaning)
            last_pk = rows[-1][0]
        is_in_use |= {term: term not in missing for term in unknown}
        return {term for term in terms if not is_in_use[term]}


def _redact_model(store: Store, model: Model, finder: _ExclusiveTermFinder) -> None:
    """Replace exclusive terms with placeholders, so that every weight keeps its index."""
    import numpy as np
    from safetensors import SafetensorError
    from safetensors.numpy import load, save

    cleaning = _get_cleaning(model)
    if cleaning is None or not (data := models.read_model_weights(store, model)):
        return
    try:
        weights = load(data)
        vocabularies: dict[str, list[str]] = {
            name: list(map(str, json.loads(array.tobytes())))
            for name, array in weights.items()
            if name.rpartition(".")[2] in _VOCABULARY_WEIGHTS and array.dtype == np.uint8
        }
    except (SafetensorError, ValueError, TypeError) as error:
        raise CorruptFileError(
            f'The model "{model.name}" is damaged, so erased words cannot be removed from it. '
            "Delete the model, then erase again. Nothing was erased."
        ) from error
    all_terms = {term for terms in vocabularies.values() for term in terms}
    if not (removed_terms := finder.find_terms(all_terms, cleaning)):
        return
    for name, terms in vocabularies.items():
        encoded = json.dumps(_replace_terms(terms, removed_terms)).encode()
        weights[name] = np.frombuffer(encoded, dtype=np.uint8)
    store.execute("UPDATE model_weights SET data = ? WHERE model = ?", (save(weights), model.id))
    if _MODEL_NOTE not in model.notes:
        models.save_model(store, replace(model, notes=(*model.notes, _MODEL_NOTE)))


def _get_cleaning(model: Model) -> Cleaning | None:
    """Return the cleaning behind the vocabulary of `model`, or None if it stores no words."""
    with suppress(TsaError):
        return getattr(build_settings(model.method, model.settings), "cleaning", None)
    return None


def _replace_terms(terms: Iterable[str], removed_terms: Collection[str]) -> list[str]:
    """Replace `removed_terms` with numbered placeholders, since scikit-learn rejects duplicates."""
    return [
        f"{ERASED_PLACEHOLDER}{index}" if term in removed_terms else term
        for index, term in enumerate(terms)
    ]
