"""The routes for rows that stay with Dask's workers: all of G in one read, or a working set."""

from functools import partial
from typing import Any

import numpy as np

from ..kernels.gram.narrow import GRAM_TOLERANCE
from ..result import Result
from ..statistics import Statistics
from ..statistics.dask_arrays import Blocks, blocks_of, from_dask
from ..statistics.dask_pool import DaskPool, rows_of, sample_of
from ..statistics.weighted import WeightedRows
from . import exact, incremental, routes
from .constraints import Limits
from .schedule import Options
from .wide.warm_start import sample_size

_LEAST_WIDE = 512  # Members. A read may be slow, and a working set takes three or more.
_ASSUMED_ROWS = 20_000  # When sampling, since their number may be unknown.


def _solve_wide(blocks: Blocks, n: int, limits: Limits, options: Options, iterate: bool) -> Result:
    n_rows, sampled = sample_of(blocks, sample_size(_ASSUMED_ROWS, n))
    if not len(sampled.X):  # Those blocks were empty.
        sampled = WeightedRows(np.zeros((1, n)), np.zeros(1), None)
    pool, whole = DaskPool(blocks, n_rows, sampled), partial(from_dask, blocks)
    return routes.on_working_set(pool, sampled, whole, limits, options, iterate)


def solve(
    given: tuple[Any, Any, Any],
    limits: Limits,
    options: Options,
    iterate: bool = False,
    known: Statistics | None = None,
    polish: bool = True,
) -> Result:
    """As `routes.solve`, given X, y and the weights. Whole passes fetch one block at a time."""
    X, blocks, brief = given[0], blocks_of(*given), incremental.is_brief(polish, options)
    if known is None and brief and X.ndim == 2 and _LEAST_WIDE <= X.shape[1] <= routes.MOST_MEMBERS:
        return _solve_wide(blocks, X.shape[1], limits, options, iterate)
    stats = from_dask(blocks)  # Checking what is `known` would take a read too.
    if known is not None:
        gram = known.with_exponent(stats.exponent).gram
        slack = GRAM_TOLERANCE * np.abs(stats.gram).max()
        if gram.shape != stats.gram.shape or np.abs(gram - stats.gram).max() > slack:
            raise ValueError("problem was not built from this X, y and sample_weight")
    m, parts = stats.rows or 0, partial(rows_of, blocks)
    if not brief:
        return incremental.solve(stats, limits, polish, options, m, parts)
    w0 = options.get("w0")
    if not iterate:
        return exact.solve(stats, limits, w0)
    return exact.solve(
        stats, limits, w0, next(parts()), incremental.brief_visit(limits, options, m)
    )
