"""The pass that builds ``[X y]ᵀ S [X y]``, by whichever kernel suits the data."""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, as_floats, block_rows, read_only, spans
from ..kernels import dense
from ..kernels.policy import COMPILED
from ..kernels.simd import LANES
from .layout import for_kernel, is_readable, padded
from .parts import NEVER, sum_over_parts
from .votes import add_votes, recognise

# Members. BLAS is the faster from about here on (measured with AVX-512 and with AVX2), and uses
# threads well by itself.
_BLAS_FROM = 40 * LANES if COMPILED else 0
_BLAS_BLOCK_ENTRIES = 1 << 21
_ONE_PRODUCT_UP_TO = 2500  # Members. Beyond, Ctrl-C would wait too long, so G is built in bands.
_BAND = 384
_BLOCKS_IN_PLACE = 16  # A kernel that reads in place takes so many blocks in one call.
_NO_FACTORS = read_only(np.empty(0))


class WeightedRows(NamedTuple):
    """Checked rows, and the factor by which to scale them."""

    X: NDArray[Any]
    y: NDArray[Any]
    weights: NDArray[Any] | None
    scale: float = 1.0

    def cut(self, span: slice | NDArray[np.intp]) -> "WeightedRows":
        """Return some of the rows."""
        weights = None if self.weights is None else self.weights[span]
        return WeightedRows(self.X[span], self.y[span], weights, self.scale)

    def factors(self) -> Floats:
        """Return what to multiply each row by, so that it needs no weight; empty for ones."""
        if self.weights is not None:
            return read_only(self.scale * np.sqrt(as_floats(self.weights)))
        return _NO_FACTORS if self.scale == 1.0 else read_only(np.full(len(self.y), self.scale))


def _add_products(
    rows: WeightedRows,
    members: NDArray[np.intp] | None,
    known: int,
    gram: Floats,
    stop: threading.Event,
) -> None:
    n = len(gram) - 1
    narrow, everyone = n < _BLAS_FROM, np.arange(n)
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

    def reduce(span: slice, stop: threading.Event) -> Floats:
        gram, part, done = np.zeros((n + 1, n + 1)), rows.cut(span), 0
        if ballot:
            done = add_votes(*part[:3], ballot._replace(codes=ballot.codes[span]), gram, stop)
        if done < len(part.X):
            _add_products(part.cut(slice(done, None)), members, known, gram, stop)
        return gram

    if n >= _BLAS_FROM and not ballot:
        return reduce(slice(None), NEVER)
    in_place = rows.X.flags.forc if ballot else is_readable(rows.X)
    # Scattered members each cost a cache line.
    entries = n if members is None else min(8 * n, rows.X.shape[1])
    return sum_over_parts(reduce, (len(rows.X), entries), n * n, in_place)
