"""Reading a pool that is too wide for its Gram matrix to be worth building."""

import threading

import numpy as np
from numpy.typing import NDArray

from ..common import resources
from ..common.arrays import EMPTY, Floats, Indices, as_floats, block_rows, spans
from ..kernels.compiler.simd import LANES
from ..kernels.gram import pricing
from ..kernels.gram.dense import LARGEST, SMALLEST, complete
from ..kernels.gram.matrix import READABLE, readable
from . import guards
from .coding import find_coding, require_one_coding
from .core import Statistics
from .gram import lower_gram
from .layout import aligned_zeros, padded
from .parallel import sum_over_parts
from .weighted import WeightedRows

_ENTRIES_IN_PLACE = 1 << 26  # Read in one call of the kernel, which Ctrl-C must wait for.
_MOST_ROWS = 1 << 16  # In one call: their targets and weights may need converting.


class DenseOptimumError(Exception):
    """The working set gives up, since the Gram matrix of the whole pool would serve better."""


class WidePool:
    """Checked rows, read for the moments of all members or for the Gram matrix of a few."""

    def __init__(self, rows: WeightedRows) -> None:
        self.rows, (self.n_rows, self.n) = rows, rows.X.shape
        self.exponent, self._blur = 0, guards.Blur()
        self._everyone = padded(np.arange(self.n), pricing.GROUP)

    def first_moments(self, members: NDArray[np.intp], w: Floats) -> Floats:
        """As `moments`, with the guards. These may replace the rows by a scaled copy."""
        X, y, weights = self.rows
        moments, yty = self.moments(members, w), self.target_square()
        squares = np.append(moments[0], yty)
        if not SMALLEST <= squares.min() <= squares.max() <= LARGEST:
            self.exponent = guards.choose_exponent(guards.measure_norms(squares, X, y, weights, 0))
        if self.exponent:
            self.rows = self.rows.rescaled(self.exponent)
            moments, yty = self.moments(members, w), self.target_square()
            guards.require_representable(np.append(moments[0], yty))
        if moments[0, 0] != yty:
            require_one_coding(find_coding(X, y), len(X))
        self._blur = guards.find_blur(moments[0], moments[1], yty, X, y, weights)
        return moments

    def moments(self, members: NDArray[np.intp], w: Floats, *, own: bool = True) -> Floats:
        """Return every member's d, b and Gw as three rows. w is the weights of `members`.

        With `own=False`, the columns of `members` may be left as 0.
        """
        kept = w.nonzero()[0]
        support, shares = padded(members[kept], LANES), np.zeros(len(kept) + -len(kept) % LANES)
        shares[: len(kept)] = w[kept]
        wanted = self._everyone
        by_columns = self.rows.X.flags.fnc and self.rows.X.dtype in READABLE
        if by_columns and not own and len(members) < self.n:
            wanted = padded(np.delete(self._everyone[: self.n], members), pricing.GROUP)

        def reduce(part: WeightedRows, _: slice, stop: threading.Event) -> Floats:
            return _reduce(part, wanted, support, shares, stop)

        sums = sum_over_parts(reduce, self.rows, self.n, 3 * self.n, self.rows.X.dtype in READABLE)
        if wanted is self._everyone:
            return np.ascontiguousarray(sums[:, : self.n])
        moments = np.zeros((3, self.n))
        moments[:, wanted] = sums
        return moments

    def statistics(self, members: NDArray[np.intp], known: Statistics | None = None) -> Statistics:
        """Return the statistics of `members`, given those of the first ones if they are `known`."""
        resources.require_room_for_gram(self.n_rows, len(members))
        count = 0 if known is None else len(known.gram) - 1
        gram = self._lower_gram(members, count)
        if known is not None:
            gram[:count, :count] = known.gram[:-1, :-1]
        complete(gram)
        return self.described(gram)

    def described(self, gram: Floats) -> Statistics:
        """Return a Gram matrix in this pool's units as `Statistics`."""
        return Statistics(gram, self.exponent, self.n_rows, *self._blur)

    def are_identical(self, first: int, second: int) -> bool:
        """Return whether two members agree on every row that has weight."""
        X, _, weights = self.rows
        differ = X[:, first] != X[:, second]
        return not (differ if weights is None else differ[weights > 0]).any()

    def _lower_gram(self, members: NDArray[np.intp], known: int) -> Floats:
        return lower_gram(self.rows, members, known)

    def target_square(self) -> float:
        """Return yᵀy."""
        total = 0.0
        with np.errstate(all="ignore"):
            for span in spans(len(self.rows.y), _MOST_ROWS):
                y, weights = as_floats(self.rows.y[span]), self.rows.weights
                total += float(y @ (y if weights is None else y * weights[span]))
        return total


def _reduce(
    rows: WeightedRows, wanted: Indices, support: Indices, w: Floats, stop: threading.Event
) -> Floats:
    """Return the moments of the `wanted` members over these rows."""
    sums, scratch = aligned_zeros(3, len(wanted)), np.empty(pricing.SCRATCH_SIZE)
    n = rows.X.shape[1]
    size = min(_ENTRIES_IN_PLACE // n, _MOST_ROWS) if rows.X.dtype in READABLE else block_rows(n)
    for span in spans(len(rows.X), size):
        if stop.is_set():
            break
        X, y, weights = rows.cut(span)
        X, weights = readable(X), EMPTY if weights is None else as_floats(weights)
        places = wanted * X.strides[1], support * X.strides[1]
        pricing.add_moments(X, *places, w, as_floats(y), weights, sums, scratch)
    return sums
