""".npy files. Their rows count from 1."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ..buffers import to_arrow
from ..file import File, require_few_columns


class NpyFile(File):
    """A vector, a matrix or a vector of records, as `numpy.save` writes them."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        array = self._map()
        fields = array.dtype.names
        if array.ndim not in ((1,) if fields else (1, 2)):
            raise ValueError(f"{path} must hold a vector or a matrix, but has shape {array.shape}")
        if not array.size or not array.itemsize:
            raise ValueError(f"{path} has no rows, or no columns")
        require_few_columns(path, len(fields) if fields else array.size // len(array))
        self.named, self.n_rows = bool(fields), len(array)
        self.names = list(fields or map(str, range(array.shape[1] if array.ndim == 2 else 1)))

    def _map(self) -> Any:
        try:
            return np.lib.format.open_memmap(self.path, mode="r")
        except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
            raise ValueError(f"cannot read {self.path} as numbers or text: {error}") from error

    def _blocks(self, columns: Sequence[int], size: int) -> Iterator[tuple[list[Any], Any]]:
        for start in range(0, self.n_rows or 0, size):
            # A map that stayed open would keep every page that was read in memory.
            block = self._map()[start : start + size]
            rows = to_arrow(np.arange(start + 1, start + 1 + len(block)))
            if self.named:
                yield [to_arrow(block[self.names[i]].copy()) for i in columns], rows
            else:
                yield [to_arrow(block.reshape(len(block), -1)[:, i].copy()) for i in columns], rows
