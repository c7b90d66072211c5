"""Tiles of products, summed over some rows in registers: 3 by 3 members, or 4 by three vectors."""

from ...common.arrays import Floats, Indices
from ..compiler.policy import inlined
from ..compiler.simd import LANES, lane_sum, load, multiply_add, pointer, prefetch, splat
from ..linalg import add_three
from .matrix import Bytes

WIDE = 3 * LANES

Three = tuple[Floats, Floats, Floats]
Layout = tuple[int, int, Indices]  # In bytes: an entry, a row, and each member's offset in a row.
# The next panel, its cache lines, and lines to prefetch per row, times 256.
Upcoming = tuple[Bytes, Indices, int]


@inlined
def _add_multiples(s: Floats, x: Three, first: Floats, second: Floats, third: Floats) -> Three:
    return multiply_add(s, x[0], first), multiply_add(s, x[1], second), multiply_add(s, x[2], third)


@inlined
def _add_sums(row: Floats, first: Floats, second: Floats, third: Floats) -> None:
    row[0] = row[0] + lane_sum(first)
    row[1] = row[1] + lane_sum(second)
    row[2] = row[2] + lane_sum(third)


@inlined
def _three(panel: Floats, first: int, last: int, apart: int) -> Three:
    """Return pointers to three members of a panel. The `last` stands in for any beyond it."""
    second, third = min(first + 1, last) * apart, min(first + 2, last) * apart
    return pointer(panel, first * apart), pointer(panel, second), pointer(panel, third)


@inlined
def width_of(n: int) -> int:
    """Return the room that n members and y take in whole tiles of three."""
    return n // 3 * 3 + 3


@inlined
def add_tiles(
    panel: Floats, shape: tuple[int, int, int], sums: Floats, following: Bytes, layout: Layout
) -> None:
    """Add the products of a panel's members and y to the lower triangle of `sums`.

    `shape` is the panel's members, the distance between them, and its rows. Zeros must fill each
    member's last vector. `sums` is a square of `width_of` the members. To hide the wait for memory,
    the next panel is fetched meanwhile, from `following` on.
    """
    (n, apart, rows), (size, stride, offsets), tile = shape, layout, 0
    width, by_rows = width_of(n), size < stride <= 2 * size * n
    tiles = width // 3 * (width // 3 + 1) // 2
    # Each tile fetches one member, or an equal share of the bytes of whole rows.
    step = stride // tiles + 1 if by_rows else stride
    for i in range(0, width, 3):
        a, b, c = _three(panel, i, n, apart)
        for j in range(0, i + 1, 3):
            p, q, r = _three(panel, j, n, apart)
            start = min(tile * step, stride) * rows if by_rows else offsets[min(tile, n - 1)]
            ap = aq = ar = bp = bq = br = cp = cq = cr = splat(0.0)
            for m in range(0, rows, LANES):
                prefetch(following, start + m * step)
                x = load(p, m), load(q, m), load(r, m)
                ap, aq, ar = _add_multiples(load(a, m), x, ap, aq, ar)
                bp, bq, br = _add_multiples(load(b, m), x, bp, bq, br)
                cp, cq, cr = _add_multiples(load(c, m), x, cp, cq, cr)
            _add_sums(pointer(sums, i * width + j), ap, aq, ar)
            _add_sums(pointer(sums, (i + 1) * width + j), bp, bq, br)
            _add_sums(pointer(sums, (i + 2) * width + j), cp, cq, cr)
            tile += 1


@inlined
def add_wide_tile(
    own: Floats,
    others: Floats,
    rows: int,
    tile: Floats,
    width: int,
    upcoming: Upcoming,
) -> None:
    """Add ``own[:, :4].T @ others[:, :WIDE]`` to `tile`. The rows of all three are `width` apart.

    Meanwhile fetch a share of the next panel, which hides the time spent on memory.
    """
    a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = splat(0.0)
    following, lines, rate = upcoming
    for m in range(rows):
        prefetch(following, lines[m * rate >> 8])
        s, row = pointer(own, m * width), pointer(others, m * width)
        x = load(row, 0), load(row, LANES), load(row, 2 * LANES)
        a0, a1, a2 = _add_multiples(splat(s[0]), x, a0, a1, a2)
        b0, b1, b2 = _add_multiples(splat(s[1]), x, b0, b1, b2)
        c0, c1, c2 = _add_multiples(splat(s[2]), x, c0, c1, c2)
        d0, d1, d2 = _add_multiples(splat(s[3]), x, d0, d1, d2)
    add_three(tile, LANES, a0, a1, a2)
    add_three(pointer(tile, width), LANES, b0, b1, b2)
    add_three(pointer(tile, 2 * width), LANES, c0, c1, c2)
    add_three(pointer(tile, 3 * width), LANES, d0, d1, d2)
