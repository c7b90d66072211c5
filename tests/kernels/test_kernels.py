"""Each kernel alone, and a check of what it computed. Timed only with --benchmark-enable."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastfp
from benchmarks import plain, pools
from fastfp.common.arrays import as_floats
from fastfp.kernels.exact import certificate
from fastfp.kernels.gram import votes
from fastfp.kernels.paper import incremental, iterations
from fastfp.solvers import certify, driver
from fastfp.solvers.constraints import Limits
from fastfp.statistics import votes as counting
from fastfp.statistics.gram import add_runs
from fastfp.statistics.weighted import WeightedRows

from .. import support

ROWS, MEMBERS = (300, 12) if pools.SMALL else (votes.BLOCK_ROWS, 100)


@pytest.fixture(scope="module")
def pool():
    return pools.constrain(*pools.generate(ROWS, MEMBERS))


@pytest.fixture(scope="module")
def stats(pool):
    return fastfp.Problem(pool.X, pool.y)._stats


@pytest.fixture(scope="module")
def limits(pool):
    return iterations.Settings(pool.t1, pool.t2, 0.5, 10 * pool.t1, 0.0)


def filled(benchmark, shape, kernel):
    """Time `kernel` on a fresh array of zeros, and return the array."""

    def call():
        out = np.zeros(shape)
        kernel(out)
        return out

    call()  # Compile.
    return benchmark(call)


def lower_gram(X, y):
    both = np.column_stack([X, y])
    return np.tril(both.T @ both)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["float64", "float32", "int8"])
def test_packed_gram(benchmark, pool, dtype, order):
    X = np.asarray(pool.X, dtype, order)
    inputs = X, votes.encode(X.dtype, True), as_floats(pool.y), *counting.Ballot(())[1:]
    scratch = np.empty(votes.scratch_size(X), np.int64)
    found = filled(benchmark, [MEMBERS + 1] * 2, lambda G: votes.add_votes(*inputs, G, scratch))
    assert_array_equal(np.tril(found), lower_gram(pool.X, pool.y))


@pytest.mark.parametrize("members", [5, MEMBERS + 20])
def test_tiled_gram(benchmark, members):
    X, y = pools.generate(ROWS, members, "real")
    rows = WeightedRows(X, y, None)
    (found,) = filled(benchmark, (1, members + 1, members + 1), lambda G: add_runs(rows, G))
    assert_allclose(np.tril(found), lower_gram(X, y))


@pytest.mark.parametrize("name", ["fixed_point", "cyclic"])
def test_100_iterations_on_gram(benchmark, pool, stats, limits, name):
    kernel = getattr(iterations, f"{name}_iterations")
    settings = (
        limits,
        (1 / 3,) * 3,
        1 / pool.X.size / (1 + np.arange(100) / 50),
        np.empty((2, MEMBERS)),
    )
    found = filled(benchmark, MEMBERS, lambda w: kernel(stats.gram, w, *settings))
    reference = plain.Iterations(pool, 1 / pool.X.size, 50.0)
    assert_allclose(found, getattr(reference, f"solve_{name}")(100), atol=1e-10)


def test_per_sample_pass(benchmark, pool, stats, limits):
    inputs = *map(as_floats, (pool.X.ravel(), pool.y, [])), 0, stats.gram
    settings = (*limits[:4], 1 / pool.X.size), np.empty(2 * MEMBERS + 14)
    found = filled(benchmark, MEMBERS, lambda w: incremental.visit_rows(*inputs, w, *settings))
    reference = plain.Iterations(pool, 1 / pool.X.size, 50.0)
    assert_allclose(found, reference.solve_incremental(1), atol=1e-10)


def test_active_set(benchmark, pool, stats):
    w = filled(benchmark, MEMBERS, lambda w: driver.run(stats, Limits(pool.t1, pool.t2), w, 0))
    support.assert_feasible(pool.X, w, pool.t1, pool.t2)
    assert support.diversity(pool.X, w) == pytest.approx(pool.t2)


def test_certificate(benchmark, pool, stats):
    result = fastfp.solve(*pool)
    inputs = stats, Limits(pool.t1, pool.t2), result.weights, result.multiplier
    figures = benchmark(certify.measure, *inputs)
    assert figures[certificate.VERDICT] == certificate.OPTIMAL
    expected = support.objective(pool.X, pool.y, result.weights)
    assert figures[certificate.OBJECTIVE] == pytest.approx(expected)
