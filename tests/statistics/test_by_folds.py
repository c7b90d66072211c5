"""The one read that gives each fold's statistics of errors, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastfp.statistics.by_folds import errors_by_fold

ANY = (-np.inf, np.inf)


def unaligned(vector):
    return np.frombuffer(b"\0" + vector.tobytes(), vector.dtype, offset=1)


FORMS = {
    "by members": np.ascontiguousarray,
    "by rows": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "vectors": lambda X: [x.copy() for x in X[::-1]][::-1],
    "strided vectors": lambda X: list(np.asfortranarray(X)),
    "unaligned vectors": lambda X: list(map(unaligned, X)),
    "mixed vectors": lambda X: [X[0].astype(">f8"), *X[1:]],
}


def reduce(columns, targets, parts, weights=None, limits=ANY):
    order, counts = np.argsort(parts, kind="stable"), np.unique(parts, return_counts=True)[1]
    return errors_by_fold(columns, targets, 0.5, weights, order, counts, limits)


@given(
    st.integers(1, 700),
    st.integers(1, 14),
    st.integers(1, 6),
    st.sampled_from(["f8", "f4", "i1", "i8", "u1", "?"]),
    st.booleans(),
    st.integers(0, 10**6),
)
def test_every_form_gives_the_same_bits_and_numpys_value(rows, n, folds, dtype, weighted, seed):
    rng = np.random.default_rng(seed)
    X, targets = (3 * rng.random((n, rows))).astype(dtype), rng.normal(size=rows)
    parts = rng.choice(folds, rows, p=rng.dirichlet(np.ones(folds)))
    weights = rng.lognormal(size=rows) if weighted else None
    first, *others = (reduce(form(X), targets, parts, weights) for form in FORMS.values())
    for i, (part, stats) in enumerate(zip(np.unique(parts), first, strict=True)):
        own = parts == part
        E = np.vstack([X - targets, targets - 0.5])[:, own]
        expected = (E * weights[own] if weighted else E) @ E.T
        assert_allclose(stats.gram, expected, 0, 1e-13 * expected.max())
        assert stats.rows == own.sum()
        for other in others:
            assert_array_equal(other[i].gram, stats.gram)


def test_identical_members_have_identical_products():
    rng = np.random.default_rng(0)
    copies = rng.integers(0, 3, 20)
    X, targets = rng.random((3, 999))[copies], rng.random(999)
    for stats in reduce(X, targets, np.arange(999) % 3, rng.random(999)):
        first = [copies.tolist().index(k) for k in copies]
        assert_array_equal(stats.gram[:-1, :-1], stats.gram[np.ix_(first, first)])


@pytest.mark.parametrize("value", [-0.01, 1.01, np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("weight", [0.0, 1.0])
def test_a_faulty_entry_is_noticed_wherever_it_is(value, weight):
    rng = np.random.default_rng(0)
    X, targets, parts = rng.random((4, 251)), rng.random(251), np.arange(251) % 2
    limits = (0, 1) if np.isfinite(value) else ANY
    assert reduce(X, targets, parts, limits=limits) is not None
    for member, row in np.ndindex(X.shape):
        faulty, weights = X.copy(), np.ones(251)
        faulty[member, row], weights[row] = value, weight
        assert reduce(faulty, targets, parts, weights, limits) is None


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_extreme_scales_are_left_to_the_guards(scale):
    X = scale * np.random.default_rng(0).random((3, 20))
    assert reduce(X[1:], X[0], np.zeros(20, int)) is None


def test_a_short_member_is_refused():
    with pytest.raises(ValueError, match="every member must have 9 predictions"):
        reduce([np.ones(9), np.ones(8)], np.zeros(9), np.zeros(9, int))
