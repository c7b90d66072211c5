"""The paper's iterations on G, eqs. (3.2) and (3.3).

A kernel advances w in place by one iteration for each of `steps`. It returns how many it made, and
whether it stopped early on a move shorter than `step_tol`.
"""

import math
from typing import NamedTuple

from numba import types

from ...common.arrays import Floats
from ..compiler.policy import entry, helper, kernel
from ..compiler.simd import pointer
from ..linalg import copy, dot, gram_product
from .operators import (
    add_averaged_move,
    add_diversity_move,
    add_l1_move,
    add_orthant_move,
    project_ball,
)

_FREE_SUM_EXCESS = 1.1  # Equal weights want a larger sum than the best weights, by about this.
_MAX_PRESSURE = 1e6


class Settings(NamedTuple):
    """What an iteration needs besides the data and its step."""

    t1: float
    t2: float
    alpha: float
    radius: float
    step_tol: float


@helper
def has_stalled(w: Floats, previous: Floats, step_tol: float) -> bool:
    """Return whether ``‖w - previous‖ < step_tol``."""
    square = 0.0
    for j in range(len(w)):
        square += (w[j] - previous[j]) * (w[j] - previous[j])
    return math.sqrt(square) < step_tol


@helper
def _descend(gram: Floats, w: Floats, step: float, radius: float, product: Floats) -> None:
    """Set w to ``P_K[w - step ∇f(w)]``."""
    gram_product(gram, pointer(w, 0), pointer(product, 0))
    b = gram[len(w)]
    for j in range(len(w)):
        w[j] -= step * (product[j] - b[j])
    project_ball(w, radius)


@kernel
def fixed_point_iterations(
    gram: Floats,
    w: Floats,
    settings: Settings,
    omega: tuple[float, ...],
    steps: Floats,
    scratch: Floats,
) -> tuple[int, bool]:
    """Eq. (3.2): ``w ← P_K[Q_α(w) - λ_n ∇f(Q_α(w))]``. `scratch` is (2, N)."""
    previous, product = scratch[0], scratch[1]
    limits = settings.t1, settings.t2
    for n in range(len(steps)):
        copy(w, previous)
        add_averaged_move(gram, previous, limits, omega, 1.0 - settings.alpha, w, product)
        _descend(gram, w, steps[n], settings.radius, product)
        if has_stalled(w, previous, settings.step_tol):
            return n + 1, True
    return len(steps), False


@kernel
def cyclic_iterations(
    gram: Floats,
    w: Floats,
    settings: Settings,
    omega: tuple[float, ...],
    steps: Floats,
    scratch: Floats,
) -> tuple[int, bool]:
    """Eq. (3.3): each operator in turn, then a step on ``ω_i f``. `scratch` is (2, N)."""
    previous, product = scratch[0], scratch[1]
    share = 1.0 - settings.alpha
    for n in range(len(steps)):
        copy(w, previous)
        step = steps[n]
        add_orthant_move(w, 1.0, w)  # The paper leaves this one unrelaxed.
        _descend(gram, w, omega[0] * step, settings.radius, product)
        add_l1_move(w, settings.t1, share, w)
        _descend(gram, w, omega[1] * step, settings.radius, product)
        add_diversity_move(gram, w, settings.t2, share, w, product)
        _descend(gram, w, omega[2] * step, settings.radius, product)
        if has_stalled(w, previous, settings.step_tol):
            return n + 1, True
    return len(steps), False


@kernel
def fixed_point_residual(
    gram: Floats,
    w: Floats,
    limits: tuple[float, float],
    omega: tuple[float, ...],
    scratch: Floats,
) -> float:
    """Return ``‖w - Q(w)‖`` for the Q of eq. (2.7). `scratch` is (2, N)."""
    move = scratch[0]
    for j in range(len(w)):
        move[j] = 0.0
    add_averaged_move(gram, w, limits, omega, 1.0, move, scratch[1])
    return math.sqrt(dot(move, move))


@entry(types.float64[:, ::1], *[types.float64] * 4)
def default_steps(
    gram: Floats, t1: float, step: float, decay: float, decay_gain: float
) -> tuple[float, float]:
    """Return the step and the decay that suit the data, given those of `iterative.Defaults`.

    G's largest eigenvalue is bounded by the lesser of two norms. The Frobenius norm is tight for
    correlated members, and the largest row sum for uncorrelated ones.
    """
    n = len(gram) - 1
    squares = largest = everything = fitted = 0.0
    for i in range(n):
        row, total = gram[i], 0.0
        for j in range(n):
            total += abs(row[j])
            everything += row[j]
            squares += row[j] * row[j]
        largest = max(largest, total)
        fitted += row[n]
    curvature = min(largest, math.sqrt(squares))
    free_sum = n * fitted / everything if everything > 0 else 0.0  # The best for equal weights.
    # An iterate sits outside the constraints by about its step times the gradient that presses on
    # them, and that gradient grows as t1 falls short of the sum that the data asks for.
    pressure = min(max(free_sum / t1 - _FREE_SUM_EXCESS, 0.0), _MAX_PRESSURE)
    return step / curvature if curvature > 0.0 else step, decay / (1.0 + decay_gain * pressure)
