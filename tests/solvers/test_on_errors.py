"""Offsets and near-perfect members, which G cannot resolve, against exact rational arithmetic."""

import pickle
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastfp
from fastfp import Problem

from ..support import CONSTRAINED, clarabel_weights

rational = np.vectorize(Fraction, otypes=[object])


def pool(seed=0, rows=60, members=4):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=rows)
    noise = rng.normal(rng.normal(0, 0.3, members), rng.uniform(0.5, 2, members), (rows, members))
    return y[:, None] + noise, y


def exact_objective(X, y, w):
    residual = rational(X) @ rational(w) - rational(y)
    return float(residual @ residual / 2)


def eliminate(system):
    for i in range(len(system)):
        pivot = i + np.flatnonzero(system[i:, i])[0]
        system[[i, pivot]] = system[[pivot, i]]
        row = system[i] / system[i, i]
        system -= np.outer(system[:, i], row)
        system[i] = row
    return system[:, -1]


def exact_optimum(X, y, t1, sum_to_t1):
    """Try every support, with the sum at t1 and with the sum free."""
    X, y, n = rational(X), rational(y), X.shape[1]
    G, b, found = X.T @ X, X.T @ y, []
    for S in (list(S) for size in range(1, n + 1) for S in combinations(range(n), size)):
        free, one = np.c_[G[np.ix_(S, S)], b[S]], [Fraction(1)] * len(S)
        held = np.vstack([np.insert(free, len(S), one, axis=1), [*one, 0, Fraction(t1)]])
        for system in [held] if sum_to_t1 else [held, free]:
            w = eliminate(system)[: len(S)]
            if min(w) >= 0 and sum(w) <= t1:
                found.append(sum((X[:, S] @ w - y) ** 2) / 2)
    return float(min(found))


@given(
    st.integers(0, 10**6),
    st.sampled_from(["offset", "near"]),
    st.sampled_from([1e6, 3e7, 1.7e9, -1e11]),
    st.sampled_from([(1, True), (1, False), (1.3, False), (1e9, False), (0.9, False), (2, True)]),
    st.sampled_from(CONSTRAINED[1:]),
)
def test_the_optimum_is_found(seed, kind, size, limit, solver):
    (X, y), (t1, sum_to_t1) = pool(seed), limit
    X, y = (X + size, y + size) if kind == "offset" else (y[:, None] + (X - y[:, None]) / size, y)
    result = fastfp.solve(X, y, t1, sum_to_t1=True) if sum_to_t1 else solver(X, y, t1)
    best = exact_optimum(X, y, t1, sum_to_t1)
    rounding = 1e-9 + 1e-15 * abs(size)  # That of the weights themselves.
    assert result.status == "optimal"
    assert exact_objective(X, y, result.weights) == pytest.approx(best, rel=rounding, abs=0)
    assert result.objective == pytest.approx(best, rel=rounding, abs=0)
    assert Problem(X, y).evaluate(result.weights) == pytest.approx(best, rel=rounding, abs=0)
    assert result.weights.sum() <= t1 * (1 + 1e-15)


def test_a_weighted_mean_ignores_the_offset_whatever_the_diversity():
    X, y = pool(members=8)
    s = np.arange(60) % 3
    plain, shifted = Problem(X, y, s), Problem(X + 1e9, y + 1e9, s)
    low, high = plain.diversity_range(1, sum_to_t1=True)
    assert shifted.diversity_range(1, sum_to_t1=True) == pytest.approx((low, high))
    root = np.sqrt(s)
    expected = clarabel_weights(X * root[:, None], y * root, 1, (low + high) / 2, True)
    for limit in ({"t2": (low + high) / 2}, {"diversity": 0.5}):
        assert_allclose(shifted.solve(1, sum_to_t1=True, **limit).weights, expected, atol=1e-4)
        assert_allclose(shifted.solve_grid(1, sum_to_t1=True, **limit).weights, expected, atol=1e-4)
    with pytest.raises(fastfp.InfeasibleError) as caught:
        shifted.solve(1, 1.01 * high, sum_to_t1=True)
    assert caught.value.max_diversity == pytest.approx(high)
    chosen = shifted.select(2, sum_to_t1=True)
    assert chosen.subset_gap == 0
    assert_allclose(chosen.weights, plain.select(2, sum_to_t1=True).weights, atol=1e-6)


@pytest.mark.parametrize("t1", [1, 2])
@pytest.mark.parametrize("t2", [0, 500, 1e9])
def test_under_an_offset_a_sum_just_below_1_gives_any_usual_t2(t1, t2):
    X, y = (a + 1e9 for a in pool())
    result = fastfp.solve_incremental(X, y, t1, t2)
    assert result.status == "optimal"
    assert result.diversity >= t2 - 1e-3
    best = min(exact_optimum(X, y, 1, False), exact_optimum(X, y, t1, False))
    assert best * (1 - 1e-6) <= exact_objective(X, y, result.weights)
    assert result.objective <= exact_optimum(X, y, 1 - 1e-9 * (t2 > 0) / 60, False) * (1 + 1e-6)


def test_the_errors_survive_chunks_sums_factors_pickles_folds_and_units():
    X, y = pool()
    expected = fastfp.solve(X, y, 1, sum_to_t1=True).weights
    tuned = fastfp.tune(X, y, t1=1, sum_to_t1=True)
    X, y = X + 1e9, y + 1e9
    for problem in (
        Problem.from_chunks([(X[:0], y[:0]), (X[:25], y[:25]), (X[25:], y[25:])]),
        pickle.loads(pickle.dumps(1e-300 * Problem(X, y))),
        Problem(X[:9] * 2.0**600, y[:9] * 2.0**600) + Problem(X[9:] * 2.0**600, y[9:] * 2.0**600),
    ):
        assert_allclose(problem.solve(1, sum_to_t1=True).weights, expected, atol=1e-6)
    assert_allclose(fastfp.tune(X, y, t1=1, sum_to_t1=True).errors, tuned.errors, 1e-5)


def test_without_the_errors_good_weights_are_inaccurate_and_doubtful_ones_are_refused():
    def without_errors(offset):
        X, y = (a + offset for a in pool())
        whole = Problem.from_gram(X.T @ X, y @ X, y @ y)
        return exact_optimum(X, y, 1, False), [whole, 0.5 * whole + 0.5 * Problem(X, y)]

    best, problems = without_errors(3e5)
    for problem in problems:
        with pytest.warns(fastfp.AccuracyWarning, match="offset"):
            result = problem.solve(1)
        assert result.status == "inaccurate"
        assert exact_objective(*(a + 3e5 for a in pool()), result.weights) < 1.01 * best
        with pytest.warns(fastfp.AccuracyWarning, match="2 of the 2 points") as caught:
            assert problem.solve_grid([1, 2]).status.tolist() == ["inaccurate"] * 2
        assert len(caught) == 1
    for problem in without_errors(1.7e9)[1]:
        for call in (problem.solve, problem.solve_grid, problem.select):
            with pytest.raises(ValueError, match=r"far from the optimum.*offset"):
                call(1)
        with pytest.raises(ValueError, match=r"lost in rounding.*offset"):
            problem.evaluate(np.full(4, 0.25))


def test_a_subset_that_rounding_would_choose_is_refused():
    with pytest.raises(ValueError, match="offset"):
        Problem(*(a + 1e9 for a in pool())).select(2)


def test_members_near_a_multiple_of_y_are_refused():
    X, y = pool()
    with pytest.raises(ValueError, match="several members match y"):
        fastfp.solve(3 * y[:, None] + 1e-8 * X, y, 1)
