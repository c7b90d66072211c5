"""`compress_forest`, as a user calls it."""

import copy
import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import (
    AdaBoostRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.frozen import FrozenEstimator
from threadpoolctl import ThreadpoolController

from fastfp import SparseEnsembleRegressor, compress_forest
from fastfp.trees import compress

from .support import count_nodes, outputs

FEATURES, AMOUNTS = make_friedman1(1300, 6, noise=1, random_state=0)
X, NEW, y = FEATURES[:300], FEATURES[300:], AMOUNTS[:300]
CLASSES = np.digitize(y, [12, 16])


@pytest.fixture(autouse=True)
def _fewer_synthetic_rows(monkeypatch):
    for scale in "Probabilities", "Amounts":
        monkeypatch.setattr(f"fastfp.trees.scale.{scale}.least_synthetic_rows", 8000)


@pytest.fixture(scope="module")
def forest():
    return RandomForestRegressor(24, random_state=0, oob_score=True).fit(X, y)


def compressed(forest, rows=X, trees=4, **options):
    return compress_forest(forest, rows, trees, random_state=0, **options)


def distance(small, forest, rows=NEW):
    return np.mean((outputs(small, rows) - outputs(forest, rows)) ** 2)


def distance_of_any(forest, trees, rows=NEW):
    parts = [copy.copy(forest) for _ in range(len(forest) // trees)]
    for k, part in enumerate(parts):
        part.estimators_ = forest.estimators_[k * trees : (k + 1) * trees]
    return np.mean([distance(part, forest, rows) for part in parts])


@pytest.mark.parametrize(
    ("kind", "target"),
    [
        (RandomForestClassifier, np.where(y > 14, "high", "low")),
        (ExtraTreesClassifier, CLASSES),
        (RandomForestRegressor, 1e9 + y),
        (ExtraTreesRegressor, 1e40 * np.column_stack([y, X[:, 0]])),
    ],
)
def test_it_is_far_nearer_to_the_forest_than_any_trees_are(kind, target):
    forest = kind(48, random_state=0).fit(X, target)
    before = pickle.dumps(forest)
    small = compressed(forest, trees=8)
    assert pickle.dumps(forest) == before
    assert type(small) is kind
    assert len(small.estimators_) == small.n_estimators == 8
    assert distance(small, forest) < 0.6 * distance_of_any(forest, 8)
    assert small.feature_importances_.sum() == pytest.approx(1)
    originals = {tree.tree_.threshold.tobytes() for tree in forest}
    assert len(originals & {tree.tree_.threshold.tobytes() for tree in small}) == 8


@settings(max_examples=25)
@given(st.integers(1, 5), st.integers(1, 8), st.none() | st.integers(1, 400), st.integers(2, 90))
def test_limits_hold_and_every_node_is_a_probability_vector(n_classes, trees, nodes, rows):
    forest = RandomForestClassifier(6, random_state=rows)
    forest.fit(X[:rows], np.argsort(np.argsort(y[:rows])) * n_classes // rows)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X has few rows")  # As half of so few rows can.
        small = compressed(forest, X[: rows // 2], trees, max_nodes=nodes)
    assert 1 <= len(small) <= trees
    assert count_nodes(small) <= (nodes or np.inf)
    assert_array_equal(small.classes_, forest.classes_)
    for member in small:
        tree = member.tree_
        assert tree.value.min() >= 0
        assert_allclose(tree.value.sum(axis=2), 1)
        assert tree.max_depth == tree.compute_node_depths().max() - 1
        assert tree.node_count == 2 * tree.n_leaves - 1
        mass, splits = tree.weighted_n_node_samples[:, None] * tree.value[:, 0], tree.feature >= 0
        below = mass[tree.children_left[splits]] + mass[tree.children_right[splits]]
        assert_allclose(mass[splits], below, atol=1e-9)


def test_a_node_budget_is_used_well(forest):
    errors = []
    for nodes in 15, 100, 600:
        small = compressed(forest, trees=8, max_nodes=nodes)
        assert 0.9 * nodes - 2 <= count_nodes(small) <= nodes
        errors.append(distance(small, forest))
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < distance_of_any(forest, 8)  # Which have five times the nodes.
    assert len(compressed(forest, trees=16, max_nodes=48)) < 16


def test_a_forest_within_the_limits_is_copied(forest):
    small = compressed(forest, trees=24)
    assert_array_equal(small.predict(NEW), forest.predict(NEW))
    assert not np.shares_memory(small[0].tree_.value, forest[0].tree_.value)


def test_one_seed_gives_one_forest_on_any_threads_and_verbose_shows_progress(forest, capsys):
    first = compressed(forest).predict(NEW)
    assert capsys.readouterr().err == ""
    assert_array_equal(compressed(FrozenEstimator(forest), n_jobs=2, verbose=1).predict(NEW), first)
    assert "Choosing trees: 100%" in capsys.readouterr().err
    assert (compress_forest(forest, X, 4, random_state=1).predict(NEW) != first).any()


def test_data_frames_keep_their_names():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    forest = RandomForestRegressor(8, random_state=0).fit(frame, y)
    assert compressed(forest, frame).score(frame, y) > 0.8
    with pytest.raises(ValueError, match="same order"):
        compressed(forest, frame.iloc[:, ::-1])


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_rows_give_what_dense_ones_do(form):
    rows = np.where(X > 0.5, X - 0.7, 0)
    forest = ExtraTreesRegressor(8, random_state=0).fit(rows, y)
    assert_array_equal(
        compressed(forest, form(rows)).predict(rows), compressed(forest, rows).predict(rows)
    )


def test_missing_values():
    holes = np.where(FEATURES < 0.2, np.nan, FEATURES)
    holes[:, 5] = np.nan
    forest = RandomForestRegressor(32, random_state=0).fit(holes[:300], y)
    small = compressed(forest, holes[:300], 8)
    assert distance(small, forest, holes[300:]) < 0.6 * distance_of_any(forest, 8, holes[300:])


def test_counts_stay_in_range():
    counts = np.maximum(y - 15, 0).round()
    predicted = compressed(RandomForestRegressor(16, random_state=0).fit(X, counts)).predict(NEW)
    assert 0 <= predicted.min() <= predicted.max() <= counts.max()
    constant = RandomForestRegressor(8, random_state=0).fit(X, np.full(300, 7.0))
    assert_array_equal(compressed(constant, max_nodes=2).predict(NEW), 7)


def test_leaves_that_no_row_reaches_keep_their_values(forest):
    low, beyond = X[X[:, 3] < 0.5], NEW[NEW[:, 3] > 0.6]
    with pytest.warns(UserWarning, match="few rows or none like"):
        small = compressed(forest, low, 8)
    assert distance(small, forest, beyond) < 1.5 * distance_of_any(forest, 8, beyond)
    originals = {tree.tree_.threshold.tobytes(): tree for tree in forest}
    with pytest.warns(UserWarning, match=r"too few rows \(1\)"):
        small = compressed(forest, X[:1])
    for tree in small:
        elsewhere = NEW[tree.apply(NEW) != tree.apply(X[:1])]
        original = originals[tree.tree_.threshold.tobytes()]
        assert_allclose(tree.predict(elsewhere), original.predict(elsewhere), atol=1e-5)


def test_rows_that_lack_a_class_draw_a_warning_with_its_share():
    labels = X[:, 0] > np.quantile(X[:, 0], 0.7)
    forest = RandomForestClassifier(8, max_features=None, bootstrap=False).fit(X, labels)
    with pytest.warns(UserWarning, match="few rows or none like 30% of those"):
        compressed(forest, X[~labels])


def test_training_rows_and_random_samples_draw_no_warning(forest):
    for rows in X[:100], NEW[:100], NEW:
        assert distance(compressed(forest, rows), forest) < distance_of_any(forest, 4)
    rare = y > np.quantile(y, 0.95)
    balanced = RandomForestClassifier(8, class_weight="balanced", max_samples=0.2, random_state=0)
    small = compressed(balanced.fit(X, rare))
    assert distance(small, balanced) < distance_of_any(balanced, 4)


@pytest.mark.parametrize("extreme", [1e3, 1e5, 1e7])
def test_an_outlier_does_not_spoil_ordinary_rows(extreme):
    forest = RandomForestRegressor(24, random_state=0).fit(X, np.r_[extreme, y[1:]])
    small, full = compress_forest(forest, X, 6, random_state=0), forest.predict(NEW)
    any_six = np.mean([tree.predict(NEW) for tree in forest[:6]], axis=0)
    assert np.median(abs(small.predict(NEW) - full)) < 2 * np.median(abs(any_six - full))


def test_an_outlier_that_would_spoil_cut_trees_is_refused():
    forest = RandomForestRegressor(24, random_state=0).fit(X, np.r_[1e7, y[1:]])
    with pytest.raises(ValueError, match=r"predictions are extreme.*log-transformed y"):
        compress_forest(forest, X, 6, max_nodes=500, random_state=0)


def test_the_result_claims_no_out_of_bag_rows(forest):
    small = compressed(forest)
    assert not hasattr(small, "oob_score_")
    with pytest.raises(ValueError, match="does not record which rows"):
        SparseEnsembleRegressor(FrozenEstimator(small), cv="oob").fit(X, y)
    assert small.fit(X, y).score(X, y) > 0.8


def peak_bytes(forest, rows):
    tracemalloc.start()
    compressed(forest, rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.filterwarnings("ignore:X has few rows")
def test_memory_grows_with_the_rows_and_sparse_rows_stay_sparse(forest):
    rows = make_classification(16_000, 6, random_state=0)[0]
    compressed(forest)
    assert peak_bytes(forest, rows) < 4.2 * peak_bytes(forest, rows[:4000])
    cells = np.random.default_rng(0).integers([2000, 20_000], size=(8000, 2)).T
    wide = sparse.csr_matrix((np.ones(8000), tuple(cells)), (2000, 20_000))
    forest = RandomForestClassifier(6, max_depth=10, random_state=0).fit(wide, np.arange(2000) % 2)
    assert peak_bytes(forest, wide) < 0.1 * 4 * 2000 * 20_000


class Median(RandomForestRegressor):
    def predict(self, X):
        return np.median([tree.predict(X) for tree in self], axis=0)


@pytest.mark.parametrize(
    ("make", "rows", "options", "message"),
    [
        (lambda: AdaBoostRegressor(n_estimators=2).fit(X, y), X, {}, "not AdaBoost"),
        (RandomForestRegressor, X, {}, "not fitted"),
        (lambda: Median(2).fit(X, y), X, {}, "predicts in its own way"),
        (lambda: RandomForestRegressor(2, monotonic_cst=[1] * 6).fit(X, y), X, {}, "monotonic"),
        (lambda: RandomForestClassifier(2).fit(X, X[:, :2] > 0.5), X, {}, "several targets"),
        (None, X[:, :5], {}, "5 features"),
        (None, X[:0], {}, "0 sample"),
        (None, X + np.inf, {}, "infinity"),
        (None, X, {"trees": 0}, "max_trees"),
        (None, X, {"trees": y}, "takes no labels"),
        (None, X, {"max_nodes": 0}, "max_nodes"),
        (None, X, {"max_nodes": 0.5}, "max_nodes"),
    ],
)
def test_bad_input_is_refused(forest, make, rows, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compressed(make() if make else forest, rows, **options)


def test_overlapping_calls_never_touch_the_processs_blas_threads(monkeypatch):
    forest = RandomForestRegressor(6, max_depth=3, random_state=0).fit(X, y)
    seen, leaves_of = set(), compress.leaves_of

    def spy(*args):
        seen.update(library["num_threads"] for library in blas.info())
        return leaves_of(*args)

    monkeypatch.setattr(compress, "leaves_of", spy)
    with (blas := ThreadpoolController().select(user_api="blas")).limit(limits=2):
        before = {library["num_threads"] for library in blas.info()}
        compress_forest(forest, X, 2, n_jobs=2)
    assert seen == before
