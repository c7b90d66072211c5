"""The Gram matrix of real-valued outputs, for sets of members too few to keep BLAS busy."""

from numba import types

from ...common.arrays import Floats, Indices
from ..compiler.policy import FLOATS, INDICES, entry, helper, inlined, kernel
from ..compiler.simd import LANES, load, pointer, splat, store
from ..compiler.untyped import first_byte
from ..linalg import first_aligned
from . import narrow
from .matrix import CACHE_LINE, ROWS_TYPE, Rows, are_adjacent, read_entries, read_entry
from .tile import WIDE, add_wide_tile

# Inside this range of squared norms, no product that the solvers form leaves float64's.
RANGE_EXPONENT = 400
SMALLEST, LARGEST = 2.0**-RANGE_EXPONENT, 2.0**RANGE_EXPONENT
# Cancellation in G hides a difference between a member and y of under 1e-5 of their size, which
# is this much of their squares.
RESOLUTION = 1e-10

_ROWS = 96  # Rows a panel: the three vectors a row that a tile reads stay in the first-level cache.
# Of X in a panel, which must stay in the second-level cache. Wider vectors come with a larger one.
_MOST_LINES = 512 * LANES


@inlined
def scratch_sizes(n: int) -> tuple[int, int]:
    """Return the lengths of the two buffers that `add_runs` needs for n members."""
    floats = (_ROWS + n + 5) * _row_length(n) + _ROWS + 8
    if n <= narrow.MOST_NARROW:
        floats = max(floats, narrow.scratch_size(n))
    return floats, (_ROWS + 1) * (n + 1) + LANES + 2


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


@helper
def _add_rows(
    given: Rows,
    span: tuple[int, int],
    known: int,
    gram: Floats,
    scratch: Floats,
    places: Indices,
) -> None:
    """Add a span of rows by wide tiles. `places` are the members' offsets, and then scratch."""
    (X, y, weights), (first, stop), n = given, span, len(gram) - 1
    length, source, size, stride = _row_length(n), first_byte(X), X.itemsize, X.strides[0]
    lines = pointer(places, n + LANES)
    panel = pointer(scratch, first_aligned(scratch))
    sums = pointer(panel, _ROWS * length)
    scales = pointer(sums, (n + 5) * length)
    for k in range(min(_ROWS, stop - first) * length):
        panel[k] = 0.0
    for k in range((n + 5) * length):
        sums[k] = 0.0
    # The rest of `lines` may be left unset, since prefetching a wrong address is harmless.
    height, line_count, lines[0] = _ROWS, 0, 0
    while stop - first > 4 * _ROWS:
        line_count = _list_lines(places, n, height, stride, lines)
        if line_count <= _MOST_LINES or height <= _ROWS // 4:
            break
        height //= 2
    tiles = 0
    for j in range(0, n + 1, WIDE):
        tiles += (n + 4 - max(j - j % 4, known)) // 4
    share = min(line_count // tiles + 1, height)
    rate = (share << 8) // height

    for start in range(first, stop, height):
        rows = min(height, stop - start)
        narrow.read_factors(weights, start, rows, scales)
        for j in range(0, n, LANES):
            group, adjacent = load(places, j), are_adjacent(pointer(places, j), LANES, size)
            for m in range(rows):
                x = read_entries(source, size, (start + m) * stride, group, adjacent)
                store(panel, m * length + j, x * splat(scales[m]))
        for m in range(rows):
            target = read_entry(first_byte(y), y.itemsize, (start + m) * y.strides[0])
            panel[m * length + n] = scales[m] * target

        following, fetched = pointer(source, (start + rows) * stride), 0
        for j in range(0, n + 1, WIDE):
            for i in range(max(j - j % 4, known), n + 1, 4):
                upcoming = following, pointer(lines, fetched), rate
                own, others = pointer(panel, i), pointer(panel, j)
                add_wide_tile(own, others, rows, pointer(sums, i * length + j), length, upcoming)
                fetched = min(fetched + share, line_count)

    for i in range(known, n + 1):
        row, total = pointer(sums, i * length), pointer(gram, i * (n + 1))
        for j in range(i + 1):
            total[j] += row[j]


@entry(
    ROWS_TYPE,
    INDICES,
    types.int64,
    INDICES,
    types.float64[:, :, ::1],
    types.Tuple([FLOATS, INDICES]),
)
def add_runs(
    rows: Rows,
    members: Indices,
    known: int,
    runs: Indices,
    grams: Floats,
    buffers: tuple[Floats, Indices],
) -> None:
    """Add runs of the rows of ``[X y]``, with their weights, to Gram matrices.

    Parameters
    ----------
    members
        The columns of X to take; empty for all.
    known
        How many rows of each matrix need no adding to.
    runs
        For each run in turn: its first row, the row after its last, and its place in `grams`.
        Empty for all the rows, and one matrix.
    """
    (X, _, _), (scratch, places) = rows, buffers
    n, step = grams.shape[1] - 1, X.strides[1]
    for j in range(n + LANES):  # The last member pads the last vector.
        places[j] = step * (members[min(j, n - 1)] if len(members) else min(j, n - 1))
    scattered = len(members) > 0 and abs(step) < abs(X.strides[0])  # Wide tiles fetch those better.
    for k in range(0, max(len(runs), 1), 3):
        start, stop, slot = (runs[k], runs[k + 1], runs[k + 2]) if len(runs) else (0, len(X), 0)
        gram = grams[slot]
        if n <= narrow.MOST_NARROW and not scattered and not known:
            narrow.add_rows(rows, (start, stop), pointer(places, 0), gram, scratch)
        else:
            _add_rows(rows, (start, stop), known, gram, scratch, pointer(places, 0))
            mirror(gram)


@helper
def mirror(gram: Floats) -> None:
    """Copy the lower triangle to the upper one."""
    for start in range(0, len(gram), 32):  # In bands, so that both triangles stay in cache.
        for j in range(start + 1, len(gram)):
            row = gram[j]
            for i in range(start, min(start + 32, j)):
                gram[i, j] = row[i]


@inlined
def is_parallel(gram: Floats, j: int) -> bool:
    """Return whether a member's angle to y has a squared sine under `RESOLUTION`."""
    n = len(gram) - 1
    return gram[n, j] * gram[n, j] > (1.0 - RESOLUTION) * gram[j, j] * gram[n, n]


@inlined
def inspect(gram: Floats) -> tuple[bool, bool]:
    """Return whether yᵀy and the members' squares are in range, and any member `is_parallel`."""
    n = len(gram) - 1
    in_range, parallel = SMALLEST <= gram[n, n] <= LARGEST, False
    for j in range(n):
        in_range &= gram[j, j] <= LARGEST
        parallel |= is_parallel(gram, j)
    return in_range, parallel


@kernel
def complete(gram: Floats) -> tuple[bool, bool]:
    """Mirror the lower triangle, and `inspect` the result."""
    mirror(gram)
    return inspect(gram)
