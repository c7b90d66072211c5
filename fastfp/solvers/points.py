"""`Points`: the constraints of many solves, and their answers on the way to a `Grid`."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..common import validation
from ..common.arrays import Floats, read_only
from ..kernels.exact import grid as kernels
from ..result import AccuracyWarning, Grid, Result, Status
from .constraints import Constraints

MOST_POINTS = 10_000_000
_MOST_WEIGHTS = 1 << 29  # Of all points together: 4 GB.
_FIGURES = {
    "objective": kernels.OBJECTIVE,
    "diversity": kernels.DIVERSITY,
    "gap": kernels.GAP,
    "violation": kernels.VIOLATION,
    "multiplier": kernels.MULTIPLIER,
    "n_exact_steps": kernels.STEPS,
}
# By verdict: the kernels' three, and then those that only `record` gives.
_STATUSES = (
    *(Status.INACCURATE, Status.OPTIMAL, Status.INFEASIBLE),
    *(Status.MAX_ITER, Status.UNRESOLVED, Status.INACCURATE),
)
_NO_WEIGHTS = [_STATUSES.index(status) for status in (Status.INFEASIBLE, Status.UNRESOLVED)]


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
    t1, second, relative
        For each point, t1 and its t2 or, if `relative`, its fraction of diversity.
    weights, figures, t2
        To be filled, in the caller's units. A row of zeros stands for an uncertified point.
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
        self.relative, self.sum_to_t1 = t2 is None, validation.flag(sum_to_t1, "sum_to_t1")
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
        self.t1, self.second = (np.broadcast_to(a, self.shape).flatten() for a in (first, second))
        self.t2 = np.full(count, -math.inf) if self.relative else self.second
        self.weights, self.figures = np.zeros((count, n)), np.zeros((count, kernels.FIGURES))

    @property
    def are_free(self) -> bool:
        """Whether no point has a constraint on its diversity."""
        return self.relative and not self.second.any()

    def constraints(self, point: int) -> Constraints:
        """Return one point's constraints."""
        t1, second = float(self.t1[point]), float(self.second[point])
        if self.relative:
            return Constraints(t1, None, self.sum_to_t1, second)
        return Constraints(t1, second, self.sum_to_t1)

    def record(self, point: int, result: Result | Status) -> None:
        """Keep a point's result, or the reason why it has none."""
        row = self.figures[point]
        # Never the verdict 0, which would have the point solved again.
        row[kernels.VERDICT] = _STATUSES.index(getattr(result, "status", result), 1)
        if isinstance(result, Result):
            self.weights[point] = result.weights
            row[list(_FIGURES.values())] = [getattr(result, field) for field in _FIGURES]

    def finish(self) -> Grid:
        """Return the answers, and warn of any that is not certified."""
        fields = {name: self.figures[:, column] for name, column in _FIGURES.items()}
        steps = fields.pop("n_exact_steps").astype(np.int64)
        with np.errstate(invalid="ignore"):
            fields["violation"] = np.fmax(fields["violation"], self.t2 - fields["diversity"])
        verdicts = self.figures[:, kernels.VERDICT].astype(np.intp)
        infeasible = verdicts == kernels.INFEASIBLE
        if (empty := np.isin(verdicts, _NO_WEIGHTS)).any():
            for array in (self.weights, *fields.values()):
                array[empty] = np.nan
        if missed := np.count_nonzero((verdicts != kernels.OPTIMAL) & ~infeasible):
            message = f"{missed} of the {len(verdicts)} points are not certified optimal"
            if unresolved := np.count_nonzero(empty & ~infeasible):
                message += f", and {unresolved} of them have NaN for weights"
            validation.warn(f"{message}; solve one alone to learn why.", AccuracyWarning)
        status = np.array(_STATUSES)[verdicts]
        rest = {"weights": self.weights, "status": status, "t1": self.t1, "t2": self.t2}
        found = {**fields, **rest, "n_exact_steps": steps}
        return Grid(**{k: read_only(a.reshape(self.shape + a.shape[1:])) for k, a in found.items()})
