"""CSV, TSV and their gzip. Rows are numbered as a spreadsheet shows them."""

import atexit
import codecs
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

from ..buffers import to_arrow, to_numpy
from ..cells import naming_file
from ..file import File
from .dialect import LONGEST_LINE, Dialect, not_text, open_text, read_head
from .header import find_layout

# Arrow reads 32 blocks ahead in every open file, so blocks are a fraction of what is asked for.
_BLOCKS_PER_READ = 8
_BLOCK_BYTES = (1 << 14, 1 << 20)
_ENDING_BYTES = 1 << 16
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


class TextFile(File):
    """A text file. Every cell is read as text, so that ids stay as they were typed."""

    typed, advice = False, "; if it is split wrongly, see --delimiter and --header"

    def __init__(
        self, path: Path, gzipped: bool, expected: Sequence[str], dialect: Dialect
    ) -> None:
        super().__init__(path)
        self._gzipped, self._encoding, self.decimal = gzipped, dialect.encoding, dialect.decimal
        with naming_file(path):
            try:
                lines = read_head(path, gzipped, dialect.encoding)
            except UnicodeError as error:
                raise not_text(path, dialect.encoding) from error
        self._layout = layout = find_layout(path, lines, expected, dialect)
        self._line_length = max(map(len, lines))
        self._head_bytes = sum(len(line.encode(errors="replace")) + 1 for line in lines)
        self.named = layout.names is not None
        self.usual_mark = "," if layout.delimiter == ";" else "."
        self.names = layout.names or [str(i) for i in range(layout.width)]

    def ending(self) -> str:
        opener = gzip.open if self._gzipped else open
        with naming_file(self.path), opener(self.path, "rb") as file:
            file.seek(max(0, file.seek(0, 2) - max(_ENDING_BYTES, 8 * self._line_length)) // 4 * 4)
            text = file.read().decode(self._encoding, "ignore")
        return "\n".join(text.rstrip(f'{self._layout.delimiter}" \t\r\n').splitlines()[-9:])

    def empty_row(self) -> int | None:
        delimiter, found = self._layout.delimiter, None
        with open_text(self.path, self._gzipped, self._encoding) as file:
            for number, line in islice(enumerate(file, 1), self._layout.skipped_lines, None):
                if line.strip(f'{delimiter}" \t\n'):
                    if found:
                        return found
                elif line.count(delimiter) + 1 == len(self.names):
                    found = found or number
        return None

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
        as_text = dict.fromkeys(fields, pa.string())
        convert = csv.ConvertOptions(column_types=as_text, null_values=[])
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
                raise ValueError(
                    f"{self.path}, row {ragged[0].number}: {ragged[0].actual_columns} cells, but "
                    f"the file has {layout.width} columns: {ragged[0].text[:60]!r} (split at "
                    f"{layout.delimiter!r}; see --delimiter)"
                ) from error
            raise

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

    def _blocks(self, columns: Sequence[int], size: int) -> Iterator[tuple[list[Any], Any]]:
        last = self._layout.skipped_lines
        for batch, rows in self._batches_of_any_length(size):
            if (blank := _blank_rows(batch)).any():
                batch, rows = batch.take(to_arrow(np.flatnonzero(~blank))), rows[~blank]
            if len(self.names) == 1 and (gaps := np.diff(rows, prepend=last) > 1).any():
                raise ValueError(
                    f"{self.path}, row {last + gaps.argmax() + 1}, column {self.names[0]!r}: the "
                    "cell is empty; in a file of one column, a blank row may be a missing value"
                )
            last += len(rows)
            yield [batch.column(i) for i in columns], to_arrow(rows)
