"""`Statistics`: all that the solvers need of the rows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Floats
from .guards import choose_exponent, hides_errors, is_blurred_by_errors, is_blurred_by_gram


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
    errors
        `gram` again, with X - y in place of X. It is kept if G is blurred and the rows were at
        hand, and by a part of the rows whose sum with others may be blurred.
    """

    gram: Floats
    exponent: int = 0
    rows: int | None = None
    blurred: bool = False
    near_perfect: bool = False
    errors: Floats | None = None

    def scaled(self, value: float) -> float:
        """Convert an objective or a diversity from the caller's units to those of `gram`."""
        return shift(value, -2 * self.exponent) if self.exponent else value

    def unscaled(self, value: float) -> float:
        """Undo `scaled`."""
        return shift(value, 2 * self.exponent) if self.exponent else value

    def unscaled_array(self, values: Floats, power: int = 1) -> Floats:
        """As `unscaled`, for each entry; or as `scaled`, with a `power` of -1."""
        with np.errstate(over="ignore"):
            return np.ldexp(values, 2 * power * self.exponent)

    def times(self, factor: float) -> "Statistics":
        """Return the statistics of the same rows with every weight multiplied by `factor`."""
        mantissa, power = math.frexp(factor)
        with np.errstate(divide="ignore"):
            logs = 0.5 * (np.log2(mantissa * self.gram.diagonal()) + power) + self.exponent
        exponent = choose_exponent(logs)
        power += 2 * (self.exponent - exponent)
        return self._mapped(lambda gram: np.ldexp(mantissa * gram, power), exponent)

    def with_exponent(self, exponent: int) -> "Statistics":
        """Return the same statistics in other units."""
        return self._mapped(lambda gram: np.ldexp(gram, 2 * (self.exponent - exponent)), exponent)

    def _mapped(self, change: Callable[[Floats], Floats], exponent: int) -> "Statistics":
        errors = None if self.errors is None else change(self.errors)
        return self._replace(gram=change(self.gram), exponent=exponent, errors=errors)

    def objective(self, weights: Floats) -> Floats:
        """Return f for each vector along the last axis, in the units of `gram`."""
        G, b = self.gram[:-1, :-1], self.gram[-1, :-1]
        return np.maximum(
            np.vecdot(0.5 * (weights @ G) - b, weights) + 0.5 * self.gram[-1, -1], 0.0
        )

    def subset(self, members: ArrayLike) -> "Statistics":
        """Return the statistics of some members alone."""
        kept = np.append(members, len(self.gram) - 1).astype(np.intp)
        return self._mapped(lambda gram: gram.take(kept, 0).take(kept, 1), self.exponent)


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
        first, second = first.with_exponent(exponent), second.with_exponent(exponent)
    gram = first.gram + second.gram
    rows = None if first.rows is None or second.rows is None else first.rows + second.rows
    errors = None
    # Offset rows may come one a chunk, where none is blurred by itself.
    blurred = is_blurred_by_gram(gram, suspected=first.blurred or second.blurred)
    if blurred or hides_errors(gram):
        a, b = _errors_of(first), _errors_of(second)
        errors = None if a is None or b is None else a + b
    if errors is not None:  # They show differences that round to nothing in G.
        blurred = blurred or bool(is_blurred_by_errors(errors))
    near_perfect = blurred and (first.near_perfect or second.near_perfect)
    return Statistics(gram, exponent, rows, blurred, near_perfect, errors)


def _errors_of(stats: Statistics) -> Floats | None:
    """Return the Gram matrix of the errors: the kept one, or else from G if it can tell."""
    if stats.errors is not None or hides_errors(stats.gram):
        return stats.errors
    errors = stats.gram.copy()
    errors[:-1] -= errors[-1]
    errors[:, :-1] -= errors[:, -1:]
    return 0.5 * (errors + errors.T)
