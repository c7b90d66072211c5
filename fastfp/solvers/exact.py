"""The optimum on one G: the driver, and then the rescue for what it could not prove."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import EMPTY
from ..kernels.exact.certificate import (
    DIVERSITY,
    GAP,
    INFEASIBLE,
    MAX_ITER,
    OBJECTIVE,
    T1,
    T2,
    VERDICT,
)
from ..kernels.exact.driver import CHECKED, Method, along_range
from ..kernels.paper.incremental import BRIEF_VISITS, Visit
from ..result import Grid, Result
from ..statistics import Statistics
from ..statistics.weighted import WeightedRows
from . import driver, on_errors, rescue
from .constraints import Limits
from .driver import known_of, result_of, run, run_points, table
from .points import Points


def solve(
    stats: Statistics,
    limits: Limits,
    w0: ArrayLike | None = None,
    rows: WeightedRows | None = None,
    visit: Visit | None = None,
    doubts: rescue.Doubts = "warn",
) -> Result:
    """Solve and certify. With the settings for a `visit`, the per-sample loop gives the start."""
    n, limits = len(stats.gram) - 1, limits.on(stats)
    if rows is None or visit is None:
        first_rows = np.empty((0, n)), EMPTY, EMPTY
    else:
        first_rows = rows.cut(slice(BRIEF_VISITS)).rescaled(stats.exponent).for_kernel()
        alpha, radius, step, total = visit  # A step has the units of one over the objective.
        visit = alpha, radius, stats.unscaled(step), total
    result = driver.solve(*first_rows, limits, w0, visit, stats, known_of(stats))
    assert result is not None  # The guards have seen these statistics.
    if result.success and not stats.blurred:
        return result
    limits = with_t2(stats, limits)
    if stats.blurred and stats.errors is not None:
        w, figures = np.zeros((1, n)), table(1, limits.t1, limits.t2)
        rescue.solve_blurred(stats.gram, stats.errors, w, figures, limits.sum_to_t1)
        found = result_of(w[0], figures[0].tolist(), stats)
        visited = {
            name: getattr(result, name) for name in ("raw_weights", "n_iter", "step", "capped")
        }
        result = dataclasses.replace(found, **visited)
    return rescue.conclude(stats, limits, result, doubts)


def solve_grid(stats: Statistics, points: Points) -> Grid:
    """Solve and certify every point, each from a neighbour."""
    figures, weights, given_t2 = points.figures, points.weights, points.figures[:, T2].copy()
    figures[:, T2] = np.minimum(stats.unscaled_array(given_t2, -1), np.finfo(float).max)
    if stats.blurred and stats.errors is not None:
        rescue.solve_blurred(stats.gram, stats.errors, weights, figures, points.sum_to_t1)
    else:
        method = Method(known_of(stats), len(weights), points.sum_to_t1, 0, True)
        run_points(stats.gram, weights, figures, method, points.sorted(np.arange(len(weights))))
    if stats.exponent:
        scaled = np.s_[:, [T2, OBJECTIVE, DIVERSITY, GAP]]
        figures[scaled] = stats.unscaled_array(figures[scaled])
        np.copyto(figures[:, T2], given_t2, where=given_t2 > -np.inf)
    # Solved from nothing, a doubtful point gets the status that a single solve would give it.
    for point in np.flatnonzero(figures[:, VERDICT] > INFEASIBLE).tolist():
        points.record(point, lambda limits: solve(stats, limits, doubts="refuse"))
    return points.finish()


def diversity_range(stats: Statistics, limits: Limits) -> tuple[float, float]:
    """Return the greatest diversity that costs no loss, and the greatest of all, in G's units."""
    w, figures = np.zeros((1, len(stats.gram) - 1)), table(1, limits.t1, fraction=1e-300)
    method = Method(CHECKED, 1, limits.sum_to_t1, 0, False)
    if stats.blurred and stats.errors is not None:
        ends = on_errors.diversity_range(stats.errors[None], figures[:, T1], method)
        return ends[0].item(), ends[1].item()
    low, high = run_points(stats.gram, w, figures, method)
    if figures[0, VERDICT] == MAX_ITER:
        result = result_of(w[0], figures[0].tolist(), stats)
        rescue.conclude(stats, limits.without_t2(), result, "warn")
    return float(low), float(high)


def with_t2(stats: Statistics, limits: Limits) -> Limits:
    """Return the limits in the units of `stats`, with a t2 in place of any fraction."""
    if not (limits := limits.on(stats)).diversity:
        return limits
    t2 = along_range(*diversity_range(stats, limits), limits.diversity)
    return limits._replace(t2=float(t2), diversity=0.0)


def require_feasible(stats: Statistics, limits: Limits) -> None:
    """Raise `InfeasibleError` if `solve` would."""
    w = np.zeros(len(stats.gram) - 1)
    if limits.t2 > 0.0 and run(stats, limits.without_t2(), w, 0, 1.0)[DIVERSITY] < limits.t2:
        solve(stats, limits, doubts="ignore")
