"""The cap on the number of members, and problems built from chunks."""

import warnings
from contextlib import suppress
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastfp
from fastfp.solvers import driver
from fastfp.solvers.constraints import Limits
from fastfp.solvers.subset import branch_and_bound
from fastfp.solvers.subset.cap import make_cap

from ...support import assert_feasible, clarabel_weights, diversity, objective, outputs, votes
from ..test_exact import KINDS, draw_pool


def brute_force(X, y, cap, t1, t2, sum_to_t1):
    """Return the least objective of any subset, and the greatest diversity of any."""
    best, greatest = np.inf, -np.inf
    for members in combinations(range(X.shape[1]), cap):
        problem = fastfp.Problem(X[:, members], y)
        greatest = max(greatest, problem.diversity_range(t1, sum_to_t1=sum_to_t1)[1])
        with suppress(fastfp.InfeasibleError):
            best = min(best, problem.solve(t1, t2, sum_to_t1=sum_to_t1).objective)
    return best, greatest


def check_against_brute_force(kind, seed):
    rng = np.random.default_rng(seed)
    n, t1, sum_to_t1 = rng.integers(3, 10), rng.choice([0.4, 1, 1, 3]), rng.random() < 0.4
    X, y = draw_pool(kind, rng.integers(2, 60), n, seed)
    problem, cap, t2 = fastfp.Problem(X, y), rng.integers(1, min(n, 6)), None
    low, high = problem.diversity_range(t1, sum_to_t1=sum_to_t1)
    terms = t1 * (1 + t1) * np.sum(X**2, axis=0).max()
    if rng.random() < 0.6 and high - low > 1e-4 * terms:
        t2 = low + rng.uniform(-0.3, 1.05) * (high - low)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastfp.AccuracyWarning)
        warnings.filterwarnings("ignore", "X holds ±1 votes")  # A tiny subset may, by chance.
        best, greatest = brute_force(X, y, cap, t1, t2, sum_to_t1)
        slack = 1e-9 * y @ y + 1e-13 * terms
        for budget in ("auto", 0, 1, 2, 5):
            try:
                result = problem.select(cap, t1, t2, sum_to_t1=sum_to_t1, max_nodes=budget)
            except fastfp.InfeasibleError as error:
                proved, reached = "is infeasible" in str(error), error.max_diversity
                assert best == np.inf or not proved
                if budget == "auto":
                    assert proved
                    assert reached == pytest.approx(greatest, abs=1e-10 * terms)
                continue
            assert len(result.support) <= cap
            assert_feasible(X, result.weights, t1, t2)
            assert result.objective - result.subset_gap - slack <= best <= result.objective + slack
            assert budget != "auto" or result.subset_gap <= (result.status != "optimal") * slack


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=30)
@given(seed=st.integers(0, 10**6))
def test_the_proof_and_a_search_cut_short_agree_with_brute_force(kind, seed):
    check_against_brute_force(kind, seed)


@pytest.mark.parametrize("share", [None, 0.3])
def test_the_local_search_alone_is_close_to_the_best(share):
    excess = []
    for seed in range(40):
        X, y = outputs(80, 12, seed)
        problem, cap = fastfp.Problem(X, y), 2 + seed % 4
        t2 = share and problem.select(cap, diversity=share).diversity
        alone, best = (problem.select(cap, 1, t2, max_nodes=nodes) for nodes in (0, "auto"))
        assert best.subset_gap == 0
        excess.append(alone.objective / best.objective - 1)
    assert np.median(excess) < 1e-12
    assert max(excess) < 0.03


def test_a_dozen_members_that_all_help_are_proved_by_default():
    rng = np.random.default_rng(0)
    y = rng.normal(size=2000)
    problem = fastfp.Problem(y[:, None] + rng.normal(size=(2000, 12)), y)
    assert [problem.select(cap).subset_gap for cap in (*range(1, 14), None)] == [0] * 13 + [None]
    assert problem.select(6, max_nodes=3).subset_gap > 0
    assert "subset_gap=0" in repr(problem.select(6))
    with pytest.raises(ValueError, match="max_nodes"):
        problem.select(6, max_nodes=-1)


def test_a_small_cap_on_a_dense_pool_skips_the_uncapped_solve(monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.normal(size=3000)
    problem, sizes, run = (
        fastfp.Problem(y[:, None] + rng.normal(size=(3000, 1200)), y),
        [],
        driver.run,
    )

    def watched(stats, limits, w, *rest, **options):
        report = run(stats, limits, w, *rest, **options)
        sizes.append(np.count_nonzero(w))
        return report

    best = problem.solve(1)
    monkeypatch.setattr(driver, "run", watched)
    result = problem.select(5)
    assert max(sizes) < len(best.support) / 1.5
    assert 0 < result.subset_gap <= result.objective
    assert result.objective - result.subset_gap <= best.objective
    # With a budget, the uncapped solve pauses and resumes inside the search.
    bounded = problem.select(5, max_nodes=3)
    assert bounded.objective - bounded.subset_gap == pytest.approx(best.objective)


@pytest.mark.parametrize(("scale", "offset"), [(1, 3e4), (1e-140, 0), (1e140, 0)])
def test_offsets_and_units_do_not_change_the_choice(scale, offset):
    X, y = outputs(400, 25, 3)
    plain = fastfp.Problem(X, y).select(6, sum_to_t1=True, max_nodes=None)
    moved = fastfp.Problem(scale * X + offset, scale * y + offset)
    assert_array_equal(moved.select(6, sum_to_t1=True, max_nodes=None).support, plain.support)
    gap = fastfp.Problem(X, y).select(6, sum_to_t1=True, max_nodes=0).subset_gap
    assert moved.select(6, sum_to_t1=True, max_nodes=0).subset_gap / scale**2 == pytest.approx(
        gap, 1e-2
    )


def test_a_budget_that_runs_out_does_not_call_t2_infeasible():
    problem = fastfp.Problem(*outputs(300, 30))
    t2 = 0.99 * problem.diversity_range(1)[1]
    with pytest.raises(fastfp.InfeasibleError, match="before max_nodes ran out"):
        problem.select(3, 1, t2, max_nodes=2)
    with pytest.raises(fastfp.InfeasibleError, match="is infeasible"):
        problem.select(3, 1, t2, max_nodes=None)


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


@pytest.mark.filterwarnings("ignore::fastfp.AccuracyWarning")
@pytest.mark.parametrize("fault", ["offset", "cancelling members"])
def test_a_choice_that_rounding_decides_is_not_called_proved(fault):
    refusals = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        y = rng.normal(size=100)
        X = y[:, None] + rng.normal(size=(100, 8))
        if fault == "offset":
            X, y = X + 1e6, y + 1e6
        else:
            X[:, :2] += 1e8 * np.outer(rng.normal(size=100), [1, -1])
        try:
            result = fastfp.Problem(X, y).select(3, sum_to_t1=True)
        except ValueError as error:
            refusals.append(str(error))
            continue
        best = min(
            objective(
                X[:, S], y, fastfp.solve(X[:, S] - y[:, None], 0 * y, 1, sum_to_t1=True).weights
            )
            for S in combinations(range(8), 3)
        )
        assert objective(X, y, result.weights) - result.subset_gap <= best * (1 + 1e-6)
    assert all("far from the optimum" in message for message in refusals)
    assert len(refusals) <= (0 if fault == "offset" else 15)


def test_select_takes_none_for_diversity_and_names_the_forms_of_max_nodes():
    problem = fastfp.Problem(*outputs())
    assert_array_equal(problem.select(3, diversity=None).weights, problem.select(3).weights)
    with pytest.raises(TypeError, match='an integer, "auto" or None'):
        problem.select(3, max_nodes="all")


def test_members_that_only_look_alike_are_not_taken_for_copies():
    # 3 and 4 have the same norm, and the same products with y and with the members 0 and 2.
    first, second, third, other, apart, again = np.eye(6)
    X = np.c_[apart, 0.8 * second - other, again, first + third, first + other]
    problem, limits = fastfp.Problem(X, first + 0.8 * second), Limits(9.0)
    cap = make_cap(5, 2)
    proof = branch_and_bound.search(problem._stats, limits, cap, np.zeros(5), np.inf, 1e-12, 1000)
    assert_allclose(proof.weights, [0, 1, 0, 0, 1], atol=1e-12)
