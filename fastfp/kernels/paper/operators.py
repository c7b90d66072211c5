"""The operators whose fixed points are the constraint sets, eqs. (2.4) to (2.7).

Each ``add_`` function adds ``share * (Q(w) - w)`` to `out`. With ``out is w`` and a share of
1 - α, that turns w into the paper's ``Q_α(w) = α w + (1 - α) Q(w)``.
"""

import math

from ...common.arrays import Floats
from ..compiler.policy import helper, inlined
from ..compiler.simd import pointer
from ..linalg import dot, gram_product


@inlined
def add_orthant_move(w: Floats, share: float, out: Floats) -> None:
    """Q is the projection onto w ≥ 0."""
    for j in range(len(w)):
        out[j] -= share * w[j] if w[j] < 0.0 else 0.0


@inlined
def add_l1_move(w: Floats, t1: float, share: float, out: Floats) -> None:
    """Q is the subgradient projection for ``‖w‖₁ - t1 ≤ 0``, along sign(w)."""
    excess, nonzero = -t1, 0.0
    for j in range(len(w)):
        excess += abs(w[j])
        nonzero += 1.0 if w[j] != 0.0 else 0.0
    if excess > 0.0:
        length = share * excess / nonzero
        for j in range(len(w)):
            out[j] -= math.copysign(length, w[j]) if w[j] != 0.0 else 0.0


@helper
def add_diversity_move(
    gram: Floats, w: Floats, t2: float, share: float, out: Floats, ascent: Floats
) -> None:
    """Q is the subgradient projection for ``t2 - div(w) ≤ 0``, along d - 2Gw.

    A t2 of minus infinity drops the constraint. `ascent` is scratch.
    """
    if t2 == -math.inf:
        return
    gram_product(gram, pointer(w, 0), pointer(ascent, 0))
    shortfall, square = t2, 0.0
    for j in range(len(w)):
        shortfall -= w[j] * (gram[j, j] - ascent[j])
        ascent[j] = gram[j, j] - 2.0 * ascent[j]
        square += ascent[j] * ascent[j]
    if shortfall > 0.0 and square > 0.0:
        length = share * shortfall / square
        for j in range(len(w)):
            out[j] += length * ascent[j]


@helper
def add_averaged_move(
    gram: Floats,
    w: Floats,
    limits: tuple[float, float],
    omega: tuple[float, ...],
    share: float,
    out: Floats,
    scratch: Floats,
) -> None:
    """Q is ``(Id + Σ ω_i Q_i) / 2`` over the three operators, eq. (2.7). `out` must not be w."""
    t1, t2 = limits
    add_orthant_move(w, 0.5 * share * omega[0], out)
    add_l1_move(w, t1, 0.5 * share * omega[1], out)
    add_diversity_move(gram, w, t2, 0.5 * share * omega[2], out, scratch)


@inlined
def project_ball(w: Floats, radius: float) -> float:
    """Project w in place onto K, the ball ``‖w‖₂ ≤ radius``, and return its new norm."""
    square = dot(w, w)
    if square > radius * radius:
        shrink = radius / math.sqrt(square)
        for j in range(len(w)):
            w[j] *= shrink
        return radius
    return math.sqrt(square)
