"""Gram matrices by the stack, and the products that stand in for them."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Flags, Floats, Indices, as_floats, block_rows, spans
from ..kernels.compiler.simd import LANES
from ..kernels.gram import batches, gradients
from ..kernels.gram.dense import LARGEST, SMALLEST, complete
from .gram import add_runs, lower_gram
from .layout import aligned_zeros
from .weighted import WeightedRows


def gram_by_runs(rows: WeightedRows, bounds: Indices) -> Floats:
    """Return the Gram matrix of the rows between each two `bounds`."""
    count, size = len(bounds) - 1, rows.X.shape[1] + 1
    runs = np.column_stack([bounds[:-1], bounds[1:], np.arange(count)])
    add_runs(rows, grams := np.zeros((count, size, size)), runs.ravel())
    return grams


def add_by_slot(rows: WeightedRows, slots: Indices, grams: Floats) -> None:
    """Add each row to the Gram matrix of its slot. Equal slots should be neighbours."""
    starts = np.flatnonzero(np.diff(slots, prepend=-1))
    runs = np.column_stack([starts, np.append(starts, len(slots))[1:], slots[starts]])
    add_runs(rows, grams, runs.ravel())


def gram_by_windows(rows: WeightedRows, window: int, step: int) -> Floats:
    """Return the Gram matrix of each run of `window` rows, `step` apart. They must overlap."""
    (m, n), count = rows.X.shape, (len(rows.X) - window) // step + 1
    shared = np.zeros((n + 1, n + 1 + -(n + 1) % LANES))
    if (cut := count * step) < window:  # The rows that are in every window are reduced once.
        complete(gram := lower_gram(rows.cut(slice(cut, window))))
        shared[:, : n + 1], rows, window = gram, rows.cut(np.r_[:cut, window:m]), cut
    Z, grams = np.zeros((len(rows.X), shared.shape[1])), np.empty((count, n + 1, n + 1))
    Z[:, :n], Z[:, n] = rows.X, rows.y
    if rows.weights is not None:
        Z *= np.sqrt(as_floats(rows.weights))[:, None]
    batches.gram_by_windows(Z, window, step, shared, grams, np.empty_like(shared))
    return grams


def zero_targets(grams: Floats, rows: WeightedRows) -> NDArray[np.intp]:
    """Return which Gram matrices of these rows have a yᵀy of truly 0, and members in range."""
    zero = np.flatnonzero(grams[:, -1, -1] == 0)
    if not len(zero):
        return zero
    counted = (rows.y != 0) & (True if rows.weights is None else rows.weights > 0)
    squares = np.square(as_floats(rows.y)) * (1.0 if rows.weights is None else rows.weights)
    largest = np.diagonal(grams[zero], axis1=1, axis2=2).max(axis=1)
    return zero[(largest >= SMALLEST) & (largest <= LARGEST) & squares[counted].all()]


def times(A: Floats, X: NDArray[Any]) -> Floats:
    """Return ``A @ X``, converting only a block of X at a time."""
    size = len(X) if X.dtype == np.float64 else block_rows(X.shape[1])
    return reduce(
        np.add, (A[:, span] @ X[span].astype(float, copy=False) for span in spans(len(X), size))
    )


class Blocks:
    """A copy of some members, in the blocks of rows that `add_gradients` reads."""

    def __init__(self, X: NDArray[Any], y: NDArray[Any], members: NDArray[np.intp]) -> None:
        size = gradients.ROWS
        self._y = self.padded(y[None])[0]
        self._blocks = aligned_zeros(len(self._y) // size, len(members), size)
        for block, span in zip(self._blocks, spans(len(X), size), strict=True):
            block[:, : len(X[span])] = X[span].take(members, axis=1).T

    @staticmethod
    def padded(vectors: Any) -> Floats:
        """Return vectors with an entry for each row as a matrix, with zeros to fill the blocks."""
        m = len(vectors[0])
        matrix = np.zeros((len(vectors), m + -m % gradients.ROWS))
        matrix[:, :m] = vectors
        return matrix

    def squares(self, S: Floats, members: NDArray[np.intp]) -> Floats:
        """Return some members' d for each row of the `padded` S."""
        blocks, by_blocks = self._blocks, S.reshape(len(S), -1, gradients.ROWS)
        products = (
            np.tensordot(by_blocks[:, span], np.square(blocks[span, members]), ((1, 2), (0, 2)))
            for span in spans(len(blocks), block_rows(blocks[0].size))
        )
        return reduce(np.add, products)

    def gradients(self, S: Floats, W: Floats, wanted: Flags, R: Floats) -> Floats:
        """Return ``XᵀS(Xw - y)`` for each row of the `padded` S and of W; NaN where not `wanted`.

        A row that wants any must want all that have weight, and gets its weighted residuals in R.
        """
        counts = np.column_stack([np.count_nonzero(W, axis=1), wanted.sum(axis=1)])
        order = np.lexsort((~wanted, W == 0))[:, : counts.max()].copy()
        sums, g = aligned_zeros(*order.shape, LANES), np.empty_like(W)
        shares = np.take_along_axis(W, order, 1)
        gradients.add_gradients(self._blocks, self._y, S, order, counts, shares, R, sums)
        np.put_along_axis(g, order, np.einsum("tnl->tn", sums), 1)
        return np.where(wanted, g, np.nan)
