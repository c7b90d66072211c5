"""Synthetic rows, each a mix of two real ones. `trees/synthetic.py` describes the method."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, Indices
from .compiler.policy import inlined, kernel

MISSING = -1


class RankedRows(NamedTuple):
    """A matrix in CSR form, each entry replaced by its place among its column's distinct values.

    Attributes
    ----------
    pointers, columns, places
        The entries that are not 0, with sorted columns. A place indexes `levels`, or is `MISSING`.
    levels, starts
        Column c's distinct values, in order, are ``levels[starts[c]:starts[c + 1]]``.
    zeros
        The place of 0 in each column that holds one.
    groups
        The first column of each column's one-hot group, or the column itself.
    """

    pointers: Indices
    columns: NDArray[np.int32]
    places: Indices
    levels: NDArray[np.float32]
    starts: Indices
    zeros: Indices
    groups: Indices


@inlined
def _next_cell(
    X: RankedRows, i: int, i_end: int, j: int, j_end: int
) -> tuple[int, int, int, int, int]:
    """Walk two rows in step. Return the next column in either, both places, and the new i and j."""
    first = np.int64(X.columns[i]) if i < i_end else len(X.groups)
    second = np.int64(X.columns[j]) if j < j_end else len(X.groups)
    c = int(min(first, second))
    a = X.places[i] if first == c else X.zeros[c]
    b = X.places[j] if second == c else X.zeros[c]
    return c, a, b, i + int(first == c), j + int(second == c)


@kernel
def measure_distances(X: RankedRows, rows: Indices, others: Indices, out: Floats) -> None:
    """Sum each pair's differences in place, each as a share of its column's distinct values."""
    for k in range(len(rows)):
        i, i_end = X.pointers[rows[k]], X.pointers[rows[k] + 1]
        j, j_end = X.pointers[others[k]], X.pointers[others[k] + 1]
        total = 0.0
        while i < i_end or j < j_end:
            c, a, b, i, j = _next_cell(X, i, i_end, j, j_end)
            if a != MISSING and b != MISSING:
                total += abs(a - b) / (X.starts[c + 1] - X.starts[c])
            elif a != b:
                total += 0.5
        out[k] = total


@kernel
def mix_rows(
    X: RankedRows,
    recipes: Indices,
    swaps: NDArray[np.bool_],
    noise: NDArray[np.float32],
    out: NDArray[np.float32],
) -> None:
    """Write a row of `out`, which must be 0, for each recipe: two rows of X and an offset.

    The row's random numbers are those of `swaps` and `noise`, from its offset on.
    """
    for row in range(len(recipes)):
        i, i_end = X.pointers[recipes[row, 0]], X.pointers[recipes[row, 0] + 1]
        j, j_end = X.pointers[recipes[row, 1]], X.pointers[recipes[row, 1] + 1]
        offset = recipes[row, 2]
        while i < i_end or j < j_end:
            c, a, b, i, j = _next_cell(X, i, i_end, j, j_end)
            place = b if swaps[offset + X.groups[c]] else a
            low, high = X.starts[c], X.starts[c + 1] - 1
            if high - low > 1 and a != MISSING and b != MISSING:
                place += int(np.rint(noise[offset + c] * abs(a - b)))
                place = min(max(place, low), high)
            out[row, c] = np.nan if place == MISSING else X.levels[place]
