"""The exact active-set method."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..common import validation
from ..common.arrays import Floats, Indices
from ..kernels.exact.active_set import EXHAUSTED, PAUSED, SOLVED
from ..kernels.exact.search import OUT_OF_REACH, RESUME, buffer_sizes, exact_steps, multiplier_at
from ..result import InfeasibleError, Result, Status
from ..statistics import Statistics
from .certify import Limits, certify, is_resolved, report_uncertified, require_near_optimum
from .on_errors import Posed, widening

DIAGONAL, NOBODY = np.empty(0), np.empty(0, bool)
_RESOLVED_GAP = 1e-3  # Of an objective on errors, which is itself under 1e-7 of f(0).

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
    d: Floats = DIAGONAL,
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
    if (
        stats.blurred
        and stats.errors is not None
        and (result := _solve_on_errors(stats, limits, stages))
    ):
        return result
    return conclude(stats, limits, w, run(stats, limits, w, keep), warn=warn, **stages)


def run_on_errors(
    errors: Floats, limits: Limits, thetas: tuple[float, ...] = (0.0,)
) -> tuple[Posed, Report, Result]:
    """Run at each θ in turn, on the problem of `on_errors`. Return it, and how v fares in it."""
    for posed in widening(errors, limits):
        v = np.zeros(len(posed.d))
        for theta in thetas:
            report = run(posed.stats, posed.limits, v, len(v), theta, d=posed.d)
        found = posed.certify(v, report[1], slack=not limits.sum_to_t1)
        if v[-1] > 0 or (found.objective == 0 and report[:2] == (SOLVED, 0.0)):
            break
    return posed, report, found


def _solve_on_errors(stats: Statistics, limits: Limits, stages: dict[str, Any]) -> Result | None:
    """Solve and certify on the members' errors. Return None if those are no better than G."""
    assert stats.errors is not None
    posed, (outcome, _, steps), found = run_on_errors(stats.errors, limits)
    if outcome == OUT_OF_REACH:
        raise _infeasible(stats, limits, stats.unscaled(found.diversity))
    v, norms = found.weights, np.sqrt(np.abs(posed.stats.gram.diagonal()[:-1]))
    near = outcome == SOLVED and abs(found.gap) <= _RESOLVED_GAP * found.objective
    if not (near or found.status is Status.OPTIMAL) or not is_resolved(stats, norms, v):
        return None
    w, gap = posed.sigma * v[: len(stats.gram) - 1], found.gap
    if posed.sigma < limits.t1 and v[-1] > 0:  # By convexity, the bound falls at most linearly.
        gap = min(abs(gap) * (1 + (limits.t1 / posed.sigma - 1) / v[-1]), found.objective)
    w.setflags(write=False)
    objective, diversity, gap = map(stats.unscaled, (found.objective, found.diversity, gap))
    violation = max(float(w.sum()) - limits.t1, stats.unscaled(limits.t2 - found.diversity), 0.0)
    stages = stages | {"n_exact_steps": steps}
    return Result(
        w, objective, diversity, gap, violation, found.multiplier, Status.OPTIMAL, **stages
    )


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
        report_uncertified(stats, limits, result)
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


def solve_quietly(stats: Statistics, limits: Limits) -> Result:
    """Solve from nothing, and leave it to the caller to warn of an uncertified result."""
    result = solve(stats, limits, np.zeros(len(stats.gram) - 1), 0, warn=False)
    if result.status is not Status.OPTIMAL:
        require_near_optimum(stats, limits, result)
    return result
