"""A matrix that is stored by members: copying it from rows, blending it, and sums over its rows."""

import math

from ...common.arrays import Floats, Indices
from ..compiler.policy import kernel
from ..compiler.simd import (
    LANES,
    load,
    maximum,
    multiply_add,
    pointer,
    prefetch,
    splat,
    store,
)
from ..linalg import combine_rows, first_aligned
from .matrix import Bytes, Layout, read_entries
from .tile import add_tile, three

_ROWS = 128  # At a time: they stay in the second-level cache while each member is copied.
_PANEL = 512  # Rows: those of a tile's six members stay in the first-level cache.
SCRATCH = 3 * _PANEL + 8
_LEAST_PRODUCT = 1e-150  # Eight more factors of machine epsilon cannot make it underflow.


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


@kernel
def add_weighted_products(
    block: Floats, members: Indices, weights: Floats, gram: Floats, scratch: Floats
) -> int:
    """Add the members' weighted products, over whole vectors of rows, to `gram`'s lower triangle.

    The members must number a multiple of 3. Returns the number of rows done.
    """
    n, length = len(members), len(weights)
    whole, own = length - length % LANES, pointer(scratch, first_aligned(scratch))
    for start in range(0, whole, _PANEL):
        stop, tile = min(start + _PANEL, whole), 0
        for i in range(0, n, 3):
            for k in range(3):
                member, scaled = pointer(block, members[i + k] * length), pointer(own, k * LANES)
                for m in range(start, stop, LANES):
                    store(scaled, 3 * (m - start), load(weights, m) * load(member, m))
            for j in range(0, i + 1, 3):
                others = (
                    pointer(block, members[j] * length + start),
                    pointer(block, members[j + 1] * length + start),
                    pointer(block, members[j + 2] * length + start),
                )
                # Each tile fetches one member's next panel.
                ahead = pointer(block, members[min(tile, n - 1)] * length + start + _PANEL)
                sums, tile = pointer(gram, i * n + j), tile + 1
                add_tile(three(own, LANES), 3, others, stop - start, sums, n, ahead, 1)
    return whole
