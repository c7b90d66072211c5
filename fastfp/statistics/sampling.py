"""An evenly spread sample of the rows."""

import functools

import numpy as np
from numpy.typing import NDArray

from .weighted import WeightedRows

_LEAST_RUN = 8  # Consecutive rows: a cache line's worth, where X is stored by columns.
_MOST_RUNS = 48
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@functools.lru_cache(maxsize=32)
def _choose(rows: int, count: int) -> tuple[list[slice], NDArray[np.intp]]:
    """Return runs of rows, and their indices.

    Steps of the golden ratio spread every stretch of a sample evenly, so sorted rows do no harm.
    """
    run = min(max(_LEAST_RUN, count // _MOST_RUNS), count)
    starts = run * (np.arange(count // run) * _GOLDEN_RATIO % 1 * (rows // run)).astype(np.intp)
    runs = [slice(start, start + run) for start in starts.tolist()]
    return runs, (starts[:, None] + np.arange(run)).ravel()


def sample(rows: WeightedRows, count: int) -> WeightedRows:
    """Return a copy of about `count` rows, chosen by the shape alone; all if there are no more."""
    X, y, weights, scale = rows
    if len(X) <= count:
        return rows
    runs, places = _choose(len(X), count)
    # Joining the runs keeps a layout by columns, which indexing would transpose, slowly.
    X = X[places] if X.flags.c_contiguous else np.concatenate([X[run] for run in runs])
    return WeightedRows(X, y[places], None if weights is None else weights[places], scale)
