"""What every format offers: named columns, and blocks of rows that remember where they were."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..blending.tables import Header

ROW = "row"  # In a block, the column of row numbers. The others are named by their index.


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Put the file's name on a library's error."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from error
    except (pa.ArrowException, OSError, EOFError, zlib.error) as error:
        raise ValueError(f"cannot read {path}: {error}") from error


class Table(Header, ABC):
    """A file with columns.

    Attributes
    ----------
    n_rows
        None if only reading the file would tell.
    decimal
        The decimal mark of numbers that are stored as text; None if the file leaves it open.
    first_blank
        The first blank row that was skipped between two others.
    """

    path: Path
    n_rows: int | None = None
    decimal: str | None = "."
    first_blank: int | None = None

    @property
    def origin(self) -> str:
        """The path."""
        return str(self.path)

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
