"""What the solvers return and raise."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .common.plotting import pyplot


class Status(StrEnum):
    """How a solve ended. Members compare equal to their strings."""

    OPTIMAL = "optimal"
    INACCURATE = "inaccurate"
    STALLED = "stalled"
    MAX_ITER = "max_iter"
    STOPPED = "stopped"  # By a callback.
    INFEASIBLE = "infeasible"  # In a grid only; a single solve raises `InfeasibleError`.
    UNRESOLVED = "unresolved"  # In `solve_many` only; a single solve raises `ValueError`.
    HEURISTIC = "heuristic"  # A local search on a metric that is not convex.


class AccuracyWarning(RuntimeWarning):
    """The exact method could not certify its answer."""


class InfeasibleError(ValueError):
    """No weights within `t1` reach the diversity `t2`.

    Attributes
    ----------
    max_diversity : float
        The greatest t2 that can be met; under a cap, by the subsets that were tried.
    """

    def __init__(self, message: str, max_diversity: float) -> None:
        super().__init__(message)
        self.max_diversity = max_diversity

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.max_diversity)


@dataclass(frozen=True, eq=False)
class History:
    """One entry for each iteration (or pass), measured at the iterate that it produced.

    Attributes
    ----------
    objective, violation, gap, diversity
        As in `Result`.
    residual
        ``‖w - Q(w)‖``, for the averaged operator Q of eq. (2.7).
    step
        λ_n, the step that the iteration took.
    """

    objective: NDArray[np.float64]
    violation: NDArray[np.float64]
    residual: NDArray[np.float64]
    # These are None in a pickle from before 0.3.0.
    step: NDArray[np.float64] = None  # type: ignore[assignment]
    gap: NDArray[np.float64] = None  # type: ignore[assignment]
    diversity: NDArray[np.float64] = None  # type: ignore[assignment]

    def plot(self, *fields: str, ax: Any = None, label: str | None = None) -> Any:
        """Draw the size of some fields against the iterations, and return the matplotlib Axes.

        The default is the gap, the violation and the residual. To compare runs, draw each on the
        same `ax`, with its `label`.
        """
        held = [name for name, values in vars(self).items() if values is not None]
        fields = fields or tuple(name for name in ("gap", "violation", "residual") if name in held)
        if unknown := [name for name in fields if name not in held]:
            raise ValueError(f"this history has no {unknown[0]!r}, only {', '.join(held)}")
        ax = pyplot().subplots(layout="constrained")[1] if ax is None else ax
        for name in fields:
            sizes = np.abs(getattr(self, name))
            own = name if label is None else label if len(fields) == 1 else f"{label}: {name}"
            ax.plot(np.arange(1, len(sizes) + 1), np.where(sizes > 0, sizes, np.nan), label=own)
        ylabel = f"|{fields[0]}|" if len(fields) == 1 else "absolute value"
        ax.set(xscale="log", yscale="log", xlabel="iteration", ylabel=ylabel)
        ax.legend()
        return ax


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Weights, and their certificate. All figures are taken at `weights`.

    From an estimator with a `metric` that is no squared error, the objective and the gaps are in
    that metric's units, and the gap of a "heuristic" result is NaN.

    Attributes
    ----------
    weights
        One a member, read-only. A pruned member's is exactly 0.
    objective
        ``½ ‖Xw - y‖²``.
    diversity
        ``dᵀw - wᵀGw``.
    gap
        `objective` minus a lower bound on the optimum. An infeasible iterate can make it negative.
    violation
        The largest amount by which a constraint is missed, in that constraint's units.
    multiplier
        The diversity constraint's Lagrange multiplier β, at which the bound was taken.
    status
        "optimal" only if the constraints hold and the gap is within 1e-9 of max(f(0), f(w)).
    raw_weights
        The last iterate of the paper's algorithm; None if none ran.
    n_iter
        Iterations of the paper's algorithm; passes, for `solve_incremental`.
    n_exact_steps
        Steps of the exact method.
    history
        A record of each iteration, if it was asked for.
    subset_gap
        Under a cap, how much better another choice of members could be: 0 once the choice is
        proved the best. None without a cap.
    step, decay
        Those that the paper's algorithm took, whether given or by default. `decay` is None if
        `step` is an array or a function, or if only a sample of the rows was visited.
    capped
        For `solve_incremental`, the share of the rows' steps that were cut to fit their row
        exactly. Where it is 1, a longer `step` changes nothing.
    """

    weights: NDArray[np.float64]
    objective: float
    diversity: float
    gap: float
    violation: float
    multiplier: float
    status: Status
    raw_weights: NDArray[np.float64] | None = None
    n_iter: int = 0
    n_exact_steps: int = 0
    history: History | None = None
    subset_gap: float | None = None
    step: Any = None
    decay: float | None = None
    capped: float | None = None
    # The default step and its power of two, by which `resume` knows the algorithm and the problem.
    _origin: tuple[float, int] = (0.0, 0)

    @property
    def success(self) -> bool:
        """Whether the status is "optimal"."""
        return self.status == Status.OPTIMAL

    @property
    def support(self) -> NDArray[np.intp]:
        """The indices of the members whose weight is not zero, in rising order."""
        return np.flatnonzero(self.weights)

    def __repr__(self) -> str:
        subset = "" if self.subset_gap is None else f", subset_gap={self.subset_gap:.3g}"
        return (
            f"Result(status='{self.status}', members={len(self.support)}/{len(self.weights)}, "
            f"objective={self.objective:.8g}, diversity={self.diversity:.8g}, gap={self.gap:.1e}, "
            f"violation={self.violation:.1e}, n_iter={self.n_iter}, "
            f"n_exact_steps={self.n_exact_steps}{subset})"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """`Result`'s figures for each point of a grid, as read-only arrays of the grid's shape.

    `weights` has one more axis, the members. An infeasible point has the status "infeasible" and
    NaN figures. An "unresolved" one, from `solve_many`, has NaN figures too. `t1` and `t2` are the
    constraints; t2 is minus infinity where there was none.
    """

    weights: NDArray[np.float64]
    objective: NDArray[np.float64]
    diversity: NDArray[np.float64]
    gap: NDArray[np.float64]
    violation: NDArray[np.float64]
    multiplier: NDArray[np.float64]
    status: NDArray[np.str_]
    n_exact_steps: NDArray[np.int64]
    t1: NDArray[np.float64]
    t2: NDArray[np.float64]

    def __repr__(self) -> str:
        counts = (
            f", {n} {status}" for status, n in zip(*np.unique_counts(self.status), strict=True)
        )
        return f"Grid(shape={self.status.shape}, {self.weights.shape[-1]} members{''.join(counts)})"
