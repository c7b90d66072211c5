"""Algorithm 3.2 with one term a sample."""

import functools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..common import validation
from ..common.arrays import Floats, as_floats, block_rows, read_only, spans
from ..kernels.incremental import visit_rows
from ..kernels.iterations import Schedule
from ..result import Result
from ..statistics import Statistics
from ..statistics.gram import WeightedRows
from .certify import Limits
from .iterative import Defaults, Options, iterate, make_schedule

_STEP = 250.0  # Of a whole pass, in units of 1 / L; see `Defaults`.
_LEAST_VISITS = 3  # One for each operator.
_UNPOLISHED_VISITS = 10_000_000
_SAMPLE_WITH_GRAM = 256  # Rows that are visited where the exact method has G, and needs no help.
_SAMPLE_SHARE, _SAMPLE_ROWS = 24, (64, 1024)  # Without G: one row in so many, within bounds.
_SAMPLE_STEP = 30.0  # In units of 1 over the sample's sum of squares.
_RUN = 8  # Consecutive rows of a sample: a cache line's worth, where X is stored by columns.
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_NO_WEIGHTS, _NO_GRAM = read_only(np.empty(0)), np.empty((0, 0))

Block = tuple[Floats, Floats, Floats]  # X, y and the sample weights, as the kernel takes them.


def is_brief(polish: bool, options: Options) -> bool:
    """Return whether only the optimum is asked for, so that a sample of the rows will do."""
    history = validation.flag(options.get("history", False), "history")
    return validation.flag(polish, "polish") and options.get("max_iter") is None and not history


@functools.lru_cache(maxsize=32)
def _sample(rows: int, count: int) -> NDArray[np.intp]:
    """Return `count` of the rows, in runs, or all if there are no more.

    Steps of the golden ratio spread every stretch of a sample evenly, so sorted rows do no harm.
    """
    if rows <= count:
        return np.arange(rows)
    starts = (np.arange(count // _RUN) * _GOLDEN_RATIO % 1 * (rows // _RUN)).astype(np.intp) * _RUN
    return (starts[:, None] + np.arange(_RUN)).ravel()


def _convert(rows: WeightedRows) -> Block:
    X, y = as_floats(rows.X), as_floats(rows.y)
    if rows.scale == 1.0:
        return X, y, _NO_WEIGHTS if rows.weights is None else as_floats(rows.weights)
    factors = rows.factors()
    return as_floats(X * factors[:, None]), as_floats(y * factors), _NO_WEIGHTS


def _blocks(rows: WeightedRows, sample: NDArray[np.intp] | None) -> Iterator[tuple[int, Block]]:
    """Yield the rows to visit, each block with the number of visits before it."""
    for span in spans(len(rows.X if sample is None else sample), block_rows(rows.X.shape[1])):
        yield span.start, _convert(rows.cut(span if sample is None else sample[span]))


def _with_zero_rows(rows: WeightedRows, count: int) -> WeightedRows:
    weights = None if rows.weights is None else np.pad(rows.weights, (0, count))
    X, y = np.pad(rows.X, [(0, count), (0, 0)]), np.pad(rows.y, (0, count))
    return WeightedRows(X, y, weights, rows.scale)


def solve(
    stats: Statistics, limits: Limits, polish: bool, options: Options, rows: WeightedRows
) -> Result:
    """Make passes over checked rows, whose statistics are `stats`."""
    if stats.exponent:
        rows = rows._replace(scale=math.ldexp(1.0, -stats.exponent))
    if len(rows.X) < _LEAST_VISITS:  # Zeros add nothing to f, and carry the other operators.
        rows = _with_zero_rows(rows, _LEAST_VISITS - len(rows.X))
    (m, n), gram = rows.X.shape, stats.gram
    sample = (
        _sample(m, _SAMPLE_WITH_GRAM)
        if m > _SAMPLE_WITH_GRAM and is_brief(polish, options)
        else None
    )
    visits, scratch = m if sample is None else len(sample), np.empty(2 * n + 14)
    only_block = list(_blocks(rows, sample)) if visits <= block_rows(n) else None

    def advance(w: Floats, schedule: Schedule, first: int, last: int) -> tuple[int, bool]:
        previous = w.copy() if schedule.step_tol else w
        step = schedule.step / (1.0 + first / schedule.decay)
        for start, block in only_block or _blocks(rows, sample):
            if not visit_rows(*block, start, gram, w, schedule, step, scratch):
                # With `problem=`, no Gram pass has checked X for NaN.
                for span in spans(m, block_rows(n)):
                    validation.require_finite(rows.X[span], "X", span.start)
                break
        return last, bool(schedule.step_tol and np.linalg.norm(w - previous) < schedule.step_tol)

    defaults = Defaults(
        step=_STEP * math.sqrt(m / visits),
        decay=2.0,
        decay_gain=4.0,
        polished_iterations=1,
        unpolished_iterations=max(3, min(100_000, -(-_UNPOLISHED_VISITS // m))),
    )
    return iterate(stats, limits, polish, options, defaults, advance, 1)


def rough_weights(rows: WeightedRows, exponent: int, t1: float, options: Options) -> Floats:
    """Return the iterate after a pass over a sample, without the diversity operator or G.

    Faults in the rows, which may make it NaN, are left for the first whole read to name.
    """
    (m, n), limits = rows.X.shape, Limits(t1)
    sample = _sample(m, min(max(m // _SAMPLE_SHARE, _SAMPLE_ROWS[0]), _SAMPLE_ROWS[1]))
    w, scratch = validation.start_weights(options.get("w0"), n), np.empty(2 * n + 14)
    schedule = None
    for start, (X, y, weights) in _blocks(rows, sample):
        if schedule is None:  # The sum of squares, judged by the first rows, bounds the curvature.
            squares = np.einsum("mn,mn->m", X[:64], X[:64])
            total = len(sample) * float(
                np.mean(squares * weights[:64] if len(weights) else squares)
            )
            schedule = make_schedule(limits, options, _SAMPLE_STEP / (total or 1.0), 1.0, exponent)
        visit_rows(X, y, weights, start, _NO_GRAM, w, schedule, schedule.step, scratch)
    return w
