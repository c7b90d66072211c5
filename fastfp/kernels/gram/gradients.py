"""The gradients of many sparse blends of the same members, each under its own sample weights."""

from ...common.arrays import Floats, Indices
from ..compiler.policy import kernel
from ..compiler.simd import LANES, load, multiply_add, pointer, prefetch, splat, store

ROWS = 8 * LANES  # In a block. Their residuals stay in registers.


@kernel
def add_gradients(
    blocks: Floats,
    y: Floats,
    S: Floats,
    members: Indices,
    counts: Indices,
    W: Floats,
    R: Floats,
    sums: Floats,
) -> None:
    """For each problem t, set ``R[t] = S[t] * (Xw - y)``, and add some of ``XᵀR[t]`` to `sums`.

    Parameters
    ----------
    blocks
        X, as (blocks, N, `ROWS`).
    members, counts, W
        The first ``counts[t, 0]`` of ``members[t]`` have the weights ``W[t]``, and the first
        ``counts[t, 1]`` get a gradient. If none does, the problem is skipped.
    sums
        A vector for each entry of `members`, whose lanes add up to its gradient.
    """
    size, width, length = blocks.shape[1] * ROWS, members.shape[1], len(y)
    for k in range(len(blocks)):
        block, target, minus = pointer(blocks, k * size), pointer(y, k * ROWS), splat(-1.0)
        for t in range(len(members)):
            if not counts[t, 1]:
                continue
            listed, w = pointer(members, t * width), pointer(W, t * width)
            a, b = minus * load(target, 0), minus * load(target, LANES)
            c, d = minus * load(target, 2 * LANES), minus * load(target, 3 * LANES)
            e, f = minus * load(target, 4 * LANES), minus * load(target, 5 * LANES)
            g, h = minus * load(target, 6 * LANES), minus * load(target, 7 * LANES)
            for i in range(counts[t, 0]):
                x, share = pointer(block, listed[i] * ROWS), splat(w[i])
                a = multiply_add(share, load(x, 0), a)
                b = multiply_add(share, load(x, LANES), b)
                c = multiply_add(share, load(x, 2 * LANES), c)
                d = multiply_add(share, load(x, 3 * LANES), d)
                e = multiply_add(share, load(x, 4 * LANES), e)
                f = multiply_add(share, load(x, 5 * LANES), f)
                g = multiply_add(share, load(x, 6 * LANES), g)
                h = multiply_add(share, load(x, 7 * LANES), h)

            s, r = pointer(S, t * length + k * ROWS), pointer(R, t * length + k * ROWS)
            for line in range(ROWS, 2 * ROWS, 8):
                prefetch(s, line)
                prefetch(r, line)
            a, b = a * load(s, 0), b * load(s, LANES)
            c, d = c * load(s, 2 * LANES), d * load(s, 3 * LANES)
            e, f = e * load(s, 4 * LANES), f * load(s, 5 * LANES)
            g, h = g * load(s, 6 * LANES), h * load(s, 7 * LANES)
            for place, residual in enumerate((a, b, c, d, e, f, g, h)):
                store(r, place * LANES, residual)

            own = pointer(sums, t * width * LANES)
            for i in range(counts[t, 1]):
                x = pointer(block, listed[i] * ROWS)
                prefetch(x, size + t * 8 % ROWS)  # Between them, the problems fetch the next block.
                left = multiply_add(a, load(x, 0), load(own, i * LANES))
                left = multiply_add(b, load(x, LANES), left)
                left = multiply_add(c, load(x, 2 * LANES), left)
                left = multiply_add(d, load(x, 3 * LANES), left)
                right = multiply_add(f, load(x, 5 * LANES), e * load(x, 4 * LANES))
                right = multiply_add(g, load(x, 6 * LANES), right)
                store(own, i * LANES, left + multiply_add(h, load(x, 7 * LANES), right))
