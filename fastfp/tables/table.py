"""What the rules need of a table, and what the user can say about one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from ..common.text import listing
from ..common.validation import naming
from . import labels, names

TOP_ROWS = 2000
SCAN_ROWS = 1 << 16  # Rows at a time, where only a column or two are read.
_BLOCK_CELLS = 3 << 20
_BLOCK_ROWS = (250, 65_000)  # The fewest and the most.


def block_length(width: int) -> int:
    """Return how many rows to hold at a time, if each makes `width` numbers."""
    least, most = _BLOCK_ROWS
    return max(least, min(_BLOCK_CELLS // width // 250 * 250, most))


class Request(NamedTuple):
    """What the user said: the arguments of `Blend.fit`, or the flags of a command."""

    target: str | None = None
    id: Sequence[str] = ()
    weight: str | None = None
    folds: str | None = None
    ignore: Sequence[str] = ()
    members: Sequence[str] = ()
    task: str | None = None
    positive: str | None = None
    logits: bool = False
    by: Sequence[str] = ()
    metric: str = "squared_error"
    quantile: float = 0.5
    bounds: bool = False  # Whether the bounds of intervals are members too.


class Table(ABC):
    """Columns that can be read in blocks of rows.

    Attributes
    ----------
    origin
        What messages call the table.
    names, named
        The columns' names. A table that is not `named` has their numbers instead, from 0.
    typed
        Whether each column has a type of its own, as in Parquet and unlike in CSV.
    index_columns, opaque_columns
        Those that the format marks as a row index, and times that it stores as plain numbers.
    n_rows
        None if only a read would tell. Lowering it leaves the last rows out.
    """

    origin: str
    names: list[str]
    named = typed = True
    advice = ""  # What may find a missing column.
    index_columns: Sequence[int] = ()
    opaque_columns: Sequence[int] = ()
    n_rows: int | None = None

    @abstractmethod
    def scan(self, columns: Sequence[int], size: int = SCAN_ROWS) -> Iterator["Cells"]:
        """Yield at least these columns, `size` rows at a time."""

    def ending(self) -> str:
        """Return any text in the last few rows, without parsing the others."""
        return ""

    @abstractmethod
    def is_distinct(self, key: Sequence[int]) -> bool:
        """Return whether no two rows agree in all these columns."""

    @cached_property
    def top(self) -> "Cells":
        """The first rows."""
        if (top := next(self.scan(range(len(self.names)), TOP_ROWS), None)) is None:
            raise ValueError(f"{self.origin} has no rows")
        return top

    def find(self, name: str | None) -> int | None:
        """Return the index of the column with this name, if there is one."""
        with naming(self.origin):
            return None if name is None else names.find(name, self.names)

    def has(self, wanted: Sequence[str]) -> bool:
        """Return whether there are such columns, and at least one."""
        return bool(wanted) and all(self.find(name) is not None for name in wanted)

    def require(self, name: str) -> int:
        """Return the index of the column with this name."""
        if (column := self.find(name)) is None:
            has = f"its columns are {listing(self.names)}{self.advice}"
            raise ValueError(f"{self.origin} has no column {name!r}: {has}")
        return column


class Cells(ABC):
    """Some rows of a `table`. Errors say where in the table the faulty cell is."""

    table: Table

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of rows."""

    @abstractmethod
    def take(self, rows: NDArray[np.intp]) -> "Cells":
        """Return some of these rows."""

    @abstractmethod
    def fail(self, index: int | np.intp, column: int, fault: str) -> NoReturn:
        """Raise an error about one cell. "{}" in `fault` stands for its content."""

    @abstractmethod
    def words(self, column: int, count: int | None = None) -> list[str] | None:
        """Return the first `count` cells as text; None if they are numbers, unless with nulls."""

    @abstractmethod
    def labels(self, column: int) -> tuple[Sequence[Any], NDArray[Any]]:
        """Return a column's distinct values, and which of them each row holds."""

    @abstractmethod
    def numbers(self, column: int, *, check: bool = True) -> NDArray[Any]:
        """Return a column as numbers. Without `check`, the caller looks for NaN and infinity."""

    @abstractmethod
    def missing(self, column: int) -> NDArray[np.bool_]:
        """Mark the cells that are empty, NaN or, in a text file, a word such as NA."""

    @abstractmethod
    def differs(self, column: int, other: Any, other_column: int) -> NDArray[np.bool_]:
        """Mark the rows in which a column and one of `other` rows hold different ids."""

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
        codes = np.array(labels.class_indices(distinct, classes), np.intp)[which]
        if (codes < 0).any():
            fault = f"{{}} is not one of the classes ({listing(classes)})"
            self.fail(codes.argmin(), column, fault)
        return codes


class Place(NamedTuple):
    """A column of a table."""

    table: Table
    column: int

    @property
    def name(self) -> str:
        """The column's name."""
        return self.table.names[self.column]

    def __str__(self) -> str:
        several = self.table.named or len(self.table.names) - len(self.table.index_columns) > 1
        return self.table.origin + (f", column {self.name!r}," if several else "")


def find_place(tables: Sequence[Table], name: str) -> Place:
    """Return the column with this name, in the first table that has one."""
    table = next((table for table in tables if table.has([name])), tables[0])
    return Place(table, table.require(name))


class Member(NamedTuple):
    """A member, its column or its column for each class, and what they hold."""

    name: str
    table: Table
    columns: list[int]
    output: str = "value"

    @property
    def places(self) -> list[Place]:
        """Its columns."""
        return [Place(self.table, column) for column in self.columns]


Rows = dict[Table, Cells]  # The same samples, in each table.
# Reads these columns side by side, given how many numbers the caller makes of a sample.
Read = Callable[[Sequence[Place], int], Iterator[Rows]]


def are_whole(values: NDArray[Any]) -> bool:
    """Return whether finite numbers are all whole."""
    return float(values[0]).is_integer() and bool(np.all(values == np.rint(values)))
