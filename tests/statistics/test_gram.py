"""The pass over the rows, against NumPy."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import fastfp
from fastfp.common import resources
from fastfp.kernels.gram import dense

from ..support import outputs, votes

SIGNED = ["i1", "i2", "i4", "i8", "f2", "f4", "f8", ">f8", ">i2", "g"]
LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "column slice": lambda X: np.asfortranarray(np.repeat(X, 2, axis=1))[:, ::2],
    "in a table": lambda X: np.pad(X, [(0, 0), (len(X.T) // 4, 1)], constant_values=7)[
        :, len(X.T) // 4 : -1
    ],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": lambda X: np.frombuffer(b"." + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
}


def gram_of(*arguments):
    return fastfp.Problem(*arguments)._stats.gram


def only_counting(patch):
    patch.delattr(dense, "add_runs")
    patch.setattr("fastfp.statistics.votes._LEAST_PRODUCTS", 0)


def expected(X, y, weights=1.0):
    A = np.column_stack([X, y]).astype(float)
    return (A.T * weights) @ A


@pytest.mark.parametrize("dtype", SIGNED)
@given(
    rows=st.one_of(st.integers(1, 600), st.sampled_from([7679, 7680, 7681, 16_000])),
    members=st.integers(1, 35),
    layout=st.sampled_from(list(LAYOUTS)),
    real_target=st.booleans(),
)
def test_votes_are_packed_and_exact(dtype, rows, members, layout, real_target):
    X, y = votes(rows, members, rows)
    y = y * (np.arange(rows) % 5 + 2) if real_target else y
    with pytest.MonkeyPatch.context() as patch:
        only_counting(patch)
        found = gram_of(LAYOUTS[layout](X.astype(dtype)), y)
    assert_array_equal(found, expected(X, y))


@pytest.mark.parametrize("dtype", SIGNED)
@given(
    rows=st.one_of(st.integers(2, 300), st.just(8000)),
    place=st.integers(0, 10**6),
    stray=st.sampled_from([0, 2, -2, 3, -3, 127, -127, -128]),
    layout=st.sampled_from(["rows", "columns", "in a table"]),
)
def test_one_stray_entry_is_noticed(dtype, rows, place, stray, layout):
    X, y = votes(rows, 7)
    X.flat[-1 - place % X.size] = stray
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fastfp.statistics.votes._LEAST_PRODUCTS", 0)
        assert_array_equal(gram_of(LAYOUTS[layout](X.astype(dtype)), y), expected(X, y))


@given(
    rows=st.integers(1, 400),
    members=st.one_of(st.integers(1, 60), st.sampled_from([319, 320, 700])),
    dtype=st.sampled_from(["f8", "f4", "f2", "i4", "u1", "?"]),
    layout=st.sampled_from(list(LAYOUTS)),
    weighted=st.booleans(),
)
def test_real_outputs(rows, members, dtype, layout, weighted):
    X, y = outputs(rows, members)
    X = LAYOUTS[layout]((np.maximum(X, 0) * 9).astype(dtype))
    y = 2 * y  # Truth values against ±1 are refused.
    weights = np.arange(1, rows + 1) % 3 if weighted else None
    assert_allclose(gram_of(X, y, weights), expected(X, y, weights if weighted else 1), atol=1e-9)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i1"])
@pytest.mark.parametrize("layout", list(LAYOUTS))
def test_narrow_pools_at_the_edges_of_vectors_and_panels(dtype, layout):
    for rows, members in itertools.product([1, 7, 8, 9, 248, 249, 505], [1, 2, 7, 8, 9, 17, 47]):
        X, y = outputs(rows, members)
        X, y = LAYOUTS[layout]((9 * X).astype(dtype)), (3 * y).astype(dtype)[::-1]
        weights = np.arange(1, rows + 1).astype("f4")[::-1]
        assert_allclose(gram_of(X, y), expected(X, y), 1e-12, 1e-9)
        assert_allclose(gram_of(X, y, weights), expected(X, y, weights), 1e-12, 1e-7)


def test_very_wide_real_outputs():
    X, y = outputs(20, 2600)
    assert np.abs(gram_of(X, y) - expected(X, y)).max() < 1e-12


def test_wide_votes():
    X, y = votes(6000, 1500)
    assert_array_equal(gram_of(X.astype(np.int8), y), expected(X, y))


@pytest.mark.parametrize("make", [votes, outputs])
def test_threads_change_no_bit(make, monkeypatch):
    X, y = make(130_001, 50)
    found = []
    for threads in (1, 2, 3):
        monkeypatch.setattr(resources, "thread_limit", lambda threads=threads: threads)
        found.append(gram_of(X, y))
    assert_allclose(found[0], expected(X, y), rtol=1e-12, atol=1e-8)
    assert_array_equal(found[0], found[1])
    assert_array_equal(found[0], found[2])


def test_thread_limits_are_respected(monkeypatch):
    resources.thread_limit()
    with threadpool_limits(1):
        assert resources.thread_limit() == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert resources.thread_limit() == 1


@pytest.mark.parametrize("dtype", [*SIGNED, "u1", "u8", "?"])
@given(
    rows=st.one_of(st.integers(2, 400), st.just(7681)),
    members=st.integers(1, 20),
    layout=st.sampled_from(list(LAYOUTS)),
    target=st.sampled_from([(0, 1), (-1, 1), (0.5, 3)]),
    levels=st.sampled_from(
        [None, range(9), range(256), (0.66, 2.07), (0, 1e-3, 7, 1e9), (False, True)]
    ),
    signed=st.booleans(),
)
def test_zero_one_and_weighted_votes_are_counted(
    dtype, rows, members, layout, target, levels, signed
):
    X, y = votes(rows, members, rows)
    signed = signed and dtype in SIGNED and target != (0, 1)
    target = (0, 1) if target == (-1, 1) and not signed else target
    X, y = X if signed else X > 0, np.take(target, y > 0)
    weights = levels and np.append(np.random.default_rng(rows).choice(levels, rows - 1), levels[-1])
    with pytest.MonkeyPatch.context() as patch:
        only_counting(patch)
        patch.setattr("fastfp.statistics.rows._gram_of_errors", lambda *_: None)  # Not of votes.
        found = gram_of(LAYOUTS[layout](X.astype(dtype)), y, weights)
    total = rows if levels is None else weights.sum()
    assert_allclose(found, expected(X, y, 1 if levels is None else weights), 0, 1e-11 * total)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i1", "u1"])
@given(
    place=st.integers(0, 10**6), stray=st.sampled_from([2, 3, 64, 127]), weight=st.integers(0, 1)
)
def test_a_stray_entry_among_zero_one_votes_is_noticed(dtype, place, stray, weight):
    X, y = votes(300, 40)
    X, weights = (X > 0).astype(dtype), np.arange(300) % 3 if weight else None
    X.flat[place % X.size] = stray
    assert_allclose(gram_of(X, y, weights), expected(X, y, weights if weight else 1), 0, 1e-9)
