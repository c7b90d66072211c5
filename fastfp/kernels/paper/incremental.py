"""Algorithm 3.2 with one term a sample, ``f_m(w) = s_m (x_mᵀw - y_m)²``."""

import math

import numpy as np
from numba import types

from ...common.arrays import Floats
from ..compiler.policy import FLOATS, entry, inlined, seldom
from ..compiler.simd import (
    LANES,
    lane_sum,
    load,
    maximum,
    multiply_add,
    pointer,
    prefetch,
    splat,
    store,
)
from ..compiler.untyped import first_byte
from ..gram.matrix import Rows, copy_entries, copy_span
from ..linalg import copy, dot, first_aligned
from .iterations import default_steps
from .operators import add_diversity_move, add_l1_move, project_ball

ORTHANT, L1, DIVERSITY = range(3)
_L1_PERIOD = 8
_LOOKAHEAD = 1024  # Entries of X fetched ahead of their use.

ALPHA, RADIUS = 0.5, 10.0  # The defaults. The radius is in units of t1.
STEP = 250.0  # The default for a whole pass, in units of 1 / L; see `iterative.Defaults`.
LEAST_VISITS = 3  # One for each operator. Rows of zeros make up for any that are lacking.
BRIEF_VISITS = 48  # The first rows: all that is visited where the exact method has G anyway.
WORTH_KEEPING = 4  # Of that iterate's largest weights. The exact method drops most of any more.

# α; the radius of K and the step, or NaN for their defaults; and how many rows there are in all, if
# that is more than are given.
Visit = tuple[float, float, float, float]
DEFAULT_VISIT = ALPHA, math.nan, math.nan, 0.0


@inlined
def scratch_size(n: int) -> int:
    """Return the length of the buffer that `visit_rows` needs: two vectors, each aligned."""
    return 2 * n + 14


@inlined
def brief_scratch_size(n: int) -> int:
    """Return the length of the buffer that `visit_briefly` needs."""
    return BRIEF_VISITS * (n + 2) + scratch_size(n)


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
    w: Floats, n: int, length: float, x: Floats, kept: float, following: Floats
) -> tuple[float, float]:
    """Subtract ``length * x`` from w, then scale its negative entries by `kept`.

    One sweep does this for one row and prepares the next. Return ``followingᵀw`` and
    ``‖following‖²``.
    """
    whole = n - n % (2 * LANES)
    fits = squares = more_fits = more_squares = splat(0.0)  # Two of each hide the adder's latency.
    for j in range(0, whole, 2 * LANES):
        for k in range(0, 2 * LANES, 8):
            prefetch(following, _LOOKAHEAD + j + k)
        moved, row = multiply_add(splat(-length), load(x, j), load(w, j)), load(following, j)
        moved = maximum(splat(kept) * moved, moved)
        store(w, j, moved)
        fits, squares = multiply_add(row, moved, fits), multiply_add(row, row, squares)
        k = j + LANES
        moved, row = multiply_add(splat(-length), load(x, k), load(w, k)), load(following, k)
        moved = maximum(splat(kept) * moved, moved)
        store(w, k, moved)
        more_fits, more_squares = (
            multiply_add(row, moved, more_fits),
            multiply_add(row, row, more_squares),
        )
    if n - whole >= LANES:
        moved, row = (
            multiply_add(splat(-length), load(x, whole), load(w, whole)),
            load(following, whole),
        )
        moved = maximum(splat(kept) * moved, moved)
        store(w, whole, moved)
        fits, squares = multiply_add(row, moved, fits), multiply_add(row, row, squares)
    fit = square = 0.0
    for k in range(n % LANES):
        j = n - 1 - k
        entry = w[j] - length * x[j]
        w[j] = entry = max(entry, kept * entry)
        fit += following[j] * entry
        square += following[j] * following[j]
    return fit + lane_sum(fits + more_fits), square + lane_sum(squares + more_squares)


@entry(
    FLOATS,
    FLOATS,
    FLOATS,
    types.int64,
    types.float64[:, ::1],
    FLOATS,
    types.UniTuple(types.float64, 5),
    FLOATS,
)
def visit_rows(
    X: Floats,
    y: Floats,
    sample_weight: Floats,
    first_row: int,
    gram: Floats,
    iterate: Floats,
    settings: tuple[float, float, float, float, float],
    scratch: Floats,
) -> int:
    """For each row in turn, ``w ← P_K[Q_α(w) - λ ∇f_m(Q_α(w))]``.

    X is flat. `settings` are t1, t2, α, the radius of K and the step.
    λ is the step, but at most ``1 / (2 s_m ‖x_m‖²)``: that step fits the row exactly, and one twice
    as long diverges. Empty `sample_weight` stands for ones. `scratch` has 2N + 14 entries.
    Return how many steps were capped, or -1 if w is no longer finite.
    """
    n, (t1, t2, alpha, radius, step) = len(iterate), settings
    start = first_aligned(scratch)
    w, ascent = scratch[start : start + n], scratch[start + (n + 7) // 8 * 8 :]
    copy(iterate, w)
    share, period = 1.0 - alpha, diversity_period(n)
    phase, capped = first_row % period, 0
    length, previous = 0.0, pointer(X, 0)  # The gradient step that is still to be taken.
    reach = math.sqrt(dot(w, w))  # A bound on ‖w‖, so that it need seldom be computed.
    for m in range(len(y)):
        x, operator = pointer(X, m * n), operator_at(phase)
        phase = phase + 1 if phase + 1 < period else 0
        kept = alpha if operator == ORTHANT else 1.0
        fit, square = _step_and_look_ahead(pointer(w, 0), n, length, previous, kept, x)
        if operator == L1:
            add_l1_move(w, t1, share, w)
        elif operator == DIVERSITY:
            add_diversity_move(gram, w, t2, share, w, ascent)
            reach = math.sqrt(dot(w, w))  # The other two operators never lengthen w.
        if operator != ORTHANT:
            fit = dot(w, x)

        rate = 2.0 * step * (sample_weight[m] if len(sample_weight) else 1.0)
        if rate * square > 1.0:
            rate, capped = 1.0 / square, capped + 1
        length, previous = rate * (fit - y[m]), x
        reach += abs(length) * math.sqrt(square)
        if reach > radius or m == len(y) - 1:
            for j in range(n):
                w[j] -= length * x[j]
            length, reach = 0.0, project_ball(w, radius)
    copy(w, iterate)
    return capped if math.isfinite(dot(w, w)) else -1


@seldom
def visit_briefly(
    rows: Rows, gram: Floats, t1: float, t2: float, visit: Visit, w: Floats, scratch: Floats
) -> tuple[float, float]:
    """Move w through the first rows. Return the step, and the share of them that was capped."""
    (X, y, weights), (alpha, radius, step, total), n = rows, visit, len(w)
    given = min(len(y), BRIEF_VISITS)
    zero = int(np.int64(0))  # A literal would compile the helpers again.
    total, radius = max(total, len(y)), RADIUS * t1 if math.isnan(radius) else radius
    count = given if total >= LEAST_VISITS else LEAST_VISITS
    if math.isnan(step):
        step = default_steps(gram, t1, STEP * math.sqrt(max(total / count, 1.0)), 1.0, 0.0)[0]
    for k in range(0 if given == count else count * (n + 2)):
        scratch[k] = 0.0
    targets, shares = scratch[:count], scratch[count : 2 * count if len(weights) else count]
    copy_span(y, zero, given, pointer(targets, 0))
    copy_span(weights, zero, min(given, len(weights)), pointer(shares, 0))
    (stride, apart), end = X.strides, count * (n + 2)
    together = given if stride == n * apart else 1  # Rows that follow one another are one run.
    for m in range(0, given, together):
        source, out = pointer(first_byte(X), m * stride), pointer(scratch, 2 * count + m * n)
        copy_entries(source, X.itemsize, apart, together * n, out)
    copied, rest, settings = scratch[2 * count : end], scratch[end:], (t1, t2, alpha, radius, step)
    return step, visit_rows(copied, targets, shares, zero, gram, w, settings, rest) / given
