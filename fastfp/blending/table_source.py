"""A source made of tables that are read side by side, in memory or in files."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from .columns import MemberColumns
from .source import Block, Source
from .tables import Cells
from .task import Task

# Given a block of each table and the number of rows before it, returns each row's part.
PartsOf = Callable[[Sequence[Cells], int], NDArray[np.intp]]


class Place(NamedTuple):
    """A column, and its table's place among those that are read."""

    table: int
    column: int


class Roles(NamedTuple):
    """What the tables' columns hold.

    `copies` are repeats of the target, which show whether rows paired by position belong together.
    """

    task: Task
    members: list[MemberColumns]
    target: Place
    weight: Place | None = None
    copies: Sequence[Place] = ()
    target_name: str | None = None
    id_name: str | None = None


class TableSource(Source):
    """`read` yields the same rows of each table, from the start. `parts_of` gives their folds."""

    def __init__(
        self, roles: Roles, read: Callable[[], Iterator[Sequence[Cells]]], parts_of: PartsOf | None
    ) -> None:
        self.roles, self._read, self.parts_of = roles, read, parts_of
        self.task, self.n_members, self.baseline = roles.task, len(roles.members), roles.task.chance

    def blocks(self) -> Iterator[Block]:
        """Yield every sample once, checking each cell that is used."""
        start = 0
        for tables in self._read():
            targets, weights = self._targets(tables), self._weights(tables)
            parts = None if self.parts_of is None else self.parts_of(tables, start)
            yield Block(self._predictions(tables), targets, weights, parts)
            start += len(targets)

    def _predictions(self, tables: Sequence[Cells]) -> Iterator[NDArray[Any]]:
        for member in self.roles.members:
            yield member.read(tables[member.table], self.task.classes)

    def _targets(self, tables: Sequence[Cells]) -> Floats:
        def read(place: Place) -> NDArray[Any]:
            cells, classes = tables[place.table], self.task.classes
            return cells.codes(place.column, classes) if classes else cells.numbers(place.column)

        values = read(self.roles.target)
        for copy in self.roles.copies:
            same = np.isclose(read(copy), values, 1e-4, 1e-4)  # A file may have rounded a copy.
            if not same.all():
                origin = tables[self.roles.target.table].header.origin
                fault = (
                    f"{{}} is not the target that {origin} has there; if the rows are in another "
                    "order, use --id, and otherwise --ignore this column"
                )
                tables[copy.table].fail(same.argmin(), copy.column, fault)
        return self.task.targets(values)

    def _weights(self, tables: Sequence[Cells]) -> Floats | None:
        if self.roles.weight is None:
            return None
        cells, column = tables[self.roles.weight.table], self.roles.weight.column
        weights = cells.numbers(column).astype(np.float64)
        if weights.min() < 0:
            cells.fail((weights < 0).argmax(), column, "{} is a negative weight")
        return weights
