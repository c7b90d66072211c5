"""`Problem` on Dask arrays, with threads and with two worker processes."""

import os
from contextlib import nullcontext

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastfp
from fastfp import Problem
from fastfp.solvers import on_dask

from ..support import active_t2, clarabel_weights, outputs, votes
from .cluster import local_client

UNEVEN = (0, 1, 70, 0, 3, 100, 2, 2, 2, 20, 0)


def assert_statistics(problem, X, y, weights=None):
    Z = np.column_stack([X, y])
    expected = Z.T @ (Z if weights is None else Z * weights[:, None])
    assert_allclose(problem._stats.gram, expected, rtol=1e-12, atol=1e-11)
    assert problem._stats.rows == len(X)


@settings(max_examples=20)
@given(st.lists(st.integers(0, 200), max_size=20), st.integers(1, 12), st.booleans())
def test_dask_chunks_and_memory_agree(cuts, columns, weighted):
    X, y = outputs()
    weights = np.arange(200) // 50 * 0.5 if weighted else None
    edges = [0, *sorted(cuts), 200]
    lazy = da.from_array(X, chunks=(tuple(np.diff(edges).tolist()), columns))
    parts = [np.split(array, edges[1:-1]) for array in (X, y, weights)[: 2 + weighted]]
    expected = Problem(X, y, weights).solve(1.0).weights
    for problem in (
        Problem(lazy, da.from_array(y, chunks=77), weights),
        Problem.from_chunks(zip(*parts, strict=True)),
    ):
        assert_statistics(problem, X, y, weights)
        assert_allclose(problem.solve(1.0).weights, expected, atol=1e-11)


def test_blocks_of_unknown_length():
    X, y = votes()
    keep = np.arange(200) % 70 > 30
    mask = da.from_array(keep, chunks=25)
    lazy_X, lazy_y = da.from_array(X, chunks=(25, 12))[mask], da.from_array(y, chunks=25)[mask]
    for pair in [(lazy_X, lazy_y), (lazy_X, y[keep]), (X[keep], lazy_y)]:
        assert_statistics(Problem(*pair), X[keep], y[keep])


def test_a_dask_dataframe():
    X, y = outputs(members=3)
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abc")).assign(y=y), npartitions=3)
    assert_statistics(Problem(frame[list("abc")], frame["y"]), X, y)


def test_a_source_of_both_X_and_y_is_read_once():
    reads = []

    def load(block):
        reads.append(len(block))
        return block

    Z = da.from_array(np.column_stack(outputs()), chunks=(50, 13)).map_blocks(load, meta=np.eye(0))
    Problem(Z[:, :-1], Z[:, -1])
    assert reads == [50] * 4


def test_faults_are_named():
    X, y = outputs()
    lazy = da.from_array(X.copy(), chunks=(UNEVEN, 5))
    X[150, 7] = np.nan
    for arguments, message in [
        ((da.from_array(X, chunks=(UNEVEN, 5)), y), "NaN at row 150, member 7"),
        ((lazy, y[1:]), "y has 199 entries"),
        ((lazy, y, np.zeros(200)), "all zero"),
        ((lazy[:0], y[:0]), "empty"),
        ((lazy[:, 0], y), "2-D"),
    ]:
        with pytest.raises(ValueError, match=message):
            Problem(*arguments)


def test_two_worker_processes_reduce_their_own_blocks(monkeypatch):
    X, y = outputs()
    t2, here = active_t2(X, y), os.getpid()

    def on_a_worker(block):
        assert os.getpid() != here
        return block

    lazy = da.from_array(X, chunks=(UNEVEN, 5)).map_blocks(on_a_worker, meta=np.eye(0))
    with local_client(processes=True) as client:
        assert len({here, *client.run(os.getpid).values()}) == 3
        # The workers import their own fastfp, so this only stops rows from being reduced here.
        monkeypatch.delattr(fastfp.statistics.chunks, "from_rows")
        problem = Problem(lazy, da.from_array(y, chunks=33))
        monkeypatch.undo()
    assert_statistics(problem, X, y)
    assert_allclose(problem.solve(1.0, t2).weights, clarabel_weights(X, y, 1.0, t2), atol=1e-4)


def merged_frame():
    X, y = outputs(2000, 3)
    table = pd.DataFrame(X, columns=list("abc")).assign(id=range(2000))
    labels = pd.DataFrame({"id": range(2000), "y": y, "s": np.arange(2000) % 3})
    frames = (dd.from_pandas(t, 4) for t in (table, labels[::-1].reset_index(drop=True)))
    return next(frames).merge(next(frames), on="id"), (X, y, np.arange(2000) % 3)


@pytest.mark.parametrize("cluster", [False, True])
def test_columns_of_a_merged_frame_stay_paired_and_other_rows_are_refused(cluster):
    with local_client(processes=False) if cluster else nullcontext():
        frame, rows = merged_frame()
        members = frame[list("abc")]
        for _ in range(2 if cluster else 8):  # The order depends on which task finishes first.
            assert_statistics(Problem(members, frame["y"], frame["s"]), *rows)
        for pair in (members, rows[1]), (members.values, frame["y"].values):
            with pytest.raises(ValueError, match="may not pair up"):
                Problem(*pair)


def test_a_pandas_target_is_paired_with_a_dask_frame_by_index():
    X, y = outputs()
    frame = pd.DataFrame(X, np.arange(200) + 1000)
    target = pd.Series(y, frame.index).sample(frac=1, random_state=0)
    assert_statistics(Problem(dd.from_pandas(frame, 3), target), X, y)


def wide_pool():
    X, y = outputs(900, 700)
    X[:, 15:] += np.random.default_rng(0).normal(size=(900, 1)) - 0.8 * y[:, None]
    X[:, 600] = X[:, 3]
    return X, y, np.arange(900) % 3


@pytest.mark.parametrize("solver", [fastfp.solve, fastfp.solve_incremental])
def test_a_wide_pool_is_solved_by_worker_processes_without_its_gram_matrix(solver, monkeypatch):
    X, y, s = wide_pool()
    expected = Problem(X, y, s).solve(1, diversity=0.2)
    monkeypatch.setattr(on_dask, "from_dask", lambda _: pytest.fail("all of G was built"))
    with local_client(processes=True):
        spread = da.from_array(X, ((0, 400, 1, 499), (300, 400)))
        found = solver(spread, y, 1, diversity=0.2, sample_weight=s)
    assert found.status == "optimal"
    assert_allclose(found.weights, expected.weights, atol=1e-7)


def test_a_wide_pool_keeps_the_guards():
    X, y, _ = wide_pool()
    expected = fastfp.solve(X, y, 1, sum_to_t1=True).weights
    for factor, shift in (1e170, 0), (1, 1e8):
        moved = da.from_array(factor * X + shift, (300, -1)), factor * y + shift
        assert_allclose(fastfp.solve(*moved, 1, sum_to_t1=True).weights, expected, atol=1e-5)
    X[701, 650] = np.nan
    with pytest.raises(ValueError, match=r"block 2: .*NaN at row 701, member 650"):
        fastfp.solve_incremental(da.from_array(X, (300, -1)), y, 1)


@pytest.mark.parametrize("options", [{}, {"max_iter": 3, "polish": False}])
def test_the_per_sample_loop_visits_dask_blocks_as_it_does_an_array(options):
    X, y = outputs()
    spread, t2 = da.from_array(X, (UNEVEN, -1)), active_t2(X, y)
    found = fastfp.solve_incremental(spread, y, 1, t2, problem=Problem(X, y), **options)
    assert_allclose(
        found.weights, fastfp.solve_incremental(X, y, 1, t2, **options).weights, atol=1e-9
    )
    with pytest.raises(ValueError, match="not built from"):
        fastfp.solve_incremental(spread, y, 1, problem=Problem(X, -y))


@pytest.mark.parametrize("members", [2, 12])
def test_columns_of_a_frame_from_parquet_files_stay_paired(members, tmp_path):
    X, y = outputs()
    names = [f"m{j}" for j in range(X.shape[1])]
    dd.from_pandas(pd.DataFrame(X, columns=names).assign(y=y), 12).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    assert_statistics(Problem(frame[names[:members]], frame["y"]), X[:, :members], y)
