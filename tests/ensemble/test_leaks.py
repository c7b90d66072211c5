"""No member is weighted on rows that it has seen: groups, copies, frozen models and bags."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import ensemble
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, StratifiedGroupKFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from fastfp import SparseEnsembleClassifier, SparseEnsembleRegressor
from fastfp.ensemble.copies import find_copies

from ..trees.support import converter

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(2, 200, 4))
y, NEW_Y = (rows[:, 0] + rng.normal(size=200) for rows in (X, NEW))
THRICE = np.tile(np.arange(80), 3)
RECALLING = [
    DecisionTreeRegressor(),
    DecisionTreeRegressor(min_samples_leaf=3),
    KNeighborsRegressor(3),
    KernelRidge(kernel="rbf"),
    SVR(),
    make_pipeline(StandardScaler(), KNeighborsRegressor(2)),
    make_pipeline(StandardScaler(), DecisionTreeRegressor()),
    GridSearchCV(DecisionTreeRegressor(), {"max_depth": [8]}, cv=2),
    ensemble.RandomForestRegressor(3),
    ensemble.GradientBoostingRegressor(n_estimators=20),
]


def weights(models, rows, target, cv="auto", groups=None):
    kind = SparseEnsembleRegressor if target.dtype.kind == "f" else SparseEnsembleClassifier
    return kind(models, cv=cv, random_state=0).fit(rows, target, groups=groups).result_.weights


@pytest.mark.parametrize("cv", ["auto", 5])
@pytest.mark.parametrize(
    ("models", "target", "splitter"),
    [
        ([Ridge(), KNeighborsRegressor(1)], y, GroupKFold(5)),
        ([LogisticRegression(), KNeighborsClassifier(1)], y > 0, StratifiedGroupKFold(5)),
        (ensemble.RandomForestRegressor(5), y, GroupKFold(5)),
    ],
)
def test_a_number_of_folds_keeps_groups_together(models, target, splitter, cv):
    data = X[THRICE] + np.random.default_rng(1).normal(0, 0.01, (240, 4)), target[THRICE]
    assert_allclose(weights(models, *data, cv, THRICE), weights(models, *data, splitter, THRICE))


def test_out_of_bag_rows_cannot_keep_groups_together():
    with pytest.raises(ValueError, match="cannot keep groups together"):
        weights(ensemble.RandomForestRegressor(5), X, y, "oob", np.arange(200) // 4)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_matrix, np.ndarray.tolist])
def test_copies_of_a_row_stay_in_one_fold(form):
    models = [Ridge(solver="lsqr", tol=1e-12), KNeighborsRegressor(1)]
    together = [
        [np.flatnonzero(np.isin(THRICE, s)) for s in each] for each in KFold().split(X[:80])
    ]
    found = weights(models, form(X[THRICE]), y[THRICE])
    assert_allclose(found, weights(models, X[THRICE], y[THRICE], together), atol=1e-6)
    assert found[0] > 0.7


def test_an_oversampled_class_of_texts_is_found():
    rows = np.r_[np.arange(100), np.tile(np.arange(10), 8)]
    copies = find_copies([f"text {i}" for i in rows], rows < 10)
    assert np.array_equal(copies == copies[:, None], rows == rows[:, None])


def test_rows_that_are_equal_by_chance_are_no_copies():
    bits = np.random.default_rng(0).integers(2, size=(300, 3))
    found = weights([LogisticRegression(), DecisionTreeClassifier()], bits, bits.sum(axis=1) % 2)
    assert_allclose(found, [0, 1], atol=1e-9)  # Only recalling the eight rows solves parity.


def test_a_bag_that_holds_a_copy_has_seen_the_row():
    def error(times, cv):
        rows = np.tile(np.arange(200), times)
        bagged = ensemble.BaggingRegressor(KNeighborsRegressor(1), 30)
        model = SparseEnsembleRegressor(bagged, cv=cv, random_state=0).fit(X[rows], y[rows])
        return 2 * model.result_.objective / (len(rows) - model.n_rows_left_out_)

    assert min(error(2, "oob"), error(5, "auto")) > 0.8  # The noise has a variance of 1.
    with pytest.raises(ValueError, match="rows repeat"):
        error(5, "oob")


@pytest.mark.parametrize("model", RECALLING, ids=str)
def test_a_frozen_model_that_has_seen_the_rows_is_refused(model):
    frozen, order = FrozenEstimator(model.fit(X, y)), np.random.default_rng(1).permutation(200)
    for other, cv in (FrozenEstimator(Ridge().fit(X, y)), "prefit"), (Ridge(), 3):
        with pytest.raises(ValueError, match=r"member 1 .* has seen these rows"):
            weights([other, frozen], X[order], y[order], cv)
        assert weights([other, frozen], NEW, NEW_Y, cv)[0] > 0.3


def test_a_frozen_forest_is_refused_its_training_rows_as_unseen():
    with pytest.raises(ValueError, match=r'has seen these rows.*cv="oob"'):
        weights(FrozenEstimator(ensemble.RandomForestRegressor(9).fit(X, y)), X, y, "prefit")


def test_a_frozen_model_with_no_error_on_some_of_its_rows_is_refused():
    models = [FrozenEstimator(each.fit(X, y)) for each in (Ridge(), DecisionTreeRegressor())]
    with pytest.raises(ValueError, match=r"member 1 .* no error"):
        weights(models, X[:50], y[:50], "prefit")


@pytest.mark.parametrize(
    "model", [m for m in RECALLING if not isinstance(m, GridSearchCV)], ids=str
)
def test_out_of_bag_on_shuffled_rows_is_refused(model):
    bagged = FrozenEstimator(ensemble.BaggingRegressor(model, 12, random_state=0).fit(X, y))
    order = np.random.default_rng(1).permutation(200)
    assert weights(bagged, X, y, "oob").sum() == pytest.approx(1)
    with pytest.raises(ValueError, match="not the rows"):
        weights(bagged, X[order], y[order], "oob")


def test_by_default_a_class_that_is_in_every_bag_is_scored_in_folds():
    rare = np.arange(200) < 8
    forest = ensemble.RandomForestClassifier(10, class_weight="balanced", min_samples_leaf=10)
    model = SparseEnsembleClassifier(forest, random_state=0).fit(X + rare[:, None], rare)
    assert model.n_rows_left_out_ < 4


def test_a_classifier_may_be_right_on_every_row_of_an_easy_task():
    rows = np.r_[X[X[:, 0] > 0.3], X[X[:, 0] < -0.3]][::2]
    good = DecisionTreeClassifier().fit(NEW, NEW[:, 0] > 0)
    fair = KNeighborsClassifier(1).fit(NEW[:30], NEW[:30, 0] > 0)
    assert 3 < np.sum(fair.predict(rows) != (rows[:, 0] > 0)) < 20
    found = weights([FrozenEstimator(good), FrozenEstimator(fair)], rows, rows[:, 0] > 0, "prefit")
    assert_allclose(found, [1, 0])


def test_new_rows_of_a_design_that_repeats_are_unseen():
    design = np.tile(np.indices((24, 7)).reshape(2, -1).T, (2, 1))
    old, new = np.sin(design[:, 0]) + np.random.default_rng(0).normal(size=(2, len(design)))
    models = [FrozenEstimator(m.fit(design, old)) for m in (Ridge(), DecisionTreeRegressor())]
    assert weights(models, design, new, "prefit").sum() == pytest.approx(1)


def test_bags_of_forests_are_accepted_on_their_own_rows():
    inner = make_pipeline(StandardScaler(), ensemble.RandomForestRegressor(2, random_state=0))
    bagged = ensemble.BaggingRegressor(inner, 12, random_state=0).fit(X, y)
    assert weights(FrozenEstimator(bagged), X, y, "oob").sum() == pytest.approx(1)


def test_a_missing_group_and_a_class_of_one_row_are_named():
    with pytest.raises(ValueError, match="groups has a missing label"):
        weights([Ridge()], X, y, groups=["a", "b", None, "c"] * 50)
    rows = np.r_[np.arange(100), np.zeros(60, int)]
    with pytest.raises(ValueError, match="class True are all copies of one"):
        weights([LogisticRegression()], X[rows], rows == 0)


@pytest.mark.parametrize(
    ("library", "kind", "options"),
    [
        ("lightgbm", "LGBMRegressor", {"verbose": -1}),
        ("lightgbm", "LGBMClassifier", {"verbose": -1, "subsample": 0.8, "subsample_freq": 1}),
        ("xgboost", "XGBRegressor", {}),
        ("xgboost", "XGBRegressor", {"subsample": 0.7}),
        ("xgboost", "XGBRegressor", {"n_estimators": 3}),
        ("xgboost", "XGBClassifier", {}),
        ("xgboost", "XGBClassifier", {"max_depth": 4}),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # LightGBM's.
def test_a_frozen_booster_shows_its_rows_by_its_leaves(library, kind, options):
    rows, new = np.random.default_rng(1).normal(size=(2, 1000, 4))
    truth, new_truth = (each[:, 0] + np.sin(99 * each[:, 1]) for each in (rows, new))
    blend = SparseEnsembleRegressor
    if "Classifier" in kind:
        truth, new_truth, blend = truth > 0, new_truth > 0, SparseEnsembleClassifier
    model = getattr(converter(library), kind)(n_estimators=20, n_jobs=1).set_params(**options)
    model.fit(rows, truth)
    with pytest.raises(ValueError, match="has seen these rows"):
        blend([FrozenEstimator(model)], cv="prefit").fit(rows, truth)
    assert blend([FrozenEstimator(model)], cv="prefit").fit(new, new_truth).weights_ == [1]


def test_a_frozen_model_on_another_scale_is_refused_and_one_that_is_fitted_here_is_not():
    price, new_price = 500 + 50 * y, 500 + 50 * NEW_Y
    logs, high = Ridge().fit(X, np.log(price)), Ridge().fit(X, 1.1 * price)
    with pytest.raises(ValueError, match=r"member 0 .* not on the target's scale"):
        weights([FrozenEstimator(logs), FrozenEstimator(high)], NEW, new_price, "prefit")
    assert weights([Ridge(fit_intercept=False), FrozenEstimator(high)], NEW, new_price, 3)[0] > 0
