"""The weighted mean with the least squared error, with a pull toward prior weights w₀.

With C the Gram matrix of the errors, the weights minimise ``wᵀCw + k σ² ‖w - w₀‖²``. σ² is the best
member's mean squared error, so the strength k counts in rows. That is least squares again, on the
errors and one more row for each member, and so it keeps the solver and its certificate.
"""

import dataclasses
import math
from typing import Any

import numpy as np

from ..common.arrays import EPSILON, Flags, Floats, frozen
from ..kernels.exact.certificate import GAP, GAP_TOLERANCE, INACCURATE, OPTIMAL, VERDICT, verdict
from ..kernels.exact.driver import UNCHECKED, Method
from ..result import Result
from ..solvers import driver, exact
from ..solvers.certify import certify
from ..solvers.constraints import Limits
from ..solvers.subset.selection import expand, select
from ..statistics import Statistics
from .settings import Settings

STRONGEST = 1e30  # A far stronger pull gives the prior too, but overflows.


def auto_strength(C: Floats, negative: bool) -> float:
    """Return the k that suits a pool.

    It grows with the members, and falls where their plain mean is worse than the best of them,
    since equal weights are then a poor guess. Signed weights overfit more, and need more of it.
    """
    least = C.diagonal().min()
    ratio = float(np.clip(C.mean() / least, 0.75, 2.0)) if least > 0 else 1.0
    return len(C) ** 0.75 * (12.0 / ratio**2 if negative else 5.0 / ratio**4)


def _penalised(C: Floats, penalty: Any, prior: Floats) -> Floats:
    """Return the bordered Gram matrix of the penalised problem, for one C or a stack of them."""
    n, penalty = C.shape[-1], np.asarray(penalty)[..., None]
    gram = np.zeros((*C.shape[:-2], n + 1, n + 1))
    gram[..., :n, :n] = C
    gram[..., range(n), range(n)] += penalty
    gram[..., n, :n] = gram[..., :n, n] = penalty * prior
    gram[..., n, n] = penalty[..., 0] * (prior @ prior)
    return gram


def _signed_weights(gram: Floats, prior: Floats, diversity: float) -> tuple[Floats, Floats]:
    """Return the best weights that sum to 1, and their gap, for one Gram matrix or a stack.

    Of weights that fit equally well, as for duplicate members, it takes those nearest the prior.
    """
    G, n, rest = gram[..., :-1, :-1], len(prior), math.sqrt(1 - diversity)
    # As in the exact method at θ = 1 - rest. The diversity is below its greatest by q rest².
    d = np.diagonal(G, axis1=-2, axis2=-1)
    b = rest * gram[..., -1, :-1] + (1 - rest) * d / 2
    # Scaling keeps a member with huge errors from drowning the others in rounding.
    norms = np.sqrt(d)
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


def _solve_signed(stats: Statistics, diversity: float) -> Result:
    """Return the best weights that sum to 1, of either sign."""
    n = len(stats.gram) - 1
    w, gap = _signed_weights(stats.gram, np.full(n, 1 / n), diversity)
    objective, least = float(stats.objective(w)), 0.5 * stats.gram.diagonal()[:-1].min()
    scale = max(objective, least) + EPSILON * stats.gram.max() / GAP_TOLERANCE
    if verdict(float(gap), scale, True, INACCURATE) != OPTIMAL:
        raise ValueError("the members are too alike for negative weights; pass shrinkage='auto'")
    objective, found = stats.unscaled(objective), stats.unscaled(float(gap))
    return Result(
        frozen(w), objective, np.nan, found, abs(w.sum() - 1), 0.0, driver.STATUSES[OPTIMAL]
    )


def weigh(errors: Statistics, settings: Settings, rows: float, barred: Flags) -> Result:
    """Return the best weights for the members that are not `barred`, pulled toward equal ones.

    `errors` stand for so many `rows`.
    """
    if barred.any():
        members = np.flatnonzero(~barred)
        own = settings._replace(
            costs=None if settings.costs is None else np.take(settings.costs, members)
        )
        return expand(
            weigh(errors.subset(members), own, rows, barred[members]), members, len(barred)
        )
    C, n, strength = errors.gram[:-1, :-1], len(barred), settings.shrinkage
    limits = Limits(1.0, sum_to_t1=True, diversity=settings.diversity)
    if not strength and not settings.negative:
        return select(errors, limits, settings.cap(n))
    strength = auto_strength(C, settings.negative) if strength == "auto" else strength
    penalty = min(strength / rows, STRONGEST) * C.diagonal().min()
    pulled = errors._replace(gram=_penalised(C, penalty, np.full(n, 1 / n)))
    if settings.negative:
        found = _solve_signed(pulled, settings.diversity)
    else:
        found = select(pulled, limits, settings.cap(n))
    return dataclasses.replace(
        found, diversity=certify(errors, Limits(1.0), found.weights).diversity
    )


def weigh_each(
    C: Floats, settings: Settings, penalty: Floats, prior: Floats
) -> tuple[Floats, Floats]:
    """As `weigh` with no cap, for a stack of errors of about size 1. Return weights and gaps."""
    problems = _penalised(C, penalty, prior)
    if settings.negative:
        return _signed_weights(problems, prior, settings.diversity)
    problems[:, -1, -1] += 1.0  # A constant in the objective, which gives the certificate a scale.
    weights, figures = np.zeros(C.shape[:2]), driver.table(len(C), 1.0, fraction=settings.diversity)
    driver.run_points(problems, weights, figures, Method(UNCHECKED, 1, True, 0, False))
    for k in np.flatnonzero(figures[:, VERDICT] != OPTIMAL):
        limits = Limits(1.0, sum_to_t1=True, diversity=settings.diversity)
        alone = exact.solve(Statistics(problems[k]), limits)
        weights[k], figures[k, GAP] = alone.weights, alone.gap
    return weights, figures[:, GAP]
