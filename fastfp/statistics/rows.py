"""From rows in memory to `Statistics`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common import resources, validation
from ..common.arrays import as_floats, block_rows, spans
from ..kernels.dense import complete
from .core import Statistics
from .gram import lower_gram
from .guards import (
    GRAM_TOLERANCE,
    LARGEST,
    RESOLUTION,
    SMALLEST,
    choose_exponent,
    is_blurred,
    measure_norms,
)


def from_rows(
    X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any] | None, first_row: int = 0
) -> Statistics:
    """Reduce rows that `validation.rows` has checked. Errors count rows from `first_row`."""
    resources.require_room_for_gram(*X.shape)
    gram, exponent = lower_gram(X, y, weights), 0
    in_range, parallel = complete(gram, SMALLEST, LARGEST, RESOLUTION)
    if not in_range:
        exponent = choose_exponent(measure_norms(gram, X, y, weights, first_row))
        if exponent:
            gram = lower_gram(X, y, weights, math.ldexp(1.0, -exponent))
            _, parallel = complete(gram, SMALLEST, LARGEST, RESOLUTION)
            if not np.isfinite(gram).all():
                raise ValueError("X, y and sample_weight are too extreme for float64; rescale them")
    if gram[0, 0] != gram[-1, -1] and len(X) and X.item(0) in (1, -1):
        _warn_of_zero_one_labels(X, y)
    return Statistics(gram, exponent, len(X), parallel and is_blurred(gram, X, y, weights))


def _warn_of_zero_one_labels(X: NDArray[Any], y: NDArray[Any]) -> None:
    if y.min() == 0 and y.max() == 1:
        blocks = spans(len(X), block_rows(X.shape[1]))
        labels = np.count_nonzero(y) == np.count_nonzero(y == 1)
        if labels and X[:1000].min() < 0 and all(np.all(np.abs(X[span]) == 1) for span in blocks):
            validation.warn("X holds ±1 votes but y holds 0/1 labels; pass 2 * y - 1 as y")


def is_consistent(
    stats: Statistics, X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any] | None
) -> bool:
    """Return whether the rows reproduce yᵀy and the first entry of b."""
    if stats.exponent:  # The sums below would leave float64's range.
        return np.allclose(from_rows(X, y, weights).gram, stats.gram, GRAM_TOLERANCE, 0.0)
    yty = first = 0.0
    for span in spans(len(X), block_rows(1)):
        target, member = as_floats(y[span]), as_floats(X[span, 0])
        weighted = target if weights is None else target * weights[span]
        yty, first = yty + float(weighted @ target), first + float(weighted @ member)
    if not math.isfinite(yty + first):
        from_rows(X, y, weights)  # Names the entry.
    gram = stats.gram
    return bool(
        abs(yty - gram[-1, -1]) <= GRAM_TOLERANCE * yty
        and abs(first - gram[-1, 0]) <= GRAM_TOLERANCE * math.sqrt(yty * gram[0, 0])
    )
