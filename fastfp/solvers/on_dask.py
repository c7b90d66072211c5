"""The routes for rows that stay with Dask's workers: all of G in one read, or a working set."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..result import Result
from ..statistics import Statistics
from ..statistics.dask_arrays import Blocks, blocks_of, from_dask
from ..statistics.dask_pool import DaskPool, rows_of, sample_of
from ..statistics.guards import GRAM_TOLERANCE
from ..statistics.weighted import WeightedRows
from . import exact, incremental, routes
from .constraints import Constraints
from .iterative import Options
from .wide.warm_start import sample_size

_LEAST_WIDE = 512  # Members. A read may be slow, and a working set takes three or more.
_ASSUMED_ROWS = 20_000  # When sampling, since their number may be unknown.


def _is_wide(X: Any) -> bool:
    return X.ndim == 2 and _LEAST_WIDE <= X.shape[1] <= routes.MOST_MEMBERS


def _solve_wide(
    blocks: Blocks, n: int, constraints: Constraints, options: Options, iterate: bool
) -> Result:
    n_rows, sampled = sample_of(blocks, sample_size(_ASSUMED_ROWS, n))
    if not len(sampled.X):  # Those blocks were empty.
        sampled = WeightedRows(np.zeros((1, n)), np.zeros(1), None)
    pool, whole = DaskPool(blocks, n_rows, sampled), partial(from_dask, blocks)
    return routes.on_working_set(pool, sampled, whole, constraints, options, iterate)


def solve(X: Any, y: Any, weights: Any, constraints: Constraints, w0: ArrayLike | None) -> Result:
    """Return the optimum."""
    blocks = blocks_of(X, y, weights)
    if _is_wide(X):
        return _solve_wide(blocks, X.shape[1], constraints, {"w0": w0}, iterate=False)
    stats = from_dask(blocks)
    return exact.solve_from(stats, constraints.on(stats), w0)


def solve_incremental(
    X: Any,
    y: Any,
    weights: Any,
    constraints: Constraints,
    known: Statistics | None,
    polish: bool,
    options: Options,
) -> Result:
    """Run the per-sample loop, which fetches the blocks that it visits, one at a time."""
    blocks = blocks_of(X, y, weights)
    if known is None and _is_wide(X) and incremental.is_brief(polish, options):
        return _solve_wide(blocks, X.shape[1], constraints, options, iterate=True)
    stats = from_dask(blocks)  # Checking what is `known` would take a read too.
    if known is not None:
        gram = known.with_exponent(stats.exponent).gram
        slack = GRAM_TOLERANCE * np.abs(stats.gram).max()
        if gram.shape != stats.gram.shape or np.abs(gram - stats.gram).max() > slack:
            raise ValueError("problem was not built from this X, y and sample_weight")
    parts = partial(rows_of, blocks)
    return incremental.solve(stats, constraints.on(stats), polish, options, stats.rows or 0, parts)
