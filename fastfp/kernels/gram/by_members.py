"""A matrix that is stored by members: copying it from rows, blending it, and its logarithms."""

import math

from numba import types

from ...common.arrays import Floats
from ..compiler.policy import FLOATS, entry, kernel
from ..compiler.simd import (
    LANES,
    lane_numbers,
    load,
    maximum,
    multiply_add,
    pointer,
    prefetch,
    splat,
    store,
)
from ..compiler.untyped import MATRIX, first_byte
from ..linalg import combine_rows
from .matrix import Array, read_square

_ROWS = 128  # At a time: they stay in the second-level cache while each member is copied.
_LEAST_PRODUCT = 1e-150  # Eight more factors of machine epsilon cannot make it underflow.


@entry(MATRIX, FLOATS, FLOATS, types.float64, types.float64[:, ::1])
def transpose_rows(X: Array, factors: Floats, shifts: Floats, floor: float, out: Floats) -> int:
    """Set ``out[j, m] = max(factors[m] * X[m, j] + shifts[m], floor)`` for whole vectors of rows.

    A row's entries are adjacent. Returns the number of rows done: none for under `LANES` members.
    """
    size, stride, (n, length) = X.itemsize, X.strides[0], out.shape
    source, offsets, least = first_byte(X), lane_numbers() * splat(stride), splat(floor)
    whole = length - length % LANES if n >= LANES else 0
    for start in range(0, whole, _ROWS):
        for first in range(0, n, LANES):
            j = min(first, n - LANES)  # The last square may overlap the one before.
            # Each band of members fetches its share of the next rows' bytes.
            ahead = (start + _ROWS) * stride + j * _ROWS * size
            for m in range(start, min(start + _ROWS, whole), LANES):
                columns = read_square(source, size, m * stride + j * size, offsets)
                factor, shift = load(factors, m), load(shifts, m)
                for k in range(LANES):
                    target = pointer(out, (j + k) * length)
                    prefetch(target, m + _ROWS)
                    prefetch(source, ahead + (m - start + k) * LANES * size)
                    store(target, m, maximum(multiply_add(factor, columns[k], shift), least))
    return whole


@kernel
def blend_members(block: Floats, w: Floats, out: Floats) -> None:
    """Set `out` to ``w @ block``."""
    combine_rows(block, len(out), pointer(w, 0), len(w), pointer(out, 0), len(out))


@kernel
def sum_logarithms(block: Floats, out: Floats) -> None:
    """Set `out` to ``log(block).sum(axis=1)``, for probabilities from machine epsilon on.

    Hundreds of them share one logarithm, that of their product.
    """
    n, length = block.shape
    whole = length - length % 8
    for j in range(n):
        member, total, product = pointer(block, j * length), 0.0, 1.0
        for start in range(0, whole, 8):
            p = pointer(member, start)
            product *= (p[0] * p[1]) * (p[2] * p[3]) * ((p[4] * p[5]) * (p[6] * p[7]))
            if not _LEAST_PRODUCT < product < 2.0:  # Rounded probabilities may be just above 1.
                total, product = total + math.log(product), 1.0
        for m in range(whole, length):
            product *= member[m]
        out[j] = total + math.log(product)
