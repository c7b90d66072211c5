"""Every form of `solve_many`, against single solves, which are tested against Clarabel."""

import dataclasses
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import fastfp
from fastfp import solve_many
from fastfp.solvers.many import driver, resamples

from ..support import assert_feasible, clarabel_weights, objective, outputs, run_python, votes

SEEDS = st.integers(0, 10_000)
LIMITS = st.fixed_dictionaries(
    {"t1": st.sampled_from([0.4, 1.0, 3.0]), "sum_to_t1": st.booleans()},
    optional={"diversity": st.sampled_from([0.0, 0.3])},
)


def regressors(generator, *shape):
    y = generator.normal(size=shape[:-1])
    X = y[..., None] + generator.normal(size=shape) * generator.uniform(0.3, 2, shape[-1])
    if shape[-1] > 2 and generator.random() < 0.3:
        X[..., -1] = X[..., 0]
    return X, y


def some_weights(generator, *shape):
    weights = generator.choice([0, 0.5, 1, 3], shape)
    weights[..., ::2] += 1
    return weights


def assert_as_alone(grid, problems, **limits):
    """`problems` yields X, y and the sample weights, in the order of the flattened grid."""
    found = grid.weights.reshape(-1, grid.weights.shape[-1])
    for k, (w, (X, y, s)) in enumerate(zip(found, problems, strict=True)):
        own = {name: np.broadcast_to(v, grid.status.shape).flat[k] for name, v in limits.items()}
        try:
            alone = fastfp.solve(X, y, sample_weight=s, **own)
        except ValueError as error:
            infeasible = isinstance(error, fastfp.InfeasibleError)
            assert grid.status.flat[k] == ("infeasible" if infeasible else "unresolved")
            assert np.isnan(w).all()
            continue
        root = np.sqrt(np.ones(len(y)) if s is None else s)
        X, y = X * root[:, None], y * root
        slack = 1e-8 * max(y @ y, alone.objective)
        assert grid.status.flat[k] == alone.status == "optimal"
        assert_feasible(X, w, own["t1"], grid.t2.flat[k])
        assert objective(X, y, w) == pytest.approx(alone.objective, abs=slack)
        assert grid.objective.flat[k] == pytest.approx(alone.objective, abs=slack)
        if np.count_nonzero(root) > 2 * len(w):
            assert_allclose(w, alone.weights, atol=1e-6)
            assert grid.diversity.flat[k] == pytest.approx(alone.diversity, abs=1e3 * slack)


@given(SEEDS, st.integers(1, 40), st.integers(1, 10), LIMITS, st.booleans())
def test_stacks_of_any_scales(seed, rows, members, limits, weighted):
    generator = np.random.default_rng(seed)
    X, y = regressors(generator, 2, 4, rows, members)
    scales = 10.0 ** generator.integers(-6, 7, (2, 4, 1))
    X, y, s = X * scales[..., None], y * scales, some_weights(generator, 4, rows)
    grid = solve_many(X, y, sample_weight=s if weighted else None, **limits)
    alone = ((X[at], y[at], s[at[1]] if weighted else None) for at in np.ndindex(2, 4))
    assert grid.weights.shape == (2, 4, members)
    assert_as_alone(grid, alone, **limits)


@given(SEEDS, st.integers(1, 8), LIMITS, st.sampled_from([int, str, float]))
def test_groups_of_any_size(seed, members, limits, kind):
    generator = np.random.default_rng(seed)
    labels = generator.permutation(np.repeat([7, 30, 2, 100, 5], [1, 40, 3, 25, 1])).astype(kind)
    (X, y), s = regressors(generator, 70, members), generator.uniform(0.1, 2, 70)
    grid = solve_many(X, y, groups=labels, sample_weight=s, **limits)
    own = (labels == label for label in np.unique(labels))
    assert_as_alone(grid, ((X[rows], y[rows], s[rows]) for rows in own), **limits)


@pytest.mark.filterwarnings("ignore::fastfp.AccuracyWarning")  # Of windows that hold the outlier.
@settings(max_examples=40)
@given(SEEDS, st.integers(2, 60), st.integers(1, 12), LIMITS, st.sampled_from([300, 1 << 18]))
def test_an_outlier_leaves_no_trace_on_later_windows(seed, window, step, limits, entries):
    generator = np.random.default_rng(seed)
    (X, y), s = regressors(generator, 90, 5), some_weights(generator, 90)
    X[20], y[20] = 1e9 * X[20], 1e9 * y[20]
    with pytest.MonkeyPatch.context() as patch:  # Small tasks share the middle of their windows.
        patch.setattr(driver, "_TASK_ENTRIES", entries)
        patch.setattr(driver, "_MOST_WINDOW_ENTRIES", entries)
        grid = solve_many(X, y, window=window, step=step, sample_weight=s, **limits)
    starts = np.arange(0, 91 - window, step)
    clean = (starts > 20) | (starts + window <= 20)
    grid = dataclasses.replace(grid, **{name: a[clean] for name, a in vars(grid).items()})
    spans = (slice(start, start + window) for start in starts[clean])
    assert_as_alone(grid, ((X[rows], y[rows], s[rows]) for rows in spans), **limits)


def test_a_problem_that_rounding_spoils_is_marked_and_the_others_are_kept():
    X, y = regressors(np.random.default_rng(0), 2, 30, 4)
    X[1], y[1] = X[1] + 1e9 * np.array([1, 2, 3, 4]), y[1] + 2.5e9
    with pytest.warns(fastfp.AccuracyWarning, match="1 of them have NaN"):
        grid = solve_many(X, y, 1)
    assert grid.status.tolist() == ["optimal", "unresolved"]
    assert_as_alone(grid, ((X[k], y[k], None) for k in range(2)), t1=1.0)


@given(SEEDS, st.integers(1, 30), LIMITS, st.sampled_from([np.float64, np.float32, np.float16]))
def test_many_targets(seed, members, limits, dtype):
    generator = np.random.default_rng(seed)
    (X, y), s = regressors(generator, 150, members), some_weights(generator, 150)
    X, Y = (
        np.asfortranarray(X, dtype),
        y * generator.uniform(0, 2, (7, 1)) + generator.normal(size=(7, 150)),
    )
    Y[3] = 0.0
    grid = solve_many(X, Y, sample_weight=s, **limits)
    assert_as_alone(grid, ((X.astype(float), target, s) for target in Y), **limits)


@settings(max_examples=12)
@given(SEEDS, st.sampled_from(["narrow", "wide", "votes"]), LIMITS)
def test_many_sample_weights(seed, kind, limits):
    generator = np.random.default_rng(seed)
    X, y = outputs(4000, {"narrow": 12, "wide": 300, "votes": 40}[kind], seed)
    X[:, 8:] += generator.normal(size=(4000, 1)) - 0.5 * y[:, None]
    if kind == "votes":
        X, y = np.tile(np.sign(X[:1000]), (4, 1)), np.tile(y[:1000], 4)
    S = generator.poisson(1, (10, 4000)) * 10.0 ** generator.integers(-2, 3, (10, 1))
    S[4, 30:] = 0  # Unlike the others, so that no model of theirs serves.
    assert_as_alone(solve_many(X, y, sample_weight=S, **limits), ((X, y, s) for s in S), **limits)


@pytest.mark.parametrize("pool", [outputs, votes])
def test_the_model_serves_ordinary_resamples(pool, monkeypatch):
    X, y = pool(6000, 40)
    S = np.random.default_rng(0).poisson(1, (12, 6000))
    monkeypatch.setattr(driver._Job, "_alone", None)
    assert resamples.model_of(
        driver.Batch(X, y, S, None, None, 1), driver.Points(1, None, None, False, 40)
    )
    grid, root = solve_many(X, y, 1, sample_weight=S), np.sqrt(S[5])
    assert_allclose(grid.weights[5], clarabel_weights(X * root[:, None], y * root, 1), atol=1e-4)
    w = grid.weights[5]
    assert grid.objective[5] == pytest.approx(S[5] @ (X @ w - y) ** 2 / 2, rel=1e-10)
    assert grid.diversity[5] == pytest.approx(S[5] @ (X**2 @ w - (X @ w) ** 2), rel=1e-10)


@given(SEEDS)
def test_t2_may_be_slack_active_or_out_of_reach(seed):
    X, y = regressors(np.random.default_rng(seed), 3, 30, 5)
    low, high = np.transpose(
        [fastfp.Problem(*each).diversity_range(1) for each in zip(X, y, strict=True)]
    )
    t2 = np.array([low - 1, (low + high) / 2, high + 1])
    grid = solve_many(X, y, 1, t2)
    assert grid.status[:, 0].tolist() == ["optimal", "optimal", "infeasible"]
    assert_as_alone(grid, [(X[k], y[k], None) for k in range(3)] * 3, t1=1.0, t2=t2)


def test_stacks_combine_with_groups_and_windows():
    X, y = regressors(np.random.default_rng(0), 2, 60, 4)
    halves, t1 = np.arange(60) % 2, np.array([0.5, 1.0])[:, None, None]
    alone = [(X[k, g::2], y[k, g::2], None) for k in range(2) for g in range(2)]
    assert_as_alone(solve_many(X, y, t1, groups=halves), alone * 2, t1=t1)
    alone = [(X[0, m : m + 50], y[k, m : m + 50], None) for k in range(2) for m in range(11)]
    assert_as_alone(solve_many(X[0], y, 1, window=50), alone, t1=1.0)
    assert solve_many(X[0], y[0], 1).weights.shape == (4,)
    assert solve_many(X[0], y[0], [1, 2]).weights.shape == (2, 4)
    assert solve_many(X[:0], y[:0], 1).weights.shape == (0, 4)


def test_offsets_extreme_scales_and_large_problems_get_the_guards_of_a_single_solve():
    X, y = regressors(np.random.default_rng(1), 4, 50, 4)
    expected = solve_many(X, y, 1, sum_to_t1=True).weights
    factor, shift = np.array([[1e-170, 1, 1e160, 1], [0, 1e9, 0, 0]])[..., None]
    moved = solve_many(
        X * factor[..., None] + shift[..., None], y * factor + shift, 1, sum_to_t1=True
    )
    assert_allclose(moved.weights, expected, atol=1e-5)
    for shape in (2, 200, 700), (2, 70_000, 5):
        X, y = regressors(np.random.default_rng(1), *shape)
        grid = solve_many(X, y, 1, diversity=0.2)
        assert_as_alone(grid, ((X[k], y[k], None) for k in range(2)), t1=1.0, diversity=0.2)


def test_pandas_groups_are_paired_by_index():
    X, y = regressors(np.random.default_rng(0), 40, 3)
    frame, labels = pd.DataFrame(X, np.arange(40) + 9), np.repeat(["b", "a"], 20)
    groups, target = (pd.Series(each, frame.index)[::-1] for each in (labels, y))
    found = solve_many(frame, target, 1, groups=groups)
    assert_array_equal(found.weights, solve_many(X, y, 1, groups=labels).weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "problem 1: X must be finite, but holds NaN at row 13, member 2"),
        ({"groups": np.tile(["a", "b"], 10)}, r"problem \(1, 1\) \(group b\): .* row 13, member 2"),
        ({"window": 8}, r"problem \(1, 6\): .* row 13, member 2"),
        ({"sample_weight": [[0] * 20, [1] * 20]}, "problem 0: sample_weight is all zero"),
        ({"sample_weight": [[1] * 20, [-1] * 20]}, "problem 1: sample_weight is negative at row 0"),
        ({"sample_weight": np.ones((3, 20))}, "do not broadcast"),
        ({"sample_weight": np.ones((20, 2))}, "transpose it"),
        ({"diversity": [0, 0, 0]}, r"against the batch of shape \(2,\)"),
        ({"window": 21}, "only 20 rows"),
        ({"window": 5, "groups": np.zeros(20)}, "not both"),
        ({"step": 2}, "needs window"),
        ({"groups": [1, 2]}, "a label for each of 20 rows"),
        ({"groups": [np.nan] + [1] * 19}, "missing label"),
    ],
)
def test_faults_are_named(options, message):
    X, y = regressors(np.random.default_rng(0), 2, 20, 3)
    X[1, 13, 2] = np.nan
    with pytest.raises(ValueError, match=message):
        solve_many(X, y, 1, **options)


def test_votes_against_the_other_coding_are_refused():
    X, y = votes()
    with pytest.raises(ValueError, match="0/1 labels"):
        solve_many(X, y > 0, 1, window=50)
    with pytest.raises(ValueError, match=r"problem 1: .*0/1 labels"):
        solve_many(X, [y, y > 0], 1)


def test_the_bits_do_not_depend_on_the_threads():
    generator = np.random.default_rng(0)
    (X, y), S = outputs(6000, 40), generator.poisson(1, (24, 6000))

    def every_form():
        yield solve_many(X.reshape(-1, 20, 4), y.repeat(10).reshape(-1, 20), 1).weights
        yield solve_many(X, y, 1, groups=np.arange(6000) % 70).weights
        yield solve_many(X, y, 1, window=5000, step=2).weights
        yield solve_many(X, y + S, 1).weights
        yield solve_many(X, y, 1, sample_weight=S).weights

    with threadpool_limits(1):
        alone = list(every_form())
    for found, expected in zip(every_form(), alone, strict=True):
        assert_array_equal(found, expected)


def test_memory_does_not_grow_with_the_batch_beyond_its_result():
    X, y = outputs(20_100, 30)
    solve_many(X[:200], y[:200], 1, window=100)
    tracemalloc.start()
    with threadpool_limits(1):
        grid = solve_many(X, y, 1, window=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * grid.weights.nbytes  # The Gram matrices alone would take 30 times that.


def test_ctrl_c_stops_a_long_batch():
    code = """
        import _thread, signal, threading, numpy as np, fastfp
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        X = np.random.default_rng(0).normal(1, 1, (20_000, 80))
        fastfp.solve_many([X[:9]] * 2, X[:9, 0] + 1, 1)
        threading.Timer(0.5, _thread.interrupt_main).start()
        try:
            fastfp.solve_many(np.broadcast_to(X, (10**5, *X.shape))[:, ::2], X[::2, 0] ** 2, 1)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(code) == "stopped"


def test_weights_far_from_their_mean():
    generator, time = np.random.default_rng(0), np.linspace(0, 1, 3000)
    y = generator.normal(size=3000)
    X = y[:, None] + 2 * generator.normal(size=(3000, 1)) + generator.normal(size=(3000, 40))
    y *= 0.1 + 2 * time**2
    centres = np.linspace(0, 1, 12)[:, None]
    S = np.r_[
        np.exp(-(((time - centres) / 0.1) ** 2)), time <= centres + 0.05, 0.001 ** (time * centres)
    ]
    for t1 in 0.05, 1.0:
        assert_as_alone(solve_many(X, y, t1, sample_weight=S), ((X, y, s) for s in S), t1=t1)


def test_resamples_keep_the_first_of_identical_members():
    X, y = outputs(3000, 20)
    S = np.random.default_rng(0).poisson(1, (30, 3000))
    found = solve_many(np.c_[X, X], y, 1, sample_weight=S).weights
    assert_allclose(found[:, :20], solve_many(X, y, 1, sample_weight=S).weights, atol=1e-6)
    assert not found[:, 20:].any()


def test_pandas_targets_are_paired_by_index():
    X, y = outputs()
    frame = pd.DataFrame(X, np.arange(200) + 9).sample(frac=1, random_state=0)
    Y, expected = pd.DataFrame({"a": y, "b": y + X[:, 0]}, np.arange(200) + 9), [y, y + X[:, 0]]
    for targets in Y.T, [Y["a"], Y["b"]]:
        assert_allclose(
            solve_many(frame, targets, 1).weights, solve_many(X, expected, 1).weights, atol=1e-12
        )


@pytest.mark.parametrize(
    ("stack", "rows", "options"),
    [
        ((11_000_000,), 9, {}),
        ((4000,), 9, {"t1": np.ones((4000, 1))}),
        ((), 10**11, {"window": 5}),
    ],
)
def test_too_many_problems_are_refused_before_any_row_is_read(stack, rows, options):
    X, faulty = np.broadcast_to(1.0, (*stack, rows, 3)), np.broadcast_to(-1.0, rows)
    with pytest.raises(ValueError, match="the most is"):
        fastfp.solve_many(X, faulty, **{"t1": 1} | options, sample_weight=faulty)


@pytest.mark.parametrize("options", [{"window": 40}, {"groups": np.arange(200) // 40}])
@pytest.mark.parametrize(
    "limits", [{"t1": 1.0}, {"t1": 3.0}, {"t1": 1.0, "sum_to_t1": True, "diversity": 0.3}]
)
def test_offsets_and_targets_of_zero_need_no_solve_of_their_own(options, limits, monkeypatch):
    X, y = regressors(np.random.default_rng(2), 200, 4)
    starts = range(0, 161, 1 if "window" in options else 40)
    monkeypatch.setattr(driver._Job, "_alone", None)
    for A, a in (X + 1e8, y + 1e8), (X, y * (np.arange(200) > 99)):
        grid = solve_many(A, a, **options, **limits)
        alone = [fastfp.solve(A[m : m + 40], a[m : m + 40], **limits) for m in starts]
        assert set(grid.status) == {"optimal"}
        assert_allclose(grid.weights, [result.weights for result in alone], atol=1e-7)
        assert_allclose(grid.objective, [result.objective for result in alone], rtol=1e-6)


def test_a_target_that_is_too_small_to_square_is_not_zero():
    X, y = regressors(np.random.default_rng(2), 3, 40, 4)
    found = solve_many(1e-55 * X, 1e-165 * y, 1).weights
    assert_allclose(1e110 * found, solve_many(X, y, 99).weights, atol=1e-7)


def test_windows_of_many_members_share_their_rows(monkeypatch):
    X, y = regressors(np.random.default_rng(2), 720, 330)
    monkeypatch.setattr(driver._Job, "_alone", None)
    grid = solve_many(X, y, 1, window=700)
    assert_allclose(grid.weights[13], fastfp.solve(X[13:713], y[13:713], 1).weights, atol=1e-8)
