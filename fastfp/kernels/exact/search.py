"""The exact method: a bracketed search over the diversity constraint's multiplier.

With θ = 2β / (1 + 2β), the weights w(θ) minimise ``½ wᵀGw - ((1 - θ) b + θ d/2)ᵀw``. Their
diversity never falls as θ rises, and on a fixed support it is ``c - q (1 - θ)²``.
"""

import math

import numpy as np

from ...common.arrays import EPSILON, Floats
from ..compiler.policy import helper, inlined, seldom
from ..compiler.simd import pointer, recast
from . import active_set
from .active_set import (
    COUNTS,
    EPOCH,
    LIMIT,
    REFINED,
    SIZE,
    SOLVED,
    STALE,
    STEPS,
    TIDYING,
    Workspace,
)
from .certificate import DIVERSITY_TOLERANCE
from .cholesky import solve_lower

OUT_OF_REACH = 3  # Beside the active set's outcomes: t2 exceeds the greatest diversity.
_NEXT_ROUND = 4
EXCLUDED = -math.inf
RESUME, RAISE, REPOSE = -1, -2, -3  # In place of `keep`.

# Slots of the search's state.
_THETA, _TARGET, _LOW, _HIGH, _LOW_DIVERSITY, _HIGH_DIVERSITY, _ROUNDS, _BLENDED = range(8)
DIVERSITY, _STATE = 8, 9  # That of the last QP that was solved.
_VECTORS = 13
_NEARLY_ALL = 1.0 - 1e-12
_MAX_ROUNDS = 200
_MODEL_ROUNDS = 20  # After this many, every other round bisects.
_CAUTIOUS_ROUNDS = 3  # Until then θ = 1, whose support is the largest, is avoided.
_STEPS_PER_MEMBER = 50
_DIVERSITY_NOISE = 4 * EPSILON


@inlined
def buffer_size(n: int) -> int:
    """Return the length of the buffer for n members."""
    return _STATE + COUNTS + (_VECTORS + 2) * (n + 1) + n * (n + 1) // 2


@inlined
def _lay_out(gram: Floats, buffer: Floats) -> Workspace:
    """Share out the buffer, after the search's state and its two vectors."""
    k = len(gram)
    integers = recast(pointer(buffer, _STATE + 2 * k), np.int64(0))
    vectors = pointer(buffer, _STATE + COUNTS + 4 * k)
    return Workspace(
        gram=gram,
        w=vectors,
        c=pointer(vectors, k),
        c_size=pointer(vectors, 2 * k),
        norms=pointer(vectors, 3 * k),
        gradient=pointer(vectors, 4 * k),
        noise=pointer(vectors, 5 * k),
        pivot_row=pointer(vectors, 6 * k),
        direction=pointer(vectors, 7 * k),
        rotations=pointer(vectors, 8 * k),  # Two vectors: cosines, then sines.
        d=pointer(vectors, 10 * k),
        factor=pointer(vectors, 11 * k),
        counts=pointer(integers, 0),
        support=pointer(integers, COUNTS),
        tried=pointer(integers, COUNTS + k),
    )


@seldom
def _start(space: Workspace, w0: Floats, t1: float, sum_to_t1: bool, keep: int) -> None:
    """Start from the `keep` largest positive entries of w0, rescaled if their sum requires it."""
    gram, w, support, counts = space.gram, space.w, space.support, space.counts
    n = len(w0)
    for k in range(COUNTS):
        counts[k] = 0
    counts[EPOCH] = 1
    for j in range(n + 1):
        w[j] = 0.0
        space.tried[j], space.norms[j] = 0, math.sqrt(gram[j, j]) if j < n else 0.0
    for j in range(n):  # A member of zeros would only stand in for the slack.
        idle = not sum_to_t1 and gram[j, j] == gram[n, j] == space.d[j] == 0.0
        if idle or (keep and w0[j] == EXCLUDED):
            space.tried[j] = -1

    size, total = 0, 0.0
    for j in range(n if keep else 0):
        support[size] = j
        size += (w0[j] > 0.0) & (space.tried[j] == 0)
    for i in range(keep if size > keep else 0):  # Move the largest to the front.
        best = i
        for k in range(i + 1, size):
            best = k if w0[support[k]] > w0[support[best]] else best
        for k in range(best, i, -1):
            support[k], support[k - 1] = support[k - 1], support[k]
    size = min(size, keep)
    for i in range(size):
        w[support[i]] = min(w0[support[i]], t1)
        total += w[support[i]]

    # A slack that is only rounding error could depend on the support, and lead away from w0.
    if total < _NEARLY_ALL * t1 and not sum_to_t1:
        support[size], w[n] = n, t1 - total
        size += 1
    elif size:
        for j in range(n):
            w[j] = t1 * (w[j] / total)
    else:
        best = 0
        for j in range(n):
            better = t1 * (gram[j, j] - gram[best, best]) < 2.0 * (gram[n, j] - gram[n, best])
            if space.tried[j] == 0 and (better or space.tried[best] < 0):
                best = j
        support[0], w[best], size = best, t1, 1
    for i in range(size):
        space.tried[support[i]] = -1
    counts[SIZE] = size


@seldom
def _pose(space: Workspace, theta: float) -> None:
    """Set the QP's linear term for θ."""
    gram, counts, n = space.gram, space.counts, len(space.gram) - 1
    for j in range(n):
        spread = 0.5 * theta * space.d[j]
        space.c[j] = (1.0 - theta) * gram[n, j] + spread
        space.c_size[j] = (1.0 - theta) * abs(gram[n, j]) + abs(spread)
    counts[REFINED] = counts[TIDYING] = 0
    counts[EPOCH] += 1
    counts[LIMIT] = counts[STEPS] + _STEPS_PER_MEMBER * (n + 1)
    counts[STALE] = 1


@helper
def _measure_diversity(space: Workspace) -> tuple[float, float]:
    """Return div(w), and the magnitude of its terms."""
    diversity = linear = mass = 0.0
    for j in range(len(space.gram) - 1):
        diversity += space.w[j] * (space.d[j] - (space.gradient[j] + space.c[j]))
        linear += space.w[j] * space.gram[j, j]
        mass += space.w[j] * space.norms[j]
    return diversity, linear + mass * mass


@seldom
def _predict_theta(space: Workspace, theta: float, shortfall: float) -> float:
    """Return the θ at which the current support would gain `shortfall`, or NaN if none."""
    gram, support, n = space.gram, space.support, len(space.gram) - 1
    size, rates = space.counts[SIZE], space.direction
    for i in range(size):
        j = support[i]
        rates[i] = 0.5 * space.d[j] - gram[n, j] if j < n else 0.0
    for i in range(1, size):
        rates[i] -= rates[0]
    change = shortfall / solve_lower(space.factor, size - 1, pointer(rates, 1))
    rest = 1.0 - theta
    if not change <= rest * rest:
        return math.nan
    return theta + change / (rest + math.sqrt(rest * rest - change))


@helper
def _next_theta(state: Floats, predicted: float) -> float:
    """Take the prediction if it falls inside the bracket, else shrink the bracket."""
    low, high, rounds = state[_LOW], state[_HIGH], state[_ROUNDS]
    if low < predicted < high and (rounds < _MODEL_ROUNDS or rounds % 2 == 0):
        return predicted
    if state[_HIGH_DIVERSITY] == math.inf and rounds > _CAUTIOUS_ROUNDS:
        return 1.0
    # Diversity can jump at θ = 0 only, where many weights may fit equally well.
    return high / 16.0 if low == 0.0 and rounds > _CAUTIOUS_ROUNDS else 0.5 * (low + high)


@seldom
def _end_round(space: Workspace, state: Floats) -> int:
    """Judge the solved w(θ): return the search's outcome, or `_NEXT_ROUND` with the next θ set."""
    n, theta = len(space.gram) - 1, state[_THETA]
    low_w, high_w = pointer(state, _STATE), pointer(state, _STATE + n + 1)
    diversity, magnitude = _measure_diversity(space)
    state[DIVERSITY] = diversity
    shortfall, noise = state[_TARGET] - diversity, _DIVERSITY_NOISE * magnitude
    if state[_TARGET] == -math.inf or (theta == 0.0 and shortfall <= noise):
        return SOLVED
    if theta < 1.0 and abs(shortfall) <= noise:
        return SOLVED
    if theta == 1.0 and shortfall > 0.0:
        if shortfall > 0.5 * DIVERSITY_TOLERANCE * magnitude:
            return OUT_OF_REACH
        state[_TARGET], shortfall = diversity, 0.0

    if shortfall > 0.0:
        state[_LOW], state[_LOW_DIVERSITY], end = theta, diversity, low_w
    else:
        state[_HIGH], state[_HIGH_DIVERSITY], end = theta, diversity, high_w
    for j in range(n):
        end[j] = space.w[j]
    state[_ROUNDS] += 1
    jump = state[_HIGH_DIVERSITY] - state[_LOW_DIVERSITY]
    closed = state[_HIGH] - state[_LOW] <= EPSILON * max(state[_HIGH], 1e-16)
    if jump < math.inf and (closed or state[_ROUNDS] >= _MAX_ROUNDS):
        # div is concave, so this blend of the two ends has at least the target.
        share = (state[_TARGET] - state[_LOW_DIVERSITY]) / jump if jump > 0.0 else 0.0
        for j in range(n):
            space.w[j] = (1.0 - share) * low_w[j] + share * high_w[j]
        state[_BLENDED] = 1.0
        return SOLVED
    if state[_ROUNDS] >= _MAX_ROUNDS:
        return active_set.EXHAUSTED
    state[_THETA] = _next_theta(state, _predict_theta(space, theta, shortfall))
    return _NEXT_ROUND


@inlined
def multiplier_at(theta: float) -> float:
    """Return β; NaN at θ = 1, where it is infinite."""
    return 0.5 * theta / (1.0 - theta) if theta < 1.0 else math.nan


@seldom
def exact_steps(
    gram: Floats,
    d: Floats,
    w: Floats,
    limits: tuple[float, float, bool],
    theta: float,
    keep: int,
    buffer: Floats,
) -> tuple[int, float, int]:
    """Run one slice of the exact method, and write the weights so far to w.

    Parameters
    ----------
    d
        The linear term of the diversity; empty for the diagonal of G.
    w
        Where to start, unless `keep` is 0. A member that is `EXCLUDED` there gets no weight.
    limits
        t1, t2 and `sum_to_t1`. A t2 of minus infinity asks for w(`theta`), with no search.
        Otherwise `theta` must be 0.
    keep
        How many of w's largest entries to start from. `RESUME` goes on after `PAUSED`. The last
        solve, factor and all, goes on with `RAISE` to a t2 that is no lower, and with `REPOSE` to
        another `theta`.
    buffer
        Of `buffer_size`. It carries the state from slice to slice.

    Returns
    -------
    outcome, theta, steps
    """
    space = _lay_out(gram, buffer)
    state, n, (t1, t2, sum_to_t1) = pointer(buffer, 0), len(w), limits
    if keep == RAISE and state[_BLENDED]:  # w is then not the support's solution.
        keep = n
    if keep != RESUME:
        state[_TARGET], state[_ROUNDS], state[_BLENDED] = t2, 0.0, 0.0
        state[_LOW], state[_LOW_DIVERSITY] = 0.0, -math.inf
        state[_HIGH], state[_HIGH_DIVERSITY] = 1.0, math.inf
        space.counts[STEPS], space.counts[LIMIT] = 0, _STEPS_PER_MEMBER * (n + 1)
    if keep >= 0:
        for j in range(n):
            space.d[j] = d[j] if len(d) else gram[j, j]
        _start(space, w, t1, sum_to_t1, keep)
    if keep >= 0 or keep == REPOSE:
        state[_THETA] = theta
        _pose(space, theta)
    while True:
        outcome = active_set.minimise(space, t1, n if sum_to_t1 else n + 1)
        if outcome == SOLVED:
            outcome = _end_round(space, state)
        if outcome != _NEXT_ROUND:
            break
        _pose(space, state[_THETA])
    for j in range(n):
        w[j] = space.w[j]
    return outcome, state[_THETA], space.counts[STEPS]
