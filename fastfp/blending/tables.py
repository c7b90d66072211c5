"""What blending needs of a table, whether that is a file or is in memory."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from ..common.text import listing
from . import naming

TOP_ROWS = 2000  # How many rows show what a column holds.
_BLOCK_CELLS = 3 << 20
_BLOCK_ROWS = (250, 65_000)  # The fewest and the most.


def block_length(width: int) -> int:
    """Return how many rows to hold at a time, if each makes `width` numbers."""
    return int(np.clip(_BLOCK_CELLS // width // 250 * 250, *_BLOCK_ROWS))


class Header:
    """The names of a table's columns; their numbers, from 0, if the table is not `named`."""

    names: list[str]
    named: bool = True
    index_columns: Sequence[int] = ()  # Those that the format marks as a row index.

    @property
    def origin(self) -> str:
        """What messages call the table."""
        raise NotImplementedError

    def find(self, name: str | None) -> int | None:
        """Return the index of the column with this name, if there is one."""
        try:
            return None if name is None else naming.find(name, self.names)
        except ValueError as error:
            raise ValueError(f"{self.origin}: {error}") from None

    def require(self, name: str) -> int:
        """Return the index of the column with this name."""
        column = self.find(name)
        if column is None:
            has = (
                f"its columns are {listing(self.names)}"
                if self.named
                else "no header (see --header)"
            )
            hint = (
                " (if that is several, see --delimiter)"
                if self.named and len(self.names) == 1
                else ""
            )
            raise ValueError(f"{self.origin} has no column {name!r}: {has}{hint}")
        return column

    def require_all(self, names: Sequence[str]) -> list[int]:
        """Return the indexes of the columns with these names, each once."""
        return list(dict.fromkeys(map(self.require, names)))


class Cells(ABC):
    """Some consecutive rows of a table. Errors say where in the table the faulty cell is."""

    @property
    @abstractmethod
    def header(self) -> Header:
        """The table that the rows are from."""

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of rows."""

    @abstractmethod
    def fail(self, index: int | np.intp, column: int, fault: str) -> NoReturn:
        """Raise an error about one cell. "{}" in `fault` stands for its content."""

    @abstractmethod
    def words(self, column: int, count: int) -> list[str] | None:
        """Return the first `count` cells if they are stored as text, truth values or times."""

    @abstractmethod
    def labels(self, column: int) -> tuple[Sequence[Any], NDArray[Any]]:
        """Return a column's distinct values, and which of them each row holds."""

    @abstractmethod
    def numbers(self, column: int, *, check: bool = True) -> NDArray[Any]:
        """Return a column as numbers. Without `check`, the caller looks for NaN and infinity."""

    def matrix(self, columns: Sequence[int]) -> NDArray[Any] | None:
        """Return these columns, unchecked, if they are stored as one matrix of floats."""
        return None

    def numbers_or_none(self, column: int) -> Floats | None:
        """Return a column of finite numbers, or None. The pass over the rows names any fault."""
        try:
            return self.numbers(column).astype(np.float64, copy=False) if len(self) else None
        except (TypeError, ValueError):
            return None

    def codes(self, column: int, classes: Sequence[str]) -> NDArray[np.intp]:
        """Return a column of labels as indices into `classes`."""
        distinct, which = self.labels(column)
        codes = np.array(naming.class_indices(distinct, classes), np.intp)[which]
        if (codes < 0).any():
            fault = f"{{}} is not one of the classes ({listing(classes)})"
            self.fail(codes.argmin(), column, fault)
        return codes
