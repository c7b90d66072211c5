"""`Statistics`: all that the solvers need of the rows."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import EPSILON, Floats
from .guards import RESOLUTION, choose_exponent


class Statistics(NamedTuple):
    """The sufficient statistics of a set of rows.

    Attributes
    ----------
    gram
        ``[X y]ᵀ S [X y] / 4**exponent``: G, bordered by b and yᵀy. Never changed once built.
    exponent
        Zero unless the data's magnitude is extreme.
    rows
        How many rows were added; None if unknown.
    blurred, near_perfect
        Whether cancellation in G hides differences between members and y; see `guards.Blur`.
    """

    gram: Floats
    exponent: int = 0
    rows: int | None = None
    blurred: bool = False
    near_perfect: bool = False

    def scaled(self, value: float) -> float:
        """Convert an objective or a diversity from the caller's units to those of `gram`."""
        return shift(value, -2 * self.exponent) if self.exponent else value

    def unscaled(self, value: float) -> float:
        """Undo `scaled`."""
        return shift(value, 2 * self.exponent) if self.exponent else value

    def unscaled_array(self, values: Floats) -> Floats:
        """As `unscaled`, for each entry."""
        with np.errstate(over="ignore"):
            return np.ldexp(values, 2 * self.exponent)

    def times(self, factor: float) -> "Statistics":
        """Return the statistics of the same rows with every weight multiplied by `factor`."""
        mantissa, power = math.frexp(factor)
        with np.errstate(divide="ignore"):
            logs = 0.5 * (np.log2(mantissa * self.gram.diagonal()) + power) + self.exponent
        exponent = choose_exponent(logs)
        gram = np.ldexp(mantissa * self.gram, power + 2 * (self.exponent - exponent))
        return self._replace(gram=gram, exponent=exponent)

    def objective(self, weights: Floats) -> Floats:
        """Return f for each vector along the last axis, in the units of `gram`."""
        G, b = self.gram[:-1, :-1], self.gram[-1, :-1]
        return np.maximum(
            np.vecdot(0.5 * (weights @ G) - b, weights) + 0.5 * self.gram[-1, -1], 0.0
        )

    def subset(self, members: ArrayLike) -> "Statistics":
        """Return the statistics of some members alone."""
        kept = np.append(members, len(self.gram) - 1).astype(np.intp)
        return self._replace(gram=self.gram.take(kept, 0).take(kept, 1))


def shift(value: float, exponent: int) -> float:
    """Return ``value * 2**exponent``, which may be infinite."""
    try:
        return math.ldexp(value, exponent)
    except OverflowError:
        return math.copysign(math.inf, value)


def join(first: Statistics, second: Statistics) -> Statistics:
    """Return the statistics of both sets of rows."""
    if len(first.gram) != len(second.gram):
        raise ValueError(
            f"cannot join rows of {len(first.gram) - 1} members with rows of {len(second.gram) - 1}"
        )
    exponent = 0
    if first.exponent or second.exponent:
        with np.errstate(divide="ignore"):
            logs = [0.5 * np.log2(part.gram.diagonal()) + part.exponent for part in (first, second)]
        exponent = choose_exponent(np.maximum(*logs))
        gram = np.add(*(np.ldexp(p.gram, 2 * (p.exponent - exponent)) for p in (first, second)))
    else:
        gram = first.gram + second.gram
    rows = None if first.rows is None or second.rows is None else first.rows + second.rows
    # Offset rows may come one a chunk, where none is blurred by itself.
    d, b, yty = gram.diagonal()[:-1], gram[-1, :-1], gram[-1, -1]
    apart = d * yty - b * b
    near = apart < RESOLUTION * d * yty
    hidden = np.count_nonzero(near) > 1 and np.any(near & (apart > 64 * EPSILON * d * yty))
    blurred = bool((first.blurred or second.blurred or hidden) and near.any())
    return Statistics(gram, exponent, rows, blurred, first.near_perfect or second.near_perfect)
