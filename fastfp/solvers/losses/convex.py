"""Convex losses of one number z a row, which is linear in the weights. See `newton`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...common.arrays import EPSILON, Floats, as_floats, spans

_SLICE_ENTRIES = 1 << 16


class Tangent(NamedTuple):
    """Each row's slope and curvature at z."""

    slope: Floats
    curvature: Floats


class Loss(ABC):
    """A convex loss that is never negative.

    A `kinked` loss is 0 at z = 0, and linear on each side. Its `tangent` rounds the kink off over
    a `width` that narrows.
    """

    kinked = False
    floor = -np.inf  # A member's z is raised to this.

    @abstractmethod
    def coefficients(self, targets: Floats) -> tuple[Floats, Floats]:
        """Return factors and shifts such that z is ``factors * prediction + shifts``.

        For more than two classes there is a factor for each, and the products are summed.
        """

    @abstractmethod
    def value(self, z: Floats) -> Floats:
        """Return each row's loss."""

    @abstractmethod
    def tangent(self, z: Floats, width: float) -> Tangent:
        """Return the first two derivatives."""

    def mean(self, z: Floats, shares: Floats) -> float:
        """Return the rows' loss, summed with these shares."""
        return float(shares @ self.value(z))

    def totals(self, block: Floats, shares: Floats) -> Floats:
        """Return each member's own loss, summed with these shares. No z is below `floor`."""
        return np.sum([self.value(part) @ shares[span] for span, part in _slices(block)], axis=0)

    def sizes(self, block: Floats, shares: Floats) -> Floats:
        """Return each member's scale for rounding tolerances, as a weighted sum over the rows."""
        return self.totals(block, shares)


def _slices(block: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield a few rows at a time, so that temporary arrays stay in the cache."""
    for span in spans(block.shape[1], max(_SLICE_ENTRIES // len(block), 1)):
        yield span, block[:, span]


class LogLoss(Loss):
    """``-log z``, where z is the probability of the true class, and at least machine epsilon."""

    floor = EPSILON

    def coefficients(self, targets: Floats) -> tuple[Floats, Floats]:
        if targets.ndim == 2:
            return targets, np.zeros(len(targets))
        return 2 * targets - 1, 1 - targets  # z is p if the target is 1, and 1 - p if it is 0.

    def value(self, z: Floats) -> Floats:
        return -np.log(np.maximum(z, EPSILON))

    def tangent(self, z: Floats, width: float) -> Tangent:
        slope = -1 / np.maximum(z, EPSILON)
        return Tangent(slope, slope * slope)

    def mean(self, z: Floats, shares: Floats) -> float:
        return float(self.totals(np.maximum(z, EPSILON)[None], shares)[0])

    def totals(self, block: Floats, shares: Floats) -> Floats:
        # Applying a blend needs the losses' names, and must not load Numba.
        from ...kernels.compiler.policy import COMPILED
        from ...kernels.gram.by_members import sum_logarithms

        if not COMPILED or np.ptp(shares):
            return super().totals(block, shares)
        sum_logarithms(as_floats(block), sums := np.empty(len(block)))
        return 0.0 - shares[0] * sums  # A perfect member's is 0, and not -0.

    def sizes(self, block: Floats, shares: Floats) -> Floats:
        return np.full(len(block), shares.sum())  # A logarithm has no units.


class Pinball(Loss):
    """`under` times a prediction's shortfall, or `over` times its excess z."""

    kinked = True

    def __init__(self, under: float, over: float) -> None:
        self.under, self.over = under, over

    def coefficients(self, targets: Floats) -> tuple[Floats, Floats]:
        return np.ones(len(targets)), -targets

    def value(self, z: Floats) -> Floats:
        return np.maximum(self.over * z, -self.under * z)

    def tangent(self, z: Floats, width: float) -> Tangent:
        steep = z / width
        slope = np.minimum(np.maximum(steep, -self.under), self.over)
        return Tangent(slope, (slope == steep) / width)

    def sizes(self, block: Floats, shares: Floats) -> Floats:
        return np.sum([np.abs(part) @ shares[span] for span, part in _slices(block)], axis=0)
