"""Small calls in a loop, and `solve_many` in each of its forms. One thread."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np
from scipy.optimize import nnls

import fastfp

from .. import measure, pools

FORMS = ["stacks", "groups", "windows", "targets", "weights"]
SHAPES = {"30x3": (30, 3), "36x8": (36, 8), "120x5": (120, 5), "250x20": (250, 20)}
CALLS = ["plain", "diversity", "sample_weight", "w0", "problem", "changing rows", "pandas"]
WINDOWS = {
    "2000x100": (4000, 2000, 100, 0.0),
    "2000x200": (4000, 2000, 200, 0.0),
    "2000x400": (4000, 2000, 400, 0.0),
    "250x8": (20_000, 250, 8, 0.0),
    "250x8 at 1e7": (20_000, 250, 8, 1e7),
}


def forecasts(*shape: int) -> tuple[np.ndarray, np.ndarray]:
    """Return predictions that share some of their error, with the members last, and targets."""
    generator = np.random.default_rng(0)
    y, shared = generator.normal(size=(2, *shape[:-1]))
    own = generator.normal(size=shape) * generator.uniform(0.3, 2, shape[-1])
    return (y + 0.7 * shared)[..., None] + own, y


class Form(NamedTuple):
    """A call of `solve_many`, how many problems it has, and a way to get one's X, y and weights."""

    call: Callable[[], Any]
    count: int
    problem: Callable[[int], tuple[np.ndarray, np.ndarray, np.ndarray | None]]

    def loop(self, solver: str, count: int) -> None:
        """Solve the first problems one at a time, by "nnls" or by fastfp."""
        for X, y, s in map(self.problem, range(count)):
            if solver != "nnls":
                fastfp.solve(X, y, 1, sample_weight=s)
            elif len(X) < 1000:
                nnls(X, y)
            else:  # Its best form on many rows is a Cholesky factor of G.
                weighted = X.T if s is None else X.T * s
                factor = np.linalg.cholesky(weighted @ X)
                nnls(factor.T, np.linalg.solve(factor, weighted @ y))


def form(name: str, pool: pools.Case | None = None) -> Form:
    """Return a form of `solve_many`. The weights are resamples of `pool`."""
    generator, many = np.random.default_rng(1), partial(fastfp.solve_many, t1=1)
    count = {"windows": 2000, "targets": 300, "weights": 200}.get(name, 5000)
    count = 10 if pools.SMALL else count
    if name == "windows":
        X, y = forecasts(count + 249, 20)
        return Form(
            partial(many, X, y, window=250), count, lambda k: (X[k:][:250], y[k:][:250], None)
        )
    if name == "targets":
        X, y = forecasts(2000, 50)
        Y = y + generator.normal(size=(count, 2000))
        return Form(partial(many, X, Y), count, lambda k: (X, Y[k], None))
    if name == "weights":
        X, y, _, _ = pool or pools.named("adult", None)
        S = generator.poisson(1, (count, len(y)))
        return Form(partial(many, X, y, sample_weight=S), count, lambda k: (X, y, S[k]))
    X, y = forecasts(count, 36, 8)
    order, call = generator.permutation(y.size), partial(many, X, y)
    if name == "groups":
        call = partial(many, X.reshape(-1, 8)[order], y.ravel()[order], groups=order // 36)
    return Form(call, count, lambda k: (X[k], y[k], None))


def small_call(name: str) -> Callable[[], Any]:
    """Return one of the `CALLS`, on 60 rows by 8 members."""
    X, y = forecasts(60, 8)
    if name == "changing rows":
        tables = itertools.cycle([(X[:rows], y[:rows]) for rows in range(11, 61)])
        return lambda: fastfp.solve_incremental(*next(tables), 1)
    if name == "pandas":
        import pandas as pd

        X, y = pd.DataFrame(X), pd.Series(y)
    keywords = {"diversity": 0.3, "sample_weight": np.linspace(1, 2, 60), "w0": np.full(8, 0.125)}
    keywords["problem"] = fastfp.Problem(X, y)
    return partial(
        fastfp.solve_incremental, X, y, 1, **{name: keywords[name]} if name in keywords else {}
    )


@numba.njit
def compiled_loop(stack: np.ndarray, targets: np.ndarray) -> float:
    """Solve each problem of a stack, as a user's own compiled code would."""
    total = 0.0
    for k in range(len(stack)):
        total += fastfp.solve_incremental(stack[k], targets[k], 1.0).objective
    return total


def windows(name: str) -> Callable[[], Any]:
    """Return a call on one of the `WINDOWS`."""
    rows, window, members, offset = WINDOWS[name]
    X, y = forecasts(window + 5 if pools.SMALL else rows, members)
    return partial(fastfp.solve_many, X + offset, y + offset, 1, window=window)


class SmallCall:
    """One call on a small problem, beside SciPy's `nnls`."""

    param_names = ("shape",)
    params = (list(SHAPES),)

    def setup(self, shape: str) -> None:
        measure.use_threads(1)
        self.data = forecasts(*SHAPES[shape])

    def time_solve_incremental(self, _: str) -> None:
        fastfp.solve_incremental(*self.data, 1)

    def time_solve(self, _: str) -> None:
        fastfp.solve(*self.data, 1)

    def time_nnls(self, _: str) -> None:
        nnls(*self.data)


class Keywords:
    """One small call, with each keyword, on changing rows and on pandas."""

    param_names = ("call",)
    params = (CALLS,)

    def setup(self, name: str) -> None:
        measure.use_threads(1)
        self.call = small_call(name)
        self.call()

    def time_solve_incremental(self, _: str) -> None:
        self.call()


class CompiledLoop:
    """500 calls of 36 rows by 8 members, from the user's own Numba code."""

    def setup(self) -> None:
        self.data = forecasts(500, 36, 8)
        compiled_loop(*self.data)

    def time_loop(self) -> None:
        compiled_loop(*self.data)


class Windows:
    """Windows of many members, and windows under an offset."""

    param_names = ("window",)
    params = (list(WINDOWS),)
    repeat = (2, 10, 2.0)

    def setup(self, name: str) -> None:
        measure.use_threads(1)
        self.call = windows(name)

    def time_solve_many(self, _: str) -> None:
        self.call()


class Many:
    """`solve_many`."""

    param_names = ("form",)
    params = (FORMS,)
    repeat = (3, 20, 2.0)

    def setup(self, name: str) -> None:
        measure.use_threads(1)
        self.call = form(name).call

    def time_solve_many(self, _: str) -> None:
        self.call()
