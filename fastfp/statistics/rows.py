"""From rows in memory to `Statistics`."""

import functools
from collections.abc import Callable

import numpy as np

from ..common import resources
from ..common.arrays import Floats, block_rows, spans
from ..kernels.gram.dense import complete
from ..kernels.gram.matrix import READABLE
from ..kernels.gram.narrow import GRAM_TOLERANCE, could_be_of
from .coding import find_coding, require_one_coding
from .core import Statistics
from .gram import lower_gram
from .guards import (
    choose_exponent,
    find_blur,
    hides_errors,
    measure_norms,
    require_representable,
)
from .weighted import WeightedRows


def from_rows(rows: WeightedRows, first_row: int = 0, *, as_given: bool = True) -> Statistics:
    """Reduce rows that `validation.rows` has checked. Errors count rows from `first_row`.

    Only rows `as_given` by the user are checked for how they code classes.
    """
    X, y, weights = rows
    resources.require_room_for_gram(*X.shape)
    gram, exponent = lower_gram(rows), 0
    in_range, parallel = complete(gram)
    if not in_range:
        exponent = choose_exponent(measure_norms(gram.diagonal(), X, y, weights, first_row))
        if exponent:
            gram = _gram_of_copies(rows, lambda block: block.rescaled(exponent))
            _, parallel = complete(gram)
            require_representable(gram)
    # ±1 votes with ±1 labels have equal norms, and need no look at the rows.
    if as_given and gram[0, 0] != gram[-1, -1]:
        require_one_coding(find_coding(X, y), len(X))
    if not parallel:
        return Statistics(gram, exponent, len(X))
    blur = find_blur(gram.diagonal()[:-1], gram[-1, :-1], gram[-1, -1], X, y, weights)
    errors = _gram_of_errors(rows, exponent) if blur.blurred else None
    return Statistics(gram, exponent, len(X), *blur, errors)


def joinable(stats: Statistics, rows: WeightedRows) -> Statistics:
    """Return the rows' statistics with all that `join` needs, since a sum may be blurred."""
    if stats.errors is not None or not hides_errors(stats.gram):
        return stats
    return stats._replace(errors=_gram_of_errors(rows, stats.exponent))


def _gram_of_errors(rows: WeightedRows, exponent: int) -> Floats:
    """Return the Gram matrix of ``[X - y, y]``."""
    resources.require_room_for_gram(len(rows.X), rows.X.shape[1], extra=3)
    complete(gram := _gram_of_copies(rows, lambda block: block.errors().rescaled(exponent)))
    return gram


def _gram_of_copies(rows: WeightedRows, change: Callable[[WeightedRows], WeightedRows]) -> Floats:
    m, n = rows.X.shape
    grams = (lower_gram(change(rows.cut(span))) for span in spans(m, max(block_rows(n), n)))
    with np.errstate(all="ignore"):
        return functools.reduce(np.ndarray.__iadd__, grams)


def is_consistent(stats: Statistics, rows: WeightedRows) -> bool:
    """Return whether the rows reproduce yᵀy and the first entry of b."""
    if not stats.exponent and rows.X.dtype not in READABLE:  # Convert only what is read.
        stats, rows = stats.subset([0]), rows._replace(X=rows.X[:, :1])
    if not stats.exponent and could_be_of(stats.gram, rows.for_kernel()):
        return True
    own = from_rows(rows)  # This names any NaN, and takes sums that would leave float64's range.
    return own.exponent == stats.exponent and np.allclose(own.gram, stats.gram, GRAM_TOLERANCE, 0.0)
