"""Grids and fractions of diversity, against single solves."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastfp
from fastfp.solvers import routes

from ..support import CONSTRAINED, active_t2, assert_feasible, objective, outputs
from .test_exact import KINDS, draw_pool
from .wide.test_working_set import on_the_rows


def check_against_single_solves(kind, seed):
    rng = np.random.default_rng(seed)
    X, y = draw_pool(kind, rng.integers(1, 50), rng.integers(1, 25), seed)
    problem, mode = fastfp.Problem(X, y), {"sum_to_t1": rng.random() < 0.3}
    t1, (low, high) = rng.choice([0.3, 0.9, 1, 1, 2.5], (3, 1)), problem.diversity_range(1, **mode)
    name, values = "diversity", rng.choice([0, 0.01, 0.3, 0.3, 0.8, 0.99], 6)
    if rng.random() < 0.6:
        name, values = "t2", low + rng.choice(rng.uniform(-0.5, 1.5, 5), 6) * (high - low)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastfp.AccuracyWarning)
        grid = problem.solve_grid(t1, **{name: values}, **mode)
        for i, j in np.ndindex(3, 6):
            try:
                alone = problem.solve(t1[i, 0], **{name: values[j]}, **mode)
            except fastfp.InfeasibleError:
                assert grid.status[i, j] == "infeasible"
                assert np.isnan([*grid.weights[i, j], grid.objective[i, j], grid.gap[i, j]]).all()
                continue
            if alone.status == "optimal" and alone.multiplier < 1e3:
                w, slack = grid.weights[i, j], 1e-8 * max(y @ y, alone.objective) + 1e-12
                assert grid.status[i, j] == "optimal"
                assert_feasible(X, w, t1[i, 0], grid.t2[i, j])
                assert objective(X, y, w) == pytest.approx(alone.objective, abs=slack)
                assert grid.objective[i, j] == pytest.approx(alone.objective, abs=slack)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=30)
@given(seed=st.integers(0, 10**6))
def test_a_grid_equals_single_solves(kind, seed):
    check_against_single_solves(kind, seed)


def test_shapes_figures_and_units():
    X, y = outputs()
    problem, t2 = fastfp.Problem(1e100 * X, 1e100 * y), 1e200 * active_t2(X, y)
    grid, alone = problem.solve_grid([[1], [0.01]], [t2, 0]), problem.solve(1, t2)
    assert repr(grid) == "Grid(shape=(2, 2), 12 members, 1 infeasible, 3 optimal)"
    for name in ("weights", "objective", "diversity", "multiplier"):
        assert_allclose(getattr(grid, name)[0, 0], getattr(alone, name), 1e-9)
    assert abs(grid.gap[0, 0]) + grid.violation[0, 0] < 1e190
    assert problem.solve_grid(1).weights.shape == (12,)
    assert problem.solve_grid([]).weights.shape == (0, 12)
    assert_allclose(problem.evaluate(grid.weights), grid.objective, 1e-12)


def test_large_supports_are_solved_across_pauses():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 700))
    problem = fastfp.Problem(X, X @ rng.uniform(0.5, 1, 700))
    t1 = np.repeat([1e3, 400], 25)
    assert_allclose(
        problem.solve_grid(t1).weights[[0, -1]],
        [problem.solve(t).weights for t in t1[[0, -1]]],
        0,
        1e-9,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"t1": [1, 0]}, "t1 must be positive"),
        ({"t1": 1, "t2": [0, np.nan]}, "t2 must be finite"),
        ({"t1": 1, "diversity": [0, 1.5]}, "diversity must lie"),
        ({"t1": 1, "t2": 0, "diversity": 0.5}, "not both"),
        ({"t1": [1, 2], "t2": [0, 1, 2]}, "do not broadcast"),
        ({"t1": np.ones((10**5, 1)), "t2": np.ones(10**5)}, "the most is"),
    ],
)
def test_bad_grids_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fastfp.Problem(*outputs()).solve_grid(**arguments)


@pytest.mark.parametrize("solver", CONSTRAINED)
def test_diversity_is_a_fraction_of_the_range_at_any_number_of_rows(solver):
    X, y = outputs()
    expected = fastfp.solve(X, y, 0.8, active_t2(X, y, 0.8, 0.3)).weights
    for copies in (1, 3):
        found = solver(np.tile(X, (copies, 1)), np.tile(y, copies), 0.8, diversity=0.3)
        assert_allclose(found.weights, expected, atol=1e-9)
    assert solver(X, y, 0.8, diversity=1).status == "optimal"
    with pytest.raises(ValueError, match="not both"):
        solver(X, y, 1, 5.0, diversity=0)


@given(seed=st.integers(0, 10**6), share=st.floats(0, 0.95), rows=st.sampled_from([15, 300]))
def test_a_working_set_finds_the_whole_pools_range(seed, share, rows):
    X, y = outputs(rows, 60, seed)
    expected = fastfp.Problem(X, y).solve(1, diversity=share)
    with on_the_rows():
        assert routes.from_rows is None
        found = fastfp.solve_incremental(X, y, 1, diversity=share)
    assert found.objective == pytest.approx(expected.objective, abs=1e-8 * rows)
