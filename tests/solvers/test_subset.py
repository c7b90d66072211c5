"""The cap on the number of members, and problems built from chunks."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastfp

from ..support import assert_feasible, clarabel_weights, diversity, objective, outputs, votes


@pytest.mark.parametrize("sum_to_t1", [False, True])
def test_selection_is_close_to_exhaustive_search(sum_to_t1):
    excess = []
    for seed in range(12):
        X, y = outputs(80, 10, seed)
        cap = 1 + seed % 4
        found = fastfp.Problem(X, y).select(cap, sum_to_t1=sum_to_t1)
        subsets = combinations(range(10), cap)
        best = min(fastfp.solve(X[:, s], y, 1, sum_to_t1=sum_to_t1).objective for s in subsets)
        assert len(found.support) <= cap
        excess.append(objective(X, y, found.weights) / best - 1)
    assert np.median(excess) < 1e-12
    assert max(excess) < 0.03


@given(rows=st.integers(3, 60), cap=st.integers(1, 12), seed=st.integers(0, 10**6))
def test_chosen_members_get_optimal_weights(rows, cap, seed):
    X, y = votes(rows, 25, seed)
    result = fastfp.Problem(X, y).select(cap)
    assert result.status == "optimal"
    assert len(result.support) <= cap
    kept = X[:, result.support]
    if kept.size and (reference := clarabel_weights(kept, y, 1.0)) is not None:
        assert objective(X, y, result.weights) <= objective(kept, y, reference) + 1e-9 * rows


def test_diversity_is_a_fraction_of_the_chosen_members_range():
    X, y = outputs(300, 30)
    problem = fastfp.Problem(X, y)
    low, high = fastfp.Problem(X[:, problem.select(5).support], y).diversity_range(1)
    for share in (0.3, 1.0):
        w = problem.select(5, diversity=share).weights
        assert diversity(X, w) == pytest.approx(low + share * (high - low), rel=1e-5)


def test_t2_under_a_cap_is_met_or_refused():
    X, y = outputs(300, 30)
    problem = fastfp.Problem(X, y)
    with pytest.raises(fastfp.InfeasibleError, match="for 3 members") as caught:
        problem.select(3, 1, 0.99 * problem.diversity_range(1)[1])
    t2 = 0.999 * caught.value.max_diversity
    result = problem.select(3, 1, t2)
    assert len(result.support) <= 3
    assert_feasible(X, result.weights, 1, t2)
    with pytest.raises(ValueError, match="not both"):
        problem.select(3, 1, t2, diversity=0.5)


@given(cuts=st.lists(st.integers(0, 200), max_size=6), scale=st.sampled_from([1, 1e-200, 1e200]))
def test_chunks_agree_with_the_whole(cuts, scale):
    X, y = outputs()
    weights = (np.arange(200) // 20) % 3
    chunks = zip(*(np.split(a, sorted(cuts)) for a in (scale * X, scale * y, weights)), strict=True)
    whole = fastfp.solve(X, y, 1, sample_weight=weights)
    assert_allclose(fastfp.Problem.from_chunks(chunks).solve(1).weights, whole.weights, atol=1e-11)


def test_problems_add():
    X, y = votes()
    joined = fastfp.Problem(X[:70], y[:70]) + fastfp.Problem(X[70:], y[70:])
    assert_array_equal(joined.solve(1).weights, fastfp.solve(X, y, 1).weights)
    with pytest.raises(ValueError, match="12 members with rows of 3"):
        joined + fastfp.Problem(X[:, :3], y)


def test_faulty_chunks_are_named():
    X, y = votes()
    for chunks, message in [
        ([], "empty"),
        ([(X[:0], y[:0]), ([], [])], "empty"),
        ([(X, y, 0 * y)], "all zero"),
        ([(X, y), (X * np.nan, y)], "chunk 1: .* row 200, member 0"),
        ([(X, y), (X[:, :3], y)], "chunk 1: cannot join"),
        ([X], "chunk 0 must be a tuple"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            fastfp.Problem.from_chunks(chunks)
