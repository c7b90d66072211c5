"""The Gram matrix of each fold's errors, in one read of the members, wherever each lies.

A panel of one fold's rows is gathered, less the targets, and is multiplied while it is in cache.
"""

import math

from numba import types

from ...common.arrays import Floats, Indices
from ..compiler.policy import FLOATS, INDICES, entry, inlined
from ..compiler.simd import LANES, load, maximum, pointer, splat, store
from ..compiler.untyped import VECTOR, first_byte
from ..linalg import first_aligned
from .matrix import Array, read_entries
from .tile import add_tiles

ROWS = 120  # In a panel. An odd number of cache lines spreads the members over the cache's sets.

Members = tuple[Array, Indices]  # The first one, and the offsets of all, which may be anywhere.


def scratch_size(width: int) -> int:
    """Return the length of the buffer that `add_folds` needs for Gram matrices of this width."""
    return (width + 2) * ROWS + 8


@inlined
def _greatest_lane(vector: Floats, room: Floats) -> float:
    store(room, 0, vector)
    greatest = room[0]
    for lane in range(1, LANES):
        greatest = max(greatest, room[lane])
    return greatest


@entry(
    types.Tuple([VECTOR, INDICES]),
    FLOATS,
    types.float64,
    FLOATS,
    INDICES,
    INDICES,
    types.float64[:, :, ::1],
    FLOATS,
    INDICES,
)
def add_folds(
    members: Members,
    targets: Floats,
    baseline: float,
    factors: Floats,
    order: Indices,
    bounds: Indices,
    grams: Floats,
    scratch: Floats,
    places: Indices,
) -> tuple[float, float]:
    """Add each row of ``[X - targets, targets - baseline]``, times its factor, to its fold's G.

    Fold k has the rows ``order[bounds[k] : bounds[k + 1]]``. Only lower triangles are formed.
    `grams` are as wide as `tile.width_of` says, and `places` has room for `ROWS`. A factor is the
    square root of a sample weight.

    Returns the least and the greatest entry of X that is not NaN.
    """
    (column, offsets), (folds, width, _) = members, grams.shape
    source, size, stride = first_byte(column), column.itemsize, column.strides[0]
    n, starts = len(offsets), pointer(offsets, 0)
    panel = pointer(scratch, first_aligned(scratch))
    shifts, scales = pointer(panel, width * ROWS), pointer(panel, (width + 1) * ROWS)
    highest = minus_lowest = splat(-math.inf)
    longest = 0
    for fold in range(folds):
        longest = max(longest, bounds[fold + 1] - bounds[fold])
    # The folds take turns, since their rows often share cache lines.
    for done in range(0, longest, ROWS):
        for fold in range(folds):
            first = bounds[fold] + done
            count = min(ROWS, bounds[fold + 1] - first)
            if count <= 0:
                continue
            rows = count + -count % LANES
            for m in range(rows):  # The last row pads the last vector, with a factor of 0.
                row = order[first + min(m, count - 1)]
                places[m], shifts[m] = row * stride, -targets[row]
                scales[m] = factors[row] if m < count else 0.0
                panel[n * ROWS + m] = scales[m] * (targets[row] - baseline)
            for m in range(0, rows, LANES):
                group, shift, scale = load(places, m), load(shifts, m), load(scales, m)
                for j in range(n):
                    x = read_entries(source, size, starts[j], group, False)
                    highest = maximum(x, highest)
                    minus_lowest = maximum(x * splat(-1.0), minus_lowest)
                    store(panel, j * ROWS + m, (x + shift) * scale)
            # Folds whose rows are mixed each fetch a share of those that the next turn will read.
            mixed = (order[first + count - 1] - order[first]) // count + 1
            following = pointer(source, places[count - 1] + fold % mixed * ROWS * stride)
            sums = pointer(grams, fold * width**2)
            add_tiles(panel, (n, ROWS, rows), sums, following, (size, stride, starts))
    return -_greatest_lane(minus_lowest, panel), _greatest_lane(highest, panel)
