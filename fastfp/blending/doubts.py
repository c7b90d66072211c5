"""Doubt about a member matters only where it would get weight. Then the fit is refused.

The evidence comes from all the rows, by way of the Gram matrix. Selecting the members overrules it.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..common.arrays import Flags, Floats
from ..common.spelling import is_amount, is_number
from ..tables.columns import Why
from ..tables.labels import class_indices
from ..tables.layout import Layout
from ..tables.names import folded, words_of
from ..tables.table import TOP_ROWS, Member, Place, Rows, are_whole
from .residuals import Sums

_LEAST_ROWS = 10  # Fewer are no evidence.
_FIRST_WORDS = 10
_MANY_TIMES = 10.0  # A constant's squared error.
_OFF_SCALE = 0.25  # Of the targets' sum of squares. A forecast that misses a trend is far nearer.
_REPRODUCES = 1e-6  # Of a constant's squared error, and of 100 times a typical member's.
_FEW_MISSES = 3
_NEARLY_ALL = 0.9
_FAR_AHEAD = 1000.0  # Times less squared error than the next best member.
_BY_CHANCE = 2.0  # Standard errors.
# These words name no prediction. The others may, so they count only if a constant does better.
_NO_PREDICTION = {"residual", "residuals", "resid", "upper", "lower", "actual", "actuals"}
_TRUTH = {"true", "truth", "observed"}  # Of values. A class may be called true.
_DOUBTFUL = {"id", "index", "weight", "error", "err", "std", "year", "date", "time", "timestamp"}
_SETTLE = "If it is no member, pass ignore={!r}; if it is, select the members with members="


class TargetMoments:
    """The targets' weighted sum of squares, and the squared error of the best constant."""

    def __init__(self) -> None:
        self.size = self.constant_error = self._weight = 0.0
        self._mean: Floats = np.zeros(())

    def add(self, targets: Floats, weights: Floats | None) -> None:
        """Take in a block."""
        with np.errstate(all="ignore"):
            if not (weight := float(len(targets) if weights is None else weights.sum())):
                return
            mean = targets.mean(axis=0) if weights is None else weights @ targets / weight
            apart = (targets - mean).reshape(len(targets), -1)
            own = np.vdot(apart, apart if weights is None else apart * weights[:, None])
            share = weight / (self._weight + weight)
            self.size += own + weight * np.sum(mean**2)
            self.constant_error += own + self._weight * share * np.sum((mean - self._mean) ** 2)
            self._mean = self._mean + share * (mean - self._mean)
            self._weight += weight


class ZeroWatch:
    """Finds rows that no fold predicted and that were left at 0, as in an array from `np.zeros`.

    A true prediction of 0 comes with small targets, or is as near them as the others are.
    """

    _LEAST_ZEROS, _FAR, _OFTEN, _AS_LARGE = 10, 2.0, 0.25, 0.7

    def __init__(self, members: Sequence[Member]) -> None:
        single = (m for m in members if m.output in ("value", "probability") and not m.columns[1:])
        self._suspects = [member for member in single if self._has_zeros(member)]
        self._all_suspect = len(self._suspects) == len(members) > 1
        self._samples: list[Floats] = []
        self._blocks = 0

    def _has_zeros(self, member: Member) -> bool:
        values = member.table.top.numbers(member.columns[0], check=False)
        return int(np.count_nonzero(values == 0)) >= self._LEAST_ZEROS

    def add(self, rows: Rows, targets: Floats) -> None:
        """Keep an even sample of the blocks 1, 2, 4, 8, ..."""
        self._blocks += 1
        if self._suspects and self._blocks.bit_count() == 1:
            some = np.arange(0, len(targets), len(targets) // TOP_ROWS + 1)
            taken = {table: rows[table].take(some) for table in {m.table for m in self._suspects}}
            columns = [taken[m.table].numbers(m.columns[0]) for m in self._suspects]
            self._samples.append(np.array([targets[some], *columns]))

    def refuse_unpredicted(self) -> None:
        """Judge the sample."""
        y, *columns = np.hstack(self._samples) if self._samples else [np.zeros(0)]
        for member, values in zip(self._suspects, columns, strict=False):
            zero, errors = values == 0, np.abs(values - y)
            # Zeros are usual in counts, and in forecasts of amounts that are often zero.
            usual = 2 * np.sum(y == 0) > zero.sum()
            if member.output != "value":  # So are those of a probability, unless in runs or shared.
                in_runs = np.sum(zero[1:] & zero[:-1]) > _NEARLY_ALL * zero.sum()
                usual = not (
                    in_runs or (self._all_suspect and not np.any(columns, axis=0)[zero].any())
                )
            if usual or are_whole(values) or zero.sum() < self._LEAST_ZEROS:
                continue
            typical = np.hypot.reduce(errors[~zero]) / math.sqrt(np.sum(~zero))
            as_large = np.abs(y[zero]).mean() > self._AS_LARGE * np.abs(y).mean()
            if as_large and np.mean(errors[zero] > self._FAR * typical) > self._OFTEN:
                raise ValueError(
                    f"{member.places[0]} is exactly zero in {zero.mean():.0%} of the rows, where "
                    "the target is not. Leave out the rows that no fold predicted; or if the zeros "
                    "are predictions, select the members with members="
                )


def refuse_units(layout: Layout, members: Sequence[Member], classes: Sequence[str]) -> None:
    """Refuse a column such as 5 kg or $1,200, which may be a member or only describe the rows."""
    for place in (m.places[0] for m in members if m.table.named and not layout.request.members):
        words = place.table.top.words(place.column, _FIRST_WORDS) or []
        amounts = [word for word in words if is_amount(word)]
        known = class_indices(map(folded, words), list(map(folded, classes))) if amounts else []
        if amounts and not any(map(is_number, amounts)) and max(known) < 0:
            raise ValueError(
                f"{place} holds {amounts[0]!r}, which is not a number. If it is no member, pass "
                f"ignore={place.name!r}; if it is, save it without units or signs of currency"
            )


def _is_off_scale(error: float, moments: TargetMoments) -> bool:
    """Return whether a sum of squared errors is too large to be that of a prediction."""
    return error > max(_MANY_TIMES * moments.constant_error, _OFF_SCALE * moments.size) > 0


def clearly_worse_than_chance(sums: Sums) -> Flags:
    """Mark the members that tend to the wrong classes, by more than chance would explain."""
    with np.errstate(all="ignore"):
        own = sums.member_errors + 2 * sums.agreement - sums.baseline_error
        return sums.agreement < -_BY_CHANCE * np.sqrt(own * sums.baseline_error / sums.rows)


def _completing(sums: Sums, j: int, tolerance: float) -> int | None:
    """Return a better member that gives the target when the member j is added or subtracted."""
    errors, total = sums.member_errors, sums.baseline_error
    with_j, with_y = sums.total.unscaled_array(sums.total.gram[j, :-1]), sums.agreement - total
    for sign in (1, -1):  # x_i ± x_j - y = e_i ± (e_j + y)
        apart = errors + errors[j] + 2 * with_y[j] + total + 2 * sign * (with_j + with_y)
        if len(found := np.flatnonzero((apart <= tolerance) & (errors > tolerance))):
            return next((int(i) for i in found if errors[i] <= errors[j] and i != j), None)
    return None


def _is_whole(place: Place) -> bool:
    values = place.table.top.numbers_or_none(place.column)
    return values is not None and are_whole(values)


def find_doubts(
    layout: Layout,
    members: Sequence[Member],
    sums: Sums,
    moments: TargetMoments,
    values: bool,
    suspects: Flags,
) -> dict[int, str]:
    """Return what speaks against some members of tables with names.

    `values`: it is regression. Only `suspects` may be found to be off the target's scale.
    """
    doubts, constant = {}, moments.constant_error
    typical = min(constant, 100 * float(np.median(sums.member_errors)))
    enough, tolerance = sums.rows >= _LEAST_ROWS, _REPRODUCES * typical * values
    # A classifier may get all rows right by luck, where another misses only a few.
    imperfect = sums.member_errors[sums.member_errors > tolerance]
    few = 0 if values else _FEW_MISSES * math.fsum(sums.weights.values()) / sums.rows
    others_err = len(imperfect) and imperfect.min() > few
    runner_up = np.sort(sums.member_errors)[:2].max()
    fractional = values and not _is_whole(layout.target)
    for j, (member, error) in enumerate(zip(members, sums.member_errors, strict=True)):
        if layout.request.members or not member.table.named or len(member.columns) > 1:
            continue
        words = set(words_of(member.places[0].name)) - set(words_of(layout.request.target or ""))
        truth = values and bool(words & _TRUTH)
        if truth or words & _NO_PREDICTION or (words & _DOUBTFUL and error > constant):
            doubts[j] = "is not named like a prediction"
        elif enough and error <= tolerance and others_err:
            doubts[j] = "has no error, as a copy of the target has"
        elif enough and values and len(members) > 2 and _FAR_AHEAD * error < runner_up:
            doubts[j] = "has far less error than any other, as if it had seen the target"
        elif enough and fractional and error > constant and _is_whole(member.places[0]):
            doubts[j] = "holds whole numbers, unlike the target, and a constant predicts better"
        elif enough and values and suspects[j] and _is_off_scale(error, moments):
            doubts[j] = f"has {_times_constant(error, moments)}"
        elif enough and values and (i := _completing(sums, j, tolerance)) is not None:
            doubts[j] = f"gives the target exactly, together with {members[i].name!r}"
    return doubts


def refuse_weighted(doubts: dict[int, str], members: Sequence[Member], weights: Floats) -> None:
    """Refuse the first member in doubt that has weight."""
    for j in (j for j in doubts if weights[j]):
        place = members[j].places[0]
        raise ValueError(
            f"{place} {doubts[j]}, but would get {abs(weights[j]):.2%} of the weight. "
            + _SETTLE.format(place.name)
        )


def _times_constant(error: float, moments: TargetMoments) -> str:
    return f"{error / (moments.constant_error or math.nan):.3g} times the error of a constant"


def refuse_unmatched_key(
    layout: Layout, members: Sequence[Member], sums: Sums, moments: TargetMoments
) -> None:
    """Refuse rows that pair up by position beside a key, if a constant beats their predictions."""
    limit = moments.constant_error * (1 + _BY_CHANCE / math.sqrt(sums.rows))
    if layout.keyed or sums.rows < _LEAST_ROWS or not limit:
        return
    for place in layout.places(Why.ID) + layout.places(Why.INDEX):
        beside = np.array([member.table is place.table for member in members])
        error = sums.member_errors[beside].min() if beside.any() else sums.member_errors.min()
        top, column = place.table.top, place.column
        if error <= limit or (layout.lone and place.table is layout.target.table and beside.any()):
            continue
        ids = top.numbers_or_none(column)
        is_index = layout.left_out[place.table][column] is Why.INDEX
        counts_rows = is_index and ids is not None and np.all(np.diff(ids) > 0)
        if not counts_rows and place.table.is_distinct([column]):
            raise ValueError(
                f"{place} looks like a key, but rows pair up by position, and the predictions have "
                f"{_times_constant(error, moments)}. If they are in another order, give that "
                f"column to every input and name it in id=; if not, pass ignore={place.name!r}"
            )


def refuse_off_scale(error: float, rows: int, moments: TargetMoments) -> None:
    """Refuse a best blend, with this squared error, that is off the target's scale."""
    # Logarithms of large targets miss them by as much as zeros do.
    like_zeros = 2 * moments.constant_error < 0.98 * moments.size < error <= moments.size
    off_scale = like_zeros or _is_off_scale(error, moments)
    if rows >= _LEAST_ROWS and moments.constant_error and off_scale:
        raise ValueError(
            f"the best blend has {_times_constant(error, moments)}. Do the members predict this "
            "target, on its scale? If so, select them with members="
        )
