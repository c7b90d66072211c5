"""The Gram matrix of real-valued outputs, for pools too narrow to keep BLAS busy."""

import numpy as np

from ..common.arrays import Floats
from .linalg import first_aligned
from .policy import helper, inlined, kernel
from .simd import LANES, load, multiply_add, pointer, prefetch, splat, store

_ROWS = 96  # Rows a panel: the three vectors a row that a tile reads stay in the first-level cache.
_TILE = 3 * LANES


def scratch_size(n: int) -> int:
    """Return the length of the scratch that `add_rows` needs for n members."""
    return (_ROWS + n + 5) * _row_length(n) + 8


@inlined
def _row_length(n: int) -> int:
    """Return room for whole tiles, as an odd number of cache lines to spread rows over the sets."""
    return 8 * ((-(-(n + 1) // _TILE) * _TILE + 7) // 8 | 1)


@inlined
def _add_tile(
    panel: Floats,
    rows: int,
    length: int,
    i: int,
    j: int,
    sums: Floats,
    upcoming: Floats,
    fetched: int,
) -> None:
    """Add ``panel[:, i : i + 4].T @ panel[:, j : j + _TILE]`` to `sums`, from twelve registers."""
    a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = splat(0.0)
    for m in range(rows):
        at = m * length
        prefetch(upcoming, fetched + 2 * m)
        x0 = load(panel, at + j)
        x1 = load(panel, at + j + LANES)
        x2 = load(panel, at + j + 2 * LANES)
        s = splat(panel[np.uint64(at + i)])
        a0, a1, a2 = multiply_add(s, x0, a0), multiply_add(s, x1, a1), multiply_add(s, x2, a2)
        s = splat(panel[np.uint64(at + i + 1)])
        b0, b1, b2 = multiply_add(s, x0, b0), multiply_add(s, x1, b1), multiply_add(s, x2, b2)
        s = splat(panel[np.uint64(at + i + 2)])
        c0, c1, c2 = multiply_add(s, x0, c0), multiply_add(s, x1, c1), multiply_add(s, x2, c2)
        s = splat(panel[np.uint64(at + i + 3)])
        d0, d1, d2 = multiply_add(s, x0, d0), multiply_add(s, x1, d1), multiply_add(s, x2, d2)
    tile = (a0, a1, a2, b0, b1, b2, c0, c1, c2, d0, d1, d2)
    for k in range(12):
        at = (i + k // 3) * length + j + k % 3 * LANES
        store(sums, at, multiply_add(splat(1.0), tile[k], load(sums, at)))


@helper
def _load_columns(
    source: Floats, stride: int, rows: int, n: int, panel: Floats, length: int
) -> None:
    """Copy `rows` rows of n columns, `stride` entries apart, a line of the panel at a time."""
    whole = n - n % 8
    for k in range(0, whole, 8):
        for m in range(rows):
            first, target = pointer(source, k * stride + m), pointer(panel, m * length + k)
            prefetch(first, (m & 7) * stride + _ROWS)
            for c in range(8):
                target[c] = first[c * stride]
    for k in range(whole, n):
        for m in range(rows):
            panel[m * length + k] = source[k * stride + m]


@kernel
def add_rows(
    entries: Floats, column_stride: int, y: Floats, factors: Floats, gram: Floats, scratch: Floats
) -> None:
    """Add the rows of ``[X y]``, each times its factor, to the lower triangle of `gram`.

    `entries` is X's memory: by rows if `column_stride` is 0, else by columns that start so many
    entries apart. Empty `factors` stand for ones.
    """
    n = len(gram) - 1
    length = _row_length(n)
    buffer = scratch[first_aligned(scratch) :]
    panel, sums = buffer[: _ROWS * length], buffer[_ROWS * length :]
    for k in range(len(buffer)):
        buffer[k] = 0.0

    for start in range(0, len(y), _ROWS):
        rows = min(_ROWS, len(y) - start)
        if column_stride:
            _load_columns(
                pointer(entries, start), column_stride, rows, n, pointer(panel, 0), length
            )
        for m in range(rows):
            factor = factors[start + m] if len(factors) else 1.0
            target = pointer(panel, m * length)
            target[n] = factor * y[start + m]
            if not column_stride:
                source = pointer(entries, (start + m) * n)
                for k in range(n):
                    target[k] = factor * source[k]
            elif len(factors):
                for k in range(n):
                    target[k] *= factor
        # Each tile also fetches a share of the next rows, which hides the time spent on memory.
        upcoming = pointer(entries, 0 if column_stride else (start + rows) * n)
        fetched = 0
        for j in range(0, n + 1, _TILE):
            for i in range(j - j % 4, n + 1, 4):
                _add_tile(panel, rows, length, i, j, sums, upcoming, fetched)
                fetched = min(fetched + 2 * _ROWS, n * _ROWS)

    for i in range(n + 1):
        row, total = sums[i * length :], gram[i]
        for j in range(i + 1):
            total[j] += row[j]


@helper
def _mirror(gram: Floats) -> None:
    for start in range(0, len(gram), 32):  # In bands, so that both triangles stay in cache.
        for j in range(start + 1, len(gram)):
            row = gram[j]
            for i in range(start, min(start + 32, j)):
                gram[i, j] = row[i]


@kernel
def complete(gram: Floats, smallest: float, largest: float, resolution: float) -> tuple[bool, bool]:
    """Copy the lower triangle to the upper one, and look for signs of lost information.

    Returns
    -------
    in_range : bool
        Whether the whole diagonal lies between `smallest` and `largest`.
    parallel : bool
        Whether some member's angle to y has a squared sine under `resolution`.
    """
    _mirror(gram)
    n = len(gram) - 1
    in_range, parallel = smallest <= gram[n, n] <= largest, False
    for j in range(n):
        in_range &= smallest <= gram[j, j] <= largest
        parallel |= gram[n, j] ** 2 > (1.0 - resolution) * gram[j, j] * gram[n, n]
    return in_range, parallel
