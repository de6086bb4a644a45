"""Lexicon scores, cut points, domain lexicons and medical concepts."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import inf, nextafter

from tsa_desktop.domain.cleaning import Cleaning
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.evaluation import Evaluation
from tsa_desktop.domain.formatting import format_count, format_interval
from tsa_desktop.domain.tasks import SENTIMENT_LABELS

LEXICON_TITLES = {"vader": "VADER", "textblob": "TextBlob", "sentiwordnet": "SentiWordNet"}
# The storage key of TextBlob's subjectivity, which ranges from 0 (fact) to 1 (opinion).
SUBJECTIVITY = "subjectivity"
SCORE_LABELS = tuple(label.name for label in SENTIMENT_LABELS)
# Outside the score range, so a cut point at plus or minus this value disables a label.
UNREACHABLE_SCORE = 2.0

TERM_WEIGHTINGS = {
    "mean": "Mean of the three",
    "svm": "SVM weight",
    "chi-squared": "Chi-squared",
    "pca": "PCA",
}
DEFAULT_WEIGHTING = "mean"
LEXICON_CLEANING = Cleaning(ngrams=2)
BUILT_IN_VOCABULARY = "wordnet"


def validate_lexicon_name(name: str) -> None:
    """Raise `InvalidArgumentError` unless `name` is a built-in lexicon."""
    if name not in LEXICON_TITLES:
        raise InvalidArgumentError(
            f'There is no lexicon "{name}". Use one of: {", ".join(LEXICON_TITLES)}.'
        )


@dataclass(frozen=True)
class CutPoints:
    """The score thresholds between the five sentiment labels.

    `edges` holds the lowest scores classified as negative, neutral, positive and very positive.
    `gold` names the gold set that they were fitted to, if any.
    """

    edges: tuple[float, float, float, float]
    gold: str | None = None

    def __post_init__(self) -> None:
        if not all(
            low <= high
            for low, high in pairwise((-UNREACHABLE_SCORE, *self.edges, UNREACHABLE_SCORE))
        ):
            raise InvalidArgumentError(
                f"Cut points must be in ascending order, but are {self.edges}."
            )

    def classify_score(self, score: float) -> str:
        """Return the sentiment label for `score`."""
        return SCORE_LABELS[bisect_right(self.edges, score)]

    def get_score_range(self, label: str) -> tuple[float, ...]:
        """Return the half-open range [low, high) of the scores classified as `label`."""
        index = SCORE_LABELS.index(label)
        return (-inf, *self.edges, inf)[index : index + 2]

    @property
    def text(self) -> str:
        formatted_edges = ("none" if abs(edge) > 1 else f"{edge:.2f}" for edge in self.edges)
        return ", ".join(formatted_edges).replace("-", "−")


# Rounds to the nearest of -1, -0.5, 0, 0.5 and 1, with ties away from neutral.
STANDARD_CUT_POINTS = CutPoints((nextafter(-0.75, 0), nextafter(-0.25, 0), 0.25, 0.75))
SIGN_CUT_POINTS = CutPoints((-UNREACHABLE_SCORE, 0.0, nextafter(0, 1), UNREACHABLE_SCORE))


@dataclass(frozen=True)
class LexiconSummary:
    """One lexicon's score distribution over the non-excluded tweets.

    `readings` counts the tweets per sentiment label. `histogram` has equal-width bins from -1 to 1.
    """

    lexicon: str
    scored: int
    mean: float | None
    readings: Mapping[str, int]
    histogram: tuple[int, ...]
    cut_points: CutPoints


@dataclass(frozen=True)
class SubjectivitySummary:
    """The distribution of TextBlob's subjectivity.

    `histogram` has equal-width bins from 0 to 1. `subjective` counts the tweets that score 0.5 or
    more.
    """

    mean: float | None
    subjective: int
    histogram: tuple[int, ...]


@dataclass(frozen=True)
class ScoreReport:
    """The built-in lexicons' score distributions, and the counts of new and missing scores."""

    newly_scored: int
    unscored: int
    lexicons: tuple[LexiconSummary, ...]
    subjectivity: SubjectivitySummary


@dataclass(frozen=True)
class WordScore:
    """The score of a word or phrase in context (`value`) and in isolation (`alone`)."""

    word: str
    value: float
    alone: float

    @property
    def text(self) -> str:
        score_text = f"{self.value:+.2f}"
        if abs(self.value - self.alone) > 0.005:
            score_text += f" (alone {self.alone:+.2f})"
        return f"{self.word} {score_text.replace('-', '−')}"


@dataclass(frozen=True)
class TextScore:
    """One lexicon's score for a text, its sentiment label (`reading`) and the scored words."""

    lexicon: str
    score: float
    reading: str
    words: tuple[WordScore, ...]
    subjectivity: float | None = None

    @property
    def title(self) -> str:
        return LEXICON_TITLES.get(self.lexicon, self.lexicon)

    @property
    def words_text(self) -> str:
        return "  ·  ".join(word.text for word in self.words)


@dataclass(frozen=True)
class LexiconPair:
    """The number of tweets that two lexicons put on the `same` or `opposite` sides of neutral."""

    first: str
    second: str
    same: int
    opposite: int


@dataclass(frozen=True)
class PolarityConflict:
    """A tweet that one lexicon classifies as positive and another as negative."""

    id: str
    text: str
    scores: Mapping[str, float]
    readings: Mapping[str, str]


@dataclass(frozen=True)
class LexiconDisagreement:
    """Disagreement between the built-in lexicons.

    `clashing` counts the tweets with conflicting polarities. `clashes` lists those with the largest
    score differences, one per group of duplicates.
    """

    tweets: int
    unanimous: int
    clashing: int
    pairs: tuple[LexiconPair, ...]
    clashes: tuple[PolarityConflict, ...]


@dataclass(frozen=True)
class LexiconMetrics:
    """The evaluation of one lexicon against a gold set.

    `standard` uses the standard cut points, or a domain lexicon's own. `fitted` is out-of-fold:
    each tweet is classified with cut points fitted without it. `cut_points` are fitted to all
    tweets.
    """

    lexicon: str
    standard: Evaluation
    fitted: Evaluation
    standard_cut_points: CutPoints
    cut_points: CutPoints

    @property
    def standard_name(self) -> str:
        return "standard" if self.lexicon in LEXICON_TITLES else "own"

    @property
    def title(self) -> str:
        return LEXICON_TITLES.get(self.lexicon, self.lexicon)


@dataclass(frozen=True)
class LexiconAgreement:
    """The evaluation of every lexicon against the gold set `gold`."""

    gold: str
    tweets: int
    lexicons: tuple[LexiconMetrics, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class LexiconSizePoint:
    """Out-of-fold macro F1 and its 95% confidence interval for a lexicon of `terms` terms."""

    terms: int
    macro_f1: float
    lowest: float
    highest: float


@dataclass(frozen=True)
class DomainLexicon:
    """The metadata of a learned or imported lexicon.

    An imported lexicon has no `weighting`, `evaluation` or `curve`, and `left_out` counts its
    skipped rows.
    """

    name: str
    created_at: str
    source: str
    size: int
    cleaning: Cleaning
    cut_points: CutPoints
    weighting: str | None = None
    evaluation: Evaluation | None = None
    curve: tuple[LexiconSizePoint, ...] = ()
    edits: int = 0
    left_out: int = 0

    @property
    def summary(self) -> str:
        weighting_text = (
            f" ({TERM_WEIGHTINGS.get(self.weighting, self.weighting)})" if self.weighting else ""
        )
        text = f"{format_count(self.size, 'term')} from {self.source}{weighting_text}."
        if self.left_out:
            text += (
                f" Left out: {format_count(self.left_out, 'row')} with a term that is repeated or "
                "cannot match."
            )
        return text

    @property
    def evaluation_text(self) -> str:
        if not (evaluation := self.evaluation):
            return ""
        text = (
            f"{evaluation.heading}, out of fold: macro F1 {evaluation.macro_f1:.3f} "
            f"({format_interval(evaluation.macro_f1_interval)}), where always predicting "
            f'"{evaluation.baseline_label}" has {evaluation.baseline_macro_f1:.3f}.'
        )
        if self.edits:
            text += f" That was before {format_count(self.edits, 'edit')}."
        return text


@dataclass(frozen=True)
class LexiconTerm:
    """A term of a domain lexicon.

    `polarity` ranges from -1 to 1. `weight` ranges from 0 to 1 and is the score by which the term
    was selected. `tweets` counts the training tweets that it was learned from.
    """

    term: str
    polarity: float
    weight: float = 1.0
    tweets: int = 0


@dataclass(frozen=True)
class TermSearchResult:
    """The highest-weighted `terms` that match a search. `found` is the total number of matches."""

    found: int
    terms: tuple[LexiconTerm, ...]


@dataclass(frozen=True)
class MedicalVocabulary:
    """The name, source and term count of an installed medical vocabulary."""

    name: str
    source: str
    terms: int


@dataclass(frozen=True)
class ConceptMention:
    """A medical concept in a text, and the `words` that refer to it."""

    words: str
    concept: str
    kind: str


@dataclass(frozen=True)
class ConceptCount:
    """The number of tweets that mention a concept.

    `words` is its most frequent wording, and `vader` is the mean VADER score of those tweets.
    """

    concept: str
    kind: str
    words: str
    tweets: int
    vader: float


@dataclass(frozen=True)
class ConceptReport:
    """The medical concepts in a project, most frequent first.

    `tweets` counts the non-excluded tweets, and `mentioning` those that mention a concept.
    """

    vocabulary: str
    tweets: int
    mentioning: int
    concepts: tuple[ConceptCount, ...]

    @property
    def summary(self) -> str:
        concepts_text = format_count(len(self.concepts), "medical concept")
        return f"{concepts_text} in {self.mentioning:,} of {format_count(self.tweets, 'tweet')}."
