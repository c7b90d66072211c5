"""The estimators, against scikit-learn's own outputs and plain NumPy."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    BaggingRegressor,
    ExtraTreesClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fastfp
from fastfp import PruningCurveDisplay, SparseEnsembleClassifier, SparseEnsembleRegressor

from ..support import clarabel_weights

X, y = make_classification(400, 9, n_informative=5, n_classes=3, random_state=0)
TRAIN, HELD = slice(250), slice(250, None)
XR, yr = make_regression(200, 6, noise=20, random_state=0)


def forest(size=20, labels=y, features=X):
    return RandomForestClassifier(size, random_state=0).fit(features[TRAIN], labels[TRAIN])


def prefit(pool, labels=y, **options):
    model = SparseEnsembleClassifier(FrozenEstimator(pool), cv="prefit", **options)
    return model.fit(X[HELD], labels[HELD])


def test_held_out_weights_are_the_best_weighted_mean():
    pool = forest()
    outputs = np.column_stack([tree.predict_proba(X[HELD]).ravel() for tree in pool])
    best = clarabel_weights(outputs, np.eye(3)[y[HELD]].ravel(), 1.0, sum_to_t1=True)
    model = prefit(pool)
    assert_allclose(model.result_.weights, best, atol=1e-4)
    assert model.estimators_ == [pool[k] for k in model.support_]
    assert_allclose(
        model.predict_proba(X[HELD]).ravel(), outputs[:, model.support_] @ model.weights_
    )


@pytest.mark.parametrize("t1", [None, 0.8])
def test_out_of_bag_weights_follow_the_documented_method(t1, monkeypatch):
    monkeypatch.setattr("fastfp.ensemble.members._BLOCK_ENTRIES", 1)
    features, target = make_regression(700, 5, noise=20, random_state=0)
    pool = RandomForestRegressor(8, random_state=0).fit(features, target)
    outputs = np.column_stack([tree.predict(features) for tree in pool])
    unseen = np.column_stack([~np.isin(np.arange(700), bag) for bag in pool.estimators_samples_])
    rows = unseen.any(axis=1)
    outputs, unseen = outputs[rows], unseen[rows]
    mean = np.mean(outputs, axis=1, where=unseen, keepdims=True)
    share = unseen.mean(axis=0)
    hidden = np.sum((outputs - mean) ** 2, axis=0, where=unseen) * (1 - share) / share
    A = np.vstack([np.where(unseen, outputs, mean) - target.mean(), np.diag(np.sqrt(hidden))])
    b = np.r_[target[rows] - target.mean(), np.zeros(8)]

    model = SparseEnsembleRegressor(FrozenEstimator(pool), cv="oob", t1=t1).fit(features, target)
    assert_allclose(model.result_.weights, clarabel_weights(A, b, t1 or 1, None, not t1), atol=1e-4)
    assert model.n_rows_left_out_ == np.count_nonzero(~rows) > 0


def test_folds_blend_out_of_fold_predictions_and_ignore_an_offset():
    models = [Ridge(100), KNeighborsRegressor(), DecisionTreeRegressor(random_state=0)]
    outputs = np.column_stack([cross_val_predict(model, XR, yr, cv=5) for model in models])
    blend = SparseEnsembleRegressor(models, n_jobs=2).fit(XR, yr)
    assert_allclose(blend.result_.weights, clarabel_weights(outputs, yr, 1, None, True), atol=1e-5)
    assert not any(hasattr(model, "n_features_in_") for model in models)
    refitted = np.column_stack([model.fit(XR, yr).predict(XR) for model in models])
    assert_allclose(blend.predict(XR), refitted @ blend.result_.weights)
    near, far = (SparseEnsembleRegressor(models[:2]).fit(XR, yr + shift) for shift in (0, 1e9))
    assert_allclose(far.weights_, near.weights_, atol=1e-6)


def test_rows_that_folds_never_predict_are_left_out_and_counted():
    models, splitter = [Ridge(50), KNeighborsRegressor()], TimeSeriesSplit(3)
    blend = SparseEnsembleRegressor(models, cv=splitter).fit(XR, yr)
    outputs = np.vstack(
        [
            np.column_stack([m.fit(XR[train], yr[train]).predict(XR[test]) for m in models])
            for train, test in splitter.split(XR)
        ]
    )
    assert blend.n_rows_left_out_ == 50
    assert_allclose(
        blend.result_.weights, clarabel_weights(outputs, yr[50:], 1, None, True), atol=1e-5
    )
    grouped = SparseEnsembleRegressor(models, cv=GroupKFold(2)).fit(
        XR, yr, groups=np.arange(200) % 4
    )
    assert grouped.n_rows_left_out_ == 0


RARE = np.where(np.arange(400) == 0, 1, 2 * (y > 0))


@pytest.mark.parametrize(
    ("pool", "labels"),
    [
        (RandomForestClassifier(10), np.array(["no", "yes"])[y % 2]),
        (RandomForestClassifier(10), 10 * (y + 1)),
        (BaggingClassifier(KNeighborsClassifier(), max_samples=0.5), RARE),
        (BaggingClassifier(max_features=0.5), y),
        (BaggingClassifier(max_features=0.5, bootstrap_features=True), y),
        (BaggingClassifier(bootstrap_features=True), y),
        (BaggingClassifier(SVC()), 10 * (y + 1)),
    ],
)
def test_equal_weights_reproduce_the_ensemble(pool, labels):
    pool.set_params(random_state=0).fit(X[TRAIN], labels[TRAIN])

    def distance(model, features, _):
        assert_array_equal(model.classes_, pool.classes_)
        return np.abs(model.predict_proba(features) - pool.predict_proba(features)).max()

    model = SparseEnsembleClassifier(FrozenEstimator(pool), cv="oob")
    curve = PruningCurveDisplay.from_estimator(
        model, X[TRAIN], labels[TRAIN], X, labels, sizes=[1], scoring=distance, plot=False
    )
    assert curve.full_score < 1e-12 < curve.scores[0]


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
@pytest.mark.parametrize("labels", [y, y == 1])
def test_votes_probabilities_and_margins(method, labels):
    pool = BaggingClassifier(LogisticRegression(), 15, max_features=0.7, random_state=0)
    model = SparseEnsembleClassifier(pool, response_method=method).fit(X[TRAIN], labels[TRAIN])
    full = pool.fit(X[TRAIN], labels[TRAIN]).score(X[HELD], labels[HELD])
    assert model.score(X[HELD], labels[HELD]) > full - 0.06
    assert hasattr(model, "decision_function") == (method == "decision_function")
    assert hasattr(model, "predict_proba") == (method != "decision_function")


@pytest.mark.parametrize("solver", ["exact", "cyclic", "fixed_point"])
def test_t1_and_t2_are_in_the_papers_units(solver):
    labels = y == 1
    pool = forest(labels=labels)
    votes = np.column_stack([2 * tree.predict(X[HELD]) - 1 for tree in pool])
    problem = fastfp.Problem(votes, 2 * labels[HELD] - 1)
    t2 = np.mean(problem.diversity_range(0.5))
    model = prefit(pool, labels, t1=0.5, t2=t2, solver=solver)
    assert_allclose(model.result_.weights, problem.solve(0.5, t2).weights, atol=1e-10)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert (model.result_.n_iter > 0) == (solver != "exact")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"diversity": 1.0},
        {"solver": "closed_form", "solver_options": {"l1_penalty": 0.1}},
        {"solver": "cyclic", "solver_options": dict(fastfp.PAPER_SETTINGS), "diversity": 0.5},
    ],
)
def test_the_cap_is_hard(options):
    model = prefit(forest(), max_members=5, **options)
    assert len(model.estimators_) == len(model.weights_) == len(model.support_) == 5
    assert_array_equal(model.support_, model.result_.support)
    assert model.predict_proba(X).min() >= 0


@pytest.mark.parametrize("t1", [None, 1.0])
def test_members_that_score_the_other_class_are_refused(t1):
    labels = y == 1
    with pytest.raises(ValueError, match="times the error of a constant"):
        prefit(forest(labels=~labels), labels, t1=t1)


def test_duplicate_members_resolve_to_the_first():
    a, b = (
        FrozenEstimator(m.fit(X[TRAIN], y[TRAIN])) for m in (GaussianNB(), KNeighborsClassifier(1))
    )
    model = SparseEnsembleClassifier([a, a, b, b], cv="prefit").fit(X[HELD], y[HELD])
    assert_array_equal(model.support_, [0, 2])
    few = SparseEnsembleClassifier(FrozenEstimator(forest()), cv="prefit").fit(X[-5:], y[-5:])
    assert few.result_.status == "optimal"


def test_pruned_members_are_never_called():
    pool = forest()
    model = prefit(pool, max_members=3)
    before = model.predict_proba(X)
    for k in set(range(20)) - set(model.support_):
        pool[k].predict_proba = pool[k].predict = None
    assert_array_equal(model.predict_proba(X), before)


def test_a_member_that_gives_nan_is_named():
    pool = forest()
    pool[4].predict_proba = lambda rows: np.full((len(rows), 3), np.nan)
    with pytest.raises(ValueError, match=r"member 4 .* NaN"):
        prefit(pool)


def test_data_frames_give_no_warning_and_must_keep_their_order():
    frame = pd.DataFrame(X, columns=list("abcdefghi"))
    model = SparseEnsembleClassifier(FrozenEstimator(forest(features=frame)), cv="oob")
    with pytest.raises(ValueError, match="same order"):
        model.fit(frame[TRAIN].iloc[:, ::-1], y[TRAIN])
    model.fit(frame[TRAIN], pd.Series(y[TRAIN]))
    assert model.score(frame[HELD], y[HELD]) > 0.6
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])


def test_pipelines_get_tables_and_text_as_they_are():
    frame = pd.DataFrame({"size": X[:, 0], "kind": np.array(["a", "b", "c"])[y]})
    encode = make_column_transformer((OneHotEncoder(), ["kind"]))
    models = [("linear", make_pipeline(encode, LogisticRegression())), make_pipeline(encode, SVC())]
    assert SparseEnsembleClassifier(models).fit(frame, y, np.ones(400)).score(frame, y) == 1
    texts, labels = ["good film", "bad film"] * 10, ["up", "down"] * 10
    models = [make_pipeline(CountVectorizer(), m) for m in (MultinomialNB(), LogisticRegression())]
    assert SparseEnsembleClassifier(models).fit(texts, labels).predict(["good"]) == ["up"]


def test_sparse_input_and_missing_values():
    model = SparseEnsembleClassifier(FrozenEstimator(forest()), cv="oob")
    dense = model.fit(X[TRAIN], y[TRAIN]).predict_proba(X)
    model.fit(scipy.sparse.coo_matrix(X[TRAIN]), y[TRAIN])
    assert_allclose(model.predict_proba(scipy.sparse.csc_matrix(X)), dense)
    holes = np.where(X > 2, np.nan, X)
    model.set_params(estimator=FrozenEstimator(forest(features=holes))).fit(holes[TRAIN], y[TRAIN])
    assert model.score(holes[HELD], y[HELD]) > 0.6


def test_grid_search_refits_no_frozen_member():
    pool = forest()
    model = SparseEnsembleClassifier(FrozenEstimator(pool), cv="prefit")
    search = GridSearchCV(model, {"max_members": [1, 8]}, n_jobs=2, cv=3).fit(X[HELD], y[HELD])
    assert search.best_params_ == {"max_members": 8}
    assert all(tree in pool.estimators_ for tree in search.best_estimator_.estimators_)
    assert_array_equal(pool.predict_proba(X), forest().predict_proba(X))


def test_defaults_in_a_pipeline_and_one_seed_one_model(capsys):
    first, second = (
        make_pipeline(StandardScaler(), SparseEnsembleClassifier(random_state=1, **options))
        for options in ({}, {"n_jobs": 2, "verbose": 1})
    )
    assert_array_equal(*(m.fit(X[:90], RARE[:90]).predict_proba(X) for m in (first, second)))
    assert len(first[-1].result_.weights) == 100
    assert "Member outputs: 100%" in capsys.readouterr().err
    assert SparseEnsembleRegressor(random_state=0).fit(XR, yr).score(XR, yr) > 0.8


def test_a_compact_copy_pickles_small():
    pool = forest(100)
    model = SparseEnsembleClassifier(FrozenEstimator(pool), max_members=10, cv="oob")
    stored = pickle.dumps(model.fit(X[TRAIN], y[TRAIN]).compact())
    assert len(stored) < 0.2 * len(pickle.dumps(pool))
    assert X[0].tobytes() not in stored
    assert_array_equal(pickle.loads(stored).predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="compact copy"):
        pickle.loads(stored).fit(X, y)


@pytest.mark.parametrize("t1", [None, 0.9])
def test_sample_weights_repeat_and_drop_rows(t1):
    pool = BaggingRegressor(random_state=0).fit(XR[:100], yr[:100])
    model = SparseEnsembleRegressor(FrozenEstimator(pool), cv="prefit", diversity=0.3, t1=t1)
    counts = np.resize([2, 0, 1, 1], 100)
    weighted = model.fit(XR[100:], yr[100:], counts).predict(XR), model.result_.diversity
    model.fit(XR[100:].repeat(counts, axis=0), yr[100:].repeat(counts))
    assert_allclose(model.predict(XR), weighted[0], atol=1e-8)
    assert model.result_.diversity == pytest.approx(weighted[1])


def test_memory_does_not_grow_with_rows_members_and_classes():
    model = SparseEnsembleClassifier(FrozenEstimator(forest(50)), cv="prefit").fit(X, y)
    features, labels = np.tile(X, (250, 1)), np.tile(y, 250)
    tracemalloc.start()
    model.fit(features, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * 8 * len(labels) * 50 * 3


def test_extra_trees_use_folds():
    model = SparseEnsembleClassifier(ExtraTreesClassifier(12), max_members=6, random_state=0)
    assert model.fit(X[TRAIN], y[TRAIN]).score(X[HELD], y[HELD]) > 0.55
    assert model.n_rows_left_out_ == 0


WARM = BaggingClassifier(warm_start=True)


def frozen(model):
    return FrozenEstimator(model.fit(X[TRAIN], y[TRAIN]))


@pytest.mark.parametrize(
    ("make", "options", "rows", "message"),
    [
        (lambda: frozen(forest()), {}, TRAIN, 'cv="oob".*cv="prefit"'),
        (lambda: frozen(forest()), {"cv": 5}, TRAIN, "cannot be refitted"),
        (lambda: frozen(forest()), {"cv": "oob"}, HELD, "fitted on 250 rows, not 150"),
        (lambda: frozen(forest()), {"cv": "oob"}, slice(249, None, -1), "not the rows"),
        (lambda: frozen(BaggingClassifier(SVC())), {"cv": "oob"}, slice(150, None), "not the rows"),
        (lambda: frozen(ExtraTreesClassifier(3)), {"cv": "oob"}, TRAIN, "no out-of-bag rows"),
        (
            lambda: frozen(frozen(WARM).estimator.set_params(n_estimators=12)),
            {"cv": "oob"}, TRAIN, "warm start",
        ),
        (lambda: [GaussianNB()], {"cv": "oob"}, TRAIN, "no out-of-bag rows"),
        (lambda: [GaussianNB()], {"cv": "prefit"}, TRAIN, "needs a fitted GaussianNB"),
        (lambda: [GaussianNB()], {"cv": "bag"}, TRAIN, "cv must be"),
        (lambda: [SVC()], {"response_method": "predict_proba"}, TRAIN, "has no predict_proba"),
        (lambda: [Ridge()], {}, TRAIN, "must hold classifiers"),
        (lambda: [], {}, TRAIN, "empty list"),
        (AdaBoostClassifier, {}, TRAIN, "not AdaBoostClassifier"),
        (lambda: None, {"max_members": 0}, TRAIN, "max_members"),
        (lambda: None, {"diversity": 2}, TRAIN, "diversity"),
        (lambda: None, {"solver": "newton"}, TRAIN, "solver must be"),
        (lambda: [DecisionTreeClassifier()], {"t2": 1e9}, TRAIN, "infeasible"),
    ],
)  # fmt: skip
def test_what_would_be_in_sample_or_makes_no_sense_is_refused(make, options, rows, message):
    with pytest.raises((ValueError, TypeError), match=message):
        SparseEnsembleClassifier(make(), **options).fit(X[rows], y[rows])


def test_a_failed_fit_leaves_the_last_one_whole():
    model = SparseEnsembleClassifier([GaussianNB()]).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="negative"):
        model.fit(X[:, :3], y + 10, -np.ones(400))
    assert_array_equal(model.predict(X), before)


def test_labels_unknown_to_frozen_models_are_refused():
    with pytest.raises(ValueError, match="label 3"):
        prefit(forest(), y + 1)


@pytest.mark.parametrize("t1", [None, 0.8])
@pytest.mark.parametrize("labels", [y, y % 2])
def test_out_of_bag_classifiers_get_the_variance_correction(labels, t1):
    pool, k = forest(8, labels), len(set(labels))
    outputs = np.stack([tree.predict_proba(X[TRAIN]) for tree in pool], axis=-1)
    unseen = np.column_stack([~np.isin(np.arange(250), bag) for bag in pool.estimators_samples_])
    rows = unseen.any(axis=1)
    outputs, unseen, targets = outputs[rows], unseen[rows, None], np.eye(k)[labels[TRAIN]][rows]
    mean, share = np.mean(outputs, axis=2, where=unseen, keepdims=True), unseen.mean(axis=(0, 1))
    hidden = np.sum((outputs - mean) ** 2, axis=(0, 1), where=unseen) * (1 - share) / share
    A, b = np.where(unseen, outputs, mean).reshape(-1, 8) - 1 / k, targets.ravel() - 1 / k

    def best(variance):
        rows = np.vstack([A, np.diag(np.sqrt(variance))])
        return clarabel_weights(rows, np.r_[b, np.zeros(8)], t1 or 1, None, not t1)

    model = SparseEnsembleClassifier(FrozenEstimator(pool), cv="oob", t1=t1)
    assert_allclose(model.fit(X[TRAIN], labels[TRAIN]).result_.weights, best(hidden), atol=1e-4)
    assert np.abs(best(hidden) - best(0 * hidden)).max() > 1e-2


@pytest.mark.parametrize("labels", [y, y % 2])
def test_the_decision_function_is_the_weighted_mean_of_the_margins(labels):
    models = [RidgeClassifier(alpha).fit(X[TRAIN], labels[TRAIN]) for alpha in (100, 1)]
    frozen = list(map(FrozenEstimator, models))
    model = SparseEnsembleClassifier(frozen, cv="prefit", response_method="decision_function")
    w = model.fit(X[HELD], labels[HELD]).result_.weights
    expected = np.stack([m.decision_function(X) for m in models], axis=-1) @ w / w.sum()
    if expected.ndim == 2:
        expected -= expected.mean(axis=1, keepdims=True)
    assert_allclose(model.decision_function(X), expected, atol=1e-12)


def test_what_every_member_predicts_as_zero_stays_zero():
    pool = forest()
    model = prefit(pool)
    never = sum(tree.predict_proba(X) for tree in model.estimators_) == 0
    assert never.any()
    assert not model.predict_proba(X)[never].any()
    amounts = np.maximum(yr, 0)
    model = SparseEnsembleRegressor(RandomForestRegressor(20), random_state=0).fit(XR, amounts)
    never = sum(tree.predict(XR) for tree in model.estimators_) == 0
    assert never.any()
    assert not model.predict(XR)[never].any()


def test_unused_weight_goes_to_the_mean_of_y():
    pool = FrozenEstimator(Ridge().fit(XR, yr + 500))
    model = SparseEnsembleRegressor([pool], cv="prefit", t1=0.25).fit(XR, yr + 500)
    assert_allclose(model.predict(XR), 0.25 * pool.predict(XR) + 0.75 * np.mean(yr + 500))


@pytest.mark.parametrize("labels", [y, y % 2, None])
def test_blend_fit_on_the_same_outputs_gives_the_same_weights(labels):
    weights, options = np.arange(400) % 3 + 1, {"max_members": 4, "diversity": 0.2}
    if labels is None:
        labels, kind, method = X[:, 0] ** 2, SparseEnsembleRegressor, "predict"
        pool = RandomForestRegressor(9, random_state=0).fit(X[TRAIN], labels[TRAIN])
    else:
        pool, kind, method = forest(9, labels), SparseEnsembleClassifier, "predict_proba"
    model = kind(FrozenEstimator(pool), cv="prefit", **options)
    model.fit(X[HELD], labels[HELD], weights[HELD])
    outputs = np.stack([getattr(tree, method)(X[HELD]) for tree in pool], axis=-1)
    blend = fastfp.Blend.fit(outputs, labels[HELD], sample_weight=weights[HELD], cv=None, **options)
    assert blend.weights == dict(zip(map(str, model.support_), model.weights_, strict=True))


def test_a_compact_copy_cannot_be_drawn_and_says_why():
    def metric(y, prediction):
        return np.abs(y - prediction).mean()

    pool = RandomForestRegressor(20, random_state=0)
    compact = SparseEnsembleRegressor(pool, metric=metric).fit(XR, yr).compact()
    with pytest.raises(ValueError, match="compact copy"):
        PruningCurveDisplay.from_estimator(compact, XR, yr, XR, yr, plot=False)
