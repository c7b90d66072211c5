"""One read of X for all that the certificate needs of every member: d, b and Gw, without G."""

from numba import types

from ...common.arrays import Floats, Indices
from ..compiler.policy import FLOATS, INDICES, entry, inlined
from ..compiler.simd import LANES, lane_sum, load, multiply_add, pointer, prefetch, splat, store
from ..compiler.untyped import MATRIX, first_byte
from .matrix import Array, Bytes, Stream, are_adjacent, read_entries

GROUP = 8  # Members: a cache line's worth, and a multiple of `LANES`.
_ROWS_BY_COLUMNS = 512  # Long runs of each column, while the rows' factors stay in cache.
# By columns, the scratch holds each row's weight, its target and its fit Xw.
_TARGETS, _FITS, SCRATCH_SIZE = (k * (_ROWS_BY_COLUMNS + 8) for k in (1, 2, 3))
_LONGEST_PREFETCH = 1 << 15  # Bytes. Beyond, what is fetched ahead may leave the cache unused.
_SHORT_PREFETCH = 512

Members = tuple[Indices, Indices, Floats]  # All offsets, those of the support, and its weights.
Row = tuple[Bytes, Floats, Floats]  # A pointer to it, and its weight and target in every lane.
Sums = tuple[Floats, Floats, Floats]


@inlined
def _row(rows: Stream, m: int, y: Floats, weights: Floats) -> Row:
    """Return row m. Past the end, that is the last row with no weight."""
    source, count, stride = rows
    last = min(m, count - 1)
    weight = 0.0 if m > last else pointer(weights, 0)[last] if len(weights) else 1.0
    return pointer(source, last * stride), splat(weight), splat(pointer(y, 0)[last])


@inlined
def _add_row(row: Row, fit: float, size: int, places: Indices, adjacent: bool, sums: Sums) -> Sums:
    (source, weight, target), (d, b, product) = row, sums
    x = read_entries(source, size, 0, places, adjacent)
    z = weight * x
    return multiply_add(z, x, d), multiply_add(z, target, b), multiply_add(z, splat(fit), product)


@inlined
def _add_across_members(
    rows: Stream, size: int, members: Members, y: Floats, weights: Floats, sums: Floats
) -> None:
    """Add the rows, with vectors that run across members. This takes any layout.

    It reads a row from each quarter of X at a time. Memory delivers four long streams much faster
    than one, or than the short ones of neighbouring rows.
    """
    (_, count, stride), (everyone, support, w) = rows, members
    n, offsets, quarter, whole = len(everyone), pointer(everyone, 0), (count + 3) // 4, 0
    while whole < n and are_adjacent(pointer(offsets, whole), GROUP, size):
        whole += GROUP
    ahead = stride if n * size <= _LONGEST_PREFETCH else _SHORT_PREFETCH
    for m in range(quarter):
        p, q = _row(rows, m, y, weights), _row(rows, m + quarter, y, weights)
        r, s = _row(rows, m + 2 * quarter, y, weights), _row(rows, m + 3 * quarter, y, weights)
        of_p = of_q = of_r = of_s = splat(0.0)
        for j in range(0, len(w), LANES):
            places, shares = load(support, j), load(w, j)
            of_p = multiply_add(read_entries(p[0], size, 0, places, False), shares, of_p)
            of_q = multiply_add(read_entries(q[0], size, 0, places, False), shares, of_q)
            of_r = multiply_add(read_entries(r[0], size, 0, places, False), shares, of_r)
            of_s = multiply_add(read_entries(s[0], size, 0, places, False), shares, of_s)
        fits = lane_sum(of_p), lane_sum(of_q), lane_sum(of_r), lane_sum(of_s)
        for group in range(0, n, GROUP):
            upcoming, adjacent = offsets[group] + ahead, group < whole
            prefetch(p[0], upcoming)
            prefetch(q[0], upcoming)
            prefetch(r[0], upcoming)
            prefetch(s[0], upcoming)
            for j in range(0, GROUP, LANES):
                places, own = load(offsets, group + j), pointer(sums, group + j)
                three = load(own, 0), load(own, n), load(own, 2 * n)
                three = _add_row(p, fits[0], size, places, adjacent, three)
                three = _add_row(q, fits[1], size, places, adjacent, three)
                three = _add_row(r, fits[2], size, places, adjacent, three)
                three = _add_row(s, fits[3], size, places, adjacent, three)
                store(own, 0, three[0])
                store(own, n, three[1])
                store(own, 2 * n, three[2])


@inlined
def _add_down_columns(rows: Stream, members: Members, factors: Floats, sums: Floats) -> None:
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
                first, read_entries(left, size, m * size, lanes, True), load(fits, m)
            )
            store(
                fits, m, multiply_add(second, read_entries(right, size, m * size, lanes, True), fit)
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
            x0 = read_entries(left, size, m * size, lanes, True)
            x1 = read_entries(right, size, m * size, lanes, True)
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


@entry(MATRIX, INDICES, INDICES, FLOATS, FLOATS, FLOATS, types.float64[:, ::1], FLOATS)
def add_moments(
    X: Array,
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
    data, size, stride, members = first_byte(X), X.itemsize, X.strides[0], (offsets, support, w)
    factors, sums = pointer(scratch, 0), pointer(moments, 0)
    by_columns = len(y) - len(y) % LANES if stride == size else 0
    for start in range(0, by_columns, _ROWS_BY_COLUMNS):
        count = min(_ROWS_BY_COLUMNS, by_columns - start)
        for m in range(count):
            factors[m] = pointer(weights, start)[m] if len(weights) else 1.0
            factors[_TARGETS + m] = pointer(y, start)[m]
        rows = pointer(data, start * stride), count, stride
        _add_down_columns(rows, members, factors, sums)
    rest = pointer(data, by_columns * stride), len(y) - by_columns, stride
    _add_across_members(rest, size, members, y[by_columns:], weights[by_columns:], sums)
