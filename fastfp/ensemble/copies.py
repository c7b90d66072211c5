"""Rows that are copies of each other, as after oversampling, and rows that are equal by chance.

A copy in the training rows lets a member recall a held-out row. A row of a few discrete features
recurs in new data too, so recalling it is fair.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_RARELY_EQUAL = 0.1  # The expected number of other rows that equal a row by chance.
_OFTEN_NEW = 0.25  # The share of rows that occur once, which is how often a new row is new.


def _codes(values: Any) -> NDArray[np.intp]:
    """Number the distinct values of one column, of any type."""
    if getattr(values, "dtype", np.dtype(object)).kind != "O":
        return np.unique(values, return_inverse=True)[1]
    numbers: dict[Any, int] = {}
    keys = (v if isinstance(v, str | int) else _key(v) for v in values)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def _key(value: Any) -> Any:
    return value.tobytes() if isinstance(value, np.ndarray) else repr(value)


def _columns(X: Any) -> Iterator[Any]:
    """Yield columns that together identify each row of any X that a model may take."""
    if sparse.issparse(X):  # A random projection tells rows apart, in one column.
        yield sparse.csr_array(X) @ np.random.default_rng(0).random(X.shape[1])
    elif hasattr(X, "iloc") and X.ndim == 2:
        yield from (np.asarray(column) for _, column in X.items())
    elif isinstance(X, list | tuple) and not (len(X) and _is_row(X[0], X)):
        yield X
    else:
        array = np.asarray(X)
        yield from array.reshape(len(array), -1).T


def _is_row(first: Any, X: Any) -> bool:
    return isinstance(first, list | tuple) and all(len(row) == len(first) for row in X)


def _number_rows(columns: Iterator[Any], rows: int) -> tuple[NDArray[np.intp], float] | None:
    """Number the distinct rows, with the chance that two are equal. None if all are distinct."""
    numbers, chance = np.zeros(rows, np.intp), 1.0
    for column in columns:
        codes = _codes(column)
        numbers = _codes(numbers * (codes.max() + 1) + codes)
        if numbers.max() == rows - 1:
            return None
        chance *= float(np.sum((np.bincount(codes) / rows) ** 2))
    return numbers, chance


def are_rarely_equal(X: Any, rows: int) -> bool:
    """Return whether the columns of X have too many values for its rows to be equal by chance."""
    found = _number_rows(_columns(X), rows)
    return found is None or rows * found[1] < _RARELY_EQUAL


def find_copies(X: Any, y: NDArray[Any]) -> NDArray[np.intp] | None:
    """Return a number for each row, which its copies share; None if there are no copies."""
    found = _number_rows((column for part in (y, X) for column in _columns(part)), len(y))
    if found is None:
        return None
    numbers, chance = found
    single = np.count_nonzero(np.bincount(numbers) == 1)
    return numbers if len(y) * chance < _RARELY_EQUAL or single > _OFTEN_NEW * len(y) else None
