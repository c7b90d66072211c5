"""The short way gives what the route gives, and leaves everything unusual to it."""

import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastfp
from fastfp.solvers import short

from ..support import active_t2, outputs

FORMS = [np.asarray, np.sign, np.asfortranarray, np.float32, lambda X: X.repeat(2, axis=1)[:, ::2]]


@given(
    st.integers(40, 120), st.integers(2, 30), st.sampled_from(FORMS), st.booleans(), st.booleans()
)
def test_it_gives_the_bits_of_the_route(rows, members, form, constrained, iterate):
    X, y = outputs(rows, members)
    X = form(X)
    t2 = active_t2(X, y, 0.9) if constrained else None
    solver = fastfp.solve_incremental if iterate else fastfp.solve
    found, expected = short.solve(X, y, 0.9, t2, False, iterate), solver(X, y.tolist(), 0.9, t2)
    for field in dataclasses.fields(expected):
        assert_array_equal(getattr(found, field.name), getattr(expected, field.name))
    assert not found.weights.flags.writeable
    assert repr(pickle.loads(pickle.dumps(found))) == repr(expected)


def test_a_result_is_not_overwritten_by_the_next_call():
    first = fastfp.solve_incremental(*outputs(seed=0), 1)
    kept = first.weights.copy(), first.raw_weights.copy()
    fastfp.solve_incremental(*outputs(seed=5), 1)
    assert_array_equal((first.weights, first.raw_weights), kept)


@pytest.mark.parametrize("solver", [fastfp.solve, fastfp.solve_incremental])
def test_every_check_is_kept(solver):
    X, y = outputs()
    solver(X, y, 1)
    for arguments, message in [
        ((np.where(X[7, 2] == X, np.nan, X), y, 1), "NaN at row 7, member 2"),
        ((X, y[1:], 1), "199 entries"),
        ((X, y, True), "real number"),
        ((X, y, np.nan), "positive"),
        ((X, y, 1, -np.inf), "finite"),
        ((X, y, 1, 1e9), "infeasible"),
        ((np.sign(X), (y > 0) * 1.0, 1), "0/1 labels"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            solver(*arguments)
