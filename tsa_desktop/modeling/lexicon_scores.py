"""Score a project's tweets with lexicons, and convert the scores to labels.

A reading is one of the five sentiment classes in `SCORE_LABELS` that cut points assign to a score.
Lexicon labels can be trained on or compared against, but never enter a gold set.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.lexicons import (
    LEXICON_TITLES,
    SCORE_LABELS,
    SIGN_CUT_POINTS,
    SUBJECTIVITY,
    LexiconSummary,
    TextScore,
)
from tsa_desktop.domain.methods import StackSettings
from tsa_desktop.domain.models import CLEANED_TEXTBLOB, LEXICON_LABEL_SOURCES
from tsa_desktop.domain.tasks import Label, Task
from tsa_desktop.io.writers import validate_export_path, write_table
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.lexicons.domain_lexicon import DomainLexiconScorer
from tsa_desktop.lexicons.sentiwordnet import compute_sentiwordnet_score, explain_sentiwordnet_score
from tsa_desktop.lexicons.textblob import (
    compute_textblob_polarity,
    compute_textblob_scores,
    explain_textblob_score,
)
from tsa_desktop.lexicons.vader import compute_vader_compound, explain_vader_score
from tsa_desktop.modeling.lexicon_summary import summarize_scores
from tsa_desktop.store import lexicons, tweets
from tsa_desktop.store.connection import Store
from tsa_desktop.text.tokenization import tokenize

_BATCH_SIZE = 2000
_LEXICON_FUNCTIONS = {
    "vader": (compute_vader_compound, explain_vader_score),
    "textblob": (compute_textblob_polarity, explain_textblob_score),
    "sentiwordnet": (compute_sentiwordnet_score, explain_sentiwordnet_score),
}
_SCORE_COLUMNS = ("vader", "textblob", SUBJECTIVITY, "sentiwordnet")


def get_lexicon_scorer(lexicon: str) -> Callable[[str], float]:
    """Return the function that scores a text with the built-in `lexicon`."""
    return _LEXICON_FUNCTIONS[lexicon][0]


def score_text(store: Store, text: str) -> Iterable[TextScore]:
    """Yield each built-in lexicon's score for `text`, using the project's cut points."""
    for lexicon, (compute_score, explain_score) in _LEXICON_FUNCTIONS.items():
        score = compute_score(text)
        reading = lexicons.get_cut_points(store, lexicon).classify_score(score)
        subjectivity = compute_textblob_scores(text)[1] if lexicon == "textblob" else None
        yield TextScore(lexicon, score, reading, tuple(explain_score(text)), subjectivity)


def score_tweets(store: Store, progress: Progress) -> int:
    """Score the unscored tweets and return their count. Completed batches survive cancellation."""
    progress.start_stage("Finding unscored tweets")
    tweet_pks = lexicons.list_unscored_pks(store, LEXICON_TITLES)
    progress.start_stage("Scoring tweets", len(tweet_pks))
    for start in range(0, len(tweet_pks), _BATCH_SIZE):
        batch_pks = tweet_pks[start : start + _BATCH_SIZE]
        texts = tweets.read_texts(store, batch_pks)
        scores_by_text = _score_with_all_lexicons(list(dict.fromkeys(texts)), progress)
        rows = [
            (tweet_pk, *scores_by_text[text])
            for tweet_pk, text in zip(batch_pks, texts, strict=True)
        ]
        lexicons.save_scores(store, _SCORE_COLUMNS, rows)
        progress.advance(len(batch_pks))
    return len(tweet_pks)


def _score_with_all_lexicons(
    texts: Sequence[str], progress: Progress
) -> dict[str, tuple[float, ...]]:
    """Score `texts` one lexicon at a time, so that its tables stay in the CPU cache."""

    def apply_scorer[T](score_function: Callable[[str], T]) -> list[T]:
        values = []
        for text in texts:
            progress.raise_if_cancelled()
            values.append(score_function(text))
        return values

    columns = (
        apply_scorer(compute_vader_compound),
        apply_scorer(compute_textblob_scores),
        apply_scorer(compute_sentiwordnet_score),
    )
    return {
        text: (vader, *textblob, sentiwordnet)
        for text, vader, textblob, sentiwordnet in zip(texts, *columns, strict=True)
    }


def load_domain_scorer(store: Store, name: str) -> DomainLexiconScorer:
    """Load the project's domain lexicon `name` for scoring."""
    return DomainLexiconScorer(
        lexicons.get_lexicon(store, name), lexicons.read_lexicon_terms(store, name)
    )


def apply_lexicon(store: Store, name: str, path: Path | None, progress: Progress) -> LexiconSummary:
    """Score the project's tweets with the lexicon `name`, and write them to `path` if given.

    The scores are not stored in the project, because the lexicon's terms can be edited.
    """
    lexicon, tweet_pks = load_domain_scorer(store, name), tweets.list_included_pks(store)
    cut_points, score_counts = lexicon.record.cut_points, Counter[float]()
    progress.start_stage("Scoring tweets", len(tweet_pks))

    def iter_rows() -> Iterator[tuple[str, str, float, str]]:
        for _, tweet_id, text in tweets.iter_ids_and_texts(store, tweet_pks):
            score = lexicon.score_text(text)
            score_counts[score] += 1
            progress.advance()
            yield tweet_id, text, score, cut_points.classify_score(score)

    if path:
        validate_export_path(path, len(tweet_pks))
        write_table(path, ["id", "text", "score", "reading"], iter_rows(), {"score": float})
    else:
        deque(iter_rows(), maxlen=0)
    return summarize_scores(name, score_counts.items(), cut_points)


def map_readings_to_labels(task: Task) -> dict[str, Label]:
    """Return the label of `task` for each reading. A missing "very" label maps to the plain one."""
    matches = {
        reading: task.find_label_by_origin(reading)
        or task.find_label_by_origin(reading.removeprefix("very "))
        for reading in SCORE_LABELS
    }
    labels = {reading: label for reading, label in matches.items() if label}
    if len(labels) < len(SCORE_LABELS):
        raise InvalidArgumentError(
            f'Lexicons predict negative, neutral or positive, and the task "{task.name}" lacks '
            "those labels. Use the sentiment task."
        )
    return labels


def build_reading_index_maps(task: Task) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the arrays that map reading indices to the label indices of `task`, and back.

    A label with several readings maps to the mildest, and a label with none maps to -1.
    """
    labels = map_readings_to_labels(task)
    reading_to_label = np.array([task.labels.index(labels[reading]) for reading in SCORE_LABELS])
    label_to_reading = np.full(len(task.labels), -1)
    for reading_index in (0, 4, 1, 3, 2):
        label_to_reading[reading_to_label[reading_index]] = reading_index
    return reading_to_label, label_to_reading


def generate_lexicon_labels(
    store: Store, task: Task, source: str, progress: Progress = NULL_PROGRESS
) -> dict[int, int]:
    """Return a label id for each non-excluded tweet, keyed by the tweet's primary key.

    `source` is a key of `LEXICON_LABEL_SOURCES`.
    """
    labels, (lexicon, by_sign) = map_readings_to_labels(task), LEXICON_LABEL_SOURCES[source]
    cut_points = SIGN_CUT_POINTS if by_sign else lexicons.get_cut_points(store, lexicon)
    if source == CLEANED_TEXTBLOB:
        scores_by_tweet = dict(_score_cleaned_tweets(store, lexicon, progress))
    else:
        score_tweets(store, progress)
        scores_by_tweet = lexicons.read_scores(store, lexicon)
    return {
        tweet_pk: labels[cut_points.classify_score(score)].id
        for tweet_pk, score in scores_by_tweet.items()
    }


def _score_cleaned_tweets(
    store: Store, lexicon: str, progress: Progress
) -> Iterator[tuple[int, float]]:
    tweet_pks = tweets.list_included_pks(store)
    compute_score, cleaning = get_lexicon_scorer(lexicon), StackSettings().cleaning
    progress.start_stage("Scoring cleaned tweets", len(tweet_pks))
    for tweet_pk, _, text in tweets.iter_ids_and_texts(store, tweet_pks):
        yield tweet_pk, compute_score(" ".join(tokenize(text, cleaning)))
        progress.advance()
