"""`Limits`: the constraints of one solve."""

import math
import sys
from typing import NamedTuple

from ..common import validation
from ..statistics.core import Statistics, shift

_PLAIN, _NO_T2 = {float, int}, -math.inf


class Limits(NamedTuple):
    """The constraints. A t2 of minus infinity is none, and so is a `diversity` of 0.

    t2 is in the units of statistics that have this `exponent`, which is 0 for the caller's.
    """

    t1: float
    t2: float = -math.inf
    sum_to_t1: bool = False
    diversity: float = 0.0
    exponent: int = 0

    def on(self, stats: Statistics) -> "Limits":
        """Return the same limits in the units of `stats`."""
        if self.exponent == stats.exponent:
            return self
        t2 = min(shift(self.t2, 2 * (self.exponent - stats.exponent)), sys.float_info.max)
        return self._replace(t2=t2, exponent=stats.exponent)

    def without_t2(self) -> "Limits":
        """Return the limits on the sum alone."""
        return self._replace(t2=-math.inf, diversity=0.0)


def check_values(
    t1: float, t2: float | None, sum_to_t1: bool, diversity: float | None
) -> tuple[float, float, bool, float, int]:
    """Check the caller's constraints, and return the fields of their `Limits`."""
    if type(t1) not in _PLAIN or not 0 < t1 < 1e300:
        t1 = validation.positive(t1, "t1")
    if type(sum_to_t1) is not bool:
        sum_to_t1 = validation.flag(sum_to_t1, "sum_to_t1")
    if diversity is None:
        return t1 + 0.0, _NO_T2 if t2 is None else validation.finite(t2, "t2"), sum_to_t1, 0.0, 0
    if t2 is not None:
        raise ValueError("give t2 or diversity, not both")
    return t1 + 0.0, _NO_T2, sum_to_t1, validation.fraction(diversity, "diversity"), 0


def check_limits(
    t1: float, t2: float | None = None, sum_to_t1: bool = False, diversity: float | None = None
) -> Limits:
    """Check the caller's constraints."""
    return Limits(*check_values(t1, t2, sum_to_t1, diversity))
