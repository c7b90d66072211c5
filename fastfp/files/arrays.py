"""The typed formats: Parquet and .npy. Their rows count from 1."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from .buffers import to_arrow
from .table import Table, naming_file

_COLUMN_BUFFER = 1 << 16  # Without one, Arrow reads a whole row group at once.


class ParquetTable(Table):
    """A Parquet file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with naming_file(path), pq.ParquetFile(path) as file:
            self._fields, self.n_rows = file.schema_arrow.names, file.metadata.num_rows
        self.names = [name.strip() for name in self._fields]

    def _blocks(self, columns: Sequence[int], size: int) -> Iterator[tuple[list[Any], Any]]:
        fields, row = [self._fields[column] for column in columns], 1
        with pq.ParquetFile(self.path, buffer_size=_COLUMN_BUFFER, pre_buffer=False) as file:
            # The other cores are reducing earlier blocks, and Arrow's threads would only add work.
            for batch in file.iter_batches(size, columns=fields, use_threads=False):
                yield [batch[name] for name in fields], to_arrow(np.arange(row, row + len(batch)))
                row += len(batch)


class NpyTable(Table):
    """A vector, a matrix or a vector of records, as `numpy.save` writes them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        array = self._map()
        fields = array.dtype.names
        if array.ndim not in ((1,) if fields else (1, 2)):
            raise ValueError(f"{path} must hold a vector or a matrix, but has shape {array.shape}")
        self.named, self.n_rows = bool(fields), len(array)
        self.names = list(fields or map(str, range(array.shape[1] if array.ndim == 2 else 1)))

    def _map(self) -> Any:
        try:
            return np.lib.format.open_memmap(self.path, mode="r")
        except ValueError as error:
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
