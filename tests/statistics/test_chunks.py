"""Where the rows are cut makes no difference, to `from_chunks`, to `a + b` or to Dask."""

from itertools import islice

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastfp
from fastfp import Problem

from ..support import votes

ROWS = 400
LEVELS = {
    "trend": np.geomspace(1e2, 1e8, ROWS),
    "offset": np.full(ROWS, 1e6),
    "huge offset": np.full(ROWS, 1e11),
    "jump": np.repeat([0.0, 1e7], ROWS // 2),
    "swing": 1e7 * np.sin(np.arange(ROWS) / 30),
    "plain": np.zeros(ROWS),
}


def routes(X, y, cuts):
    edges = [0, *sorted(set(cuts)), len(y)]
    chunks = list(zip(np.split(X, edges[1:-1]), np.split(y, edges[1:-1]), strict=True))
    yield Problem.from_chunks(chunks)
    yield Problem(da.from_array(X, (tuple(np.diff(edges).tolist()), -1)), y)
    yield sum(Problem(*chunk) for chunk in chunks)


@given(
    st.sampled_from(list(LEVELS)),
    st.lists(st.integers(1, ROWS - 1), max_size=6) | st.sampled_from([[ROWS - 1], range(1, 40)]),
    st.sampled_from([1.0, 1e-170]),
    st.booleans(),
)
def test_any_cuts_give_the_weights_that_memory_gives(level, cuts, scale, sum_to_t1):
    rng = np.random.default_rng(len(cuts))
    y = LEVELS[level] + rng.normal(size=ROWS)
    X, y = scale * (y[:, None] + rng.normal(size=(ROWS, 4)) * [1, 1, 2, 3]), scale * y
    expected = fastfp.solve(X, y, 1, sum_to_t1=sum_to_t1)
    for problem in routes(X, y, cuts):
        found = problem.solve(1, sum_to_t1=sum_to_t1)
        assert found.status == expected.status == "optimal"
        assert_allclose(found.weights, expected.weights, atol=1e-7)


def test_one_row_at_a_time():
    rng = np.random.default_rng(0)
    y = 1e9 + rng.normal(size=50)
    X = y[:, None] + rng.normal(size=(50, 3))
    for problem in routes(X, y, range(1, 50)):
        assert_allclose(problem.solve(1).weights, fastfp.solve(X, y, 1).weights, atol=1e-7)


def test_the_coding_of_classes_is_judged_on_all_the_rows():
    X, y = votes(60, 4)
    X, y = X[y.argsort()], np.sort(y)
    first = int(np.sum(y < 0))
    with pytest.raises(ValueError, match="0/1 labels"):  # Each chunk has one class.
        next(routes(X, (y + 1) / 2, [first]))
    y[first : first + 5] = 0  # Three levels, of which the last chunk has only 0 and 1.
    for problem in islice(routes(X, y, [first]), 2):
        assert_allclose(problem.solve(1).weights, fastfp.solve(X, y, 1).weights, atol=1e-9)
