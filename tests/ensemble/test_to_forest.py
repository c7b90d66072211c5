"""`to_forest` predicts as the estimator does. tests/trees/test_shipping.py takes it further."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from fastfp import SparseEnsembleClassifier, SparseEnsembleRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 5))
amounts = X[:, 0] + X[:, 3] + rng.normal(size=300)
labels = np.array(["b", "c", "d"])[np.digitize(amounts, [-1, 1])]
labels[0] = "a"  # Most bags lack it.
X[::9, 3] = np.nan
TREES = [DecisionTreeClassifier(max_depth=depth) for depth in (1, 3, 5)]


@pytest.mark.parametrize(
    "model",
    [
        SparseEnsembleClassifier(ensemble.RandomForestClassifier(12, min_samples_leaf=3)),
        SparseEnsembleClassifier(ensemble.ExtraTreesClassifier(12, bootstrap=True), t1=0.5),
        SparseEnsembleClassifier(ensemble.BaggingClassifier(TREES[1]), response_method="predict"),
        SparseEnsembleClassifier(ensemble.BaggingClassifier(bootstrap_features=True)),
        SparseEnsembleClassifier(TREES, cv=[(np.arange(150), np.arange(150, 300))]),
        SparseEnsembleRegressor(ensemble.RandomForestRegressor(12), max_members=4),
        SparseEnsembleRegressor(ensemble.BaggingRegressor(max_features=0.6), t1=0.5),
    ],
)
def test_the_forest_has_the_estimators_predictions(model):
    frame, classify = pd.DataFrame(X, columns=list("vwxyz")), is_classifier(model)
    model.set_params(random_state=0).fit(frame, labels if classify else amounts + 100)
    before = pickle.dumps(model)
    forest = model.compact().to_forest()
    assert pickle.dumps(model) == before
    assert b"fastfp" not in pickle.dumps(forest)
    assert len(forest) == forest.n_estimators == len(model.weights_)
    assert ("Extra" in type(forest).__name__) == ("Extra" in type(model.estimator).__name__)
    if classify:
        assert_allclose(forest.predict_proba(frame), model.predict_proba(frame), atol=1e-12)
        assert_array_equal(forest.predict(frame), model.predict(frame))
        assert log_loss(labels, forest.predict_proba(frame)) > 0  # It refuses a -1e-16.
    else:
        assert_allclose(forest.predict(frame), model.predict(frame), atol=1e-12)
    with pytest.raises(ValueError, match="same order"):
        forest.predict(frame.iloc[:, ::-1])


class Doubling(DecisionTreeRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize("member", [Ridge(), Doubling(max_depth=1)])
def test_members_that_are_not_plain_trees_are_refused(member):
    model = SparseEnsembleRegressor([("mine", member)])
    with pytest.raises(NotFittedError):
        model.to_forest()
    with pytest.raises(TypeError, match=r"decision trees, but member 0 \('mine'"):
        model.fit(X[:, :2], amounts).to_forest()


def test_negative_weights_of_a_classifier_are_refused():
    forest = ensemble.RandomForestClassifier(40, random_state=0).fit(X[:200], labels[:200])
    model = SparseEnsembleClassifier(FrozenEstimator(forest), cv="prefit", solver="closed_form")
    with pytest.raises(ValueError, match="negative weights"):
        model.fit(X[200:], labels[200:]).to_forest()


def test_trees_that_hold_weights_already_are_refused():
    forest = ensemble.RandomForestClassifier(12, random_state=0)
    folded = SparseEnsembleClassifier(forest).fit(X[:200], labels[:200]).to_forest()
    again = SparseEnsembleClassifier(FrozenEstimator(folded), cv="prefit")
    with pytest.raises(ValueError, match="prune the original forest"):
        again.fit(X[200:], labels[200:]).to_forest()
