"""The benchmarks' pools, and that their peers and judges compute what they claim to."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastfp
from benchmarks import measure, peers, pools, table, targets
from benchmarks.tracked import iterations as bench_iterations

from . import support


def mean_cosine(X):
    unit = X / np.linalg.norm(X, axis=0)
    return (unit.T @ unit)[np.triu_indices(X.shape[1], 1)].mean()


@given(st.integers(1, 1500), st.integers(1, 120), st.sampled_from(pools.KINDS), st.integers(0, 9))
def test_pools_are_seeded_and_of_their_kind(rows, members, kind, seed):
    X, y = pools.generate(rows, members, kind, seed)
    assert X.shape == (rows, members)
    assert set(y) <= {-1, 1}
    assert pools.is_votes(X) == (kind == "votes")
    assert_array_equal(X, pools.generate(rows, members, kind, seed)[0])


@pytest.mark.parametrize(("kind", "cosine"), [("votes", 0.87), ("real", 0.92)])
def test_members_are_correlated_and_the_optimum_is_sparse(kind, cosine):
    pool = pools.named("phishing", kind)
    result = fastfp.solve(*pool)
    assert mean_cosine(pool.X) == pytest.approx(cosine, abs=0.01)
    assert 5 < len(result.support) < 40
    assert result.multiplier > 0


@pytest.mark.parametrize(("kind", "suffix"), [("votes", "votes"), ("real", "margins")])
def test_members_are_as_correlated_as_real_ones(shared, kind, suffix):
    real = [mean_cosine(pools.load(path)[0]) for path in shared.glob(f"cases/*_{suffix}.npz")]
    assert min(real) < mean_cosine(pools.generate(5000, 100, kind)[0]) < max(real)


def test_the_users_pool_replaces_the_generated_ones(tmp_path, monkeypatch):
    X, y = support.votes()
    np.savez(tmp_path / "mine.npz", X=X.astype(np.int8), y=y)
    monkeypatch.setenv("FASTFP_POOL", str(tmp_path / "mine.npz"))
    assert pools.names("adult", "heart") == ["mine.npz"]
    assert_array_equal(pools.named("mine.npz", None).X, X)
    with pytest.raises(NotImplementedError):
        pools.named("mine.npz", "real")


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.write_text("1,2"), "not an .npz file"),
        (lambda path: np.savez(path, votes=[[1]]), "named X and y"),
        (lambda path: np.savez(path, X=[[np.nan]], y=[1]), "(?i)pool.npz: .*nan"),
    ],
)
def test_bad_files_are_named(tmp_path, write, message):
    write(tmp_path / "pool.npz")
    with pytest.raises(ValueError, match=message):
        pools.load(tmp_path / "pool.npz")


@pytest.mark.parametrize("name", ["200x12", "8x12"])
def test_clarabel_is_given_the_same_problem(name):
    pool = pools.named(name, "real")
    objective, violation = table.judge(pool, peers.clarabel_on_gram(pool)())
    assert objective == pytest.approx(fastfp.solve(*pool).objective, rel=1e-6)
    assert violation < 1e-6


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_closed_form_is_least_squares(dtype):
    X, y = support.votes()
    assert_allclose(peers.closed_form(X.astype(dtype), y.astype(dtype)), np.linalg.lstsq(X, y)[0])


@pytest.mark.parametrize(
    ("w", "violation"), [((1, 1), 0), ((-0.5, 0.1), 2.52), ((1.5, 1.5), 0.5), ((0.5, 0), 0.5)]
)
def test_violations(w, violation):
    pool = pools.Case(np.array([[1.0, -1.0]]), np.ones(1), 2.0, 0.5)
    assert table.judge(pool, np.array(w, float))[1] == pytest.approx(violation)


@pytest.mark.parametrize("algorithm", bench_iterations.ALGORITHMS)
def test_both_versions_do_the_same_iterations(algorithm):
    _, ours, theirs = bench_iterations.compiled_and_plain(pools.named("300x12", "real"), algorithm)
    assert_allclose(ours(), theirs(), atol=1e-8)


def test_targets_are_missed_on_either_side():
    missed = [targets.Line("", "", value, 1, 2).missed for value in (0.9, 1, 2, 2.1, np.nan)]
    assert missed == [True, False, False, True, True]


def test_times_are_formatted():
    found = [measure.format_seconds(seconds) for seconds in (1234, 0.01234, 5e-6, 2.5e-7)]
    assert found == ["1230 s", "12.3 ms", "5 µs", "250 ns"]
