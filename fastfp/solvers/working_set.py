"""The exact method on a working set of members, proved for the whole pool by reading the rows.

G costs M N², but an optimum usually keeps a few dozen members whatever N is. So solve on a few
members, with their Gram matrix alone. One read of X then *prices* every member: it gives the
gradient g, which is all that the certificate needs. Members whose g is below the set's join it,
and the round repeats.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..common import resources
from ..common.arrays import EPSILON, Floats
from ..kernels.active_set import EXHAUSTED
from ..statistics.wide import WidePool
from . import exact
from .certify import Limits

_TILE = 12  # The Gram kernel works on multiples of this, y included, so a set is filled up to one.
_FIRST_MEMBERS = 35
_PRICE_NOISE = 64 * EPSILON  # Of the terms of g.
_MAX_ROUNDS = 200
_CROWDED = 0.85  # Where this share of a set has weight, the optimum may well be dense.
_SAME = 1e-12  # Moments this close may be those of identical members.


class DenseOptimumError(Exception):
    """The working set is growing toward the whole pool, whose Gram matrix is then the cheaper."""


def _fill(size: int) -> int:
    return size + -(size + 1) % _TILE


def _least(scores: Floats, count: int) -> NDArray[np.intp]:
    """Return the places of the `count` least scores, from the least on."""
    places = (
        np.argpartition(scores, count)[:count] if count < len(scores) else np.arange(len(scores))
    )
    return places[np.lexsort((places, scores[places]))]


class WorkingSet:
    """Some members of a pool, at first those with the largest weights in `start`.

    Attributes
    ----------
    members, stats, w
        The set, its statistics and its weights.
    moments
        d, b and Gw of all members, once `run` has returned.
    """

    def __init__(self, pool: WidePool, start: Floats) -> None:
        self._pool, self.n = pool, len(start)
        size = min(_fill(max(_FIRST_MEMBERS, math.isqrt(self.n))), self.n)
        self.members = np.sort(_least(-start, size))
        self.stats, self.w = pool.statistics(self.members), np.zeros(size)
        self.moments = np.empty((3, 0))
        self._may_give_up = resources.has_room_for_gram(self.n)

    @property
    def weights(self) -> Floats:
        """The weights of all members."""
        w = np.zeros(self.n)
        w[self.members] = self.w
        return w

    def run(self, limits: Limits, theta: float = 0.0) -> exact.Report:
        """As `exact.run`, for the whole pool, from the last run's weights.

        While the set cannot reach t2, it is solved and priced at θ = 1. So t2 is out of reach only
        if it is for the pool, and the weights then have the pool's greatest diversity.
        """
        steps, known = 0, 0
        for _ in range(_MAX_ROUNDS):
            outcome, found, count = exact.run(self.stats, limits, self.w, len(self.w), theta)
            steps += count
            slack, noise = self._price(found, limits.sum_to_t1)
            wanted = int(np.count_nonzero(slack < -noise))
            # If no newcomer took any weight, it was rounding error that called for them.
            if not wanted or outcome == EXHAUSTED or (known and not self.w[known:].any()):
                self._prefer_first_of_identical(slack <= 4 * noise)
                return outcome, found, steps
            known = self._grow(slack, wanted)
        self._price(found, limits.sum_to_t1)
        return EXHAUSTED, found, steps

    def _price(self, theta: float, sum_to_t1: bool) -> tuple[Floats, Floats]:
        """Return how far each member's g lies above the set's, and the rounding error of that."""
        members, gram, w = self.members, self.stats.gram, self.w
        self.moments = d, b, product = self._pool.moments(members, w, gram[-1, -1])
        self.stats = self._pool.described(self.stats)
        # The weights are stationary for the set's own sums, which round differently.
        self.moments[:, members] = gram.diagonal()[:-1], gram[-1, :-1], w @ gram[:-1, :-1]
        norms, spread = np.sqrt(d), 0.5 * theta * d
        g = product - (1 - theta) * b - spread
        noise = _PRICE_NOISE * (norms * (w @ norms[members]) + (1 - theta) * np.abs(b) + spread)
        level = float((g + noise)[members].min())
        return g - (level if sum_to_t1 else min(level, 0.0)), noise

    def _grow(self, slack: Floats, wanted: int) -> int:
        """Add the most promising members, and return how many were kept before them."""
        n, size, kept = self.n, len(self.w), int(np.count_nonzero(self.w))
        count = min(2 * wanted + 8, max(int(1.5 * math.sqrt(n)) + 9, kept))
        crowded = kept >= _CROWDED * size and 2 * (wanted + size) >= n and 8 * size >= n
        if self._may_give_up and (crowded or size + count > 0.75 * n):
            raise DenseOptimumError

        # A member can lower the objective by about slack² over the square of its distance from
        # the ensemble's output, whatever its scale.
        d, _, product = self.moments
        fit = float(self.w @ product[self.members])
        distances = np.maximum(d - product * (product / fit), 1e-6 * d) if fit > 0 else d
        scores = slack / np.sqrt(np.where(distances > 0, distances, 1.0))
        if size - kept > 2 * (count + _FIRST_MEMBERS):  # Let go of the least promising.
            own = np.where(self.w > 0, -np.inf, scores[self.members])
            stay = np.sort(_least(own, kept + count + _FIRST_MEMBERS))
            self.members, self.w, self.stats = (
                self.members[stay],
                self.w[stay],
                self.stats.subset(stay),
            )

        known = len(self.members)
        count = min(_fill(known + count), n) - known
        scores[self.members] = np.inf
        best = _least(scores, min(8 * count, n - known))
        moments = self.moments[:, best]  # Identical members sort next to each other: take one.
        repeats = (np.abs(np.diff(moments)) <= _SAME * np.abs(moments[:, 1:])).all(axis=0)
        newcomers = np.sort(best[np.append(True, ~repeats)][:count])
        self.members = np.append(self.members, newcomers)
        self.stats = self._pool.statistics(self.members, self.stats)
        self.w = np.append(self.w, np.zeros(len(newcomers)))
        return known

    def _prefer_first_of_identical(self, tight: NDArray[np.bool_]) -> None:
        """Move each member's weight to the first that is identical to it, which is `tight` too."""
        tight[self.members[self.w > 0]] = True
        candidates = np.flatnonzero(tight)
        if len(candidates) == np.count_nonzero(self.w):
            return
        d, b, product = self.moments[:, candidates]
        size = math.sqrt(self.stats.gram[-1, -1]) + self.w @ np.sqrt(self.moments[0, self.members])
        for place in np.flatnonzero(self.w):
            member = self.members[place]
            own = np.searchsorted(candidates, member)
            close = np.abs(d[:own] - d[own]) <= _SAME * d[own]
            close &= np.abs(b[:own] - b[own]) + np.abs(
                product[:own] - product[own]
            ) <= _SAME * size * math.sqrt(d[own])
            twins = (j for j in candidates[:own][close] if self._pool.are_identical(j, member))
            if (first := next(twins, None)) is None:
                continue
            if len(at := np.flatnonzero(self.members == first)):
                self.w[at[0]], self.w[place] = self.w[at[0]] + self.w[place], 0.0
            else:
                self.members[place] = first
