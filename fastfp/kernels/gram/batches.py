"""The Gram matrices of rolling windows, which share most of their rows."""

from ...common.arrays import Floats
from ..compiler.policy import inlined, kernel
from ..compiler.simd import LANES, load, multiply_add, pointer, splat, store


@inlined
def _add_outer_products(Z: Floats, start: int, stop: int, total: Floats, size: int) -> None:
    """Add the rows' products to `total`. The rows of both are padded to whole vectors."""
    length = Z.shape[1]
    for m in range(start, stop):
        row = pointer(Z, m * length)
        for j in range(0, length, LANES):
            x, column = load(row, j), pointer(total, j)
            for i in range(size):
                store(column, i * length, multiply_add(splat(row[i]), x, load(column, i * length)))


@kernel
def gram_by_windows(
    Z: Floats, window: int, step: int, shared: Floats, grams: Floats, scratch: Floats
) -> None:
    """Set ``grams[k]`` to `shared` plus the Gram matrix of `window` rows of Z from ``k * step``.

    Subtracting a row would leave its rounding error behind. So the windows that span one cut are
    each a sum backward from it, plus a sum forward. Z's rows are padded to whole vectors, as are
    those of `shared` and `scratch`.
    """
    count, size, length = len(grams), grams.shape[1], Z.shape[1]
    total, span = pointer(scratch, 0), window // step
    for first in range(0, count, span):
        last = min(first + span, count)
        for j in range(size * length):
            total[j] = 0.0
        for k in range(last - 1, first - 1, -1):
            _add_outer_products(Z, k * step, (k + 1) * step, total, size)
            for i in range(size):
                row, own = pointer(grams, (k * size + i) * size), pointer(total, i * length)
                for j in range(size):
                    row[j] = own[j]
        for j in range(size * length):
            total[j] = pointer(shared, 0)[j]
        for k in range(first, last):
            start = last * step if k == first else (k - 1) * step + window
            _add_outer_products(Z, start, k * step + window, total, size)
            for i in range(size):
                row, own = pointer(grams, (k * size + i) * size), pointer(total, i * length)
                for j in range(size):
                    row[j] += own[j]
