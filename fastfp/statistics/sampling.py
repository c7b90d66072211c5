"""An evenly spread sample of the rows."""

import functools

import numpy as np
from numpy.typing import NDArray

from .weighted import WeightedRows

_LEAST_RUN = 8  # Consecutive rows: a cache line's worth, where X is stored by columns.
_MOST_RUNS = 24
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@functools.lru_cache(maxsize=32)
def _choose(rows: int, count: int) -> NDArray[np.intp]:
    """Return about `count` rows, as a matrix of runs.

    Steps of the golden ratio spread every stretch of a sample evenly, so sorted rows do no harm.
    """
    run = min(max(_LEAST_RUN, count // _MOST_RUNS), count)
    starts = run * (np.arange(count // run) * _GOLDEN_RATIO % 1 * (rows // run)).astype(np.intp)
    return starts[:, None] + np.arange(run)


def sample(rows: WeightedRows, count: int) -> WeightedRows:
    """Return a copy of about `count` rows, chosen by the shape alone; all if there are no more."""
    X, y, weights = rows
    if len(X) <= count:
        return rows
    runs = _choose(len(X), count)
    chosen, run = runs.ravel(), runs.shape[1]
    if not X.flags.fnc:
        return rows.cut(chosen)
    # By columns, copying whole runs is much quicker than indexing.
    X = np.concatenate([X.T[:, start : start + run] for start in runs[:, 0].tolist()], axis=1).T
    return WeightedRows(X, y[chosen], None if weights is None else weights[chosen])
