"""The exact active-set method."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..common import validation
from ..common.arrays import Floats
from ..kernels.active_set import EXHAUSTED, PAUSED
from ..kernels.exact import OUT_OF_REACH, buffer_sizes, exact_steps
from ..result import InfeasibleError, Result, Status
from ..statistics import Statistics
from .certify import Limits, certify, warn_uncertified

_TIE_BREAKING_THETA = 1e-7
_DIAGONAL = np.empty(0)

Report = tuple[int, float, int]  # How a run ended, its θ, and its steps.


def run(
    stats: Statistics,
    limits: Limits,
    w: Floats,
    keep: int,
    theta: float = 0.0,
    d: Floats = _DIAGONAL,
) -> Report:
    """Solve from the `keep` largest entries of w, in place.

    `d` is the linear term of the diversity, by default the diagonal of G.
    """
    float_count, integer_count = buffer_sizes(len(w))
    floats, integers = np.empty(float_count), np.empty(integer_count, np.int64)
    while True:
        report = exact_steps(stats.gram, d, w, *limits, theta, keep, floats, integers)
        if report[0] != PAUSED:
            return report
        keep = -1


def solve(
    stats: Statistics, limits: Limits, w: Floats, keep: int, *, warn: bool = True, **stages: Any
) -> Result:
    """Solve and certify, starting from the `keep` largest entries of w, which is taken over."""
    return conclude(stats, limits, w, run(stats, limits, w, keep), warn=warn, **stages)


def conclude(
    stats: Statistics, limits: Limits, w: Floats, report: Report, *, warn: bool = True, **extra: Any
) -> Result:
    """Certify the weights that `run` left, and raise or warn as its `report` calls for."""
    outcome, theta, steps = report
    beta = 0.5 * theta / (1.0 - theta) if theta < 1.0 else math.nan
    otherwise = Status.MAX_ITER if outcome == EXHAUSTED else Status.INACCURATE
    result = certify(stats, limits, w, beta, otherwise, n_exact_steps=steps, **extra)
    if outcome == OUT_OF_REACH:
        raise _infeasible(stats, limits, result.diversity)
    if warn and result.status is not Status.OPTIMAL:
        warn_uncertified(stats, result)
    w.setflags(write=False)
    return result


def solve_from(stats: Statistics, limits: Limits, w0: ArrayLike | None) -> Result:
    """Solve and certify, from the caller's starting weights if there are any."""
    n = len(stats.gram) - 1
    return solve(stats, limits, validation.start_weights(w0, n), 0 if w0 is None else n)


def _infeasible(stats: Statistics, limits: Limits, greatest: float) -> InfeasibleError:
    return InfeasibleError(
        f"t2={stats.unscaled(limits.t2):.12g} is infeasible: the greatest diversity with "
        f"t1={limits.t1:g} is {greatest:.12g}",
        greatest,
    )


def _diversity_along(stats: Statistics, limits: Limits, *thetas: float) -> float:
    """Return div(w(θ)) at the last θ, each solve starting from the one before."""
    w = np.zeros(len(stats.gram) - 1)
    free = limits._replace(t2=-math.inf)
    outcomes = [run(stats, free, w, len(w), theta)[0] for theta in thetas]
    result = certify(stats, free, w, otherwise=Status.MAX_ITER)
    if outcomes[-1] == EXHAUSTED:
        warn_uncertified(stats, result)
    return result.diversity


def diversity_range(stats: Statistics, limits: Limits) -> tuple[float, float]:
    """Return the greatest diversity that costs no loss, and the greatest of all."""
    # Where many weights fit equally well, a small θ picks the most diverse, and θ = 0 keeps them.
    low = _diversity_along(stats, limits, _TIE_BREAKING_THETA, 0.0)
    high = _diversity_along(stats, limits, 1.0)
    return min(low, high), high


def require_feasible(stats: Statistics, limits: Limits) -> None:
    """Raise `InfeasibleError` if `solve` would."""
    if limits.t2 > 0.0 and stats.scaled(_diversity_along(stats, limits, 1.0)) < limits.t2:
        solve(stats, limits, np.zeros(len(stats.gram) - 1), 0, warn=False)
