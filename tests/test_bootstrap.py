import pickle

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastfp

from .support import outputs

matplotlib.use("Agg")


def test_each_resample_is_a_solve_on_rows_drawn_with_replacement():
    X, y = outputs()
    spread = fastfp.bootstrap(X, y, 1, diversity=0.2, n_resamples=5, random_state=3)
    generator = np.random.default_rng(3)
    for w in spread.weights:
        rows = generator.integers(200, size=200)
        assert_allclose(w, fastfp.solve(X[rows], y[rows], 1, diversity=0.2).weights, atol=1e-9)
    assert_array_equal(pickle.loads(pickle.dumps(spread)).weights, spread.weights)


def test_intervals_match_the_standard_error_and_tell_useless_members_apart():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(2500, 3))
    y = X @ [0.5, 0.3, -0.2] + generator.normal(size=2500)
    spread = fastfp.bootstrap(X, y, 2, n_resamples=1000, random_state=np.random.RandomState(0))
    low, high = spread.interval(0.95)
    assert_allclose(high - low, [0.08, 0.08, 0], atol=0.01)  # 2 x 1.96 / sqrt(2500).
    assert_array_equal(spread.frequency, [1, 1, 0])
    assert "Of 2 kept members, 2 have a 95% interval above zero" in repr(spread)
    ax = spread.plot()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0 (100%)", "1 (100%)"]
    matplotlib.pyplot.close(ax.figure)


def test_resamples_that_cannot_reach_t2_are_counted_and_left_out():
    X, y = outputs()
    high = fastfp.Problem(X, y).diversity_range(1)[1]
    spread = fastfp.bootstrap(X, y, 1, 0.999 * high, n_resamples=40, random_state=0)
    missed = np.isnan(spread.weights).all(axis=1).sum()
    assert 0 < missed < 40
    assert f"({missed} infeasible)" in repr(spread)
    assert np.isfinite(spread.interval()).all()


@pytest.mark.parametrize("options", [{"n_resamples": 0}, {"n_resamples": 10**9}, {"t2": 1e9}])
def test_bad_settings_are_refused(options):
    with pytest.raises(ValueError, match=r"n_resamples|the most is|infeasible"):
        fastfp.bootstrap(*outputs(), 1, **options)
