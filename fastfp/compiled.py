"""`solve` and `solve_incremental`, for calls from the user's own Numba code.

They run the same kernels as from Python. There is no rescue, and nothing is raised, since a
`prange` loop could not pass it on: whatever the driver does not prove has no weights.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import overload, register_jitable
from numba.np.numpy_support import as_dtype

from .common.arrays import EMPTY, Floats
from .kernels.compiler.policy import ALLOCATING, allocating_kernel, helper
from .kernels.compiler.untyped import first_byte, untyped
from .kernels.exact import driver
from .kernels.exact.certificate import (
    DIVERSITY,
    FIGURES,
    FRACTION,
    GAP,
    NEAR_Y,
    OBJECTIVE,
    OPTIMAL,
    T1,
    T2,
    THETA,
    VERDICT,
)
from .kernels.gram import dense, votes
from .kernels.gram.matrix import READABLE, Rows, read_entry
from .kernels.paper.incremental import DEFAULT_VISIT

_INLINED = ALLOCATING | {"forceinline": True}  # Numba can then drop their reference counting.
# For entries of 1, 4 and 8 bytes: the votes ±1, and then 0 and 1.
_ENCODINGS = tuple(
    votes.encode(np.dtype(dtype), signed)
    for dtype in ("i1", "f4", "f8")
    for signed in (True, False)
)


class CompiledResult(NamedTuple):
    """As `Result`. Unless `success` is true, the weights and the figures are NaN."""

    weights: Floats
    objective: float
    diversity: float
    gap: float
    success: bool


@register_jitable(**ALLOCATING)
def _reduce(rows: Rows, grams: Floats) -> None:
    """Form G, counting blocks of rows for as long as they are votes."""
    (X, y, weights), n = rows, grams.shape[1] - 1
    floats, integers = dense.scratch_sizes(n)
    buffers, everyone = (np.empty(floats), np.empty(integers, np.int64)), np.empty(0, np.int64)
    counting, kind = not len(weights) and votes.pitch_of(X) > 0, 2 * (X.itemsize // 4)
    scratch, runs = np.empty(votes.scratch_size(X), np.int64), np.zeros(3, np.int64)
    no_codes, no_levels = np.empty(0, np.uint8), np.empty(0)
    grams.fill(0.0)
    while runs[1] < len(y):
        start = runs[0] = runs[1]
        stop, found = min(start + votes.BLOCK_ROWS, len(y)), votes.NOT_VOTES
        for encoding in _ENCODINGS[kind], _ENCODINGS[kind + 1]:
            if counting and found == votes.NOT_VOTES:
                block, labels = X[start:stop], y[start:stop]
                found = votes.add_votes(
                    block, encoding, labels, no_codes, no_levels, grams[0], scratch
                )
        counting = found != votes.NOT_VOTES
        runs[1] = stop if counting else len(y)
        if found != votes.MEMBERS_AND_TARGET:
            dense.add_runs(rows, everyone, n if counting else 0, runs, grams, buffers)


@helper
def _only_equals_are_near(rows: Rows, gram: Floats) -> bool:
    """Return whether each member that G shows as parallel to y is y itself, so nothing is lost."""
    (X, y, _), n = rows, len(gram) - 1
    for j in range(n):
        for m in range(len(y) if dense.is_parallel(gram, j) else 0):
            own = read_entry(first_byte(X), X.itemsize, m * X.strides[0] + j * X.strides[1])
            if own != read_entry(first_byte(y), y.itemsize, m * y.strides[0]):
                return False
    return True


@helper
def _drive(
    rows: Rows,
    limits: tuple[float, float, float],
    how: tuple[bool, int, bool],
    w: Floats,
    room: Floats,
) -> int:
    """Solve from w, and return the verdict. `room` holds G, the figures and the workspace."""
    (X, _, _), (sum_to_t1, keep, visit), n = rows, how, len(w)
    gram, rest, none = room[: (n + 1) ** 2].reshape(n + 1, n + 1), room[(n + 1) ** 2 :], room[:0]
    figures, order = rest[:FIGURES], rest[FIGURES : FIGURES + 1].view(np.int64)
    iterate, space = rest[FIGURES + 1 : FIGURES + 1 + n * visit], rest[FIGURES + 1 + n :]
    figures[T1], figures[T2], figures[FRACTION] = limits
    figures[THETA], order[0], resume = 0.0, 0, False
    known = driver.FROM_ROWS if len(X) <= driver.most_rows(n) else driver.LOWER_HALF
    while True:
        points, method = (
            driver.Points(gram, none, none, order, w, figures),
            driver.Method(known, 1, sum_to_t1, keep, False),
        )
        resume = driver.drive(points, method, rows, DEFAULT_VISIT, iterate, space, resume)
        if not resume and figures[VERDICT] != NEAR_Y:
            return int(figures[VERDICT])
        if not resume:
            known = driver.CHECKED if _only_equals_are_near(rows, gram) else driver.BLURRED
        if known == driver.BLURRED and figures[FRACTION] > 0.0:  # Its range is rounding error.
            return NEAR_Y


@allocating_kernel
def _solve(
    rows: Rows, limits: tuple[float, float, float], how: tuple[bool, int, bool], w: Floats
) -> CompiledResult:
    """Solve from w, which is taken over. A t1 of NaN stands for any fault in the arguments."""
    (X, _, _), n = rows, len(w)
    if 0.0 < limits[0] < math.inf and X.size:
        size = (n + 1) ** 2
        room = np.empty(size + FIGURES + 1 + n + driver.workspace_size(n))
        if len(X) > driver.most_rows(n):
            _reduce(rows, room[:size].reshape(1, n + 1, n + 1))
        if _drive(rows, limits, how, w, room) == OPTIMAL:
            return CompiledResult(
                w, room[size + OBJECTIVE], room[size + DIVERSITY], room[size + GAP], True
            )
    w.fill(math.nan)
    return CompiledResult(w, math.nan, math.nan, math.nan, False)


def _readable(array: Any, name: str, axes: int) -> Any:
    """Return an array as kernels read it, converted if need be. Others do not compile."""


@overload(_readable, jit_options=_INLINED, strict=False, prefer_literal=True)
def _(array: Any, name: Any, axes: Any) -> Any:
    real = isinstance(getattr(array, "dtype", None), types.Float | types.Integer | types.Boolean)
    if not isinstance(axes, types.Literal):
        return None
    if not (isinstance(array, types.Array) and array.ndim == axes.literal_value and real):
        wanted = f"{name.literal_value} must be a {axes.literal_value}-D array of real numbers"
        raise numba.TypingError(f"{wanted}, not {array}")
    if as_dtype(array.dtype) in READABLE:
        return lambda array, name, axes: array
    return lambda array, name, axes: array.astype(np.float64)


@register_jitable(**_INLINED)
def _solve_untyped(
    X: Any, y: Any, weights: Any, limits: Any, how: Any, w: Floats
) -> CompiledResult:
    return _solve((untyped(X), untyped(y), untyped(weights)), limits, how, w)


@register_jitable(**_INLINED)
def _exactly(
    X: Any,
    y: Any,
    t1: float,
    t2: Any = None,
    diversity: Any = None,
    sample_weight: Any = None,
    w0: Any = None,
    sum_to_t1: bool = False,
    _visit: bool = False,
) -> CompiledResult:
    """Check the arguments, and give them the types for which `_solve` is cached."""
    rows, targets = _readable(X, "X", 2), _readable(y, "y", 1)
    m, n = rows.shape
    sound, least, fraction = len(y) == m, -math.inf, 0.0
    if diversity is not None:
        fraction = diversity + 0.0
        sound &= 0.0 <= fraction <= 1.0
    if t2 is not None:
        least = t2 + 0.0
        sound &= math.isfinite(least) and diversity is None
    w, keep = np.zeros(n), np.int64(0)
    if sample_weight is not None:
        sound &= len(sample_weight) == m
    if w0 is not None:
        sound &= len(w0) == n
        for j in range(n if sound else 0):
            w[j], keep = w0[j], n
            sound &= math.isfinite(w[j])
    limits = float(t1) if sound else math.nan, least, fraction
    how = bool(sum_to_t1), keep, bool(_visit)
    if sample_weight is None:
        return _solve_untyped(rows, targets, EMPTY, limits, how, w)
    weights = _readable(sample_weight[:], "sample_weight", 1)
    return _solve_untyped(rows, targets, weights, limits, how, w)


def _by_visits(
    X: Any,
    y: Any,
    t1: float,
    t2: Any = None,
    diversity: Any = None,
    sample_weight: Any = None,
    w0: Any = None,
) -> CompiledResult:
    return _exactly(X, y, t1, t2, diversity, sample_weight, w0, False, True)


def _teach(function: Callable[..., Any], implementation: Any, *keywords: str) -> None:
    @overload(function, jit_options=_INLINED, strict=False)
    def choose(*arguments: Any, **given: Any) -> Any:
        if len(arguments) > 4 or given.keys() - {"X", "y", "t1", "t2", *keywords}:
            known = ", ".join(keywords)
            raise numba.TypingError(f"compiled code takes X, y, t1, t2, and the keywords {known}")
        return implementation


def register(solve: Callable[..., Any], solve_incremental: Callable[..., Any]) -> None:
    """Teach Numba the two functions."""
    _teach(solve, _exactly, "diversity", "sample_weight", "w0", "sum_to_t1")
    _teach(solve_incremental, _by_visits, "diversity", "sample_weight", "w0")
    # The user's function may be what loaded this module, after Numba had read its registries.
    if global_compiler_lock.is_locked():
        cpu_target.typing_context.refresh()
        cpu_target.target_context.refresh()
