"""Turn weights into a `Result`, with the status that they earn."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..common import validation
from ..common.arrays import EPSILON, Floats
from ..kernels.exact.certificate import evaluate_certificate, read_moments
from ..result import AccuracyWarning, Result, Status
from ..statistics import Statistics

# With an offset in the data, an objective under this share of yᵀy is mostly rounding error.
_BLURRED_OBJECTIVE = 1e-7
_ROUNDING = 32 * EPSILON  # Of the terms of an objective.
FAR_OFF = 0.01  # Weights whose loss may be this much above the optimum are refused.
PERFECT_FIT = 1e-4  # Of f(0). A smaller objective counts as this much, unless G is blurred.
_NO_LIMIT = 1e3  # A t1 this many times the sum of the weights, and 1, only magnifies rounding.


class FarOffError(ValueError):
    """Rounding may have left the weights far from the optimum."""


class Limits(NamedTuple):
    """The constraints, in the units of the statistics. No diversity constraint is t2 = -inf."""

    t1: float
    t2: float = -math.inf
    sum_to_t1: bool = False


def _moments(stats: Statistics, w: Floats, given: Floats | None) -> tuple[Floats, float]:
    """Return d, b and Gw, and yᵀy."""
    if given is not None:
        return given, stats.gram[-1, -1]
    return (moments := np.empty((3, len(w)))), read_moments(stats.gram, w, moments)


def certify(
    stats: Statistics,
    limits: Limits,
    w: Floats,
    beta: float = math.nan,
    otherwise: Status = Status.INACCURATE,
    moments: Floats | None = None,
    **stages: Any,
) -> Result:
    """Certify w, trying the multiplier `beta` first. If that fails, the status is `otherwise`.

    Given the `moments` d, b and Gw of w's members, `stats` may be those of any members.
    """
    moments, yty = _moments(stats, w, moments)
    objective, diversity, gap, beta, violation, optimal = evaluate_certificate(
        moments, yty, w, *limits, beta
    )
    status = Status.OPTIMAL if optimal and not is_blurred(stats, objective) else otherwise
    shortfall = limits.t2 - diversity
    if stats.exponent:
        objective, diversity, gap, shortfall = map(
            stats.unscaled, (objective, diversity, gap, shortfall)
        )
    return Result(w, objective, diversity, gap, max(violation, shortfall), beta, status, **stages)


def is_blurred(stats: Statistics, objective: Any) -> Any:
    """Return whether an objective, in the units of `stats`, is mostly rounding error."""
    return stats.blurred and objective < _BLURRED_OBJECTIVE * stats.gram[-1, -1]


def is_resolved(stats: Statistics, norms: Floats, weights: Floats) -> Any:
    """Return whether weighted errors, which have these norms, are too small for G to blur."""
    return (np.abs(weights) @ norms) ** 2 < _BLURRED_OBJECTIVE * stats.gram[-1, -1]


def objective_at(stats: Statistics, weights: Floats) -> Floats:
    """Return f, in the caller's units, for each vector along the last axis."""
    with np.errstate(over="ignore"):
        values = stats.objective(weights)
        if stats.blurred:
            lost = FAR_OFF * values < _ROUNDING * stats.gram[-1, -1]
            if (errors := stats.errors) is not None:  # Xw - y = Ew + (Σw - 1) y.
                u = np.concatenate([weights, weights.sum(axis=-1, keepdims=True) - 1], axis=-1)
                resolved = is_resolved(stats, np.sqrt(errors.diagonal()), u)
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
    w = result.weights.copy()
    moments, yty = _moments(stats, w, moments)
    limits = limits._replace(t1=min(limits.t1, _NO_LIMIT * max(1.0, float(w.sum()))))
    objective, _, gap, *_ = evaluate_certificate(moments, yty, w, *limits, result.multiplier)
    terms = float(w @ np.sqrt(moments[0])) ** 2
    if is_blurred(stats, objective):
        gap = 0.0  # It is rounding error too, and a far larger bound than that of the objective.
    else:
        objective = max(objective, PERFECT_FIT * (yty / 2 or PERFECT_FIT * terms))
    if not abs(gap) + _ROUNDING * terms <= FAR_OFF * objective:
        raise FarOffError(f"the weights may be far from the optimum: {_cause(stats, result)}")


def report_uncertified(
    stats: Statistics, limits: Limits, result: Result, moments: Floats | None = None
) -> None:
    """Refuse a result that is not "optimal" if it may be far off, and otherwise warn of it."""
    require_near_optimum(stats, limits, result, moments)
    validation.warn(
        f"The weights are not certified optimal (status '{result.status}', gap {result.gap:.2g}, "
        f"violation {result.violation:.2g}): {_cause(stats, result)}.",
        AccuracyWarning,
    )
