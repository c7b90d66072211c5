"""The steps of compression, against scikit-learn, linear algebra and brute force."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from fastfp.kernels import trees as kernels
from fastfp.trees.folding import fold_probabilities
from fastfp.trees.routing import leaves_of, splits_of
from fastfp.trees.synthetic import SyntheticRows

seeds = st.integers(0, 10_000)


def grown(seed, leaves):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 3))
    X[rng.random(X.shape) < 0.1] = np.nan
    model = DecisionTreeRegressor(max_leaf_nodes=leaves, random_state=0).fit(X, rng.random(60))
    return model, splits_of(model.tree_, np.arange(3)), rng


@given(seeds, st.none() | st.integers(2, 20), st.integers(1, 50))
def test_rows_reach_scikit_learns_leaves_even_on_a_threshold(seed, leaves, rows):
    model, splits, rng = grown(seed, leaves)
    edges = model.tree_.threshold[np.isfinite(model.tree_.threshold)].astype(np.float32)
    X = rng.choice(np.r_[edges, np.nextafter(edges, 9), np.float32("nan")], (rows, 3))
    assert_array_equal(leaves_of(splits, X), model.apply(X))


@given(seeds)
def test_smoothing_solves_the_ridge_problem(seed):
    _, splits, rng = grown(seed, 12)
    children, n = splits.children, len(splits.children)
    mass = rng.integers(0, 30, n) * (children[:, 0] == 0)
    mass[-1] += 1
    sums = mass[:, None] * rng.normal(size=(n, 2))
    edges = np.array([np.eye(n)[c] - np.eye(n)[p] for p in range(n) for c in children[p] if c])
    found = sums.astype(np.float32)
    kernels.smooth(children, mass.astype(np.float32), found, 3.0)
    assert_allclose(found, np.linalg.solve(np.diag(mass) + 3 * edges.T @ edges, sums), atol=1e-5)


@given(st.lists(st.floats(-16, 16, width=32), min_size=2, max_size=9))
def test_projection_gives_the_nearest_probabilities(values):
    v = np.array([values], np.float32)
    cut = optimize.brentq(lambda t: np.maximum(np.array(values) - t, 0).sum() - 1, -18, 18)
    kernels.project_leaves(np.zeros((1, 2), np.uint32), v)
    assert_allclose(v[0], np.maximum(np.array(values) - cut, 0), atol=1e-5)


@given(seeds, st.floats(0, 1))
def test_the_kept_splits_are_the_best_subtree(seed, price):
    _, splits, rng = grown(seed, 8)
    children, n = splits.children, len(splits.children)
    inner, gains, kept = np.flatnonzero(children[:, 0]), rng.random(n), np.empty(n, bool)
    parent = {child: p for p in inner for child in children[p]} | {0: 0}
    subsets = (set(s) for k in range(8) for s in itertools.combinations(inner, k))
    best = max(sum(gains[k] - price for k in s) for s in subsets if {parent[k] for k in s} <= s)
    assert kernels.keep_splits(children, gains, price, np.empty(n), kept) == kept.sum()
    assert (gains[kept] - price).sum() == pytest.approx(best, abs=1e-12)


@given(seeds, st.integers(1, 300))
def test_folded_probabilities_never_leave_their_range(seed, count):
    rng = np.random.default_rng(seed)
    weights, values = rng.random(count), np.zeros((count, 4, 3))
    values[:, :3] = np.eye(3)
    values[:, 3, 1:] = rng.dirichlet([1, 1], count)
    folded = np.array(fold_probabilities(list(values), weights))
    mean = sum(folded) / count
    assert_allclose(mean, np.average(values, axis=0, weights=weights), atol=1e-11)
    assert 0 <= mean.min() <= mean.max() <= 1
    assert_array_equal(folded.sum(axis=2), 1)
    assert folded[:, :, 1:].min() >= 0


def test_synthetic_rows_respect_each_kind_of_column():
    rng = np.random.default_rng(0)
    one_hot = np.eye(4)[rng.integers(4, size=200)]
    flags, counts = rng.choice([-1, 1], 200), 10 * rng.poisson(3, 200)
    amounts = np.where(rng.random(200) < 0.2, np.nan, rng.normal(size=200))
    X = np.column_stack([one_hot, one_hot[::-1], flags, counts, amounts]).astype(np.float32)
    forest = RandomForestRegressor(4, random_state=0).fit(X, rng.random(200))
    rows = SyntheticRows(X, np.arange(11), rng)
    assert_array_equal(rows.block(slice(None)), X)
    rows.extend(5000, [splits_of(tree.tree_, np.arange(11)) for tree in forest])
    made = np.vstack([rows.block(span) for span in rows.spans()])
    assert len(made) == 5200
    assert len(np.unique(np.nan_to_num(made), axis=0)) > 2000
    assert_array_equal(made[:, :8].reshape(-1, 4).sum(axis=1), 1)
    for new, real in zip(made.T, X.T, strict=True):
        assert_array_equal(np.unique(new), np.unique(real))
    assert np.isnan(made[:, -1]).mean() == pytest.approx(0.2, abs=0.07)


@pytest.mark.parametrize("repeated", [0, 60])
def test_synthetic_rows_repeat_real_ones_as_often_as_those_repeat(repeated):
    rng = np.random.default_rng(0)
    X = np.resize(rng.normal(size=(400 - repeated, 20)), (400, 20)).astype(np.float32)
    tree = DecisionTreeRegressor(random_state=0).fit(X, X[:, 0]).tree_
    rows = SyntheticRows(X, np.arange(20), rng)
    rows.extend(4000, [splits_of(tree, np.arange(20))])
    real = {row.tobytes() for row in X}
    copies = sum(row.tobytes() in real for row in rows.block(slice(None))) - 400
    assert copies / 4000 == pytest.approx(2 * repeated / 400, abs=0.03)


PLAIN = """
import numpy as np, fastfp.trees.compress as module
from sklearn.ensemble import RandomForestClassifier
module.Probabilities.least_synthetic_rows = 0
X = np.random.default_rng(0).normal(size=(43, 3))
X[::7, 2] = np.nan
forest = RandomForestClassifier(5, random_state=0).fit(X, np.digitize(X[:, 0], [-0.5, 0.5]))
small = module.compress_forest(forest, X, 2, max_nodes=12, random_state=0)
print(np.mean(small.predict(X) == forest.predict(X)))
"""


def test_the_kernels_also_run_as_plain_python():
    command, plain = [sys.executable, "-W", "error", "-c", PLAIN], {"NUMBA_DISABLE_JIT": "1"}
    assert float(subprocess.check_output(command, env=os.environ | plain)) > 0.9
