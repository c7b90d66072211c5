"""Applying a blend, to frames and files alike: find its members, check each row, and mix."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats, Indices
from ..common.text import listing
from ..tables.columns import Why, leave_out, matching
from ..tables.keys import checking_witnesses, find_key, find_witnesses
from ..tables.names import folded
from ..tables.new_predictions import Wanted, in_own_table
from ..tables.table import Member, Place, Read, Request, Rows, Table, are_whole, find_place
from ..weighting.outputs import LIMITS_AS_STORED, among
from .groups import GroupWeights, labels_of
from .member import read_all, refuse_probabilities

_CARRIED = (Why.KEY, Why.ID, Why.DATES, Why.TEXT, Why.GROUPS)
_FAR_MORE, _LEAST_ROWS = 10.0, 10
_log = logging.getLogger("fastfp")


def _ends(values: Floats) -> tuple[float, float]:
    return np.minimum.reduce(values, None), np.maximum.reduce(values, None)


def _spreads(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return how far apart each row's members with weight are, and the size of the smallest."""
    if not (used := weights != 0).all():
        values = np.where(used, values, np.where(used, values, -np.inf).max(axis=0))
    with np.errstate(over="ignore"):
        return values.max(axis=0) - values.min(axis=0), np.abs(values).min(axis=0)


def disagreement_of(values: Floats, weights: Floats) -> tuple[float, float] | None:
    """Return a floor, and the largest of the rows' spreads over their size plus that floor.

    Where all values are positive the floor is 0. Otherwise a row may be of any size by chance, and
    the floor is the median spread.
    """
    spreads, sizes = _spreads(values, weights)
    if np.count_nonzero(spreads) < _LEAST_ROWS or not np.isfinite(spreads).all():
        return None
    positive = np.all((values > 0) | (weights == 0))
    floor = 0.0 if positive else float(np.median(spreads[spreads > 0]))
    with np.errstate(over="ignore"):
        return floor, min(float(np.max(spreads / (sizes + floor))), 1e100)


class Located(NamedTuple):
    """The members in new tables, the columns of any groups, and what the user said of them."""

    tables: Sequence[Table]
    members: list[Member]
    by: Sequence[Place]
    request: Request


@dataclass(frozen=True, eq=False)
class Blender:
    """What applying needs of a `Blend`. `fitted` has the target, the key and the groups' columns.

    Predictions are on the common scale, with the members on their first axis, as weights have.
    """

    wanted: list[Wanted]
    weights: Floats
    classes: tuple[str, ...]
    n_offered: int
    offered: Sequence[str]
    fitted: Request
    by_column: bool
    groups: GroupWeights | None
    disagreement: tuple[float, float] | None

    @cached_property
    def output(self) -> str:
        """What the blend is: a "value", the "log1p" of one, a "probability" or a "score"."""
        outputs = {each.output for each in self.wanted}
        return ("score" if "score" in outputs else "probability") if self.classes else outputs.pop()

    @cached_property
    def positions(self) -> Indices:
        """The kept members' places among all that were offered."""
        return np.array([each.position for each in self.wanted])

    @cached_property
    def limits(self) -> tuple[float, float] | None:
        """The least and the greatest prediction, if members are mixed just as they are given."""
        outputs = {each.output for each in self.wanted}
        plain = len(outputs) == 1 and len(self.classes) < 3 and not self.groups
        return LIMITS_AS_STORED.get(outputs.pop()) if plain else None

    @cached_property
    def _by_group(self) -> Floats:
        """A column of weights for each group, and last the shared ones."""
        assert self.groups is not None
        return np.vstack([self.groups.matrix, self.weights.T]).T.copy()

    def _unlike_the_fit(
        self, values: Floats, weights: Floats, ends: tuple[float, float] | None = None
    ) -> Sequence[int]:
        """Return the rows in which members disagree far more than they did at the fit.

        The `ends` of the values may be known already, unless they are logarithms.
        """
        if not self.disagreement:
            return ()
        values = np.expm1(values) if self.output == "log1p" else values
        floor, most = self.disagreement
        limit = _FAR_MORE * (1 + most) ** 2
        low, high = map(float, ends or _ends(values))
        if high - low <= limit * (max(low, 0.0) + floor):
            return ()
        spreads, sizes = _spreads(values, weights)
        # An honest forecast may fall to 0, and a far larger series may pass through it.
        judged = sizes < limit * floor if floor else np.all((values > 0) | (weights == 0), axis=0)
        return np.flatnonzero(judged & (spreads / limit > sizes + floor)).tolist()

    def are_sound(self, values: Floats) -> bool:
        """Return whether `blocks` would take these rows as they are."""
        if self.limits is None:
            return False
        low, high = ends = _ends(values)
        within = self.limits[0] < low <= high < self.limits[1]
        return within and not self._unlike_the_fit(values, self.weights, ends)

    def with_key(self, tables: Sequence[Table], request: Request) -> Request:
        """Fill in the target and the key: the user's, or the fit's, or what the tables share."""
        known = self.fitted.id if any(table.has(self.fitted.id) for table in tables) else ()
        request = request._replace(target=self.fitted.target, id=request.id or known)
        return request._replace(id=find_key(tables, request, labelled=False))

    def locate(
        self, tables: Sequence[Table], found: list[Member] | None, request: Request
    ) -> list[Member]:
        """Return the members: those `found` in one table, or else each in its own table."""
        for name in (name for name in request.ignore if name not in self.offered):
            find_place(tables, name)  # Refuses a name that no table has.
        if found is None:
            own = request._replace(id=[*request.id, *self.fitted.id])
            pairs = zip(self.wanted, tables, strict=True)
            return [in_own_table(each, t, self.classes, own, self.by_column) for each, t in pairs]
        (table,), used = tables, {i for member in found for i in member.columns}
        matches = matching(table, request.members, self.classes)
        for name in [
            *request.id,
            *(p for p in matches if not matches[p] and p not in self.offered),
        ]:
            table.require(name)
        selected = set(chain(*matches.values()))
        ignored = {table.find(name) for name in request.ignore}
        if lost := (used - selected if request.members else set()) | (used & ignored):
            raise ValueError(
                f"the blend needs {listing(table.names[i] for i in sorted(lost))}, which members= "
                "or ignore= leaves out. For intervals, use Blend.forecast or --intervals"
            )
        return found

    def _left_out(self, located: Located) -> dict[Table, dict[int, Why]]:
        used = {place for member in located.members for place in member.places}
        request = located.request._replace(members=())
        reasons = ((table, leave_out(table, request, self.classes)) for table in located.tables)
        return {t: {i: why for i, why in own.items() if (t, i) not in used} for t, own in reasons}

    def identifying(self, located: Located) -> list[int]:
        """Return the first table's ids, dates and text, and whole numbers that were no members."""
        table = located.tables[0]
        left_out, known = self._left_out(located)[table], set(map(folded, self.offered))
        used = {column for m in located.members if m.table is table for column in m.columns}

        def is_key(i: int) -> bool:
            if i in left_out or i in used or self.classes or not known:
                return left_out.get(i) in _CARRIED
            values = None if folded(table.names[i]) in known else table.top.numbers_or_none(i)
            return values is not None and are_whole(values)

        return list(filter(is_key, range(len(table.names) if table.named else 0)))

    def mix(self, values: Floats, weights: Floats) -> Floats:
        """Return the weighted mean. The members are added in turn, whatever the number of rows."""
        terms = np.multiply(values, weights if values.ndim == 2 else weights[..., None], order="C")
        total = np.add.reduce(terms) if terms.size > len(terms) else np.add.accumulate(terms)[-1]
        if self.output == "log1p":
            return np.expm1(total)
        # Rounding must not leave a probability above 1, which scoring functions refuse.
        return total.clip(0.0, 1.0) if self.output == "probability" else total

    def _refuse_disagreement(
        self, values: Floats, weights: Floats, members: Sequence[Member], rows: Rows
    ) -> None:
        for row in self._unlike_the_fit(values, weights)[:1]:
            used = np.flatnonzero(np.broadcast_to(weights, values.shape)[:, row])
            least, greatest = (members[j] for j in used[values[used, row].argsort()[[0, -1]]])
            high = rows[greatest.table].take(np.array([row])).numbers(greatest.columns[0])[0]
            fault = (
                f"{{}} is for {least.name!r}, and {greatest.name!r} has {high:g}. No fitted row's "
                "members were nearly so far apart, so one may be on another scale now. If both are "
                "right, confirm them with members='*'"
            )
            rows[least.table].fail(row, least.columns[0], fault)

    def _group_columns(self, by: Sequence[Place]) -> Sequence[Place]:
        """Check the groups' columns, and put them in the fit's order if they have its names."""
        if by and not self.groups:
            raise ValueError(
                "by= is for a blend that was fitted with it, and this one has no groups"
            )
        if self.groups and len(by) != (count := self.groups.width):
            raise ValueError(
                "this blend has weights for each group; give the rows' labels in by=, as "
                + ("1 column" if count == 1 else f"{count} columns")
            )
        if len(named := {folded(place.name): place for place in by}) != len(self.fitted.by):
            return by
        return [named.get(folded(name), own) for name, own in zip(self.fitted.by, by, strict=True)]

    def blocks(
        self, located: Located, read: Read, more: Sequence[Place] = ()
    ) -> Iterator[tuple[Rows, Floats, Floats]]:
        """Yield checked rows, which hold `more` columns too, with their predictions and weights."""
        (tables, members, by, request), groups = located, self.groups
        by, weights, total, new = self._group_columns(by), self.weights, 0, 0
        refuse_probabilities(members, request)
        witnesses = (
            [] if request.id or len(tables) == 1 else find_witnesses(self._left_out(located))
        )
        places = chain(*(member.places for member in members), by, more, *witnesses)
        width = len(members) * max(len(self.classes), 1)
        for rows in checking_witnesses(read(list(places), width), witnesses):
            values = read_all(members, rows, self.classes, gaps=bool(groups))
            if groups:
                distinct, which = labels_of(rows, by)
                codes = np.array([groups.place(label) for label in distinct], np.intp)[which]
                weights = self._by_group.take(codes, 1)
                total, new = total + len(codes), new + int(np.count_nonzero(codes < 0))
                if (gaps := np.isnan(values.reshape(*weights.shape, -1)[..., 0])).any():
                    values[gaps], short = 0.0, gaps.any(axis=0)
                    weights[:, short] = among(weights.T[short], ~gaps.T[short]).T
            if self.disagreement and not request.members:
                self._refuse_disagreement(values, weights, members, rows)
            yield rows, values, weights
        if new:
            _log.warning(f"{new:,} of {total:,} rows are in new groups, and got the shared weights")
