"""A matrix that is kept to be read many times: in memory, or past a limit in a temporary file."""

import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, as_floats
from ..kernels.gram.by_members import blend_members, transpose_rows
from ..kernels.gram.dense import complete
from ..kernels.gram.matrix import READABLE
from .gram import lower_gram
from .weighted import WeightedRows

_MEMORY_BYTES = 256 << 20
_BLOCK_ENTRIES = 1 << 20
_SMALL_PRODUCT = 1 << 14  # Entries. For this few, setting up the kernel costs more than it saves.
_FEW = 2  # Where under one row in this many is needed, those are gathered.


def affine(predictions: NDArray[Any], factors: Floats, shifts: Floats, floor: float) -> Floats:
    """Return ``max(factors * predictions + shifts, floor)``, stored with the members first.

    The members are the first axis of `predictions`. A third axis, of classes, is summed over.
    """
    out, done = np.empty(predictions.shape[:2]), 0
    if predictions.ndim == 3:
        np.einsum("nmc,mc->nm", predictions, factors, out=out)
    else:
        if predictions.flags.fnc and predictions.dtype in READABLE:
            done = transpose_rows(predictions.T, as_floats(factors), as_floats(shifts), floor, out)
        np.multiply(predictions[:, done:], factors[done:], out=out[:, done:])
    rest = out[:, done:]
    np.maximum(np.add(rest, shifts[done:], out=rest), floor, out=rest)
    return out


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
        w, parts = as_floats(w), []
        for _, block in self.blocks():
            flat = as_floats(block).reshape(self.n, -1)
            blend_members(flat, w, blended := np.empty(flat.shape[1]))
            parts.append(blended.reshape(block.shape[1:]))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def member(self, j: int) -> Floats:
        """Return one member's entries."""
        return np.concatenate([np.array(block[j]) for _, block in self.blocks()])

    def products(self, u: Floats) -> Floats:
        """Return each member's inner product with u."""
        total = np.zeros(self.n)
        for span, block in self.blocks():
            total += block @ u[span]
        return total

    def gram(self, members: NDArray[np.intp], weights: Floats) -> Floats:
        """Return the members' weighted Gram matrix, with a border of zeros."""
        total = np.zeros((len(members) + 1, len(members) + 1))
        for span, block in self.blocks():
            own = weights[span]
            used = (own > 0).nonzero()[0]
            if len(used) * len(members) <= _SMALL_PRODUCT:
                part = block.take(used, axis=1)[members] * np.sqrt(own[used])
                total[:-1, :-1] += part @ part.T
                continue
            rows = WeightedRows(block.T, np.zeros(len(own)), own)
            total += lower_gram(rows.cut(used) if _FEW * len(used) < len(own) else rows, members)
        complete(total)
        return total

    def condensed(self, kept: NDArray[np.bool_], mixtures: Sequence[Floats]) -> "StoredMatrix":
        """Return the `kept` rows, followed by a weighted sum of the rows for each mixture."""
        result, sums = StoredMatrix(self.n), np.zeros((len(mixtures), self.n))
        waiting: list[Floats] = []
        result.on_pass = self.on_pass
        for span, block in self.blocks():
            if sum(part.size for part in waiting) > _BLOCK_ENTRIES:
                result.append(np.hstack(waiting))
                waiting.clear()
            waiting.append(block.compress(kept[span], axis=1))
            for total, mixture in zip(sums, mixtures, strict=True):
                total += block @ mixture[span]
        result.append(np.hstack([*waiting, sums.T]))
        return result
