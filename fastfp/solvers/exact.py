"""The exact active-set method."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..common import validation
from ..common.arrays import Floats, Indices
from ..kernels.active_set import EXHAUSTED, PAUSED
from ..kernels.exact import OUT_OF_REACH, RESUME, buffer_sizes, exact_steps, multiplier_at
from ..result import InfeasibleError, Result, Status
from ..statistics import Statistics
from .certify import Limits, certify, warn_uncertified

_DIAGONAL, NOBODY = np.empty(0), np.empty(0, bool)

Report = tuple[int, float, int]  # How a run ended, its θ, and its steps.


def make_buffers(n: int) -> tuple[Floats, Indices]:
    """Return the exact method's buffers for n members."""
    float_count, integer_count = buffer_sizes(n)
    return np.empty(float_count), np.empty(integer_count, np.int64)


def run(
    stats: Statistics,
    limits: Limits,
    w: Floats,
    keep: int,
    theta: float = 0.0,
    *,
    d: Floats = _DIAGONAL,
    most_members: float = math.inf,
) -> Report:
    """Solve from the `keep` largest entries of w, in place.

    `d` is the linear term of the diversity, by default the diagonal of G. A long run is given up,
    as `PAUSED`, once over `most_members` have weight.
    """
    floats, integers = make_buffers(len(w))
    while True:
        report = exact_steps(stats.gram, d, NOBODY, w, *limits, theta, keep, floats, integers)
        if report[0] != PAUSED or np.count_nonzero(w) > most_members:
            return report
        keep = RESUME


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
    otherwise = Status.MAX_ITER if outcome == EXHAUSTED else Status.INACCURATE
    result = certify(
        stats, limits, w, multiplier_at(theta), otherwise, n_exact_steps=steps, **extra
    )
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


def require_feasible(stats: Statistics, limits: Limits) -> None:
    """Raise `InfeasibleError` if `solve` would."""
    if limits.t2 > 0.0:
        w, free = np.zeros(len(stats.gram) - 1), limits._replace(t2=-math.inf)
        run(stats, free, w, 0, 1.0)
        if stats.scaled(certify(stats, free, w).diversity) < limits.t2:
            solve(stats, limits, np.zeros(len(w)), 0, warn=False)
