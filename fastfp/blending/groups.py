"""Groups of rows with weights of their own: their labels, and a blend's weights for them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common import resources
from ..common.arrays import Floats, read_only
from ..common.spelling import TYPED_MISSING, plain_id
from ..common.text import listing
from ..tables.names import folded
from ..tables.table import Cells, Place, Read, Rows
from .dates import Dates

MOST_WEIGHTS = 10_000_000  # Of all groups together.
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?")
_SEVERAL = -2

Label = Any  # A number or a text; for several columns, a tuple of them.
Codes = NDArray[np.intp]


def _by_value(label: Label) -> Label:
    """Return one spelling of a label, however a frame or a file stores it."""
    if isinstance(label, tuple):
        return tuple(map(_by_value, label))
    text = folded(plain_id(str(label).strip()))
    if _FRACTION.fullmatch(text):  # It may have been a float32.
        return f"{float(text.replace(',', '.')):.7g}"
    if found := _TIME_OF_DAY.fullmatch(text):
        return tuple(float(part or 0) for part in found.groups())
    return text.lstrip("0") if text.isdecimal() else text  # pandas reads 007 as 7.


def _labels_in(cells: Cells, column: int) -> tuple[Sequence[Label], Codes]:
    if column in cells.table.opaque_columns:
        cells.fail(0, column, "{} is a duration or a period; label the groups by numbers or text")
    distinct, which = cells.labels(column)
    for i, label in enumerate(distinct):
        if label != label or label in TYPED_MISSING:
            cells.fail(int(np.argmax(which == i)), column, "{} is no label of a group")
    return distinct, which


def labels_of(rows: Rows, places: Sequence[Place]) -> tuple[Sequence[Label], Codes]:
    """Return the distinct labels of some rows, and which of them each row has."""
    found = [_labels_in(rows[place.table], place.column) for place in places]
    if len(found) == 1:
        return found[0]
    joint = np.zeros(len(found[0][1]), np.intp)
    for distinct, which in found:
        _, first, joint = np.unique(joint * len(distinct) + which, True, True)
    columns = ([distinct[i] for i in which[first].tolist()] for distinct, which in found)
    return list(zip(*columns, strict=True)), joint


class GroupWeights(Mapping[Label, dict[str, float]]):
    """Each group's weights, by its label and then by member. Users' pickles name this class.

    Attributes
    ----------
    labels, names, matrix
        The groups, the blend's members, and a row of weights for each group.
    """

    def __init__(self, labels: Sequence[Label], names: Sequence[str], matrix: Floats) -> None:
        self.labels, self.names, self.matrix = list(labels), tuple(names), read_only(matrix)

    @cached_property
    def _places(self) -> dict[Label, int]:
        return {label: i for i, label in enumerate(self.labels)}

    @cached_property
    def _places_by_value(self) -> dict[Label, int]:
        places: dict[Label, int] = {}
        for i, value in enumerate(map(_by_value, self.labels)):
            places[value] = _SEVERAL if value in places else i
        return places

    @property
    def width(self) -> int:
        """How many columns a label has."""
        return len(first) if isinstance(first := self.labels[0], tuple) else 1

    def place(self, label: Label) -> int:
        """Return a group's row, by its label as it is or else by the label's value; or -1."""
        if (found := self._places.get(label)) is None:
            found = self._places_by_value.get(value := _by_value(label), -1)
            if found == _SEVERAL:
                alike = listing(own for own in self.labels if _by_value(own) == value)
                raise ValueError(f"the group {label!r} could be any of {alike}; spell it as one")
        return found

    def require_sound(self, signed: bool) -> None:
        """Refuse what `Blend.fit` could not have found."""
        if self.matrix.shape != (len(self._places), len(self.names)) or not self.labels:
            raise ValueError("each group needs a label of its own, and a weight for each member")
        if not np.all(np.abs(self.matrix.sum(axis=1) - 1) <= 1e-6):
            raise ValueError("each group's weights must sum to 1")
        if not signed and self.matrix.min() < 0:
            raise ValueError("the weights of classifiers must not be negative")

    def __getitem__(self, label: Label) -> dict[str, float]:
        if (place := self.place(label)) < 0:
            raise KeyError(label)
        return dict(zip(self.names, self.matrix[place].tolist(), strict=True))

    def __iter__(self) -> Iterator[Label]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.labels, self.names, self.matrix)

    def __repr__(self) -> str:
        return f"GroupWeights({len(self):,} groups, {len(self.names)} members)"


class Groups:
    """The groups of the rows that `read` gives, numbered in the order of their first rows.

    Attributes
    ----------
    labels, counts
        Each group's label and number of rows.
    spans
        For each of the `dates`' columns, each group's first and last time.
    """

    def __init__(
        self, places: Sequence[Place], read: Read, members: int, dates: Dates | None
    ) -> None:
        self.places, self._codes, self.counts = places, dict[Label, int](), np.zeros(0, np.intp)
        timed = dates.places if dates else ()
        self.spans = np.zeros((len(timed), 2, 0))
        for rows in read([*places, *timed], len(places) + len(timed)):
            codes = self.codes(rows)
            if (new := len(self._codes) - len(self.counts)) > 0:
                self.counts = np.pad(self.counts, (0, new))
                self.require_room(members, 2)
                self.spans = np.dstack(
                    [self.spans, np.tile([[np.inf], [-np.inf]], (len(timed), 1, new))]
                )
            np.add.at(self.counts, codes, 1)
            for (first, last), place in zip(self.spans, timed, strict=True):
                times = dates.read(rows, place)  # type: ignore[union-attr]
                with np.errstate(invalid="ignore"):
                    np.minimum.at(first, codes, times)
                    np.maximum.at(last, codes, times)
        self.labels = list(self._codes)

    def codes(self, rows: Rows) -> Codes:
        """Return each row's group."""
        (distinct, which), codes = labels_of(rows, self.places), self._codes
        return np.array([codes.setdefault(label, len(codes)) for label in distinct])[which]

    def require_room(self, members: int, parts: int) -> None:
        """Refuse more groups than a blend or the memory can hold."""
        count = len(self.counts)
        if count * members > MOST_WEIGHTS or not resources.has_room_for_gram(
            members, parts * count
        ):
            raise ValueError(
                f"by= gives over {count - 1:,} groups, too many for {members} members: there may "
                f"be {MOST_WEIGHTS:,} weights, and {parts} Gram matrices for each group must fit "
                "in memory"
            )
