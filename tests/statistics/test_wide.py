"""Reading a wide pool, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastfp.statistics.sampling import sample
from fastfp.statistics.weighted import WeightedRows
from fastfp.statistics.wide import WidePool

from ..support import outputs
from .test_gram import LAYOUTS, expected


@pytest.mark.parametrize("dtype", ["f8", "f4", "i1", "?", "i4", "f2"])
@given(
    rows=st.one_of(st.integers(1, 70), st.sampled_from([400, 1025, 2050])),
    members=st.one_of(st.integers(1, 40), st.just(400)),
    layout=st.sampled_from(list(LAYOUTS)),
    weighted=st.booleans(),
    seed=st.integers(0, 999),
)
def test_moments_and_growing_statistics(dtype, rows, members, layout, weighted, seed):
    rng, (X, y) = np.random.default_rng(seed), outputs(rows, members)
    X = LAYOUTS[layout]((X * 4).astype(int).astype(dtype))
    s = rng.random(rows) if weighted else None
    chosen = rng.permutation(members)[: rng.integers(1, members + 1)]
    w = rng.random(len(chosen)) * (rng.random(len(chosen)) < 0.7)
    gram, pool = expected(X, y, s if weighted else 1), WidePool(WeightedRows(X, y, s))
    moments = gram.diagonal()[:-1], gram[-1, :-1], w @ gram[chosen, :-1]
    assert_allclose(pool.moments(chosen, w), moments, 1e-12, 1e-9)
    known, kept = pool.statistics(chosen[: rng.integers(1, len(chosen) + 1)]), [*chosen, -1]
    assert_allclose(pool.statistics(chosen, known).gram, gram[np.ix_(kept, kept)], 1e-12, 1e-9)


@pytest.mark.parametrize("order", "CF")
def test_every_stretch_of_a_sample_is_spread_over_the_rows(order):
    y = np.arange(20_000.0)
    X, targets, weights = sample(WeightedRows(np.array([y, y]).T.copy(order), y, y), 1000)
    assert np.array_equal(X[:, 1], targets)
    assert np.array_equal(weights, targets)
    for count in (256, 900):
        assert np.histogram(targets[:count], 4, (0, 20_000))[0].min() > count / 8


def test_two_members_that_lie_a_group_apart_are_not_adjacent():
    X, y = outputs(7, 2)
    gram, pool = expected(X, y, 1), WidePool(WeightedRows(np.asfortranarray(X), y, None))
    moments = gram.diagonal()[:-1], gram[-1, :-1], gram[0, :-1]
    assert_allclose(pool.moments(np.array([0]), np.ones(1)), moments)
