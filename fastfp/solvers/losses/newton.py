"""Newton's method for the mean of a convex loss of z = Aw, over weights that sum to 1.

Each step solves the loss's quadratic model with the exact method, and searches along the line to
that solution. Lines below each row's loss, with slopes u and intercepts c, give the certificate:

    optimum ≥ mean(c) + min_j mean(u A_j)

A kink is rounded off over a width that narrows. Once the right rows lie within it, u is an optimal
dual point, and setting those rows to zero gives the optimal weights.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import EPSILON, Floats
from ...kernels.exact.certificate import GAP_TOLERANCE, INACCURATE, OPTIMAL, verdict
from ...statistics import Statistics
from ...statistics.stored import StoredMatrix
from .. import driver
from ..constraints import Limits
from ..wide.working_set import least
from .convex import Loss

SIMPLEX = Limits(1.0, sum_to_t1=True)
_MAX_STEPS = 400
_MOST_IDLE = 4  # Steps without a measurable gain.
_NARROWING = 6.0
_FIRST_WIDTH = 0.25  # Of the mean |z|.
_SETTLED = 1.0  # Narrow the width once the smoothed gap is this share of the smoothing's error.
_FLAT_ENOUGH = 0.05  # A line search ends at this share of the slope that it began with.
_LINE_STEPS = 60
_BACKTRACKING = 8.0  # Near a narrow kink, the best length is often under a hundredth.
_NEWCOMERS = 12  # Members beyond the support, or as many as it has, in a step's model.
_NEAR = 3.0  # Widths. Rows further from the kink are merged.
_MERGE_ROUNDS, _LEAST_MERGED_ROWS = 3, 3000
_SAME_CURVATURE = 0.02  # The Hessian is kept while no row's curvature has changed by more.
_ROUNDING = 64 * EPSILON

Members = NDArray[np.intp]


class Solution(NamedTuple):
    """Weights, their mean loss, a lower bound on that of any weights, and the verdict."""

    w: Floats
    loss: float
    bound: float
    optimal: bool


class _Point(NamedTuple):
    """Weights, their z and mean loss, the rows' slopes and curvatures, and the gradient."""

    w: Floats
    z: Floats
    value: float
    slope: Floats
    curvature: Floats
    gradient: Floats


@dataclass
class _Best:
    """The best weights and the highest bound so far."""

    w: Floats
    loss: float = math.inf
    bound: float = 0.0

    @property
    def gap(self) -> float:
        return self.loss - self.bound

    def offer(self, w: Floats, loss: float, noise: float = 0.0) -> None:
        if loss < self.loss + noise:
            self.w, self.loss = w, loss


class _Hessian(NamedTuple):
    """Some members' Gram matrix, with each row weighted by its curvature."""

    members: Members
    curvature: Floats
    gram: Floats


def _toward(start: Floats, end: Floats, length: float) -> Floats:
    return end if length == 1.0 else start + length * (end - start)


def member_losses(loss: Loss, A: StoredMatrix, shares: Floats) -> Floats:
    """Return each member's own mean loss."""
    return np.sum([loss.totals(block, shares[span]) for span, block in A.blocks()], axis=0)


class Newton:
    """Minimises `loss` over the rows of A, each with its share of the weight in `shares`."""

    def __init__(
        self, loss: Loss, A: StoredMatrix, shares: Floats, sizes: Floats | None = None
    ) -> None:
        self.loss, self.A, self.shares = loss, A, shares
        if sizes is None:
            sizes = np.sum([loss.sizes(block, shares[span]) for span, block in A.blocks()], axis=0)
        self._sizes: Floats = sizes
        self._hessian: _Hessian | None = None

    def mean_loss(self, z: Floats) -> float:
        """Return the mean loss at z."""
        return self.loss.mean(z, self.shares)

    def _first_width(self, z: Floats) -> float:
        """Return a width that takes in a good share of the rows."""
        return _FIRST_WIDTH * float(self.shares @ np.abs(z)) or 1.0

    def _gram(self, members: Members, curvature: Floats) -> Floats:
        """Return the Hessian for `members`, from the last one if that is nearly the same."""
        if self.loss.kinked:
            return self.A.gram(members, self.shares * curvature)
        last = self._hessian
        if (
            last is None
            or not set(members.tolist()) <= set(last.members.tolist())
            or np.any(np.abs(curvature - last.curvature) > _SAME_CURVATURE * curvature)
        ):
            gram = self.A.gram(members, self.shares * curvature)
            last = self._hessian = _Hessian(members, curvature, gram)
        places = np.append(last.members.searchsorted(members), -1)
        return last.gram[np.ix_(places, places)]

    def _model(
        self, members: Members, w: Floats, gradient: Floats, curvature: Floats
    ) -> Statistics:
        """Return the quadratic model about w, whose support is among `members`, as statistics."""
        gram = self._gram(members, curvature)
        linear = gram[:-1, :-1] @ w[members] - (gradient[members] - gradient @ w)
        gram[-1, :-1], gram[:-1, -1], gram[-1, -1] = linear, linear, 2 * np.abs(linear).max()
        return Statistics(gram)

    def model_of_all(self, w: Floats) -> Statistics:
        """Return the model of every member about w, with any kink rounded off widely."""
        z = self.A.blend(w)
        slope, curvature = self.loss.tangent(z, self._first_width(z))
        return self._model(np.arange(len(w)), w, self.A.products(self.shares * slope), curvature)

    def solve(self, start: Floats, allowed: Members, width: float = 0.0) -> Solution:
        """Return the best weights for the `allowed` members, among which `start` has its own."""
        loss, shares, w, z = self.loss, self.shares, start, self.A.blend(start)
        width, idle, best = width or self._first_width(z), 0, _Best(start)
        for step in range(_MAX_STEPS - 1):
            slope, curvature = loss.tangent(z, width)
            gradient, value = self.A.products(weighted := shares * slope), self.mean_loss(z)
            lowest = float(gradient[allowed].min())
            at = _Point(w, z, value, slope, curvature, gradient)
            # The lines below a kinked loss pass through the origin.
            intercept = 0.0 if loss.kinked else value - float(np.sum(weighted * z))
            best.bound = max(best.bound, intercept + lowest)
            best.offer(w, value, self._noise(w))
            if best.gap <= (tolerance := self._tolerance(best)):
                break
            own_gap, hidden = float(gradient @ w) - lowest, value - float(gradient @ w)
            settled = own_gap <= max(_SETTLED * hidden, tolerance / 2) or idle == _MOST_IDLE
            if loss.kinked and settled:
                if idle:
                    best.bound = max(best.bound, self._levelled_bound(at, width, allowed))
                if (narrowed := self._narrow(at, width, allowed, best, tolerance)) is None:
                    break
                (w, z), width, idle = narrowed, width / _NARROWING, 0
            elif not step and own_gap > value and not loss.kinked:
                # A row starts far up a steep wall, which Newton's method leaves only slowly.
                w = _toward(w, np.isin(np.arange(len(w)), allowed) / len(allowed), 0.1)
                z = self.A.blend(w)
            else:
                w, z, gained = self._newton_step(at, width, allowed)
                if (idle := idle + (not gained)) > _MOST_IDLE:
                    break

        if loss.kinked:  # z has gathered rounding error, which matters near 0.
            best.loss = self.mean_loss(self.A.blend(best.w))
        scale = (self._tolerance(best) + self._noise(best.w)) / GAP_TOLERANCE
        optimal = verdict(max(best.gap, 0.0), scale, True, INACCURATE) == OPTIMAL
        return Solution(best.w, best.loss, best.bound, optimal)

    def _newton_step(
        self, at: _Point, width: float, allowed: Members
    ) -> tuple[Floats, Floats, bool]:
        """Move toward the model's optimum. Return w, z, and whether the gain could be measured."""
        target = self._model_optimum(at.w, at.gradient, at.curvature, allowed)
        at_target = self.A.blend(target)
        gain = float((at.gradient - at.gradient[allowed].min()) @ (at.w - target))
        # A gain within rounding cannot be measured, but the step still narrows the gap.
        measured = gain > self._noise(at.w)
        length = (
            self._line_search(at.z, at.slope, at_target - at.z, width, gain) if measured else 1.0
        )
        w, z = _toward(at.w, target, length), _toward(at.z, at_target, length)
        return w, z, measured and length >= EPSILON

    def _narrow(
        self, at: _Point, width: float, allowed: Members, best: _Best, tolerance: float
    ) -> tuple[Floats, Floats] | None:
        """Try the vertex that the rows within the kink define. Return w and z for a narrower one.

        Return None if there is no more to gain.
        """
        w, z, vertex = at.w, at.z, self._vertex(at.w, at.curvature)
        at_vertex = self.A.blend(vertex)
        best.offer(vertex, vertex_loss := self.mean_loss(at_vertex))
        if best.gap <= tolerance or width < self._noise(w):
            return None
        if vertex_loss <= at.value:  # The solution moves linearly toward the vertex.
            share = 1 - 1 / _NARROWING
            w, z = _toward(w, vertex, share), _toward(z, at_vertex, share)
        if (near := self._solve_near_kink(w, z, allowed, width / _NARROWING)) is not None:
            best.bound = max(best.bound, near.bound)
            best.offer(near.w, near.loss)
        return None if best.gap <= tolerance else (w, z)

    def _solve_near_kink(
        self, w: Floats, z: Floats, allowed: Members, width: float
    ) -> Solution | None:
        """Solve with the rows far above the kink merged into one, and likewise those far below.

        By convexity, merging can only lower the loss, so the bound holds for all the rows. The loss
        is the same unless a merged row crosses the kink. Return None if few rows would be merged.
        """
        near = (np.abs(z) < _NEAR * width) & (self.shares > 0)
        found = None
        for _ in range(_MERGE_ROUNDS):
            if len(z) < _LEAST_MERGED_ROWS or 3 * np.count_nonzero(near) > len(z):
                break
            sides = [side for far in (z > 0, z < 0) if (side := self.shares * (far & ~near)).any()]
            totals = [side.sum() for side in sides]
            A = self.A.condensed(near, list(map(np.divide, sides, totals)))
            merged = Newton(self.loss, A, np.append(self.shares[near], totals), self._sizes)
            found = merged.solve(w, allowed, width)
            reached = self.A.blend(found.w)
            found = found._replace(loss=self.mean_loss(reached))
            crossed = (np.sign(reached) == -np.sign(z)) & ~near & (self.shares > 0)
            if not crossed.any():
                break
            near |= crossed | ((np.abs(reached) < _NEAR * width) & (self.shares > 0))
        return found

    def _levelled_bound(self, at: _Point, width: float, allowed: Members) -> float:
        """Return the bound after a Newton step in z alone, which levels the support's gradient.

        Within a narrow width, that step is too small for w to hold, yet it changes the slopes.
        """
        w, z, _, _, curvature, gradient = at
        members, step = w.nonzero()[0], np.zeros(len(w))
        system = self.A.gram(members, self.shares * curvature)
        lengths = np.sqrt(system.diagonal()[:-1])
        if not lengths.all():
            return 0.0
        system[-1, :-1] = system[:-1, -1] = 1.0  # The step sums to 0.
        scales = np.append(1 / lengths, lengths.min())
        excess = np.append(gradient[members] - gradient @ w, 0.0)
        solved = np.linalg.lstsq(system * scales * scales[:, None], scales * excess)[0]
        step[members] = -(scales * solved)[:-1]
        slope = self.loss.tangent(z + self.A.blend(step), width).slope
        return float(self.A.products(self.shares * slope)[allowed].min())

    def _tolerance(self, best: _Best) -> float:
        """Return the gap allowed. The members' own `Loss.sizes` stand in for a loss near 0."""
        return GAP_TOLERANCE * max(best.loss, float(self._sizes @ best.w))

    def _noise(self, w: Floats) -> float:
        return _ROUNDING * float(self._sizes @ w)

    def _model_optimum(
        self, w: Floats, gradient: Floats, curvature: Floats, allowed: Members
    ) -> Floats:
        """Solve the model on w's support and the members with the least gradient."""
        kept, target = int(np.count_nonzero(w)), np.zeros(len(w))
        scores = np.where(w[allowed] > 0, -np.inf, gradient[allowed])
        wanted = int(np.count_nonzero(scores < gradient @ w)) - kept
        members = np.sort(allowed[least(scores, kept + min(wanted + 4, max(_NEWCOMERS, kept)))])
        driver.run(
            self._model(members, w, gradient, curvature), SIMPLEX, own := w[members], len(own)
        )
        target[members] = own
        return target

    def _vertex(self, w: Floats, curvature: Floats) -> Floats:
        """Return the weights, on w's support, that bring the rows within the width nearest to 0."""
        members, vertex = w.nonzero()[0], np.zeros(len(w))
        own = w[members]
        driver.run(
            Statistics(self.A.gram(members, self.shares * curvature)), SIMPLEX, own, len(own)
        )
        vertex[members] = own
        return vertex

    def _line_search(
        self, z: Floats, first: Floats, move: Floats, width: float, gain: float
    ) -> float:
        """Return about the best length, from 0 to 1, by Newton's method within a bracket.

        `first` is the rows' slopes at length 0, where the slope along the line is ``-gain``.
        """
        slopes, curvatures = self.loss.tangent(z + move, width)
        weighted, low, high, length = self.shares * move, 0.0, 1.0, 1.0
        if self.loss.kinked:  # Most rows have the same slope all along the line.
            changing = (slopes != first).nonzero()[0]
            z, first, move, weighted, slopes, curvatures = (
                vector[changing] for vector in (z, first, move, weighted, slopes, curvatures)
            )
        for _ in range(_LINE_STEPS):
            slope = float((slopes - first) @ weighted) - gain
            if length == 1.0 and slope < 0:
                return length
            curvature = float(curvatures @ (weighted * move))
            # Far past a lopsided kink the slope is slight too, but the loss may have risen.
            if -_FLAT_ENOUGH * gain <= slope <= _FLAT_ENOUGH * min(gain, curvature * length):
                return length
            low, high = (length, high) if slope < 0 else (low, length)
            margin = (high - low) / 50
            guess = length - slope / curvature if curvature > 0 else low
            middle = (low + high) / 2 if low else high / _BACKTRACKING
            length = guess if low + margin < guess < high - margin else middle
            slopes, curvatures = self.loss.tangent(z + length * move, width)
        return low
