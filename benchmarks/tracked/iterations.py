"""The paper's algorithms without the exact finish: an iteration's cost, and how many it takes."""

import functools
from collections.abc import Callable

import numpy as np

import fastfp

from .. import measure, plain, pools

ALGORITHMS = ["solve_fixed_point", "solve_cyclic", "solve_incremental"]
_MOST_ITERATIONS = 2**20
_MOST_VISITS = 2**26


def unpolished(pool: pools.Case, algorithm: str) -> Callable[..., fastfp.Result]:
    """Return the algorithm as a function of its settings, with the Gram pass already made."""
    problem = fastfp.Problem(pool.X, pool.y)
    if algorithm == "solve_incremental":
        return functools.partial(fastfp.solve_incremental, *pool, problem=problem, polish=False)
    return functools.partial(getattr(problem, algorithm), pool.t1, pool.t2, polish=False)


def compiled_and_plain(pool: pools.Case, algorithm: str) -> tuple[int, measure.Call, measure.Call]:
    """Return a number of iterations, and calls that make them in fastfp and in NumPy."""
    count = max(1, 10_000 // len(pool.X)) if algorithm == "solve_incremental" else 2000
    step, decay, run = 1 / np.vdot(pool.X, pool.X), 100.0, unpolished(pool, algorithm)
    return (
        count,
        lambda: run(max_iter=count, step=step, decay=decay).weights,
        functools.partial(getattr(plain.Iterations(pool, step, decay), algorithm), count),
    )


def relative_error(pool: pools.Case) -> Callable[[fastfp.Result], float]:
    """Return the function ``‖Xw - Xw*‖ / ‖Xw*‖``. Xw* is unique, even where w* is not."""
    best = pool.X @ fastfp.solve(*pool).weights
    return lambda found: float(np.linalg.norm(pool.X @ found.weights - best) / np.linalg.norm(best))


def iterations_to_one_percent(pool: pools.Case, algorithm: str) -> int | None:
    """Return the first of 1, 2, 3, 5, 8, 12, ... iterations that is within 1%; None if none is."""
    run, error, count = unpolished(pool, algorithm), relative_error(pool), 1
    most = _MOST_VISITS // len(pool.X) if algorithm == "solve_incremental" else _MOST_ITERATIONS
    while count <= most:
        if error(run(max_iter=count)) <= 0.01:
            return count
        count += (count + 1) // 2
    return None


class IterationCost:
    """2,000 iterations on G, or passes that visit about 10,000 rows (at least one pass)."""

    param_names = ("pool", "algorithm", "version")
    params = (pools.names("10000x10", "adult", "10000x500"), ALGORITHMS, ["fastfp", "numpy"])
    repeat = (3, 100, 1.0)

    def setup(self, pool: str, algorithm: str, version: str) -> None:
        measure.use_threads(1)
        if not hasattr(self, "call"):
            _, compiled, in_numpy = compiled_and_plain(pools.named(pool, None), algorithm)
            self.call = compiled if version == "fastfp" else in_numpy

    def time_iterations(self, *_: str) -> None:
        self.call()


class OnePercent:
    """Reaching 1% error in Xw with the default steps. Skipped where the search gives up."""

    param_names = ("pool", "algorithm")
    params = (pools.names(*pools.PAPER_SHAPES), ALGORITHMS)
    repeat = (3, 20, 1.0)

    def setup(self, pool: str, algorithm: str) -> None:
        measure.use_threads(1)
        if not hasattr(self, "run"):
            self.run = unpolished(pools.named(pool, None), algorithm)
            self.count = iterations_to_one_percent(pools.named(pool, None), algorithm)
        if self.count is None:
            raise NotImplementedError("1% was not reached")

    def time_to_one_percent(self, *_: str) -> None:
        self.run(max_iter=self.count)


class Unpolished:
    """The error in Xw after the default budget, which also shows a run that never reaches 1%."""

    param_names = OnePercent.param_names
    params = OnePercent.params

    def track_error(self, pool: str, algorithm: str) -> float:
        found = pools.named(pool, None)
        return relative_error(found)(unpolished(found, algorithm)())

    track_error.unit = "relative error"
