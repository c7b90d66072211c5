"""The scale on which leaves are refitted, and the values that they may take."""

from typing import Any

import numpy as np

from ..common.arrays import Floats
from ..kernels import trees as kernels
from ..kernels.trees import Singles, Unsigned


class Probabilities:
    """Leaves are probability vectors. Of two classes, only the second is kept."""

    ridge = 8.0  # In rows: a leaf that this many reach moves halfway from its parent.
    least_synthetic_rows = 24_000

    def __init__(self, n_classes: int) -> None:
        self._binary = n_classes == 2

    def read(self, tree: Any) -> Singles:
        """Return a scikit-learn `Tree`'s values, as (nodes, outputs)."""
        return np.ascontiguousarray(tree.value[:, 0, int(self._binary) :], np.float32)

    def project(self, children: Unsigned, values: Singles) -> None:
        """Move the leaves to the nearest values that they may take."""
        if values.shape[1] == 1:
            np.clip(values, 0, 1, out=values)
        else:
            kernels.project_leaves(children, values)

    def restore(self, values: Singles) -> Floats:
        """Undo `read`."""
        full = np.maximum(values, 0, dtype=np.float64)
        if self._binary:
            return np.hstack([1 - full, full])
        return full / np.maximum(full.sum(axis=1, keepdims=True), np.finfo(np.float32).tiny)


class Amounts:
    """Leaves stay within the range of the forest's own, so a count never turns negative.

    They are centred and scaled, so that float32 serves for any offset and any unit.
    """

    # Regression trees have a leaf for nearly every row, and so far more values to fit.
    ridge = 24.0
    least_synthetic_rows = 40_000

    def __init__(self, trees: list[Any]) -> None:
        self._low = np.min([tree.value[:, :, 0].min(axis=0) for tree in trees], axis=0)
        self._high = np.max([tree.value[:, :, 0].max(axis=0) for tree in trees], axis=0)
        self._centre = trees[0].value[0, :, 0].copy()
        self._unit = float(np.max(self._high - self._low)) or 1.0
        self._bounds = self._scaled(self._low), self._scaled(self._high)

    def _scaled(self, values: Floats) -> Singles:
        return np.ascontiguousarray((values - self._centre) / self._unit, np.float32)

    def read(self, tree: Any) -> Singles:
        """Return a scikit-learn `Tree`'s values, as (nodes, outputs)."""
        return self._scaled(tree.value[:, :, 0])

    def project(self, children: Unsigned, values: Singles) -> None:
        """Move the leaves to the nearest values that they may take."""
        np.clip(values, *self._bounds, out=values)

    def restore(self, values: Singles) -> Floats:
        """Undo `read`."""
        return np.clip(self._centre + self._unit * values.astype(np.float64), self._low, self._high)


Scale = Probabilities | Amounts
