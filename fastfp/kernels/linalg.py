"""Small vector operations.

Throughout the kernels, `gram` is the (N + 1, N + 1) matrix ``[X y]ᵀ[X y]``: G, bordered by b
and yᵀy.
"""

from .policy import Floats, helper, inlined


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


@helper
def gram_product(gram: Floats, w: Floats, out: Floats) -> None:
    """Set ``out[:N]`` to Gw, reading only the rows of non-zero weights, four at a time."""
    n = len(gram) - 1
    for j in range(n):
        out[j] = 0.0
    a = b = c = pending = 0
    for d in range(n):
        if w[d] == 0.0:
            continue
        if pending < 3:
            a, b, c, pending = d, a, b, pending + 1
            continue
        wa, wb, wc, wd = w[a], w[b], w[c], w[d]
        ga, gb, gc, gd = gram[a], gram[b], gram[c], gram[d]
        for j in range(n):
            out[j] += wa * ga[j] + wb * gb[j] + wc * gc[j] + wd * gd[j]
        pending = 0
    if pending:
        wa, wb, wc = w[a], w[b] if pending > 1 else 0.0, w[c] if pending > 2 else 0.0
        ga, gb, gc = gram[a], gram[b], gram[c]
        for j in range(n):
            out[j] += wa * ga[j] + wb * gb[j] + wc * gc[j]
