"""The iterations as an instrument: any steps, stopping, resuming, and their record."""

import pickle

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import fastfp
from fastfp import general

from ..support import active_t2, diversity, outputs

matplotlib.use("agg")
X, Y = outputs(60, 6)
T2 = active_t2(X, Y, 1.0)
SOLVERS = [fastfp.solve_incremental, fastfp.solve_cyclic, fastfp.solve_fixed_point]
every_solver = pytest.mark.parametrize("solver", SOLVERS)


def raw(solver, scale=1.0, **options):
    return solver(scale * X, scale * Y, 1.0, scale**2 * T2, polish=False, **options)


def test_any_schedule_follows_the_papers_equation():
    steps, G = np.random.default_rng(0).uniform(0, 2e-3, 30), X.T @ X
    l1, diverse = (
        (lambda w: general.project_l1(w, 1.0)),
        (lambda w: general.project_diversity(w, G, T2)),
    )
    Q = general.average([general.project_orthant, l1, diverse])
    options = {"step": steps.__getitem__, "max_iter": 30, "radius": 10.0, "alpha": 0.5}
    expected = general.minimize(Q, lambda w: G @ w - X.T @ Y, np.zeros(6), **options)
    for given_steps in {"step": steps}, {"step": steps.tolist()}, options:
        result = raw(fastfp.solve_fixed_point, **given_steps)
        assert_allclose(result.weights, expected, atol=1e-12)
        assert (result.n_iter, result.decay) == (30, None)


@every_solver
@pytest.mark.parametrize("scale", [1.0, 2.0**300])
def test_the_reported_steps_reproduce_a_run(solver, scale):
    first = raw(solver, scale, max_iter=40, history=True)
    assert_array_equal(first.history.step, first.step / (1 + np.arange(40) / first.decay))
    for steps in {"step": first.step, "decay": first.decay}, {"step": first.history.step}:
        assert_array_equal(raw(solver, scale, max_iter=40, **steps).weights, first.weights)
    constant = raw(solver, scale, max_iter=5, step=first.step, decay=np.inf)
    assert_array_equal(constant.weights, raw(solver, scale, step=[first.step] * 5).weights)


@pytest.mark.parametrize(
    ("rows", "members", "scale"), [(60, 6, 1), (60, 6, 2.0**300), (3000, 200, 1)]
)
def test_the_plain_call_reports_its_step_too(rows, members, scale):
    A, y = (scale * each for each in outputs(rows, members))
    first = fastfp.solve_incremental(A, y, 1.0)
    again, longer = (fastfp.solve_incremental(A, y, 1.0, step=k * first.step) for k in (1, 1e9))
    assert_array_equal(again.raw_weights, first.raw_weights)
    assert (first.decay, longer.capped) == (None, 1)
    assert fastfp.solve_incremental(A, y, 1.0, step=1e-9 * first.step).capped == 0


@pytest.mark.parametrize("step", [0.06, 0.3])
def test_the_share_of_capped_steps(step):
    weights = np.arange(60) % 3
    result = raw(
        fastfp.solve_incremental, step=step, decay=2, max_iter=4, sample_weight=weights * 0.5 + 0.5
    )
    rates = 2 * step / (1 + np.arange(4)[:, None] / 2) * (weights * 0.5 + 0.5)
    assert result.capped == pytest.approx(np.mean(rates * np.sum(X * X, axis=1) > 1))
    assert 0 < result.capped < 1
    assert raw(fastfp.solve_cyclic, max_iter=1).capped is None


@every_solver
@settings(max_examples=10)
@given(st.integers(1, 11), st.sampled_from([None, 0.05, np.linspace(1e-3, 0, 12), np.reciprocal]))
def test_a_run_that_is_stopped_and_resumed_has_the_bits_of_one(solver, stop_at, step):
    def stop(n, _):
        if n == stop_at:
            raise StopIteration

    step = (lambda n: 1 / (n + 999)) if step is np.reciprocal else step
    whole = raw(solver, step=step, max_iter=12, history=True)
    stopped = raw(solver, step=step, max_iter=12, history=True, callback=stop)
    assert (stopped.n_iter, stopped.status, len(stopped.history.gap)) == (
        stop_at,
        "stopped",
        stop_at,
    )
    stopped = stopped if callable(step) else pickle.loads(pickle.dumps(stopped))
    resumed = raw(solver, resume=stopped, max_iter=12, history=True)
    assert_array_equal(resumed.weights, whole.weights)
    assert_array_equal(list(vars(resumed.history).values()), list(vars(whole.history).values()))
    assert (resumed.n_iter, resumed.capped) == (12, pytest.approx(whole.capped))


@every_solver
@pytest.mark.parametrize("scale", [2.0**-540, 2.0**570])
def test_the_default_steps_hold_where_the_callers_units_cannot(solver, scale):
    first = solver(scale * X, scale * Y, 1.0, polish=False, max_iter=3)
    resumed = solver(scale * X, scale * Y, 1.0, polish=False, max_iter=7, resume=first)
    assert_allclose(resumed.weights, solver(X, Y, 1.0, polish=False, max_iter=7).weights)


@every_solver
def test_a_step_function_is_asked_only_for_the_steps_that_are_taken(solver):
    asked = []
    result = raw(solver, step=lambda n: asked.append(n) or 1e-3, step_tol=1e-2)
    assert (result.status, asked) == ("stalled", list(range(result.n_iter)))


@every_solver
def test_a_resumed_history_has_an_entry_for_each_iteration(solver):
    second = raw(solver, resume=raw(solver, max_iter=3), max_iter=5, history=True)
    gaps = raw(solver, resume=second, max_iter=8).history.gap
    assert_array_equal(
        gaps, [np.nan] * 3 + [*raw(solver, max_iter=8, history=True).history.gap[3:]]
    )


@every_solver
def test_a_history_alone_is_a_curve_that_plots_itself(solver):
    iterates = []
    result = solver(X, Y, 1.0, T2, history=True, callback=lambda _, w: iterates.append(w))
    history = result.history
    assert (result.status, len(history.gap) >= 100) == ("optimal", True)
    assert_allclose(history.diversity, [diversity(X, w) for w in iterates], atol=1e-9)
    assert np.all(history.objective - history.gap <= result.objective + 1e-9)
    ax = history.plot()
    assert [line.get_label() for line in ax.lines] == ["gap", "violation", "residual"]
    assert_array_equal(
        history.plot("step", ax=ax, label="mine").lines[-1].get_ydata(), history.step
    )
    pyplot.close("all")
    with pytest.raises(ValueError, match="no 'loss'"):
        history.plot("loss")


@every_solver
def test_faults_are_named(solver):
    earlier = raw(solver, max_iter=5)
    for options, message in [
        ({"step": [1e-3] * 3, "max_iter": 4}, "step has 3 entries"),
        ({"step": [1e-3, np.nan]}, "finite number"),
        ({"step": []}, "for each iteration"),
        ({"step": lambda n: 1e-3 - n}, r"step\(1\)"),
        ({"step": [1e-3], "decay": 3}, "decay is for"),
        ({"resume": earlier, "max_iter": 4}, "the total"),
        ({"resume": earlier, "step": [1e-3] * 5}, "whole run's steps"),
        ({"resume": raw(solver, 100.0, max_iter=5)}, "another algorithm or problem"),
        ({"resume": raw(SOLVERS[solver is SOLVERS[0]], max_iter=5)}, "another algorithm"),
        ({"resume": earlier, "w0": np.zeros(6)}, "not both"),
        ({"resume": fastfp.solve(X, Y, 1.0)}, "whole iterations"),
        ({"resume": fastfp.solve_incremental(X, Y, 1.0)}, "whole iterations"),
        ({"resume": solver(X[:, :3], Y, 1.0, max_iter=1)}, "3 members"),
    ]:
        with pytest.raises(ValueError, match=message):
            raw(solver, **options)
