"""The exact method on a working set of members, proved for the whole pool by reading the rows.

G costs M N², but an optimum usually keeps a few dozen members whatever N is. So solve on a few
members, with their Gram matrix alone. One read of X then *prices* every member: it gives the
gradient g, which is all that the certificate needs. Members whose g is below the set's join it,
and the round repeats.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import EPSILON, Floats
from ...kernels.exact.certificate import DIVERSITY, MAX_ITER, STEPS, THETA, VERDICT
from ...kernels.exact.driver import RANGE_THETAS, along_range
from ...statistics import Statistics
from ...statistics.wide import DenseOptimumError, WidePool
from .. import driver
from ..constraints import Limits

_TILE = 4  # The Gram kernel works on multiples of this, y included, so a set is filled up to one.
_PRICE_NOISE = 64 * EPSILON  # Of the terms of g.
_MAX_ROUNDS = 200
_CROWDED = 0.85  # Where this share of a set has weight, the optimum may well be dense.
_LARGEST_SHARE = 0.75  # Of the pool. A larger set saves too little.
_SPARE_MEMBERS = 32
_SAME = 1e-12  # Moments this close may be those of identical members.

Members = NDArray[np.intp]


def filled(size: int) -> int:
    """Return the largest size of set that costs no more than `size`."""
    return size + -(size + 1) % _TILE


def least(scores: Floats, count: int) -> Members:
    """Return the places of the `count` least scores, from the least on."""
    if count >= len(scores):
        return np.argsort(scores, kind="stable")
    places = np.sort(np.argpartition(scores, count)[:count])
    return places[np.argsort(scores[places], kind="stable")]


def promise(slack: Floats, moments: Floats, fit: float) -> Floats:
    """Score members by their `slack`, least first, whatever their scale. `fit` is wᵀGw.

    A member can lower the objective by about (slack / distance)², given its distance from the
    line of the ensemble's output.
    """
    d, _, product = moments
    squares = np.maximum(d - product * (product / fit), 1e-6 * d) if fit > 0 else d
    return slack / np.sqrt(np.where(squares > 0, squares, 1.0))


def promise_at(w: Floats, moments: Floats) -> Floats:
    """Return each member's `promise` at any weights w, given the moments there."""
    g = moments[2] - moments[1]
    return promise(g - g @ w / (w.sum() or 1.0), moments, float(w @ moments[2]))


def most_promising(scores: Floats, moments: Floats, count: int) -> Members:
    """Return up to `count` members with the least scores, and only one of any that look alike."""
    best = least(scores, min(4 * count, int(np.count_nonzero(scores < np.inf))))
    own = moments[:, best]  # Identical members have sorted next to each other.
    repeats = (np.abs(own[:, 1:] - own[:, :-1]) <= _SAME * np.abs(own[:, 1:])).all(axis=0)
    return np.sort(np.append(best[:1], best[1:][~repeats])[:count])


class WorkingSet:
    """Some members of a pool. If `may_give_up`, growing too large raises `DenseOptimumError`.

    Attributes
    ----------
    members, stats, w
        The set, its statistics and its weights.
    moments, slack
        For all members, after `run`: d, b and Gw; and how far each g lies above the set's.
    """

    def __init__(
        self,
        pool: WidePool,
        members: Members,
        w: Floats,
        stats: Statistics | None = None,
        *,
        may_give_up: bool,
    ) -> None:
        self.pool, self.members, self.w, self._may_give_up = pool, members, w, may_give_up
        self.stats = stats or pool.statistics(members)
        self.moments, self.slack = np.empty((3, 0)), np.empty(0)

    @property
    def weights(self) -> Floats:
        """The weights of all members."""
        w = np.zeros(self.pool.n)
        w[self.members] = self.w
        return w

    def run(self, limits: Limits, theta: float = 0.0, rounds: int = _MAX_ROUNDS) -> list[float]:
        """As `driver.run`, for the whole pool, from the weights so far.

        While the set cannot reach t2, it is solved and priced at θ = 1. So t2 is out of reach only
        if it is for the pool, and the weights then have the pool's greatest diversity.
        """
        steps, known = 0.0, 0
        while True:
            figures = self._solve(limits, theta)
            steps, rounds = steps + figures[STEPS], rounds - 1
            figures[STEPS], wanted = steps, self._price(figures[THETA], limits.sum_to_t1)
            # If no newcomer took any weight, it was rounding error that called for them.
            if not wanted or (known and not self.w[known:].any()):
                return figures
            if figures[VERDICT] == MAX_ITER or not rounds:
                figures[VERDICT] = MAX_ITER
                return figures
            known = self._grow(wanted)

    def with_t2(self, limits: Limits) -> Limits:
        """Return the limits with a t2 in place of any fraction of the whole pool's range."""
        if not limits.diversity:
            return limits
        thetas = *RANGE_THETAS[1:], RANGE_THETAS[0]  # The set was chosen for the low end.
        _, low, high = (self.run(limits.without_t2(), theta)[DIVERSITY] for theta in thetas)
        t2 = along_range(min(low, high), high, limits.diversity)
        return limits._replace(t2=float(t2), diversity=0.0)

    def scores(self) -> Floats:
        """Return each member's `promise`, as last priced."""
        return promise(self.slack, self.moments, float(self.w @ self.moments[2, self.members]))

    def _solve(self, limits: Limits, theta: float) -> list[float]:
        return driver.run(self.stats, limits, self.w, len(self.w), theta)

    def _read_moments(self) -> Floats:
        moments, gram = self.pool.moments(self.members, self.w, own=False), self.stats.gram
        # The weights are stationary for the set's own sums, which round differently.
        moments[:, self.members] = gram.diagonal()[:-1], gram[-1, :-1], self.w @ gram[:-1, :-1]
        return moments

    def _price(self, theta: float, sum_to_t1: bool) -> int:
        """Set `moments` and `slack`, and return how many members would lower the objective."""
        self.moments = d, b, product = self._read_moments()
        norms, spread = np.sqrt(d), 0.5 * theta * d
        mass = self.w @ norms[self.members]
        noise = _PRICE_NOISE * (norms * mass + (1 - theta) * np.abs(b) + spread)
        g = product - (1 - theta) * b - spread
        level = float((g[self.members] + noise[self.members]).min())
        slack = g - (level if sum_to_t1 else min(level, 0.0))
        self.slack = np.where(np.abs(slack) <= 4 * noise, 0.0, slack)
        return int(
            np.count_nonzero(self.slack < 0) - np.count_nonzero(self.slack[self.members] < 0)
        )

    def _looks_dense(self, kept: int, wanted: int, count: int) -> bool:
        """Judge by how many members have weight, are `wanted` besides, and are about to join."""
        n, size = self.pool.n, len(self.w)
        crowded = kept >= _CROWDED * size and 2 * (wanted + size) >= n and 8 * size >= n
        return crowded or size + count > max(_LARGEST_SHARE * n, 1.5 * size)

    def _grow(self, wanted: int) -> int:
        """Add the most promising members, and return how many were kept before them."""
        n, size, kept = self.pool.n, len(self.w), int(np.count_nonzero(self.w))
        count = min(2 * wanted + 8, max(int(1.5 * math.sqrt(n)) + 9, kept))
        if self._may_give_up and self._looks_dense(kept, wanted, count):
            raise DenseOptimumError

        scores = self.scores()
        if size - kept > 2 * (count + _SPARE_MEMBERS):  # Let go of the least promising.
            own = np.where(self.w > 0, -np.inf, scores[self.members])
            stay = np.sort(least(own, kept + count + _SPARE_MEMBERS))
            self.members, self.w, self.stats = (
                self.members[stay],
                self.w[stay],
                self.stats.subset(stay),
            )
        known = len(self.members)
        scores[self.members] = np.inf
        newcomers = most_promising(scores, self.moments, filled(known + count) - known)
        self.members = np.append(self.members, newcomers)
        self.w = np.append(self.w, np.zeros(len(newcomers)))
        self.stats = self.pool.statistics(self.members, self.stats)
        return known

    def prefer_first_of_identical(self) -> None:
        """After `run`, move each member's weight to the first that is identical to it."""
        tight = self.slack <= 0
        tight[self.members[self.w > 0]] = True
        candidates = tight.nonzero()[0]
        if len(candidates) == np.count_nonzero(self.w):
            return
        d, b, product = self.moments[:, candidates]
        size = math.sqrt(self.stats.gram[-1, -1]) + self.w @ np.sqrt(self.moments[0, self.members])
        for place in self.w.nonzero()[0]:
            member = self.members[place]
            own = np.searchsorted(candidates, member)
            distance = np.abs(b[:own] - b[own]) + np.abs(product[:own] - product[own])
            close = (np.abs(d[:own] - d[own]) <= _SAME * d[own]) & (
                distance <= _SAME * size * math.sqrt(d[own])
            )
            twins = (j for j in candidates[:own][close] if self.pool.are_identical(j, member))
            if (first := next(twins, None)) is None:
                continue
            if len(at := np.flatnonzero(self.members == first)):
                self.w[at[0]], self.w[place] = self.w[at[0]] + self.w[place], 0.0
            else:
                self.members[place] = first
