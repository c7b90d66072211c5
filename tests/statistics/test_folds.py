"""The default folds, and the sums of their statistics, against scikit-learn and plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

import fastfp
from fastfp.common import resources
from fastfp.statistics import folds
from fastfp.statistics.by_folds import Parts, reduce_parts
from fastfp.statistics.weighted import WeightedRows

from ..support import outputs


@pytest.mark.filterwarnings("ignore:The least populated class")
@given(st.lists(st.integers(0, 3), min_size=20, max_size=90), st.integers(2, 5), st.integers(1, 99))
def test_runs_are_scikit_learns_folds_in_blocks_of_any_size(labels, count, size):
    classes = np.array([0, 1, 2, 3, *labels])  # It orders the classes as they first occur.
    for splitter, counts in (KFold, [len(classes)]), (StratifiedKFold, np.bincount(classes)):
        runs, blocks = folds.Runs(counts, count), np.split(classes, range(size, len(classes), size))
        found = np.concatenate([runs.take(len(b), b if len(counts) > 1 else None) for b in blocks])
        for k, (_, test) in enumerate(splitter(count).split(classes, classes)):
            assert_array_equal(np.flatnonzero(found == k), test)


def test_a_fold_of_several_chunks_is_read_whole():
    X, y = outputs(9000, 130)
    sums = reduce_parts(WeightedRows(X, y, None), Parts.of(parts := np.arange(9000) % 2, None))
    for k in range(2):
        Z = np.c_[X, y][parts == k]
        assert_allclose(sums[k].gram, Z.T @ Z, atol=1e-8)
        assert sums[k].rows == 4500


@pytest.mark.parametrize(
    "cv", [256, KFold(256, shuffle=True, random_state=0), TimeSeriesSplit(255)]
)
def test_many_folds_take_few_additions(cv, monkeypatch):
    X, y = outputs(512, 3)
    parts, splits = folds.partition(cv, y)
    sums = dict(enumerate(reduce_parts(WeightedRows(X, y, None), Parts.of(parts, None))))
    joins, join = [], folds.join
    monkeypatch.setattr(folds, "join", lambda a, b: joins.append(None) or join(a, b))
    expected = (KFold(cv) if isinstance(cv, int) else cv).split(X)
    for (*found, _), rows in zip(folds.train_and_test(sums, splits), expected, strict=True):
        for stats, Z in zip(found, (np.c_[X, y][side] for side in rows), strict=True):
            assert_allclose(stats.gram, Z.T @ Z, atol=1e-10)
    assert len(joins) <= 256 * 8


def test_folds_that_do_not_fit_in_memory_are_refused(monkeypatch):
    monkeypatch.setattr(resources, "_fits", lambda size: size < 300_000_000)
    X, y = outputs(400, 1000)
    for call in (
        lambda: fastfp.tune(X, y, t1=1, cv=100),
        lambda: fastfp.Blend.fit(2 * X, y + X[:, 0], cv=100),
    ):
        with pytest.raises(ValueError, match=r"folds of 1000 members.*use fewer folds"):
            call()
