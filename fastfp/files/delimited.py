"""CSV, TSV and their gzip. Rows are numbered as a spreadsheet shows them."""

import atexit
import codecs
import gc
import time
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from ..blending.naming import folded
from ..blending.totals import TAIL_ROWS, count_totals
from .buffers import to_arrow, to_numpy
from .dialect import LONGEST_LINE, Dialect, not_text, read_head
from .header import find_layout
from .table import Table, naming_file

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

    def __init__(
        self, path: Path, gzipped: bool, expected: Sequence[str], dialect: Dialect
    ) -> None:
        super().__init__(path)
        self._gzipped, self._encoding, self._read_to_end = gzipped, dialect.encoding, False
        with naming_file(path):
            try:
                lines = read_head(path, gzipped, dialect.encoding)
            except UnicodeError as error:
                raise not_text(path, dialect.encoding) from error
        self._layout = layout = find_layout(path, lines, expected, dialect)
        self._padded = any("  " in f" {line}" for line in lines[layout.skipped_lines :])
        self._line_length = max(map(len, lines))
        self._head_bytes = sum(len(line.encode(errors="replace")) + 1 for line in lines)
        self.named = layout.names is not None
        self.usual_mark = "," if layout.delimiter == ";" else "."
        self.names = layout.names or [str(i) for i in range(layout.width)]

    def _stream(self) -> Any:
        """Open the text as UTF-8. Arrow would check only the cells, and not name the cause."""
        stream = pa.input_stream(self.open(), compression="gzip" if self._gzipped else None)
        decoder = codecs.getincrementaldecoder(self._encoding)()

        def recode(chunk: Any) -> bytes:
            return decoder.decode(chunk.to_pybytes(), not len(chunk)).encode()

        _LENT_TO_ARROW.add(recode)
        return pa.TransformInputStream(stream, recode)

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
        # Text is never null, but Arrow would build a table of such words for every column.
        convert = csv.ConvertOptions(
            column_types=dict.fromkeys(fields, pa.string()), null_values=[]
        )
        row = layout.skipped_lines + 1
        try:
            for batch in csv.open_csv(self._stream(), read, parse, convert):
                rows = np.arange(row, row + len(batch) + len(skipped))
                rows = (np.setdiff1d(rows, skipped) if skipped else rows)[: len(batch)]
                if len(rows):
                    row = int(rows[-1]) + 1
                    del skipped[: np.searchsorted(skipped, row)]
                    yield batch, rows
        except UnicodeError as error:
            raise not_text(self.path, self._encoding) from error
        except pa.ArrowInvalid as error:
            if ragged:
                raise self._ragged(ragged[0]) from error
            raise

    def _ragged(self, row: Any) -> ValueError:
        delimiter, width = self._layout.delimiter, self._layout.width
        if delimiter == " " and self._padded:
            return ValueError(
                f"{self.path}, row {row.number}: the columns are padded with spaces: "
                f"{row.text[:60]!r}; save the file with commas or single spaces between them"
            )
        return ValueError(
            f"{self.path}, row {row.number}: {row.actual_columns} cells, but the file has {width} "
            f"columns: {row.text[:60]!r} (split at {delimiter!r}; see --delimiter)"
        )

    def _batches_of_any_length(self, size: int) -> Iterator[tuple[Any, NDArray[np.int64]]]:
        """As `_batches`, but start over with longer blocks when a row does not fit in one."""
        block = int(np.clip(size * self._line_length // _BLOCKS_PER_READ, *_BLOCK_BYTES))
        block, done = max(block, min(2 * self._head_bytes, LONGEST_LINE)), 0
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
                if block >= LONGEST_LINE:
                    raise ValueError(
                        f"{self.path}: a row below row {done} is over {LONGEST_LINE >> 20} MiB, "
                        "or a quote there never ends"
                    ) from error
                block = min(8 * block, LONGEST_LINE)

    def _samples(self, size: int) -> Iterator[tuple[Any, NDArray[np.int64]]]:
        """Yield all but blank rows, and rows of totals at the end."""
        held, numbers = None, np.empty(0, np.int64)
        for batch, rows in self._batches_of_any_length(size):
            if (blank := _blank_rows(batch)).any():
                batch, rows = batch.take(to_arrow(np.flatnonzero(~blank))), rows[~blank]
            if len(rows):
                more = pa.Table.from_batches([batch])
                held = more if held is None else pa.concat_tables([held, more])
                numbers = np.concatenate([numbers, rows])
                if (ready := len(held) - TAIL_ROWS) > 0:
                    yield held.slice(0, ready), numbers[:ready]
                    held, numbers = held.slice(ready), numbers[ready:]
        if held is not None:
            ready = len(held) - (self._count_totals(held) if len(self.names) > 1 else 0)
            yield held.slice(0, ready), numbers[:ready]

    def _count_totals(self, end: Any) -> int:
        """Look for their label in the last row's first filled cell, and in its id."""
        filled = (i for i, column in enumerate(end.columns) if column[-1].as_py().strip())
        ids = [i for i, name in enumerate(self.names) if folded(name) == "id"]
        tails = [end.column(i).to_pylist() for i in (next(filled, 0), *ids)]
        origin = None if self._read_to_end else self.origin  # Only the first pass warns.
        self._read_to_end = True
        return count_totals(tails, origin)

    def _blocks(self, columns: Sequence[int], size: int) -> Iterator[tuple[list[Any], Any]]:
        last = self._layout.skipped_lines
        for batch, rows in self._samples(size):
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
