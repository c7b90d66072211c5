"""The certificate: how far any weights can be from the optimum, computed from d, b and Gw alone.

For any w and β ≥ 0, with ``g = Gw - b + β (2Gw - d)``,

    optimum ≥ f(w) + β (t2 - div(w)) + t1 min(0, min g) - gᵀw

and the gap is f(w) minus that bound. Under Σw = t1, ``min g`` replaces ``min(0, min g)``.
"""

import math

from numba import types

from ...common.arrays import EPSILON, Floats
from ..compiler.policy import FLOATS, entry, helper, inlined, seldom
from ..compiler.simd import pointer
from ..linalg import gram_product

GAP_TOLERANCE = 1e-9  # Of max(f(0), f(w)).
DIVERSITY_TOLERANCE = 128 * EPSILON  # Of the terms of div(w).
_SUM_TOLERANCE = 1e-13  # Of t1.
_ZERO_TARGET_SCALE = 1e-4  # When y = 0, this much of the terms of f(w) stands in for f(0).

# With an offset in the data, an objective under this share of yᵀy is mostly rounding error.
BLURRED_OBJECTIVE = 1e-7

# The columns of a point's figures. A solve is given the first four: the limits, with a fraction of
# the range in place of t2 if that is above 0, and the θ of a solve without a t2. The violation is
# the larger of ``-min w`` and the amount by which ``‖w‖₁`` misses its limit.
T1, T2, FRACTION, THETA = range(4)
OBJECTIVE, DIVERSITY, GAP, MULTIPLIER, VIOLATION, STEPS, VERDICT, FIGURES = range(4, 12)
# The verdicts. The guards leave a point unsolved, and say so if a member is parallel to y.
UNSOLVED, NEAR_Y, OPTIMAL, INFEASIBLE, INACCURATE, MAX_ITER, STALLED, STOPPED, UNRESOLVED = range(9)

Moments = tuple[Floats, Floats, Floats]  # Pointers to d, b and Gw.


@inlined
def verdict(gap: float, scale: float, sound: bool, otherwise: int) -> int:
    """Grant `OPTIMAL`, which nothing else does. `sound` weights are feasible and well resolved."""
    return OPTIMAL if sound and abs(gap) <= GAP_TOLERANCE * scale else otherwise


@seldom
def read_moments(gram: Floats, d: Floats, w: Floats, sums: Floats) -> None:
    """Set `sums` to d, b and Gw, one after another. An empty d stands for the diagonal of G."""
    n = len(gram) - 1
    gram_product(gram, w, pointer(sums, 2 * n))
    for j in range(n):
        sums[j], sums[n + j] = d[j] if len(d) else gram[j, j], gram[n, j]


@seldom
def _best_multiplier(moments: Moments, n: int, t1: float, drift: float, count: int) -> float:
    """Maximise the bound over β, by walking along the lowest of its `count` lines.

    Line j is ``t1 g_j(β) + drift β`` up to a constant, and line N has ``g = 0``.
    """
    d, b, product = moments
    beta, height, slope = 0.0, math.inf, math.inf
    for _ in range(count):
        crossing, next_height, next_slope = math.inf, height, slope
        for j in range(count):
            own_height = product[j] - b[j] if j < n else 0.0
            own_slope = 2.0 * product[j] - d[j] if j < n else 0.0
            if own_slope < slope:
                # The first round only looks for the lowest line at β = 0.
                at = (
                    own_height if slope == math.inf else (own_height - height) / (slope - own_slope)
                )
                if at < crossing:
                    crossing, next_height, next_slope = at, own_height, own_slope
        if crossing == math.inf:
            break
        if slope < math.inf:
            beta = max(beta, crossing)
        height, slope = next_height, next_slope
        if t1 * slope + drift <= 0.0:
            break
    return beta


@helper
def _gap(moments: Moments, w: Floats, t1: float, beta: float, stretch: float, count: int) -> float:
    """Return the gap but for its term in t2, with the bound taken at ``(1 + stretch) w``."""
    (d, b, product), n = moments, len(w)
    lowest, gap = 0.0 if count > n else math.inf, 0.0
    for j in range(n):
        curved = (1.0 + 2.0 * beta) * product[j]
        g = curved - b[j] - beta * d[j]
        gap += w[j] * (g + stretch * (1.0 + 0.5 * stretch) * curved)
        lowest = min(lowest, g + stretch * curved)
    return gap - t1 * lowest


@seldom
def _stretch(moments: Moments, n: int, beta: float) -> float:
    """Return how much to enlarge w to lift negative entries of g clear of zero.

    A large t1 multiplies the rounding error in g. The bound holds at any point, and at this one
    t1 drops out of it.
    """
    (d, b, product), stretch = moments, 0.0
    for j in range(n):
        curved = (1.0 + 2.0 * beta) * product[j]
        if curved > 0.0:
            stretch = max(stretch, (b[j] + beta * d[j]) / curved - 1.0)
    return stretch + 16 * EPSILON


@helper
def judge(
    sums: Floats,
    yty: float,
    w: Floats,
    sum_to_t1: bool,
    blurred: bool,
    least_scale: float,
    row: Floats,
) -> None:
    """Measure w against the bound, given d, b and Gw in `sums`, and fill its `row` of figures.

    The row's multiplier is tried first. Its verdict stays as it is, unless the constraints hold and
    both the gap and its rounding error are within tolerance. That is measured on f(0), or on
    `least_scale` times f(w) if that is more. Of a `blurred` G, a small objective proves nothing.
    """
    t1, t2, beta = row[T1], row[T2], row[MULTIPLIER]
    n = len(w)
    count = n if sum_to_t1 else n + 1
    moments = d, b, product = pointer(sums, 0), pointer(sums, n), pointer(sums, 2 * n)
    quadratic = linear = fitted = total = mass = negative = 0.0
    for j in range(n):
        quadratic += w[j] * product[j]
        linear += w[j] * d[j]
        fitted += w[j] * b[j]
        total += abs(w[j])
        mass += abs(w[j]) * math.sqrt(d[j])
    for j in range(n):  # In the loop above, a maximum would keep the sums from using vectors.
        negative = max(negative, -w[j])
    objective, diversity = 0.5 * (quadratic + yty) - fitted, linear - quadratic
    scale = max(least_scale * objective, 0.5 * yty if yty else _ZERO_TARGET_SCALE * mass * mass)
    tolerance = GAP_TOLERANCE * scale

    constrained = t2 > -math.inf
    shortfall = t2 - diversity if constrained else 0.0
    beta = hinted = beta if constrained else 0.0
    gap = _gap(moments, w, t1, beta, 0.0, count) - beta * shortfall
    if constrained and not gap <= tolerance:
        best = _best_multiplier(moments, n, t1, t2 - quadratic, count)
        best_gap = _gap(moments, w, t1, best, 0.0, count) - best * shortfall
        if not gap <= best_gap:
            beta, gap = best, best_gap
    if gap > tolerance and not math.isnan(hinted):
        stretch = _stretch(moments, n, hinted)
        stretched = _gap(moments, w, t1, hinted, stretch, count) - hinted * shortfall
        if stretched <= tolerance:
            beta, gap = hinted, stretched

    magnitude = abs(linear) + mass * mass
    rounding = EPSILON * (mass * mass + beta * magnitude)
    excess = abs(total - t1) if sum_to_t1 else total - t1
    feasible = (
        negative == 0.0
        and excess <= _SUM_TOLERANCE * t1
        and shortfall <= DIVERSITY_TOLERANCE * magnitude
    )
    sound = -tolerance <= objective < math.inf and rounding <= tolerance
    if blurred and objective < BLURRED_OBJECTIVE * yty:
        sound = False
    row[OBJECTIVE], row[DIVERSITY] = 0.0 if objective < 0.0 else objective, diversity
    row[GAP], row[MULTIPLIER], row[VIOLATION] = gap, beta, max(negative, excess)
    if row[VERDICT] != INFEASIBLE:
        row[VERDICT] = verdict(gap, scale, feasible and sound, int(row[VERDICT]))


@entry(FLOATS, FLOATS, FLOATS, types.boolean, types.boolean, types.float64, FLOATS)
def judge_points(
    sums: Floats,
    yty: Floats,
    weights: Floats,
    sum_to_t1: bool,
    blurred: bool,
    least_scale: float,
    figures: Floats,
) -> None:
    """As `judge`, for each of some points. All arrays are flat."""
    for k in range(len(yty)):
        n = len(weights) // len(yty)
        own, w, row = (
            pointer(sums, 3 * n * k),
            weights[k * n : k * n + n],
            pointer(figures, k * FIGURES),
        )
        judge(own, yty[k], w, sum_to_t1, blurred, least_scale, row)
