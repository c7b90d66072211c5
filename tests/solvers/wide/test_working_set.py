"""The route through a working set, against the route through all of G, and against the rows."""

import tracemalloc
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastfp
from fastfp.common import resources
from fastfp.solvers import routes
from fastfp.solvers.wide import warm_start as forecast

from ...support import assert_feasible, clarabel_weights, diversity, objective, outputs, votes

KINDS = [
    "plain", "votes", "sorted", "duplicates", "near duplicates", "scales", "rare failures",
    "few rows", "dense", "planted", "errors", "zeros",
]  # fmt: skip
FORMS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    lambda X: X[::-1].copy()[::-1],
]
SOLVERS = [fastfp.solve, fastfp.solve_incremental]


@contextmanager
def on_the_rows(forecasts=True):
    """Take the working set for small pools too, as if G did not fit, so that nothing hands over."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(routes, "is_wide", lambda _: True)
        patch.setattr(routes, "from_rows", None)
        patch.setattr("fastfp.solvers.driver.BLOCK_ENTRIES", 0)
        patch.setattr(resources, "has_room_for_gram", lambda _: False)
        patch.setattr(resources, "require_room_for_gram", lambda *_: None)
        patch.setattr(forecast, "_FIRST_MEMBERS", 3)
        patch.setattr(forecast, "_MODEL_MEMBERS", 20)
        patch.setattr(forecast, "_LEAST_SAMPLE", 32 if forecasts else 256)
        yield


def draw(kind, seed):
    rng = np.random.default_rng(seed)
    m, n = (
        rng.integers(2, 25) if kind == "few rows" else rng.integers(30, 400),
        rng.integers(2, 120),
    )
    X, y = (votes if kind == "votes" else outputs)(m, n, seed)
    if kind == "sorted":
        order = np.lexsort((X[:, 0], y))
        X, y = X[order], y[order]
    elif "duplicates" in kind:
        X = X[:, rng.integers(0, 1 + n // 3, n)]
        X = X + (kind != "duplicates") * 10.0 ** rng.uniform(-10, -3) * rng.normal(size=X.shape)
    elif kind == "scales":
        X = X * 10.0 ** rng.uniform(-2, 2, n)
    elif kind == "rare failures":
        X[:, ::3] = y[:, None] + 0.1 * rng.normal(size=X[:, ::3].shape)
        X[rng.integers(m, size=n)[::3], np.arange(n)[::3]] *= -rng.uniform(5, 50)
    elif kind == "dense":
        X = y[:, None] + rng.normal(size=X.shape)
    elif kind == "planted":
        y = X @ (rng.dirichlet(np.ones(n)) * (rng.random(n) < 0.2))
    elif kind == "errors":
        X, y = X - y[:, None], np.zeros(m)
    elif kind == "zeros":
        X = X * rng.choice([0, 1, 1, -1], n)
    weights = [None, None, rng.pareto(1.0, m), rng.integers(0, 3, m) + (np.arange(m) == 0)]
    return X.astype(rng.choice(["f8", "f8", "f4"])), y, weights[rng.integers(4)], rng


def outcome(call):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastfp.AccuracyWarning)
        try:
            return call()
        except fastfp.InfeasibleError as error:
            return error


def compare_routes(kind, seed):
    """Return the two routes' statuses, having checked whatever the working set claims."""
    X, y, s, rng = draw(kind, seed)
    t1, share = rng.choice([0.3, 1, 1, 4]), rng.choice([np.nan, -0.2, 0.1, 0.5, 0.95, 1.001, 2])
    mode = {"sum_to_t1": True} if kind == "errors" or rng.random() < 0.2 else {}
    problem = fastfp.Problem(X, y, s)
    low, high = problem.diversity_range(t1, **mode)
    terms = t1 * np.max((1 if s is None else s[:, None]) * X.astype(float) ** 2) * len(X)
    t2 = None if np.isnan(share) or high - low < 1e-7 * terms else low + share * (high - low)
    expected = outcome(lambda: problem.solve(t1, t2, **mode))
    solver, form = SOLVERS[0 if mode else seed % 2], FORMS[rng.integers(len(FORMS))]
    with on_the_rows(rng.random() < 0.7):
        found = outcome(lambda: solver(form(X), y, t1, t2, sample_weight=s, **mode))

    assert type(found) is type(expected)
    if isinstance(found, fastfp.InfeasibleError):
        assert found.max_diversity == pytest.approx(expected.max_diversity, abs=1e-11 * terms)
        return "infeasible", "infeasible"
    roots = np.ones(len(y)) if s is None else np.sqrt(s)
    A, b, w = X * roots[:, None], y * roots, found.weights
    scale = max(
        b @ b / 2, expected.objective, 0 if b.any() else 1e-4 * (w @ np.linalg.norm(A, axis=0)) ** 2
    )
    if found.status == "optimal":
        assert_feasible(A, w, t1, t2)
        assert objective(A, b, w) <= objective(A, b, expected.weights) + 2e-9 * scale
        assert found.objective == pytest.approx(objective(A, b, w), abs=1e-9 * scale)
        assert found.diversity == pytest.approx(diversity(A, w), abs=1e-11 * terms * t1)
        if kind == "duplicates":
            assert set(found.support) <= set(np.unique(X, axis=1, return_index=True)[1])
    return found.status, expected.status


@pytest.mark.parametrize("kind", KINDS)
@given(seed=st.integers(0, 10**6))
def test_both_routes_agree(kind, seed):
    found, expected = compare_routes(kind, seed)
    assert found == expected or "inaccurate" in (found, expected)
    assert found == expected or kind in ("scales", "rare failures", "near duplicates")


@pytest.fixture(scope="module")
def wide():
    """A pool that takes the working set as it is, with a sparse optimum."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=3000)
    shared = y + 0.5 * rng.normal(size=3000)
    X = (
        shared[:, None]
        + rng.normal(size=(3000, 250)) * rng.uniform(0.1, 1, 250)
        + rng.uniform(0, 1, 250)
    )
    return X, y


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", ">f8", "i1", "i8"])
@pytest.mark.parametrize("order", "CF")
def test_a_wide_pool_needs_no_gram_matrix(wide, solver, dtype, order, monkeypatch):
    X, y = (8 * wide[0]).astype(dtype, order=order), 8 * wide[1]
    problem = fastfp.Problem(X, y)
    low, high = problem.diversity_range(1)
    expected = problem.solve(1, 0.98 * low + 0.02 * high)
    monkeypatch.setattr(routes, "from_rows", None)
    monkeypatch.setattr(fastfp.api, "from_rows", None)
    result = solver(X, y, 1, expected.diversity)
    assert result.status == "optimal"
    assert_allclose(result.weights, expected.weights, atol=1e-10)
    assert result.multiplier == pytest.approx(expected.multiplier)
    assert (result.raw_weights is None) == (solver is fastfp.solve)
    assert not result.weights.flags.writeable


def test_against_clarabel(wide):
    X, y = wide[0][:1200], wide[1][:1200]
    assert_allclose(
        fastfp.solve_incremental(X, y, 1).weights, clarabel_weights(X, y, 1.0), atol=1e-4
    )


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("at", [(0, 0), (1501, 249), (2999, 77)])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_fault_is_named_wherever_it_is(wide, solver, order, at, value):
    X, y = wide[0].copy(order), wide[1].copy()
    X[at] = value
    with pytest.raises(ValueError, match=f"X must be finite.* row {at[0]}, member {at[1]}"):
        solver(X, y, 1, sample_weight=np.arange(3000) != at[0])
    y[at[0]] = value
    with pytest.raises(ValueError, match=f"y must be finite.* row {at[0]}"):
        solver(wide[0], y, 1)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("factor", [1e-300, 1e-100, 1e100, 1e300])
@pytest.mark.parametrize("members", [100, 250])
def test_units_do_not_matter(wide, solver, factor, members):
    X, y = np.tile(wide[0][:, :members], (2, 1)), np.tile(wide[1], 2)
    plain, weights = solver(X, y, 1), np.full(len(y), factor)
    assert_allclose(solver(factor * X, factor * y, 1).weights, plain.weights, atol=1e-10)
    t2 = 1.1 * plain.diversity
    weighted = solver(X, y, 1, factor * t2, sample_weight=weights)
    assert_allclose(weighted.weights, solver(X, y, 1, t2).weights, atol=1e-10)


def test_an_offset_needs_all_of_g(wide, monkeypatch):
    X, y = wide[0] + 1e9, wide[1] + 1e9
    found, mean = fastfp.solve_incremental(X, y, 1), fastfp.solve(*wide, 1, sum_to_t1=True)
    assert found.status == "optimal"
    assert 0.5 * mean.objective < found.objective <= mean.objective * (1 + 1e-6)
    monkeypatch.setattr(resources, "has_room_for_gram", lambda n, extra=0: n < X.shape[1])
    with pytest.raises(ValueError, match=r"far from the optimum.*offset"):
        fastfp.solve_incremental(X, y, 1)


@pytest.mark.parametrize("solver", [fastfp.solve, fastfp.solve_incremental])
def test_the_per_sample_loop_starts_the_working_set(wide, solver, monkeypatch):
    starts, first_set = [], routes.first_set
    monkeypatch.setattr(
        routes, "first_set", lambda *args, **kw: starts.append(args[2]) or first_set(*args, **kw)
    )
    result, (X, y) = solver(*wide, 1), wide
    assert objective(X, y, starts[0]) - result.objective < 0.5 * (y @ y / 2 - result.objective)
    assert result.raw_weights is None or np.array_equal(result.raw_weights, starts[0])


def test_zero_one_labels_are_refused():
    X, y = votes()
    with on_the_rows(), pytest.raises(ValueError, match="0/1 labels"):
        fastfp.solve(X, y > 0, 1)


@pytest.mark.parametrize("shape", [(8000, 100), (3000, 300), (600, 400)])
def test_a_dense_optimum_is_handed_over(shape):
    rng = np.random.default_rng(0)
    y = rng.normal(size=shape[0])
    X = y[:, None] + rng.normal(size=shape)
    result = fastfp.solve_incremental(X, y, 1)
    assert_array_equal(result.weights, fastfp.Problem(X, y).solve(1).weights)
    assert len(result.support) > shape[1] / 2


def test_whole_passes_still_run_the_documented_algorithm(wide):
    X, y = wide
    raw = fastfp.solve_incremental(X, y, 1, polish=False, max_iter=1)
    assert_array_equal(fastfp.solve_incremental(X, y, 1, max_iter=1).raw_weights, raw.weights)
    recorded = fastfp.solve_incremental(X, y, 1, history=True)
    assert recorded.history.objective[0] == pytest.approx(raw.objective, rel=1e-12)
    with pytest.raises(TypeError, match="stpe"):
        fastfp.solve_incremental(X, y, 1, stpe=1)
    warm = fastfp.solve(X, y, 1, w0=raw.weights)
    assert_allclose(warm.weights, fastfp.solve(X, y, 1).weights, atol=1e-12)


def test_a_hundred_thousand_members():
    rng = np.random.default_rng(0)
    y = rng.normal(size=60)
    X = (y + rng.normal(size=60))[:, None] + 0.1 * rng.normal(size=(60, 100_000))
    fastfp.solve(X[:, :3000], y, 1)
    tracemalloc.start()
    result = fastfp.solve_incremental(X, y, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    g = (X @ result.weights - y) @ X
    assert result.status == "optimal"
    assert g @ result.weights - min(0, g.min()) < 1e-9
    assert peak < X.nbytes


def test_threads_change_no_bit(wide, monkeypatch):
    X, y, found = np.tile(wide[0], (8, 1)), np.tile(wide[1], 8), []
    for threads in (1, 2, 3):
        monkeypatch.setattr(resources, "thread_limit", lambda threads=threads: threads)
        found.append(fastfp.solve_incremental(X, y, 1).weights.tobytes())
    assert len(set(found)) == 1
