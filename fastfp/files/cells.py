"""From a block's cells to numbers, classes and ids. Each error names file, row and column."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..blending.tables import Cells
from ..common.spelling import GROUP_MARKS, MISSING, WITH_COMMA, WITH_POINT
from .buffers import is_text, to_arrow, to_numpy, whole
from .table import ROW, Cursor, Table, naming_file

KEY_SEPARATOR = "\x1f"  # Between the cells of a key of several columns.
_PADDING = ' \t\r\n\xa0"'  # Quotes that follow a space are left in the cell by the parser.


@dataclass(frozen=True)
class FileCells(Cells):
    """A block of a file's rows, held as an Arrow table."""

    table: Table
    block: Any

    @classmethod
    def first(cls, table: Table, count: int, columns: Sequence[int] | None = None) -> "FileCells":
        """Read the top of a file: these columns, or all."""
        columns = range(len(table.names)) if columns is None else columns
        if (top := next(cls.scan(table, columns, count), None)) is None:
            raise ValueError(f"{table.path} has no rows")
        return top

    @classmethod
    def scan(cls, table: Table, columns: Sequence[int], size: int) -> Iterator["FileCells"]:
        """Read these columns of a whole file, `size` rows at a time."""
        cursor = Cursor(table.blocks(columns, size))
        while (block := cursor.take(size)) is not None:
            yield cls(table, block)

    @property
    def header(self) -> Table:
        """The file."""
        return self.table

    def __len__(self) -> int:
        return len(self.block)

    def _stored(self, column: int) -> Any:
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

    def _as_text(self, array: Any) -> Any:
        with naming_file(self.table.path):
            return array.cast(pa.string())

    def _trim(self, array: Any) -> Any:
        with naming_file(self.table.path):
            return pc.utf8_trim(array.cast(pa.string()), _PADDING)

    def trimmed(self, column: int) -> Any:
        """Return any column as text without padding."""
        return self._trim(self._stored(column))

    def words(self, column: int, count: int) -> list[str] | None:
        """Return the first `count` cells if they are stored as text, truth values or times."""
        start = FileCells(self.table, self.block.select([str(column)]).slice(0, count))
        array = start._stored(column)
        if not (
            is_text(array) or pa.types.is_boolean(array.type) or pa.types.is_temporal(array.type)
        ):
            return None
        return [cell or "" for cell in self._trim(array).to_pylist()]

    def row_number(self, index: int) -> int:
        """Return where in the file a row of this block is."""
        return self.block[ROW][index].as_py()

    def fail(self, index: int | np.intp, column: int | Sequence[int], fault: str) -> NoReturn:
        """Raise an error about one cell, or one key, whose content replaces "{}" in `fault`."""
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

    def cells(self, column: int) -> Any:
        """Return a column as it is stored, having checked it for nulls."""
        array = self._stored(column)
        if array.null_count:
            self.fail(to_numpy(array.is_null()).argmax(), column, "the cell is empty")
        if pa.types.is_nested(array.type):
            self.fail(0, column, "{} is not a single value")
        return array

    def _filled(self, array: Any, column: int) -> Any:
        """Return a column's `cells` as text without padding, none of it empty."""
        text = self._trim(array)
        if not (lengths := to_numpy(pc.binary_length(text))).all():
            self.fail(lengths.argmin(), column, "the cell is empty")
        return text

    def ids(self, key: Sequence[int]) -> Any:
        """Return each row's key: as an integer if it is stored as one, and otherwise as text."""
        arrays = [self.cells(column) for column in key]
        for column, array in zip(key, arrays, strict=True):
            if pa.types.is_floating(array.type):
                self.numbers(column)
        if len(key) > 1:
            return pc.binary_join_element_wise(*map(self._filled, arrays, key), KEY_SEPARATOR)
        return arrays[0] if pa.types.is_integer(arrays[0].type) else self._filled(arrays[0], key[0])

    def labels(self, column: int) -> tuple[list[str], NDArray[Any]]:
        """Return a column's distinct values, and which of them each row holds."""
        array = self.cells(column)
        if pa.types.is_integer(array.type):
            values = to_numpy(array)
            low, high = int(values.min()), int(values.max())
            if high == low + 1:  # The commonest target needs no hash table.
                return [str(low), str(high)], values - low
        encoded = (self._filled(array, column) if is_text(array) else array).dictionary_encode()
        distinct = self._as_text(encoded.dictionary).to_pylist()
        return distinct, to_numpy(encoded.indices)

    def numbers(self, column: int, *, check: bool = True) -> NDArray[Any]:
        """Return a column as numbers, which are finite unless the caller will `check` that."""
        array = self.cells(column)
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
        valid = {
            ".": to_numpy(pc.match_substring_regex(text, WITH_POINT)),
            ",": to_numpy(pc.match_substring_regex(text, WITH_COMMA)),
        }
        if not (either := valid["."] | valid[","]).all():
            missing = text[either.argmin()].as_py().lower() in MISSING
            fault = "{} is a missing value" if missing else "{} is not a number"
            self.fail(either.argmin(), column, fault)
        if table.decimal and not valid[table.decimal].all():
            fault = f"{{}} is not a number with --decimal {table.decimal!r}"
            self.fail(valid[table.decimal].argmin(), column, fault)

        shown = [each for each in valid if not valid["," if each == "." else "."].all()]
        doubtful = valid["."] & valid[","] & to_numpy(pc.match_substring_regex(text, "[.,]"))
        if column in table.assumed and likely and not valid[likely].all():
            fault = "{} has another decimal mark than was assumed above; name it with --decimal"
            self.fail(valid[likely].argmin(), column, fault)
        if mark is None and not shown:
            mark, other = likely, "," if likely == "." else "."
            if (unusual := doubtful & to_numpy(pc.match_substring(text, other))).any():
                doubtful, mark = unusual, ""
        elif mark != "":
            marks = {*shown, *(mark or "")}
            mark = marks.pop() if len(marks) == 1 else ""
        if not mark and doubtful.any():
            fault = (
                "{} may hold a decimal mark or a thousands separator; name the mark with --decimal"
            )
            self.fail(doubtful.argmax(), column, fault)
        as_point = pc.replace_substring_regex(text, f"[,{GROUP_MARKS}]", "")
        as_comma = pc.replace_substring(
            pc.replace_substring_regex(text, f"[.{GROUP_MARKS}]", ""), ",", "."
        )
        by_comma = to_arrow((valid[","] if mark == "," else ~valid["."]).view(np.uint8))
        return pc.if_else(by_comma.cast(pa.bool_()), as_comma, as_point).cast(pa.float64())
