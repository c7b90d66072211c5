"""A source made of tables that are read side by side, in memory or in files."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from ..tables.columns import Why
from ..tables.keys import TargetCopy, checking_witnesses, find_witnesses
from ..tables.labels import class_indices
from ..tables.layout import Layout
from ..tables.table import Member, Place, Read, Rows
from ..tables.task import find_members
from ..tables.totals import TotalWatch
from . import member as members
from .doubts import TargetMoments, ZeroWatch, refuse_units
from .folds import Folds, find_folds, later_share
from .group_sums import GroupSums
from .outputs import LIMITS_AS_STORED
from .source import Block, Source, Unchecked
from .task import Task


class TableSource(Source):
    """The members of a `layout`, whose rows `read` pairs. `cv` is as `folds.find_folds` takes it.

    Given the user's own `y`, it fills in `labels`.

    Attributes
    ----------
    members, folds, groups
        What was found in the tables.
    moments
        Of the targets, after the pass.
    """

    def __init__(
        self,
        layout: Layout,
        read: Read,
        weight: Place | None,
        cv: Any,
        by: Sequence[Place],
        *,
        logarithmic: bool,
        threads: int = 1,
        quiet: bool | None = True,
        y: NDArray[Any] | None = None,
    ) -> None:
        self.layout, self._read, self._weight = layout, read, weight
        self._witnesses = [] if layout.request.id else find_witnesses(layout.left_out)
        classes, self.members = find_members(layout, self._paired)
        refuse_units(layout, self.members, classes)
        self.task, self._logarithmic = Task(classes), logarithmic and not classes
        if self._logarithmic:
            self.members = [member._replace(output="log1p") for member in self.members]
        self.n_members, self.baseline = len(self.members), self.task.chance
        self.threads, self.quiet = threads, quiet
        self.folds: Folds | None = None if by else find_folds(cv, layout, classes)
        self.groups = GroupSums(by, read, self.members, classes, later_share(cv)) if by else None
        self.splits, self.moments = self.folds and self.folds.splits, TargetMoments()
        if y is not None and classes:  # The entry of a class that y lacks is never read.
            distinct = np.unique(y)
            self.labels = distinct[np.zeros(len(classes), np.intp)]
            self.labels[class_indices(distinct.tolist(), classes)] = distinct

    def _paired(self, places: Iterable[Place], width: int) -> Iterator[Rows]:
        witnesses = [place for each in self._witnesses for place in each]
        return checking_witnesses(self._read([*places, *witnesses], width), self._witnesses)

    def blocks(self) -> Iterator[Block]:
        """Yield every sample once, checking each cell that is used."""
        layout, classes = self.layout, self.task.classes
        # A series may well be all zeros, or the total of others.
        trusted = layout.request.members or self.groups
        copies = [TargetCopy(place, classes) for place in layout.places(Why.TARGET)]
        zeros = ZeroWatch([] if trusted else self.members)
        ends = [layout.target, self.members[0].places[0], self.members[-1].places[0]]
        totals = None if classes or trusted else TotalWatch(ends)
        places = [place for member in self.members for place in member.places]
        places += [layout.target, *(copy.place for copy in copies)]
        places += filter(None, [self._weight, self.folds and self.folds.column])
        places += self.groups.places if self.groups else ()
        for rows in self._paired(places, self.n_members * self.task.width):
            cells, column = rows[layout.target.table], layout.target.column
            values = cells.codes(column, classes) if classes else cells.numbers(column)
            for copy in copies:
                copy.check(rows, values)
            if totals:
                totals.check(rows)
            parts = None if self.folds is None else self.folds.take(rows, values)
            if self._logarithmic:
                values = members.read(Member("", cells.table, [column], "log1p"), cells, ())
            targets, weights = self.task.targets(values), self._weights(rows)
            self.moments.add(targets, weights)
            zeros.add(rows, targets)
            if self.groups:
                yield self.groups.add(rows, targets, weights)
            else:
                yield Block(self._predictions(rows), targets, weights, parts)
        zeros.refuse_unpredicted()

    def _predictions(self, rows: Rows) -> Iterable[NDArray[Any]]:
        """Return the members in the form that needs the fewest reads."""
        found, first = self.members, self.members[0]

        def checked(index: int) -> NDArray[Any]:
            return members.read(found[index], rows[found[index].table], self.task.classes)

        if first.output not in LIMITS_AS_STORED or any(
            len(member.columns) > 1 or member.output != first.output for member in found
        ):
            return map(checked, range(len(found)))
        if self.layout.lone:
            matrix = rows[first.table].matrix([member.columns[0] for member in found])
            if matrix is not None:
                return Unchecked(matrix.T, first.output, refuse=checked)
        columns = (rows[m.table].numbers(m.columns[0], check=False) for m in found)
        return Unchecked(columns, first.output, refuse=checked)

    def _weights(self, rows: Rows) -> Floats | None:
        if self._weight is None:
            return None
        cells, column = rows[self._weight.table], self._weight.column
        weights = cells.numbers(column).astype(np.float64)
        if weights.min() < 0:
            cells.fail((weights < 0).argmax(), column, "{} is a negative weight")
        return weights
