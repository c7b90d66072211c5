"""One read of X for all that the certificate needs of every member: d, b and Gw, without G."""

from ..common.arrays import Floats, Indices
from .matrix import CACHE_LINE, FLOAT64, Bytes, Layout, Stream, are_adjacent, read_entries
from .policy import inlined, kernel
from .simd import LANES, lane_sum, load, multiply_add, pointer, prefetch, splat, store

GROUP = 2 * LANES  # Members whose sums are in registers together.
_ROWS_BY_ROWS = 16  # Rows at a time: each is a stream from memory.
_ROWS_BY_COLUMNS = 1024  # Long runs of each column, while the rows' factors stay in cache.
SCRATCH_SIZE = (LANES + 3) * _ROWS_BY_COLUMNS
_LONGEST_PREFETCH = 1 << 16  # Bytes. Beyond, what is fetched ahead may leave the cache unused.
_SHORT_PREFETCH = 384


@inlined
def _add_to_fits(rows: Stream, kind: int, group: Indices, w: Floats, fits: Floats) -> None:
    """Add a vector of members, times their weights, to each row's vector of partial sums."""
    source, count, stride = rows
    for m in range(count):
        x = read_entries(source, kind, m * stride, group, False)
        store(fits, m * LANES, multiply_add(x, w, load(fits, m * LANES)))


@inlined
def _add_group(
    rows: Stream,
    kind: int,
    adjacent: bool,
    offsets: Indices,
    ahead: int,
    factors: Floats,
    sums: Floats,
    n: int,
) -> None:
    """Add to the three moments of the `GROUP` members at `offsets`, which are n apart in `sums`."""
    source, count, stride = rows
    left, right, upcoming = (
        load(offsets, 0),
        load(offsets, LANES),
        pointer(source, offsets[0] + ahead),
    )
    d0 = d1 = b0 = b1 = p0 = p1 = splat(0.0)
    for m in range(count):
        for k in range(0, 8 * GROUP, CACHE_LINE):
            prefetch(upcoming, m * stride + k)
        x0 = read_entries(source, kind, m * stride, left, adjacent)
        x1 = read_entries(source, kind, m * stride, right, adjacent)
        s, target, fit = splat(factors[3 * m]), splat(factors[3 * m + 1]), splat(factors[3 * m + 2])
        z0, z1 = s * x0, s * x1
        d0, d1 = multiply_add(z0, x0, d0), multiply_add(z1, x1, d1)
        b0, b1 = multiply_add(z0, target, b0), multiply_add(z1, target, b1)
        p0, p1 = multiply_add(z0, fit, p0), multiply_add(z1, fit, p1)
    found = (d0, d1, b0, b1, p0, p1)
    for k in range(6):
        at = (k >> 1) * n + (k & 1) * LANES
        store(sums, at, load(sums, at) + found[k])


@kernel
def add_moments(
    data: Bytes,
    layout: Layout,
    offsets: Indices,
    support: Indices,
    w: Floats,
    y: Floats,
    weights: Floats,
    moments: Floats,
    scratch: Floats,
) -> None:
    """Add ``diag(XᵀSX)``, ``XᵀSy`` and ``XᵀSXw`` to the three rows of `moments`.

    Parameters
    ----------
    offsets
        Those of all members, padded to whole `GROUP`s, as `moments` is.
    support, w
        The offsets of the members that have weight, and their weights, padded to whole vectors.
    weights
        The diagonal of S; empty for ones.
    """
    n, (kind, size, stride) = len(offsets), layout
    by_rows = offsets[1] - offsets[0] < stride
    block = _ROWS_BY_ROWS if by_rows else _ROWS_BY_COLUMNS
    ahead = block * stride if by_rows and block * stride <= _LONGEST_PREFETCH else _SHORT_PREFETCH
    whole = (
        n if are_adjacent(pointer(offsets, 0), n, size) else n - GROUP
    )  # Only the last group is padded.
    adjacent = offsets[1] - offsets[0] == size
    fits, factors = pointer(scratch, 0), pointer(scratch, LANES * block)

    for start in range(0, len(y), block):
        count = min(block, len(y) - start)
        rows = pointer(data, start * stride), count, stride
        for m in range(count):
            store(fits, m * LANES, splat(0.0))
        for j in range(0, len(w), LANES):
            if kind == FLOAT64:
                _add_to_fits(rows, FLOAT64, load(support, j), load(w, j), fits)
            else:
                _add_to_fits(rows, kind, load(support, j), load(w, j), fits)
        for m in range(count):
            factors[3 * m] = pointer(weights, start)[m] if len(weights) else 1.0
            factors[3 * m + 1], factors[3 * m + 2] = (
                pointer(y, start)[m],
                lane_sum(load(fits, m * LANES)),
            )

        for j in range(0, n, GROUP):
            group, own, at_once = pointer(offsets, j), pointer(moments, j), adjacent and j < whole
            if kind != FLOAT64:
                _add_group(rows, kind, at_once, group, ahead, factors, own, n)
            elif at_once:
                _add_group(rows, FLOAT64, True, group, ahead, factors, own, n)
            else:
                _add_group(rows, FLOAT64, False, group, ahead, factors, own, n)
