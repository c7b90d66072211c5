"""The exact method and its certificate, judged from the rows and by Clarabel."""

import json
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastfp
from fastfp.kernels.exact.certificate import MAX_ITER
from fastfp.solvers import driver
from fastfp.solvers.certify import measure
from fastfp.solvers.constraints import Limits

from ..support import (
    CONSTRAINED,
    ITERATIVE,
    active_t2,
    assert_feasible,
    clarabel_weights,
    diversity,
    objective,
    outputs,
    votes,
)


def draw_pool(kind, rows, members, seed):
    rng = np.random.default_rng(seed)
    X, y = (votes if kind == "votes" else outputs)(rows, members, seed)
    if kind == "uncorrelated":
        X = rng.normal(size=X.shape)
    elif kind == "low rank":
        X = X[:, :3] @ rng.uniform(-0.5, 1, (min(3, members), members))
    elif kind == "duplicates":
        X = X[:, rng.integers(0, 1 + members // 2, members)] * rng.choice([1, 1, 1, 0, -1], members)
    elif kind == "near duplicates":
        X = X[:, rng.integers(0, 1 + members // 3, members)]
        X = X + 10.0 ** rng.uniform(-10, -3) * rng.normal(size=X.shape)
    elif kind == "scaled":
        X = X * 10.0 ** rng.uniform(-3, 3, members)
    elif kind == "integers":
        X, y = (rng.integers(-2, 3, shape).astype(float) for shape in (X.shape, rows))
    elif kind == "planted":
        y = X @ (rng.uniform(size=members) * (rng.uniform(size=members) < 0.3))
    return X, y


KINDS = [
    "votes", "real", "uncorrelated", "low rank", "duplicates", "near duplicates", "scaled",
    "integers", "planted",
]  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
@given(
    rows=st.integers(1, 50),
    members=st.integers(1, 30),
    seed=st.integers(0, 10**6),
    t1=st.sampled_from([0.05, 0.4, 1.0, 3.0, 50.0]),
    share=st.sampled_from([None, -0.5, 0.0, 0.01, 0.5, 0.95]),
    solver=st.sampled_from([*CONSTRAINED, "sum_to_t1"]),
)
def test_agrees_with_clarabel(kind, rows, members, seed, t1, share, solver):
    X, y = draw_pool(kind, rows, members, seed)
    mode = {"sum_to_t1": True} if solver == "sum_to_t1" else {}
    low, high = fastfp.Problem(X, y).diversity_range(t1, **mode)
    # At the very top of the range the multiplier is infinite; that has a test of its own.
    assume(share is None or high - low > 1e-4 * t1 * np.sum(X**2, axis=0).max())
    t2 = None if share is None else low + share * (high - low)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = (fastfp.solve if mode else solver)(X, y, t1, t2, **mode)
    w = result.weights
    scale = max(y @ y / 2, objective(X, y, w))

    assert (result.status == "optimal") != any(c.category is fastfp.AccuracyWarning for c in caught)
    # Rounding in G alone exceeds the tolerance when t1 lets members grow far beyond y.
    ordinary = t1 * np.linalg.norm(X, axis=0).max() < 300 * np.sqrt(scale)
    assert result.status == "optimal" or not ordinary
    assume(result.status == "optimal")
    assert_feasible(X, w, t1, t2)
    assert result.objective == pytest.approx(objective(X, y, w), abs=1e-9 * scale + 1e-12)
    if mode:
        assert w.sum() == pytest.approx(t1, rel=1e-12)
    reference = clarabel_weights(X, y, t1, t2, **mode)
    assume(reference is not None)
    # Clarabel may undercut the optimum by missing the constraint a little.
    missed = 0 if t2 is None else max(0, t2 - diversity(X, reference))
    allowed = 1e-6 * (scale or 1) + 2 * result.multiplier * missed
    assert objective(X, y, w) <= objective(X, y, reference) + allowed


@pytest.mark.parametrize("solver", CONSTRAINED)
def test_real_pools(shared, solver):
    for name, settings in json.loads((shared / "cases" / "optima.json").read_text()).items():
        with np.load(shared / "cases" / f"{name}.npz") as case:
            X, y = case["X"], case["y"]
        for known in settings:
            result = solver(X, y, known["t1"], known["t2"])
            assert result.status == "optimal"
            assert_feasible(X.astype(float), result.weights, known["t1"], known["t2"])
            found = objective(X.astype(float), y, result.weights)
            assert found == pytest.approx(known["objective"], abs=1e-8 * len(y))


@pytest.mark.parametrize("solver", CONSTRAINED)
@pytest.mark.parametrize("seed", range(5))
def test_planted_weights_return_with_exact_zeros(solver, seed):
    X, _ = outputs(300, 40, seed)
    planted = np.zeros(40)
    planted[[3, 17, 31]] = 0.5, 0.1, 0.2
    result = solver(X, X @ planted, 1.0)
    assert_array_equal(result.support, [3, 17, 31])
    assert_allclose(result.weights, planted, atol=1e-12)


def test_large_support_is_solved_across_pauses():
    rng = np.random.default_rng(0)
    X, planted = rng.normal(size=(1500, 700)), rng.uniform(0.5, 1, 700)
    assert_allclose(fastfp.solve(X, X @ planted, 1e3).weights, planted, atol=1e-10)


@given(seed=st.integers(0, 10**6), spread=st.sampled_from([0.0, 1e-3, 0.1, 1.0]))
def test_gap_is_the_documented_bound_at_the_best_multiplier(seed, spread):
    X, y = outputs(40, 6, seed)
    t2 = active_t2(X, y)
    best = fastfp.solve(X, y, 1.0, t2)
    w0 = best.weights + spread * np.random.default_rng(seed).normal(size=6)
    result = fastfp.solve_fixed_point(X, y, 1.0, t2, polish=False, w0=w0, max_iter=1)
    w, G = result.weights, X.T @ X

    def bound(beta):
        g = G @ w - X.T @ y + beta * (2 * G @ w - np.diag(G))
        return objective(X, y, w) + beta * (t2 - diversity(X, w)) + min(0, g.min()) - g @ w

    assert result.objective - result.gap == pytest.approx(bound(result.multiplier), abs=1e-9)
    assert bound(result.multiplier) <= best.objective + 1e-9
    assert bound(result.multiplier) >= max(map(bound, np.r_[0, np.geomspace(1e-3, 50, 99)])) - 1e-9
    worst = max(0, -w.min(), np.abs(w).sum() - 1, t2 - diversity(X, w))
    assert result.violation == pytest.approx(worst, abs=1e-10)


def test_multiplier_is_the_price_of_diversity():
    X, y = outputs()
    t2 = active_t2(X, y)
    above, below = (fastfp.solve(X, y, 1, t2 + h).objective for h in (1e-4, -1e-4))
    assert fastfp.solve(X, y, 1, t2).multiplier == pytest.approx((above - below) / 2e-4, rel=1e-5)


@pytest.mark.parametrize("make", [votes, outputs])
def test_diversity_range_bounds_what_is_free_and_what_is_possible(make):
    X, y = make()
    problem = fastfp.Problem(X, y)
    low, high = problem.diversity_range(1)
    free = problem.solve(1).objective
    assert problem.solve(1, low).objective == pytest.approx(free, rel=1e-12)
    assert problem.solve(1, low + 0.01 * (high - low)).objective > free * (1 + 1e-7)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastfp.AccuracyWarning)
        assert_feasible(X, problem.solve(1, high).weights, 1, high)
    with pytest.raises(fastfp.InfeasibleError):
        problem.solve(1, high * (1 + 1e-9))


def test_diversity_range_counts_ties_as_free():
    assert fastfp.Problem([[1, -1]], [0]).diversity_range(1) == pytest.approx((1, 1))


@pytest.mark.parametrize(
    ("solver", "options"),
    [(s, {}) for s in CONSTRAINED] + [(s, {"polish": False}) for s in ITERATIVE],
)
def test_too_much_diversity_is_refused(solver, options):
    X, y = votes()
    high = fastfp.Problem(X, y).diversity_range(1)[1]
    with pytest.raises(fastfp.InfeasibleError, match=f"{high:.6f}"[:6]) as caught:
        solver(X, y, 1, 1.01 * high, **options)
    assert pickle.loads(pickle.dumps(caught.value)).max_diversity == pytest.approx(high)


def test_zero_t2_is_a_constraint():
    X, y = [[1.0]], [2.0]
    assert fastfp.solve(X, y, 5).weights == pytest.approx([2])
    assert fastfp.solve(X, y, 5, 0).weights == pytest.approx([1])


def test_warm_start_saves_steps_and_any_start_gives_the_optimum():
    X, y = outputs(300, 40)
    cold = fastfp.solve(X, y, 1)
    assert fastfp.solve(X, y, 1, w0=cold.weights).n_exact_steps < cold.n_exact_steps
    for w0 in (np.ones(40), -np.ones(40), np.full(40, 1e308), np.arange(40) * 1e-300):
        assert_allclose(fastfp.solve(X, y, 1, w0=w0).weights, cold.weights, atol=1e-12)


def test_running_out_of_steps_is_reported(monkeypatch):
    def out_of_steps(X, y, weights, limits, w0, visit, stats=None, known=None):
        if stats is None:
            return None
        w = np.zeros(X.shape[1]) if w0 is None else w0.copy()
        return driver.result_of(w, measure(stats, Limits(*limits), w, otherwise=MAX_ITER), stats)

    nearly = fastfp.solve(*votes(), 1).weights * (1 - 3e-4)
    monkeypatch.setattr(driver, "solve", out_of_steps)
    with pytest.warns(fastfp.AccuracyWarning, match="limit of steps"):
        assert fastfp.solve(*votes(), 1, w0=nearly).status == "max_iter"
    with pytest.raises(ValueError, match=r"far from the optimum.*limit of steps"):
        fastfp.solve(*votes(), 1)


def test_closed_form_is_the_pseudoinverse():
    X, y = votes(8, 20)
    G = X.T @ X
    expected = np.linalg.pinv(G, 1e-12) @ (X.T @ y + 0.1 * np.diag(G) - 2) / 1.2
    found = fastfp.solve_closed_form(X, y, l1_penalty=2, diversity_penalty=0.1)
    assert_allclose(found, expected, atol=1e-10)
    assert_array_equal(fastfp.solve_closed_form([[0, 0]], [1]), [0, 0])


def test_result_is_frozen_and_readable():
    result = fastfp.solve(*votes(), 1)
    assert f"status='optimal', members={len(result.support)}/12" in repr(result)
    with pytest.raises(AttributeError):
        result.gap = 0
    with pytest.raises(ValueError, match="read-only"):
        result.weights[0] = 1


@pytest.mark.parametrize("members", range(3, 20))
def test_the_first_of_duplicates_is_kept_wherever_a_vector_register_ends(members):
    rng = np.random.default_rng(members)
    y = rng.normal(size=100)
    X = y[:, None] + rng.normal(size=(100, members))
    for j in range(members):
        assert fastfp.Problem(np.c_[X, X[:, j]], y).solve(1).weights[-1] == 0
