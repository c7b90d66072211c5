"""Parquet files. Their rows count from 1."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...tables.totals import FOOTER_ROWS
from ..buffers import is_text, to_arrow, to_numpy, whole
from ..cells import naming_file
from ..file import File, require_few_columns

# Without a buffer, Arrow reads a whole row group at once. With a large one, it copies each page.
# Arrow 17 and 18 get none: theirs can crash on a valid file (apache/arrow#43949).
_COLUMN_BUFFER = 1 << 12 if pa.cpp_version_info.major >= 19 else 0
_GZIP_MAGIC = b"\x1f\x8b"


def _named_range(schema: Any, rows: int) -> tuple[str, range] | None:
    """Return the index that pandas stores as three numbers in the metadata."""
    with suppress(LookupError, TypeError, ValueError, OverflowError, RecursionError):
        (index,) = json.loads(schema.metadata[b"pandas"])["index_columns"]
        name = index["name"] or "__index_level_0__"
        ids = range(index["start"], index["stop"], index["step"])
        fits = len(ids) == rows and max(abs(ids.start), abs(ids.stop)) < 1 << 62
        if fits and isinstance(name, str) and name not in schema.names:
            return name, ids
    return None


def _frequency(field: Any) -> str | None:
    """Return that of a column of pandas' periods, which are stored as plain counts."""
    found = re.search(
        r'pandas\.period.*"freq": "([^"]*)"|"freq": "([^"]*)".*pandas\.period', str(field.metadata)
    )
    return getattr(field.type, "freq", None) or (found and (found[1] or found[2]))


def _as_periods(counts: Any, frequency: str) -> Any:
    """Spell periods as pandas does in a frame or a CSV file."""
    counts = getattr(counts := whole(counts), "storage", counts)
    pandas = import_module("pandas")
    ordinals = to_numpy(counts.fill_null(pandas.NaT.value))
    return pa.array(
        pandas.PeriodIndex.from_ordinals(ordinals, freq=frequency).astype(str), pa.string()
    )


class ParquetFile(File):
    """A Parquet file. An index that is only in its metadata is the last column."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with naming_file(path), self._opened() as file:
            schema, rows = file.schema_arrow, file.metadata.num_rows
            require_few_columns(path, len(schema))
            self._fields, self._range = schema.names, _named_range(schema, rows)
            self.names = [name.strip() for name in self._fields]
            if not 0 < len(self.names) == len(set(self._fields)):
                raise ValueError(f"{path} has no columns, or two with the same name")
            if self._range is not None:
                self.index_columns = [len(self.names)]
                self.names.append(self._range[0].strip())
            self.n_rows = self._stored_rows = rows
            periods = {i: own for i, own in enumerate(map(_frequency, schema)) if own}
            self._periods = periods if periods and find_spec("pandas") else {}
            durations = [i for i, field in enumerate(schema) if pa.types.is_duration(field.type)]
            self.opaque_columns = [*durations, *periods.keys() - self._periods.keys()]
            self._text = [field.name for field in schema if is_text(field)]

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with self.open() as stream:
            if stream.read(2) == _GZIP_MAGIC:
                raise ValueError(f"{self.path} is Parquet gzipped as a whole; gunzip it first")
            yield pq.ParquetFile(stream, buffer_size=_COLUMN_BUFFER, pre_buffer=False)

    def ending(self) -> str:
        tail: list[Any] = []
        with naming_file(self.path), self._opened() as file:
            last = range(file.num_row_groups)[-1:] if self._text else ()
            for batch in file.iter_batches(row_groups=last, columns=self._text) if last else ():
                tail = [column[-FOOTER_ROWS:].to_pylist() for column in batch.columns]
        return str(tail)

    def _blocks(self, columns: Sequence[int], size: int) -> Iterator[tuple[list[Any], Any]]:
        stored, start = [column for column in columns if column < len(self._fields)], 0
        fields = [self._fields[column] for column in stored or [0]]
        with self._opened() as file:
            # The other cores are reducing earlier blocks, and Arrow's threads would only add work.
            for batch in file.iter_batches(size, columns=fields, use_threads=False):
                stop = start + len(batch)
                arrays = [batch.column(self._fields[column]) for column in stored]
                for k in (k for k, column in enumerate(stored) if column in self._periods):
                    arrays[k] = _as_periods(arrays[k], self._periods[stored[k]])
                if self._range is not None and len(stored) < len(columns):
                    ids = self._range[1][start:stop]
                    arrays.append(to_arrow(ids.start + ids.step * np.arange(len(ids))))
                yield arrays, to_arrow(np.arange(start + 1, stop + 1))
                start = stop
        if start != self._stored_rows:
            raise pa.ArrowInvalid(f"it should have {self._stored_rows} rows, but has {start}")
