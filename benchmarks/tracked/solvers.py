"""Whole calls and re-solves: time, memory, steps and gap. One thread, unless stated."""

from functools import partial

import numba
import numpy as np

import fastfp

from .. import measure, peers, pools

# asv imports the suite once, then forks for each case. Starting Numba now saves each fork seconds.
numba.njit(lambda: None)()

POOLS = pools.names(
    *pools.PAPER_SHAPES,
    *(f"{rows}x100" for rows in (10**3, 10**4, 10**5, 10**6)),
    *(f"10000x{members}" for members in (10, 500, 2000)),
)
CONSTRAINED = ["solve", "solve_incremental", "solve_cyclic", "solve_fixed_point"]
_GAP_FLOOR = 1e-12  # Below this a gap is rounding noise, whose changes asv would report.


def _whole_call(pool: pools.Case, solver: str) -> measure.Call:
    if solver == "numpy_closed_form":
        return partial(peers.closed_form, pool.X, pool.y)
    if solver == "solve_closed_form":
        return partial(fastfp.solve_closed_form, pool.X, pool.y)
    return partial(getattr(fastfp, solver), *pool)


class WholeCall:
    """From the rows to the weights, beside the pseudoinverse."""

    param_names = ("pool", "kind", "solver")
    params = (POOLS, pools.KINDS, [*CONSTRAINED, "solve_closed_form", "numpy_closed_form"])
    repeat = (3, 200, 1.0)

    def setup(self, pool: str, kind: str, solver: str) -> None:
        measure.use_threads(1)
        self.call = _whole_call(pools.named(pool, kind), solver)

    def time_call(self, *_: str) -> None:
        self.call()

    def track_peak_memory(self, *_: str) -> int:
        """The peak beyond the input, which would otherwise hide everything else."""
        self.call()
        return measure.peak_bytes(self.call)

    track_peak_memory.unit = "bytes"


class Answer:
    """The work that a default call does, and how well its answer is certified."""

    param_names = ("pool", "kind", "solver")
    params = (POOLS, pools.KINDS[: 1 if pools.SMALL else None], CONSTRAINED)

    def setup(self, pool: str, kind: str, solver: str) -> None:
        measure.use_threads(1)
        self.pool = pools.named(pool, kind)
        self.result = getattr(fastfp, solver)(*self.pool)

    def track_iterations(self, *_: str) -> int:
        return self.result.n_iter + self.result.n_exact_steps

    track_iterations.unit = "iterations and exact steps"

    def track_gap(self, *_: str) -> float:
        return max(abs(self.result.gap) / (self.pool.y @ self.pool.y / 2), _GAP_FLOOR)

    track_gap.unit = "share of f(0)"


class LargeInput:
    """A million rows in each form that they may come in, on one thread and on all."""

    param_names = ("pool", "form", "threads")
    params = (
        pools.names("1000000x100"),
        ["votes float64 C", "votes int8 C", "votes int8 F", "real float64 C", "real float32 F"],
        ["one", "all"],
    )
    repeat = (3, 20, 2.0)

    def setup(self, pool: str, form: str, threads: str) -> None:
        measure.use_threads(1 if threads == "one" else measure.CORES)
        if not hasattr(self, "pool"):  # Convert once, not before each sample.
            kind, dtype, order = form.split()
            found = pools.named(pool, kind)
            self.pool = found._replace(X=np.asarray(found.X, dtype, order))

    def time_solve(self, *_: str) -> None:
        fastfp.solve(*self.pool)


class Resolve:
    """A sweep of 100 values of t2 on one `Problem`, each solved from nothing."""

    param_names = ("pool", "kind")
    params = (POOLS, pools.KINDS)
    repeat = (3, 100, 1.0)

    def setup(self, pool: str, kind: str) -> None:
        measure.use_threads(1)
        if not hasattr(self, "problem"):
            self.problem = fastfp.Problem(*pools.named(pool, kind)[:2])
            low, high = self.problem.diversity_range(pools.T1)
            self.sweep = np.linspace(low, high, 100, endpoint=False).tolist()

    def time_100_solves(self, *_: str) -> None:
        for t2 in self.sweep:
            self.problem.solve(pools.T1, t2)
