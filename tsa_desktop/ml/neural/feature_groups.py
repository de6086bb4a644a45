"""The feature groups of elm-lstm, each as a standardized matrix.

A group combines surface features, which depend only on the text, with term features, which are
fitted on the training rows. Stored models depend on these columns and their order. Group X2 is the
LSTM's output, and is computed by the network.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from tsa_desktop.domain.neural_settings import (
    SENTENCE_GROUP,
    WORD_GROUP,
    ElmLstmSettings,
    parse_feature_groups,
)
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.lexicons.domain_lexicon import rank_terms
from tsa_desktop.ml.arrays import (
    FloatArray,
    IntArray,
    Matrix,
    Weights,
    decode_strings,
    encode_strings,
    extract_weights,
    prefix_weights,
)
from tsa_desktop.ml.balancing import compute_sample_weights
from tsa_desktop.ml.classical.representation import TokenLists, select_vocabulary, tokenize_texts
from tsa_desktop.ml.encoder import Encoder
from tsa_desktop.ml.features import TextFeatures, compute_idf
from tsa_desktop.ml.neural.surface_features import (
    ParsedText,
    extract_lexicon_features,
    extract_pos_features,
    extract_sentence_features,
    extract_shifted_words,
    extract_shifter_features,
    extract_statistical_features,
)
from tsa_desktop.ml.neural.trainer import TrainingRun
from tsa_desktop.ml.predictor import iter_batches
from tsa_desktop.ml.resources import get_resources
from tsa_desktop.ml.splits import make_stratified_folds

_MIN_RULE_CONFIDENCE = 0.8
_LAPLACE_SMOOTHING = 1.0
# Neutral pseudo-observations per term, which shrink the association of a rare term toward 0.
_ASSOCIATION_PSEUDOCOUNT = 5.0
_SVD_COMPONENT_COUNT = 200

_SHIFTER_GROUP = 3
_CONCEPT_GROUP = 4
_PHRASE_GROUP = 5
_LEXICON_GROUP = 6
_POS_GROUP = 7
_TFIDF_GROUP = 8
_SENTENCE_SCORE_GROUP = 9
_MAX_TERMS = {
    _SHIFTER_GROUP: 20_000,
    _CONCEPT_GROUP: 60,
    _PHRASE_GROUP: 100,
    _LEXICON_GROUP: 200_000,
    _TFIDF_GROUP: 20_000,
}
_FOLD_COUNT = 5
_MAX_Z_SCORE = 5.0


_SURFACE_EXTRACTORS: dict[int, Callable[[ParsedText], list[float]]] = {
    _SHIFTER_GROUP: extract_shifter_features,
    _LEXICON_GROUP: extract_lexicon_features,
    _POS_GROUP: extract_pos_features,
    _TFIDF_GROUP: extract_statistical_features,
    _SENTENCE_SCORE_GROUP: extract_sentence_features,
}


def _compute_surface_rows(texts: list[str]) -> FloatArray:
    parsed_texts = map(ParsedText, texts)
    return np.array(
        [
            [value for extract in _SURFACE_EXTRACTORS.values() for value in extract(text)]
            for text in parsed_texts
        ]
    )


def _extract_surface_features(features: TextFeatures) -> dict[int, FloatArray]:
    """Return the surface feature matrix of each group that has one, keyed by group id."""
    matrix = features.compute_cached("surface 1", _compute_surface_rows, "Extracting text features")
    ends = np.cumsum([len(extract(ParsedText(""))) for extract in _SURFACE_EXTRACTORS.values()])
    return dict(zip(_SURFACE_EXTRACTORS, np.split(matrix, ends[:-1], axis=1), strict=True))


@dataclass(frozen=True)
class TermSamples:
    """The term counts of some training texts, with their labels."""

    counts: Matrix
    labels: IntArray
    class_count: int
    ordered: bool


@dataclass(frozen=True)
class TermFeaturizer:
    """A pair of functions that fit weights on term counts, and transform counts into features.

    If `is_supervised`, the features of training rows are computed out of fold. Otherwise they would
    leak the rows' own labels, and the network would overfit to them.
    """

    fit: Callable[[TermSamples], Weights]
    transform: Callable[[Matrix, Weights], FloatArray]
    is_supervised: bool = False


def _fit_shifter_rules(samples: TermSamples) -> Weights:
    """Return each shifted word's confidence for each label, or 0 where it is below 0.8.

    In an ordered task a rule predicts only the polarity: below, at or above the middle label.
    """
    polarity = np.sign(2 * samples.labels - (samples.class_count - 1)) + 1
    outcomes = (
        np.eye(3)[polarity] if samples.ordered else np.eye(samples.class_count)[samples.labels]
    )
    support = samples.counts.sign().T @ outcomes
    confidence = support / (support.sum(axis=1, keepdims=True) + _LAPLACE_SMOOTHING)
    return {
        "values": np.where(confidence >= _MIN_RULE_CONFIDENCE, confidence, 0).astype(np.float32)
    }


def _apply_shifter_rules(counts: Matrix, weights: Weights) -> FloatArray:
    activations: FloatArray = np.log1p(counts.sign() @ weights["values"])
    return activations


def _fit_term_associations(samples: TermSamples) -> Weights:
    """Return each term's smoothed association with each label, under balanced class weights."""
    outcomes = (
        np.eye(samples.class_count)[samples.labels]
        * compute_sample_weights(samples.labels)[:, None]
    )
    support = samples.counts.sign().T @ outcomes
    total = support.sum(axis=1, keepdims=True)
    associations = (support - total * outcomes.mean(axis=0)) / (total + _ASSOCIATION_PSEUDOCOUNT)
    return {"values": associations.astype(np.float32)}


def _average_term_associations(counts: Matrix, weights: Weights) -> FloatArray:
    """Return the mean association of each text's terms with each label (equation 9)."""
    means: FloatArray = normalize(counts.sign(), "l1") @ weights["values"]
    return means


def _compute_phrase_frequencies(counts: Matrix, weights: Weights) -> FloatArray:
    """Return each phrase's relative frequency (equation 10), and the log total count."""
    return np.hstack([normalize(counts, "l1").toarray(), np.log1p(counts.sum(axis=1))[:, None]])


def _fit_lsa(samples: TermSamples) -> Weights:
    idf = compute_idf(samples.counts.sign().sum(axis=0), samples.counts.shape[0])
    weights = {"rarity": idf.astype(np.float32)}
    components = randomized_svd(
        _compute_tfidf(samples.counts, weights), _SVD_COMPONENT_COUNT, n_iter=4, random_state=0
    )[2]
    return weights | {"axes": components.T.astype(np.float16)}


def _compute_tfidf(counts: Matrix, weights: Weights) -> Matrix:
    return normalize(counts.log1p().multiply(weights["rarity"]).tocsr())


def _project_lsa(counts: Matrix, weights: Weights) -> FloatArray:
    """Project TF-IDF onto its SVD components, since it is too wide for a dense autoencoder."""
    projection: FloatArray = _compute_tfidf(counts, weights) @ weights["axes"].astype(np.float32)
    return projection


TERM_FEATURIZERS = {
    _SHIFTER_GROUP: TermFeaturizer(_fit_shifter_rules, _apply_shifter_rules, is_supervised=True),
    _CONCEPT_GROUP: TermFeaturizer(
        lambda samples: {}, lambda counts, weights: counts.log1p().toarray()
    ),
    _PHRASE_GROUP: TermFeaturizer(lambda samples: {}, _compute_phrase_frequencies),
    _LEXICON_GROUP: TermFeaturizer(
        _fit_term_associations, _average_term_associations, is_supervised=True
    ),
    _TFIDF_GROUP: TermFeaturizer(_fit_lsa, _project_lsa),
}


def _join_bigrams(words: list[str]) -> list[str]:
    return [" ".join(pair) for pair in pairwise(words)]


class GroupExtractor:
    """Lazily extracts the tokens, terms and surface features of `texts` for the enabled groups."""

    def __init__(
        self,
        texts: Sequence[str],
        settings: ElmLstmSettings,
        encoder: Encoder | None,
        progress: Progress,
    ) -> None:
        self._texts, self._settings, self._encoder = texts, settings, encoder
        self._features, self._progress = TextFeatures(texts, progress), progress
        self.group_ids = [
            group for group in parse_feature_groups(settings.groups) if group != WORD_GROUP
        ]

    @cached_property
    def tokens(self) -> TokenLists:
        """The cleaned tokens of each text."""
        return tokenize_texts(self._texts, self._settings.cleaning, self._progress)

    @cached_property
    def _surface_features(self) -> dict[int, FloatArray]:
        return _extract_surface_features(self._features)

    def extract_static_features(self, group: int) -> list[FloatArray]:
        """Return the column blocks of `group` that have no fitted state."""
        if group == SENTENCE_GROUP and self._encoder:
            return [self._features.compute_embeddings(self._encoder)]
        blocks = [] if group in (_CONCEPT_GROUP, _PHRASE_GROUP) else [self._surface_features[group]]
        return [*blocks, self._features.lexicon_scores] if group == _LEXICON_GROUP else blocks

    def extract_terms(self, group: int) -> TokenLists:
        """Return each text's terms for `group`: shifted words, concepts, unigrams or bigrams."""
        if group == _SHIFTER_GROUP:
            return [extract_shifted_words(text) for text in self._iter_texts("Finding shifters")]
        if group == _CONCEPT_GROUP:
            with get_resources().open_concept_matcher(self._settings.medical) as matcher:
                matches_by_text = map(
                    matcher.find_mentions, self._iter_texts("Finding medical concepts")
                )
                return [
                    [name for match in matches for name in (match.concept, f"a {match.kind}")]
                    for matches in matches_by_text
                ]
        if group == _TFIDF_GROUP:
            return self.tokens
        if group == _LEXICON_GROUP:
            return [[*words, *_join_bigrams(words)] for words in self.tokens]
        return [_join_bigrams(words) for words in self.tokens]

    def _iter_texts(self, stage: str) -> Iterator[str]:
        self._progress.start_stage(stage, len(self._texts))
        for batch in iter_batches(len(self._texts), self._progress):
            yield from self._texts[batch]


class GroupTransformer:
    """Applies the feature groups that `fit_feature_groups` fitted to new texts."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        weights_by_group = {
            group: extract_weights(f"x{group}", weights) for group in TERM_FEATURIZERS
        }
        self._vectorizers = {
            group: _build_count_vectorizer(decode_strings(group_weights["terms"]))
            for group, group_weights in weights_by_group.items()
            if group_weights
        }

    def transform(self, extractor: GroupExtractor) -> list[FloatArray]:
        """Return a standardized matrix for each of the groups of `extractor`."""
        matrices = []
        for group in extractor.group_ids:
            group_weights = extract_weights(f"x{group}", self._weights)
            blocks = extractor.extract_static_features(group)
            if group in TERM_FEATURIZERS:
                counts = _count_terms(self._vectorizers[group], extractor.extract_terms(group))
                blocks.append(TERM_FEATURIZERS[group].transform(counts, group_weights))
            matrices.append(_standardize_columns(np.hstack(blocks), group_weights))
        return matrices


def fit_feature_groups(
    extractor: GroupExtractor, settings: ElmLstmSettings, run: TrainingRun
) -> tuple[Weights, list[FloatArray]]:
    """Fit on the training rows of `run`, and return the weights and all rows' matrices."""
    weights: Weights = {}
    matrices = []
    for group in extractor.group_ids:
        group_weights: Weights = {}
        blocks = extractor.extract_static_features(group)
        if group in TERM_FEATURIZERS:
            group_weights, term_features = _fit_term_features(
                group, extractor.extract_terms(group), settings, run
            )
            blocks.append(term_features)
        matrix = np.hstack(blocks, dtype=np.float32)
        train_matrix = matrix[run.train_rows]
        std = train_matrix.std(axis=0)
        group_weights |= {
            "centre": train_matrix.mean(axis=0),
            "spread": np.where(std > 1e-6, std, np.inf),
        }
        weights |= prefix_weights(f"x{group}", group_weights)
        matrices.append(_standardize_columns(matrix, group_weights))
    return weights, matrices


def _fit_term_features(
    group: int, terms: TokenLists, settings: ElmLstmSettings, run: TrainingRun
) -> tuple[Weights, FloatArray]:
    run.progress.start_stage(f"Fitting feature group X{group}")
    featurizer, labels, train_rows = TERM_FEATURIZERS[group], run.dataset.labels, run.train_rows
    vocabulary = select_vocabulary([terms[row] for row in train_rows.tolist()], _MAX_TERMS[group])
    counts = _count_terms(_build_count_vectorizer(vocabulary), terms)
    if group == _LEXICON_GROUP and len(vocabulary) > settings.terms:
        presence = sparse.csr_matrix(counts[train_rows].sign(), dtype=np.float64)
        ranking = rank_terms(presence, labels[train_rows].astype(np.intp), settings.weighting)
        top_columns = ranking.columns[: settings.terms]
        vocabulary, counts = [vocabulary[column] for column in top_columns], counts[:, top_columns]

    def fit_rows(rows: IntArray) -> Weights:
        run.progress.raise_if_cancelled()
        return featurizer.fit(
            TermSamples(counts[rows], labels[rows], run.class_count, run.dataset.task.ordered)
        )

    weights = fit_rows(train_rows)
    term_features = featurizer.transform(counts, weights)
    if featurizer.is_supervised:
        for fold in make_stratified_folds(
            labels[train_rows], run.dataset.groups[train_rows], _FOLD_COUNT, run.seed
        ):
            if not fold.all():
                term_features[train_rows[fold]] = featurizer.transform(
                    counts[train_rows[fold]], fit_rows(train_rows[~fold])
                )
    return weights | {"terms": encode_strings(vocabulary)}, term_features


def _build_count_vectorizer(vocabulary: list[str]) -> CountVectorizer:
    return CountVectorizer(analyzer=iter, vocabulary=vocabulary, dtype=np.float32)


def _count_terms(vectorizer: CountVectorizer, terms: TokenLists) -> Matrix:
    return sparse.csr_array(vectorizer.transform(terms))


def _standardize_columns(matrix: FloatArray, group_weights: Weights) -> FloatArray:
    """Return clipped z-scores. A column that was constant in the training set is always 0."""
    z_scores: FloatArray = ((matrix - group_weights["centre"]) / group_weights["spread"]).astype(
        np.float32
    )
    return z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
