"""Intervals around a blend of forecasts, from the members' own, in Nixtla's columns.

Each bound lies as far from the blend as the members' bounds lie from their points, on the blend's
weighted average. A member that has no such bound takes no part in that average.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from ..common.arrays import Floats
from ..tables.table import Member, Place, Read, Rows
from ..weighting.outputs import among
from .apply import Blender, Located
from .member import read_with_gaps

_BOUND = re.compile(r"(?i)(.+)-(lo|hi)-(\d+(?:\.\d+)?)")


class Intervals:
    """The bounds in the table that holds a blend's members.

    Attributes
    ----------
    ends
        For each suffix such as "-lo-80", from the lowest to the highest: the column of each bound,
        by that of its model.
    carried
        The columns that go with the forecasts: the ids, the dates and any target.
    """

    def __init__(self, blender: Blender, located: Located) -> None:
        self._blender, self._located, table = blender, located, located.tables[0]
        if blender.classes or len(located.tables) > 1:
            raise ValueError("forecasts need a blend for regression, and one table of its members")
        ends: dict[tuple[float, str], dict[int, int]] = {}
        for column, found in enumerate(map(_BOUND.fullmatch, table.names)):
            if found and (model := table.find(found[1])) is not None:
                side, level = found[2].lower(), found[3]
                place = float(level) if side == "hi" else -float(level)
                ends.setdefault((place, f"-{side}-{level}"), {})[model] = column
        self.ends = {suffix: own for (_, suffix), own in sorted(ends.items())}
        target = [i for i in [table.find(blender.fitted.target)] if i is not None]
        self._points = [member.columns[0] for member in located.members]
        carried = {*blender.identifying(located), *target} - {*self._points}
        self.carried = sorted(carried | {i for holder, i in located.by if holder is table})

        least = (blender.groups.matrix.min() if blender.groups else 0.0, blender.weights.min())
        if self.ends and min(least) < 0:
            raise ValueError(
                "a blend with negative weights has no intervals, since its bounds could cross; "
                "fit it without negative=True, or leave the bounds' columns out"
            )
        if self.ends and any(_BOUND.fullmatch(member.name) for member in located.members):
            raise ValueError("this blend of bounds is a quantile, and has no intervals; use apply")

    def _column(self, rows: Rows, i: int) -> Floats:
        table = self._located.tables[0]
        return read_with_gaps(Member("", table, [i]), rows[table], ())

    def _distance(
        self, rows: Rows, column: Callable[[int], Floats], weights: Floats, suffix: str
    ) -> Floats:
        bounds, cells = self.ends[suffix], rows[self._located.tables[0]]
        sign = 1.0 if "hi" in suffix else -1.0
        ends, points = (
            np.array([column(i) for i in columns], float).T for columns in (bounds.values(), bounds)
        )
        present = ~np.isnan(distances := sign * (ends - points))
        for row in np.flatnonzero(~present.any(axis=1))[:1]:
            cells.fail(row, min(bounds.values()), "{} is missing, and so is every other such bound")
        own = np.zeros(present.shape)
        for k, model in enumerate(bounds):
            own[:, k] = weights[self._points.index(model)] if model in self._points else 0.0
        return np.sum(among(own, present) * np.fmax(distances, 0.0), axis=1)

    def blocks(self, read: Read) -> Iterator[tuple[Rows, dict[str, Floats]]]:
        """Yield rows with their blend and its bounds, by suffix. No bound crosses a nearer one."""
        columns = [i for own in self.ends.values() for pair in own.items() for i in pair]
        more = [Place(self._located.tables[0], i) for i in (*columns, *self.carried)]
        for rows, values, weights in self._blender.blocks(self._located, read, more):
            found = {"": (point := self._blender.mix(values, weights))}
            column = cache(partial(self._column, rows))  # A model's point serves all its bounds.
            for side, sign in ("-lo-", -1), ("-hi-", 1):
                distance = np.zeros(len(point))
                for suffix in [suffix for suffix in self.ends if side in suffix][::sign]:
                    distance = np.maximum(distance, self._distance(rows, column, weights, suffix))
                    found[suffix] = point + sign * distance
            yield rows, {suffix: found[suffix] for suffix in ("", *self.ends)}
