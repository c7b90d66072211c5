"""The Gram matrix of a few members, which would leave most of a wide tile empty.

A panel of rows is copied with each member's entries side by side, so vectors run down the rows.
"""

import math

from numba import types

from ...common.arrays import Floats, Indices
from ..compiler.policy import entry, helper, inlined
from ..compiler.simd import LANES, lane_numbers, pointer, splat, store
from ..compiler.untyped import first_byte
from ..linalg import first_aligned
from .matrix import (
    ROWS_TYPE,
    Array,
    Bytes,
    Rows,
    are_adjacent,
    copy_entries,
    copy_span,
    read_entry,
    read_square,
)
from .tile import Layout, add_tiles, width_of

MOST_NARROW = 47  # Members. With more, wide tiles are faster.
GRAM_TOLERANCE = 1e-9  # The relative error allowed in statistics that the caller supplies.
_ROWS = 248  # In a panel. An odd number of cache lines spreads the members over the cache's sets.


@inlined
def scratch_size(n: int) -> int:
    """Return the length of the buffer that `add_rows` needs for n members."""
    return (n + 4) * _ROWS + (n + 3) * (n + 3) + 8


@inlined
def read_factors(weights: Array, start: int, count: int, factors: Floats) -> None:
    """Set what to multiply some rows by, so that they need no weight."""
    if len(weights):
        copy_span(weights, start, count, factors)
    for m in range(count):
        factors[m] = math.sqrt(factors[m]) if len(weights) else 1.0


@inlined
def _copy_rows(source: Bytes, layout: Layout, n: int, count: int, panel: Floats) -> None:
    """Copy `count` rows to the panel: by squares where a row's entries are adjacent."""
    size, stride, offsets = layout
    whole = count - count % LANES
    in_squares = n - n % LANES if are_adjacent(offsets, n, size) else 0
    for j in range(0, in_squares, LANES):
        for m in range(0, whole, LANES):
            at = m * stride + offsets[j]
            columns = read_square(source, size, at, lane_numbers() * splat(stride))
            for k in range(LANES):
                store(panel, (j + k) * _ROWS + m, columns[k])
    for j in range(n):
        m = whole if j < in_squares else 0
        column, out = pointer(source, m * stride + offsets[j]), pointer(panel, j * _ROWS + m)
        copy_entries(column, size, stride, count - m, out)


@helper
def add_rows(
    rows: Rows, span: tuple[int, int], offsets: Indices, gram: Floats, scratch: Floats
) -> None:
    """Add a span of the rows, with their weights, to `gram`. `offsets` point to the members."""
    (X, y, weights), (start, stop), n = rows, span, len(gram) - 1
    stride, layout = X.strides[0], (X.itemsize, X.strides[0], offsets)
    width, panel = width_of(n), pointer(scratch, first_aligned(scratch))
    factors, sums = pointer(panel, width * _ROWS), pointer(panel, (width + 1) * _ROWS)
    for k in range(width * width):
        sums[k] = 0.0
    for first in range(start, stop, _ROWS):
        count, source = min(_ROWS, stop - first), pointer(first_byte(X), first * stride)
        for j in range(n + 1):  # Zeros fill the last vector.
            store(panel, j * _ROWS + (count - 1) // LANES * LANES, splat(0.0))
        _copy_rows(source, layout, n, count, panel)
        copy_span(y, first, count, pointer(panel, n * _ROWS))
        if len(weights):
            read_factors(weights, first, count, factors)
            for j in range(n + 1):
                for m in range(count):
                    panel[j * _ROWS + m] *= factors[m]
        add_tiles(panel, (n, _ROWS, count), sums, pointer(source, count * stride), layout)
    for i in range(n + 1):
        for j in range(i + 1):
            gram[i, j] = gram[j, i] = gram[i, j] + sums[i * width + j]


@entry(types.float64[:, ::1], ROWS_TYPE)
def could_be_of(gram: Floats, rows: Rows) -> bool:
    """Return whether the rows reproduce yᵀy and the first entry of b, with no weight below 0."""
    (X, y, weights), n = rows, len(gram) - 1
    yty = first = 0.0
    for m in range(len(y)):
        target, at = read_entry(first_byte(y), y.itemsize, m * y.strides[0]), m * weights.strides[0]
        weight = read_entry(first_byte(weights), weights.itemsize, at) if len(weights) else 1.0
        weighted = target * weight if weight >= 0.0 else math.nan
        yty += weighted * target
        first += weighted * read_entry(first_byte(X), X.itemsize, m * X.strides[0])
    slack = GRAM_TOLERANCE * math.sqrt(gram[n, n] * gram[0, 0])
    same_squares = abs(yty - gram[n, n]) <= GRAM_TOLERANCE * gram[n, n]
    return same_squares and abs(first - gram[n, 0]) <= slack
