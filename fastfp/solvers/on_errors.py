"""The same problem, posed on the members' errors E = X - y, for when G cannot tell them from y.

Let w = σv, where v lies on a simplex that has one more member, whose outputs are 0. Then

    Xw - y = Zv,    Z = [σE + (σ - 1) y,  -y]
    div(w) = σ diag([E y]ᵀ[E y])ᵀv - vᵀZᵀZv - (σ - 1) yᵀy

So Σw ≤ σ is a problem with a target of zero. Nothing cancels in it while (σ - 1) y is about as
small as the errors. A larger t1 is therefore approached from a σ just above 1: once the sum stays
below σ, convexity makes the weights optimal for t1 as well.
"""

import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..common.arrays import EPSILON, Floats
from ..kernels.exact.search import multiplier_at
from ..result import Result
from ..statistics import Statistics
from .certify import Limits, certify

_GROWTH = 8.0
_LIFT = 128 * EPSILON


class Posed(NamedTuple):
    """The problem in v for one σ, with the diversity's linear term `d` and its constant."""

    stats: Statistics
    limits: Limits
    d: Floats
    constant: float
    sigma: float

    def certify(self, v: Floats, theta: float, *, slack: bool) -> Result:
        """Certify v, which the exact method found at θ. With `slack`, its last member is -y."""
        gram, at = self.stats.gram[:-1, :-1], v.copy()
        if slack:
            # That member is huge, and so is the rounding in its gradient. The bound holds at any
            # point, and at this one the gradient is clear of the others'.
            norms = np.sqrt(np.abs(gram.diagonal()))
            at[-1] += _LIFT * (v @ norms / norms[-1] + theta)
        moments = np.array([self.d, np.zeros(len(v)), at @ gram])
        found = certify(self.stats, self.limits, at, multiplier_at(theta), moments=moments)
        diversity = float(v @ (self.d - v @ gram)) + self.constant
        return dataclasses.replace(found, weights=v, diversity=diversity)


def _pose(errors: Floats, limits: Limits, sigma: float) -> Posed:
    n, yty, excess = len(errors) - 1, errors[-1, -1], sigma - 1.0
    with_y = sigma * errors[-1, :-1] + excess * yty
    gram = np.zeros((n + 2, n + 2))
    cross = excess * (with_y - 0.5 * excess * yty)
    gram[:n, :n] = sigma**2 * errors[:-1, :-1] + (cross + cross[:, None])
    gram[n, :n], gram[:n, n], gram[n, n] = -with_y, -with_y, yty
    members = np.arange(n if limits.sum_to_t1 else n + 1)
    simplex = Limits(1.0, limits.t2 + excess * yty, sum_to_t1=True)
    d = sigma * errors.diagonal()[members]
    return Posed(Statistics(gram).subset(members), simplex, d, -excess * yty, sigma)


def widening(errors: Floats, limits: Limits) -> Iterator[Posed]:
    """Yield the problem for ever larger σ, up to t1. `errors` is the Gram matrix of ``[E y]``."""
    excess = math.sqrt(errors.diagonal()[:-1].min() / errors[-1, -1]) + EPSILON
    while not limits.sum_to_t1 and 1.0 + excess < limits.t1:
        yield _pose(errors, limits, 1.0 + excess)
        excess *= _GROWTH
    yield _pose(errors, limits, limits.t1)
