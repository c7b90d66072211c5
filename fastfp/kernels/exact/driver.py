"""The driver: from the guards to the verdict, for any number of solves.

A *point* is one set of limits on one Gram matrix. A single solve is one point, a grid is many on
one matrix, and a batch has many matrices. Each goes through the same steps:

1. The Gram matrix is formed, if a few rows are given in its place, and the guards inspect it.
2. A fraction of diversity becomes t2, by way of the range.
3. The paper's per-sample loop visits the first rows, if its iterate is asked for.
4. The exact method runs, from that iterate, from a neighbour or from the caller's weights.
5. The certificate gives the verdict.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import types

from ...common.arrays import Floats, Indices
from ..compiler.policy import FLOATS, INDICES, entry, inlined, seldom
from ..compiler.simd import pointer, recast
from ..gram import coding, dense, narrow
from ..gram.matrix import ROWS_TYPE, Rows
from ..paper import incremental
from . import certificate, search
from .active_set import EXHAUSTED, PAUSED
from .certificate import (
    FIGURES,
    FRACTION,
    INACCURATE,
    INFEASIBLE,
    MAX_ITER,
    MULTIPLIER,
    STEPS,
    T1,
    T2,
    THETA,
    UNSOLVED,
    VERDICT,
)
from .search import RAISE, REPOSE, RESUME, exact_steps, multiplier_at

# The solves that find the range: the greatest diversity, and then the greatest that costs no loss.
# Where many weights fit equally well, a small θ picks the most diverse, and θ = 0 then keeps them.
RANGE_THETAS = (1.0, 1e-7, 0.0)
_TOP_OF_RANGE = 1.0 - 1e-6  # At the very top the multiplier is infinite, and nothing certifies.
MOST_ENTRIES = 1 << 14  # Of rows in place of G. With more, a pass of its own costs little extra.
_WORK_PER_SLICE, _WORK_PER_POINT = 20_000_000, 500  # Entries of G.
# The verdict without a proof, by the exact method's outcome.
_UNPROVED = INACCURATE, UNSOLVED, MAX_ITER, INFEASIBLE

# What is known of the Gram matrices. One that is `CLAIMED` is checked, but may not be of the rows.
FROM_ROWS, LOWER_HALF, UNCHECKED, CLAIMED, CHECKED, BLURRED = range(6)
# The workspace's first slots. The range's ends, for the last t1 that needed them; that t1; and the
# visit's step and its share of capped steps.
LOW, HIGH, _RANGE_T1, VISIT_STEP, VISIT_CAPPED = range(5)
# The next point; how many of its solves are done, those of the range included; whether one is
# paused; whether the range ran out of steps; the first point of this t1; the guards' objection.
_POINT, _STAGE, _PAUSED, _RANGE_FAILED, _ANCHOR, _OBJECTION, _STATE = range(5, 12)


class Points(NamedTuple):
    """What to solve. All but `grams` are flat."""

    grams: Floats  # One below another.
    borders: Floats  # If not empty, there is one Gram matrix, and these take turns as its last row.
    d: Floats  # For each matrix, the linear term of the diversity; empty for the diagonal.
    order: Indices  # The points of each matrix in turn, sorted by t1 and then by t2 or fraction.
    weights: Floats  # For each point, where to start, and then the answer.
    figures: Floats  # For each point, the columns that `certificate` lists.


class Method(NamedTuple):
    """How to solve."""

    known: int  # From `FROM_ROWS` to `BLURRED`.
    per_gram: int  # Points.
    sum_to_t1: bool
    keep: int  # How many of a point's largest weights to start from.
    warm: bool  # Whether a point starts from the one before it instead.


@inlined
def workspace_size(n: int) -> int:
    """Return the length of the buffer for n members, which carries the work from slice to slice."""
    panel = n + narrow.scratch_size(n) if n <= narrow.MOST_NARROW else 0
    return _STATE + 5 * n + search.buffer_size(n) + max(incremental.brief_scratch_size(n), panel)


@inlined
def most_rows(n: int) -> int:
    """Return how many rows of n members may be given in place of G."""
    return MOST_ENTRIES // n if n <= narrow.MOST_NARROW else 0


@seldom
def _prepare(gram: Floats, border: Floats, known: int, rows: Rows, scratch: Floats) -> int:
    """Complete a Gram matrix. Return the verdict on all its points if the guards object, or -1."""
    n, (X, y, _) = len(gram) - 1, rows
    if known == FROM_ROWS:
        for k in range(gram.size):
            pointer(gram, 0)[k] = 0.0
        offsets = recast(scratch, np.int64(0))
        for j in range(n):
            offsets[j] = j * X.strides[1]
        narrow.add_rows(rows, (0, len(y)), offsets, gram, scratch[n:])
    elif known == LOWER_HALF:
        dense.mirror(gram)
    for j in range(len(border)):
        pointer(gram, n * (n + 1))[j] = border[j]
    if known >= CLAIMED:
        return UNSOLVED if known == CLAIMED and not narrow.could_be_of(gram, rows) else -1
    in_range, parallel = dense.inspect(gram)
    if not in_range or coding.mistake(coding.read_coding(X, y), len(y)):
        return UNSOLVED
    return certificate.NEAR_Y if parallel else -1


@seldom
def _find_range(
    gram: Floats, d: Floats, t1: float, method: Method, state: Floats, space: Floats
) -> bool:
    """Set `LOW`, the greatest diversity that costs no loss, and `HIGH`. Return False to pause."""
    n = len(gram) - 1
    warm = method.warm and state[_RANGE_T1] > 0.0
    while state[_STAGE] < len(RANGE_THETAS):
        stage = int(state[_STAGE])
        end = LOW if stage else HIGH
        w, keep = state[_STATE + end * n : _STATE + (end + 1) * n], REPOSE if stage else 0
        if state[_PAUSED]:
            keep = RESUME
        elif warm and stage < 2:
            keep = n
            for j in range(n):
                w[j] *= min(t1 / state[_RANGE_T1], 2.0)
        limits = t1, -math.inf, method.sum_to_t1
        outcome, _, _ = exact_steps(gram, d, w, limits, RANGE_THETAS[stage], keep, space)
        state[_PAUSED] = outcome == PAUSED
        if outcome == PAUSED:
            return False
        state[_RANGE_FAILED] = outcome == EXHAUSTED or (stage > 0 and state[_RANGE_FAILED] > 0.0)
        state[end], state[_STAGE] = space[search.DIVERSITY], stage + 1
    state[LOW], state[_RANGE_T1] = min(state[LOW], state[HIGH]), t1
    return True


@inlined
def along_range(low: float, high: float, fraction: float) -> float:
    """Return the t2 that lies a fraction of the way from `low` to `high`."""
    return low + min(fraction, _TOP_OF_RANGE) * (high - low)


@seldom
def _copy_scaled(source: Floats, scale: float, w: Floats) -> None:
    for j in range(len(w)):
        w[j] = scale * source[j]


_INT, _FLAG = types.int64, types.boolean


@entry(
    types.NamedTuple([types.float64[:, ::1], FLOATS, FLOATS, INDICES, FLOATS, FLOATS], Points),
    types.NamedTuple([_INT, _INT, _FLAG, _INT, _FLAG], Method),
    ROWS_TYPE,
    types.UniTuple(types.float64, 4),
    FLOATS,
    FLOATS,
    _FLAG,
)
def drive(
    points: Points,
    method: Method,
    rows: Rows,
    visit: incremental.Visit,
    iterate: Floats,
    workspace: Floats,
    resume: bool,
) -> bool:
    """Work for a fraction of a second at most. Return whether to call again, with `resume`.

    `rows` are those of a single solve, or empty. If `iterate` is not empty, the per-sample loop
    visits them with the settings `visit`, and leaves its iterate there.
    """
    grams, borders, all_d, order, weights, figures = points
    size, n, work, state = grams.shape[1], grams.shape[1] - 1, 0, pointer(workspace, 0)
    # The state is followed by the weights at the two ends of the range.
    moments, space = pointer(workspace, _STATE + 2 * n), workspace[_STATE + 5 * n :]
    scratch, blurred = space[search.buffer_size(n) :], method.known == BLURRED
    for slot in range(0 if resume else _STATE):
        state[slot] = 0.0
    for k in range(int(state[_POINT]), len(order)):
        state[_POINT] = k
        if work > _WORK_PER_SLICE:
            return True
        work += size * size + _WORK_PER_POINT
        problem, place = k // method.per_gram, k % method.per_gram
        top = 0 if len(borders) else problem * size
        gram, d = grams[top : top + size], all_d[problem * n : (problem + 1) * n]
        w, row = weights[order[k] * n : (order[k] + 1) * n], pointer(figures, order[k] * FIGURES)
        if place == 0 and not state[_PAUSED]:
            border = borders[problem * size : (problem + 1) * size]
            state[_OBJECTION] = _prepare(gram, border, method.known, rows, scratch)
        if state[_OBJECTION] >= 0.0:
            row[VERDICT] = state[_OBJECTION]
            continue

        previous = order[max(k - 1, 0)]
        before = pointer(figures, previous * FIGURES)
        same_t1 = place > 0 and before[T1] == row[T1]
        new_range = row[FRACTION] > 0.0 and not (same_t1 and before[FRACTION] > 0.0)
        if new_range and not _find_range(gram, d, row[T1], method, workspace, space):
            return True
        if row[FRACTION] > 0.0:
            row[T2] = along_range(state[LOW], state[HIGH], row[FRACTION])

        keep = method.keep
        if len(iterate) and not state[_PAUSED]:
            keep = incremental.WORTH_KEEPING
            visited = incremental.visit_briefly(rows, gram, row[T1], row[T2], visit, w, scratch)
            state[VISIT_STEP], state[VISIT_CAPPED] = visited
            _copy_scaled(pointer(w, 0), 1.0, iterate)
            if method.known == CLAIMED and math.isnan(w[0]):  # No pass has looked for NaN.
                row[VERDICT] = UNSOLVED
                continue
        if state[_PAUSED]:
            keep = RESUME
        elif method.warm and same_t1 and not new_range and before[VERDICT] != MAX_ITER:
            keep = RAISE
            _copy_scaled(pointer(weights, previous * n), 1.0, w)
        elif row[FRACTION] > 0.0:  # No start is nearer than the range's low end.
            keep = RAISE if new_range else n
            _copy_scaled(pointer(state, _STATE), 1.0, w)
        elif method.warm and k > 0:  # Start from the last t1's lowest t2.
            anchor, keep = order[int(state[_ANCHOR])], n
            _copy_scaled(pointer(weights, anchor * n), row[T1] / figures[anchor * FIGURES + T1], w)
        if not same_t1:
            state[_ANCHOR] = k

        limits = row[T1], row[T2], method.sum_to_t1
        outcome, theta, steps = exact_steps(gram, d, w, limits, row[THETA], keep, space)
        state[_PAUSED] = outcome == PAUSED
        if outcome == PAUSED:
            return True
        state[_STAGE], row[THETA], row[STEPS] = 0, theta, steps
        row[MULTIPLIER], row[VERDICT] = multiplier_at(theta), _UNPROVED[outcome]
        certificate.read_moments(gram, d, pointer(w, 0), moments)
        certificate.judge(moments, gram[n, n], w, method.sum_to_t1, blurred, 1.0, row)
        if row[FRACTION] > 0.0 and state[_RANGE_FAILED]:
            row[VERDICT] = MAX_ITER
    return False
