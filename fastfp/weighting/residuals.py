"""The one pass over a source, which reduces the members' errors to statistics.

A blend is a weighted mean: its weights sum to 1. Its error is then the weighted mean of its
members' errors, so the problem is posed on the errors, with a target of zero. That leaves loss
and diversity as they were, and removes any offset that the predictions share. Each sample and
class is a row, so a member has one weight for all classes.
"""

import functools
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from ..common.threads import map_in_order
from ..statistics import Statistics
from ..statistics.by_folds import Parts, errors_by_fold, reduce_parts
from ..statistics.core import join
from ..statistics.folds import require_room_for_folds
from ..statistics.gram import BLAS_FROM
from ..statistics.weighted import WeightedRows
from .source import Block, Sample, Source, Unchecked

TOO_LARGE = "the squared errors are too large for float64; rescale the predictions and targets"
_MOST_PARTS_AT_ONCE = 20  # The Gram matrices of more would crowd one another out of the cache.
_SAMPLED_ENTRIES, _LEAST_SAMPLED_ROWS, _MOST_SAMPLED_ROWS = 1 << 16, 400, 10_000
_GOLDEN_RATIO = (5**0.5 - 1) / 2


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
    member_errors, baseline_error
        The sums of squared errors of each member, and of the source's baseline.
    agreement
        For each member, ``(predictions - baseline)ᵀ(targets - baseline)``.
    row_weight
        The sample weight that is worth one row: 1 for counts, and otherwise Σs² / Σs.
    sample
        Some of the rows, for the safeguards.
    are_counts
        Whether all sample weights are whole numbers.
    """

    total: Statistics
    parts: dict[int, Statistics]
    weights: dict[int, float]
    rows: int
    member_errors: Floats
    baseline_error: float
    agreement: Floats
    row_weight: float
    sample: Sample
    are_counts: bool

    def weight_of(self, parts: Sequence[int] | None) -> float:
        """Return the sample weight of some parts, or of all."""
        return math.fsum(self.weights.get(part, 0.0) for part in parts or self.weights)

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

    def __call__(self, task: tuple[Block, NDArray[np.intp]]) -> tuple[list[_Piece], Sample]:
        """Reduce a block, and copy the chosen rows."""
        block, chosen = task
        if not isinstance(block.predictions, np.ndarray | Unchecked):
            block = block._replace(predictions=list(block.predictions))
        pieces, given = self._reduce(block), block.predictions
        columns: Any = given.columns() if isinstance(given, Unchecked) else given
        whole = isinstance(columns, np.ndarray)
        some = np.asarray(columns[:, chosen] if whole else [c[chosen] for c in columns], np.float64)
        groups = np.zeros_like(chosen) if block.groups is None else block.groups[chosen]
        return pieces, Sample(some, block.targets[chosen], groups)

    def _reduce(self, block: Block) -> list[_Piece]:
        labels = np.zeros(len(block.targets), np.intp) if block.parts is None else block.parts
        parts, members, found = Parts.of(labels, block.weights), self.source.n_members, None
        # A block's own matrices are held beside the sums.
        require_room_for_folds(members, parts.numbers[-1] + 1, copies=2)
        fits_in_cache = members < BLAS_FROM and len(parts.numbers) <= _MOST_PARTS_AT_ONCE
        if fits_in_cache and block.targets.ndim == 1 and not self.centred:
            found = self._in_one_read(block, parts)
        found = found or self._through_buffer(block, labels)
        return list(map(_Piece, parts.numbers, found, parts.weights, parts.counts.tolist()))

    def _in_one_read(self, block: Block, parts: Parts) -> list[Statistics] | None:
        """Reduce the parts where they lie; None if they need a check or a guard."""
        members, limits = block.predictions, (-math.inf, math.inf)
        if isinstance(members, Unchecked):
            limits, members = members.limits, members.columns()
        columns = members if isinstance(members, np.ndarray) else list(members)
        baseline = self.source.baseline
        return errors_by_fold(
            columns, block.targets, baseline, block.weights, parts.order, parts.counts, limits
        )

    def _through_buffer(self, block: Block, labels: NDArray[np.intp]) -> list[Statistics]:
        """Reduce the parts with all the guards. Each sample and class is a row of the buffer."""
        source, targets, width = self.source, block.targets, self.source.task.width
        origin = np.broadcast_to(source.baseline, targets.shape) if self.centred else targets
        X, y = self._differences(block.predictions, origin), targets - source.baseline
        if (unit := _unit(source, self.centred)) != 1.0:
            X *= unit
            y *= unit
        weights = None if block.weights is None else np.repeat(block.weights, width)
        rows = WeightedRows(X.reshape(len(X), -1).T, y.ravel(), weights)
        return reduce_parts(rows, Parts.of(np.repeat(labels, width), None))

    def _differences(self, predictions: Iterable[NDArray[Any]], origin: Floats) -> Floats:
        """Return each member's predictions less `origin`."""
        members, vectors = self.source.n_members, origin.ndim == 1
        if self.buffer.size < members * origin.size:
            self.buffer = np.empty(members * origin.size)
        flat = self.buffer[: members * origin.size]
        if isinstance(predictions, Unchecked):
            predictions = predictions.checked()
        try:
            with np.errstate(over="raise"):
                if isinstance(predictions, np.ndarray) and predictions.flags.fnc and vectors:
                    out = flat.reshape(-1, members)
                    return np.subtract(predictions.T, origin[:, None], out=out, dtype=np.float64).T
                X = flat.reshape(members, *origin.shape)
                for values, row in zip(predictions, X, strict=True):
                    np.subtract(values, origin, out=row, dtype=np.float64)
        except FloatingPointError:
            raise ValueError(TOO_LARGE) from None
        return X


def _unit(source: Source, centred: bool) -> float:
    """Return the factor that turns two classes' centred probabilities into the paper's ±1."""
    return 2.0 if centred and source.task.name == "binary" else 1.0


def _norm(weights: Floats) -> float:
    largest = float(weights.max(initial=0.0)) or 1.0
    return largest * float(np.linalg.norm(weights / largest))


class _WeightWatch:
    """Learns what a sample weight is worth, as the blocks go by."""

    def __init__(self) -> None:
        self.norm, self.whole = 0.0, True

    def __call__(self, block: Block) -> Block:
        if block.weights is not None:
            self.norm = math.hypot(self.norm, _norm(block.weights))
            self.whole = self.whole and bool(np.all(block.weights == np.rint(block.weights)))
        return block


class _Sampler:
    """Keeps an even sample of the rows that have weight, not knowing how many will come.

    Each row draws a number from 0 to 1, and stays while that is under the share that fits.
    """

    def __init__(self, source: Source) -> None:
        self._source, self._rows, self._share = source, 0, 1.0
        self._waiting, self._draws = deque[NDArray[Any]](), np.empty(0)
        self.sample: Any = None

    def choose(self, block: Block) -> tuple[Block, NDArray[np.intp]]:
        rows = (
            np.arange(len(block.targets)) if block.weights is None else block.weights.nonzero()[0]
        )
        draws = np.arange(self._rows, self._rows + len(rows)) * _GOLDEN_RATIO
        draws -= np.floor(draws)
        self._rows += len(rows)
        room = _SAMPLED_ENTRIES // (self._source.n_members * self._source.task.width)
        self._share = max(_LEAST_SAMPLED_ROWS, min(room, _MOST_SAMPLED_ROWS)) / max(self._rows, 1)
        self._waiting.append(draws[kept := draws < self._share])
        return block, rows[kept]

    def add(self, new: Sample) -> None:
        """Take in the rows that were chosen of the next block."""
        draws = np.append(self._draws, self._waiting.popleft())
        if (old := self.sample) is not None:
            kept = draws < self._share
            new = Sample(
                np.concatenate([old.predictions, new.predictions], axis=1).compress(kept, axis=1),
                np.concatenate([old.targets, new.targets])[kept],
                np.concatenate([old.groups, new.groups])[kept],
            )
            draws = draws[kept]
        self.sample, self._draws = new, draws


def _with_zero_target(stats: Statistics) -> Statistics:
    gram = stats.gram.copy()
    gram[-1] = gram[:, -1] = 0.0
    return Statistics(gram, stats.exponent, stats.rows)


def reduce_source(
    source: Source, watcher: Callable[[Block], Block] | None = None, *, centred: bool = False
) -> Sums:
    """Read `source` once. Each block first passes through the `watcher`.

    `centred` poses the paper's problem in place of the one on errors: on predictions and targets
    less the baseline, with two classes as ±1. Its weights need not sum to 1.
    """
    parts: dict[int, Statistics] = {}
    weights: dict[int, float] = {}
    rows, sampler = 0, _Sampler(source)
    blocks = map(watch := _WeightWatch(), (b for b in source.blocks() if len(b.targets)))
    tasks = map(sampler.choose, blocks if watcher is None else map(watcher, blocks))
    for pieces, sample in map_in_order(_Reducer(source, centred), tasks, source.threads):
        sampler.add(sample)
        for part, stats, weight, count in pieces:
            rows += count
            if weight:
                parts[part] = join(parts[part], stats) if part in parts else stats
                weights[part] = weights.get(part, 0.0) + weight
    if not parts:
        raise ValueError("the sample weights are all zero; at least one row needs weight")
    total = functools.reduce(join, (parts[part] for part in sorted(parts)))

    unit = _unit(source, centred) ** 2
    baseline_error = total.unscaled(total.gram[-1, -1]) / unit
    agreement = (
        total.unscaled_array(total.gram[-1, :-1] + (not centred) * total.gram[-1, -1]) / unit
    )
    if (variance := source.hidden_variance()) is not None:
        diagonal: Floats = np.append(unit * variance, 0.0)
        total = join(total, Statistics(np.diag(diagonal), rows=0))
    if not centred:
        total = _with_zero_target(total)
        for part, stats in parts.items():
            parts[part] = _with_zero_target(stats)
    d, b = total.gram.diagonal(), total.gram[-1, :-1]
    errors = total.unscaled_array(d[:-1] - 2 * b + d[-1]) / unit
    row_weight = 1.0 if watch.whole else watch.norm * (watch.norm / sum(weights.values()))
    return Sums(
        total,
        parts,
        weights,
        rows,
        errors,
        baseline_error,
        agreement,
        row_weight,
        sampler.sample,
        watch.whole,
    )
