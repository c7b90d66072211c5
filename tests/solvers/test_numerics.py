"""Inputs that break a careless active-set method."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastfp

from ..support import CONSTRAINED, active_t2, assert_feasible, objective, outputs, votes

pytestmark = pytest.mark.parametrize("solver", CONSTRAINED)
SWAP = np.array([[1.0, -1.0], [-1.0, 1.0]])


@pytest.mark.parametrize(
    ("X", "y", "t1", "t2", "best"),
    [
        ([[1e6, 0], [0, 1]], [0, 1], 1, 0, 0),
        ([[1]], [0.001], 1e9, 0, 0),
        ([[2]], [-1], 1e-6, 9e-7, 0.5 * (1 + 1 - np.sqrt(1 - 9e-7)) ** 2),
        ([[1, -1], [1e-6, 1e-6]], [0.5, -1], 1, 0.5, 0.5 * (1 + 0.75e-6) ** 2),
        ([[1, -1]], [0], 1, 0.5, 0),
        (np.float32(2e5 + 40 * SWAP), [2e5, 2e5], 1, 0, 0),
        ([[0]], [1], 1, 0, 0.5),
        ([[0]], [0], 1, 0, 0),
    ],
)
def test_hard_inputs_are_solved(solver, X, y, t1, t2, best):
    result = solver(X, y, t1, t2)
    X, y = np.array(X, float), np.array(y, float)
    assert result.status == "optimal"
    assert objective(X, y, result.weights) == pytest.approx(best, abs=1e-11)
    assert_feasible(X / 2, result.weights, t1, t2 / 4)


def test_squares_that_overflow(solver):
    result = solver([[1e154]], [1e154], 1, 0)
    assert result.status == "optimal"
    assert result.weights == pytest.approx([1], abs=1e-15)


@pytest.mark.parametrize("offset", [1e6, 1e9, 1e12])
def test_an_offset_that_defeats_the_gram_matrix_is_taken_out(solver, offset):
    result = solver(offset + SWAP, [offset, offset], 1, 0)
    assert result.status == "optimal"
    assert_allclose(result.weights, [0.5, 0.5], atol=1e-14)


def test_a_perfect_member_is_not_mistaken_for_an_offset(solver):
    X, _ = outputs(5000, 4)
    assert_allclose(solver(X, 0.3 * X[:, 2], 1).weights, [0, 0, 0.3, 0], atol=1e-14)


def test_members_that_cancel_are_never_silently_wrong(solver):
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    with pytest.raises(ValueError, match=r"far from the optimum.*centre or rescale"):
        solver(np.c_[1e9 + a, b - 1e9], a + b, 2)


@pytest.mark.parametrize("factor", [1e-300, 1e-140, 1e-30, 1e30, 1e140, 1e300])
def test_units_do_not_matter(solver, factor):
    X, y = outputs()
    t2 = active_t2(X, y) if 1e-150 < factor < 1e150 else None
    plain = solver(X, y, 1, t2)
    scaled = solver(factor * X, factor * y, 1, t2 and t2 * factor**2)
    assert_allclose(scaled.weights, plain.weights, atol=1e-10)
    assert scaled.objective == pytest.approx(plain.objective * factor * factor, rel=1e-9, abs=0)
    weighted = solver(X, y, 1, t2 and t2 * factor, sample_weight=np.full(len(y), factor))
    assert_allclose(weighted.weights, plain.weights, atol=1e-10)


def test_scales_too_far_apart_are_refused(solver):
    with pytest.raises(ValueError, match="member 0 is over 1e120 times"):
        solver([[1e200, 0], [0, 1]], [0, 1], 1)


@pytest.mark.parametrize("t1", [1e6, 1e12])
def test_a_huge_t1_is_still_certified(solver, t1):
    X, y = outputs()
    X[:, 0] *= -1
    assert_allclose(solver(X, y, t1).weights, solver(X, y, 10).weights, atol=1e-12)


def test_members_worse_than_chance_get_no_weight(solver):
    X, y = votes(2000)
    result = solver(-X, y, 1)
    assert result.status == "optimal"
    assert len(result.support) == 0


@pytest.mark.parametrize("make", [votes, outputs])
def test_the_first_of_duplicates_is_kept(solver, make):
    X, y = make(members=2)
    result = solver(X[:, [0, 0, 1, 1]], y, 1)
    assert_array_equal(result.support, [0, 2])
    assert_allclose(result.weights[[0, 2]], fastfp.solve(X, y, 1).weights)


def test_near_perfect_members_are_not_mistaken_for_an_offset(solver):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 500) * 1.0
    X = y[:, None] + rng.normal(size=(500, 4)) * [0.3, 1e-7, 0.3, 0.3]
    result = solver(X, y, 1)
    assert result.status == "optimal"
    assert_allclose(result.weights, [0, 1, 0, 0], atol=1e-6)
    X[:, 0] = y + 1e-6 * rng.normal(size=500)
    expected = fastfp.solve(X - y[:, None], 0 * y, 1, sum_to_t1=True).weights
    assert_allclose(solver(X, y, 1).weights, expected, atol=1e-3)


def test_a_zero_target_keeps_no_member_from_any_start(solver):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 15)) + rng.normal(size=(200, 1))
    for t1 in (0.3, 1, 40):
        assert not solver(X, np.zeros(200), t1, w0=rng.random(15)).weights.any()
