"""CSV, TSV and their gzip. Rows are numbered as a spreadsheet shows them."""

import atexit
import gc
import gzip
import time
import weakref
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from .buffers import to_arrow, to_numpy
from .header import find_layout
from .table import Table, naming_file

_HEAD_LINES = 60
# Arrow reads 32 blocks ahead in every open file, so blocks are a fraction of what is asked for.
_BLOCKS_PER_READ = 8
_BLOCK_BYTES = (1 << 14, 1 << 20)
_LENT_TO_ARROW: weakref.WeakSet[Any] = weakref.WeakSet()


@atexit.register
def _wait_for_arrow() -> None:
    """Wait, a second at most, for Arrow's threads to let go of our callbacks.

    That needs the GIL, and a thread that asks for it once Python is exiting aborts the process.
    """
    if _LENT_TO_ARROW:
        gc.collect()  # Ends the readers that an error left open.
    deadline = time.monotonic() + 1.0
    while _LENT_TO_ARROW and time.monotonic() < deadline:
        time.sleep(0.001)


def _blank_rows(batch: Any) -> NDArray[np.bool_]:
    blank = np.ones(len(batch), np.bool_)
    for column in batch.columns:
        blank &= to_numpy(pc.utf8_length(pc.utf8_trim_whitespace(column))) == 0
        if not blank.any():
            break
    return blank


class DelimitedTable(Table):
    """A text file. Every cell is read as text, so that ids stay as they were typed."""

    def __init__(self, path: Path, gzipped: bool, expected: Sequence[str]) -> None:
        self.path, self._gzipped = path, gzipped
        opener: Any = gzip.open if gzipped else open
        with naming_file(path), opener(path, "rt", encoding="utf-8-sig") as file:
            lines = list(islice(file, _HEAD_LINES))
        self._layout = find_layout(path, lines, expected)
        self._line_length = max(map(len, lines))
        self.named, self.decimal = self._layout.names is not None, self._layout.decimal
        self.names = self._layout.names or [str(i) for i in range(self._layout.width)]

    def _batches(self, block: int) -> Iterator[tuple[Any, NDArray[np.int64]]]:
        """Yield batches of every column, blank rows included, with their row numbers."""
        layout, fields = self._layout, [str(i) for i in range(self._layout.width)]
        skipped: list[int] = []
        ragged: list[Any] = []

        def on_ragged_row(row: Any) -> str:
            if row.text.strip(f' \t"\x1a{layout.delimiter}'):
                ragged.append(row)
                return "error"
            skipped.append(row.number)
            return "skip"

        _LENT_TO_ARROW.add(on_ragged_row)
        read = csv.ReadOptions(
            use_threads=False, block_size=block, skip_rows=layout.skipped_lines, column_names=fields
        )
        parse = csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,  # They count as rows.
            invalid_row_handler=on_ragged_row,
        )
        convert = csv.ConvertOptions(column_types=dict.fromkeys(fields, pa.string()))
        stream = pa.input_stream(str(self.path), compression="gzip" if self._gzipped else None)
        row = layout.skipped_lines + 1
        try:
            for batch in csv.open_csv(stream, read, parse, convert):
                rows = np.arange(row, row + len(batch) + len(skipped))
                rows = (np.setdiff1d(rows, skipped) if skipped else rows)[: len(batch)]
                if len(rows):
                    row = int(rows[-1]) + 1
                    del skipped[: np.searchsorted(skipped, row)]
                    yield batch, rows
        except pa.ArrowInvalid as error:
            if ragged:
                raise ValueError(
                    f"{self.path}, row {ragged[0].number}: {ragged[0].actual_columns} cells, but "
                    f"the file has {layout.width} columns: {ragged[0].text[:60]!r}"
                ) from error
            raise

    def _batches_of_any_length(self, size: int) -> Iterator[tuple[Any, NDArray[np.int64]]]:
        """As `_batches`, but start over with longer blocks when a row does not fit in one."""
        block = int(np.clip(size * self._line_length // _BLOCKS_PER_READ, *_BLOCK_BYTES))
        block, done = max(block, _HEAD_LINES * self._line_length), 0
        while True:
            try:
                for batch, rows in self._batches(block):
                    if rows[-1] > done:
                        seen, done = int(np.searchsorted(rows, done, "right")), int(rows[-1])
                        yield batch.slice(seen), rows[seen:]
                return
            except pa.ArrowInvalid as error:
                if "straddl" not in str(error):
                    raise
                if block > 1 << 24:
                    raise ValueError(f"{self.path}: a quote below row {done} never ends") from error
                block *= 8

    def _blocks(self, columns: Sequence[int], size: int) -> Iterator[tuple[list[Any], Any]]:
        last = self._layout.skipped_lines
        for batch, rows in self._batches_of_any_length(size):
            if (blank := _blank_rows(batch)).any():
                batch, rows = batch.take(to_arrow(np.flatnonzero(~blank))), rows[~blank]
            if not len(rows):
                continue
            steps, last = np.diff(rows, prepend=last), int(rows[-1])
            if self.first_blank is None and steps.max() > 1:
                gap = int((steps > 1).argmax())
                self.first_blank = int(rows[gap] - steps[gap] + 1)
            if self.first_blank and len(self.names) == 1:
                raise ValueError(
                    f"{self.path}, row {self.first_blank}, column {self.names[0]!r}: the cell is "
                    "empty; in a file of one column, a blank row may be a missing value"
                )
            yield [batch.column(i) for i in columns], to_arrow(rows)
