"""From the rows to the optimum by the cheaper route: all of G, or a working set."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress

from ..common import resources, validation
from ..kernels.compiler.policy import COMPILED
from ..kernels.exact.certificate import INACCURATE, INFEASIBLE, OPTIMAL, STEPS, THETA, VERDICT
from ..kernels.exact.driver import MOST_ENTRIES
from ..kernels.exact.search import multiplier_at
from ..result import Result
from ..statistics import Statistics
from ..statistics.rows import from_rows
from ..statistics.sampling import sample
from ..statistics.votes import recognise
from ..statistics.weighted import WeightedRows
from ..statistics.wide import DenseOptimumError, WidePool
from . import driver, exact, incremental, rescue
from .certify import measure
from .constraints import Limits
from .schedule import Options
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


def solve(
    rows: WeightedRows,
    limits: Limits,
    options: Options,
    iterate: bool = False,
    stats: Statistics | None = None,
    doubts: rescue.Doubts = "warn",
) -> Result:
    """Return the optimum. If `iterate`, the per-sample loop starts it, and its iterate is reported.

    The rows' `stats` may be known already.
    """
    m, n = rows.X.shape
    visit = incremental.brief_visit(limits, options, m) if iterate else None
    if stats is None and m * n <= MOST_ENTRIES:
        result = driver.solve(*rows.for_kernel(), limits, options.get("w0"), visit)
        if result is not None and result.success:
            return result
    if stats is None and is_wide(rows):
        sampled, whole = sample(rows, sample_size(m, n)), lambda: from_rows(rows)
        return on_working_set(WidePool(rows), sampled, whole, limits, options, iterate, doubts)
    return exact.solve(stats or from_rows(rows), limits, options.get("w0"), rows, visit, doubts)


def on_working_set(
    pool: WidePool,
    sampled: WeightedRows,
    whole: Callable[[], Statistics],
    limits: Limits,
    options: Options,
    iterate: bool,
    doubts: rescue.Doubts = "warn",
) -> Result:
    """As `solve`, on a working set, given a sample of the rows and a way to get all of G."""
    n, stages = pool.n, {}
    if iterate or options.get("w0") is None:
        rough = incremental.rough_pass(sampled.cut(slice(_MOST_VISITS)), limits.t1, options)
        start, stages = rough["raw_weights"], rough if iterate else {}
    else:
        start = validation.start_weights(options["w0"], n)

    has_room = resources.has_room_for_gram(n)
    with suppress(DenseOptimumError):
        working = first_set(pool, sampled, start, limits, may_give_up=has_room)
        if working.stats.blurred and has_room:  # Only the whole pool can be posed on its errors.
            raise DenseOptimumError
        own = working.with_t2(limits.on(working.stats))
        found = working.run(own)
        working.prefer_first_of_identical()
        # The set's own verdict does not hold for the pool.
        otherwise = INACCURATE if found[VERDICT] == OPTIMAL else found[VERDICT]
        stats, w, moments = working.stats, working.weights, working.moments
        figures = measure(stats, own, w, multiplier_at(found[THETA]), otherwise, moments)
        figures[STEPS] = found[STEPS]
        if figures[VERDICT] in (OPTIMAL, INFEASIBLE) or not has_room:
            result = dataclasses.replace(driver.result_of(w, figures, stats), **stages)
            return rescue.conclude(stats, own, result, doubts, moments)
    # The optimum is dense, G is blurred, or rounding spoilt the proof: solve on all of G.
    return dataclasses.replace(exact.solve(whole(), limits, doubts=doubts), **stages)
