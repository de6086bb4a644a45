"""The classical classifiers, fitted by scikit-learn or XGBoost and stored as plain arrays."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import numpy as np
from scipy import sparse

from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray, IntArray, Matrix, Weights
from tsa_desktop.ml.classical.libraries import import_xgboost
from tsa_desktop.ml.classical.trees import (
    DecisionTree,
    TreeEnsemble,
    convert_xgboost_trees,
    pack_trees,
)

Scorer = Callable[[Matrix], FloatArray]
_TREE_BATCH_SIZE = 10
_SPLIT_FEATURE_FRACTION = 0.1
# With fewer candidate features, splits would be nearly random.
_MIN_SPLIT_FEATURES = 30
_MAX_SIMILARITY_CELLS = 20_000_000
# Added to vote fractions before the logarithm, so that none is treated as certain.
_VOTE_SMOOTHING = 0.02


@dataclass(frozen=True)
class Hyperparameters:
    """Classifier hyperparameters. A field takes its value from the method setting of its name.

    `trees` is the number of estimators, of which a random forest uses the fraction `forest_share`.
    `neighbours` is k for KNN, `cost` is the inverse regularization strength C, and `booster` holds
    extra XGBoost parameters.
    """

    trees: int = 100
    forest_share: float = 1.0
    neighbours: int = 5
    cost: float = 1.0
    booster: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class FitContext:
    """The inputs for fitting a classifier: balanced rows, their weights and the hyperparameters.

    `labels` are consecutive integers from 0, each of which occurs at least once.
    """

    features: Matrix
    labels: IntArray
    sample_weights: FloatArray | None
    hyperparameters: Hyperparameters
    seed: int
    progress: Progress

    @property
    def class_count(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def max_features(self) -> int:
        """The number of features that a boosted tree considers per split."""
        feature_count = int(self.features.shape[1])
        return max(
            int(_SPLIT_FEATURE_FRACTION * feature_count), min(feature_count, _MIN_SPLIT_FEATURES)
        )

    def fit_estimator(self, estimator: Any, **options: Any) -> Any:
        """Fit a scikit-learn `estimator` on these rows, passing `options` to its `fit` method."""
        return estimator.fit(
            self.features, self.labels, sample_weight=self.sample_weights, **options
        )


def _fit_naive_bayes(context: FitContext) -> Weights:
    """Fit multinomial naive Bayes on sparse features, or Gaussian naive Bayes on dense ones.

    The Gaussian log likelihood is linear in the features and their squares.
    """
    from sklearn.naive_bayes import GaussianNB, MultinomialNB

    if sparse.issparse(context.features):
        multinomial = context.fit_estimator(MultinomialNB())
        return {
            "slopes": multinomial.feature_log_prob_.T,
            "intercepts": multinomial.class_log_prior_,
        }
    gaussian = context.fit_estimator(GaussianNB())
    means, variances = gaussian.theta_, gaussian.var_.clip(1e-6)
    offsets = (means**2 / variances + np.log(variances)).sum(axis=1) / 2
    return {
        "slopes": (means / variances).T,
        "curves": (-0.5 / variances).T,
        "intercepts": np.log(gaussian.class_prior_) - offsets,
    }


def _fit_logistic_regression(context: FitContext) -> Weights:
    from sklearn.linear_model import LogisticRegression

    return _fit_linear_estimator(
        context, LogisticRegression(C=context.hyperparameters.cost, max_iter=1000)
    )


def _fit_linear_svm(context: FitContext) -> Weights:
    from sklearn.svm import LinearSVC

    return _fit_linear_estimator(
        context, LinearSVC(C=context.hyperparameters.cost, dual=True, random_state=context.seed)
    )


def _fit_linear_estimator(context: FitContext, estimator: Any) -> Weights:
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        context.fit_estimator(estimator)
    class_projection = (
        np.array([[-0.5, 0.5]]) if context.class_count == 2 else np.eye(context.class_count)
    )
    return {
        "slopes": estimator.coef_.T @ class_projection,
        "intercepts": estimator.intercept_ @ class_projection,
    }


def _load_linear_scorer(weights: Weights, feature_count: int) -> Scorer:
    def compute_scores(features: Matrix) -> FloatArray:
        quadratic_term = np.square(features) @ weights["curves"] if "curves" in weights else 0
        scores: FloatArray = features @ weights["slopes"] + weights["intercepts"] + quadratic_term
        return scores

    return compute_scores


def _fit_knn(context: FitContext) -> Weights:
    from sklearn.preprocessing import normalize

    rows = normalize(context.features)
    weights = {"rows": rows}
    if sparse.issparse(rows):
        weights = {"data": rows.data, "indices": rows.indices, "starts": rows.indptr}
    sample_weights = (
        np.ones(len(context.labels)) if context.sample_weights is None else context.sample_weights
    )
    votes = (np.eye(context.class_count)[context.labels] * sample_weights[:, None]).astype(
        np.float32
    )
    return weights | {
        "votes": votes,
        "count": np.array([min(context.hyperparameters.neighbours, len(votes))]),
    }


def _load_knn_scorer(weights: Weights, feature_count: int) -> Scorer:
    """Load a KNN scorer that ranks by cosine similarity.

    By Euclidean distance, SMOTE's low-norm samples would be the neighbors of every row.
    """
    votes, neighbor_count = weights["votes"], int(weights["count"][0])
    if "rows" in weights:
        transposed_rows = weights["rows"].T
    else:
        csr_arrays = weights["data"], weights["indices"], weights["starts"]
        rows = sparse.csr_array(csr_arrays, shape=(len(votes), feature_count))
        rows.check_format(full_check=True)
        transposed_rows = rows.T.tocsr()

    def iter_vote_fractions(features: Matrix) -> Iterator[FloatArray]:
        batch_size = max(1, _MAX_SIMILARITY_CELLS // len(votes))
        for start in range(0, features.shape[0], batch_size):
            similarities = features[start : start + batch_size] @ transposed_rows
            similarities = similarities.toarray() if sparse.issparse(similarities) else similarities
            vote_totals = votes[
                np.argpartition(-similarities, neighbor_count - 1)[:, :neighbor_count]
            ].sum(axis=1)
            yield vote_totals / vote_totals.sum(axis=1, keepdims=True)

    return lambda features: np.log(
        np.concatenate(list(iter_vote_fractions(features))) + _VOTE_SMOOTHING
    )


def _fit_decision_tree(context: FitContext) -> Weights:
    from sklearn.tree import DecisionTreeClassifier

    tree = context.fit_estimator(
        DecisionTreeClassifier(criterion="entropy", random_state=context.seed)
    ).tree_
    return pack_trees([DecisionTree.from_sklearn(tree, tree.value[:, 0])])


def _fit_random_forest(context: FitContext) -> Weights:
    """Fit a random forest in batches, to allow cancellation and retain only the packed arrays."""
    from joblib import parallel_config
    from sklearn.ensemble import RandomForestClassifier

    def iter_trees() -> Iterator[DecisionTree]:
        random_state = np.random.RandomState(context.seed)
        tree_count = ceil(context.hyperparameters.trees * context.hyperparameters.forest_share)
        for fitted_count in range(0, tree_count, _TREE_BATCH_SIZE):
            context.progress.raise_if_cancelled()
            batch_size = min(_TREE_BATCH_SIZE, tree_count - fitted_count)
            forest = context.fit_estimator(
                RandomForestClassifier(batch_size, n_jobs=-1, random_state=random_state)
            )
            yield from (
                DecisionTree.from_sklearn(estimator.tree_, estimator.tree_.value[:, 0] / tree_count)
                for estimator in forest
            )

    with parallel_config(backend="threading"):
        return pack_trees(iter_trees())


def _load_voting_scorer(weights: Weights, feature_count: int) -> Scorer:
    trees = TreeEnsemble(weights, feature_count)
    return lambda features: np.log(trees(features) + _VOTE_SMOOTHING)


def _fit_adaboost(context: FitContext) -> Weights:
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.tree import DecisionTreeClassifier

    # A stump predicts at most two classes, and on word features only learns the majority class.
    weak_learner = DecisionTreeClassifier(max_leaf_nodes=16, max_features=context.max_features)
    classifier = AdaBoostClassifier(
        weak_learner, n_estimators=context.hyperparameters.trees, random_state=context.seed
    )
    try:
        context.fit_estimator(classifier)
    except ValueError:
        # AdaBoost raises if its first tree is no better than chance.
        return _fit_decision_tree(context)
    trees = (estimator.tree_ for estimator in classifier.estimators_)
    return pack_trees(
        DecisionTree.from_sklearn(
            tree, tree_weight * np.eye(context.class_count)[tree.value[:, 0].argmax(axis=1)]
        )
        for tree, tree_weight in zip(trees, classifier.estimator_weights_, strict=False)
    )


def _fit_gradient_boosting(context: FitContext) -> Weights:
    from sklearn.ensemble import GradientBoostingClassifier

    learning_rate = 0.3
    classifier = GradientBoostingClassifier(
        n_estimators=context.hyperparameters.trees,
        learning_rate=learning_rate,
        max_features=context.max_features,
        init="zero",
        random_state=context.seed,
    )
    context.fit_estimator(classifier, monitor=lambda *_: context.progress.raise_if_cancelled())
    # Binary classification fits one tree per stage, which scores the second class.
    columns = np.eye(2)[1:] if context.class_count == 2 else np.eye(context.class_count)
    return pack_trees(
        DecisionTree.from_sklearn(
            estimator.tree_, learning_rate * estimator.tree_.value[:, 0] * column
        )
        for stage in classifier.estimators_
        for estimator, column in zip(stage, columns, strict=True)
    )


def _fit_xgboost(context: FitContext) -> Weights:
    """Fit XGBoost on one thread, so that the result is reproducible on any machine."""
    xgboost, is_sparse = import_xgboost(), sparse.issparse(context.features)
    training_matrix = xgboost.DMatrix(
        context.features, context.labels, weight=context.sample_weights, nthread=1
    )
    parameters = {
        "objective": "multi:softprob",
        "num_class": context.class_count,
        "base_score": 0.5,
        "tree_method": "exact" if is_sparse else "hist",
        # An absent word has a count of 0. It is not a missing value.
        "default_direction": "left",
        "max_bin": 64,
        "seed": context.seed,
        "nthread": 1,
        "verbosity": 0,
    }
    booster = xgboost.Booster(parameters | context.hyperparameters.booster, [training_matrix])
    for iteration in range(context.hyperparameters.trees):
        context.progress.raise_if_cancelled()
        booster.update(training_matrix, iteration)
    return pack_trees(convert_xgboost_trees(booster, context.class_count, is_sparse))


@dataclass(frozen=True)
class ClassifierSpec:
    """The functions that fit a classifier and load it from its weights.

    `load_scorer` takes the result of `fit` and the feature count. Scores are on a logit-like scale.
    """

    fit: Callable[[FitContext], Weights]
    load_scorer: Callable[[Weights, int], Scorer]


CLASSIFIERS = {
    "naive-bayes": ClassifierSpec(_fit_naive_bayes, _load_linear_scorer),
    "logistic": ClassifierSpec(_fit_logistic_regression, _load_linear_scorer),
    "svm": ClassifierSpec(_fit_linear_svm, _load_linear_scorer),
    "tree": ClassifierSpec(_fit_decision_tree, _load_voting_scorer),
    "knn": ClassifierSpec(_fit_knn, _load_knn_scorer),
    "forest": ClassifierSpec(_fit_random_forest, _load_voting_scorer),
    "adaboost": ClassifierSpec(_fit_adaboost, TreeEnsemble),
    "boosting": ClassifierSpec(_fit_gradient_boosting, TreeEnsemble),
    "xgboost": ClassifierSpec(_fit_xgboost, TreeEnsemble),
}
