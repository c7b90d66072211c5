"""The typed formats: Parquet and .npy. Their rows count from 1."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..blending.columns import is_index
from ..blending.totals import TAIL_ROWS, count_totals
from .buffers import is_text, to_arrow
from .table import Table, naming_file, require_few_columns

# Without a buffer, Arrow reads a whole row group at once. With a large one, it copies each page.
# Arrow 17 and 18 get none: theirs can crash on a valid file (apache/arrow#43949).
_COLUMN_BUFFER = 1 << 12 if pa.cpp_version_info.major >= 19 else 0
_GZIP_MAGIC = b"\x1f\x8b"


def _named_range(schema: Any, rows: int) -> tuple[str, range] | None:
    """Return the index that pandas stores as three numbers in the metadata, if it has a name."""
    with suppress(LookupError, TypeError, ValueError, OverflowError, RecursionError):
        (index,) = json.loads(schema.metadata[b"pandas"])["index_columns"]
        name, ids = index["name"], range(index["start"], index["stop"], index["step"])
        fits = len(ids) == rows and max(abs(ids.start), abs(ids.stop)) < 1 << 62
        if fits and isinstance(name, str) and name not in schema.names:
            return name, ids
    return None


class ParquetTable(Table):
    """A Parquet file. An index that is only in its metadata is the last column."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with naming_file(path), self.open() as stream:
            if stream.read(2) == _GZIP_MAGIC:
                raise ValueError(
                    f"{path} is gzipped as a whole, and Parquet cannot be read so; gunzip it first"
                )
            file = pq.ParquetFile(stream, buffer_size=_COLUMN_BUFFER, pre_buffer=False)
            schema, rows = file.schema_arrow, file.metadata.num_rows
            require_few_columns(path, len(schema))
            self._fields, self._range = schema.names, _named_range(schema, rows)
            self.names = [name.strip() for name in self._fields]
            if not self.names:
                raise ValueError(f"{path} has no columns")
            if self._range is not None:
                self.index_columns = [len(self.names)]
                self.names.append(self._range[0].strip())
            labelling = [
                i
                for i, field in enumerate(schema)
                if is_text(field) and (not i or is_index(self, i) or field.name.lower() == "id")
            ]
            self.n_rows = rows - count_totals((self._tail(file, i) for i in labelling), self.origin)

    def integer_range(self, column: int) -> range | None:
        """Return a column's range from the row groups' statistics, if they show no empty cell."""
        with naming_file(self.path), self.open() as stream:
            file = pq.ParquetFile(stream)
            schema, footer = file.schema_arrow, file.metadata
        flat = footer.num_columns == len(schema) > column and footer.num_rows == self.n_rows
        if not flat or not pa.types.is_integer(schema[column].type):
            return None
        found = [
            footer.row_group(i).column(column).statistics for i in range(footer.num_row_groups)
        ]
        if not found or not all(
            each and each.has_min_max and each.null_count == 0 for each in found
        ):
            return None
        return range(min(each.min for each in found), max(each.max for each in found) + 1)

    def _place(self, batch: Any, column: int) -> int:
        """Return a column's place in a batch. Arrow reads all the columns that share a name."""
        name = self._fields[column]
        same = batch.schema.get_all_field_indices(name)
        return same[self._fields[:column].count(name) if len(same) > 1 else 0]

    def _tail(self, file: Any, column: int) -> list[str]:
        tail: list[str] = []
        last = range(max(0, file.num_row_groups - 2), file.num_row_groups)
        for batch in (
            file.iter_batches(row_groups=last, columns=[self._fields[column]]) if last else ()
        ):
            cells = batch.column(self._place(batch, column))[-TAIL_ROWS:]
            tail += [cell or "" for cell in cells.to_pylist()]
        return tail[-TAIL_ROWS:]

    def _blocks(self, columns: Sequence[int], size: int) -> Iterator[tuple[list[Any], Any]]:
        stored, start = [column for column in columns if column < len(self._fields)], 0
        fields = list(dict.fromkeys(self._fields[column] for column in stored or [0]))
        places: list[int] = []
        with self.open() as stream:
            file = pq.ParquetFile(stream, buffer_size=_COLUMN_BUFFER, pre_buffer=False)
            # The other cores are reducing earlier blocks, and Arrow's threads would only add work.
            for batch in file.iter_batches(size, columns=fields, use_threads=False):
                stop = min(start + len(batch), self.n_rows or 0)
                places = places or [self._place(batch, column) for column in stored]
                arrays = list(map(batch.slice(0, stop - start).column, places))
                if self._range is not None and len(stored) < len(columns):
                    ids = self._range[1][start:stop]
                    arrays.append(to_arrow(ids.start + ids.step * np.arange(len(ids))))
                yield arrays, to_arrow(np.arange(start + 1, stop + 1))
                start = stop
        if start != self.n_rows:
            raise pa.ArrowInvalid(f"it should have {self.n_rows} rows, but has {start}")


class NpyTable(Table):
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
