"""A matrix product whose bits, unlike those of BLAS, do not depend on any number of threads."""

from ...common.arrays import Floats, Indices
from ..compiler.policy import kernel
from ..compiler.simd import LANES, load, pointer, prefetch, store
from ..linalg import first_aligned
from .matrix import Bytes, Layout, are_adjacent, read_entries
from .tile import WIDE, add_wide_tile

_ROWS = 128  # Of X at a time: a tile's share of them stays in the first-level cache.
_COLUMNS = 96
SCRATCH_SIZE = _ROWS * _COLUMNS + 8


@kernel
def add_product(
    A: Floats,
    data: Bytes,
    layout: Layout,
    offsets: Indices,
    squared: bool,
    out: Floats,
    scratch: Floats,
) -> None:
    """Add ``A @ X`` to `out`, or ``A @ X**2``.

    A has a multiple of 4 rows. X is the columns at `offsets`, which are padded to whole tiles.
    """
    (count, depth), width, (kind, size, stride) = A.shape, len(offsets), layout
    source, places = pointer(data, 0), pointer(offsets, 0)
    panel = pointer(scratch, first_aligned(scratch))
    for start in range(0, depth, _ROWS):
        rows = min(_ROWS, depth - start)
        for first in range(0, width, _COLUMNS):
            columns = min(_COLUMNS, width - first)
            for j in range(0, columns, LANES):
                at = pointer(places, first + j)
                group, adjacent = load(at, 0), are_adjacent(at, LANES, size)
                packed = pointer(panel, j // WIDE * WIDE * _ROWS + j % WIDE)
                for m in range(rows):
                    prefetch(source, (start + m) * stride + at[0] + 256)
                    x = read_entries(source, kind, (start + m) * stride, group, adjacent)
                    store(packed, m * WIDE, x * x if squared else x)
            for i in range(0, count, 4):
                own = pointer(A, i * depth + start), 1, depth
                for j in range(0, columns, WIDE):
                    others, tile = (pointer(panel, j * _ROWS), WIDE), pointer(out, i * width)
                    tile = pointer(tile, first + j)
                    add_wide_tile(own, others, rows, tile, width, (source, places, 0))
