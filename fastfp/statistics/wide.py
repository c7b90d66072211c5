"""Reading a pool that is too wide for its Gram matrix to be worth building."""

import math
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common import resources
from ..common.arrays import Floats, as_floats, block_rows, read_only, spans
from ..kernels import pricing
from ..kernels.dense import complete
from ..kernels.simd import LANES
from . import guards
from .core import Statistics
from .gram import WeightedRows, lower_gram
from .layout import for_kernel, is_readable, padded
from .parts import sum_over_parts

_ENTRIES_IN_PLACE = 1 << 24  # Read in one call of the kernel, which Ctrl-C must wait for.
_MOST_ROWS = 1 << 16  # In one call: their targets and weights may need converting.
_LEAST_ROWS = 16
_NO_WEIGHTS = read_only(np.empty(0))


class RescaledError(Exception):
    """The first whole read showed that the rows need scaling, so what came before it is void."""


class WidePool:
    """Checked rows, read for the Gram matrix of a few members or for the moments of all.

    The first read of all members applies the guards of the Gram pass. Until then `exponent` is 0.
    """

    def __init__(self, X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any] | None) -> None:
        self.rows, self.exponent = WeightedRows(X, y, weights), 0
        self._blur: guards.Blur | None = None
        self._everyone = padded(np.arange(X.shape[1]), pricing.GROUP)

    def statistics(self, members: NDArray[np.intp], known: Statistics | None = None) -> Statistics:
        """Return the statistics of `members`, given those of the first ones if they are `known`."""
        resources.require_room_for_gram(len(self.rows.X), len(members))
        count = 0 if known is None else len(known.gram) - 1
        gram = lower_gram(self.rows, members, count)
        if known is not None:
            gram[:count, :count] = known.gram[:-1, :-1]
        in_range, _ = complete(gram, guards.SMALLEST, guards.LARGEST, guards.RESOLUTION)
        if not in_range and self._blur is None:
            self.moments(members[:1], np.zeros(1), gram[-1, -1])
        return self.described(Statistics(gram))

    def described(self, stats: Statistics) -> Statistics:
        """Return `stats` with what is known of the whole pool."""
        return Statistics(stats.gram, self.exponent, len(self.rows.X), *(self._blur or ()))

    def are_identical(self, first: int, second: int) -> bool:
        """Return whether two members agree on every row that has weight."""
        X, _, weights, _ = self.rows
        differ = X[:, first] != X[:, second]
        return not (differ if weights is None else differ[weights > 0]).any()

    def moments(self, members: NDArray[np.intp], w: Floats, yty: float) -> Floats:
        """Read every entry, and return d, b and Gw as three rows. w is the weights of `members`.

        Raises
        ------
        RescaledError
            At most once.
        """
        X, y, weights, _ = self.rows
        order = np.flatnonzero(w)[np.argsort(members[w != 0])]
        support, shares = padded(members[order], LANES), np.zeros(len(order) + -len(order) % LANES)
        shares[: len(order)] = w[order]

        def reduce(span: slice, stop: threading.Event) -> Floats:
            return self._reduce(self.rows.cut(span), support, shares, stop)

        sums = sum_over_parts(reduce, X.shape, 3 * X.shape[1], is_readable(X))
        sums = np.ascontiguousarray(sums[:, : X.shape[1]])
        if self._blur is None:
            squares = np.append(sums[0], yty)
            if self.exponent:
                guards.require_representable(squares)
            elif not guards.SMALLEST <= squares.min() <= squares.max() <= guards.LARGEST:
                self.exponent = guards.choose_exponent(
                    guards.measure_norms(squares, X, y, weights, 0)
                )
                if self.exponent:
                    self.rows = WeightedRows(X, y, weights, math.ldexp(1.0, -self.exponent))
                    raise RescaledError
            if sums[0, 0] != yty:
                guards.warn_of_zero_one_labels(X, y)
            self._blur = guards.find_blur(sums[0], sums[1], yty, X, y, weights)
        return sums

    def _reduce(
        self, rows: WeightedRows, support: NDArray[np.int64], w: Floats, stop: threading.Event
    ) -> Floats:
        sums, scratch = np.zeros((3, len(self._everyone))), np.empty(pricing.SCRATCH_SIZE)
        n, in_place = rows.X.shape[1], is_readable(rows.X) and not self.exponent
        size = min(_ENTRIES_IN_PLACE // n, _MOST_ROWS) if in_place else block_rows(n)
        for span in spans(len(rows.X), max(size, _LEAST_ROWS if in_place else 1)):
            if stop.is_set():
                break
            block = rows.cut(span)
            X, y = block.X, as_floats(block.y)
            weights = _NO_WEIGHTS if block.weights is None else as_floats(block.weights)
            if self.exponent:
                factors = block.factors()
                X, y, weights = X * factors[:, None], read_only(y * factors), _NO_WEIGHTS
            data, layout, stride = for_kernel(X)
            places = self._everyone * stride, support * stride
            pricing.add_moments(data, layout, *places, w, y, weights, sums, scratch)
        return sums
