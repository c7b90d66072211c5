"""Convex losses of one number z a row, which is linear in the weights. See `newton`."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ..common.arrays import EPSILON, Floats


class Tangent(NamedTuple):
    """Each row's slope and curvature at z."""

    slope: Floats
    curvature: Floats


class Loss(ABC):
    """A convex loss that is never negative.

    If it is `kinked`, at z = 0, `tangent` rounds the kink off over a `width` that narrows.
    """

    kinked = False

    @abstractmethod
    def design(self, predictions: Floats, targets: Floats) -> Floats:
        """Return each member's z for each sample. The members are the first axis."""

    @abstractmethod
    def value(self, z: Floats) -> Floats:
        """Return each row's loss."""

    @abstractmethod
    def tangent(self, z: Floats, width: float) -> Tangent:
        """Return the first two derivatives."""

    def intercept(self, z: Floats, slope: Floats) -> Any:
        """Return the height at 0 of a line with this slope that lies below the loss everywhere."""
        return self.value(z) - slope * z


class LogLoss(Loss):
    """``-log z``, where z is the probability of the true class, and at least machine epsilon."""

    def design(self, predictions: Floats, targets: Floats) -> Floats:
        if targets.ndim == 2:
            z = np.einsum("nmc,mc->nm", predictions, targets)
        else:  # That is p if the target is 1, and 1 - p if it is 0.
            z = predictions * (2 * targets - 1)
            z += 1 - targets
        return np.maximum(z, EPSILON, out=z)

    def value(self, z: Floats) -> Floats:
        return -np.log(np.maximum(z, EPSILON))

    def tangent(self, z: Floats, width: float) -> Tangent:
        slope = -1 / np.maximum(z, EPSILON)
        return Tangent(slope, slope * slope)


class Pinball(Loss):
    """`under` times a prediction's shortfall, or `over` times its excess z."""

    kinked = True

    def __init__(self, under: float, over: float) -> None:
        self.under, self.over = under, over

    def design(self, predictions: Floats, targets: Floats) -> Floats:
        return predictions - targets

    def value(self, z: Floats) -> Floats:
        return np.maximum(self.over * z, -self.under * z)

    def tangent(self, z: Floats, width: float) -> Tangent:
        steep = z / width
        slope = np.minimum(np.maximum(steep, -self.under), self.over)
        return Tangent(slope, (slope == steep) / width)

    def intercept(self, z: Floats, slope: Floats) -> Any:
        return 0.0
