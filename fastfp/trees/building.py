"""Making scikit-learn's own trees and forests from arrays, without fitting."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.tree import BaseDecisionTree

from ..common.arrays import Flags, Floats
from ..kernels import trees as kernels
from ..kernels.trees import Unsigned
from . import sklearn_private as private

FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_LEAF, _UNDEFINED = -1, -2  # scikit-learn's marks for a leaf's children, and for its split.


def thaw(model: Any) -> Any:
    """Return the model inside any `FrozenEstimator`."""
    return thaw(model.estimator) if isinstance(model, FrozenEstimator) else model


def predicts_as_scikit_learn_does(model: Any) -> bool:
    """Return False for a subclass with a way of its own to predict, which leaves do not capture."""
    methods = (getattr(type(model), name, None) for name in ("predict", "predict_proba"))
    return all(method.__module__.startswith("sklearn.") for method in methods if method)


def is_plain_tree(model: Any) -> bool:
    """Return whether `model` is a decision tree that predicts the values of its leaves."""
    return isinstance(model, BaseDecisionTree) and predicts_as_scikit_learn_does(model)


def require_numerical(model: Any, X: Any = None) -> None:
    """Refuse a tree or a forest that splits on categories, or would if it were fitted on X."""
    if private.has_categorical_features(model, X):
        raise ValueError(
            f"this {type(model).__name__} has categorical_features, whose trees cannot be used "
            "apart from it. Encode those columns as numbers, and fit it with "
            "categorical_features=None; or blend it whole, as one model of a list"
        )


def with_values(tree: Any, values: Floats, features: NDArray[np.intp] | None, width: int) -> Any:
    """Copy a `Tree` that reads `features` of `width` columns into one that reads them all.

    `values` is (nodes, outputs, classes).
    """
    nodes = private.node_table(tree)
    if features is not None:
        splits = nodes["left_child"] != _LEAF
        nodes["feature"][splits] = features[nodes["feature"][splits]]
    return private.new_tree(tree, nodes, values, width, tree.max_depth)


def cut(children: Unsigned, kept: Flags) -> tuple[NDArray[np.intp], Unsigned, Unsigned, int]:
    """Keep only these splits, among which is each one's parent.

    Returns the nodes that remain, their children, the new node that takes the rows of each old
    one, and the new depth.
    """
    depth, owner = np.empty(len(kept), np.uint32), np.empty(len(kept), np.uint32)
    kernels.descend(children, kept, depth, owner)
    remains = owner == np.arange(len(kept))
    renumbered = (np.cumsum(remains) - 1).astype(np.uint32)
    new_children = (renumbered[children] * kept[:, None])[remains]
    return np.flatnonzero(remains), new_children, renumbered[owner], int(depth[remains].max())


def subtree(tree: Any, nodes: NDArray[np.intp], children: Unsigned, leaf_values: Floats) -> Any:
    """Copy these nodes of a `Tree`, with new children and new values at the leaves.

    A split gets the mean of its leaves by training weight, as in a fitted tree.
    """
    table, leaves = private.node_table(tree, nodes), children[:, 0] == 0
    table["left_child"], table["right_child"] = np.where(leaves, _LEAF, children.T.astype(np.intp))
    table["feature"][leaves] = table["threshold"][leaves] = _UNDEFINED
    weights = table["weighted_n_node_samples"][:, None]
    sums = np.hstack([weights * leaf_values, weights])
    kernels.sum_upwards(children, sums)
    values = np.divide(sums[:, :-1], sums[:, -1:], out=leaf_values.copy(), where=~leaves[:, None])
    depth = cut(children, ~leaves)[3]
    values = values.reshape(-1, *tree.value.shape[1:])
    return private.new_tree(tree, table, values, tree.n_features, depth)


def fill(forest: Any, trees: Sequence[Any], like: Any) -> Any:
    """Make an unfitted `forest` hold these `Tree`s, with the features and classes of `like`."""
    forest.set_params(n_estimators=len(trees))
    forest.estimator_ = forest.estimator
    forest.n_outputs_, forest.n_features_in_ = trees[0].n_outputs, trees[0].n_features
    if hasattr(like, "feature_names_in_"):
        forest.feature_names_in_ = like.feature_names_in_.copy()
    if hasattr(like, "classes_"):
        forest.classes_, forest.n_classes_ = like.classes_.copy(), len(like.classes_)
    settings = {name: getattr(forest, name) for name in forest.estimator_params}
    blank = clone(forest.estimator).set_params(**settings)
    private.mark_as_numerical(forest)
    private.mark_as_numerical(blank)
    forest.estimators_ = []
    for tree in trees:
        member = copy.copy(blank)
        member.tree_, member.n_outputs_ = tree, tree.n_outputs
        member.n_features_in_ = tree.n_features
        if hasattr(like, "classes_"):  # A forest's trees predict class indices.
            member.classes_ = np.arange(forest.n_classes_, dtype=np.float64)
            member.n_classes_ = np.intp(forest.n_classes_)
        forest.estimators_.append(member)
    return forest


def root_alone(tree: Any) -> Any:
    """Return a `Tree` with no splits, and the value of this one's root."""
    root = private.node_table(tree, slice(1))
    root["left_child"] = root["right_child"] = _LEAF
    root["feature"] = root["threshold"] = _UNDEFINED
    return private.new_tree(tree, root, tree.value[:1], tree.n_features, 0)
