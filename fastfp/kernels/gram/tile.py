"""The products of three members with three others, summed over some rows in nine registers."""

from ...common.arrays import Floats
from ..compiler.policy import inlined
from ..compiler.simd import LANES, lane_sum, load, multiply_add, pointer, prefetch, splat
from .matrix import Bytes

Three = tuple[Floats, Floats, Floats]


@inlined
def _add_multiples(s: Floats, x: Three, first: Floats, second: Floats, third: Floats) -> Three:
    return multiply_add(s, x[0], first), multiply_add(s, x[1], second), multiply_add(s, x[2], third)


@inlined
def _add_sums(row: Floats, first: Floats, second: Floats, third: Floats) -> None:
    row[0] = row[0] + lane_sum(first)
    row[1] = row[1] + lane_sum(second)
    row[2] = row[2] + lane_sum(third)


@inlined
def add_tile(
    own: Three,
    step: int,
    others: Three,
    rows: int,
    tile: Floats,
    width: int,
    ahead: Bytes | Floats,
    stride: int,
) -> None:
    """Add ``own[i] · others[j]`` to ``tile[i * width + j]``, for pointers to whole vectors of rows.

    Row m of `own` is at ``step * m``. To hide the wait for memory, it prefetches `ahead` at
    ``stride * m``.
    """
    (a, b, c), (p, q, r) = own, others
    ap = aq = ar = bp = bq = br = cp = cq = cr = splat(0.0)
    for m in range(0, rows, LANES):
        prefetch(ahead, m * stride)
        x = load(p, m), load(q, m), load(r, m)
        ap, aq, ar = _add_multiples(load(a, step * m), x, ap, aq, ar)
        bp, bq, br = _add_multiples(load(b, step * m), x, bp, bq, br)
        cp, cq, cr = _add_multiples(load(c, step * m), x, cp, cq, cr)
    _add_sums(tile, ap, aq, ar)
    _add_sums(pointer(tile, width), bp, bq, br)
    _add_sums(pointer(tile, 2 * width), cp, cq, cr)


@inlined
def three(first: Floats, apart: int) -> Three:
    """Return pointers to three members that lie this far apart."""
    return first, pointer(first, apart), pointer(first, 2 * apart)
