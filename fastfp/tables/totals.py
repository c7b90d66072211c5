"""A row of totals is known by its numbers. Any other row is a sample, whatever its label."""

import re
from collections import deque
from collections.abc import Sequence

import numpy as np

from ..common.arrays import Flags, Floats
from .table import Cells, Place, Rows, Table, block_length

FOOTER_ROWS = 3
_LABEL = re.compile(r"(?i)\b((grand |sub)?totals?|sum|average|mean)\b:?")
_ROUNDING = 1e-3  # Of the sum of the sizes.
_LEAST_SUMMED = 4  # Fewer rows add up to another by chance.
_STANDS_OUT = 1.5  # A total is at least this many times each row that it sums.


def _label_of(row: Cells) -> tuple[int, str] | None:
    words = ((i, (row.words(i) or [""])[0]) for i in range(len(row.table.names)))
    return next(((i, word) for i, word in words if _LABEL.fullmatch(word)), None)


def _sums_up(row: Cells, sums: Floats, sizes: Floats, count: int) -> bool:
    """Return whether most of a row's numbers are the sums, or the means, of their columns."""
    cells = [row.numbers_or_none(i) for i in range(len(sums))]
    values = np.array([np.nan if cell is None else cell[0] for cell in cells])
    summing = np.abs(values - sums) <= _ROUNDING * sizes
    summing |= np.abs(values * count - sums) <= 10 * _ROUNDING * sizes
    return bool(2 * summing.sum() >= np.isfinite(values + sums).sum())


def cut_footer(table: Table) -> list[str]:
    """Leave out the last rows of a table if they are labelled totals of it. Return their labels."""
    if not table.named or len(table.names) < 2 or not _LABEL.search(table.ending()):
        return []
    everything, size = range(len(table.names)), block_length(len(table.names))
    last, count = deque[Cells](maxlen=FOOTER_ROWS), 0
    for cells in table.scan(everything, size):
        last.extend(cells.take(np.array([i])) for i in range(len(cells))[-FOOTER_ROWS:])
        count += len(cells)
    footer: list[tuple[Cells, int, str]] = []
    while len(footer) + 1 < count and last and (label := _label_of(last[-1])):
        footer.append((last.pop(), *label))
    if not footer:
        return []
    table.n_rows, sums, recurs = count - len(footer), np.zeros((2, len(everything))), False
    for cells in table.scan(everything, size):
        for i in everything:
            values = cells.numbers_or_none(i)
            sums[:, i] += np.nan if values is None else (values.sum(), np.abs(values).sum())
        # A label that recurs names a class or a series.
        recurs = recurs or any(word in (cells.words(i) or ()) for _, i, word in footer)
    if recurs or not all(_sums_up(row, sums[0], sums[1], table.n_rows) for row, _, _ in footer):
        table.n_rows = count
        return []
    return [word for _, _, word in reversed(footer)]


class TotalWatch:
    """Refuses any other row that sums the rows above it, or a first row that sums those below.

    It looks in the target, and confirms in the other `places`.
    """

    def __init__(self, places: Sequence[Place]) -> None:
        self._places, self._sums = places, np.zeros(len(places))
        self._first: tuple[Cells, Floats] | None = None
        self._count, self._largest = 0, 0.0  # The latter leaves out the first row.

    def check(self, rows: Rows) -> None:
        """Take in the next rows."""
        cells, column = rows[self._places[0].table], self._places[0].column
        values = [rows[place.table].numbers(place.column, check=False) for place in self._places]
        if self._first is None:
            self._first = cells.take(np.array([0])), np.array([each[0] for each in values], float)
        first_row, first = self._first
        with np.errstate(all="ignore"):
            sizes = np.abs(values[0], dtype=float)
            sizes[0] *= bool(self._count)
            stands_out = max(sizes.max(), abs(first[0])) > _STANDS_OUT * self._largest
            running = self._sums[0] + values[0].cumsum(dtype=float) if stands_out else np.zeros(1)
            if stands_out and (_is_half(values[0], running) | _is_half(first[0], running)).any():
                table = np.column_stack(values).astype(float)
                sums = self._sums + table.cumsum(axis=0)
                largest = np.maximum.accumulate(np.append(self._largest, sizes))
                enough = self._count + np.arange(len(sums)) >= _LEAST_SUMMED
                own = enough & (sizes > _STANDS_OUT * np.maximum(largest[:-1], abs(first[0])))
                if (own := own & _is_half(table, sums).all(axis=1)).any():
                    cells.fail(own.argmax(), column, _FAULT.format("above"))
                above = enough & (abs(first[0]) > _STANDS_OUT * largest[1:])
                if (above & _is_half(first, sums).all(axis=1)).any():
                    first_row.fail(0, column, _FAULT.format("below"))
            self._sums += [each.sum(dtype=float) for each in values]
        self._count, self._largest = self._count + len(cells), max(self._largest, sizes.max())


_FAULT = (
    "{{}} is the total of rows {} it, and so are its predictions. Remove the row; or if it is a "
    "sample, confirm the members with members="
)


def _is_half(value: Floats, total: Floats) -> Flags:
    """Mark where a value is the sum of the others that make up `total`."""
    return np.abs(total - 2.0 * value) < _ROUNDING * np.abs(value)
