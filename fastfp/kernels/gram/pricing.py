"""One read of X for all that the certificate needs of every member: d, b and Gw, without G."""

from ...common.arrays import Floats, Indices
from ..compiler.policy import inlined, kernel
from ..compiler.simd import LANES, lane_sum, load, multiply_add, pointer, prefetch, splat, store
from ..linalg import add_three
from .matrix import CACHE_LINE, Bytes, Layout, Stream, read_entries

GROUP = 2 * LANES  # Members whose sums are in registers together.
_ROWS_BY_ROWS = 16  # Rows at a time: each is a stream from memory.
_ROWS_BY_COLUMNS = 512  # Long runs of each column, while the rows' factors stay in cache.
# The scratch holds each row's weight, its target and its fit Xw; then partial sums.
_TARGETS, _FITS, _REST = (k * (_ROWS_BY_COLUMNS + 8) for k in (1, 2, 3))
SCRATCH_SIZE = _REST + LANES * _ROWS_BY_ROWS
_LONGEST_PREFETCH = 1 << 17  # Bytes. Beyond, what is fetched ahead may leave the cache unused.
_SHORT_PREFETCH = 384

Members = tuple[Indices, Indices, Floats]  # All offsets, those of the support, and its weights.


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
        s, target, fit = splat(factors[m]), splat(factors[_TARGETS + m]), splat(factors[_FITS + m])
        z0, z1 = s * x0, s * x1
        d0, d1 = multiply_add(z0, x0, d0), multiply_add(z1, x1, d1)
        b0, b1 = multiply_add(z0, target, b0), multiply_add(z1, target, b1)
        p0, p1 = multiply_add(z0, fit, p0), multiply_add(z1, fit, p1)
    add_three(sums, n, d0, b0, p0)
    add_three(pointer(sums, LANES), n, d1, b1, p1)


@inlined
def _add_across_members(
    rows: Stream, layout: Layout, members: Members, factors: Floats, sums: Floats, scratch: Floats
) -> None:
    """Add some rows, with vectors that run across members. This takes any layout."""
    (source, count, stride), (kind, size, _), (offsets, support, w) = rows, layout, members
    n, adjacent = len(offsets), offsets[1] - offsets[0] == size
    ahead = count * stride if count * stride <= _LONGEST_PREFETCH else _SHORT_PREFETCH
    for m in range(count):  # Each row's fit is summed in a vector of its own.
        store(scratch, m * LANES, splat(0.0))
    for j in range(0, len(w), LANES):
        group, shares = load(support, j), load(w, j)
        for m in range(count):
            x = read_entries(source, kind, m * stride, group, False)
            store(scratch, m * LANES, multiply_add(x, shares, load(scratch, m * LANES)))
    for m in range(count):
        factors[_FITS + m] = lane_sum(load(scratch, m * LANES))
    for j in range(0, n, GROUP):
        group, own = pointer(offsets, j), pointer(sums, j)
        at_once = adjacent and group[GROUP - 1] - group[0] == (GROUP - 1) * size  # Not if padded.
        _add_group(rows, kind, at_once, group, ahead, factors, own, n)


@inlined
def _add_down_columns(
    rows: Stream, kind: int, members: Members, factors: Floats, sums: Floats
) -> None:
    """Add whole vectors of rows, which are adjacent in each column."""
    (source, count, size), (offsets, support, w) = rows, members
    n, lanes, fits = len(offsets), splat(0), pointer(factors, _FITS)
    for m in range(0, count, LANES):
        store(fits, m, splat(0.0))
    for j in range(0, len(w), 2):
        first, second = splat(w[j]), splat(w[j + 1])
        left, right = pointer(source, support[j]), pointer(source, support[j + 1])
        following = min(j + 2, len(w) - 2)
        for m in range(0, count, LANES):
            prefetch(source, support[following] + m * size)
            prefetch(source, support[following + 1] + m * size)
            fit = multiply_add(
                first, read_entries(left, kind, m * size, lanes, True), load(fits, m)
            )
            store(
                fits, m, multiply_add(second, read_entries(right, kind, m * size, lanes, True), fit)
            )
    for j in range(0, n, 2):
        left, right = pointer(source, offsets[j]), pointer(source, offsets[j + 1])
        following = min(j + 2, n - 2)
        next_left, next_right = (
            pointer(source, offsets[following]),
            pointer(source, offsets[following + 1]),
        )
        d0 = d1 = b0 = b1 = p0 = p1 = splat(0.0)
        for m in range(0, count, LANES):
            prefetch(next_left, m * size)
            prefetch(next_right, m * size)
            x0 = read_entries(left, kind, m * size, lanes, True)
            x1 = read_entries(right, kind, m * size, lanes, True)
            s, target, fit = load(factors, m), load(factors, _TARGETS + m), load(fits, m)
            z0, z1 = s * x0, s * x1
            d0, d1 = multiply_add(z0, x0, d0), multiply_add(z1, x1, d1)
            b0, b1 = multiply_add(z0, target, b0), multiply_add(z1, target, b1)
            p0, p1 = multiply_add(z0, fit, p0), multiply_add(z1, fit, p1)
        sums[j], sums[j + 1] = sums[j] + lane_sum(d0), sums[j + 1] + lane_sum(d1)
        k = n + j
        sums[k], sums[k + 1] = sums[k] + lane_sum(b0), sums[k + 1] + lane_sum(b1)
        k += n
        sums[k], sums[k + 1] = sums[k] + lane_sum(p0), sums[k + 1] + lane_sum(p1)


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
    (kind, size, stride), members, start = layout, (offsets, support, w), 0
    factors, sums = pointer(scratch, 0), pointer(moments, 0)
    while start < len(y):
        left = len(y) - start
        by_columns = stride == size and left >= LANES
        count = (
            min(_ROWS_BY_COLUMNS, left - left % LANES) if by_columns else min(_ROWS_BY_ROWS, left)
        )
        for m in range(count):
            factors[m] = pointer(weights, start)[m] if len(weights) else 1.0
            factors[_TARGETS + m] = pointer(y, start)[m]
        rows = pointer(data, start * stride), count, stride
        if by_columns:
            _add_down_columns(rows, kind, members, factors, sums)
        else:
            _add_across_members(rows, layout, members, factors, sums, pointer(factors, _REST))
        start += count
