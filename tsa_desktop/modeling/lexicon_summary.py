"""Summarize the stored lexicon scores, and the disagreement between lexicons.

This module loads no lexicon and no numerical library, so it is cheap to import.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import combinations

from tsa_desktop.domain.lexicons import (
    LEXICON_TITLES,
    SCORE_LABELS,
    SUBJECTIVITY,
    CutPoints,
    LexiconDisagreement,
    LexiconPair,
    LexiconSummary,
    PolarityConflict,
    ScoreReport,
    SubjectivitySummary,
)
from tsa_desktop.store import lexicons, tweets
from tsa_desktop.store.connection import Store

# The standard cut points fall on bin edges, so that no bin spans two readings.
_SCORE_BIN_COUNT, _SUBJECTIVITY_BIN_COUNT = 32, 20


def build_score_report(store: Store, newly_scored_count: int = 0) -> ScoreReport:
    """Return the distribution of the stored scores for each built-in lexicon."""
    summaries = tuple(
        summarize_scores(
            lexicon, lexicons.count_scores(store, lexicon), lexicons.get_cut_points(store, lexicon)
        )
        for lexicon in LEXICON_TITLES
    )
    return ScoreReport(
        newly_scored_count,
        lexicons.count_unscored_tweets(store),
        summaries,
        _summarize_subjectivity(store),
    )


def summarize_scores(
    lexicon: str, score_counts: Iterable[tuple[float, int]], cut_points: CutPoints
) -> LexiconSummary:
    """Return the mean, histogram and reading counts of (score, tweet count) pairs."""
    reading_counts = dict.fromkeys(SCORE_LABELS, 0)
    histogram = [0] * _SCORE_BIN_COUNT
    score_sum = 0.0
    for score, count in score_counts:
        reading_counts[cut_points.classify_score(score)] += count
        # As with readings, a score on a bin edge goes to the bin further from zero.
        bin_offset = min(int(abs(score) * _SCORE_BIN_COUNT / 2), _SCORE_BIN_COUNT // 2 - 1)
        histogram[_SCORE_BIN_COUNT // 2 + (bin_offset if score >= 0 else -bin_offset - 1)] += count
        score_sum += score * count
    tweet_count = sum(histogram)
    mean = score_sum / tweet_count if tweet_count else None
    return LexiconSummary(lexicon, tweet_count, mean, reading_counts, tuple(histogram), cut_points)


def _summarize_subjectivity(store: Store) -> SubjectivitySummary:
    histogram = [0] * _SUBJECTIVITY_BIN_COUNT
    score_sum = 0.0
    for score, count in lexicons.count_scores(store, SUBJECTIVITY):
        histogram[min(int(score * _SUBJECTIVITY_BIN_COUNT), _SUBJECTIVITY_BIN_COUNT - 1)] += count
        score_sum += score * count
    mean = score_sum / sum(histogram) if any(histogram) else None
    return SubjectivitySummary(
        mean, sum(histogram[_SUBJECTIVITY_BIN_COUNT // 2 :]), tuple(histogram)
    )


def compute_disagreement(store: Store, limit: int) -> LexiconDisagreement:
    """Return the pairwise agreement of the lexicons, and the `limit` most conflicting tweets."""
    cut_points = {lexicon: lexicons.get_cut_points(store, lexicon) for lexicon in LEXICON_TITLES}
    sign_counts = lexicons.count_joint_polarities(store, cut_points)
    pairs = []
    for (first_index, first), (second_index, second) in combinations(enumerate(cut_points), 2):
        distance_counts = Counter[int]()
        for signs, tweet_count in sign_counts.items():
            distance_counts[abs(signs[first_index] - signs[second_index])] += tweet_count
        pairs.append(LexiconPair(first, second, distance_counts[0], distance_counts[2]))
    conflicts = []
    for tweet_pk, *scores in lexicons.find_largest_disagreements(store, cut_points, limit):
        tweet = tweets.get_tweet(store, tweet_pk)
        tweet_scores = dict(zip(cut_points, scores, strict=True))
        readings = {
            lexicon: cut_points[lexicon].classify_score(score)
            for lexicon, score in tweet_scores.items()
        }
        conflicts.append(PolarityConflict(tweet.id, tweet.text, tweet_scores, readings))
    return LexiconDisagreement(
        tweets=sign_counts.total(),
        unanimous=sum(
            tweet_count for signs, tweet_count in sign_counts.items() if min(signs) == max(signs)
        ),
        clashing=sum(
            tweet_count
            for signs, tweet_count in sign_counts.items()
            if max(signs) - min(signs) == 2
        ),
        pairs=tuple(pairs),
        clashes=tuple(conflicts),
    )
