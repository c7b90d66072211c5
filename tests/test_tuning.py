"""`tune`, against a cross-validation on the rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, TimeSeriesSplit

import fastfp

from .support import active_t2, default_folds, outputs, votes

ROWS = np.arange(120)
CVS = {
    "number": (4, None),
    "labels": (np.where(ROWS < 50, "b", "a"), [(ROWS < 50, ROWS >= 50), (ROWS >= 50, ROWS < 50)]),
    "shuffled": (cv := KFold(3, shuffle=True, random_state=0), list(cv.split(ROWS))),
    "time": (cv := TimeSeriesSplit(2, gap=5), list(cv.split(ROWS))),
}


@pytest.mark.parametrize("form", CVS)
@settings(max_examples=10)
@given(st.integers(0, 10**6), st.sampled_from([votes, outputs]), st.booleans(), st.booleans())
def test_errors_are_those_of_a_plain_cross_validation(form, seed, make, weighted, sum_to_t1):
    (cv, splits), (X, y) = CVS[form], make(120, 7, seed)
    splits = splits or [(k != (own := default_folds(y, 4, True)), k == own) for k in range(4)]
    X, s = (
        np.asfortranarray(X[:, [0, 1, 2, 2, 3, 4, 5, 6]]),
        ROWS % 3 + 0.5 if weighted else np.ones(120),
    )
    t1, shares = [1.0, 0.5], [0.6, 0, 0.2]
    mode = {"sum_to_t1": sum_to_t1}
    tuned = fastfp.tune(
        X, y, t1=t1, diversity=shares, cv=cv, sample_weight=s if weighted else None, **mode
    )

    expected = np.empty((2, 3, len(splits)))
    for i, j, k in np.ndindex(expected.shape):
        train, test = splits[k]
        problem = fastfp.Problem(X[train], y[train], s[train])
        low, high = problem.diversity_range(t1[i], **mode)
        w = problem.solve(
            t1[i], low + shares[j] * (high - low) if shares[j] else None, **mode
        ).weights
        expected[i, j, k] = np.average((X[test] @ w - y[test]) ** 2, weights=s[test])
    assert_allclose(tuned.errors, expected, 1e-6)
    best = expected[t1.index(tuned.t1), shares.index(tuned.diversity)]
    assert best.mean() == pytest.approx(expected.mean(axis=2).min())
    whole = fastfp.solve(X, y, tuned.t1, diversity=tuned.diversity, sample_weight=s, **mode)
    assert_allclose(tuned.result.weights, whole.weights, atol=1e-7)


def test_it_prints_and_draws():
    tuned = fastfp.tune(*outputs(), t1=[0.2, 0.1], diversity=[0, 0.5])
    assert "Best of 4 settings by 3 folds: t1=0.2" in repr(tuned)
    assert "a larger one may do better" in repr(tuned)
    ax = tuned.plot(Figure().subplots())
    assert_allclose(ax.images[0].get_array(), tuned.errors.mean(axis=2)[::-1])
    assert ax.lines[0].get_ydata() == [1]


X, y = outputs()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"t1": []}, "t1 must be one value or a list"),
        ({"diversity": [2]}, "diversity must lie"),
        ({"cv": None}, "cv must be"),
        ({"sample_weight": np.arange(200) % 3, "cv": np.arange(200) % 3}, "every fold needs rows"),
        ({"X": np.where(np.arange(200)[:, None] == 100, np.nan, X)}, "row 100, member 0"),
        ({"X": 1e200 * X, "y": 1e200 * y}, "rescale"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastfp.tune(**{"X": X, "y": y, "t1": 1, **change})


def test_evaluate_needs_no_rows():
    problem, stack = fastfp.Problem(X, y), np.random.default_rng(0).normal(size=(2, 3, 12))
    assert_allclose(problem.evaluate(stack), np.sum((stack @ X.T - y) ** 2, axis=-1) / 2)
    assert problem.evaluate([0] * 12) == pytest.approx(y @ y / 2)
    for weights, message in [(np.ones(11), "last axis"), (np.r_[np.nan, np.ones(11)], "finite")]:
        with pytest.raises(ValueError, match=message):
            problem.evaluate(weights)


def test_the_default_folds_are_runs_of_the_rows_that_have_weight():
    values, s = y + X[:, 0], np.arange(200) >= 80
    expected = fastfp.tune(X[s], values[s], t1=1, cv=KFold(3)).errors
    assert_allclose(fastfp.tune(X[s], values[s], t1=1).errors, expected)
    assert_allclose(fastfp.tune(X, values, t1=1, sample_weight=s).errors, expected)


@pytest.mark.parametrize("factor", [0, 0.3, np.float64(2), 1e-300, 1e300])
def test_old_rows_can_be_forgotten(factor):
    old, new = fastfp.Problem(X[:80], y[:80]), fastfp.Problem(X[80:], y[80:])
    weighted = fastfp.Problem(X, y, np.where(np.arange(200) < 80, factor, 1))
    for joined in (factor * old + new, sum([old * factor, new])):
        assert_allclose(
            joined.solve(1, diversity=0.4).weights,
            weighted.solve(1, diversity=0.4).weights,
            atol=1e-8,
        )
        assert joined.evaluate(np.ones(12)) == pytest.approx(weighted.evaluate(np.ones(12)))


def test_repeated_forgetting_does_not_underflow():
    problem, t2 = fastfp.Problem(X, y), active_t2(X, y)
    faded = problem
    for _ in range(50):
        faded = 1e-9 * faded
    assert_allclose(faded.solve(1, diversity=0.5).weights, problem.solve(1, t2).weights, atol=1e-8)
    for factor in (-1, np.nan, np.inf, "2", problem):
        with pytest.raises((ValueError, TypeError), match="factor"):
            problem * factor


@pytest.mark.parametrize("weight", [np.float16(5000), np.float32(1e37), np.int64(2**62)])
def test_sample_weights_are_not_summed_in_their_own_dtype(weight):
    X, y = outputs()
    tuned = fastfp.tune(X, y, t1=[0.1, 1], sample_weight=np.full(len(y), weight))
    assert_allclose(tuned.errors, fastfp.tune(X, y, t1=[0.1, 1]).errors)


@pytest.mark.parametrize(("scale", "weight"), [(1e-170, 1.0), (1e-10, 1e307), (1e170, 1.0)])
def test_errors_beyond_float64_are_refused(scale, weight):
    X, y = outputs()
    with pytest.raises(ValueError, match="beyond float64"):
        fastfp.tune(scale * X, scale * y, t1=[0.1, 1], sample_weight=np.full(len(y), weight))


def test_errors_of_zero_are_not_taken_for_underflow():
    X, y = votes()
    assert not fastfp.tune(X, 0 * y, t1=1).errors.any()


@pytest.mark.parametrize("cv", [5, np.int64(5), 10**30])
def test_more_folds_than_rows_are_refused(cv):
    with pytest.raises(ValueError, match="but X has only 4 rows"):
        fastfp.tune(*outputs(4), t1=1, cv=cv)


def test_none_is_not_reported_as_nan():
    with pytest.raises(TypeError, match="diversity must hold real numbers, not None"):
        fastfp.tune(*outputs(), t1=1, diversity=None)
