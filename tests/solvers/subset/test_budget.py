"""Members chosen by their cost, against brute force."""

from contextlib import suppress
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import fastfp
from fastfp import Blend, PruningCurveDisplay, SparseEnsembleRegressor

from ...support import outputs

matplotlib.use("agg")


def draw(seed, n):
    generator = np.random.default_rng(seed)
    X, y = outputs(40, n, seed)
    costs = generator.choice([0, 0.1, 0.2, 1, 1, 2.5, 7], n)
    if seed % 3 == 0:  # A copy, at another price.
        X[:, -1] = X[:, 0]
    return X, y, costs, costs.min() + generator.choice([0, 0.3, 1, 2, 4]), generator


def affordable(costs, budget, cap=None):
    sizes = range(1, (cap or len(costs)) + 1)
    subsets = (list(s) for k in sizes for s in combinations(range(len(costs)), k))
    return [s for s in subsets if costs[s].sum() <= budget + 1e-9]


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.integers(2, 8), st.booleans(), st.sampled_from([None, None, 2, 3]))
def test_select_finds_the_best_subset_within_the_budget(seed, n, sum_to_t1, cap):
    X, y, costs, budget, generator = draw(seed, n)
    problem, best = fastfp.Problem(X, y), np.inf
    t2 = generator.uniform(0, problem.diversity_range(1)[1]) if seed % 4 == 0 else None
    for members in affordable(costs, budget, cap):
        with suppress(fastfp.InfeasibleError):
            best = min(best, fastfp.solve(X[:, members], y, 1, t2, sum_to_t1=sum_to_t1).objective)
    options = {"t2": t2, "sum_to_t1": sum_to_t1, "costs": costs, "budget": budget}
    if best == np.inf:
        with pytest.raises(fastfp.InfeasibleError, match="is infeasible"):
            problem.select(cap, **options)
        return
    for max_nodes in ["auto"] + [0, 3] * (t2 is None):
        found = problem.select(cap, max_nodes=max_nodes, **options)
        assert costs[found.support].sum() <= budget + 1e-9
        assert len(found.support) <= (cap or n)
        assert found.objective - found.subset_gap - 1e-8 <= best <= found.objective + 1e-8
        assert found.subset_gap == 0 or max_nodes != "auto"


def test_equal_costs_are_a_cap():
    problem = fastfp.Problem(*outputs(300, 30))
    priced, capped = problem.select(costs=np.full(30, 0.1), budget=0.3), problem.select(3)
    assert priced.support.tolist() == capped.support.tolist()


@pytest.mark.filterwarnings("ignore:duplicate")
@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from(["squared_error", "absolute_error"]))
def test_a_blend_under_a_budget(seed, metric):
    X, y, costs, budget, _ = draw(seed, 5)
    options = {"metric": metric, "cv": None, "task": "regression", "members": "*"}
    fits = (Blend.fit(X[:, members], y, **options) for members in affordable(costs, budget))
    best = min(blend.report[metric]["fitted"] for blend in fits)
    by_name = pd.Series(costs).sample(frac=1, random_state=0)
    report = Blend.fit(X, y, costs=by_name, budget=budget, **options).report
    assert report[metric]["fitted"] == pytest.approx(best)
    assert report["subset_gap"] == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "absolute_error"},
        {"metric": lambda y, p: np.mean(np.abs(y - p) ** 1.5)},
        {"shrinkage": "auto"},
        {"by": np.arange(200) % 4},
    ],
)
def test_every_kind_of_blend_stays_within_the_budget(options):
    (X, y), costs = outputs(200, 20), np.r_[50, np.arange(1, 20) % 5 + 1]
    X[:, 0] = 0.8 * y + 0.2 * X[:, 0]  # The best member is out of reach.
    blend = Blend.fit(X, y, task="regression", costs=costs, budget=7, **options)
    assert 1 < sum(costs[member.position] for member in blend.members) <= 7


def test_the_estimators_and_their_curve():
    X, noise = outputs(200, 4)
    y = X[:, 0] * X[:, 1] + X[:, 2] + 0.1 * noise
    models = [("ridge", Ridge()), ("gone", "drop"), ("knn", KNeighborsRegressor())]
    models.append(("tree", DecisionTreeRegressor(max_depth=3, random_state=0)))
    by_name = {"knn": 40, "tree": 2, "ridge": 1}
    for costs in [1, 0, 40, 2], by_name, pd.Series(by_name).sort_values():
        model = SparseEnsembleRegressor(models, costs=costs, budget=5).fit(X, y)
        assert set(model.support_) <= {0, 3}
    curve = PruningCurveDisplay.from_estimator(model, X, y, X, y, sizes=[1, 5, 100])
    assert curve.sizes.tolist() == [1, 5, 43]
    assert curve.first_k_costs.tolist() == [1, 1, 43]
    assert curve.scores[1] == pytest.approx(model.score(X, y))
    assert curve.ax_.lines[0].get_xdata().tolist() == curve.costs.tolist()
    assert (curve.costs <= curve.sizes).all()
    matplotlib.pyplot.close("all")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": [2, 3, 4], "budget": 1}, "budget is 1, but the cheapest member costs 2"),
        ({"costs": [2, -3, 4], "budget": 9}, "member 1's is -3"),
        ({"costs": [2, None, 4], "budget": 9}, "member 1's is missing"),
        ({"costs": [2, 3], "budget": 9}, "each of 3 members"),
        ({"costs": [2, 3, 4], "budget": np.nan}, "budget is nan"),
        ({"costs": [2, 3, 4]}, "go together"),
        ({"budget": 3}, "go together"),
    ],
)
def test_bad_costs_are_named(options, message):
    X, y = outputs(50, 3)
    with pytest.raises(ValueError, match=message):
        fastfp.Problem(X, y).select(**options)
    with pytest.raises(ValueError, match=message):
        Blend.fit(X, y, task="regression", **options)


def test_a_member_without_a_cost_is_named():
    with pytest.raises(ValueError, match="costs lacks the member '2'"):
        Blend.fit(*outputs(50, 3), task="regression", costs={0: 1, 1: 1}, budget=2)


def test_named_costs_need_named_members():
    with pytest.raises(ValueError, match="no names"):
        fastfp.Problem(*outputs(50, 2)).select(costs=pd.Series({"b": 1, "a": 5}), budget=2)
