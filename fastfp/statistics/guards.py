"""Guards against what a float64 Gram matrix cannot hold: extreme scales, and cancellation."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common import validation
from ..common.arrays import EPSILON, Floats, as_floats, block_rows, spans
from ..kernels.gram.dense import LARGEST, RANGE_EXPONENT, RESOLUTION, SMALLEST

# With a squared error under this share of yᵀy, G holds a member's errors to under ten digits.
_NEAR = 1e-6
_EXACT_COUNTS = 2.0**32  # Smaller sums that are all whole, as those of votes, are exact.
_OFFSET_SPREAD = 1e-2  # A y whose range is under this share of its size has an offset.
_SAME = 1e-13  # Of their squares: members that differ by less are copies.


def measure_norms(
    squares: Floats, X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any] | None, first_row: int
) -> Floats:
    """Return about log2 of each column's norm, y's last. Name any NaN or infinity.

    The rows are read for the columns whose computed `squares` are out of range.
    """
    doubtful = ~((squares >= SMALLEST) & (squares <= LARGEST))
    members = np.flatnonzero(doubtful[:-1])
    with np.errstate(all="ignore"):
        logs = np.where(doubtful, -np.inf, 0.5 * np.log2(squares))
        if not len(members) and not y.any():  # As in every problem that is posed on errors.
            return logs
        for span in spans(len(X), block_rows(X.shape[1])):
            block = np.column_stack([as_floats(X[span][:, members]), as_floats(y[span])])
            if not np.isfinite(block).all():
                validation.require_finite(as_floats(X[span]), "X", first_row + span.start)
                validation.require_finite(block[:, -1], "y", first_row + span.start)
            if not doubtful[-1]:
                block = block[:, :-1]
            if block.any():
                sizes = np.log2(np.abs(block))
                if weights is not None:
                    sizes += 0.5 * np.log2(as_floats(weights[span]))[:, None]
                logs[doubtful] = np.maximum(logs[doubtful], sizes.max(axis=0))
    return logs


def choose_exponent(log_norms: Floats) -> int:
    """Return the power of two to divide by, so that y and the largest column are in range."""
    largest, half_range = log_norms.max(), RANGE_EXPONENT // 2
    target = log_norms[-1] if log_norms[-1] > -math.inf else largest
    if largest == -math.inf or -half_range <= target <= largest <= half_range:
        return 0
    if largest - target > 2 * half_range:
        raise ValueError(
            f"member {log_norms.argmax()} is over 1e120 times as large as y, "
            "which float64 cannot resolve; rescale it"
        )
    return int(np.clip((largest + target) // 2, -1000, 1000))


def require_representable(sums: Floats) -> None:
    """Refuse sums that have overflowed in spite of the scaling."""
    if not np.isfinite(sums).all():
        raise ValueError("X, y and sample_weight are too extreme for float64; rescale them")


class Blur(NamedTuple):
    """Whether cancellation in G hides differences that matter, and why."""

    blurred: bool = False
    near_perfect: bool = False  # The cause is members that all but equal y, and not an offset.


def find_blur(
    d: Floats, b: Floats, yty: float, X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any] | None
) -> Blur:
    """Look for members that G shows as parallel to y but that are, by the rows, not quite so.

    Without an offset, one such member does no harm: G tells it from all the others.
    """
    members = np.flatnonzero(b * b > (1 - RESOLUTION) * d * yty)
    low, high = float(y.min()), float(y.max())
    size = max(high, -low)
    offset = high - low <= _OFFSET_SPREAD * size
    if len(members) < (1 if offset else 2):
        return Blur()
    ratios = b[members] / yty
    slack = 16 * EPSILON * math.sqrt(len(y)) * np.abs(ratios) * size  # The rounding of a long sum.
    for span in spans(len(X), block_rows(len(members))):
        apart = np.abs(X[span][:, members] - np.outer(y[span], ratios)) > slack
        if (apart if weights is None else apart[weights[span] > 0]).any():
            return Blur(True, not offset)
    return Blur()


def is_blurred_by_gram(gram: Floats, *, suspected: bool = False) -> bool:
    """As `find_blur`, without the rows. If `suspected`, one member parallel to y is enough."""
    d, b, yty = gram.diagonal()[:-1], gram[-1, :-1], gram[-1, -1]
    apart = d * yty - b * b
    near = apart < RESOLUTION * d * yty
    if suspected:
        return bool(near.any())
    if np.count_nonzero(near) < 2:
        return False
    # An angle may round to nothing, while the norms still show that a member is not quite y.
    sizes = np.abs(d - yty)
    unequal = (sizes > 64 * EPSILON * yty) & (sizes < math.sqrt(RESOLUTION) * yty)
    return bool(np.any(near & ((apart > 64 * EPSILON * d * yty) | unequal)))


def is_blurred_by_errors(errors: Floats) -> Any:
    """As `find_blur`, from the Gram matrix of ``[X - y, y]``, or for each of a stack of them."""
    squares, yty = np.diagonal(errors, axis1=-2, axis2=-1)[..., :-1], errors[..., -1, -1:]
    near = squares < RESOLUTION * yty
    apart = squares * yty * (1 - RESOLUTION) > errors[..., -1, :-1] ** 2  # Not a multiple of y.
    return (np.count_nonzero(near, axis=-1) > 1) & (near & apart).any(axis=-1)


def hides_errors(gram: Floats) -> bool:
    """Return whether G is too coarse to give some member's errors."""
    d, b, yty = gram.diagonal()[:-1], gram[-1, :-1], gram[-1, -1]
    if (d - 2 * b).min() >= (_NEAR - 1) * yty:
        return False
    return not (1 <= yty < _EXACT_COUNTS and np.array_equal(gram, gram.round()))


def first_copies(G: Floats, X: NDArray[Any] | None = None) -> NDArray[np.intp]:
    """Return, for each member, the first one that G cannot tell from it.

    Given a matrix with a column for each member, those columns must be equal too.
    """
    d, first = G.diagonal(), np.empty(len(G), np.intp)
    for span in spans(len(G), block_rows(len(G))):
        sizes = d + d[span, None]
        first[span] = (sizes - 2 * G[span] <= _SAME * sizes).argmax(axis=1)
    if X is not None:
        for j in np.flatnonzero(first != np.arange(len(G))):
            first[j] = first[j] if np.array_equal(X[:, j], X[:, first[j]]) else j
    return first
