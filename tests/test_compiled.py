"""`solve` and `solve_incremental`, called from the user's own Numba code."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastfp

from .support import active_t2, clarabel_weights, outputs, run_python, votes

NONE = np.empty(0)


@numba.njit
def called(X, y, t1, t2=np.nan, share=np.nan, s=NONE, w0=NONE, sum_to_t1=False, visit=False):
    """One signature for all options, since each takes seconds to compile."""
    least, fraction = None if np.isnan(t2) else t2, None if np.isnan(share) else share
    s, w0 = s if len(s) else np.ones(len(X)), w0 if len(w0) else np.zeros(X.shape[1])
    if visit:
        return fastfp.solve_incremental(X, y, t1, least, diversity=fraction, sample_weight=s, w0=w0)
    return fastfp.solve(
        X, y, t1, least, diversity=fraction, sample_weight=s, w0=w0, sum_to_t1=sum_to_t1
    )


def call(
    X,
    y,
    t1=1.0,
    t2=np.nan,
    diversity=np.nan,
    sample_weight=NONE,
    w0=NONE,
    sum_to_t1=False,
    visit=False,
):
    return called(X, y, t1, t2, diversity, sample_weight, w0, sum_to_t1, visit)


@pytest.mark.parametrize("visit", [False, True])
@pytest.mark.parametrize("shape", [(2, 4), (60, 8), (9000, 5), (300, 40)])
def test_every_option_works_as_in_python(shape, visit):
    X, y = outputs(*shape)
    s, w0 = 1.0 + np.arange(len(y)) % 3, np.linspace(0, 1, shape[1])
    options = [{}, {"t2": active_t2(X, y)}, {"diversity": 0.3}, {"sample_weight": s}, {"w0": w0}]
    for given in options + [{"sum_to_t1": True, "diversity": 0.2, "sample_weight": s}] * (
        not visit
    ):
        found, expected = call(X, y, visit=visit, **given), fastfp.solve(X, y, 1, **given)
        assert found.success
        assert expected.success
        assert_allclose(X @ found.weights, X @ expected.weights, atol=1e-7)
        assert found.objective == pytest.approx(expected.objective, abs=1e-9)
        assert abs(found.gap) <= 1e-9 * y @ y
        assert shape[0] < shape[1] or found.diversity == pytest.approx(expected.diversity)


def test_whatever_is_not_proved_has_no_weights():
    X, y = outputs(60, 8)
    for given in [
        {"X": np.where(np.eye(60, 8), np.nan, X)},
        {"y": np.append(y[1:], np.inf)},
        {"y": y[1:].copy()},
        {"X": X[:0], "y": y[:0]},
        {"X": np.sign(X), "y": (y + 1) / 2},
        {"X": X + y[:, None] + 1e9, "y": y + 1e9},
        {"X": 1e200 * X, "y": 1e200 * y},
        *({"t1": t1} for t1 in (0.0, -1.0, np.inf, np.nan)),
        *({"t2": t2} for t2 in (1e9, -np.inf)),
        {"diversity": 1.5},
        {"diversity": 0.5, "t2": 1.0},
        *({"sample_weight": s} for s in (-np.ones(60), np.zeros(60), np.ones(61))),
        *({"w0": w0} for w0 in (np.ones(9), np.full(8, np.nan))),
    ]:
        found = call(**{"X": X, "y": y} | given)
        assert not found.success, given
        assert np.isnan([*found.weights, found.objective, found.diversity, found.gap]).all()
        assert len(found.weights) == 8


def test_a_member_may_equal_y_and_an_offset_is_no_harm_to_a_large_objective():
    X, y = votes(60, 8)
    X[:, 3] = y
    assert_allclose(call(X, y).weights, np.eye(8)[3], atol=1e-12)
    assert call(X + 1e7, y + 1e7, 0.5).weights.sum() == pytest.approx(0.5)


def test_votes_are_counted_in_a_parallel_loop():
    @numba.njit(parallel=True)
    def path(table, y, t1):
        weights = np.empty((len(t1), table.shape[1] - 1))
        for k in numba.prange(len(t1)):
            weights[k] = fastfp.solve_incremental(table[:, :-1], y, t1[k]).weights
        return weights

    (X, y), t1 = votes(17_000, 30), np.linspace(0.2, 1.4, 7)
    stray = X.copy()
    stray[9000, 4] = 3
    for A, a in (X, y), (X, 0.5 * y), (stray, y), (1 * (X > 0), 1.0 * (y > 0)):
        found = path(np.c_[A, np.arange(len(y)) % 99].astype(np.int8), a, t1)
        assert_allclose(found, fastfp.Problem(A, a).solve_grid(t1).weights, atol=1e-9)
    assert_allclose(found[3], clarabel_weights(1.0 * A, a, t1[3]), atol=1e-3)


def test_the_users_function_may_be_cached_and_may_be_the_first_to_use_fastfp(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import fastfp, numba\n"
        "@numba.njit(cache=True)\n"
        "def loss(X, y):\n"
        "    return fastfp.solve(X, y, 1).objective\n"
    )
    code = f"""
        import sys, numpy as np; sys.path.insert(0, {str(tmp_path)!r})
        from mine import loss
        print(loss(np.eye(2, dtype=int), np.array([3, 1])), len(loss.stats.cache_hits))
    """
    assert [run_python(code) for _ in range(2)] == ["2.5 0", "2.5 1"]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X, y: fastfp.solve(y, y, 1.0), "X must be a 2-D array of real numbers"),
        (lambda X, y: fastfp.solve(X, y, 1.0, sample_weight=X), "sample_weight must be a 1-D"),
        (lambda X, y: fastfp.solve_incremental(X, y, 1.0, polish=False), "the keywords diversity"),
    ],
)
def test_arguments_that_cannot_work_are_named(function, message):
    with pytest.raises(numba.TypingError, match=message):
        numba.njit(function)(*outputs())


def test_the_compiled_and_the_python_call_have_the_same_bits():
    X, y = outputs(60, 8)
    expected = fastfp.solve_incremental(X, y, 1, sample_weight=np.ones(60))
    assert_array_equal(call(X, y, visit=True).weights, expected.weights)
