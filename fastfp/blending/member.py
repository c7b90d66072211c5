"""Reading a member's predictions from its table, and what a blend records of them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from ..tables.labels import label_key
from ..tables.table import Cells, Member, Request, Rows
from ..weighting.outputs import NO_LOGARITHM, first_out_of_range, on_common_scale

_LEAST_LOGITS = 20  # Fewer may lie from 0 to 1 by chance.
_ROUNDING = 0.005  # Of a probability that was saved with two decimals.
_FAULTS = {
    "value": "{} is not a finite number",
    "score": "{} is not a finite number",
    "vote": "{} is not a vote, from -1 to 1",
    "probability": (
        "{} is not a probability. For margins or logits, fit with logits=True; for amounts, with "
        "task='regression'; and name a column that is no member in ignore="
    ),
    "log1p": f"{{}} is too low: {NO_LOGARITHM}",
}


class Seen(NamedTuple):
    """An offered member. Users' pickles name this class: keep it here.

    Attributes
    ----------
    name, columns
        The member's name, and those of its columns if its table had names.
    size
        The median absolute value of a kept member of a regression, which tells 1,234 from 1.234.
    whole
        Unused. Earlier releases need it in a blend file.
    """

    name: str
    columns: tuple[str, ...]
    size: float | None = None
    whole: bool | None = None


def describe(member: Member, size: float | None) -> Seen:
    """Return the record of a member."""
    columns = tuple(place.name for place in member.places) if member.table.named else ()
    return Seen(member.name, columns, size and float(f"{size:.2g}"))


def refuse_probabilities(members: Sequence[Member], request: Request) -> None:
    """Refuse members that are read as logits, but whose first rows look like probabilities."""
    for name, table, columns, _ in (
        m for m in members if m.output == "logit" and not request.members
    ):
        found = map(table.top.numbers_or_none, columns)
        if all(
            c is not None and len(c) >= _LEAST_LOGITS and 0 <= c.min() <= c.max() <= 1
            for c in found
        ):
            raise ValueError(
                f"{name!r} is read as logits, but lies from 0 to 1 as probabilities do. Give its "
                "logits, or fit without logits=True; if these are logits, confirm with members='*'"
            )


def read(member: Member, cells: Cells, classes: Sequence[str]) -> NDArray[Any]:
    """Return a member's predictions on the common scale. Each row is checked by itself."""
    _, _, columns, output = member
    if output == "label":
        return on_common_scale(cells.codes(columns[0], classes), "label", len(classes))
    vectors = [np.ascontiguousarray(cells.numbers(column, check=False)) for column in columns]
    for column, vector in zip(columns, vectors, strict=True):
        if (index := first_out_of_range(vector, output)) is not None:
            kind = output if np.isfinite(vector[index]) else "value"
            cells.fail(index, column, _FAULTS.get(kind, _FAULTS["probability"]))
    values = vectors[0] if len(vectors) == 1 else np.array(vectors).T
    hard = output == "vote" and set(map(label_key, classes)) != {-1, 1}
    if hard and (other := np.abs(values) != 1).any():
        fault = "{} is not -1 or 1, though this member held votes at the fit"
        cells.fail(other.argmax(), columns[0], fault)
    if output == "probability" and len(columns) > 1:
        slack = _ROUNDING * (min(len(columns), 10) + 2)
        if (off := np.abs(values.sum(axis=1, dtype=np.float64) - 1) > slack).any():
            fault = (
                f"{{}} and the other probabilities of {member.name!r} do not sum to 1. Divide them "
                "by their sum; for scores, fit with logits=True"
            )
            cells.fail(off.argmax(), columns[0], fault)
    return on_common_scale(values, output, len(classes))


def read_with_gaps(member: Member, cells: Cells, classes: Sequence[str]) -> NDArray[Any]:
    """As `read`, with NaN where the member has no prediction."""
    with suppress(ValueError):  # Any other fault is met again below.
        return read(member, cells, classes)
    missing = cells.missing(member.columns[0])
    values = np.full((len(cells), len(classes)) if len(classes) > 2 else len(cells), np.nan)
    if len(present := np.flatnonzero(~missing)):
        values[present] = read(member, cells.take(present), classes)
    return values


def read_all(
    members: Sequence[Member], rows: Rows, classes: Sequence[str], *, gaps: bool
) -> Floats:
    """Return the predictions with the members first. With `gaps`, a row needs only one of them."""
    reader = read_with_gaps if gaps else read
    values = np.array([reader(member, rows[member.table], classes) for member in members], float)
    for row in np.isnan(values).all(axis=0).nonzero()[0][:1] if gaps else ():
        fault = "{} is missing, and so is every other member's prediction"
        rows[members[0].table].fail(row, members[0].columns[0], fault)
    return values
