"""A primal active-set method for ``min ½ wᵀGw - cᵀw`` over ``w ≥ 0, Σw = t1``.

To allow Σw < t1, a *slack* with index N joins the members. Its outputs are all zero.

The sum is eliminated through the *pivot*, ``support[0]``, a member of small norm (the slack
whenever it has weight), which keeps members of very different scales apart. The Cholesky factor
is that of the Gram matrix of the other support members' differences from the pivot.
"""

import math
from typing import NamedTuple

from ...common.arrays import EPSILON, Floats, Indices
from ..compiler.policy import helper, seldom
from ..compiler.simd import pointer
from ..linalg import gram_product
from .cholesky import delete_row, row_start, solve_lower, solve_upper

SOLVED, PAUSED, EXHAUSTED = range(3)

# Slots of `Workspace.counts`.
SIZE = 0  # Members in the support.
FACTORED = 1  # How many of them, from the front, the factor covers; 0 until there is a pivot.
REFINED = 2  # Whole Newton steps since the support or c changed.
EPOCH = 3  # Rises whenever a weight becomes, or stops being, zero.
TIDYING = 4  # 0 until the QP is solved, 1 while negligible weights are dropped, then 2.
STEPS = 5  # Newton steps, ray steps and drops, in all.
LIMIT = 6  # The value of STEPS at which to give up on this c.
WORK = 7  # Multiplications since the last pause, roughly.
STALE = 8  # Whether w or c has changed since the gradient was computed.
COUNTS = 9

_GRADIENT_NOISE = 8 * EPSILON
_CLEARLY_INDEPENDENT = 1e-7  # A squared Cholesky pivot this large, relatively, needs no check.
_DEPENDENT = 4 * EPSILON
_NEGLIGIBLE_WEIGHT = 1e-11
_PIVOT_NORM_RATIO = 4.0  # A pivot may exceed the smallest norm by this, to save refactoring.
_MAX_REFINEMENTS = 3
_WORK_PER_SLICE = 50_000_000


class Workspace(NamedTuple):
    """G, and pointers into the caller's buffers. Vectors have N + 1 entries, the slack's last."""

    gram: Floats
    w: Floats
    d: Floats
    c: Floats
    c_size: Floats  # The magnitudes of the terms of c, which set its rounding error.
    norms: Floats
    gradient: Floats
    noise: Floats  # How far rounding may move each entry of the gradient.
    pivot_row: Floats
    direction: Floats  # In the order of the support.
    rotations: Floats
    factor: Floats
    support: Indices
    tried: Indices  # The epoch at which each member last entered, or -1 if it may not enter.
    counts: Indices


@helper
def _refresh(space: Workspace, t1: float) -> None:
    """Recompute the pivot's weight and the gradient, so that no error accumulates."""
    n, others = len(space.gram) - 1, 0.0
    for i in range(1, space.counts[SIZE]):
        others += space.w[space.support[i]]
    if space.w[space.support[0]] > 0.0 and others < t1:
        space.w[space.support[0]] = t1 - others

    w, gradient, norms, noise = space.w, space.gradient, space.norms, space.noise
    c, c_size = space.c, space.c_size
    gram_product(space.gram, w, gradient)
    mass = 0.0
    for j in range(n):
        mass += w[j] * norms[j]
    for j in range(n):
        gradient[j] -= c[j]
        noise[j] = _GRADIENT_NOISE * (norms[j] * mass + c_size[j])
    gradient[n] = noise[n] = 0.0
    space.counts[WORK] += n * space.counts[SIZE]
    space.counts[STALE] = 0


@seldom
def _choose_pivot(space: Workspace) -> None:
    """Move the slack, or else the member of smallest norm, to the front, and clear the factor."""
    support, norms, n = space.support, space.norms, len(space.gram) - 1
    best = 0
    for i in range(1, space.counts[SIZE]):
        if support[i] == n or norms[support[i]] < norms[support[best]]:
            best = i
    pivot = support[best]
    for i in range(best, 0, -1):
        support[i] = support[i - 1]
    support[0] = pivot
    for j in range(n):
        space.pivot_row[j] = space.gram[pivot, j] if pivot < n else 0.0
    space.pivot_row[n] = 0.0
    space.counts[FACTORED] = 1


@helper
def _drop(space: Workspace, position: int) -> None:
    support, counts = space.support, space.counts
    member = support[position]
    # A member that leaves without ever having had weight may not come back until w has changed.
    if space.w[member] > 0.0:
        counts[EPOCH] += 1
    space.tried[member] = 0 if space.w[member] > 0.0 else counts[EPOCH]
    space.w[member] = 0.0
    counts[SIZE] -= 1
    counts[REFINED] = 0
    for i in range(position, counts[SIZE]):
        support[i] = support[i + 1]
    if position == 0:
        counts[FACTORED] = 0
    elif position < counts[FACTORED]:
        delete_row(space.factor, counts[FACTORED] - 1, position - 1, space.rotations)
        counts[FACTORED] -= 1


@helper
def _longest_step(space: Workspace, count: int, longest: float) -> tuple[float, int]:
    """Complete the direction with the pivot's entry, and cut `longest` where it meets w = 0."""
    direction, total, blocker = space.direction, 0.0, -1
    for i in range(1, count):
        total -= direction[i]
    direction[0] = total
    for i in range(count):
        if direction[i] < 0.0 and space.w[space.support[i]] <= -longest * direction[i]:
            longest, blocker = -space.w[space.support[i]] / direction[i], i
    return longest, blocker


@helper
def _move(space: Workspace, count: int, length: float, blocker: int) -> None:
    """Move w along the direction, but for the blocker, which is about to be dropped."""
    w, support = space.w, space.support
    for i in range(count):
        if i != blocker:
            before = w[support[i]]
            w[support[i]] = max(before + length * space.direction[i], 0.0)
            if before == 0.0 and w[support[i]] > 0.0:
                space.counts[EPOCH] += 1
    space.counts[STALE] = 1


@helper
def _factor_next(space: Workspace) -> tuple[float, int]:
    """Extend the factor by the next support member, or return the ray step that it calls for."""
    support, pivot_row = space.support, space.pivot_row
    position = space.counts[FACTORED]
    member, pivot = support[position], support[0]
    source, row = (
        pointer(space.gram, member * len(space.gram)),
        row_start(space.factor, position - 1),
    )
    offset = pivot_row[member] - pivot_row[pivot]
    for i in range(1, position + 1):
        row[i - 1] = (source[support[i]] - pivot_row[support[i]]) - offset
    curvature = row[position - 1] - solve_lower(space.factor, position - 1, row)
    length, blocker = 0.0, -1
    if not curvature > _CLEARLY_INDEPENDENT * (source[member] + pivot_row[pivot]):
        length, blocker = _ray_step(space, position, curvature)
    if blocker < 0:
        row[position - 1] = math.sqrt(curvature)
        space.counts[FACTORED] += 1
    return length, blocker


@seldom
def _ray_step(space: Workspace, position: int, curvature: float) -> tuple[float, int]:
    """If the member at `position` depends on those before it, head downhill until one leaves.

    Along that ray Xw stays put, so the objective is linear. An independent member gives (0, -1).
    """
    support, direction, pivot = space.support, space.direction, space.support[0]
    for i in range(1, position):
        direction[i] = -row_start(space.factor, position - 1)[i - 1]
    solve_upper(space.factor, position - 1, pointer(direction, 1))
    direction[position] = 1.0
    reach = slope = noise = 0.0
    for i in range(1, position + 1):
        member = support[i]
        reach += abs(direction[i]) * (space.norms[member] + space.norms[pivot])
        slope += direction[i] * (space.gradient[member] - space.gradient[pivot])
        noise += abs(direction[i]) * (space.noise[member] + space.noise[pivot])
    if curvature > _DEPENDENT * reach * reach:
        return 0.0, -1
    if slope >= -noise:  # On level ground the later member leaves, so duplicates resolve alike.
        for i in range(1, position + 1):
            direction[i] = -direction[i]
    length, blocker = _longest_step(space, position + 1, math.inf)
    if noise < abs(slope) < length * curvature:  # The ray would pass the minimum.
        return 0.0, -1
    return length, blocker


@helper
def _is_stationary(space: Workspace) -> bool:
    gradient, noise, pivot = space.gradient, space.noise, space.support[0]
    for i in range(space.counts[SIZE] - 1, 0, -1):
        member = space.support[i]
        if abs(gradient[member] - gradient[pivot]) > noise[member] + noise[pivot]:
            return False
    return True


@helper
def _newton_step(space: Workspace) -> tuple[float, int]:
    """Head for the minimum over the support, as far as w ≥ 0 allows."""
    size, direction = space.counts[SIZE], space.direction
    for i in range(1, size):
        direction[i] = space.gradient[space.support[0]] - space.gradient[space.support[i]]
    solve_lower(space.factor, size - 1, pointer(direction, 1))
    solve_upper(space.factor, size - 1, pointer(direction, 1))
    space.counts[REFINED] += 1
    return _longest_step(space, size, 1.0)


@helper
def _admit_steepest(space: Workspace, candidates: int) -> bool:
    """Add the outside members that lower the objective fastest. Return whether there were any.

    A large support takes several at once, since each round costs a pass over its rows of G.
    """
    gradient, noise, tried, counts = space.gradient, space.noise, space.tried, space.counts
    before, epoch = counts[SIZE], counts[EPOCH]
    level = gradient[space.support[0]] - noise[space.support[0]]
    slopes, members, found = space.direction, space.rotations, 0
    for j in range(candidates):  # List those that help, with no branch to mispredict.
        slope = gradient[j] + noise[j]
        slopes[found], members[found] = slope, j
        found += (slope < level) & (tried[j] >= 0) & (tried[j] < epoch)
    for _ in range(min(found, 1 + before // 3, 5 + before // 8)):
        place, steepest = 0, level
        for i in range(found):
            place, steepest = i if slopes[i] < steepest else place, min(steepest, slopes[i])
        best, slopes[place] = int(members[place]), level
        space.support[counts[SIZE]] = best
        tried[best] = -1
        counts[SIZE] += 1
        counts[REFINED] = 0
        slack = best == len(space.gram) - 1
        if slack or _PIVOT_NORM_RATIO * space.norms[best] < space.norms[space.support[0]]:
            counts[FACTORED] = 0
    return counts[SIZE] > before


@helper
def _find_negligible(space: Workspace, t1: float) -> int:
    """Return the position of a weight that is only rounding error, or -1."""
    w, norms, n = space.w, space.norms, len(space.gram) - 1
    total = mass = 0.0
    for j in range(n):
        total += w[j]
        mass += w[j] * norms[j]
    for position in range(space.counts[SIZE]):
        j = space.support[position]
        small = w[j] <= _NEGLIGIBLE_WEIGHT * total and w[j] * norms[j] <= _NEGLIGIBLE_WEIGHT * mass
        # With no linear term, as when y = 0, all weights may shrink together without reaching 0.
        small |= j < n and space.c_size[j] == 0.0 and w[j] <= _NEGLIGIBLE_WEIGHT * t1
        if small and j < n and space.counts[SIZE] > 1:
            return position
    return -1


@helper
def minimise(space: Workspace, t1: float, candidates: int) -> int:
    """Solve the QP from the current w, or pause so that Python can see a Ctrl-C.

    `candidates` is N + 1 if the slack may have weight, and N if not.
    """
    counts = space.counts
    while counts[STEPS] < counts[LIMIT]:
        counts[WORK] += counts[FACTORED] * counts[FACTORED]
        if counts[WORK] > _WORK_PER_SLICE:
            counts[WORK] = 0
            return PAUSED
        if counts[FACTORED] == 0:
            _choose_pivot(space)
        if counts[STALE]:
            _refresh(space, t1)

        length, blocker = 0.0, -1
        if counts[TIDYING] == 1:  # A dropped weight that mattered is admitted again afterwards.
            blocker = _find_negligible(space, t1)
            if blocker < 0:
                counts[TIDYING] = 2
            else:
                counts[STALE] = 1
        elif counts[FACTORED] < counts[SIZE]:
            length, blocker = _factor_next(space)
        elif counts[REFINED] < _MAX_REFINEMENTS and not _is_stationary(space):
            length, blocker = _newton_step(space)
        elif not _admit_steepest(space, candidates):
            if counts[TIDYING] or _find_negligible(space, t1) < 0:
                return SOLVED
            counts[TIDYING] = 1

        if length > 0.0:  # A ray also moves the first member that the factor does not cover.
            _move(space, min(counts[FACTORED] + 1, counts[SIZE]), length, blocker)
        if blocker >= 0:
            _drop(space, blocker)
        if length > 0.0 or blocker >= 0:
            counts[STEPS] += 1
    return EXHAUSTED
