"""The paper's Problem 2.2 in plain NumPy: minimise ``Σ f_i`` over the fixed points of operators.

An operator is any function from a vector to a vector that is quasi-firmly nonexpansive, as
projections and subgradient projections are. The ones here never change their argument.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .common import validation

__all__ = [
    "average",
    "minimize",
    "project_ball",
    "project_diversity",
    "project_l1",
    "project_orthant",
    "project_sublevel",
]

_Vector = NDArray[np.float64]
_Map = Callable[[_Vector], ArrayLike]


def project_orthant(w: ArrayLike) -> _Vector:
    """Return the projection onto w ≥ 0, eq. (2.4)."""
    return np.maximum(np.asarray(w, dtype=float), 0.0)


def project_ball(w: ArrayLike, radius: float) -> _Vector:
    """Return the projection onto ``‖w‖₂ ≤ radius``."""
    w, radius = np.asarray(w, dtype=float), validation.positive(radius, "radius")
    return w * (radius / max(float(np.linalg.norm(w)), radius))


def project_sublevel(w: ArrayLike, value: float, subgradient: ArrayLike) -> _Vector:
    """Return the subgradient projection for h ≤ 0, given h's value and a subgradient g at w.

    That is ``w - h(w) g / ‖g‖²`` if h(w) > 0, and otherwise w. If g = 0 the set is empty, and w
    stays where it is.
    """
    w, g = np.array(w, dtype=float), np.asarray(subgradient, dtype=float)
    if value > 0 and g.any():
        w -= value / (g @ g) * g
    return w


def project_l1(w: ArrayLike, t1: float) -> _Vector:
    """Return the subgradient projection for ``‖w‖₁ ≤ t1``, along sign(w), eq. (2.5)."""
    w = np.asarray(w, dtype=float)
    return project_sublevel(w, np.abs(w).sum() - validation.positive(t1, "t1"), np.sign(w))


def project_diversity(w: ArrayLike, G: ArrayLike, t2: float) -> _Vector:
    """Return the subgradient projection for ``diag(G)ᵀw - wᵀGw ≥ t2``, eq. (2.6)."""
    w, G = np.asarray(w, dtype=float), np.asarray(G, dtype=float)
    d, product = G.diagonal(), G @ w
    return project_sublevel(w, validation.finite(t2, "t2") - (d - product) @ w, 2 * product - d)


def average(operators: Sequence[_Map], omega: ArrayLike | None = None) -> _Map:
    """Return ``(Id + Σ ω_i Q_i) / 2``, eq. (2.7), which fixes the points that every Q_i fixes."""
    operators = list(operators)
    if not operators:
        raise ValueError("operators is empty")
    shares = validation.shares(omega, len(operators))

    def averaged(w: _Vector) -> _Vector:
        return 0.5 * (w + np.dot(shares, [np.asarray(Q(w)) for Q in operators]))

    return averaged


def minimize(
    operators: _Map | Sequence[_Map],
    subgradients: _Map | Sequence[_Map],
    w0: ArrayLike,
    *,
    step: float | Callable[[int], float] = 1e-3,
    decay: float = 1.0,
    alpha: float | Sequence[float] = 0.5,
    radius: float | None = None,
    max_iter: int = 1000,
    step_tol: float = 0.0,
    callback: Callable[[_Vector], object] | None = None,
) -> _Vector:
    """Run Algorithm 3.2, which with one operator is Algorithm 3.1, and return the last iterate.

    Iteration n takes each pair (Q_i, g_i) in turn:

        v = α_i w + (1 - α_i) Q_i(w),    w = P_K[v - λ_n g_i(v)]

    Parameters
    ----------
    operators, subgradients
        The Q_i, and for each a function that returns a subgradient of f_i.
    w0
        The first iterate.
    step, decay
        ``λ_n = step / (1 + n / decay)``; or `step` is a function of n.
    alpha
        One value in [0, 1), or one for each operator.
    radius
        The radius of the ball K; None for no K.
    max_iter, step_tol
        Stop after this many iterations, or at one that moves w by less than `step_tol`.
    callback
        Called with each iterate.
    """
    operators = [operators] if callable(operators) else list(operators)
    subgradients = [subgradients] if callable(subgradients) else list(subgradients)
    alphas = [alpha] * len(operators) if np.ndim(alpha) == 0 else list(np.asarray(alpha))
    if not 0 < len(operators) == len(subgradients) == len(alphas):
        raise ValueError(
            f"each operator needs one subgradient and one alpha, but there are {len(operators)} "
            f"operators, {len(subgradients)} subgradients and {len(alphas)} values of alpha"
        )
    kept = [validation.fraction(value, "alpha", allow_one=False) for value in alphas]
    decay = validation.positive(decay, "decay")
    step_tol = validation.non_negative(step_tol, "step_tol")
    w = validation.start_weights(w0, np.size(w0))

    for n in range(validation.count(max_iter, "max_iter")):
        previous = w
        length = validation.positive(step(n) if callable(step) else step, "step")
        if not callable(step):
            length /= 1 + n / decay
        for operator, subgradient, share in zip(operators, subgradients, kept, strict=True):
            v = share * w + (1 - share) * _apply(operator, w, "an operator")
            w = v - length * _apply(subgradient, v, "a subgradient")
            if radius is not None:
                w = project_ball(w, radius)
        if not np.isfinite(w).all():
            raise ValueError(f"iteration {n} gave NaN or infinity; lower step, or set radius")
        if callback is not None:
            callback(w.copy())
        if step_tol and np.linalg.norm(w - previous) < step_tol:
            break
    return w


def _apply(function: _Map, w: _Vector, role: str) -> _Vector:
    image = np.asarray(function(w.copy()), dtype=float)
    if image.shape != w.shape:
        raise ValueError(f"{role} returned shape {image.shape} for a vector of shape {w.shape}")
    return image
