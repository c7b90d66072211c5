"""What the solvers accept, and how they refuse the rest."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import fastfp

from .support import CONSTRAINED, ITERATIVE, active_t2, outputs, votes

X, y = votes(90, 6)


def mapped(folder):
    np.save(folder / "X.npy", X.astype(np.int8))
    return np.load(folder / "X.npy", mmap_mode="r"), y


FORMS = {
    "lists": lambda _: (X.tolist(), y.tolist()),
    "frame": lambda _: (pd.DataFrame(X), pd.Series(y)),
    "mixed frame": lambda _: (pd.DataFrame(X).astype({0: "Int8", 1: "f4"}), pd.DataFrame(y)),
    "objects": lambda _: (X.astype(object), y.astype(object)),
    "column": lambda _: (np.asfortranarray(X, np.float32), y.astype(int)[:, None]),
    "masked": lambda _: (np.ma.array(X), np.repeat(y, 2)[::2]),
    "mapped": mapped,
}


@pytest.mark.parametrize("solver", CONSTRAINED)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_result(solver, form, tmp_path):
    t2 = active_t2(X, y)
    clean, given = solver(X, y, 1.0, t2), solver(*FORMS[form](tmp_path), np.int32(1), np.array(t2))
    assert_array_equal(given.weights, clean.weights)
    assert_array_equal(given.raw_weights, clean.raw_weights)


@pytest.mark.parametrize("solver", CONSTRAINED)
def test_inputs_are_left_alone(solver):
    arrays = [*outputs(), np.ones(200), np.full(12, 0.3)]
    before = copy.deepcopy(arrays)
    solver(*arrays[:2], 1, sample_weight=arrays[2], w0=arrays[3])
    for array, original in zip(arrays, before, strict=True):
        assert_array_equal(array, original)
        assert array.flags.writeable


@pytest.mark.parametrize("solver", CONSTRAINED)
def test_sample_weights_repeat_and_drop_rows(solver):
    counts = np.resize([2, 0, 1, 1], len(y))
    repeated = np.repeat(X, counts, axis=0), np.repeat(y, counts)
    t2 = active_t2(*repeated)
    weighted, plain = solver(X, y, 1, t2, sample_weight=counts), solver(*repeated, 1, t2)
    assert_allclose(weighted.weights, plain.weights, atol=1e-12)
    assert (weighted.objective, weighted.diversity) == pytest.approx((plain.objective, t2))


def spoiled(array, index, value):
    array = array.copy()
    array[index] = value
    return array


FAULTS = [
    ({"X": spoiled(X, (41, 3), np.nan)}, ValueError, "X .* NaN at row 41, member 3"),
    ({"X": spoiled(X, (0, 0), -np.inf).astype("f2")}, ValueError, "infinity .* row 0, member 0"),
    ({"X": pd.DataFrame(spoiled(X, (2, 1), np.nan)).astype("Int8")}, ValueError, "row 2, member 1"),
    ({"X": spoiled(X, (5, 1), np.nan), "sample_weight": np.arange(90) > 5}, ValueError, "row 5"),
    ({"y": spoiled(y, 7, np.nan)}, ValueError, "y .* NaN at row 7"),
    ({"y": y[1:]}, ValueError, "y has 89 entries, but X has 90 rows"),
    ({"y": np.c_[y, y]}, ValueError, "one column"),
    ({"y": None}, ValueError, "y must be a vector"),
    ({"X": X.T}, ValueError, "transposed"),
    ({"X": y}, ValueError, "2-D"),
    ({"X": X[:0], "y": y[:0]}, ValueError, "empty"),
    ({"X": X[:, :0]}, ValueError, "empty"),
    ({"X": [[1, 2], [3]]}, ValueError, "rectangular"),
    ({"X": X + 0j}, TypeError, "complex"),
    ({"X": X.astype(str)}, TypeError, "text"),
    ({"X": pd.DataFrame(X).astype({0: str})}, TypeError, "text"),
    ({"X": np.ma.masked_less(X, 0)}, ValueError, "masked"),
    ({"X": scipy.sparse.csr_array(X)}, TypeError, "sparse"),
    ({"X": np.broadcast_to(1.0, (90, 10**7))}, ValueError, "memory. Is X transposed"),
    ({"sample_weight": spoiled(y**2, 4, -1)}, ValueError, "negative at row 4"),
    ({"sample_weight": spoiled(y**2, 4, np.nan)}, ValueError, "row 4: NaN"),
    ({"sample_weight": 0 * y}, ValueError, "all zero"),
    ({"sample_weight": [1]}, ValueError, "sample_weight has 1 entries"),
    *[({"t1": t1}, ValueError, "t1 must be positive and finite") for t1 in (0, -1, np.inf, np.nan)],
    *[({"t1": t1}, TypeError, "t1 must be a real number") for t1 in (None, "1", [1, 2], 1j)],
    ({"t2": np.nan}, ValueError, "t2 must be finite"),
    ({"w0": [1]}, ValueError, "w0 has 1 entries"),
    ({"w0": np.full(6, np.inf)}, ValueError, "w0 must be finite"),
]


@pytest.mark.parametrize("solver", CONSTRAINED)
@pytest.mark.parametrize(("change", "error", "message"), FAULTS)
def test_bad_input_is_named(solver, change, error, message):
    with pytest.raises(error, match=message):
        solver(**{"X": X, "y": y, "t1": 1.0, **change})


@pytest.mark.parametrize("solver", ITERATIVE)
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("step", 0), ("decay", -1), ("alpha", 1), ("radius", 0.5), ("max_iter", 0),
        ("max_iter", 2.5), ("step_tol", -1), ("polish", "no"), ("history", None),
        ("omega", (1, 1, 1)), ("omega", (0.5, 0.5)), ("stpe", 1),
    ],
)  # fmt: skip
def test_bad_settings_are_named(solver, name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        solver(X, y, 1, **{name: value})


@pytest.mark.parametrize("weights", [None, np.ones(90)])
def test_votes_and_labels_in_different_codings_are_refused(weights):
    with pytest.raises(ValueError, match="y holds 0/1 labels"):
        fastfp.solve(X, y > 0, 1, sample_weight=weights)
    with pytest.raises(ValueError, match="X holds 0/1 votes"):
        fastfp.solve_incremental(X > 0, y, 1, sample_weight=weights)
    assert_allclose(fastfp.solve(np.eye(2), [1, -1], 1).weights, [1, 0])


@pytest.mark.parametrize("call", [fastfp.solve, fastfp.solve_incremental, fastfp.solve_cyclic])
def test_pandas_objects_are_paired_by_index_or_refused(call):
    ids, s = np.arange(len(y)) + 7, np.arange(len(y)) % 3
    frame, target, weights = pd.DataFrame(X, ids), pd.Series(y, ids), pd.Series(s, ids)
    expected = call(X, y, 1, sample_weight=s).weights
    for own in (frame, frame.set_axis(pd.Index(ids, dtype="Int64"))):
        found = call(own, target[::-1], 1, sample_weight=weights.sample(frac=1, random_state=0))
        assert_allclose(found.weights, expected)
    for other in (pd.Series(y), target.set_axis(ids + 1)):
        with pytest.raises(ValueError, match="indexes of y and X differ"):
            call(frame, other, 1)


def test_an_index_is_preferred_to_a_column_of_its_name():
    rows = np.random.default_rng(0).normal(size=(30, 2))
    frame = pd.DataFrame({"a": rows[:, 0], "t": np.arange(30)[::-1]}, pd.RangeIndex(30, name="t"))
    target = 0.5 * frame["a"] + 0.01 * frame["t"] + rows[:, 1] / 100
    expected = fastfp.solve(frame.to_numpy(), target.to_numpy(), 1).weights
    for own in (target, target[::-1], target.to_numpy()):
        assert_allclose(fastfp.solve(frame, own, 1).weights, expected)


def test_a_problem_saves_the_pass_but_must_be_the_right_one():
    problem = fastfp.Problem(X, y)
    reused = fastfp.solve_incremental(X, y, 1, problem=problem)
    assert_array_equal(reused.weights, fastfp.solve_incremental(X, y, 1).weights)
    with pytest.raises(ValueError, match="X has shape"):
        fastfp.solve_incremental(X[1:], y[1:], 1, problem=problem)
    with pytest.raises(ValueError, match="not built from"):
        fastfp.solve_incremental(X, -y, 1, problem=problem)
    with pytest.raises(ValueError, match="row 3, member 2"):
        fastfp.solve_incremental(spoiled(X, (3, 2), np.nan), y, 1, problem=problem)


def test_a_problem_is_immutable_and_keeps_no_rows():
    rows, labels = votes(5000, 6)
    problem = fastfp.Problem(rows, labels)
    before = problem.solve(1).weights
    rows[:] = 0
    assert_array_equal(pickle.loads(pickle.dumps(problem)).solve(1).weights, before)
    assert len(pickle.dumps(problem)) < 1000
    with pytest.raises(AttributeError, match="immutable"):
        problem._stats = None


def test_from_gram():
    G, b, yty = X.T @ X, X.T @ y, y @ y
    best = fastfp.solve(X, y, 1).weights
    assert_array_equal(fastfp.Problem.from_gram(G, b, yty).solve(1).weights, best)
    assert_allclose(
        fastfp.Problem.from_gram(G * 1e300, b * 1e300, yty * 1e300).solve(1).weights, best
    )
    for arguments, message in [
        ((G[1:], b, yty), "square"),
        ((spoiled(G, (0, 1), 0), b, yty), "symmetric"),
        ((G - 80 * np.eye(6), b, yty), "semidefinite"),
        ((G, b, 1), "do not belong"),
        ((G, b * np.nan, yty), "b must be finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            fastfp.Problem.from_gram(*arguments)


def test_an_xarray_in_memory_is_no_dask_collection():
    class DataArray:  # As xarray's, which has Dask's hook whatever its data.
        data, coords = X, ()

        def __dask_graph__(self):
            return None

        def __array__(self, dtype=None, copy=None):
            return X

    assert_allclose(
        fastfp.solve_incremental(DataArray(), y, 1).weights, fastfp.solve(X, y, 1).weights
    )
