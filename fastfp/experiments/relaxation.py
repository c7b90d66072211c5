"""The relaxation (2.1), solved under its constraint w ≥ 0, which eq. (4.1) ignores.

Divided by 1 + 2β, ``f(w) + α Σw - β div(w)`` is ``½ wᵀGw - cᵀw`` plus a constant, where
``c = (b + βd - α) / (1 + 2β)``. That is the exact method's inner QP, with c in place of b.
"""

import numpy as np

from ..common.arrays import Floats
from ..kernels.exact.certificate import MAX_ITER, VERDICT
from ..solvers import driver
from ..solvers.constraints import Limits
from ..statistics import Statistics

_LIMITS_ON_SUM = (1e1, 1e3, 1e6)  # Weights for votes sum to about 1.


class UnboundedError(ValueError):
    """The relaxation has no minimum: some members cancel, and their diversity is free."""


def _linear_term(stats: Statistics, alpha: float, beta: float) -> Floats:
    gram = stats.gram
    return (gram[-1, :-1] + beta * gram.diagonal()[:-1] - stats.scaled(alpha)) / (1 + 2 * beta)


def solve(stats: Statistics, l1_penalty: float, diversity_penalty: float) -> Floats:
    """Return the w ≥ 0 that minimises ``f(w) + α Σw - β div(w)``."""
    gram = stats.gram.copy()
    gram[-1, :-1] = gram[:-1, -1] = _linear_term(stats, l1_penalty, diversity_penalty)
    w = np.zeros(len(gram) - 1)
    # The exact method needs a limit on Σw. The problem is convex, so an optimum that stays clear
    # of the limit is the optimum without it.
    for t1 in _LIMITS_ON_SUM:
        figures = driver.run(stats._replace(gram=gram), Limits(t1), w, 0)
        if figures[VERDICT] != MAX_ITER and w.sum() < t1 / 2:
            return w
    raise UnboundedError(f"the relaxation has no minimum with Σw under {t1 / 2:g}")


def gap(stats: Statistics, w: Floats, l1_penalty: float, diversity_penalty: float) -> float:
    """Bound how far the objective at w lies above that of any weights with up to twice its sum."""
    gradient = stats.gram[:-1, :-1] @ w - _linear_term(stats, l1_penalty, diversity_penalty)
    bound = gradient @ w - 2 * w.sum() * min(0.0, gradient.min())
    return stats.unscaled(float((1 + 2 * diversity_penalty) * bound))
