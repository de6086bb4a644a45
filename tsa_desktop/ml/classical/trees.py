"""Decision trees from scikit-learn or XGBoost, stored as plain arrays.

A row's score for each class is the sum over the leaves that it reaches. Trees are validated on
loading, because traversal is compiled code without bounds checks.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsa_desktop.ml.arrays import FloatArray, IntArray, Matrix, Weights

_LEAF = -1


@dataclass(frozen=True)
class DecisionTree:
    """One tree as per-node arrays. A row goes left if its `feature` is at most the `threshold`."""

    left: IntArray
    right: IntArray
    feature: IntArray
    threshold: FloatArray
    values: FloatArray

    @classmethod
    def from_sklearn(cls, tree: Any, values: FloatArray) -> DecisionTree:
        """Convert a scikit-learn `tree`. `values` has a row per node and a column per class."""
        return cls(tree.children_left, tree.children_right, tree.feature, tree.threshold, values)


def pack_trees(trees: Iterable[DecisionTree]) -> Weights:
    """Concatenate `trees` into the tensors that `TreeEnsemble` loads."""
    tree_arrays = []
    for tree in trees:
        is_leaf = tree.left == _LEAF
        links = np.column_stack([tree.left, tree.right, tree.feature])[~is_leaf].astype(np.int32)
        tree_arrays.append(
            (is_leaf, links, tree.threshold[~is_leaf], tree.values[is_leaf].astype(np.float32))
        )
    names = ("leaves", "links", "thresholds", "values")
    weights = dict(zip(names, map(np.concatenate, zip(*tree_arrays, strict=True)), strict=True))
    return weights | {"sizes": np.array([len(is_leaf) for is_leaf, *_ in tree_arrays])}


def convert_xgboost_trees(
    booster: Any, class_count: int, is_sparse: bool
) -> Iterable[DecisionTree]:
    """Yield the trees of an XGBoost `booster`, with each node expanded into two.

    XGBoost can send an absent feature to either child. The first node therefore tests whether the
    feature is present, and the second compares it with the threshold.
    """
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    for tree, class_index in zip(model["trees"], model["tree_info"], strict=True):
        left, right = 2 * np.array(tree["left_children"]), 2 * np.array(tree["right_children"])
        split_conditions = np.array(tree["split_conditions"], dtype=np.float32)
        missing_children = np.where(tree["default_left"], left, right)
        threshold_nodes = 2 * np.arange(len(left)) + 1
        presence_thresholds = np.full(len(left), 0.0 if is_sparse else -np.inf)
        yield DecisionTree(
            np.column_stack([missing_children, left]).ravel().clip(_LEAF),
            np.column_stack([threshold_nodes, right]).ravel(),
            np.repeat(tree["split_indices"], 2),
            np.column_stack(
                [presence_thresholds, np.nextafter(split_conditions, np.float32(-np.inf))]
            ).ravel(),
            np.outer(np.repeat(split_conditions, 2), np.eye(class_count)[class_index]),
        )


class TreeEnsemble:
    """A scorer that sums the leaf values of the trees from `pack_trees`.

    Raises ValueError if `weights` are not valid trees over `feature_count` features.
    """

    def __init__(self, weights: Weights, feature_count: int) -> None:
        from sklearn.tree._tree import NODE_DTYPE, Tree

        is_leaf, node_counts = weights["leaves"].astype(bool), weights["sizes"]
        if (node_counts < 1).any() or sum(node_counts.tolist()) != len(is_leaf):
            raise ValueError(f"sizes must be positive and sum to the node count {len(is_leaf)}")
        self._feature_count, self._leaf_values, self._trees = feature_count, weights["values"], []
        ends = np.cumsum(node_counts)
        leaf_rows, link_rows = np.cumsum(is_leaf) - 1, np.cumsum(~is_leaf) - 1
        for start, end in zip(ends - node_counts, ends, strict=True):
            internal_nodes, node_count = np.flatnonzero(~is_leaf[start:end]), int(end - start)
            rows = link_rows[start:end][internal_nodes]
            links = weights["links"][rows].astype(np.int64)
            left, right, feature = links.T
            # Each child must follow its parent, which guarantees that traversal terminates.
            is_valid_child = (links[:, :2] > internal_nodes[:, None]) & (links[:, :2] < node_count)
            if not (is_valid_child.all() and ((feature >= 0) & (feature < feature_count)).all()):
                raise ValueError("a tree has a child or feature index that is out of range")
            nodes = np.zeros(node_count, dtype=NODE_DTYPE)
            nodes["left_child"] = nodes["right_child"] = _LEAF
            nodes["left_child"][internal_nodes], nodes["right_child"][internal_nodes] = left, right
            nodes["feature"][internal_nodes] = feature
            nodes["threshold"][internal_nodes] = weights["thresholds"][rows]
            tree = Tree(feature_count, np.ones(1, dtype=np.intp), 1)
            state = {"max_depth": node_count, "node_count": node_count, "nodes": nodes}
            tree.__setstate__(state | {"values": np.zeros((node_count, 1, 1))})
            self._trees.append((tree, leaf_rows[start:end]))

    def __call__(self, features: Matrix) -> FloatArray:
        if features.shape[1] != self._feature_count:
            raise ValueError(f"expected {self._feature_count} features, got {features.shape[1]}")
        scores = np.zeros((features.shape[0], self._leaf_values.shape[1]))
        for tree, leaf_rows in self._trees:
            scores += self._leaf_values[leaf_rows[tree.apply(features)]]
        return scores
