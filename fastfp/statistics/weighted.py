"""`WeightedRows`: the caller's rows, as every pass takes them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, as_floats, read_only

NO_FACTORS = read_only(np.empty(0))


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
            return read_only(self.scale * np.sqrt(as_floats(self.weights)))
        return NO_FACTORS if self.scale == 1.0 else read_only(np.full(len(self.y), self.scale))

    def as_floats(self) -> tuple[Floats, Floats, Floats]:
        """Return X by rows, y and the weights (empty for ones), in float64 and scaled."""
        X, y = as_floats(self.X), as_floats(self.y)
        if self.scale == 1.0:
            return X, y, NO_FACTORS if self.weights is None else as_floats(self.weights)
        factors = self.factors()
        return as_floats(X * factors[:, None]), as_floats(y * factors), NO_FACTORS
