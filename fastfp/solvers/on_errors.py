"""The same problem, posed on the members' errors E = X - y, for when G cannot tell them from y.

Let w = σv, where v lies on a simplex that has one more member, whose outputs are 0. Then

    Xw - y = Zv,    Z = [σE + (σ - 1) y,  -y]
    div(w) = σ diag([E y]ᵀ[E y])ᵀv - vᵀZᵀZv - (σ - 1) yᵀy

So Σw ≤ σ is a problem with a target of zero. Nothing cancels in it while (σ - 1) y is about as
small as the errors. A larger t1 is therefore approached from a σ just above 1: once the sum stays
below σ, convexity makes the weights optimal for t1 as well.

Every function takes a stack of points, with the Gram matrix of ``[E y]`` for each.
"""

import math

import numpy as np

from ..common.arrays import EPSILON, Floats
from ..kernels.exact.certificate import (
    BLURRED_OBJECTIVE,
    DIVERSITY,
    FIGURES,
    FRACTION,
    GAP,
    INACCURATE,
    INFEASIBLE,
    OBJECTIVE,
    OPTIMAL,
    T1,
    T2,
    THETA,
    VERDICT,
    VIOLATION,
)
from ..kernels.exact.driver import CHECKED, RANGE_THETAS, Method, along_range
from .certify import judge
from .driver import run_points, table

_GROWTH = 8.0
_LIFT = 128 * EPSILON
# The gap may be 1e-3 of an objective, which is itself under 1e-7 of the f(0) that it stands for.
_LEAST_SCALE = 1e6


def _diagonals(grams: Floats) -> Floats:
    return np.diagonal(grams, axis1=1, axis2=2)


def _pose(errors: Floats, sigma: Floats, sum_to_t1: bool) -> tuple[Floats, Floats]:
    """Return the Gram matrices of ``[Z 0]``, and the linear terms of the diversity."""
    n, yty, excess = errors.shape[1] - 1, errors[:, -1, -1:], sigma[:, None] - 1.0
    size = n if sum_to_t1 else n + 1
    with_y = sigma[:, None] * errors[:, -1, :-1] + excess * yty
    grams = np.zeros((len(errors), size + 1, size + 1))
    grams[:, :n, :n] = errors[:, :-1, :-1]
    if excess.any():
        cross = excess * (with_y - 0.5 * excess * yty)
        grams *= sigma[:, None, None] ** 2
        grams[:, :n, :n] += cross[:, None] + cross[..., None]
    if not sum_to_t1:
        grams[:, n, :n], grams[:, :n, n], grams[:, n, n] = -with_y, -with_y, yty[:, 0]
    return grams, np.multiply(sigma[:, None], _diagonals(errors)[:, :size], order="C")


def _solve_posed(
    errors: Floats, sigma: Floats, t2: Floats, method: Method, thetas: tuple[float, ...]
) -> tuple[Floats, Floats]:
    """Run at each θ in turn. Return v, and figures whose verdict holds for the problem in w."""
    (grams, d), yty = _pose(errors, sigma, method.sum_to_t1), errors[:, -1, -1]
    constant, v = (1.0 - sigma) * yty, np.zeros_like(d)
    figures = table(len(v), 1.0, t2 - constant)
    for theta in thetas:
        figures[:, THETA], warm = theta, method.warm and theta == thetas[0]
        run_points(grams, v, figures, Method(CHECKED, 1, True, v.shape[1], warm), d=d)
    diversity, norms = figures[:, DIVERSITY] + constant, np.sqrt(np.abs(_diagonals(grams)[:, :-1]))
    at, mass = v.copy(), np.einsum("pj,pj->p", v, norms)
    if not method.sum_to_t1:
        # The member -y is huge, and so is the rounding in its gradient. The bound holds at any
        # point, and at this one that gradient is clear of the others'.
        at[:, -1] += _LIFT * (mass / norms[:, -1] + figures[:, THETA])
    moments = np.zeros((len(v), 3, v.shape[1]))
    moments[:, 0], moments[:, 2] = d, np.einsum("pij,pj->pi", grams[:, :-1, :-1], at)
    verdicts = figures[:, VERDICT]
    verdicts[verdicts == OPTIMAL] = INACCURATE
    judge(moments, np.zeros(len(v)), at, figures, True, least_scale=_LEAST_SCALE)
    # Larger errors are blurred here as they are in G.
    verdicts[(verdicts == OPTIMAL) & ~(mass**2 < BLURRED_OBJECTIVE * yty)] = INACCURATE
    figures[:, DIVERSITY] = diversity
    return v, figures


def _widen(
    errors: Floats, t1: Floats, t2: Floats, method: Method, thetas: tuple[float, ...]
) -> tuple[Floats, Floats]:
    """Solve for ever larger σ, up to t1. Return w and its figures."""
    count, n, squares = len(errors), errors.shape[1] - 1, _diagonals(errors)
    sigma = t1.copy()
    if not method.sum_to_t1 and t1.max() > 1:
        sigma = np.minimum(
            1.0 + EPSILON + np.sqrt(squares[:, :-1].min(axis=1) / squares[:, -1]), t1
        )
    w, figures, at = np.empty((count, n)), np.empty((count, FIGURES)), np.arange(count)
    while len(at):
        own = errors if len(at) == count else errors[at]
        v, found = _solve_posed(own, sigma[at], t2[at], method, thetas)
        short = sigma[at] < t1[at]
        inside = short & (v[:, -1] > 0)  # By convexity, the bound then falls at most linearly.
        fall = 1 + (t1[at] / sigma[at] - 1)[inside] / v[inside, -1]
        found[inside, GAP] = np.minimum(np.abs(found[inside, GAP]) * fall, found[inside, OBJECTIVE])
        w[at], figures[at] = sigma[at, None] * v[:, :n], found
        exact_fit = (found[:, OBJECTIVE] == 0) & (found[:, THETA] == 0)
        at = at[short & ~inside & ~exact_fit]
        sigma[at] = np.minimum(1.0 + _GROWTH * (sigma[at] - 1.0), t1[at])
    return w, figures


def diversity_range(errors: Floats, t1: Floats, method: Method) -> tuple[Floats, Floats]:
    """Return the greatest diversity that costs no loss, and the greatest of all."""
    given = errors, t1, np.full(len(t1), -math.inf), method
    low, high = (
        _widen(*given, ends)[1][:, DIVERSITY] for ends in (RANGE_THETAS[1:], RANGE_THETAS[:1])
    )
    return np.minimum(low, high), high


def solve(errors: Floats, weights: Floats, figures: Floats, method: Method) -> None:
    """Turn each fraction into its t2, and fill in the points that the errors settle."""
    t1, t2, fractions = figures[:, T1], figures[:, T2], figures[:, FRACTION]
    if (relative := fractions > 0).any():
        ends = diversity_range(errors[relative], t1[relative], method)
        t2[relative] = np.vectorize(along_range)(*ends, fractions[relative])
        fractions[relative] = 0.0
    w, found = _widen(errors, t1, t2, method, (0.0,))
    found[:, VIOLATION] = np.maximum(np.einsum("pj->p", w) - t1, 0.0)
    settled = (found[:, VERDICT] == OPTIMAL) | (found[:, VERDICT] == INFEASIBLE)
    weights[settled], figures[settled, OBJECTIVE:] = w[settled], found[settled, OBJECTIVE:]
