"""A good subset under a cap, by forward selection and swaps. It proves nothing."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import EPSILON, Floats
from ...kernels.exact.certificate import DIVERSITY, INFEASIBLE, THETA, VERDICT
from ...statistics import Statistics
from .. import driver
from ..constraints import Limits
from .cap import Cap

_TRIALS = 4  # Predictions ignore w ≥ 0, so the best few moves are tried before giving up.
_TRIALS_UNDER_T2 = 16  # They also ignore the change in the price of diversity.
_MOVES_PER_MEMBER = 10
_STARTING_THETAS = (0.0, 0.3, 0.6, 1.0)
_ROUNDING = 16 * EPSILON  # Of the objective's terms.

Members = NDArray[np.intp]


class Subset(NamedTuple):
    """Members with weight. Subsets compare by how far they fall short of t2, then by `value`."""

    shortfall: float
    value: float  # ½ wᵀGw - cᵀw.
    members: Members
    w: Floats
    theta: float


def rounding_error(stats: Statistics, subset: Subset) -> float:
    """Return the difference between objectives near this subset's that may be mere rounding."""
    mass = subset.w @ np.sqrt(stats.gram.diagonal()[subset.members])
    return float(_ROUNDING * (mass * mass + stats.gram[-1, -1]))


class _Search:
    """Local search on ``½ wᵀGw - cᵀw``, with c as in the exact method at θ. With a t2, θ is 0.

    A `thrifty` search adds the members that gain most for their cost.
    """

    def __init__(
        self, stats: Statistics, limits: Limits, theta: float, thrifty: bool = False
    ) -> None:
        self.stats, self.limits, self.theta, self.thrifty = stats, limits, theta, thrifty
        self.G, self.d = stats.gram[:-1, :-1], stats.gram.diagonal()[:-1]
        self.c = self._linear_term(theta)

    def _linear_term(self, theta: float) -> Floats:
        return (1 - theta) * self.stats.gram[-1, :-1] + 0.5 * theta * self.d

    def best_single(self) -> Subset:
        """Return the best member alone, t2 apart."""
        alone = np.full(len(self.d), self.limits.t1)
        if not self.limits.sum_to_t1:
            alone = np.clip(self.c / np.where(self.d > 0, self.d, 1.0), 0.0, self.limits.t1)
        best = np.argmin(alone * (0.5 * alone * self.d - self.c), keepdims=True)
        return self.fit(best, alone[best])

    def fit(self, members: Members, w: Floats) -> Subset:
        """Solve on these members, from w, which is taken over."""
        part = self.stats.subset(members)
        figures = driver.run(part, self.limits, w, len(w), self.theta)
        shortfall = self.limits.t2 - figures[DIVERSITY] if figures[VERDICT] == INFEASIBLE else 0.0
        value = float(w @ (0.5 * (w @ part.gram[:-1, :-1]) - self.c[members]))
        return Subset(shortfall, value, members[w > 0], w[w > 0], figures[THETA])

    def _predicted_gains(self, subset: Subset, swap: bool) -> Floats:
        """Return the gain from adding each member; if `swap`, in place of each current one."""
        k, t1, rows = len(subset.w), self.limits.t1, self.G[subset.members]
        gradient = subset.w @ rows - self._linear_term(subset.theta)
        system, d = rows[:, subset.members], self.d
        if self.limits.sum_to_t1 or subset.w.sum() > t1 * (1 - 1e-12):
            # Under Σw = t1 only differences between members count, and those have no offset.
            pivot = subset.members[d[subset.members].argmin()]
            shift = self.G[pivot] - 0.5 * d[pivot]
            rows, d = rows - shift - shift[subset.members, None], d - 2 * shift
            border = d[subset.members].mean() or 1.0  # The sum's row, at the scale of the others.
            rows = np.vstack([rows, np.full(len(self.d), border)])
            system = np.full((k + 1, k + 1), border)
            system[:, :k], system[k, k] = rows[:, subset.members], 0.0
            gradient -= gradient[subset.members[0]]
        try:
            inverse = np.linalg.inv(system)
        except np.linalg.LinAlgError:
            inverse = np.linalg.pinv(system)
        shares = inverse @ rows
        curvature = np.maximum(d - np.einsum("ij,ij->j", rows, shares), 0.0)[None]
        loss = np.zeros((1, 1))
        if swap:
            give = inverse.diagonal()[:k, None]
            loss = 0.5 * subset.w[:, None] ** 2 / give
            gradient = gradient - shares[:k] * (subset.w[:, None] / give)
            curvature = curvature + shares[:k] ** 2 / give
        length = np.clip(-gradient / curvature, 0.0, t1)
        gains = -length * (gradient + 0.5 * length * curvature) - loss
        gains[:, subset.members] = 0.0
        return np.where(gains > 0, gains, 0.0)

    def _moves(self, subset: Subset, cap: Cap, least: float) -> Iterator[tuple[Members, Floats]]:
        """Yield promising members and their start: with one more, and then with one swapped."""
        k, joining = len(subset.w), cap.may_join(subset.members)
        for swap in False, True:
            if joining.all() if swap else not joining.any():
                continue
            with np.errstate(all="ignore"):
                gains = self._predicted_gains(subset, swap)
            own = cap.costs[subset.members]
            affordable = (cap.costs <= cap.budget - own.sum() + own[:, None]) if swap else joining
            gains *= affordable & (gains > least)
            if self.thrifty and not swap:
                gains /= np.maximum(cap.costs, 1e-9 * cap.costs.max())
            for _ in range(_TRIALS if self.limits.t2 == -math.inf else _TRIALS_UNDER_T2):
                out, new = divmod(int(gains.argmax()), gains.shape[1])
                if not gains[out, new]:
                    break
                gains[out, new] = 0.0
                if swap:
                    yield np.where(np.arange(k) == out, new, subset.members), subset.w.copy()
                else:
                    yield np.append(subset.members, new), np.append(subset.w, 0.0)

    def _better(self, subset: Subset, cap: Cap) -> Subset | None:
        """Add a member, or swap one. Return None if no move that is tried helps."""
        least = rounding_error(self.stats, subset)
        for members, w in self._moves(subset, cap, least):
            tried = self.fit(members, w)
            if subset.shortfall:
                if tried.shortfall < max(subset.shortfall - least, 0.0) or not tried.shortfall:
                    return tried
            elif not tried.shortfall and tried.value < subset.value - least:
                return tried
        return None

    def descend(self, subset: Subset, cap: Cap) -> Subset:
        """Make moves for as long as they help."""
        for _ in range(_MOVES_PER_MEMBER * cap.most if cap.most > 1 and len(subset.w) else 0):
            if (better := self._better(subset, cap)) is None:
                break
            subset = better
        return subset


def good_subset(stats: Statistics, limits: Limits, cap: Cap) -> Subset:
    """Return the best subset that the search finds, which may fall short of t2."""
    free, search = limits.without_t2(), _Search(stats, limits, 0.0)

    def at_price(theta: float) -> Subset:
        priced = _Search(stats, free, theta)
        found = [priced.descend(priced.best_single(), cap)]
        if np.ptp(cap.costs):
            thrifty = _Search(stats, free, theta, thrifty=True)
            cheapest = thrifty.fit(np.array([cap.costs.argmin()]), np.zeros(1))
            found.append(thrifty.descend(cheapest, cap))
        return min(found, key=lambda subset: subset.value)

    if limits.t2 == -math.inf:
        return at_price(0.0)
    # Few members may fall short of t2. So choose at several prices of diversity, and improve each
    # choice by comparing subsets at t2 itself.
    found = []
    for theta in _STARTING_THETAS:
        members = at_price(theta).members
        members = members if len(members) else np.zeros(1, np.intp)
        found.append(search.descend(search.fit(members, np.zeros(len(members))), cap))
        if theta == 0.0 and found[0].theta == 0.0:  # t2 costs nothing.
            break
    return min(found, key=lambda subset: subset[:2])
