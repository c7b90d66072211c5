"""From weighted members that are trees to a plain scikit-learn forest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from ..common.arrays import Floats
from ..trees import building, folding
from .members import Member

_ROUNDING = 1e-12


def _probabilities(member: Member) -> Floats:
    """Return what the member gives at each node, in the ensemble's classes."""
    own = member.estimator.tree_.value[:, 0]
    if member.method == "predict":
        own = own.argmax(axis=1)[:, None] == np.arange(own.shape[1])
    elif own.min() < -_ROUNDING:
        raise ValueError(
            f"{member} gives negative probabilities, as a tree from to_forest can, and a forest "
            "cannot clip them; prune the original forest instead"
        )
    values = np.zeros((len(own), member.n_classes))
    values[:, member.columns] = own
    return values


def as_forest(model: Any, members: Sequence[Member], weights: Floats, offset: float) -> Any:
    """Return the forest that predicts as `model` does, given its kept members and weights."""
    for member in members:
        if not building.is_plain_tree(member.estimator):
            raise TypeError(
                f"to_forest needs members that are scikit-learn decision trees, but {member} is "
                "not one. compact() gives a small copy of any pruned ensemble"
            )
        building.require_numerical(member.estimator)
    if members[0].logarithmic:
        raise ValueError(
            "a forest takes a plain mean, but under squared_log_error the mean is of logarithms; "
            "use compact(), or fit the forest on log1p(y) with the default metric"
        )
    trees = [member.estimator.tree_ for member in members]
    extra = all(isinstance(m.estimator, ExtraTreeClassifier | ExtraTreeRegressor) for m in members)
    if not members[0].n_classes:
        forest = ensemble.ExtraTreesRegressor() if extra else ensemble.RandomForestRegressor()
        values = folding.fold_values([tree.value[:, 0] for tree in trees], weights, offset)
    elif weights.min() < 0:
        raise ValueError(
            "a forest cannot give the probabilities of negative weights, which are clipped after "
            'the sum; fit with solver="exact"'
        )
    else:
        forest = ensemble.ExtraTreesClassifier() if extra else ensemble.RandomForestClassifier()
        values = folding.fold_probabilities([_probabilities(m) for m in members], weights)
    copies = [
        building.with_values(tree, v[:, None], member.features, model.n_features_in_)
        for tree, v, member in zip(trees, values, members, strict=True)
    ]
    return building.fill(forest, copies, like=model)
