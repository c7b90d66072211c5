"""From a block's cells to numbers, classes and ids. Each error names file, row and column."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..blending.tables import Cells
from ..common.spelling import MISSING, WITH_COMMA, WITH_POINT
from .buffers import to_numpy, whole
from .table import ROW, Cursor, Table

_PADDING = ' \t\r\n\xa0"'  # Quotes that follow a space are left in the cell by the parser.


def is_text(array: Any) -> bool:
    """Return whether an Arrow array holds text."""
    return array.type in (pa.string(), pa.large_string())


def trimmed(array: Any) -> Any:
    """Return any column as text without padding."""
    return pc.utf8_trim(array.cast(pa.string()), _PADDING)


@dataclass(frozen=True)
class FileCells(Cells):
    """A block of a file's rows, held as an Arrow table."""

    table: Table
    block: Any

    @classmethod
    def first(cls, table: Table, count: int) -> "FileCells":
        """Read the top of a file."""
        block = Cursor(table.blocks(range(len(table.names)), count)).take(count)
        if block is None:
            raise ValueError(f"{table.path} has no rows")
        return cls(table, block)

    @property
    def header(self) -> Table:
        """The file."""
        return self.table

    def __len__(self) -> int:
        return len(self.block)

    def words(self, column: int, count: int) -> list[str] | None:
        """Return the first `count` cells if they are stored as text or truth values, else None."""
        array = whole(self.block[str(column)][:count])
        if not (is_text(array) or pa.types.is_boolean(array.type)):
            return None
        return [cell or "" for cell in trimmed(array).to_pylist()]

    def row_number(self, index: int) -> int:
        """Return where in the file a row of this block is."""
        return self.block[ROW][index].as_py()

    def fail(self, index: int | np.intp, column: int, fault: str) -> NoReturn:
        """Raise an error about one cell, whose content replaces "{}" in `fault`."""
        cell = str(self.block[str(column)][int(index)].as_py()).strip()[:60]
        place = f"row {self.row_number(int(index))}, column {self.table.names[column]!r}"
        raise ValueError(f"{self.table.path}, {place}: {fault.replace('{}', repr(cell), 1)}")

    def cells(self, column: int) -> Any:
        """Return a column as it is stored, having checked it for nulls."""
        array = whole(self.block[str(column)])
        if array.null_count:
            self.fail(to_numpy(array.is_null()).argmax(), column, "the cell is empty")
        if pa.types.is_nested(array.type):
            self.fail(0, column, "{} is not a single value")
        # Few of Arrow's functions take these two types.
        if pa.types.is_float16(array.type):
            return array.cast(pa.float32())
        return array.cast(pa.string()) if pa.types.is_string_view(array.type) else array

    def text(self, column: int) -> Any:
        """Return a column as text without padding, none of it empty."""
        text = trimmed(self.cells(column))
        if not (lengths := to_numpy(pc.binary_length(text))).all():
            self.fail(lengths.argmin(), column, "the cell is empty")
        return text

    def ids(self, column: int) -> Any:
        """Return a column for comparing with another: as integers if stored so, or as text."""
        array = self.cells(column)
        if pa.types.is_floating(array.type):
            self.numbers(column)
        return array if pa.types.is_integer(array.type) else self.text(column)

    def labels(self, column: int) -> tuple[list[str], NDArray[Any]]:
        """Return a column's distinct values, and which of them each row holds."""
        array = self.cells(column)
        if pa.types.is_integer(array.type):
            values = to_numpy(array)
            low, high = int(values.min()), int(values.max())
            if high == low + 1:  # The commonest target needs no hash table.
                return [str(low), str(high)], values - low
        encoded = (self.text(column) if is_text(array) else array).dictionary_encode()
        distinct = encoded.dictionary.cast(pa.string()).to_pylist()
        return distinct, to_numpy(encoded.indices)

    def numbers(self, column: int, *, check: bool = True) -> NDArray[Any]:
        """Return a column as numbers, which are finite unless the caller will `check` that."""
        array = self.cells(column)
        if is_text(array) or pa.types.is_decimal(array.type):
            array = self._parse(array.cast(pa.string()), column)
        elif not (pa.types.is_floating(array.type) or pa.types.is_integer(array.type)):
            if not pa.types.is_boolean(array.type):
                self.fail(0, column, "{} is not a number")
            array = array.cast(pa.uint8())
        values = to_numpy(array)
        if check and not (finite := np.isfinite(values)).all():
            self.fail(finite.argmin(), column, "{} is not a finite number")
        return values

    def _parse(self, text: Any, column: int) -> Any:
        mark = self.table.decimal
        try:
            if mark in (".", ""):
                return text.cast(pa.float64())
            if mark == "," and not pc.any(pc.match_substring(text, ".")).as_py():
                return pc.replace_substring(text, ",", ".").cast(pa.float64())
        except pa.ArrowInvalid:
            pass
        text = pc.replace_substring(self.text(column), "−", "-")
        point, comma = (
            to_numpy(pc.match_substring_regex(text, pattern))
            for pattern in (WITH_POINT, WITH_COMMA)
        )
        if not (valid := point | comma).all():
            missing = text[valid.argmin()].as_py().lower() in MISSING
            fault = "{} is a missing value" if missing else "{} is not a number"
            self.fail(valid.argmin(), column, fault)
        if not mark:
            marked = pc.match_substring_regex(text, "[.,]" if mark is None else ",")
            if (doubtful := point & comma & to_numpy(marked)).any():
                self.fail(
                    doubtful.argmax(),
                    column,
                    "{} may hold a decimal mark or a thousands separator; "
                    "save the file as comma-separated, with decimal points and no separators",
                )
        as_point = pc.replace_substring_regex(text, r"[, '\xa0]", "")
        as_comma = pc.replace_substring(
            pc.replace_substring_regex(text, r"[. '\xa0]", ""), ",", "."
        )
        by_comma = pa.array(comma if mark == "," else ~point)
        return pc.if_else(by_comma, as_comma, as_point).cast(pa.float64())
