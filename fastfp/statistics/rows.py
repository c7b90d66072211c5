"""From rows in memory to `Statistics`."""

import math

import numpy as np

from ..common import resources
from ..common.arrays import as_floats, block_rows, spans
from .core import Statistics
from .gram import complete, lower_gram
from .guards import (
    GRAM_TOLERANCE,
    choose_exponent,
    find_blur,
    measure_norms,
    require_representable,
    warn_of_zero_one_labels,
)
from .weighted import WeightedRows


def from_rows(rows: WeightedRows, first_row: int = 0, *, as_given: bool = True) -> Statistics:
    """Reduce rows that `validation.rows` has checked. Errors count rows from `first_row`.

    Only rows `as_given` by the user draw advice on how to code y.
    """
    X, y, weights, _ = rows
    resources.require_room_for_gram(*X.shape)
    gram, exponent = lower_gram(rows), 0
    in_range, parallel = complete(gram)
    if not in_range:
        exponent = choose_exponent(measure_norms(gram.diagonal(), X, y, weights, first_row))
        if exponent:
            gram = lower_gram(WeightedRows(X, y, weights, math.ldexp(1.0, -exponent)))
            _, parallel = complete(gram)
            require_representable(gram)
    # ±1 votes with ±1 labels have equal norms, and need no look at the rows.
    if as_given and gram[0, 0] != gram[-1, -1]:
        warn_of_zero_one_labels(X, y)
    if not parallel:
        return Statistics(gram, exponent, len(X))
    blur = find_blur(gram.diagonal()[:-1], gram[-1, :-1], gram[-1, -1], X, y, weights)
    return Statistics(gram, exponent, len(X), *blur)


def is_consistent(stats: Statistics, rows: WeightedRows) -> bool:
    """Return whether the rows reproduce yᵀy and the first entry of b."""
    X, y, weights, _ = rows
    if stats.exponent:  # The sums below would leave float64's range.
        return np.allclose(from_rows(rows).gram, stats.gram, GRAM_TOLERANCE, 0.0)
    yty = first = 0.0
    for span in spans(len(X), block_rows(1)):
        target = as_floats(y[span])
        weighted = target if weights is None else target * weights[span]
        yty, first = yty + float(weighted @ target), first + float(weighted @ X[span, 0])
    if not math.isfinite(yty + first):
        from_rows(rows)  # Names the entry.
    gram = stats.gram
    return bool(
        abs(yty - gram[-1, -1]) <= GRAM_TOLERANCE * yty
        and abs(first - gram[-1, 0]) <= GRAM_TOLERANCE * math.sqrt(yty * gram[0, 0])
    )
