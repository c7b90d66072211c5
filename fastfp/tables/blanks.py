"""Rows that say nothing: those with no target, and those that no member predicted."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..common.arrays import Flags
from ..common.spelling import MISSING
from .layout import Layout
from .table import TOP_ROWS, Place, Read, Rows


def _all_missing(rows: Rows, places: Sequence[Place]) -> Flags:
    missing = rows[places[0].table].missing(places[0].column)
    for table, column in places[1:]:
        if not missing.any():
            break
        missing = missing & rows[table].missing(column)
    return missing


class Blanks:
    """Reads a layout's tables without such rows, and counts those of the last read."""

    def __init__(self, layout: Layout, read: Read) -> None:
        self._read, self._target, self.count = read, layout.target, 0
        self._offered = {place for member in layout.offered for place in member.places}
        self._na_is_a_class = any(name.lower() in MISSING for name in layout.counts or ())
        for member in layout.offered:  # What a table holds is judged by its first rows.
            table, places = member.table, member.places
            if _all_missing({table: table.top}, places).any():
                for cells in table.scan(range(len(table.names)), TOP_ROWS):
                    if len(kept := np.flatnonzero(~_all_missing({table: cells}, places))):
                        table.top = cells.take(kept)
                        break

    def read(self, places: Iterable[Place], width: int) -> Iterator[Rows]:
        """Yield the rows that have a target, and a prediction if any are among these columns."""
        places, total, self.count = [*places, self._target], 0, 0
        predictions, first = [place for place in places if place in self._offered], None
        for rows in self._read(places, width):
            cells = rows[self._target.table]
            no_target = cells.missing(self._target.column) & (not self._na_is_a_class)
            blank = no_target | _all_missing(rows, predictions) if predictions else no_target
            total, self.count = total + len(blank), self.count + int(blank.sum())
            if blank.any():
                place = self._target if no_target[row := blank.argmax()] else predictions[0]
                first = first or (rows[place.table].take(np.array([row])), place.column)
                rows = {table: own.take(np.flatnonzero(~blank)) for table, own in rows.items()}
            if not blank.all():
                yield rows
        if first and 2 * self.count > total and self._offered <= set(places):
            share = f"{self.count:,} of the {total:,} rows"
            fault = f"{{}} is missing, and {share} have no target or no prediction"
            first[0].fail(0, first[1], fault)
