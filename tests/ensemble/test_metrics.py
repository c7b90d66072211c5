"""The estimators weight their held-out outputs as `Blend.fit` does, by any metric."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, RidgeClassifier
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from fastfp import Blend, PruningCurveDisplay, SparseEnsembleClassifier, SparseEnsembleRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(240, 4))
amounts = np.exp(1 + 0.4 * X[:, 0] + 0.3 * X[:, 1] ** 2 + 0.3 * rng.normal(size=240))
CV = KFold(3)
TREE = DecisionTreeRegressor(max_depth=3, random_state=0)


def labels(classes):
    ranks = amounts.argsort().argsort() * classes // len(amounts)
    return np.array(["a", "b", "c"])[ranks]


def assert_same(model, blend):
    assert dict(zip(map(str, model.support_), model.weights_, strict=True)) == pytest.approx(
        blend.weights, abs=1e-7
    )
    assert model.result_.status == blend.report["status"]


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "absolute_error"},
        {"metric": "pinball", "quantile": 0.8, "max_members": 2},
        {"metric": "squared_log_error"},
        {"metric": "squared_log_error", "diversity": 0.5},
        {"metric": lambda y, p: np.mean(np.abs(p / y - 1))},
    ],
)
def test_regressor(options):
    models = [PoissonRegressor(), KNeighborsRegressor(), TREE]
    held_out = np.column_stack([cross_val_predict(m, X, amounts, cv=CV) for m in models])
    blend = Blend.fit(held_out, amounts, **options)
    model = SparseEnsembleRegressor(models, cv=CV, **options).fit(X, amounts)
    assert_same(model, blend)
    refitted = np.column_stack([clone(m).fit(X, amounts).predict(X) for m in models])
    assert_allclose(pickle.loads(pickle.dumps(model.compact())).predict(X), blend.apply(refitted))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("metric", ["squared_error", "log_loss", "roc_auc"])
def test_classifier_with_logits(metric, classes):
    y, models = labels(classes), [RidgeClassifier(), GaussianNB()]

    def outputs(predict):
        margins = predict(models[0], "decision_function")
        own = softmax(margins, axis=1) if classes > 2 else expit(np.c_[-margins, margins])
        return np.stack([own, predict(models[1], "predict_proba")], axis=-1)

    held_out = outputs(lambda m, method: cross_val_predict(m, X, y, cv=CV, method=method))
    refitted = outputs(lambda m, method: getattr(clone(m).fit(X, y), method)(X))
    model = SparseEnsembleClassifier(models, cv=CV, metric=metric, logits=True).fit(X, y)
    assert_same(model, Blend.fit(held_out, y, metric=metric))
    assert_allclose(model.predict_proba(X), refitted @ model.result_.weights)
    assert np.isnan(model.result_.gap) == (metric == "roc_auc")


def test_sample_weights_and_groups_reach_the_folds():
    s, groups, cv = rng.uniform(0.1, 3, 240) ** 3, rng.integers(12, size=240), GroupKFold(3)
    models, options = [PoissonRegressor(), TREE], {"metric": "absolute_error"}
    folds = {"cv": cv, "groups": groups, "params": {"sample_weight": s}}
    held_out = np.column_stack([cross_val_predict(m, X, amounts, **folds) for m in models])
    model = SparseEnsembleRegressor(models, cv=cv, **options).fit(X, amounts, s, groups=groups)
    blend = Blend.fit(held_out, amounts, sample_weight=s, **options)
    assert_same(model, blend)
    assert model.result_.objective == pytest.approx(blend.report["absolute_error"]["fitted"])


def test_no_model_is_fitted_again_for_a_later_pass(monkeypatch):
    fits, fit = [], GaussianNB.fit
    monkeypatch.setattr(GaussianNB, "fit", lambda *a: fits.append(1) or fit(*a))
    SparseEnsembleClassifier([GaussianNB()], cv=CV, metric="roc_auc").fit(X, labels(2))
    assert len(fits) == 4


def test_a_forest_is_pruned_out_of_bag_and_drawn():
    forest, y = RandomForestClassifier(30, random_state=0), labels(3)
    model = SparseEnsembleClassifier(forest, max_members=8, metric="log_loss").fit(X, y)
    assert (len(model.weights_), model.result_.status) == (8, "optimal")
    assert_allclose(model.to_forest().predict_proba(X), model.predict_proba(X), atol=1e-12)
    curve = PruningCurveDisplay.from_estimator(model, X, y, X, y, sizes=[8], plot=False)
    assert curve.scores[0] == model.score(X, y)


@pytest.mark.parametrize("solver", ["fixed_point", "cyclic"])
def test_the_papers_solvers_keep_to_the_diversity(solver):
    bag = BaggingClassifier(LogisticRegression(), 8, max_features=2, random_state=0)
    fitted = [
        SparseEnsembleClassifier(bag, t1=1, solver=s, diversity=d).fit(X, labels(2)).result_
        for s, d in [(solver, 0.7), ("exact", 0.7), ("exact", 0)]
    ]
    assert fitted[0].diversity == pytest.approx(fitted[1].diversity)
    assert fitted[0].diversity > 1.05 * fitted[2].diversity


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "absolute_error"}, "is for regression"),
        ({"metric": "log_loss", "t1": 1.0}, "t1 holds for squared error only"),
        ({"metric": "log_loss", "t2": 1.0}, "t2 holds for squared error only"),
        ({"metric": "roc_auc", "solver": "cyclic"}, "'cyclic' holds for squared error only"),
        ({"metric": "log_loss", "response_method": "decision_function"}, "logits=True"),
        ({"logits": True, "response_method": "predict"}, "is for margins"),
        ({"quantile": 0.1}, "'pinball' only"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        SparseEnsembleClassifier([LogisticRegression()], **options).fit(X, labels(2))


def test_what_squared_log_error_refuses():
    model = SparseEnsembleRegressor(RandomForestRegressor(20), metric="squared_log_error")
    with pytest.raises(ValueError, match=r"y holds -.* above -1"):
        model.fit(X, -amounts)
    with pytest.raises(ValueError, match="mean is of logarithms"):
        model.set_params(random_state=0).fit(X, amounts).to_forest()
