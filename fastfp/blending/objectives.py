"""A source that has been read, and the three ways to weight its members by a metric.

Squared error needs the statistics alone. A convex loss needs the rows, for Newton's method. Any
other metric needs the blend's predictions, for a local search. Each starts from the one before.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ..common import validation
from ..common.arrays import Floats
from ..result import AccuracyWarning, Result, Status
from ..solvers.losses.capped import least_squares, minimise
from ..solvers.losses.climb import climb, mixed
from ..solvers.losses.convex import LogLoss, Loss, Pinball
from ..solvers.losses.newton import Newton, Solution, member_losses
from ..solvers.rescue import FAR_OFF, PERFECT_FIT
from ..solvers.subset.cap import Cap
from ..statistics import Statistics
from ..statistics.core import join
from ..statistics.folds import Split, train_and_test
from ..statistics.stored import affine
from . import scores
from .metrics import metric_named, require_suited
from .recording import Recording, Transform
from .residuals import reduce_source
from .source import Source
from .weighting import Settings, choose_weights

_PROGRESS_AFTER = 1.0  # Seconds.

Rows = NDArray[np.bool_] | slice
Parts = Sequence[int] | None
Choose = Callable[[Statistics, Split], Floats]  # Gives weights, for a split's training rows.


class Validation(NamedTuple):
    """The number of splits, their pooled score, and the parts that it was taken on."""

    folds: int = 0
    score: float | None = None
    parts: Parts = None


class Objective(ABC):
    """Reads a source once. Scores are means in the metric's units, and lower is better."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self.settings = settings
        self.sums = reduce_source(source, centred=settings.centred)
        self.weight = math.fsum(self.sums.weights.values())

    @abstractmethod
    def best(self, **changes: Any) -> Result:
        """Return the best weights, under the settings with these changes to their cap."""

    @abstractmethod
    def score(self, w: Floats, parts: Parts = None) -> float:
        """Return the score of a weighted mean, on some parts of the rows or on all."""

    @abstractmethod
    def member_scores(self, parts: Parts = None) -> Floats:
        """Return each member's own score, likewise."""

    @abstractmethod
    def validate(self, splits: Sequence[Split] | None, choose: Choose) -> Validation:
        """Score each split's test rows by weights that were chosen without them."""

    @abstractmethod
    def blend_on(self, train: Statistics, split: Split) -> Floats:
        """Return the best weights for a split's training rows."""

    def best_member_on(self, sound: NDArray[np.bool_], train: Statistics, split: Split) -> Floats:
        """Return the weights of the best of the `sound` members on those rows."""
        scores = np.where(sound, self._scores_on(train, split), np.inf)
        return (np.arange(len(sound)) == scores.argmin()) * 1.0

    def _scores_on(self, train: Statistics, split: Split) -> Floats:
        return self.member_scores(split.train)

    def fitted(self, result: Result) -> float:
        """Return the score of a result from `best`."""
        return result.objective

    def in_units(self, gap: float) -> float:
        """Convert a gap of a result from `best` to the metric's units."""
        return gap


class SquaredError(Objective):
    """Arithmetic on the statistics."""

    def best(self, **changes: Any) -> Result:
        return self._choose(self.sums.total, self.weight, self.settings._replace(**changes))

    def _choose(self, errors: Statistics, weight: float, settings: Settings) -> Result:
        rows = weight / self.sums.row_weight if settings.shrinkage == "auto" else weight
        return choose_weights(errors, settings, rows)

    def blend_on(self, train: Statistics, split: Split, **changes: Any) -> Floats:
        weight = math.fsum(self.sums.weights.get(part, 0.0) for part in split.train)
        return self._choose(train, weight, self.settings._replace(**changes)).weights

    def _scores_on(self, train: Statistics, split: Split) -> Floats:
        return train.gram.diagonal()[:-1]

    def _on(self, parts: Parts) -> tuple[Statistics, float]:
        if parts is None or len(parts) == len(self.sums.parts):
            return self.sums.total, self.weight
        errors = reduce(join, (self.sums.parts[part] for part in parts))
        return errors, math.fsum(self.sums.weights[part] for part in parts)

    def score(self, w: Floats, parts: Parts = None) -> float:
        errors, weight = self._on(parts)
        return _sum_of_squares(errors, w) / weight

    def member_scores(self, parts: Parts = None) -> Floats:
        errors, weight = self._on(parts)
        return errors.unscaled_array(errors.gram.diagonal()[:-1]) / weight

    def validate(self, splits: Sequence[Split] | None, choose: Choose) -> Validation:
        folds, error, tested = 0, 0.0, list[int]()
        for train, test, split in train_and_test(self.sums.parts, splits):
            folds += 1
            error += _sum_of_squares(test, choose(train, split))
            tested += split.test
        weight = math.fsum(self.sums.weights[part] for part in tested)
        return Validation(folds, error / weight, tested) if folds else Validation()

    def fitted(self, result: Result) -> float:
        return self.score(result.weights)

    def in_units(self, gap: float) -> float:
        return max(2 * gap / self.weight, 0.0)  # The solver's objective is half a sum.


def _sum_of_squares(errors: Statistics, w: Floats) -> float:
    return errors.unscaled(max(float(w @ errors.gram[:-1, :-1] @ w), 0.0))


class _OnRows(Objective):
    """Keeps the rows: as `loss` needs them, and as `more` transforms them."""

    def __init__(self, source: Source, settings: Settings, loss: Loss, *more: Transform) -> None:
        def design(predictions: Floats, targets: Floats) -> Floats:
            return affine(predictions, *loss.coefficients(targets), loss.floor)

        super().__init__(recording := Recording(source, [design, *more]), settings)
        self.sums.require_finite()
        if not math.isfinite(self.weight):
            raise ValueError("the sum of the sample weights is too large for float64; rescale them")
        self._loss, self._matrices, self._quiet = loss, recording.matrices, source.quiet
        self._targets, self._weights, self._parts = recording.rows()

    @abstractmethod
    def _weigh(self, errors: Statistics, rows: Rows, cap: Cap | None) -> Result:
        """Return the best weights for these rows, whose statistics are `errors`."""

    @abstractmethod
    def _score(self, blended: Floats, rows: Rows) -> float:
        """Score some rows of a blend of the last matrix."""

    def _blend(self, w: Floats) -> Floats:
        return self._matrices[-1].blend(w)

    def best(self, **changes: Any) -> Result:
        with self._progress("fitting"):
            cap = self.settings._replace(**changes).cap(len(self.sums.member_errors))
            return self._weigh(self.sums.total, slice(None), cap)

    def blend_on(self, train: Statistics, split: Split) -> Floats:
        return self._weigh(
            train, self._rows(split.train), self.settings.cap(len(train.gram) - 1)
        ).weights

    def _rows(self, parts: Parts) -> Rows:
        if parts is None or self._parts is None or len(parts) == len(self.sums.parts):
            return slice(None)
        return np.isin(self._parts, parts)

    def score(self, w: Floats, parts: Parts = None) -> float:
        return self._score(self._blend(w), self._rows(parts))

    def validate(self, splits: Sequence[Split] | None, choose: Choose) -> Validation:
        """Score all held-out predictions together, since a small fold may lack a class."""
        folds, tested, pooled = 0, list[int](), None
        for train, _, split in train_and_test(self.sums.parts, splits):
            with self._progress(f"fold {(folds := folds + 1)}"):
                w = choose(train, split)
            blended, test = self._blend(w), self._rows(split.test)
            pooled = blended if pooled is None else pooled
            pooled[test] = blended[test]
            tested += split.test
        if pooled is None:
            return Validation()
        return Validation(folds, self._score(pooled, self._rows(tested)), tested)

    def _shares(self, rows: Rows) -> Floats:
        """Return each row's share of the weight of `rows`."""
        shares = np.zeros(len(self._targets))
        shares[rows] = 1.0 if self._weights is None else self._weights[rows]
        return shares / shares.sum()

    def _minimise(
        self, errors: Statistics, rows: Rows, cap: Cap | None
    ) -> tuple[Floats, Solution, float | None]:
        """Return the weights for squared error, the solution for the loss, and its subset gap."""
        start = least_squares(errors, cap)
        newton = Newton(self._loss, self._matrices[0], self._shares(rows))
        return start, *minimise(newton, start, cap)

    @contextmanager
    def _progress(self, what: str) -> Iterator[None]:
        if self._quiet:
            yield
            return
        options = {"unit": " passes", "leave": False, "delay": _PROGRESS_AFTER}
        with tqdm(desc=what, disable=self._quiet, **options) as bar:
            for matrix in self._matrices:
                matrix.on_pass = bar.update
            yield


def _result(
    errors: Statistics, w: Floats, loss: float, gap: float, status: Status, subset_gap: float | None
) -> Result:
    w.setflags(write=False)
    own = errors.unscaled(float(errors.gram.diagonal()[:-1] @ w))
    diversity, violation = own - _sum_of_squares(errors, w), abs(math.fsum(w) - 1)
    return Result(w, loss, diversity, gap, violation, 0.0, status, subset_gap=subset_gap)


class ConvexLoss(_OnRows):
    """Newton's method, with a certificate."""

    def _weigh(self, errors: Statistics, rows: Rows, cap: Cap | None) -> Result:
        _, found, subset_gap = self._minimise(errors, rows, cap)
        gap = max(found.loss - found.bound, 0.0)
        if not found.optimal:
            if gap > FAR_OFF * max(found.loss, PERFECT_FIT * float(self.member_scores().min())):
                raise ValueError(
                    f"the weights may be far from the optimum: the loss is {found.loss:.3g} and "
                    f"the gap {gap:.3g}; rescale the predictions, or use squared error"
                )
            validation.warn(
                f"the weights could not be proved optimal: the gap is {gap:.1e}", AccuracyWarning
            )
        status = Status.OPTIMAL if found.optimal else Status.INACCURATE
        return _result(errors, found.w, found.loss, gap, status, subset_gap)

    def _score(self, blended: Floats, rows: Rows) -> float:
        return self._loss.mean(blended, self._shares(rows))

    def member_scores(self, parts: Parts = None) -> Floats:
        return member_losses(self._loss, self._matrices[0], self._shares(self._rows(parts)))


class LocalSearch(_OnRows):
    """ROC AUC or a callable, from the blends for squared error and for one convex loss."""

    def __init__(self, source: Source, settings: Settings) -> None:
        loss = LogLoss() if source.task.classes else Pinball(1.0, 1.0)
        super().__init__(source, settings, loss, lambda block, _: np.ascontiguousarray(block))
        self._labels = source.labels
        if callable(settings.metric):
            scores.require_arguments(settings.metric, weighted=self._weights is not None)
            self._require_lower_is_better()

    def validate(self, splits: Sequence[Split] | None, choose: Choose) -> Validation:
        """Give no score if the metric is undefined on a fold, as when that lacks a class."""
        try:
            return super().validate(splits, choose)
        except ValueError as error:
            validation.warn(f"there is no cross-validated score, since on a fold: {error}")
            return Validation(len(splits or self.sums.parts))

    def _blend(self, w: Floats) -> Floats:
        return mixed(self._matrices[-1], w)

    def _scorer(self, rows: Rows) -> scores.Score:
        targets, weights = self._targets[rows], self._weights
        weights = None if weights is None else weights[rows]
        if callable(metric := self.settings.metric):
            return scores.users_loss(metric, targets, weights, self._labels)
        return scores.one_minus_auc(targets, weights)

    def _require_lower_is_better(self) -> None:
        predictions, loss = self._matrices[-1], self._scorer(slice(None))
        mean = predictions.blend(np.full(predictions.n, 1 / predictions.n))
        # A sound loss may prefer the mean to the truth, as a lopsided one can, but not noise.
        near = loss(0.9 * self._targets + 0.1 * mean)
        shuffled = loss(np.random.default_rng(0).permutation(mean))
        worse = [mean]
        if mean.ndim == 1:  # One that counts the rows on each side is worse on one side at least.
            worse += [0.1 * mean + 0.9 * end for end in (self._targets.min(), self._targets.max())]
        if near > shuffled and all(near >= loss(each) for each in worse):
            raise ValueError(
                "the metric is minimised, but it rises as the predictions come nearer the truth; "
                "if higher is better, pass lambda y, p: -metric(y, p)"
            )

    def _weigh(self, errors: Statistics, rows: Rows, cap: Cap | None) -> Result:
        scorer = self._scorer(rows)
        squared, convex, _ = self._minimise(errors, rows, cap)
        starts = [squared, convex.w]
        w, loss = climb(lambda blended: scorer(blended[rows]), self._matrices[-1], starts, cap)
        if loss == math.inf:
            raise ValueError("the metric returned infinity for every blend that was tried")
        return _result(errors, w, loss, math.nan, Status.HEURISTIC, None)

    def _score(self, blended: Floats, rows: Rows) -> float:
        return self._scorer(rows)(blended[rows])

    def member_scores(self, parts: Parts = None) -> Floats:
        predictions, loss = self._matrices[-1], self._scorer(rows := self._rows(parts))
        return np.array([loss(predictions.member(j)[rows]) for j in range(predictions.n)])


def read_source(source: Source, settings: Settings) -> Objective:
    """Read `source` once, and keep what the metric of the checked `settings` needs."""
    require_suited(settings.metric_name, source.task)
    if settings.negative and source.task.classes:
        raise ValueError("negative is for regression, since it could give negative probabilities")
    metric = metric_named(settings.metric_name)
    if metric.squared:
        return SquaredError(source, settings)
    if metric.loss is not None:
        return ConvexLoss(source, settings, metric.loss(settings.quantile))
    return LocalSearch(source, settings)
