"""What a table shows against its members: their names, and its other columns."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..common.spelling import is_amount, is_number
from ..common.text import listing
from ..tables.columns import Why
from ..tables.counters import is_key
from ..tables.labels import class_indices
from ..tables.layout import Layout
from ..tables.names import folded, is_bound, telling_words, words_of
from ..tables.table import Member, Read, are_whole
from ..weighting.residuals import Sums
from ..weighting.safeguards import times_constant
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
_MODELS = re.compile(r"model|method|algorithm|estimator|learner|member|variable|config|wflow")
_BOOKKEEPING = re.compile(r"\b(id|index|weight|year|date|time|timestamp)\b")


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
                doubted = is_bound(words, numbers=False) if classes else is_bound(name, names)
            if doubted or (
                _BOOKKEEPING.search(words) and times_constant(sample.predictions[[j]], sample) > 1
            ):
                yield Doubt(j, "is not named like a prediction", Kind.NAME)


def of_counters(members: Sequence[Member], sample: Sample) -> Iterator[Doubt]:
    """Find whole numbers that no name could set aside: in an array, or as a score."""
    y, whole = (
        sample.targets,
        [j for j, own in enumerate(sample.predictions) if own.ndim == 1 and are_whole(own)],
    )
    for j in whole if len(whole) < len(members) and len(y) >= _LEAST_ROWS else ():
        values = sample.predictions[j]
        if members[j].output == "score" and np.all(np.diff(values) > 0):
            yield Doubt(j, "counts the rows", Kind.NAME)
        elif (
            members[j].output == "value"
            and not are_whole(y)
            and is_key(members[j].name, values, y, None)
        ):
            yield Doubt(
                j, "holds whole numbers, unlike the target, and a constant is better", Kind.NAME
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


def refuse_long_format(layout: Layout, read: Read, classes: Sequence[str]) -> None:
    """Refuse a column that names models, or whose labels all have the same targets."""
    table, column = layout.target
    for place in (p for why in (Why.TEXT, Why.ID, Why.WHOLE) for p in layout.places(why)):
        totals: dict[object, Any] = {}
        for rows in read([place], 1):
            if rows[place.table].missing(place.column).any() or len(totals) > _MOST_MODELS:
                break
            labels, which = rows[place.table].labels(place.column)
            y = rows[table].codes(column, classes) if classes else rows[table].numbers(column)
            for label, *own in zip(labels, np.bincount(which), np.bincount(which, y), strict=True):
                totals[label] = totals.get(label, 0) + np.array(own)
        first, *others = totals.values() if 1 < len(totals) <= _MOST_MODELS else [[0]]
        same = first[0] >= _LEAST_ROWS and np.allclose(others, first, 1e-9, 0.0)
        if same or (others and _MODELS.search(folded(place.name))):
            raise ValueError(
                f"{place} seems to name the models, as in long format. Give each model a column, "
                f"as pivot does; or if this is one model, pass ignore={place.name!r}"
            )


def refuse_unmatched_key(layout: Layout, members: Sequence[Member], sums: Sums) -> None:
    """Refuse rows that pair up by position beside a key, if a constant beats their predictions."""
    constant = sums.weight_of(None) * sums.sample.constant_error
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
