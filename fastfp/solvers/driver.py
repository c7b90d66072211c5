"""Calling the compiled driver, for one point or for many. Limits are in the units of G.

Figures are the columns that `kernels.exact.certificate` lists: a table, or a list for one point.
"""

import math
from collections.abc import Callable
from math import trunc  # Quicker than `int`.
from typing import Any

import numpy as np
from numpy import empty, ndarray, zeros
from numpy.typing import ArrayLike

from ..common import validation
from ..common.arrays import BLOCK_ENTRIES, EMPTY, Floats, Indices
from ..kernels.compiler.policy import machine_code
from ..kernels.exact import certificate, driver
from ..kernels.exact.certificate import FIGURES, FRACTION, OPTIMAL, T1, T2, THETA, VERDICT
from ..kernels.exact.driver import (
    BLURRED,
    CHECKED,
    CLAIMED,
    FROM_ROWS,
    LOWER_HALF,
    VISIT_CAPPED,
    VISIT_STEP,
    Method,
    drive,
)
from ..kernels.gram.matrix import READABLE
from ..kernels.paper.incremental import Visit
from ..result import Result, Status
from ..statistics import Statistics
from ..statistics.gram import lower_gram
from ..statistics.weighted import WeightedRows
from .constraints import Limits

STATUSES: dict[float, Status] = {
    certificate.OPTIMAL: Status.OPTIMAL,
    certificate.INFEASIBLE: Status.INFEASIBLE,
    certificate.INACCURATE: Status.INACCURATE,
    certificate.MAX_ITER: Status.MAX_ITER,
    certificate.STALLED: Status.STALLED,
    certificate.STOPPED: Status.STOPPED,
    certificate.UNRESOLVED: Status.UNRESOLVED,
}
_NO_ROWS, _NO_VISIT = (np.empty((0, 0)), EMPTY, EMPTY), (0.0, 0.0, 0.0, 0.0)
_ONLY_POINT = np.zeros(1, np.int64)
_KEPT_UP_TO = 128  # Members. All these buffers together take 10 MB.

# The driver, `most_rows`, and room for G. Then the workspace and the figures, each with a view that
# is quicker for single entries.
_Buffers = tuple[Callable[..., bool], int, Floats, Floats, Any, Floats, Any]
# By the number of members. A call takes its own out and puts them back, so no threads share any.
_spare: dict[int, _Buffers] = {}


class _Unfrozen:
    """A `Result` while it is filled in. Its own constructor takes as long as a small solve."""


def known_of(stats: Statistics) -> int:
    """Return what the driver may take for granted of checked statistics."""
    return BLURRED if stats.blurred else CHECKED


def _allocate(n: int) -> _Buffers:
    most_rows, figures = driver.most_rows(n), np.empty(FIGURES)
    space, gram = np.empty(driver.workspace_size(n)), np.empty((n + 1 if most_rows else 0,) * 2)
    return machine_code(drive), most_rows, gram, space, space.data, figures, figures.data


def result_of(
    w: Floats,
    figures: list[float],
    stats: Statistics | None,
    iterate: Floats = EMPTY,
    state: Floats = EMPTY,
) -> Result:
    """Return a point's weights, which become read-only, and its figures in the caller's units.

    An `iterate` comes with the driver's `state` after its visit.
    """
    _, t2, _, _, objective, diversity, gap, multiplier, violation, steps, verdict = figures
    shortfall = t2 - diversity
    if stats is not None and stats.exponent:
        scaled = objective, diversity, gap, shortfall
        objective, diversity, gap, shortfall = map(stats.unscaled, scaled)
    w.setflags(False)  # type: ignore[call-arg]  # The keyword would double the cost.
    result: Any = _Unfrozen()
    result.weights, result.objective, result.diversity = w, objective, diversity
    result.gap, result.multiplier, result.status = gap, multiplier, STATUSES[verdict]
    result.violation = shortfall if shortfall > violation else violation
    result.n_exact_steps = trunc(steps)
    if iterate is not EMPTY:
        iterate.setflags(False)  # type: ignore[call-arg]
        result.raw_weights, result.n_iter, result.capped = iterate, 1, state[VISIT_CAPPED]
        # A step has the units of one over the objective.
        result.step = state[VISIT_STEP] if stats is None else stats.scaled(state[VISIT_STEP])
    result.__class__ = Result
    return result


def solve(
    X: Any,
    y: Any,
    weights: Any,
    limits: tuple[float, float, bool, float, int],
    w0: ArrayLike | None,
    visit: Visit | None,
    stats: Statistics | None = None,
    known: int = CLAIMED,
) -> Result | None:
    """Solve one point, with any status. Return None if the guards object, here or in the kernel.

    The rows need not have been checked, so without `stats` they may be one block at most: an
    objection wastes their pass. Beside `stats` they serve only the `visit`, in which the
    per-sample loop takes w0 through the first of them.
    """
    if not (type(X) is type(y) is ndarray and X.ndim == 2 and X.dtype in READABLE):
        return None
    m, n = X.shape
    if y.ndim != 1 or len(y) != m or y.dtype not in READABLE:
        return None
    if weights is None or weights is EMPTY:
        weights = EMPTY
    elif type(weights) is not ndarray or weights.shape != (m,) or weights.dtype not in READABLE:
        return None
    if stats is None:
        if n > _KEPT_UP_TO or not 0 < m * n <= BLOCK_ENTRIES:
            return None
    elif known == CLAIMED and (
        m != stats.rows or n + 1 != len(stats.gram) or stats.exponent or stats.blurred
    ):
        return None

    buffers = _spare.pop(n, None) or _allocate(n)
    call, most_rows, gram, space, state, figures, row = buffers
    if stats is not None:
        gram = stats.gram
    elif m <= most_rows:
        known = FROM_ROWS
    else:
        checked = None if weights is EMPTY else validation.sample_weights(weights, m)
        gram, known = lower_gram(WeightedRows(X, y, checked)), LOWER_HALF
    row[T1], row[T2], sum_to_t1, row[FRACTION], _ = limits
    row[THETA], resume = 0.0, False
    w = zeros(n) if w0 is None else validation.start_weights(w0, n)
    iterate = EMPTY if visit is None else empty(n)
    points = gram, EMPTY, EMPTY, _ONLY_POINT, w, figures
    method = known, 1, sum_to_t1, 0 if w0 is None else n, False
    while call(points, method, (X, y, weights), visit or _NO_VISIT, iterate, space, resume):
        resume = True
    found = figures.tolist()
    result = result_of(w, found, stats, iterate, state) if found[VERDICT] >= OPTIMAL else None
    if n <= _KEPT_UP_TO:
        _spare[n] = buffers
    return result


def run(
    stats: Statistics,
    limits: Limits,
    w: Floats,
    keep: int,
    theta: float = 0.0,
    d: Floats = EMPTY,
    most_members: float = math.inf,
) -> list[float]:
    """Take one step of an outer loop: solve from the `keep` largest entries of w, in place.

    Return the figures. A long run is left unsolved once over `most_members` have weight.
    """
    figures = zeros(FIGURES)
    figures[T1], figures[T2], figures[THETA] = limits.t1, limits.t2, theta
    points = driver.Points(stats.gram, EMPTY, d, _ONLY_POINT, w, figures)
    _drive(points, Method(known_of(stats), 1, limits.sum_to_t1, keep, False), most_members)
    return figures.tolist()


def _drive(points: driver.Points, method: Method, most_members: float = math.inf) -> Floats:
    """Call the driver until it is done, or too many members have weight. Return its workspace."""
    space, resume = np.empty(driver.workspace_size(points.grams.shape[1] - 1)), False
    while resume := drive(points, method, _NO_ROWS, _NO_VISIT, EMPTY, space, resume):
        if most_members < math.inf and np.count_nonzero(points.weights) > most_members:
            break
    return space


def table(count: int, t1: ArrayLike, t2: ArrayLike = -math.inf, fraction: ArrayLike = 0) -> Floats:
    """Return the figures of points that are yet to be solved."""
    figures = np.zeros((count, FIGURES))
    figures[:, T1], figures[:, T2], figures[:, FRACTION] = t1, t2, fraction
    return figures


def run_points(
    grams: Floats,
    weights: Floats,
    figures: Floats,
    method: Method,
    order: Indices | None = None,
    borders: Floats = EMPTY,
    d: Floats = EMPTY,
) -> Floats:
    """Solve the points in `order`, by default all, in place. Return the last range of diversity."""
    order = np.arange(len(weights)) if order is None else order.ravel()
    flat = borders.ravel(), d.ravel(), order, weights.ravel(), figures.ravel()
    points = driver.Points(grams.reshape(-1, weights.shape[1] + 1), *flat)
    return _drive(points, method)[[driver.LOW, driver.HIGH]]
