"""`WeightedRows`: the caller's rows, as every pass takes them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import EMPTY, Floats, as_floats
from ..kernels.gram.matrix import Rows, readable


class WeightedRows(NamedTuple):
    """Checked rows."""

    X: NDArray[Any]
    y: NDArray[Any]
    weights: NDArray[Any] | None

    def cut(self, span: slice | NDArray[np.intp]) -> "WeightedRows":
        """Return some of the rows."""
        weights = None if self.weights is None else self.weights[span]
        if isinstance(span, slice) or not self.X.flags.forc:
            X = self.X[span]
        elif self.X.flags.c_contiguous:  # This is several times as fast as indexing.
            X = self.X.take(span, axis=0)
        else:
            X = self.X.T.take(span, axis=1).T
        return WeightedRows(X, self.y[span], weights)

    def rescaled(self, exponent: int) -> "WeightedRows":
        """Return the rows over ``2**exponent``. Unless that is 1, it is a copy with no weights."""
        if not exponent:
            return self
        roots = np.sqrt(np.ones(len(self.y)) if self.weights is None else as_floats(self.weights))
        factors = np.ldexp(roots, -exponent)
        with np.errstate(all="ignore"):  # The guards see what overflows.
            return WeightedRows(
                as_floats(self.X) * factors[:, None], as_floats(self.y) * factors, None
            )

    def errors(self) -> "WeightedRows":
        """Return the rows with X - y in place of X, in which an offset has cancelled exactly."""
        return self._replace(X=np.subtract(self.X, self.y[:, None], dtype=np.float64))

    def for_kernel(self) -> Rows:
        """Return X, y and the weights as kernels read them."""
        X, y, weights = self
        return readable(X), readable(y), EMPTY if weights is None else readable(weights)

    def as_floats(self) -> tuple[Floats, Floats, Floats]:
        """Return X, y and the weights (empty for ones), flat and in float64."""
        weights = EMPTY if self.weights is None else as_floats(self.weights)
        return as_floats(self.X).ravel(), as_floats(self.y), weights
