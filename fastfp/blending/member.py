"""Reading a member's predictions from its table, and what a blend records of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common import validation
from ..tables.labels import label_key
from ..tables.table import Cells, Member, are_whole
from .outputs import NO_LOGARITHM, first_out_of_range, on_common_scale

_SIZE_SAMPLE = 300
_LEAST_LOGITS = 20  # Fewer may lie from 0 to 1 by chance.
_ROUNDING = 0.005  # Of a probability that was saved with two decimals.
_FAULTS = {
    "value": "{} is not a finite number",
    "vote": "{} is not a vote, from -1 to 1",
    "probability": (
        "{} is not a probability. For margins or logits, fit with logits=True; for amounts, with "
        "task='regression'; and name a column that is no member in ignore="
    ),
    "log1p": f"{{}} is too low: {NO_LOGARITHM}",
}


class Seen(NamedTuple):
    """What the first rows of a member were like. Users' pickles name this class: keep it here.

    Attributes
    ----------
    name, columns
        The member's name, and those of its columns if its table had names.
    size
        The median absolute value of a single column of numbers.
    whole
        Whether such a column held whole numbers only. Unused, but 0.1.0 needs it in a blend file.
    """

    name: str
    columns: tuple[str, ...]
    size: float | None = None
    whole: bool | None = None


def describe(member: Member, kept: bool = True) -> Seen:
    """Describe a member's columns and, if it is `kept`, its first rows."""
    names = tuple(place.name for place in member.places) if member.table.named else ()
    single = kept and len(member.columns) == 1 and member.output != "label"
    if not single or (values := member.table.top.numbers_or_none(member.columns[0])) is None:
        return Seen(member.name, names)
    sizes = np.abs(values[:: len(values) // _SIZE_SAMPLE | 1])
    sizes.sort()
    size = min(float(sizes[len(sizes) // 2]), 1e308)
    return Seen(member.name, names, float(f"{size:.2g}"), are_whole(values))


def warn_unless_logits(members: Sequence[Member]) -> None:
    """Warn of members that are read as logits, but whose first rows look like probabilities."""
    for name, table, columns, _ in (member for member in members if member.output == "logit"):
        found = map(table.top.numbers_or_none, columns)
        if all(
            c is not None and len(c) >= _LEAST_LOGITS and 0 <= c.min() <= c.max() <= 1
            for c in found
        ):
            validation.warn(f"{name!r} is read as logits, but lies from 0 to 1 as probabilities do")


def read(member: Member, cells: Cells, classes: Sequence[str]) -> NDArray[Any]:
    """Return a member's predictions on the common scale. Each row is checked by itself."""
    _, _, columns, output = member
    if output == "label":
        return on_common_scale(cells.codes(columns[0], classes), "label", len(classes))
    vectors = [cells.numbers(column, check=False) for column in columns]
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
