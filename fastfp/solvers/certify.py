"""Turn weights into a `Result`, with the status that they earn."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..common import validation
from ..common.arrays import Floats
from ..kernels.certificate import evaluate_certificate, read_moments
from ..result import AccuracyWarning, Result, Status
from ..statistics import Statistics

# With an offset in the data, an objective under this share of yᵀy is mostly rounding error.
_BLURRED_OBJECTIVE = 1e-7


class Limits(NamedTuple):
    """The constraints, in the units of the statistics. No diversity constraint is t2 = -inf."""

    t1: float
    t2: float = -math.inf
    sum_to_t1: bool = False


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
    if moments is None:
        yty = read_moments(stats.gram, w, moments := np.empty((3, len(w))))
    else:
        yty = stats.gram[-1, -1]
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


def objective_at(stats: Statistics, weights: Floats) -> Floats:
    """Return f, in the caller's units, for each vector along the last axis."""
    with np.errstate(over="ignore"):
        values = stats.objective(weights)
        if np.any(is_blurred(stats, values)):
            validation.warn(
                f"The objective is mostly rounding error: {_blur(stats)}.", AccuracyWarning
            )
        return stats.unscaled_array(values)


def _blur(stats: Statistics) -> str:
    if stats.near_perfect:
        return "several members match y too closely to be told apart; solve on their errors"
    return "X and y share an offset over 1e5 times their spread; subtract it from both"


def warn_uncertified(stats: Statistics, result: Result) -> None:
    """Say why the exact method's result is not "optimal"."""
    if is_blurred(stats, stats.scaled(result.objective)):
        cause = _blur(stats)
    elif result.status == Status.MAX_ITER:
        cause = "the exact method reached its limit of steps"
    elif result.multiplier > 1e4:
        cause = "t2 is at the edge of the attainable range, where rounding decides the objective"
    else:
        cause = "rounding error is too large; centre or rescale X and y, or lower t1"
    validation.warn(
        f"The weights are not certified optimal (status '{result.status}', gap {result.gap:.2g}, "
        f"violation {result.violation:.2g}): {cause}.",
        AccuracyWarning,
    )
