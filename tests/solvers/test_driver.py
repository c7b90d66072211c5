"""Arrays that go straight to the driver get what checked and converted ones get."""

import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastfp
from fastfp.solvers import driver

from ..support import active_t2, outputs

FORMS = [
    np.asarray,
    np.sign,
    np.asfortranarray,
    np.float32,
    lambda X: X.repeat(2, axis=1)[:, ::2],
    lambda X: X[::-1, ::-1],
    lambda X: np.pad(X, [(0, 0), (0, 1)])[:, :-1],
]


@given(
    st.integers(1, 300), st.integers(2, 30), st.sampled_from(FORMS), st.booleans(), st.booleans()
)
def test_the_bits_are_those_of_a_pass_of_its_own(rows, members, form, constrained, iterate):
    X, y = outputs(rows, members)
    X = form(X)
    t2 = active_t2(X, y, 0.9) if constrained else None
    solver = fastfp.solve_incremental if iterate else fastfp.solve
    found = solver(X, y, 0.9, t2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "BLOCK_ENTRIES", 0)
        expected = solver(X.tolist(), y.tolist(), 0.9, t2)
    for field in dataclasses.fields(expected):
        assert_array_equal(getattr(found, field.name), getattr(expected, field.name))
    assert type(found) is fastfp.Result
    assert found.success
    assert not found.weights.flags.writeable
    assert repr(pickle.loads(pickle.dumps(found))) == repr(expected)


@pytest.mark.parametrize("form", FORMS)
@given(st.integers(1, 70), st.integers(1, 20), st.booleans())
def test_the_iterate_is_one_pass_over_the_first_rows(form, rows, members, weighted):
    X, y = outputs(rows, members)
    X, y = form(X), y.astype("f4")[::-1]
    weights = np.linspace(2, 1, rows, dtype="f4")[::-1] if weighted else None
    found = fastfp.solve_incremental(X, y, 0.9, sample_weight=weights)
    first = [None if a is None else np.array(a[:48], float) for a in (X, y, weights)]
    expected = fastfp.solve_incremental(
        *first[:2], 0.9, sample_weight=first[2], step=found.step, polish=False, max_iter=1
    )
    assert_array_equal(found.raw_weights, expected.weights)
    assert found.capped == expected.capped


def test_a_result_is_not_overwritten_by_the_next_call():
    first = fastfp.solve_incremental(*outputs(seed=0), 1)
    kept = first.weights.copy(), first.raw_weights.copy()
    fastfp.solve_incremental(*outputs(seed=5), 1)
    assert_array_equal((first.weights, first.raw_weights), kept)


@pytest.mark.parametrize("solver", [fastfp.solve, fastfp.solve_incremental])
def test_every_check_is_kept(solver):
    X, y = outputs()
    solver(X, y, 1)
    for arguments, message in [
        ({"X": np.where(X[7, 2] == X, np.nan, X)}, "NaN at row 7, member 2"),
        ({"X": np.ma.masked_greater(X, 1)}, "masked"),
        ({"y": y[1:]}, "199 entries"),
        ({"t1": True}, "real number"),
        ({"t1": np.nan}, "positive"),
        ({"t2": -np.inf}, "finite"),
        ({"t2": 1e9}, "infeasible"),
        ({"diversity": 2}, "must lie in"),
        ({"sample_weight": np.ones(199)}, "199 entries"),
        ({"sample_weight": np.zeros(200)}, "all zero"),
        ({"sample_weight": np.r_[np.ones(199), -1e-9]}, "negative at row 199"),
        ({"w0": np.full(12, np.inf)}, "w0 must be finite"),
        ({"X": np.sign(X), "y": (y > 0) * 1.0}, "0/1 labels"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            solver(**{"X": X, "y": y, "t1": 1} | arguments)


def test_a_problem_must_be_of_these_rows():
    X, y = outputs()
    problem, faulty = fastfp.Problem(X, y), X.copy()
    faulty[7, 2] = np.nan
    for rows, message in [
        ((X, -y), "not built from"),
        ((X[:, :5], y), "but X has shape"),
        ((np.c_[X, X], y), "but X has shape"),
        ((faulty, y), "NaN at row 7, member 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            fastfp.solve_incremental(*rows, 1, problem=problem)


def test_work_that_takes_several_slices_goes_on_where_it_paused():
    rng = np.random.default_rng(0)
    y = rng.normal(size=2500)
    problem = fastfp.Problem(y[:, None] + rng.normal(size=(2500, 900)), y)
    t1, shares = np.linspace(0.9, 1.1, 3)[:, None], np.linspace(0, 0.5, 12)
    grid = problem.solve_grid(t1, diversity=shares)
    assert set(grid.status.flat) == {"optimal"}
    low, high = problem.diversity_range(1.1)
    assert_allclose(grid.t2[2, 1:], low + shares[1:] * (high - low))
    assert_allclose(grid.weights[2, 7], problem.solve(1.1, grid.t2[2, 7]).weights, atol=1e-9)


@pytest.mark.parametrize("rubbish", [np.nan, -np.inf, np.inf, -1.0, 1e300])
@pytest.mark.parametrize("members", [3, 8, 13, 40])
def test_what_the_buffers_held_before_makes_no_difference(rubbish, members, monkeypatch):
    X, y = outputs(101, members)

    def answers():
        for rows in X, np.sign(X):
            for options in {}, {"diversity": 0.3}, {"sample_weight": np.arange(101.0)}:
                yield fastfp.solve_incremental(rows, y, 1, **options).weights
                yield fastfp.solve_many(rows, y, [[0.8], [1.0]], window=90, **options).weights
        yield fastfp.Problem(X + 1e8, y + 1e8).solve(1, sum_to_t1=True, diversity=0.2).weights
        yield fastfp.Problem(X, y).select(2).weights

    def empty(shape, dtype=float, *rest, empty=np.empty, **options):
        array = empty(shape, dtype, *rest, **options)
        array.fill(rubbish if array.dtype.kind == "f" else 1)
        return array

    expected = list(answers())
    monkeypatch.setattr(np, "empty", empty)
    monkeypatch.setattr(driver, "empty", empty)
    monkeypatch.setattr(driver, "_spare", {})
    for found, weights in zip(answers(), expected, strict=True):
        assert_array_equal(found, weights)


@pytest.mark.parametrize("options", [{}, {"diversity": 0.2}, {"w0": np.ones(8)}])
def test_a_member_of_zeros_gets_no_weight(options):
    for seed in range(100):
        rng = np.random.default_rng(seed)
        y = rng.normal(size=100)
        X = (y[:, None] + rng.normal(size=(100, 8))) * (np.arange(8) > 0)
        assert fastfp.solve_incremental(X, y, 1, **options).weights[0] == 0
