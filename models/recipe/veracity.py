"""Fit the veracity starter and the background model: python models/recipe/veracity.py DATA.

Run it whenever the sentiment starter's encoder changes, since both use its embeddings. It does not
need torch. Embeddings are stored in the user's cache, so a second run is faster.
"""

import argparse
import csv
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.linear_model import LogisticRegression, Ridge

from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.ml.arrays import FloatArray, IntArray, Mask, Weights
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.features import NgramVocabulary, count_ngrams
from tsa_desktop.ml.veracity.abstention import (
    VERACITY_MODEL_DIRECTORY,
    AbstentionPolicy,
    AbstentionThresholds,
    BackgroundModel,
    embed_statements,
    find_nearest_rows,
    fit_abstention_policy,
)
from tsa_desktop.ml.veracity.starter import (
    HEAD_FILE_NAME,
    VERACITY_STARTER_TASK,
    VeracityStarter,
    compute_rbf_kernel,
)
from tsa_desktop.modeling.registry import serialize_weights
from tsa_desktop.text.duplicates import compute_duplicate_key
from tsa_desktop.text.statements import is_article, is_question, normalize_statement

# Sample weights of a (true, false) text per source: for the false-vs-true head, then false-vs-rest.
SOURCE_WEIGHTS = {
    "constraint-train": ((1, 1), (1, 1)),
    "constraint-dev": ((1, 1), (1, 1)),
    "coaid": ((0.03, 0.1), (0.4, 0.4)),
    "rumor-news": ((0.03, 0.1), (0.4, 0.4)),
    "koirala": ((0, 0), (0.05, 0.05)),
}
DEV_SOURCE = "constraint-dev"
# The text column of each corpus. The last two share the claims' topic, and train the second head.
BACKGROUND_CORPORA = {
    "sentiment/semeval3-train.csv": "text",
    "corpora/hate-speech.csv": "tweet",
    "corpora/covidsenti-a.csv": "tweet",
    "corpora/vaccination-tweets.csv": "text",
}
BACKGROUND_SAMPLE_SIZE = 5000
BACKGROUND_EMBEDDING_COUNT = 2000
IN_DOMAIN_TWEET_WEIGHT = 0.5
NEAR_DUPLICATE_SIMILARITY = 0.95
# The starter was trained on background tweets, so its thresholds can be looser than a user model's.
STARTER_THRESHOLDS = AbstentionThresholds(
    0.6, 0.35, 0.5, min_accusation_confidence=0.0, min_confidence=0.0
)
# Stricter than the targets of 10% and 97%, since thresholds overfit the data that selects them.
MAX_ERROR_RATE, MIN_ACCURACY = 0.06, 0.975
# The lower bound for an accusation, however much coverage a lower one would add.
MIN_ACCUSATION_CONFIDENCE = 0.8
CONFIDENCE_GRID = np.arange(0.5, 1, 0.01).round(2)
FALSE, PARTIALLY_FALSE, TRUE, NO_CLAIM = range(4)
UNSURE = -1


def read_csv(path: Path) -> pd.DataFrame:
    """Read a CSV file with every cell as a string."""
    return pd.read_csv(path, dtype=str, keep_default_na=False, encoding_errors="replace")


def sample_background_tweets(path: Path, column: str, sample_size: int) -> list[str]:
    """Return a fixed random sample of up to `sample_size` distinct texts from `column`."""
    return (
        read_csv(path)[column]
        .drop_duplicates()
        .sample(frac=1, random_state=0)[:sample_size]
        .tolist()
    )


def load_posts(data_directory: Path, source: str) -> pd.DataFrame:
    """Load the distinct posts of `source` as columns `text`, `statement`, `label`, `source`."""
    if source == "koirala":
        table = pd.read_excel(data_directory / "veracity/koirala.xlsx", engine="calamine")
        table["label"] = table["subcategory"].replace({"false news": "false"})
    else:
        table = read_csv(data_directory / f"veracity/{source}.csv")
    table = table.assign(
        statement=table["text"].map(normalize_statement),
        label=table["label"].map(VERACITY_STARTER_TASK.label_names.index),
        source=source,
    )
    return table[table["statement"] != ""].drop_duplicates("statement")[
        ["text", "statement", "label", "source"]
    ]


def drop_near_duplicates(table: pd.DataFrame, statements: Sequence[str]) -> pd.DataFrame:
    """Return `table` without the rows that are near duplicates of `statements`."""
    similarities = find_nearest_rows(
        embed_statements(table["statement"].tolist()), embed_statements(statements)
    )[1]
    return table[similarities < NEAR_DUPLICATE_SIMILARITY]


def fit_background_model(
    claims: pd.DataFrame, background_corpora: Sequence[Sequence[str]]
) -> BackgroundModel:
    """Fit on `claims`, excluding questions, and on the normalized `background_corpora`."""
    statements = claims["statement"][~claims["text"].map(is_question)].tolist()
    background_tweets = [tweet for corpus in background_corpora for tweet in corpus]
    counts = count_ngrams(statements + background_tweets)
    vocabulary = NgramVocabulary.from_counts(counts)
    targets = np.r_[np.zeros(len(statements)), np.ones(len(background_tweets))]
    model = Ridge(2.0, solver="sparse_cg", tol=0.01).fit(vocabulary.transform(counts), targets)
    vectors = embed_statements(
        [tweet for corpus in background_corpora for tweet in corpus[:BACKGROUND_EMBEDDING_COUNT]]
    )
    return BackgroundModel(
        {
            "columns": vocabulary.columns,
            "rarity": vocabulary.idf,
            "coefficients": np.append(model.coef_, model.intercept_).astype("f4"),
            "mean": vectors.mean(axis=0),
            "products": vectors.T @ vectors / np.float32(len(vectors)),
        }
    )


def fit_head(
    claims: pd.DataFrame, background: BackgroundModel, in_domain_tweets: list[str]
) -> Weights:
    """Fit both heads by least squares without intercepts, so that an unfamiliar text scores 0."""
    texts, labels = claims["text"].tolist(), claims["label"].to_numpy()
    keys = np.array([compute_duplicate_key(text) for text in texts])
    weights = fit_abstention_policy(
        Dataset(VERACITY_STARTER_TASK, texts, labels, keys), background, NULL_PROGRESS
    )
    statements, is_false = (
        claims["statement"].tolist() + in_domain_tweets,
        (labels != TRUE).astype(int),
    )
    targets = np.r_[2 * is_false - 1, -np.ones(len(in_domain_tweets))].astype("f4")
    head_weights = np.array([SOURCE_WEIGHTS[source] for source in claims["source"]])
    head_weights = head_weights[np.arange(len(is_false)), :, is_false]
    head_weights = np.vstack(
        [head_weights, [(0, IN_DOMAIN_TWEET_WEIGHT)] * len(in_domain_tweets)], dtype="f4"
    )
    counts = count_ngrams(statements)
    vocabulary = NgramVocabulary.from_counts(counts)
    centroids = np.vstack([weights["guard.false"], weights["guard.other"]], dtype="f4")
    ngram_features = vocabulary.transform(counts)
    kernel_features = compute_rbf_kernel(embed_statements(statements), centroids)
    penalty = 0.5 * compute_rbf_kernel(centroids, centroids) + 1e-3 * np.eye(len(centroids))
    ngram_coefficients, kernel_coefficients = [], []
    for sample_weights in head_weights.T:
        rows = sample_weights > 0
        ridge = Ridge(1.0, solver="sparse_cg", tol=0.01, fit_intercept=False)
        ngram_coefficients.append(
            ridge.fit(ngram_features[rows], targets[rows], sample_weights[rows]).coef_
        )
        weighted_features = kernel_features[rows] * np.sqrt(sample_weights[rows])[:, None]
        right_hand_side = kernel_features.T @ (targets * sample_weights)
        kernel_coefficients.append(
            linalg.solve(
                weighted_features.T @ weighted_features + penalty, right_hand_side, assume_a="pos"
            )
        )
    return weights | {
        "guard.limits": np.array(STARTER_THRESHOLDS),
        "columns": vocabulary.columns,
        "rarity": vocabulary.idf,
        "by_words": np.array(ngram_coefficients, dtype="f4").T,
        "by_meaning": np.array(kernel_coefficients, dtype="f4").T,
        "seen": np.unique(keys),
    }


@dataclass(frozen=True)
class Fold:
    """A fitted starter, and test posts that it was not trained on, even as near duplicates."""

    weights: Weights
    background: BackgroundModel
    test_posts: pd.DataFrame


@dataclass(frozen=True)
class FoldPredictions:
    """The verdicts on a fold's test posts before any confidence threshold is applied."""

    true_labels: IntArray
    predicted_labels: IntArray
    confidence: FloatArray

    @classmethod
    def from_fold(cls, fold: Fold) -> FoldPredictions:
        """Predict the test posts of `fold`."""
        policy = AbstentionPolicy(
            fold.weights, fold.background, VeracityStarter(fold.weights), VERACITY_STARTER_TASK
        )
        verdicts = policy.predict_verdicts(fold.test_posts["text"].tolist())
        labels = [
            VERACITY_STARTER_TASK.labels.index(verdict.label) if verdict.label else UNSURE
            for verdict in verdicts
        ]
        confidence = [verdict.confidence or 1.0 for verdict in verdicts]
        return cls(fold.test_posts["label"].to_numpy(), np.array(labels), np.array(confidence))

    def compute_coverage_mask(self, thresholds: Sequence[float]) -> Mask:
        """Return a mask of the predictions that meet `thresholds`, given as (accusation, other)."""
        required_confidence = np.where(self.predicted_labels < TRUE, *thresholds)
        return (self.predicted_labels != UNSURE) & (self.confidence >= required_confidence)

    def compute_rates(self, thresholds: Sequence[float]) -> dict[str, float]:
        """Return outcome rates over all posts.

        "No claim" counts as answered and never as correct, but it is not a verdict.
        """
        coverage_mask = self.compute_coverage_mask(thresholds)
        error_mask = self.predicted_labels != self.true_labels
        verdict_mask = coverage_mask & (self.predicted_labels != NO_CLAIM)
        return {
            "answered": coverage_mask.mean(),
            "right": (coverage_mask & ~error_mask).mean(),
            "verdicts": verdict_mask.mean(),
            "wrong": (verdict_mask & error_mask).mean(),
            "accused": (
                verdict_mask & (self.predicted_labels < TRUE) & (self.true_labels == TRUE)
            ).mean(),
        }


def select_thresholds(
    held_out: Sequence[FoldPredictions], dev: FoldPredictions
) -> tuple[float, float]:
    """Return the (accusation, other) confidence thresholds that give the most verdicts on `dev`.

    They must satisfy `MAX_ERROR_RATE` on each of `held_out`, and `MIN_ACCURACY` on `dev`.
    """

    def score_thresholds(thresholds: tuple[float, float]) -> float:
        dev_rates = dev.compute_rates(thresholds)
        meets_error_limit = all(
            predictions.compute_rates(thresholds)["wrong"] <= MAX_ERROR_RATE
            for predictions in held_out
        )
        meets_accuracy_limit = dev_rates["right"] >= MIN_ACCURACY * dev_rates["answered"]
        return dev_rates["verdicts"] if meets_error_limit and meets_accuracy_limit else -1.0

    best_thresholds = max(
        product(CONFIDENCE_GRID[CONFIDENCE_GRID >= MIN_ACCUSATION_CONFIDENCE], CONFIDENCE_GRID),
        key=score_thresholds,
    )
    if score_thresholds(best_thresholds) < 0:
        raise SystemExit(f"No thresholds satisfy {MAX_ERROR_RATE=} and {MIN_ACCURACY=}.")
    return best_thresholds


@dataclass(frozen=True)
class CrossValidationResult:
    """The results of leave-one-source-out validation.

    `final_fold` was trained on all sources. `dev` holds out only Constraint's dev file.
    """

    final_fold: Fold
    dev: FoldPredictions
    held_out: Mapping[str, FoldPredictions]

    def iter_nested_rates(self) -> Iterator[tuple[str, dict[str, float]]]:
        """Yield each source's rates under thresholds that were selected without that source."""
        for source, predictions in self.held_out.items():
            others = [
                other_predictions
                for name, other_predictions in self.held_out.items()
                if name != source
            ]
            yield source, predictions.compute_rates(select_thresholds(others, self.dev))


def cross_validate_sources(data_directory: Path) -> CrossValidationResult:
    """Fit a starter with each source held out, and a final one on all sources.

    Only the texts of Constraint's test file are read, to exclude their near duplicates from
    training.
    """
    background_corpora = [
        [
            normalize_statement(tweet)
            for tweet in sample_background_tweets(
                data_directory / name, column, BACKGROUND_SAMPLE_SIZE
            )
        ]
        for name, column in BACKGROUND_CORPORA.items()
    ]
    with (data_directory / "veracity/constraint-test.csv").open(
        encoding="utf-8", newline=""
    ) as file:
        test_statements = [normalize_statement(row["text"]) for row in csv.DictReader(file)]
    all_posts = pd.concat(load_posts(data_directory, source) for source in SOURCE_WEIGHTS)
    usable_posts = drop_near_duplicates(all_posts, test_statements)

    def fit_fold(*held_out_sources: str) -> Fold:
        test_posts = all_posts[all_posts["source"].isin(held_out_sources)]
        claims = usable_posts[~usable_posts["source"].isin(held_out_sources)].drop_duplicates(
            "statement"
        )
        claims = drop_near_duplicates(claims, test_posts["statement"].tolist())
        background = fit_background_model(claims, background_corpora)
        return Fold(
            fit_head(claims, background, background_corpora[-2] + background_corpora[-1]),
            background,
            test_posts,
        )

    folds = {
        "constraint": fit_fold("constraint-train", DEV_SOURCE),
        **{source: fit_fold(source) for source in ("coaid", "rumor-news", "koirala", DEV_SOURCE)},
    }
    slopes = {"slopes": fit_calibration_slopes(list(folds.values()))}
    predictions = {
        name: FoldPredictions.from_fold(replace(fold, weights=fold.weights | slopes))
        for name, fold in folds.items()
    }
    final_fold = fit_fold()
    return CrossValidationResult(
        replace(final_fold, weights=final_fold.weights | slopes),
        predictions.pop(DEV_SOURCE),
        predictions,
    )


def fit_calibration_slopes(folds: Sequence[Fold]) -> FloatArray:
    """Fit the logistic slopes for tweets and for articles.

    `folds` are mostly unseen sources, so that confidence stays calibrated out of domain.
    """
    scores = np.concatenate(
        [
            VeracityStarter(fold.weights).compute_scores(fold.test_posts["statement"].tolist())
            for fold in folds
        ]
    )
    test_posts = pd.concat(fold.test_posts for fold in folds)
    is_false = (test_posts["label"] != TRUE).to_numpy()
    article_mask = test_posts["text"].map(is_article).to_numpy()
    model = LogisticRegression(fit_intercept=False, class_weight="balanced")
    slopes = (
        model.fit(scores[rows, None], is_false[rows]).coef_.item()
        for rows in (~article_mask, article_mask)
    )
    return np.array(list(slopes)).clip(min=0)


def main() -> None:
    """Fit the starter, overwrite its bundled files, and print the validation rates."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds veracity/, sentiment/ and corpora/")
    data_directory = parser.parse_args().data
    result = cross_validate_sources(data_directory)
    thresholds = select_thresholds(list(result.held_out.values()), result.dev)
    head = result.final_fold.weights | {
        "guard.limits": np.array([*STARTER_THRESHOLDS[:-2], *thresholds])
    }
    for name, weights in (
        (HEAD_FILE_NAME, head),
        ("everyday.safetensors", result.final_fold.background.weights),
    ):
        (VERACITY_MODEL_DIRECTORY / name).write_bytes(serialize_weights(weights))
    print("Confidence needed to accuse, and to answer otherwise:", *thresholds)
    held_out_rates = {
        name: predictions.compute_rates(thresholds) for name, predictions in result.held_out.items()
    }
    for title, rows in (
        (
            "At these thresholds",
            held_out_rates | {DEV_SOURCE: result.dev.compute_rates(thresholds)},
        ),
        ("At thresholds set without the source", dict(result.iter_nested_rates())),
    ):
        print(title, pd.DataFrame(rows).T.round(3), sep="\n")


if __name__ == "__main__":
    main()
