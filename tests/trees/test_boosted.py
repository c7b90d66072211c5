"""`compress_forest` on boosted models, judged by each library's own predictions."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special
from sklearn import ensemble
from sklearn.linear_model import Ridge

from fastfp import compress_forest
from fastfp.trees.boosted import compress as boosted
from fastfp.trees.boosted import sklearn as adapters
from fastfp.trees.boosted.model import Kept

from .support import converter, outputs

LIBRARIES = ["gradient", "histogram", "lightgbm", "xgboost"]
rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(2, 1500, 4))
VALUES = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] / 2 + rng.normal(0, 0.3, 1500)
TARGETS = {
    "values": 1000 + VALUES,
    "two classes": (VALUES > 0) * 1,
    "three classes": np.digitize(VALUES, [-0.7, 0.7]),
}
IN_OWN_FORMAT = """
import pickle, sys
sys.modules["fastfp"] = sys.modules["numba"] = None  # Importing either now fails.
model, X, path = pickle.load(sys.stdin.buffer)
found = [getattr(model, "predict_proba", model.predict)(X)]
if hasattr(model, "booster_"):
    model.booster_.save_model(path)
    scores = type(model.booster_)(model_file=path).predict(X)
    found.append(scores if scores.shape == found[0].shape else [[1 - p, p] for p in scores])
elif hasattr(model, "save_model"):
    model.save_model(path)
    (model := type(model)()).load_model(path)
    found.append(getattr(model, "predict_proba", model.predict)(X))
pickle.dump(found, sys.stdout.buffer)
"""


def make(library, classes=False, rounds=100, **options):
    kind = "Classifier" if classes else "Regressor"
    if library == "gradient":
        return getattr(ensemble, f"GradientBoosting{kind}")(n_estimators=rounds, **options)
    if library == "histogram":
        return getattr(ensemble, f"HistGradientBoosting{kind}")(
            max_iter=rounds, max_depth=3, **options
        )
    options = {"n_estimators": rounds, "max_depth": 3, "learning_rate": 0.1, "n_jobs": 1} | options
    if library == "lightgbm":
        return getattr(converter(library), f"LGBM{kind}")(verbose=-1, **options)
    return getattr(converter(library), f"XGB{kind}")(**options)


def count_rounds(model):
    if hasattr(model, "booster_"):
        return model.booster_.current_iteration()
    if hasattr(model, "get_booster"):
        return model.get_booster().num_boosted_rounds()
    return len(list(model.staged_predict(X[:1])))


def distance(model, other, rows=NEW):
    full = outputs(model, rows)
    return np.mean((outputs(other, rows) - full) ** 2) / full.var(axis=0).mean()


pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # LightGBM's.


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_fifth_of_the_rounds_stay_near_the_model_and_ship_without_fastfp(library, task, tmp_path):
    model = make(library, task != "values").fit(X, TARGETS[task])
    before = outputs(model, NEW)
    small = compress_forest(model, X, 20)
    first = make(library, task != "values", 20).fit(X, TARGETS[task])
    assert (type(small), count_rounds(small), count_rounds(model)) == (type(model), 20, 100)
    assert_array_equal(outputs(model, NEW), before)
    assert distance(model, small) < 0.4 * distance(model, first)
    sent = pickle.dumps((small, NEW, str(tmp_path / "model.json")))
    done = subprocess.run([sys.executable, "-c", IN_OWN_FORMAT], input=sent, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    for found in pickle.loads(done.stdout):
        assert_allclose(found, outputs(small, NEW), rtol=1e-12)


def test_the_factors_are_the_least_squares_ones():
    model = make("gradient", rounds=40).fit(X, VALUES)
    small = compress_forest(model, X, 8)
    trees = np.transpose([tree.predict(X) for (tree,) in small.estimators_])
    target = model.predict(X)
    _, least = optimize.nnls(trees - trees.mean(axis=0), target - target.mean())
    assert np.linalg.norm(small.predict(X) - target) == pytest.approx(least)


@pytest.mark.parametrize("library", LIBRARIES[1:])
def test_categories_missing_values_and_monotonic_constraints(library):
    frame = pd.DataFrame(X, columns=list("abcd")).mask(rng.random(X.shape) < 0.05)
    frame["b"] = pd.Categorical(np.take(list("pqrs"), np.digitize(X[:, 1], [-1, 0, 1])))
    options = {
        "histogram": {"monotonic_cst": {"a": 1}},
        "lightgbm": {"monotone_constraints": [1, 0, 0, 0]},
        "xgboost": {"monotone_constraints": (1, 0, 0, 0), "enable_categorical": True},
    }[library]
    model = make(library, **options).fit(frame, VALUES)
    small = compress_forest(model, frame, 20)
    assert distance(model, small, frame) < 0.03
    rising = [small.predict(frame[:200].assign(a=a)) for a in np.linspace(-3, 3, 25)]
    assert np.diff(rising, axis=0).min() >= -1e-6


@pytest.mark.parametrize("library", ["gradient", "lightgbm", "xgboost"])
def test_sparse_rows(library):
    rows = sparse.csr_matrix(np.maximum(X, 0))
    model = make(library).fit(rows, VALUES)
    assert distance(model, compress_forest(model, rows.tocsc(), 20), rows) < 0.03


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_model_within_the_limit_is_copied(library):
    model = make(library, True, 5).fit(X, TARGETS["three classes"])
    assert_allclose(outputs(compress_forest(model, X[:3], 5), NEW), outputs(model, NEW), atol=1e-7)


def test_boosters_and_the_best_round():
    lightgbm, xgboost = converter("lightgbm"), converter("xgboost")
    train, valid = (X[:300], VALUES[:300]), (X[300:], VALUES[300:])
    stop, data = lightgbm.early_stopping(30, verbose=False), lightgbm.Dataset(*train)
    options = {"valid_sets": [data.create_valid(*valid)], "callbacks": [stop]}
    settings = {"verbose": -1, "learning_rate": 0.5, "num_threads": 1}
    booster = lightgbm.train(settings, data, 500, keep_training_booster=True, **options)
    assert booster.best_iteration < booster.current_iteration()
    assert_allclose(compress_forest(booster, X, 500).predict(NEW), booster.predict(NEW))

    model = make("xgboost", rounds=500, learning_rate=0.9, early_stopping_rounds=30)
    model.fit(*train, eval_set=[valid], verbose=False)
    assert model.best_iteration + 1 < count_rounds(model)
    assert_allclose(compress_forest(model, X, 500).predict(NEW), model.predict(NEW), atol=1e-5)
    expected = compress_forest(model, X, 4).predict(NEW)
    for rows in X, xgboost.DMatrix(X):
        small = compress_forest(model.get_booster(), rows, 4)
        assert_allclose(small.predict(xgboost.DMatrix(NEW)), expected, atol=1e-5)


def squared(y, predictions):
    return predictions - y, np.ones(len(y))


@pytest.mark.parametrize(
    ("library", "options"),
    [
        ("lightgbm", {"boosting_type": "dart"}),
        ("lightgbm", {"objective": squared}),
        ("lightgbm", {"objective": "poisson"}),
        ("xgboost", {"objective": squared}),
        ("xgboost", {"num_parallel_tree": 2, "subsample": 0.7}),
        ("histogram", {"loss": "gamma"}),
        ("gradient", {"init": "zero", "loss": "huber"}),
    ],
)
def test_other_sums_of_trees_are_handled(library, options):
    model = make(library, **options).fit(X, 9 + VALUES)
    assert distance(model, compress_forest(model, X, 25)) < 0.05


@pytest.mark.parametrize(
    ("library", "options", "message"),
    [
        ("lightgbm", {"linear_tree": True}, "linear_tree"),
        ("lightgbm", {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}, "'rf'"),
        ("xgboost", {"booster": "dart", "rate_drop": 0.2}, "'dart'"),
        ("xgboost", {"booster": "gblinear", "max_depth": None}, "'gblinear'"),
        ("gradient", {"init": Ridge()}, "its init"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(dart|gblinear)")
def test_what_is_no_sum_of_trees_is_refused_by_name(library, options, message):
    with pytest.raises(ValueError, match=message):
        compress_forest(make(library, rounds=20, **options).fit(X, VALUES), X, 5)


def test_both_checks_catch_a_model_that_is_read_or_written_wrongly(monkeypatch):
    model = make("gradient", rounds=20).fit(X, VALUES)
    with monkeypatch.context() as patch:
        patch.setattr(adapters.GradientBoosting, "rebuilt", lambda self, _: self.model)
        with pytest.raises(ValueError, match="does not predict what was solved for"):
            compress_forest(model, X, 5)
    model.predict = lambda rows: rows[:, 0]
    with pytest.raises(ValueError, match="do not add up"):
        compress_forest(model, X, 5)


def test_bad_arguments_are_named():
    model = make("histogram", rounds=20).fit(X, VALUES)
    for rows, options, message in [
        (X[:5], {}, "too few"),
        (X[:0], {}, "no rows"),
        (X[:, :3], {}, "features"),
        (X, {"max_nodes": 9}, "for forests"),
    ]:
        with pytest.raises(ValueError, match=message):
            compress_forest(model, rows, 5, **options)


@pytest.mark.parametrize("library", LIBRARIES[1:])
def test_counts_keep_their_mean(library):
    name = "count:poisson" if library == "xgboost" else "poisson"
    model = make(library, **{"loss" if library == "histogram" else "objective": name})
    model.fit(X, np.random.default_rng(0).poisson(np.exp(VALUES)))
    assert compress_forest(model, X, 12).predict(X).mean() == pytest.approx(
        model.predict(X).mean(), rel=0.03
    )


def test_results_that_would_be_far_off_are_refused():
    with pytest.raises(ValueError, match="different scores"):
        compress_forest(make("histogram").fit(X, VALUES), X[[0] * 500], 10)
    with pytest.raises(ValueError, match="scores are extreme"):
        compress_forest(make("histogram", min_samples_leaf=1).fit(X, np.exp(3 * VALUES)), X, 10)
    with pytest.raises(ValueError, match="float32"):
        compress_forest(make("xgboost", learning_rate=0.03).fit(X, 1e6 + VALUES), X, 10)
    booster = make("xgboost", rounds=300).fit(X, VALUES).get_booster()
    booster.set_attr(best_iteration="9")
    with pytest.raises(ValueError, match="trained further"):
        compress_forest(booster, X, 5)
    assert compress_forest(booster[:10], X, 5).num_boosted_rounds() == 5


def raw_scores(model, rows):
    if hasattr(model, "booster_"):
        return model.predict(rows, raw_score=True).reshape(len(rows), -1)
    if hasattr(model, "get_booster"):
        return model.predict(rows, output_margin=True).reshape(len(rows), -1).astype(float)
    return model._raw_predict(rows.astype(np.float32) if hasattr(model, "init_") else rows)


def binomial(p):
    return p * (1 - p) + 0.01


COUNTS = np.random.default_rng(1).poisson(np.exp(VALUES))
TWO, THREE = TARGETS["two classes"], TARGETS["three classes"]
CURVATURES = {
    "sigmoid": lambda z: binomial(special.expit(z)),
    "steep": lambda z: binomial(special.expit(3 * z)),
    "softmax": lambda z: binomial(special.softmax(z, axis=1)),
    "adaboost": lambda z: np.sqrt(binomial(special.expit(2 * z))),
    "poisson": np.exp,
    "tweedie": lambda z: np.exp(0.9 * z),
    "flat": np.ones_like,
}


@pytest.mark.parametrize(
    ("library", "y", "options", "curvature"),
    [
        *((library, TWO, {}, "sigmoid") for library in LIBRARIES),
        *((library, THREE, {}, "softmax") for library in LIBRARIES),
        ("gradient", TWO, {"loss": "exponential"}, "adaboost"),
        ("histogram", COUNTS, {"loss": "poisson"}, "poisson"),
        ("lightgbm", TWO, {"sigmoid": 3}, "steep"),
        ("lightgbm", THREE, {"objective": "multiclassova"}, "sigmoid"),
        ("lightgbm", THREE, {"objective": "multiclassova", "sigmoid": 3}, "steep"),
        ("lightgbm", COUNTS, {"objective": "tweedie", "tweedie_variance_power": 1.1}, "tweedie"),
        ("lightgbm", COUNTS, {"objective": "huber"}, "flat"),
        ("xgboost", np.c_[TWO, X[:, 2] * X[:, 3] > 0.3], {}, "sigmoid"),
        ("xgboost", COUNTS, {"objective": "reg:tweedie", "tweedie_variance_power": 1.1}, "tweedie"),
    ],
)
def test_each_objective_weights_the_rows_by_its_own_curvature(library, y, options, curvature):
    """At a weighted least-squares fit with a constant, the errors are orthogonal to both."""
    model = make(library, y is not COUNTS, 40, **options).fit(X, y)
    full, small = raw_scores(model, X), raw_scores(compress_forest(model, X, 6), X)
    weighted = CURVATURES[curvature](full) * (small - full)
    for direction in 1, small:
        products = weighted * direction
        assert_allclose(products.sum(axis=0) / np.abs(products).sum(axis=0), 0, atol=1e-4)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_names_need_not_be_ascii_and_x_is_whatever_predict_takes(library):
    frame = pd.DataFrame(X, columns=["größe", "年龄", "c", "🌲"])
    model = make(library).fit(frame, VALUES)
    expected = compress_forest(model, frame, 8)
    assert list(expected.feature_names_in_) == list(frame)
    far = np.where(np.abs(X) > 2.99, X * np.inf, X)
    for rows in X, X.tolist(), pl.DataFrame(X, list(frame)):
        assert_allclose(compress_forest(model, rows, 8).predict(X), expected.predict(X), atol=1e-6)
    assert distance(model, compress_forest(model, far, 20), far) < 0.03


def test_xgboost_keeps_its_attributes_and_threads():
    model = make("xgboost", n_jobs=3).fit(X, VALUES)
    model.get_booster().set_attr(owner="Zoë")
    for small in compress_forest(model, X, 8).get_booster(), compress_forest(model._Booster, X, 8):
        assert small.attr("owner") == "Zoë"
        assert json.loads(small.save_config())["learner"]["generic_param"]["nthread"] == "3"


def test_lightgbm_cross_validation_and_file_names_are_refused():
    lightgbm = converter("lightgbm")
    settings, options = {"verbose": -1}, {"nfold": 2, "stratified": False, "return_cvbooster": True}
    folds = lightgbm.cv(settings, lightgbm.Dataset(X, VALUES), 20, **options)["cvbooster"]
    with pytest.raises(TypeError, match="CVBooster"):
        compress_forest(folds, X, 5)
    with pytest.raises(TypeError, match="name of a file"):
        compress_forest(folds.boosters[0], "rows.csv", 5)


@pytest.mark.parametrize("library", ["gradient", "lightgbm", "xgboost"])
def test_a_tree_that_adds_nothing_has_no_importance(library, monkeypatch):
    model = make(library, True, 30).fit(X, THREE)
    alone = [[Kept(k, 1.0, 0.0)] for k in range(3)]
    filled = [[*alone[0], Kept(87, 0.0, 0.0)], *alone[1:]]
    found = []
    for kept in alone, filled:
        monkeypatch.setattr(boosted, "_choose", lambda *_, kept=kept: kept)
        found.append(compress_forest(model, X, 2))
    assert [count_rounds(small) for small in found] == [1, 2]
    assert_allclose(found[1].feature_importances_, found[0].feature_importances_)
    assert_allclose(outputs(found[1], NEW), outputs(found[0], NEW))


def test_a_constant_base_margin_is_no_harm_and_any_other_is_refused():
    xgboost = converter("xgboost")
    level = xgboost.DMatrix(X, VALUES, base_margin=np.full(len(X), 2.0))
    booster = xgboost.train({"max_depth": 3, "nthread": 1}, level, 30)
    full, small = (each.predict(level) for each in (booster, compress_forest(booster, level, 10)))
    assert np.mean((small - full) ** 2) < 0.1 * full.var()
    with pytest.raises(ValueError, match="base_margin"):
        compress_forest(booster, xgboost.DMatrix(X, base_margin=X[:, 0]), 10)
