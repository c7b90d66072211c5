"""What would be wrong without a word draws a warning or an error, and nothing else does."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.fixes import parse_version

from fastfp import (
    PruningCurveDisplay,
    SparseEnsembleClassifier,
    SparseEnsembleRegressor,
    compress_forest,
)

rng = np.random.default_rng(1)
X = rng.normal(size=(600, 4))
amounts = 20 + X[:, 0] + 0.5 * rng.normal(size=600)
y, RARE = (amounts > 20).astype(int), amounts > np.quantile(amounts, 0.97)


def out_of_bag(forest, rows=X, target=y, weights=None):
    prune = SparseEnsembleClassifier if hasattr(forest, "classes_") else SparseEnsembleRegressor
    return prune(FrozenEstimator(forest), cv="oob").fit(rows, target, weights)


@pytest.mark.parametrize(
    ("forest", "target", "weights", "group"),
    [
        (RandomForestClassifier(30, class_weight="balanced"), RARE, None, "class True"),
        (RandomForestRegressor(30), amounts, 1 + 30 * RARE, "the rows with y from"),
        (RandomForestClassifier(30), y, 1 + 30 * (X[:, 3] > 2), "class"),
    ],
)
def test_rows_that_weights_put_in_every_bag_are_refused(forest, target, weights, group):
    forest.set_params(random_state=0).fit(X, target, weights)
    if parse_version(sklearn.__version__).release < (1, 9):  # Weights did not steer the bags.
        assert out_of_bag(forest, X, target, weights).n_rows_left_out_ == 0
        return
    with pytest.raises(ValueError, match=f'weight of {group}.*cv="prefit"'):
        out_of_bag(forest, X, target, weights)


@pytest.mark.parametrize("trees", [2, 8, 40])
def test_mild_weights_and_small_forests_draw_none(trees):
    weights = np.arange(600) % 3
    forest = RandomForestClassifier(trees, min_samples_leaf=9, random_state=0).fit(X, y, weights)
    assert out_of_bag(forest, weights=weights).score(X, y) > 0.8


@pytest.mark.parametrize("share", [0.02, 0.3, 0.7])
def test_other_rows_are_seen_through_missing_values(share):
    holed = np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)
    forest = RandomForestRegressor(12, random_state=0).fit(holed, amounts)
    assert out_of_bag(forest, holed, amounts).result_.status == "optimal"
    with pytest.raises(ValueError, match="not the rows"):
        out_of_bag(forest, holed[::-1], amounts[::-1])


class Shuffling(RandomForestClassifier):
    """Its bags index other rows than the caller's, as those of a balanced forest do."""

    def fit(self, X, y):
        return super().fit(X[::-1], y[::-1])


class Honest(Shuffling):
    @property
    def estimators_samples_(self):
        return [599 - bag for bag in super().estimators_samples_]


class Forgetful(RandomForestClassifier):
    def fit(self, X, y):
        del super().fit(X, y)._n_samples
        return self


def test_forests_that_draw_their_own_bags():
    for kind, message in (Shuffling, "in its own way"), (Forgetful, "does not record"):
        for pool in kind(8), FrozenEstimator(kind(8).fit(X, y)):
            with pytest.raises(ValueError, match=f'{message}.*cv="prefit"'):
                SparseEnsembleClassifier(pool, cv="oob").fit(X, y)
    plain = RandomForestClassifier(8, random_state=0).fit(X[::-1], y[::-1])
    assert_allclose(
        out_of_bag(Honest(8, random_state=0).fit(X, y)).result_.weights,
        out_of_bag(plain, X[::-1], y[::-1]).result_.weights,
        atol=1e-9,
    )


@pytest.mark.parametrize("forest", [RandomForestClassifier(), RandomForestRegressor()])
def test_a_frozen_forest_that_is_not_fitted_is_refused(forest):
    prune = SparseEnsembleClassifier if is_classifier(forest) else SparseEnsembleRegressor
    with pytest.raises(NotFittedError, match=r"a frozen \w+ must be fitted"):
        prune(FrozenEstimator(forest), cv="oob").fit(X, y)


def test_a_blend_far_worse_than_a_constant_says_how_far():
    stage = GradientBoostingRegressor(n_estimators=1).fit(X, amounts).estimators_[0, 0]
    ratio = np.mean((stage.predict(X) - amounts) ** 2) / amounts.var()
    with pytest.raises(ValueError, match=f"{ratio:.3g} times the error of a constant"):
        SparseEnsembleRegressor([FrozenEstimator(stage)], cv="prefit").fit(X, amounts)
    balanced = FrozenEstimator(LogisticRegression(class_weight="balanced").fit(X[:, 1:], RARE))
    assert SparseEnsembleClassifier([balanced], cv="prefit").fit(X[:, 1:], RARE).weights_ == [1]
    eager = DummyClassifier(strategy="constant", constant=1).fit(X, RARE)
    ratio = np.mean((eager.predict_proba(X)[:, 1] - RARE) ** 2) / RARE.var()
    with pytest.raises(ValueError, match=f"{ratio:.3g} times"):
        SparseEnsembleClassifier([FrozenEstimator(eager)], cv="prefit").fit(X, RARE)


def test_the_closed_form_is_refused_a_t1_that_it_breaks():
    model = SparseEnsembleRegressor(RandomForestRegressor(6), solver="closed_form", random_state=0)
    assert abs(model.set_params(t1=9).fit(X, amounts).weights_).sum() <= 9
    with pytest.raises(ValueError, match=r"cannot hold the weights to t1=0\.1"):
        model.set_params(t1=0.1).fit(X, amounts)


@pytest.mark.parametrize("pool", [RandomForestClassifier(6), [LogisticRegression()]])
def test_logits_without_margins_draw_one_warning(pool):
    model = SparseEnsembleClassifier(pool, cv=2, random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    with pytest.warns(UserWarning, match="logits=True is ignored") as caught:
        model.set_params(logits=True).fit(X, y)
    assert sum("logits" in str(each.message) for each in caught) == 1
    assert_allclose(model.predict_proba(X), expected)


def test_a_forest_that_declines_sample_weights_is_fitted_without_them():
    forest = RandomForestRegressor(6, random_state=0)
    with sklearn.config_context(enable_metadata_routing=True):
        model = SparseEnsembleRegressor(forest.set_fit_request(sample_weight=False))
        model.fit(X, amounts, 1 + 30 * RARE)
    unweighted = forest.fit(X, amounts)[model.support_[0]]
    assert_allclose(model.estimators_[0].predict(X), unweighted.predict(X))


def test_the_scale_of_sample_weights_does_not_matter_to_the_default_svms():
    model = SparseEnsembleClassifier(random_state=0)
    small, large = (
        model.fit(X[:64], y[:64], np.full(64, each)).predict_proba(X) for each in (1 / 64, 8)
    )
    assert_allclose(small, large, atol=1e-9)
    assert np.mean(small.argmax(axis=1) == y) > 0.75


def test_margins_of_an_svm_that_missed_a_class_are_refused_with_a_remedy():
    labels = np.r_[0, 1 + y[1:60]]
    model = SparseEnsembleClassifier(BaggingClassifier(SVC(), random_state=0))
    with pytest.raises(ValueError, match=r'member \d+ \(SVC\).*response_method="predict"'):
        model.set_params(response_method="decision_function").fit(X[:60], labels)


def test_whatever_can_be_fitted_can_be_drawn():
    forest = RandomForestClassifier(12, random_state=0).fit(X[:300], y[:300])
    model = SparseEnsembleClassifier(forest, cv="prefit").fit(X[300:], y[300:])
    curve = PruningCurveDisplay.from_estimator(model, X[300:], y[300:], X, y, plot=False)
    assert curve.scores[-1] == model.score(X, y)

    t2 = model.set_params(t1=1, diversity=0.9).fit(X[300:], y[300:]).result_.diversity
    model.set_params(diversity=0, t2=t2).fit(X[300:], y[300:])
    curve = PruningCurveDisplay.from_estimator(model, X[300:], y[300:], X, y, plot=False)
    assert curve.scores[-1] == model.score(X, y)
    assert curve.n_members[0] == 0
    assert np.isnan(curve.scores[0])

    listed = SparseEnsembleRegressor([("a", "drop"), ("b", Ridge())], cv=KFold(2).split(X))
    curve = PruningCurveDisplay.from_estimator(listed, X, amounts, X, amounts, plot=False)
    assert curve.scores == pytest.approx([Ridge().fit(X, amounts).score(X, amounts)])
    with pytest.raises(ValueError, match="only once"):
        listed.fit(X, amounts)


def test_weight_on_rows_that_every_member_saw_is_refused_as_such():
    forest = RandomForestClassifier(3, random_state=0).fit(X, y)
    seen_by_all = np.all([np.isin(range(600), bag) for bag in forest.estimators_samples_], axis=0)
    with pytest.raises(ValueError, match="every row that has weight is in every bag"):
        out_of_bag(forest, weights=seen_by_all.astype(float))


@pytest.mark.skipif(
    "categorical_features" not in RandomForestRegressor().get_params(),
    reason="needs scikit-learn 1.10",
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # From the forest's fit.
def test_categorical_features_are_refused_by_name_unless_the_forest_is_used_whole():
    table = pd.DataFrame({"shop": pd.Categorical(7 * y + 100), "x": X[:, 1]})
    forest = RandomForestRegressor(5, categorical_features="from_dtype", random_state=0)
    fitted, tree = (
        clone(forest).fit(table, amounts),
        DecisionTreeRegressor(categorical_features=[0]),
    )
    for call in (
        lambda: SparseEnsembleRegressor(forest).fit(table, amounts),
        lambda: out_of_bag(fitted, table, amounts),
        lambda: compress_forest(fitted, table, 2),
        lambda: SparseEnsembleRegressor([tree]).fit(table, amounts).to_forest(),
    ):
        with pytest.raises(ValueError, match="categorical_features"):
            call()
    assert SparseEnsembleRegressor([forest]).fit(table, amounts).score(table, amounts) > 0.8
    plain = SparseEnsembleRegressor(forest).fit(X, amounts)  # No column of X is categorical.
    assert_allclose(plain.to_forest().predict(X), plain.predict(X))
