"""`WeightedRows`: the caller's rows, as every pass takes them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import EMPTY, Floats, as_floats
from ..kernels.gram.matrix import Rows, readable


class WeightedRows(NamedTuple):
    """Checked rows, and the factor by which to scale them."""

    X: NDArray[Any]
    y: NDArray[Any]
    weights: NDArray[Any] | None
    scale: float = 1.0

    def cut(self, span: slice | NDArray[np.intp]) -> "WeightedRows":
        """Return some of the rows."""
        weights = None if self.weights is None else self.weights[span]
        if isinstance(span, slice) or not self.X.flags.forc:
            X = self.X[span]
        elif self.X.flags.c_contiguous:  # This is several times as fast as indexing.
            X = self.X.take(span, axis=0)
        else:
            X = self.X.T.take(span, axis=1).T
        return WeightedRows(X, self.y[span], weights, self.scale)

    def factors(self) -> Floats:
        """Return what to multiply each row by, so that it needs no weight; empty for ones."""
        if self.weights is not None:
            return self.scale * np.sqrt(self.weights.astype(np.float64, copy=False))
        return EMPTY if self.scale == 1.0 else np.full(len(self.y), self.scale)

    def rescaled(self, exponent: int = 0) -> "WeightedRows":
        """Return the rows over ``2**exponent``, with that and any other scale multiplied in."""
        if self.scale == 1.0 and not exponent:
            return self
        factors = self._replace(scale=self.scale * 2.0**-exponent).factors()
        X, y = self.X.astype(np.float64, copy=False), self.y.astype(np.float64, copy=False)
        return WeightedRows(X * factors[:, None], y * factors, None)

    def errors(self) -> "WeightedRows":
        """Return the rows with X - y in place of X, in which an offset has cancelled exactly."""
        X, y = (np.multiply(a, self.scale, dtype=np.float64) for a in (self.X, self.y))
        return WeightedRows(np.subtract(X, y[:, None], out=X), y, self.weights)

    def for_kernel(self) -> Rows:
        """Return X, y and the weights as kernels read them, without the scale."""
        X, y, weights, _ = self
        return readable(X), readable(y), EMPTY if weights is None else readable(weights)

    def as_floats(self) -> tuple[Floats, Floats, Floats]:
        """Return X, y and the weights (empty for ones), scaled, flat and in float64."""
        X, y, weights, _ = self.rescaled()
        own = EMPTY if weights is None else as_floats(weights)
        return as_floats(X).ravel(), as_floats(y), own
