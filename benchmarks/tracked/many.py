"""Small calls in a loop, and `solve_many` in each of its forms. One thread."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

import fastfp

from .. import measure, pools

FORMS = ["stacks", "groups", "windows", "targets", "weights"]
SHAPES = {"36x8": (36, 8), "250x20": (250, 20)}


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
