"""A convex loss under a cap on the members. The choice is proved only where that is easy."""

from collections.abc import Sequence

import numpy as np

from ...common.arrays import Floats
from ...statistics import Statistics
from ..constraints import Limits
from ..subset import selection
from ..subset.cap import Cap
from .newton import Newton, Solution, member_losses

_FEW_SUBSETS = 64  # This many are all tried.
_MODEL_ROUNDS = 4


def least_squares(stats: Statistics, cap: Cap | None) -> Floats:
    """Return weights to start from. They need no proof, so the lack of one draws no warning."""
    return selection.select(stats, Limits(1.0, sum_to_t1=True), cap, doubts="ignore").weights.copy()


def minimise(newton: Newton, start: Floats, cap: Cap | None) -> tuple[Solution, float | None]:
    """Return the best weights for members within the cap, and their `Result.subset_gap`.

    `start` is the squared error's weights under the same cap.
    """
    n = len(start)
    uncapped = newton.solve(start, np.arange(n) if cap is None else cap.may_join([]).nonzero()[0])
    if cap is None:
        return uncapped, None
    if cap.allows(np.flatnonzero(uncapped.w)):
        return uncapped, 0.0 if uncapped.optimal else uncapped.loss - uncapped.bound

    tried: dict[tuple[int, ...], Solution] = {}

    def best_with(members: Sequence[int], near: Floats) -> Solution:
        if (key := tuple(sorted(members))) not in tried:
            allowed, w = np.array(key), np.zeros(n)
            w[allowed] = near[allowed] + 0.01
            tried[key] = newton.solve(w / w.sum(), allowed)
        return min(tried.values(), key=lambda solution: solution.loss)

    alone = np.where(cap.may_join([]), member_losses(newton.loss, newton.A, newton.shares), np.inf)
    if cap.most == 1:
        return best_with([int(alone.argmin())], start), 0.0
    if subsets := cap.largest_subsets(_FEW_SUBSETS):
        for members in subsets:
            best = best_with(members, uncapped.w)
        bound = min(each.loss if each.optimal else each.bound for each in tried.values())
        return best, best.loss - bound

    # Choose on the loss's quadratic model: about the uncapped optimum, then about the best so far.
    best_with(np.flatnonzero(start).tolist(), start)
    best, w = best_with(cap.first(np.argsort(-uncapped.w)), uncapped.w), uncapped.w
    for _ in range(_MODEL_ROUNDS):
        chosen = least_squares(newton.model_of_all(w), cap)
        best = best_with(np.flatnonzero(chosen).tolist(), chosen)
        if best.w is w:
            break
        w = best.w
    if alone.min() < best.loss:
        best = best_with(cap.first([int(alone.argmin()), *np.argsort(-best.w)]), best.w)
    return best, max(best.loss - uncapped.bound, 0.0)
