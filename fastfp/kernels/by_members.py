"""A matrix that is stored by members: copying it from rows, blending it, and its Gram matrix."""

from ..common.arrays import Floats, Indices
from .linalg import combine_rows, first_aligned
from .matrix import Bytes, Layout, read_entries
from .policy import inlined, kernel
from .simd import LANES, lane_sum, load, maximum, multiply_add, pointer, prefetch, splat, store

_ROWS = 128  # At a time: they stay in the second-level cache while each member is copied.
_PANEL = 512  # Rows: those of a tile's six members stay in the first-level cache.
SCRATCH = 3 * _PANEL + 8

Three = tuple[Floats, Floats, Floats]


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


@inlined
def add_multiples(s: Floats, x: Three, first: Floats, second: Floats, third: Floats) -> Three:
    return multiply_add(s, x[0], first), multiply_add(s, x[1], second), multiply_add(s, x[2], third)


@inlined
def add_sums(row: Floats, first: Floats, second: Floats, third: Floats) -> None:
    row[0] = row[0] + lane_sum(first)
    row[1] = row[1] + lane_sum(second)
    row[2] = row[2] + lane_sum(third)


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
                p = pointer(block, members[j] * length)
                q = pointer(block, members[j + 1] * length)
                r = pointer(block, members[j + 2] * length)
                # Each tile fetches one member's next panel, which hides the time spent on memory.
                ahead, tile = pointer(block, members[min(tile, n - 1)] * length + _PANEL), tile + 1
                ap = aq = ar = bp = bq = br = cp = cq = cr = splat(0.0)
                for m in range(start, stop, LANES):
                    prefetch(ahead, m)
                    scaled, x = pointer(own, 3 * (m - start)), (load(p, m), load(q, m), load(r, m))
                    ap, aq, ar = add_multiples(load(scaled, 0), x, ap, aq, ar)
                    bp, bq, br = add_multiples(load(scaled, LANES), x, bp, bq, br)
                    cp, cq, cr = add_multiples(load(scaled, 2 * LANES), x, cp, cq, cr)
                add_sums(pointer(gram, i * n + j), ap, aq, ar)
                add_sums(pointer(gram, (i + 1) * n + j), bp, bq, br)
                add_sums(pointer(gram, (i + 2) * n + j), cp, cq, cr)
    return whole
