"""A source that has been read, and the three ways to weight its members by a metric.

Squared error needs the statistics alone. A convex loss needs the rows, for Newton's method. Any
other metric needs the blend's predictions, for a local search. Each starts from the one before.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ..common import validation
from ..common.arrays import Flags, Floats
from ..result import AccuracyWarning, Result, Status
from ..solvers.losses.capped import least_squares, minimise
from ..solvers.losses.climb import climb, mixed
from ..solvers.losses.convex import LogLoss, Loss, Pinball
from ..solvers.losses.newton import Newton, Solution, member_losses
from ..solvers.rescue import FAR_OFF, PERFECT_FIT
from ..solvers.subset.cap import Cap
from ..statistics import Statistics
from ..statistics.stored import affine
from . import safeguards, scores
from .recording import Recording, Transform
from .residuals import Sums, reduce_source
from .settings import Settings
from .source import Source
from .weigh import weigh

_PROGRESS_AFTER = 1.0  # Seconds.
_WILD = 1e10  # Times the typical squared error. Rounding would decide such a member's weight.

Rows = NDArray[np.bool_] | slice
Parts = Sequence[int] | None  # None is all.


class Train(NamedTuple):
    """The statistics of the rows to fit on, and their parts."""

    errors: Statistics
    parts: Parts


class Weights(NamedTuple):
    """The solver's result. With groups that holds the shared weights, and each has a row too."""

    result: Result
    by_group: Floats | None = None
    warning: str | None = None  # For the user, unless the weights are refused.

    @property
    def own(self) -> Floats:
        """The groups' weights, or else the only ones."""
        return self.result.weights if self.by_group is None else self.by_group

    @property
    def used(self) -> Flags:
        """Whether each member has weight anywhere."""
        return (self.result.weights != 0) | np.atleast_2d(self.own).any(axis=0)

    def of_rows(self, groups: NDArray[np.intp]) -> Floats:
        """Return the weights of rows that are in these groups, or one row for them all."""
        return self.result.weights[None] if self.by_group is None else self.by_group[groups]


class Objective(ABC):
    """What is kept of a source. Scores are means in the metric's units, and lower is better.

    Attributes
    ----------
    barred
        The members that are too wild to have weight.
    doubts, sound
        What speaks against the others, and which members are clear of it all.
    """

    def __init__(self, source: Source, settings: Settings, sums: Sums) -> None:
        self.source, self.settings, self.sums = source, settings, sums
        self.barred: Any = np.zeros(source.n_members, bool)
        if not source.task.classes and not source.groups:
            present = (
                ~self.barred
                if (cap := settings.cap(source.n_members)) is None
                else cap.may_join([])
            )
            self.barred = safeguards.are_wild(sums.total.gram.diagonal()[:-1], present, _WILD)
        self.doubts = safeguards.of_members(source, sums, settings)
        self.sound = ~self.barred
        self.sound[[doubt.member for doubt in self.doubts]] = False

    def weigh(self, settings: Settings, train: Train | None = None) -> Weights:
        """Return the best weights on some of the rows, by default all."""
        return self._weigh(settings, *train or (self.sums.total, None))

    @abstractmethod
    def _weigh(self, settings: Settings, errors: Statistics, parts: Parts) -> Weights: ...

    @abstractmethod
    def score(self, w: Floats, parts: Parts) -> float:
        """Return the score of a weighted mean."""

    @abstractmethod
    def member_scores(self, parts: Parts) -> Floats:
        """Return each member's own score."""

    def remarks(self, w: Floats, parts: Parts) -> dict[str, float]:
        """Return any further figures for the report."""
        return {}

    def in_units(self, gap: float) -> float:
        """Convert a gap of a result from `weigh` to the metric's units."""
        return gap


class SquaredError(Objective):
    """Arithmetic on the statistics."""

    def __init__(self, source: Source, settings: Settings, *, centred: bool = False) -> None:
        super().__init__(source, settings, reduce_source(source, centred=centred))

    def _weigh(self, settings: Settings, errors: Statistics, parts: Parts) -> Weights:
        rows = self.sums.weight_of(parts)
        rows /= self.sums.row_weight if settings.shrinkage == "auto" else 1.0
        return Weights(weigh(errors, settings, rows, self.barred))

    def score(self, w: Floats, parts: Parts) -> float:
        sums = self.sums
        errors = [sums.total] if parts is None else [sums.parts[part] for part in parts]
        return math.fsum(_sum_of_squares(each, w) for each in errors) / sums.weight_of(parts)

    def member_scores(self, parts: Parts) -> Floats:
        errors = (self.sums.parts[part] for part in parts or self.sums.parts)
        squares = [each.unscaled_array(each.gram.diagonal()[:-1]) for each in errors]
        return np.sum(squares, axis=0) / self.sums.weight_of(parts)

    def in_units(self, gap: float) -> float:
        return max(2 * gap / self.sums.weight_of(None), 0.0)  # The objective is half a sum.


def _sum_of_squares(errors: Statistics, w: Floats) -> float:
    return errors.unscaled(max(float(w @ errors.gram[:-1, :-1] @ w), 0.0))


class _OnRows(Objective):
    """Keeps the rows: as `loss` needs them, and as `more` transforms them."""

    def __init__(self, source: Source, settings: Settings, loss: Loss, *more: Transform) -> None:
        def design(predictions: Floats, targets: Floats) -> Floats:
            return affine(predictions, *loss.coefficients(targets), loss.floor)

        sums = reduce_source(source, recording := Recording(source, [design, *more]))
        sums.require_finite()
        if not math.isfinite(sums.weight_of(None)):
            raise ValueError("the sum of the sample weights is too large for float64; rescale them")
        super().__init__(source, settings, sums)
        self._loss, self._matrices = loss, recording.matrices
        self._targets, self._weights, self._parts = recording.rows()

    @abstractmethod
    def _best(self, errors: Statistics, rows: Rows, cap: Cap | None) -> Result:
        """Return the best weights for these rows, whose statistics are `errors`."""

    def _weigh(self, settings: Settings, errors: Statistics, parts: Parts) -> Weights:
        with self._progress("fitting" if parts is None else "validating"):
            found = self._best(
                errors, self._rows(parts), settings.cap(len(self.barred), self.barred)
            )
        return Weights(found if settings.capped else replace(found, subset_gap=None))

    def _rows(self, parts: Parts) -> Rows:
        if parts is None or self._parts is None or len(parts) == len(self.sums.parts):
            return slice(None)
        return np.isin(self._parts, parts)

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
        if self.source.quiet:
            yield
            return
        options = {"unit": " passes", "leave": False, "delay": _PROGRESS_AFTER}
        with tqdm(desc=what, disable=self.source.quiet, **options) as bar:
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

    def _best(self, errors: Statistics, rows: Rows, cap: Cap | None) -> Result:
        _, found, subset_gap = self._minimise(errors, rows, cap)
        gap = max(found.loss - found.bound, 0.0)
        if not found.optimal:
            if gap > FAR_OFF * max(found.loss, PERFECT_FIT * float(self.member_scores(None).min())):
                raise ValueError(
                    f"the weights may be far from the optimum: the loss is {found.loss:.3g} and "
                    f"the gap {gap:.3g}; rescale the predictions, or use squared error"
                )
            validation.warn(
                f"the weights could not be proved optimal: the gap is {gap:.1e}", AccuracyWarning
            )
        status = Status.OPTIMAL if found.optimal else Status.INACCURATE
        return _result(errors, found.w, found.loss, gap, status, subset_gap)

    def score(self, w: Floats, parts: Parts) -> float:
        return self._loss.mean(self._matrices[0].blend(w), self._shares(self._rows(parts)))

    def remarks(self, w: Floats, parts: Parts) -> dict[str, float]:
        if self.settings.metric != "pinball":
            return {}
        covered = self._matrices[0].blend(w) >= 0
        return {"coverage": float(self._shares(self._rows(parts)) @ covered)}

    def member_scores(self, parts: Parts) -> Floats:
        return member_losses(self._loss, self._matrices[0], self._shares(self._rows(parts)))


class LocalSearch(_OnRows):
    """ROC AUC or a callable, from the blends for squared error and for one convex loss."""

    def __init__(self, source: Source, settings: Settings) -> None:
        loss = LogLoss() if source.task.classes else Pinball(1.0, 1.0)
        super().__init__(source, settings, loss, lambda block, _: np.ascontiguousarray(block))
        if callable(settings.metric):
            scores.require_arguments(settings.metric, weighted=self._weights is not None)
            self._require_lower_is_better()

    def _scorer(self, rows: Rows) -> scores.Score:
        targets, weights = self._targets[rows], self._weights
        weights = None if weights is None else weights[rows]
        if callable(metric := self.settings.metric):
            return scores.users_loss(metric, targets, weights, self.source.labels)
        return scores.one_minus_auc(targets, weights, clip=not self.source.unscaled)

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

    def _best(self, errors: Statistics, rows: Rows, cap: Cap | None) -> Result:
        scorer, predictions = self._scorer(rows), self._matrices[-1]
        if self.source.unscaled:  # No loss suits scores, and a step should move each alike.
            spreads = self.sums.sample.predictions.reshape(predictions.n, -1).std(axis=1)
            starts, units = [], 1 / np.where(spreads > 0, spreads, 1.0)
        else:
            squared, convex, _ = self._minimise(errors, rows, cap)
            starts, units = [squared, convex.w], np.ones(predictions.n)
        w, loss = climb(lambda blended: scorer(blended[rows]), predictions, starts, cap, units)
        if loss == math.inf:
            raise ValueError("the metric returned infinity for every blend that was tried")
        return _result(errors, w, loss, math.nan, Status.HEURISTIC, None)

    def score(self, w: Floats, parts: Parts) -> float:
        return self._scorer(rows := self._rows(parts))(mixed(self._matrices[-1], w)[rows])

    def member_scores(self, parts: Parts) -> Floats:
        predictions, loss = self._matrices[-1], self._scorer(rows := self._rows(parts))
        return np.array([loss(predictions.member(j)[rows]) for j in range(predictions.n)])
