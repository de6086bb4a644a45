"""Predict labels for a project's tweets, and select tweets for active learning."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.models import Model, PredictionEstimate, PredictionSummary
from tsa_desktop.domain.tasks import Label, Task
from tsa_desktop.domain.tweets import NOT_ENGLISH, UNSURE
from tsa_desktop.domain.votes import MODEL_SELECTION_METHODS, SelectionMethod, TweetSelection
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray, IntArray
from tsa_desktop.ml.predictor import iter_batches, make_silent_progress, predict_in_batches
from tsa_desktop.modeling.fact_checks import rank_flagged_tweets
from tsa_desktop.modeling.registry import LoadedModel, load_model
from tsa_desktop.modeling.starters import load_built_in_model
from tsa_desktop.store import models
from tsa_desktop.store.connection import Store
from tsa_desktop.store.models import PredictionRow
from tsa_desktop.store.tweets import read_texts
from tsa_desktop.text.language import is_non_english, load_language_detector

_TIMING_BUDGET_SECONDS, _MIN_TIMING_SAMPLE_SIZE = 0.8, 160
_WRITE_SECONDS_PER_TWEET = 0.00002

# One in four selected tweets is random, to provide an unbiased evaluation set.
RANDOM_SAMPLE_INTERVAL = 4
_POOL_SIZE_FACTOR, _MIN_POOL_SIZE = 10, 3000


def predict_tweets(store: Store, model: Model, progress: Progress) -> PredictionSummary:
    """Make `model` the active model, and predict the tweets that it has not predicted yet.

    Completed batches survive cancellation.
    """
    progress.start_stage(f"Loading {model.name}")
    loaded_model = load_model(store, model)
    model = models.set_active_model(
        store, _refresh_starter(store, model) if model.is_starter else model
    )
    initial_count = models.get_prediction_status(store, loaded_model.task).predicted
    tweet_pks = models.list_unpredicted_pks(store, model.id)
    progress.start_stage(f"Predicting with {model.name}", len(tweet_pks))
    for batch in iter_batches(len(tweet_pks), progress):
        models.save_predictions(
            store, model.id, _predict_rows(store, loaded_model, tweet_pks[batch])
        )
    duplicate_rows = models.read_pending_duplicate_predictions(store, model.id)
    progress.start_stage("Copying predictions to duplicates", len(duplicate_rows))
    for batch in iter_batches(len(duplicate_rows), progress):
        models.save_predictions(store, model.id, duplicate_rows[batch])
    summary = models.summarize_predictions(store, loaded_model.task)
    return replace(summary, newly_predicted=summary.predicted - initial_count)


def estimate_prediction_time(store: Store, model: Model, progress: Progress) -> PredictionEstimate:
    """Estimate how long `predict_tweets` would take on this computer, without writing."""
    tweet_pks = models.list_unpredicted_pks(store, model.id)
    seconds = (
        _extrapolate_seconds(store, load_model(store, model), tweet_pks, progress)
        if tweet_pks
        else 0.0
    )
    return PredictionEstimate(model.name, len(tweet_pks), seconds)


def _refresh_starter(store: Store, starter: Model) -> Model:
    """Delete the predictions of `starter` if a new release has changed its weights."""
    fingerprint = load_built_in_model(starter.name, starter.task).fingerprint
    if starter.fingerprint == fingerprint:
        return starter
    with store.begin_write():
        models.delete_predictions(store, starter.id)
        return models.save_model(store, replace(starter, fingerprint=fingerprint))


def _extrapolate_seconds(
    store: Store, loaded_model: LoadedModel, tweet_pks: list[int], progress: Progress
) -> float:
    """Time a random sample of `tweet_pks`. The warm-up batch counts only if it is the only one."""
    load_language_detector()
    sample = random.sample(
        tweet_pks, min(len(tweet_pks), max(_MIN_TIMING_SAMPLE_SIZE, len(tweet_pks) // 10))
    )
    checkpoints = [(0, perf_counter())]
    for batch in iter_batches(len(sample), make_silent_progress(progress)):
        _predict_rows(store, loaded_model, sample[batch])
        checkpoints.append((batch.stop, perf_counter()))
        if len(checkpoints) > 3 and checkpoints[-1][1] - checkpoints[1][1] > _TIMING_BUDGET_SECONDS:
            break
    start_count, start_time = checkpoints[1 if len(checkpoints) > 2 else 0]
    end_count, end_time = checkpoints[-1]
    seconds_per_tweet = (end_time - start_time) / (end_count - start_count)
    return (seconds_per_tweet + _WRITE_SECONDS_PER_TWEET) * len(tweet_pks)


def _predict_rows(
    store: Store, loaded_model: LoadedModel, tweet_pks: Sequence[int]
) -> list[PredictionRow]:
    outcomes = zip(
        tweet_pks, predict_texts(loaded_model, read_texts(store, tweet_pks)), strict=True
    )
    return [
        (tweet_pk, None, None, outcome)
        if isinstance(outcome, str)
        else (tweet_pk, outcome.id, confidence, None)
        for tweet_pk, (outcome, confidence) in outcomes
    ]


def predict_texts(
    loaded_model: LoadedModel, texts: Sequence[str]
) -> list[tuple[Label | str, float | None]]:
    """Return (label, confidence) for each text, or (reason, None) if it gets no label."""
    outcomes: list[tuple[Label | str, float | None]] = [(NOT_ENGLISH, None)] * len(texts)
    supported_texts = {
        index: text
        for index, text in enumerate(texts)
        if not (loaded_model.model.english_only and is_non_english(text))
    }
    if supported_texts and loaded_model.abstention_policy:
        for index, verdict in zip(
            supported_texts,
            loaded_model.abstention_policy.predict_verdicts(list(supported_texts.values())),
            strict=True,
        ):
            outcomes[index] = (
                (verdict.label, verdict.confidence) if verdict.label else (UNSURE, None)
            )
    elif supported_texts:
        batch = loaded_model.predictor.predict(list(supported_texts.values()))
        label_confidences = zip(
            batch.labels.tolist(), batch.confidence.round(4).tolist(), strict=True
        )
        for index, (label_index, confidence) in zip(
            supported_texts, label_confidences, strict=True
        ):
            outcomes[index] = loaded_model.task.labels[label_index], confidence
    return outcomes


def select_tweets_to_label(
    store: Store,
    task: Task,
    strategy: str,
    count: int,
    seed: int,
    progress: Progress,
    candidate_pks: Iterable[int] | None = None,
) -> list[TweetSelection]:
    """Select up to `count` tweets by the active learning `strategy`, in labelling order.

    `candidate_pks` defaults to all tweets that nobody has worked on. The random portion is sampled
    from all candidates independently of the model, so that it is unbiased.
    """
    if strategy not in MODEL_SELECTION_METHODS:
        raise InvalidArgumentError(
            f'There is no selection strategy "{strategy}". '
            f"Use one of: {', '.join(MODEL_SELECTION_METHODS)}."
        )
    if count < 1:
        raise InvalidArgumentError(f"The number of tweets must be at least 1, not {count}.")
    tweet_pks = (
        models.list_unassigned_pks(store, task) if candidate_pks is None else list(candidate_pks)
    )
    rng = np.random.default_rng(seed)
    shuffled_pks = rng.permutation(np.array(tweet_pks, dtype=np.int64))
    count = min(count, len(shuffled_pks))
    if strategy == SelectionMethod.FLAGGED:
        ranked_pks: IntArray = np.array(rank_flagged_tweets(store, task, set(tweet_pks), progress))
        count = min(count, len(ranked_pks) * RANDOM_SAMPLE_INTERVAL // (RANDOM_SAMPLE_INTERVAL - 1))
    else:
        pool = shuffled_pks[count // RANDOM_SAMPLE_INTERVAL :]
        pool = pool[: max(_MIN_POOL_SIZE, _POOL_SIZE_FACTOR * count)]
        ranked_pks = _rank_pool(store, task, pool, strategy, progress)
    random_pks = shuffled_pks[: count // RANDOM_SAMPLE_INTERVAL]
    ranked_pks = ranked_pks[~np.isin(ranked_pks, random_pks)][: count - len(random_pks)]
    selection = [
        TweetSelection(tweet_pk, SelectionMethod(strategy)) for tweet_pk in ranked_pks.tolist()
    ]
    # Randomize the positions, so that annotators cannot identify the random tweets.
    for block_index, tweet_pk in enumerate(random_pks.tolist()):
        index = block_index * RANDOM_SAMPLE_INTERVAL + int(rng.integers(RANDOM_SAMPLE_INTERVAL))
        selection.insert(index, TweetSelection(tweet_pk, SelectionMethod.RANDOM))
    return selection


def _rank_pool(
    store: Store, task: Task, pool: IntArray, strategy: str, progress: Progress
) -> IntArray:
    """Sort `pool` with the active model. Ranking only a sample scales to millions of tweets."""
    progress.start_stage("Loading the model")
    loaded_model = load_model(store, models.get_model(store, task))
    if not len(pool):
        return pool
    pool_texts = read_texts(store, pool)
    progress.start_stage("Ranking tweets", len(pool))
    ranking = rank_by_strategy(
        predict_in_batches(loaded_model.predictor, pool_texts, progress).probabilities, strategy
    )
    if loaded_model.model.english_only:
        ranking = ranking[
            np.argsort([is_non_english(pool_texts[row]) for row in ranking], kind="stable")
        ]
    return pool[ranking]


def rank_by_strategy(probabilities: FloatArray, strategy: str) -> IntArray:
    """Return row indices, best first: by smallest margin, or by probability of a rare class."""
    if strategy == SelectionMethod.UNSURE:
        second_highest, highest = np.sort(probabilities, axis=1)[:, -2:].T
        return np.argsort(highest - second_highest, kind="stable")
    class_priors = probabilities.mean(axis=0)
    present_classes = np.flatnonzero(class_priors > 0)
    rare_classes = present_classes[
        class_priors[present_classes]
        <= max(class_priors[present_classes].min(), 0.5 / len(present_classes))
    ]
    ranks = np.argsort(np.argsort(-probabilities[:, rare_classes], axis=0, kind="stable"), axis=0)
    return np.argsort(ranks.min(axis=1), kind="stable")
