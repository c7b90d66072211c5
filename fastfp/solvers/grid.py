"""A grid of constraints on one G."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..common import validation
from ..common.arrays import Floats, read_only
from ..kernels.exact import grid as kernels
from ..result import AccuracyWarning, Grid, InfeasibleError, Status
from ..statistics import Statistics
from . import exact
from .certify import Limits, require_near_optimum
from .constraints import DiversityRange, along_range

MOST_POINTS = 10_000_000
_MOST_WEIGHTS = 1 << 29  # Of all points together: 4 GB.


def checked_values(values: ArrayLike, name: str) -> Floats:
    """Return values of t1, t2 or diversity as floats, naming the first that is not allowed."""
    if values is None:  # NumPy would turn it into NaN.
        raise TypeError(f"{name} must hold real numbers, not None")
    array = validation.real_array(values, name).astype(np.float64)
    check = {"t1": validation.positive, "t2": validation.finite, "diversity": validation.fraction}
    for extreme in (array.min(), array.max()) if array.size else ():
        check[name](extreme, name)
    return array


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


def _solve_points(stats: Statistics, limits: Floats, sum_to_t1: bool) -> tuple[Floats, Floats]:
    n, order = len(stats.gram) - 1, np.lexsort(limits.T[::-1])
    weights, figures = np.empty((len(limits), n)), np.empty((len(limits), kernels.FIGURES))
    buffers = *exact.make_buffers(n), np.zeros((2, n)), np.empty((3, n)), exact.NOBODY
    done = keep = 0
    while done < len(order):
        done, keep = kernels.solve_points(
            stats.gram, limits, order, sum_to_t1, done, keep, weights, figures, buffers
        )
    return weights, figures


def _in_callers_units(
    stats: Statistics, limits: Floats, weights: Floats, figures: Floats
) -> dict[str, NDArray[Any]]:
    """Return the fields that a `Grid` shares with a `Result`."""
    shortfall = stats.unscaled_array(limits[:, 1] - figures[:, kernels.DIVERSITY])
    return {
        "weights": weights,
        "objective": stats.unscaled_array(figures[:, kernels.OBJECTIVE]),
        "diversity": stats.unscaled_array(figures[:, kernels.DIVERSITY]),
        "gap": stats.unscaled_array(figures[:, kernels.GAP]),
        "violation": np.maximum(figures[:, kernels.VIOLATION], shortfall),
        "multiplier": figures[:, kernels.MULTIPLIER],
    }


def solve_grid(
    stats: Statistics,
    t1: ArrayLike,
    t2: ArrayLike | None,
    diversity: ArrayLike | None,
    sum_to_t1: bool,
) -> Grid:
    """Check the caller's constraints, broadcast them, and solve and certify every point."""
    if t2 is not None and diversity is not None:
        raise ValueError("give t2 or diversity, not both")
    name, values = (
        ("t2", t2) if t2 is not None else ("diversity", 0.0 if diversity is None else diversity)
    )
    sum_to_t1, n = validation.flag(sum_to_t1, "sum_to_t1"), len(stats.gram) - 1
    first, second = checked_values(t1, "t1"), checked_values(values, name)
    try:
        first, second = np.broadcast_arrays(first, second)
    except ValueError:
        raise ValueError(
            f"t1 has shape {first.shape} and {name} has {second.shape}, which do not broadcast; "
            "for every pair, pass t1 as a column: t1[:, None]"
        ) from None
    if first.size > (most := min(MOST_POINTS, _MOST_WEIGHTS // n)):
        raise ValueError(f"the grid has {first.size} points; for {n} members the most is {most}")

    limits = _limits(stats, first.ravel(), second.ravel(), sum_to_t1, t2 is None)
    weights, figures = _solve_points(stats, limits, sum_to_t1)
    fields = _in_callers_units(stats, limits, weights, figures)
    verdicts = figures[:, kernels.VERDICT]
    status = np.where(verdicts == kernels.INFEASIBLE, Status.INFEASIBLE, Status.OPTIMAL)
    for point in np.flatnonzero(stats.blurred | (verdicts == kernels.UNCERTIFIED)):
        # Solved from nothing, the point gets the status that a single solve would give it.
        own = Limits(float(limits[point, 0]), float(limits[point, 1]), sum_to_t1)
        try:
            result = exact.solve(stats, own, np.zeros(n), 0, warn=False)
        except InfeasibleError:
            status[point] = Status.INFEASIBLE
            continue
        if result.status is not Status.OPTIMAL:
            require_near_optimum(stats, own, result)
        status[point] = result.status
        for field, array in fields.items():
            array[point] = getattr(result, field)
    infeasible = status == Status.INFEASIBLE
    for array in fields.values():
        array[infeasible] = np.nan
    if missed := np.count_nonzero((status != Status.OPTIMAL) & ~infeasible):
        message = f"{missed} of the {len(status)} points are not certified optimal"
        validation.warn(f"{message}; solve one alone to learn why.", AccuracyWarning)

    steps = figures[:, kernels.STEPS].astype(np.int64)
    fields |= {
        "status": status,
        "n_exact_steps": steps,
        "t1": limits[:, 0],
        "t2": stats.unscaled_array(limits[:, 1]),
    }
    return Grid(
        **{field: read_only(a.reshape(first.shape + a.shape[1:])) for field, a in fields.items()}
    )
