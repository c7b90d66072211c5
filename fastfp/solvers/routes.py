"""From the rows to the optimum by the cheaper route: all of G, or a working set."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..common import resources, validation
from ..kernels.policy import COMPILED
from ..result import Result, Status
from ..statistics.gram import WeightedRows
from ..statistics.rows import from_rows
from ..statistics.votes import recognise
from ..statistics.wide import RescaledError, WidePool
from . import exact, incremental
from .certify import Constraints, warn_uncertified
from .iterative import Options
from .working_set import DenseOptimumError, WorkingSet

MOST_MEMBERS = 1_000_000
# A working set pays from so many members on, and so many multiplications in G. Counting votes is
# some twenty times as quick as multiplying.
_LEAST_MEMBERS = {"real": 90, "votes": 768}
_LEAST_WORK = {"real": 5e7, "votes": 1e9}
_ROWS_PER_ENTRY = 200  # Allocating and scanning an entry of G costs as much as so many rows.


def is_wide(rows: WeightedRows) -> bool:
    """Return whether a working set is likely to be quicker than all of G, or is the only way."""
    m, n = rows.X.shape
    work = (m + _ROWS_PER_ENTRY) * n * n
    if work < _LEAST_WORK["real"] or not _LEAST_MEMBERS["real"] <= n <= MOST_MEMBERS:
        return False
    if not COMPILED:  # BLAS then beats the interpreter at any width.
        return not resources.has_room_for_gram(n)
    wide_for_votes = n >= _LEAST_MEMBERS["votes"] and work >= _LEAST_WORK["votes"]
    return wide_for_votes or recognise(rows.X, rows.weights) is None


def solve(rows: WeightedRows, constraints: Constraints, w0: ArrayLike | None) -> Result:
    """Return the optimum."""
    if not is_wide(rows):
        stats = from_rows(*rows[:3])
        return exact.solve_from(stats, constraints.on(stats), w0)
    return solve_wide(rows, constraints, {"w0": w0}, iterate=False)


def solve_wide(
    rows: WeightedRows, constraints: Constraints, options: Options, *, iterate: bool
) -> Result:
    """Let the per-sample loop choose a working set. If `iterate`, report its iterate as well."""
    pool = WidePool(*rows[:3])
    while True:
        with suppress(RescaledError):
            return _solve_pool(pool, constraints, options, iterate)


def _solve_pool(
    pool: WidePool, constraints: Constraints, options: Options, iterate: bool
) -> Result:
    X, y, weights, _ = pool.rows
    if iterate or options.get("w0") is None:
        with np.errstate(all="ignore"):
            start = incremental.rough_weights(pool.rows, pool.exponent, constraints.t1, options)
    else:
        start = validation.start_weights(options.get("w0"), X.shape[1])
    start.setflags(write=False)
    stages: dict[str, Any] = {"raw_weights": start, "n_iter": 1} if iterate else {}

    working = WorkingSet(pool, start)
    with suppress(DenseOptimumError):
        limits = constraints.on(working.stats)
        report = working.run(limits)
        stats, w = working.stats, working.weights
        result = exact.conclude(
            stats, limits, w, report, warn=False, moments=working.moments, **stages
        )
        if result.status is Status.OPTIMAL:
            return result
        if not resources.has_room_for_gram(len(w)):
            warn_uncertified(stats, result)
            return result
    # Also where rounding spoils the proof: the status is then the one that all of G gives.
    stats, w = from_rows(X, y, weights), working.weights
    return exact.solve(stats, constraints.on(stats), w, len(w), **stages)
