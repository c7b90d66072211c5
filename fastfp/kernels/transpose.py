"""Copying a matrix that is stored by rows into one that is stored by members."""

from ..common.arrays import Floats, Indices
from .matrix import Bytes, Layout, read_entries
from .policy import kernel
from .simd import LANES, load, maximum, multiply_add, pointer, prefetch, splat, store

_ROWS = 128  # At a time: they stay in the second-level cache while each member is copied.


@kernel
def transpose_rows(
    data: Bytes,
    layout: Layout,
    lanes: Indices,
    factors: Floats,
    shifts: Floats,
    floor: float,
    out: Floats,
) -> int:
    """Set ``out[j, m] = max(factors[m] * X[m, j] + shifts[m], floor)`` for whole vectors of rows.

    A row's entries are adjacent, and `lanes` holds the offsets of the first `LANES` rows. Returns
    the number of rows done.
    """
    (kind, size, stride), (n, length) = layout, out.shape
    source, offsets, least = pointer(data, 0), load(lanes, 0), splat(floor)
    whole = length - length % LANES
    for start in range(0, whole, _ROWS):
        for j in range(n):
            target, ahead = pointer(out, j * length), (start + _ROWS) * stride + j * _ROWS * size
            for m in range(start, min(start + _ROWS, whole), LANES):
                prefetch(target, m + _ROWS)
                prefetch(source, ahead + (m - start) * size)
                x = read_entries(source, kind, m * stride + j * size, offsets, False)
                z = multiply_add(load(factors, m), x, load(shifts, m))
                store(target, m, maximum(z, least))
    return whole
