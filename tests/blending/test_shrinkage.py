"""`shrinkage` and `negative`, against Clarabel and plain NumPy."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge

from fastfp import Blend, SparseEnsembleClassifier, SparseEnsembleRegressor

from ..cli_support import regression_table, write
from ..support import blend_weights, clarabel_weights

SEEDS, STRENGTHS = st.integers(0, 10_000), st.sampled_from([0.5, 20, 3000])


def pool(seed=0, rows=60, members=6):
    generator = np.random.default_rng(seed)
    y, shared = generator.normal(size=(2, rows))
    own = generator.normal(size=(rows, members)) * generator.uniform(0.1, 0.6, members)
    return 3 * y[:, None] + shared[:, None] * generator.uniform(0.5, 1.5, members) + own, 3 * y


def augmented(errors, strength, prior=None):
    """Return rows and targets whose least squares is the penalised problem."""
    n = errors.shape[1]
    root = np.sqrt(strength * (errors**2).mean(axis=0).min())
    prior = np.full(n, 1 / n) if prior is None else prior
    return np.vstack([errors, root * np.eye(n)]), np.r_[np.zeros(len(errors)), root * prior]


def signed(A, b):
    n = A.shape[1]
    system = np.block([[A.T @ A, np.ones((n, 1))], [np.ones(n), 0]])
    return np.linalg.solve(system, np.r_[A.T @ b, 1])[:n]


@given(SEEDS, st.integers(2, 12), STRENGTHS)
def test_shrinkage_solves_the_penalised_problem(seed, members, strength):
    X, y = pool(seed, members=members)
    counts = np.random.default_rng(seed).integers(0, 3, 60)
    blend = Blend.fit(X, y, shrinkage=strength, sample_weight=counts)
    A, b = augmented((X - y[:, None]).repeat(counts, axis=0), strength)
    if (expected := clarabel_weights(A, b, 1, sum_to_t1=True)) is not None:
        assert_allclose(blend_weights(blend), expected, atol=2e-3)
        assert np.sum((A @ blend_weights(blend) - b) ** 2) <= np.sum((A @ expected - b) ** 2) + 1e-7
    assert blend.report["status"] == "optimal"


@given(SEEDS, st.integers(1, 4), STRENGTHS)
def test_under_a_cap_it_finds_the_best_subset(seed, cap, strength):
    X, y = pool(seed)
    A, b = augmented(X - y[:, None], strength)
    subsets = (list(s) for k in range(1, cap + 1) for s in itertools.combinations(range(6), k))
    found = ((A[:, s], signed(A[:, s], b)) for s in subsets)
    least = min(np.sum((own @ w - b) ** 2) for own, w in found if w.min() >= 0)
    blend = Blend.fit(X, y, shrinkage=strength, max_members=cap, cv=None)
    assert np.sum((A @ blend_weights(blend) - b) ** 2) == pytest.approx(least)
    assert blend.report["subset_gap"] == 0


@given(SEEDS, st.integers(2, 12), st.sampled_from([0, 20]), st.sampled_from([1e-8, 1, 1e8]))
def test_negative_weights_solve_the_equations(seed, members, strength, unit):
    X, y = pool(seed, members=members)
    blend = Blend.fit(unit * X, unit * y, negative=True, shrinkage=strength)
    expected = signed(*augmented(X - y[:, None], strength))
    assert_allclose(blend_weights(blend), expected, atol=1e-8)
    assert_allclose(blend.apply(X), X @ expected, atol=1e-7)


def test_negative_weights_are_split_between_duplicates_and_survive_a_wild_member():
    X, y = pool(members=3)
    expected = signed(*augmented(X - y[:, None], 0))
    with pytest.warns(UserWarning, match="duplicate"):
        found = blend_weights(Blend.fit(X[:, [0, 1, 2, 0]], y, negative=True))
    assert_allclose(found, expected[[0, 1, 2, 0]] * [0.5, 1, 1, 0.5], atol=1e-7)
    wild = np.c_[X, 1e9 * np.random.default_rng(1).normal(size=60)]
    assert_allclose(blend_weights(Blend.fit(wild, y, negative=True)), [*expected, 0], atol=1e-7)


@pytest.mark.parametrize("members", [3, 300])
def test_auto_predicts_better_on_few_rows_whatever_the_unit_of_the_sample_weights(members):
    errors = np.zeros(2)
    for seed in range(20):
        y, *noise = np.random.default_rng(seed).normal(size=(members + 1, 2020))
        X = 3 * y[:, None] + np.transpose(noise) * np.linspace(0.8, 1.2, members)
        y = 3 * y
        for k, shrinkage in enumerate([0, "auto"]):
            w = blend_weights(Blend.fit(X[:20], y[:20], shrinkage=shrinkage, cv=None))
            errors[k] += np.mean((X[20:] @ w - y[20:]) ** 2)
    assert errors[1] < 0.99 * errors[0]
    s = np.linspace(0.1, 1, 2020)
    small, large = (Blend.fit(X, y, shrinkage="auto", sample_weight=u * s) for u in (1e-6, 7.3))
    assert small.weights == pytest.approx(large.weights)


def test_the_report_chooses_every_rival_without_the_held_out_rows():
    X, y = pool(3, members=12)
    folds, errors = np.arange(60) % 3, np.zeros(3)
    for k in range(3):
        train, test = folds != k, folds == k
        best = ((X[train] - y[train, None]) ** 2).sum(axis=0).argmin()
        fits = (Blend.fit(X[train], y[train], shrinkage=s).apply(X[test]) for s in (0, "auto"))
        errors += [np.sum((p - y[test]) ** 2) / 60 for p in (*fits, X[test, best])]
    scores = Blend.fit(X, y, cv=folds).report["squared_error"]
    assert_allclose(
        [scores[k] for k in ("cross_validated", "with_shrinkage", "best_member")], errors
    )
    scores = Blend.fit(X, y, cv=folds, shrinkage="auto").report["squared_error"]
    assert_allclose([scores["without_shrinkage"], scores["cross_validated"]], errors[:2])


def test_the_estimators_shrink_as_a_blend_does():
    X, y = pool()
    models = [FrozenEstimator(Ridge(alpha).fit(*pool(1))) for alpha in (0.1, 50, 500)]
    found = SparseEnsembleRegressor(models, cv="prefit", shrinkage=30).fit(X, y).result_.weights
    outputs = np.transpose([model.predict(X) for model in models])
    assert_allclose(found, blend_weights(Blend.fit(outputs, y, shrinkage=30)))
    with pytest.raises(ValueError, match="cannot go with t1"):
        SparseEnsembleClassifier(shrinkage="auto", t1=1).fit(X, y > 0)


def test_the_flags_and_the_version_of_the_file(shell):
    table = regression_table().assign(c=lambda t: 2 * t["a"] - t["y"] + np.sin(t.index) / 20)
    write("t.csv", table)
    for flags, options, version in [
        ("--shrinkage auto", {"shrinkage": "auto"}, 1),
        ("--negative --shrinkage 2", {"shrinkage": 2, "negative": True}, 3),
    ]:
        expected = Blend.fit(table, table["y"], **options)
        assert shell.fit(f"t.csv --target y {flags}")["weights"] == pytest.approx(expected.weights)
        with open("blend.json") as file:  # noqa: PTH123
            assert json.load(file)["version"] == version
        assert_allclose(shell.apply("t.csv")["y"], expected.apply(table))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shrinkage": -1}, "must not be negative"),
        ({"shrinkage": "some"}, 'a number or "auto"'),
        ({"shrinkage": True}, "real number"),
        ({"shrinkage": 5, "metric": "absolute_error"}, "shrinkage holds for squared error only"),
        ({"negative": True, "max_members": 2}, "cannot go with max_members"),
        ({"negative": True, "task": "binary", "logits": True}, "negative is for regression"),
    ],
)
def test_options_that_do_not_go_together_are_named(options, message):
    X, y = pool()
    with pytest.raises((ValueError, TypeError), match=message):
        Blend.fit(X, y > 0 if "task" in options else y, **options)
