"""Small vector operations.

Throughout the kernels, `gram` is the (N + 1, N + 1) matrix ``[X y]ᵀ[X y]``: G, bordered by b
and yᵀy.
"""

import numpy as np

from ..common.arrays import Floats
from .compiler.policy import helper, inlined
from .compiler.simd import LANES, load, multiply_add, pointer, splat, store


@inlined
def first_aligned(buffer: Floats) -> int:
    """Return the first index, 7 at most, that starts a cache line, where stores are faster."""
    return int(-np.int64(buffer.ctypes.data) & 63) >> 3


@inlined
def dot(a: Floats, b: Floats) -> float:
    """Return the inner product over the length of `a`."""
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@inlined
def copy(source: Floats, target: Floats) -> None:
    """Copy `source` to the start of `target`."""
    for j in range(len(source)):
        target[j] = source[j]


@inlined
def add_three(sums: Floats, stride: int, first: Floats, second: Floats, third: Floats) -> None:
    """Add three vectors to those of `sums` that are `stride` entries apart."""
    store(sums, 0, load(sums, 0) + first)
    store(sums, stride, load(sums, stride) + second)
    store(sums, 2 * stride, load(sums, 2 * stride) + third)


@inlined
def combine_rows(matrix: Floats, stride: int, w: Floats, n: int, out: Floats, length: int) -> None:
    """Set `length` entries of `out` to the sum of n rows of `matrix`, each times its weight.

    Rows of non-zero weight are read four at a time. Others may pad a four, so all must be finite.
    """
    last = length - LANES
    for j in range(length):
        out[j] = 0.0
    a = b = c = d = pending = 0
    for i in range(n):
        if w[i] != 0.0:
            a, b, c, d, pending = i, a, b, c, pending + 1
        if pending == 4 or (pending and i == n - 1):
            wa, wb = w[a], w[b] if pending > 1 else 0.0
            wc, wd = w[c] if pending > 2 else 0.0, w[d] if pending > 3 else 0.0
            ga, gb = pointer(matrix, a * stride), pointer(matrix, b * stride)
            gc, gd = pointer(matrix, c * stride), pointer(matrix, d * stride)
            if last < 0:
                for j in range(length):
                    out[j] += wa * ga[j] + wb * gb[j] + wc * gc[j] + wd * gd[j]
            else:
                # The last vector overlaps the one before. A scalar tail would round differently,
                # and so break ties between identical members.
                end = load(out, last)
                for start in range(0, length, LANES):
                    j = min(start, last)
                    total = load(out, j) if start < last else end
                    total = multiply_add(splat(wa), load(ga, j), total)
                    total = multiply_add(splat(wb), load(gb, j), total)
                    total = multiply_add(splat(wc), load(gc, j), total)
                    store(out, j, multiply_add(splat(wd), load(gd, j), total))
            pending = 0


@helper
def gram_product(gram: Floats, w: Floats, out: Floats) -> None:
    """Set ``out[:N]`` to Gw. w and `out` are pointers for every caller, so this compiles once."""
    n = len(gram) - 1
    if not LANES <= n <= 2 * LANES:
        combine_rows(gram, n + 1, w, n, out, n)
        return
    first = last = splat(0.0)  # Of so few rows, skipping some costs more than it saves.
    for i in range(n):
        first = multiply_add(splat(w[i]), load(pointer(gram, i * (n + 1)), 0), first)
        last = multiply_add(splat(w[i]), load(pointer(gram, i * (n + 1)), n - LANES), last)
    store(out, 0, first)
    store(out, n - LANES, last)
