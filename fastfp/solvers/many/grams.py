"""Solving a stack of Gram matrices, or one with many targets, in a single call of the kernel."""

import math

import numpy as np

from ...common.arrays import Floats
from ...kernels.exact import grid
from ...kernels.exact.many import FROM_OWN, solve_grams
from ...statistics.guards import LARGEST, RESOLUTION, SMALLEST
from .. import exact
from ..constraints import TIE_BREAKING_THETA, along_range
from ..points import Points
from .batch import Places

NO_BORDERS = np.empty((0, 0))
_GUARDS = SMALLEST, LARGEST, RESOLUTION


def run(
    grams: Floats,
    borders: Floats,
    limits: Floats,
    sum_to_t1: bool,
    start: int,
    weights: Floats,
    theta: float = 0.0,
) -> Floats:
    """Call `solve_grams`, which changes `weights` in place, and return the figures."""
    n, figures = weights.shape[1], np.zeros((len(weights), grid.FIGURES))
    buffers = *exact.make_buffers(n), np.empty((3, n)), exact.NOBODY
    how = sum_to_t1, theta, start
    solve_grams(grams, borders, limits, how, _GUARDS, weights, figures, buffers)
    return figures


def solve_into(points: Points, at: Places, grams: Floats, borders: Floats, start: int) -> None:
    """Solve these points, one on each Gram matrix or border."""
    limits = np.column_stack([points.t1[at], points.t2[at]])
    weights = np.zeros((len(at), grams.shape[1] - 1))
    given = grams, borders, limits, points.sum_to_t1
    sound = np.ones(len(at), bool)
    if points.relative and (fractions := points.second[at]).any():  # As `DiversityRange` does.
        run(*given, start, weights, TIE_BREAKING_THETA)
        best = run(*given, FROM_OWN, weights)
        high = run(*given, start, np.zeros_like(weights), 1.0)[:, grid.DIVERSITY]
        t2 = along_range(np.minimum(best[:, grid.DIVERSITY], high), high, fractions)
        points.t2[at] = limits[:, 1] = np.where(fractions > 0, t2, -math.inf)
        sound = best[:, grid.VERDICT] == grid.OPTIMAL
    figures = run(*given, start, weights)
    figures[~sound, grid.VERDICT] = grid.UNCERTIFIED
    points.weights[at], points.figures[at] = weights, figures
