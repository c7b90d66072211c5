"""Pulling a weighted mean toward prior weights w₀, and letting its weights go below zero.

With C the Gram matrix of the errors, the weights minimise ``wᵀCw + k σ² ‖w - w₀‖²``. σ² is the best
member's mean squared error, so the strength k counts in rows. That is least squares again, on the
errors and one more row for each member, and so it keeps the solver and its certificate.
"""

from typing import Any, Literal

import numpy as np

from ..common import validation
from ..common.arrays import EPSILON, Floats, frozen
from ..kernels.exact.certificate import GAP_TOLERANCE, INACCURATE, verdict
from ..result import Result, Status
from ..solvers.driver import STATUSES
from ..statistics import Statistics

Strength = float | Literal["auto"]


def checked_strength(value: Any) -> Strength:
    """Check the argument `shrinkage`."""
    if not isinstance(value, str):
        return validation.non_negative(value, "shrinkage")
    if value != "auto":
        raise ValueError(f'shrinkage must be a number or "auto", not {value!r}')
    return "auto"


def auto_strength(C: Floats, negative: bool) -> float:
    """Return the k that suits a pool.

    It grows with the members, and falls where their plain mean is worse than the best of them,
    since equal weights are then a poor guess. Signed weights overfit more, and need more of it.
    """
    least = C.diagonal().min()
    ratio = float(np.clip(C.mean() / least, 0.75, 2.0)) if least > 0 else 1.0
    return len(C) ** 0.75 * (12.0 / ratio**2 if negative else 5.0 / ratio**4)


def penalised(C: Floats, penalty: Any, prior: Floats) -> Floats:
    """Return the bordered Gram matrix of the penalised problem, for one C or a stack of them."""
    n, penalty = C.shape[-1], np.asarray(penalty)[..., None]
    gram = np.zeros((*C.shape[:-2], n + 1, n + 1))
    gram[..., :n, :n] = C
    gram[..., range(n), range(n)] += penalty
    gram[..., n, :n] = gram[..., :n, n] = penalty * prior
    gram[..., n, n] = penalty[..., 0] * (prior @ prior)
    return gram


def toward_equal(errors: Statistics, strength_per_row: float) -> Statistics:
    """Return the penalised problem. `strength_per_row` is k over the number of rows."""
    C, n = errors.gram[:-1, :-1], len(errors.gram) - 1
    # A far stronger pull gives equal weights too, but overflows.
    penalty = min(strength_per_row, 1e30) * C.diagonal().min()
    return errors._replace(gram=penalised(C, penalty, np.full(n, 1 / n)))


def signed_weights(gram: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """Return the best weights that sum to 1, and their gap, for one Gram matrix or a stack.

    Of weights that fit equally well, as for duplicate members, it takes those nearest the prior.
    """
    G, b, n = gram[..., :-1, :-1], gram[..., -1, :-1], len(prior)
    # Scaling keeps a member with huge errors from drowning the others in rounding.
    norms = np.sqrt(np.diagonal(G, axis1=-2, axis2=-1))
    norms = np.maximum(norms, EPSILON * norms.max(axis=-1, keepdims=True)) + (norms.sum() == 0)
    along = 1 / norms / np.linalg.norm(1 / norms, axis=-1, keepdims=True)
    level = (np.eye(n) - along[..., None] * along[..., None, :]) / norms[..., None]  # Keeps Σw.
    values, vectors = np.linalg.eigh(level.mT @ G @ level)
    moves, flat = level @ vectors, values <= 16 * n * EPSILON
    w = np.broadcast_to(prior, b.shape)
    for _ in range(3):  # The later rounds remove the first one's rounding error.
        slopes = ((np.vecdot(G, w[..., None, :]) - b)[..., None, :] @ moves)[..., 0, :]
        steps = np.where(flat, 0.0, slopes / np.where(flat, 1.0, values))
        w = w - np.vecdot(moves, steps[..., None, :])
    return w / w.sum(axis=-1, keepdims=True), 0.5 * np.vecdot(slopes, steps)


def solve_signed(stats: Statistics) -> Result:
    """Return the best weights that sum to 1, of either sign."""
    n = len(stats.gram) - 1
    w, gap = signed_weights(stats.gram, np.full(n, 1 / n))
    objective, least = float(stats.objective(w)), 0.5 * stats.gram.diagonal()[:-1].min()
    scale = max(objective, least) + EPSILON * stats.gram.max() / GAP_TOLERANCE
    status = STATUSES[verdict(float(gap), scale, True, INACCURATE)]
    if status is Status.INACCURATE:
        raise ValueError("the members are too alike for negative weights; pass shrinkage='auto'")
    objective, found = stats.unscaled(objective), stats.unscaled(float(gap))
    return Result(frozen(w), objective, np.nan, found, abs(w.sum() - 1), 0.0, status)
