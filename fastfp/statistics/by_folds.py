"""The statistics of each part of the rows, such as a fold.

`reduce_parts` serves any rows, with all the guards. `errors_by_fold` is its shortcut for the errors
of ordinary members, in one read and with no copy.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, as_floats, block_rows, spans
from ..kernels.compiler.policy import COMPILED
from ..kernels.gram import by_folds, tile
from ..kernels.gram.dense import SMALLEST, complete
from ..kernels.gram.matrix import readable
from .core import Statistics, join
from .rows import from_rows, joinable
from .weighted import WeightedRows

_LEAST_CHUNK_ROWS = 2048  # Each chunk costs a sum of Gram matrices.
Columns = NDArray[Any] | Sequence[NDArray[Any]]  # A matrix with the members first, or vectors.


class Parts(NamedTuple):
    """The parts that have rows: their numbers, and their rows, which `order` lists part by part."""

    numbers: list[int]
    order: NDArray[np.intp]
    counts: NDArray[np.intp]
    weights: list[float]

    @classmethod
    def of(cls, parts: NDArray[np.intp], weights: NDArray[Any] | None) -> "Parts":
        """Sort rows by their parts, and add up the sample weights of each."""
        order = np.argsort(parts.astype(np.uint16), kind="stable")  # 16 bits sort by radix.
        numbers = np.flatnonzero(counts := np.bincount(parts))
        totals = counts if weights is None else np.bincount(parts, as_floats(weights))
        return cls(numbers.tolist(), order, counts[numbers], totals[numbers].astype(float).tolist())


def reduce_parts(rows: WeightedRows, parts: Parts) -> list[Statistics]:
    """Read each row once, and return each part's statistics, which can be joined."""
    size, found = max(block_rows(rows.X.shape[1]), _LEAST_CHUNK_ROWS), []
    for own in np.split(parts.order, parts.counts.cumsum()[:-1]):
        adjacent = own[-1] - own[0] == len(own) - 1  # Then they need no copy.
        cuts = [slice(own[0], own[-1] + 1)] if adjacent else [own[s] for s in spans(len(own), size)]
        try:
            chunks = (joinable(from_rows(c, as_given=False), c) for c in map(rows.cut, cuts))
            found.append(functools.reduce(join, chunks))
        except ValueError:
            from_rows(rows, as_given=False)  # Names a fault by its row in X, not in the part.
            raise
    return found


def _view(columns: Columns) -> tuple[by_folds.Members, Columns]:
    """Return the kernel's view of the members, and the arrays that must outlive its use.

    Vectors are copied only if they are strided, or not all floats of one size.
    """
    if not COMPILED:  # Plain Python cannot reach one array from another's address.
        columns = np.array(columns, np.float64, order="C")
        return (columns.ravel(), columns.strides[0] * np.arange(len(columns))), columns
    if isinstance(columns, np.ndarray):
        columns = readable(columns)
        return (columns[0], columns.strides[0] * np.arange(len(columns), dtype=np.int64)), columns
    dtype = np.float32 if all(column.dtype == np.float32 for column in columns) else np.float64
    columns = [np.ascontiguousarray(column, dtype) for column in columns]
    addresses = np.array([column.ctypes.data for column in columns], np.int64)
    return (columns[0], addresses - addresses[0]), columns


def errors_by_fold(
    columns: Columns,
    targets: Floats,
    baseline: float,
    weights: Floats | None,
    order: NDArray[np.intp],
    counts: NDArray[np.intp],
    limits: tuple[float, float],
) -> list[Statistics] | None:
    """Reduce ``[columns - targets, targets - baseline]`` in one read.

    `order` lists the rows, and `counts` cuts it into folds. Returns None if an entry is outside
    `limits` or is not finite, or if a fold needs the scaling of `from_rows`. The statistics are
    never marked as blurred, since errors are fitted to a target of zero.
    """
    if any(column.shape != targets.shape for column in columns):  # The kernel checks no bounds.
        raise ValueError(f"every member must have {len(targets)} predictions")
    members, columns = _view(columns)
    n, width = len(columns), tile.width_of(len(columns))
    grams = np.zeros((len(counts), width, width))
    lowest, highest = by_folds.add_folds(
        members,
        as_floats(targets),
        float(baseline),
        as_floats(np.ones(len(targets)) if weights is None else np.sqrt(weights)),
        order.astype(np.int64, copy=False),
        np.append(0, counts.cumsum()).astype(np.int64, copy=False),
        grams,
        np.empty(by_folds.scratch_size(width)),
        np.empty(by_folds.ROWS, np.int64),
    )
    if lowest < limits[0] or highest > limits[1]:
        return None
    found = []
    for padded, count in zip(grams, counts.tolist(), strict=True):
        gram = padded[: n + 1, : n + 1].copy()
        # NaN and infinity reach the diagonal even from a row without weight, as 0 * NaN.
        in_range, _ = complete(gram)
        if not (in_range and gram.diagonal().min() >= SMALLEST):  # Errors may be far below y.
            return None
        found.append(Statistics(gram, 0, count))
    return found
