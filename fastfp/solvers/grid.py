"""A grid of constraints on one G."""

import math

import numpy as np

from ..common.arrays import Floats
from ..kernels.exact import grid as kernels
from ..result import Grid, InfeasibleError, Status
from ..statistics import Statistics
from . import exact
from .certify import Limits
from .constraints import DiversityRange, along_range
from .points import Points


def _limits(
    stats: Statistics, t1: Floats, second: Floats, sum_to_t1: bool, relative: bool
) -> Floats:
    """Return t1 and t2 for each point, in the units of `stats`."""
    if not relative:
        with np.errstate(over="ignore"):
            t2 = np.minimum(np.ldexp(second, -2 * stats.exponent), np.finfo(float).max)
        return np.column_stack([t1, t2])
    find_range, bound = DiversityRange(stats), second > 0
    distinct, which = np.unique(t1[bound], return_inverse=True)
    ends = np.reshape(
        [find_range(Limits(t, sum_to_t1=sum_to_t1)) for t in distinct.tolist()], (-1, 2)
    )
    t2 = np.full(len(t1), -math.inf)
    t2[bound] = along_range(ends[which, 0], ends[which, 1], second[bound])
    return np.column_stack([t1, t2])


def _solve_points(stats: Statistics, limits: Floats, points: Points) -> None:
    n, order = len(stats.gram) - 1, np.lexsort(limits.T[::-1])
    buffers = *exact.make_buffers(n), np.zeros((2, n)), np.empty((3, n)), exact.NOBODY
    given, done, keep = (stats.gram, limits, order, points.sum_to_t1), 0, 0
    while done < len(order):
        done, keep = kernels.solve_points(
            *given, done, keep, points.weights, points.figures, buffers
        )


def solve_grid(stats: Statistics, points: Points) -> Grid:
    """Solve and certify every point."""
    limits = _limits(stats, points.t1, points.second, points.sum_to_t1, points.relative)
    _solve_points(stats, limits, points)
    scaled = np.s_[:, [kernels.OBJECTIVE, kernels.DIVERSITY, kernels.GAP]]
    points.figures[scaled] = stats.unscaled_array(points.figures[scaled])
    points.t2[:] = stats.unscaled_array(limits[:, 1])
    doubtful = stats.blurred | (points.figures[:, kernels.VERDICT] == kernels.UNCERTIFIED)
    for point in np.flatnonzero(doubtful).tolist():
        t1, t2 = limits[point].tolist()
        try:  # Solved from nothing, the point gets the status that a single solve would give it.
            points.record(point, exact.solve_quietly(stats, Limits(t1, t2, points.sum_to_t1)))
        except InfeasibleError:
            points.record(point, Status.INFEASIBLE)
    return points.finish()
