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
from ..statistics.core import join
from ..statistics.rows import from_rows
from .source import Block, Source

TOO_LARGE = "the squared errors are too large for float64; rescale the predictions and targets"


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
    worse_than_chance
        For each member, whether it tends to the wrong side of the source's baseline.
    """

    total: Statistics
    parts: dict[int, Statistics]
    weights: dict[int, float]
    rows: int
    worse_than_chance: NDArray[np.bool_]


class _Piece(NamedTuple):
    """The samples of one block that are in one part."""

    part: int
    stats: Statistics
    weight: float
    rows: int


class _Reducer(threading.local):
    """Reduces blocks to the Gram matrix of ``[errors, targets - baseline]``, a part at a time.

    If `centred`, predictions less the baseline take the errors' place. Each thread has its own
    buffer, in the layout that the source supplies.
    """

    def __init__(self, source: Source, centred: bool) -> None:
        self.source, self.centred, self.buffer = source, centred, np.empty(0)

    def __call__(self, block: Block) -> list[_Piece]:
        targets, weights, members = block.targets, block.weights, self.source.n_members
        parts, order, period = np.zeros(len(targets), np.uint16), None, 0
        if block.parts is not None:  # 16 bits sort by radix, and hold `MOST_FOLDS` with room.
            order = np.argsort(parts := block.parts.astype(np.uint16), kind="stable")
            targets, weights = targets[order], None if weights is None else weights[order]
            period = _period(parts) if len(parts) else 0
        if self.buffer.size < members * targets.size:
            self.buffer = np.empty(members * targets.size)
        y = targets - self.source.baseline
        origin = self.source.baseline if self.centred else targets
        try:
            with np.errstate(over="raise"):
                X = self._differences(block.predictions, origin, targets.shape, order, period)
        except FloatingPointError:
            raise ValueError(TOO_LARGE) from None
        if (unit := _unit(self.source, self.centred)) != 1.0:
            X *= unit
            y *= unit

        pieces, stop = [], 0
        for part, count in enumerate(np.bincount(parts).tolist()):
            span, stop = slice(stop, stop + count), stop + count
            if count:
                own = None if weights is None else np.repeat(weights[span], self.source.task.width)
                stats = from_rows(X[:, span].reshape(members, -1).T, y[span].ravel(), own)
                weight = count if weights is None else weights[span].sum()
                pieces.append(_Piece(part, stats, float(weight), count))
        return pieces

    def _differences(
        self,
        predictions: Iterable[NDArray[Any]],
        origin: Floats | float,
        shape: tuple[int, ...],
        order: NDArray[np.intp] | None,
        period: int,
    ) -> Floats:
        """Return each member's predictions, put in `order`, less `origin`."""
        members = self.source.n_members
        flat = self.buffer[: members * math.prod(shape)]
        if isinstance(predictions, np.ndarray) and len(shape) == 1 and predictions.flags.fnc:
            by_rows = predictions.T if order is None else predictions.T[order]
            out = flat.reshape(-1, members)
            return np.subtract(by_rows, np.reshape(origin, (-1, 1)), out=out, dtype=np.float64).T
        X = flat.reshape(members, *shape)
        for values, row in zip(predictions, X, strict=True):
            if period:  # A strided view sorts the rows, and saves a copy.
                ordered = values.reshape(-1, period, *shape[1:]).swapaxes(0, 1)
                start = np.reshape(origin, ordered.shape) if np.ndim(origin) else origin
                np.subtract(ordered, start, out=row.reshape(ordered.shape), dtype=np.float64)
            else:
                ordered = values if order is None else values.take(order, 0, mode="clip")
                np.subtract(ordered, origin, out=row, dtype=np.float64)
        return X


def _period(parts: NDArray[np.uint16]) -> int:
    """Return k if the parts go round from 0 to k - 1, as the default folds do, and otherwise 0."""
    k = int(parts.max(initial=0)) + 1
    return k if not len(parts) % k and np.all(parts.reshape(-1, k) == np.arange(k)) else 0


def _unit(source: Source, centred: bool) -> float:
    """Return the factor that turns two classes' centred probabilities into the paper's ±1."""
    return 2.0 if centred and source.task.name == "binary" else 1.0


def _pieces(source: Source, centred: bool) -> Iterator[_Piece]:
    for pieces in map_in_order(_Reducer(source, centred), source.blocks(), source.threads):
        yield from pieces


def _with_zero_target(stats: Statistics) -> Statistics:
    gram = stats.gram.copy()
    gram[-1] = gram[:, -1] = 0.0
    return stats._replace(gram=gram, blurred=False)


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
        parts = {part: _with_zero_target(stats) for part, stats in parts.items()}
    return Sums(total, parts, weights, rows, agreement < 0)
