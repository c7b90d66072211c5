"""A hard cap on the number of members: forward selection and swaps on G, then the exact method.

The cap is not convex. The search is a heuristic, and the certificate covers only the weights of
the members that it chose.
"""

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from ..result import InfeasibleError, Result
from ..statistics import Statistics
from . import exact
from .certify import Limits

_TRIALS = 4  # Predictions ignore w ≥ 0, so the best few are tried before giving up.
_MOVES_PER_MEMBER = 10
_LEAST_GAIN = 1e-12  # Of the objective's terms.
_TOP_OF_RANGE = 1.0 - 1e-6  # At the very top the multiplier is infinite, and nothing certifies.


class _Search:
    """Local search on ``½ wᵀGw - cᵀw``, with c as in the exact method at θ."""

    def __init__(self, stats: Statistics, limits: Limits, theta: float) -> None:
        self.stats, self.limits, self.theta = stats, limits._replace(t2=-math.inf), theta
        self.G, self.d = stats.gram[:-1, :-1], stats.gram.diagonal()[:-1]
        self.c = (1 - theta) * stats.gram[-1, :-1] + 0.5 * theta * self.d
        alone = np.full(len(self.d), limits.t1)
        if not limits.sum_to_t1:
            alone = np.clip(self.c / np.where(self.d > 0, self.d, 1.0), 0.0, limits.t1)
        best = np.argmin(alone * (0.5 * alone * self.d - self.c), keepdims=True)
        self.members, self.w, self.value = self._fit(best, alone[best])

    def _fit(self, members: NDArray[np.intp], w: Floats) -> tuple[NDArray[np.intp], Floats, float]:
        part = self.stats.subset(members)
        exact.run(part, self.limits, w, len(w), self.theta)
        value = w @ (0.5 * (part.gram[:-1, :-1] @ w) - self.c[members])
        return members[w > 0], w[w > 0], float(value)

    def _predicted_gains(self, swap: bool) -> Floats:
        """Return the gain from adding each member; if `swap`, in place of each current one."""
        k, t1, rows = len(self.w), self.limits.t1, self.G[self.members]
        gradient = self.w @ rows - self.c
        system = rows[:, self.members]
        if self.limits.sum_to_t1 or self.w.sum() > t1 * (1 - 1e-12):
            border = self.d[self.members].mean() or 1.0  # Σw = t1, at the scale of G.
            rows = np.vstack([rows, np.full(len(self.d), border)])
            system = np.full((k + 1, k + 1), border)
            system[:, :k], system[k, k] = rows[:, self.members], 0.0
            gradient -= gradient[self.members[0]]
        try:
            inverse = np.linalg.inv(system)
        except np.linalg.LinAlgError:
            inverse = np.linalg.pinv(system)
        shares = inverse @ rows
        curvature = np.maximum(self.d - np.einsum("ij,ij->j", rows, shares), 0.0)[None]
        loss = np.zeros((1, 1))
        if swap:
            give = inverse.diagonal()[:k, None]
            loss = 0.5 * self.w[:, None] ** 2 / give
            gradient = gradient - shares[:k] * (self.w[:, None] / give)
            curvature = curvature + shares[:k] ** 2 / give
        length = np.clip(-gradient / curvature, 0.0, t1)
        gains = -length * (gradient + 0.5 * length * curvature) - loss
        gains[:, self.members] = 0.0
        return np.where(gains > 0, gains, 0.0)

    def improve(self, cap: int) -> bool:
        """Add a member, or at the cap swap one. Return whether that lowered the objective."""
        swap = len(self.w) == cap
        if not len(self.w) or cap == 1:  # The start is then the best there is.
            return False
        with np.errstate(all="ignore"):
            gains = self._predicted_gains(swap)
        least = _LEAST_GAIN * (abs(self.value) + self.w @ np.abs(self.c[self.members]))
        for _ in range(_TRIALS):
            out, new = divmod(int(gains.argmax()), gains.shape[1])
            if gains[out, new] <= least:
                break
            gains[out, new] = 0.0
            if swap:
                members, w = self.members.copy(), self.w.copy()
                members[out] = new
            else:
                members, w = np.append(self.members, new), np.append(self.w, 0.0)
            members, w, value = self._fit(members, w)
            if value < self.value - least:
                self.members, self.w, self.value = members, w, value
                return True
        return False


def _choose(stats: Statistics, limits: Limits, cap: int, theta: float) -> NDArray[np.intp]:
    search = _Search(stats, limits, theta)
    for _ in range(_MOVES_PER_MEMBER * cap):
        if not search.improve(cap):
            break
    return np.sort(search.members)


def _solve_among(
    stats: Statistics, limits: Limits, members: NDArray[np.intp], diversity: float
) -> Result:
    members = members if len(members) else np.zeros(1, np.intp)
    part = stats.subset(members)
    if diversity:
        low, high = exact.diversity_range(part, limits)
        limits = limits._replace(t2=part.scaled(low + min(diversity, _TOP_OF_RANGE) * (high - low)))
    return expand(exact.solve_from(part, limits, None), members, len(stats.gram) - 1)


def expand(result: Result, members: NDArray[np.intp], n: int) -> Result:
    """Restate a result on some members as one on all n."""

    def spread(w: Floats) -> Floats:
        full = np.zeros(n)
        full[members] = w
        full.setflags(write=False)
        return full

    raw = None if result.raw_weights is None else spread(result.raw_weights)
    return dataclasses.replace(result, weights=spread(result.weights), raw_weights=raw)


def select(stats: Statistics, limits: Limits, cap: int | None, diversity: float) -> Result:
    """Return weights for at most `cap` members, at a fraction of their range of diversity."""
    n = len(stats.gram) - 1
    if cap is None or cap >= n:
        return _solve_among(stats, limits, np.arange(n), diversity)
    uncapped = exact.solve(stats, limits, np.zeros(n), 0, warn=False)
    if len(uncapped.support) <= cap:
        if uncapped.status == "optimal" and not diversity:
            return uncapped
        return _solve_among(stats, limits, uncapped.support, diversity)

    # Few members may fall short of t2, so the price of diversity rises until some reach it.
    price = 1.0 - 1.0 / (1.0 + 2.0 * uncapped.multiplier)
    greatest = -math.inf
    for theta in (*(1.0 - (1.0 - price) * 0.6**k for k in range(6)), 1.0):
        try:
            return _solve_among(stats, limits, _choose(stats, limits, cap, theta), diversity)
        except InfeasibleError as error:
            greatest = max(greatest, error.max_diversity)
    raise InfeasibleError(
        f"t2={stats.unscaled(limits.t2):.12g} is out of reach: the greatest diversity found for "
        f"{cap} members with t1={limits.t1:g} is {greatest:.12g}",
        greatest,
    )
