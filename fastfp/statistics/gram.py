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
from .guards import LARGEST, RESOLUTION, SMALLEST
from .layout import for_kernel, is_readable, padded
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


def make_buffers(n: int) -> tuple[Floats, Indices]:
    """Return the dense kernel's buffers for n members."""
    float_count, line_count = dense.scratch_sizes(n)
    return np.empty(float_count), np.empty(line_count, np.int64)


def is_one_block(X: NDArray[Any]) -> bool:
    """Return whether one call of the dense kernel, on one thread, takes all of a readable X."""
    return X.shape[1] < BLAS_FROM and len(X) <= _MOST_ROWS and X.size < LEAST_SHARED_ENTRIES


@functools.lru_cache
def all_offsets(n: int, stride: int) -> Indices:
    """Return the offsets of n members within a row, as the dense kernel takes them."""
    return padded(np.arange(n), LANES) * stride


def _add_narrow(
    rows: WeightedRows, members: NDArray[np.intp] | None, known: int, gram: Floats
) -> None:
    """Add one block of rows by the dense kernel."""
    n, X = len(gram) - 1, rows.X
    if members is not None and not is_readable(X):  # Convert only those.
        X, members = X[:, members], None
    data, layout, stride = for_kernel(X)
    offsets = all_offsets(n, stride) if members is None else padded(members, LANES) * stride
    y, factors = as_floats(rows.y), rows.factors()
    dense.add_rows(data, layout, offsets, known, y, factors, gram, *make_buffers(n))


def _add_products(
    rows: WeightedRows,
    members: NDArray[np.intp] | None,
    known: int,
    gram: Floats,
    stop: threading.Event,
) -> None:
    n = len(gram) - 1
    if n < BLAS_FROM:
        size = min(block_rows(n) * (_BLOCKS_IN_PLACE if is_readable(rows.X) else 1), _MOST_ROWS)
    else:
        size = max(1024, _BLAS_BLOCK_ENTRIES // n)
    # A float64 overflow is no error here: the caller sees it on the diagonal, and rescales.
    with np.errstate(all="ignore"):
        for span in spans(len(rows.X), size):
            if stop.is_set():
                break
            block = rows.cut(span)
            if n < BLAS_FROM:
                _add_narrow(block, members, known, gram)
            else:
                X = block.X if members is None else block.X[:, members]
                _add_with_blas(X, known, as_floats(block.y), block.factors(), gram)


def _add_with_blas(X: NDArray[Any], known: int, y: Floats, factors: Floats, gram: Floats) -> None:
    if len(factors):
        X, y = np.multiply(X, factors[:, None], dtype=np.float64), y * factors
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
    """Return a matrix whose lower triangle is that of ``scale² [X y]ᵀ diag(weights) [X y]``.

    Given `members`, X is those columns only, and the first `known` rows of the result are left 0.
    """
    X, _, _, scale = rows
    n = X.shape[1] if members is None else len(members)
    ballot = recognise(X, rows.weights) if members is None and scale == 1.0 else None
    if not ballot and scale == 1.0 and 0 < X.size <= BLOCK_ENTRIES and is_one_block(X):
        _add_narrow(rows, members, known, gram := np.zeros((n + 1, n + 1)))
        return gram
    reduce = functools.partial(_reduce, ballot, members, known, n)
    if X.size < LEAST_SHARED_ENTRIES or (n >= BLAS_FROM and not ballot):
        return reduce(rows, slice(None), NEVER)
    in_place = X.flags.forc if ballot else is_readable(X)
    # Scattered members each cost a cache line.
    entries = n if members is None else min(8 * n, X.shape[1])
    return sum_over_parts(reduce, rows, entries, n * n, in_place)


def complete(gram: Floats) -> tuple[bool, bool]:
    """Mirror the lower triangle. Return whether it is in range, and any member parallel to y."""
    return dense.complete(gram, SMALLEST, LARGEST, RESOLUTION)
