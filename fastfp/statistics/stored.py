"""A matrix that is kept to be read many times: in memory, or past a limit in a temporary file."""

import tempfile
import weakref
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from ..kernels.dense import complete
from .gram import lower_gram
from .weighted import WeightedRows

_MEMORY_BYTES = 256 << 20
_FEW = 3  # Where under one row or member in so many is needed, those are gathered.


class StoredMatrix:
    """Blocks of rows, each with the members on its first axis.

    A block's rows are the rest of its axes. `on_pass` is called before each read, to show progress.
    """

    def __init__(self, n: int) -> None:
        self.n = n
        self.on_pass: Callable[[], object] = lambda: None
        self._blocks: list[Floats | tuple[int, tuple[int, ...]]] = []  # Or its place and shape.
        self._bytes = 0
        self._file: IO[bytes] | None = None

    def append(self, block: Floats) -> None:
        """Add a block of float64, which must not be changed afterwards."""
        self._bytes += block.nbytes
        if self._bytes <= _MEMORY_BYTES:
            self._blocks.append(block)
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._blocks.append((self._file.seek(0, 2), block.shape))
        self._file.write(np.ascontiguousarray(block).data)
        self._file.flush()

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Yield each block, with the rows that it holds."""
        self.on_pass()
        start = 0
        for kept in self._blocks:
            if isinstance(kept, tuple):  # A map that stayed open would keep its pages in memory.
                assert self._file is not None
                kept = np.asarray(np.memmap(self._file, np.float64, "r", *kept))
            yield slice(start, start := start + kept.shape[1]), kept

    def blend(self, w: Floats) -> Floats:
        """Return the weighted sum of the members."""
        kept = w.nonzero()[0]
        few, parts = _FEW * len(kept) < self.n, []
        for _, block in self.blocks():
            flat = block.reshape(self.n, -1)
            parts.append((w[kept] @ flat[kept] if few else w @ flat).reshape(block.shape[1:]))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def member(self, j: int) -> Floats:
        """Return one member's entries."""
        return np.concatenate([np.array(block[j]) for _, block in self.blocks()])

    def products(self, u: Floats) -> Floats:
        """Return each member's inner product with u."""
        return np.sum([block @ u[span] for span, block in self.blocks()], axis=0)

    def gram(self, members: NDArray[np.intp], weights: Floats) -> Floats:
        """Return the members' weighted Gram matrix, with a border of zeros."""
        total = np.zeros((len(members) + 1, len(members) + 1))
        for span, block in self.blocks():
            own, columns = weights[span], members
            if _FEW * len(used := (own > 0).nonzero()[0]) < len(own):
                block, own, columns = (
                    block.take(used, axis=1)[members],
                    own[used],
                    np.arange(len(members)),
                )
            if len(own):
                total += lower_gram(WeightedRows(block.T, np.zeros(len(own)), own), columns)
        complete(total, 0.0, 0.0, 0.0)
        return total
