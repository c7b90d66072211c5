"""Algorithm 3.2 with one term a sample, ``f_m(w) = s_m (x_mᵀw - y_m)²``."""

import math

from ..common.arrays import Floats
from .iterations import Schedule
from .linalg import copy, dot, first_aligned
from .operators import add_diversity_move, add_l1_move, project_ball
from .policy import inlined, kernel
from .simd import LANES, lane_sum, load, minimum, multiply_add, pointer, prefetch, splat, store

ORTHANT, L1, DIVERSITY = range(3)
_L1_PERIOD = 8
_LOOKAHEAD = 1024  # Entries of X fetched ahead of their use.


@inlined
def diversity_period(n: int) -> int:
    """Return how many samples share one diversity operator, whose cost is that of N samples."""
    return _L1_PERIOD * -(-2 * n // _L1_PERIOD)


@inlined
def operator_at(phase: int) -> int:
    """Return the operator of sample m, given ``m % diversity_period(N)``."""
    if phase == 2:
        return DIVERSITY
    return L1 if phase % _L1_PERIOD == 1 else ORTHANT


@inlined
def _step_and_look_ahead(
    w: Floats, length: float, x: Floats, share: float, following: Floats
) -> tuple[float, float, float]:
    """Subtract ``length * x`` from w, then take `share` of the move to the orthant.

    One sweep does this for one row and prepares the next. Return ``‖w‖²`` between the two moves,
    then ``followingᵀw`` and ``‖following‖²``.
    """
    n, v = len(w), pointer(w, 0)
    whole = n - n % LANES
    norms = fits = squares = zeros = splat(0.0)
    for j in range(0, whole, LANES):
        prefetch(following, _LOOKAHEAD + j)
        moved, row = multiply_add(splat(-length), load(x, j), load(v, j)), load(following, j)
        norms = multiply_add(moved, moved, norms)
        moved = multiply_add(splat(-share), minimum(zeros, moved), moved)
        store(v, j, moved)
        fits, squares = multiply_add(row, moved, fits), multiply_add(row, row, squares)
    norm = fit = square = 0.0
    for k in range(n % LANES):
        j = whole + k
        entry = v[j] - length * x[j]
        norm += entry * entry
        v[j] = entry = entry - share * min(entry, 0.0)
        fit += following[j] * entry
        square += following[j] * following[j]
    return norm + lane_sum(norms), fit + lane_sum(fits), square + lane_sum(squares)


@kernel
def visit_rows(
    X: Floats,
    y: Floats,
    sample_weight: Floats,
    first_row: int,
    gram: Floats,
    iterate: Floats,
    schedule: Schedule,
    step: float,
    scratch: Floats,
) -> bool:
    """For each row in turn, ``w ← P_K[Q_α(w) - λ ∇f_m(Q_α(w))]``.

    λ is `step`, but at most ``1 / (2 s_m ‖x_m‖²)``: that step fits the row exactly, and one twice
    as long diverges. Empty `sample_weight` stands for ones. `scratch` has 2N + 14 entries.
    Return whether w is still finite.
    """
    n = len(iterate)
    start = first_aligned(scratch)
    w, ascent = scratch[start : start + n], scratch[start + (n + 7) // 8 * 8 :]
    copy(iterate, w)
    share, period = 1.0 - schedule.alpha, diversity_period(n)
    phase = first_row % period
    length, previous = 0.0, pointer(X, 0)  # The gradient step that is still to be taken.
    for m in range(len(y)):
        x, operator = pointer(X, m * n), operator_at(phase)
        phase = phase + 1 if phase + 1 < period else 0
        norm, fit, square = _step_and_look_ahead(
            w, length, previous, share if operator == ORTHANT else 0.0, x
        )
        outside = norm > schedule.radius**2 and m > 0
        if outside:  # P_K only rescales, so it may as well follow the orthant's operator.
            for j in range(n):
                w[j] *= schedule.radius / math.sqrt(norm)
        if operator == L1:
            add_l1_move(w, schedule.t1, share, w)
        elif operator == DIVERSITY:
            add_diversity_move(gram, w, schedule.t2, share, w, ascent)
        if outside or operator != ORTHANT:
            fit = dot(w, x)

        rate = 2.0 * step * (sample_weight[m] if len(sample_weight) else 1.0)
        if rate * square > 1.0:
            rate = 1.0 / square
        length, previous = rate * (fit - y[m]), x

    for j in range(n):
        w[j] -= length * previous[j]
    project_ball(w, schedule.radius)
    copy(w, iterate)
    return math.isfinite(dot(w, w))
