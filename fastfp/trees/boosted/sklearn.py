"""scikit-learn's gradient boosting and histogram boosting."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.validation import check_is_fitted, validate_data

from ...common.arrays import Floats
from .. import building, sklearn_private
from . import losses
from .model import Boosted, Kept, Rounds


def _curvature(model: Any) -> losses.Curvature:
    if model.loss == "log_loss":
        return losses.softmax if len(model.classes_) > 2 else losses.sigmoid
    known = {"exponential": losses.exponential, "poisson": losses.tweedie}
    return known.get(model.loss, losses.constant)


class GradientBoosting(Boosted):
    """Each tree's values count times the learning rate."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        check_is_fitted(model)
        if not isinstance(model.init_, str | DummyClassifier | DummyRegressor):
            raise ValueError("this model starts from another model, its init, and not a constant")
        self._trees, self.curvature = model.estimators_.ravel(), _curvature(model)
        building.require_numerical(self._trees[0])
        self.scores = np.arange(len(self._trees)) % model.estimators_.shape[1]

    def raw(self, X: Any) -> NDArray[Any]:
        return getattr(self.model, "decision_function", self.model.predict)(X)

    def outputs(self, X: Any) -> Floats:
        checks = {"dtype": np.float32, "accept_sparse": "csr", "ensure_all_finite": "allow-nan"}
        X = validate_data(self.model, X, reset=False, **checks)
        values = [tree.tree_.value.ravel().take(tree.tree_.apply(X)) for tree in self._trees]
        return self.model.learning_rate * np.array(values)

    def _changed(self, kept: Kept) -> Any:
        new, rate = copy.copy(old := self._trees[kept.tree]), self.model.learning_rate
        values = kept.applied_to(rate * old.tree_.value) / rate
        new.tree_ = building.with_values(old.tree_, values, None, old.tree_.n_features)
        if not kept.factor:
            new.tree_ = building.root_alone(new.tree_)
        return new

    def rebuilt(self, rounds: Rounds) -> Any:
        trees = np.array([list(map(self._changed, each)) for each in rounds], object)
        small = copy.deepcopy(self.model, {id(self.model.estimators_): trees})
        for name in "train_score_", "oob_improvement_", "oob_scores_", "oob_score_":
            vars(small).pop(name, None)
        small.n_estimators_ = len(rounds)
        return small.set_params(n_estimators=len(rounds), warm_start=False)


class HistGradientBoosting(Boosted):
    """Its trees are private, and `sklearn_private` handles them."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        check_is_fitted(model)
        width, self.curvature = model.n_trees_per_iteration_, _curvature(model)
        self.scores = np.arange(model.n_iter_ * width) % width

    def raw(self, X: Any) -> NDArray[Any]:
        return sklearn_private.histogram_scores(self.model, X)

    def outputs(self, X: Any) -> Floats:
        return sklearn_private.histogram_outputs(self.model, X)

    def rebuilt(self, rounds: Rounds) -> Any:
        changes = [[(kept.tree, kept.applied_to) for kept in each] for each in rounds]
        small = sklearn_private.with_histogram_trees(self.model, changes)
        small.train_score_, small.validation_score_ = np.empty((2, 0))
        return small.set_params(max_iter=len(rounds), warm_start=False)
