"""A solve on each of many Gram matrices."""

from ...common.arrays import Flags, Floats, Indices
from ..compiler.policy import kernel
from ..compiler.simd import pointer
from ..gram.dense import inspect
from .grid import UNCERTIFIED, VERDICT, record
from .search import exact_steps

COLD, FROM_PREVIOUS, FROM_OWN = range(3)  # Where a solve starts.


@kernel
def solve_grams(
    grams: Floats,
    borders: Floats,
    limits: Floats,
    how: tuple[bool, float, int],
    guards: tuple[float, float, float],
    weights: Floats,
    figures: Floats,
    buffers: tuple[Floats, Indices, Floats, Flags],
) -> None:
    """Solve and certify each problem, into its rows of `weights` and `figures`.

    A problem that the `guards` of `inspect` object to, or that takes long, is left uncertified.

    Parameters
    ----------
    borders
        If not empty, there is one Gram matrix, and these take turns as its last row.
    limits
        t1 and t2 for each problem.
    how
        `sum_to_t1` and `theta`, as for `exact_steps`, and where to start.
    buffers
        The exact method's two; (3, N) for moments; and an empty mask.
    """
    (floats, integers, moments, nobody), (sum_to_t1, theta, start) = buffers, how
    n = weights.shape[1]
    for k in range(len(weights)):
        gram, w, t1, t2 = grams[0 if len(borders) else k], weights[k], limits[k, 0], limits[k, 1]
        border, previous = pointer(gram, n * (n + 1)), pointer(weights, (k - 1) * n)
        for j in range(n + 1 if len(borders) else 0):
            border[j] = borders[k, j]
        for j in range(n if start == FROM_PREVIOUS and k else 0):
            w[j] = previous[j]
        in_range, parallel = inspect(gram, guards[0], guards[1], guards[2])
        figures[k, VERDICT] = UNCERTIFIED
        if in_range and not parallel:
            keep = 0 if start == COLD else n
            report = exact_steps(
                gram, w[:0], nobody, w, t1, t2, sum_to_t1, theta, keep, floats, integers
            )
            record(gram, w, (t1, t2, sum_to_t1), report, moments, figures[k])
