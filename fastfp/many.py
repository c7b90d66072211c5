"""Many problems in one call, and the bootstrap, which is many problems on one X."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .common import plotting, validation
from .common.arrays import Floats, read_only, spans
from .result import Grid, InfeasibleError, Result
from .solvers import routes
from .solvers.constraints import check_limits
from .solvers.many import driver
from .solvers.many.batch import Batch
from .solvers.points import Points, require_few
from .statistics.weighted import WeightedRows

_COUNTS_AT_ONCE = 1 << 26  # Bytes.
_SHOWN, _DRAWN = 15, 50  # Members.


def solve_many(
    X: ArrayLike,
    y: ArrayLike,
    t1: ArrayLike,
    t2: ArrayLike | None = None,
    *,
    diversity: ArrayLike | None = None,
    sum_to_t1: bool = False,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int | None = None,
    step: int = 1,
) -> Grid:
    """Solve and certify many problems, each as `solve` would, on all cores.

    Parameters
    ----------
    X : array-like of shape (..., M, N)
    y, sample_weight : array-like of shape (..., M)
        The leading axes broadcast, as in `numpy.linalg`, and make the batch. So one X may have
        many targets, or many sample weights.
    t1, t2, diversity : float or array-like
        As in `solve`, and broadcast against the batch.
    sum_to_t1 : bool
        As in `solve`.
    groups : array-like of shape (M,), optional
        A label for each row. The batch gains a last axis, with a problem for each distinct label,
        in sorted order.
    window, step : int, optional
        The batch gains a last axis, with a problem for each run of `window` rows. The runs start
        at the rows 0, `step`, 2 `step`, ...

    Returns
    -------
    Grid
        Of the batch's shape. An infeasible problem has the status "infeasible" and NaN figures.
        One that `solve` would refuse for its rounding error has "unresolved", with a warning.
    """
    batch = Batch(X, y, sample_weight, groups, window, step)
    points = Points(t1, t2, diversity, sum_to_t1, batch.n, batch.shape)
    batch.check_rows()
    return driver.solve(batch, points)


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """What `bootstrap` found.

    Attributes
    ----------
    weights
        A row for each resample, and a column for each member. A row is NaN if its resample could
        not reach t2, and the other figures leave it out.
    result
        The solve on the rows as they were given.
    """

    weights: Floats
    result: Result

    @property
    def _feasible(self) -> Floats:
        return self.weights[~np.isnan(self.weights[:, 0])]

    @property
    def frequency(self) -> Floats:
        """The share of the resamples that keep each member."""
        return (self._feasible > 0).mean(axis=0)

    def interval(self, level: float = 0.95) -> Floats:
        """Return the percentile interval of each weight: a row of lower ends, and one of upper."""
        tail = (1 - validation.fraction(level, "level")) / 2
        return np.quantile(self._feasible, [tail, 1 - tail], axis=0)

    def _leading(self, count: int) -> list[int]:
        """Return the members that ever have weight, the heaviest first."""
        w, frequency = self.result.weights, self.frequency
        order = np.lexsort((-frequency, -w))
        return order[(w + frequency)[order] > 0][:count].tolist()

    def __repr__(self) -> str:
        (low, high), w, frequency = self.interval(), self.result.weights, self.frequency
        missed = len(self.weights) - len(self._feasible)
        lines = [
            f"Bootstrap of {len(self.weights)} resamples"
            + f" ({missed} infeasible)" * (missed > 0),
            f"Of {np.count_nonzero(w)} kept members, {np.count_nonzero(low * w)} have a 95% "
            "interval above zero.",
            f"\n{'member':>6}{'weight':>11}{'2.5%':>11}{'97.5%':>11}{'kept in':>9}",
        ]
        members = self._leading(len(w))
        for j in members[:_SHOWN]:
            lines.append(f"{j:6}{w[j]:11.3g}{low[j]:11.3g}{high[j]:11.3g}{frequency[j]:9.0%}")
        if more := len(members[_SHOWN:]):
            lines.append(f"and {more} more that some resample keeps")
        return "\n".join(lines)

    def plot(self, ax: Any = None) -> Any:
        """Draw the heaviest weights and their 95% intervals, and return the axes."""
        members = self._leading(min(_DRAWN, len(self.result.support) + 5))
        if ax is None:
            size = 6.4, 1.6 + 0.2 * len(members)
            _, ax = plotting.pyplot().subplots(figsize=size, layout="constrained")
        (low, high), places = self.interval()[:, members], np.arange(len(members))
        for shown, colour, label in (low > 0, "C0", "above 0"), (low <= 0, "0.6", "reaches 0"):
            ax.hlines(places[shown], low[shown], high[shown], colour, label=f"95% interval {label}")
        ax.plot(self.result.weights[members], places, "ko", markersize=4, label="On all rows")
        frequency = self.frequency
        ax.set_yticks(places, [f"{j} ({frequency[j]:.0%})" for j in members])
        ax.set(xlabel="Weight", ylabel="Member (share of resamples that keep it)")
        ax.set_ylim(len(members), -1)
        ax.legend(loc="lower right")
        return ax


def bootstrap(
    X: ArrayLike,
    y: ArrayLike,
    t1: float,
    t2: float | None = None,
    *,
    diversity: float | None = None,
    sum_to_t1: bool = False,
    n_resamples: int = 200,
    random_state: Any = None,
) -> Bootstrap:
    """Solve on resamples of the rows, to show how sure the members and their weights are.

    Parameters
    ----------
    X, y, t1, t2, diversity, sum_to_t1
        As in `solve`. The rows should be independent of each other.
    n_resamples : int
        Each draws as many rows as there are, with replacement.
    random_state : int, Generator or RandomState, optional
        For repeatable draws.
    """
    rows = WeightedRows(*validation.rows(X, y, None))
    constraints, (m, n) = check_limits(t1, t2, sum_to_t1, diversity), rows.X.shape
    require_few(count := validation.count(n_resamples, "n_resamples"), n)
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    generator, weights = np.random.default_rng(random_state), np.empty((count, n))
    result = routes.solve(rows, constraints, {})
    for span in spans(count, _COUNTS_AT_ONCE // m + 1):
        counts = np.empty((len(weights[span]), m), np.uint8)  # 256 draws of one row never happen.
        for own in counts:
            own[:] = np.bincount(generator.integers(m, size=m), minlength=m)
        options = {"diversity": diversity, "sample_weight": counts}
        found = solve_many(rows.X, rows.y, t1, t2, sum_to_t1=sum_to_t1, **options)  # type: ignore[arg-type]
        weights[span] = found.weights
    if not np.isfinite(weights).any():
        raise InfeasibleError(f"no resample reaches t2={t2}; lower it, or give diversity", np.nan)
    return Bootstrap(read_only(weights), result)
