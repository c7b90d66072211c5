"""An evenly spread sample of the rows."""

import functools

import numpy as np
from numpy.typing import NDArray

from .weighted import WeightedRows

_LEAST_RUN = 8  # Consecutive rows: a cache line's worth, where X is stored by columns.
_MOST_RUNS = 48
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@functools.lru_cache(maxsize=32)
def _choose(rows: int, count: int) -> NDArray[np.intp]:
    """Return about `count` rows, in runs.

    Steps of the golden ratio spread every stretch of a sample evenly, so sorted rows do no harm.
    """
    run = min(max(_LEAST_RUN, count // _MOST_RUNS), count)
    starts = run * (np.arange(count // run) * _GOLDEN_RATIO % 1 * (rows // run)).astype(np.intp)
    return (starts[:, None] + np.arange(run)).ravel()


def sample(rows: WeightedRows, count: int) -> WeightedRows:
    """Return a copy of about `count` rows, chosen by the shape alone; all if there are no more."""
    return rows if len(rows.X) <= count else rows.cut(_choose(len(rows.X), count))
