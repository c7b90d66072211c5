"""Each fold's statistics of the members' errors, in one read and with no sorting of the rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, as_floats
from ..kernels import by_folds
from ..kernels.policy import COMPILED
from .core import Statistics
from .gram import complete
from .layout import for_kernel

Columns = NDArray[Any] | Sequence[NDArray[Any]]  # A matrix with the members first, or vectors.


def _view(columns: Columns) -> tuple[by_folds.Members, Columns]:
    """Return the kernel's view of the members, and the arrays that must outlive its use.

    Vectors are copied only if they are strided, or not all floats of one size.
    """
    if not COMPILED:  # Plain Python cannot reach one array from another's address.
        columns = np.asarray(columns)
    if isinstance(columns, np.ndarray):
        data, layout, stride = for_kernel(columns.T)
        return (data, layout, stride * np.arange(len(columns), dtype=np.int64)), columns
    dtype = np.float32 if all(column.dtype == np.float32 for column in columns) else np.float64
    columns = [np.ascontiguousarray(column, dtype) for column in columns]
    data, (kind, size, _), _ = for_kernel(columns[0][:, None])
    addresses = np.array([column.ctypes.data for column in columns], np.int64)
    return (data, (kind, size, size), addresses - addresses[0]), columns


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
    n, width = len(columns), len(columns) // 3 * 3 + 3
    grams = np.zeros((len(counts), width, width))
    lowest, highest = by_folds.add_folds(
        members,
        as_floats(targets),
        float(baseline),
        as_floats(np.ones(len(targets)) if weights is None else np.sqrt(weights)),
        order.astype(np.int64, copy=False),
        np.append(0, counts.cumsum()).astype(np.int64, copy=False),
        grams,
        np.zeros(by_folds.scratch_size(width)),
        np.empty(by_folds.ROWS, np.int64),
    )
    if lowest < limits[0] or highest > limits[1]:
        return None
    found = []
    for padded, count in zip(grams, counts.tolist(), strict=True):
        gram = padded[: n + 1, : n + 1].copy()
        # NaN and infinity reach the diagonal even from a row without weight, as 0 * NaN.
        in_range, _ = complete(gram)
        if not in_range:
            return None
        found.append(Statistics(gram, 0, count))
    return found
