"""The pass that builds ``[X y]ᵀ S [X y]``, by whichever kernel suits the data."""

import functools
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import BLOCK_ENTRIES, Floats, Indices, as_floats, block_rows, spans
from ..kernels.compiler.policy import COMPILED
from ..kernels.compiler.simd import LANES
from ..kernels.gram import dense
from ..kernels.gram.matrix import READABLE
from .parallel import LEAST_SHARED_ENTRIES, NEVER, sum_over_parts
from .votes import Ballot, add_votes, recognise
from .weighted import WeightedRows

# Members. BLAS is the faster from about here on (measured with AVX-512 and with AVX2), and uses
# threads well by itself.
BLAS_FROM = 40 * LANES if COMPILED else 0
_BLAS_BLOCK_ENTRIES = 1 << 21
_ONE_PRODUCT_UP_TO = 2500  # Members. Beyond, Ctrl-C would wait too long, so G is built in bands.
_BAND = 384
_MOST_ROWS = 1 << 16  # In one call of the kernel: their targets and weights may need converting.
_BLOCKS_IN_PLACE = 16  # A kernel that reads in place takes this many blocks in one call.
_ALL = np.empty(0, np.int64)

_scratch_sizes = functools.lru_cache(dense.scratch_sizes)


def add_runs(
    rows: WeightedRows,
    grams: Floats,
    runs: Indices = _ALL,
    members: Indices | None = None,
    known: int = 0,
) -> None:
    """Add runs of rows to a stack of Gram matrices, in one call of `dense.add_runs`."""
    if members is not None and rows.X.dtype not in READABLE:  # Convert only those.
        rows, members = rows._replace(X=rows.X[:, members]), None
    floats, integers = _scratch_sizes(grams.shape[1] - 1)
    buffers = np.empty(floats), np.empty(integers, np.int64)
    chosen = _ALL if members is None else members.astype(np.int64)
    dense.add_runs(rows.for_kernel(), chosen, known, runs, grams, buffers)


def _add_products(
    rows: WeightedRows,
    members: NDArray[np.intp] | None,
    known: int,
    gram: Floats,
    stop: threading.Event,
) -> None:
    n = len(gram) - 1
    if n < BLAS_FROM:
        blocks = _BLOCKS_IN_PLACE if rows.X.dtype in READABLE else 1
        size = min(blocks * block_rows(n), _MOST_ROWS)
    else:
        size = max(1024, _BLAS_BLOCK_ENTRIES // n)
    # A float64 overflow is no error here: the caller sees it on the diagonal, and rescales.
    with np.errstate(all="ignore"):
        for span in spans(len(rows.X), size):
            if stop.is_set():
                break
            block = rows.cut(span)
            if n < BLAS_FROM:
                add_runs(block, gram[None], _ALL, members, known)
            else:
                X = block.X if members is None else block.X[:, members]
                _add_with_blas(X, as_floats(block.y), block.weights, known, gram)


def _add_with_blas(X: NDArray[Any], y: Floats, weights: Any, known: int, gram: Floats) -> None:
    if weights is not None:
        roots = np.sqrt(as_floats(weights))
        X, y = np.multiply(X, roots[:, None], dtype=np.float64), y * roots
    elif X.dtype != np.float64 or not (X.flags.aligned and X.flags.forc):
        X = np.array(X, dtype=np.float64)
    n = X.shape[1]
    band = n if n <= _ONE_PRODUCT_UP_TO and not known else _BAND
    for start in range(known, n, band):
        stop = min(start + band, n)
        gram[start:stop, :stop] += X[:, start:stop].T @ X[:, :stop]
    gram[-1, :-1] += y @ X
    gram[-1, -1] += y @ y


def _reduce(
    ballot: Ballot | None,
    members: NDArray[np.intp] | None,
    known: int,
    n: int,
    part: WeightedRows,
    span: slice,
    stop: threading.Event,
) -> Floats:
    gram = np.zeros((n + 1, n + 1))
    done = add_votes(part, ballot, ballot.codes[span], gram, stop) if ballot else 0
    if done < len(part.X):
        _add_products(part.cut(slice(done, None)), members, known, gram, stop)
    return gram


def lower_gram(
    rows: WeightedRows, members: NDArray[np.intp] | None = None, known: int = 0
) -> Floats:
    """Return a matrix whose lower triangle is that of ``[X y]ᵀ diag(weights) [X y]``.

    Given `members`, X is those columns only, and the first `known` rows of the result are left 0.
    """
    X = rows.X
    n = X.shape[1] if members is None else len(members)
    ballot = recognise(X, rows.weights) if members is None else None
    if not ballot and n < BLAS_FROM and X.size <= BLOCK_ENTRIES:  # One block needs no loops.
        add_runs(rows, grams := np.zeros((1, n + 1, n + 1)), _ALL, members, known)
        return grams[0]
    reduce = functools.partial(_reduce, ballot, members, known, n)
    if X.size < LEAST_SHARED_ENTRIES or (n >= BLAS_FROM and not ballot):
        return reduce(rows, slice(None), NEVER)
    in_place = X.flags.forc if ballot else X.dtype in READABLE
    # Scattered members each cost a cache line.
    entries = n if members is None else min(8 * n, X.shape[1])
    return sum_over_parts(reduce, rows, entries, n * n, in_place)
