"""What every format offers: named columns, and blocks of rows that remember where they were."""

import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..blending.tables import Header

ROW = "row"  # In a block, the column of row numbers. The others are named by their index.
MOST_COLUMNS = 50_000


def require_few_columns(path: Path, count: int) -> None:
    """Refuse a file that is wider than any pool of members."""
    if count > MOST_COLUMNS:
        raise ValueError(
            f"{path} has {count:,} columns, and the limit is {MOST_COLUMNS:,}. Is it transposed? "
            "It needs a row for each sample"
        )


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Put the file's name on a library's error."""
    try:
        yield
    except (pa.ArrowException, OSError, EOFError, UnicodeError, zlib.error) as error:
        raise ValueError(f"cannot read {path}: {error}") from error


class Table(Header, ABC):
    """A file with columns.

    Attributes
    ----------
    n_rows
        None if only reading the file would tell.
    decimal, usual_mark
        The decimal mark that the user named, and the one that is usual in such a file.
    marks, assumed
        The decimal mark of some columns of text, or "" for none that can be trusted; and the
        columns whose first rows left it in doubt. See `decimals.settle_marks`.
    first_blank
        The first blank row that was skipped between two others.
    """

    n_rows: int | None = None
    decimal: str | None = None
    usual_mark = "."
    first_blank: int | None = None

    def __init__(self, path: Path) -> None:
        self.path, self.marks, self.assumed = path, dict[int, str](), set[int]()

    @property
    def origin(self) -> str:
        """The path."""
        return str(self.path)

    def open(self) -> Any:
        """Open the file for Arrow, which would take some names for addresses or home folders."""
        return pa.OSFile(os.fsencode(self.path.absolute()))

    def integer_range(self, column: int) -> range | None:
        """Return the span of a column of integers, if the format tells it without a read."""
        return None

    @abstractmethod
    def _blocks(self, columns: Sequence[int], size: int) -> Iterator[tuple[list[Any], Any]]:
        """Yield the columns and the row numbers of about `size` rows at a time."""

    def blocks(self, columns: Sequence[int], size: int) -> Iterator[Any]:
        """Yield Arrow tables of about `size` rows."""
        columns = sorted(set(columns))
        with naming_file(self.path):
            for arrays, rows in self._blocks(columns, size):
                yield pa.Table.from_arrays([*arrays, rows], [*map(str, columns), ROW])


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
