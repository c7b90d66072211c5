"""Keeping a source's rows from its one pass, for the metrics that read them many times."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from ..statistics.stored import StoredMatrix
from .source import Block, Source, Unchecked

# Turns a block's predictions, with the members first, and its targets into what is kept.
Transform = Callable[[Floats, Floats], Floats]


class Recording:
    """Passes on a source's blocks, and keeps the rows that have weight.

    So no file is parsed twice and no model is fitted twice.

    Attributes
    ----------
    matrices
        What each of the `transforms` made of the predictions.
    """

    def __init__(self, source: Source, transforms: Sequence[Transform]) -> None:
        self._source, self._transforms = source, transforms
        self.matrices: list[StoredMatrix] = []
        self._rest: list[tuple[Floats, Floats | None, NDArray[np.intp] | None]] = []

    def __call__(self, block: Block) -> Block:
        """Take in a block."""
        # The pass that is under way will refuse whatever overflows or is not a number.
        with np.errstate(all="ignore"):
            predictions = _stacked(block, self._source.n_members)
            self._keep(predictions, block.targets, block.weights, block.parts)
        unchecked = isinstance(block.predictions, Unchecked)  # The pass has yet to check them.
        return block if unchecked else block._replace(predictions=predictions)

    def _keep(
        self,
        predictions: Floats,
        targets: Floats,
        weights: Floats | None,
        parts: NDArray[np.intp] | None,
    ) -> None:
        if weights is not None and not (used := weights > 0).all():
            predictions, targets = predictions.compress(used, axis=1), targets[used]
            weights, parts = weights[used], None if parts is None else parts[used]
        if not len(targets):
            return
        self.matrices = self.matrices or [StoredMatrix(len(predictions)) for _ in self._transforms]
        for matrix, transform in zip(self.matrices, self._transforms, strict=True):
            matrix.append(transform(predictions, targets))
        self._rest.append((targets, weights, parts))

    def rows(self) -> tuple[Floats, Floats | None, NDArray[np.intp] | None]:
        """Return the kept rows' targets, sample weights and parts."""
        targets, weights, parts = (_joined(column) for column in zip(*self._rest, strict=True))
        return targets, weights, parts


def _stacked(block: Block, members: int) -> Floats:
    given = block.predictions
    given = given.columns() if isinstance(given, Unchecked) else given
    if isinstance(given, np.ndarray):
        return given.astype(np.float64, copy=False)
    stacked = np.empty((members, *block.targets.shape))
    for row, values in zip(stacked, given, strict=True):
        row[...] = values
    return stacked


def _joined(pieces: Sequence[Any]) -> Any:
    return pieces[0] if pieces[0] is None or len(pieces) == 1 else np.concatenate(pieces)
