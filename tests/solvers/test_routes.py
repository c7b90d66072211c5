"""Every route with every option, against `solve` and against Clarabel and SciPy."""

import functools
import itertools
from typing import NamedTuple

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import fastfp
from fastfp import Problem, solve_many
from fastfp.solvers import routes

from ..support import assert_feasible, clarabel_weights, diversity, objective, outputs, votes

ROWS = 40


def tied():
    """The first member fits as well alone as the mean of the next two, which is more diverse."""
    X, y = outputs(ROWS, 5)
    X[:, 0] = 0.8 * y + 0.1 * X[:, 0]
    X[:, 1:3] = X[:, :1] + X[:, 1:2] * [0.7, -0.7]
    return X, y


POOLS = {"real": outputs(ROWS, 7), "votes": votes(ROWS, 6), "tied": tied()}


class Case(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    s: np.ndarray | None
    limits: dict
    start: dict

    @property
    def rows(self):
        return self.X, self.y, self.s


def reference_range(X, y, t1, sum_to_t1):
    """Every optimum has the same Xw, so the most diverse of them solves a linear program."""
    n, d = X.shape[1], np.sum(X**2, axis=0)
    best = clarabel_weights(X, y, t1, None, sum_to_t1)
    level = np.vstack([X, np.ones(n)]) if sum_to_t1 else X
    tie = optimize.linprog(-d, np.ones((1, n)), [t1], level, level @ best)
    total = optimize.LinearConstraint(np.ones(n), t1 if sum_to_t1 else 0, t1)
    most = optimize.minimize(
        lambda w: -diversity(X, w) / d.sum(),
        best,
        bounds=[(0, t1)] * n,
        constraints=total,
        tol=1e-13,
    )
    return diversity(X, tie.x), diversity(X, most.x)


@functools.cache
def case_and_optimum(pool, t1, second, sum_to_t1, weighted, started):
    X, y = POOLS[pool]
    s = np.arange(ROWS) % 4 * 0.5 if weighted else None
    root = np.sqrt(np.ones(ROWS) if s is None else s)
    A, a = X * root[:, None], y * root
    low, high = reference_range(A, a, t1, sum_to_t1)
    t2 = None if second is None else low + 0.4 * (high - low)
    limits = {"t1": t1} | ({"sum_to_t1": True} if sum_to_t1 else {})
    limits |= {None: {}, "t2": {"t2": t2}, "diversity": {"diversity": 0.4}}[second]
    start = {"w0": np.linspace(1, 0, X.shape[1])} if started else {}
    best = objective(A, a, clarabel_weights(A, a, t1, t2, sum_to_t1))
    return Case(X, y, s, limits, start), A, a, t2, best


def called(solver, change=lambda a: a, **more):
    def route(c):
        s = None if c.s is None else change(c.s)
        return solver(change(c.X), change(c.y), sample_weight=s, **c.limits, **c.start, **more)

    return route


def on_a_working_set(solver):
    def route(c):
        tall = c._replace(X=np.tile(c.X, (100, 1)), y=np.tile(c.y, 100))
        tall = tall._replace(s=np.tile(np.ones(ROWS) if c.s is None else c.s, 100) / 100)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(routes, "is_wide", lambda _: True)
            patch.setattr("fastfp.solvers.driver.BLOCK_ENTRIES", 0)
            return called(solver)(tall)

    return route


def point(grid, at):
    return type("Point", (), {name: values[at] for name, values in vars(grid).items()})


def among(array, other):
    """Put an array between two others."""
    return None if array is None else np.stack([other(array), array, other(array)])


def rolled(array):
    return np.roll(array, 1, axis=-1)


def grid(c):
    limits = c.limits | {"t1": c.limits["t1"] * np.array([[1.2], [1], [0.9]])}
    name = "t2" if "t2" in limits else "diversity"
    limits[name] = limits.get(name, 0) * np.array([1.1, 1, 0, 0.5])
    return point(Problem(*c.rows).solve_grid(**limits), (1, 1))


def stack(c):
    return point(solve_many(among(c.X, rolled), c.y, sample_weight=c.s, **c.limits), 1)


def targets(c):
    return point(solve_many(c.X, among(c.y, rolled), sample_weight=c.s, **c.limits), 1)


def resamples(c):
    s = among(np.ones(ROWS) if c.s is None else c.s, rolled)
    return point(solve_many(c.X, c.y, sample_weight=s, **c.limits), 1)


def in_longer_rows(c, **cut):
    X, y, s = (None if a is None else np.concatenate([a[::-1], a]) for a in c.rows)
    return point(solve_many(X, y, sample_weight=s, **c.limits, **cut), -1)


def chunks(c):
    parts = [(c.X[k::3], c.y[k::3], None if c.s is None else c.s[k::3]) for k in range(3)]
    return Problem.from_chunks(parts).solve(**c.limits, **c.start)


def to_pandas(array):
    return pd.DataFrame(array) if array.ndim == 2 else pd.Series(array)


PAPERS = {
    "incremental": called(fastfp.solve_incremental),
    "incremental in passes": called(fastfp.solve_incremental, max_iter=2),
    "incremental with settings": called(fastfp.solve_incremental, alpha=0.2, step=1e-3),
    "incremental on a problem": lambda c: called(
        fastfp.solve_incremental, problem=Problem(*c.rows)
    )(c),
    "incremental on Dask": called(fastfp.solve_incremental, lambda a: da.from_array(a, 25)),
    "incremental on a working set": on_a_working_set(fastfp.solve_incremental),
    "cyclic": called(fastfp.solve_cyclic),
    "fixed point": called(fastfp.solve_fixed_point),
}
ROUTES = PAPERS | {
    "solve": called(fastfp.solve),
    "lists": called(fastfp.solve, np.ndarray.tolist),
    "by columns": called(fastfp.solve, np.asfortranarray),
    "backwards": called(fastfp.solve, lambda a: a[::-1]),
    "pandas": called(fastfp.solve, to_pandas),
    "Dask": called(fastfp.solve, lambda a: da.from_array(a, 25)),
    "working set": on_a_working_set(fastfp.solve),
    "problem": lambda c: Problem(*c.rows).solve(**c.limits, **c.start),
    "chunks": chunks,
    "select": lambda c: Problem(*c.rows).select(c.X.shape[1], **c.limits),
    "grid": grid,
    "stack": stack,
    "targets": targets,
    "resamples": resamples,
    "groups": lambda c: in_longer_rows(c, groups=np.arange(2 * ROWS) // ROWS),
    "windows": lambda c: in_longer_rows(c, window=ROWS),
    "windows apart": lambda c: in_longer_rows(c, window=ROWS, step=ROWS // 2),
}


def options(route):
    sums = [False] if route in PAPERS else [False, True]
    return itertools.product([0.7, 1.3], [None, "t2", "diversity"], sums, *[[False, True]] * 2)


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("route", ROUTES)
def test_every_option(route, pool):
    for chosen in options(route):
        case, A, a, t2, best = case_and_optimum(pool, *chosen)
        found, plain = ROUTES[route](case), ROUTES["solve"](case)
        w, t1 = found.weights, case.limits["t1"]
        assert found.status == "optimal", chosen
        assert_feasible(A, w, t1, None if t2 is None else t2 - 1e-3)
        assert w.sum() == pytest.approx(t1) or "sum_to_t1" not in case.limits
        assert found.objective == pytest.approx(best, abs=1e-3), chosen
        assert_allclose(A @ w, A @ plain.weights, atol=1e-7)
        figures = objective(A, a, w), diversity(A, w), 0
        assert (found.objective, found.diversity, found.gap) == pytest.approx(figures, abs=1e-8)


@pytest.mark.parametrize(("factor", "offset"), [(1e-140, 0), (1e140, 0), (1, 1e8), (1e-100, 1e8)])
@pytest.mark.parametrize("route", [name for name in ROUTES if name not in ("grid", "targets")])
def test_every_option_at_extreme_scales_and_offsets(route, factor, offset):
    """A scale changes nothing, and neither does an offset where the weights sum to 1."""
    for second, summed, weighted in itertools.product(
        [None, "t2", "diversity"], *[[False, True]] * 2
    ):
        if (summed and route in PAPERS) or (offset and second and not summed):
            continue
        case = case_and_optimum("real", 1.0, second, summed, weighted, False)[0]
        shifted = case._replace(X=case.X + offset, y=case.y + offset)
        limits = {name: v * factor**2 if name == "t2" else v for name, v in case.limits.items()}
        found = ROUTES[route](Case(factor * shifted.X, factor * shifted.y, case.s, limits, {}))
        assert found.status == "optimal"
        assert_allclose(
            found.weights, ROUTES["solve"](case if summed else shifted).weights, atol=1e-6
        )


@pytest.mark.parametrize("options", [{}, {"sum_to_t1": True}, {"diversity": 0.4}, {"t2": 5.0}])
def test_the_bootstrap_passes_every_option_to_each_resample(options):
    (X, y), generator = POOLS["real"], np.random.default_rng(3)
    found = fastfp.bootstrap(X, y, 2.5, n_resamples=4, random_state=3, **options)
    assert_allclose(found.result.weights, fastfp.solve(X, y, 2.5, **options).weights, atol=1e-9)
    for w in found.weights:
        drawn = generator.integers(ROWS, size=ROWS)
        assert_allclose(w, fastfp.solve(X[drawn], y[drawn], 2.5, **options).weights, atol=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_the_local_search_takes_a_budget_of_equal_costs_as_it_takes_a_cap(seed):
    """A full budget leaves only swaps, in which the member that leaves pays for the newcomer."""
    problem = Problem(*outputs(60, 25, seed))
    capped = problem.select(4, max_nodes=0)
    budgeted = problem.select(costs=np.full(25, 2.0), budget=8.0, max_nodes=0)
    assert_allclose(budgeted.weights, capped.weights, atol=1e-12)
