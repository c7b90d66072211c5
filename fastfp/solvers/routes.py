"""From the rows to the optimum by the cheaper route: all of G, or a working set."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..common import resources, validation
from ..common.arrays import read_only
from ..kernels.compiler.policy import COMPILED
from ..result import Result, Status
from ..statistics import Statistics
from ..statistics.rows import from_rows
from ..statistics.sampling import sample
from ..statistics.votes import recognise
from ..statistics.weighted import WeightedRows
from ..statistics.wide import DenseOptimumError, WidePool
from . import exact, incremental
from .certify import report_uncertified
from .constraints import Constraints
from .iterative import Options
from .wide.warm_start import first_set, sample_size

MOST_MEMBERS = 1_000_000
# A working set pays from this many members on, and so many multiplications in G. Counting votes is
# some twenty times as quick as multiplying.
_LEAST_MEMBERS = {"real": 90, "votes": 768}
_LEAST_WORK = {"real": 5e7, "votes": 1e9}
_MOST_VISITS = 256  # Of the per-sample loop. More of the sample does not improve the forecast.
_ROWS_PER_ENTRY = 200  # Allocating and scanning an entry of G costs as much as this many rows.


def _work(m: int, n: int) -> int:
    return (m + _ROWS_PER_ENTRY) * n * n


def may_be_wide(m: int, n: int) -> bool:
    """Return whether real outputs of this shape would take a working set."""
    return _LEAST_MEMBERS["real"] <= n <= MOST_MEMBERS and _work(m, n) >= _LEAST_WORK["real"]


def is_wide(rows: WeightedRows) -> bool:
    """Return whether a working set is likely to be quicker than all of G, or is the only way."""
    m, n = rows.X.shape
    if not may_be_wide(m, n):
        return False
    if not COMPILED:  # BLAS then beats the interpreter at any width.
        return not resources.has_room_for_gram(n)
    wide_for_votes = n >= _LEAST_MEMBERS["votes"] and _work(m, n) >= _LEAST_WORK["votes"]
    return wide_for_votes or recognise(rows.X, rows.weights) is None


def solve(rows: WeightedRows, constraints: Constraints, w0: ArrayLike | None) -> Result:
    """Return the optimum."""
    if not is_wide(rows):
        stats = from_rows(rows)
        return exact.solve_from(stats, constraints.on(stats), w0)
    return solve_wide(rows, constraints, {"w0": w0}, iterate=False)


def solve_wide(
    rows: WeightedRows, constraints: Constraints, options: Options, *, iterate: bool
) -> Result:
    """Let the per-sample loop start a working set. If `iterate`, report its iterate as well."""
    sampled, whole = sample(rows, sample_size(*rows.X.shape)), lambda: from_rows(rows)
    return on_working_set(WidePool(rows), sampled, whole, constraints, options, iterate)


def on_working_set(
    pool: WidePool,
    sampled: WeightedRows,
    whole: Callable[[], Statistics],
    constraints: Constraints,
    options: Options,
    iterate: bool,
) -> Result:
    """As `solve_wide`, given a sample of the pool's rows, and a way to get all of its G."""
    n = pool.n
    if iterate or options.get("w0") is None:
        start = incremental.rough_weights(sampled.cut(slice(_MOST_VISITS)), constraints.t1, options)
    else:
        start = validation.start_weights(options.get("w0"), n)
    start = read_only(np.where(np.isfinite(start), start, 0.0))
    stages: dict[str, Any] = {"raw_weights": start, "n_iter": 1} if iterate else {}

    has_room = resources.has_room_for_gram(n)
    with suppress(DenseOptimumError):
        working = first_set(pool, sampled, start, constraints, may_give_up=has_room)
        if working.stats.blurred and has_room:  # Only the whole pool can be posed on its errors.
            raise DenseOptimumError
        limits = constraints.on(working.stats, working.diversity_range)
        report = working.run(limits)
        working.prefer_first_of_identical()
        stats, w = working.stats, working.weights
        result = exact.conclude(
            stats, limits, w, report, warn=False, moments=working.moments, **stages
        )
        if result.status is Status.OPTIMAL:
            return result
        if not has_room:
            report_uncertified(stats, limits, result, working.moments)
            return result
    # The optimum is dense, G is blurred, or rounding spoilt the proof: solve on all of G.
    stats = whole()
    return exact.solve(stats, constraints.on(stats), np.zeros(n), 0, **stages)
