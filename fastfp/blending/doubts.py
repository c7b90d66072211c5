"""What a table shows against its members: their names, and its other columns."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from ..common.arrays import Flags
from ..common.spelling import is_amount, is_number
from ..common.text import listing
from ..tables.columns import Why
from ..tables.labels import class_indices
from ..tables.layout import Layout
from ..tables.names import folded, telling_words, words_of
from ..tables.table import Member, Place
from ..weighting.residuals import Sums
from ..weighting.safeguards import constant_error, times_constant
from ..weighting.source import Doubt, Kind, Sample

_LEAST_ROWS = _FIRST_WORDS = 10
_BY_CHANCE = 2.0  # Standard errors.
_MOST_MODELS = 1000  # In a table in long format.
_CONFIRM = "select the members with members="
# These are searched for in a name's words. A word that models' names have too must come last.
_FROM_TARGET = re.compile(
    r"\b(resid(uals?)?|err(ors?)?|miss|deviation|std|stderr|actuals?|(diff|delta|se|sd|ae|ape)$)\b"
)
_TRUTH = re.compile(r"\b(true|truth|observed)\b")  # Of values. A class may be called true.
_BOUND = re.compile(
    r"\b(upper|lower|high|low|hi|lo|ci|[lu]?cl|bound|quantile|percentile|(min|max|lb|ub)$)\b"
)
_PERCENTILE = re.compile(r"(?i)(?<![a-z])[pq]_?(0?\.\d+|\d\d)(?!\d)|(?<![\d.])(\d[\d.]*)(%|th)")
_BOOKKEEPING = re.compile(r"\b(id|index|weight|year|date|time|timestamp)\b")
_COPIES_TARGETS = re.compile(r"naive|last|lag|season")  # A forecast that is whole if they are.


def is_bound(name: str, others: Sequence[str] = ()) -> bool:
    """Return whether a name is that of an interval's end. Beside p9 or p11, p10 is only a count."""
    if not (found := _PERCENTILE.search(name)):
        return bool(_BOUND.search(" ".join(words_of(name))))
    number = found[1] or found[2]
    neighbours = (str(int(number) + step) for step in (-1, 1) if number.isdigit())
    counts = any(name.replace(number, each) in others for each in neighbours)
    return not counts and number not in ("50", "0.5", "0.50")


def of_names(
    layout: Layout, members: Sequence[Member], classes: Sequence[str], sample: Sample
) -> Iterator[Doubt]:
    """Find members whose names say that they are something else."""
    taken = set(words_of(" ".join([layout.request.target or "", *classes])))
    names = [member.name for member in members]
    for j, member in enumerate(members):
        own = [member.places[0].name] * (member.table.named and len(member.columns) == 1)
        for name in (name for name in {member.name, *own} if not name.isdigit()):
            words = " ".join(word for word in words_of(name) if word not in taken)
            doubted = bool(_FROM_TARGET.search(words) or (not classes and _TRUTH.search(words)))
            if not (doubted or layout.request.metric == "pinball" or taken >= telling_words(name)):
                doubted = bool(_BOUND.search(words)) if classes else is_bound(name, names)
            if doubted or (
                _BOOKKEEPING.search(words) and times_constant(sample.predictions[[j]], sample) > 1
            ):
                yield Doubt(j, "is not named like a prediction", Kind.NAME)


def are_keys(members: Sequence[Member], sample: Sample) -> Flags:
    """Mark whole numbers that a constant beats, beside members with fractions."""
    values = sample.predictions
    whole = (values[:, :_LEAST_ROWS] % 1 == 0).all(axis=1)
    whole[whole] = (values[whole] % 1 == 0).all(axis=1)
    if whole.all() or not whole.any() or len(sample.targets) < _LEAST_ROWS:
        return whole & False
    copies = [bool(_COPIES_TARGETS.search(folded(member.name))) for member in members]
    return whole & (times_constant(values, sample) > 1) & ~np.array(copies)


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


def refuse_long_format(layout: Layout, place: Place, classes: Sequence[str]) -> None:
    """Refuse a column, beside the only member, each of whose labels has all the same targets."""
    table, target = place.table, place.table.find(layout.request.target)
    if target is None:
        return
    totals: dict[object, np.ndarray] = {}
    for cells in table.scan([place.column, target]):
        if cells.missing(place.column).any() or cells.missing(target).any():
            return
        labels, which = cells.labels(place.column)
        y = cells.codes(target, classes) if classes else cells.numbers(target)
        for label, *own in zip(labels, np.bincount(which), np.bincount(which, y), strict=True):
            totals[label] = totals.get(label, 0) + np.array(own)
        if len(totals) > _MOST_MODELS:
            return
    first, *others = totals.values()
    if others and first[0] >= _LEAST_ROWS and np.allclose(others, first, 1e-9, 0.0):
        raise ValueError(
            f"{place} seems to name the models, as in long format: each of its labels has the same "
            f"targets. Give each model a column, as pivot does, or pass ignore={place.name!r}"
        )


def refuse_unmatched_key(layout: Layout, members: Sequence[Member], sums: Sums) -> None:
    """Refuse rows that pair up by position beside a key, if a constant beats their predictions."""
    constant = sums.weight_of(None) * constant_error(sums.sample)
    limit = constant * (1 + _BY_CHANCE / math.sqrt(sums.rows))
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
                f"{error / constant:.3g} times the error of a constant. If they are in another "
                "order, give that column to every input and name it in id=; if not, pass "
                f"ignore={place.name!r}"
            )


def refusal(doubt: Doubt, members: Sequence[Member], classes: Sequence[str], lone: bool) -> str:
    """Return the message for a doubt, with the arguments that settle it."""
    j, reason, kind = doubt
    if j is None:
        asked = "on its scale" if kind is Kind.SCALE else "with the rows in its order"
        return f"the best blend {reason}. Do the members predict it, {asked}? If so, {_CONFIRM}"
    name, place = members[j].name, members[j].places[0]
    if kind in (Kind.BACKWARD, Kind.WEAK) and len(classes) > 2:
        return (
            f"{name!r} {reason}. Are the classes in the order {listing(classes)}? If so, {_CONFIRM}"
        )
    if kind in (Kind.BACKWARD, Kind.WEAK):
        return (
            f"{name!r} {reason}, read as the probability of {classes[1]!r}. If all members give "
            f"that of {classes[0]!r}, pass positive={classes[0]!r}; if some do, take theirs from "
            f"1; and if none does, pass positive={classes[1]!r}"
        )
    if kind is Kind.ZEROS:
        remedy = "Leave out the rows that no fold predicted; or if the zeros are predictions"
        return f"{place} {reason}. {remedy}, {_CONFIRM}"
    remedy = f"If it is no member, pass ignore={place.name if lone else name!r}; if it is"
    return f"{place} {reason}, but would get weight. {remedy}, {_CONFIRM}"
