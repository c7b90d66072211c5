"""The Gram matrix of real-valued outputs, for sets of members too few to keep BLAS busy."""

from ...common.arrays import Floats, Indices
from ..compiler.policy import inlined, kernel
from ..compiler.simd import LANES, load, pointer, splat, store
from ..linalg import first_aligned
from .matrix import CACHE_LINE, Bytes, Layout, are_adjacent, read_entries
from .tile import WIDE, add_wide_tile

_ROWS = 96  # Rows a panel: the three vectors a row that a tile reads stay in the first-level cache.
# Of X in a panel, which must stay in the second-level cache. Wider vectors come with a larger one.
_MOST_LINES = 512 * LANES


def scratch_sizes(n: int) -> tuple[int, int]:
    """Return the lengths of the two buffers that `add_rows` needs for n members."""
    return (_ROWS + n + 5) * _row_length(n) + _ROWS + 8, _ROWS * (n + 1) + 2


@inlined
def _row_length(n: int) -> int:
    """Return room for whole tiles, as an odd number of cache lines to spread rows over the sets."""
    return 8 * ((-(-(n + 1) // WIDE) * WIDE + 7) // 8 | 1)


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
    for k in range(min(_ROWS, len(y)) * length):
        panel[k] = 0.0
    for k in range((n + 5) * length):
        sums[k] = 0.0
    # The rest of `lines` may be left unset, since prefetching a wrong address is harmless.
    height, line_count, lines[0] = _ROWS, 0, 0
    while len(y) > 4 * _ROWS:
        line_count = _list_lines(places, n, height, stride, pointer(lines, 0))
        if line_count <= _MOST_LINES or height <= _ROWS // 4:
            break
        height //= 2
    tiles = 0
    for j in range(0, n + 1, WIDE):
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
        for j in range(0, n + 1, WIDE):
            for i in range(max(j - j % 4, known), n + 1, 4):
                upcoming = following, pointer(lines, fetched), rate
                own, others = (pointer(panel, i), length, 1), (pointer(panel, j), length)
                add_wide_tile(own, others, rows, pointer(sums, i * length + j), length, upcoming)
                fetched = min(fetched + share, line_count)

    for i in range(known, n + 1):
        row, total = pointer(sums, i * length), pointer(gram, i * (n + 1))
        for j in range(i + 1):
            total[j] += row[j]


@inlined
def mirror(gram: Floats) -> None:
    """Copy the lower triangle to the upper one."""
    for start in range(0, len(gram), 32):  # In bands, so that both triangles stay in cache.
        for j in range(start + 1, len(gram)):
            row = gram[j]
            for i in range(start, min(start + 32, j)):
                gram[i, j] = row[i]


@inlined
def inspect(gram: Floats, smallest: float, largest: float, resolution: float) -> tuple[bool, bool]:
    """Look for signs of lost information.

    Returns
    -------
    in_range : bool
        Whether yᵀy lies between `smallest` and `largest`, and no member's square is above that.
    parallel : bool
        Whether some member's angle to y has a squared sine under `resolution`.
    """
    n = len(gram) - 1
    in_range, parallel = smallest <= gram[n, n] <= largest, False
    for j in range(n):
        in_range &= gram[j, j] <= largest
        parallel |= gram[n, j] * gram[n, j] > (1.0 - resolution) * gram[j, j] * gram[n, n]
    return in_range, parallel


@kernel
def complete(gram: Floats, smallest: float, largest: float, resolution: float) -> tuple[bool, bool]:
    """Mirror the lower triangle, and `inspect` the result."""
    mirror(gram)
    return inspect(gram, smallest, largest, resolution)
