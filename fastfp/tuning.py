"""`tune`: cross-validate t1 and the diversity, from one pass over the rows."""

import functools
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .common import plotting, validation
from .common.arrays import Floats, read_only
from .common.dask_order import is_dask
from .common.pairing import by_index
from .result import Result
from .solvers import exact
from .solvers.constraints import Limits
from .solvers.points import Points, checked_values
from .solvers.rescue import objective_at
from .statistics.by_folds import Parts, reduce_parts
from .statistics.coding import find_coding, require_one_coding
from .statistics.core import Statistics, join
from .statistics.folds import partition, require_room_for_folds, train_and_test
from .statistics.weighted import WeightedRows

_SHOWN = 5  # The best settings that are printed.
_MOST_TICKS = 12


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """What `tune` found.

    Attributes
    ----------
    t1, diversity
        The setting with the least mean error over the folds; the first, in a tie.
    result
        The solve at that setting on all rows.
    errors
        ``errors[i, j, k]`` is fold k's held-out mean squared error at the i-th value of t1 and
        the j-th of the diversity.
    t1_values, diversity_values
        The values that were tried.
    """

    t1: float
    diversity: float
    result: Result
    errors: Floats
    t1_values: Floats
    diversity_values: Floats

    @property
    def _best(self) -> str:
        return f"t1={self.t1:.4g}, diversity={self.diversity:.4g}"

    def __repr__(self) -> str:
        means, folds = self.errors.mean(axis=2), self.errors.shape[2]
        kept = f"{len(self.result.support)} of {len(self.result.weights)} members"
        lines = [
            f"Best of {means.size} settings by {folds} folds: {self._best}",
            f"On all rows it keeps {kept} ({self.result.status}).",
            f"\n{'t1':>8}{'diversity':>11}{'held-out MSE':>14}{'SD of folds':>13}",
        ]
        for flat in np.argsort(means, axis=None, kind="stable")[:_SHOWN]:
            i, j = np.unravel_index(flat, means.shape)
            setting = f"{self.t1_values[i]:8.4g}{self.diversity_values[j]:11.4g}"
            lines.append(f"{setting}{means[i, j]:14.6g}{self.errors[i, j].std():13.2g}")
        is_largest = self.t1_values.min() < self.t1 == self.t1_values.max()
        if is_largest and self.t1 <= self.result.weights.sum() * (1 + 1e-9):
            lines.append("\nThe best t1 is the largest that was tried; a larger one may do better.")
        return "\n".join(lines)

    def plot(self, ax: Any = None) -> Any:
        """Draw the mean error at each setting, on `ax` or a new figure, and return the axes."""
        if ax is None:
            _, ax = plotting.pyplot().subplots(layout="constrained")
        rows, columns = np.argsort(self.t1_values), np.argsort(self.diversity_values)
        means = self.errors.mean(axis=2)[np.ix_(rows, columns)]
        # The few worst settings would otherwise use up the colours.
        image = ax.imshow(means, origin="lower", aspect="auto", vmax=np.quantile(means, 0.75))
        ax.figure.colorbar(image, ax=ax, label="Held-out mean squared error", extend="max")
        for axis, values in (
            (ax.xaxis, self.diversity_values[columns]),
            (ax.yaxis, self.t1_values[rows]),
        ):
            ticks = range(0, len(values), -(-len(values) // _MOST_TICKS))
            axis.set_ticks(ticks, [f"{values[k]:.3g}" for k in ticks])
        best = (
            np.argmax(self.diversity_values[columns] == self.diversity),
            np.argmax(self.t1_values[rows] == self.t1),
        )
        ax.plot(*best, "*", color="white", markersize=14, markeredgecolor="black")
        ax.set(
            xlabel="diversity",
            ylabel="t1",
            title=f"Best: {self._best}",
        )
        return ax


def _values(values: ArrayLike, name: str) -> Floats:
    array = np.atleast_1d(checked_values(values, name))
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be one value or a list of them, but has shape {array.shape}")
    return read_only(array)


def _mean_squared_errors(test: Statistics, weights: Floats, total_weight: float) -> Floats:
    """Score each vector of `weights` on the held-out rows, whose weights sum to `total_weight`."""
    with np.errstate(over="ignore", invalid="ignore"):
        errors = 2 * objective_at(test, weights) / total_weight
    # Errors that underflow would all tie, and the first setting would win.
    tiny = errors < sys.float_info.min
    if not errors.max() < np.inf or (tiny.any() and test.objective(weights[tiny]).any()):
        raise ValueError("the held-out errors are beyond float64; rescale X, y or sample_weight")
    return errors


def _strata(rows: WeightedRows) -> NDArray[np.uint8] | None:
    """Return what the default folds share out evenly: two classes, and rows without weight."""
    y, weights = rows.y, rows.weights
    high = y == y.max()
    strata = high.view(np.uint8) if np.all(high | (y == y.min())) else None
    if weights is None or weights.all():
        return strata
    return np.where(weights > 0, 0 if strata is None else strata, 2).astype(np.uint8)


def tune(
    X: ArrayLike,
    y: ArrayLike,
    *,
    t1: ArrayLike,
    diversity: ArrayLike = (0,),
    cv: Any = 3,
    sample_weight: ArrayLike | None = None,
    sum_to_t1: bool = False,
) -> Tuning:
    """Cross-validate every pair of t1 and diversity, and solve on all rows at the best.

    One pass gives each fold's statistics, and the rest is arithmetic on those.

    Parameters
    ----------
    X, y, sample_weight, sum_to_t1
        As in `solve`.
    t1, diversity : sequence of float
        The values to try. A diversity is a fraction of the training rows' own range.
    cv : int, array-like of shape (M,) or splitter
        The number of folds, a fold label for each row, or a scikit-learn splitter whose test sets
        do not overlap. A number gives runs of neighbouring rows, within each class if y has two.
    """
    if is_dask(X):
        raise TypeError("tune needs its rows in memory or memory-mapped, not in Dask")
    X, y, sample_weight, cv = by_index({"X": X, "y": y, "sample_weight": sample_weight, "cv": cv})
    rows = WeightedRows(*validation.rows(X, y, sample_weight))
    t1_values, diversity_values = _values(t1, "t1"), _values(diversity, "diversity")
    sum_to_t1 = validation.flag(sum_to_t1, "sum_to_t1")
    if isinstance(cv, int | np.integer) and cv > len(rows.y):
        raise ValueError(f"cv asks for {cv} folds, but X has only {len(rows.y)} rows")
    parts, splits = partition(cv, rows.y, _strata(rows))
    own = Parts.of(parts, rows.weights)
    require_room_for_folds(rows.X.shape[1], len(own.numbers))
    weights = dict(zip(own.numbers, own.weights, strict=True))
    require_one_coding(find_coding(rows.X, rows.y), len(rows.X))
    reduced = zip(own.numbers, reduce_parts(rows, own), strict=True)
    sums = {part: stats for part, stats in reduced if weights[part]}

    by_fold = []
    for train, test, split in train_and_test(sums, splits):
        points = Points(t1_values[:, None], None, diversity_values, sum_to_t1, len(train.gram) - 1)
        found = exact.solve_grid(train, points)
        total_weight = sum(weights[k] for k in split.test)
        by_fold.append(_mean_squared_errors(test, found.weights, total_weight))
    if len(by_fold) < (len(splits) if splits else max(2, len(weights))):
        raise ValueError(
            "every fold needs rows with weight to fit on and to score on, but one has none"
        )
    errors = read_only(np.stack(by_fold, axis=-1))

    i, j = np.unravel_index(errors.mean(axis=2).argmin(), errors.shape[:2])
    best = Limits(float(t1_values[i]), -np.inf, sum_to_t1, float(diversity_values[j]))
    total = functools.reduce(join, sums.values())
    result = exact.solve(total, best)
    return Tuning(best.t1, best.diversity, result, errors, t1_values, diversity_values)
