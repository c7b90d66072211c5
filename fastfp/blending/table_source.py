"""A source made of tables that are read side by side, in memory or in files."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from ..tables.blanks import Blanks
from ..tables.columns import Why
from ..tables.counters import find_keys
from ..tables.keys import TargetCopy, checking_witnesses, find_witnesses
from ..tables.labels import class_indices
from ..tables.layout import Layout
from ..tables.names import is_bound
from ..tables.table import Member, Place, Read, Rows
from ..tables.task import find_members
from ..tables.totals import TotalWatch
from ..weighting.outputs import LIMITS_AS_STORED
from ..weighting.source import Block, Doubt, Kind, Sample, Source, Unchecked
from ..weighting.task import Task
from . import doubts
from . import member as members
from .dates import find_dates
from .folds import find_folds
from .groups import Groups


class TableSource(Source):
    """The members of a `layout`, whose rows `read` pairs. `cv` is as `folds.find_folds` takes it.

    Given the user's own `y`, it fills in `labels`.

    Attributes
    ----------
    members, folds, blanks
        What was found in the tables.
    """

    def __init__(
        self,
        layout: Layout,
        read: Read,
        weight: Place | None,
        cv: Any,
        by: Sequence[Place],
        *,
        threads: int = 1,
        quiet: bool | None = True,
        y: NDArray[Any] | None = None,
    ) -> None:
        self.layout, self.blanks, self._weight = layout, Blanks(layout, read), weight
        self._witnesses = [] if layout.request.id else find_witnesses(layout.left_out)
        classes, self.members = find_members(layout, self._paired)
        for table, column in () if classes else find_keys(layout, self.members, self._paired):
            layout.left_out[table][column] = Why.WHOLE
            layout.offered[0].columns.remove(column)
            self.members = [member for member in self.members if member.columns != [column]]
        if layout.lone and len(self.members) == 1:
            doubts.refuse_long_format(layout, self._paired, classes)
        doubts.refuse_units(layout, self.members, classes)
        members.refuse_probabilities(self.members, layout.request)
        self.task, self._logarithmic = (
            Task(classes),
            layout.request.metric == "squared_log_error" and not classes,
        )
        if self._logarithmic:
            self.members = [member._replace(output="log1p") for member in self.members]
        self.n_members, self.baseline = len(self.members), self.task.chance
        self.threads, self.quiet = threads, quiet
        self.unscaled = any(member.output == "score" for member in self.members)
        dates = None if cv is None else find_dates(layout)
        self._groups = Groups(by, self._paired, self.n_members, dates) if by else None
        self.folds = find_folds(cv, layout, classes, self._groups, dates)
        if self.folds:
            self.splits, self.n_parts = self.folds.splits, self.folds.n_parts
        if self._groups:
            self.groups = self._groups.labels
            self._groups.require_room(self.n_members, self.n_parts)
        if y is not None and classes:  # The entry of a class that y lacks is never read.
            distinct = np.unique(y)
            self.labels = distinct[np.zeros(len(classes), np.intp)]
            self.labels[class_indices(distinct.tolist(), classes)] = distinct

    def _paired(self, places: Iterable[Place], width: int) -> Iterator[Rows]:
        witnesses = [place for each in self._witnesses for place in each]
        return checking_witnesses(self.blanks.read([*places, *witnesses], width), self._witnesses)

    def blocks(self) -> Iterator[Block]:
        """Yield every sample once, checking each cell that is used."""
        layout, classes = self.layout, self.task.classes
        # A series may well be all zeros, or the total of others.
        trusted = layout.request.members or self.groups
        copies = [TargetCopy(place, classes) for place in layout.places(Why.TARGET)]
        ends = [layout.target, self.members[0].places[0], self.members[-1].places[0]]
        totals = None if classes or trusted else TotalWatch(ends)
        places = [place for member in self.members for place in member.places]
        places += [layout.target, *(copy.place for copy in copies)]
        places += filter(None, [self._weight, *(self.folds.columns if self.folds else ())])
        places += self._groups.places if self._groups else ()
        for rows in self._paired(places, self.n_members * self.task.width):
            cells, column = rows[layout.target.table], layout.target.column
            values = cells.codes(column, classes) if classes else cells.numbers(column)
            for copy in copies:
                copy.check(rows, values)
            if totals:
                totals.check(rows)
            groups = self._groups.codes(rows) if self._groups else None
            parts = self.folds and self.folds.take(rows, values, groups)
            if self._logarithmic:
                values = members.read(Member("", cells.table, [column], "log1p"), cells, ())
            targets, weights = self.task.targets(values), self._weights(rows)
            yield Block(self._predictions(rows), targets, weights, parts, groups)

    def _predictions(self, rows: Rows) -> Iterable[NDArray[Any]]:
        """Return the members in the form that needs the fewest reads."""
        found, first = self.members, self.members[0]

        def checked(index: int) -> NDArray[Any]:
            return members.read(found[index], rows[found[index].table], self.task.classes)

        if self.groups:
            return members.read_all(found, rows, self.task.classes, gaps=True)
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

    def doubts(self, sample: Sample) -> list[Doubt]:
        """Return the doubts about the members' names, and about counters."""
        named = doubts.of_names(self.layout, self.members, self.task.classes, sample)
        return [*named, *doubts.of_counters(self.members, sample)]

    def name(self, member: int) -> str:
        """Return what messages call a member."""
        return repr(self.members[member].name)

    def overrules(self, doubt: Doubt) -> bool:
        """Selecting the members settles every doubt, but which of two classes they score."""
        request, member = self.layout.request, doubt.member
        if doubt.kind in (Kind.BACKWARD, Kind.WEAK) and self.task.name == "binary":
            return request.positive is not None
        if doubt.kind is Kind.LEAK and not self.members[member].table.named:
            return True  # Only a table with names is likely to hold other things than members.
        bound = (
            request.metric == "pinball"
            and member is not None
            and is_bound(self.members[member].name)
        )
        return bool(request.members) or (bound and doubt.kind is Kind.SCALE)

    def refusal(self, doubt: Doubt) -> str:
        """Return the message for a doubt, with the arguments that settle it."""
        return doubts.refusal(doubt, self.members, self.task.classes, self.layout.lone)
