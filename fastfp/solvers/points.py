"""`Points`: the constraints of many solves, and their answers on the way to a `Grid`."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..common import validation
from ..common.arrays import Floats, Indices, read_only
from ..kernels.exact import certificate
from ..kernels.exact.certificate import FRACTION, INFEASIBLE, OPTIMAL, T1, T2, UNRESOLVED, VERDICT
from ..result import AccuracyWarning, Grid, InfeasibleError, Result
from .constraints import Limits
from .driver import STATUSES, table

MOST_POINTS = 10_000_000
_MOST_WEIGHTS = 1 << 29  # Of all points together: 4 GB.
_FIGURES = {
    "objective": certificate.OBJECTIVE,
    "diversity": certificate.DIVERSITY,
    "gap": certificate.GAP,
    "violation": certificate.VIOLATION,
    "multiplier": certificate.MULTIPLIER,
    "n_exact_steps": certificate.STEPS,
}
_NAMES = np.array([STATUSES.get(verdict, "") for verdict in range(UNRESOLVED + 1)])
_VERDICTS = {status: verdict for verdict, status in STATUSES.items()}


def checked_values(values: ArrayLike, name: str) -> Floats:
    """Return values of t1, t2 or diversity as floats, naming the first that is not allowed."""
    if values is None:  # NumPy would turn it into NaN.
        raise TypeError(f"{name} must hold real numbers, not None")
    array = validation.real_array(values, name).astype(np.float64)
    check = {"t1": validation.positive, "t2": validation.finite, "diversity": validation.fraction}
    for extreme in (array.min(), array.max()) if array.size else ():
        check[name](extreme, name)
    return array


def require_few(count: int, n: int) -> None:
    """Refuse more solves of n members than a result should hold."""
    if count > (most := min(MOST_POINTS, _MOST_WEIGHTS // n)):
        raise ValueError(f"that makes {count} points to solve; for {n} members the most is {most}")


class Points:
    """The caller's constraints, checked, broadcast against a `batch` of problems, and flattened.

    Attributes
    ----------
    weights, figures
        A row for each point, to be filled in the caller's units.
    """

    def __init__(
        self,
        t1: ArrayLike,
        t2: ArrayLike | None,
        diversity: ArrayLike | None,
        sum_to_t1: bool,
        n: int,
        batch: tuple[int, ...] = (),
    ) -> None:
        if t2 is not None and diversity is not None:
            raise ValueError("give t2 or diversity, not both")
        self.sum_to_t1 = validation.flag(sum_to_t1, "sum_to_t1")
        name, values = ("diversity", diversity) if t2 is None else ("t2", t2)
        first, second = (
            checked_values(t1, "t1"),
            checked_values(0 if values is None else values, name),
        )
        try:
            self.shape = np.broadcast_shapes(first.shape, second.shape, batch)
        except ValueError:
            against = f" against the batch of shape {batch}" * bool(batch)
            raise ValueError(
                f"t1 has shape {first.shape} and {name} has {second.shape}, which do not "
                f"broadcast{against}; for every pair, pass t1 as a column: t1[:, None]"
            ) from None
        require_few(count := math.prod(self.shape), n)
        first, second = (np.broadcast_to(a, self.shape).ravel() for a in (first, second))
        self.figures = (
            table(count, first, fraction=second) if t2 is None else table(count, first, second)
        )
        self.weights, self.are_free = np.zeros((count, n)), t2 is None and not second.any()

    def sorted(self, points: Indices) -> Indices:
        """Return points in the order for the driver, along the last axis."""
        keys = [self.figures[points, column] for column in (FRACTION, T2, T1)]
        return np.take_along_axis(points, np.lexsort(keys), -1)

    def limits(self, point: int) -> Limits:
        """Return one point's constraints."""
        t1, t2, fraction = self.figures[point, [T1, T2, FRACTION]].tolist()
        return Limits(t1, t2, self.sum_to_t1, fraction)

    def record(self, point: int, solve: Callable[[Limits], Result]) -> None:
        """Keep what `solve` makes of a point's limits."""
        row = self.figures[point]
        try:
            result = solve(self.limits(point))
        except InfeasibleError:
            row[VERDICT] = INFEASIBLE
            return
        self.weights[point], row[VERDICT] = result.weights, _VERDICTS[result.status]
        row[list(_FIGURES.values())] = [getattr(result, field) for field in _FIGURES]
        if row[FRACTION]:  # A fraction above 0 always binds.
            row[T2] = result.diversity

    def finish(self) -> Grid:
        """Return the answers, and warn of any that is not certified."""
        fields = {name: self.figures[:, column] for name, column in _FIGURES.items()}
        steps = fields.pop("n_exact_steps").astype(np.int64)
        t1, t2 = self.figures[:, T1], self.figures[:, T2]
        verdicts = self.figures[:, VERDICT].astype(np.uint8)
        with np.errstate(invalid="ignore"):
            np.fmax(fields["violation"], t2 - fields["diversity"], out=fields["violation"])
        infeasible, unresolved = verdicts == INFEASIBLE, verdicts == UNRESOLVED
        if (empty := infeasible | unresolved).any():
            for array in (self.weights, *fields.values()):
                array[empty] = np.nan
        if missed := np.count_nonzero((verdicts != OPTIMAL) & ~infeasible):
            message = f"{missed} of the {len(verdicts)} points are not certified optimal"
            if unresolved.any():
                message += f", and {np.count_nonzero(unresolved)} of them have NaN for weights"
            validation.warn(f"{message}; solve one alone to learn why.", AccuracyWarning)
        status = _NAMES.take(verdicts)
        found = {**fields, "weights": self.weights, "status": status, "t1": t1, "t2": t2}
        found["n_exact_steps"] = steps
        return Grid(**{k: read_only(a.reshape(self.shape + a.shape[1:])) for k, a in found.items()})
