"""Match texts to fact-checked claims, and group flagged tweets by claim for review.

A matched claim's verdict is never assigned to the text.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from tsa_desktop.domain.errors import ConflictError, InvalidArgumentError
from tsa_desktop.domain.tasks import VERACITY, Task, get_task_spec
from tsa_desktop.domain.tweets import NOT_ENGLISH
from tsa_desktop.domain.veracity import (
    MISINFORMATION_LABELS,
    CheckedClaim,
    ClaimGroup,
    ClaimMatch,
    Evidence,
    Stance,
    TriageReport,
    get_misinformation_labels,
    get_no_claim_label,
)
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray
from tsa_desktop.ml.predictor import iter_batches
from tsa_desktop.ml.veracity.abstention import embed_statements, find_nearest_rows
from tsa_desktop.store.claims import VeracityPrediction, list_claims, list_veracity_predictions
from tsa_desktop.store.connection import Store
from tsa_desktop.store.models import get_active_model_ref
from tsa_desktop.store.tweets import read_texts
from tsa_desktop.text.statements import (
    has_negation,
    is_question,
    is_rebuttal,
    normalize_statement,
    split_passages,
)

# The minimum cosine similarity to show a claim, and to treat it as the same claim.
_RELATED_THRESHOLD, _SAME_CLAIM_THRESHOLD = 0.55, 0.8
_MAX_MATCHES = 3

# This many variants of every claim are queued before the remaining variants of any claim.
_PRIORITY_VARIANT_COUNT = 3


def find_evidence(store: Store, text: str, progress: Progress) -> Evidence:
    """Return the fact-checked claims that are most similar to `text`, with its stance on each.

    A long text is searched sentence by sentence, because a claim can occur anywhere in it.
    """
    if not text.strip():
        raise InvalidArgumentError("The text is empty. Type or paste a text to look up.")
    claims, text_passages = list_claims(store), split_passages(text)
    if not claims:
        return Evidence(text, 0, ())
    similarities = (
        _embed_claims(claims, progress)
        @ embed_statements(list(map(normalize_statement, text_passages)), progress).T
    )
    max_similarities = similarities.max(axis=1)
    matches = []
    for row in np.argsort(-max_similarities, kind="stable")[:_MAX_MATCHES]:
        if (similarity := round(float(max_similarities[row]), 3)) >= _RELATED_THRESHOLD:
            passage = text_passages[similarities[row].argmax()]
            matches.append(
                ClaimMatch(
                    claims[row], similarity, _classify_stance(passage, claims[row].text, similarity)
                )
            )
    return Evidence(text, len(claims), tuple(matches))


def _classify_stance(text: str, claim: str, similarity: float) -> Stance:
    """Return the stance of `text` towards `claim`, given their cosine `similarity`.

    Embeddings barely distinguish "cures" from "does not cure", so lexical rules detect denials.
    """
    if is_question(claim):
        return Stance.RELATED
    if has_negation(text) != has_negation(claim) or is_rebuttal(text, claim=claim):
        return (
            Stance.DENIES
            if similarity >= (_RELATED_THRESHOLD + _SAME_CLAIM_THRESHOLD) / 2
            else Stance.RELATED
        )
    if similarity < _SAME_CLAIM_THRESHOLD:
        return Stance.RELATED
    return Stance.ASKS if is_question(text) else Stance.REPEATS


def _embed_claims(claims: tuple[CheckedClaim, ...], progress: Progress) -> FloatArray:
    """Return the embedding of each claim's normalized text."""
    return embed_statements(_normalize_claims(claims), progress)


@lru_cache(maxsize=1)
def _normalize_claims(claims: tuple[CheckedClaim, ...]) -> list[str]:
    return [normalize_statement(claim.text) for claim in claims]


@dataclass
class _ClaimCluster:
    """Tweets that repeat one claim. Each variant is a list of duplicates, largest first."""

    text: str
    checked_claim: CheckedClaim | None = None
    variants: list[list[VeracityPrediction]] = field(default_factory=list)
    denial_count: int = 0

    @property
    def tweets(self) -> list[VeracityPrediction]:
        return [tweet for duplicates in self.variants for tweet in duplicates]


def triage_flagged_tweets(store: Store, task: Task, limit: int, progress: Progress) -> TriageReport:
    """Group the flagged tweets by claim, and return the `limit` largest groups with totals."""
    clusters = _cluster_flagged_tweets(store, task, progress)
    claim_groups = (
        ClaimGroup(
            cluster.text,
            len(cluster.tweets),
            tuple(tweet.tweet_id for tweet in cluster.tweets),
            sum(tweet.is_labelled for tweet in cluster.tweets),
            cluster.checked_claim,
            cluster.denial_count,
        )
        for cluster in clusters[:limit]
    )
    flagged_count = sum(len(cluster.tweets) for cluster in clusters)
    return TriageReport(
        str(get_active_model_ref(store, task)[1]), flagged_count, len(clusters), tuple(claim_groups)
    )


def rank_flagged_tweets(
    store: Store, task: Task, candidate_pks: set[int], progress: Progress
) -> list[int]:
    """Return one of `candidate_pks` for each flagged text, most repeated claims first."""
    if not get_task_spec(task.name).abstains:
        raise InvalidArgumentError(
            f'Only {VERACITY} flags tweets, not "{task.name}". Choose that task, or another order.'
        )
    prioritized_pks = []
    for cluster in _cluster_flagged_tweets(store, task, progress):
        candidate_variants = (
            [tweet.tweet_pk for tweet in duplicates if tweet.tweet_pk in candidate_pks]
            for duplicates in cluster.variants
        )
        for index, tweet_pks in enumerate(filter(None, candidate_variants)):
            prioritized_pks.append((index >= _PRIORITY_VARIANT_COUNT, tweet_pks[0]))
    if not prioritized_pks:
        raise ConflictError("No flagged tweet is waiting for a vote. Choose another order.")
    return [tweet_pk for _, tweet_pk in sorted(prioritized_pks, key=lambda pair: pair[0])]


def _cluster_flagged_tweets(store: Store, task: Task, progress: Progress) -> list[_ClaimCluster]:
    """Return the clusters of flagged tweets, largest first.

    A tweet is flagged if the model predicts false or partially false, or if it repeats a
    fact-checked claim with such a rating.
    """
    tweets = list_veracity_predictions(store, task)
    claims = tuple(claim for claim in list_claims(store) if not is_question(claim.text))
    if not tweets:
        raise ConflictError(
            "No tweet has a veracity prediction yet, so none is flagged. Predict first."
        )
    false_label_names = {label.name for label in get_misinformation_labels(task)}
    ignored_outcomes = {NOT_ENGLISH}
    if no_claim_label := get_no_claim_label(task):
        ignored_outcomes.add(no_claim_label.name)
    duplicates_by_text = defaultdict(list)
    for tweet in tweets:
        if tweet.predicted_label in false_label_names or (
            claims and tweet.predicted_label not in ignored_outcomes
        ):
            duplicates_by_text[tweet.canonical_pk].append(tweet)
    variants = sorted(duplicates_by_text.values(), key=lambda duplicates: -len(duplicates))
    claim_embeddings = _embed_claims(claims, progress)
    clusters_by_claim: dict[int, _ClaimCluster] = {}
    denial_counts: Counter[int] = Counter()
    unmatched_variants = []
    for duplicates, text, embedding, claim_index, similarity in _match_to_claims(
        store, variants, claim_embeddings, progress
    ):
        is_predicted_false = duplicates[0].predicted_label in false_label_names
        if similarity >= _SAME_CLAIM_THRESHOLD:
            claim = claims[claim_index]
            if _classify_stance(text, claim.text, similarity) is not Stance.REPEATS:
                denial_counts[claim_index] += len(duplicates)
            elif is_predicted_false or claim.label in MISINFORMATION_LABELS:
                clusters_by_claim.setdefault(
                    claim_index, _ClaimCluster(claim.text, claim)
                ).variants.append(duplicates)
                continue
        if is_predicted_false:
            unmatched_variants.append((duplicates, text, embedding.copy()))
    for claim_index, cluster in clusters_by_claim.items():
        cluster.denial_count = denial_counts[claim_index]
    clusters = [*clusters_by_claim.values(), *_cluster_by_similarity(unmatched_variants, progress)]
    return sorted(clusters, key=lambda cluster: -len(cluster.tweets))


def _match_to_claims(
    store: Store,
    variants: list[list[VeracityPrediction]],
    claim_embeddings: FloatArray,
    progress: Progress,
) -> Iterator[tuple[list[VeracityPrediction], str, FloatArray, int, float]]:
    """Yield each variant with its text, embedding, nearest claim index and cosine similarity."""
    progress.start_stage("Matching tweets to claims", len(variants))
    for batch in iter_batches(len(variants), progress):
        batch_texts = read_texts(store, [duplicates[0].tweet_pk for duplicates in variants[batch]])
        embeddings = embed_statements(list(map(normalize_statement, batch_texts)))
        claim_indices, similarities = find_nearest_rows(embeddings, claim_embeddings)
        yield from zip(
            variants[batch],
            batch_texts,
            embeddings,
            claim_indices.tolist(),
            similarities.tolist(),
            strict=True,
        )


def _cluster_by_similarity(
    variants: list[tuple[list[VeracityPrediction], str, FloatArray]], progress: Progress
) -> list[_ClaimCluster]:
    """Add each variant to the cluster with the nearest first text, or start a new cluster."""
    clusters: list[_ClaimCluster] = []
    leader_embeddings = np.array([embedding for _, _, embedding in variants])
    progress.start_stage("Grouping flagged tweets", len(variants))
    for duplicates, text, embedding in variants:
        (cluster_index,), (similarity,) = find_nearest_rows(
            embedding[None], leader_embeddings[: len(clusters)]
        )
        if similarity < _SAME_CLAIM_THRESHOLD:
            cluster_index, leader_embeddings[len(clusters)] = len(clusters), embedding
            clusters.append(_ClaimCluster(text))
        clusters[cluster_index].variants.append(duplicates)
        progress.advance()
    return clusters
