"""Options together, and AUC on any scores."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special
from sklearn.metrics import roc_auc_score

from fastfp import Blend, Problem

from ..support import blend_weights, clarabel_weights
from .test_groups import own_weights, series
from .test_shrinkage import SEEDS, augmented, pool

X, Y, LABELS = series()
OPTIONS = {
    "metric": "mae",
    "shrinkage": "auto",
    "negative": True,
    "by": LABELS,
    "diversity": 0.3,
    "max_members": 2,
    "sample_weight": np.arange(len(Y)) % 3 + 0.5,
    "cv": np.arange(len(Y)) % 3,
}
APART = [{"metric", other} for other in ("shrinkage", "negative", "by", "diversity")]


@pytest.mark.parametrize("pair", list(itertools.combinations(OPTIONS, 2)), ids=" ".join)
def test_two_options_go_together_unless_the_manual_says_otherwise(pair):
    options = {name: OPTIONS[name] for name in pair}
    if set(pair) in [*APART, {"negative", "max_members"}]:
        with pytest.raises(ValueError, match=r"squared error only|cannot go with"):
            Blend.fit(X, Y, **options)
        return
    report = Blend.fit(X, Y, **options).report
    assert report["status"] == "optimal"
    assert report[report["metric"]]["cross_validated"] > 0


def with_diversity(A, b, fraction):
    low, high = Problem(A, b).diversity_range(1, sum_to_t1=True)
    return clarabel_weights(A, b, 1, low + fraction * (high - low), sum_to_t1=True)


@given(SEEDS, st.sampled_from([0.2, 0.7]))
def test_diversity_with_shrinkage_is_that_of_the_penalised_problem(seed, fraction):
    X, y = pool(seed)
    expected = with_diversity(*augmented(X - y[:, None], 9), fraction)
    found = blend_weights(Blend.fit(X, y, shrinkage=9, diversity=fraction, cv=None))
    assert expected is None or np.abs(found - expected).max() < 2e-3


def test_diversity_holds_in_each_group():
    blend = Blend.fit(X, Y, by=LABELS, shrinkage=0, diversity=0.5)
    errors = (X - Y[:, None])[LABELS == 30]
    assert_allclose(own_weights(blend, 30), with_diversity(errors, np.zeros(45), 0.5), atol=2e-3)


def test_diversity_with_negative_weights_matches_slsqp():
    X, y = pool(members=4)
    C, start = (X - y[:, None]).T @ (X - y[:, None]) / len(y), np.full(4, 0.25)

    def diversity(w):
        return C.diagonal() @ w - w @ C @ w

    def least(function, *limits):
        limits = [{"type": "eq", "fun": lambda w: w.sum() - 1}, *limits]
        return optimize.minimize(function, start, constraints=limits, tol=1e-13).x

    low, high = diversity(least(lambda w: w @ C @ w)), diversity(least(lambda w: -diversity(w)))
    wanted = {"type": "ineq", "fun": lambda w: diversity(w) - low - 0.4 * (high - low)}
    found = blend_weights(Blend.fit(X, y, negative=True, diversity=0.4))
    assert_allclose(found, least(lambda w: w @ C @ w, wanted), atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"shrinkage": "auto"}, {"metric": "mae"}])
def test_a_fill_value_only_drops_its_member(options):
    X, y = pool(members=5)
    X[7, 2] = 1e20
    found, expected = (Blend.fit(each, y, **options) for each in (X, np.delete(X, 2, 1)))
    assert_allclose(blend_weights(found), np.insert(blend_weights(expected), 2, 0), atol=1e-6)
    assert found.report[found.report["metric"]] == pytest.approx(
        expected.report[found.report["metric"]], rel=1e-5
    )


def test_auc_takes_scores_on_any_scale_and_saves_them_as_version_4(shell):
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.3
    z = y[:, None] + rng.normal(size=(3000, 2))
    scores = {"margin": 500 * z[:, 0] + 90, "p": special.expit(z[:, 1] / 2)}
    blend = Blend.fit(scores, y, metric="auc")
    blend.save("blend.json")
    found = roc_auc_score(y, Blend.load("blend.json").apply(scores))
    assert found == pytest.approx(blend.report["roc_auc"]["fitted"])
    assert found > roc_auc_score(y, z.sum(axis=1)) - 0.002
    with open("blend.json") as file:  # noqa: PTH123
        assert json.load(file)["version"] == 4


@pytest.mark.parametrize("seed", range(5))
def test_weak_scores_are_not_taken_for_shuffled_rows(seed):
    rng = np.random.default_rng(seed)
    y = rng.random(150) < 0.5
    scores = 2.5 * y[:, None] + 5 * rng.normal(size=(150, 3))
    assert Blend.fit(scores, y, metric="auc").report["roc_auc"]["fitted"] > 0.55
