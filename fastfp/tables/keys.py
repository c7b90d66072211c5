"""Rows pair up by a key. Without one they pair up by position, unless a column says otherwise."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import IDENTIFYING, Why, holds_fractions, is_nameless, leave_out
from .labels import class_indices
from .names import folded
from .table import Cells, Place, Request, Rows, Table

_MOST_RECODED = 20  # Labels in a copy of the target, if it has fewer classes.


def _shared(
    tables: Sequence[Table], request: Request, left_out: Mapping[int, Why], *kinds: Why | None
) -> list[str]:
    """Return the columns of these kinds that all tables have and that could be part of a key."""
    taken = set(map(folded, [request.target or "", *request.members]))
    found = (n for why in kinds for i, n in enumerate(tables[0].names) if left_out.get(i) is why)
    found = (name for name in found if folded(name) not in taken and not is_nameless(name))
    shared = (name for name in found if all(table.has([name]) for table in tables))
    return [name for name in shared if not any(holds_fractions(t, t.require(name)) for t in tables)]


def find_key(tables: Sequence[Table], request: Request, *, labelled: bool) -> Sequence[str]:
    """Return the names of the key's columns; none if rows pair up by position.

    It is what the user named, or "id", or the shared ids and dates with any other shared column
    that it takes. If `labelled`, the first table holds the target, so no prediction is shared.
    """
    named = [table for table in tables if table.named or table.index_columns]
    if request.id:
        if not named:
            raise ValueError(f"id={request.id[0]!r} cannot be used, since no input has names")
        return list({folded(name): name for name in request.id}.values())
    if not named or (labelled and named[0] is not tables[0]):
        return []
    called_id = all(t.has(["id"]) for t in named) and "id" not in map(folded, request.ignore)
    if len(named) == 1 and not called_id:
        return []
    left_out = leave_out(named[0], request._replace(members=()), ())
    ids = _shared(named, request, left_out, Why.GROUPS, Why.ID, Why.DATES)
    # Beside dates, other ids or the models' names, "id" may be that of a series or of a sample.
    alone = len(ids) < 2 and "id" not in map(folded, request.by)
    alone = alone and (len(named) > 1 or Why.TEXT not in left_out.values())
    if called_id and (alone or named[0].is_distinct([named[0].require("id")])):
        return ["id"]
    if len(named) == 1:
        return []
    others = _shared(named, request, left_out, Why.TEXT, *[None] * (labelled and named[0].named))
    additions = [[], *([name] for name in others), *([others] if len(others) > 1 else [])]
    choices = filter(None, (ids + more for more in additions))
    distinct = (key for key in choices if named[0].is_distinct(list(map(named[0].require, key))))
    return next(distinct, ["id"] if called_id else [])


def find_witnesses(left_out: Mapping[Any, Mapping[int, Why]]) -> list[list[Place]]:
    """Return the sets of columns that must agree row by row, if rows pair up by position."""
    found: dict[str, dict[Table, Place]] = {}
    for table, reasons in (each for each in left_out.items() if each[0].named):
        for column, why in sorted(reasons.items()):
            label = why is Why.TEXT and len(set(table.top.words(column) or ())) == 1  # Of the file.
            if why in IDENTIFYING and not label:
                name = "" if why is Why.INDEX else folded(table.names[column])
                found.setdefault(name, {}).setdefault(table, Place(table, column))
    # An id that only one table has may be another's under a different name.
    lone = [own for name, own in found.items() if len(own) == 1 and name.endswith("id")]
    sets = [*found.values(), {table: place for own in lone for table, place in own.items()}]
    return [list(places.values()) for places in sets if len(places) > 1]


def checking_witnesses(blocks: Iterator[Rows], witnesses: list[list[Place]]) -> Iterator[Rows]:
    """Pass on rows that pair up by position, unless a shared column shows another order."""
    for rows in blocks:
        for first, *others in witnesses:
            for place in others:
                cells = rows[place.table]
                if (differ := cells.differs(place.column, rows[first.table], first.column)).any():
                    fault = (
                        f"{{}} is not what {first.table.origin} has there, but rows pair up by "
                        f"position. To pair them by this index, give it to every input and pass "
                        f"id={place.name!r}; if it says nothing of the order, ignore={place.name!r}"
                    )
                    cells.fail(differ.argmax(), place.column, fault)
        yield rows


class TargetCopy:
    """A column with the target's name. It may be rounded or recoded, but must follow the target."""

    def __init__(self, place: Place, classes: Sequence[str]) -> None:
        self.place, self._classes, self._recoding = place, classes, dict[str, int]()

    def check(self, rows: Rows, target: NDArray[np.generic]) -> None:
        """Refuse a copy that differs from the target's values, or from its classes' indices."""
        cells = rows[self.place.table]
        differ = (self._other_class if self._classes else self._out_of_order)(cells, target)
        if differ.any():
            fault = (
                f"{{}} does not match the target {self.place.name!r}. If the rows are in another "
                "order, pair them with id=; if this column holds predictions, select it with "
                "members=, and otherwise pass it as ignore="
            )
            cells.fail(differ.argmax(), self.place.column, fault)

    def _other_class(self, cells: Cells, codes: NDArray[np.generic]) -> NDArray[np.bool_]:
        distinct, which = cells.labels(self.place.column)
        met = np.zeros(len(distinct), np.intp)
        met[which[::-1]] = codes[::-1]  # The class in each label's first row.
        meant = list(map(self._recoding.setdefault, map(str, distinct), met.tolist()))
        if len(self._recoding) > max(len(self._classes), _MOST_RECODED):
            meant = class_indices(distinct, self._classes)
        return np.array(meant)[which] != codes

    def _out_of_order(self, cells: Cells, values: NDArray[np.generic]) -> NDArray[np.bool_]:
        copy = cells.numbers(self.place.column)
        differ = ~np.isclose(copy, values, 1e-4, 0.0)
        in_order = not differ.any() or np.all(np.diff(values[np.lexsort((values, copy))]) >= 0)
        return differ & (not in_order or bool(np.ptp(copy * 1.0) == 0))
