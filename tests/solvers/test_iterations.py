"""The paper's algorithms: step for step against its equations, and their convergence."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastfp
from fastfp import general
from fastfp.kernels.paper.incremental import diversity_period, operator_at

from ..support import ITERATIVE, active_t2, diversity, objective, outputs, votes


def as_printed(X, y, t1, t2, cyclic):
    """Section 4 of the paper, written from its text: sums over samples, and no G."""

    def gradient(w):
        return X.T @ (X @ w - y)

    def q2(w):
        value = np.abs(w).sum() - t1
        return w - value * np.sign(w) / np.sum(np.sign(w) ** 2) if value > 0 else w

    def q3(w):
        value, g = t2 - diversity(X, w), 2 * X.T @ (X @ w) - np.sum(X**2, axis=0)
        return w - value * g / (g @ g) if value > 0 else w

    def ball(w):
        return w / max(1, np.linalg.norm(w) / (10 * t1))

    w = np.zeros(X.shape[1])
    for n in range(1000):
        before, step = w, 1e-3 / (n + 1)
        if cyclic:
            for Q in (
                lambda v: np.maximum(v, 0),
                lambda v: (v + q2(v)) / 2,
                lambda v: (v + q3(v)) / 2,
            ):
                w = ball(Q(w) - step / 3 * gradient(Q(w)))
        else:
            v = w / 2 + (w + (np.maximum(w, 0) + q2(w) + q3(w)) / 3) / 4
            w = ball(v - step * gradient(v))
        if np.linalg.norm(w - before) < 1e-2:
            break
    return w, n + 1


@pytest.mark.parametrize("cyclic", [False, True])
@pytest.mark.parametrize("shape", [(30, 5), (180, 40), (600, 25)])
@pytest.mark.parametrize("make", [votes, outputs])
def test_paper_settings_follow_the_printed_equations(make, shape, cyclic):
    X, y = make(*shape)
    t2 = active_t2(X, y, 0.7)
    solver = fastfp.solve_cyclic if cyclic else fastfp.solve_fixed_point
    result = solver(X, y, 0.7, t2, **fastfp.PAPER_SETTINGS)
    w, iterations = as_printed(X, y, 0.7, t2, cyclic)
    assert (result.n_iter, result.status) == (iterations, "stalled")
    assert_allclose(result.weights, w, atol=1e-11)


def test_paper_settings_are_read_only():
    with pytest.raises(TypeError):
        fastfp.PAPER_SETTINGS["step"] = 1
    assert pickle.loads(pickle.dumps(fastfp.PAPER_SETTINGS)) == dict(fastfp.PAPER_SETTINGS)


@given(
    rows=st.integers(1, 70),
    members=st.integers(1, 21),
    seed=st.integers(0, 10**6),
    t1=st.sampled_from([0.2, 1.0]),
    alpha=st.sampled_from([0.0, 0.3, 0.5]),
    constrained=st.booleans(),
    solver=st.sampled_from(ITERATIVE),
)
def test_kernels_match_the_general_algorithm(rows, members, seed, t1, alpha, constrained, solver):
    X, y = outputs(rows, members, seed)
    rng = np.random.default_rng(seed)
    s, w0, omega = rng.uniform(0.1, 2, rows), rng.normal(size=members), (0.5, 0.2, 0.3)
    G, b = X.T @ (s[:, None] * X), X.T @ (s * y)
    t2 = 0.8 * fastfp.Problem(X, y, s).diversity_range(t1)[1] if constrained else None
    operators = [
        general.project_orthant,
        lambda w: general.project_l1(w, t1),
        lambda w: w if t2 is None else general.project_diversity(w, G, t2),
    ]
    common = {"step": 1 / np.trace(G), "decay": 3, "radius": t1, "max_iter": 6}
    extra = {"omega": omega}

    if solver is fastfp.solve_fixed_point:
        Q, gradients, alphas = general.average(operators, omega), lambda w: G @ w - b, alpha
    elif solver is fastfp.solve_cyclic:
        Q, alphas = operators, [0, alpha, alpha]
        gradients = [lambda w, share=share: share * (G @ w - b) for share in omega]
    else:
        extra, alphas, common["step"] = {}, alpha, 0.5 / np.max(s * np.sum(X**2, axis=1))
        Q = [operators[operator_at(m % diversity_period(members))] for m in range(max(rows, 3))]
        gradients = [lambda w, m=m: 2 * s[m] * (X[m] @ w - y[m]) * X[m] for m in range(rows)]
        gradients += [np.zeros_like] * (3 - rows)
        assert all(operator in Q for operator in operators)

    result = solver(
        X, y, t1, t2, sample_weight=s, w0=w0, alpha=alpha, polish=False, **common, **extra
    )
    expected = general.minimize(Q, gradients, w0, alpha=alphas, **common)
    assert_allclose(result.weights, expected, atol=1e-10)


def test_a_sample_step_is_capped_at_an_exact_fit():
    result = fastfp.solve_incremental([[2.0]], [1.0], 5, polish=False, step=1e9, max_iter=1)
    assert result.weights == pytest.approx([0.5])


@pytest.mark.parametrize("member", [0, 10, 18])
def test_a_perfect_fit_with_a_negative_weight_is_not_optimal(member):
    X, w = outputs(100, 19)[0], np.full(19, 0.05)
    w[member] = -0.25
    stay = {"w0": w, "step": 1e-300, "alpha": 1 - 1e-13, "max_iter": 1, "polish": False}
    result = fastfp.solve_fixed_point(X, X @ w, 5, **stay)
    assert abs(result.gap) < 1e-9
    assert (result.status, result.violation) == ("max_iter", pytest.approx(0.25))


def test_blocks_of_rows_leave_a_pass_unchanged(monkeypatch):
    X, y = outputs(500, 9)
    arguments = (X, y, 1, active_t2(X, y))
    whole = fastfp.solve_incremental(*arguments, polish=False, max_iter=3)
    monkeypatch.setattr("fastfp.common.arrays.BLOCK_ENTRIES", 9 * 37)
    cut = fastfp.solve_incremental(*arguments, polish=False, max_iter=3)
    assert_allclose(cut.weights, whole.weights, atol=1e-12)


def error(result, best):
    return np.linalg.norm(result.weights - best.weights) / np.linalg.norm(best.weights)


@pytest.mark.parametrize("solver", ITERATIVE)
@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_default_steps_converge_on_uncorrelated_members(solver, scale):
    rng = np.random.default_rng(0)
    X = scale * rng.normal(size=(2000, 30))
    y = X[:, :5].mean(axis=1) + 0.3 * scale * rng.normal(size=2000)
    raw = solver(X, y, 1, polish=False, max_iter=2000 if solver is ITERATIVE[0] else 50_000)
    assert error(raw, fastfp.solve(X, y, 1)) < 0.05


@pytest.mark.parametrize("name", ["heart", "sonar", "arrhythmia", "phishing", "adult"])
def test_default_steps_converge_on_real_pools(shared, name):
    with np.load(shared / "cases" / f"{name}_votes.npz") as case:
        X, y = case["X"].astype(float), case["y"]
    known = json.loads((shared / "cases" / "optima.json").read_text())[f"{name}_votes"][1]
    arguments = (X, y, known["t1"], known["t2"])
    best = fastfp.solve(*arguments)
    for solver, iterations in zip(ITERATIVE, [10**7 // len(y), 100_000, 100_000], strict=True):
        assert error(solver(*arguments, polish=False, max_iter=iterations), best) < 0.10
    if name == "adult":
        assert error(fastfp.solve_incremental(*arguments, polish=False, max_iter=3), best) < 0.25


@pytest.mark.parametrize("solver", ITERATIVE)
def test_result_carries_both_stages_and_the_history(solver):
    X, y = outputs()
    t2, G = active_t2(X, y), X.T @ X
    raw = solver(X, y, 1, t2, polish=False, max_iter=7, step_tol=0)
    polished = solver(X, y, 1, t2, max_iter=7, history=True)
    assert (raw.status, raw.n_iter, raw.n_exact_steps, raw.history) == ("max_iter", 7, 0, None)
    assert (polished.status, polished.n_iter) == ("optimal", 7)
    assert polished.n_exact_steps > 0
    assert_array_equal(polished.raw_weights, raw.weights)

    w, history = raw.weights, polished.history
    parts = (
        general.project_orthant(w) + general.project_l1(w, 1) + general.project_diversity(w, G, t2)
    )
    assert len(history.objective) == 7
    assert history.objective[-1] == pytest.approx(objective(X, y, w))
    assert history.violation[-1] == pytest.approx(raw.violation)
    assert history.residual[-1] == pytest.approx(np.linalg.norm(w - parts / 3) / 2)


@pytest.mark.parametrize("solver", ITERATIVE)
def test_a_short_move_stops_the_run(solver):
    result = solver(*votes(), 1, polish=False, step_tol=1e-2, max_iter=10_000)
    assert result.status == "stalled"
    assert result.n_iter < 10_000


@given(seed=st.integers(0, 10**6))
def test_operators_are_quasi_firmly_nonexpansive(seed):
    X, y = outputs(30, 5, seed)
    t2 = active_t2(X, y)
    fixed = fastfp.solve(X, y, 1, t2).weights
    w = np.random.default_rng(seed).normal(size=5)
    for Q in (
        general.project_orthant,
        lambda v: general.project_ball(v, 1),
        lambda v: general.project_l1(v, 1),
        lambda v: general.project_diversity(v, X.T @ X, t2),
    ):
        assert_allclose(Q(fixed), fixed, atol=1e-12)
        assert (w - Q(w)) @ (fixed - Q(w)) <= 1e-10


def test_general_problem_with_a_nonsmooth_objective():
    # The point of the unit ball nearest to (3, 3) in the l1 norm.
    seen = []
    w = general.minimize(
        lambda v: general.project_ball(v, 1),
        lambda v: np.sign(v - 3),
        [0, -1],
        step=lambda n: 1 / (n + 1),
        max_iter=3000,
        callback=seen.append,
    )
    assert_allclose(w, np.sqrt([0.5, 0.5]), atol=2e-3)
    assert len(seen) == 3000


def test_general_algorithm_names_its_faults():
    with pytest.raises(ValueError, match="2 operators, 1 subgradients"):
        general.minimize([abs, abs], abs, [1.0])
    with pytest.raises(ValueError, match="a subgradient returned shape"):
        general.minimize(abs, np.sum, [1.0, 2.0])
    with pytest.raises(ValueError, match="NaN"):
        general.minimize(abs, lambda v: v * np.nan, [1.0])


@pytest.mark.parametrize("solver", ITERATIVE)
def test_a_callback_sees_each_iterate(solver):
    (X, y), seen = outputs(), {}
    solver(X, y, 1, max_iter=4, callback=seen.__setitem__)
    assert list(seen) == [1, 2, 3, 4]
    for n, w in seen.items():
        assert_allclose(w, solver(X, y, 1, max_iter=n, polish=False).weights, atol=1e-14)
    with pytest.raises(TypeError, match="callback must be a function"):
        solver(X, y, 1, callback=3)
