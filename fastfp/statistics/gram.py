"""The pass that builds ``[X y]ᵀ S [X y]``, by whichever kernel suits the data."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, as_floats, block_rows, spans
from ..kernels.compiler.policy import COMPILED
from ..kernels.compiler.simd import LANES
from ..kernels.gram import dense
from .guards import LARGEST, RESOLUTION, SMALLEST
from .layout import for_kernel, is_readable, padded
from .parallel import LEAST_SHARED_ENTRIES, NEVER, sum_over_parts
from .votes import add_votes, recognise
from .weighted import WeightedRows

# Members. BLAS is the faster from about here on (measured with AVX-512 and with AVX2), and uses
# threads well by itself.
BLAS_FROM = 40 * LANES if COMPILED else 0
_BLAS_BLOCK_ENTRIES = 1 << 21
_ONE_PRODUCT_UP_TO = 2500  # Members. Beyond, Ctrl-C would wait too long, so G is built in bands.
_BAND = 384
_BLOCKS_IN_PLACE = 16  # A kernel that reads in place takes this many blocks in one call.


def _add_products(
    rows: WeightedRows,
    members: NDArray[np.intp] | None,
    known: int,
    gram: Floats,
    stop: threading.Event,
) -> None:
    n = len(gram) - 1
    narrow, everyone = n < BLAS_FROM, np.arange(n)
    in_place = narrow and is_readable(rows.X)
    size = block_rows(n) * (_BLOCKS_IN_PLACE if in_place else 1)
    float_count, line_count = dense.scratch_sizes(n) if narrow else (0, 0)
    scratch, lines = np.empty(float_count), np.empty(line_count, np.int64)
    columns = padded(members if in_place and members is not None else everyone, LANES)
    # A float64 overflow is no error here: the caller sees it on the diagonal, and rescales.
    with np.errstate(all="ignore"):
        for span in spans(
            len(rows.X), min(size, 1 << 16) if narrow else max(1024, _BLAS_BLOCK_ENTRIES // n)
        ):
            if stop.is_set():
                break
            block = rows.cut(span)
            X = block.X if in_place or members is None else block.X[:, members]
            target, factors = as_floats(block.y), block.factors()
            if narrow:
                data, layout, stride = for_kernel(X)
                dense.add_rows(
                    data, layout, columns * stride, known, target, factors, gram, scratch, lines
                )
            else:
                _add_with_blas(X, known, target, factors, gram)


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


def lower_gram(
    rows: WeightedRows, members: NDArray[np.intp] | None = None, known: int = 0
) -> Floats:
    """Return a matrix whose lower triangle is that of ``scale² [X y]ᵀ diag(weights) [X y]``.

    Given `members`, X is those columns only, and the first `known` rows of the result are left 0.
    """
    n = rows.X.shape[1] if members is None else len(members)
    ballot = recognise(rows.X, rows.weights) if members is None and rows.scale == 1.0 else None

    def reduce(part: WeightedRows, span: slice, stop: threading.Event) -> Floats:
        gram, done = np.zeros((n + 1, n + 1)), 0
        if ballot:
            done = add_votes(part, ballot, ballot.codes[span], gram, stop)
        if done < len(part.X):
            _add_products(part.cut(slice(done, None)), members, known, gram, stop)
        return gram

    if rows.X.size < LEAST_SHARED_ENTRIES or (n >= BLAS_FROM and not ballot):
        return reduce(rows, slice(None), NEVER)
    in_place = rows.X.flags.forc if ballot else is_readable(rows.X)
    # Scattered members each cost a cache line.
    entries = n if members is None else min(8 * n, rows.X.shape[1])
    return sum_over_parts(reduce, rows, entries, n * n, in_place)


def complete(gram: Floats) -> tuple[bool, bool]:
    """Mirror the lower triangle. Return whether it is in range, and any member parallel to y."""
    return dense.complete(gram, SMALLEST, LARGEST, RESOLUTION)
