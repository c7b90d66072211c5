"""The one pass over a source, which reduces the members' errors to statistics.

A blend is a weighted mean: its weights sum to 1. Its error is then the weighted mean of its
members' errors, so the problem is posed on the errors, with a target of zero. That leaves loss
and diversity as they were, and removes any offset that the predictions share. Each sample and
class is a row, so a member has one weight for all classes.
"""

import functools
import math
import threading
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from ..common.threads import map_in_order
from ..statistics import Statistics
from ..statistics.by_folds import errors_by_fold
from ..statistics.core import join
from ..statistics.folds import require_room_for_folds
from ..statistics.gram import BLAS_FROM
from ..statistics.rows import from_rows
from ..statistics.weighted import WeightedRows
from .source import Block, Source, Unchecked

TOO_LARGE = "the squared errors are too large for float64; rescale the predictions and targets"
_MOST_PARTS_AT_ONCE = 20  # The Gram matrices of more would crowd one another out of the cache.


class Sums(NamedTuple):
    """What is kept of a source.

    Attributes
    ----------
    total
        The statistics of all rows.
    parts, weights
        The statistics and the total sample weight of each part that has any weight.
    rows
        The number of samples.
    member_errors, worse_than_chance
        For each member, its sum of squared errors, and whether it tends to the wrong side of the
        source's baseline.
    """

    total: Statistics
    parts: dict[int, Statistics]
    weights: dict[int, float]
    rows: int
    member_errors: Floats
    worse_than_chance: NDArray[np.bool_]

    def require_finite(self) -> None:
        """Refuse squared errors that overflow in the caller's units."""
        if not math.isfinite(self.total.unscaled(self.total.gram.max())):
            raise ValueError(TOO_LARGE)


class _Piece(NamedTuple):
    """The samples of one block that are in one part."""

    part: int
    stats: Statistics
    weight: float
    rows: int


class _Reducer(threading.local):
    """Reduces blocks to the Gram matrix of ``[errors, targets - baseline]`` for each part.

    If `centred`, predictions less the baseline take the errors' place. A block that cannot be
    reduced where it lies is copied to the thread's own buffer, in the layout that it came in.
    """

    def __init__(self, source: Source, centred: bool) -> None:
        self.source, self.centred, self.buffer = source, centred, np.empty(0)

    def __call__(self, block: Block) -> list[_Piece]:
        if not len(block.targets):
            return []
        parts = np.zeros(len(block.targets), np.uint16) if block.parts is None else block.parts
        # 16 bits sort by radix, and hold `MOST_FOLDS` with room.
        order, counts = np.argsort(parts.astype(np.uint16), kind="stable"), np.bincount(parts)
        present = np.flatnonzero(counts)
        counts = counts[present]
        # A block's own matrices are held beside the sums.
        require_room_for_folds(self.source.n_members, int(present[-1]) + 1, copies=2)
        found = None
        fits_in_cache = self.source.n_members < BLAS_FROM and len(counts) <= _MOST_PARTS_AT_ONCE
        if fits_in_cache and block.targets.ndim == 1 and not self.centred:
            if not isinstance(block.predictions, np.ndarray | Unchecked):
                # A generator would be used up, should the buffer be needed after all.
                block = block._replace(predictions=list(block.predictions))
            found = self._in_one_read(block, order, counts)
        found = found or self._through_buffer(block, order, counts)
        weights = counts if block.weights is None else np.bincount(parts, block.weights)[present]
        return list(map(_Piece, present.tolist(), found, map(float, weights), counts.tolist()))

    def _in_one_read(
        self, block: Block, order: NDArray[np.intp], counts: NDArray[np.intp]
    ) -> list[Statistics] | None:
        """Reduce the parts where they lie; None if they need a check or a guard."""
        members, limits = block.predictions, (-math.inf, math.inf)
        if isinstance(members, Unchecked):
            limits, members = members.limits, members.columns()
        columns = members if isinstance(members, np.ndarray) else list(members)
        baseline = self.source.baseline
        return errors_by_fold(
            columns, block.targets, baseline, block.weights, order, counts, limits
        )

    def _through_buffer(
        self, block: Block, order: NDArray[np.intp], counts: NDArray[np.intp]
    ) -> list[Statistics]:
        """Sort the rows by part into the buffer, and reduce each part with all the guards."""
        source, sort = self.source, order if len(counts) > 1 else None
        targets, weights = block.targets, block.weights
        if sort is not None:
            targets, weights = targets[sort], None if weights is None else weights[sort]
        origin = np.broadcast_to(source.baseline, targets.shape) if self.centred else targets
        X, y = self._differences(block.predictions, origin, sort), targets - source.baseline
        if (unit := _unit(source, self.centred)) != 1.0:
            X *= unit
            y *= unit
        found, stop = [], 0
        for count in counts.tolist():
            span, stop = slice(stop, stop + count), stop + count
            own = None if weights is None else np.repeat(weights[span], source.task.width)
            rows = WeightedRows(X[:, span].reshape(len(X), -1).T, y[span].ravel(), own)
            found.append(from_rows(rows, as_given=False))
        return found

    def _differences(
        self, predictions: Iterable[NDArray[Any]], origin: Floats, order: NDArray[np.intp] | None
    ) -> Floats:
        """Return each member's predictions, put in `order`, less `origin`."""
        members, vectors = self.source.n_members, origin.ndim == 1
        if self.buffer.size < members * origin.size:
            self.buffer = np.empty(members * origin.size)
        flat = self.buffer[: members * origin.size]
        try:
            with np.errstate(over="raise"):
                if isinstance(predictions, np.ndarray) and predictions.flags.fnc and vectors:
                    rows = predictions.T if order is None else predictions.T[order]
                    out = flat.reshape(-1, members)
                    return np.subtract(rows, origin[:, None], out=out, dtype=np.float64).T
                X = flat.reshape(members, *origin.shape)
                for values, row in zip(predictions, X, strict=True):
                    ordered = values if order is None else values.take(order, 0, mode="clip")
                    np.subtract(ordered, origin, out=row, dtype=np.float64)
        except FloatingPointError:
            raise ValueError(TOO_LARGE) from None
        return X


def _unit(source: Source, centred: bool) -> float:
    """Return the factor that turns two classes' centred probabilities into the paper's ±1."""
    return 2.0 if centred and source.task.name == "binary" else 1.0


def _pieces(source: Source, centred: bool) -> Iterator[_Piece]:
    for pieces in map_in_order(_Reducer(source, centred), source.blocks(), source.threads):
        yield from pieces


def _with_zero_target(stats: Statistics) -> Statistics:
    gram = stats.gram.copy()
    gram[-1] = gram[:, -1] = 0.0
    return Statistics(gram, stats.exponent, stats.rows)


def reduce_source(source: Source, *, centred: bool = False) -> Sums:
    """Read `source` once.

    `centred` poses the paper's problem in place of the one on errors: on predictions and targets
    less the baseline, with two classes as ±1. Its weights need not sum to 1.
    """
    parts: dict[int, Statistics] = {}
    weights: dict[int, float] = {}
    rows = 0
    for part, stats, weight, count in _pieces(source, centred):
        rows += count
        if weight:
            parts[part] = join(parts[part], stats) if part in parts else stats
            weights[part] = weights.get(part, 0.0) + weight
    if not parts:
        raise ValueError("the sample weights are all zero; at least one row needs weight")
    total = functools.reduce(join, (parts[part] for part in sorted(parts)))

    # (predictions - baseline)ᵀ(targets - baseline), which for errors is b + yᵀy.
    agreement = total.gram[-1, :-1] + (0.0 if centred else total.gram[-1, -1])
    if (variance := source.hidden_variance()) is not None:
        diagonal: Floats = np.append(_unit(source, centred) ** 2 * variance, 0.0)
        total = join(total, Statistics(np.diag(diagonal), rows=0))
    if not centred:
        total = _with_zero_target(total)
        for part, stats in parts.items():
            parts[part] = _with_zero_target(stats)
    d, b = total.gram.diagonal(), total.gram[-1, :-1]
    errors = total.unscaled_array(d[:-1] - 2 * b + d[-1]) / _unit(source, centred) ** 2
    return Sums(total, parts, weights, rows, errors, agreement < 0)
