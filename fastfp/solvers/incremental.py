"""Algorithm 3.2 with one term a sample."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ..common import validation
from ..common.arrays import Floats, block_rows, spans
from ..kernels.paper.incremental import (
    DEFAULT_VISIT,
    LEAST_VISITS,
    STEP,
    Visit,
    scratch_size,
    visit_rows,
)
from ..kernels.paper.iterations import Schedule
from ..result import Result
from ..statistics import Statistics
from ..statistics.weighted import WeightedRows
from .constraints import Limits
from .iterative import Defaults, Options, iterate, make_schedule

_UNPOLISHED_VISITS = 10_000_000
_SAMPLE_STEP = 30.0  # In units of 1 over the sample's sum of squares, which bounds L.
_STEP_ROWS = 32  # That sum is estimated from this many rows.
_NO_GRAM = np.empty((0, 0))

Parts = Callable[[], Iterable[WeightedRows]]  # Gives the rows in order, at each call.
Block = tuple[Floats, Floats, Floats]  # X, y and the sample weights, as the kernel takes them.


def is_brief(polish: bool, options: Options) -> bool:
    """Return whether only the optimum is asked for, so that a sample of the rows will do."""
    if not options:
        return validation.flag(polish, "polish")
    watched = validation.flag(options.get("history", False), "history") or options.get("callback")
    return validation.flag(polish, "polish") and options.get("max_iter") is None and not watched


def brief_visit(limits: Limits, options: Options, rows: int) -> Visit:
    """Check the options, and return the settings of the driver's visit to the first rows."""
    if not options:
        return *DEFAULT_VISIT[:-1], rows
    schedule = make_schedule(limits, options, math.nan, 1.0, 0)
    return schedule.alpha, schedule.radius, schedule.step, rows


def _settings(schedule: Schedule, step: float) -> tuple[float, float, float, float, float]:
    return schedule.t1, schedule.t2, schedule.alpha, schedule.radius, step


def _blocks(parts: Iterable[WeightedRows], exponent: int) -> Iterator[tuple[int, Block]]:
    """Yield each block of rows, with the number of rows before it."""
    done = 0
    for rows in parts:
        for span in spans(len(rows.X), block_rows(rows.X.shape[1])):
            yield done + span.start, rows.cut(span).rescaled(exponent).as_floats()
        done += len(rows.X)


def solve(
    stats: Statistics, limits: Limits, polish: bool, options: Options, m: int, parts: Parts
) -> Result:
    """Make whole passes over m checked rows, whose statistics are `stats`."""
    gram, n, visited = stats.gram, len(stats.gram) - 1, parts
    scratch = np.empty(scratch_size(n))
    if m < LEAST_VISITS:  # Zeros add nothing to f, and carry the other operators.
        zeros = WeightedRows(np.zeros((LEAST_VISITS - m, n)), np.zeros(LEAST_VISITS - m), None)
        visited, m = (lambda: [*parts(), zeros]), LEAST_VISITS
    kept = list(_blocks(visited(), stats.exponent)) if m <= block_rows(n) else None

    def advance(w: Floats, schedule: Schedule, first: int, last: int) -> tuple[int, bool]:
        previous = w.copy() if schedule.step_tol else w
        step = schedule.step / (1.0 + first / schedule.decay)
        for start, block in kept or _blocks(visited(), stats.exponent):
            if not visit_rows(*block, start, gram, w, _settings(schedule, step), scratch):
                # With `problem=`, no Gram pass has checked X for NaN.
                for first_row, (X, _, _) in _blocks(parts(), 0):
                    validation.require_finite(X.reshape(-1, n), "X", first_row)
                break
        return last, bool(schedule.step_tol and np.linalg.norm(w - previous) < schedule.step_tol)

    unpolished = max(3, min(100_000, -(-_UNPOLISHED_VISITS // m)))
    defaults = Defaults(STEP, 2.0, 4.0, polished_iterations=1, unpolished_iterations=unpolished)
    return iterate(stats, limits, polish, options, defaults, advance, 1)


def rough_weights(rows: WeightedRows, t1: float, options: Options) -> Floats:
    """Return the iterate after one pass without G, and so without the diversity operator.

    Faults in the rows and extreme scales may make it NaN. The first whole read deals with those.
    """
    (m, n), top = rows.X.shape, rows.cut(slice(_STEP_ROWS))
    with np.errstate(all="ignore"):
        squares = np.einsum("mn,mn->m", top.X, top.X, dtype=float, casting="same_kind")
        total = m * float(np.mean(squares if top.weights is None else squares * top.weights))
    schedule = make_schedule(Limits(t1), options, _SAMPLE_STEP / (total or 1.0), 1.0, 0)
    w, scratch = validation.start_weights(options.get("w0"), n), np.empty(scratch_size(n))
    for start, block in _blocks([rows], 0):
        visit_rows(*block, start, _NO_GRAM, w, _settings(schedule, schedule.step), scratch)
    return w
