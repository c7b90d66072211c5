"""The one pass over the rows: ``[X y]ᵀ S [X y]``, by whichever kernel suits the data."""

import functools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ..common import resources
from ..common.arrays import Floats, as_floats, block_rows, read_only, spans
from ..kernels import dense, votes
from ..kernels.simd import LANES

# Members. BLAS is the faster from about here on (measured with AVX-512 and with AVX2), and uses
# threads well by itself.
_BLAS_FROM = 40 * LANES
_FULL_BLOCKS_UP_TO = 1280  # Members whose packed words, a whole block of each, stay in cache.
_BLAS_BLOCK_ENTRIES = 1 << 21
_ONE_PRODUCT_UP_TO = 2500  # Members. Beyond, Ctrl-C would wait too long, so G is built in bands.
_BAND = 384
_PART_ENTRIES = 1 << 21  # The least work that pays for a thread.
_MAX_PARTS = 16
_PARTS_BYTES = 16 << 20  # What the parts' sums and buffers may take together.
_NO_FACTORS = read_only(np.empty(0))


@functools.cache
def _encoding(dtype: np.dtype[Any]) -> tuple[int, int, int] | None:
    """Describe ±1 in `dtype` for `add_votes`; None if the entries need converting first."""
    if not dtype.isnative or dtype.itemsize > 8 or dtype.kind not in "fi":
        return None
    return votes.encode(dtype)


def _memory_of(X: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """Return X's entries, and the stride of its columns or 0 if it is stored by rows.

    Only an array that is stored neither by rows nor by columns is copied.
    """
    if not X.flags.c_contiguous:
        stride, misfit = divmod(X.strides[1], X.itemsize)
        if X.strides[0] == X.itemsize and stride > 0 and not misfit:
            length = (X.shape[1] - 1) * stride + len(X)
            return as_strided(X, (length,), (X.itemsize,), writeable=False), stride
    entries = X.ravel()
    entries.setflags(write=False)
    return entries, 0


def _bytes_of(X: NDArray[Any]) -> tuple[NDArray[np.uint8], tuple[int, int, int], int]:
    """Return X as `add_votes` reads it."""
    encoding = _encoding(X.dtype)
    if encoding is None:
        return _bytes_of(X.astype(np.float64))
    entries, stride = _memory_of(X)
    return entries.view(np.uint8), encoding, stride * X.itemsize


def _add_votes(X: NDArray[Any], y: NDArray[Any], gram: Floats, stop: threading.Event) -> int:
    """Add blocks of rows for as long as they are ±1 votes, and return how many rows that was."""
    n = X.shape[1]
    scratch = np.empty(votes.scratch_size(n), np.int64)
    size = votes.BLOCK_ROWS
    if n > _FULL_BLOCKS_UP_TO:  # Keep a block's packed words in cache, and any copy of it small.
        size = max(512, size * _FULL_BLOCKS_UP_TO // n // 512 * 512)
    for start in range(0, len(X), size):
        block, target = X[start : start + size], as_floats(y[start : start + size])
        found = votes.add_votes(*_bytes_of(block), target.view(np.uint8), gram, scratch)
        if found == votes.NOT_VOTES or stop.is_set():
            return start
        if found == votes.MEMBERS_ONLY:
            gram[n, :n] += np.einsum("mn,m->n", block, target, dtype=float, casting="same_kind")
            gram[n, n] += np.einsum("m,m->", target, target)
    return len(X)


def _reduce(
    X: NDArray[Any],
    y: NDArray[Any],
    weights: NDArray[Any] | None,
    scale: float,
    packed: bool,
    stop: threading.Event,
) -> Floats:
    n = X.shape[1]
    gram = np.zeros((n + 1, n + 1))
    if packed:
        done = _add_votes(X, y, gram, stop)
        if done == len(X):
            return gram
        X, y = X[done:], y[done:]

    narrow = n < _BLAS_FROM
    scratch = np.empty(dense.scratch_size(n) if narrow else 0)
    # A float64 overflow is no error here: the caller sees it on the diagonal, and rescales.
    with np.errstate(all="ignore"):
        for span in spans(len(X), block_rows(n) if narrow else max(1024, _BLAS_BLOCK_ENTRIES // n)):
            if stop.is_set():
                break
            target, factors = as_floats(y[span]), _NO_FACTORS
            if weights is not None:
                factors = read_only(scale * np.sqrt(as_floats(weights[span])))
            elif scale != 1.0:
                factors = read_only(np.full(len(target), scale))
            if narrow:
                block = X[span].astype(np.float64, copy=not X.flags.aligned)
                dense.add_rows(*_memory_of(block), target, factors, gram, scratch)
            else:
                _add_with_blas(X[span], target, factors, gram)
    return gram


def _add_with_blas(X: NDArray[Any], y: Floats, factors: Floats, gram: Floats) -> None:
    if len(factors):
        X, y = np.multiply(X, factors[:, None], dtype=np.float64), y * factors
    elif X.dtype != np.float64 or not (X.flags.aligned and X.flags.forc):
        X = np.array(X, dtype=np.float64)
    n = X.shape[1]
    band = n if n <= _ONE_PRODUCT_UP_TO else _BAND
    for start in range(0, n, band):
        stop = min(start + band, n)
        gram[start:stop, :stop] += X[:, start:stop].T @ X[:, :stop]
    gram[-1, :-1] += y @ X
    gram[-1, -1] += y @ y


_NEVER = threading.Event()


def lower_gram(
    X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any] | None, scale: float = 1.0
) -> Floats:
    """Return a matrix whose lower triangle is that of ``scale² [X y]ᵀ diag(weights) [X y]``."""
    m, n = X.shape
    packed = weights is None and scale == 1.0 and m > 0 and X.dtype.kind != "u"
    packed = packed and X.item(0) in (1, -1) and X.dtype.kind != "b"
    parts = min(X.size // _PART_ENTRIES, _MAX_PARTS, max(2, _PARTS_BYTES // (8 * n * n)))
    if parts < 2 or (n >= _BLAS_FROM and not (packed and np.all(np.abs(X[0]) == 1))):
        return _reduce(X, y, weights, scale, packed, _NEVER)

    from concurrent.futures import ThreadPoolExecutor

    # The parts and the order of their sum depend on the shape alone, so the answer is the same,
    # bit for bit, on any number of threads.
    stop = threading.Event()

    def reduce_part(span: slice) -> Floats:
        part_weights = None if weights is None else weights[span]
        return _reduce(X[span], y[span], part_weights, scale, packed, stop)

    def total(grams: Iterator[Floats]) -> Floats:
        with np.errstate(all="ignore"):
            return functools.reduce(np.ndarray.__iadd__, grams)

    pieces = spans(m, -(-m // parts))
    # Input that is not read in place costs each thread a converted block.
    in_place = X.flags.forc and (_encoding(X.dtype) if packed else X.dtype == float)
    threads = min(resources.thread_limit(), parts if in_place else min(parts, 4))
    if threads == 1:
        return total(map(reduce_part, pieces))
    with ThreadPoolExecutor(threads) as pool:
        try:
            return total(pool.map(reduce_part, pieces))
        finally:
            stop.set()  # After a Ctrl-C, the workers end with their current block.
