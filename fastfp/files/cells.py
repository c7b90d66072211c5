"""From a block's cells to numbers, classes and ids. Each error names file, row and column."""

import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..common.spelling import MISSING, WITH_COMMA, WITH_POINT, plain_id
from ..tables.table import Cells
from .buffers import is_text, text_to_arrow, to_arrow, to_numpy, whole
from .decimals import as_floats

ROW = "row"  # In a block, the column of row numbers. The others are named by their index.
_KEY_SEPARATOR = "\x1f"  # Between the cells of a key of several columns.
_PADDING = ' \t\r\n\xa0"'  # Quotes that follow a space are left in the cell by the parser.


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Put the file's name on a library's error."""
    try:
        yield
    except (pa.ArrowException, OSError, EOFError, UnicodeError, zlib.error) as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def plain_ids(ids: Any) -> Any:
    """Return each id in the one spelling of its value."""
    keys = ((key or "").split(_KEY_SEPARATOR) for key in ids.cast(pa.string()).to_pylist())
    return text_to_arrow([_KEY_SEPARATOR.join(map(plain_id, cells)) for cells in keys])


@dataclass(frozen=True)
class FileCells(Cells):
    """A block of a `File`'s rows, held as an Arrow table."""

    table: Any
    block: Any

    def take(self, rows: NDArray[np.intp]) -> "FileCells":
        return FileCells(self.table, self.block.take(to_arrow(rows)))

    def __len__(self) -> int:
        return len(self.block)

    def stored(self, column: int) -> Any:
        """Return a column in a type that Arrow's functions take."""
        array = whole(self.block[str(column)])
        if getattr(array.type, "extension_name", None) == "arrow.uuid":
            cells = array.storage.to_pylist()
            return pa.array([cell and str(uuid.UUID(bytes=cell)) for cell in cells], pa.string())
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        if pa.types.is_float16(array.type):
            return array.cast(pa.float32())
        if pa.types.is_string_view(array.type):  # Not every version of Arrow can cast these.
            return pa.array(array.to_pylist(), pa.string())
        return array

    def _trim(self, array: Any) -> Any:
        with naming_file(self.table.path):
            return pc.utf8_trim(array.cast(pa.string()), _PADDING)

    def words(self, column: int, count: int | None = None) -> list[str] | None:
        array = FileCells(self.table, self.block.select([str(column)])[:count]).stored(column)
        if array.null_count == len(array):
            return [""] * len(array)
        spelled = is_text(array) or (array.null_count and count is None)
        if spelled or pa.types.is_boolean(array.type) or pa.types.is_temporal(array.type):
            return [cell or "" for cell in self._trim(array).to_pylist()]
        return None

    def missing(self, column: int) -> NDArray[np.bool_]:
        if not is_text(array := self.stored(column)):
            return to_numpy(array.is_null(nan_is_null=True))
        text = pc.ascii_lower(self._trim(array))
        words = text_to_arrow([""] if self.table.typed else [*MISSING])
        return to_numpy(pc.or_(pc.is_in(text, words), text.is_null()))

    def differs(self, column: int, other: "FileCells", other_column: int) -> NDArray[np.bool_]:
        a, b = self._trim(self.stored(column)), self._trim(other.stored(other_column))
        if a.equals(b):
            return np.zeros(len(a), np.bool_)
        return to_numpy(pc.not_equal(plain_ids(a), plain_ids(b)))

    def for_output(self, column: int) -> Any:
        """Return a column that identifies the rows, to be written as it was read."""
        if column in self.table.opaque_columns:
            self.fail(0, column, "{} is a period or a duration; save the column as text or dates")
        return self.stored(column)

    def row_number(self, index: int) -> int:
        """Return where in the file a row of this block is."""
        return self.block[ROW][index].as_py()

    def fail(self, index: int | np.intp, column: int | Sequence[int], fault: str) -> NoReturn:
        columns = column if isinstance(column, Sequence) else [column]
        content = ", ".join(repr(self._shown(int(index), i)) for i in columns)
        names = ", ".join(repr(self.table.names[i]) for i in columns)
        place = f"row {self.row_number(int(index))}, column {names}"
        raise ValueError(f"{self.table.path}, {place}: {fault.replace('{}', content, 1)}")

    def _shown(self, index: int, column: int) -> str:
        cell = self.block[str(column)][index]
        try:
            return str(cell.as_py()).strip()[:60]
        except (ValueError, OverflowError):  # Such as a date beyond Python's last.
            return str(cell.type)

    def _cells(self, column: int) -> Any:
        """Return a column as it is stored, having checked it for nulls."""
        array = self.stored(column)
        if array.null_count:
            self.fail(to_numpy(array.is_null()).argmax(), column, "the cell is empty")
        if pa.types.is_nested(array.type):
            self.fail(0, column, "{} is not a single value")
        return array

    def _filled(self, array: Any, column: int) -> Any:
        """Return a column's cells as text without padding, none of it empty."""
        text = self._trim(array)
        if not (lengths := to_numpy(pc.binary_length(text))).all():
            self.fail(lengths.argmin(), column, "the cell is empty")
        return text

    def ids(self, key: Sequence[int]) -> Any:
        """Return each row's key: as an integer if it is stored as one, and otherwise as text."""
        arrays = [self._cells(column) for column in key]
        for column, array in zip(key, arrays, strict=True):
            if pa.types.is_floating(array.type):
                self.numbers(column)
        if len(key) > 1:
            return pc.binary_join_element_wise(*map(self._filled, arrays, key), _KEY_SEPARATOR)
        return arrays[0] if pa.types.is_integer(arrays[0].type) else self._filled(arrays[0], key[0])

    def labels(self, column: int) -> tuple[list[str], NDArray[Any]]:
        array = self._cells(column)
        if pa.types.is_integer(array.type):
            values = to_numpy(array)
            low, high = int(values.min()), int(values.max())
            if high == low + 1:  # The commonest target needs no hash table.
                return [str(low), str(high)], values - low
        encoded = (self._filled(array, column) if is_text(array) else array).dictionary_encode()
        distinct = self._trim(encoded.dictionary).to_pylist()
        return distinct, to_numpy(encoded.indices)

    def numbers(self, column: int, *, check: bool = True) -> NDArray[Any]:
        array = self._cells(column)
        if is_text(array):
            array = self._parse(array.cast(pa.string()), column)
        elif pa.types.is_decimal(array.type):
            array = array.cast(pa.string()).cast(pa.float64())
        elif not (pa.types.is_floating(array.type) or pa.types.is_integer(array.type)):
            if not pa.types.is_boolean(array.type):
                self.fail(0, column, "{} is not a number")
            array = array.cast(pa.uint8())
        values = to_numpy(array)
        if check and not (finite := np.isfinite(values)).all():
            self.fail(finite.argmin(), column, "{} is not a finite number")
        return values

    def _parse(self, text: Any, column: int) -> Any:
        table = self.table
        mark = table.decimal or table.marks.get(column)
        likely = table.usual_mark if mark is None else mark
        with suppress(pa.ArrowInvalid):
            if likely == ".":
                return text.cast(pa.float64())
            if likely == "," and not pc.any(pc.match_substring(text, ".")).as_py():
                return pc.replace_substring(text, ",", ".").cast(pa.float64())
        text = pc.replace_substring(self._filled(text, column), "−", "-")
        point = to_numpy(pc.match_substring_regex(text, WITH_POINT))
        comma = to_numpy(pc.match_substring_regex(text, WITH_COMMA))
        if not (either := point | comma).all():
            missing = text[either.argmin()].as_py().lower() in MISSING
            fault = "{} is a missing value" if missing else "{} is not a number"
            self.fail(either.argmin(), column, fault)
        if mark is None and point.all() != comma.all():  # The only mark that reads these rows.
            mark = "." if point.all() else ","
        elif not mark:
            unusual = f"[{'.,'.strip(likely or ' ')}]"
            if (marked := to_numpy(pc.match_substring_regex(text, unusual))).any():
                fault = "{} may hold a decimal mark or a thousands separator; see --decimal"
                self.fail(marked.argmax(), column, fault)
        mark = mark or table.usual_mark
        if not (valid := point if mark == "." else comma).all():
            self.fail(valid.argmin(), column, f"{{}} is not a number with --decimal {mark!r}")
        return as_floats(text, mark)
