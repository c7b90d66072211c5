"""What every format offers: blocks of rows that remember where in the file they were."""

import os
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import pyarrow as pa

from ..tables.table import SCAN_ROWS, Table
from .cells import ROW, FileCells, naming_file
from .ids import refuse_repeats

MOST_COLUMNS = 50_000


def require_few_columns(path: Path, count: int) -> None:
    """Refuse a file that is wider than any pool of members."""
    if count > MOST_COLUMNS:
        raise ValueError(
            f"{path} has {count:,} columns, and the limit is {MOST_COLUMNS:,}. Is it transposed? "
            "It needs a row for each sample"
        )


class File(Table):
    """A table in a file.

    Attributes
    ----------
    decimal, usual_mark, marks
        For text: the decimal mark that the user named, the usual one in such a file, and those
        of the columns that `decimals.settle_marks` has settled.
    """

    decimal: str | None = None
    usual_mark = "."
    marks: Mapping[int, str | None] = MappingProxyType({})

    def __init__(self, path: Path) -> None:
        self.path, self.origin = path, str(path)

    def open(self) -> Any:
        """Open the file for Arrow, which would take some names for addresses or home folders."""
        return pa.OSFile(os.fsencode(self.path.absolute()))

    def is_distinct(self, key: Sequence[int]) -> bool:
        """Return whether these columns have no empty cell, and no two rows agree in them all."""
        try:
            refuse_repeats(self, key)
        except ValueError:
            return False
        return True

    def empty_row(self) -> int | None:
        """Return the first row of empty cells that has samples below it."""
        return None

    @abstractmethod
    def _blocks(self, columns: Sequence[int], size: int) -> Iterator[tuple[list[Any], Any]]:
        """Yield the columns and the row numbers of about `size` rows at a time."""

    def blocks(self, columns: Sequence[int], size: int) -> Iterator[Any]:
        """Yield Arrow tables of about `size` rows."""
        columns, left = sorted(set(columns)), self.n_rows or float("inf")
        with naming_file(self.path):
            for arrays, rows in self._blocks(columns, size):
                block = pa.Table.from_arrays([*arrays, rows], [*map(str, columns), ROW])
                yield block.slice(0, max(0, int(min(left, len(block)))))
                left -= len(block)

    def scan(self, columns: Sequence[int], size: int = SCAN_ROWS) -> Iterator[FileCells]:
        """Yield these columns, `size` rows at a time."""
        cursor = Cursor(self.blocks(columns, size))
        while (block := cursor.take(size)) is not None:
            yield FileCells(self, block)


class Cursor:
    """Cuts blocks of any length into the lengths that are asked for."""

    def __init__(self, blocks: Iterator[Any]) -> None:
        self._blocks, self._rest = blocks, list[Any]()

    def take(self, count: int) -> Any:
        """Return the next `count` rows, or what is left; None at the end."""
        held, have = self._rest, sum(map(len, self._rest))
        while have < count and (block := next(self._blocks, None)) is not None:
            held.append(block)
            have += len(block)
        if not have:
            return None
        joined = pa.concat_tables(held)
        self._rest = [joined.slice(count)] if have > count else []
        return joined.slice(0, count)

    def rest(self) -> list[Any]:
        """Return all the blocks that are left."""
        return [*self._rest, *self._blocks]
