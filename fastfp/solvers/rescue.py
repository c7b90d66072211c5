"""What the driver could not prove: solve it on the errors, or warn of it, or refuse it."""

from typing import Literal

import numpy as np

from ..common import validation
from ..common.arrays import EPSILON, Floats, block_rows, spans
from ..kernels.exact.certificate import (
    BLURRED_OBJECTIVE,
    GAP,
    OBJECTIVE,
    THETA,
    UNSOLVED,
    VERDICT,
)
from ..kernels.exact.driver import BLURRED, Method
from ..result import AccuracyWarning, InfeasibleError, Result, Status
from ..statistics import Statistics
from . import on_errors
from .certify import measure, moments_at
from .constraints import Limits
from .driver import run_points

_ROUNDING = 32 * EPSILON  # Of the terms of an objective.
FAR_OFF = 0.01  # Weights whose loss may be this much above the optimum are refused.
PERFECT_FIT = 1e-4  # Of f(0). A smaller objective counts as this much, unless G is blurred.
_NO_LIMIT = 1e3  # A t1 this many times the sum of the weights, and 1, only magnifies rounding.

# For weights that are not proved: refuse them if they may be far off, and else warn; only refuse
# those; or leave both to the caller.
Doubts = Literal["warn", "refuse", "ignore"]


class FarOffError(ValueError):
    """Rounding may have left the weights far from the optimum."""


def solve_blurred(
    grams: Floats,
    errors: Floats,
    weights: Floats,
    figures: Floats,
    sum_to_t1: bool,
    warm: bool = False,
) -> None:
    """Solve points in place: on their errors if those serve, and otherwise on their G.

    There is a Gram matrix of each kind for each point, or one for all. If `warm`, each point starts
    from the one before.
    """
    shape, method = (len(weights), *grams.shape[-2:]), Method(BLURRED, 1, sum_to_t1, 0, warm)
    grams, errors = np.broadcast_to(grams, shape), np.broadcast_to(errors, shape)
    figures[:, THETA], figures[:, VERDICT] = 0.0, UNSOLVED
    for span in spans(len(weights), block_rows(shape[1] ** 2)):
        on_errors.solve(errors[span], weights[span], figures[span], method)
        left = span.start + np.flatnonzero(figures[span, VERDICT] == UNSOLVED)
        run_points(grams[left], weights, figures, method, left)


def is_blurred(stats: Statistics, objective: float) -> bool:
    """Return whether an objective, in the units of `stats`, is mostly rounding error."""
    return stats.blurred and objective < BLURRED_OBJECTIVE * stats.gram[-1, -1]


def objective_at(stats: Statistics, weights: Floats) -> Floats:
    """Return f, in the caller's units, for each vector along the last axis."""
    with np.errstate(over="ignore"):
        values = stats.objective(weights)
        if stats.blurred:
            lost = FAR_OFF * values < _ROUNDING * stats.gram[-1, -1]
            if (errors := stats.errors) is not None:  # Xw - y = Ew + (Σw - 1) y.
                u = np.concatenate([weights, weights.sum(axis=-1, keepdims=True) - 1], axis=-1)
                mass = np.abs(u) @ np.sqrt(errors.diagonal())
                resolved = mass**2 < BLURRED_OBJECTIVE * stats.gram[-1, -1]
                values = np.where(resolved, np.maximum(np.vecdot(u @ errors, u) / 2, 0.0), values)
                lost &= ~resolved
            if np.any(lost):
                raise ValueError(f"the objective is lost in rounding error: {_blur(stats)}")
        return stats.unscaled_array(values)


def _blur(stats: Statistics) -> str:
    if stats.near_perfect:
        return "several members match y too closely to be told apart; solve on their errors"
    offset = "X and y share an offset over 1e5 times their spread; subtract it from both"
    return offset + (", or if members nearly equal y, pass the rows" * (stats.errors is None))


def _cause(stats: Statistics, result: Result) -> str:
    if is_blurred(stats, stats.scaled(result.objective)):
        return _blur(stats)
    if result.status == Status.MAX_ITER:
        return "the exact method reached its limit of steps"
    if result.multiplier > 1e4:
        return "t2 is at the edge of the attainable range, where rounding decides the objective"
    return "rounding error is too large; centre or rescale X and y, or lower t1"


def require_near_optimum(
    stats: Statistics, limits: Limits, result: Result, moments: Floats | None = None
) -> None:
    """Refuse uncertified weights, unless the gap and its rounding error show that they are good."""
    w, yty = result.weights, stats.gram[-1, -1]
    moments = moments_at(stats, w) if moments is None else moments
    limits = limits._replace(t1=min(limits.t1, _NO_LIMIT * max(1.0, float(w.sum()))))
    figures = measure(stats, limits, w, result.multiplier, moments=moments)
    objective, gap = figures[OBJECTIVE], figures[GAP]
    terms = float(w @ np.sqrt(moments[0])) ** 2
    if is_blurred(stats, objective):
        gap = 0.0  # It is rounding error too, and a far larger bound than that of the objective.
    else:
        objective = max(objective, PERFECT_FIT * (yty / 2 or PERFECT_FIT * terms))
    if not abs(gap) + _ROUNDING * terms <= FAR_OFF * objective:
        raise FarOffError(f"the weights may be far from the optimum: {_cause(stats, result)}")


def conclude(
    stats: Statistics, limits: Limits, result: Result, doubts: Doubts, moments: Floats | None = None
) -> Result:
    """Return the result, unless t2 is infeasible or `doubts` calls for refusing it."""
    if result.status is Status.INFEASIBLE:
        raise InfeasibleError(
            f"t2={stats.unscaled(limits.t2):.12g} is infeasible: the greatest diversity with "
            f"t1={limits.t1:g} is {result.diversity:.12g}",
            result.diversity,
        )
    if result.status is not Status.OPTIMAL and doubts != "ignore":
        require_near_optimum(stats, limits, result, moments)
        if doubts == "warn":
            validation.warn(
                f"The weights are not certified optimal (status '{result.status}', gap "
                f"{result.gap:.2g}, violation {result.violation:.2g}): {_cause(stats, result)}.",
                AccuracyWarning,
            )
    return result
