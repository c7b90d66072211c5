"""The Gram matrix of real-valued outputs, for sets of members too few to keep BLAS busy."""

from ...common.arrays import Floats, Indices
from ..compiler.policy import helper, inlined, kernel
from ..compiler.simd import LANES, load, multiply_add, pointer, prefetch, splat, store
from ..linalg import add_three, first_aligned
from .matrix import CACHE_LINE, Bytes, Layout, are_adjacent, read_entries

_ROWS = 96  # Rows a panel: the three vectors a row that a tile reads stay in the first-level cache.
_TILE = 3 * LANES
_MOST_LINES = 4096  # Of X in a panel, which must stay in the second-level cache once fetched.

# The next panel, its cache lines, and lines to prefetch per row, times 256.
Upcoming = tuple[Bytes, Indices, int]


def scratch_sizes(n: int) -> tuple[int, int]:
    """Return the lengths of the two buffers that `add_rows` needs for n members."""
    return (_ROWS + n + 5) * _row_length(n) + _ROWS + 8, _ROWS * (n + 1) + 2


@inlined
def _row_length(n: int) -> int:
    """Return room for whole tiles, as an odd number of cache lines to spread rows over the sets."""
    return 8 * ((-(-(n + 1) // _TILE) * _TILE + 7) // 8 | 1)


@inlined
def _add_tile(
    panel: Floats, rows: int, length: int, i: int, j: int, sums: Floats, upcoming: Upcoming
) -> None:
    """Add ``panel[:, i : i + 4].T @ panel[:, j : j + _TILE]`` to `sums`, from twelve registers.

    Meanwhile fetch a share of the next panel, which hides the time spent on memory.
    """
    a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = splat(0.0)
    following, lines, rate = upcoming
    for m in range(rows):
        prefetch(following, lines[m * rate >> 8])
        own, others = pointer(panel, m * length + i), pointer(panel, m * length + j)
        x0, x1, x2 = load(others, 0), load(others, LANES), load(others, 2 * LANES)
        s = splat(own[0])
        a0, a1, a2 = multiply_add(s, x0, a0), multiply_add(s, x1, a1), multiply_add(s, x2, a2)
        s = splat(own[1])
        b0, b1, b2 = multiply_add(s, x0, b0), multiply_add(s, x1, b1), multiply_add(s, x2, b2)
        s = splat(own[2])
        c0, c1, c2 = multiply_add(s, x0, c0), multiply_add(s, x1, c1), multiply_add(s, x2, c2)
        s = splat(own[3])
        d0, d1, d2 = multiply_add(s, x0, d0), multiply_add(s, x1, d1), multiply_add(s, x2, d2)
    add_three(pointer(sums, i * length + j), LANES, a0, a1, a2)
    add_three(pointer(sums, (i + 1) * length + j), LANES, b0, b1, b2)
    add_three(pointer(sums, (i + 2) * length + j), LANES, c0, c1, c2)
    add_three(pointer(sums, (i + 3) * length + j), LANES, d0, d1, d2)


@inlined
def _list_lines(offsets: Indices, n: int, rows: int, stride: int, lines: Indices) -> int:
    """List offsets that between them touch every cache line of a panel, and return how many."""
    by_rows = abs(offsets[n - 1] - offsets[0]) < stride
    count, listed, previous = 0, offsets[0] - CACHE_LINE - 1, offsets[0]
    for outer in range(rows if by_rows else n):
        for inner in range(n if by_rows else rows):
            at = outer * stride + offsets[inner] if by_rows else inner * stride + offsets[outer]
            if abs(at - listed) > CACHE_LINE and previous != listed:
                lines[count], count, listed = previous, count + 1, previous
            previous = at
    lines[count] = previous
    return count + 1


@kernel
def add_rows(
    data: Bytes,
    layout: Layout,
    offsets: Indices,
    known: int,
    y: Floats,
    factors: Floats,
    gram: Floats,
    scratch: Floats,
    lines: Indices,
) -> None:
    """Add the rows of ``[X y]``, each times its factor, to the lower triangle of `gram`.

    X is the members at `offsets`, which are padded to whole vectors. The first `known` rows of
    `gram` are left as they are. Empty `factors` stand for ones.
    """
    n, (kind, size, stride) = len(gram) - 1, layout
    length, source, places = _row_length(n), pointer(data, 0), pointer(offsets, 0)
    panel = pointer(scratch, first_aligned(scratch))
    sums = pointer(panel, _ROWS * length)
    scales = pointer(sums, (n + 5) * length)
    for k in range((_ROWS + n + 5) * length):
        panel[k] = 0.0
    height, line_count = _ROWS, 0
    for k in range(len(lines)):
        lines[k] = 0
    while len(y) > 4 * _ROWS:
        line_count = _list_lines(places, n, height, stride, pointer(lines, 0))
        if line_count <= _MOST_LINES or height <= _ROWS // 4:
            break
        height //= 2
    tiles = 0
    for j in range(0, n + 1, _TILE):
        tiles += (n + 4 - max(j - j % 4, known)) // 4
    share = min(line_count // tiles + 1, height)
    rate = (share << 8) // height

    for start in range(0, len(y), height):
        rows = min(height, len(y) - start)
        for m in range(rows):
            scales[m] = pointer(factors, start)[m] if len(factors) else 1.0
        for j in range(0, n, LANES):
            group, adjacent = load(places, j), are_adjacent(pointer(places, j), LANES, size)
            for m in range(rows):
                x = read_entries(source, kind, (start + m) * stride, group, adjacent)
                store(panel, m * length + j, x * splat(scales[m]))
        for m in range(rows):
            panel[m * length + n] = scales[m] * pointer(y, start)[m]

        following, fetched = pointer(source, (start + rows) * stride), 0
        for j in range(0, n + 1, _TILE):
            for i in range(max(j - j % 4, known), n + 1, 4):
                upcoming = following, pointer(lines, fetched), rate
                _add_tile(panel, rows, length, i, j, sums, upcoming)
                fetched = min(fetched + share, line_count)

    for i in range(known, n + 1):
        row, total = pointer(sums, i * length), pointer(gram, i * (n + 1))
        for j in range(i + 1):
            total[j] += row[j]


@helper
def _mirror(gram: Floats) -> None:
    for start in range(0, len(gram), 32):  # In bands, so that both triangles stay in cache.
        for j in range(start + 1, len(gram)):
            row = gram[j]
            for i in range(start, min(start + 32, j)):
                gram[i, j] = row[i]


@kernel
def complete(gram: Floats, smallest: float, largest: float, resolution: float) -> tuple[bool, bool]:
    """Copy the lower triangle to the upper one, and look for signs of lost information.

    Returns
    -------
    in_range : bool
        Whether the whole diagonal lies between `smallest` and `largest`.
    parallel : bool
        Whether some member's angle to y has a squared sine under `resolution`.
    """
    _mirror(gram)
    n = len(gram) - 1
    in_range, parallel = smallest <= gram[n, n] <= largest, False
    for j in range(n):
        in_range &= smallest <= gram[j, j] <= largest
        parallel |= gram[n, j] ** 2 > (1.0 - resolution) * gram[j, j] * gram[n, n]
    return in_range, parallel
