"""A source made of tables that are read side by side, in memory or in files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common import validation
from ..common.arrays import Floats
from . import naming
from .member import MemberColumns
from .outputs import LIMITS_AS_STORED, first_out_of_range
from .roles import Place, Roles
from .source import Block, Source, Unchecked
from .tables import Cells

# Given a block of each table and the number of rows before it, returns each row's part.
PartsOf = Callable[[Sequence[Cells], int], NDArray[np.intp]]
_LEAST_TOTALLED_ROWS = 10


class TableSource(Source):
    """`read` yields the same rows of each table, from the start. `parts_of` gives their folds."""

    def __init__(
        self, roles: Roles, read: Callable[[], Iterator[Sequence[Cells]]], parts_of: PartsOf | None
    ) -> None:
        self.roles, self._read, self.parts_of = roles, read, parts_of
        self.task, self.n_members, self.baseline = roles.task, len(roles.members), roles.task.chance
        self._recoded: set[Place] = set()
        self._logarithmic = False

    def take_logarithms(self) -> None:
        """From now on, give ``log1p`` of the predictions and targets."""
        members = [member._replace(output="log1p") for member in self.roles.members]
        self.roles, self._logarithmic = self.roles._replace(members=members), True

    def blocks(self) -> Iterator[Block]:
        """Yield every sample once, checking each cell that is used."""
        start, total, last = 0, 0.0, 0.0
        for tables in self._read():
            targets, weights = self._targets(tables), self._weights(tables)
            parts = None if self.parts_of is None else self.parts_of(tables, start)
            yield Block(self._predictions(tables), targets, weights, parts)
            start += len(targets)
            if not (self.task.classes or self._logarithmic):
                with np.errstate(all="ignore"):
                    total, last = total + float(targets.sum()), float(targets[-1])
        if start > _LEAST_TOTALLED_ROWS and abs(total - 2 * last) < 1e-5 * abs(last):
            validation.warn("the last target is the sum of the others; remove any row of totals")

    def _predictions(self, tables: Sequence[Cells]) -> Iterable[NDArray[Any]]:
        """Return the members in the form that needs the fewest reads."""
        members, output = self.roles.members, self.roles.members[0].output

        def checked(index: int) -> NDArray[Any]:
            return members[index].read(tables[members[index].table], self.task.classes)

        if output not in LIMITS_AS_STORED or any(
            len(member.columns) > 1 or member.output != output for member in members
        ):
            return map(checked, range(len(members)))
        if not any(member.table for member in members):
            matrix = tables[0].matrix([member.columns[0] for member in members])
            if matrix is not None and first_out_of_range(matrix, output) is None:
                return matrix.T
        columns = (tables[m.table].numbers(m.columns[0], check=False) for m in members)
        return Unchecked(columns, output, refuse=checked)

    def _targets(self, tables: Sequence[Cells]) -> Floats:
        cells, column = tables[self.roles.target.table], self.roles.target.column
        classes = self.task.classes
        values = cells.codes(column, classes) if classes else cells.numbers(column)
        for copy in self.roles.copies:
            if copy not in self._recoded:
                self._check_copy(tables[copy.table], copy, values, cells.header.origin)
        if self._logarithmic:
            return MemberColumns("", 0, [column], "log1p").read(cells, ())
        return self.task.targets(values)

    def _check_copy(self, cells: Cells, copy: Place, values: NDArray[Any], origin: str) -> None:
        """Refuse a column that was left out as the target, but holds something else."""
        classes, keyed, recoded = self.task.classes, bool(self.roles.key), False
        if classes:
            distinct, which = cells.labels(copy.column)
            same = np.array(naming.class_indices(distinct, classes))[which] == values
            # Where a key vouches for the rows, a copy may number the classes that labels name.
            recoded = keyed and len(distinct) <= len(classes)
        else:  # A file may have rounded its copy.
            slack = 1e-4 + (0.02 * float(np.ptp(values.astype(np.float64))) if keyed else 0.0)
            same = np.isclose(cells.numbers(copy.column), values, 1e-4, slack)
        if same.all():
            return
        fault = (
            f"is not the target that {origin} has there; "
            f"{'' if keyed else 'if the rows are in another order, use --id; '}"
            "if it holds predictions, select it with --members, and otherwise --ignore it"
        )
        if not recoded:
            cells.fail(same.argmin(), copy.column, f"{{}} {fault}")
        self._recoded.add(copy)
        validation.warn(f"{cells.header.origin}: {cells.header.names[copy.column]!r} {fault}")

    def _weights(self, tables: Sequence[Cells]) -> Floats | None:
        if self.roles.weight is None:
            return None
        cells, column = tables[self.roles.weight.table], self.roles.weight.column
        weights = cells.numbers(column).astype(np.float64)
        if weights.min() < 0:
            cells.fail((weights < 0).argmax(), column, "{} is a negative weight")
        return weights
