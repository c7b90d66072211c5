"""The caller's constraints, and the range that turns a fraction of diversity into t2."""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..common import validation
from ..common.arrays import Floats
from ..kernels.exact.active_set import EXHAUSTED
from ..result import Status
from ..statistics import Statistics
from . import exact
from .certify import Limits, certify, report_uncertified

# Where many weights fit equally well, a small θ picks the most diverse, and θ = 0 then keeps them.
TIE_BREAKING_THETA = 1e-7
_TOP_OF_RANGE = 1.0 - 1e-6  # At the very top the multiplier is infinite, and nothing certifies.


class DiversityRange:
    """Finds the range of diversity, in the units of `stats`, each t1 starting from the last."""

    def __init__(self, stats: Statistics) -> None:
        self._stats, self._ends, self._t1 = stats, np.zeros((2, len(stats.gram) - 1)), math.inf

    def __call__(self, limits: Limits) -> tuple[float, float]:
        """Return the greatest diversity that costs no loss, and the greatest of all."""
        limits = Limits(limits.t1, -math.inf, limits.sum_to_t1)
        if self._stats.blurred and (errors := self._stats.errors) is not None:
            ends = (TIE_BREAKING_THETA, 0.0), (1.0,)
            low, high = (exact.run_on_errors(errors, limits, each)[2].diversity for each in ends)
            return min(low, high), high
        self._ends *= min(limits.t1 / self._t1, 2.0)
        self._t1, (best, most_diverse) = limits.t1, self._ends
        exact.run(self._stats, limits, best, len(best), TIE_BREAKING_THETA)
        low, high = self._diversity(limits, best, 0.0), self._diversity(limits, most_diverse, 1.0)
        return min(low, high), high

    def _diversity(self, limits: Limits, w: Floats, theta: float) -> float:
        stats = self._stats
        if exact.run(stats, limits, w, len(w), theta)[0] == EXHAUSTED:
            report_uncertified(stats, limits, certify(stats, limits, w, otherwise=Status.MAX_ITER))
        return diversity_of(stats, w)


def diversity_of(stats: Statistics, w: Floats) -> float:
    """Return div(w), in the units of `stats`."""
    return certify(Statistics(stats.gram), Limits(1.0), w).diversity


def along_range(low: Any, high: Any, fraction: Any) -> Any:
    """Return the t2 that lies a fraction of the way from `low` to `high`: numbers or arrays."""
    return low + np.minimum(fraction, _TOP_OF_RANGE) * (high - low)


class Constraints(NamedTuple):
    """The constraints in the caller's units. A `diversity` of 0 constrains nothing."""

    t1: float
    t2: float | None = None
    sum_to_t1: bool = False
    diversity: float = 0.0

    def on(
        self, stats: Statistics, find_range: Callable[[Limits], tuple[float, float]] | None = None
    ) -> Limits:
        """Convert them to the units of `stats`. By default a range is that of its members."""
        if self.t2 is not None:
            return Limits(self.t1, min(stats.scaled(self.t2), sys.float_info.max), self.sum_to_t1)
        limits = Limits(self.t1, -math.inf, self.sum_to_t1)
        if not self.diversity:
            return limits
        low, high = (find_range or DiversityRange(stats))(limits)
        return limits._replace(t2=float(along_range(low, high, self.diversity)))


def check_constraints(
    t1: float, t2: float | None = None, sum_to_t1: bool = False, diversity: float | None = None
) -> Constraints:
    """Check the caller's constraints."""
    t1, sum_to_t1 = validation.positive(t1, "t1"), validation.flag(sum_to_t1, "sum_to_t1")
    if diversity is None:
        return Constraints(t1, None if t2 is None else validation.finite(t2, "t2"), sum_to_t1)
    if t2 is not None:
        raise ValueError("give t2 or diversity, not both")
    return Constraints(t1, None, sum_to_t1, validation.fraction(diversity, "diversity"))
